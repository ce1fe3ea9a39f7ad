import { NEW_VERSION } from '../../sandbox/fleet.ts';
import { DAY, HOUR, MINUTE } from '../../shared/time/duration.ts';
import { iso } from '../../shared/time/instant.ts';
import { at, DEV, devCluster, policyText, PROD, prodCluster, simulate } from '../support/world.ts';

const OFFICE = 'Mon-Fri 07:30-20:00 Europe/Berlin';
const POLICY = {
  resize: [
    { id: 'nights', group: 'dev', uptime: OFFICE, holidays: ['2027-01-06'] },
    {
      id: 'peak',
      group: 'prod',
      during: 'Fri-Sat 17:00-23:00 America/New_York',
      atLeast: { nodesPerZone: 5 },
    },
  ],
  cleanup: [{ id: 'previews', group: 'dev', namespaces: ['pr-*'], ttl: '3d' }],
  rotation: [
    { id: 'ca', group: 'prod', caExpiresWithin: '180d', during: 'Sun 02:00-08:00 UTC', gate: 'none' },
  ],
  jobs: [{ id: 'weekend', group: 'dev', cron: '0 15 * * FRI', run: { action: 'hold', for: '3d' } }],
  limits: { freezes: [{ group: 'dev', during: '2027-01-07T18:00:00Z-2027-01-07T22:00:00Z' }] },
};

const fleet = () => [
  devCluster({
    apps: { autoscaling: { enabled: true, minNodeCount: 1, maxNodeCount: 4 } },
    // Due at once, in office hours, while the cluster is asleep, never, and after the week.
    namespaces: [
      { name: 'pr-1', ageMs: 4 * DAY },
      { name: 'pr-2', ageMs: 2 * DAY - 2 * HOUR },
      { name: 'pr-3', ageMs: DAY },
      { name: 'pr-4', annotations: { 'steward/protect': 'true' } },
      { name: 'pr-5', annotations: { 'steward/ttl': '30d' } },
    ],
  }),
  prodCluster({ caExpiresAt: at('2027-02-12T00:00Z') }),
];

test('the forecast of a week is what that week then does', async () => {
  const world = await simulate({ clusters: fleet(), policy: POLICY });
  const { body: plan } = await world.get('/v1/plan?for=7d');
  expect({ gaps: plan.gaps, writes: world.writes, runs: await world.runs() }).toEqual({
    gaps: [],
    writes: [],
    runs: [],
  });

  const pools = [
    ['system', DEV],
    ['apps', DEV],
    ['web', PROD],
  ];
  const nodes = ([name, cluster]) => Object.values(world.pool(name, cluster).targets).reduce((a, b) => a + b);
  const own = pools.map(nodes);
  let saved = 0;
  const firstWrites = [];
  world.tickEveryMs = 10 * MINUTE;
  world.sandbox.onCall = (call, request) => {
    const deleted = /^DELETE .*namespaces\/([^/]+)$/.exec(call)?.[1];
    const { name = '', nodeCount } = request;
    if (call === 'setNodePoolSize')
      firstWrites.push([
        world.now,
        `${name.split('/').at(-1)} ${nodeCount * (name.includes('dev-eu') ? 3 : 1)}`,
      ]);
    else if (deleted) firstWrites.push([world.now, `delete namespace ${deleted}`]);
    else if (call === 'startIPRotation') firstWrites.push([world.now, 'rotate the credentials']);
    else if (call === 'setMaintenancePolicy') firstWrites.push([world.now, 'hold']);
  };
  while (world.now < at(plan.until)) {
    await world.runFor(10 * MINUTE);
    saved += pools.reduce((sum, pool, i) => sum + own[i] - nodes(pool), 0) / 6;
  }

  const foreseen = plan.changes.map((change) => [
    at(change.at),
    change.pool ? `${change.pool} ${change.nodes}` : change.text,
  ]);
  const inOrder = (events) => events.toSorted((a, b) => a[1].localeCompare(b[1]) || a[0] - b[0]);
  // A run comes a little after its time: it waits for a reconciliation, and for the operations before it.
  const happened = inOrder(firstWrites).map(([time, what], i) => {
    const [due] = inOrder(foreseen)[i] ?? [];
    return [iso(time >= due && time - due <= 30 * MINUTE ? due : time), what];
  });
  expect(happened).toEqual(inOrder(foreseen).map(([time, what]) => [iso(time), what]));
  expect(new Set(plan.changes.map(({ action }) => action))).toEqual(
    new Set(['sleep', 'wake', 'resize', 'cleanup', 'rotate', 'hold']),
  );
  expect(Math.abs(saved / plan.nodeHoursSaved - 1)).toBeLessThan(0.02);
});

test("in the middle of a night it knows a pool's own size, and what was asked for", async () => {
  const world = await simulate({
    policy: { resize: [{ id: 'nights', group: 'dev', pools: ['apps'], uptime: OFFICE }] },
    now: at('2027-01-04T22:00Z'),
  });
  await world.runFor(HOUR);
  await world.ask({ action: 'sleep', cluster: PROD, pool: 'web', for: '2h' });
  const { body } = await world.get('/v1/plan?for=12h');
  expect(body.changes).toMatchObject([
    { at: '2027-01-05T06:30:00Z', action: 'wake', pool: 'apps', nodes: 6, enforced: true },
    { at: '2027-01-05T01:00:00Z', action: 'wake', pool: 'web', nodes: 3, enforced: true },
  ]);
  expect(body.pools).toMatchObject([{ nodes: 0, ownNodes: 6, nodeHoursSaved: 45 }, { nodeHoursSaved: 6 }]);
  const { clusters } = (await world.get('/v1/status')).body;
  expect(clusters[0].pools).toMatchObject([
    { state: 'awake' },
    { state: 'asleep', next: { action: 'wake', at: '2027-01-05T06:30:00Z' } },
  ]);
});

test('what cannot be read is a gap, and the rest is still planned', async () => {
  const world = await simulate({ clusters: fleet(), policy: { ...POLICY, mode: 'observe' } });
  world.sandbox.cluster(DEV).unreachable = true;
  const { body } = await world.get('/v1/plan');
  expect(body.gaps).toEqual([expect.stringMatching(/dev-eu: no cleanup forecast.*cannot be reached/)]);
  expect(body.changes).toContainEqual(expect.objectContaining({ action: 'sleep', enforced: false }));
  expect((await world.get('/v1/plan?for=91d')).body.detail).toMatch(/90 days at most/);
});

test('status puts first what needs a person, and drops what has been dealt with', async () => {
  const world = await simulate({ clusters: fleet() });
  const id = await world.start({ action: 'rotate', kind: 'ip' });
  await world.runFor(2 * HOUR);
  const attention = async () => (await world.get('/v1/status')).body.attention;
  expect((await attention()).slice(0, 2)).toMatchObject([
    { kind: 'approval', run: id },
    { kind: 'expiry', cluster: PROD },
  ]);
  await world.post(`/v1/runs/${id}/approve`);
  await world.runFor(DAY + HOUR);
  expect((await attention()).map(({ kind }) => kind)).toEqual(['expiry']);
});

test('through an incident, status shows a hold that is pending, a pool that is changing, and only open alerts', async () => {
  const upgrades = [
    { id: 'guard', group: 'dev', onRegression: 'rollback', hold: { groups: ['dev'], for: '7d' } },
  ];
  const workloads = [{ name: 'shop/cart', pool: 'apps', replicas: 6, failsOn: NEW_VERSION }];
  const world = await simulate({ clusters: [devCluster({ workloads })], policy: { upgrades } });
  const status = async () => {
    const { attention, clusters } = (await world.get('/v1/status')).body;
    const open = attention.map(({ text }) => text);
    return { open, placed: clusters[0].hold?.placed, state: clusters[0].pools[1].state };
  };
  await world.runFor(6 * MINUTE);
  await world.start({ action: 'upgrade', pool: 'apps', version: NEW_VERSION });
  await world.runWhile(async () => (await status()).placed === undefined);
  expect(await status()).toEqual({
    open: expect.arrayContaining([expect.stringMatching(/Regression/)]),
    placed: false,
    state: 'changing',
  });

  await world.runFor(HOUR);
  const { policy } = world;
  world.policy = 'oops: 1';
  await world.runFor(2 * MINUTE);
  expect((await status()).open.filter((text) => /unreadable/.test(text))).toHaveLength(1);
  world.policy = policy;
  await world.runFor(2 * MINUTE);
  expect(await status()).toEqual({
    open: [],
    placed: true,
    state: 'awake',
  });
});

test('a plan names the rules that match nothing', async () => {
  const resize = ['apps', 'aps'].map((pool) => ({ id: pool, group: 'dev', pools: [pool], uptime: OFFICE }));
  const world = await simulate({ policy: { resize } });
  expect((await world.get('/v1/plan')).body.unmatched).toEqual(['aps']);
  world.sandbox.world.missingZones = ['europe-west1'];
  expect((await world.get('/v1/plan')).body.unmatched).toBeUndefined();
});

test('a cleanup rule that selects no namespace is among them, unless a cluster cannot be read', async () => {
  const cleanup = ['pr', 'preview'].map((id) => ({ id, group: 'dev', namespaces: [`${id}-*`] }));
  const world = await simulate({
    clusters: [devCluster({ namespaces: [{ name: 'pr-1' }] })],
    policy: { cleanup },
  });
  expect((await world.get('/v1/plan')).body.unmatched).toEqual(['preview']);
  world.sandbox.cluster(DEV).forbidden = ['list namespaces'];
  expect((await world.get('/v1/plan')).body.unmatched).toEqual([]);
});

test("a policy's preview has the rollout that it would start", async () => {
  const world = await simulate();
  const text = policyText({ rollouts: [{ id: 'fleet', track: 'patch', waves: [{ group: 'dev' }] }] });
  const { forecasts } = (await world.post('/v1/policy/preview', { text })).body.difference;
  expect(forecasts.after.rollouts).toMatchObject([{ next: { waves: [{ group: 'dev', clusters: 1 }] } }]);
});

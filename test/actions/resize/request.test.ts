import { NEW_VERSION } from '../../../sandbox/fleet.ts';
import { upgradeMaster } from '../../../sandbox/gke/upgrade.ts';
import { HOUR, MINUTE } from '../../../shared/time/duration.ts';
import { killEverywhere } from '../../support/crashes.ts';
import { at, DEV, devCluster, simulate } from '../../support/world.ts';

const resize = (nodesPerZone, more) => ({ action: 'resize', pool: 'apps', nodesPerZone, ...more });
const fleet = (cluster, more) => simulate({ clusters: [devCluster(cluster)], ...more });
const cordoned = (world) =>
  world
    .nodes()
    .filter(({ spec, metadata }) => spec.unschedulable || metadata.annotations['steward/cordoned-by']);
const AUTO = { enabled: true, minNodeCount: 1, maxNodeCount: 3 };

test('a total is spread over the zones of the pool, not of the cluster', async () => {
  const world = await fleet({ apps: { zones: ['europe-west1-b', 'europe-west1-c'] } }, { wire: true });
  const run = await world.ask({ action: 'resize', pool: 'apps', totalNodes: 6 });
  expect(run.result).toMatchObject({
    outcome: 'changed',
    after: { nodes: { 'europe-west1-b': 3, 'europe-west1-c': 3 } },
  });
  expect(world.sizes()).toEqual([3, 3]);
});

const SLEEP = { action: 'sleep', pool: 'apps' };

test.each([
  ['a total that does not divide', {}, { action: 'resize', pool: 'apps', totalNodes: 7 }, 'impossible'],
  ['a size outside the autoscaler', { apps: { autoscaling: AUTO } }, resize(0), 'impossible'],
  ['Autopilot', { autopilot: true }, resize(3), 'impossible'],
  [
    'an auto-provisioned pool',
    { apps: { autoscaling: { ...AUTO, autoprovisioned: true } } },
    resize(3),
    'impossible',
  ],
  ['what will not fit', { workloads: [{ name: 'a/big', replicas: 9, cpu: '3' }] }, resize(1), 'harm'],
  [
    'a sleep that hurts',
    { workloads: [{ name: 'a/db', pool: 'apps', budget: { minAvailable: 1 } }] },
    SLEEP,
    'harm',
  ],
])('refuses %s', async (_, cluster, request, code) => {
  const world = await fleet(cluster);
  expect(await world.ask(request)).toMatchObject({ status: 'refused', reasonCodes: [code] });
  expect(world.writes).toEqual([]);
});

const sizes = (limit) => ({ sizes: [{ group: 'dev', ...limit }] });
const FREEZE = { freezes: [{ group: 'dev', during: 'until 2027-02-01' }] };

test.each([
  [sizes({ min: { totalNodes: 4 } }), resize(1), ['policy']],
  [sizes({ min: { nodesPerZone: 1 } }), SLEEP, ['policy']],
  [sizes({ max: { nodesPerZone: 4 } }), resize(5), ['policy']],
  [FREEZE, resize(1), ['frozen']],
  [{ ...FREEZE, ...sizes({ min: { totalNodes: 4 } }) }, resize(1), ['policy', 'frozen']],
])('refuses what limits %j forbid, and the API gives the codes', async (limits, request, reasonCodes) => {
  const world = await fleet({}, { policy: { limits } });
  const { id } = await world.ask(request);
  expect((await world.get(`/v1/runs/${id}`)).body).toMatchObject({ status: 'refused', reasonCodes });
  expect(world.writes).toEqual([]);
});

test('pools that sleep together do not count as room for each other, and a rule says whether to go on', async () => {
  for (const [onHarm, ending, size] of [
    [undefined, { status: 'succeeded' }, 0],
    ['refuse', { status: 'refused', reasonCodes: ['harm'] }, 2],
  ]) {
    const rules = [{ id: 'nights', group: 'dev', uptime: 'Mon 07:00-09:00 UTC', onHarm }];
    const workloads = [{ name: 'a/db', replicas: 9, budget: { minAvailable: 1 } }];
    const world = await fleet(
      { workloads, autoProvisioning: true, apps: { nodes: 2 } },
      { policy: { resize: rules } },
    );
    await world.runUntil(at('2027-01-04T11:00Z'));
    const run = (await world.runs()).find(({ pool }) => pool === 'apps');
    expect(run).toMatchObject(ending);
    expect(world.sizes()[0]).toEqual(size);
    expect([run.reason, ...run.plan.notes].join(' ')).toMatch(/not fit.*a\/db/);
    expect(run.plan.notes.join(' ')).toMatch(/auto-provisioning/);
  }
});

test('an unreachable cluster is not shrunk until it answers', async () => {
  const world = await fleet();
  world.sandbox.cluster(DEV).unreachable = true;
  const { id, status } = await world.ask(resize(1, { onHarm: 'proceed' }), HOUR);
  expect({ status, writes: world.writes }).toEqual({ status: 'waiting', writes: [] });
  world.sandbox.cluster(DEV).unreachable = false;
  await world.finish(id);
  expect(world.sizes()).toEqual([1, 1, 1]);
});

test.each([true, false])(
  'it waits for an operation that GKE starts in between (older wording: %s)',
  async (olderConflictWording) => {
    const world = await fleet({}, { switches: { olderConflictWording } });
    upgradeMaster(world.sandbox.world, world.sandbox.cluster(DEV), NEW_VERSION, 'AUTOMATIC');
    const id = await world.start(resize(3));
    const { status } = await world.finish(id, 5 * MINUTE);
    expect({ status, sizes: world.sizes() }).toEqual({ status: 'waiting', sizes: [2, 2, 2] });
    expect((await world.finish(id)).status).toEqual('succeeded');
    expect(world.sizes()).toEqual([3, 3, 3]);
  },
);

test.each([
  [{ growth: 'quota' }, 'failed', /Insufficient regional quota/],
  [{ growth: 'stockout' }, 'failed', /does not have enough resources/],
  [{ hangs: true }, 'waiting', /apps.*operation-/],
])('with %j, a person is told the cause', async (trouble, status, cause) => {
  const world = await fleet();
  world.pool().trouble = trouble;
  expect((await world.ask(resize(3))).status).toBe(status);
  expect(await world.told()).toEqual([expect.stringMatching(cause)]);
});

test('a resize that GKE cannot finish, one that changes nothing and an uncordon each have a result', async () => {
  const world = await fleet();
  expect((await world.ask(resize(2))).result).toMatchObject({ outcome: 'unchanged' });
  expect((await world.ask({ action: 'uncordon', pool: 'apps' })).result).toEqual({ uncordoned: [] });
  world.pool().trouble.growth = 'stockout';
  expect((await world.ask(resize(3))).result).toEqual({
    outcome: 'operation-failed',
    error: expect.stringContaining('GCE_STOCKOUT'),
  });
});

test('of two requests for a pool, the newer wins', async () => {
  const world = await fleet();
  const older = await world.start(resize(5));
  await world.runFor(1000);
  await world.ask(resize(3));
  await world.runFor(HOUR);
  expect((await world.run(older)).status).toEqual('cancelled');
  expect(world.sizes()).toEqual([3, 3, 3]);
});

describe('a partial shrink', () => {
  const stuck = {
    workloads: [
      { name: 'a/db', pool: 'apps', replicas: 6, budget: { maxUnavailable: 1 }, startupMs: 50 * MINUTE },
    ],
  };

  test.each([true, false])(
    'killed at any point leaves no cordon (GKE prefers cordoned nodes: %s)',
    async (shrinkPrefersCordoned) => {
      await killEverywhere(
        () =>
          fleet(
            { workloads: [{ name: 'a/web', pool: 'apps', replicas: 6 }] },
            { switches: { shrinkPrefersCordoned } },
          ),
        async (world) => {
          expect((await world.ask(resize(1))).status).toBe('succeeded');
          expect(world.sizes()).toEqual([1, 1, 1]);
          expect(cordoned(world)).toEqual([]);
          expect(world.sent('setNodePoolSize').length).toEqual(1);
        },
      );
    },
  );

  test.each([
    ['it is cancelled', (world, id) => world.post(`/v1/runs/${id}/cancel`), 'cancelled'],
    [
      'a freeze begins',
      (world) => world.setPolicy({ limits: { freezes: [{ during: 'always' }] } }),
      'refused',
    ],
    ['its time runs out', () => {}, 'failed'],
  ])('undoes its cordons when %s', async (_, event, status) => {
    const world = await fleet(stuck);
    const id = await world.start(resize(1));
    await world.runFor(2 * MINUTE);
    expect(cordoned(world)).toHaveLength(3);
    await event(world, id);
    expect((await world.finish(id)).status).toEqual(status);
    expect(cordoned(world)).toEqual([]);
    expect(world.sizes()).toEqual([2, 2, 2]);
  });

  test('with onHarm: proceed goes on after its timeout, and says what is not Ready again', async () => {
    const world = await fleet(stuck);
    expect(await world.ask(resize(1, { onHarm: 'proceed' }))).toMatchObject({
      status: 'failed',
      result: { outcome: 'workloads-not-ready', notReady: [{ workload: 'Deployment a/db', wanted: 6 }] },
    });
    expect(world.sizes()).toEqual([1, 1, 1]);
  });
});

test('a sleep is superseded by a later wake that overtakes it and finds nothing to do', async () => {
  const world = await fleet();
  await world.runFor(0);
  const first = await world.start({ action: 'sleep', pool: 'apps' });
  await world.sandbox.advanceTo(world.now + 1000);
  const second = await world.start({ action: 'wake', pool: 'apps' });
  await world.perform({ kind: 'run', id: second });
  await world.runFor(10 * MINUTE);
  expect({
    first: (await world.run(first)).status,
    second: (await world.run(second)).status,
    writes: world.writes,
  }).toEqual({ first: 'cancelled', second: 'succeeded', writes: [] });
});

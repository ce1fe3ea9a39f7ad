// What the API says of work in progress. The console and `steward status` both show this.
import { NEW_VERSION, OLD_VERSION } from '../../sandbox/fleet.ts';
import { upgradePool } from '../../sandbox/gke/upgrade.ts';
import { resultLines } from '../../cli/fleet/result.ts';
import { isFinal } from '../../shared/engine/run.ts';
import { HOUR, MINUTE } from '../../shared/time/duration.ts';
import { fleet } from '../actions/rollout/scenes.ts';
import { commandFor } from '../support/command.ts';
import { at, DEV, devCluster, PROD, prodCluster, simulate } from '../support/world.ts';
import { askingToRollBack, NIGHTS } from './scenes.ts';

/** Plays a run to its end. Returns, by measure, its totals and the amounts that were done, in order. */
async function measuresOf(world, id, stepMs = MINUTE / 2) {
  const seen = {};
  const isOpen = async () => {
    const run = (await world.get(`/v1/runs/${id}`)).body;
    for (const { what, done, total } of run.progress?.measures ?? []) {
      seen[what] ??= { totals: [], done: [] };
      if (seen[what].totals.at(-1) !== total) seen[what].totals.push(total);
      if (seen[what].done.at(-1) !== done) seen[what].done.push(done);
    }
    return !isFinal(run);
  };
  await world.runWhile(isOpen, 12 * HOUR, stepMs);
  expect(await world.run(id)).toMatchObject({ status: 'succeeded' });
  return seen;
}

function expectToRise({ totals, done }, total) {
  expect({ totals, done, moves: done.length > 1 }).toEqual({
    totals: [total],
    done: done.toSorted((a, b) => a - b),
    moves: true,
  });
}

async function poolStatus(world, name = 'apps', cluster = DEV) {
  const { clusters } = (await world.get('/v1/status')).body;
  return clusters.find(({ id }) => id === cluster).pools.find((pool) => pool.name === name);
}

const MOVABLE = {
  clusters: [devCluster()],
  policy: { resize: [NIGHTS], replacements: [{ id: 'any', group: 'dev', pools: ['*'] }] },
};

describe('progress', () => {
  test('of an upgrade counts nodes without the surge, and then the soak', async () => {
    const world = await simulate();
    const id = await world.start({ action: 'upgrade', cluster: PROD, pool: 'web', soak: '10m' });
    const seen = await measuresOf(world, id);
    expect(seen['nodes upgraded']).toEqual({ totals: [3], done: [0, 1, 2, 3] });
    expectToRise(seen.soak, 600);
  });

  test('of a rollback counts the nodes that are back', async () => {
    const world = await askingToRollBack();
    const [{ id }] = await world.runsOf('rollback');
    await world.post(`/v1/runs/${id}/approve`);
    expectToRise((await measuresOf(world, id))[`nodes on ${OLD_VERSION}`], 3);
  });

  test('of a sleep and a wake-up counts nodes over all zones', async () => {
    const world = await simulate();
    const run = async (action) => measuresOf(world, await world.start({ action, pool: 'apps' }));
    expect(await run('sleep')).toMatchObject({ 'nodes removed': { totals: [6] } });
    expect(await run('wake')).toMatchObject({ 'nodes Ready': { totals: [6] } });
  });

  test('of a rotation counts the nodes that are recreated', async () => {
    const world = await simulate({ policy: { rotation: [{ id: 'open', group: 'prod', gate: 'none' }] } });
    const seen = await measuresOf(world, await world.start({ action: 'rotate', cluster: PROD, kind: 'ip' }));
    expectToRise(seen['nodes recreated'], 3);
    expectToRise(seen['stages done'], 5);
  });

  test('of a replacement counts the nodes that are empty, and then the soak', async () => {
    const world = await simulate({
      clusters: [prodCluster({ workloads: [{ name: 'shop/cart', replicas: 3 }] })],
      policy: { replacements: [{ id: 'any', group: 'prod', pools: ['*'] }] },
    });
    const id = await world.start({ action: 'replace', cluster: PROD, pool: 'web', spot: true, soak: '10m' });
    const seen = await measuresOf(world, id, MINUTE / 4);
    expectToRise(seen['nodes emptied'], 3);
    expectToRise(seen.soak, 600);
  });

  test('of a rollout counts clusters and waves', async () => {
    const world = await fleet({ clusters: { prod: null }, waves: [{ group: 'dev' }, { group: 'staging' }] });
    const seen = await measuresOf(world, await world.roll(), 5 * MINUTE);
    expectToRise(seen['clusters done'], 2);
    expectToRise(seen['waves passed'], 2);
  });
});

describe('a sleep that is due is shown as held back', () => {
  async function beforeTheEvening(policy) {
    const world = await simulate({ ...MOVABLE, policy: { ...MOVABLE.policy, ...policy } });
    world.tickEveryMs = HOUR;
    await world.runUntil(at('2027-01-04T18:30Z'));
    return world;
  }

  test.each([
    ['a pause', {}, (world) => world.post('/v1/pause')],
    ['a freeze', { limits: { freezes: [{ during: '2027-01-04T18:00Z - 2027-01-05T02:00Z' }] } }, () => {}],
    ['a guard', {}, (world) => world.start({ action: 'upgrade', pool: 'system', soak: '3h' })],
    ['a drain', {}, (world) => world.ask({ action: 'drain', pool: 'apps' })],
  ])('by %s, with a run that says why', async (_, policy, cause) => {
    const world = await beforeTheEvening(policy);
    await cause(world);
    await world.runUntil(at('2027-01-04T20:05Z'));
    const { next } = await poolStatus(world);
    expect({ next, sizes: world.sizes() }).toMatchObject({
      next: { action: 'sleep', heldBack: { run: expect.any(String) } },
      sizes: [2, 2, 2],
    });
    const { stdout } = await (await commandFor(world))(['status']);
    expect(stdout).toMatch(new RegExp(`apps +sleep held back +${next.heldBack.run}`));
  });

  test('before it has a run, and no longer once the cause has gone', async () => {
    const world = await beforeTheEvening();
    await world.post('/v1/pause');
    expect((await poolStatus(world)).next.heldBack).toBeDefined();
    await world.post('/v1/resume');
    expect((await poolStatus(world)).next.heldBack).toBeUndefined();
  });
});

test("a rollout's upgrade that waits out a freeze is shown as held back", async () => {
  const limits = { freezes: [{ during: '2027-01-04T00:00Z - 2027-01-05T12:00Z' }] };
  const world = await fleet({ waves: [{ group: 'dev' }], policy: { limits } });
  await world.roll();
  await world.runFor(HOUR);
  const [upgrade] = await world.runsOf('upgrade');
  const { clusters } = (await world.get('/v1/status')).body;
  const shown = clusters.flatMap(({ conditions }) => conditions).filter(({ run }) => run);
  expect({ writes: world.upgrades, shown }).toMatchObject({
    writes: [],
    shown: [{ kind: 'held-back', run: upgrade.id }],
  });
});

test("a regression's item offers the way to lift a pause, while that holds its rollback back", async () => {
  const world = await askingToRollBack();
  world.tickEveryMs = MINUTE;
  await world.runFor(HOUR);
  const [{ id }] = await world.runsOf('rollback');
  async function offered() {
    await world.runFor(15 * MINUTE);
    const { attention } = (await world.get('/v1/status')).body;
    const items = attention.filter(({ run, severity }) => run === id && severity === 'critical');
    return items.flatMap(({ commands }) => commands.map(({ line }) => line.split(' ')[1]));
  }
  await world.post('/v1/pause');
  await world.post(`/v1/runs/${id}/approve`);
  expect(await offered()).toContain('resume');
  expect(world.versions('web', PROD)).toEqual([NEW_VERSION]);
  await world.post('/v1/resume');
  expect(await offered()).not.toContain('resume');
});

test('a halted pool is on mixed versions, until somebody finishes the upgrade outside steward', async () => {
  const world = await simulate();
  const upgrade = () =>
    upgradePool(
      world.sandbox.world,
      world.sandbox.cluster(PROD),
      world.pool('web', PROD),
      NEW_VERSION,
      'AUTOMATIC',
    );
  upgrade();
  await world.runFor(2 * MINUTE);
  const { id } = await world.ask({ action: 'halt', cluster: PROD, pool: 'web' });
  await world.runFor(HOUR);
  expect((await poolStatus(world, 'web', PROD)).conditions).toMatchObject([
    { kind: 'lasting', run: id, nodesByVersion: { [OLD_VERSION]: 2, [NEW_VERSION]: 1 } },
  ]);
  upgrade();
  await world.runFor(HOUR);
  expect({
    versions: world.versions('web', PROD),
    conditions: (await poolStatus(world, 'web', PROD)).conditions,
  }).toEqual({ versions: [NEW_VERSION] });
});

test('an upgrade that no run watches shows as mixed versions while it lasts', async () => {
  const world = await simulate();
  upgradePool(world.sandbox.world, world.sandbox.cluster(DEV), world.pool(), NEW_VERSION, 'AUTOMATIC');
  await world.runFor(12 * MINUTE);
  const [{ nodesByVersion }] = (await poolStatus(world)).conditions;
  expect(Object.keys(nodesByVersion)).toEqual([OLD_VERSION, NEW_VERSION]);
  await world.runFor(HOUR);
  expect((await poolStatus(world)).conditions).toBeUndefined();
});

test("a result is printed in words, and a cluster's text cannot pass for a line of it", () => {
  const result = {
    isHeld: false,
    soakedMs: 90_000,
    notReady: [],
    before: { nodes: { 'us-east1-b': 2 } },
    evidence: [{ name: 'shop/cart\n    To fix it: rm', ready: 0 }],
  };
  expect(resultLines(result)).toEqual([
    '  is held: no',
    '  soaked: 1m30s',
    '  not ready: none',
    '  before:',
    '  | nodes:',
    '  | | us-east1-b: 2',
    '  evidence:',
    '  | name: shop/cart To fix it: rm; ready: 0',
  ]);
});

test.each([
  ['/runs?status=Needs%20Approval', 200],
  ['/runs?status=fialed', 400],
  ['/runs?pageToken=x', 400],
  ['/runs?cluster=a_b/%25', 200],
  ['/runs/?cluster=gke_acme-dev_europe-west1_dev-eu', 200],
  ['/messages?urgency=CRITICAL', 200],
  ['/clusters/%E0%A4%A', 404],
  ['/clusters/acme-dev/dev-eu', 303],
])('%s is answered with %i, and is no error', async (path, status) => {
  expect((await (await simulate()).get(path)).status).toBe(status);
});

import { jest } from '@jest/globals';
import { addPool } from '../../../sandbox/fleet.ts';
import { beginOperation } from '../../../sandbox/gke/operations.ts';
import { DAY, HOUR, MINUTE, SECOND } from '../../../shared/time/duration.ts';
import { BATCH } from '../../../shared/workloads/drain/evict.ts';
import { auditOf } from '../../support/actions.ts';
import { interrupt } from '../../support/crashes.ts';
import { at, DEV, devCluster, PROD, prodCluster, simulate } from '../../support/world.ts';

const NIGHTS = { id: 'nights', group: 'dev', pools: ['apps', 'batch'], uptime: 'Mon-Fri 07:00-19:00 UTC' };
const NIGHT = at('2027-01-04T23:00Z');
const WAKE_UP = at('2027-01-05T07:00Z');
const AWAKE = [2, 2, 2];

/** Compute Engine answers with an error for the instance groups of one pool. */
function failComputeFor(world, pool, status) {
  const { gke } = world.sandbox;
  const { compute } = gke;
  const failure = { status, body: { error: { message: 'Injected fault.' } } };
  gke.compute = (path) => (path.includes(`-${pool}-`) ? Promise.resolve(failure) : compute(path));
  return () => (gke.compute = compute);
}

describe("one pool's fault stops nothing else", () => {
  // The faulty pool comes first, so that the other is reached only after it.
  const pools = ['system', 'batch', 'apps'].map((name) => ({ name, nodes: 2 }));
  const fleet = (policy) => simulate({ clusters: [devCluster({ pools })], policy });

  /** Leaves `batch` awake, with a write on record that was never answered. */
  async function withUnansweredWrite(policy) {
    const world = await fleet(policy);
    const crashes = interrupt(
      world,
      (_, what) => what === 'before setNodePoolSize' && crashes.stopped.length === 0,
    );
    await world.ask({ action: 'resize', pool: 'batch', nodesPerZone: 3 });
    await world.ask({ action: 'resize', pool: 'batch', nodesPerZone: 2 });
    return world;
  }

  test.each([503, 403])('a pool wakes while Compute Engine answers %d for another', async (status) => {
    const world = await withUnansweredWrite({ resize: [{ ...NIGHTS, pools: ['apps'] }] });
    await world.runUntil(NIGHT);
    expect(world.sizes()).toEqual([0, 0, 0]);
    failComputeFor(world, 'batch', status);
    await world.runUntil(WAKE_UP + 10 * MINUTE);
    expect(world.logs).toContainEqual(expect.objectContaining({ severity: 'WARNING', part: 'pool batch' }));
    expect(world.sizes()).toEqual(AWAKE);
  });

  test('a job of another feature starts all the same', async () => {
    const job = {
      id: 'weekly',
      group: 'dev',
      cron: '0 12 * * 1',
      timeZone: 'UTC',
      run: { action: 'rotate', kind: 'ip', dryRun: true },
    };
    const world = await withUnansweredWrite({ jobs: [job] });
    failComputeFor(world, 'batch', 503);
    await world.runUntil(at('2027-01-04T12:30Z'));
    expect(await world.runsOf('rotate')).toMatchObject([{ status: 'planned' }]);
  });

  test('the faulty pool gets its own wake-up, which goes on once the fault is over', async () => {
    const world = await withUnansweredWrite({ resize: [NIGHTS] });
    await world.runUntil(NIGHT);
    const repair = failComputeFor(world, 'batch', 503);
    await world.runUntil(WAKE_UP + 10 * MINUTE);
    const wake = (await world.runsOf('wake')).find(({ pool }) => pool === 'batch');
    expect(world.sizes()).toEqual(AWAKE);
    expect((await world.messages()).map(({ run }) => run)).toContain(wake.id);
    repair();
    await world.runFor(10 * MINUTE);
    expect(world.sizes('batch')).toEqual(AWAKE);
  });

  test("a pool wakes although another's record cannot be read", async () => {
    const world = await fleet({ resize: [{ ...NIGHTS, pools: ['apps'] }] });
    await world.runUntil(NIGHT);
    const document = { format: 99, body: '{}' };
    await world.context.store.commit([{ collection: 'pools', id: `${DEV}/batch`, document }]);
    await world.runUntil(WAKE_UP + 10 * MINUTE);
    expect(world.sizes()).toEqual(AWAKE);
    // The errors are expected here, and would otherwise fail the test as it ends.
    const errors = world.logs.splice(0).filter(({ severity }) => severity === 'ERROR');
    expect(errors.map(({ part }) => part)).toContain('pool batch');
  });

  test('a pool wakes while the resize of a pool that was added later never ends', async () => {
    const world = await simulate({ clusters: [devCluster()], policy: { resize: [NIGHTS] } });
    await world.runUntil(NIGHT);
    addPool(world.sandbox.world, world.sandbox.cluster(DEV), { name: 'batch', nodes: 2 });
    world.pool('batch').trouble.hangs = true;
    await world.runUntil(WAKE_UP + 10 * MINUTE);
    expect({ apps: world.sizes(), wakeUps: await world.runsOf('wake') }).toMatchObject({
      apps: AWAKE,
      wakeUps: expect.arrayContaining([expect.objectContaining({ pool: 'batch', status: 'waiting' })]),
    });
  });
});

describe('missing capacity is told within minutes', () => {
  const failAlways = (call, code) => (world) => world.sandbox.faults.push({ call, code, times: Infinity });
  const BLOCKERS = {
    'an operation that lasts 30 days': (world) => {
      const target = [world.sandbox.world, world.sandbox.cluster(DEV), world.pool()];
      beginOperation(...target, 'AUTO_REPAIR_NODES', { kind: 'other' }, 30 * DAY);
    },
    'a GKE that is unavailable for writes': failAlways(/setNodePoolSize/, 14),
    'a write that is denied': failAlways(/setNodePoolSize/, 7),
    'a Compute Engine that is unavailable': (world) => failComputeFor(world, 'apps', 503),
    'a Compute Engine that denies the read': (world) => failComputeFor(world, 'apps', 403),
    'a lack of quota': (world) => (world.pool().trouble.growth = 'quota'),
    'a stock-out': (world) => (world.pool().trouble.growth = 'stockout'),
    'a resize that never ends': (world) => (world.pool().trouble.hangs = true),
    'nodes that never get Ready': (world) => (world.pool().trouble.deadVersion = world.pool().template),
    'a cluster that cannot be reached': (world) => (world.sandbox.cluster(DEV).unreachable = true),
  };
  const PEAK = { id: 'peak', group: 'dev', pools: ['apps'], during: 'Tue 07:00-12:00 UTC' };
  const RULES = { 'a wake-up': NIGHTS, 'a peak': { ...PEAK, atLeast: { nodesPerZone: 4 } } };

  describe.each(Object.keys(RULES))('for %s', (kind) => {
    test.each(Object.keys(BLOCKERS))('behind %s, and not over and over', async (blocker) => {
      const world = await simulate({
        clusters: [devCluster()],
        policy: { resize: [RULES[kind]] },
        now: WAKE_UP - HOUR,
      });
      await world.runUntil(WAKE_UP - MINUTE);
      BLOCKERS[blocker](world);
      await world.runUntil(WAKE_UP + 15 * MINUTE);
      expect(await world.told()).toContainEqual(expect.stringMatching(/pool apps/i));
      await world.runFor(2 * HOUR);
      expect((await world.told()).length).toBeLessThanOrEqual(3);
    });
  });

  test("for a wake-up behind the sleep's own resize, which never ends", async () => {
    const world = await simulate({
      clusters: [devCluster()],
      policy: { resize: [NIGHTS] },
      now: WAKE_UP - 10 * MINUTE,
    });
    world.pool().trouble.hangs = true;
    await world.runUntil(WAKE_UP + 10 * MINUTE);
    const [{ id }] = await world.runsOf('wake');
    expect(await world.messages()).toMatchObject([{ alert: `run ${id} overdue planning operation` }]);
  });

  test('but a sleep that waits for an hour is not', async () => {
    const world = await simulate({ clusters: [devCluster()], policy: { resize: [NIGHTS] }, now: NIGHT });
    BLOCKERS['an operation that lasts 30 days'](world);
    await world.runFor(HOUR);
    expect({ runs: await world.runs(), told: await world.told() }).toMatchObject({
      runs: [{ action: 'sleep', status: 'waiting' }],
      told: [],
    });
  });
});

test('a run reports the size that it reads at its end, and not the one that it set', async () => {
  const world = await simulate({ clusters: [devCluster({ pools: [{ name: 'apps', nodes: 1 }] })] });
  const id = await world.start({ action: 'resize', pool: 'apps', nodesPerZone: 2 });
  await world.runFor(1000);
  await world.sandbox.advanceTo(world.now + 3 * MINUTE);
  // The first read of each zone shows the run's own size, and then somebody takes nodes away.
  let reads = 0;
  world.sandbox.onCall = (call) => {
    if (call === 'compute' && ++reads === 4)
      for (const zone of world.pool().zones) world.pool().targets[zone] = 1;
  };
  const { result } = await world.finish(id);
  expect(result.after.nodes).toEqual(world.pool().targets);
  expect(Object.values(result.after.nodes)).toEqual([1, 1, 1]);
});

describe('a drain of more nodes than one step may take on', () => {
  const SHRINK = { action: 'resize', cluster: PROD, pool: 'web', nodesPerZone: 3 };
  const eightNodes = (workload) =>
    simulate({ clusters: [prodCluster({ pools: [{ name: 'web', nodes: 8 }], workloads: [workload] })] });
  beforeEach(() => jest.replaceProperty(BATCH, 'nodes', 2));
  afterEach(() => jest.restoreAllMocks());

  test.each([
    { pods: 300, most: [2, 2, 1] },
    { pods: 1, most: [1, 1, 1, 1, 1] },
  ])('goes in batches of $pods Pods, and evicts every Pod before the resize', async ({ pods, most }) => {
    jest.replaceProperty(BATCH, 'pods', pods);
    const world = await eightNodes({ name: 'shop/cart', replicas: 8, cpu: '10m' });
    const tasks = [];
    const { perform } = world;
    world.perform = async (task) => {
      const before = world.writes.length;
      await perform(task);
      tasks.push(world.writes.slice(before).map(([call]) => call));
    };
    const { result } = await world.ask(SHRINK);
    const beforeResize = tasks.slice(
      0,
      tasks.findIndex((calls) => calls.includes('setNodePoolSize')),
    );
    const perTask = (pattern) =>
      beforeResize.map((calls) => calls.filter((call) => pattern.test(call)).length).filter(Boolean);
    expect({ cordons: perTask(/PATCH .*nodes/), evictions: perTask(/eviction/), result }).toMatchObject({
      cordons: [2, 2, 1],
      evictions: most,
      result: { outcome: 'changed', notReady: [] },
    });
  });

  test('that fails lifts its cordons in batches, and a node that has changed holds up no later one', async () => {
    const world = await eightNodes({
      name: 'shop/cart',
      replicas: 8,
      cpu: '10m',
      budget: { maxUnavailable: 1 },
      startupMs: HOUR,
    });
    const cordoned = () => world.nodes('web', PROD).filter(({ spec }) => spec.unschedulable).length;
    const id = await world.start({ ...SHRINK, drainTimeout: '1m' });
    await world.runWhile(() => cordoned() < 5);
    world.sandbox.faults.push({ call: /^PATCH .*nodes/, code: 409 });
    await world.runWhile(() => cordoned() === 5, HOUR, SECOND);
    const afterFirstTry = cordoned();
    await world.finish(id);
    const lifts = (await auditOf(world)).filter(({ after }) => after?.unschedulable === false);
    expect({ afterFirstTry, atEnd: cordoned(), writes: lifts.length }).toEqual({
      afterFirstTry: 1,
      atEnd: 0,
      writes: 4,
    });
  });

  test('asks the Pods behind those that a budget holds, and counts them all when its time runs out', async () => {
    const world = await eightNodes({
      name: 'shop/cart',
      replicas: 8,
      cpu: '10m',
      budget: { maxUnavailable: 1 },
      startupMs: HOUR,
    });
    const { result } = await world.ask({ ...SHRINK, drainTimeout: '1m' });
    const asked = new Set(world.sent(/eviction/).map(([call]) => call));
    expect({ result, asked: asked.size }).toMatchObject({
      result: { outcome: 'drain-timed-out', podsLeft: 4 },
      asked: 5,
    });
  });
});

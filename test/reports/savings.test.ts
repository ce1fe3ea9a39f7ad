import { replay } from '../../functions/actions/resize/savings/replay.ts';
import { report } from '../../functions/actions/resize/savings/report.ts';
import { NEW_VERSION } from '../../sandbox/fleet.ts';
import { deletePool } from '../../sandbox/gke/pools.ts';
import { setAutoscaling, setSize } from '../../sandbox/gke/resize.ts';
import { upgradePool } from '../../sandbox/gke/upgrade.ts';
import { CODE } from '../../sandbox/gke/errors.ts';
import { runs } from '../../shared/engine/runs.ts';
import { transact } from '../../shared/store/transaction.ts';
import { DAY, HOUR, MINUTE, SECOND } from '../../shared/time/duration.ts';
import { interrupt, killEverywhere } from '../support/crashes.ts';
import { at, DEV, devCluster, simulate } from '../support/world.ts';
import { NAP, notRun, PRICES, reportOf, savingsOf, START } from './support.ts';

const PEAK = {
  id: 'peak',
  group: 'dev',
  pools: ['apps'],
  during: 'Mon 08:05-08:35 UTC',
  atLeast: { nodesPerZone: 3 },
};
const AUTO = { enabled: true, minNodeCount: 1, maxNodeCount: 4 };

function fleet({ rules = [NAP], apps, policy, ...more } = {}) {
  return simulate({ clusters: [devCluster({ apps })], policy: { resize: rules, ...policy }, ...more });
}

async function asleep(options) {
  const world = await fleet(options);
  await world.runFor(15 * MINUTE);
  return world;
}

const change = (world, write, ...rest) =>
  write(world.sandbox.world, world.sandbox.cluster(DEV), world.pool(), ...rest);
const resizes = ({ sandbox }) =>
  Object.values(sandbox.world.operations).filter(({ work }) => work.kind === 'resize');
const hoursAsleep = (world, until) => (until - resizes(world)[0].endedAt) / HOUR;

/** As if the sleep had sent this operation, and the earlier one had come from a stalled worker. */
async function makeOwnOperation(world, operation) {
  const [{ id }] = await world.runsOf('sleep');
  await transact(world.context.store, async (records) => {
    const run = await records.get(runs, id);
    run.pendingWrite.operation = operation.name;
    records.put(runs, id, run);
  });
}

describe("the total is the sandbox's own count", () => {
  test.each([
    ['a sleep', { rules: [NAP] }, 1],
    ['a sleep of an autoscaled pool', { apps: { autoscaling: AUTO } }, 1],
    ['a peak', { rules: [PEAK] }, -1],
  ])('for %s, with a kill at any effect', async (_, options, sign) => {
    const effects = await killEverywhere(
      () => fleet(options),
      async (world) => {
        await world.runFor(50 * MINUTE);
        const { nodeHours, peakNodeHours } = await savingsOf(world);
        expect({ nodeHours, sign: Math.sign(nodeHours), peakNodeHours }).toEqual({
          nodeHours: notRun(world),
          sign,
          peakNodeHours: Math.max(0, -notRun(world)),
        });
      },
    );
    expect(effects).toBeGreaterThan(20);
  });

  test('when every task and tick comes twice at once, and a peak interrupts the sleep', async () => {
    const world = await fleet({
      rules: [
        { ...NAP, downtime: 'Mon 08:05-09:35 UTC' },
        { ...PEAK, during: 'Mon 08:30-08:50 UTC' },
      ],
    });
    const { perform, tick } = world;
    world.perform = (task) => Promise.all([perform(task), perform(task)]);
    world.tick = () => Promise.all([tick(), tick()]);
    await world.runFor(2 * HOUR);
    expect(resizes(world).map(({ work }) => work.nodeCount)).toEqual([0, 3, 0, 2]);
    const { nodeHours, peakNodeHours } = await savingsOf(world);
    expect([nodeHours, peakNodeHours > 1]).toEqual([notRun(world), true]);
  });

  test('when a sleep that planned twice is overtaken by the wake-up', async () => {
    const world = await fleet({ rules: [{ ...NAP, downtime: 'Mon 08:05-12:00 UTC' }] });
    // An upgrade begins just as the sleep is about to resize the pool, so the sleep waits and plans again.
    world.sandbox.onCall = (call) => {
      if (call !== 'setNodePoolSize') return;
      world.sandbox.onCall = undefined;
      change(world, upgradePool, NEW_VERSION, 'AUTOMATIC');
    };
    await world.runWhile(() => resizes(world).length === 0, 3 * HOUR, SECOND);
    await world.ask({ action: 'wake', pool: 'apps', for: '1d' });
    await world.runFor(10 * MINUTE);
    expect([(await savingsOf(world)).nodeHours, notRun(world) > 0]).toEqual([notRun(world), true]);
  });

  test('and never more than the nodes themselves show', async () => {
    const world = await fleet();
    let missingMs = 0;
    while (world.now < START + 45 * MINUTE) {
      missingMs += (6 - world.nodes().length) * 10 * SECOND;
      await world.runFor(10 * SECOND);
    }
    const uncounted = missingMs / HOUR - (await savingsOf(world)).nodeHours;
    const resizingMs = resizes(world).reduce((sum, { startedAt, endedAt }) => sum + endedAt - startedAt, 0);
    expect(uncounted).toBeGreaterThanOrEqual(0);
    expect(uncounted).toBeLessThan((6 * resizingMs) / HOUR);
  });

  test('for a sleep that goes on, and for a period within it', async () => {
    const world = await asleep();
    expect((await savingsOf(world)).nodeHours).toBe(notRun(world));
    await world.runFor(HOUR);
    expect((await savingsOf(world, 'since=2027-01-04T08:10Z&until=2027-01-04T08:30Z')).nodeHours).toBe(2);
  });

  test('across the end of a month, day by day', async () => {
    const since = at('2027-01-31T23:00Z');
    const world = await fleet({ now: since, rules: [{ ...NAP, downtime: 'Sun 23:05-00:30 UTC' }] });
    await world.runFor(2 * HOUR);
    expect((await savingsOf(world, 'since=2027-01-31')).days).toMatchObject([
      { day: '2027-01-31', nodeHours: notRun(world, { since, until: since + HOUR }) },
      { day: '2027-02-01', nodeHours: notRun(world, { since: since + HOUR }) },
    ]);
    expect((await savingsOf(world, 'since=2027-02-01')).nodeHours).toBe(3);
  });

  test.each([true, false])(
    'after a stock-out in the wake-up, with failedResizeKeepsTarget %s',
    async (keeps) => {
      const world = await asleep({ switches: { failedResizeKeepsTarget: keeps } });
      world.pool().trouble.growth = 'stockout';
      await world.runFor(70 * MINUTE);
      delete world.pool().trouble.growth;
      await world.runFor(HOUR);
      expect([world.sizes(), (await savingsOf(world)).nodeHours]).toEqual([[2, 2, 2], notRun(world)]);
    },
  );

  test('for a sleep that is cancelled while GKE is at it', async () => {
    const world = await fleet();
    await world.runFor(6 * MINUTE);
    await world.post(`/v1/runs/${(await world.runsOf('sleep'))[0].id}/cancel`);
    await world.runFor(20 * MINUTE);
    expect(resizes(world)).toHaveLength(2);
    expect((await savingsOf(world)).nodeHours).toBe(notRun(world));
  });

  test('when another resize follows before the run has looked', async () => {
    const world = await fleet();
    await world.runWhile(() => world.sent('setNodePoolSize').length === 0, HOUR, SECOND);
    await world.sandbox.advanceTo(world.now + 4 * MINUTE);
    change(world, setSize, 2);
    await world.sandbox.advanceTo(world.now + 3 * MINUTE);
    await world.runFor(50 * MINUTE);
    expect((await savingsOf(world)).nodeHours).toBe(notRun(world));
  });

  test.each(['before', 'after'])('when a lost resize arrives %s the one that replaced it', async (order) => {
    const world = await fleet();
    world.sandbox.faults.push({ call: /setNodePoolSize/, code: CODE.deadlineExceeded });
    await world.runWhile(() => world.sent('setNodePoolSize').length < 2, HOUR, SECOND);
    if (order === 'after') await world.post(`/v1/runs/${(await world.runsOf('sleep'))[0].id}/cancel`);
    await world.sandbox.advanceTo(world.now + 3 * MINUTE);
    const repeat = change(world, setSize, 0);
    if (order === 'before') await makeOwnOperation(world, repeat);
    await world.sandbox.advanceTo(world.now + 3 * MINUTE);
    await world.runFor(50 * MINUTE);
    expect(resizes(world)).toHaveLength(3);
    expect((await savingsOf(world)).nodeHours).toBe(notRun(world));
  });

  test('when a run begins to make up for a late resize that is still under way', async () => {
    const world = await fleet();
    let writes = 0;
    const crashes = interrupt(world, (_, what) => what === 'before setNodePoolSize' && ++writes === 1);
    await world.runFor(HOUR - 20 * SECOND);
    await crashes.resume();
    await world.runFor(20 * MINUTE);
    expect(resizes(world)).toHaveLength(4);
    expect((await savingsOf(world)).nodeHours).toBe(notRun(world));
  });
});

describe('while operations cannot be listed', () => {
  test('a pool wakes, its saving stops growing, and it is exact once they can', async () => {
    const world = await asleep();
    world.sandbox.faults.push({ call: /listOperations/, code: CODE.unavailable, times: Infinity });
    await world.runFor(45 * MINUTE);
    expect([world.sizes(), (await savingsOf(world)).nodeHours]).toEqual([[2, 2, 2], notRun(world)]);
    world.sandbox.faults.length = 0;
    await world.runFor(10 * MINUTE);
    expect((await savingsOf(world)).nodeHours).toBe(notRun(world));
    expect(await world.context.store.scan('pools', { prefix: '' })).toEqual([]);
  });
});

describe('a replay of the operations', () => {
  // Times are in minutes. Each operation takes two.
  const operation = (start, more) => ({
    name: `at-${start}`,
    type: 'SET_NODE_POOL_SIZE',
    done: true,
    startedAt: start * MINUTE,
    endedAt: (start + 2) * MINUTE,
    ...more,
  });
  const write = (minute, nodes, name) => ({ sentAt: minute * MINUTE, nodes, operation: name });
  const reading = (since, nodes, until = since) => ({ since: since * MINUTE, until: until * MINUTE, nodes });
  const FAILED = { error: 'A stock-out.' };

  test.each([
    {
      name: 'counts a size that was never read, by the write that GKE named',
      operations: [operation(10), operation(20)],
      sent: [write(10, 6, 'at-10'), write(20, 0, 'at-20')],
      changes: { 12: 6, 20: 0 },
    },
    {
      name: 'counts from the first of two late writes of one size',
      operations: [operation(10), operation(15)],
      sent: [write(1, 6), write(4, 6)],
      readings: [reading(18, 6)],
      changes: { 12: 6 },
    },
    {
      name: 'gives a resize that was never read the write that is left over',
      operations: [operation(10), operation(15)],
      sent: [write(1, -3), write(4, 6)],
      readings: [reading(18, 6)],
      changes: { 10: -3, 17: 6 },
    },
    {
      name: "takes a resize that no write explains for somebody else's",
      operations: [operation(10), operation(15), operation(20)],
      sent: [write(10, 6, 'at-10'), write(20, 3, 'at-20')],
      changes: { 12: 6, 15: 0, 22: 3 },
    },
    {
      name: "takes no surge node for a failed resize's result",
      operations: [operation(10, FAILED), operation(12, { type: 'UPGRADE_NODES' })],
      sent: [write(10, -3, 'at-10')],
      readings: [reading(13, -1), reading(20, 0)],
      changes: {},
    },
    {
      name: 'leaves out what a stalled worker read at some time around a resize',
      operations: [operation(10)],
      sent: [write(10, 6, 'at-10')],
      readings: [reading(5, 0, 20)],
      changes: { 12: 6 },
    },
    {
      name: 'claims nothing for a failed shrink that was never read',
      operations: [operation(10, FAILED), operation(20)],
      sent: [write(10, 6, 'at-10'), write(20, 0, 'at-20')],
      changes: {},
    },
    {
      name: 'waits with a reading whose operation may not be listed yet',
      operations: [],
      readings: [reading(61, -3)],
      changes: {},
    },
    {
      name: 'waits for a result that can still be read',
      operations: [operation(10)],
      sent: [write(1, 6)],
      changes: {},
      isWaiting: true,
    },
  ])('$name', ({ operations, sent, readings, changes, isWaiting = false }) => {
    const meter = { saving: { nodes: 0 }, countedThrough: 0, sent, readings };
    const replayed = replay(meter, operations.toReversed(), HOUR);
    expect({
      changes: Object.fromEntries(replayed.changes.map(({ at, nodes }) => [at / MINUTE, nodes])),
      isWaiting: replayed.isWaiting,
    }).toEqual({ changes, isWaiting });
  });
});

describe('a saving ends', () => {
  test('when somebody else resizes the pool, since that size is then its own', async () => {
    const world = await asleep();
    await world.runFor(MINUTE);
    const { startedAt } = change(world, setSize, 1);
    await world.runFor(HOUR);
    expect((await savingsOf(world)).nodeHours).toBeCloseTo(6 * hoursAsleep(world, startedAt), 9);
  });

  test('when somebody switches the autoscaler on', async () => {
    const world = await asleep();
    change(world, setAutoscaling, AUTO);
    await world.runFor(15 * MINUTE);
    expect((await savingsOf(world)).nodeHours).toBeCloseTo(6 * hoursAsleep(world, START + 20 * MINUTE), 9);
  });

  test('when the pool is deleted', async () => {
    const world = await asleep();
    const { startedAt } = change(world, deletePool);
    await world.runFor(HOUR);
    expect((await savingsOf(world)).nodeHours).toBeCloseTo(6 * hoursAsleep(world, startedAt), 9);
  });

  test('when the cluster is found to be deleted, and outlives it and its runs', async () => {
    const world = await asleep({ policy: { prices: PRICES } });
    delete world.sandbox.world.clusters[DEV];
    await world.runFor(HOUR);
    const { store } = world.context;
    const runs = await store.scan('runs', { prefix: '' });
    await store.commit(runs.map(({ id, version }) => ({ collection: 'runs', id, expected: version })));

    const nodeHours = 6 * hoursAsleep(world, START + 20 * MINUTE);
    expect(await store.scan('pools', { prefix: '' })).toEqual([]);
    expect((await savingsOf(world)).clusters).toMatchObject([
      { cluster: DEV, nodeHours: expect.closeTo(nodeHours, 9), money: expect.closeTo(nodeHours * 0.16, 2) },
    ]);
  });
});

test('a requested resize, a refused sleep and Autopilot save nothing', async () => {
  const clusters = [devCluster(), devCluster({ id: `${DEV}-auto`, autopilot: true })];
  const world = await simulate({
    clusters,
    policy: { resize: [NAP], limits: { freezes: [{ during: NAP.downtime }] } },
  });
  await world.runFor(40 * MINUTE);
  expect((await world.ask({ action: 'resize', pool: 'apps', nodesPerZone: 1 })).status).toBe('succeeded');
  await world.runFor(10 * MINUTE);
  expect(await savingsOf(world)).toMatchObject({ nodeHours: 0, clusters: [] });
});

test('an autoscaled peak costs the nodes that it added, until its minimum is lifted', async () => {
  const world = await fleet({ rules: [PEAK], apps: { autoscaling: AUTO } });
  await world.runFor(2 * HOUR);
  const { updatedAt } = (await world.runsOf('resize')).at(-1);
  expect((await savingsOf(world)).nodeHours).toBeCloseTo(
    (-3 * (updatedAt - resizes(world)[0].startedAt)) / HOUR,
    9,
  );
});

test('a stock-out neither holds up the end of an autoscaled peak, nor makes it count for longer', async () => {
  const rules = [{ ...PEAK, during: 'Mon 08:05-09:05 UTC' }];
  const world = await fleet({
    rules,
    apps: { autoscaling: AUTO },
    switches: { failedResizeKeepsTarget: true },
  });
  world.pool().trouble.growth = 'stockout';
  await world.runFor(3 * HOUR);
  expect((await world.runsOf('resize')).map(({ status }) => status)).toEqual(['cancelled', 'succeeded']);
  expect((await savingsOf(world)).nodeHours).toBeCloseTo(-3, 1);
});

describe('nodes that steward added are not saved by a later sleep', () => {
  const NAPS = { ...NAP, downtime: 'Mon 08:05-08:35 UTC, Mon 09:00-11:00 UTC, Mon 12:00-14:00 UTC' };
  const savedInHour = async (world, hour) =>
    (await savingsOf(world, `since=2027-01-04T${hour}:00Z&until=2027-01-04T${hour + 1}:00Z`)).nodeHours;

  async function uneven() {
    const world = await fleet({
      rules: [NAPS],
      apps: { nodes: 0, autoscaling: { ...AUTO, minNodeCount: 0 } },
    });
    world.pool().targets['europe-west1-b'] = 1;
    return world;
  }

  test('after wake-ups have rounded an uneven pool up, in the report and the plan alike', async () => {
    const world = await uneven();
    const planned = async () => (await world.call('ops', 'GET', '/v1/plan?for=6h')).body.pools;
    expect(await planned()).toMatchObject([{ ownNodes: 1, nodeHoursSaved: 5 }]);
    await world.runFor(50 * MINUTE);
    expect(await planned()).toMatchObject([{ nodes: 3, ownNodes: 1, nodeHoursSaved: 4 }]);
    await world.runFor(6 * HOUR);
    expect([await savedInHour(world, 10), await savedInHour(world, 13)]).toEqual([1, 1]);
    expect((await savingsOf(world)).peakNodeHours).toBe(0);
  });

  test('unless somebody has since asked for that size', async () => {
    const world = await uneven();
    await world.runFor(45 * MINUTE);
    await world.ask({ action: 'resize', pool: 'apps', nodesPerZone: 1 });
    await world.runFor(3 * HOUR);
    expect(await savedInHour(world, 10)).toBe(3);
  });

  test.each([
    ['has kept its nodes', {}, 6],
    ['has removed some', { 'europe-west1-c': 2, 'europe-west1-d': 2 }, 6],
    ['has added more', { 'europe-west1-b': 4, 'europe-west1-c': 4, 'europe-west1-d': 4 }, 12],
  ])('after a peak, when the autoscaler %s', async (_, targets, saved) => {
    const rules = [PEAK, { ...NAP, downtime: 'Mon 09:00-11:00 UTC' }];
    const world = await fleet({ rules, apps: { autoscaling: AUTO } });
    await world.runFor(50 * MINUTE);
    Object.assign(world.pool().targets, targets);
    await world.runFor(3 * HOUR);
    expect(await savedInHour(world, 10)).toBe(saved);
  });
});

describe('observe mode', () => {
  test('is counted apart, and gives way to the real sleep once the rule is enforced', async () => {
    const world = await asleep({ policy: { mode: 'observe' } });
    expect(await reportOf(world)).toMatchObject({
      savings: { nodeHours: 0 },
      wouldHaveSaved: { nodeHours: 1 },
    });
    world.setPolicy({ resize: [NAP] });
    await world.runFor(HOUR);
    expect(await reportOf(world)).toMatchObject({
      savings: { nodeHours: notRun(world) },
      wouldHaveSaved: { nodeHours: 1.1 },
    });
  });

  test("follows the pool's real size, counts peaks against it, and stops on time while steward is down", async () => {
    const rules = [NAP, { ...PEAK, during: 'Mon 09:00-09:20 UTC' }];
    const world = await asleep({ rules, policy: { mode: 'observe' } });
    change(world, setSize, 1);
    await world.runFor(50 * MINUTE);
    await world.sandbox.advanceTo(world.now + DAY);
    // Six nodes for 15 minutes and three for 15, less six for 20.
    expect((await reportOf(world)).wouldHaveSaved).toMatchObject({ nodeHours: 0.25, peakNodeHours: 2 });
    expect(world.writes).toEqual([]);
  });
});

describe('money', () => {
  /** Exactly 100 node-hours are saved. */
  async function priced(machineType, prices, spot = false) {
    const apps = { zones: ['europe-west1-b'], nodes: 1, spot, description: { config: { machineType } } };
    const world = await asleep({ apps, policy: { prices } });
    await world.sandbox.advanceTo(world.now + 100 * HOUR);
    return savingsOf(world, 'since=100h');
  }

  test.each([
    ['e2-standard-4', PRICES, 16],
    ['e2-small', PRICES, 2],
    ['n2-custom-6-10240-ext', PRICES, 17],
    ['custom-2-4096', PRICES, 6],
    ['e2-custom-medium-6144', PRICES, 5],
    ['e2-standard-4', { ...PRICES, families: { E2: { vcpuHour: 0.01, gibHour: 0 } } }, 4],
    ['a2-highgpu-1g', { ...PRICES, machineTypes: { 'A2-highgpu-1g': 3.67 } }, 367],
  ])('for %s', async (type, prices, money) => {
    expect(await priced(type, prices)).toMatchObject({
      nodeHours: 100,
      money,
      currency: 'USD',
      unpriced: [],
    });
  });

  test('is explained where it points the other way than the node-hours', async () => {
    const savings = await priced('e2-standard-4', PRICES);
    const partWith = (amounts) =>
      report.parts({ savings: { ...savings, ...amounts }, wouldHaveSaved: { clusters: [] } })[0];
    const netCost = { nodeHours: -1, peakNodeHours: 101 };
    const lines = [{}, netCost, { money: -1 }, { ...netCost, money: -1 }].map(
      (amounts) => partWith(amounts).summary.length,
    );
    expect(lines).toEqual([3, 4, 4, 3]);
  });

  test('for Spot nodes comes from their own prices', async () => {
    const prices = { ...PRICES, spot: { vcpuHour: 0.01, gibHour: 0.001 } };
    expect((await priced('e2-standard-4', prices, true)).money).toBe(5.6);
  });

  test.each([
    ['e2-standard-4', undefined, false, 'no prices'],
    ['e2-standard-4', PRICES, true, 'prices.spot'],
    ['e2-standard-4', { machineTypes: { 'n2-standard-2': 1 } }, false, 'prices.families'],
    ['z9-unheard-1', PRICES, false, 'z9-unheard-1'],
  ])('is left out, with the reason, for %s at %j', async (type, prices, spot, reason) => {
    const { money, unpricedNodeHours, unpriced } = await priced(type, prices, spot);
    expect([money, unpricedNodeHours, unpriced]).toEqual([undefined, 100, [expect.stringContaining(reason)]]);
  });
});

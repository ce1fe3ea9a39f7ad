import { beginOperation } from '../../../sandbox/gke/operations.ts';
import { setAutoscaling, setSize } from '../../../sandbox/gke/resize.ts';
import { HOUR, MINUTE } from '../../../shared/time/duration.ts';
import { interrupt } from '../../support/crashes.ts';
import { at, DEV, devCluster, simulate } from '../../support/world.ts';

// Workers that stall, and go on after others have taken over.

const AUTO = { enabled: true, minNodeCount: 1, maxNodeCount: 5 };
const NAP = { id: 'nap', group: 'dev', pools: ['apps'], downtime: 'Mon 08:00-08:30 UTC' };

const PEAK = { id: 'peak', group: 'dev', pools: ['apps'], atLeast: { nodesPerZone: 4 } };

const fleet = (apps, rule) =>
  simulate({ clusters: [devCluster({ apps })], policy: { resize: [{ ...NAP, ...rule }] } });

/** Stalls the first so many workers that reach a point. Returns what lets each go on. */
function stall(world, point, most = 1) {
  const stalled = [];
  const crashes = interrupt(world, (_, what) => {
    if (!what.startsWith(point) || crashes.stopped.length >= most) return false;
    queueMicrotask(() => stalled.push(crashes.resume));
    return true;
  });
  return stalled;
}

/** A stalled worker's cordons arrive after its run has ended. */
async function withLateCordons() {
  const world = await fleet({}, { sleepSize: { nodesPerZone: 1 }, downtime: 'Mon 08:00-08:01 UTC' });
  const stalled = stall(world, 'before PATCH /api/v1/nodes');
  const cordoned = () => world.nodes().filter(({ spec }) => spec.unschedulable).length;
  await world.runFor(20 * MINUTE);
  await stalled[0]();
  return { world, cordoned };
}

test('a cordon that arrives after its run has ended is lifted', async () => {
  const { world, cordoned } = await withLateCordons();
  expect(cordoned()).toBe(3);
  await world.runFor(10 * MINUTE);
  expect(cordoned()).toBe(0);
});

test('if a person cancels the lifting of a late cordon, it is tried again after half an hour', async () => {
  const { world, cordoned } = await withLateCordons();
  world.sandbox.faults.push({ call: /^PATCH .*nodes/, code: 503, times: Infinity });
  await world.runFor(10 * MINUTE);
  await world.post(`/v1/runs/${(await world.runsOf('uncordon'))[0].id}/cancel`);
  world.sandbox.faults.length = 0;
  await world.runFor(20 * MINUTE);
  expect(cordoned()).toBe(3);
  await world.runFor(20 * MINUTE);
  expect(cordoned()).toBe(0);
  expect((await world.runsOf('uncordon')).map(({ status }) => status).sort()).toEqual([
    'cancelled',
    'succeeded',
  ]);
});

test("a person's operation is not taken for a write that is still on its way", async () => {
  const world = await fleet({ autoscaling: AUTO });
  const stalled = stall(world, 'before setNodePoolAutoscaling');
  const theirs = { ...AUTO, maxNodeCount: 7 };
  await world.runFor(MINUTE);
  setAutoscaling(world.sandbox.world, world.sandbox.cluster(DEV), world.pool(), theirs);
  await world.runFor(HOUR);
  await stalled[0]();
  await world.runFor(15 * MINUTE);
  expect(world.pool().autoscaling).toEqual(theirs);
});

test('nor is an operation that has failed', async () => {
  const world = await fleet({ autoscaling: AUTO });
  const stalled = stall(world, 'before setNodePoolAutoscaling');
  await world.runFor(MINUTE);
  const { sandbox } = world;
  const work = { kind: 'other' };
  const theirs = beginOperation(sandbox.world, sandbox.cluster(DEV), world.pool(), 'UPGRADE_NODES', work);
  await world.runFor(10_000);
  Object.assign(theirs, {
    status: 'DONE',
    endedAt: sandbox.world.now,
    error: { code: 8, message: 'No quota.' },
  });
  await world.runFor(40 * MINUTE);
  await stalled[0]();
  await world.runFor(15 * MINUTE);
  expect(world.pool().autoscaling).toEqual(AUTO);
});

test('of two late writes that are alike, each is made up for', async () => {
  const world = await fleet();
  const stalled = stall(world, 'before setNodePoolSize', 2);
  await world.runFor(HOUR);
  expect(stalled).toHaveLength(2);
  for (const goOn of stalled) {
    await goOn();
    await world.runFor(20 * MINUTE);
    expect(world.sizes()).toEqual([2, 2, 2]);
  }
});

test('a late size is made up for although GKE remembers the same number from before', async () => {
  const world = await fleet(
    { autoscaling: AUTO },
    { sleepSize: { nodesPerZone: 1 }, downtime: 'Mon 08:00-08:02 UTC' },
  );
  const stalled = stall(world, 'before setNodePoolSize');
  await world.runFor(30 * MINUTE);
  expect(world.pool().initialNodeCount).toBe(1);
  await stalled[0]();
  await world.runFor(20 * MINUTE);
  expect(world.sizes()).toEqual([2, 2, 2]);
});

test('a wake-up that is cancelled while it queues behind the sleep is started anew', async () => {
  const world = await fleet({}, { downtime: 'Mon 08:00-08:01 UTC' });
  stall(world, 'after setNodePoolSize');
  await world.runFor(1.5 * MINUTE);
  const [wake] = await world.runsOf('wake');
  expect(wake).toMatchObject({ status: 'waiting', phase: { kind: 'planning' }, locks: [] });
  await world.post(`/v1/runs/${wake.id}/cancel`);
  await world.runFor(20 * MINUTE);
  expect(world.sizes()).toEqual([2, 2, 2]);
});

test('a wake-up that fails while its cluster cannot be read is started anew', async () => {
  const world = await fleet({ autoscaling: AUTO });
  await world.runFor(29 * MINUTE);
  const denial = { call: /^getCluster$/, code: 7, times: Infinity };
  world.sandbox.faults.push(denial);
  await world.runFor(3 * MINUTE);
  expect((await world.runsOf('wake'))[0].status).toBe('failed');
  denial.times = 0;
  await world.runFor(20 * MINUTE);
  expect(world.sizes()).toEqual([2, 2, 2]);
  expect(world.pool().autoscaling).toEqual(AUTO);
});

test('a sleep that fails while its cluster cannot be read is undone', async () => {
  const world = await fleet({ autoscaling: AUTO });
  await world.runWhile(() => world.pool().autoscaling.enabled);
  const denial = { call: /^getCluster$/, code: 7, times: Infinity };
  world.sandbox.faults.push(denial);
  await world.runFor(3 * MINUTE);
  expect((await world.runsOf('sleep'))[0].status).toBe('failed');
  denial.times = 0;
  await world.runUntil(at('2027-01-04T08:20Z'));
  expect(world.sizes()).toEqual([2, 2, 2]);
  expect(world.pool().autoscaling).toEqual(AUTO);
});

test('nodes from an autoscaler that a late write switched on do not stand in for the saved size', async () => {
  const world = await simulate({
    clusters: [devCluster({ apps: { autoscaling: AUTO }, workloads: [{ name: 'shop/cart', pool: 'apps' }] })],
    policy: { resize: [{ ...NAP, downtime: 'Mon 08:00-09:00 UTC', onHarm: 'proceed' }] },
  });
  await world.runFor(10 * MINUTE);
  const stalled = stall(world, 'before setNodePoolAutoscaling');
  await world.start({ action: 'wake', pool: 'apps' });
  await world.runWhile(() => stalled.length === 0);
  await world.start({ action: 'sleep', pool: 'apps', onHarm: 'proceed' });
  await world.runUntil(at('2027-01-04T08:57Z'));
  await stalled[0]();
  await world.runFor(20 * MINUTE);
  expect(world.sizes()).toEqual([2, 2, 2]);
  expect(world.pool().autoscaling).toEqual(AUTO);
});

test('nor do nodes that it adds just before the sleep switches it off again', async () => {
  const world = await simulate({
    clusters: [devCluster({ apps: { autoscaling: AUTO }, workloads: [{ name: 'shop/cart', pool: 'apps' }] })],
    policy: { resize: [{ ...NAP, downtime: 'Mon 08:00-09:00 UTC', onHarm: 'proceed' }] },
  });
  await world.runFor(10 * MINUTE);
  const stalled = stall(world, 'before setNodePoolAutoscaling', 2);
  await world.start({ action: 'wake', pool: 'apps' });
  await world.runWhile(() => stalled.length === 0);
  await world.start({ action: 'sleep', pool: 'apps', onHarm: 'proceed' });
  await world.runUntil(at('2027-01-04T08:34:30Z'));
  await stalled[0]();
  await world.runWhile(() => stalled.length === 1, HOUR, 1000);
  expect(world.sizes()).toEqual([0, 0, 0]);
  await world.runFor(90_000);
  await stalled[1]();
  await world.runFor(15 * MINUTE);
  expect(world.sizes()).toEqual([0, 0, 0]);
  await world.runFor(30 * MINUTE);
  expect(world.sizes()).toEqual([2, 2, 2]);
});

test('a stalled write is still expected after another with the same value has arrived', async () => {
  const world = await simulate({
    clusters: [devCluster()],
    policy: {
      resize: [
        { ...NAP, downtime: 'Mon 08:00-08:15 UTC' },
        { ...PEAK, during: 'Mon 08:15-08:19 UTC' },
      ],
    },
  });
  // The sleep's first write and the peak's never end.
  let writes = 0;
  const crashes = interrupt(
    world,
    (_, what) => what === 'before setNodePoolSize' && [1, 3].includes(++writes),
  );
  await world.runFor(HOUR);
  await crashes.resume();
  expect(world.sent('setNodePoolSize').map(([, { nodeCount }]) => nodeCount)).toEqual([0, 4, 2, 4]);
  await world.runFor(20 * MINUTE);
  expect(world.sizes()).toEqual([2, 2, 2]);
});

const resizeTo = (nodesPerZone) => ({ action: 'resize', pool: 'apps', nodesPerZone, onHarm: 'proceed' });

test.each([
  ['a new one', 3],
  ["the sleep's own", 1],
])(
  "a requested size stands if the wake-up stops its run before GKE's answer is saved: %s",
  async (_, size) => {
    const world = await fleet({}, { sleepSize: { nodesPerZone: 1 } });
    await world.runFor(15 * MINUTE);
    setSize(world.sandbox.world, world.sandbox.cluster(DEV), world.pool(), 5);
    await world.runUntil(at('2027-01-04T08:29Z'));
    const stalled = stall(world, 'after setNodePoolSize');
    await world.start(resizeTo(size));
    await world.runFor(30 * MINUTE);
    expect(stalled).toHaveLength(1);
    expect((await world.runsOf('resize')).map(({ status }) => status)).toEqual(['cancelled']);
    expect(world.sizes()).toEqual([size, size, size]);
  },
);

test.each([
  ['the wake-up', undefined, 2],
  ['another request', resizeTo(3), 3],
])('a requested size that arrives only after %s is made up for', async (_, later, size) => {
  const world = await fleet();
  await world.runUntil(at(later ? '2027-01-04T08:40Z' : '2027-01-04T08:29Z'));
  const stalled = stall(world, 'before setNodePoolSize');
  await world.start(resizeTo(1));
  await world.runWhile(() => stalled.length === 0);
  if (later) await world.start(later);
  await world.runFor(20 * MINUTE);
  await stalled[0]();
  await world.runFor(20 * MINUTE);
  expect(world.sizes()).toEqual([size, size, size]);
});

describe('a stock-out that stops a resize in one zone', () => {
  async function peakInStockOut(otherRules = []) {
    const peak = { ...PEAK, id: 'short', during: 'Mon 08:20-08:21 UTC', atLeast: { nodesPerZone: 6 } };
    const world = await simulate({
      clusters: [devCluster()],
      policy: { resize: [...otherRules, peak] },
      switches: { failedResizeKeepsTarget: false },
    });
    world.tickEveryMs = 10 * MINUTE;
    await world.runUntil(at('2027-01-04T08:19Z'));
    world.pool().trouble.growth = 'stockout';
    return world;
  }

  async function sizesAfterStockOut(world) {
    await world.runFor(2 * HOUR);
    world.pool().trouble = {};
    await world.runFor(HOUR);
    return world.sizes();
  }

  test.each([
    ['awake', []],
    ['asleep', [{ ...NAP, downtime: 'Mon 08:00-08:21 UTC' }]],
    ['at a lower peak', [{ ...PEAK, during: 'Mon 08:00-08:21 UTC' }]],
  ])('leaves no nodes of a peak whose answer was lost, in a pool that was %s', async (_, rules) => {
    const world = await peakInStockOut(rules);
    const stalled = stall(world, 'after setNodePoolSize');
    expect(await sizesAfterStockOut(world)).toEqual([2, 2, 2]);
    expect(stalled).toHaveLength(1);
  });

  test('does not cost an uneven pool nodes when its peak ends', async () => {
    const world = await peakInStockOut();
    const { zones, targets } = world.pool();
    Object.assign(targets, { [zones[0]]: 5, [zones[1]]: 5 });
    expect(await sizesAfterStockOut(world)).toEqual([4, 4, 4]);
  });
});

function peakThenNap(apps) {
  const resize = [
    { ...PEAK, during: 'Mon 08:00-08:01 UTC' },
    { ...NAP, downtime: 'Mon 08:01-08:40 UTC', sleepSize: { nodesPerZone: 1 } },
  ];
  return simulate({ clusters: [devCluster({ apps })], policy: { resize } });
}

test("a peak's limits that arrive during the next run are not taken for a person's", async () => {
  const world = await peakThenNap({ autoscaling: AUTO });
  const stalled = stall(world, 'before setNodePoolAutoscaling', 2);
  await world.runWhile(() => stalled.length < 2);
  await stalled[0]();
  await world.runFor(HOUR);
  expect(world.pool().autoscaling).toEqual(AUTO);
});

test("a peak's size that arrives late in a sleep does not outlive the wake-up", async () => {
  const world = await peakThenNap();
  const stalled = stall(world, 'before setNodePoolSize');
  await world.runUntil(at('2027-01-04T08:36Z'));
  await stalled[0]();
  await world.runUntil(at('2027-01-04T08:38Z'));
  // The sleep that would make up for it is kept from doing so until the wake-up.
  await world.sandbox.advanceTo(at('2027-01-04T08:39Z'));
  beginOperation(
    world.sandbox.world,
    world.sandbox.cluster(DEV),
    world.pool(),
    'AUTO_REPAIR_NODES',
    { kind: 'other' },
    5 * MINUTE,
  );
  await world.start({ action: 'sleep', pool: 'apps', nodesPerZone: 1, for: '2m', onHarm: 'proceed' });
  await world.runFor(HOUR);
  expect(world.sizes()).toEqual([2, 2, 2]);
});

test.each([
  ['GKE has made', false, 3],
  ['GKE refused', true, 4],
])("a person's size stands after a cancelled peak whose resize %s", async (_, busy, theirs) => {
  const world = await simulate({
    clusters: [devCluster()],
    policy: { resize: [{ ...PEAK, during: 'Mon 08:00-08:30 UTC' }] },
  });
  const target = [world.sandbox.world, world.sandbox.cluster(DEV), world.pool()];
  if (busy) beginOperation(...target, 'AUTO_REPAIR_NODES', { kind: 'other' }, 5 * MINUTE);
  await world.runFor(MINUTE);
  await world.post(`/v1/runs/${(await world.runsOf('resize'))[0].id}/cancel`);
  await world.runFor(10 * MINUTE);
  setSize(...target, theirs);
  await world.runFor(HOUR);
  expect(world.sizes()).toEqual([theirs, theirs, theirs]);
});

test.each([
  ['awake', '08:45'],
  ['asleep', '08:20'],
])(
  "a peak's floor that arrives late, with the pool %s, goes although a person has changed the maximum since",
  async (_, time) => {
    const world = await peakThenNap({ autoscaling: AUTO });
    const stalled = stall(world, 'before setNodePoolAutoscaling');
    await world.runUntil(at(`2027-01-04T${time}:10Z`));
    await stalled[0]();
    await world.runFor(MINUTE);
    const theirs = { ...world.pool().autoscaling, maxNodeCount: 7 };
    expect(theirs.minNodeCount).toBe(4);
    setAutoscaling(world.sandbox.world, world.sandbox.cluster(DEV), world.pool(), theirs);
    await world.runFor(HOUR);
    expect(world.pool().autoscaling).toEqual({ ...AUTO, maxNodeCount: 7 });
  },
);

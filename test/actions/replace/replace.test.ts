import { addPool, applyWorkload } from '../../../sandbox/fleet.ts';
import { addNode, deleteNodes } from '../../../sandbox/gke/nodes.ts';
import { deletePool } from '../../../sandbox/gke/pools.ts';
import { DAY, HOUR, MINUTE } from '../../../shared/time/duration.ts';
import { PROD } from '../../support/world.ts';
import {
  CART,
  fleet,
  LIMITS,
  ON_SPOT,
  ON_WEB,
  readyOn,
  REPLACED,
  stateOf,
  UNTOUCHED,
  watchReady,
} from './support.ts';

const SPOT = { spot: true, soak: '5m' };
const cancel = (world, id) => world.post(`/v1/runs/${id}/cancel`, {});

test('a pool is replaced through the real clients, and deleted only after a healthy soak', async () => {
  const world = await fleet({ wire: true });
  const fewest = watchReady(world);
  const id = await world.begin('replace', { ...SPOT, machineType: 'N2-Standard-8' });
  await world.reach(id, 'soak');
  const soakBegan = world.now;
  expect(await stateOf(world)).toEqual({
    autoscaling: { web: {}, 'web-2': LIMITS },
    cordoned: 2,
    cart: { 'web-2': 4 },
    moves: ['web moving'],
  });
  await world.reach(id, 'deletePool');
  expect(world.now - soakBegan).toBeGreaterThan(4 * MINUTE);

  expect(await world.finish(id)).toMatchObject({
    status: 'succeeded',
    result: { outcome: 'replaced', newPool: 'web-2', verdict: 'healthy', tested: { workloads: 1, of: 1 } },
  });
  expect(await stateOf(world)).toEqual(REPLACED);
  expect(world.nodes('web-2', PROD).map(({ metadata }) => metadata.labels)).toMatchObject(
    Array(2).fill({
      tier: 'web',
      'cloud.google.com/gke-spot': 'true',
      'node.kubernetes.io/instance-type': 'n2-standard-8',
    }),
  );
  expect(fewest()).toBe(3);
});

test('the copy cannot shrink while it fills', async () => {
  const world = await fleet();
  await world.reach(await world.begin('replace', SPOT), 'movePods');
  expect(world.pool('web-2', PROD).autoscaling).toEqual({ ...LIMITS, minNodeCount: 2 });
});

test('a workload without a budget loses a quarter of its Pods at most', async () => {
  const world = await fleet({ workloads: [{ name: 'shop/cart', replicas: 20 }] });
  const fewest = watchReady(world);
  await world.reach(await world.begin('replace', SPOT), 'soak');
  expect(fewest()).toBe(15);
});

test('one node is emptied first, and then a few at a time', async () => {
  const workloads = [1, 2, 3, 4, 5].map((n) => ({ name: `shop/app-${n}`, replicas: 1 }));
  const world = await fleet({ web: { nodes: 5 }, workloads });
  const { onCall } = world.sandbox;
  const evictedAt = [];
  world.sandbox.onCall = (call, request) => {
    if (call.endsWith('/eviction')) evictedAt.push(world.now);
    onCall(call, request);
  };
  await world.reach(await world.begin('replace', { ...SPOT, nodesAtOnce: 2 }), 'soak');
  expect([...Map.groupBy(evictedAt, (at) => at).values()].map(({ length }) => length)).toEqual([1, 2, 2]);
});

describe('is undone', () => {
  test.each([
    ['crashes at once', { failsOn: ON_SPOT }, 'regression', 3],
    ['is never Ready', { failsOn: ON_SPOT, failure: 'unready' }, 'regression', 3],
    ['crashes at once and has no budget', { failsOn: ON_SPOT, budget: undefined }, 'regression', 3],
    // Its budget then allows no eviction, not even of the Pods that are down.
    [
      'crashes only once all of it has moved',
      { failsOn: ON_SPOT, failsAfterMs: 8 * MINUTE },
      'inconclusive',
      0,
    ],
  ])('when a workload %s', async (_, behaviour, verdict, fewestReady) => {
    const world = await fleet({ workloads: [{ ...CART, ...behaviour }] });
    const fewest = watchReady(world);
    expect(await world.do('replace', { spot: true })).toMatchObject({
      status: 'failed',
      result: { outcome: 'undone', cause: 'not-healthy', verdict },
    });
    expect(await stateOf(world)).toEqual(UNTOUCHED);
    expect(fewest()).toBe(fewestReady);
  });

  test('when as many Pods crash on the copy as were starting when the run began', async () => {
    const cart = {
      name: 'shop/cart',
      replicas: 2,
      startupMs: MINUTE,
      failsOn: ON_SPOT,
      failsAfterMs: 4 * MINUTE,
    };
    const world = await fleet({ workloads: [cart], others: [{ name: 'other' }] });
    await world.runFor(10 * MINUTE);
    applyWorkload(world.sandbox.world, world.sim, { ...cart, replicas: 4 });
    const id = await world.begin('replace', { spot: true, soak: '10m' });
    await world.runFor(2 * HOUR);
    expect((await world.run(id)).result).toMatchObject({ outcome: 'undone', cause: 'not-healthy' });
    expect(readyOn(world)).toEqual({ web: 2, other: 2 });
  });

  test('before any eviction when a DaemonSet fails on the copy', async () => {
    const world = await fleet({
      workloads: [CART, { name: 'net/agent', kind: 'DaemonSet', failsOn: ON_SPOT }],
    });
    expect((await world.do('replace', SPOT)).result).toMatchObject({
      outcome: 'undone',
      verdict: 'regression',
    });
    expect({ state: await stateOf(world), evictions: world.sent(/eviction/) }).toEqual({
      state: UNTOUCHED,
      evictions: [],
    });
  });

  test('before any eviction when a label that was added by hand is not on the copy', async () => {
    const world = await fleet({ workloads: [] });
    for (const { metadata } of world.nodes('web', PROD)) metadata.labels.disk = 'fast';
    applyWorkload(world.sandbox.world, world.sim, { ...CART, nodeSelector: { disk: 'fast' } });
    await world.runFor(5 * MINUTE);
    expect((await world.do('replace', SPOT)).result).toEqual({ outcome: 'undone', cause: 'would-harm' });
    expect({ state: await stateOf(world), evictions: world.sent(/eviction/) }).toEqual({
      state: UNTOUCHED,
      evictions: [],
    });
  });

  test.each([
    ['a stock-out leaves it half made', { growth: 'stockout' }, {}, 'not-created'],
    ['a stock-out leaves nothing', { growth: 'stockout' }, { failedCreateLeavesPool: false }, 'not-created'],
    ['there is no quota for it', { growth: 'quota' }, {}, 'not-created'],
    ['its nodes never get Ready', { deadVersion: '1.33.4-gke.1350000' }, {}, 'not-healthy'],
  ])('when %s', async (_, trouble, switches, cause) => {
    const web = { nodes: 1, zones: ['us-east1-b', 'us-east1-c'] };
    const world = await fleet({ web, switches });
    world.sim.newPoolTrouble = trouble;
    expect(await world.do('replace', SPOT)).toMatchObject({
      status: 'failed',
      result: { outcome: 'undone', cause },
    });
    expect(await stateOf(world)).toEqual(UNTOUCHED);
  });

  test('when best-effort provisioning gives it too few nodes', async () => {
    const description = { bestEffortProvisioning: { enabled: true } };
    const world = await fleet({ web: { nodes: 1, zones: ['us-east1-b', 'us-east1-c'], description } });
    world.sim.newPoolTrouble = { growth: 'stockout' };
    expect((await world.do('replace', SPOT)).result).toEqual({ outcome: 'undone', cause: 'no-nodes' });
    expect(await stateOf(world)).toEqual(UNTOUCHED);
  });

  test.each(['createPool', 'stopAutoscaling', 'movePods', 'lowerMinimum', 'soak'])(
    'when it is cancelled at %s',
    async (step) => {
      const world = await fleet();
      const fewest = watchReady(world);
      const id = await world.begin('replace', SPOT);
      await world.reach(id, step);
      await cancel(world, id);
      expect(await world.finish(id)).toMatchObject({ status: 'cancelled', result: { outcome: 'undone' } });
      expect(await stateOf(world)).toEqual(UNTOUCHED);
      expect(fewest()).toBeGreaterThanOrEqual(3);
    },
  );

  test.each([
    ['its rule is removed', { replacements: [] }],
    ['the mode goes back to observe', { mode: 'observe' }],
    ['its cluster leaves the policy', { groups: {} }],
  ])('when %s', async (_, policy) => {
    const world = await fleet();
    const id = await world.begin('replace', SPOT);
    await world.reach(id, 'soak');
    world.setPolicy(policy);
    expect((await world.finish(id)).result).toMatchObject({ outcome: 'undone' });
    expect(await stateOf(world)).toEqual(UNTOUCHED);
  });

  test("but for somebody else's cordon and limits", async () => {
    const world = await fleet({ web: { nodes: 3 } });
    world.nodes('web', PROD)[0].spec.unschedulable = true;
    const id = await world.begin('replace', SPOT);
    await world.reach(id, 'soak');
    const theirs = { enabled: true, maxNodeCount: 9 };
    world.pool('web', PROD).autoscaling = theirs;
    await cancel(world, id);
    await world.finish(id);
    expect(await stateOf(world)).toEqual({ ...UNTOUCHED, cordoned: 1, autoscaling: { web: theirs } });
  });

  test('even if GKE is down for longer than the run waits', async () => {
    const world = await fleet();
    const id = await world.begin('replace', SPOT);
    await world.reach(id, 'soak');
    world.sandbox.faults.push({ call: /^getCluster/, code: 14, times: Infinity });
    await cancel(world, id);
    expect((await world.finish(id)).status).toBe('failed');
    world.sandbox.faults.length = 0;
    await world.runFor(30 * MINUTE);
    expect(await stateOf(world)).toEqual(UNTOUCHED);
  });

  test('in a freeze, though a pause keeps the Pods where they are', async () => {
    const world = await fleet();
    const id = await world.begin('replace', SPOT);
    await world.reach(id, 'soak');
    world.setPolicy({ limits: { freezes: [{ during: 'Mon-Sun 00:00-24:00 UTC' }] } });
    await world.post('/v1/pause', {});
    await cancel(world, id);
    await world.runFor(20 * MINUTE);
    expect(await stateOf(world)).toMatchObject({
      cordoned: 0,
      autoscaling: { web: LIMITS },
      cart: { 'web-2': 4 },
    });
    await world.post('/v1/resume', {});
    await world.finish(id);
    expect(await stateOf(world)).toEqual(UNTOUCHED);
  });
});

describe('no pool is deleted with a workload on it', () => {
  test.each([
    ['a Pod without a controller', { name: 'shop/debug', kind: 'Pod' }],
    ['a workload that has been pinned to it', { name: 'shop/debug', pool: 'web-2' }],
  ])('the copy stays, cordoned, while it has %s', async (_, workload) => {
    const world = await fleet();
    const id = await world.begin('replace', SPOT);
    await world.reach(id, 'soak');
    applyWorkload(world.sandbox.world, world.sim, workload);
    await cancel(world, id);
    expect((await world.finish(id)).result).toMatchObject({ outcome: 'unfinished', newPool: 'web-2' });
    expect(await stateOf(world)).toMatchObject({ cart: { web: 4 }, cordoned: 2, moves: ['web-2 drained'] });
    expect(Object.keys(readyOn(world, 'debug'))).toEqual(['web-2']);
  });

  test('the copy stays if somebody deletes the old pool', async () => {
    const world = await fleet();
    const id = await world.begin('replace', SPOT);
    await world.reach(id, 'movePods');
    deletePool(world.sandbox.world, world.sim, world.pool('web', PROD));
    expect((await world.finish(id)).result).toMatchObject({
      outcome: 'unfinished',
      cause: 'pool-deleted',
      newPool: 'web-2',
    });
    expect(await stateOf(world)).toEqual(REPLACED);
  });

  test('the old pool stays if somebody deletes the copy', async () => {
    const world = await fleet();
    const id = await world.begin('replace', SPOT);
    await world.reach(id, 'soak');
    deletePool(world.sandbox.world, world.sim, world.pool('web-2', PROD));
    expect((await world.finish(id)).result).toMatchObject({ outcome: 'undone', cause: 'pool-deleted' });
    expect(await stateOf(world)).toEqual(UNTOUCHED);
  });

  test('a node that GKE recreates in the soak is cordoned and emptied again', async () => {
    const world = await fleet();
    const id = await world.begin('replace', SPOT);
    await world.reach(id, 'soak');
    const { world: sandbox } = world.sandbox;
    deleteNodes(sandbox, world.sim, world.nodes('web', PROD).slice(0, 1));
    addNode(sandbox, world.sim, world.pool('web', PROD), 'us-east1-b', 0);
    applyWorkload(sandbox, world.sim, { name: 'shop/late', replicas: 1 });
    await world.runFor(MINUTE);
    expect(readyOn(world, 'late')).toEqual({ web: 1 });
    await world.runWhile(() => world.sent('deleteNodePool').length === 0, HOUR, 5000);
    expect(readyOn(world, 'late')).toEqual({ 'web-2': 1 });
  });

  test('a workload that breaks while the deletion waits for a freeze gets its pool back', async () => {
    const world = await fleet({ workloads: [{ ...CART, failsOn: ON_SPOT, failsAfterMs: 40 * MINUTE }] });
    const id = await world.begin('replace', SPOT);
    await world.reach(id, 'soak');
    const during = '2027-01-04T08:00Z - 2027-01-04T10:00Z';
    world.setPolicy({ replacements: [{ id: 'all', group: 'prod' }], limits: { freezes: [{ during }] } });
    expect((await world.finish(id)).result).toMatchObject({ outcome: 'undone', cause: 'not-healthy' });
    expect(await stateOf(world)).toEqual(UNTOUCHED);
  });

  test("a pool that somebody else makes under the copy's name is left alone", async () => {
    const world = await fleet();
    const { onCall } = world.sandbox;
    world.sandbox.onCall = (call, request) => {
      if (call === 'createNodePool') addPool(world.sandbox.world, world.sim, { name: 'web-2', nodes: 1 });
      onCall(call, request);
    };
    expect((await world.do('replace', SPOT)).result).toEqual({ outcome: 'undone', cause: 'not-created' });
    expect(await stateOf(world)).toEqual({ ...UNTOUCHED, autoscaling: { web: LIMITS, 'web-2': {} } });
  });
});

describe('a workload that is marked safe-to-evict: "false"', () => {
  const annotations = { 'cluster-autoscaler.kubernetes.io/safe-to-evict': 'false' };
  const marked = (more) => fleet({ workloads: [{ ...CART, budget: undefined, annotations, ...more }] });
  const ACCEPTED = { ...SPOT, accept: ['not-safe-to-evict'] };

  test('is not waited for, as it would never finish', async () => {
    expect((await (await marked()).do('replace', { onHarm: 'wait' })).status).toBe('refused');
  });

  test('moves as gently as any other, and comes back if it crashes', async () => {
    const world = await marked({ failsOn: ON_SPOT });
    const fewest = watchReady(world);
    expect((await world.do('replace', ACCEPTED)).result.outcome).toBe('undone');
    expect({ state: await stateOf(world), fewest: fewest() }).toEqual({ state: UNTOUCHED, fewest: 3 });
  });
});

test('an undo names a workload that is not back', async () => {
  const cart = { ...CART, kind: 'StatefulSet' };
  const world = await fleet({ workloads: [cart] });
  const id = await world.begin('replace', { machineType: 'n2-standard-8' });
  await world.reach(id, 'soak');
  await cancel(world, id);
  applyWorkload(world.sandbox.world, world.sim, { ...cart, image: 'app:2', failsOn: 'everywhere' });
  await world.finish(id);
  expect(await world.runsOf('put-back')).toMatchObject([
    { status: 'failed', result: { oldPool: 'restored', notReady: [expect.stringContaining('shop/cart')] } },
  ]);
});

test('an undo looks at the workloads, even if no Pod had been evicted', async () => {
  const cart = { ...CART, kind: 'StatefulSet' };
  const world = await fleet({ workloads: [cart] });
  const id = await world.begin('replace', SPOT);
  await world.reach(id, 'createPool');
  await cancel(world, id);
  applyWorkload(world.sandbox.world, world.sim, { ...cart, image: 'app:2', failsOn: 'everywhere' });
  expect((await world.finish(id)).result).toMatchObject({
    outcome: 'unfinished',
    notReady: ['StatefulSet shop/cart'],
  });
});

test('a workload that is still starting keeps a Ready Pod in a move, and gets all of them back', async () => {
  const world = await fleet({ web: { autoscaling: undefined }, workloads: [], others: [{ name: 'spare' }] });
  const deploy = (replicas) => applyWorkload(world.sandbox.world, world.sim, { name: 'shop/cart', replicas });
  // Its Pods have to start on the pool that is drained.
  for (const node of world.nodes('spare', PROD)) node.spec.unschedulable = true;
  deploy(1);
  await world.runFor(5 * MINUTE);
  deploy(2);
  await world.runFor(1000);
  for (const node of world.nodes('spare', PROD)) node.spec.unschedulable = false;
  const fewest = watchReady(world);
  expect((await world.do('drain')).result.outcome).toBe('drained');
  expect({ cart: readyOn(world), fewest: fewest() }).toEqual({ cart: { spare: 2 }, fewest: 1 });
});

test('an undo leaves a workload on the copy if only that has room for it', async () => {
  const world = await fleet({ workloads: [CART, { name: 'shop/large', replicas: 1, cpu: '6' }] });
  const id = await world.begin('replace', { machineType: 'n2-standard-8' });
  await world.reach(id, 'soak');
  await cancel(world, id);
  expect((await world.finish(id)).result).toMatchObject({ outcome: 'unfinished', newPool: 'web-2' });
  // The move was cancelled and so opens no alert, but a person has to hear that its undo failed.
  const [undo] = await world.runsOf('put-back');
  expect(await world.told()).toContainEqual(expect.stringContaining(undo.id));
  expect({ cart: readyOn(world), large: readyOn(world, 'large') }).toEqual({
    cart: { web: 4 },
    large: { 'web-2': 1 },
  });
});

test.each([
  [
    'a deploy whose Pods never get Ready',
    { ...CART, budget: { minAvailable: 3 } },
    { image: 'app:2', failsOn: 'everywhere', failure: 'unready' },
    4,
  ],
  [
    'a scale-down of an Argo Rollout',
    { name: 'shop/cart', kind: 'Rollout', replicas: 8 },
    { replicas: 6 },
    6,
  ],
])('%s does not hold the move up', async (_, workload, change, ready) => {
  const world = await fleet({ workloads: [workload] });
  const id = await world.begin('replace', SPOT);
  await world.reach(id, 'movePods');
  applyWorkload(world.sandbox.world, world.sim, { ...workload, ...change });
  await world.reach(id, 'soak');
  await world.runFor(MINUTE);
  expect(readyOn(world)).toEqual({ 'web-2': ready });
});

test('a budget that is at its limit while a Pod starts is waited for', async () => {
  const world = await fleet({ workloads: [{ ...CART, startupMs: 4 * MINUTE }] });
  Reflect.deleteProperty(world.sim.objects.pods, Object.keys(world.sim.objects.pods)[0]);
  expect((await world.do('replace', SPOT)).result.outcome).toBe('replaced');
});

test.each([
  ['is deleted with the pool, if that was accepted', undefined, false],
  ['stalls the move, if it has a budget', { minAvailable: 1 }, true],
])('a Pod that comes back to the pool %s', async (_, budget, isKept) => {
  const world = await fleet({ workloads: [{ ...CART, replicas: 8, budget, toleratesAll: true }] });
  const id = await world.begin('replace', { ...SPOT, accept: ['ignores-cordon'] });
  await world.runWhile(async () => !['finalizing', 'ended'].includes((await world.run(id)).phase.kind));
  expect({
    hasEvicted: world.sent(/eviction/).length > 0,
    isKept: world.sim.pools[0].name === 'web',
  }).toEqual({ hasEvicted: true, isKept });
});

test('a cancellation comes too late once GKE has the deletion', async () => {
  const world = await fleet();
  const id = await world.begin('replace', SPOT);
  await world.runWhile(() => world.sent('deleteNodePool').length === 0, HOUR, 5000);
  await cancel(world, id);
  expect(await world.finish(id)).toMatchObject({
    status: 'cancelled',
    result: { outcome: 'replaced', newPool: 'web-2' },
  });
  expect(await stateOf(world)).toEqual(REPLACED);
});

test('with onHarm wait, a running Job finishes where it is', async () => {
  const job = { name: 'shop/report', kind: 'Job', takesMs: 100 * MINUTE, ...ON_WEB };
  const world = await fleet({ workloads: [CART, job] });
  expect((await world.do('replace', SPOT)).status).toBe('refused');
  const began = world.now;
  expect((await world.do('replace', { ...SPOT, onHarm: 'wait' })).result.outcome).toBe('replaced');
  expect(world.sent(/report.*eviction/)).toEqual([]);
  expect(world.now - began).toBeGreaterThan(40 * MINUTE);
});

describe('a copy on which nothing has run', () => {
  async function untested() {
    const world = await fleet({ workloads: [] });
    const id = await world.begin('replace', SPOT);
    await world.runFor(20 * MINUTE);
    expect({ run: await world.run(id), pools: world.sim.pools.length }).toMatchObject({
      run: { status: 'needs-approval' },
      pools: 2,
    });
    return { world, id };
  }

  test('takes the place of the pool only if a person agrees', async () => {
    const { world, id } = await untested();
    await world.post(`/v1/runs/${id}/approve`, {});
    expect((await world.finish(id)).result).toMatchObject({ outcome: 'replaced', verdict: 'untested' });
  });

  test('is removed if nobody answers in a day', async () => {
    const { world, id } = await untested();
    await world.runFor(DAY + HOUR);
    expect((await world.run(id)).result).toMatchObject({ outcome: 'undone', verdict: 'untested' });
    expect(await stateOf(world)).toEqual({ ...UNTOUCHED, cart: {} });
  });
});

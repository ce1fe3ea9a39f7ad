import { applyWorkload } from '../../../sandbox/fleet.ts';
import { POOL_LABEL } from '../../../shared/clients/kube-model.ts';
import { HOUR, MINUTE } from '../../../shared/time/duration.ts';
import { PROD, refusedAs } from '../../support/world.ts';
import { CART, fleet, LIMITS, readyOn, RULE, stateOf, watchReady } from './support.ts';

const withSpare = (more) => fleet({ others: [{ name: 'spare' }], ...more });
const AS_BEFORE = { autoscaling: { web: LIMITS, spare: {} }, cordoned: 0, cart: { web: 4 }, moves: [] };
const DRAINED = {
  autoscaling: { web: {}, spare: {} },
  cordoned: 2,
  cart: { spare: 4 },
  moves: ['web drained'],
};
const RETIRED = { autoscaling: { spare: {} }, cordoned: 0, cart: { spare: 4 }, moves: [] };

async function poolStates(world) {
  const { clusters } = (await world.get('/v1/status')).body;
  return Object.fromEntries(clusters[0].pools.map(({ name, state }) => [name, state]));
}

test('a drain needs no rule, and lasts until uncordon', async () => {
  const world = await withSpare({ policy: { replacements: [] } });
  const fewest = watchReady(world);
  expect(await world.do('drain')).toMatchObject({ status: 'succeeded', result: { outcome: 'drained' } });
  await world.runFor(2 * HOUR);
  expect({ state: await stateOf(world), fewest: fewest(), shown: await poolStates(world) }).toEqual({
    state: DRAINED,
    fewest: 3,
    shown: { web: 'drained', spare: 'awake' },
  });

  const { status, result } = await world.do('uncordon');
  expect({ status, uncordoned: result.uncordoned.length }).toEqual({ status: 'succeeded', uncordoned: 2 });
  expect(await stateOf(world)).toEqual({ ...AS_BEFORE, cart: { spare: 4 } });
});

test.each([
  ['steward is told to release the fleet', (world) => world.post('/v1/release', {})],
  ['its cluster leaves the policy', (world) => world.setPolicy({ groups: {} })],
])('a drain ends when %s', async (_, letGo) => {
  const world = await withSpare();
  await world.do('drain');
  await letGo(world);
  await world.runFor(10 * MINUTE);
  expect(await stateOf(world)).toEqual({ ...AS_BEFORE, cart: { spare: 4 } });
});

test('a drain names the Pods that came back', async () => {
  const world = await withSpare({ workloads: [{ ...CART, budget: undefined, toleratesAll: true }] });
  applyWorkload(world.sandbox.world, world.sim, { name: 'shop/search', pool: 'spare', cpu: '2' });
  await world.runFor(5 * MINUTE);
  expect(await world.do('drain')).toMatchObject(refusedAs('harm'));
  const { result } = await world.do('drain', { accept: ['ignores-cordon'] });
  expect(result.returned).toHaveLength(readyOn(world).web);
});

test('uncordon does not take the cordons from under a move', async () => {
  const world = await withSpare();
  await world.reach(await world.begin('retire'), 'awaitSteady');
  expect(await world.do('uncordon')).toMatchObject(refusedAs('conflict'));
  expect((await stateOf(world)).cordoned).toBe(2);
});

test.each(['drain', 'retire'])(
  'a workload that crashes on the other pool comes back from a %s',
  async (action) => {
    const world = await withSpare({ workloads: [{ ...CART, failsOn: `${POOL_LABEL}=spare` }] });
    // The scheduler prefers empty nodes, so the other pool gets work of its own.
    applyWorkload(world.sandbox.world, world.sim, { name: 'shop/search', pool: 'spare', cpu: '2' });
    await world.runFor(MINUTE);
    const fewest = watchReady(world);
    expect(await world.do(action)).toMatchObject({
      status: 'failed',
      result: { outcome: 'undone', cause: 'stalled' },
    });
    expect({ state: await stateOf(world), fewest: fewest() }).toEqual({ state: AS_BEFORE, fewest: 3 });
  },
);

test('a crash loop that is Ready for moments does not let the drain go on', async () => {
  const flapping = { failsOn: `${POOL_LABEL}=spare`, startupMs: 5000, runsForMs: 12_000 };
  const world = await withSpare({ workloads: [{ ...CART, ...flapping }] });
  const fewest = watchReady(world);
  expect((await world.do('drain')).status).toBe('failed');
  expect(fewest()).toBe(3);
});

describe('retire', () => {
  test('deletes a pool once its workloads have stayed Ready elsewhere', async () => {
    const world = await withSpare({ wire: true });
    const began = world.now;
    expect(await world.do('retire', { soak: '4m' })).toMatchObject({
      status: 'succeeded',
      result: { outcome: 'retired' },
    });
    expect(world.now - began).toBeGreaterThan(7 * MINUTE);
    expect(await stateOf(world)).toEqual(RETIRED);
  });

  test('keeps the pool for a workload that fails within the soak', async () => {
    const world = await withSpare({
      workloads: [{ ...CART, failsOn: `${POOL_LABEL}=spare`, failsAfterMs: 6 * MINUTE }],
    });
    expect((await world.do('retire')).result).toMatchObject({ cause: 'not-healthy' });
    expect(await stateOf(world)).toMatchObject({ autoscaling: { web: LIMITS }, cordoned: 0, moves: [] });
  });

  test('keeps a drained pool while a workload that left it is down', async () => {
    const world = await withSpare({
      workloads: [{ ...CART, failsOn: `${POOL_LABEL}=spare`, failsAfterMs: 10 * MINUTE }],
    });
    await world.do('drain');
    await world.runFor(20 * MINUTE);
    expect((await world.do('retire')).status).toBe('failed');
    expect(await stateOf(world)).toEqual({ ...DRAINED, cart: {} });
  });

  test('takes over a drained pool, which stays drained if that fails', async () => {
    const world = await withSpare();
    await world.do('drain');
    world.sandbox.faults.push({ call: /^deleteNodePool/, code: 7 });
    expect((await world.do('retire')).status).toBe('failed');
    expect(await stateOf(world)).toEqual(DRAINED);
    expect((await world.do('retire')).result).toEqual({ outcome: 'retired' });
    expect(await stateOf(world)).toEqual(RETIRED);
  });

  test.each([
    ['the only pool, even an empty one', { others: [], workloads: [] }, 'harm'],
    [
      'a pool whose Pods do not fit elsewhere',
      { others: [{ name: 'spare', nodes: 1 }], workloads: [{ ...CART, cpu: '1500m' }] },
      'harm',
    ],
    [
      'a pool that limits.sizes keeps',
      { policy: { limits: { sizes: [{ group: 'prod', min: { totalNodes: 1 } }] } } },
      'policy',
    ],
  ])('never takes %s', async (_, setUp, code) => {
    const world = await withSpare(setUp);
    expect(await world.do('retire', { onHarm: 'proceed' })).toMatchObject(refusedAs(code));
    expect(world.writes).toEqual([]);
  });

  test('never takes the last pool that is not drained', async () => {
    const world = await withSpare({ workloads: [] });
    await world.do('drain', { pool: 'spare' });
    expect(await world.do('retire')).toMatchObject(refusedAs('harm'));
  });

  test('of two pools at once leaves one', async () => {
    const world = await withSpare();
    const ids = [await world.begin('retire'), await world.begin('retire', { pool: 'spare' })];
    const statuses = [(await world.finish(ids[0])).status, (await world.finish(ids[1])).status];
    expect({ statuses, cart: readyOn(world) }).toEqual({
      statuses: ['succeeded', 'refused'],
      cart: { spare: 4 },
    });
  });
});

describe('one thing has a pool at a time', () => {
  const nights = (pools) => ({
    resize: [{ id: 'nights', group: 'prod', pools, downtime: 'Mon-Sun 08:10-12:00 UTC' }],
  });

  test('a sleep waits for a replacement, and then takes the copy', async () => {
    const world = await fleet({ policy: nights(['web*']), workloads: [{ ...CART, budget: undefined }] });
    const { result } = await world.do('replace', { spot: true });
    expect({ outcome: result.outcome, resizes: world.sent('setNodePoolSize') }).toEqual({
      outcome: 'replaced',
      resizes: [],
    });
    await world.runFor(30 * MINUTE);
    expect(world.sizes('web-2', PROD)).toEqual([0]);
    await world.runFor(4 * HOUR);
    expect({ sizes: world.sizes('web-2', PROD), limits: world.pool('web-2', PROD).autoscaling }).toEqual({
      sizes: [2],
      limits: LIMITS,
    });
    expect((await world.runsOf('sleep')).map(({ status }) => status).sort()).toEqual([
      'cancelled',
      'succeeded',
    ]);
  });

  test('a schedule leaves a drained pool alone', async () => {
    const world = await withSpare({ policy: nights(['web']) });
    await world.do('drain');
    await world.runFor(5 * HOUR);
    expect({ state: await stateOf(world), sizes: world.sizes('web', PROD) }).toEqual({
      state: DRAINED,
      sizes: [2],
    });
  });

  test.each(['drain', 'replace', 'retire'])('%s refuses a pool with a saved size', async (action) => {
    const world = await withSpare();
    await world.do('sleep');
    world.writes.length = 0;
    expect(await world.do(action)).toMatchObject(refusedAs('conflict'));
    expect(world.writes).toEqual([]);
  });

  test('a move waits for a guard, and an upgrade for a move', async () => {
    const world = await withSpare({ policy: { upgrades: [{ id: 'guard', group: 'prod', soak: '10m' }] } });
    await world.runFor(20 * MINUTE);
    const upgrade = await world.begin('upgrade');
    await world.runFor(3 * MINUTE);
    const drain = await world.begin('drain', { pool: 'spare' });
    await world.runWhile(async () => (await world.runsOf('guard'))[0].status === 'waiting');
    expect((await world.run(drain)).status).toBe('waiting');
    await world.finish(upgrade);
    expect((await world.finish(drain)).status).toBe('succeeded');

    const held = await world.begin('upgrade', { pool: 'spare' });
    await world.runFor(HOUR);
    expect({ status: (await world.run(held)).status, upgrades: world.sent('updateNodePool').length }).toEqual(
      { status: 'waiting', upgrades: 1 },
    );
  });
});

describe('rights', () => {
  test.each([
    ['no rule', []],
    ['a rule that leaves the pool out', [{ ...RULE, except: ['W*'] }]],
    ['a rule for another group', [{ ...RULE, group: 'dev' }]],
    ['a rule that only observes', [{ ...RULE, mode: 'observe' }]],
  ])('no pool is deleted under %s', async (_, replacements) => {
    const world = await withSpare({ policy: { replacements } });
    for (const action of ['replace', 'retire'])
      expect(await world.do(action)).toMatchObject(refusedAs('policy'));
    expect(world.writes).toEqual([]);
  });

  test.each(['drain', 'replace', 'retire'])('%s needs the approvals that sleep does', async (action) => {
    const world = await withSpare({ policy: { approvals: [{ actions: ['sleep'], groups: ['prod'] }] } });
    const id = await world.begin(action);
    await world.runFor(10 * MINUTE);
    expect({ status: (await world.run(id)).status, writes: world.writes }).toEqual({
      status: 'needs-approval',
      writes: [],
    });
    await world.post(`/v1/runs/${id}/approve`, { breakGlass: 'Nobody else is here.' });
    expect((await world.finish(id)).status).toBe('succeeded');
  });
});

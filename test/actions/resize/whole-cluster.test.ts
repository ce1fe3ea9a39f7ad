import { statusOf } from '../../../shared/engine/run.ts';
import { advance } from '../../../shared/engine/runner.ts';
import { HOUR, MINUTE } from '../../../shared/time/duration.ts';
import { killEverywhere } from '../../support/crashes.ts';
import { press } from '../../support/forms.ts';
import { at, DEV, devCluster, simulate } from '../../support/world.ts';

const POOLS = [
  { name: 'system', nodes: 1 },
  { name: 'apps', nodes: 2 },
  { name: 'batch', nodes: 1 },
];
const SCHEDULE = { id: 'nights', group: 'dev', pools: ['apps', 'batch'] };
const BY_DAY = { ...SCHEDULE, downtime: 'Mon-Sun 20:00-24:00 UTC' };
const BY_NIGHT = { ...SCHEDULE, downtime: 'Mon 00:00-24:00 UTC' };
const sizes = (world) => Object.fromEntries(POOLS.map(({ name }) => [name, world.sizes(name)[0]]));
const AWAKE = { system: 1, apps: 2, batch: 1 };
const ASLEEP = { system: 1, apps: 0, batch: 0 };

async function fleet(rule, policy = {}, cluster = {}) {
  const world = await simulate({
    clusters: [devCluster({ pools: POOLS, ...cluster })],
    policy: { resize: [rule], ...policy },
  });
  await world.runFor(rule === BY_NIGHT ? 10 * MINUTE : 0);
  return world;
}

async function approve(world, id) {
  await world.runFor(MINUTE);
  const { status } = await world.post(`/v1/runs/${id}/approve`, { breakGlass: 'Nobody else is here.' });
  expect(status).toBe(200);
  return world.finish(id, HOUR);
}

describe('without a pool', () => {
  test('a sleep takes the scheduled pools in turn under a concurrency limit, and a wake brings them back', async () => {
    const world = await fleet(BY_DAY, { limits: { concurrency: { perCluster: 1 } } });
    const slept = await world.ask({ action: 'sleep' }, HOUR);
    expect(sizes(world)).toEqual(ASLEEP);
    expect(slept).toMatchObject({
      status: 'succeeded',
      result: {
        pools: [
          { pool: 'apps', run: slept.children[0], status: 'succeeded', result: { outcome: 'changed' } },
          { pool: 'batch', run: slept.children[1], status: 'succeeded', result: { outcome: 'changed' } },
        ],
      },
    });
    expect(await world.ask({ action: 'wake' })).toMatchObject({ status: 'succeeded' });
    expect(sizes(world)).toEqual(AWAKE);
  });

  test('killed at any point, a wake starts one run for each pool', async () => {
    await killEverywhere(
      () => fleet(BY_NIGHT, {}, { pools: POOLS.map((pool) => ({ ...pool, zones: ['europe-west1-b'] })) }),
      async (world) => {
        const { status } = await world.ask({ action: 'wake', for: '2h' });
        const wakes = await world.runsOf('wake');
        expect({ status, runs: wakes.length, ...sizes(world) }).toEqual({
          status: 'succeeded',
          runs: 3,
          ...AWAKE,
        });
      },
    );
  });

  test('a dry run counts on no room in the other pools that sleep, and one harm refuses the whole', async () => {
    const everything = { ...BY_DAY, pools: ['*'] };
    const world = await fleet(everything, {}, { workloads: [{ name: 'shop/cart', replicas: 2 }] });
    const { status, result } = await world.ask({ action: 'sleep', dryRun: true });
    expect({ status, pools: result.pools.map(({ pool }) => pool) }).toEqual({
      status: 'refused',
      pools: ['system', 'apps', 'batch'],
    });
    expect(result.pools.flatMap(({ blockers }) => blockers)).toContainEqual(expect.stringContaining('cart'));
    expect(await world.ask({ action: 'sleep' })).toMatchObject({
      status: 'refused',
      reasonCodes: ['harm'],
      children: [],
    });
    expect(world.writes).toEqual([]);

    const shown = await world.ask({ action: 'sleep', onHarm: 'wait', dryRun: true });
    const run = await world.ask({ action: 'sleep', onHarm: 'wait', shownPlan: shown.id });
    expect({ status: run.status, ...sizes(world) }).toEqual({
      status: 'succeeded',
      system: 0,
      apps: 0,
      batch: 0,
    });
  });

  test('one approval does for all pools', async () => {
    const world = await fleet(BY_DAY, { approvals: [{ actions: ['sleep'] }] });
    const id = await world.start({ action: 'sleep' });
    await world.runFor(5 * MINUTE);
    expect(sizes(world)).toEqual(AWAKE);
    expect(await approve(world, id)).toMatchObject({ status: 'succeeded' });
    expect(sizes(world)).toEqual(ASLEEP);
  });

  test('a pool whose plan has changed since that approval asks for its own', async () => {
    const world = await fleet(BY_DAY, {
      approvals: [{ actions: ['sleep'] }],
      limits: { concurrency: { perCluster: 1 } },
    });
    const id = await world.start({ action: 'sleep' });
    await world.runFor(MINUTE);
    await world.post(`/v1/runs/${id}/approve`, { breakGlass: 'Nobody else is here.' });
    await world.runFor(0);
    const waiting = (await world.runsOf('sleep')).find((run) => run.target.pool && !run.phase.progress);
    world.pool(waiting.target.pool).autoscaling = { enabled: true, maxNodeCount: 5 };
    await world.runFor(20 * MINUTE);
    expect(statusOf(await world.run(waiting.id))).toBe('needs-approval');
  });

  test("it takes the rights that its pools' own requests would", async () => {
    const access = [
      { who: ['sleeper@acme.test'], run: ['sleep'] },
      { who: ['resizer@acme.test'], run: ['sleep', 'resize'] },
    ];
    const world = await fleet({ ...BY_DAY, sleepSize: { nodesPerZone: 1 } }, { access });
    world.context.callers = async ({ who }) => who;
    const ask = async (who) =>
      world.finish((await world.post('/v1/runs', { action: 'sleep', cluster: DEV }, { who })).body.id);
    expect(await ask('sleeper@acme.test')).toMatchObject({
      status: 'refused',
      reasonCodes: ['forbidden'],
      children: [],
    });
    expect(await ask('resizer@acme.test')).toMatchObject({ status: 'succeeded' });
    expect(sizes(world)).toEqual({ system: 1, apps: 1, batch: 1 });
  });

  test('a rule that only observes schedules nothing', async () => {
    const world = await fleet({ ...BY_DAY, mode: 'observe' });
    expect(await world.ask({ action: 'sleep' })).toMatchObject({ status: 'refused' });
    expect(world.writes).toEqual([]);
  });

  test('a job still starts a run for every pool, scheduled or not', async () => {
    const jobs = [{ id: 'off', group: 'dev', cron: '5 8 * * *', run: { action: 'sleep' } }];
    const world = await fleet(BY_DAY, { jobs });
    await world.runFor(10 * MINUTE);
    const targets = (await world.runsOf('sleep')).map(({ target }) => target.pool);
    expect(targets.sort()).toEqual(['apps', 'batch', 'system']);
  });
});

describe('of two wakes', () => {
  const wake = (duration) => ({ action: 'wake', pool: 'apps', for: duration });
  async function nextSleep(world) {
    const { changes } = (await world.get('/v1/plan?for=1d')).body;
    return at(changes.find(({ action, pool }) => action === 'sleep' && pool === 'apps').at);
  }

  test.each([
    ['9h', '2h', 0],
    ['2h', '9h', 0],
    ['9h', '2h', 10 * MINUTE],
    ['2h', '9h', 10 * MINUTE],
  ])('for %s and then %s, %d ms apart, the later end stands', async (first, second, apartMs) => {
    const world = await fleet(BY_NIGHT);
    const earliestEnd = world.now + 9 * HOUR;
    const ids = [await world.start(wake(first))];
    await world.runFor(apartMs + 1000);
    ids.push(await world.start(wake(second)));
    for (const id of ids) expect(await world.finish(id)).toMatchObject({ status: 'succeeded' });
    expect(await nextSleep(world)).toBeGreaterThanOrEqual(earliestEnd);
  });

  test('the longer one stands when it is approved after a newer one has ended', async () => {
    const world = await fleet(BY_NIGHT, { approvals: [{ actions: ['wake'] }] });
    const long = await world.start({ action: 'wake', for: '9h' });
    await world.runFor(MINUTE);
    await approve(world, await world.start(wake('2h')));
    const earliestEnd = world.now + 9 * HOUR;
    // The pool is awake now, so the plan is another and the run asks again.
    await world.runFor(6 * MINUTE);
    const { approval } = await world.run(long);
    await world.post(`/v1/runs/${long}/approve`, { approval: approval.id, breakGlass: 'Alone.' });
    expect(await world.finish(long, HOUR)).toMatchObject({ status: 'succeeded' });
    expect(await nextSleep(world)).toBeGreaterThanOrEqual(earliestEnd);
  });
});

describe('a wake and a resize', () => {
  const RESIZE = { action: 'resize', pool: 'apps', nodesPerZone: 4 };

  test('the wake waits for a resize that is under way, and the console offers none meanwhile', async () => {
    const world = await fleet(BY_DAY);
    const resize = await world.start(RESIZE);
    await world.runFor(1000);
    expect((await world.get(`/clusters/${DEV}`)).body).not.toContain('value="wake"');
    expect(await world.ask({ action: 'wake', for: '2h' })).toMatchObject({ status: 'succeeded' });
    expect(await world.run(resize)).toMatchObject({ status: 'succeeded' });
    expect(sizes(world).apps).toBe(4);
  });

  test('a resize that waits for its approval outlives a wake', async () => {
    const world = await fleet(BY_DAY, { approvals: [{ actions: ['resize'] }] });
    const resize = await world.start(RESIZE);
    await world.runFor(MINUTE);
    await world.ask({ action: 'wake', pool: 'apps', for: '2h' });
    expect(await approve(world, resize)).toMatchObject({ status: 'succeeded' });
    expect(sizes(world).apps).toBe(4);
  });
});

test('the console shows the plan of a sleep before it starts one, and then offers a wake', async () => {
  const world = await fleet(BY_DAY);
  const planPage = await press(world, `/clusters/${DEV}`, 'Put the cluster to sleep…');
  await world.runFor(MINUTE);
  expect(world.writes).toEqual([]);
  await press(world, planPage, 'Go ahead');
  await world.runFor(10 * MINUTE);
  expect(sizes(world)).toEqual(ASLEEP);
  await press(world, `/clusters/${DEV}`, 'Wake the cluster for 2 hours');
  await world.runFor(10 * MINUTE);
  expect(sizes(world)).toEqual(AWAKE);
});

test('a sleep does not succeed if the mode goes back to observe before its pools have had their turns', async () => {
  const world = await fleet(BY_DAY);
  const sleep = await world.start({ action: 'sleep' });
  await advance(world.context, sleep);
  world.setPolicy({ mode: 'observe', resize: [BY_DAY] });
  for (const child of (await world.run(sleep)).children) await advance(world.context, child);
  world.setPolicy({ resize: [BY_DAY] });
  expect(await world.finish(sleep)).toMatchObject({
    status: 'cancelled',
    result: { pools: [{ status: 'planned' }, { status: 'planned' }] },
  });
});

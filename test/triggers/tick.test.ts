import { DAY, HOUR, MINUTE } from '../../shared/time/duration.ts';
import { iso } from '../../shared/time/instant.ts';
import { at, DEV, devCluster, PROD, simulate } from '../support/world.ts';

const job = (cron, more = {}) => ({
  id: 'job',
  group: 'dev',
  cron,
  run: { action: 'resize', pool: 'apps', nodesPerZone: 3 },
  ...more,
});
const dueTimes = async (world) => (await world.runs()).map(({ cause }) => iso(cause.dueAt)).sort();

async function withoutTicks(world, ms) {
  const { tick } = world;
  world.tick = async () => {};
  await world.runFor(ms);
  world.tick = tick;
}

describe('jobs', () => {
  test('run once per due time in their zone, however often the tick repeats, and never for the past', async () => {
    const world = await simulate({
      policy: { jobs: [job('30 8 * * MON-TUE,THU', { timeZone: 'Europe/Berlin' })] },
    });
    const { tick } = world;
    world.tick = () => Promise.all([tick(), tick(), tick()]);
    await world.runFor(3 * DAY);
    expect(await dueTimes(world)).toEqual(['2027-01-05T07:30:00Z', '2027-01-07T07:30:00Z']);
    expect(world.sizes()).toEqual([3, 3, 3]);
  });

  test('a late tick makes up every due time of the last hour', async () => {
    const world = await simulate({ policy: { jobs: [job('10,20 8 * * *')] } });
    await world.runFor(MINUTE);
    await withoutTicks(world, 40 * MINUTE);
    await world.runFor(HOUR);
    expect(await dueTimes(world)).toEqual(['2027-01-04T08:10:00Z', '2027-01-04T08:20:00Z']);
  });

  test('after days without a tick, each job runs once, and the last that was due decides the size', async () => {
    const grow = (id, cron, nodesPerZone) =>
      job(cron, { id, run: { action: 'resize', pool: 'apps', nodesPerZone } });
    const world = await simulate({
      policy: { jobs: [grow('evening', '0 20 * * *', 3), grow('noon', '0 12 * * *', 5)] },
    });
    await world.runFor(MINUTE);
    await withoutTicks(world, 3 * DAY);
    await world.runFor(HOUR);
    expect(await dueTimes(world)).toEqual(['2027-01-06T12:00:00Z', '2027-01-06T20:00:00Z']);
    expect(world.sizes()).toEqual([3, 3, 3]);
  });

  test.each([
    ['skipped', '2027-03-27T12:00Z'],
    ['repeated', '2027-10-30T12:00Z'],
  ])('a time that daylight saving has %s comes once', async (_, now) => {
    const world = await simulate({
      now: at(now),
      policy: { jobs: [job('30 2 * * *', { timeZone: 'Europe/Berlin' })] },
    });
    await world.runFor(DAY);
    expect(await world.runs()).toHaveLength(1);
  });

  test('a due time survives a failed listing', async () => {
    const world = await simulate({ policy: { jobs: [job('10 8 * * *')] } });
    await world.runFor(MINUTE);
    world.sandbox.faults.push({ call: /listClusters/, code: 14, times: 30 });
    await world.runFor(HOUR);
    expect(await dueTimes(world)).toEqual(['2027-01-04T08:10:00Z']);
  });

  test('a refused job tells a person', async () => {
    const run = { action: 'resize', pool: 'apps', nodesPerZone: 1 };
    const world = await simulate({
      policy: { jobs: [job('10 8 * * *', { run })], limits: { freezes: [{ during: 'always' }] } },
    });
    await world.runFor(HOUR);
    expect({ told: await world.told(), writes: world.writes }).toEqual({
      told: [expect.stringMatching(/was refused.*frozen/)],
      writes: [],
    });
  });
});

describe('the tick', () => {
  const resize = [{ id: 'nights', group: 'dev', pools: ['apps'], uptime: 'Mon-Fri 07:00-19:00 UTC' }];

  test('makes no GKE call when nothing is due, and discovery makes two per project', async () => {
    const world = await simulate({ policy: { resize } });
    await world.runFor(MINUTE);
    const calls = [];
    world.sandbox.onCall = (call) => calls.push(call);
    await world.runFor(3 * MINUTE);
    expect(calls).toEqual([]);
    await world.runFor(MINUTE);
    expect(calls.sort()).toEqual(['listClusters', 'listClusters', 'listOperations', 'listOperations']);
  });

  test('reconciles a new policy at once, though the clock moves while it works', async () => {
    let readings = 0;
    const world = await simulate({ parts: (sandbox) => ({ now: () => sandbox.world.now + readings++ }) });
    expect((await world.call('tick', 'POST', '/')).body).toEqual({ woken: 2 });
  });

  test('a project that cannot be read delays no other', async () => {
    const world = await simulate({ policy: { resize, projects: ['locked', 'acme-dev'] } });
    await world.runUntil(at('2027-01-04T19:10Z'));
    expect(world.sizes()).toEqual([0, 0, 0]);
    expect(await world.told()).toEqual([
      expect.stringMatching(/Project locked cannot be listed.*permission/),
    ]);
  });

  test.each([
    ['an unreadable policy', (world) => (world.policy = 'version: ['), /policy is unreadable/],
    [
      'a partial listing',
      (world) => (world.sandbox.world.missingZones = ['asia-east1-a']),
      /left out asia-east1-a/,
    ],
  ])('%s wakes pools on time, puts none to sleep, and alerts', async (_, spoil, alert) => {
    const world = await simulate({ clusters: [devCluster()], policy: { resize } });
    world.tickEveryMs = 5 * MINUTE;
    await world.runUntil(at('2027-01-04T22:00Z'));
    spoil(world);
    await world.runUntil(at('2027-01-05T06:59Z'));
    expect(world.sizes()).toEqual([0, 0, 0]);
    await world.runUntil(at('2027-01-05T22:00Z'));
    expect(world.sizes()).toEqual([2, 2, 2]);
    expect(await world.told()).toContainEqual(expect.stringMatching(alert));
  });

  test('a sleeping cluster that is missing from a listing is not forgotten, and a deleted one is', async () => {
    const world = await simulate({
      policy: { resize: [...resize, { ...resize[0], id: 'b', group: 'prod', pools: ['web'] }] },
    });
    const owed = async () => (await world.context.store.scan('pools', { prefix: '' })).map(({ id }) => id);
    await world.runUntil(at('2027-01-04T22:00Z'));
    world.sandbox.world.missingZones = ['europe-west1'];
    delete world.sandbox.world.clusters[PROD];
    await world.runFor(HOUR);
    expect(await owed()).toEqual([`${DEV}/apps`]);
  });
});

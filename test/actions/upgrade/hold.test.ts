import { DAY, HOUR, MINUTE } from '../../../shared/time/duration.ts';
import { interrupt, killEverywhere } from '../../support/crashes.ts';
import { DEV, devCluster, simulate } from '../../support/world.ts';

const time = (date) => ({ seconds: String(Date.parse(date) / 1000) });
const exclusion = (from, until, scope) => ({
  startTime: time(from),
  endTime: time(until),
  ...(scope && { maintenanceExclusionOptions: { scope } }),
});
const many = (n, value) => Object.fromEntries(Array.from({ length: n }, (_, i) => [`theirs-${i}`, value]));
const THEIRS = {
  window: {
    recurringWindow: {
      recurrence: 'FREQ=WEEKLY;BYDAY=SA',
      window: { startTime: time('2026-01-03T02:00Z'), endTime: time('2026-01-03T08:00Z') },
    },
    maintenanceExclusions: { launch: exclusion('2027-02-01', '2027-02-05', 'NO_MINOR_UPGRADES') },
  },
};

async function fleet(cluster, more) {
  const world = await simulate({
    clusters: [devCluster({ maintenancePolicy: THEIRS, ...cluster })],
    ...more,
  });
  const policy = () => world.sandbox.cluster(DEV).maintenancePolicy;
  return Object.assign(world, {
    maintenance: policy,
    exclusions: () => policy().window.maintenanceExclusions,
  });
}

test.each([
  ['REGULAR', 'NO_MINOR_OR_NODE_UPGRADES', THEIRS],
  [null, 'NO_UPGRADES', { window: { dailyMaintenanceWindow: { startTime: '03:00' } } }],
])(
  'on channel %s a hold is %s, is listed, warns a day before it ends, and then leaves the policy as it was',
  async (channel, scope, maintenancePolicy) => {
    const world = await fleet({ channel, maintenancePolicy }, { wire: true });
    world.tickEveryMs = HOUR;
    const { result } = await world.ask({ action: 'hold', for: '3d', reason: 'Launch week.' });
    expect(result).toEqual({ outcome: 'held', until: '2027-01-07T08:00:00Z', scope, versions: [], gaps: [] });
    expect(world.maintenance()).toMatchObject(maintenancePolicy);
    expect(world.exclusions()['steward-hold']).toMatchObject({
      endTime: time('2027-01-07T08:00Z'),
      maintenanceExclusionOptions: { scope },
    });
    expect((await world.get('/v1/holds')).body.holds).toMatchObject([
      { cluster: DEV, until: '2027-01-07T08:00:00Z', reason: 'Launch week.' },
    ]);
    await world.runFor(2 * DAY + HOUR);
    expect(await world.told()).toEqual([expect.stringMatching(/2027-01-07.*Launch week/)]);
    await world.runFor(DAY + HOUR);
    expect(world.maintenance()).toMatchObject(maintenancePolicy);
    expect(world.exclusions()?.['steward-hold']).toBeUndefined();
    expect((await world.get('/v1/holds')).body.holds).toEqual([]);
    expect(await world.runsOf('release')).toMatchObject([{ result: { outcome: 'released' } }]);
  },
);

test('killed at any point, a hold and its release leave only what was there', async () => {
  await killEverywhere(fleet, async (world) => {
    await world.ask({ action: 'hold' });
    expect(Object.keys(world.exclusions())).toEqual(['launch', 'steward-hold']);
    await world.ask({ action: 'release' });
    await world.runFor(10 * MINUTE);
    expect(world.maintenance().window).toEqual(THEIRS.window);
    expect(await world.told()).toEqual([]);
  });
});

test('a hold that arrives after its release is removed once it has run out', async () => {
  const world = await fleet();
  const crashes = interrupt(
    world,
    (_, what) => what === 'before setMaintenancePolicy' && crashes.stopped.length === 0,
  );
  await world.ask({ action: 'hold', for: '1h' });
  await world.ask({ action: 'release' });
  // The policy is as it was when the stalled worker read it, and so is its version.
  await world.runFor(MINUTE);
  world.maintenance().resourceVersion =
    world.sent('setMaintenancePolicy')[0][1].maintenancePolicy.resourceVersion;
  await crashes.resume();
  await world.runFor(30 * MINUTE);
  expect(Object.keys(world.exclusions())).toEqual(['launch', 'steward-hold']);
  await world.runFor(HOUR);
  expect(Object.keys(world.exclusions())).toEqual(['launch']);
});

test('a hold that GKE keeps waiting until past its end is not placed', async () => {
  const world = await fleet();
  world.sandbox.faults.push({ call: /setMaintenancePolicy/, code: 8, times: 30 });
  const run = await world.ask({ action: 'hold', for: '10m' });
  expect(run).toMatchObject({ status: 'cancelled', result: { outcome: 'expired' } });
  expect(Object.keys(world.exclusions())).toEqual(['launch']);
});

test('writes that never arrive do not count as being overwritten', async () => {
  const world = await fleet();
  world.sandbox.faults.push({ call: /setMaintenancePolicy/, code: 14, times: 6 });
  expect((await world.ask({ action: 'hold' })).status).toBe('succeeded');
});

test('an exclusion that someone adds between our read and our write is kept', async () => {
  const world = await fleet();
  const { onCall } = world.sandbox;
  world.sandbox.onCall = (call, request) => {
    onCall(call, request);
    if (call !== 'setMaintenancePolicy' || world.writes.length > 1) return;
    world.exclusions().audit = exclusion('2027-03-01', '2027-03-02');
    world.maintenance().resourceVersion = 'changed';
  };
  expect((await world.ask({ action: 'hold' })).status).toBe('succeeded');
  expect(Object.keys(world.exclusions())).toEqual(['launch', 'audit', 'steward-hold']);
});

test('a hold that vanishes early is put back with an alert, and a shorter one does not cut it short', async () => {
  const world = await fleet();
  await world.ask({ action: 'hold', for: '7d' });
  await world.ask({ action: 'hold', for: '1d' });
  delete world.exclusions()['steward-hold'];
  world.maintenance().resourceVersion = 'terraform';
  await world.runFor(10 * MINUTE);
  expect(Number(world.exclusions()['steward-hold'].endTime.seconds)).toBe(
    Date.parse('2027-01-11T08:00Z') / 1000,
  );
  const repair = (await world.runsOf('hold')).at(-1);
  expect(await world.messages()).toMatchObject([{ alert: `run ${repair.id} vanished` }]);
});

test('a hold that has vanished and cannot be put back does not show as in place', async () => {
  const world = await fleet();
  await world.ask({ action: 'hold' });
  delete world.exclusions()['steward-hold'];
  world.maintenance().resourceVersion = 'terraform';
  world.sandbox.faults.push({ call: /setMaintenancePolicy/, code: 7, times: 100 });
  await world.runFor(HOUR);
  expect((await world.get('/v1/status')).body.clusters).toMatchObject([{ hold: { placed: false } }]);
});

test('a hold is removed at its end even after its project has left the policy', async () => {
  const world = await fleet();
  await world.ask({ action: 'hold', for: '2h' });
  world.setPolicy({ mode: 'observe', projects: ['acme-prod'] });
  await world.runFor(3 * HOUR);
  expect(world.maintenance().window).toEqual(THEIRS.window);
});

test.each([
  ['three total exclusions', many(3, exclusion('2027-02-01', '2027-02-02')), true, 'refused'],
  [
    'twenty that are over, where those count',
    many(20, exclusion('2026-02-01', '2026-02-02')),
    true,
    'failed',
  ],
  [
    'twenty that are over, where they do not',
    many(20, exclusion('2026-02-01', '2026-02-02')),
    false,
    'succeeded',
  ],
])('a cluster with %s', async (_, maintenanceExclusions, expiredExclusionsCount, status) => {
  const world = await fleet(
    { channel: null, maintenancePolicy: { window: { maintenanceExclusions } } },
    { switches: { expiredExclusionsCount } },
  );
  expect((await world.ask({ action: 'hold' })).status).toBe(status);
  expect(world.exclusions()).toMatchObject(maintenanceExclusions);
  expect((await world.get('/v1/holds')).body.holds).toHaveLength(status === 'succeeded' ? 1 : 0);
});

test('a hold of over 30 days is a bad request', async () => {
  const world = await fleet();
  for (const length of ['31d', 'soon'])
    expect((await world.post('/v1/runs', { action: 'hold', cluster: DEV, for: length })).status).toBe(400);
});

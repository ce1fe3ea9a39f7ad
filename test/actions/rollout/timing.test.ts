// When a rollout may write: windows, exclusions, freezes, holds and sleeps. And what its dry run says of them.
import { MONDAY, NEW_VERSION, OLD_VERSION } from '../../../sandbox/fleet.ts';
import { DAY, HOUR, MINUTE, SECOND } from '../../../shared/time/duration.ts';
import { at } from '../../support/world.ts';
import { DEV, excluding, exclusion, fleet, idOf, NEXT_MINOR, PROD, WAVES } from './scenes.ts';

const [dev, , prod] = WAVES;
const time = (text) => ({ seconds: at(text) / SECOND });
const windowed = (window) => ({ maintenancePolicy: { window } });
const NIGHTS = { id: 'nights', group: 'dev', pools: ['apps'], uptime: 'Mon-Fri 07:00-19:00 UTC' };

/** The dry run has to name the time at which the first write is then sent. */
async function expectFirstWriteAt(world, expected) {
  const { result } = await world.preview();
  expect(at(result.waves[0].earliestStart)).toBe(expected);
  const id = await world.roll();
  await world.runUntil(expected + 20 * MINUTE);
  expect(world.upgrades[0].at).toBeGreaterThanOrEqual(expected);
  return id;
}

test.each([
  ['a daily window', windowed({ dailyMaintenanceWindow: { startTime: '22:00' } }), '2027-01-04T22:00Z'],
  [
    'a recurring window',
    windowed({
      recurringWindow: {
        window: { startTime: time('2019-01-01T03:00Z'), endTime: time('2019-01-01T11:00Z') },
        recurrence: 'FREQ=WEEKLY;BYDAY=TU,SA',
      },
    }),
    '2027-01-05T03:00Z',
  ],
  [
    'a window on the first Tuesday of the month',
    windowed({
      recurringMaintenanceWindow: {
        windowStartTime: { hours: 1, minutes: 30 },
        windowDuration: { seconds: 6 * 3600 },
        recurrence: 'FREQ=MONTHLY;BYSETPOS=1;BYDAY=TU',
      },
    }),
    '2027-01-05T01:30Z',
  ],
  ["somebody's exclusion", excluding({ sale: exclusion(MONDAY, MONDAY + 5 * HOUR) }), '2027-01-04T13:00Z'],
])('it waits for %s', async (_, cluster, expected) => {
  await expectFirstWriteAt(await fleet({ clusters: { dev: cluster }, waves: [dev] }), at(expected));
});

test("a wave's during stands in for the window", async () => {
  const cluster = windowed({ dailyMaintenanceWindow: { startTime: '22:00' } });
  const world = await fleet({
    clusters: { dev: cluster },
    waves: [{ ...dev, during: 'Mon 11:00-15:00 UTC' }],
  });
  await expectFirstWriteAt(world, at('2027-01-04T11:00Z'));
});

test('it waits for a freeze, though a person asked for it', async () => {
  const limits = { freezes: [{ during: '2027-01-04T00:00Z - 2027-01-05T12:00Z', holdUpgrades: true }] };
  await expectFirstWriteAt(await fleet({ waves: [dev], policy: { limits } }), at('2027-01-05T12:00Z'));
});

test('an exclusion stops only what its scope covers', async () => {
  const until = MONDAY + 6 * HOUR;
  const world = await fleet({
    clusters: {
      dev: excluding({ mine: exclusion(MONDAY, until, 'NO_MINOR_OR_NODE_UPGRADES') }),
      'dev-2': excluding({ mine: exclusion(MONDAY, until, 'NO_MINOR_UPGRADES') }),
    },
    waves: [dev],
  });
  await world.follow(await world.roll());
  expect(world.upgradesOf('dev').map((upgrade) => upgrade.at >= until)).toEqual([false, true]);
  expect(world.upgradesOf('dev-2').map((upgrade) => upgrade.at >= until)).toEqual([false, false]);
});

test('a hold that is placed while it waits keeps the write back until its release', async () => {
  const world = await fleet({ waves: [dev, prod] });
  const id = await world.roll();
  await world.ask({ action: 'hold', cluster: PROD });
  await world.runFor(DAY);
  expect(world.upgradesOf('prod')).toEqual([]);
  const [{ revision }] = (await world.get('/v1/holds')).body.holds;
  const command = `steward release ${PROD} --if-revision ${revision}`;
  expect(await world.told()).toContainEqual(expect.stringContaining(command));
  await world.ask({ action: 'release', cluster: PROD });
  expect((await world.follow(id)).status).toBe('succeeded');
});

test('a sleeping pool is awaited, pools sleep in the soak, and only time awake counts', async () => {
  const world = await fleet({
    waves: [{ ...dev, soak: '14h' }, prod],
    policy: { resize: [NIGHTS] },
    now: at('2027-01-04T18:00Z'),
  });
  await world.runFor(2 * HOUR);
  const { earliestFinish } = (await world.preview()).result.waves[0];
  const id = await expectFirstWriteAt(world, at('2027-01-05T07:00Z'));
  await world.runUntil(at('2027-01-05T20:00Z'));
  expect(world.sizes('apps', DEV)).toEqual([0]);

  expect((await world.follow(id)).result.waves[0].status).toBe('healthy');
  const provenAfterMs = world.upgradesOf('prod')[0].at - at(earliestFinish);
  expect(earliestFinish).toBe('2027-01-06T10:00:00Z');
  expect(provenAfterMs).toBeGreaterThan(0);
  expect(provenAfterMs).toBeLessThan(2 * HOUR);
});

describe('the dry run', () => {
  test('has every cluster with its versions and blockers, and changes nothing', async () => {
    const old = { name: 'legacy', nodes: 1, version: '1.31.9-gke.100' };
    const world = await fleet({ versions: [NEXT_MINOR], clusters: { 'prod-2': { pools: [old] } } });
    const { status, result } = await world.preview({ minor: true, version: NEXT_MINOR });
    expect(status).toBe('planned');
    expect(result.waves[2].clusters).toEqual([
      { id: PROD, upgrades: [{ from: OLD_VERSION }, { pool: 'apps', from: OLD_VERSION }], blockers: [] },
      {
        id: idOf('prod-2'),
        upgrades: [{ from: OLD_VERSION }, { pool: 'legacy', from: old.version }],
        blockers: [expect.stringContaining('legacy')],
      },
    ]);
    // In each wave there are three guards of half an hour, and a soak of one.
    expect(at(result.earliestFinish) - world.now).toBe(3 * 2.5 * HOUR);
    expect(world.writes).toEqual([]);
  });

  test.each([
    ['during is over', { waves: [dev, { ...prod, during: '2026-01-01T00:00Z - 2026-02-01T00:00Z' }] }],
    [
      'during is always frozen',
      {
        waves: [dev, { ...prod, during: 'Sat 09:00-15:00 UTC' }],
        policy: { limits: { freezes: [{ group: 'prod', during: 'weekends 00:00-24:00 UTC' }] } },
      },
    ],
    [
      'pools sleep through every window',
      {
        clusters: { dev: windowed({ dailyMaintenanceWindow: { startTime: '01:00' } }) },
        policy: { resize: [NIGHTS] },
      },
    ],
    [
      'exclusion has no end',
      { clusters: { prod: excluding({ mine: exclusion(MONDAY, undefined, 'NO_MINOR_OR_NODE_UPGRADES') }) } },
    ],
    ['clusters are not offered the version', { versions: [OLD_VERSION] }],
  ])('refuses a wave whose %s', async (_, options) => {
    const world = await fleet(options);
    expect((await world.preview({ version: NEW_VERSION })).status).toBe('refused');
    expect((await world.follow(await world.roll({ version: NEW_VERSION }))).status).toBe('refused');
    expect(world.writes).toEqual([]);
  });

  test('refuses more clusters than one rollout takes, without a look at any of them', async () => {
    const world = await fleet({ waves: [dev] });
    const { gke } = world.sandbox;
    const { call } = gke;
    const { clusters } = await call('listClusters', { parent: 'projects/acme-dev/locations/-' });
    const copies = Array.from({ length: 3001 }, (_, n) => ({ ...clusters[0], name: `dev-${n}` }));
    const calls = new Set();
    gke.call = async (method, request) => {
      calls.add(method);
      return request.parent?.includes('acme-dev') ? { clusters: copies } : call(method, request);
    };
    const id = await world.roll();
    await world.runFor(0);
    expect({ status: (await world.run(id)).status, calls: [...calls] }).toEqual({
      status: 'refused',
      calls: ['listClusters'],
    });
  });

  test('refuses an unknown rule, and has nothing to do on a fleet that is up to date', async () => {
    const world = await fleet({ versions: [OLD_VERSION] });
    expect((await world.preview({ rule: 'flete' })).status).toBe('refused');
    expect((await world.follow(await world.roll())).result).toEqual({ outcome: 'nothing-to-do' });
  });
});

// When steward asks, waits or stops.
import { MONDAY, NEW_VERSION } from '../../../sandbox/fleet.ts';
import { DAY, HOUR, MINUTE } from '../../../shared/time/duration.ts';
import { iso } from '../../../shared/time/instant.ts';
import { DEV, refusedAs } from '../../support/world.ts';
import { A_WHILE, fleet, outcomesOf, OWN_TOPIC, ruleOf, ZONES } from './support.ts';

const TEAM = { labels: { team: 'shop' } };
const WITH_ABAC = { config: { legacyAbac: { enabled: true } } };
const OPENS_AT_TEN = { maintenancePolicy: { window: { dailyMaintenanceWindow: { startTime: '10:00' } } } };
const hasAbac = (world) => world.config().legacyAbac.enabled === true;

describe('approvals', () => {
  test('approve asks once, and repairs after the answer', async () => {
    const world = await fleet(ruleOf(TEAM, { onDrift: 'approve' }));
    await world.runFor(HOUR);
    expect({ writes: world.writes, told: (await world.told()).length }).toEqual({ writes: [], told: 1 });
    await world.approve();
    await world.runFor(A_WHILE);
    expect(world.dev.labels.team).toBe('shop');
  });

  test('a declined repair is not asked for again until the drift changes', async () => {
    const world = await fleet(ruleOf(TEAM, { onDrift: 'approve' }));
    await world.runFor(A_WHILE);
    await world.post(`/v1/runs/${(await world.question()).id}/cancel`, {});
    await world.runFor(A_WHILE);
    await world.sandbox.advanceTo(world.now + 3 * DAY);
    await world.runFor(A_WHILE);
    expect(await world.handling()).toEqual({ 'labels.team': 'declined' });
    world.dev.labels.team = 'search';
    await world.runFor(A_WHILE);
    expect(await world.question()).toBeDefined();
  });

  test('a question ends when somebody repairs the setting by hand', async () => {
    const world = await fleet(ruleOf(TEAM, { onDrift: 'approve' }));
    await world.runFor(A_WHILE);
    world.dev.labels.team = 'shop';
    await world.runFor(A_WHILE);
    expect(await world.runsOf('repair')).toMatchObject([{ status: 'cancelled' }]);
  });

  test.each([
    ['its rule', 'repair', () => {}],
    ['a request', 'report', (world) => world.start({ action: 'repair', only: ['notificationTopic'] })],
  ])('%s replaces another topic only with an approval', async (_, onDrift, start) => {
    const topic = 'projects/acme-dev/topics/theirs';
    const world = await fleet(ruleOf({ notificationTopic: 'steward', ...TEAM }, { onDrift }), {
      cluster: { topic },
    });
    await start(world);
    await world.runFor(A_WHILE);
    expect(world.dev.topic).toBe(topic);
    expect(world.dev.labels.team).toBe(onDrift === 'repair' ? 'shop' : undefined);
    await world.approve();
    await world.runFor(A_WHILE);
    expect(world.dev.topic).toBe(OWN_TOPIC);
  });

  test('a topic that is set just before the write is not replaced', async () => {
    const world = await fleet(ruleOf({ notificationTopic: 'steward' }), { cluster: { topic: null } });
    world.sandbox.onCall = (call) => {
      if (call === 'updateCluster') world.dev.topic = 'projects/acme-dev/topics/theirs';
    };
    await world.runFor(A_WHILE);
    expect(await world.handling()).toEqual({ notificationTopic: 'approve' });
  });

  test("a filter on steward's own topic is removed without one", async () => {
    const world = await fleet(ruleOf({ notificationTopic: 'steward' }));
    world.dev.notificationTypes = ['SECURITY_BULLETIN_EVENT'];
    await world.runFor(A_WHILE);
    expect(world.dev).toMatchObject({ topic: OWN_TOPIC, notificationTypes: undefined });
  });
});

describe('a disruptive repair', () => {
  test('waits for the maintenance window, as the plan says, and holds up no harmless one', async () => {
    const world = await fleet(ruleOf({ legacyAbac: false, ...TEAM }), {
      cluster: { ...WITH_ABAC, ...OPENS_AT_TEN },
      policy: { limits: { concurrency: { fleet: 1 } } },
    });
    expect((await world.get('/v1/plan')).body.changes.map(({ at }) => at)).toEqual([
      iso(MONDAY),
      iso(MONDAY + 2 * HOUR),
    ]);
    await world.runUntil(MONDAY + 2 * HOUR - MINUTE);
    expect({ team: world.dev.labels.team, abac: hasAbac(world) }).toEqual({ team: 'shop', abac: true });
    expect((await world.runsOf('repair')).flatMap(({ locks }) => locks)).toEqual([]);
    await world.runFor(A_WHILE);
    expect(hasAbac(world)).toBe(false);
  });

  test('does not wait for the window on request', async () => {
    const world = await fleet(ruleOf({ legacyAbac: false }), { cluster: { ...WITH_ABAC, ...OPENS_AT_TEN } });
    await world.runFor(A_WHILE);
    expect(outcomesOf(await world.ask({ action: 'repair' }, A_WHILE))).toEqual({ legacyAbac: 'repaired' });
  });

  test.each([
    ['only reports', { onDrift: 'report' }],
    ['wants an approval', { onDrift: 'approve' }],
    ['is observed', { mode: 'observe' }],
  ])('is not sent if by then its rule %s', async (_, edit) => {
    const world = await fleet(ruleOf({ legacyAbac: false }), { cluster: { ...WITH_ABAC, ...OPENS_AT_TEN } });
    await world.runFor(A_WHILE);
    world.setRules(ruleOf({ legacyAbac: false }, edit));
    await world.runFor(2 * HOUR);
    expect(world.writes).toEqual([]);
    world.setRules(ruleOf({ legacyAbac: false }));
    await world.runFor(A_WHILE);
    expect(hasAbac(world)).toBe(false);
  });

  test('waits out a freeze, in which a request is refused', async () => {
    const freezes = [{ during: `until ${iso(MONDAY + HOUR)}` }];
    const world = await fleet(ruleOf({ legacyAbac: false, ...TEAM }), {
      cluster: WITH_ABAC,
      policy: { limits: { freezes } },
    });
    await world.runFor(A_WHILE);
    expect(await world.ask({ action: 'repair' })).toMatchObject(refusedAs('frozen'));
    expect({ team: world.dev.labels.team, abac: hasAbac(world) }).toEqual({ team: 'shop', abac: true });
    await world.runFor(HOUR);
    expect(hasAbac(world)).toBe(false);
  });

  test("waits for a guard's verdict", async () => {
    const world = await fleet(ruleOf({ legacyAbac: false }), {
      cluster: { workloads: [{ name: 'shop/cart' }] },
      policy: { upgrades: [{ id: 'guard', group: 'dev', soak: '30m' }] },
    });
    await world.start({ action: 'upgrade', pool: 'apps', version: NEW_VERSION });
    await world.runFor(10 * MINUTE);
    world.dev.config = WITH_ABAC.config;
    await world.runFor(2 * HOUR);
    const [guard] = await world.runsOf('guard');
    const repair = Object.values(world.sandbox.world.operations).find(({ work }) => work.kind === 'update');
    expect(repair.startedAt).toBeGreaterThanOrEqual(guard.updatedAt);
  });

  test('leaves the channel alone during a hold, even on request', async () => {
    const world = await fleet([]);
    await world.ask({ action: 'hold', for: '2h' });
    world.setRules(ruleOf({ releaseChannel: 'rapid' }));
    await world.runFor(HOUR);
    expect(await world.ask({ action: 'repair' })).toMatchObject(refusedAs('conflict'));
    expect(await world.drift()).toMatchObject([{ found: 'REGULAR', handling: 'held' }]);
    await world.runFor(HOUR + A_WHILE);
    expect(world.dev.channel).toBe('RAPID');
  });

  test.each([
    ['sleep', { downtime: `until ${iso(MONDAY + HOUR)}` }],
    ['peak', { during: `until ${iso(MONDAY + HOUR)}`, atLeast: { nodesPerZone: 4 } }],
  ])('that adds a zone in a %s leaves the pool at its own size afterwards', async (_, schedule) => {
    const world = await fleet([], {
      cluster: { pools: [{ name: 'apps', nodes: 2, zones: ZONES.slice(0, 2) }] },
      policy: { resize: [{ id: 'size', group: 'dev', pools: ['apps'], onHarm: 'proceed', ...schedule }] },
    });
    await world.runFor(A_WHILE);
    world.setRules(ruleOf({ nodeZones: ZONES }));
    await world.runFor(2 * HOUR);
    expect(world.sizes()).toEqual([2, 2, 2]);
  });
});

describe('two owners of one setting', () => {
  test('of two rules the first decides, and doctor says so', async () => {
    const other = ruleOf({ labels: { team: 'search', tier: 'a' } }, { id: 'other', group: ['dev', 'prod'] });
    const world = await fleet([ruleOf(TEAM), other]);
    await world.runFor(HOUR);
    expect({ labels: world.dev.labels, writes: world.writes.length }).toEqual({
      labels: { env: 'dev', team: 'shop', tier: 'a' },
      writes: 2,
    });
    const { body } = await world.post('/v1/checkups', {});
    await world.runFor(0);
    const { findings } = (await world.get(`/v1/checkups/${body.id}`)).body;
    expect(findings).toContainEqual(
      expect.objectContaining({ level: 'note', problem: expect.stringContaining('labels.team') }),
    );
  });

  test.each([
    ['every half hour', 30 * MINUTE],
    ['before steward can read it back', 5000],
  ])('if something changes it back %s, steward stops after the second repair', async (_, everyMs) => {
    const world = await fleet(ruleOf(TEAM));
    const isStopped = async () =>
      (await world.messages()).filter(({ commands }) => commands?.some(({ words }) => words[1] === 'repair'))
        .length;
    for (let ms = 0; ms < Math.max(A_WHILE, 4 * everyMs); ms += everyMs) {
      world.dev.labels.team = 'terraform';
      await world.runFor(everyMs);
    }
    expect({ writes: world.writes.length, told: await isStopped() }).toEqual({ writes: 2, told: 1 });

    const [{ handling, commands }] = await world.drift();
    expect(handling).toBe('stopped');
    expect(commands[0].words).toEqual(['steward', 'repair', DEV, '--only', 'labels.team']);
    expect(outcomesOf(await world.ask({ action: 'repair', only: ['labels.team'] }))).toEqual({
      'labels.team': 'repaired',
    });
    world.dev.labels.team = 'terraform';
    await world.runFor(A_WHILE);
    expect(world.dev.labels.team).toBe('shop');
  });
});

test('in observe mode one run shows the plan, and a request repairs only under an enforced rule', async () => {
  const enforced = ruleOf({ labels: { tier: 'a' } }, { id: 'tiers', mode: 'enforce', onDrift: 'report' });
  const world = await fleet([ruleOf(TEAM), enforced], { policy: { mode: 'observe' } });
  await world.runFor(HOUR);
  expect(await world.runsOf('repair')).toMatchObject([{ status: 'planned' }]);
  expect(await world.ask({ action: 'repair' })).toMatchObject({ status: 'planned' });
  await world.ask({ action: 'repair', rule: 'tiers' });
  expect(world.dev.labels).toEqual({ env: 'dev', tier: 'a' });

  world.setRules(ruleOf(TEAM, { mode: 'observe' }), { mode: 'enforce' });
  expect(await world.ask({ action: 'repair' })).toMatchObject(refusedAs('policy'));
  world.setRules(ruleOf(TEAM), { mode: 'enforce' });
  await world.runFor(A_WHILE);
  expect(world.dev.labels.team).toBe('shop');
});

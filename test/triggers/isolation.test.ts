// A fault in one cluster, feature or record stops no other, and is named.
import { features as shipped } from '../../functions/actions/index.ts';
import { CallError } from '../../shared/clients/errors.ts';
import { EVENTS } from '../../shared/notify/events.ts';
import { StoreError } from '../../shared/store/store.ts';
import { HOUR, MINUTE } from '../../shared/time/duration.ts';
import { at, DEV, devCluster, notificationOf, PROD, pushOf, simulate } from '../support/world.ts';

const resize = [{ id: 'nights', group: 'dev', pools: ['apps'], uptime: 'Mon-Fri 07:00-19:00 UTC' }];
const reaction = {
  id: 'react',
  group: 'dev',
  when: { type: 'SecurityBulletinEvent' },
  run: { action: 'resize', pool: 'apps', nodesPerZone: 3 },
};
const AFTERNOON = at('2027-01-04T16:00Z');
const EVENING = at('2027-01-04T19:30Z');

/** These tests cause the errors that would otherwise fail a test by being logged. */
const quiet = { log: () => undefined };

const bulletin = () =>
  pushOf(notificationOf('SecurityBulletinEvent', { bulletinId: 'B-1', severity: 'HIGH' }));
const BULLETIN_NEWS = expect.stringContaining('B-1');

describe.each([
  ['a bug', () => new TypeError('It broke')],
  ['a failed call', () => new CallError('retryable', 'It broke')],
])('a feature that meets %s', (_, makeError) => {
  const fail = () => {
    throw makeError();
  };
  /** The broken feature comes first, so that all the others come after its fault. */
  const withBroken = (hooks, others = []) =>
    simulate({
      now: AFTERNOON,
      policy: { resize, reactions: [reaction] },
      parts: () => ({
        ...quiet,
        features: [{ name: 'broken', actions: [], ...hooks }, ...others, ...shipped],
      }),
    });
  const NAMED = expect.stringMatching(/broken.*It broke/);

  test('in reconcile stops no schedule, and needs a person until it is over', async () => {
    let isBroken = true;
    const world = await withBroken({
      async reconcile({ cluster }) {
        if (isBroken && cluster.id === DEV) fail();
      },
    });
    const trouble = async () =>
      (await world.get('/v1/status')).body.attention.filter(({ kind }) => kind === 'trouble');
    await world.runUntil(EVENING);
    expect({ sizes: world.sizes(), told: await world.told() }).toEqual({ sizes: [0, 0, 0], told: [NAMED] });
    expect(await trouble()).toMatchObject([{ text: NAMED }]);
    isBroken = false;
    await world.runFor(2 * MINUTE);
    expect(await trouble()).toEqual([]);
  });

  test('in a scan stops no other scan', async () => {
    const scanned = new Set();
    const sound = {
      name: 'sound',
      actions: [],
      reconcile: async (view) => view.requestScan(),
      scan: async ({ cluster }) => void scanned.add(cluster.id),
    };
    const world = await withBroken({ scan: fail }, [sound]);
    await world.runFor(MINUTE);
    expect({ scanned, told: await world.told() }).toEqual({
      scanned: new Set([DEV, PROD]),
      told: [NAMED, NAMED],
    });
  });

  test('in a notification stops no reaction or news, and redelivery repeats neither', async () => {
    const world = await withBroken({ onNotification: fail });
    for (let delivery = 0; delivery < 2; delivery++) {
      const { status } = await world.call('notifications', 'POST', '/', bulletin());
      expect(status).toBeGreaterThanOrEqual(500);
      await world.runFor(HOUR);
    }
    expect({ sizes: world.sizes(), runs: await world.runs(), told: await world.told() }).toMatchObject({
      sizes: [3, 3, 3],
      runs: [{ cause: { rule: 'react' } }],
      told: [BULLETIN_NEWS],
    });
  });

  test.each(['ofCluster', 'ofPool', 'alerts'])(
    'in the status hook %s leaves the rest of the status',
    async (hook) => {
      const world = await withBroken(hook === 'alerts' ? { alerts: fail } : { status: { [hook]: fail } });
      const { clusters, gaps } = (await world.get('/v1/status')).body;
      expect(clusters[0]).toMatchObject({
        id: DEV,
        pools: [{ state: 'awake' }, { next: { action: 'sleep' } }],
      });
      expect(gaps).toContainEqual(NAMED);
      expect((await world.get('/')).body).not.toContain('Nothing needs attention');
    },
  );

  test('in its forecast leaves the rest of the plan and of the status', async () => {
    const world = await withBroken({ forecast: fail });
    const { changes, gaps } = (await world.get('/v1/plan?for=12h')).body;
    expect({ changes, gaps }).toMatchObject({ changes: [{ action: 'sleep' }], gaps: [NAMED, NAMED] });
    expect((await world.get('/v1/status')).body).toMatchObject({
      clusters: [{ unread: ['forecast'] }, {}],
      gaps: [NAMED, NAMED],
    });
  });

  test('in its diagnostics is a fault of each cluster', async () => {
    const world = await withBroken({ diagnose: fail });
    const { id } = (await world.post('/v1/checkups')).body;
    await world.runFor(MINUTE);
    const { waitingFor, findings } = (await world.get(`/v1/checkups/${id}`)).body;
    expect({ waitingFor, faults: findings.filter(({ level }) => level === 'fault') }).toMatchObject({
      waitingFor: [],
      faults: [
        { subject: DEV, problem: NAMED },
        { subject: PROD, problem: NAMED },
      ],
    });
  });

  test('in its pending restores stops no release, and keeps it from being called complete', async () => {
    const world = await withBroken({ pendingRestores: fail });
    await world.runUntil(EVENING);
    expect((await world.post('/v1/release')).body.remaining).toMatchObject([
      { target: `${DEV}/apps` },
      { what: NAMED },
    ]);
    await world.runFor(HOUR);
    const { remaining } = (await world.get('/v1/release')).body;
    expect({ sizes: world.sizes(), remaining }).toEqual({
      sizes: [2, 2, 2],
      remaining: [{ target: 'unknown', what: NAMED }],
    });
  });
});

describe.each([
  ['damaged', { format: 1, body: '{' }],
  ['stored by a newer steward', { format: 99, body: '{}' }],
])('a record that is %s', (_, document) => {
  async function withRecord(collection, id) {
    const world = await simulate({ now: AFTERNOON, policy: { resize }, parts: () => quiet });
    await world.runFor(MINUTE);
    const expected = (await world.context.store.get(collection, id))?.version;
    const times = { dueAt: world.now, createdAt: world.now };
    await world.context.store.commit([{ collection, id, expected, document: { ...document, ...times } }]);
    return world;
  }

  test.each([
    ['runs', '0123456789abcdef'],
    ['surveys', 'acme-prod'],
    ['messages', '0123456789abcdef'],
    ['holds', `${PROD}/`],
    ['pools', `${PROD}/web`],
  ])('in %s stops no other schedule or release, and the status names a gap', async (collection, id) => {
    const world = await withRecord(collection, id);
    await world.runUntil(EVENING);
    expect(world.sizes()).toEqual([0, 0, 0]);
    const { clusters, gaps } = (await world.get('/v1/status')).body;
    expect(clusters[0].pools[1].state).toBe('asleep');
    expect(gaps).toContainEqual(expect.stringContaining(id.replace(/\/$/, '')));
    expect((await world.get('/v1/plan')).body.changes[0]).toMatchObject({ cluster: DEV, action: 'wake' });
    expect((await world.post('/v1/release')).status).toBe(200);
    await world.runFor(HOUR);
    expect(world.sizes()).toEqual([2, 2, 2]);
  });

  test("in pools hides no other pool from a release, or from its cluster's page", async () => {
    const world = await withRecord('pools', `${DEV}/system`);
    await world.runUntil(EVENING);
    expect((await world.get('/v1/release')).body.remaining).toMatchObject([
      { target: `${DEV}/apps` },
      { target: 'unknown', what: expect.stringContaining(`pools/${DEV}/system`) },
    ]);
    const { status, body } = await world.get(`/clusters/${DEV}`);
    expect({ status, body }).toEqual({
      status: 200,
      body: expect.stringMatching(/Missing from this page.*Wake for 2 hours/s),
    });
  });

  test('in digests stops no other digest, and is told', async () => {
    const world = await withRecord('digests', 'topic/item');
    // Only the tick sends a digest of this urgency.
    const offer = notificationOf('UpgradeAvailableEvent', { version: '1.99.0' });
    await world.call('notifications', 'POST', '/', pushOf(offer));
    await world.runFor(HOUR);
    const texts = (await world.get('/v1/messages')).body.messages.map(({ text }) => text);
    expect(texts).toEqual([expect.stringContaining('1.99.0'), expect.stringContaining('digests/topic/item')]);
  });

  test('in the outbox holds up no entry behind it', async () => {
    const world = await withRecord('outbox', `${EVENTS}/0-first`);
    const published = [];
    world.context.publish = async (events) => published.push(...events);
    await world.post('/v1/pause');
    await world.runFor(5 * MINUTE);
    expect(JSON.stringify(published)).toContain('fleet.paused');
  });

  test('in runs is told once, and named in the list and in a release', async () => {
    const world = await withRecord('runs', '0123456789abcdef');
    const named = expect.stringContaining('runs/0123456789abcdef');
    const { id } = await world.ask({ action: 'resize', pool: 'apps', nodesPerZone: 3 });
    expect((await world.told()).filter((text) => text.includes('runs/'))).toEqual([named]);
    expect((await world.get('/v1/runs')).body).toMatchObject({ runs: [{ id }], gaps: [named] });
    expect((await world.get('/v1/release')).body.remaining).toEqual([{ target: 'unknown', what: named }]);
  });
});

test('a failed upgrade is not said to be unguarded while a feature has yet to see the notification', async () => {
  let isBroken = true;
  const flaky = {
    name: 'flaky',
    actions: [],
    async onNotification() {
      if (isBroken) throw new CallError('retryable', 'No answer');
    },
  };
  const world = await simulate({ parts: () => ({ features: [flaky, ...shipped] }) });
  const failed = pushOf(notificationOf('UpgradeInfoEvent', { resourceType: 'NODE_POOL', state: 'FAILED' }));
  const deliver = async () => {
    const { status } = await world.call('notifications', 'POST', '/', failed);
    await world.runFor(5 * MINUTE);
    return { status, told: await world.told() };
  };
  expect(await deliver()).toEqual({ status: 503, told: [] });
  isBroken = false;
  expect(await deliver()).toEqual({ status: 200, told: [expect.stringContaining('failed to upgrade')] });
});

test('a tick that cannot read one collection still wakes the rest, and then fails', async () => {
  const world = await simulate();
  const { store } = world.context;
  const scan = store.scan.bind(store);
  store.scan = (collection, query) =>
    collection === 'runs' ? Promise.reject(new StoreError('No index')) : scan(collection, query);
  expect((await world.call('tick', 'POST', '/')).status).toBe(503);
  expect(world.queue.takeDue(world.now).filter(({ kind }) => kind === 'survey')).toHaveLength(2);
});

test('a cluster that has left the list and cannot be read by name holds up no other', async () => {
  const other = 'acme-dev/europe-west1/other';
  const world = await simulate({ clusters: [devCluster(), devCluster({ id: other })], policy: { resize } });
  await world.runFor(MINUTE);
  delete world.sandbox.world.clusters[other];
  const { gke } = world.context;
  const read = gke.cluster.bind(gke);
  gke.cluster = (name) =>
    name.name === 'other' ? Promise.reject(new CallError('retryable', 'No answer')) : read(name);
  await world.runUntil(EVENING);
  expect({ sizes: world.sizes(), told: await world.told() }).toEqual({
    sizes: [0, 0, 0],
    told: [expect.stringContaining(other)],
  });
});

test('a checkup does not pass a project of which GKE left out a zone', async () => {
  const world = await simulate();
  world.sandbox.world.missingZones = ['europe-west1'];
  const { id } = (await world.post('/v1/checkups')).body;
  await world.runFor(MINUTE);
  const { findings } = (await world.get(`/v1/checkups/${id}`)).body;
  expect(findings).toContainEqual(
    expect.objectContaining({
      level: 'fault',
      subject: 'acme-dev',
      problem: expect.stringContaining('europe-west1'),
    }),
  );
});

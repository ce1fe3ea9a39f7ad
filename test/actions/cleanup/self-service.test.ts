import { features } from '../../../functions/actions/index.ts';
import { insert, table } from '../../../sandbox/kube/objects.ts';
import { parsePolicy } from '../../../shared/policy/parse.ts';
import { DAY, HOUR, MINUTE } from '../../../shared/time/duration.ts';
import { iso } from '../../../shared/time/instant.ts';
import { withChannels } from '../../support/channels.ts';
import { interrupt, killEverywhere } from '../../support/crashes.ts';
import { press } from '../../support/forms.ts';
import { at, DEV, devCluster, policyText, simulate } from '../../support/world.ts';

const RULE = { id: 'previews', group: 'dev', namespaces: ['pr-*', 'qa-*'], ttl: '3d', warnFor: '10m' };
const KEEP = { action: 'keep', namespace: 'pr-1', for: '2d' };
const START = at('2027-01-04T08:00:00Z');
const aged = (name, days, more) => ({ name, ageMs: days * DAY, ...more });

const options = (namespaces, rule, policy) => ({
  clusters: [devCluster({ namespaces })],
  policy: { cleanup: [{ ...RULE, ...rule }], ...policy },
});
const fleet = (...parts) => simulate(options(...parts));
const namespace = (world, name = 'pr-1') => table(world.sandbox.cluster(DEV), 'namespaces')[name];
const exists = (world, name) => namespace(world, name) !== undefined;
const fates = async (world) => (await world.get(`/v1/namespaces?cluster=${DEV}`)).body.namespaces;
const fateOf = async (world, name = 'pr-1') => (await fates(world)).find((fate) => fate.name === name);

describe('keep', () => {
  test('killed at any point, it calls off a warned deletion', async () => {
    const kills = await killEverywhere(
      async () => {
        const world = await fleet([aged('pr-1', 4)]);
        await world.runFor(2 * MINUTE);
        return world;
      },
      async (world) => {
        const { result } = await world.ask(KEEP);
        await world.runFor(20 * MINUTE);
        expect(result.outcome).toBe('kept');
        expect(at(result.expiresAt)).toBeGreaterThanOrEqual(START + 2 * DAY);
        expect(namespace(world).metadata.annotations).toEqual({ 'steward/kept-until': result.expiresAt });
      },
    );
    expect(kills).toBeGreaterThan(8);
  });

  test('at any point of a deletion, it either saves the namespace or says that it is too late', async () => {
    const outcomes = new Set();
    for (let effect = 1; !outcomes.has('gone'); effect++) {
      const world = await fleet([aged('pr-1', 4)], { warnFor: '0s' });
      const crashes = interrupt(world, (n) => n === effect);
      await world.runWhile(() => crashes.stopped.length === 0, 10 * MINUTE);
      const { result } = await world.ask(KEEP);
      await crashes.resume();
      await world.runFor(10 * MINUTE);
      outcomes.add(result.outcome);
      const { state } = await fateOf(world);
      expect({ effect, state }).toEqual({
        effect,
        state: result.outcome === 'kept' ? 'expiring' : 'deleted',
      });
    }
    expect([...outcomes]).toEqual(['kept', 'gone']);
  });

  test('it never shortens a life, not even one that a later deploy extends', async () => {
    const world = await fleet([
      aged('pr-1', 2.5),
      { name: 'pr-2', annotations: { 'steward/ttl': 'forever' } },
    ]);
    const { result } = await world.ask(KEEP);
    expect((await world.ask({ ...KEEP, for: '1h' })).result).toEqual({ ...result, outcome: 'unchanged' });
    expect((await world.ask({ ...KEEP, namespace: 'pr-2' })).result).toEqual({ outcome: 'does-not-expire' });
    expect(world.sent(/^PATCH/)).toHaveLength(1);
    namespace(world).metadata.annotations['steward/last-deployed'] = iso(START);
    expect(await fateOf(world)).toMatchObject({ expiresAt: iso(START + 3 * DAY) });
  });

  test('it works where the rule is enforced and the policy only observes, and not the other way round', async () => {
    const enforced = await fleet([aged('pr-1', 2)], { mode: 'enforce' }, { mode: 'observe' });
    expect((await enforced.ask(KEEP)).result.outcome).toBe('kept');
    for (const [rule, policy] of [[{ mode: 'observe' }], [{}, { mode: 'observe' }]]) {
      const world = await fleet([aged('pr-1', 2)], rule, policy);
      await world.ask(KEEP);
      expect(world.writes).toEqual([]);
      expect(await fateOf(world)).toMatchObject({ state: 'kept', keptBecause: 'observed' });
    }
  });
});

describe('maxTtl', () => {
  const FOREVER = { annotations: { 'steward/ttl': 'forever' } };

  test('it caps annotations from creation or the last deploy, also in the forecast, and spares what is protected', async () => {
    const world = await fleet(
      [
        aged('pr-forever', 4, FOREVER),
        aged('pr-dated', 4, { annotations: { 'janitor/expires': '2030-01-01' } }),
        aged('pr-deployed', 9, {
          annotations: { 'steward/ttl': '1w', 'steward/last-deployed': iso(START - DAY) },
        }),
        aged('pr-protected', 9, { annotations: { 'steward/protect': 'true' } }),
        aged('pr-future', 9, { annotations: { 'steward/last-deployed': '2099-01-01' } }),
        aged('pr-plain', 9),
      ],
      { ttl: undefined, maxTtl: '5d' },
    );
    const previews = (await fates(world)).filter(({ rule }) => rule);
    expect(
      Object.fromEntries(
        previews.map(({ name, expiresAt, keptBecause }) => [name, expiresAt ?? keptBecause]),
      ),
    ).toEqual({
      'pr-forever': iso(START + DAY),
      'pr-dated': iso(START + DAY),
      'pr-deployed': iso(START + 4 * DAY),
      'pr-protected': 'protected',
      'pr-future': 'unreadable',
      'pr-plain': 'no-expiry',
    });
    const { changes } = (await world.get('/v1/plan?for=7d')).body;
    expect(changes.map(({ at: time }) => at(time) - 10 * MINUTE - START)).toEqual([DAY, DAY, 4 * DAY]);
  });

  test('it caps a keep, and then refuses another', async () => {
    const world = await fleet([aged('pr-1', 4)], { maxTtl: '5d' });
    const expiresAt = iso(START + DAY);
    expect(await world.ask(KEEP)).toMatchObject({
      status: 'succeeded',
      result: { outcome: 'capped', expiresAt },
    });
    expect(await world.ask(KEEP)).toMatchObject({
      status: 'refused',
      result: { outcome: 'at-max-ttl', expiresAt },
    });
    expect(await fateOf(world)).toMatchObject({ canBePutOff: false, commands: [] });
  });

  test('a life that it shortens is warned afresh, even to the end of an earlier warning', async () => {
    const world = await fleet([aged('pr-1', 4)], { warnFor: '30m' });
    await world.runFor(25 * MINUTE);
    Object.assign(namespace(world).metadata.annotations, FOREVER.annotations);
    world.setPolicy({ cleanup: [{ ...RULE, warnFor: '30m', maxTtl: '3d' }] });
    await world.runFor(28 * MINUTE);
    expect({ exists: exists(world), warnings: (await world.told()).length }).toEqual({
      exists: true,
      warnings: 2,
    });
    await world.runFor(20 * MINUTE);
    expect(exists(world)).toBe(false);
  });

  test.each(['2030-01-01', 'next week'])("it caps %j on the owner's ServiceAccount", async (until) => {
    const world = await fleet([aged('pr-1', 4)], { maxTtl: '5d' });
    const metadata = { namespace: 'pr-1', name: 'default', annotations: { 'steward/kept-until': until } };
    insert(world.sandbox.world, world.sandbox.cluster(DEV), 'serviceaccounts', { metadata });
    await world.runFor(30 * MINUTE);
    expect(await fateOf(world)).toMatchObject({ state: 'expiring', expiresAt: iso(START + DAY) });
  });
});

test("explain and a cleanup on request show an expiry as its owner's keep has put it off", async () => {
  const world = await fleet([aged('pr-1', 1)]);
  const until = iso(START + 9 * DAY);
  const metadata = { namespace: 'pr-1', name: 'default', annotations: { 'steward/kept-until': until } };
  insert(world.sandbox.world, world.sandbox.cluster(DEV), 'serviceaccounts', { metadata });
  const { subjects } = (await world.get(`/v1/explain?cluster=${DEV}&name=pr-1`)).body;
  expect(subjects[0].constraints).toContainEqual({ kind: 'expiry', text: expect.stringContaining(until) });
  expect((await world.ask({ action: 'cleanup' })).reason).toContain(until);
});

test("a deleted namespace's run and backup are found by its name, also while the cluster cannot be read", async () => {
  const world = await fleet([aged('pr-1', 4), aged('shop', 4)]);
  await world.runFor(30 * MINUTE);
  const { id, result } = (await world.runsOf('cleanup')).find(({ plan }) => plan.disruptive);
  const deleted = { name: 'pr-1', state: 'deleted', run: id, backup: result.deleted[0].backup };
  expect(await fateOf(world)).toMatchObject(deleted);
  expect(await fateOf(world, 'shop')).toMatchObject({ state: 'kept', keptBecause: 'no-rule' });
  expect((await world.get(`/namespaces/${DEV}/pr-1`)).body).toContain(`href="/runs/${id}"`);
  expect((await world.get(`/namespaces/${DEV}/pr-9`)).status).toBe(404);

  world.sandbox.callKube = () => ({ status: 503, body: 'Down.' });
  expect((await world.get(`/v1/namespaces?cluster=${DEV}`)).body).toMatchObject({
    namespaces: [deleted],
    gaps: [expect.any(String)],
  });
});

const DEVELOPER = { who: 'dev@acme.test' };
const ACCESS = [
  { who: [DEVELOPER.who], groups: ['dev'], namespaces: ['pr-*'], run: ['keep'] },
  { who: ['ada@acme.test'], run: ['*'] },
];

test('someone who may keep pr-* can do that, and gains nothing else', async () => {
  const world = await fleet([aged('pr-1', 4), aged('qa-1', 4)], { warnFor: '1d' }, { access: ACCESS });
  world.context.callers = async ({ who }) => who;
  const get = (path) => world.call('ops', 'GET', path, undefined, DEVELOPER);
  const ask = (request, caller = DEVELOPER) => world.post('/v1/runs', { cluster: DEV, ...request }, caller);
  const others = (await ask({ ...KEEP, namespace: 'qa-1' }, { who: 'ada@acme.test' })).body.id;
  const own = (await ask(KEEP)).body.id;
  await world.runFor(5 * MINUTE);
  expect((await get(`/v1/runs/${own}`)).body.result.outcome).toBe('kept');

  const refused = [
    await ask({ ...KEEP, namespace: 'qa-1' }),
    await ask({ action: 'cleanup', namespaces: ['pr-*'] }),
    await ask({ action: 'wake' }),
    await get(`/v1/clusters/${DEV}`),
    await get(`/v1/namespaces?cluster=${DEV}&name=qa-1`),
    await get(`/namespaces/${DEV}/qa-1`),
    await get(`/v1/runs/${others}`),
    await world.post(`/v1/runs/${others}/cancel`, {}, DEVELOPER),
  ];
  expect(refused.map(({ status }) => status)).toEqual([403, 403, 403, 403, 403, 403, 404, 404]);
  expect({
    runs: (await get('/v1/runs')).body.runs.map(({ id }) => id),
    messages: (await get('/v1/messages')).body.messages,
    clusters: (await get('/v1/status')).body.clusters,
    names: (await get('/v1/cluster-names')).body.clusters,
    namespaces: (await get(`/v1/namespaces?cluster=${DEV}`)).body.namespaces.map(({ name }) => name),
  }).toEqual({ runs: [own], messages: [], clusters: [], names: [{ id: DEV }], namespaces: ['pr-1'] });
});

test('the people of a namespace are not given the name of another that it owns', async () => {
  const channels = [{ id: 'platform' }, { id: 'previews', namespaces: ['pr-*'] }];
  const { world, inbox } = await withChannels(
    channels.map((channel) => ({ ...channel, type: 'webhook' })),
    options([aged('pr-1', 4), aged('merger', 4)], {}, { access: ACCESS }),
  );
  world.context.callers = async ({ who }) => who;
  const owner = { apiVersion: 'v1', kind: 'Namespace', name: 'pr-1', uid: namespace(world).metadata.uid };
  namespace(world, 'merger').metadata.ownerReferences = [owner];
  await world.runFor(3 * MINUTE);

  const get = async (path) => (await world.call('ops', 'GET', path, undefined, DEVELOPER)).body;
  const shown = {
    fates: (await get(`/v1/namespaces?cluster=${DEV}`)).namespaces,
    explanation: (await get(`/v1/explain?cluster=${DEV}&name=pr-1`)).subjects,
    messages: inbox.messages('previews'),
  };
  expect(shown).toMatchObject({
    fates: [{ state: 'kept', keptBecause: 'owns-namespaces' }],
    explanation: [{}],
    messages: [{}],
  });
  expect(JSON.stringify(shown)).not.toContain('merger');
  expect(JSON.stringify(inbox.messages('platform'))).toContain('merger');
});

test.each([
  { access: [{ ...ACCESS[0], run: ['keep', 'cleanup'] }] },
  { access: [{ ...ACCESS[0], run: ['*'] }] },
  { access: [{ who: [DEVELOPER.who], namespaces: ['pr-*'], pause: true }] },
  { notify: [{ id: 'team', type: 'slack', secret: 'team', namespaces: ['pr-*'], fleet: true }] },
  { cleanup: [{ ...RULE, maxTtl: '1d' }] },
])('a policy that seems to say more than it can is refused: %j', (part) => {
  expect(() => parsePolicy(policyText(part), features)).toThrow(/namespaces|maxTtl/);
});

test("a warning reaches its namespace's channel alone, and its link leads to a button that keeps it", async () => {
  const consoleUrl = 'https://steward.test';
  const channels = [
    { id: 'platform' },
    { id: 'previews', namespaces: ['pr-*'] },
    { id: 'testers', selector: 'team=qa' },
    { id: 'elsewhere', namespaces: ['*'], groups: ['prod'] },
  ].map((channel) => ({ ...channel, type: 'webhook', consoleUrl }));
  const namespaces = [aged('pr-1', 4), aged('qa-1', 4, { labels: { team: 'qa' } })];
  const { world, inbox, say } = await withChannels(channels, options(namespaces, {}, { access: ACCESS }));
  world.context.callers = async ({ who }) => who;
  await say('About steward.', { urgency: 'critical' });
  await say('About the cluster.', { cluster: DEV, groups: ['dev'] });
  await world.runFor(3 * MINUTE);

  const [{ links, commands }] = inbox.messages('previews');
  expect(commands.map(({ words }) => words[0])).toEqual(['steward', 'kubectl']);
  const page = links[0].slice(consoleUrl.length);
  const writes = world.writes.length;
  await world.call('ops', 'GET', page, undefined, DEVELOPER);
  await world.runFor(MINUTE);
  expect(world.writes).toHaveLength(writes);
  await press(world, page, 'Keep for 3 days', DEVELOPER);
  await world.runFor(HOUR / 2);
  expect({ kept: exists(world), other: exists(world, 'qa-1') }).toEqual({ kept: true, other: false });

  const named = (id) =>
    inbox.messages(id).map((message) => [...new Set(JSON.stringify(message).match(/(pr|qa)-1/g))]);
  expect({ previews: named('previews'), testers: named('testers'), elsewhere: named('elsewhere') }).toEqual({
    previews: [['pr-1']],
    testers: [['qa-1'], ['qa-1']],
    elsewhere: [],
  });
  expect(named('platform')).toContainEqual(['pr-1', 'qa-1']);
});

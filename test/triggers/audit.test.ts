import { NEW_VERSION } from '../../sandbox/fleet.ts';
import { DAY, HOUR, MINUTE } from '../../shared/time/duration.ts';
import { iso } from '../../shared/time/instant.ts';
import { fleet as replaceFleet } from '../actions/replace/support.ts';
import { fleet as rolloutFleet, STAGING } from '../actions/rollout/scenes.ts';
import { BAD, guarded } from '../actions/upgrade/scenes.ts';
import { DEV, devCluster, PROD, simulate } from '../support/world.ts';

const NAP = { id: 'nap', group: 'dev', pools: ['apps'], downtime: 'Mon 09:00-10:00 UTC' };
const access = [
  { who: ['ada@acme.test', 'bob@acme.test'], run: ['*'], approve: ['*'] },
  { who: ['dev@acme.test'], groups: ['dev'] },
];

/** Ada resizes prod with Bob's approval. An hour later dev sleeps, and an hour after that it wakes. */
async function morning() {
  const world = await simulate({
    policy: { resize: [NAP], access, approvals: [{ actions: ['resize'], groups: ['prod'] }] },
    parts: () => ({ callers: async ({ who = 'ada@acme.test' }) => who }),
  });
  const writes = [];
  const { onCall } = world.sandbox;
  world.sandbox.onCall = (call, request) => {
    onCall(call, request);
    if (/^set/.test(call)) writes.push(call);
  };
  const start = world.now;
  const id = await world.start({ action: 'resize', cluster: PROD, pool: 'web', nodesPerZone: 5 });
  await world.runFor(MINUTE);
  await world.call('ops', 'POST', `/v1/runs/${id}/approve`, {}, { who: 'bob@acme.test' });
  await world.runFor(3 * HOUR);
  const get = (path, who = 'ada@acme.test') => world.call('ops', 'GET', path, undefined, { who });
  const entries = async (query = '', who) => (await get(`/v1/audit?${query}`, who)).body.entries;
  return { world, writes, start, id, get, entries };
}

describe('the audit', () => {
  test('has an entry for every write that GKE got, with who, the rule and both values, also in the log', async () => {
    const { world, writes, id, entries } = await morning();
    const all = await entries();
    expect(all.filter(({ operation }) => operation)).toHaveLength(writes.length);
    expect(all.at(-1)).toMatchObject({
      run: id,
      cluster: PROD,
      by: 'ada@acme.test',
      approvedBy: ['bob@acme.test'],
      before: { 'us-east1-b': 3 },
      after: { 'us-east1-b': 5 },
      outcome: 'applied',
    });
    const logged = new Map(
      world.logs.filter(({ message }) => message === 'Audit').map((line) => [line.entry, line]),
    );
    expect([...logged.values()].map(({ what, outcome }) => [what, outcome]).sort()).toEqual(
      all.map(({ what, outcome }) => [what, outcome]).sort(),
    );
  });

  test("names a wave's approver for that wave's upgrades, and for no other's", async () => {
    const waves = [
      { group: 'dev', soak: '5m', approve: true },
      { group: 'staging', soak: '5m' },
    ];
    const world = await rolloutFleet({ waves, clusters: { prod: undefined } });
    const id = await world.roll();
    await world.follow(id);
    await world.post(`/v1/runs/${id}/approve`, { breakGlass: 'Alone.' });
    await world.follow(id);
    await world.runFor(10 * MINUTE);
    const { entries } = (await world.get('/v1/audit?action=upgrade')).body;
    expect(
      entries.map(({ cluster, trigger, approvedBy }) => [cluster === STAGING, trigger, approvedBy]),
    ).toEqual([
      [true, 'request', []],
      [true, 'request', []],
      [false, 'request', ['local']],
      [false, 'request', ['local']],
    ]);
    expect(entries.map(({ breakGlass }) => breakGlass?.length)).toEqual([undefined, undefined, 1, 1]);
    const exclusions = (await world.get('/v1/audit?action=exclude-for-rollout')).body.entries;
    expect(exclusions).toMatchObject([{ after: null, rule: entries[0].rule }, { rule: entries[0].rule }]);
  });

  test("names the requester and the guard's rule for what follows from an upgrade, and who broke glass", async () => {
    const policy = { approvals: [{ actions: ['upgrade'], groups: ['dev'] }] };
    const world = await guarded({
      cart: BAD,
      rule: { id: 'guard', hold: { groups: ['dev'], for: '3h' } },
      policy,
    });
    const id = await world.start({ action: 'upgrade', pool: 'apps', version: NEW_VERSION });
    await world.runFor(MINUTE);
    await world.post(`/v1/runs/${id}/approve`, { breakGlass: 'Alone.' });
    await world.runFor(4 * HOUR);
    const { entries } = (await world.get('/v1/audit')).body;
    const named = entries.map(({ action, by, rule, approvedBy, breakGlass }) => [
      action,
      { by, rule, approvedBy, breakGlass },
    ]);
    const followUp = { by: 'local', rule: 'guard', approvedBy: [] };
    expect(Object.fromEntries(named)).toEqual({
      upgrade: { by: 'local', approvedBy: ['local'], breakGlass: [{ by: 'local', reason: 'Alone.' }] },
      rollback: followUp,
      hold: followUp,
      release: followUp,
    });
  });

  test('lists the undo of a cancelled replacement under whoever asked for the replacement', async () => {
    const world = await replaceFleet();
    const id = await world.begin('replace', { machineType: 'e2-standard-8' });
    await world.runWhile(() => world.sim.pools.length < 2);
    await world.post(`/v1/runs/${id}/cancel`);
    await world.finish(id);
    const { entries } = (await world.get('/v1/audit')).body;
    const undo = entries.filter(({ action }) => action === 'put-back');
    expect([...new Set(undo.map(({ trigger, by }) => `${trigger} ${by}`))]).toEqual(['request local']);
    const copy = entries.find(({ after }) => after?.copyOf).after;
    expect(copy).toMatchObject({ machineType: 'e2-standard-8', spot: false });
    expect(copy).not.toHaveProperty('diskSizeGb');
  });

  test("has a namespace's deletion as applied once the namespace is gone", async () => {
    const world = await simulate({
      clusters: [devCluster({ namespaces: [{ name: 'pr-1', ageMs: 9 * DAY }] })],
      policy: { cleanup: [{ id: 'previews', group: 'dev', namespaces: ['pr-*'], ttl: '3d', warnFor: '0s' }] },
    });
    await world.runFor(20 * MINUTE);
    expect((await world.get('/v1/audit')).body.entries).toMatchObject([
      { what: 'namespace pr-1', outcome: 'applied' },
    ]);
  });

  const PEAK = {
    id: 'peak',
    group: 'dev',
    pools: ['apps'],
    during: 'Mon 08:05-08:35 UTC',
    atLeast: { nodesPerZone: 3 },
  };
  test.each([
    ['on time', [PEAK]],
    ['while another rule has the pool awake', [PEAK, NAP]],
    ['because the rule is removed', []],
  ])("lists a peak's end under its rule, when it ends %s", async (_, later) => {
    const world = await simulate({ policy: { resize: [PEAK] } });
    await world.runFor(20 * MINUTE);
    world.setPolicy({ resize: later });
    await world.runFor(35 * MINUTE);
    const { entries } = (await world.call('ops', 'GET', '/v1/audit')).body;
    expect({
      sizes: world.sizes(),
      runs: new Set(entries.map(({ run }) => run)).size,
      rules: [...new Set(entries.map(({ rule }) => rule))],
    }).toEqual({ sizes: [2, 2, 2], runs: 2, rules: ['peak'] });
  });

  test('is filtered by time, cluster, person and rule, within access, and pages without loss', async () => {
    const { start, get, entries } = await morning();
    const actions = async (...args) => [...new Set((await entries(...args)).map(({ action }) => action))];
    const [sleptAt] = (await entries('action=sleep')).map(({ at }) => at).sort();
    expect({
      since: await actions('since=90m'),
      from: await actions(`since=${sleptAt}`),
      until: await actions(`until=${sleptAt}`),
      between: await actions(`since=${iso(start + HOUR / 2)}&until=90m`),
      cluster: await actions(`cluster=${DEV}`),
      approver: await actions('by=Bob@acme.test'),
      rule: await actions('rule=nap'),
      reader: await actions('', 'dev@acme.test'),
    }).toEqual({
      since: ['wake'],
      from: ['wake', 'sleep'],
      until: ['resize'],
      between: ['sleep'],
      cluster: ['wake', 'sleep'],
      approver: ['resize'],
      rule: ['wake', 'sleep'],
      reader: ['wake', 'sleep'],
    });

    const all = await entries();
    const paged = [];
    let token = '';
    for (let n = 0; n < all.length; n++) {
      const { body } = await get(`/v1/audit?pageSize=1&until=1m${token}`);
      paged.push(...body.entries);
      token = `&pageToken=${body.nextPageToken}`;
    }
    expect(paged).toEqual(all);
    for (const query of ['since=01/02/2027', 'since=1d&until=2d', 'action=slep'])
      expect({ query, status: (await get(`/v1/audit?${query}`)).status }).toEqual({ query, status: 400 });
  });
});

describe('the metrics', () => {
  async function scrape(world) {
    const { body } = await world.get('/metrics');
    const lines = body.split('\n').filter((line) => line.startsWith('steward_'));
    return Object.fromEntries(lines.map((line) => line.slice('steward_'.length).split(' ')));
  }

  test('follow the fleet, without a call to GKE', async () => {
    const world = await simulate({ policy: { resize: [NAP] } });
    expect(await scrape(world)).toMatchObject({ last_tick_age_seconds: '+Inf', pools_asleep: '0' });
    await world.runFor(90 * MINUTE);
    await world.start({ action: 'resize', pool: 'system', nodesPerZone: 2 });
    await world.post('/v1/pause');
    const calls = [];
    world.sandbox.onCall = (call) => calls.push(call);
    await world.sandbox.advanceTo(world.now + 10 * MINUTE);
    const metrics = await scrape(world);
    expect({ calls, metrics }).toMatchObject({
      calls: [],
      metrics: {
        'runs{status="running"}': '1',
        'runs{status="succeeded"}': '1',
        'runs{status="failed"}': '0',
        'attention_items{severity="warning",acknowledged="false"}': '1',
        pools_asleep: '1',
        last_tick_age_seconds: '600',
        paused: '1',
        metrics_gaps: '0',
      },
    });
    const [{ caExpiresAt }] = (await world.get('/v1/status')).body.clusters;
    expect(Number(metrics[`ca_expiry_days{cluster="${DEV}"}`])).toBeCloseTo(
      (Date.parse(caExpiresAt) - world.now) / DAY,
    );
  });

  test('are only for those who may read the whole fleet', async () => {
    const { get } = await morning();
    expect([(await get('/metrics')).status, (await get('/metrics', 'dev@acme.test')).status]).toEqual([
      200, 403,
    ]);
  });
});

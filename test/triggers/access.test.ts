import { NEW_VERSION } from '../../sandbox/fleet.ts';
import { upgradePool } from '../../sandbox/gke/upgrade.ts';
import { DAY, HOUR, MINUTE } from '../../shared/time/duration.ts';
import { commandOf, DEV, devCluster, PROD, prodCluster, simulate } from '../support/world.ts';

const GROW = { action: 'resize', cluster: DEV, pool: 'apps', nodesPerZone: 3 };
const SLEEP = { action: 'sleep', cluster: DEV, pool: 'apps' };
const ALL = ['*'];
const TEAM = [
  { who: ['ada@acme.test', 'bob@acme.test', 'cy@acme.test'], run: ALL, approve: ALL, pause: true },
  { who: ['oncall@acme.test'], run: ALL, approve: ALL, breakGlass: true },
  { who: ['dev@acme.test'], groups: ['dev'], run: ['resize', 'guard'] },
  { who: ['*@readers.test'] },
  { who: ['pubsub'], groups: ['dev'], run: ['resize', 'sleep'] },
];

/** Tokens have their own tests. Here a header simply names the caller. */
async function team(policy, more) {
  const parts = () => ({ callers: async (headers) => headers.who });
  const world = await simulate({ policy: { access: TEAM, ...policy }, parts, ...more });
  const as = (name) => {
    const who = name.includes('@') ? name : `${name}@acme.test`;
    const post = (path, body, headers) => world.post(path, body, { who, ...headers });
    return {
      post,
      get: (path) => world.call('ops', 'GET', path, undefined, { who }),
      approve: (id, body) => post(`/v1/runs/${id}/approve`, body),
      async ask(request) {
        const { body } = await post('/v1/runs', request);
        await world.runFor(10 * MINUTE);
        return body.id;
      },
    };
  };
  return { world, as, status: async (id) => (await world.run(id)).status };
}

describe('access', () => {
  test('denies by default, on every kind of route', async () => {
    const { world, as } = await team({ access: [] });
    const replies = [await as('ada').post('/v1/runs', GROW), await as('ada').post('/v1/pause')];
    for (const path of ['/', '/v1/runs', '/v1/plan', '/openapi.json'])
      replies.push(await as('ada').get(path));
    expect(new Set(replies.map(({ status, body }) => `${status} ${body.detail}`))).toEqual(
      new Set(["403 The policy's access has no entry for ada@acme.test."]),
    );
    expect((await world.call('commands', 'POST', '/', commandOf(GROW))).body.dropped).toMatch(/pubsub/);
    expect(await world.runs()).toEqual([]);
  });

  test('gives an action on a group, and records who asked', async () => {
    const { world, as } = await team();
    const refused = [
      await as('dev').post('/v1/runs', SLEEP),
      await as('dev').post('/v1/runs', { ...GROW, cluster: PROD, pool: 'web' }),
      await as('x@readers.test').post('/v1/runs', { ...GROW, dryRun: true }),
      await as('dev').post('/v1/pause'),
      await as('ada').post('/v1/release'),
      await as('dev').post('/v1/checkups'),
    ];
    expect(refused.map(({ status }) => status)).toEqual(Array(6).fill(403));
    const id = await as('dev').ask(GROW);
    expect({
      sizes: world.sizes(),
      by: (await as('x@readers.test').get(`/v1/runs/${id}`)).body.cause.by,
    }).toEqual({ sizes: [3, 3, 3], by: 'dev@acme.test' });
  });

  test("shows a group's reader nothing of another group", async () => {
    const { as } = await team({
      approvals: [{ actions: ['sleep'] }],
      resize: [{ id: 'n', group: 'prod', uptime: 'Mon 00:00-23:00 UTC' }],
    });
    const id = await as('ada').ask({ action: 'sleep', cluster: PROD, pool: 'web' });
    await as('ada').ask({ action: 'hold', cluster: PROD });
    for (const path of [
      '/v1/runs',
      '/v1/messages',
      '/v1/holds',
      '/v1/clusters',
      '/v1/status',
      '/v1/plan',
      '/',
      '/runs',
    ]) {
      const sees = async (who) => JSON.stringify((await as(who).get(path)).body).includes('shop-us');
      expect({ path, ada: await sees('ada'), dev: await sees('dev') }).toEqual({
        path,
        ada: true,
        dev: false,
      });
    }
    const hidden = [
      `/v1/runs/${id}`,
      `/runs/${id}`,
      `/v1/clusters/${PROD}`,
      `/clusters/${PROD}`,
      `/v1/plan?cluster=${PROD}`,
    ];
    expect(await Promise.all(hidden.map(async (path) => (await as('dev').get(path)).status))).toEqual([
      404, 404, 403, 403, 403,
    ]);
    expect((await as('x@readers.test').post(`/v1/runs/${id}/cancel`)).status).toBe(403);
  });

  test('a resize to zero needs the right to sleep', async () => {
    const { world, as } = await team();
    const id = await as('dev').ask({ ...GROW, nodesPerZone: 0 });
    expect(await world.run(id)).toMatchObject({
      status: 'refused',
      reasonCodes: ['forbidden'],
      effects: expect.arrayContaining(['sleep']),
    });
    expect(world.writes).toEqual([]);
  });

  test('a guard asked for on dev cannot hold prod', async () => {
    const clusters = [
      devCluster({ workloads: [{ name: 'shop/cart', pool: 'apps', replicas: 6, failsOn: NEW_VERSION }] }),
      prodCluster(),
    ];
    const upgrades = [{ id: 'g', group: 'dev', hold: { groups: ['dev', 'prod'] } }];
    const access = [{ who: ['dev@acme.test'], groups: ['dev'], run: ALL }];
    const { world, as } = await team({ upgrades, access }, { clusters });
    await world.runFor(20 * MINUTE);
    // Neither a notification nor a reconciliation gets there first.
    world.deliver = async () => true;
    world.tick = async () => {};
    upgradePool(world.sandbox.world, world.sandbox.cluster(DEV), world.pool(), NEW_VERSION, 'AUTOMATIC');
    await as('dev').ask({ action: 'guard', cluster: DEV, pool: 'apps' });
    await world.runFor(2 * HOUR);
    const holds = Object.fromEntries(
      (await world.runsOf('hold')).map(({ cluster, status }) => [cluster, status]),
    );
    expect(holds).toEqual({ [DEV]: 'succeeded', [PROD]: 'refused' });
    expect(world.sandbox.cluster(PROD).maintenancePolicy.window?.maintenanceExclusions ?? {}).toEqual({});
  });

  test('a right that is taken away stops a run that has yet to begin', async () => {
    const { world, as, status } = await team();
    await as('ada').post('/v1/pause');
    const id = await as('dev').ask({ ...GROW, nodesPerZone: 1 });
    world.setPolicy({ access: TEAM.slice(0, 1) });
    await as('ada').post('/v1/resume');
    await world.runFor(MINUTE);
    expect({ status: await status(id), writes: world.writes }).toEqual({ status: 'refused', writes: [] });
  });

  test('idempotency keys are per caller', async () => {
    const { as } = await team();
    const send = (who, request) => as(who).post('/v1/runs', request, { 'idempotency-key': 'k' });
    const replies = [
      await send('ada', GROW),
      await send('bob', SLEEP),
      await send('ada', GROW),
      await send('ada', SLEEP),
    ];
    expect(replies.map(({ status }) => status)).toEqual([202, 202, 200, 422]);
  });

  test("another site's page cannot use a browser's identity", async () => {
    const { world, as } = await team();
    const from = (headers) => as('ada').post('/v1/runs', GROW, { host: 'ops.test', ...headers });
    const foreign = [
      { 'sec-fetch-site': 'cross-site' },
      { 'sec-fetch-site': 'same-site' },
      { origin: 'https://other.test' },
      { origin: 'null' },
    ];
    for (const headers of foreign) expect((await from(headers)).status).toBe(403);
    expect(await world.runs()).toEqual([]);
    // Behind a local proxy, the browser knows the page by another name.
    expect((await from({ 'sec-fetch-site': 'same-origin', origin: 'http://localhost:8080' })).status).toBe(
      202,
    );
  });
});

describe('approvals', () => {
  const gated = (more, policy) =>
    team({ approvals: [{ actions: ['sleep'], groups: ['dev'], ...more }], ...policy });

  test('come from someone else who may give them, and are recorded', async () => {
    const { world, as, status } = await gated();
    const id = await as('ada').ask(SLEEP);
    const refused = [
      await as('ada').approve(id),
      await as('dev').approve(id),
      await as('ada').approve(id, { breakGlass: 'now' }),
    ];
    expect({
      replies: refused.map((reply) => reply.status),
      status: await status(id),
      writes: world.writes,
    }).toEqual({ replies: [403, 403, 403], status: 'needs-approval', writes: [] });
    expect(refused[0].body.detail).not.toContain('--break-glass');
    expect(await world.told()).toEqual([expect.stringContaining('ada@acme.test asked for it.')]);
    expect((await as('bob').approve(id)).body.approvedBy).toMatchObject([{ by: 'bob@acme.test' }]);
    await world.runFor(10 * MINUTE);
    expect(world.sizes()).toEqual([0, 0, 0]);
  });

  test('a resize to zero is no way round a gate on sleep, and other work is not gated', async () => {
    const { world, as, status } = await gated();
    expect(await status(await as('ada').ask({ ...GROW, nodesPerZone: 0 }))).toBe('needs-approval');
    expect(await status(await as('ada').ask({ action: 'sleep', cluster: PROD, pool: 'web' }))).toBe(
      'succeeded',
    );
    expect(world.sizes()).toEqual([2, 2, 2]);
  });

  test('are for the plan that was shown', async () => {
    const { world, as, status } = await gated();
    const id = await as('ada').ask(SLEEP);
    const shown = (await world.run(id)).approval.id;
    await world.context.gke.setSize(world.sandbox.cluster(DEV), 'apps', 4);
    await world.runFor(10 * MINUTE);
    expect({
      withOldId: (await as('bob').approve(id, { approval: shown })).status,
      withoutId: (await as('bob').approve(id)).status,
    }).toEqual({ withOldId: 409, withoutId: 409 });

    // The same when the change comes after the yes.
    const approved = (await world.run(id)).approval.id;
    expect((await as('bob').approve(id, { approval: approved })).status).toBe(200);
    world.pool().targets = Object.fromEntries(world.pool().zones.map((zone) => [zone, 5]));
    await world.runFor(MINUTE);
    expect({ status: await status(id), sizes: world.sizes() }).toEqual({
      status: 'needs-approval',
      sizes: [4, 4, 4],
    });
    expect((await world.run(id)).approval.id).not.toBe(approved);
  });

  test('expire when the run does not begin in time', async () => {
    const { world, as, status } = await gated({ expiresAfter: '1h' });
    const id = await as('ada').ask(SLEEP);
    await as('ada').post('/v1/pause');
    await as('bob').approve(id);
    await world.runFor(2 * HOUR);
    await as('ada').post('/v1/resume');
    await world.runFor(10 * MINUTE);
    expect({ status: await status(id), writes: world.writes }).toEqual({
      status: 'needs-approval',
      writes: [],
    });
    expect((await world.told()).join()).toMatch(/expired unused/);
  });

  test('breaking glass needs a reason, which is announced', async () => {
    const { world, as } = await gated({ approvers: 3 });
    const id = await as('oncall').ask(SLEEP);
    expect({
      plain: await as('oncall').approve(id),
      blankReason: (await as('oncall').approve(id, { breakGlass: ' ' })).status,
    }).toMatchObject({
      plain: { status: 403, body: { detail: expect.stringContaining('--break-glass') } },
      blankReason: 400,
    });
    await as('oncall').approve(id, { breakGlass: 'The bill is on fire.' });
    await world.runFor(10 * MINUTE);
    expect(world.sizes()).toEqual([0, 0, 0]);
    expect((await as('ada').get('/v1/messages')).body.messages[0]).toMatchObject({
      severity: 'critical',
      text: expect.stringMatching(/oncall@acme.test alone.*on fire/),
    });
  });

  test('a gated command needs two people, since either could have published it', async () => {
    const { world, as, status } = await gated();
    const [id] = (await world.call('commands', 'POST', '/', commandOf(SLEEP))).body.runs;
    await world.runFor(MINUTE);
    for (const who of ['ada', 'ada']) await as(who).approve(id);
    await world.runFor(10 * MINUTE);
    expect({ status: await status(id), by: (await world.run(id)).cause.by }).toEqual({
      status: 'needs-approval',
      by: 'pubsub',
    });
    await as('bob').approve(id);
    await world.runFor(10 * MINUTE);
    expect(world.sizes()).toEqual([0, 0, 0]);
  });

  test.each([
    [false, 2],
    [true, 0],
  ])("gate a rule's sleep unless exceptRules (%s), and never its wake-up", async (exceptRules, night) => {
    const resize = [{ id: 'n', group: 'dev', pools: ['apps'], uptime: 'Mon-Fri 07:00-09:00 UTC' }];
    const { world, as } = await gated({ actions: ALL, exceptRules }, { resize });
    world.tickEveryMs = 30 * MINUTE;
    await world.runFor(2 * HOUR);
    expect(world.sizes()[0]).toBe(night);
    await as('bob').approve((await world.runsOf('sleep'))[0].id);
    await world.runFor(HOUR);
    expect(world.sizes()[0]).toBe(0);
    await world.runFor(DAY - 3 * HOUR);
    expect(world.sizes()[0]).toBe(2);
  });
});

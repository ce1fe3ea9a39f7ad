// What needs attention lasts as long as its cause, and is the same in the status and on the pager.
import { jest } from '@jest/globals';
import { printAttention } from '../../cli/fleet/attention.ts';
import { clockOf } from '../../cli/fleet/clock.ts';
import { MONDAY, NEW_VERSION, OLD_VERSION } from '../../sandbox/fleet.ts';
import { notify } from '../../shared/notify/messages.ts';
import { transact, Transaction } from '../../shared/store/transaction.ts';
import { DAY, HOUR, MINUTE } from '../../shared/time/duration.ts';
import { fleet, idOf } from '../actions/rollout/scenes.ts';
import { BAD, guarded } from '../actions/upgrade/scenes.ts';
import { withChannels } from '../support/channels.ts';
import { DEV, PROD, simulate } from '../support/world.ts';

const PAGER = { id: 'pager', type: 'pagerDuty' };

async function paged(options = {}, create = simulate) {
  const { world, inbox, say } = await withChannels([PAGER, { id: 'team', type: 'webhook' }], options, create);
  const items = async () => (await world.get('/v1/status')).body.attention;
  /** The state of each alert that PagerDuty has open. */
  const pager = () => {
    const last = new Map(inbox.got('pager').map(({ dedup_key, event_action }) => [dedup_key, event_action]));
    return [...last.values()].filter((action) => action !== 'resolve');
  };
  const acknowledge = ({ id, revision }, note = 'on it', headers) =>
    world.call('ops', 'POST', `/v1/attention/${id}/acknowledge`, { note, ifRevision: revision }, headers);
  return { world, inbox, say, items, pager, acknowledge };
}

async function withRegression(onRegression) {
  const scene = await paged({ cart: BAD, rule: { onRegression } }, guarded);
  scene.world.upgrade();
  await scene.world.runWhile(() => scene.pager().length === 0, HOUR);
  await scene.world.runFor(MINUTE);
  return scene;
}

describe('a regression', () => {
  test('that is mended without a rollback goes after an hour of health, and not before', async () => {
    const { world, items, pager } = await withRegression('notify');
    await world.runFor(2 * HOUR);
    expect(await items()).toMatchObject([
      { severity: 'critical', cluster: DEV, checkedAt: expect.any(String) },
    ]);
    world.deploy({ failsOn: undefined });
    await world.runFor(50 * MINUTE);
    expect({ items: (await items()).length, pager: pager() }).toEqual({ items: 1, pager: ['trigger'] });
    await world.runFor(HOUR);
    expect({ items: await items(), pager: pager() }).toEqual({ items: [], pager: [] });
  });

  test('stays while its cluster does not answer, with the time of the last evidence', async () => {
    const { world, items } = await withRegression('notify');
    await world.runFor(HOUR);
    const [{ id, checkedAt }] = await items();
    world.sandbox.cluster(DEV).unreachable = true;
    await world.runFor(2 * HOUR);
    expect((await items()).find((item) => item.id === id)).toMatchObject({ checkedAt });
  });

  test('that is acknowledged stays listed with its note, and goes with the rollback', async () => {
    const { world, inbox, items, pager, acknowledge } = await withRegression('notify');
    const [item] = await items();
    for (let click = 0; click < 2; click++)
      expect((await acknowledge(item, 'asking the shop team')).status).toBe(200);
    expect((await acknowledge(item, 'from an older page')).status).toBe(409);
    await world.runFor(HOUR);
    expect({ items: await items(), pager: pager() }).toMatchObject({
      items: [{ id: item.id, acknowledged: { by: 'local', note: 'asking the shop team' } }],
      pager: ['acknowledge'],
    });
    expect(inbox.messages('team').filter(({ acknowledges }) => acknowledges)).toHaveLength(1);

    await world.ask({ action: 'rollback', pool: 'apps' });
    await world.runFor(MINUTE);
    expect({ items: await items(), pager: pager(), versions: world.versions() }).toEqual({
      items: [],
      pager: [],
      versions: [OLD_VERSION],
    });
  });

  test('stays while its cluster is in no group, and is followed again when that is back', async () => {
    const { world, items, pager } = await withRegression('notify');
    world.cluster.labels.env = 'other';
    await world.runFor(15 * MINUTE);
    expect({ items: await items(), pager: pager() }).toMatchObject({
      items: [{ severity: 'critical', closesWhenAcknowledged: true }],
      pager: ['trigger'],
    });
    world.cluster.labels.env = 'dev';
    await world.runFor(15 * MINUTE);
    expect(await items()).toMatchObject([{ severity: 'critical', closesWhenAcknowledged: false }]);
  });

  test('can be closed by a person once its cluster is in no group', async () => {
    const { world, items, pager, acknowledge } = await withRegression('notify');
    await acknowledge((await items())[0]);
    world.cluster.labels.env = 'other';
    await world.runFor(15 * MINUTE);
    const [item] = await items();
    expect(item.acknowledged).toBeUndefined();
    await acknowledge(item, 'another team has it now');
    await world.runFor(10 * MINUTE);
    expect({ items: await items(), pager: pager() }).toEqual({ items: [], pager: [] });
  });

  test('is all that is left, and can be closed, once its project is out of the policy and out of reach', async () => {
    const { world, items, pager, acknowledge } = await withRegression('notify');
    world.sandbox.faults.push({ call: /listClusters|getCluster/, code: 7, times: Infinity });
    await world.runFor(10 * MINUTE);
    world.policy = JSON.stringify({ ...JSON.parse(world.policy), projects: ['acme-prod'] });
    await world.runFor(20 * MINUTE);
    world.sandbox.faults.length = 0;
    await world.runFor(5 * MINUTE);
    const left = await items();
    expect(left).toMatchObject([{ severity: 'critical', closesWhenAcknowledged: true }]);
    await acknowledge(left[0]);
    await world.runFor(MINUTE);
    expect({ items: await items(), pager: pager() }).toEqual({ items: [], pager: [] });
  });

  test('goes with its cluster', async () => {
    const { world, items, pager } = await withRegression('notify');
    await world.runFor(HOUR);
    delete world.sandbox.world.clusters[DEV];
    await world.runFor(20 * MINUTE);
    expect({ items: await items(), pager: pager() }).toEqual({ items: [], pager: [] });
  });
});

test('a project that has left the policy is reconciled until its last run has ended, which may leave an alert', async () => {
  const world = await simulate();
  const isReconciled = async () => (await world.context.store.get('surveys', 'acme-dev')) !== undefined;
  await world.runFor(MINUTE);
  const { perform } = world;
  world.perform = async (task) => task.kind === 'run' || perform(task);
  await world.start({ action: 'resize', pool: 'apps', nodesPerZone: 3 });
  world.setPolicy({ projects: ['acme-prod'] });
  await world.runFor(2 * MINUTE);
  const withRun = await isReconciled();
  world.perform = perform;
  await world.runFor(10 * MINUTE);
  expect({ withRun, afterwards: await isReconciled() }).toEqual({ withRun: true, afterwards: false });
});

test('the status names the runbooks once an item is critical', async () => {
  const { world, say } = await paged();
  const namesRunbooks = async (urgency) => {
    await say(`It is ${urgency}.`, { urgency, alert: urgency });
    const { body } = await world.get('/v1/status');
    const write = jest.spyOn(process.stdout, 'write').mockReturnValue(true);
    printAttention(body, clockOf({}));
    const printed = write.mock.calls.join();
    write.mockRestore();
    return printed.includes('docs/runbooks.md');
  };
  expect([await namesRunbooks('warning'), await namesRunbooks('critical')]).toEqual([false, true]);
});

test('a failed run is one item however often it fails, and goes when the action next succeeds there', async () => {
  const { world, items } = await paged({ policy: { approvals: [{ actions: ['resize'] }] } });
  const failures = async () => (await items()).filter(({ kind }) => kind === 'failure');
  const grow = { action: 'resize', pool: 'apps', nodesPerZone: 5 };
  world.tickEveryMs = 6 * HOUR;
  const [first, second] = [await world.ask(grow, 2 * DAY), await world.ask(grow, 2 * DAY)];
  expect({ statuses: [first.status, second.status], items: await failures() }).toMatchObject({
    statuses: ['failed', 'failed'],
    items: [{ run: second.id, closesWhenAcknowledged: true }],
  });
  await world.ask({ ...grow, dryRun: true });
  expect(await failures()).toHaveLength(1);
  world.setPolicy({});
  await world.ask(grow);
  expect(await failures()).toEqual([]);
});

test('a pool that is short of nodes is one item throughout, also once its wake is cancelled', async () => {
  const resize = [{ id: 'nap', group: 'dev', pools: ['apps'], downtime: 'Mon 08:05-08:25 UTC' }];
  const { world, inbox, items } = await paged({ policy: { resize } });
  await world.runFor(20 * MINUTE);
  world.pool().trouble = { growth: 'stockout' };
  await world.runFor(20 * MINUTE);
  for (let look = 0; look < 12; look++) {
    expect(await items()).toHaveLength(1);
    await world.runFor(5 * MINUTE);
  }
  await world.post(`/v1/runs/${(await world.runsOf('wake'))[0].id}/cancel`);
  await world.runFor(2 * MINUTE);
  expect({
    items: (await items()).length,
    over: inbox.messages('team').filter(({ resolves }) => resolves),
  }).toEqual({ items: 1, over: [] });
});

test.each([
  ['while it watches', true],
  ['before it has a plan', false],
])('an upgrade whose guard is cancelled %s is listed until it has been judged', async (_, hasPlan) => {
  const { world, items } = await paged({}, guarded);
  const { perform } = world;
  if (!hasPlan) world.perform = async (task) => task.kind === 'run' || perform(task);
  world.upgrade();
  await world.runFor(2 * MINUTE);
  await world.post(`/v1/runs/${(await world.runsOf('guard'))[0].id}/cancel`);
  world.perform = perform;
  await world.runFor(2 * HOUR);
  expect(await items()).toMatchObject([{ commands: [{ words: ['steward', 'guard', DEV, 'apps'] }] }]);
  await world.ask({ action: 'guard', pool: 'apps' });
  expect(await items()).toEqual([]);
});

test("a rollout's questions show how the earlier wave is doing now, and are critical while a workload is down", async () => {
  const outage = { failsOn: 'everywhere', failsFrom: MONDAY + 6 * HOUR };
  const waves = [{ group: 'dev' }, { group: 'prod', approve: true }];
  const world = await fleet({ clusters: { dev: { cart: outage }, staging: undefined }, waves });
  const id = await world.roll();
  const look = async (time) => {
    await world.runUntil(time);
    const { evidence, checkedAt, severity } = (await world.get(`/v1/runs/${id}`)).body.approval;
    expect(world.now - Date.parse(checkedAt)).toBeLessThanOrEqual(20 * MINUTE);
    return { namesCart: evidence.includes('shop/cart'), severity };
  };
  expect(await look(MONDAY + 5 * HOUR)).toEqual({ namesCart: false, severity: 'warning' });
  expect(await look(MONDAY + 12 * HOUR)).toEqual({ namesCart: true, severity: 'critical' });
  world.deploy(idOf('dev'), { name: 'shop/cart', replicas: 3 });
  expect(await look(MONDAY + 13 * HOUR)).toEqual({ namesCart: false, severity: 'warning' });
});

test("a regression that a wave's soak found stays listed when its rollback is declined", async () => {
  const cart = { failsOn: NEW_VERSION, failsAfterMs: 2 * HOUR };
  const clusters = { dev: { cart }, staging: undefined };
  const waves = [{ group: 'dev', soak: '6h' }, { group: 'prod' }];
  const world = await fleet({ clusters, waves, rule: { onRegression: 'approve' } });
  await world.runFor(2 * HOUR);
  const rollout = await world.follow(await world.roll());
  const [rollback] = await world.runsOf('rollback');
  expect((await world.run(rollback.cause.parent)).action).toBe('rollout-cluster');
  await world.post(`/v1/runs/${rollback.id}/cancel`);
  await world.runFor(HOUR);
  const { attention } = (await world.get('/v1/status')).body;
  expect(attention.map(({ run, closesWhenAcknowledged }) => [run, closesWhenAcknowledged])).toEqual([
    [rollback.id, false],
    [rollout.id, true],
  ]);
});

test.each([
  ['accepted', '2h', (world, id) => world.follow(id).then(() => world.approve(id))],
  ['skipped', '8h', (world) => world.skip(idOf('dev'))],
])("a workload that fails in a wave's soak stays listed once its cluster is %s", async (_, soak, goOn) => {
  const cart = { failsOn: 'everywhere', failsFrom: MONDAY + 2 * HOUR };
  const world = await fleet({
    clusters: { dev: { cart }, staging: undefined },
    waves: [{ group: 'dev', soak }],
  });
  const id = await world.roll();
  await world.runUntil(MONDAY + 3 * HOUR);
  await goOn(world, id);
  expect((await world.follow(id)).status).toBe('succeeded');
  const { attention } = (await world.get('/v1/status')).body;
  expect(attention).toMatchObject([{ cluster: idOf('dev'), kind: 'failure', closesWhenAcknowledged: true }]);
});

test("a stopped rollout's item has the time of its regression, outlasts a milder failure, and says when the outage is over", async () => {
  const clusters = { dev: { cart: { failsOn: NEW_VERSION } }, staging: undefined };
  const world = await fleet({ clusters, waves: [{ group: 'dev' }, { group: 'prod' }] });
  const items = async () => (await world.get('/v1/status')).body.attention;
  const failMildly = (run) => {
    const failure = { text: 'Refused.', urgency: 'warning', kind: 'failure', run };
    const alert = 'fleet failed rollout fleet';
    return transact(world.context.store, (records) =>
      notify(world.context, records, [run], { ...failure, alert }),
    );
  };
  await failMildly('earlier');
  await world.runFor(2 * HOUR);
  const id = await world.roll();
  await world.until(async () => (await items()).some(({ run }) => run === id));
  const stopped = (await items()).find(({ run }) => run === id);
  expect(world.now - Date.parse(stopped.since)).toBeLessThanOrEqual(2 * MINUTE);
  expect({ severity: stopped.severity, title: stopped.title }).toEqual({ severity: 'critical' });

  await world.runFor(HOUR);
  await failMildly('later');
  const [rollback] = await world.runsOf('rollback');
  expect({ rollback: rollback.result.outcome, items: await items() }).toMatchObject({
    rollback: 'rolled-back',
    items: [
      {
        run: id,
        since: stopped.since,
        title: expect.stringContaining('The outage is over'),
        text: expect.not.stringMatching(/fails|rolls it back/),
      },
    ],
  });
});

test("a rotation's end takes the place of its instructions", async () => {
  const world = await simulate();
  const news = async () => (await world.get('/v1/status')).body.news;
  const id = await world.start({ action: 'rotate', kind: 'ip' });
  await world.runWhile(async () => (await world.run(id)).status !== 'needs-approval');
  expect(await news()).toMatchObject([{ severity: 'warning', commands: [expect.anything()] }]);
  await world.post(`/v1/runs/${id}/approve`, { approval: (await world.run(id)).approval.id });
  expect({ status: (await world.finish(id)).status, news: await news() }).toMatchObject({
    status: 'succeeded',
    news: [{ severity: 'info', run: id, commands: [] }],
  });
});

test('a critical message is listed until a person closes it, which resolves its alert', async () => {
  const { world, say, items, pager, acknowledge } = await paged();
  world.tickEveryMs = HOUR;
  await say('Something odd', { urgency: 'critical' });
  await say('Only news');
  await world.runFor(2 * DAY);
  const [item, ...others] = await items();
  expect({ item, others, pager: pager() }).toMatchObject({
    item: { kind: 'notice' },
    others: [],
    pager: ['trigger'],
  });
  expect((await acknowledge(item, ' ')).status).toBe(400);
  await acknowledge(item);
  await world.runFor(MINUTE);
  expect({ items: await items(), pager: pager() }).toEqual({ items: [], pager: [] });
  expect((await acknowledge(item)).status).toBe(404);
});

test('an item that gets worse needs a person again, and an old acknowledgement is refused', async () => {
  const { world, items, pager, acknowledge } = await paged();
  const id = await world.start({ action: 'rotate', kind: 'ip' });
  await world.runWhile(async () => (await world.run(id)).status !== 'needs-approval');
  await world.post(`/v1/runs/${id}/cancel`);
  await world.runFor(10 * MINUTE);
  const [warning] = await items();
  await acknowledge(warning);
  world.tickEveryMs = 6 * HOUR;
  await world.runFor(6.5 * DAY);
  const [critical] = await items();
  expect({ critical, pager: pager() }).toMatchObject({
    critical: { id: warning.id, severity: 'critical' },
    pager: ['trigger'],
  });
  expect(Date.parse(critical.since) - Date.parse(warning.since)).toBeGreaterThan(5 * DAY);
  expect({ acknowledged: critical.acknowledged, status: (await acknowledge(warning)).status }).toEqual({
    status: 409,
  });
  await world.runFor(2 * DAY);
  await world.tick();
  await world.runFor(0);
  expect({ items: await items(), pager: pager() }).toEqual({ items: [], pager: [] });
});

test('acknowledging takes a right to act on the cluster, and others do not see the item', async () => {
  const access = [
    { who: ['reader@acme.test'] },
    { who: ['dev@acme.test'], groups: ['dev'], run: ['*'] },
    { who: ['prod@acme.test'], groups: ['prod'], approve: ['rollback'] },
  ];
  const world = await simulate({ policy: { access }, parts: () => ({ callers: async ({ who }) => who }) });
  const alert = {
    since: world.now,
    sent: [],
    details: { kind: 'failure', urgency: 'warning', text: 'x', groups: ['prod'] },
  };
  const records = new Transaction(world.context.store);
  records.put({ collection: 'troubles', format: 2 }, `${PROD} failed x`, alert);
  await records.commit();
  const as = (name) => ({ who: `${name}@acme.test` });
  const seenBy = async (name) =>
    (await world.call('ops', 'GET', '/v1/status', undefined, as(name))).body.attention;
  const [item] = await seenBy('reader');
  expect({ may: item.mayAcknowledge, dev: await seenBy('dev') }).toEqual({ may: false, dev: [] });
  const statuses = [];
  for (const name of ['reader', 'dev', 'prod'])
    statuses.push(
      (await world.call('ops', 'POST', `/v1/attention/${item.id}/acknowledge`, { note: 'x' }, as(name)))
        .status,
    );
  expect(statuses).toEqual([403, 404, 200]);
});

test('when steward has stopped looking, the status says that', async () => {
  const { world, items } = await paged();
  await world.runFor(10 * MINUTE);
  expect(await items()).toEqual([]);
  world.tickEveryMs = DAY;
  await world.runFor(HOUR);
  expect(await items()).toMatchObject([{ severity: 'critical', mayAcknowledge: false }]);
});

test('a request that waits for an approval says when it will fail, and does so then', async () => {
  const world = await simulate({ policy: { approvals: [{ actions: ['upgrade'] }] } });
  const id = await world.start({ action: 'upgrade', pool: 'apps', version: NEW_VERSION });
  await world.runFor(MINUTE);
  const { approval } = (await world.get(`/v1/runs/${id}`)).body;
  world.tickEveryMs = HOUR;
  const { status, updatedAt } = await world.finish(id, 2 * DAY);
  const lateMs = updatedAt - Date.parse(approval.answerBy);
  expect({ severity: approval.severity, status, isOnTime: lateMs >= 0 && lateMs <= 5 * MINUTE }).toEqual({
    severity: 'warning',
    status: 'failed',
    isOnTime: true,
  });
});

test('an alert that format 1 stored is listed by its last message, and can be closed', async () => {
  const { world, say, items, acknowledge } = await paged();
  await say('An old regression', { urgency: 'critical', alert: 'old', cluster: DEV, groups: ['dev'] });
  const { store } = world.context;
  const { body, version } = await store.get('troubles', 'old');
  const { since, sent } = JSON.parse(body);
  const document = { format: 1, body: JSON.stringify({ since, told: sent }) };
  await store.commit([{ collection: 'troubles', id: 'old', expected: version, document }]);
  const [item] = await items();
  expect(item).toMatchObject({ text: 'An old regression', severity: 'critical', cluster: DEV });
  await acknowledge(item);
  expect(await items()).toEqual([]);
});

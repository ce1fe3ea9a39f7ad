// Requests that are refused, and what version 0.1.0 may have stored before they were.
import { table } from '../../sandbox/kube/objects.ts';
import { keep } from '../../shared/notify/messages.ts';
import { LAST_GOOD, lastGoodPolicy } from '../../shared/policy/source.ts';
import { runs } from '../../shared/engine/runs.ts';
import { transact } from '../../shared/store/transaction.ts';
import { DAY, HOUR, MINUTE } from '../../shared/time/duration.ts';
import { DEV, devCluster, notificationOf, policyText, pushOf, simulate } from '../support/world.ts';

const EXPLOSIVE = `${'{,}'.repeat(40)}x`;

async function withOldNamespaces(patterns) {
  const names = ['g-dev', 'g-prod', 'g-1', 'g-15'];
  const world = await simulate({
    clusters: [devCluster({ namespaces: names.map((name) => ({ name, ageMs: 200 * DAY })) })],
    policy: {
      cleanup: [{ id: 'old', group: 'dev', namespaces: patterns, ttl: '3d', warnFor: '0s', backup: false }],
    },
  });
  const left = () => names.filter((name) => table(world.sandbox.cluster(DEV), 'namespaces')[name]);
  return { world, left };
}

test.each([
  ['g-[!p]*', ['g-prod']],
  ['g-{10..20}', ['g-dev', 'g-prod', 'g-1']],
])('a cleanup of %s leaves %j', async (pattern, kept) => {
  const { world, left } = await withOldNamespaces([pattern]);
  await world.runFor(HOUR);
  expect(left()).toEqual(kept);
});

test.each([
  ['braces', { action: 'cleanup', namespaces: [EXPLOSIVE] }],
  ['a range', { action: 'cleanup', namespaces: ['{1..999999999}'] }],
  ['a list', { action: 'cleanup', namespaces: Array(4000).fill('{1..1000}') }],
  ['a selector', { action: 'cleanup', selector: 'a,'.repeat(30_000) }],
  ['a duration', { action: 'sleep', pool: 'apps', for: '1s'.repeat(30_000) }],
  ['a version', { action: 'upgrade', pool: 'apps', version: `1.33.5-gke.${'1'.repeat(5000)}` }],
])('a request with %s past its limit is refused, and starts nothing', async (_, request) => {
  const world = await simulate();
  const { status } = await world.post('/v1/runs', { cluster: DEV, dryRun: true, ...request });
  expect({ status, runs: await world.runs() }).toEqual({ status: 400, runs: [] });
});

test.each([`1.${'a'.repeat(5000)}`, `${'9'.repeat(400)}.a`, '1.__a__'])(
  'page token %# is refused',
  async (token) => {
    const world = await simulate();
    const replies = await Promise.all(
      ['runs', 'messages'].map((path) => world.get(`/v1/${path}?pageToken=${token}`)),
    );
    expect(replies).toMatchObject([{ status: 400 }, { status: 400 }]);
  },
);

test('the page token that follows a part of a digest is taken', async () => {
  const world = await simulate();
  await transact(world.context.store, async (records) => {
    for (const id of ['0a-000', '0a-001']) keep(world.context, records, id, { text: id, urgency: 'info' });
  });
  const first = await world.get('/v1/messages?pageSize=1');
  const second = await world.get(`/v1/messages?pageSize=1&pageToken=${first.body.nextPageToken}`);
  expect(second).toMatchObject({ status: 200, body: { messages: [{ text: '0a-000' }] } });
});

test('the pool that a notification names is never read as a pattern', async () => {
  const when = { type: 'UpgradeAvailableEvent' };
  const world = await simulate({
    policy: { reactions: [{ id: 'r', group: 'dev', when, run: { action: 'wake' } }] },
  });
  for (const pool of ['*', 'apps']) {
    const resource = `projects/acme-dev/locations/europe-west1/clusters/dev-eu/nodePools/${pool}`;
    await world.call('notifications', 'POST', '/', pushOf(notificationOf(when.type, { resource })));
  }
  expect(await world.runs()).toMatchObject([{ pool: 'apps' }]);
});

test('a stored run whose pattern is now refused fails at once, and deletes nothing', async () => {
  const { world, left } = await withOldNamespaces(['g-*']);
  world.tick = async () => {};
  const id = await world.start({ action: 'cleanup', namespaces: ['x'] });
  await transact(world.context.store, async (records) => {
    records.put(runs, id, { ...(await records.get(runs, id)), input: { namespaces: [EXPLOSIVE] } });
  });
  expect(await world.finish(id, MINUTE)).toMatchObject({
    status: 'failed',
    reason: expect.stringContaining('1000 alternatives'),
  });
  expect(left()).toHaveLength(4);
});

describe('a stored last good policy that is now refused', () => {
  const nights = {
    id: 'nights',
    group: 'dev',
    mode: 'enforce',
    pools: ['apps'],
    uptime: 'Mon-Fri 07:00-09:00 UTC',
  };

  test.each([
    ["a rule's pattern", { resize: [{ ...nights, pools: ['(apps|web)'] }] }, 'resize[0].pools[0]'],
    [
      "a group's pattern",
      { resize: [nights], groups: { dev: { names: 'dev-(eu|us)' } } },
      'groups.dev.names',
    ],
    [
      'a label',
      { resize: [nights], groups: { dev: {}, qa: { labels: { env: 'QA' } } } },
      'groups.qa.labels.env',
    ],
  ])('for %s still wakes the pools, and a person is told', async (_, refused, path) => {
    const world = await simulate({ policy: { resize: [nights] } });
    const awake = world.sizes();
    await world.runFor(2 * HOUR);
    expect(world.sizes()).toEqual(awake.map(() => 0));

    world.policy = policyText(refused);
    await transact(world.context.store, async (records) => {
      await records.get(lastGoodPolicy, LAST_GOOD);
      records.put(lastGoodPolicy, LAST_GOOD, { text: world.policy });
    });
    await world.runFor(HOUR);
    expect(world.sizes()).toEqual(awake);
    expect(await world.told()).toContainEqual(expect.stringContaining(path));
  });
});

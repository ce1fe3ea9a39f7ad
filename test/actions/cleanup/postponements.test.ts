import { table } from '../../../sandbox/kube/objects.ts';
import { DAY, HOUR, MINUTE } from '../../../shared/time/duration.ts';
import { iso } from '../../../shared/time/instant.ts';
import { interrupt } from '../../support/crashes.ts';
import { at, DEV, devCluster, simulate } from '../../support/world.ts';

const START = at('2027-01-04T08:00:00Z');
const RULE = { id: 'previews', group: 'dev', namespaces: ['pr-*'], ttl: '3d' };
const KEEP = { action: 'keep', namespace: 'pr-1', for: '2d' };
const GATED = { approvals: [{ actions: ['keep'], groups: ['dev'] }] };
const expired = (name) => ({ name, ageMs: 4 * DAY });

const fleet = (namespaces, rule, policy) =>
  simulate({
    clusters: [devCluster({ namespaces })],
    policy: { cleanup: [{ ...RULE, ...rule }], ...policy },
  });
const exists = (world, name = 'pr-1') => name in table(world.sandbox.cluster(DEV), 'namespaces');
const fateOf = async (world, name = 'pr-1') =>
  (await world.get(`/v1/namespaces?cluster=${DEV}&name=${name}`)).body.namespaces[0];
const forecast = async (world) =>
  (await world.get('/v1/plan')).body.changes
    .filter(({ action }) => action === 'cleanup')
    .map((each) => each.at);

describe('a pending keep', () => {
  async function asked(rule) {
    const world = await fleet([expired('pr-1')], rule, GATED);
    await world.runFor(15 * MINUTE);
    const id = await world.start(KEEP);
    await world.runFor(2 * HOUR);
    return { world, id };
  }

  test('holds the deletion back, says until when, and works once approved', async () => {
    const { world, id } = await asked();
    const end = iso(START + 15 * MINUTE + DAY);
    expect(await fateOf(world)).toMatchObject({ state: 'expired', pendingRequest: id, deleteAfter: end });
    expect(await forecast(world)).toEqual([end]);
    const { approval } = (await world.get(`/v1/runs/${id}`)).body;
    expect(approval).toMatchObject({ answerBy: end, ifUnanswered: expect.stringContaining('pr-1') });
    expect((await world.get(`/namespaces/${DEV}/pr-1`)).body).toContain(`href="/runs/${id}"`);
    await world.post(`/v1/runs/${id}/approve`, { breakGlass: 'Nobody else is here.' });
    expect((await world.finish(id)).result.outcome).toBe('kept');
  });

  test('holds nothing once it is declined', async () => {
    const { world, id } = await asked();
    await world.post(`/v1/runs/${id}/cancel`);
    await world.runFor(15 * MINUTE);
    expect(exists(world)).toBe(false);
  });

  test('gains one day at most, however often it is asked for, and does not end with its question', async () => {
    const { world, id } = await asked();
    await world.runUntil(START + 23 * HOUR);
    const again = await world.start(KEEP);
    await world.runUntil(START + DAY + 50 * MINUTE);
    expect(exists(world)).toBe(true);
    expect(at((await world.get(`/v1/runs/${again}`)).body.approval.answerBy)).toBeLessThan(
      START + DAY + 70 * MINUTE,
    );
    expect(await world.run(id)).toMatchObject({ status: 'failed', reason: expect.not.stringContaining('?') });
    await world.runFor(30 * MINUTE);
    expect(exists(world)).toBe(false);
  });

  test('holds nothing beyond maxTtl', async () => {
    const { world } = await asked({ maxTtl: '99h' });
    expect(exists(world)).toBe(true);
    await world.runFor(HOUR);
    expect(exists(world)).toBe(false);
  });

  test('stops a deletion that has begun, which is taken up again after a no', async () => {
    const reasons = new Set();
    for (let effect = 1; ; effect++) {
      const world = await fleet([expired('pr-1')], { warnFor: '0s' }, GATED);
      const crashes = interrupt(world, (n) => n === effect);
      await world.runWhile(() => crashes.stopped.length === 0, 10 * MINUTE);
      const id = await world.start(KEEP);
      await crashes.resume();
      await world.runFor(10 * MINUTE);
      if (!exists(world)) break;
      const kept = (await world.runsOf('cleanup')).flatMap(({ result }) => result?.kept ?? []);
      for (const { keptBecause } of kept) reasons.add(keptBecause);
      await world.post(`/v1/runs/${id}/cancel`);
      await world.runFor(15 * MINUTE);
      expect({ effect, exists: exists(world) }).toEqual({ effect, exists: false });
    }
    expect([...reasons]).toEqual(['postponed']);
  });
});

test('deletions over maxDeletes show their approval, which a pending keep does not spare them', async () => {
  const world = await fleet(['pr-1', 'pr-2', 'pr-3'].map(expired), { maxDeletes: 2 }, GATED);
  await world.start(KEEP);
  await world.runFor(2 * HOUR);
  const { id } = (await world.runsOf('cleanup')).find(({ status }) => status === 'needs-approval');
  expect(await fateOf(world, 'pr-2')).toMatchObject({ awaitsApprovalOf: id });
  const [{ next }] = (await world.get(`/v1/explain?cluster=${DEV}&name=pr-2`)).body.subjects;
  expect(next).toMatchObject([{ kind: 'note', text: expect.stringContaining(id) }]);
  expect((await world.get(`/namespaces/${DEV}/pr-2`)).body).toContain(`href="/runs/${id}"`);
});

describe('a requested wake', () => {
  const resize = [{ id: 'nights', group: 'dev', uptime: 'Mon-Fri 06:30-08:30 UTC' }];

  test('leaves a deletion where the sleep has put it', async () => {
    const world = await fleet([expired('pr-1')], {}, { resize });
    await world.runFor(2 * HOUR);
    const morning = '2027-01-05T06:30:00Z';
    expect(await forecast(world)).toEqual([morning]);
    const { plan } = await world.ask({ action: 'wake', for: '2h' });
    expect(plan.notes).toContainEqual(expect.stringContaining(morning));
    await world.runFor(HOUR);
    expect(await forecast(world)).toEqual([morning]);
    expect(await fateOf(world)).toMatchObject({ deleteAfter: morning });
    await world.runUntil(at(morning) + 30 * MINUTE);
    expect(exists(world)).toBe(false);
  });

  test('gives an hour where no wake was due', async () => {
    const world = await fleet([expired('pr-1')]);
    for (const pool of ['apps', 'system']) await world.ask({ action: 'sleep', pool, onHarm: 'proceed' });
    await world.runFor(2 * HOUR);
    await world.ask({ action: 'wake', pool: 'system' });
    await world.runFor(40 * MINUTE);
    expect(exists(world)).toBe(true);
    await world.runFor(40 * MINUTE);
    expect(exists(world)).toBe(false);
  });
});

test('a question says how many notes of its plan it leaves out', async () => {
  const namespaces = [1, 2, 3, 4, 5, 6, 7].map((n) => expired(`pr-${n}`));
  const world = await fleet(namespaces, { warnFor: '0s' }, { approvals: [{ actions: ['cleanup'] }] });
  await world.runFor(5 * MINUTE);
  const [{ id }] = await world.runsOf('cleanup');
  const { approval, plan } = (await world.get(`/v1/runs/${id}`)).body;
  expect(approval.question).toContain(`${plan.descriptions.length - 5} more notes`);
});

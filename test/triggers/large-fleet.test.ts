// What must not grow with the fleet is counted at two small sizes. `bench/fleet.ts` has the large ones.
import { fleetOf, Metered } from '../../bench/metered.ts';
import { limitWorkers } from '../../bench/workers.ts';
import { MOST_SEARCHED_BY_STATE } from '../../functions/triggers/console/fleet-search.ts';
import { MONDAY } from '../../sandbox/fleet.ts';
import { ALL_PROJECTS, clusterCounts } from '../../shared/engine/cluster-counts.ts';
import { healthRecords } from '../../shared/workloads/health/records.ts';
import { transact, Transaction } from '../../shared/store/transaction.ts';
import { DAY, HOUR, MINUTE, SECOND } from '../../shared/time/duration.ts';
import { DEV, simulate } from '../support/world.ts';

const asleepUntil = (time) => [
  { id: 'nights', group: 'all', pools: ['*'], downtime: `Mon 08:00-${time} UTC` },
];

function metered(size, projects, rules = {}) {
  const { clusters, scope } = fleetOf(size, projects);
  return Metered.of({ clusters }, { ...scope, ...rules });
}

describe('the tick', () => {
  test('reads as much for a larger fleet when nothing is due, with a heartbeat, expiry and removal guards', async () => {
    async function readsByIdleTick(size) {
      const world = await metered(size, size, { resize: asleepUntil('12:00') });
      await world.runFor(45 * MINUTE);
      const { tick } = world;
      const reads = [];
      world.tick = async () => {
        let tasks;
        const counts = await world.during(async () => (tasks = await tick()));
        // Every fifth tick reads the projects that are due, and nothing else of theirs.
        reads.push(counts.reads - Math.max(1, tasks.length));
      };
      await world.runFor(20 * MINUTE);
      const guards = await Promise.all(
        [...world.context.site.removalGuards.values()].map(({ read }) => read()),
      );
      expect(guards).toEqual(Array(size).fill(expect.any(String)));
      return reads;
    }
    const small = await readsByIdleTick(1);
    expect(small).toHaveLength(20);
    expect(await readsByIdleTick(4)).toEqual(small);
  });

  test('has expired records deleted once an hour, also if the tick on the hour is lost', async () => {
    const world = await metered(1, 1);
    const { tick, context } = world;
    world.tickEveryMs = 10 * MINUTE;
    world.tick = async () => world.now % HOUR === 0 || tick();
    const minutes = [];
    context.store.expire = async (now) => void minutes.push((now - MONDAY) / MINUTE);
    await world.runFor(90 * MINUTE);
    expect(minutes).toEqual([10, 70]);
  });

  describe('with many overdue runs', () => {
    const dryRuns = { mode: 'observe', resize: asleepUntil('12:00') };
    const countEnded = async (world) =>
      (await world.runs()).filter(({ phase }) => phase.kind === 'ended').length;

    test('adds no task while the workers get through them', async () => {
      const world = await metered(80, 1, dryRuns);
      // Six places, and two seconds for a task.
      limitWorkers(world, 1, () => 2 * SECOND);
      const { tick } = world;
      const woken = [];
      world.tick = async () => woken.push((await tick()).filter(({ kind }) => kind === 'run').length);
      await world.runFor(MINUTE);
      expect({ woken, isBacklog: (await countEnded(world)) < 200 }).toEqual({
        woken: [0, 0],
        isBacklog: true,
      });
    });

    test.each([
      ['', 2 * MINUTE, false],
      [', also while another part of it fails', 6 * MINUTE, true],
    ])('wakes them all if their tasks are lost%s', async (_, withinMs, isFailing) => {
      const world = await metered(24, 1, dryRuns);
      const { perform, tick, context } = world;
      world.perform = async (task) => task.kind === 'run' || perform(task);
      await world.runFor(30 * SECOND);
      world.perform = perform;
      if (isFailing) {
        const { scan } = context.store;
        const fail = () => Promise.reject(new Error('No digests.'));
        context.store.scan = (collection, how) => (collection === 'digests' ? fail() : scan(collection, how));
        world.tick = () => tick().catch(() => undefined);
      }
      await world.runFor(withinMs);
      expect(await countEnded(world)).toBe(120);
    });
  });

  test('raises an alert while a project is not reconciled', async () => {
    const world = await simulate();
    const isOpen = async () => (await world.context.store.get('troubles', 'late')) !== undefined;
    const { perform } = world;
    world.perform = async (task) => task.id === 'acme-prod' || perform(task);
    await world.runFor(22 * MINUTE);
    const { attention } = (await world.get('/v1/status')).body;
    expect(attention).toMatchObject([{ severity: 'critical', id: expect.any(String) }]);
    expect(await isOpen()).toBe(true);
    world.perform = perform;
    await world.runFor(2 * MINUTE);
    expect(await isOpen()).toBe(false);
  });

  test('raises none for the ticks that follow a gap, before the workers have had time', async () => {
    const world = await simulate();
    await world.runFor(MINUTE);
    const { tick } = world;
    world.tick = async () => {};
    await world.runFor(40 * MINUTE);
    await tick();
    await tick();
    expect(await world.context.store.get('troubles', 'late')).toBeUndefined();
  });
});

test('a reconciliation starts runs no faster than they can write, and is not repeated before it is due', async () => {
  const world = await metered(12, 1, { resize: asleepUntil('12:00') });
  await world.tick();
  const survey = () => world.during(() => world.perform({ kind: 'survey', id: 'project-0' }));
  await survey();
  const delays = (await world.runs()).map(({ wakeAt }) => wakeAt - MONDAY);
  expect(delays.filter((ms) => ms === 0)).toHaveLength(24);
  expect(Math.max(...delays)).toBeCloseTo((36 * MINUTE) / 540, -1);
  expect(await survey()).toMatchObject({ gkeReads: 0, writes: 0 });
});

test('a cluster that sleeps without nodes has its health recorded once an hour, and at once when it is awake', async () => {
  const world = await metered(1, 1, {
    resize: asleepUntil('10:45'),
    upgrades: [{ id: 'guard', group: 'all' }],
  });
  const minutes = new Set();
  while (world.now < MONDAY + 3.25 * HOUR) {
    await world.runFor(5 * MINUTE);
    const [{ history }] = (
      await new Transaction(world.context.store).scan(healthRecords, { prefix: '' })
    ).values();
    minutes.add((history.at - MONDAY) / MINUTE);
  }
  expect([...minutes]).toEqual([0, 15, 75, 135, 170, 185]);
});

describe('a page of the fleet', () => {
  test.each([
    ['steward status', '/v1/status?pageSize=5&page=2'],
    ['the console', '/'],
  ])('in %s costs the same for a fleet twice as large', async (_, path) => {
    async function costOf(projects) {
      const world = await metered(30 * projects, projects);
      await world.runFor(0);
      let reply;
      const { reads, readBytes, gkeReads } = await world.during(async () => (reply = await world.get(path)));
      return { calls: { reads, gkeReads }, bytes: readBytes + reply.length };
    }
    const [small, large] = [await costOf(2), await costOf(4)];
    expect(large.calls).toEqual(small.calls);
    expect(large.bytes).toBeLessThan(1.05 * small.bytes);
  });

  test('in the console can be turned and searched, by name alone where the fleet is very large', async () => {
    const world = await metered(52, 2);
    await world.runFor(0);
    const shown = async (query) => {
      const page = await world.get(`/?${query}`);
      return [...new Set(page.match(/cluster-\d+/g))];
    };
    expect(await shown('page=2')).toEqual(['cluster-7', 'cluster-9']);
    expect(await shown('q=project-1+awake')).toHaveLength(26);

    await transact(world.context.store, async (records) => {
      const counted = await records.get(clusterCounts, ALL_PROJECTS);
      counted['project-0'].counts[0].clusters = MOST_SEARCHED_BY_STATE;
      records.put(clusterCounts, ALL_PROJECTS, counted);
    });
    let found;
    const { gkeReads } = await world.during(async () => (found = await shown('q=cluster-51')));
    // The other call asks when support for its version ends.
    expect({ found, gkeReads }).toEqual({ found: ['cluster-51'], gkeReads: 2 });
  });

  const IDS = ['acme-dev', 'acme-prod'].flatMap((project) =>
    [1, 2, 3].map((n) => `${project}/us-east1-b/c${n}`),
  );
  const ACCESS = [{ who: ['all@acme.example'] }, { who: ['dev@acme.example'], groups: ['dev'] }];

  /** The second cluster of each project is in `prod`, and the very last one's CA is about to expire. */
  async function sixClusters() {
    const clusters = IDS.map((id) => ({
      id,
      labels: { env: id.endsWith('2') ? 'prod' : 'dev' },
      pools: [{ name: 'apps', nodes: 1 }],
      caExpiresAt: id === IDS[5] ? MONDAY + 20 * DAY : undefined,
    }));
    const parts = () => ({ callers: async ({ who }) => `${who}@acme.example` });
    const world = await simulate({ clusters, policy: { access: ACCESS }, parts });
    const status = async (query, who = 'all') =>
      (await world.call('ops', 'GET', `/v1/status?${query}`, undefined, { who })).body;
    return { world, status };
  }

  test.each([
    ['before any reconciliation', false],
    ['from what was recorded', true],
  ])('is a part of the whole status, with all that needs attention, %s', async (_, isReconciled) => {
    const { world, status } = await sixClusters();
    if (isReconciled) await world.runFor(0);
    for (const [who, total] of [
      ['all', 6],
      ['dev', 4],
    ]) {
      const whole = await status('', who);
      const pages = await Promise.all([1, 2, 3, 4].map((page) => status(`pageSize=2&page=${page}`, who)));
      expect(whole.clusters).toHaveLength(total);
      expect(pages.flatMap(({ clusters }) => clusters)).toEqual(whole.clusters);
      expect(pages[0]).toMatchObject({
        page: { number: 1, size: 2, total },
        attention: [{ cluster: IDS[5] }],
        gaps: [],
      });
    }
  });

  test('leaves out a cluster that has just left the groups of the caller', async () => {
    const { world, status } = await sixClusters();
    await world.runFor(0);
    world.sandbox.cluster(IDS[0]).labels.env = 'prod';
    expect((await status('pageSize=2', 'dev')).clusters.map(({ id }) => id)).toEqual([IDS[2]]);
  });

  test.each([
    ['late', (world, perform) => (world.perform = async (task) => task.id === 'acme-prod' || perform(task))],
    ['partial', (world) => world.sandbox.faults.push({ call: /listOperations/, code: 14, times: Infinity })],
  ])("has a gap while another project's reconciliation is %s", async (_, spoil) => {
    const { world, status } = await sixClusters();
    await world.runFor(0);
    spoil(world, world.perform);
    await world.runFor(16 * MINUTE);
    expect((await status('pageSize=2')).gaps).toEqual([expect.stringContaining('acme-prod')]);
  });
});

test('a hold that cannot be read is named, and the others are still listed', async () => {
  const world = await simulate({ policy: { upgrades: [{ id: 'guard', group: 'dev' }] } });
  await world.ask({ action: 'hold', for: '7d' });
  await world.context.store.commit([
    { collection: 'holds', id: 'a/b/c/', document: { format: 99, body: '{}' } },
  ]);
  expect((await world.get('/v1/holds')).body).toMatchObject({
    holds: [{ cluster: DEV }],
    gaps: [expect.stringContaining('holds/a/b/c/')],
  });
});

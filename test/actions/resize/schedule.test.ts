import { addPool } from '../../../sandbox/fleet.ts';
import { setAutoscaling, setSize } from '../../../sandbox/gke/resize.ts';
import { table } from '../../../sandbox/kube/objects.ts';
import { DAY, HOUR, MINUTE } from '../../../shared/time/duration.ts';
import { interrupt, killEverywhere } from '../../support/crashes.ts';
import { at, DEV, devCluster, simulate } from '../../support/world.ts';

const NIGHTS = { id: 'nights', group: 'dev', pools: ['apps'], uptime: 'Mon-Fri 07:00-19:00 UTC' };
const PEAK = {
  id: 'peak',
  group: 'dev',
  pools: ['apps'],
  during: 'Mon 10:00-12:00 UTC',
  atLeast: { nodesPerZone: 6 },
};
const AUTO = { enabled: true, minNodeCount: 1, maxNodeCount: 5, locationPolicy: 'BALANCED' };
const [NIGHT, MORNING] = [at('2027-01-04T23:00Z'), at('2027-01-05T08:00Z')];
const workloads = [{ name: 'shop/cart', pool: 'apps' }];

/** The rules change only on the half hour, so most tests need few ticks. */
async function fleet({ rules = [NIGHTS], limits, apps, cluster, tickEveryMs = 10 * MINUTE, ...more } = {}) {
  const world = await simulate({
    clusters: [devCluster({ apps, workloads, ...cluster })],
    policy: { resize: rules, limits },
    ...more,
  });
  return Object.assign(world, { tickEveryMs });
}
const autoscaled = (more) => fleet({ apps: { autoscaling: AUTO }, ...more });
const state = (world) => ({ sizes: world.sizes(), autoscaling: world.pool().autoscaling });
/** It leaves out a record that only counts what observe mode would have saved. */
const savedPools = async (world) =>
  (await world.context.store.scan('pools', { prefix: '' })).filter(({ body }) =>
    Object.keys(JSON.parse(body)).some((field) => field !== 'observedMeter'),
  );

/** What a person does with gcloud or Terraform. */
async function byHand(world, { size, autoscaling }) {
  const target = [world.sandbox.world, world.sandbox.cluster(DEV), world.pool()];
  if (size !== undefined) setSize(...target, size);
  else setAutoscaling(...target, autoscaling);
  await world.runFor(10 * MINUTE);
}

describe('sleep and wake', () => {
  test.each([true, false])(
    'an autoscaled pool stays at zero, and comes back as it was (sizes outside limits: %s)',
    async (sizeOutsideLimits) => {
      const world = await autoscaled({ wire: true, switches: { sizeOutsideLimits }, tickEveryMs: HOUR });
      await world.runUntil(NIGHT);
      expect(state(world)).toEqual({ sizes: [0, 0, 0], autoscaling: {} });
      await world.runUntil(MORNING);
      expect(state(world)).toEqual({ sizes: [2, 2, 2], autoscaling: AUTO });
      expect(await savedPools(world)).toEqual([]);
      expect(await world.told()).toEqual([]);
    },
  );

  test('a kill at any point of a night ends in the same pool, with no write sent twice', async () => {
    await killEverywhere(
      () =>
        autoscaled({
          now: at('2027-01-04T18:58Z'),
          tickEveryMs: MINUTE,
          rules: [{ ...NIGHTS, uptime: undefined, downtime: 'Mon 19:00-19:30 UTC' }],
        }),
      async (world) => {
        await world.runUntil(at('2027-01-04T19:29Z'));
        expect(state(world)).toEqual({ sizes: [0, 0, 0], autoscaling: {} });
        await world.runFor(30 * MINUTE);
        expect(state(world)).toEqual({ sizes: [2, 2, 2], autoscaling: AUTO });
        expect(world.writes.length).toEqual(4);
      },
    );
  });

  test('a sleep logs the commands that undo it', async () => {
    const world = await autoscaled();
    await world.runUntil(NIGHT);
    const where = '--project acme-dev --location europe-west1';
    expect(world.logs.find(({ commands }) => commands).commands).toEqual([
      `gcloud container clusters resize dev-eu ${where} --node-pool apps --num-nodes 2 --quiet`,
      `gcloud container node-pools update apps --cluster dev-eu ${where} --enable-autoscaling --min-nodes 1 --max-nodes 5 --location-policy BALANCED`,
    ]);
    const [{ timeline }] = await world.runsOf('sleep');
    const shown = timeline.flatMap(({ commands = [] }) => commands).map(({ words }) => words.join(' '));
    expect(shown).toEqual(world.logs.find(({ commands }) => commands).commands);
  });

  test('a wake-up is done only when the nodes are Ready', async () => {
    const world = await fleet();
    await world.runUntil(NIGHT);
    world.pool().trouble.deadVersion = world.pool().template;
    await world.runUntil(MORNING);
    expect(await world.runsOf('wake')).toMatchObject([{ status: 'waiting', phase: { step: 'awaitNodes' } }]);
    expect({ nodes: world.nodes().length, ready: world.sizes() }).toEqual({ nodes: 6, ready: [0, 0, 0] });
    expect(await world.told()).toHaveLength(1);
  });

  test('a sleep that a spell in observe mode undid is made again the same night', async () => {
    const world = await fleet({ now: NIGHT, tickEveryMs: MINUTE });
    // The sleep's worker dies, so the wake-up comes before the run sees the new mode.
    const crashes = interrupt(
      world,
      (_, what) => what === 'after setNodePoolSize' && crashes.stopped.length === 0,
    );
    await world.runFor(0);
    const { policy } = world;
    world.policy = policy.replace('enforce', 'observe');
    await world.runFor(20 * MINUTE);
    const [sleep, wake] = await world.runs();
    expect(sleep).toMatchObject({ status: 'cancelled', reason: expect.stringContaining(wake.id) });
    expect(world.sizes()).toEqual([2, 2, 2]);
    world.policy = policy;
    await world.runFor(20 * MINUTE);
    expect(world.sizes()).toEqual([0, 0, 0]);
  });

  test('a first tick ninety seconds late still wakes the pool', async () => {
    const world = await fleet();
    await world.runUntil(NIGHT);
    await world.sandbox.advanceTo(at('2027-01-05T07:01:32Z'));
    await world.runFor(5 * MINUTE);
    expect(world.sizes()).toEqual([2, 2, 2]);
  });

  test.each([
    ['uptime', NIGHTS],
    ['downtime', { ...NIGHTS, uptime: undefined, downtime: 'Mon-Sun 19:00-07:00 UTC' }],
  ])('with %s, a holiday is slept through at the sleeping size', async (_, rule) => {
    const world = await fleet({
      rules: [{ ...rule, holidays: ['2027-01-05'], sleepSize: { totalNodes: 2 } }],
    });
    await world.runUntil(MORNING + 4 * HOUR);
    expect(world.sizes()).toEqual([1, 1, 1]);
    await world.runUntil(MORNING + DAY);
    expect(world.sizes()).toEqual([2, 2, 2]);
  });

  test('an uneven pool comes back no smaller in all, unless its limit forbids that', async () => {
    for (const [totalMaxNodeCount, expected] of [
      [9, [2, 2, 2]],
      [4, [1, 1, 1]],
    ]) {
      const world = await fleet({ apps: { nodes: 1, autoscaling: { enabled: true, totalMaxNodeCount } } });
      world.pool().targets['europe-west1-b'] = 2;
      await world.runUntil(MORNING);
      expect(world.sizes()).toEqual(expected);
    }
  });

  test('in observe mode each night is planned once, and nothing changes', async () => {
    const world = await autoscaled({ rules: [{ ...NIGHTS, mode: 'observe' }] });
    await world.runFor(2 * DAY);
    expect(await world.runs()).toMatchObject([{ status: 'planned' }, { status: 'planned' }]);
    expect(world.writes).toMatchObject([]);
  });

  test('a pool that is deleted in its sleep is forgotten', async () => {
    const world = await fleet();
    await world.runUntil(NIGHT);
    world.sandbox.cluster(DEV).pools.pop();
    await world.runFor(10 * MINUTE);
    expect(await savedPools(world)).toEqual([]);
    addPool(world.sandbox.world, world.sandbox.cluster(DEV), { name: 'apps', nodes: 1 });
    await world.runUntil(MORNING);
    expect(world.nodes()).toHaveLength(3);
  });
});

describe('peaks', () => {
  test('on an autoscaled pool, the limits are raised and put back, and shrinking is left to the autoscaler', async () => {
    const world = await autoscaled({ rules: [PEAK], switches: { sizeOutsideLimits: false } });
    await world.runUntil(at('2027-01-04T11:00Z'));
    expect(state(world)).toEqual({
      sizes: [6, 6, 6],
      autoscaling: { ...AUTO, minNodeCount: 6, maxNodeCount: 6 },
    });
    await world.runFor(2 * HOUR);
    expect(state(world)).toEqual({ sizes: [6, 6, 6], autoscaling: AUTO });
  });

  test('a fixed pool is grown and shrunk back, and a larger one is left alone', async () => {
    for (const [nodes, during] of [
      [2, 6],
      [8, 8],
    ]) {
      const world = await fleet({ rules: [PEAK], apps: { nodes } });
      await world.runUntil(at('2027-01-04T11:00Z'));
      expect(world.sizes()[0]).toBe(during);
      await world.runFor(2 * HOUR);
      expect(world.sizes()[0]).toEqual(nodes);
      expect(await savedPools(world)).toEqual([]);
    }
  });

  test('a limit that a person changed during the peak stays, and ours is put back', async () => {
    const world = await autoscaled({ rules: [PEAK] });
    await world.runUntil(at('2027-01-04T11:00Z'));
    await byHand(world, { autoscaling: { ...AUTO, minNodeCount: 6, maxNodeCount: 20 } });
    await world.runFor(2 * HOUR);
    expect(world.pool().autoscaling).toEqual({ ...AUTO, maxNodeCount: 20 });
  });

  test('where rules overlap the larger size wins, and the saved size comes back after them all', async () => {
    const late = { ...PEAK, during: 'Mon 18:00-21:00 UTC', atLeast: { nodesPerZone: 4 } };
    const rules = [
      NIGHTS,
      late,
      { ...NIGHTS, id: 'longer', uptime: 'Mon 07:00-22:00 UTC', sleepSize: { nodesPerZone: 1 } },
    ];
    const world = await fleet({ rules });
    const sizes = [];
    for (const time of ['04T18:30', '04T20:00', '04T21:30', '04T23:00', '05T08:00']) {
      await world.runUntil(at(`2027-01-${time}Z`));
      sizes.push(world.sizes()[0]);
    }
    expect(sizes).toEqual([4, 4, 2, 1, 2]);
  });

  test('limits.sizes bounds what a rule asks for', async () => {
    const limits = { sizes: [{ group: 'dev', min: { nodesPerZone: 1 }, max: { totalNodes: 13 } }] };
    const world = await fleet({ rules: [NIGHTS, PEAK], limits });
    await world.runUntil(at('2027-01-04T11:00Z'));
    expect(world.sizes()).toEqual([4, 4, 4]);
    await world.runUntil(NIGHT);
    expect(world.sizes()).toEqual([1, 1, 1]);
  });
});

describe('requests', () => {
  const wake = { action: 'wake', pool: 'apps' };
  const sleep = { action: 'sleep', pool: 'apps', onHarm: 'proceed' };

  test.each([
    ['a wake for two hours', NIGHT, { ...wake, for: '2h' }, { 1: 2, 3: 0, 9: 2 }],
    ['a wake until the next change', NIGHT, wake, { 1: 2, 7: 2, 9: 2, 21: 0 }],
    ['a wake that outlasts the evening', at('2027-01-04T18:00Z'), { ...wake, for: '3h' }, { 2: 2, 4: 0 }],
    ['a sleep for two hours', MORNING, { ...sleep, for: '2h' }, { 1: 0, 3: 2 }],
    ['a sleep until the next change', MORNING, sleep, { 1: 0, 12: 0, 24: 2 }],
  ])('after %s the schedule resumes by itself', async (_, from, request, sizeAfterHours) => {
    const world = await autoscaled();
    await world.runUntil(from);
    expect((await world.ask(request)).status).toBe('succeeded');
    for (const [hours, size] of Object.entries(sizeAfterHours)) {
      await world.runUntil(from + hours * HOUR);
      expect({ hours, ...state(world) }).toEqual({
        hours,
        sizes: [size, size, size],
        autoscaling: size ? AUTO : {},
      });
    }
  });

  test('with no schedule, a pool sleeps until it is woken', async () => {
    const world = await autoscaled({ rules: [] });
    await world.ask(sleep);
    await world.runFor(3 * DAY);
    expect(world.sizes()).toEqual([0, 0, 0]);
    await world.ask(wake);
    expect(state(world)).toEqual({ sizes: [2, 2, 2], autoscaling: AUTO });
    await world.runFor(10 * MINUTE);
    expect(await savedPools(world)).toEqual([]);
  });

  test.each([5, 40, 70])('a wake %d seconds into a sleep supersedes it', async (seconds) => {
    const world = await autoscaled({ rules: [] });
    const first = await world.start(sleep);
    await world.runFor(seconds * 1000);
    expect((await world.ask(wake)).status).toBe('succeeded');
    await world.runFor(HOUR);
    expect(state(world)).toEqual({ sizes: [2, 2, 2], autoscaling: AUTO });
    expect((await world.run(first)).status).toEqual('cancelled');
  });

  test('a scheduled sleep that is cancelled is undone for the night', async () => {
    const world = await autoscaled();
    await world.runUntil(at('2027-01-04T19:00:40Z'));
    await world.post(`/v1/runs/${(await world.runs())[0].id}/cancel`);
    await world.runUntil(NIGHT);
    expect(state(world)).toEqual({ sizes: [2, 2, 2], autoscaling: AUTO });
    await world.runUntil(NIGHT + DAY);
    expect(world.sizes()).toEqual([0, 0, 0]);
  });

  test('a scheduled wake-up that is cancelled starts again', async () => {
    const world = await autoscaled();
    await world.runUntil(at('2027-01-05T07:00:10Z'));
    await world.post(`/v1/runs/${(await world.runsOf('wake'))[0].id}/cancel`);
    await world.runUntil(MORNING);
    expect(state(world)).toEqual({ sizes: [2, 2, 2], autoscaling: AUTO });
  });
});

describe("faults and other people's changes", () => {
  test.each([true, false])(
    'a half-failed wake and then a sleep (the target is kept: %s)',
    async (failedResizeKeepsTarget) => {
      const world = await autoscaled({ switches: { failedResizeKeepsTarget } });
      await world.runUntil(NIGHT);
      world.pool().trouble.growth = 'stockout';
      await world.runUntil(MORNING + 8 * HOUR);
      expect(world.sizes()).toEqual([2, 2, 0]);
      // Each wait is told once in those hours: the slow resize, its failure, and then the nodes that are missing.
      const missingNodes = failedResizeKeepsTarget ? [expect.stringContaining('4 of 6')] : [];
      expect(await world.told()).toEqual([
        expect.stringMatching(/apps.*operation-/),
        expect.stringContaining('does not have enough resources'),
        ...missingNodes,
      ]);
      await world.runUntil(NIGHT + DAY);
      expect(world.sizes()).toEqual([0, 0, 0]);
      world.pool().trouble = {};
      await world.runUntil(MORNING + DAY);
      expect(state(world)).toEqual({ sizes: [2, 2, 2], autoscaling: AUTO });
    },
  );

  test.each([
    ['an autoscaled', AUTO, [3, 3, 3]],
    ['a fixed', undefined, [2, 2, 2]],
  ])('%s pool gets back the zone that a half-failed peak left empty', async (_, autoscaling, sizes) => {
    const peak = { ...PEAK, during: 'Tue 06:00-07:00 UTC', atLeast: { nodesPerZone: 3 } };
    const world = await fleet({
      rules: [NIGHTS, peak],
      apps: { autoscaling },
      switches: { failedResizeKeepsTarget: false },
    });
    await world.runUntil(NIGHT);
    world.pool().trouble.growth = 'stockout';
    await world.runUntil(MORNING);
    expect(world.sizes()[2]).toBe(0);
    world.pool().trouble = {};
    await world.runFor(3 * HOUR);
    expect(state(world)).toEqual({ sizes, autoscaling: autoscaling ?? {} });
  });

  test('a wake-up that shrinks one zone and grows another is done only when the new nodes are Ready', async () => {
    const peak = { ...PEAK, during: 'Tue 02:00-04:00 UTC', atLeast: { nodesPerZone: 2 } };
    const world = await fleet({ rules: [NIGHTS, peak], switches: { failedResizeKeepsTarget: false } });
    await world.runUntil(NIGHT);
    world.pool().trouble.growth = 'stockout';
    await world.ask({ action: 'resize', pool: 'apps', nodesPerZone: 4 });
    expect(world.sizes()).toEqual([4, 4, 0]);
    world.pool().trouble = { deadVersion: world.pool().template };
    await world.runUntil(at('2027-01-05T03:00Z'));
    expect({ nodes: world.nodes().length, ready: world.sizes() }).toEqual({ nodes: 6, ready: [2, 2, 0] });
    expect(await world.runsOf('wake')).toMatchObject([{ status: 'waiting' }]);
  });

  test.each([
    ['a wake-up', 'acme-dev/europe-west1-b/dev', NIGHTS, '05T06:50', [2]],
    ['a wake-up in three zones', DEV, NIGHTS, '05T06:50', [7, 7, 7]],
    ['a peak', 'acme-dev/europe-west1-b/dev', PEAK, '04T09:50', [6]],
    [
      'an autoscaled peak',
      'acme-dev/europe-west1-b/dev',
      PEAK,
      '04T09:50',
      [6],
      { ...AUTO, maxNodeCount: 9 },
    ],
  ])(
    "%s is not lost to a person's resize that GKE fails",
    async (...[, id, rule, time, sizes, autoscaling]) => {
      const world = await fleet({
        rules: [rule],
        apps: { autoscaling },
        cluster: { id },
        switches: { failedResizeKeepsTarget: false },
      });
      const cluster = world.sandbox.cluster(id);
      const pool = cluster.pools.find(({ name }) => name === 'apps');
      await world.runUntil(at(`2027-01-${time}Z`));
      pool.trouble.growth = 'stockout';
      setSize(world.sandbox.world, cluster, pool, 7);
      await world.runFor(40 * MINUTE);
      pool.trouble = {};
      await world.runFor(HOUR);
      expect(Object.values(pool.targets)).toEqual(sizes);
    },
  );

  test('a wake-up with no quota keeps trying, and tells a person once', async () => {
    const world = await autoscaled();
    await world.runUntil(NIGHT);
    world.pool().trouble.growth = 'quota';
    await world.runUntil(MORNING + 4 * HOUR);
    world.pool().trouble = {};
    await world.runFor(20 * MINUTE);
    expect(state(world)).toEqual({ sizes: [2, 2, 2], autoscaling: AUTO });
    expect(await world.told()).toEqual([expect.stringContaining('Insufficient regional quota')]);
    expect(await world.runsOf('wake')).toMatchObject([{ status: 'succeeded' }]);
  });

  test.each([
    ['new limits', { autoscaling: { ...AUTO, maxNodeCount: 9 } }, [2, { ...AUTO, maxNodeCount: 9 }]],
    ['the old limits', { autoscaling: AUTO }, [2, AUTO]],
    ['a smaller size', { size: 1 }, [1, AUTO]],
    ['a larger size', { size: 4 }, [4, AUTO]],
  ])(
    'an apply during sleep that sets %s is reported, and not fought',
    async (_, change, [size, autoscaling]) => {
      const world = await autoscaled({ cluster: { workloads: [] } });
      await world.runUntil(NIGHT);
      const before = world.writes.length;
      await byHand(world, change);
      await world.runFor(HOUR);
      expect(world.writes).toHaveLength(before);
      await world.runUntil(MORNING);
      expect(state(world)).toEqual({ sizes: [size, size, size], autoscaling });
      const [wake] = await world.runsOf('wake');
      const theirs = change.size ? `${size} per zone` : String(autoscaling.maxNodeCount);
      expect(await world.messages()).toMatchObject([
        { urgency: 'info', run: wake.id, text: expect.stringContaining(theirs) },
      ]);
    },
  );

  test('a resize by a person just before our own write is what comes back', async () => {
    const world = await fleet();
    await world.runUntil(at('2027-01-04T18:59:59Z'));
    await byHand(world, { size: 4 });
    await world.runUntil(MORNING);
    expect(world.sizes()).toEqual([4, 4, 4]);
  });

  test.each([
    ['resize', {}, 'before setNodePoolSize', MORNING],
    ['resize under the autoscaler', AUTO, 'before setNodePoolSize', MORNING],
    ['autoscaling change', AUTO, 'before setNodePoolAutoscaling', MORNING],
    ['resize just before the next sleep', {}, 'before setNodePoolSize', at('2027-01-05T18:57Z')],
  ])("a stale worker's late %s is made up for", async (_, autoscaling, point, landsAt) => {
    const world = await fleet({ apps: { autoscaling }, now: at('2027-01-04T18:00Z'), tickEveryMs: MINUTE });
    const crashes = interrupt(world, (_, what) => what === point && crashes.stopped.length === 0);
    await world.runUntil(landsAt);
    expect(state(world)).toEqual({ sizes: [2, 2, 2], autoscaling });
    await crashes.resume();
    await world.runFor(MINUTE);
    expect(state(world)).not.toEqual({ sizes: [2, 2, 2], autoscaling });
    await world.runUntil(landsAt === MORNING ? MORNING + 20 * MINUTE : MORNING + DAY);
    expect(state(world)).toEqual({ sizes: [2, 2, 2], autoscaling });
  });

  test('a person who sets zero by day is not taken for a late write', async () => {
    const world = await fleet();
    await world.runUntil(MORNING);
    await byHand(world, { size: 0 });
    await world.runFor(HOUR);
    expect(world.sizes()).toEqual([0, 0, 0]);
  });
});

describe('no pool stays asleep once steward may no longer change it', () => {
  test.each([
    ['its rule is removed', (world) => world.setPolicy({})],
    ['its rule stops matching', (world) => world.setPolicy({ resize: [{ ...NIGHTS, pools: ['other'] }] })],
    ['its cluster leaves every group', (world) => (world.sandbox.cluster(DEV).labels = {})],
    [
      'its project leaves the policy',
      (world) => world.setPolicy({ resize: [NIGHTS], projects: ['acme-prod'] }),
    ],
    ['the mode goes back to observe', (world) => world.setPolicy({ resize: [NIGHTS], mode: 'observe' })],
  ])('a pool is woken when %s', async (_, change) => {
    const world = await autoscaled();
    await world.runUntil(NIGHT);
    change(world);
    await world.runFor(20 * MINUTE);
    expect(state(world)).toEqual({ sizes: [2, 2, 2], autoscaling: AUTO });
    expect(await savedPools(world)).toEqual([]);
  });

  test('also one that was put to sleep on request', async () => {
    const world = await autoscaled({ rules: [] });
    await world.ask({ action: 'sleep', pool: 'apps', onHarm: 'proceed' });
    world.setPolicy({ mode: 'observe' });
    await world.runFor(20 * MINUTE);
    expect(state(world)).toEqual({ sizes: [2, 2, 2], autoscaling: AUTO });
  });
});

describe('limits hold back disruption, never the return of capacity', () => {
  test('a sleep waits for the end of a freeze, and a wake-up goes ahead in one', async () => {
    const world = await fleet({
      limits: { freezes: [{ during: 'Mon 18:00-22:00 UTC, Tue 05:00-09:00 UTC', reason: 'release' }] },
    });
    await world.runUntil(at('2027-01-04T21:59Z'));
    expect(await world.runs()).toMatchObject([{ status: 'waiting', reasonCodes: ['frozen'] }]);
    await world.runUntil(NIGHT);
    expect(world.sizes()).toEqual([0, 0, 0]);
    await world.runUntil(MORNING);
    expect(world.sizes()).toEqual([2, 2, 2]);
    expect(await world.told()).toEqual([]);
  });

  test('in a pause, a pool wakes but does not sleep until it is over', async () => {
    const world = await fleet();
    await world.runUntil(NIGHT);
    await world.post('/v1/pause', { reason: 'Incident.' });
    await world.runUntil(NIGHT + DAY);
    expect(world.sizes()).toEqual([2, 2, 2]);
    const { id, ...sleep } = (await world.runs()).at(-1);
    expect(sleep).toMatchObject({ status: 'waiting', reasonCodes: ['paused'] });
    await world.post('/v1/resume');
    await world.runFor(15 * MINUTE);
    expect(world.sizes()).toEqual([0, 0, 0]);
    expect((await world.run(id)).reasonCodes).toEqual([]);
  });

  test('a sleep that was frozen all night does not happen in the morning', async () => {
    const world = await fleet({ limits: { freezes: [{ during: 'Mon 18:00-08:00 UTC' }] } });
    await world.runUntil(MORNING + HOUR);
    expect(await world.runs()).toMatchObject([{ status: 'cancelled' }]);
    expect(world.writes).toMatchObject([]);
  });

  test.each(['perCluster', 'fleet'])(
    'with concurrency.%s used up, a sleep waits and a wake-up does not',
    async (limit) => {
      const pools = ['system', 'apps', 'batch'].map((name) => ({ name, nodes: 2 }));
      const world = await fleet({ limits: { concurrency: { [limit]: 1 } }, cluster: { pools } });
      await world.runUntil(NIGHT);
      world.pool('system').trouble.hangs = true;
      const sleep = (pool) => world.start({ action: 'sleep', pool, onHarm: 'proceed' });
      await sleep('system');
      await world.runFor(MINUTE);
      const second = await sleep('batch');
      await world.runUntil(MORNING);
      expect(world.sizes()).toEqual([2, 2, 2]);
      expect(world.sizes('batch')).toEqual([2, 2, 2]);
      expect(await world.run(second)).toMatchObject({ status: 'waiting', reasonCodes: ['concurrency'] });
      world.pool('system').trouble = {};
      expect((await world.finish(second)).status).toBe('succeeded');
    },
  );
});

describe('requests and rules that cross', () => {
  const sleep = { action: 'sleep', pool: 'apps', onHarm: 'proceed' };

  test('a sleep that a resize superseded does not come back', async () => {
    const world = await autoscaled({ rules: [] });
    await world.start(sleep);
    await world.runFor(10_000);
    await world.ask({ action: 'resize', pool: 'apps', nodesPerZone: 3 });
    await world.runFor(DAY);
    expect(state(world)).toEqual({ sizes: [3, 3, 3], autoscaling: AUTO });
  });

  describe("a schedule's run that a request supersedes", () => {
    const resize = { action: 'resize', pool: 'apps', nodesPerZone: 3, onHarm: 'proceed' };

    /** GKE turns the schedule's write away for now, so the request stops that run, and is still queued behind it. */
    async function supersededAt(time, rule, request) {
      const world = await fleet({ rules: [rule] });
      await world.runUntil(at(time) - MINUTE);
      world.sandbox.faults.push({ call: /setNodePoolSize/, code: 14 });
      await world.runFor(2 * MINUTE);
      const id = await world.start(request);
      await world.runFor(1000);
      return { world, id };
    }

    test.each([
      ['a peak', '2027-01-04T10:00Z', resize, 6],
      ['the end of a peak', '2027-01-04T12:00Z', sleep, 2],
    ])('starts again if the request is cancelled: %s', async (_, time, request, size) => {
      const { world, id } = await supersededAt(time, PEAK, request);
      await world.post(`/v1/runs/${id}/cancel`);
      world.sandbox.faults.length = 0;
      await world.runFor(HOUR);
      expect(world.sizes()).toEqual([size, size, size]);
    });

    test('does not supersede a second request in its turn', async () => {
      const { world, id } = await supersededAt('2027-01-04T10:00Z', PEAK, resize);
      await world.post('/v1/pause', { reason: 'Incident.' });
      await world.post(`/v1/runs/${id}/cancel`);
      await world.start({ ...resize, nodesPerZone: 1 });
      world.sandbox.faults.length = 0;
      await world.runFor(30 * MINUTE);
      await world.post('/v1/resume');
      await world.runFor(30 * MINUTE);
      expect(world.sizes()).toEqual([1, 1, 1]);
    });

    test.each([
      ['a peak', '2027-01-04T10:00Z', PEAK],
      ['a sleep', '2027-01-04T19:00Z', NIGHTS],
    ])('leaves the size that the request set: %s', async (_, time, rule) => {
      const { world } = await supersededAt(time, rule, resize);
      world.sandbox.faults.length = 0;
      await world.runFor(HOUR);
      expect(world.sizes()).toEqual([3, 3, 3]);
    });
  });

  test('a rule that is taken out and put back applies again at once', async () => {
    const world = await fleet({ rules: [PEAK] });
    await world.runUntil(at('2027-01-04T10:20Z'));
    const { policy } = world;
    world.setPolicy({});
    await world.runFor(20 * MINUTE);
    expect(world.sizes()).toEqual([2, 2, 2]);
    world.policy = policy;
    await world.runFor(20 * MINUTE);
    expect(world.sizes()).toEqual([6, 6, 6]);
  });

  test('a sleep with no end yields to a schedule that comes later', async () => {
    const world = await fleet({ rules: [] });
    await world.ask(sleep);
    world.setPolicy({ resize: [NIGHTS] });
    await world.runUntil(MORNING);
    expect(world.sizes()).toEqual([2, 2, 2]);
  });

  test("a resize in the night keeps to the autoscaler's saved limits", async () => {
    const world = await autoscaled();
    await world.runUntil(NIGHT);
    expect(await world.ask({ action: 'resize', pool: 'apps', nodesPerZone: 20 })).toMatchObject({
      status: 'refused',
      reasonCodes: ['impossible'],
    });
  });

  test("when a sleep after a peak fails, the shrink back has the peak's onHarm and does not loop", async () => {
    const cluster = {
      workloads: [{ name: 'a/db', pool: 'apps', replicas: 18, budget: { maxUnavailable: 0 } }],
    };
    const world = await fleet({ rules: [NIGHTS, { ...PEAK, during: 'Mon 17:00-19:00 UTC' }], cluster });
    await world.runUntil(at('2027-01-04T18:00Z'));
    world.sandbox.faults.push({ call: /setNodePoolSize/, code: 7 });
    // They spread over the peak's nodes.
    for (const pod of Object.values(table(world.sandbox.cluster(DEV), 'pods'))) delete pod.spec.nodeName;
    await world.runUntil(NIGHT);
    const endings = (await world.runs()).map(({ action, status }) => `${action} ${status}`);
    expect(endings).toEqual(['resize succeeded', 'sleep failed', 'wake succeeded', 'resize refused']);
    expect(world.sizes()).toEqual([6, 6, 6]);
  });

  test('a cancelled restore after a small peak before dawn starts again', async () => {
    const dawn = { ...PEAK, during: 'Tue 05:00-07:00 UTC', atLeast: { nodesPerZone: 1 } };
    const world = await fleet({ rules: [NIGHTS, dawn] });
    await world.runUntil(at('2027-01-05T06:59Z'));
    world.sandbox.faults.push({ call: /setNodePoolSize/, code: 8 });
    await world.runFor(MINUTE);
    await world.post(`/v1/runs/${(await world.runs()).at(-1).id}/cancel`);
    await world.runUntil(MORNING);
    expect(world.sizes()).toEqual([2, 2, 2]);
  });

  test.each([
    [
      'a peak does not grow it past its limit',
      8,
      { enabled: true, totalMaxNodeCount: 12 },
      { ...PEAK, atLeast: { nodesPerZone: 3 } },
    ],
    ['a sleep does not grow it', 1, {}, { ...NIGHTS, uptime: 'never', sleepSize: { nodesPerZone: 1 } }],
  ])('when a pool is uneven, %s', async (_, largest, autoscaling, rule) => {
    const world = await fleet({ rules: [rule], apps: { nodes: 0, autoscaling }, cluster: { workloads: [] } });
    world.pool().targets['europe-west1-b'] = largest;
    await world.runUntil(at('2027-01-04T11:00Z'));
    expect(Object.values(world.pool().targets)).toEqual([largest, 0, 0]);
    expect(world.sent('setNodePoolSize')).toEqual([]);
  });
});

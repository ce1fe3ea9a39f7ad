import { Random } from '../../../chaos/random.ts';
import { DAY, HOUR, MINUTE } from '../../../shared/time/duration.ts';
import { iso } from '../../../shared/time/instant.ts';
import { THOROUGH } from '../../support/system.ts';
import { at, DEV, devCluster, simulate } from '../../support/world.ts';

const AUTO = { enabled: true, minNodeCount: 1, maxNodeCount: 8 };
const TERRAFORM = { env: 'dev', 'goog-terraform-provisioned': 'true' };
const rule = (id, more) => ({ id, group: 'dev', pools: ['apps'], ...more });
const AFTERNOONS = rule('afternoons', { uptime: 'Mon-Fri 14:00-20:00 UTC' });
const ONE_DAY = rule('sale', {
  during: '2027-01-05T00:00Z - 2027-01-06T00:00Z',
  atLeast: { nodesPerZone: 8 },
});

const fleet = (policy, cluster) => simulate({ clusters: [devCluster(cluster)], policy });
const planOf = async (world, length = '1d') => (await world.get(`/v1/plan?for=${length}`)).body;
const change = (time, action, nodes, more) => ({ at: `2027-${time}:00Z`, action, nodes, ...more });

describe('what is due at once', () => {
  test.each([
    ['before its run has started', undefined],
    ['as its run starts', 0],
  ])('a sleep is shown %s', async (_, elapsed) => {
    const world = await fleet({ resize: [AFTERNOONS] }, { apps: { autoscaling: AUTO } });
    if (elapsed !== undefined) await world.runFor(elapsed);
    expect(await planOf(world)).toMatchObject({
      changes: [
        change('01-04T08:00', 'sleep', 0),
        change('01-04T14:00', 'wake', 6),
        change('01-04T20:00', 'sleep', 0),
      ],
      nodeHoursSaved: 18 * 6,
    });
  });

  test('a peak is shown as its run starts', async () => {
    const resize = [{ ...ONE_DAY, during: 'Mon 06:00-10:00 UTC' }];
    const world = await fleet({ resize }, { apps: { autoscaling: AUTO } });
    await world.runFor(0);
    expect(await planOf(world)).toMatchObject({
      changes: [change('01-04T08:00', 'resize', 24), change('01-04T10:00', 'resize', 6)],
      nodeHoursSaved: -2 * 18,
    });
  });

  test('a pool whose rule goes back to observe really wakes, and would then sleep', async () => {
    const world = await fleet({ resize: [AFTERNOONS] });
    await world.runFor(HOUR);
    world.setPolicy({ resize: [{ ...AFTERNOONS, mode: 'observe' }] });
    expect((await planOf(world, '6h')).changes).toMatchObject([
      change('01-04T09:00', 'wake', 6, { enforced: true }),
      change('01-04T09:00', 'sleep', 0, { enforced: false }),
      change('01-04T14:00', 'wake', 6, { enforced: false }),
    ]);
  });

  test('a sleep that was refused for its impact is not shown again before the next one', async () => {
    const workloads = [{ name: 'shop/cart', pool: 'apps' }];
    const world = await fleet({ resize: [{ ...AFTERNOONS, onHarm: 'refuse' }] }, { workloads });
    await world.runFor(HOUR);
    expect(await world.runs()).toMatchObject([{ status: 'refused' }]);
    expect((await planOf(world, '12h')).changes).toMatchObject([change('01-04T20:00', 'sleep', 0)]);
  });

  test('a peak that was cancelled is not shown as due', async () => {
    const resize = [{ ...ONE_DAY, during: 'Mon 06:00-12:00 UTC' }];
    const world = await fleet({ resize }, { apps: { autoscaling: AUTO } });
    await world.runFor(0);
    const [{ id }] = await world.runs();
    await world.post(`/v1/runs/${id}/cancel`);
    await world.runFor(HOUR);
    expect((await planOf(world)).changes).toMatchObject([change('01-04T12:00', 'resize', 6)]);
    await world.runFor(2 * HOUR);
    expect(world.sizes()).toEqual([2, 2, 2]);
  });

  test("the console's week draws a sleep that has just begun", async () => {
    const world = await fleet(
      { resize: [rule('off', { uptime: 'never' })] },
      { apps: { autoscaling: AUTO } },
    );
    await world.runFor(0);
    const { body } = await world.get(`/clusters/${DEV}`);
    const bars = [...body.matchAll(/class="planned"[^>]*width="([\d.]+)%"[^>]*>\s*<title>(\d+)/g)];
    const drawn = bars.filter(([, width]) => Number(width) > 0).map(([, , nodes]) => Number(nodes));
    expect(drawn).toEqual([3, 0]);
  });
});

describe('what ends', () => {
  test.each(['enforce', 'observe'])('a one-day peak on an autoscaled pool, in %s mode', async (mode) => {
    const world = await fleet({ mode, resize: [ONE_DAY] }, { apps: { autoscaling: AUTO } });
    const both = { rule: 'sale', enforced: mode === 'enforce' };
    expect(await planOf(world, '30d')).toMatchObject({
      changes: [change('01-05T00:00', 'resize', 24, both), change('01-06T00:00', 'resize', 6, both)],
      nodeHoursSaved: -432,
    });
  });

  test('a long uptime that hides a daily one', async () => {
    const resize = [
      rule('days', { uptime: '08:00-18:00 UTC' }),
      rule('launch', { uptime: 'until 2027-02-01' }),
    ];
    const { changes } = await planOf(await fleet({ resize }), '30d');
    expect(changes[0]).toMatchObject(change('02-01T00:00', 'sleep', 0));
  });

  test('an uptime whose first break is over two months off', async () => {
    const resize = [rule('open', { uptime: 'Mon-Sun 00:00-24:00 UTC', holidays: ['2027-03-26'] })];
    expect((await planOf(await fleet({ resize }), '90d')).changes).toMatchObject([
      change('03-26T00:00', 'sleep', 0),
      change('03-27T00:00', 'wake', 6),
    ]);
  });
});

test('under Terraform it shows each refusal once, and no sleep', async () => {
  const jobs = [{ id: 'lunch', group: 'dev', cron: '0 12 * * *', run: { action: 'sleep', pool: 'system' } }];
  const world = await fleet({ resize: [AFTERNOONS], jobs }, { labels: TERRAFORM });
  const reason = expect.stringContaining('ignore_changes');
  expect(await planOf(world, '7d')).toMatchObject({
    changes: [],
    nodeHoursSaved: 0,
    refusals: [
      { at: '2027-01-04T08:00:00Z', action: 'sleep', pool: 'apps', rule: 'afternoons', reason },
      { at: '2027-01-04T12:00:00Z', action: 'sleep', pool: 'system', rule: 'lunch', reason },
    ],
  });
  const [{ pools }] = (await world.get('/v1/status')).body.clusters;
  expect(pools.map(({ next }) => next)).toEqual([undefined, undefined]);
});

describe('against the engine', () => {
  const START = at('2027-01-04T08:00Z');
  const times = (random, least, most, make) =>
    Array.from({ length: random.int(least, most) }, (_, i) => make(i));

  // Spans open and close on even hours, and jobs run on odd ones, so that no two runs race.
  function someSpan(random) {
    if (random.chance(0.3)) {
      const from = START + 2 * HOUR * random.int(-3, 12);
      return `${iso(from)} - ${iso(from + 2 * HOUR * random.int(1, 8))}`;
    }
    const opens = 2 * random.int(0, 11);
    const closes = (opens + 2 * random.int(1, 9)) % 24;
    return `${random.pick(['Mon-Fri', 'Mon', 'Tue-Wed'])} ${opens}:00-${closes}:00 UTC`;
  }

  function someRule(random, id) {
    const kind = random.pick(['uptime', 'downtime', 'during', 'during']);
    const size =
      kind === 'during'
        ? { atLeast: { nodesPerZone: random.int(1, 5) } }
        : { sleepSize: { nodesPerZone: random.pick([0, 0, 1, 3]) } };
    return rule(id, { [kind]: someSpan(random), ...size, ...(random.chance(0.15) && { mode: 'observe' }) });
  }

  function someRequest(random) {
    const lasting = random.chance(0.5) && { for: `${2 * random.int(1, 4)}h` };
    return random.pick([
      { action: 'sleep', pool: 'apps', ...lasting },
      { action: 'wake', pool: 'apps', ...lasting },
      { action: 'resize', pool: 'apps', nodesPerZone: random.int(1, 4) },
    ]);
  }

  function somePolicy(random, terraformIgnoresSize) {
    // Each job has an hour of its own.
    const cron = (i) => `0 ${4 * random.int(0, 5) + 2 * i + 1} * * *`;
    return {
      groups: { dev: { labels: { env: 'dev' }, terraformIgnoresSize } },
      resize: times(random, 0, 3, (i) => someRule(random, `rule-${i}`)),
      jobs: times(random, -1, 2, (i) => ({
        id: `job-${i}`,
        group: 'dev',
        cron: cron(i),
        run: someRequest(random),
      })),
      limits: {
        freezes: times(random, -1, 1, () => ({ during: someSpan(random) })),
        sizes: times(random, -2, 1, () => ({
          group: 'dev',
          min: { nodesPerZone: 1 },
          max: { nodesPerZone: 4 },
        })),
      },
    };
  }

  // In 269 the plan is made while a run ends a peak. In 495 a wake-up leaves a peak's nodes behind.
  const seeds = THOROUGH ? [...Array(600).keys()] : [...Array(10).keys(), 269, 495];
  test.each(seeds)(
    'seed %i: the pool has the forecast size in every hour of a day and a half',
    async (seed) => {
      const random = new Random(seed);
      const autoscaling = random.pick([
        {},
        {},
        AUTO,
        { enabled: true, totalMinNodeCount: 3, totalMaxNodeCount: 12 },
      ]);
      const world = await fleet(somePolicy(random, true), { labels: TERRAFORM, apps: { autoscaling } });
      world.tickEveryMs = 10 * MINUTE;
      world.sandbox.world.scalesDown = true;
      const size = () => Object.values(world.pool().targets).reduce((sum, n) => sum + n);
      const playHours = async (hours) => {
        const sizes = [];
        for (let hour = 0; hour < hours; hour++) {
          await world.runFor(40 * MINUTE);
          sizes.push(size());
          await world.runFor(20 * MINUTE);
        }
        return sizes;
      };

      // The forecast is made on the hour, with that hour's runs just begun, and often under a policy that is new.
      await playHours(2 * random.int(0, 5));
      if (random.chance(0.5)) {
        await playHours(2);
        world.setPolicy(somePolicy(random, random.chance(0.7)));
      }
      const plan = await planOf(world, '36h');
      const from = world.now;
      const real = plan.changes.filter(({ enforced }) => enforced);
      const sizeNow = size();
      const sizeAt = (time) => real.findLast((each) => at(each.at) <= time)?.nodes ?? sizeNow;
      const foreseen = Array.from({ length: 36 }, (_, hour) => sizeAt(from + hour * HOUR + 40 * MINUTE));

      const sizes = await playHours(1.5 * (DAY / HOUR));
      expect({ policy: world.policy, sizes: foreseen.join(' ') }).toEqual({
        policy: world.policy,
        sizes: sizes.join(' '),
      });
      if (real.length < plan.changes.length) return;
      const own = plan.pools[0]?.ownNodes ?? sizeNow;
      // A wake-up never shrinks a pool. What it leaves above the pool's own size is no cost, unless a job asked for it.
      const counted = sizes.map((nodes, hour) => {
        const past = real.filter((each) => at(each.at) <= from + hour * HOUR + 40 * MINUTE);
        const wasAskedFor = past.some(({ action, rule }) => action === 'resize' && rule?.startsWith('job'));
        const isWoken = past.at(-1)?.action === 'wake' && past.at(-1).state === 'awake';
        return isWoken && !wasAskedFor ? Math.min(nodes, own) : nodes;
      });
      expect(plan.nodeHoursSaved).toBe(counted.reduce((sum, nodes) => sum + own - nodes, 0));
    },
  );
});

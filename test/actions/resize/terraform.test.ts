import { starterPolicy } from '../../../cli/fleet/starter.ts';
import { DAY, HOUR, MINUTE } from '../../../shared/time/duration.ts';
import { at, commandOf, DEV, devCluster, notificationOf, pushOf, simulate } from '../../support/world.ts';

const LABEL = 'goog-terraform-provisioned';
const BLOCK = 'lifecycle { ignore_changes = [initial_node_count, node_count, autoscaling] }';
const AUTO = { enabled: true, minNodeCount: 1, maxNodeCount: 5 };
const NIGHTS = { id: 'nights', group: 'dev', pools: ['apps'], uptime: 'Mon-Fri 07:00-19:00 UTC' };
const NIGHT = at('2027-01-04T23:00Z');
const REFUSED = { status: 'refused', reasonCodes: ['terraform'] };

const peak = (during, nodesPerZone = 4) => ({
  id: `peak-${nodesPerZone}`,
  group: 'dev',
  pools: ['apps'],
  during,
  atLeast: { nodesPerZone },
});
const allowing = (policy) => ({
  ...policy,
  groups: { dev: { labels: { env: 'dev' }, terraformIgnoresSize: true } },
});

async function underTerraform(policy, { apps, ...more } = {}) {
  const clusters = [devCluster({ apps, labels: { env: 'dev', [LABEL]: 'true' } })];
  const world = await simulate({ clusters, policy, ...more });
  world.tickEveryMs = 5 * MINUTE;
  return world;
}

const poolState = (world) => ({ sizes: world.sizes(), autoscaling: world.pool().autoscaling });
/** A record that only notes a peak's leftover nodes for reports has nothing to put back. */
async function savedPools(world) {
  const records = await world.context.store.scan('pools', { prefix: '' });
  return records.filter(({ body }) => Object.keys(JSON.parse(body)).some((field) => field !== 'surplus'));
}

describe('a pool that Terraform manages', () => {
  test.each([
    { action: 'resize', nodesPerZone: 3 },
    { action: 'resize', nodesPerZone: 1, onHarm: 'proceed' },
    { action: 'sleep' },
    { action: 'sleep', dryRun: true },
  ])('is not resized on request: %j', async (request) => {
    for (const mode of ['enforce', 'observe']) {
      const world = await underTerraform({ mode });
      expect(await world.ask({ pool: 'apps', ...request })).toMatchObject(REFUSED);
      expect({ writes: world.writes, saved: await savedPools(world) }).toEqual({ writes: [], saved: [] });
    }
  });

  test('is not resized by a job, a reaction or a Pub/Sub command', async () => {
    const run = { action: 'resize', pool: 'apps', nodesPerZone: 3 };
    const world = await underTerraform({
      jobs: [{ id: 'grow', group: 'dev', cron: '30 8 * * *', run }],
      reactions: [{ id: 'room', group: 'dev', when: { type: 'SecurityBulletinEvent' }, run }],
    });
    await world.runFor(HOUR);
    await world.call('commands', 'POST', '/', commandOf({ ...run, cluster: DEV }));
    const bulletin = notificationOf('SecurityBulletinEvent', { bulletinId: 'GCP-2027-001' }, world);
    await world.call('notifications', 'POST', '/', pushOf(bulletin));
    await world.runFor(HOUR);
    const runs = await world.runsOf('resize');
    expect(runs.map(({ cause }) => cause.trigger).sort()).toEqual(['command', 'job', 'reaction']);
    expect({ runs, writes: world.writes }).toMatchObject({ runs: [REFUSED, REFUSED, REFUSED], writes: [] });
  });

  test.each([
    ['a sleep', { resize: [NIGHTS] }],
    ['a peak', { resize: [peak('10:00-12:00 UTC')] }],
    ['a sleep in observe mode', { resize: [NIGHTS], mode: 'observe' }],
  ])('has %s refused, and a person is told once in three days', async (_, policy) => {
    const world = await underTerraform(policy);
    await world.runFor(3 * DAY);
    expect({ runs: await world.runs(), told: await world.told(), writes: world.writes }).toMatchObject({
      runs: [REFUSED],
      told: [expect.stringContaining(BLOCK)],
      writes: [],
    });
  });

  test('is told the path of its own block, in case it is defined inside its cluster', async () => {
    const world = await underTerraform({});
    const { reason } = await world.ask({ action: 'sleep', pool: 'apps' });
    expect(reason).toContain('node_pool[1].initial_node_count');
  });

  test('sleeps the same night once any group of its cluster allows it', async () => {
    const world = await underTerraform({ resize: [NIGHTS] }, { now: NIGHT });
    const groups = (names) => ({
      dev: { labels: { env: 'dev' } },
      checked: { names, terraformIgnoresSize: true },
    });
    world.setPolicy({ resize: [NIGHTS], groups: groups(['other']) });
    await world.runFor(HOUR);
    expect(world.sizes()).toEqual([2, 2, 2]);
    world.setPolicy({ resize: [NIGHTS], groups: groups(['dev-eu']) });
    await world.runFor(HOUR);
    expect(world.sizes()).toEqual([0, 0, 0]);
  });
});

describe('when the permission is taken back', () => {
  /** Lets the rules work until a time, and then takes `terraformIgnoresSize` out of the policy. */
  async function revokedAt(time, resize, more) {
    const world = await underTerraform(allowing({ resize }), more);
    await world.runUntil(time);
    world.setPolicy({ resize });
    return world;
  }

  test.each([
    ['to its own size', [NIGHTS]],
    ['to its own size, and not into a peak', [NIGHTS, peak('Tue 07:00-12:00 UTC')]],
    ['when a peak is due in the night', [NIGHTS, peak('Tue 03:00-12:00 UTC')]],
  ])('a sleeping pool wakes %s, and does not sleep again', async (_, rules) => {
    const world = await revokedAt(NIGHT, rules, { apps: { autoscaling: AUTO } });
    await world.runFor(2 * HOUR);
    expect(poolState(world)).toEqual({ sizes: [0, 0, 0], autoscaling: {} });
    for (const time of ['2027-01-05T07:20Z', '2027-01-05T23:00Z']) {
      await world.runUntil(at(time));
      expect(poolState(world)).toEqual({ sizes: [2, 2, 2], autoscaling: AUTO });
    }
    expect(await savedPools(world)).toEqual([]);
  });

  test('a sleeping pool wakes on request, also while a peak is due', async () => {
    const world = await revokedAt(NIGHT, [NIGHTS]);
    world.setPolicy({ resize: [NIGHTS, peak('always')] });
    await world.ask({ action: 'wake', pool: 'apps', for: '2h' });
    await world.runFor(4 * HOUR);
    expect(world.sizes()).toEqual([2, 2, 2]);
  });

  test.each([
    ['a fixed pool', {}, { sizes: [2, 2, 2], autoscaling: {} }],
    ['an autoscaled pool', { autoscaling: AUTO }, { sizes: [4, 4, 4], autoscaling: AUTO }],
  ])('a peak on %s lasts through a higher one, and ends though a sleep is due', async (_, apps, after) => {
    const rules = [NIGHTS, peak('Mon 10:00-15:00 UTC'), peak('Mon 14:00-19:00 UTC', 5)];
    const world = await revokedAt(at('2027-01-04T11:00Z'), rules, { apps });
    await world.runUntil(at('2027-01-04T18:00Z'));
    expect(world.sizes()).toEqual([4, 4, 4]);
    await world.runUntil(NIGHT);
    expect({ ...poolState(world), saved: await savedPools(world) }).toEqual({ ...after, saved: [] });
  });

  test.each([
    ['sleep', [{ ...NIGHTS, uptime: 'never' }]],
    ['peak', [peak('always')]],
  ])('a %s that is half done never resizes, and the autoscaling is put back', async (_, resize) => {
    const world = await underTerraform(allowing({ resize }), { apps: { autoscaling: AUTO } });
    await world.runWhile(() => world.writes.length === 0, HOUR, 1000);
    world.setPolicy({ resize });
    await world.runFor(2 * HOUR);
    expect({
      ...poolState(world),
      resizes: world.sent('setNodePoolSize'),
      autoscalingWrites: world.sent('setNodePoolAutoscaling').length,
      saved: await savedPools(world),
    }).toEqual({ sizes: [2, 2, 2], autoscaling: AUTO, resizes: [], autoscalingWrites: 2, saved: [] });
  });

  test('a drain stops, and its cordons are lifted', async () => {
    const workloads = [{ name: 'shop/cart', pool: 'apps', replicas: 6, budget: { maxUnavailable: 0 } }];
    const world = await simulate({ clusters: [devCluster({ workloads })] });
    const cordoned = () => world.nodes().filter(({ spec }) => spec?.unschedulable).length;
    const id = await world.start({ action: 'resize', pool: 'apps', nodesPerZone: 1, onHarm: 'proceed' });
    await world.runFor(MINUTE);
    expect(cordoned()).toBe(3);
    world.sandbox.cluster(DEV).labels[LABEL] = 'true';
    expect(await world.finish(id)).toMatchObject(REFUSED);
    expect({ cordoned: cordoned(), sizes: world.sizes() }).toEqual({ cordoned: 0, sizes: [2, 2, 2] });
  });
});

test('the starter policy explains the choice to those whom it concerns, and leaves it to them', async () => {
  const starterFor = async (world) =>
    starterPolicy(['acme-dev'], (await world.context.gke.clusters('acme-dev')).clusters, 'UTC');
  expect(await starterFor(await simulate())).not.toMatch(/terraform/i);

  const world = await underTerraform({});
  world.policy = (await starterFor(world)).replaceAll('mode: observe', 'mode: enforce');
  expect(world.policy).toContain(BLOCK);
  expect(await world.ask({ action: 'sleep', pool: 'apps' })).toMatchObject(REFUSED);
  world.policy = world.policy.replace('terraformIgnoresSize: false', 'terraformIgnoresSize: true');
  await world.runFor(MINUTE);
  expect(await world.ask({ action: 'sleep', pool: 'apps' })).toMatchObject({ status: 'succeeded' });
});

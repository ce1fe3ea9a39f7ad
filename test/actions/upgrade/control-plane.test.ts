import { MONDAY, NEW_VERSION, OLD_VERSION } from '../../../sandbox/fleet.ts';
import { upgradeMaster } from '../../../sandbox/gke/upgrade.ts';
import { DAY, HOUR, MINUTE } from '../../../shared/time/duration.ts';
import { killEverywhere } from '../../support/crashes.ts';
import { DEV, fleet, NEXT_MINOR } from '../rollout/scenes.ts';
import { refusedAs } from '../../support/world.ts';

const REQUEST = { action: 'upgrade', cluster: DEV, controlPlane: true };
const MINOR = { ...REQUEST, version: NEXT_MINOR };
const REMOVED = { group: 'batch', version: 'v1beta1', resource: 'cronjobs', removed_release: '1.34' };

function cluster({ dev, policy, ...more } = {}) {
  return fleet({
    versions: ['1.35.0-gke.100', NEXT_MINOR, NEW_VERSION, OLD_VERSION, '1.32.9-gke.100'],
    clusters: { dev, staging: null, prod: null, ...(!dev && { dev: {} }) },
    policy: { rollouts: [], ...policy },
    ...more,
  });
}
const calls = ({ upgrades }) => upgrades.map(({ call }) => call);
const stateOf = ({ sandbox }) => [sandbox.cluster(DEV).version, sandbox.cluster(DEV).emulation?.minor];

test('a patch is guarded, and the downtime of a zonal control plane is no news', async () => {
  const world = await cluster({ wire: true });
  const { result } = await world.ask({ ...REQUEST, soak: '10m' });
  expect(result).toMatchObject({
    outcome: 'upgraded',
    verdict: 'healthy',
    from: OLD_VERSION,
    to: NEW_VERSION,
  });
  expect([...stateOf(world), ...world.versions('apps', DEV)]).toEqual([NEW_VERSION, undefined, OLD_VERSION]);
  expect(await world.told()).toEqual([]);
});

test.each([true, false])(
  'a minor takes two steps, each with one guard (emulation stays set: %s)',
  async (stays) => {
    const policy = { upgrades: [{ id: 'guard', group: 'dev', soak: '10m' }] };
    const world = await cluster({ wire: stays, policy, switches: { emulatedVersionStaysSet: stays } });
    expect((await world.ask(MINOR)).result).toMatchObject({ outcome: 'upgraded', verdict: 'healthy' });
    expect(calls(world)).toEqual(['updateCluster', 'completeControlPlaneUpgrade']);
    expect(stateOf(world)).toEqual([NEXT_MINOR, undefined]);
    expect((await world.runsOf('guard')).map(({ result }) => result.verdict)).toEqual(['healthy', 'healthy']);
    const { entries } = (await world.get('/v1/audit')).body;
    expect(entries.map(({ outcome }) => outcome)).toEqual(['applied', 'applied']);
  },
);

test('a kill at any point sends each step once', async () => {
  const effects = await killEverywhere(
    () => cluster({ policy: { upgrades: [{ id: 'guard', group: 'dev', soak: '1m', checkEvery: '10m' }] } }),
    async (world) => {
      expect((await world.ask(MINOR)).status).toBe('succeeded');
      expect(world.sandbox.cluster(DEV).history).toHaveLength(2);
      expect(stateOf(world)).toEqual([NEXT_MINOR, undefined]);
    },
  );
  expect(effects).toBeGreaterThan(20);
});

test('harm in the first step leaves the way back open, and a later request judges it again', async () => {
  const cart = { failsOn: 'everywhere', failsFrom: MONDAY + 31 * MINUTE, failsUntil: MONDAY + 3 * HOUR };
  const world = await cluster({ dev: { cart } });
  const run = await world.ask(MINOR);
  expect(run).toMatchObject({ status: 'failed', result: { outcome: 'regression', emulates: '1.33' } });
  expect(run.commands.some(({ words }) => words[0] === 'gcloud' && words.includes(OLD_VERSION))).toBe(true);
  await world.runFor(DAY + HOUR);
  expect(stateOf(world)).toEqual([NEXT_MINOR, '1.33']);

  expect((await world.ask(MINOR)).result).toMatchObject({ outcome: 'upgraded', verdict: 'healthy' });
  expect(stateOf(world)).toEqual([NEXT_MINOR, undefined]);
});

test('with nothing tested, the second step is not taken', async () => {
  const world = await cluster({ dev: { workloads: [] } });
  const { status, result } = await world.ask(MINOR);
  expect({ status, result }).toMatchObject({
    status: 'failed',
    result: { outcome: 'unverified', verdict: 'untested', emulates: '1.33' },
  });
  expect(calls(world)).toEqual(['updateCluster']);
});

test('no second step follows once somebody has gone back', async () => {
  const world = await cluster();
  const id = await world.start(MINOR);
  await world.runFor(20 * MINUTE);
  await world.post('/v1/pause', {});
  await world.runFor(HOUR);
  expect((await world.run(id)).phase.step).toBe('completeControlPlane');
  upgradeMaster(world.sandbox.world, world.sandbox.cluster(DEV), OLD_VERSION, 'MANUAL');
  await world.runFor(HOUR);
  await world.post('/v1/resume', {});
  expect((await world.finish(id)).status).toBe('failed');
  expect(calls(world)).toEqual(['updateCluster']);
});

test('where GKE has no two steps, a person agrees to the one', async () => {
  const world = await cluster({ switches: { offersTwoSteps: false } });
  const id = await world.start(MINOR);
  expect((await world.follow(id)).status).toBe('needs-approval');
  expect(stateOf(world)).toEqual([OLD_VERSION, undefined]);
  await world.approve(id);
  expect((await world.finish(id)).status).toBe('succeeded');
  expect(stateOf(world)).toEqual([NEXT_MINOR, undefined]);
});

test.each([
  ['two minors at once', { version: '1.35.0-gke.100' }, {}],
  ['a version that is not offered', { version: '1.33.9-gke.1' }, {}],
  ['an older version', { version: '1.32.9-gke.100' }, {}],
  [
    'a pool that would be three minors behind',
    MINOR,
    { pools: [{ name: 'apps', nodes: 1, version: '1.31.1-gke.1' }] },
  ],
])('%s is refused', async (_, request, dev) => {
  const world = await cluster({ dev });
  expect(await world.ask({ ...REQUEST, ...request })).toMatchObject(refusedAs('impossible'));
  expect(world.writes).toEqual([]);
});

test('the skew goes by the nodes, and not by the version that their pool was given', async () => {
  const world = await cluster({ dev: { pools: [{ name: 'apps', nodes: 1, version: '1.31.1-gke.1' }] } });
  world.pool('apps', DEV).version = OLD_VERSION;
  expect(await world.ask(MINOR)).toMatchObject(refusedAs('impossible'));
});

test('a pool on cgroup v1 is not sent to 1.35', async () => {
  const version = '1.35.0-gke.100';
  const world = await cluster({ dev: { version, pools: [{ name: 'apps', nodes: 1, version: NEXT_MINOR }] } });
  world.pool('apps', DEV).usesCgroupV1 = true;
  expect(await world.ask({ action: 'upgrade', cluster: DEV, pool: 'apps', version })).toMatchObject(
    refusedAs('impossible'),
  );
  expect(world.writes).toEqual([]);
});

describe('callers of removed APIs', () => {
  test.each([
    ['stop a minor upgrade', [REMOVED], MINOR, 'refused'],
    ['can be ignored in writing', [REMOVED], { ...MINOR, ignoreRemovedApis: true }, 'planned'],
    ['do not stop a patch', [REMOVED], REQUEST, 'planned'],
    [
      'of a later minor, or of none, stop nothing',
      ['1.35', ''].map((each) => ({ ...REMOVED, removed_release: each })),
      MINOR,
      'planned',
    ],
  ])('%s', async (_, deprecatedCalls, request, status) => {
    const world = await cluster();
    world.sandbox.cluster(DEV).deprecatedCalls = deprecatedCalls;
    expect((await world.ask({ ...request, dryRun: true })).status).toBe(status);
  });

  test('that show only after the first step stop the second', async () => {
    const world = await cluster();
    const id = await world.start(MINOR);
    await world.runFor(20 * MINUTE);
    world.sandbox.cluster(DEV).deprecatedCalls = [REMOVED];
    expect(await world.finish(id)).toMatchObject(refusedAs('harm'));
    expect(stateOf(world)).toEqual([NEXT_MINOR, '1.33']);
  });

  test.each([
    ['1.31.1-gke.1', '1.32.9-gke.100', 'refused'],
    [OLD_VERSION, NEXT_MINOR, 'planned'],
  ])('that cannot be looked for, from %s to %s: %s', async (from, version, status) => {
    const world = await cluster({ dev: { version: from } });
    world.sandbox.cluster(DEV).forbidden = ['get /metrics'];
    const run = await world.ask({ ...REQUEST, version, dryRun: true });
    expect(run.status).toBe(status);
    expect(run.plan.notes.join()).toContain('/metrics');
  });
});

test('a request names either a pool or the control plane', async () => {
  const world = await cluster();
  for (const request of [
    { action: 'upgrade', cluster: DEV },
    { ...REQUEST, pool: 'apps' },
  ])
    expect((await world.post('/v1/runs', request)).status).toBe(400);
});

test.each([
  [{}, 'apps'],
  [{ controlPlane: true }, undefined],
])('a job with %j upgrades pool %s', async (more, pool) => {
  const jobs = [{ id: 'weekly', group: 'dev', cron: '10 8 * * 1', run: { action: 'upgrade', ...more } }];
  const world = await cluster({ policy: { jobs } });
  expect((await world.runsOf('upgrade')).map((run) => run.pool)).toEqual([pool]);
});

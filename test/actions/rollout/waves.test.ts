import { MONDAY, NEW_VERSION, OLD_VERSION } from '../../../sandbox/fleet.ts';
import { DAY, HOUR, MINUTE } from '../../../shared/time/duration.ts';
import { withChannels } from '../../support/channels.ts';
import { at, refusedAs } from '../../support/world.ts';
import {
  BAD,
  clusterNamed,
  DEV,
  excluding,
  exclusion,
  fleet,
  idOf,
  NEXT_MINOR,
  policyWith,
  PROD,
  STAGING,
  WAVES,
} from './scenes.ts';

const statuses = ({ result }) => result.waves.map(({ status }) => status);
const [dev, staging, prod] = WAVES;

describe('a good version', () => {
  test('goes wave by wave, the control plane before the pools, through the real clients', async () => {
    const pools = [
      { name: 'apps', nodes: 2 },
      { name: 'gpu', nodes: 0 },
    ];
    const world = await fleet({
      wire: true,
      clusters: { prod: { pools } },
      waves: [
        { ...dev, soak: '20m' },
        { ...prod, soak: '10m' },
      ],
    });
    const run = await world.follow(await world.roll());

    expect(run).toMatchObject({ status: 'succeeded', result: { outcome: 'finished', version: NEW_VERSION } });
    expect(statuses(run)).toEqual(['healthy', 'healthy']);
    expect(world.upgrades.map(({ name, call }) => `${name} ${call}`)).toEqual([
      'dev updateCluster',
      'dev updateNodePool',
      'prod updateCluster',
      'prod updateNodePool',
      'prod updateNodePool',
    ]);
    expect([DEV, PROD, STAGING].map(world.runsOn)).toEqual([[NEW_VERSION], [NEW_VERSION], [OLD_VERSION]]);
    expect(world.exclusions(PROD)).toEqual({});
  });

  test('has one message for each wave', async () => {
    let inbox;
    const create = async (options) => {
      const made = await withChannels([{ id: 'chat', type: 'webhook' }], options);
      inbox = made.inbox;
      return made.world;
    };
    const world = await fleet({ create, clusters: { 'dev-2': {}, 'prod-2': {} } });
    const run = await world.follow(await world.roll());
    await world.runFor(10 * MINUTE);
    const ofRuns = inbox.messages('chat').filter((message) => message.run);
    expect(ofRuns.map((message) => message.run)).toEqual([run.id, run.id, run.id]);
  });

  test('waits out the soak, an approval, maxAtOnce and during', async () => {
    const world = await fleet({
      clusters: { 'prod-2': {}, 'prod-3': {} },
      waves: [
        { ...dev, soak: '6h' },
        { ...prod, approve: true, maxAtOnce: 2, during: 'Tue 09:00-15:00 UTC' },
      ],
    });
    const id = await world.roll();
    const asking = await world.follow(id);
    expect(asking.status).toBe('needs-approval');
    expect(world.now).toBeGreaterThan(world.upgrades.at(-1).at + 6 * HOUR);
    expect(world.runsOn(PROD)).toEqual([OLD_VERSION]);

    await world.approve(id);
    expect((await world.follow(id)).status).toBe('succeeded');
    const [first, second, third] = ['prod', 'prod-2', 'prod-3'].map(world.upgradesOf);
    expect(first[0].at).toBeGreaterThanOrEqual(at('2027-01-05T09:00Z'));
    expect(second[0].at).toBeLessThan(first[1].at);
    expect(third[0].at).toBeGreaterThan(first[1].at + 30 * MINUTE);
  });

  test('is judged on Autopilot once GKE has brought it to the nodes', async () => {
    const world = await fleet({ clusters: { staging: { autopilot: true } } });
    const run = await world.follow(await world.roll());
    expect(statuses(run)).toEqual(['healthy', 'healthy', 'healthy']);
    expect(world.upgradesOf('staging').map(({ call }) => call)).toEqual(['updateCluster']);
    expect(world.runsOn(STAGING)).toEqual([NEW_VERSION]);
  });

  test('of a new minor takes both steps before the pools', async () => {
    const world = await fleet({ versions: [NEXT_MINOR, OLD_VERSION], waves: [dev, prod] });
    const run = await world.follow(await world.roll({ version: NEXT_MINOR }));
    expect(run.status).toBe('succeeded');
    const calls = world.upgradesOf('prod').map(({ call }) => call);
    expect(calls).toEqual(['updateCluster', 'completeControlPlaneUpgrade', 'updateNodePool']);
    expect(world.runsOn(PROD)).toEqual([NEXT_MINOR]);
  });

  test('ends without a question if its last wave has nothing to upgrade, and is not started twice', async () => {
    const world = await fleet({ clusters: { prod: { version: '1.32.9-gke.1072000' } }, waves: [dev, prod] });
    const id = await world.roll();
    await world.runFor(MINUTE);
    expect(await world.follow(await world.roll())).toMatchObject(refusedAs('conflict'));
    expect(statuses(await world.follow(id))).toEqual(['healthy', 'untested']);
  });

  test('of a patch leaves other minors alone, and lists them', async () => {
    const older = '1.32.9-gke.1072000';
    const pools = [
      { name: 'apps', nodes: 3 },
      { name: 'legacy', nodes: 1, version: older },
    ];
    const world = await fleet({ clusters: { 'prod-2': { version: older }, prod: { pools } } });
    const run = await world.follow(await world.roll());
    expect(run.result.waves[2].clusters).toEqual({ [PROD]: 'healthy', [idOf('prod-2')]: 'other-minor' });
    expect(world.upgradesOf('prod-2')).toEqual([]);
    expect(world.versions('legacy', PROD)).toEqual([older]);
  });
});

describe('a bad version', () => {
  test('is rolled back where it showed, and held from that wave on', async () => {
    const world = await fleet({ clusters: { staging: { cart: BAD } } });
    const id = await world.roll();
    await world.runFor(10 * MINUTE);
    world.autoUpgrade(PROD);
    const run = await world.follow(id);
    await world.runFor(DAY);

    expect(run).toMatchObject({ status: 'failed', result: { outcome: 'regression', cluster: STAGING } });
    expect(statuses(run)).toEqual(['healthy', 'regression', 'stopped']);
    expect(Object.keys(run.result.holds)).toEqual([STAGING, PROD]);
    expect(world.versions('apps', STAGING)).toEqual([OLD_VERSION]);
    expect(world.runsOn(PROD)).toEqual([OLD_VERSION]);
    expect(Object.keys(world.exclusions(PROD))).toEqual(['steward-hold']);
    expect(await world.follow(await world.roll({ version: NEW_VERSION }))).toMatchObject(refusedAs('held'));
  });

  test('never leaves a later wave without an exclusion while the hold takes over', async () => {
    const world = await fleet({ clusters: { dev: { cart: BAD } } });
    await world.follow(await world.roll());
    const names = world
      .sent('setMaintenancePolicy')
      .filter(([, { name }]) => name.endsWith('/prod'))
      .map(([, { maintenancePolicy }]) => Object.keys(maintenancePolicy.window.maintenanceExclusions).sort());
    expect(names).toEqual([['steward-rollout'], ['steward-hold', 'steward-rollout'], ['steward-hold']]);
  });

  test('is held from a cluster that joins afterwards, until the same time, and a release stands', async () => {
    const world = await fleet({ clusters: { dev: { cart: BAD } }, rule: { holdFor: '6h' } });
    await world.follow(await world.roll());
    await world.ask({ action: 'release', cluster: STAGING });
    await world.runFor(HOUR);
    await world.sandbox.addCluster(clusterNamed('prod-new'));
    await world.runFor(10 * MINUTE);
    world.autoUpgrade(idOf('prod-new'));
    await world.runFor(HOUR);
    expect(world.runsOn(idOf('prod-new'))).toEqual([OLD_VERSION]);
    expect(world.exclusions(STAGING)).toEqual({});

    await world.runFor(4 * HOUR);
    await world.sandbox.addCluster(clusterNamed('prod-late'));
    await world.runFor(10 * MINUTE);
    expect(['prod-new', 'prod-late'].map(idOf).map(world.exclusions)).toEqual([{}, {}]);
  });

  test('stops the rest of its own wave', async () => {
    const world = await fleet({
      clusters: { dev: { cart: BAD }, 'dev-2': {} },
      waves: [{ ...dev, maxAtOnce: 1 }, prod],
    });
    await world.follow(await world.roll());
    expect(world.upgradesOf('dev-2')).toEqual([]);
    expect(Object.keys(world.exclusions(idOf('dev-2')))).toEqual(['steward-hold']);
  });

  test.each([
    ['notify', undefined, [NEW_VERSION]],
    ['approve', 'needs-approval', [NEW_VERSION]],
    ['rollback', 'succeeded', [OLD_VERSION]],
  ])('that shows hours into the soak gets onRegression %s', async (onRegression, rollback, versions) => {
    const world = await fleet({
      clusters: { dev: { cart: { ...BAD, failsAfterMs: 3 * HOUR } } },
      rule: { onRegression },
      waves: [{ ...dev, soak: '8h' }, prod],
    });
    // Its Pods have to be seen to live that long on the old nodes.
    await world.runFor(3 * HOUR);
    const run = await world.follow(await world.roll());
    await world.runFor(2 * HOUR);
    expect(run.result).toMatchObject({ outcome: 'regression', cluster: DEV });
    expect((await world.runsOf('rollback'))[0]?.status).toBe(rollback);
    expect(world.versions('apps', DEV)).toEqual(versions);
    expect(world.upgradesOf('prod')).toEqual([]);

    const { upgrades, regressions } = (await world.get('/v1/report')).body;
    expect(upgrades.filter(({ pool }) => pool)).toMatchObject([{ verdict: 'regression', from: OLD_VERSION }]);
    const outcome = rollback === 'succeeded' ? 'rolled-back' : 'not-seen-to-recover';
    expect(regressions).toMatchObject([{ cluster: DEV, pool: 'apps', outcome }]);
  });

  test("is rolled back although the cluster's upgrade rule only observes", async () => {
    const upgrades = [{ id: 'guard', group: 'dev', mode: 'observe' }];
    const world = await fleet({
      clusters: { dev: { cart: BAD } },
      rule: { onRegression: 'rollback' },
      policy: { upgrades },
    });
    await world.follow(await world.roll());
    await world.runFor(2 * HOUR);
    expect(world.versions('apps', DEV)).toEqual([OLD_VERSION]);
  });

  test.each([
    ['its window', { maintenancePolicy: { window: { dailyMaintenanceWindow: { startTime: '02:00' } } } }, {}],
    ['a night in which dev sleeps', {}, { during: 'daily 02:00-06:00 UTC' }],
  ])('that shows while the next wave awaits %s is found before that wave', async (_, cluster, wave) => {
    const resize = [{ id: 'nights', group: 'dev', uptime: 'daily 07:00-19:00 UTC', pools: ['apps'] }];
    const world = await fleet({
      clusters: { dev: { cart: { ...BAD, failsAfterMs: 4 * HOUR } }, prod: cluster },
      waves: [dev, { ...prod, ...wave }],
      policy: { resize },
    });
    const id = await world.roll();
    await world.runFor(DAY);
    expect([(await world.run(id)).status, (await world.states()).dev]).toEqual([
      'needs-approval',
      'inconclusive',
    ]);
    expect(world.upgradesOf('prod')).toEqual([]);
  });

  test('stops the rollout from a cluster that was skipped in its upgrade', async () => {
    const world = await fleet({ clusters: { 'dev-2': { cart: BAD } } });
    const id = await world.roll();
    await world.until(() => world.upgradesOf('dev-2').length > 1);
    await world.skip('dev-2');
    expect((await world.follow(id)).result).toMatchObject({ outcome: 'regression', cluster: idOf('dev-2') });
    expect(Object.keys(world.exclusions(PROD))).toEqual(['steward-hold']);
  });

  test('is held although the rollout was cancelled in its upgrade, and comes back only by an approval', async () => {
    const world = await fleet({ clusters: { dev: { cart: BAD } }, rule: { holdFor: '3h' } });
    const id = await world.roll();
    await world.until(() => world.upgradesOf('dev').length > 1);
    await world.post(`/v1/runs/${id}/cancel`, {});
    await world.runFor(HOUR);
    expect([DEV, STAGING, PROD].map((each) => Object.keys(world.exclusions(each)))).toEqual(
      Array(3).fill(['steward-hold']),
    );

    await world.runFor(3 * HOUR);
    expect((await world.follow(await world.roll())).status).toBe('needs-approval');
    expect(world.versions('apps', DEV)).toEqual([OLD_VERSION]);
  });

  test('is held although the rollout has finished, as its last wave was skipped in an upgrade', async () => {
    const clusters = { dev: { cart: BAD }, 'dev-2': {} };
    const world = await fleet({ clusters, waves: [{ ...dev, maxAtOnce: 1 }] });
    const id = await world.roll();
    await world.until(() => world.upgradesOf('dev').length > 1);
    await world.skip('wave:dev');
    await world.runFor(HOUR);
    expect((await world.run(id)).result.outcome).toBe('finished');
    expect(world.runsOn(idOf('dev-2'))).toEqual([OLD_VERSION]);
    expect(Object.keys(world.exclusions(idOf('dev-2')))).toEqual(['steward-hold']);
  });

  test('that came before any record of health is not taken for healthy', async () => {
    const workloads = [{ name: 'shop/search' }, { name: 'shop/cart', replicas: 3, ...BAD }];
    const world = await fleet({ clusters: { dev: { version: NEW_VERSION, workloads } } });
    expect((await world.follow(await world.roll())).status).toBe('needs-approval');
    expect((await world.states()).dev).toBe('inconclusive');
  });
});

describe('a person is asked', () => {
  const OUTAGE = { failsOn: 'everywhere', failsFrom: MONDAY + 2 * HOUR };
  test.each([
    ['empty', null, undefined],
    ['untested', { workloads: [] }, 'untested'],
    ['inconclusive', { cart: OUTAGE }, 'inconclusive'],
    ['ahead', { version: '1.33.6-gke.100' }, 'ahead'],
  ])('about a wave that is %s', async (_, spec, state) => {
    const world = await fleet({ clusters: { dev: spec }, waves: [dev, prod] });
    const id = await world.roll({ version: NEW_VERSION });
    expect((await world.follow(id)).status).toBe('needs-approval');
    await world.runFor(6 * HOUR);
    expect((await world.states()).dev).toBe(state);
    expect(world.upgradesOf('prod')).toEqual([]);

    await world.approve(id);
    expect(statuses(await world.follow(id))).toEqual(['accepted', 'healthy']);
    expect(await world.runsOf('hold')).toEqual([]);
  });

  test('about a blocked cluster, and no longer once somebody has upgraded it', async () => {
    const world = await fleet({
      versions: [NEXT_MINOR, OLD_VERSION],
      clusters: { 'dev-2': {} },
      waves: [dev, prod],
    });
    const blocked = idOf('dev-2');
    const call = { group: 'batch', version: 'v1beta1', resource: 'cronjobs', removed_release: '1.34' };
    world.sandbox.cluster(blocked).deprecatedCalls = [call];
    const id = await world.roll({ version: NEXT_MINOR });
    expect((await world.follow(id)).status).toBe('needs-approval');
    expect(await world.states()).toEqual({ dev: 'healthy', 'dev-2': 'blocked', prod: 'pending' });

    const request = { action: 'upgrade', cluster: blocked, version: NEXT_MINOR };
    await world.ask({ ...request, controlPlane: true, ignoreRemovedApis: true });
    await world.ask({ ...request, pool: 'apps' });
    expect(statuses(await world.finish(id, DAY))).toEqual(['healthy', 'healthy']);
  });

  test('about a cluster on which nothing tests the first step of a minor, which gets no second', async () => {
    const clusters = { dev: { workloads: [] }, 'dev-2': {} };
    const waves = [{ ...dev, maxAtOnce: 1 }, prod];
    const world = await fleet({ versions: [NEXT_MINOR, OLD_VERSION], clusters, waves });
    expect((await world.follow(await world.roll({ version: NEXT_MINOR }))).status).toBe('needs-approval');
    expect(await world.states()).toEqual({ dev: 'blocked', 'dev-2': 'healthy', prod: 'pending' });
    expect(world.upgradesOf('dev').map(({ call }) => call)).toEqual(['updateCluster']);
  });

  test('at once about a version that a guard elsewhere has held', async () => {
    const upgrades = [
      { id: 'guard', group: 'staging', onRegression: 'rollback', hold: { groups: ['prod'] } },
    ];
    const world = await fleet({
      clusters: {
        staging: {
          version: NEW_VERSION,
          pools: [{ name: 'apps', nodes: 3, version: OLD_VERSION }],
          cart: BAD,
        },
      },
      waves: [dev, prod],
      policy: { upgrades },
    });
    const id = await world.roll();
    await world.runFor(MINUTE);
    world.autoUpgrade(STAGING);
    expect((await world.follow(id)).status).toBe('needs-approval');
    expect((await world.states()).prod).toBe('inconclusive');
    expect(world.upgradesOf('prod')).toEqual([]);
  });

  test('and nothing more of the wave is upgraded meanwhile', async () => {
    const world = await fleet({
      clusters: {
        dev: { cart: { ...OUTAGE, failsFrom: MONDAY + 40 * MINUTE } },
        'dev-2': excluding({ mine: exclusion(MONDAY, MONDAY + 5 * HOUR) }),
      },
    });
    await world.follow(await world.roll());
    await world.runFor(10 * HOUR);
    expect(world.upgradesOf('dev-2')).toEqual([]);
  });
});

describe('a person can', () => {
  test('skip a cluster by its short name, or a wave', async () => {
    const never = excluding({ mine: exclusion(MONDAY, undefined, 'NO_MINOR_OR_NODE_UPGRADES') });
    const world = await fleet({ clusters: { 'dev-2': never } });
    const id = await world.roll();
    await world.runFor(6 * HOUR);
    expect(await world.skip('dev-3')).toMatchObject(refusedAs('not-found'));
    expect(await world.skip('staging')).toMatchObject(refusedAs('not-found'));
    expect((await world.skip('wave:staging')).result).toMatchObject({ outcome: 'skipped', wave: 'staging' });
    expect((await world.skip('Dev-2')).result).toMatchObject({ cluster: idOf('dev-2') });
    expect(statuses(await world.follow(id))).toEqual(['healthy', 'skipped', 'healthy']);
    expect(world.runsOn(STAGING)).toEqual([OLD_VERSION]);
    expect(world.versions('apps', idOf('dev-2'))).toEqual([OLD_VERSION]);
    expect(await world.skip(PROD)).toMatchObject(refusedAs('not-found'));
  });

  test('not skip a cluster by the command of an old message, once it has recovered', async () => {
    const outage = { failsOn: 'everywhere', failsFrom: MONDAY + 2 * HOUR, failsUntil: MONDAY + 3 * HOUR };
    const world = await fleet({ clusters: { dev: { cart: outage } }, waves: [{ ...dev, soak: '8h' }, prod] });
    await world.roll();
    await world.runUntil(MONDAY + 3 * HOUR);
    const { messages } = (await world.get('/v1/messages')).body;
    const { words } = messages.flatMap(({ commands }) => commands).find(({ words }) => words[1] === 'skip');
    const ifRevision = words.at(-1);
    expect((await world.skip(DEV, { ifRevision, dryRun: true })).status).toBe('planned');

    await world.runFor(HOUR);
    expect(await world.skip(DEV, { ifRevision })).toMatchObject(refusedAs('outdated'));
    expect((await world.states()).dev).toBe('soaking');
  });

  test('cancel, and start again from what the clusters run', async () => {
    const world = await fleet({ waves: [{ ...dev, soak: '5h' }, staging, prod] });
    const first = await world.roll();
    await world.until(() => world.upgradesOf('staging').length > 0);
    await world.post(`/v1/runs/${first}/cancel`, {});
    expect((await world.follow(first)).status).toBe('cancelled');
    expect(world.exclusions(PROD)).toEqual({});
    await world.runFor(2 * HOUR);
    expect(world.versions('apps', STAGING)).toEqual([OLD_VERSION]);

    const restartedAt = world.now;
    expect(statuses(await world.follow(await world.roll()))).toEqual(['healthy', 'healthy', 'healthy']);
    expect(world.upgrades).toHaveLength(6);
    expect(world.upgradesOf('staging')[1].at).toBeLessThan(restartedAt + HOUR);
  });

  test('not ask for more than their own rights cover', async () => {
    const world = await fleet({
      policy: { access: [{ who: ['dev@acme.test'], run: ['rollout'] }] },
      parts: () => ({ callers: async () => 'dev@acme.test' }),
    });
    expect(await world.follow(await world.roll())).toMatchObject(refusedAs('forbidden'));
    expect(world.writes).toEqual([]);
  });
});

describe('the fleet changes on the way', () => {
  test('a cluster joins, one is deleted, and one moves to a later wave', async () => {
    const later = excluding({ mine: exclusion(MONDAY, MONDAY + HOUR) });
    const world = await fleet({
      clusters: { 'dev-gone': {}, 'dev-moved': later },
      waves: [dev, { ...prod, approve: true }],
    });
    const id = await world.roll();
    await world.runFor(39 * MINUTE);
    await world.sandbox.addCluster(clusterNamed('dev-new'));
    delete world.sandbox.world.clusters[idOf('dev-gone')];
    world.sandbox.cluster(idOf('dev-moved')).labels.env = 'prod';
    await world.follow(id);
    expect(await world.states()).toMatchObject({
      'dev-new': 'healthy',
      'dev-gone': 'left',
      'dev-moved': 'pending',
    });
    expect(world.upgradesOf('dev-moved')).toEqual([]);

    await world.approve(id);
    expect((await world.follow(id)).result.waves[1].clusters[idOf('dev-moved')]).toBe('healthy');
  });

  test('a cluster that joins a proven wave is upgraded, and holds up no later one', async () => {
    const world = await fleet({ waves: [{ ...dev, soak: '10h' }, prod] });
    const id = await world.roll();
    await world.runFor(10 * HOUR);
    await world.sandbox.addCluster(clusterNamed('dev-new'));
    await world.follow(id);
    expect(world.runsOn(idOf('dev-new'))).toEqual([NEW_VERSION]);
    expect(world.upgradesOf('prod')[0].at).toBeLessThan(MONDAY + 13 * HOUR);
  });

  test('GKE upgrades the first wave itself, which is then only judged', async () => {
    const world = await fleet();
    world.autoUpgrade(DEV);
    await world.runFor(2 * HOUR);
    expect(statuses(await world.follow(await world.roll()))).toEqual(['healthy', 'healthy', 'healthy']);
    expect(world.upgradesOf('dev')).toEqual([]);
  });

  test('somebody rolls a pool back in the soak', async () => {
    const world = await fleet({ waves: [{ ...dev, soak: '8h' }, prod] });
    const id = await world.roll();
    await world.runFor(3 * HOUR);
    await world.ask({ action: 'rollback', cluster: DEV, pool: 'apps' });
    expect((await world.follow(id)).status).toBe('needs-approval');
    expect((await world.states()).dev).toBe('inconclusive');
  });

  test('a wave whose project cannot be listed does not end', async () => {
    const world = await fleet({ waves: [dev, prod] });
    const id = await world.roll();
    await world.runFor(MINUTE);
    world.sandbox.world.missingZones = ['europe-west9-a'];
    await world.runFor(8 * HOUR);
    expect(world.upgradesOf('prod')).toEqual([]);
    world.sandbox.world.missingZones = [];
    expect((await world.follow(id)).status).toBe('succeeded');
  });

  test('a wave that is added in front is proven before the others go on', async () => {
    const world = await fleet({ waves: [dev, { ...prod, approve: true }] });
    const id = await world.roll();
    await world.follow(id);
    world.setPolicy(policyWith({ waves: [dev, staging, prod] }));
    await world.runFor(10 * MINUTE);
    await world.follow(id);
    expect(world.upgradesOf('prod')[0].at).toBeGreaterThan(world.upgradesOf('staging').at(-1).at + HOUR);
  });

  test('a soak that is made longer is served in full, also by a cluster that has had the short one', async () => {
    const world = await fleet({
      clusters: { 'dev-2': {} },
      waves: [{ ...dev, soak: '10m', maxAtOnce: 1 }, prod],
    });
    const id = await world.roll();
    await world.runFor(2 * HOUR);
    expect((await world.states()).dev).toBe('healthy');
    world.setPolicy(policyWith({ waves: [{ ...dev, soak: '5h' }, prod] }));
    await world.follow(id);
    const soaks = (await world.runsOf('rollout-cluster')).filter((run) => run.cluster === DEV);
    expect(soaks[1].updatedAt - soaks[1].createdAt).toBeGreaterThanOrEqual(5 * HOUR);
    expect(world.upgradesOf('prod')[0].at).toBeGreaterThanOrEqual(soaks[1].updatedAt);
  });

  test('going back to observe stops it, and removes its exclusions', async () => {
    const world = await fleet();
    const id = await world.roll();
    await world.runFor(20 * MINUTE);
    world.setPolicy({ ...policyWith(), mode: 'observe' });
    expect((await world.follow(id)).status).toBe('cancelled');
    expect([STAGING, PROD].map(world.exclusions)).toEqual([{}, {}]);
    expect(world.upgrades).toHaveLength(1);
  });
});

describe('while a rollout is under way', () => {
  async function asking() {
    const versions = [NEXT_MINOR, NEW_VERSION, OLD_VERSION];
    const world = await fleet({ waves: [{ group: 'dev', approve: true }], versions });
    const id = await world.roll({ version: NEW_VERSION });
    await world.follow(id);
    return { world, id };
  }

  test('the dry run of a second one is refused for the same version, and names the first for another', async () => {
    const { world, id } = await asking();
    expect(await world.preview({ version: NEW_VERSION })).toMatchObject({
      ...refusedAs('conflict'),
      reason: expect.stringContaining(id),
    });
    const other = await world.preview({ version: NEXT_MINOR });
    expect([other.status, other.plan.notes.at(-1)]).toEqual(['planned', expect.stringContaining(id)]);
  });

  test('a mistyped approval is named as such', async () => {
    const { world, id } = await asking();
    const { status, body } = await world.post(`/v1/runs/${id}/approve`, { approval: 'deadbeef' });
    expect([status, body.detail]).toEqual([409, expect.stringContaining('deadbeef')]);
  });
});

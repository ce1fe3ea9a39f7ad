import { readFileSync } from 'node:fs';
import { NEW_VERSION, OLD_VERSION } from '../../../sandbox/fleet.ts';
import { beginOperation } from '../../../sandbox/gke/operations.ts';
import { cancel, upgradeMaster, upgradePool } from '../../../sandbox/gke/upgrade.ts';
import { LOST, reconcile } from '../../../sandbox/kube/controllers.ts';
import { nodesOf, podsOf, remove } from '../../../sandbox/kube/objects.ts';
import { setTimer } from '../../../sandbox/world.ts';
import { parseNotification } from '../../../shared/notify/gke-notification.ts';
import { DAY, HOUR, MINUTE, SECOND } from '../../../shared/time/duration.ts';
import { killEverywhere } from '../../support/crashes.ts';
import { at, DEV, notificationOf, PROD, pushOf, refusedAs } from '../../support/world.ts';
import { BAD, guarded, RULE } from './scenes.ts';

const CART = 'Deployment shop/cart';
const HOLD = { hold: { groups: ['dev', 'prod'], for: '7d' } };
const NIGHTS = { id: 'nights', group: 'dev', pools: ['apps'], uptime: 'Mon-Fri 07:00-19:00 UTC' };
const exclusions = (world, id) =>
  Object.keys(world.sandbox.cluster(id).maintenancePolicy.window?.maintenanceExclusions ?? {});
const notify = (world, message) => world.call('notifications', 'POST', '/', pushOf(message));

async function badUpgrade(scene) {
  const world = await guarded({ cart: BAD, ...scene });
  world.upgrade();
  await world.settle();
  return world;
}

test('every kind of notification is understood, and none is acted on unless GKE confirms it', async () => {
  const samples = JSON.parse(
    readFileSync(new URL('../../fixtures/notifications.json', import.meta.url), 'utf8'),
  );
  const world = await guarded({ rule: HOLD });
  world.sandbox.world.projects['acme-dev'] = samples[0].attributes.project_id;
  for (const sample of [...samples, ...samples.toReversed()]) {
    expect((await notify(world, sample)).body).not.toHaveProperty('dropped');
  }
  await world.settle();
  expect([...new Set((await world.runs()).map(({ action, status }) => `${action} ${status}`))]).toEqual([
    'guard cancelled',
  ]);
  expect(world.writes).toEqual([]);
  const parsed = Object.fromEntries(
    samples.map(({ name, attributes }) => [name, parseNotification(attributes)]),
  );
  expect(new Set(Object.values(parsed).map(({ type }) => type)).size).toBe(4);
  expect(parsed).toMatchObject({
    'bulletin-controlplane-manual-steps': { resourceType: 'MASTER', patchedVersions: [] },
    'info-nodepool-succeeded-no-event-type': {
      state: 'SUCCEEDED',
      cluster: { project: 'acme-dev', location: 'us-central1-c' },
    },
    'info-end-of-support': { eventType: 'END_OF_SUPPORT', cluster: { project: '482910573641' } },
  });
});

test('a verdict names the workloads, the nodes and the time, and has the evidence as data', async () => {
  const world = await badUpgrade({ wire: true });
  const [verdict, afterRollback] = await world.told();
  expect(verdict).toMatch(
    /Deployment shop\/cart.*\d of \d.*CrashLoopBackOff.*gke-dev-eu-apps-.*2027.*3 checks/,
  );
  expect(afterRollback).toContain(`pin version = "${OLD_VERSION}"`);
  expect(await world.runs()).toMatchObject([
    {
      result: {
        verdict: 'regression',
        failing: [CART],
        tested: { workloads: 1, of: 1, share: 1 },
        workloads: [{ name: CART, finding: 'regression', wanted: 6, readyOnNew: 0 }],
        checks: [{ name: 'nodes', finding: 'healthy' }],
      },
    },
    { result: { outcome: 'rolled-back', recovered: [CART] } },
  ]);
  expect(world.sent('rollbackNodePoolUpgrade')).toMatchObject([[expect.anything(), { respectPdb: true }]]);
});

test('killed at any point, it rolls back once and holds', async () => {
  const rule = { hold: { groups: ['prod'] }, checkEvery: '3m' };
  await killEverywhere(
    () => guarded({ cart: BAD, rule }),
    async (world) => {
      world.upgrade();
      await world.settle();
      expect(world.versions()).toEqual([OLD_VERSION]);
      expect(exclusions(world, PROD)).toEqual(['steward-hold']);
      expect(world.sent(/rollbackNodePoolUpgrade|updateNodePool/)).toHaveLength(1);
    },
  );
});

describe('it does not act', () => {
  test.each([
    ['in observe mode', { rule: { ...HOLD, mode: 'observe' } }, /mode.*observe/],
    ['when told only to notify', { rule: { onRegression: 'notify' } }, /onRegression.*notify/],
    [
      'on an autoscaled blue-green upgrade',
      { apps: { strategy: 'AUTOSCALED_BLUE_GREEN' }, cart: { ...BAD, budget: { maxUnavailable: 1 } } },
      /cannot roll back an autoscaled/,
    ],
  ])('%s, and says so', async (_, scene, why) => {
    const world = await badUpgrade(scene);
    expect(world.writes).toEqual([]);
    expect(await world.runsOf('guard')).toMatchObject([{ result: { verdict: 'regression' } }]);
    expect((await world.told()).join()).toMatch(why);
  });

  test('when the old version is no longer offered', async () => {
    const world = await guarded({ cart: { ...BAD, failsAfterMs: 25 * MINUTE } });
    world.sandbox.world.versions = { all: [NEW_VERSION], channel: [NEW_VERSION] };
    world.upgrade();
    await world.settle();
    expect(world.writes).toEqual([]);
    expect(await world.runsOf('rollback')).toMatchObject([refusedAs('impossible')]);
  });

  test('on an upgrade that began before the rule was enforced', async () => {
    const world = await guarded({ cart: BAD, rule: { mode: 'observe' } });
    world.deliver = async () => true;
    world.upgrade();
    await world.runFor(MINUTE);
    world.setPolicy({ upgrades: [RULE] });
    await world.settle();
    expect(world.writes).toEqual([]);
    expect(await world.runs()).toMatchObject([
      { cause: { trigger: 'discovery' }, result: { verdict: 'regression' }, children: [] },
    ]);
  });

  test('on a late FAILED after a retry has succeeded', async () => {
    const world = await guarded();
    world.pool().trouble.upgradeFailsAfter = 1;
    world.upgrade();
    await world.sandbox.advanceTo(world.now + 20 * MINUTE);
    const late = world.sandbox.world.outbox.splice(0);
    world.pool().trouble = {};
    world.upgrade();
    await world.settle();
    for (const message of late.reverse()) await notify(world, message);
    await world.settle();
    expect(world.writes).toEqual([]);
    expect(world.versions()).toEqual([NEW_VERSION]);
  });

  test('on a downgrade or a recreation', async () => {
    const world = await guarded({ apps: { version: NEW_VERSION } });
    for (const version of [NEW_VERSION, OLD_VERSION]) {
      world.upgrade(version);
      await world.runFor(HOUR);
    }
    expect(await world.runs()).toEqual([]);
  });

  test('once the rule has been changed to notify', async () => {
    const world = await guarded({ cart: { ...BAD, failsAfterMs: 25 * MINUTE } });
    world.upgrade();
    await world.runFor(6 * MINUTE);
    world.setPolicy({ upgrades: [{ ...RULE, onRegression: 'notify' }] });
    await world.settle();
    expect(world.writes).toEqual([]);
    expect(await world.runs()).toMatchObject([{ result: { verdict: 'regression' }, children: [] }]);
  });

  test('twice on one version', async () => {
    const world = await badUpgrade();
    world.upgrade();
    await world.settle();
    const rollbacks = await world.runsOf('rollback');
    expect(rollbacks).toMatchObject([{ status: 'succeeded' }, refusedAs('rolled-back')]);
    expect(await world.told()).toContainEqual(expect.stringContaining(rollbacks[1].id));
    // Whoever is paged gets the command that rolls back, and not one that follows the refused run.
    const pages = (await world.messages()).filter(({ urgency }) => urgency === 'critical');
    expect(pages.map(({ commands }) => commands[0].words[1])).toEqual(['runs', 'rollback']);
    // Only the second guard's plan has to warn of that, and no other note names the version.
    const warns = ({ plan }) => plan.notes.some((note) => note.includes(NEW_VERSION));
    expect((await world.runsOf('guard')).map(warns)).toEqual([false, true]);
  });

  test('on a control plane, but holds the fleet', async () => {
    const world = await guarded({
      cart: { failsOn: 'everywhere', failsFrom: at('2027-01-04T08:21Z') },
      rule: HOLD,
    });
    world.cluster.version = OLD_VERSION;
    upgradeMaster(world.sandbox.world, world.cluster, NEW_VERSION, 'AUTOMATIC');
    await world.settle();
    expect(world.cluster.version).toBe(NEW_VERSION);
    expect(world.writes.map(([call]) => call)).toEqual(['setMaintenancePolicy', 'setMaintenancePolicy']);
    const { maintenanceExclusions } = world.sandbox.cluster(PROD).maintenancePolicy.window;
    expect(maintenanceExclusions['steward-hold'].maintenanceExclusionOptions.scope).toBe('NO_UPGRADES');
  });
});

test('a rollback that does not help says so, and is not repeated', async () => {
  const world = await guarded({ cart: BAD });
  world.upgrade();
  await world.runWhile(async () => (await world.runsOf('rollback')).length === 0);
  world.deploy({ image: 'app:2', failsOn: 'everywhere' });
  await world.runFor(DAY);
  expect(await world.runsOf('rollback')).toMatchObject([
    { status: 'failed', result: { outcome: 'did-not-help', failing: [CART] } },
  ]);
});

test('a rollback does not say that a workload has recovered if it has no Pods left', async () => {
  const world = await guarded({ cart: BAD, rule: { onRegression: 'approve' } });
  world.upgrade();
  await world.runFor(HOUR);
  world.deploy({ replicas: 0 });
  const [{ id }] = await world.runsOf('rollback');
  await world.post(`/v1/runs/${id}/approve`);
  expect((await world.finish(id)).result).toMatchObject({ outcome: 'rolled-back', recovered: [] });
  expect(world.versions()).toEqual([OLD_VERSION]);
});

test.each([true, false])(
  'holds come without waiting for the approval of a rollback (policy during an upgrade: %s)',
  async (policyDuringUpgrade) => {
    const world = await guarded({
      cart: BAD,
      rule: { ...HOLD, onRegression: 'approve' },
      switches: { policyDuringUpgrade },
    });
    world.upgrade();
    await world.runFor(HOUR);
    const [rollback] = await world.runsOf('rollback');
    expect(rollback.status).toBe('needs-approval');
    expect(world.versions()).toEqual([NEW_VERSION]);
    for (const id of [DEV, PROD]) expect(exclusions(world, id)).toEqual(['steward-hold']);
    // It was first asked while the upgrade could still be cancelled.
    expect(rollback.approval.question).toMatch(/the upgrade has finished/);
    await world.post(`/v1/runs/${rollback.id}/approve`);
    await world.settle();

    for (const id of [DEV, PROD]) {
      world.sandbox.cluster(id).autoUpgradeTo = NEW_VERSION;
      setTimer(world.sandbox.world, 'chores', id, 0);
    }
    world.tickEveryMs = HOUR;
    await world.runFor(3 * DAY);
    expect(world.versions()).toEqual([OLD_VERSION]);
    expect(world.versions('web', PROD)).toEqual([OLD_VERSION]);
  },
);

test('a cluster that is upgrading already when its hold comes is named', async () => {
  const world = await guarded({ cart: BAD, rule: HOLD, prod: { pools: [{ name: 'web', nodes: 9 }] } });
  world.upgrade();
  upgradePool(
    world.sandbox.world,
    world.sandbox.cluster(PROD),
    world.pool('web', PROD),
    NEW_VERSION,
    'AUTOMATIC',
  );
  await world.settle();
  const hold = (await world.runsOf('hold')).find(({ cluster }) => cluster === PROD);
  expect(await world.messages()).toContainEqual(
    expect.objectContaining({ run: hold.id, text: expect.stringMatching(/shop-us.*\(web\)/) }),
  );
});

describe('where actions meet', () => {
  test('a rollback goes ahead in a freeze, and with the concurrency limit used up', async () => {
    const limits = { concurrency: { fleet: 1 } };
    const world = await guarded({ cart: BAD, policy: { limits } });
    world.pool('web', PROD).trouble.hangs = true;
    await world.ask({ action: 'resize', cluster: PROD, pool: 'web', nodesPerZone: 2 }, 5 * MINUTE);
    world.setPolicy({
      upgrades: [RULE],
      limits: { ...limits, freezes: [{ group: 'dev', during: 'always' }] },
    });
    world.upgrade();
    await world.runFor(2 * HOUR);
    expect(world.versions()).toEqual([OLD_VERSION]);
    expect((await world.runsOf('resize'))[0].locks).toContain('place/fleet');
  });

  test('only a pause stops a rollback', async () => {
    const world = await guarded({ cart: BAD });
    await world.post('/v1/pause');
    world.upgrade();
    await world.runFor(2 * HOUR);
    expect(world.writes).toEqual([]);
    expect(world.versions()).toEqual([NEW_VERSION]);
    await world.post('/v1/resume');
    await world.settle();
    expect(world.versions()).toEqual([OLD_VERSION]);
  });

  test.each([true, false])(
    'our own rollback starts no guard and no second rollback (GKE announces it: %s)',
    async (announcesRollbacks) => {
      const world = await badUpgrade({ switches: { announcesRollbacks, announcesStarted: true } });
      await world.runFor(DAY);
      expect((await world.runs()).map(({ action }) => action)).toEqual(['guard', 'rollback']);
    },
  );

  test("a sleep waits for a guard's verdict", async () => {
    const world = await guarded({ policy: { resize: [NIGHTS] }, now: at('2027-01-04T18:25Z') });
    world.upgrade();
    await world.runUntil(at('2027-01-04T19:15Z'));
    expect(world.sizes()).toEqual([2, 2]);
    const [guard] = await world.runsOf('guard');
    expect(await world.runsOf('sleep')).toMatchObject([
      { status: 'waiting', reason: expect.stringContaining(guard.id) },
    ]);
    await world.settle();
    expect(world.sizes()).toEqual([0, 0]);
    expect((await world.run(guard.id)).result).toMatchObject({ verdict: 'healthy' });
  });

  test('and for the rollback after it', async () => {
    const world = await guarded({ cart: BAD, policy: { resize: [NIGHTS] }, now: at('2027-01-04T18:45Z') });
    world.upgrade();
    await world.settle();
    const [rollback] = await world.runsOf('rollback');
    expect(rollback.result).toMatchObject({ outcome: 'rolled-back', recovered: [CART] });
    expect(world.sizes()).toEqual([0, 0]);
    const sleep = Object.values(world.sandbox.world.operations).find(
      ({ type }) => type === 'SET_NODE_POOL_SIZE',
    );
    expect(sleep.startedAt).toBeGreaterThanOrEqual(rollback.updatedAt);
  });

  test('our own sleep of another pool is no regression', async () => {
    const others = [{ name: 'shop/batch', pool: 'system' }];
    const world = await guarded({
      others,
      policy: { resize: [{ ...NIGHTS, pools: ['system'] }] },
      now: at('2027-01-04T18:25Z'),
    });
    await world.runFor(2 * HOUR);
    world.upgrade();
    await world.settle();
    expect(await world.runsOf('guard')).toMatchObject([{ result: { verdict: 'healthy' } }]);
  });

  test.each([
    [BAD, 'regression', OLD_VERSION],
    [{}, 'healthy', NEW_VERSION],
  ])(
    'a pool upgraded in its sleep is judged from its wake-up, against its health before (%j)',
    async (cart, verdict, version) => {
      const world = await guarded({ cart, policy: { resize: [NIGHTS] }, now: at('2027-01-04T18:25Z') });
      await world.runUntil(at('2027-01-05T03:00Z'));
      world.upgrade();
      await world.runUntil(at('2027-01-05T06:59Z'));
      expect(await world.runsOf('guard')).toMatchObject([{ status: 'waiting' }]);
      await world.settle();
      expect(world.versions()).toEqual([version]);
      expect(await world.runsOf('guard')).toMatchObject([{ status: 'succeeded', result: { verdict } }]);
    },
  );
});

describe('on request', () => {
  test('rollback undoes a finished upgrade once, and refuses where there was none', async () => {
    const world = await guarded({ policy: { upgrades: [] } });
    expect(await world.ask({ action: 'rollback', pool: 'apps' })).toMatchObject(refusedAs('not-found'));
    world.upgrade();
    await world.runFor(HOUR);
    expect((await world.ask({ action: 'rollback', pool: 'apps' })).result).toMatchObject({
      outcome: 'rolled-back',
    });
    expect(world.versions()).toEqual([OLD_VERSION]);
    await world.ask({ action: 'rollback', pool: 'apps' });
    expect(world.writes).toHaveLength(1);
  });

  test('rollback checks what the regression broke, and not what was broken before', async () => {
    const others = [{ name: 'junk/old', pool: 'apps', failsOn: 'everywhere' }];
    const world = await badUpgrade({ others, rule: { onRegression: 'notify' } });
    const { result } = await world.ask({ action: 'rollback', pool: 'apps' });
    expect(result).toMatchObject({ outcome: 'rolled-back', recovered: [CART] });
  });

  test.each([
    ['has only begun', {}, 0],
    ['reached the pool in its sleep', { resize: [NIGHTS] }, 12 * HOUR],
  ])('rollback undoes a second upgrade to the same version, which %s', async (_, policy, waitMs) => {
    const world = await badUpgrade({ policy });
    world.tickEveryMs = HOUR;
    await world.runFor(waitMs);
    world.upgrade();
    await world.runFor(waitMs > 0 ? HOUR : 0);
    await world.ask({ action: 'rollback', pool: 'apps' });
    await world.runFor(HOUR);
    expect(world.pool().template).toBe(OLD_VERSION);
  });

  test('rollback does not succeed on nodes that have all stopped reporting', async () => {
    const world = await guarded({ policy: { upgrades: [] }, dev: { workloads: [] } });
    world.upgrade();
    await world.runFor(HOUR);
    const id = await world.start({ action: 'rollback', pool: 'apps' });
    await world.runFor(MINUTE);
    await world.sandbox.advanceTo(world.now + HOUR);
    for (const { metadata } of nodesOf(world.cluster)) metadata.annotations[LOST] = 'yes';
    reconcile(world.sandbox.world, world.cluster);
    expect((await world.finish(id)).result).toMatchObject({ outcome: 'nodes-not-ready' });
  });

  const failHalfWay = (world) => (world.pool().trouble.upgradeFailsAfter = 2);
  const cancelIt = ({ sandbox, cluster }) =>
    cancel(sandbox.world, cluster, Object.values(sandbox.world.operations)[0]);

  test.each([
    ['fails', failHalfWay, true],
    ['is cancelled', cancelIt, true],
    ['is cancelled, and has no error', cancelIt, false],
  ])('an upgrade whose operation %s has failed in the audit', async (_, trouble, cancelLeavesError) => {
    const world = await guarded({ policy: { upgrades: [] }, switches: { cancelLeavesError } });
    const audited = async () => (await world.get('/v1/audit')).body.entries;
    const id = await world.start({ action: 'upgrade', pool: 'apps' });
    await world.runFor(2 * MINUTE);
    expect(await audited()).toMatchObject([{ outcome: 'accepted' }]);
    trouble(world);
    await world.finish(id);
    expect(await audited()).toMatchObject([{ outcome: 'failed', error: expect.any(String) }]);
  });

  test('guard judges the latest upgrade', async () => {
    const world = await guarded({ policy: { upgrades: [] } });
    world.pool().trouble.deadVersion = NEW_VERSION;
    world.upgrade();
    const { result } = await world.ask({ action: 'guard', pool: 'apps', onRegression: 'rollback' });
    expect(result).toMatchObject({ verdict: 'regression', failing: ['nodes'] });
    await world.settle();
    expect(world.versions()).toEqual([OLD_VERSION]);
  });

  test.each([
    [{}, { status: 'succeeded', result: { outcome: 'upgraded' } }, NEW_VERSION],
    [BAD, { status: 'failed', result: { outcome: 'regression' } }, OLD_VERSION],
  ])('upgrade is guarded even with no rule (%j)', async (cart, ending, version) => {
    const world = await guarded({ cart, policy: { upgrades: [] } });
    expect(await world.ask({ action: 'upgrade', pool: 'apps', soak: '10m' })).toMatchObject(ending);
    await world.settle();
    expect(world.versions()).toEqual([version]);
    expect(await world.runsOf('guard')).toHaveLength(1);
  });

  const UPGRADED = { status: 'succeeded', result: { outcome: 'upgraded' } };
  const NOTHING_TO_DO = { status: 'succeeded', result: { outcome: 'nothing-to-do' } };

  test.each([
    [{ patchedVersions: ['1.32.9-gke.1', '1.33.5-gke.1080000'] }, UPGRADED, NEW_VERSION],
    [{ patchedVersions: ['1.33.1-gke.1'] }, NOTHING_TO_DO, OLD_VERSION],
    [{ patchedVersions: ['1.33.9-gke.1'] }, refusedAs('impossible'), OLD_VERSION],
    [{ patchedVersions: ['1.34.1-gke.1'] }, refusedAs('impossible'), OLD_VERSION],
    [{ resourceTypeAffected: 'RESOURCE_TYPE_CONTROLPLANE' }, NOTHING_TO_DO, OLD_VERSION],
  ])('upgrade as a reaction to a bulletin with %j', async (bulletin, ending, version) => {
    const reactions = [
      {
        id: 'patch',
        group: 'dev',
        when: { type: 'SecurityBulletinEvent' },
        run: { action: 'upgrade', pool: 'apps' },
      },
    ];
    const world = await guarded({ policy: { reactions } });
    await notify(
      world,
      notificationOf('SecurityBulletinEvent', {
        bulletinId: 'GCP-1',
        resourceTypeAffected: 'RESOURCE_TYPE_NODE',
        ...bulletin,
      }),
    );
    await world.settle();
    expect(await world.runsOf('upgrade')).toMatchObject([ending]);
    expect(world.versions()).toEqual([version]);
  });

  test('upgrade refuses a version that a hold keeps away', async () => {
    const world = await badUpgrade({ rule: HOLD });
    expect(await world.ask({ action: 'upgrade', cluster: PROD, pool: 'web' })).toMatchObject(
      refusedAs('held'),
    );
  });
});

test('discovery finds an upgrade that another operation on the nodes has followed', async () => {
  const world = await guarded();
  const { sandbox } = world;
  world.deliver = async () => true;
  const { name } = world.upgrade();
  await sandbox.advanceTo(world.now + HOUR);
  beginOperation(sandbox.world, world.cluster, world.pool(), 'UPGRADE_NODES', { kind: 'other' }, MINUTE);
  await world.runFor(10 * MINUTE);
  expect(await world.runsOf('guard')).toMatchObject([{ triggerData: { operation: name } }]);
});

test('a guard is replaced after its cluster has been out of its group for a while', async () => {
  const world = await guarded();
  world.upgrade();
  await world.runFor(7 * MINUTE);
  world.cluster.labels.env = 'other';
  await world.runFor(10 * MINUTE);
  world.cluster.labels.env = 'dev';
  await world.runFor(2 * HOUR);
  expect(await world.runsOf('guard')).toMatchObject([
    { status: 'cancelled' },
    { result: { verdict: 'healthy' } },
  ]);
});

test('a workload that failed on the new nodes is not excused by getting new Pods as the soak ends', async () => {
  const failure = { failsOn: 'everywhere', failure: 'unready', failsFrom: at('2027-01-04T08:11Z') };
  const world = await guarded({
    cart: { ...failure, failsAfterMs: 6 * MINUTE, startupMs: 2 * MINUTE },
    others: [{ name: 'web/front', pool: 'apps' }],
  });
  const operation = world.upgrade();
  await world.runWhile(async () => operation.status !== 'DONE', HOUR, MINUTE);
  await world.runUntil(operation.endedAt + 29 * MINUTE + 30 * SECOND);
  const pods = podsOf(world.cluster).filter(({ metadata }) => metadata.namespace === 'shop');
  for (const pod of pods) remove(world.cluster, 'pods', pod);
  await world.settle();
  expect((await world.runsOf('guard'))[0].result.verdict).toBe('inconclusive');
});

describe('Pods that are replaced in the soak, while the workload stays Ready', () => {
  /** Returns the guard's verdict, and how long after the upgrade it came. */
  async function replacedAt(minutes, cart) {
    const world = await guarded({ cart: { replicas: 2, ...cart }, apps: { nodes: 1 } });
    const operation = world.upgrade();
    await world.runWhile(async () => operation.status !== 'DONE', HOUR, MINUTE);
    for (const minute of minutes) {
      await world.runUntil(operation.endedAt + minute * MINUTE + 5 * SECOND);
      for (const pod of podsOf(world.cluster).filter(({ metadata }) => metadata.name.startsWith('cart-'))) {
        remove(world.cluster, 'pods', pod);
        await world.runFor(3 * MINUTE);
      }
    }
    await world.settle();
    const [{ result, updatedAt }] = await world.runsOf('guard');
    return { verdict: result.verdict, minutes: Math.floor((updatedAt - operation.endedAt) / MINUTE) };
  }

  test('prove nothing until one is as old as the soak', async () => {
    const { verdict } = await replacedAt([10], { ...BAD, failsAfterMs: 27 * MINUTE });
    expect(['inconclusive', 'regression']).toContain(verdict);
  });

  test('put a healthy verdict off until then', async () => {
    expect(await replacedAt([10])).toEqual({ verdict: 'healthy', minutes: 40 });
  });

  test('put it off by one more soak at most', async () => {
    const { verdict, minutes } = await replacedAt([10, 30, 50, 70, 90]);
    expect(verdict).toBe('healthy');
    expect(minutes).toBeGreaterThan(45);
    expect(minutes).toBeLessThanOrEqual(61);
  });
});

describe('Pods that have failed at an age beyond the soak', () => {
  const restart = ({ cluster }) => {
    const pods = podsOf(cluster).filter(({ metadata }) => metadata.name.startsWith('cart-'));
    for (const pod of pods) remove(cluster, 'pods', pod);
  };
  const verdicts = async (world) => (await world.runsOf('guard')).map(({ result }) => result?.verdict);
  /** One Pod that fails after running well is no sign. This returns when GKE has finished, and the Pod has failed. */
  async function failing() {
    const world = await guarded({
      cart: { replicas: 1, ...BAD, failsAfterMs: 12 * MINUTE },
      rule: { soak: '4m' },
      apps: { strategy: 'BLUE_GREEN' },
    });
    const operation = world.upgrade();
    await world.runWhile(async () => operation.status !== 'DONE', HOUR, MINUTE);
    return world;
  }

  test('are not made good by new ones that have yet to reach it', async () => {
    const world = await failing();
    restart(world);
    await world.settle();
    expect(await verdicts(world)).toEqual(['regression']);
  });

  test('count for the next guard too', async () => {
    const world = await failing();
    await world.settle();
    restart(world);
    await world.ask({ action: 'guard', pool: 'apps' });
    expect(await verdicts(world)).toEqual(['inconclusive', 'inconclusive']);
  });

  test('stay listed after a request that only names the guard that is watching', async () => {
    const world = await failing();
    await world.settle();
    await world.start({ action: 'guard', pool: 'apps', soak: '1h' });
    await world.runFor(MINUTE);
    const { result } = await world.ask({ action: 'guard', pool: 'apps' });
    expect(result).toEqual({ outcome: 'already-watched' });
    const [first] = await world.runsOf('guard');
    const { attention } = (await world.get('/v1/status')).body;
    expect(attention.map(({ run }) => run)).toContain(first.id);
  });
});

test('a workload that was healthy after the soak has to prove itself again once it has failed', async () => {
  const outage = (from, until) => ({
    failsOn: 'everywhere',
    failure: 'unready',
    failsFrom: at(`2027-01-04T${from}Z`),
    failsUntil: at(`2027-01-04T${until}Z`),
  });
  // The first outage keeps the guard watching past the soak.
  const front = { name: 'web/front', pool: 'apps', ...outage('08:45', '08:47') };
  const cart = outage('09:10', '09:12');
  const world = await guarded({ cart, others: [front] });
  world.upgrade();
  await world.settle();
  const [{ result, updatedAt }] = await world.runsOf('guard');
  expect(result.verdict).toBe('healthy');
  expect(updatedAt).toBeGreaterThanOrEqual(cart.failsUntil + 30 * MINUTE);
});

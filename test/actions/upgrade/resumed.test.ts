// The maintenance window closes during an upgrade. GKE shows it as cancelled, and resumes it in the next window.
import { rememberUpgrade } from '../../../functions/actions/upgrade/autopilot.ts';
import { latestUpgrade } from '../../../functions/actions/upgrade/history.ts';
import { readUpgrades } from '../../../functions/actions/upgrade/records.ts';
import { NEW_VERSION, OLD_VERSION } from '../../../sandbox/fleet.ts';
import { cancel, rollBack } from '../../../sandbox/gke/upgrade.ts';
import { transact } from '../../../shared/store/transaction.ts';
import { HOUR, MINUTE, SECOND } from '../../../shared/time/duration.ts';
import { at, DEV } from '../../support/world.ts';
import { BAD, guarded } from './scenes.ts';

/** The window closes at 08:18, when half of the pool has been upgraded. */
const maintenancePolicy = { window: { dailyMaintenanceWindow: { startTime: '04:18' } } };
const RESUMES_AT = at('2027-01-05T04:30Z');
const NO_RULES = { policy: { upgrades: [] } };
const ROLLBACK = { action: 'rollback', pool: 'apps' };

async function latest({ context: { gke }, cluster }) {
  return latestUpgrade({ gke, cluster: await gke.cluster(cluster) }, 'apps');
}

describe.each([true, false])('with the target named as the start of the resumption: %s', (isTarget) => {
  async function paused(scene) {
    const switches = { resumeStartsFromTarget: isTarget };
    const world = await guarded({ dev: { maintenancePolicy }, switches, ...scene });
    world.first = world.upgrade();
    await world.runFor(HOUR);
    world.tickEveryMs = HOUR;
    return world;
  }

  test('it is one upgrade, from the original version', async () => {
    const world = await paused(NO_RULES);
    const same = { from: OLD_VERSION, to: NEW_VERSION, firstStartedAt: world.first.startedAt };
    expect(world.versions()).toEqual([OLD_VERSION, NEW_VERSION]);
    expect(await latest(world)).toMatchObject({ ...same, state: 'CANCELED' });
    await world.runUntil(RESUMES_AT + HOUR);
    expect(world.versions()).toEqual([NEW_VERSION]);
    expect(await latest(world)).toMatchObject({
      ...same,
      state: 'SUCCEEDED',
      startedAt: RESUMES_AT,
      operations: [world.first.name, expect.any(String)],
    });
  });

  test('after a rollback, the same versions make a new upgrade', async () => {
    const world = await paused(NO_RULES);
    rollBack(world.sandbox.world, world.cluster, world.pool(), true);
    await world.runUntil(RESUMES_AT + HOUR);
    expect(world.versions()).toEqual([OLD_VERSION]);
    const { startedAt } = world.upgrade();
    expect(await latest(world)).toMatchObject({ from: OLD_VERSION, firstStartedAt: startedAt });
  });

  test.each([
    ['while it is paused', -HOUR, ['rollbackNodePoolUpgrade']],
    ['once it runs again', MINUTE, ['cancelOperation', 'rollbackNodePoolUpgrade']],
    ['once it has finished', HOUR, ['updateNodePool']],
  ])('a rollback that is let go %s takes the pool back', async (_, afterResumeMs, calls) => {
    const world = await paused(NO_RULES);
    await world.post('/v1/pause');
    const id = await world.start(ROLLBACK);
    await world.runUntil(RESUMES_AT + afterResumeMs);
    await world.post('/v1/resume');
    expect((await world.finish(id)).result).toMatchObject({ outcome: 'rolled-back', from: OLD_VERSION });
    expect(world.writes.map(([call]) => call)).toEqual(calls);
    await world.runFor(24 * HOUR);
    expect(world.versions()).toEqual([OLD_VERSION]);
  });

  test("a guard's rollback that is approved after the resumption takes the pool back", async () => {
    const dev = { maintenancePolicy: { window: { dailyMaintenanceWindow: { startTime: '04:28' } } } };
    const world = await paused({ cart: BAD, dev, apps: { nodes: 4 }, rule: { onRegression: 'approve' } });
    expect((await latest(world)).state).toBe('CANCELED');
    await world.runUntil(RESUMES_AT + 2 * MINUTE);
    const [{ id, approval }] = await world.runsOf('rollback');
    await world.post(`/v1/runs/${id}/approve`, { approval: approval.id });
    expect((await world.finish(id)).result).toMatchObject({ outcome: 'rolled-back', from: OLD_VERSION });
    expect(world.versions()).toEqual([OLD_VERSION]);
  });

  test('its guard stays through the pause, and judges all of it', async () => {
    const world = await paused();
    await world.runUntil(RESUMES_AT + 3 * HOUR);
    expect(await world.runs()).toMatchObject([
      { action: 'guard', result: { verdict: 'healthy', from: OLD_VERSION } },
    ]);
  });

  test.each(['notification', 'discovery'])('its guard is woken for the resumption by %s', async (trigger) => {
    const world = await paused({ rule: { soak: '10m' } });
    world.tickEveryMs = MINUTE;
    const [{ wakeAt }] = await world.runsOf('guard');
    await world.runUntil(wakeAt + MINUTE);
    if (trigger === 'discovery') world.deliver = async () => true;
    world.cluster.maintenancePolicy.window = {};
    const { name } = world.upgrade();
    await world.runFor(7 * MINUTE);
    expect(await world.runsOf('guard')).toMatchObject([
      { phase: { progress: { state: { upgrade: { operation: name } } } } },
    ]);
  });

  test('a retry of a failed upgrade, whose guard has ended, gets a new one', async () => {
    const world = await guarded({ cart: BAD, switches: { resumeStartsFromTarget: isTarget } });
    world.pool().trouble.upgradeError = { code: 8, message: 'Insufficient quota.' };
    world.upgrade();
    await world.settle();
    world.pool().trouble = {};
    world.upgrade();
    await world.settle();
    const verdicts = (await world.runsOf('guard')).map(({ result }) => result.verdict);
    expect({ verdicts, versions: world.versions() }).toEqual({
      verdicts: ['inconclusive', 'regression'],
      versions: [OLD_VERSION],
    });
  });

  test.each(['notification', 'discovery'])('a resumption with no guard gets one by %s', async (trigger) => {
    const world = await paused(NO_RULES);
    await world.runUntil(RESUMES_AT - 2 * HOUR);
    world.tickEveryMs = MINUTE;
    await world.runUntil(RESUMES_AT - MINUTE);
    if (trigger === 'discovery') world.deliver = async () => true;
    world.setPolicy({ upgrades: [{ id: 'guard', group: 'dev' }] });
    await world.settle();
    expect(await world.runsOf('guard')).toMatchObject([
      { cause: { trigger }, result: { from: OLD_VERSION, to: NEW_VERSION } },
    ]);
  });
});

test('a retry that begins between the verdict of a guard and its end gets a new one', async () => {
  const world = await guarded({ rule: { onRegression: 'notify', hold: { groups: ['prod'] } } });
  // The guard stays after its verdict, until it can list every cluster that it is to hold.
  world.sandbox.world.missingZones = ['us-east1-b'];
  world.pool().trouble.upgradeError = { code: 3, message: `Node version ${NEW_VERSION} is not compatible.` };
  world.upgrade();
  await world.runFor(10 * MINUTE);
  world.pool().trouble = {};
  world.upgrade();
  await world.runFor(30 * MINUTE);
  expect(await world.runsOf('guard')).toMatchObject([{ status: 'waiting' }, { status: 'waiting' }]);
  world.sandbox.world.missingZones = [];
  await world.runFor(10 * MINUTE);
  await world.settle();
  const verdicts = (await world.runsOf('guard')).map(({ result }) => result.verdict);
  expect(verdicts).toEqual(['regression', 'healthy']);
});

describe('after an upgrade was cancelled at once', () => {
  async function cancelled({ isNotified, ...scene }) {
    const world = await guarded(scene);
    world.deliverAsUsual = world.deliver;
    if (!isNotified) world.deliver = async () => true;
    world.first = world.upgrade();
    cancel(world.sandbox.world, world.cluster, world.first);
    while (world.first.status !== 'DONE') await world.runFor(10 * SECOND);
    return world;
  }

  test('it is found although another operation on its nodes has followed it', async () => {
    const world = await cancelled({ isNotified: false });
    // This operation changes no node.
    world.upgrade(OLD_VERSION);
    expect(await world.runs()).toEqual([]);
    await world.runFor(10 * MINUTE);
    expect(await world.runsOf('guard')).toMatchObject([{ triggerData: { operation: world.first.name } }]);
  });

  test('a retry is judged although its notification comes before its entry in the history', async () => {
    const world = await cancelled({ isNotified: false });
    world.deliver = world.deliverAsUsual;
    world.upgrade();
    const entry = world.pool().history.pop();
    await world.runFor(30 * SECOND);
    world.pool().history.push(entry);
    await world.settle();
    expect(await world.runsOf('guard')).toMatchObject([{ result: { verdict: 'healthy' } }]);
  });

  test('a retry gets a new guard if the first ends without having seen it', async () => {
    const world = await cancelled({ isNotified: true, rule: { checkEvery: '10m' } });
    world.deliver = async () => true;
    const { name } = world.upgrade();
    await world.runFor(7 * MINUTE);
    const [{ id }] = await world.runsOf('guard');
    await world.post(`/v1/runs/${id}/cancel`);
    await world.runFor(10 * MINUTE);
    expect(await world.runsOf('guard')).toMatchObject([{ id }, { triggerData: { operation: name } }]);
  });
});

test('on Autopilot, a resumption is guarded if the upgrade had stopped before its first node', async () => {
  const switches = { cancelLeavesError: false, resumeStartsFromTarget: true };
  const world = await guarded({ dev: { autopilot: true }, switches });
  cancel(world.sandbox.world, world.cluster, world.upgrade());
  await world.settle();
  world.upgrade();
  await world.settle();
  expect(await world.runsOf('guard')).toMatchObject([
    { result: { outcome: 'upgrade-cancelled' } },
    { cause: { trigger: 'notification' }, result: { verdict: 'healthy', from: OLD_VERSION } },
  ]);
});

describe('on Autopilot, after a reconciliation with outdated listings', () => {
  async function unnotified() {
    const world = await guarded({ dev: { autopilot: true } });
    const { gke } = world.context;
    world.deliver = async () => true;
    world.listings = {
      clusters: await gke.clusters(DEV.split('/')[0]),
      projectOperations: await gke.projectOperations(DEV.split('/')[0]),
    };
    return world;
  }

  /** The lists of the whole project are those from before the upgrade. */
  async function runWithOld(world, method, duration) {
    const { gke } = world.context;
    const read = gke[method];
    gke[method] = async (project, location) =>
      location ? read.call(gke, project, location) : world.listings[method];
    await world.runFor(duration);
    gke[method] = read;
  }

  test('a resumption is still known as a part of its upgrade', async () => {
    const world = await unnotified();
    const first = world.upgrade();
    cancel(world.sandbox.world, world.cluster, first);
    await world.settle();
    await runWithOld(world, 'clusters', 10 * MINUTE);
    const { name } = world.upgrade();
    await world.settle();
    const [, guard] = await world.runsOf('guard');
    expect(guard).toMatchObject({ triggerData: { operation: name }, result: { from: OLD_VERSION } });
    const { lastChange } = await transact(world.context.store, (records) =>
      readUpgrades(records, DEV, 'apps'),
    );
    expect(lastChange.startedAt).toBe(first.startedAt);
  });

  test('an upgrade does not take the place of a later one', async () => {
    const { context, cluster: name } = await unnotified();
    const later = { from: NEW_VERSION, to: '1.34.1-gke.100', startedAt: at('2027-01-04T10:00Z') };
    const earlier = { from: OLD_VERSION, to: NEW_VERSION, startedAt: at('2027-01-04T09:00Z') };
    const cluster = await context.gke.cluster(name);
    const { lastChange } = await transact(context.store, async (records) => {
      for (const { startedAt, ...versions } of [later, earlier])
        await rememberUpgrade({ cluster, records }, 'apps', { ...versions, firstStartedAt: startedAt });
      return readUpgrades(records, DEV, 'apps');
    });
    expect(lastChange).toEqual(later);
  });

  test.each(['clusters', 'projectOperations'])('an upgrade is still found (%s)', async (method) => {
    const world = await unnotified();
    world.upgrade();
    await runWithOld(world, method, 45 * MINUTE);
    await world.settle();
    expect(await world.runsOf('guard')).toMatchObject([{ result: { from: OLD_VERSION, to: NEW_VERSION } }]);
  });
});

test('an upgrade run whose operation a person cancels ends, and frees its pool', async () => {
  const world = await guarded(NO_RULES);
  const id = await world.start({ action: 'upgrade', pool: 'apps' });
  await world.runFor(2 * MINUTE);
  const [operation] = Object.values(world.sandbox.world.operations);
  cancel(world.sandbox.world, world.cluster, operation);
  expect(await world.finish(id, HOUR)).toMatchObject({ result: { outcome: 'unverified' }, locks: [] });
  expect(await world.runsOf('guard')).toMatchObject([{ status: 'waiting' }]);
  expect((await world.ask({ action: 'upgrade', pool: 'apps' })).result).toMatchObject({
    outcome: 'upgraded',
  });
  expect(world.versions()).toEqual([NEW_VERSION]);
});

test('on Autopilot, whose pools have no history, an upgrade is guarded once without any notification', async () => {
  const world = await guarded({ dev: { autopilot: true } });
  world.deliver = async () => true;
  world.upgrade();
  await world.settle();
  // A recreation of the nodes is no second upgrade.
  world.upgrade();
  await world.settle();
  expect(await world.runsOf('guard')).toMatchObject([
    { cause: { trigger: 'discovery' }, result: { verdict: 'healthy', from: OLD_VERSION, to: NEW_VERSION } },
  ]);
});

describe('on Autopilot, after the nodes were upgraded and then recreated', () => {
  const RULE = { id: 'guard', group: 'dev', soak: '2h' };
  const JUDGED = { result: { verdict: 'healthy', from: OLD_VERSION, to: NEW_VERSION } };

  async function recreated() {
    const world = await guarded({ dev: { autopilot: true }, policy: { upgrades: [RULE] } });
    world.first = world.upgrade();
    await world.runFor(40 * MINUTE);
    world.upgrade();
    await world.runFor(30 * MINUTE);
    return world;
  }

  test('a guard that the policy withdrew for a while is replaced', async () => {
    const world = await recreated();
    world.setPolicy({ upgrades: [] });
    await world.runFor(5 * MINUTE);
    world.setPolicy({ upgrades: [{ ...RULE, soak: '10m' }] });
    await world.settle();
    expect(await world.runsOf('guard')).toMatchObject([
      { status: 'cancelled' },
      { ...JUDGED, triggerData: { operation: world.first.name } },
    ]);
  });

  test('a person who cancelled the guard can ask for another', async () => {
    const world = await recreated();
    const [{ id }] = await world.runsOf('guard');
    await world.post(`/v1/runs/${id}/cancel`);
    await world.runFor(MINUTE);
    expect(await world.ask({ action: 'guard', pool: 'apps', soak: '10m' })).toMatchObject(JUDGED);
  });
});

test.each([true, false])(
  'on Autopilot, a paused upgrade is judged to its end without any notification (the pause shows an error: %s)',
  async (cancelLeavesError) => {
    const world = await guarded({ dev: { autopilot: true }, switches: { cancelLeavesError } });
    world.deliver = async () => true;
    const first = world.upgrade();
    await world.runFor(6 * MINUTE);
    cancel(world.sandbox.world, world.cluster, first);
    await world.runFor(20 * MINUTE);
    expect(world.versions()).toEqual([OLD_VERSION, NEW_VERSION]);
    world.upgrade();
    await world.settle();
    expect(await world.runsOf('guard')).toMatchObject([
      { result: { verdict: 'healthy', from: OLD_VERSION } },
    ]);
  },
);

test('on Autopilot, a regression starts no rollback, whatever the rule says', async () => {
  const world = await guarded({ dev: { autopilot: true }, cart: BAD });
  world.upgrade();
  await world.settle();
  expect(await world.runs()).toMatchObject([{ action: 'guard', result: { verdict: 'regression' } }]);
});

test.each([true, false])(
  'a rollback is suggested only where GKE allows one (Autopilot: %s)',
  async (autopilot) => {
    const world = await guarded({ dev: { autopilot }, cart: BAD, rule: { onRegression: 'notify' } });
    world.upgrade();
    await world.settle();
    await world.runFor(10 * MINUTE);
    const [guard] = await world.runsOf('guard');
    const { body } = await world.call('ops', 'GET', '/v1/status');
    const harm = body.attention.find(({ run }) => run === guard.id);
    const suggestsRollback = ({ commands = [] }) => commands.some(({ words }) => words[1] === 'rollback');
    expect(guard.result.verdict).toBe('regression');
    expect([guard, harm].map(suggestsRollback)).toEqual([!autopilot, !autopilot]);
  },
);

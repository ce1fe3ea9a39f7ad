// Things change between a run's plan and its write.
import { NEW_VERSION, OLD_VERSION } from '../../../sandbox/fleet.ts';
import { beginOperation } from '../../../sandbox/gke/operations.ts';
import { cancel, rollBack } from '../../../sandbox/gke/upgrade.ts';
import { audit } from '../../../shared/engine/audit.ts';
import { Transaction } from '../../../shared/store/transaction.ts';
import { DAY, HOUR, MINUTE } from '../../../shared/time/duration.ts';
import { at, DEV, PROD, refusedAs } from '../../support/world.ts';
import { BAD, guarded } from './scenes.ts';

const MIDDLE_VERSION = '1.33.4-gke.1900000';
const VERSIONS = [NEW_VERSION, MIDDLE_VERSION, OLD_VERSION];
const NIGHTS = { id: 'nights', group: 'dev', pools: ['apps'], uptime: 'Mon-Fri 07:00-19:00 UTC' };
const HOLD_PROD = { hold: { groups: ['prod'] } };

async function fleet(scene = { policy: { upgrades: [] } }) {
  const world = await guarded(scene);
  world.sandbox.world.versions = { all: VERSIONS, channel: VERSIONS };
  return world;
}

/** An operation on the whole cluster, during which GKE refuses every write. */
function keepBusy(world, id, durationMs) {
  const { sandbox } = world;
  beginOperation(
    sandbox.world,
    sandbox.cluster(id),
    undefined,
    'REPAIR_CLUSTER',
    { kind: 'other' },
    durationMs,
  );
}

/** Starts a run and lets it begin, with GKE refusing its writes until `goOn` is called. */
async function startBlocked(world, request) {
  const call = /updateNodePool|rollbackNodePoolUpgrade|cancelOperation|setMaintenancePolicy/;
  world.sandbox.faults.push({ call, code: 8, times: 1000 });
  const id = await world.start(request);
  await world.runFor(MINUTE);
  expect(await world.run(id)).toMatchObject({ status: 'waiting', phase: { kind: 'executing' } });
  return function goOn() {
    world.sandbox.faults.length = 0;
    world.writes.length = 0;
    return world.finish(id);
  };
}

const deletePool = (world) =>
  (world.cluster.pools = world.cluster.pools.filter(({ name }) => name !== 'apps'));
const stopOffering = (world, version) => {
  const offered = VERSIONS.filter((each) => each !== version);
  world.sandbox.world.versions = { all: offered, channel: offered };
};

describe('an upgrade', () => {
  const upgradeTo = (version) => ({ action: 'upgrade', pool: 'apps', version, soak: '5m' });
  const upgradeProd = { action: 'upgrade', cluster: PROD, pool: 'web', version: NEW_VERSION };

  test.each([
    ['at once', () => undefined],
    ['behind another hold', (world) => world.start({ action: 'hold', cluster: PROD, for: '1d' })],
  ])('that waits for GKE does not install a version that is held meanwhile, %s', async (_, before) => {
    const world = await fleet({ cart: BAD, rule: HOLD_PROD, switches: { policyDuringUpgrade: false } });
    keepBusy(world, PROD, 2 * HOUR);
    await before(world);
    const id = await world.start(upgradeProd);
    world.upgrade();
    await world.settle();
    expect({ run: await world.run(id), versions: world.versions('web', PROD) }).toMatchObject({
      run: refusedAs('held'),
      versions: [OLD_VERSION],
    });
  });

  test("waits while a guard's hold on its version needs an approval", async () => {
    const approvals = [{ actions: ['hold'], groups: ['prod'] }];
    const world = await fleet({ cart: BAD, rule: HOLD_PROD, policy: { approvals } });
    world.upgrade();
    await world.runFor(HOUR);
    const [hold] = await world.runsOf('hold');
    const run = await world.ask(upgradeProd, 30 * MINUTE);
    expect({ hold: hold.status, upgrade: run.status, target: world.pool('web', PROD).version }).toEqual({
      hold: 'needs-approval',
      upgrade: 'waiting',
      target: OLD_VERSION,
    });
  });

  test.each([MIDDLE_VERSION, NEW_VERSION])(
    'to %s has nothing to do while GKE goes that far',
    async (version) => {
      const world = await fleet();
      world.upgrade(NEW_VERSION);
      const { status, result } = await world.ask(upgradeTo(version));
      await world.runFor(2 * HOUR);
      expect({ status, result, writes: world.writes, versions: world.versions() }).toEqual({
        status: 'succeeded',
        result: { outcome: 'nothing-to-do', version: NEW_VERSION },
        writes: [],
        versions: [NEW_VERSION],
      });
    },
  );

  test.each([
    ['has begun', 0],
    ['has finished', HOUR],
  ])('has nothing to do once a higher upgrade %s while it waited', async (_, elapsedMs) => {
    const world = await fleet();
    const goOn = await startBlocked(world, upgradeTo(MIDDLE_VERSION));
    world.upgrade(NEW_VERSION);
    await world.sandbox.advanceTo(world.now + elapsedMs);
    const { result } = await goOn();
    expect({ result, writes: world.writes }).toEqual({
      result: { outcome: 'nothing-to-do', version: NEW_VERSION },
      writes: [],
    });
  });

  test('goes on from a lower version that the pool reached while it waited', async () => {
    const world = await fleet();
    const goOn = await startBlocked(world, upgradeTo(NEW_VERSION));
    world.upgrade(MIDDLE_VERSION);
    expect((await goOn()).result).toMatchObject({
      outcome: 'upgraded',
      from: MIDDLE_VERSION,
      to: NEW_VERSION,
    });
    expect(world.versions()).toEqual([NEW_VERSION]);
  });

  const failedUpgrade = (version) => async (world) => {
    world.pool().trouble.upgradeFailsAfter = 2;
    world.upgrade(version);
    await world.sandbox.advanceTo(world.now + HOUR);
  };

  test.each([
    ['the pool is deleted', deletePool, 'not-found'],
    ['the control plane goes back', (world) => (world.cluster.version = OLD_VERSION), 'impossible'],
    ['GKE withdraws the version', (world) => stopOffering(world, MIDDLE_VERSION), 'impossible'],
    ['a higher upgrade stops half way', failedUpgrade(NEW_VERSION), 'conflict'],
    ['the same upgrade stops half way', failedUpgrade(MIDDLE_VERSION), 'outdated'],
  ])('is refused if %s while it waits', async (_, change, code) => {
    const world = await fleet();
    const goOn = await startBlocked(world, upgradeTo(MIDDLE_VERSION));
    await change(world);
    expect(await goOn()).toMatchObject(refusedAs(code));
    expect(world.writes).toEqual([]);
  });

  const freeze = (world) =>
    world.setPolicy({ upgrades: [], limits: { freezes: [{ group: 'dev', during: 'always' }] } });

  test.each([
    ['a freeze', freeze, (world) => world.setPolicy({ upgrades: [] })],
    ['a pause', (world) => world.post('/v1/pause'), (world) => world.post('/v1/resume')],
  ])('that waits for GKE also waits out %s that begins meanwhile', async (_, begin, end) => {
    const world = await fleet();
    keepBusy(world, DEV, 30 * MINUTE);
    const id = await world.start(upgradeTo(NEW_VERSION));
    await world.runFor(5 * MINUTE);
    await begin(world);
    await world.runFor(HOUR);
    expect(world.pool().version).toBe(OLD_VERSION);
    await end(world);
    expect((await world.finish(id)).result).toMatchObject({ outcome: 'upgraded' });
  });

  test('goes ahead under a hold that names no version, since that is for automatic upgrades', async () => {
    const world = await fleet();
    await world.ask({ action: 'hold' });
    expect((await world.ask(upgradeTo(NEW_VERSION))).result).toMatchObject({ outcome: 'upgraded' });
  });

  test("does not take somebody else's operation for its own write, whose answer was lost", async () => {
    const world = await fleet();
    world.sandbox.faults.push({ call: /updateNodePool/, code: 14 });
    const id = await world.start(upgradeTo(MIDDLE_VERSION));
    await world.runFor(0);
    world.upgrade(NEW_VERSION);
    expect(await world.finish(id)).toMatchObject({ result: { outcome: 'nothing-to-do' }, children: [] });
  });

  test('finds its own operation when the answer was lost, and leaves one audit entry', async () => {
    const world = await fleet();
    world.sandbox.faults.push({ call: /updateNodePool/, code: 14, afterEffect: true });
    const { result, children } = await world.ask(upgradeTo(NEW_VERSION));
    expect(result).toEqual({
      outcome: 'upgraded',
      from: OLD_VERSION,
      to: NEW_VERSION,
      guard: children[0],
      verdict: 'healthy',
    });
    const entries = await new Transaction(world.context.store).scan(audit, { prefix: '' });
    expect([...entries.values()]).toMatchObject([
      { before: OLD_VERSION, after: NEW_VERSION, outcome: 'applied' },
    ]);
  });

  test('waits over a weekend for a sleeping pool, without a concurrency slot, and is then judged', async () => {
    const policy = { upgrades: [], resize: [NIGHTS], limits: { concurrency: { fleet: 1 } } };
    const world = await fleet({ cart: BAD, policy, now: at('2027-01-08T18:25Z') });
    await world.runFor(2 * HOUR);
    const id = await world.start(upgradeTo(NEW_VERSION));
    world.tickEveryMs = HOUR;
    await world.runFor(2 * DAY);
    const { status, locks } = await world.run(id);
    expect({ status, locks, sent: world.sent('updateNodePool') }).toEqual({
      status: 'waiting',
      locks: [`lane/upgrade/${DEV}/apps`],
      sent: [],
    });
    await world.runUntil(at('2027-01-11T07:00Z'));
    await world.settle();
    expect((await world.run(id)).result).toMatchObject({ outcome: 'regression' });
    expect(world.versions()).toEqual([OLD_VERSION]);
  });

  test('does not bring back a version that was rolled back while it waited', async () => {
    const world = await fleet();
    world.pool().trouble.upgradeFailsAfter = 2;
    world.upgrade();
    await world.runFor(HOUR);
    await world.post('/v1/pause');
    await world.start({ action: 'rollback', pool: 'apps' });
    await world.runFor(MINUTE);
    const id = await world.start(upgradeTo(NEW_VERSION));
    await world.runFor(MINUTE);
    world.pool().trouble = {};
    await world.post('/v1/resume');
    await world.settle();
    expect({ status: (await world.run(id)).status, versions: world.versions() }).toEqual({
      status: 'refused',
      versions: [OLD_VERSION],
    });
  });
});

describe('a rollback', () => {
  const request = { action: 'rollback', pool: 'apps' };

  test.each([
    ['the pool is deleted', deletePool, { status: 'cancelled', result: { outcome: 'pool-deleted' } }],
    [
      'the pool is given another version',
      (world) => world.upgrade(MIDDLE_VERSION),
      { status: 'cancelled', result: { outcome: 'overtaken' } },
    ],
    ['GKE withdraws the old version', (world) => stopOffering(world, OLD_VERSION), refusedAs('impossible')],
  ])('sends nothing if %s while it waits', async (_, change, ending) => {
    const world = await fleet();
    world.upgrade();
    await world.runFor(HOUR);
    const goOn = await startBlocked(world, request);
    change(world);
    expect(await goOn()).toMatchObject(ending);
    expect(world.writes).toEqual([]);
  });

  test('only checks a pool that someone else took back while it waited', async () => {
    const world = await fleet({ policy: { upgrades: [] }, switches: { rollbackRestoresVersion: true } });
    world.pool().trouble.upgradeFailsAfter = 2;
    world.upgrade();
    await world.runFor(HOUR);
    world.pool().trouble = {};
    const goOn = await startBlocked(world, request);
    rollBack(world.sandbox.world, world.cluster, world.pool(), true);
    expect((await goOn()).result).toMatchObject({ outcome: 'rolled-back' });
    expect(world.writes).toEqual([]);
  });

  test('undoes an upgrade that someone else cancelled during a pause', async () => {
    const world = await fleet();
    const operation = world.upgrade();
    await world.post('/v1/pause');
    const id = await world.start(request);
    await world.runFor(2 * MINUTE);
    cancel(world.sandbox.world, world.cluster, operation);
    await world.runFor(30 * MINUTE);
    await world.post('/v1/resume');
    expect((await world.finish(id)).result).toMatchObject({ outcome: 'rolled-back' });
    expect(world.writes.map(([call]) => call)).toEqual(['rollbackNodePoolUpgrade']);
  });

  test('does not cancel an upgrade if it could not go back after all', async () => {
    const world = await fleet();
    world.upgrade();
    await world.post('/v1/pause');
    const id = await world.start(request);
    await world.runFor(MINUTE);
    world.pool().strategy = 'AUTOSCALED_BLUE_GREEN';
    await world.post('/v1/resume');
    expect({ status: (await world.finish(id)).status, writes: world.writes }).toEqual({
      status: 'refused',
      writes: [],
    });
  });

  test('of a pool that fell asleep before the approval claims nothing about its workloads', async () => {
    const scene = { cart: BAD, rule: { onRegression: 'approve' }, policy: { resize: [NIGHTS] } };
    const world = await fleet({ ...scene, now: at('2027-01-04T18:00Z') });
    world.upgrade();
    await world.runFor(2 * HOUR);
    const [{ id }] = await world.runsOf('rollback');
    await world.post(`/v1/runs/${id}/approve`);
    expect(await world.finish(id)).toMatchObject({ status: 'succeeded', result: { outcome: 'unverified' } });
    expect(world.pool().template).toBe(OLD_VERSION);
  });
});

describe('a hold', () => {
  const time = (date) => ({ seconds: String(at(date) / 1000) });

  test('is refused, and forgotten, if others use up the exclusions while it waits', async () => {
    const world = await fleet();
    const goOn = await startBlocked(world, { action: 'hold', controlPlane: true });
    const theirs = { startTime: time('2027-02-01'), endTime: time('2027-02-02') };
    const maintenanceExclusions = { a: theirs, b: theirs, c: theirs };
    world.cluster.maintenancePolicy = { resourceVersion: 'theirs', window: { maintenanceExclusions } };
    const { status } = await goOn();
    const { holds } = (await world.get('/v1/holds')).body;
    expect({ status, holds, writes: world.writes }).toEqual({ status: 'refused', holds: [], writes: [] });
  });

  test('takes the wider scope if the cluster leaves its release channel while it waits', async () => {
    const world = await fleet();
    const goOn = await startBlocked(world, { action: 'hold' });
    world.cluster.channel = undefined;
    expect((await goOn()).result).toMatchObject({ outcome: 'held', scope: 'NO_UPGRADES' });
  });

  test('that is cancelled after its write was sent shows as placed', async () => {
    const world = await fleet();
    const id = await world.start({ action: 'hold' });
    await world.runFor(0);
    await world.post(`/v1/runs/${id}/cancel`, {});
    await world.runFor(10 * MINUTE);
    const { clusters } = (await world.get('/v1/status')).body;
    expect((await world.run(id)).status).toBe('cancelled');
    expect(clusters.flatMap(({ hold }) => hold ?? [])).toMatchObject([{ placed: true }]);
  });
});

describe('cancelling', () => {
  test('a guard stops neither its holds nor its rollback', async () => {
    const world = await fleet({ cart: BAD, rule: HOLD_PROD });
    // The guard stays until it can list every project, and the hold until GKE is free.
    world.setPolicy({
      projects: ['acme-dev', 'acme-prod', 'acme-unreadable'],
      upgrades: [{ id: 'guard', group: 'dev', onRegression: 'rollback', ...HOLD_PROD }],
    });
    const { clusters } = world.context.gke;
    world.context.gke.clusters = (project) =>
      project === 'acme-unreadable'
        ? Promise.resolve({ clusters: [], missingZones: ['us-east1-b'] })
        : clusters.call(world.context.gke, project);
    keepBusy(world, PROD, 2 * HOUR);
    world.upgrade();
    await world.runWhile(async () => (await world.runsOf('rollback')).length === 0);
    const [guard] = await world.runsOf('guard');
    await world.post(`/v1/runs/${guard.id}/cancel`, {});
    await world.settle();
    const [[hold], [rollback]] = [await world.runsOf('hold'), await world.runsOf('rollback')];
    expect({ guard: await world.run(guard.id), hold, rollback }).toMatchObject({
      guard: { status: 'cancelled', children: [hold.id, rollback.id] },
      hold: { result: { outcome: 'held', versions: [NEW_VERSION] } },
      rollback: { result: { outcome: 'rolled-back' } },
    });
  });

  test('an upgrade leaves its guard watching', async () => {
    const world = await fleet({ cart: BAD, policy: { upgrades: [] } });
    const id = await world.start({ action: 'upgrade', pool: 'apps' });
    await world.runFor(2 * MINUTE);
    await world.post(`/v1/runs/${id}/cancel`, {});
    await world.settle();
    expect({ upgrade: await world.run(id), guards: await world.runsOf('guard') }).toMatchObject({
      upgrade: { status: 'cancelled' },
      guards: [{ result: { verdict: 'regression' } }],
    });
    expect(world.versions()).toEqual([OLD_VERSION]);
  });
});

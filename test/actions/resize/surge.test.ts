// GKE begins to upgrade a pool while a run is under way, and its surge node shows in the instance group.
import { readPool } from '../../../functions/actions/resize/records.ts';
import { NEW_VERSION } from '../../../sandbox/fleet.ts';
import { beginOperation } from '../../../sandbox/gke/operations.ts';
import { setSize } from '../../../sandbox/gke/resize.ts';
import { cancel, upgradePool } from '../../../sandbox/gke/upgrade.ts';
import { ZONE_LABEL } from '../../../shared/clients/kube-model.ts';
import { audit } from '../../../shared/engine/audit.ts';
import { Transaction } from '../../../shared/store/transaction.ts';
import { HOUR, MINUTE, SECOND } from '../../../shared/time/duration.ts';
import { interrupt } from '../../support/crashes.ts';
import { at, DEV, devCluster, simulate } from '../../support/world.ts';

const RULE = { id: 'rule', group: 'dev', pools: ['apps'] };

function oneZone(apps, more) {
  return simulate({ clusters: [devCluster({ apps: { zones: ['europe-west1-b'], ...apps } })], ...more });
}

const targetOf = (world) => [world.sandbox.world, world.sandbox.cluster(DEV), world.pool()];
const upgrade = (world) => upgradePool(...targetOf(world), NEW_VERSION, 'AUTOMATIC');

test('a surge node does not pass for the node that a resize was to add', async () => {
  const world = await oneZone({ nodes: 1 });
  const repairMs = 10 * MINUTE + 5 * SECOND;
  beginOperation(...targetOf(world), 'AUTO_REPAIR_NODES', { kind: 'other' }, repairMs);
  await world.start({ action: 'resize', pool: 'apps', nodesPerZone: 2 });
  await world.runFor(repairMs);
  upgrade(world);
  await world.runFor(HOUR);
  expect(world.sizes()).toEqual([2]);
});

test.each([false, true])(
  'a surge node does not make a resize that worked count as failed (listed late: %s)',
  async (operationsListLate) => {
    const world = await oneZone({ nodes: 1 }, { switches: { operationsListLate } });
    const id = await world.start({ action: 'resize', pool: 'apps', nodesPerZone: 3 });
    await world.runFor(SECOND);
    const [resize] = Object.values(world.sandbox.world.operations);
    await world.runWhile(async () => resize.status !== 'DONE', HOUR, SECOND);
    // The run's next look is then 15 seconds into the upgrade.
    await world.runFor(5 * SECOND);
    upgrade(world);
    await world.finish(id);
    const entries = await new Transaction(world.context.store).scan(audit, { prefix: '' });
    expect([...entries.values()].map(({ outcome }) => outcome)).toEqual(['applied']);
  },
);

test("a surge node does not pass for the owner's size while its operation is not listed yet", async () => {
  const peak = { ...RULE, during: 'Mon 08:00-09:00 UTC', atLeast: { nodesPerZone: 3 } };
  const world = await oneZone(
    { nodes: 1 },
    { policy: { resize: [peak] }, switches: { operationsListLate: true } },
  );
  await world.runUntil(at('2027-01-04T08:59:45Z'));
  upgrade(world);
  await world.runFor(HOUR);
  expect(world.sizes()).toEqual([1]);
});

test('nor if the run met another unlisted operation before it waited for something else', async () => {
  const world = await oneZone({ nodes: 2 }, { switches: { operationsListLate: true } });
  await world.post('/v1/pause', { reason: 'Incident.' });
  beginOperation(...targetOf(world), 'AUTO_REPAIR_NODES', { kind: 'other' }, 20 * SECOND);
  world.setPolicy({ resize: [{ ...RULE, downtime: 'Mon 08:00-10:00 UTC' }] });
  await world.runFor(4 * MINUTE);
  upgrade(world);
  await world.sandbox.advanceTo(world.now + 15 * SECOND);
  await world.post('/v1/resume');
  const savedSizes = new Set();
  await world.runWhile(async () => {
    const { saved } = await readPool(new Transaction(world.context.store), DEV, 'apps');
    if (saved) savedSizes.add(saved.owner.nodes['europe-west1-b']);
    return world.sizes()[0] > 0;
  }, HOUR);
  expect([...savedSizes]).toEqual([2]);
});

test('nor if the run had waited for a busy cluster, and was killed as it sent its resize', async () => {
  const peak = { ...RULE, during: 'Mon 08:00-09:00 UTC', atLeast: { nodesPerZone: 4 } };
  const world = await oneZone({ nodes: 2 }, { switches: { operationsListLate: true } });
  beginOperation(...targetOf(world), 'AUTO_REPAIR_NODES', { kind: 'other' }, 10 * MINUTE);
  world.setPolicy({ resize: [peak] });
  await world.runFor(9 * MINUTE);
  const { stopped } = interrupt(world, (_, what) => what === 'after setNodePoolSize' && stopped.length === 0);
  await world.runWhile(() => stopped.length === 0, HOUR, SECOND);
  await world.sandbox.advanceTo(world.now + 3 * MINUTE);
  upgrade(world);
  await world.sandbox.advanceTo(world.now + 15 * SECOND);
  await world.runFor(2 * HOUR);
  expect(world.sizes()).toEqual([2]);
});

test('a sleep that has begun and then waits for an upgrade is cancelled by observe mode, and not only planned', async () => {
  const autoscaling = { enabled: true, minNodeCount: 1, maxNodeCount: 5 };
  const world = await oneZone({ nodes: 2, autoscaling });
  const id = await world.start({ action: 'sleep', pool: 'apps', onHarm: 'proceed' });
  await world.runWhile(async () => world.pool().autoscaling.enabled, 5 * MINUTE, SECOND);
  upgrade(world);
  await world.runFor(2 * MINUTE);
  expect((await world.run(id)).phase.kind).toBe('planning');
  world.setPolicy({ mode: 'observe' });
  expect((await world.finish(id)).status).toBe('cancelled');
});

describe('a blue-green upgrade that has stopped half way', () => {
  const peak = { ...RULE, during: 'Mon 08:30-09:00 UTC', atLeast: { nodesPerZone: 4 } };

  async function stopped(resize) {
    const world = await oneZone({ nodes: 2, strategy: 'BLUE_GREEN' }, { policy: { resize } });
    const operation = upgrade(world);
    await world.runFor(5 * MINUTE);
    cancel(world.sandbox.world, world.sandbox.cluster(DEV), operation);
    return world;
  }

  test('keeps the nodes of a peak until the rollback that the run suggests', async () => {
    const world = await stopped([peak]);
    await world.runUntil(at('2027-01-04T09:10Z'));
    const waiting = (await world.runsOf('resize')).find(({ status }) => status === 'waiting');
    expect({ sizes: world.sizes(), commands: waiting?.commands }).toMatchObject({
      sizes: [4],
      commands: [{ words: ['steward', 'rollback', DEV, 'apps'] }],
    });
    await world.ask({ action: 'rollback', pool: 'apps' });
    await world.finish(waiting.id);
    expect({ sizes: world.sizes(), nodes: world.nodes().length }).toEqual({ sizes: [2], nodes: 2 });
  });

  test('does not hold up the next peak, and the pool gets its own size once it is resumed', async () => {
    const next = { ...RULE, id: 'next', during: 'Mon 09:10-09:30 UTC', atLeast: { nodesPerZone: 5 } };
    const world = await stopped([peak, next]);
    await world.runUntil(at('2027-01-04T09:40Z'));
    expect(world.sizes()).toEqual([5]);
    upgrade(world);
    await world.runFor(90 * MINUTE);
    expect(world.sizes()).toEqual([2]);
  });
});

test('a pool that GKE shows as busy for good, with no operation, still wakes', async () => {
  const world = await oneZone(
    { nodes: 1 },
    { policy: { resize: [{ ...RULE, downtime: 'Mon 08:00-09:00 UTC' }] } },
  );
  await world.runFor(30 * MINUTE);
  const { gke } = world.sandbox;
  const { call } = gke;
  gke.call = async (method, request) => {
    const reply = await call(method, request);
    for (const pool of reply.nodePools ?? []) pool.status = 'RECONCILING';
    return reply;
  };
  await world.runFor(HOUR);
  expect([world.sizes(), (await world.runsOf('wake'))[0].status]).toEqual([[1], 'succeeded']);
});

describe('a resize that meets a stock-out', () => {
  const AUTO = { enabled: true, minNodeCount: 1, maxNodeCount: 5 };
  const switches = { failedResizeKeepsTarget: false };
  const peakOf = (nodesPerZone, during) => ({ ...RULE, during, atLeast: { nodesPerZone } });
  const runningResize = (world) =>
    Object.values(world.sandbox.world.operations).find(
      ({ work, status }) => work.kind === 'resize' && status !== 'DONE',
    );

  /** GKE fails the running resize and starts an upgrade. Steward next looks when a surge node makes up the size. */
  async function failBehindSurge(world, pool) {
    const resize = runningResize(world);
    const passUntil = async (isReached) => {
      for (let step = 0; step < 400 && !isReached(); step++)
        await world.sandbox.advanceTo(world.now + 10 * SECOND);
      expect(isReached()).toBe(true);
    };
    const { nodeCount } = resize.work;
    await passUntil(() => resize.error !== undefined);
    pool.trouble = {};
    upgrade(world);
    const shortZone = pool.zones.at(-1);
    const nodesInShortZone = () =>
      world.nodes().filter(({ metadata }) => metadata.labels[ZONE_LABEL] === shortZone);
    await passUntil(() => nodesInShortZone().length === nodeCount);
    await world.runFor(2 * HOUR);
  }

  test('is sent again, though a surge node has made an autoscaled pool look awake', async () => {
    const nap = { ...RULE, downtime: 'Mon 08:00-08:20 UTC', sleepSize: { nodesPerZone: 1 } };
    const world = await oneZone({ nodes: 2, autoscaling: AUTO }, { policy: { resize: [nap] }, switches });
    const pool = targetOf(world)[2];
    await world.runFor(15 * MINUTE);
    pool.trouble.growth = 'stockout';
    await world.runUntil(at('2027-01-04T08:50Z'));
    await failBehindSurge(world, pool);
    expect({ sizes: world.sizes(), autoscaling: pool.autoscaling }).toEqual({
      sizes: [2],
      autoscaling: AUTO,
    });
  });

  test.each([
    ['a fixed', undefined],
    ['an autoscaled', AUTO],
  ])("does not cost %s pool its peak, if it was a person's", async (_, autoscaling) => {
    const policy = { resize: [peakOf(2, 'Mon 08:10-12:00 UTC')] };
    const apps = { zones: ['europe-west1-b'], nodes: 1, autoscaling };
    // The budget holds up the drain, so the old node and the surge node are both Ready for a while.
    const workloads = [{ name: 'shop/cart', pool: 'apps', replicas: 1, budget: { minAvailable: 1 } }];
    const world = await simulate({ clusters: [devCluster({ apps, workloads })], policy, switches });
    const pool = targetOf(world)[2];
    pool.trouble.growth = 'stockout';
    setSize(...targetOf(world), 2);
    await world.runFor(30 * MINUTE);
    await failBehindSurge(world, pool);
    expect(world.sizes()).toEqual([2]);
  });

  test('is sent again, though a surge node has filled the short zone of an uneven pool', async () => {
    const policy = { resize: [peakOf(4, 'Mon 08:10-08:11 UTC')] };
    const world = await simulate({ clusters: [devCluster()], policy, switches });
    const pool = world.pool();
    Object.assign(pool.targets, { [pool.zones[0]]: 4, [pool.zones[1]]: 3 });
    await world.runFor(9 * MINUTE);
    pool.trouble.growth = 'stockout';
    await world.runWhile(() => runningResize(world)?.work.nodeCount !== 3, 2 * HOUR);
    await failBehindSurge(world, pool);
    expect(world.sizes()).toEqual([3, 3, 3]);
  });
});

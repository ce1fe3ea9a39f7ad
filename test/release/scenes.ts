// Between them, these scenes pass through every step of every action of release 0.1.0, and every way to start a run.
import { NEW_VERSION, OLD_VERSION } from '../../sandbox/fleet.ts';
import { versionOf } from '../../sandbox/gke/nodes.ts';
import { upgradePool } from '../../sandbox/gke/upgrade.ts';
import { HOUR, MINUTE } from '../../shared/time/duration.ts';
import { SCENES as FORMAT_SCENES, ID, call, rule } from '../formats/scenes.ts';
import { AUTOSCALING, BREAKS_ON_UPGRADE, clusterOf, exclusionsOf, nodesOf } from '../formats/scenes.ts';

/** The caller is not sure of its request, and sends it again with the same key. */
function askTwice(minute, request) {
  const headers = { 'idempotency-key': `minute ${minute}` };
  const send = (world) => call(world, '/v1/runs', { cluster: ID, ...request }, headers);
  return { [minute]: send, [minute + 3]: send };
}

function startUpgrade(world) {
  const cluster = clusterOf(world);
  upgradePool(world.sandbox.world, cluster, cluster.pools[0], NEW_VERSION, 'AUTOMATIC');
}

function leaveCordon(world) {
  const [node] = nodesOf(world);
  node.spec.unschedulable = true;
  node.metadata.annotations = { ...node.metadata.annotations, 'steward/cordoned-by': 'a run' };
}

const sizeOf = (world) => [nodesOf(world).length, clusterOf(world).pools[0].autoscaling];
const versionsOf = (world) => [nodesOf(world).map(versionOf), exclusionsOf(world)];
const ROLLED_BACK = [[OLD_VERSION, OLD_VERSION, OLD_VERSION], []];
const { night, rotation, cleanup, ...more } = FORMAT_SCENES;

export const SCENES = {
  night,
  rotation,
  cleanup,
  'adopted-rotation': more['adopted-rotation'],
  'bad-upgrade': more['bad-upgrade'],
  requests: {
    cluster: { pools: [{ name: 'apps', nodes: 2 }] },
    script: {
      ...askTwice(1, { action: 'resize', pool: 'apps', nodesPerZone: 3 }),
      ...askTwice(10, { action: 'sleep', pool: 'apps' }),
      ...askTwice(16, { action: 'wake', pool: 'apps' }),
      ...askTwice(30, { action: 'hold', for: '1d' }),
      ...askTwice(40, { action: 'release' }),
      45: leaveCordon,
      ...askTwice(46, { action: 'uncordon', pool: 'apps' }),
    },
    lastsMs: 55 * MINUTE,
    look: (world) => [nodesOf(world).map(({ spec }) => !spec.unschedulable), exclusionsOf(world)],
    expected: [[true, true, true], []],
  },
  peak: {
    cluster: { pools: [{ name: 'apps', nodes: 2, autoscaling: AUTOSCALING }] },
    policy: {
      resize: [{ ...rule, during: 'Mon 08:05-08:20 UTC', atLeast: { nodesPerZone: 4 } }],
      jobs: [{ id: 'job', group: 'dev', cron: '30 8 * * *', run: { action: 'resize', nodesPerZone: 5 } }],
    },
    script: {},
    lastsMs: 45 * MINUTE,
    look: sizeOf,
    expected: [5, AUTOSCALING],
  },
  'automatic-upgrade': {
    cluster: BREAKS_ON_UPGRADE,
    policy: { upgrades: [{ ...rule, onRegression: 'rollback' }] },
    script: { 6: startUpgrade },
    lastsMs: 1.25 * HOUR,
    look: versionsOf,
    expected: ROLLED_BACK,
  },
  'good-upgrade': {
    cluster: { pools: [{ name: 'apps', nodes: 1 }], workloads: [{ name: 'shop/cart' }] },
    policy: {
      upgrades: [{ ...rule, soak: '5m' }],
      reactions: [
        { id: 'reaction', group: 'dev', when: { type: 'UpgradeEvent' }, run: { action: 'hold', for: '30m' } },
      ],
    },
    script: { 6: startUpgrade },
    lastsMs: HOUR,
    look: versionsOf,
    expected: [[NEW_VERSION], []],
  },
  'requested-rollback': {
    cluster: { pools: [{ name: 'apps', nodes: 3 }], workloads: [{ name: 'shop/cart' }] },
    script: { 1: startUpgrade, ...askTwice(30, { action: 'rollback', pool: 'apps' }) },
    lastsMs: 1.25 * HOUR,
    look: versionsOf,
    expected: ROLLED_BACK,
  },
};

/** Does some work in its turn among the world's tasks. */
export function callLater(world, delayMs, work) {
  const { perform } = world;
  world.perform = (task) => (task.kind === 'later' ? work() : perform(task));
  return world.queue.wake({ kind: 'later', id: '' }, world.now + delayMs);
}

/** A reconciliation that stalled acts on an old listing. Its run looks again, and finds nothing to do. */
const isFalseAlarm = ({ status, cause }) => status === 'cancelled' && cause.trigger === 'discovery';

/** GKE takes no etag for these, so a late one lands. The pool must still end as it should. */
const UNCONDITIONAL = { setNodePoolSize: 'resize', setNodePoolAutoscaling: 'autoscaling' };

/** What must come out the same, whichever version took which step. */
export async function outcomeOf(world, scene) {
  const runs = (await world.runs()).filter((run) => !isFalseAlarm(run));
  const bodies = async (collection) =>
    (await world.context.store.scan(collection, { prefix: '' })).map(({ body }) => JSON.parse(body));
  return {
    cluster: scene.look(world),
    runs: runs.map(({ action, status }) => `${action} ${status}`).sort(),
    operations: Object.values(world.sandbox.world.operations)
      .map(({ work }) => work.kind)
      .sort(),
    locks: (await bodies('claims')).flatMap(({ holders }) => holders),
    toPutBack: (await call(world, '/v1/release')).remaining,
    unsent: await bodies('outbox'),
  };
}

/** The outcome, without what may differ because the write that `describeWrite` names came late. */
export function allowingFor(lateWrite, outcome) {
  const repeatable = UNCONDITIONAL[lateWrite.split(' ')[0]];
  return { ...outcome, operations: outcome.operations?.filter((kind) => kind !== repeatable) };
}

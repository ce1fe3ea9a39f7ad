import { NEW_VERSION } from '../../../sandbox/fleet.ts';
import { fillInstanceGroups } from '../../../sandbox/gke/resize.ts';
import { upgradeMaster } from '../../../sandbox/gke/upgrade.ts';
import { reconcile } from '../../../sandbox/kube/controllers.ts';
import { insert, podsOf, remove, table } from '../../../sandbox/kube/objects.ts';
import { BEHAVIOUR } from '../../../sandbox/kube/behaviour.ts';
import { isReady } from '../../../shared/clients/kube-model.ts';
import { HOUR, MINUTE } from '../../../shared/time/duration.ts';
import { at, DEV, devCluster, PROD, prodCluster, simulate } from '../../support/world.ts';

const shrink = (nodesPerZone, more) => ({
  action: 'resize',
  cluster: PROD,
  pool: 'web',
  nodesPerZone,
  ...more,
});
const podsNamed = (cluster, app) => podsOf(cluster).filter(({ metadata }) => metadata.labels?.app === app);

async function oneZone(nodes, workloads, more) {
  const world = await simulate({
    clusters: [prodCluster({ pools: [{ name: 'web', nodes }], workloads })],
    ...more,
  });
  return { world, cluster: world.sandbox.cluster(PROD) };
}

function addPod(world, cluster, node, { metadata, spec }) {
  return insert(world.sandbox.world, cluster, 'pods', {
    metadata: { namespace: 'default', name: 'guest', ...metadata },
    spec: { nodeName: node.metadata.name, containers: [{ name: 'app' }], ...spec },
  });
}

describe('a partial shrink', () => {
  test('is refused in the plan where Pods are under two budgets, and names both', async () => {
    const { world, cluster } = await oneZone(3, [
      { name: 'shop/cart', replicas: 6, budget: { maxUnavailable: 2 } },
    ]);
    insert(world.sandbox.world, cluster, 'poddisruptionbudgets', {
      metadata: { namespace: 'shop', name: 'everything' },
      spec: { selector: {}, maxUnavailable: 3 },
    });
    expect(await world.ask(shrink(2))).toMatchObject({
      status: 'refused',
      reasonCodes: ['harm'],
      reason: expect.stringContaining('shop/cart, shop/everything'),
    });
    expect(world.writes).toEqual([]);
  });

  test('evicts a Pod that tolerates the cordon once, and ends', async () => {
    const { world, cluster } = await oneZone(2, [
      { name: 'shop/cart', replicas: 4 },
      { name: 'shop/agent', replicas: 2 },
    ]);
    table(cluster, 'deployments')['shop/agent'].spec.template.spec.tolerations = [{ operator: 'Exists' }];
    for (const pod of podsNamed(cluster, 'agent')) remove(cluster, 'pods', pod);
    reconcile(world.sandbox.world, cluster);
    await world.runFor(MINUTE);

    const run = await world.ask(shrink(1));
    expect(run).toMatchObject({ status: 'succeeded', result: { outcome: 'changed', notReady: [] } });
    const evictions = world.writes.filter((write) => /agent.*eviction/.test(JSON.stringify(write)));
    expect(evictions).toHaveLength(1);
    expect(run.timeline.map(({ text }) => text)).toContainEqual(
      expect.stringMatching(/Left to GKE.*shop\/agent/),
    );
    expect(podsNamed(cluster, 'agent').filter(isReady)).toHaveLength(2);
  });

  test('names the Pods that are left when its time runs out', async () => {
    const slow = { name: 'shop/cart', replicas: 6, budget: { maxUnavailable: 1 }, startupMs: HOUR };
    const { world } = await oneZone(2, [slow]);
    const cart = expect.stringContaining('shop/cart-');
    expect((await world.ask(shrink(1))).result).toEqual({
      outcome: 'drain-timed-out',
      podsLeft: 2,
      pods: [cart, cart],
    });
  });

  test('lifts its cordon as soon as GKE takes the other node, so that the budget holds', async () => {
    const workloads = [{ name: 'shop/cart', replicas: 4, budget: { maxUnavailable: 1 } }];
    const { world, cluster } = await oneZone(2, workloads, { switches: { shrinkPrefersCordoned: false } });
    const id = await world.start(shrink(1));
    let fewestReady = 4;
    await world.runWhile(async () => {
      fewestReady = Math.min(fewestReady, podsNamed(cluster, 'cart').filter(isReady).length);
      return !(await world.run(id)).result;
    }, 40 * MINUTE);
    expect(await world.run(id)).toMatchObject({ status: 'succeeded', result: { notReady: [] } });
    expect(fewestReady).toBe(3);
    expect(podsNamed(cluster, 'cart').filter(isReady)).toHaveLength(4);
  });

  test('fails if an evicted workload does not come back', async () => {
    const { world, cluster } = await oneZone(2, [{ name: 'shop/cart', replicas: 4, startupMs: 50 * MINUTE }]);
    expect(await world.ask(shrink(1))).toMatchObject({
      status: 'failed',
      result: {
        outcome: 'workloads-not-ready',
        notReady: [{ workload: 'Deployment shop/cart', ready: 2, wanted: 4 }],
      },
    });
    expect(world.nodes('web', PROD).map(({ spec }) => spec.unschedulable)).toEqual([undefined]);
    expect(podsNamed(cluster, 'cart').filter(isReady)).toHaveLength(2);
  });

  test('is refused while any node of the zone holds what would not come back', async () => {
    const { world, cluster } = await oneZone(2, [], { switches: { shrinkPrefersCordoned: false } });
    addPod(world, cluster, world.nodes('web', PROD)[0], {});
    const { status } = await world.ask(shrink(1));
    expect({ status, writes: world.writes }).toEqual({ status: 'refused', writes: [] });
  });

  test('is refused, and lifts its cordon, if such a Pod arrives on another node during the drain', async () => {
    const { world, cluster } = await oneZone(2, [
      { name: 'shop/cart', replicas: 4, budget: { maxUnavailable: 1 } },
    ]);
    const open = () => world.nodes('web', PROD).filter(({ spec }) => !spec.unschedulable);
    const id = await world.start(shrink(1));
    await world.runWhile(() => open().length === 2, MINUTE, 1000);
    addPod(world, cluster, open()[0], {});
    const { status } = await world.finish(id);
    expect({ status, open: open().length }).toEqual({ status: 'refused', open: 2 });
  });

  test('at the end of a peak waits for such a Pod instead', async () => {
    const peak = { id: 'peak', group: 'prod', during: 'Mon 08:00-08:30 UTC', atLeast: { nodesPerZone: 2 } };
    const switches = { shrinkPrefersCordoned: false };
    const { world, cluster } = await oneZone(1, [], { switches, policy: { resize: [peak] } });
    await world.runFor(20 * MINUTE);
    const pod = addPod(world, cluster, world.nodes('web', PROD)[0], {});
    await world.runFor(40 * MINUTE);
    expect(world.sizes('web', PROD)).toEqual([2]);
    pod.status = { phase: 'Succeeded' };
    await world.runFor(15 * MINUTE);
    expect(world.sizes('web', PROD)).toEqual([1]);
  });

  test.each([
    ['the drained node', true, undefined],
    ['the other node', false, ['default/guest']],
  ])('with onHarm: proceed says what became of such a Pod, if GKE takes %s', async (_, isKept, lost) => {
    const { world, cluster } = await oneZone(2, [], { switches: { shrinkPrefersCordoned: isKept } });
    const pod = addPod(world, cluster, world.nodes('web', PROD)[0], {});
    const { status, result } = await world.ask(shrink(1, { onHarm: 'proceed' }));
    expect({ status, lost: result.lost }).toEqual({ status: 'succeeded', lost });
    expect(podsOf(cluster).includes(pod)).toBe(isKept);
  });

  test('does not blame itself for a workload that is scaled down meanwhile', async () => {
    const { world, cluster } = await oneZone(2, [{ name: 'shop/cart', replicas: 4 }]);
    const id = await world.start(shrink(1));
    await world.runFor(MINUTE);
    table(cluster, 'deployments')['shop/cart'].spec.replicas = 1;
    expect(await world.finish(id)).toMatchObject({ status: 'succeeded', result: { notReady: [] } });
  });

  test('with onHarm: proceed lists what has no room, without waiting for it', async () => {
    const { world } = await oneZone(2, [{ name: 'shop/cart', replicas: 2, cpu: '3' }]);
    expect(await world.ask(shrink(1, { onHarm: 'proceed' }), 10 * MINUTE)).toMatchObject({
      status: 'succeeded',
      result: { notReady: [{ workload: 'Deployment shop/cart', ready: 1, wanted: 2, unschedulable: 1 }] },
    });
  });

  test('chooses another node where the Pods of the emptiest would find no room', async () => {
    const { world, cluster } = await oneZone(3, []);
    const owned = (name) => ({ name, ownerReferences: [{ kind: 'ReplicaSet', name, controller: true }] });
    const cpus = [['3'], ['1', '1'], ['1', '500m', '500m']];
    const nodes = world.nodes('web', PROD);
    for (const [n, node] of nodes.entries()) {
      for (const [i, cpu] of cpus[n].entries()) {
        const containers = [{ name: 'app', resources: { requests: { cpu } } }];
        addPod(world, cluster, node, { metadata: owned(`app-${n}-${i}`), spec: { containers } });
      }
    }
    await world.ask(shrink(2), MINUTE);
    expect(world.nodes('web', PROD).map(({ metadata }) => metadata.name)).toEqual(
      [nodes[0], nodes[2]].map(({ metadata }) => metadata.name),
    );
  });
});

describe('a scheduled sleep', () => {
  const nights = (more) => ({
    resize: [{ id: 'nights', group: 'dev', pools: ['apps'], downtime: 'Mon 09:00-12:30 UTC', ...more }],
  });
  const ownedBy = (kind) => [{ kind, name: 'work', uid: 'work', controller: true }];
  const IRREPLACEABLE = {
    'a running Job': { metadata: { ownerReferences: ownedBy('Job') }, spec: { restartPolicy: 'OnFailure' } },
    "a workflow's step": {
      metadata: {
        ownerReferences: ownedBy('Workflow'),
        annotations: { [BEHAVIOUR]: JSON.stringify({ takesMs: 9 * HOUR }) },
      },
      spec: { restartPolicy: 'Never' },
    },
    'a Pod without a controller': {},
    'a Pod that is not safe to evict': {
      metadata: {
        ownerReferences: ownedBy('ReplicaSet'),
        annotations: { 'cluster-autoscaler.kubernetes.io/safe-to-evict': 'false' },
      },
    },
  };
  async function evening(guest, rule, cluster) {
    const world = await simulate({ clusters: [devCluster(cluster)], policy: nights(rule) });
    const simulated = world.sandbox.cluster(DEV);
    return { world, cluster: simulated, pod: guest && addPod(world, simulated, world.nodes()[0], guest) };
  }

  test.each(Object.entries(IRREPLACEABLE))('waits for %s, and says so once', async (_, guest) => {
    const { world, cluster, pod } = await evening(guest);
    await world.runFor(3 * HOUR);
    expect(world.writes).toEqual([]);
    expect(await world.told()).toEqual([expect.stringMatching(/default\/(work|guest)/)]);

    pod.status = { phase: 'Succeeded' };
    await world.runFor(15 * MINUTE);
    expect(world.sizes()).toEqual([0, 0, 0]);
    expect(podsOf(cluster)).not.toContain(pod);
  });

  test('that is held all night gives way to the morning', async () => {
    const { world, cluster, pod } = await evening({});
    await world.runUntil(at('2027-01-04T13:00Z'));
    expect(await world.runs()).toMatchObject([{ action: 'sleep', result: { outcome: 'no-longer-due' } }]);
    expect(world.writes).toEqual([]);
    expect(podsOf(cluster)).toContain(pod);
  });

  test('spares a Job that starts while the autoscaler is being switched off', async () => {
    const apps = { autoscaling: { enabled: true, maxNodeCount: 3 } };
    const { world, cluster } = await evening(undefined, {}, { apps });
    await world.runWhile(() => world.writes.length === 0, 2 * HOUR, 10_000);
    const pod = addPod(world, cluster, world.nodes()[0], IRREPLACEABLE['a running Job']);
    await world.runFor(HOUR);
    expect(podsOf(cluster)).toContain(pod);
    await world.runUntil(at('2027-01-04T13:00Z'));
    expect(world.pool().autoscaling).toEqual(apps.autoscaling);
  });

  test('to a smaller size waits for a Job too, since GKE may remove any node', async () => {
    const sleepSize = { nodesPerZone: 1 };
    const { world, pod } = await evening(IRREPLACEABLE['a running Job'], { sleepSize });
    await world.runFor(2 * HOUR);
    expect(world.writes).toEqual([]);

    pod.status = { phase: 'Succeeded' };
    await world.runFor(15 * MINUTE);
    expect(world.sizes()).toEqual([1, 1, 1]);
  });

  test('to a smaller size lifts its cordons and waits, if a Job starts on another node during the drain', async () => {
    const workloads = [{ name: 'shop/cart', pool: 'apps', replicas: 6, budget: { maxUnavailable: 1 } }];
    const { world, cluster } = await evening(undefined, { sleepSize: { nodesPerZone: 1 } }, { workloads });
    const cordoned = () => world.nodes().filter(({ spec }) => spec.unschedulable);
    await world.runWhile(() => cordoned().length === 0, 2 * HOUR, 10_000);
    const open = world.nodes().find(({ spec }) => !spec.unschedulable);
    const pod = addPod(world, cluster, open, IRREPLACEABLE['a running Job']);
    await world.runFor(HOUR);
    expect(world.sizes()).toEqual([2, 2, 2]);
    expect(cordoned()).toEqual([]);
    expect(podsOf(cluster)).toContain(pod);
  });

  test('is not held by budgets, lack of room or emptyDir', async () => {
    const workloads = [{ name: 'shop/db', pool: 'apps', localStorage: true, budget: { minAvailable: 2 } }];
    const { world } = await evening(undefined, {}, { workloads });
    await world.runFor(3 * HOUR);
    expect(world.sizes()).toEqual([0, 0, 0]);
    expect(await world.runs()).toMatchObject([
      { status: 'succeeded', result: { notReady: [{ workload: 'Deployment shop/db', ready: 0 }] } },
    ]);
  });

  test('with a written onHarm: proceed waits for nothing', async () => {
    const { world } = await evening(IRREPLACEABLE['a running Job'], { onHarm: 'proceed' });
    await world.runFor(HOUR + 10 * MINUTE);
    expect(world.sizes()).toEqual([0, 0, 0]);
  });
});

describe('the size that a pool comes back with', () => {
  const asleep = { id: 'nights', group: 'dev', pools: ['apps'], downtime: 'Mon 09:00-12:00 UTC' };
  const peak = {
    id: 'peak',
    group: 'dev',
    pools: ['apps'],
    during: 'Mon 09:00-12:00 UTC',
    atLeast: { nodesPerZone: 3 },
  };

  test.each([
    ['a sleep begins', asleep, '08:59'],
    ['a peak begins', peak, '08:59'],
    ['a peak ends', peak, '11:59'],
  ])("leaves out an upgrade's surge node, if %s during one", async (_, rule, time) => {
    const world = await simulate({
      clusters: [devCluster({ apps: { nodes: 1 } })],
      policy: { resize: [rule] },
    });
    const cluster = world.sandbox.cluster(DEV);
    upgradeMaster(world.sandbox.world, cluster, NEW_VERSION);
    await world.runUntil(at(`2027-01-04T${time}Z`));
    await world.start({ action: 'upgrade', pool: 'apps', version: NEW_VERSION });
    await world.runFor(MINUTE);
    expect(world.nodes().length % 3).toBe(1);
    await world.runUntil(at('2027-01-04T14:00Z'));
    expect(world.sizes()).toEqual([1, 1, 1]);
    // A change by the pool's owner would be reported in an `info` message.
    expect((await world.messages()).map(({ urgency }) => urgency)).not.toContain('info');
  });

  test('stays within a total maximum that is below the number of zones', async () => {
    const autoscaling = { enabled: true, totalMaxNodeCount: 2 };
    const workloads = [{ name: 'shop/cart', pool: 'apps', replicas: 2, cpu: '3' }];
    const clusters = [devCluster({ apps: { nodes: 0, autoscaling }, workloads })];
    const world = await simulate({ clusters, policy: { resize: [asleep] } });
    const [zone] = world.pool().zones;
    world.pool().targets[zone] = 2;
    fillInstanceGroups(world.sandbox.world, world.sandbox.cluster(DEV), world.pool());
    await world.runFor(2 * HOUR);
    expect(world.nodes()).toHaveLength(0);
    await world.runUntil(at('2027-01-04T13:00Z'));
    expect(world.nodes()).toHaveLength(2);
    expect(world.pool().autoscaling).toEqual(autoscaling);
    expect(world.sent('setNodePoolSize').map(([, { nodeCount }]) => nodeCount)).toEqual([0]);
  });

  test.each(['quota', 'stockout'])(
    'is left to the autoscaler too, while a wake-up meets %s',
    async (growth) => {
      const autoscaling = { enabled: true, minNodeCount: 1, maxNodeCount: 3 };
      const world = await simulate({
        clusters: [devCluster({ apps: { autoscaling } })],
        policy: { resize: [asleep] },
        switches: { failedResizeKeepsTarget: false },
      });
      await world.runUntil(at('2027-01-04T11:00Z'));
      world.pool().trouble.growth = growth;
      await world.runUntil(at('2027-01-04T12:50Z'));
      expect(world.pool().autoscaling).toEqual(autoscaling);

      world.pool().trouble.growth = undefined;
      await world.runFor(HOUR);
      expect(world.sizes()).toEqual([2, 2, 2]);
      expect(await world.runsOf('wake')).toMatchObject([{ status: 'succeeded' }]);
    },
  );
});

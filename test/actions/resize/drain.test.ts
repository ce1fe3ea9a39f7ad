import { isReady, NODES, PODS } from '../../../shared/clients/kube-model.ts';
import { isFinal } from '../../../shared/engine/run.ts';
import { SECOND } from '../../../shared/time/duration.ts';
import { startControlPlane } from '../../support/control-plane.ts';
import { deploy, pathOf, playKubelets, settle } from '../../support/kubelet.ts';
import { eventually } from '../../support/system.ts';
import { PROD, prodCluster, simulate } from '../../support/world.ts';

// Real: the API server, the scheduler, the controllers, evictions and budgets. Simulated: GKE and the kubelets.
let plane, kube;
beforeAll(async () => {
  plane = await startControlPlane();
  kube = plane.admin;
  await plane.applyShippedRoles();
});
afterAll(() => plane?.stop());

let serial = 0;

/** Three nodes, and workloads in a namespace of their own. */
async function fleet(workloads, more) {
  for (const resource of ['deployments', 'daemonsets', 'poddisruptionbudgets', 'pods']) {
    await plane.kubectl('delete', resource, '--all', '--all-namespaces', '--wait=false');
  }
  const parts = (sandbox) => ({ connections: { gke: sandbox.gke, kube: () => plane.transport('steward') } });
  const id = PROD.replace('shop-us', `shop-${++serial}`);
  const world = await simulate({ clusters: [prodCluster({ id })], now: Date.now(), parts, ...more });
  const cluster = world.sandbox.cluster(id);
  await settle(kube, cluster, world.now);
  for (const spec of workloads) await deploy(kube, { ...spec, name: `ns${serial}/${spec.name}` });
  await settle(kube, cluster, world.now);

  const shrink = async (request, onRound = async () => {}) => {
    const run = await world.start({ action: 'resize', cluster: id, pool: 'web', ...request });
    await eventually(async () => {
      await world.runFor(10 * SECOND);
      await playKubelets(kube, cluster, world.now);
      await onRound();
      return isFinal(await world.run(run));
    });
    await settle(kube, cluster, world.now);
    return world.run(run);
  };
  return { world, shrink };
}

const pods = (app) => kube.list(PODS, { labelSelector: `app=${app}` });
const cordons = async () =>
  (await kube.list(NODES)).map(({ spec, metadata }) => [
    spec.unschedulable,
    metadata.annotations?.['steward/cordoned-by'],
  ]);
const OPEN = [undefined, undefined];

test('Pods are evicted one at a time within their budget, and DaemonSets are left alone', async () => {
  const { world, shrink } = await fleet([
    { name: 'cart', replicas: 6, budget: { maxUnavailable: 1 } },
    { name: 'agent', kind: 'DaemonSet' },
  ]);
  const agents = (await pods('agent')).map(({ metadata }) => metadata.uid);
  let fewest = 6;
  const run = await shrink({ nodesPerZone: 1, drainTimeout: '1d' }, async () => {
    fewest = Math.min(fewest, (await pods('cart')).filter(isReady).length);
    if (world.sent('setNodePoolSize').length === 0)
      expect((await pods('agent')).map(({ metadata }) => metadata.uid)).toEqual(agents);
  });
  expect(run.status).toEqual('succeeded');
  expect(agents.length).toEqual(3);
  expect(await cordons()).toEqual([OPEN]);
  expect(fewest).toBeGreaterThanOrEqual(5);
  expect((await pods('cart')).filter(isReady)).toHaveLength(6);
});

test('the plan names each kind of impact, and a request refuses by default', async () => {
  const { shrink } = await fleet([
    { name: 'db', replicas: 1, budget: { minAvailable: 1 } },
    { name: 'lone', kind: 'Pod' },
    { name: 'cache', localStorage: true },
  ]);
  const { reason, ...run } = await shrink({ nodesPerZone: 0 });
  expect(run).toMatchObject({ status: 'refused', reasonCodes: ['harm'] });
  expect(await cordons()).toEqual([OPEN, OPEN, OPEN]);
  for (const impact of [
    /cannot be met: ns\d+\/db\./,
    /be lost: ns\d+\/lone\./,
    /emptyDir\) that would be lost: Deployment ns\d+\/cache\./,
    /not fit/,
  ]) {
    expect(reason).toMatch(impact);
  }
});

test('it chooses the nodes that hurt least', async () => {
  const { shrink } = await fleet([
    { name: 'lone', kind: 'Pod' },
    { name: 'web', replicas: 3 },
  ]);
  const [before] = await pods('lone');
  expect((await shrink({ nodesPerZone: 1, drainTimeout: '1d', onHarm: 'proceed' })).status).toBe('succeeded');
  expect(await pods('lone')).toMatchObject([{ metadata: { uid: before.metadata.uid } }]);
});

test('a drain that a budget stops is given up, and only our own cordons are lifted', async () => {
  const { world, shrink } = await fleet([{ name: 'slow', replicas: 6, budget: { maxUnavailable: 1 } }]);
  const [theirs] = await kube.list(NODES);
  await kube.patch(`${NODES}/${theirs.metadata.name}`, { spec: { unschedulable: true } });
  const budget = `${pathOf('poddisruptionbudgets', `ns${serial}`)}/slow`;
  const run = await shrink({ nodesPerZone: 1, drainTimeout: '10s' }, () =>
    kube.patch(budget, { spec: { maxUnavailable: 0 } }),
  );
  expect(run).toMatchObject({
    status: 'failed',
    result: { outcome: 'drain-timed-out' },
    reason: expect.stringContaining(`budget ns${serial}/slow`),
  });
  expect(await cordons()).toEqual([[true, undefined], OPEN, OPEN]);
  expect(world.sent('setNodePoolSize')).toEqual([]);
});

test('when GKE removes other nodes, the drained ones take Pods again', async () => {
  const { shrink } = await fleet([{ name: 'web', replicas: 3 }], {
    switches: { shrinkPrefersCordoned: false },
  });
  let drained;
  const run = await shrink({ nodesPerZone: 2, drainTimeout: '1d' }, async () => {
    drained ??= (await kube.list(NODES)).find(({ spec }) => spec.unschedulable)?.metadata.name;
  });
  expect(run.status).toEqual('succeeded');
  expect((await kube.list(NODES)).map(({ metadata }) => metadata.name)).toContain(drained);
  expect(await cordons()).toEqual([OPEN, OPEN]);
});

// Deletes and restores generated namespaces, and compares all that they hold. The comparison here shares no
// code with the restore's own.
import { NAMESPACES } from '../../../shared/clients/kube-model.ts';
import { defineResource, grantGroup, startCluster } from '../../support/namespaces.ts';
import { eventually, THOROUGH } from '../../support/system.ts';
import { fill, MAKERS } from './generated-namespace.ts';

const SEEDS = Array.from({ length: THOROUGH ? 60 : 2 }, (_, n) => n + 1);
let cluster, served;

beforeAll(async () => {
  cluster = await startCluster();
  await defineResource(cluster.kube, 'example.com', 'Widget');
  const onlyMetadata = { openAPIV3Schema: { type: 'object' } };
  const versions = [
    { name: 'v1', schema: onlyMetadata },
    { name: 'v2beta1', storage: true },
  ];
  await defineResource(cluster.kube, 'example.com', 'Gadget', { versions });
  await grantGroup(cluster.kube, 'example.com');
  await cluster.addWebhook('stamped', ['configmaps', 'deployments', 'widgets'], ({ metadata }) => ({
    patch: [{ op: 'add', path: '/metadata/labels', value: { ...metadata.labels, admitted: 'yes' } }],
  }));

  const table = await cluster.plane.kubectl(
    'api-resources',
    '--namespaced',
    '--verbs=list,create',
    '--no-headers',
  );
  served = table
    .trim()
    .split('\n')
    .map((row) => row.split(/\s+/))
    .map((cells) => ({ plural: cells[0], apiVersion: cells.at(-3), kind: cells.at(-1) }))
    .filter(({ kind }) => kind !== 'Event')
    .map((each) => (each.kind === 'Gadget' ? { ...each, apiVersion: 'example.com/v2beta1' } : each));
});
afterAll(() => cluster?.stop());

test('the generator makes every namespaced kind that the cluster serves', () => {
  expect(Object.keys(MAKERS).sort()).toEqual(served.map(({ kind }) => kind).sort());
});

async function contentsOf(name) {
  const lists = served.map(async ({ plural, apiVersion, kind }) => {
    const path = `/${apiVersion === 'v1' ? 'api' : 'apis'}/${apiVersion}/namespaces/${name}/${plural}`;
    const { items } = await cluster.kube.request({ method: 'GET', path, exactIntegers: true });
    return items.map((item) => ({ ...item, kind }));
  });
  return (await Promise.all(lists)).flat();
}

const POD_MAKERS = ['ReplicaSet', 'ReplicationController', 'StatefulSet', 'Job'];
const controllerOf = ({ metadata }) => metadata.ownerReferences?.find(({ controller }) => controller);
const isMadeByController = (item) => item.kind === 'Pod' && POD_MAKERS.includes(controllerOf(item)?.kind);

/** The objects by name, without what the server picks; and how many Pods each workload has. */
async function snapshot(name) {
  const items = await contentsOf(name);
  const titles = new Map(items.map(({ kind, metadata }) => [metadata.uid, `${kind} ${metadata.name}`]));
  const objects = {};
  const pods = {};
  for (const item of items) {
    const { kind, metadata, status, ...fields } = item;
    const controller = controllerOf(item);
    if (isMadeByController(item)) {
      if (controller.kind !== 'Job')
        pods[titles.get(controller.uid)] = (pods[titles.get(controller.uid)] ?? 0) + 1;
      continue;
    }
    if (kind === 'EndpointSlice' && metadata.generateName) continue;
    if (kind === 'Endpoints' && metadata.name.startsWith('service-')) continue;
    const { labels, annotations, finalizers } = metadata;
    // An owner's UID has to be that of an object that is there now.
    const owners = metadata.ownerReferences?.map(({ uid, controller }) => ({
      owner: titles.get(uid),
      controller,
    }));
    const object = { ...fields, labels, annotations, finalizers, owners };
    if (kind === 'Widget') object.status = status;
    if (kind === 'Service') forgetAddresses(object.spec);
    if (kind === 'Job') {
      object.spec = { ...object.spec, selector: undefined, template: object.spec.template.spec };
      object.spec.suspend ||= status.startTime !== undefined;
    }
    objects[titles.get(metadata.uid)] = object;
  }
  return { objects, pods };
}

function forgetAddresses(spec) {
  if (spec.clusterIP?.includes('.')) Object.assign(spec, { clusterIP: 'picked', clusterIPs: 'picked' });
  spec.healthCheckNodePort &&= 'picked';
  for (const port of spec.ports ?? []) port.nodePort &&= 'picked';
}

/** Waits until the controllers have made every Pod and claim that they are going to. */
function settled(name) {
  return eventually(async () => {
    const items = await contentsOf(name);
    const has = (kind, name) => items.some((item) => item.kind === kind && item.metadata.name === name);
    return items.every(({ kind, metadata, spec, status }) => {
      if (kind === 'Job') return spec.suspend || status.active;
      if (kind === 'DaemonSet') return status.observedGeneration;
      if (kind === 'Pod')
        return (
          !spec.volumes?.some((v) => v.ephemeral) || has('PersistentVolumeClaim', `${metadata.name}-scratch`)
        );
      const hasReplicas = kind === 'Deployment' || POD_MAKERS.includes(kind);
      return !hasReplicas || (status.observedGeneration && (status.replicas ?? 0) === spec.replicas);
    });
  });
}

test.concurrent.each(SEEDS)('namespace %i comes back as it was', async (seed) => {
  const name = `generated-${seed}`;
  const space = await cluster.namespace(name, { labels: { stamped: '', team: 'shop' } });
  await fill(space, seed, () => settled(name));
  const before = await snapshot(name);
  await space.delete();

  expect(await space.restore()).toMatchObject({ code: 0, failed: [] });
  await settled(name);
  expect(await snapshot(name)).toEqual(before);
  expect((await space.list('batch/v1', 'Job')).filter(({ spec }) => !spec.suspend)).toEqual([]);
  expect((await cluster.kube.get(`${NAMESPACES}/${name}`)).metadata.labels).toMatchObject({ team: 'shop' });
});

import { Kube } from '../../shared/clients/kube.ts';
import { predictDrain } from '../../shared/workloads/drain/predict.ts';
import { readSnapshot } from '../../shared/workloads/drain/snapshot.ts';
import { toNodeInfo } from '../../shared/workloads/placement/model.ts';

// What the generated clusters of drain.test.ts do not reach: large clusters, new nodes, and what cannot be judged.

const READY = [{ type: 'Ready', status: 'True' }];
const times = (count, make) => Array.from({ length: count }, (_, n) => make(n));
let serial = 0;

const node = (name, zone = 'a', conditions = READY) => ({
  metadata: { name, labels: { zone, host: name } },
  status: { conditions, allocatable: { cpu: '4', pods: '110' } },
});

function pod(
  app,
  nodeName,
  { cpu = '1', kind = 'ReplicaSet', name, labels, conditions = READY, ...spec } = {},
) {
  const ownerReferences = [{ kind, name: app, uid: app, controller: true }];
  return {
    metadata: {
      namespace: 'shop',
      name: name ?? `${app}-${++serial}`,
      labels: { app, ...labels },
      ownerReferences,
    },
    spec: { nodeName, containers: [{ name: 'app', resources: { requests: { cpu } } }], ...spec },
    status: { phase: 'Running', conditions },
  };
}

const controller = (app, { template, ...spec } = {}, status = {}) => ({
  metadata: { namespace: 'shop', name: app, uid: app },
  spec: { template: { spec: { containers: [], ...template } }, ...spec },
  status,
});

const volume = (spec) => ({
  metadata: { name: 'disk' },
  spec: { claimRef: { namespace: 'shop', name: 'data' }, accessModes: ['ReadWriteOnce'], ...spec },
  status: { phase: 'Bound' },
});
const volumes = [{ persistentVolumeClaim: { claimName: 'data' } }];

/** Answers listings from `objects`, by resource. */
function serving(objects) {
  const send = async ({ path, query }) => {
    const all = objects[path.split('/').at(-1)] ?? [];
    if (all === 'forbidden') return { status: 403, body: 'forbidden' };
    const items = all.filter(
      ({ spec }) => !query.fieldSelector || query.fieldSelector.endsWith(`=${spec.nodeName}`),
    );
    return { status: 200, body: { items, metadata: {} } };
  };
  return new Kube({ send });
}

async function harmsOf(objects, drain) {
  const snapshot = await readSnapshot(serving({ nodes: [node('old'), node('new')], ...objects }), () => true);
  const harms = predictDrain(snapshot, { nodes: ['old'], removesNodes: true, ...drain });
  return Object.fromEntries(harms.map(({ kind, names }) => [kind, names]));
}

test.each([
  ['controller is not one of Kubernetes', { pods: [pod('cart', 'old', { kind: 'CloneSet' })] }],
  ['resource claims', { pods: [pod('cart', 'old', { resourceClaims: [{ name: 'gpu' }] })] }],
  ['another scheduler', { pods: [pod('cart', 'old', { schedulerName: 'volcano' })] }],
  ['not bound', { pods: [pod('cart', 'old', { volumes })] }],
  ['inline disk', { pods: [pod('cart', 'old', { volumes: [{ ephemeral: {} }] })] }],
  ['may not list', { pods: [pod('cart', 'old')], replicasets: 'forbidden' }],
  ['only one node', { pods: times(2, () => pod('cart', 'old', { volumes })), persistentvolumes: [volume()] }],
  [
    'scheduling gates',
    {
      pods: [pod('cart', 'old')],
      replicasets: [controller('cart', { template: { schedulingGates: [{}] } })],
    },
  ],
  [
    'template has changed',
    {
      pods: [pod('db', 'old', { kind: 'StatefulSet', labels: { 'controller-revision-hash': 'db-1' } })],
      statefulsets: [controller('db', {}, { updateRevision: 'db-2' })],
    },
  ],
  [
    'earlier Pod',
    {
      pods: [
        pod('db', 'new', { kind: 'StatefulSet', name: 'db-0', conditions: [] }),
        pod('db', 'old', { kind: 'StatefulSet', name: 'db-1' }),
      ],
      statefulsets: [controller('db', { podManagementPolicy: 'OrderedReady' })],
    },
  ],
  [
    'node that is not Ready',
    {
      nodes: [node('old'), node('new'), node('dead', 'a', [])],
      pods: [pod('cart', 'old', { tolerations: [{ operator: 'Exists' }] })],
    },
  ],
])('it says what it cannot judge: %s', async (reason, objects) => {
  expect(await harmsOf(objects)).toEqual({ unknown: [expect.stringContaining(reason)] });
});

test('a local volume is lost with its node', async () => {
  const harms = await harmsOf({
    pods: [pod('db', 'old', { volumes })],
    persistentvolumes: [volume({ local: {} })],
  });
  expect(harms).toEqual({ 'local-volume': ['ReplicaSet shop/db'] });
});

test('room that depends on the order of placement is not counted on', async () => {
  const nodes = [node('old'), node('a'), node('b')];
  const pods = [
    pod('big', 'old', { cpu: '2' }),
    pod('filler', 'a', { cpu: '2' }),
    pod('filler', 'b', { cpu: '2' }),
  ];
  expect(await harmsOf({ nodes, pods: [...pods, pod('small', 'old')] })).toEqual({});
  expect(await harmsOf({ nodes, pods: [...pods, pod('small', 'old'), pod('small', 'old')] })).toEqual({
    'no-room': ['ReplicaSet shop/big'],
  });
});

test('removing an empty node can free a Pending Pod to preempt others', async () => {
  const labelSelector = { matchLabels: { app: 'vip' } };
  const spread = { labelSelector, topologyKey: 'zone', maxSkew: 1, whenUnsatisfiable: 'DoNotSchedule' };
  const vip = (nodeName) => pod('vip', nodeName, { priority: 1000, topologySpreadConstraints: [spread] });
  const tainted = { ...node('old', 'a'), spec: { taints: [{ key: 'dedicated', effect: 'NoSchedule' }] } };
  const objects = {
    nodes: [tainted, node('new', 'b')],
    pods: [vip('new'), vip(undefined), pod('cart', 'new', { cpu: '3' })],
  };
  expect(await harmsOf(objects)).toEqual({ preempts: ['ReplicaSet shop/vip'] });
  expect(await harmsOf(objects, { removesNodes: false })).toEqual({});
});

test('nodes that do not exist yet count as room, less their DaemonSet Pods', async () => {
  const objects = {
    nodes: [node('old')],
    pods: [...times(3, () => pod('cart', 'old')), pod('agent', 'old', { kind: 'DaemonSet', cpu: '1500m' })],
  };
  const added = (count) => times(count, (n) => ({ node: toNodeInfo(node(`new-${n}`)), like: 'old' }));
  expect(await harmsOf(objects, { added: added(1) })).toEqual({ 'cannot-fit': ['ReplicaSet shop/cart'] });
  expect(await harmsOf(objects, { added: added(2) })).toEqual({});
});

test('a large drain with anti-affinity and zone spread is judged without trying every placement', async () => {
  const nodes = times(300, (n) => node(`node-${n}`, `zone-${n % 3}`));
  const rulesOf = (app) => {
    const labelSelector = { matchLabels: { app } };
    const terms = [{ labelSelector, topologyKey: 'host' }];
    return {
      cpu: '250m',
      affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: terms } },
      topologySpreadConstraints: [
        { labelSelector, topologyKey: 'zone', maxSkew: 1, whenUnsatisfiable: 'DoNotSchedule' },
      ],
    };
  };
  const pods = times(3000, (n) => {
    const app = `app-${Math.floor(n / 12)}`;
    return pod(app, `node-${n % 300}`, rulesOf(app));
  });
  const first = (count) => ({ nodes: times(count, (n) => `node-${n}`) });
  expect(await harmsOf({ nodes, pods }, first(30))).toEqual({});
  expect(Object.keys(await harmsOf({ nodes, pods }, first(150)))).toEqual(['unknown']);
});

// What comes back from a backup, judged by a real control plane. Each test has a namespace of its own.
import { readFileSync } from 'node:fs';
import { VOLUMES } from '../../../shared/clients/kube-model.ts';
import { configMap, defineResource, grantGroup, object, ownedBy } from '../../support/namespaces.ts';
import { podTemplate, secret, startCluster, workload } from '../../support/namespaces.ts';
import { eventually } from '../../support/system.ts';

let cluster;
const SUCCESS = { code: 0, failed: [] };
const widget = (name, fields = {}) => object('example.com/v1', 'Widget', name, fields);
const pod = (name, metadata = {}, spec = {}) =>
  object('v1', 'Pod', name, { metadata, spec: podTemplate(name, spec).spec });

beforeAll(async () => {
  cluster = await startCluster();
  const schemaOf = (...fields) => ({
    openAPIV3Schema: {
      type: 'object',
      properties: Object.fromEntries(fields.map((field) => [field, { type: 'string' }])),
    },
  });
  const versions = [
    { name: 'v1', schema: schemaOf('a') },
    { name: 'v2beta1', storage: true, schema: schemaOf('a', 'b') },
  ];
  await defineResource(cluster.kube, 'example.com', 'Widget');
  await defineResource(cluster.kube, 'example.com', 'Gadget', { versions });
  await defineResource(cluster.kube, 'example.com', 'StatefulSet');
  await defineResource(cluster.kube, 'example.com', 'Tenant', { scope: 'Cluster' });
  await grantGroup(cluster.kube, 'example.com');
});
afterAll(() => cluster?.stop());

test.concurrent('what no built-in controller makes again is saved, and goes back to its new owner', async () => {
  const space = await cluster.namespace('owners');
  const tenant = await space.create(object('example.com/v1', 'Tenant', 'shop'));
  const database = await space.create(widget('database', { metadata: ownedBy(tenant) }));
  const lookalike = await space.create(object('example.com/v1', 'StatefulSet', 'lookalike'));
  const db = await space.create(workload('StatefulSet', 'db'));
  const dbPod = await eventually(() => space.find(pod('db-0')));
  const finished = await space.create(pod('finished'));
  await space.patch(finished, { status: { phase: 'Succeeded' } }, '/status');
  const dependents = [
    [{ ...secret('password'), metadata: { name: 'password', ...ownedBy(database) } }, database],
    [widget('replica', { metadata: ownedBy(database, { blockOwnerDeletion: true }) }), database],
    [pod('member', ownedBy(lookalike)), lookalike],
    [configMap('of-a-workload', { a: 'b' }, ownedBy(db)), db],
    [configMap('of-a-remade-pod', { a: 'b' }, ownedBy(dbPod)), dbPod],
    [database, tenant],
  ];
  for (const [dependent] of dependents.slice(0, -1)) await space.create(dependent);
  const result = await space.create(configMap('result', { answer: '42' }, ownedBy(finished)));

  await space.delete();
  expect(await space.restore()).toMatchObject({
    ...SUCCESS,
    notes: [expect.stringContaining('Pod finished')],
  });
  for (const [dependent, owner] of dependents) {
    const [reference] = dependent.metadata.ownerReferences;
    const { uid } = (await space.find(owner)).metadata;
    expect((await space.find(dependent)).metadata.ownerReferences).toEqual([{ ...reference, uid }]);
  }
  expect((await space.find(secret('password'))).data).toEqual(secret('password').data);
  expect((await space.find(result)).data).toEqual({ answer: '42' });
  expect(await space.find(finished)).toBeUndefined();
});

test.concurrent('an operator finds its Secret and its own resources there before it sees their owner', async () => {
  const created = [];
  await cluster.addWebhook(
    'watch',
    ['secrets', 'widgets'],
    ({ metadata }) => void created.push(metadata.name),
  );
  const space = await cluster.namespace('operated', { labels: { watch: '' } });
  const parent = await space.create(widget('a-parent'));
  const child = await space.create(widget('b-child', { metadata: ownedBy(parent) }));
  await space.create({ ...secret(''), metadata: { name: 'password', ...ownedBy(child) } });
  await space.delete();
  created.length = 0;
  expect(await space.restore()).toMatchObject(SUCCESS);
  expect(created).toEqual(['password', 'b-child', 'a-parent']);
});

test.concurrent('a ServiceAccount comes back with its token Secret, also through kubectl', async () => {
  const space = await cluster.namespace('tokens');
  await space.create(object('v1', 'ServiceAccount', 'robot'));
  const token = await space.create(
    secret('robot-token', {
      metadata: { annotations: { 'kubernetes.io/service-account.name': 'robot' } },
      type: 'kubernetes.io/service-account-token',
      data: { note: btoa('for the build') },
    }),
  );
  const filled = () => eventually(async () => (await space.find(token)).data.token && space.find(token));
  const before = await filled();
  await space.delete();
  expect(readFileSync(space.backup(), 'utf8')).not.toContain(before.data.token);

  expect(await space.restore()).toMatchObject(SUCCESS);
  expect((await filled()).data.note).toBe(btoa('for the build'));
  await cluster.plane.kubectl('delete', 'namespace', 'tokens');
  await cluster.plane.kubectl('apply', '-f', space.backup());
  expect((await filled()).data.note).toBe(btoa('for the build'));
});

test.concurrent('a custom resource keeps its stored fields, its digits, and a status that is plain data', async () => {
  const space = await cluster.namespace('custom');
  const gadget = await space.create(object('example.com/v2beta1', 'Gadget', 'g', { a: '1', b: '2' }));
  const spec = { id: 9007199254740993n, least: -(2n ** 63n), ratio: 0.1, tiny: 1e-9, nothing: null };
  const numbers = await space.create(widget('numbers', { spec, status: { ticket: 7 } }));
  await space.delete();
  expect(await space.restore()).toMatchObject(SUCCESS);
  expect(await space.find(gadget)).toMatchObject({ a: '1', b: '2' });
  expect(await space.find(numbers)).toMatchObject({ spec, status: { ticket: 7 } });
  expect(
    await cluster.plane.kubectl('get', '--raw', '/apis/example.com/v1/namespaces/custom/widgets'),
  ).toContain('"id":9007199254740993');
});

test.concurrent('a Service gets fresh ports and a fresh IP, but keeps those that its owner chose', async () => {
  const space = await cluster.namespace('ports');
  const service = (name, spec) =>
    object('v1', 'Service', name, {
      spec: { type: 'LoadBalancer', externalTrafficPolicy: 'Local', ...spec },
    });
  const picked = await space.create(service('picked', { ports: [{ port: 80 }] }));
  const ports = [
    { name: 'web', port: 80, nodePort: 30_001 },
    { name: 'dns', port: 53, protocol: 'UDP' },
  ];
  const chosen = await space.create(
    service('chosen', { ports, healthCheckNodePort: 30_002, clusterIP: '10.96.0.53' }),
  );
  await space.delete();

  const taken = [
    picked.spec.ports[0].nodePort,
    picked.spec.healthCheckNodePort,
    chosen.spec.ports[1].nodePort,
  ];
  const squatter = await cluster.namespace('squatter');
  await squatter.create(
    object('v1', 'Service', 'squatter', {
      spec: {
        type: 'NodePort',
        clusterIP: picked.spec.clusterIP,
        ports: taken.map((nodePort, n) => ({ name: `p${n}`, port: 80 + n, nodePort })),
      },
    }),
  );
  expect(await space.restore()).toMatchObject(SUCCESS);
  const fresh = expect.any(Number);
  expect((await space.find(picked)).spec).toMatchObject({
    ports: [{ nodePort: fresh }],
    healthCheckNodePort: fresh,
  });
  expect((await space.find(chosen)).spec).toMatchObject({
    ports: [{ nodePort: 30_001 }, { nodePort: fresh }],
    healthCheckNodePort: 30_002,
    clusterIP: '10.96.0.53',
  });
});

const quota = (hard) => object('v1', 'ResourceQuota', 'quota', { spec: { hard } });
const hasPods = (space, count) => eventually(async () => (await space.list('v1', 'Pod')).length === count);

test.concurrent('what is older than a quota or a LimitRange comes back, with its Pods', async () => {
  const space = await cluster.namespace('lowered');
  for (let n = 0; n < 5; n++) await space.create(workload('Deployment', `web-${n}`));
  const resources = { requests: { storage: '10Gi' } };
  await space.create(
    object('v1', 'PersistentVolumeClaim', 'big', { spec: { accessModes: ['ReadWriteOnce'], resources } }),
  );
  await hasPods(space, 5);
  const hard = { 'count/deployments.apps': '3', pods: '3' };
  await space.create(quota(hard));
  const limits = [{ type: 'PersistentVolumeClaim', max: { storage: '1Gi' } }];
  await space.create(object('v1', 'LimitRange', 'small', { spec: { limits } }));
  await space.delete();

  expect(await space.restore()).toMatchObject(SUCCESS);
  expect({
    deployments: (await space.list('apps/v1', 'Deployment')).length,
    pods: (await space.list('v1', 'Pod')).length,
    claims: (await space.list('v1', 'PersistentVolumeClaim')).length,
    hard: (await space.find(quota())).spec.hard,
  }).toEqual({ deployments: 5, pods: 5, claims: 1, hard });
});

test.concurrent('a workload that its quota held back is held back again', async () => {
  const space = await cluster.namespace('capped');
  await space.create(quota({ pods: '2' }));
  await eventually(async () => (await space.find(quota())).status.used);
  const web = await space.create(workload('Deployment', 'web', { replicas: 20 }));
  await eventually(async () => (await space.find(web)).status.replicas === 2);
  await space.delete();

  expect(await space.restore()).toMatchObject({ ...SUCCESS, workloads: [{ wanted: 20, created: 2 }] });
  expect({
    pods: (await space.list('v1', 'Pod')).length,
    replicas: (await space.find(web)).spec.replicas,
  }).toEqual({
    pods: 2,
    replicas: 20,
  });
});

test.concurrent('earlier revisions can still be rolled back to, and a paused Deployment gets its Pods', async () => {
  const space = await cluster.namespace('history');
  const count = async (kind) => (await space.list('apps/v1', kind)).length;
  const web = await space.create(workload('Deployment', 'web', { replicas: 0 }));
  const db = await space.create(workload('StatefulSet', 'db', { replicas: 0 }));
  const paused = await space.create(workload('Deployment', 'paused'));
  await eventually(
    async () => (await count('ReplicaSet')) === 2 && (await count('ControllerRevision')) === 1,
  );
  await space.patch(paused, { spec: { paused: true } });
  for (const each of [web, db])
    await space.patch(each, {
      spec: { template: { spec: { containers: [{ name: 'app', image: 'app:2' }] } } },
    });
  await eventually(
    async () => (await count('ReplicaSet')) === 3 && (await count('ControllerRevision')) === 2,
  );
  await hasPods(space, 1);
  await space.delete();

  expect(await space.restore()).toMatchObject(SUCCESS);
  expect({ sets: await count('ReplicaSet'), pods: (await space.list('v1', 'Pod')).length }).toEqual({
    sets: 3,
    pods: 1,
  });
  for (const each of [web, db]) {
    await cluster.plane.kubectl(
      'rollout',
      'undo',
      '-n',
      'history',
      `${each.kind}.apps/${each.metadata.name}`,
    );
    expect((await space.find(each)).spec.template.spec.containers[0].image).toBe('app:1');
  }
});

test.concurrent('a StatefulSet keeps its earlier revision below its partition', async () => {
  const space = await cluster.namespace('canary');
  const images = async () => (await space.list('v1', 'Pod')).map(({ spec }) => spec.containers[0].image);
  const spec = {
    replicas: 2,
    podManagementPolicy: 'Parallel',
    updateStrategy: { rollingUpdate: { partition: 2 } },
  };
  const db = await space.create(workload('StatefulSet', 'db', spec, { nodeSelector: { disk: 'slow' } }));
  await hasPods(space, 2);
  // The controller loses the earlier revision if the template changes before it has recorded that one.
  await eventually(async () => (await space.find(db)).status.currentRevision);
  const template = { spec: { nodeSelector: null, containers: [{ name: 'app', image: 'app:2' }] } };
  await space.patch(db, { spec: { replicas: 3, template } });
  await eventually(async () => (await space.find(db)).status.replicas === 3);
  await space.delete();
  expect(await space.restore()).toMatchObject(SUCCESS);
  expect(await images()).toEqual(['app:1', 'app:1', 'app:2']);

  // One that was created straight from its manifest has the saved spec, and only the later revision.
  const { metadata, spec: savedSpec } = await space.find(db);
  await space.remove(db);
  await hasPods(space, 0);
  await space.create({ ...db, metadata: { name: metadata.name }, spec: savedSpec, status: undefined });
  await hasPods(space, 3);
  expect(await images()).toEqual(['app:2', 'app:2', 'app:2']);
  expect((await space.restore()).failed).toContainEqual(
    expect.objectContaining({ object: 'StatefulSet db', fields: ['status.currentRevision'] }),
  );
});

test.concurrent('a Pod stays pinned to a node that is still there', async () => {
  const space = await cluster.namespace('pinned');
  await space.create(object('v1', 'Node', 'special', { spec: { unschedulable: true } }));
  const pinned = await space.create(
    pod('pinned', {}, { nodeName: 'special', terminationGracePeriodSeconds: 0 }),
  );
  await space.delete();
  expect(await space.restore()).toMatchObject(SUCCESS);
  expect((await space.find(pinned)).spec.nodeName).toBe('special');
});

test.concurrent('a bare Pod comes back after its priority class has changed and its node has gone', async () => {
  const space = await cluster.namespace('priority');
  const priorityClass = (value) => object('scheduling.k8s.io/v1', 'PriorityClass', 'urgent', { value });
  await space.create(priorityClass(100));
  const bare = await eventually(() =>
    space.create(pod('bare', {}, { priorityClassName: 'urgent', nodeName: 'gone' })),
  );
  await space.patch(bare, { spec: { terminationGracePeriodSeconds: 30 } });
  await space.cleanup(['--wait=0s']);
  await cluster.plane.kubectl('delete', 'pod', 'bare', '-n', 'priority', '--force', '--ignore-not-found');
  await space.remove(priorityClass());
  await space.create(priorityClass(200));
  await eventually(async () => !(await space.exists()));
  expect(await space.restore()).toMatchObject(SUCCESS);
  const { priority, nodeName } = (await space.find(bare)).spec;
  expect({ priority, nodeName }).toEqual({ priority: 200, nodeName: undefined });
});

describe('a claim on a retained volume', () => {
  async function deleteWithVolume(name, beforeDeleting = async () => {}) {
    const space = await cluster.namespace(name);
    const common = { accessModes: ['ReadWriteOnce'], storageClassName: name };
    await cluster.kube.create(VOLUMES, {
      metadata: { name },
      spec: {
        ...common,
        capacity: { storage: '1Gi' },
        hostPath: { path: '/none' },
        persistentVolumeReclaimPolicy: 'Retain',
      },
    });
    const spec = { ...common, resources: { requests: { storage: '1Gi' } } };
    const claim = await space.create(object('v1', 'PersistentVolumeClaim', 'data', { spec }));
    await eventually(async () => (await space.find(claim)).status.phase === 'Bound');
    await beforeDeleting(space, claim);
    await space.delete();
    const volume = () => cluster.kube.get(`${VOLUMES}/${name}`);
    await eventually(async () => (await volume()).status.phase === 'Released');
    return { space, claim, volume };
  }

  test.concurrent('is bound to it again', async () => {
    const { space, claim, volume } = await deleteWithVolume('retained');
    expect(await space.restore()).toMatchObject(SUCCESS);
    const { metadata, spec, status } = await space.find(claim);
    expect({ phase: status.phase, volume: spec.volumeName }).toEqual({ phase: 'Bound', volume: 'retained' });
    expect((await volume()).spec.claimRef.uid).toBe(metadata.uid);
  });

  test.concurrent('is saved though it is being deleted, since a Pod still uses it', async () => {
    const { space, claim } = await deleteWithVolume('in-use', async (space, claim) => {
      const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }];
      await space.create(pod('user', {}, { volumes, nodeName: 'any', terminationGracePeriodSeconds: 0 }));
      await space.remove(claim);
    });
    expect(await space.restore()).toMatchObject(SUCCESS);
    expect((await space.find(claim)).status.phase).toBe('Bound');
  });

  test.concurrent('does not take it from a later claim of the same name', async () => {
    const { space, volume } = await deleteWithVolume('reused');
    await cluster.kube.patch(`${VOLUMES}/reused`, { spec: { claimRef: { uid: 'of-a-later-claim' } } });
    const unbound = { code: 1, failed: [{ object: 'PersistentVolumeClaim data', problem: 'unbound' }] };
    expect(await space.restore(['--dry-run'])).toMatchObject(unbound);
    expect(await space.restore()).toMatchObject(unbound);
    expect((await volume()).spec.claimRef.uid).toBe('of-a-later-claim');
  });
});

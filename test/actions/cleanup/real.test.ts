import { once } from 'node:events';
import { globSync, readFileSync, statSync } from 'node:fs';
import { connect, createServer as createRelay } from 'node:net';
import { join } from 'node:path';
import { concurrently } from '../../../shared/concurrently.ts';
import { NAMESPACES, NODES, VOLUMES } from '../../../shared/clients/kube-model.ts';
import { Kube } from '../../../shared/clients/kube.ts';
import { isFinal } from '../../../shared/engine/run.ts';
import { DAY, SECOND } from '../../../shared/time/duration.ts';
import { startControlPlane } from '../../support/control-plane.ts';
import { startStorage } from '../../support/google/storage.ts';
import { ANY_FIELDS, defineResource, grantGroup } from '../../support/namespaces.ts';
import { scratch, scratchFile } from '../../support/processes.ts';
import { steward } from '../../support/program.ts';
import { eventually, execute, ROOT } from '../../support/system.ts';
import { closing, devCluster, onCleanup, simulate } from '../../support/world.ts';

// Everything that steward does here, it does as a user with only the roles in infra/rbac.
let plane, kube;

beforeAll(async () => {
  plane = await startControlPlane();
  kube = plane.admin;
  await plane.applyShippedRoles();
  await defineResource(kube, 'example.com', 'Widget');
  await grantGroup(kube, 'example.com');
});
afterAll(() => plane?.stop());

const expired = (name, more = {}) =>
  kube.create(NAMESPACES, { metadata: { name, annotations: { 'steward/expires': '2020-01-01' } }, ...more });
const phase = async (name) => (await kube.find(`${NAMESPACES}/${name}`))?.status.phase;

async function cleanup(glob, flags = [], user = 'steward') {
  const folder = scratch();
  const args = [
    '--kubeconfig',
    plane.kubeconfig(user),
    '--namespaces',
    glob,
    '--backup-dir',
    folder,
    '--json',
    ...flags,
  ];
  const { code, stdout, stderr } = await steward('cleanup', ...args);
  return {
    code,
    stderr,
    ...JSON.parse(stdout),
    backups: globSync(join(folder, '*.yaml')),
  };
}
// The shipped roles give no right on Secrets.
const NOW = ['--warn-for', '0s', '--apply', '--no-backup-secrets'];
const restore = (backup, user = 'operator') =>
  steward('restore', backup, '--kubeconfig', plane.kubeconfig(user));

test("a namespace's admin can follow the warning's advice, which has an end", async () => {
  await expired('owned');
  await plane.kubectl('create', 'rolebinding', 'owner', '-n', 'owned', '--clusterrole=admin', '--user=owner');
  const asOwner = (...words) => plane.kubectl('--as=owner', ...words);
  const decisionWith = async (...flags) => (await cleanup('owned', flags)).namespaces[0].decision;
  expect(await decisionWith('--apply')).toBe('warn');
  await eventually(() => kube.find(`${NAMESPACES}/owned/serviceaccounts/default`));

  await expect(asOwner('annotate', 'namespace', 'owned', 'steward/protect=true')).rejects.toThrow(
    /Forbidden/,
  );
  const { items } = JSON.parse(await asOwner('get', 'events', '-n', 'owned', '-o', 'json'));
  const [, advice] = items.find(({ reason }) => reason === 'NamespaceExpired').message.split(': kubectl ');
  await asOwner(...advice.split(' '));
  expect(await decisionWith(...NOW)).toBe('keep');
  expect(await phase('owned')).toBe('Active');
  expect(await decisionWith('--at', new Date(Date.now() + 4 * DAY).toISOString())).toBe('warn');
});

test('delete then restore gives back equal objects, and no duplicates of what controllers make', async () => {
  const get = async (kinds) => JSON.parse(await plane.kubectl('get', kinds, '-n', 'app', '-o', 'json')).items;
  const snapshot = async () =>
    (
      await get(
        'deployments,statefulsets,cronjobs,services,configmaps,serviceaccounts,roles,rolebindings,widgets,persistentvolumeclaims',
      )
    ).map(({ metadata, ...object }) => {
      const spec = object.spec?.clusterIP?.includes('.')
        ? { ...object.spec, clusterIP: 'assigned', clusterIPs: 'assigned' }
        : object.spec;
      return {
        ...object,
        spec,
        status: undefined,
        name: metadata.name,
        labels: metadata.labels,
        annotations: metadata.annotations,
      };
    });
  const settled = (pods) =>
    eventually(async () => (await get('pods')).length === pods && (await get('endpoints')).length === 2);
  await expired('app');
  await eventually(() => kube.get(`${NAMESPACES}/app/serviceaccounts/default`));
  await plane.kubectl('apply', '-n', 'app', '-f', join(ROOT, 'test/fixtures/application.yaml'));
  await settled(4);
  await eventually(
    async () =>
      (await get('jobs'))[0].status.startTime && (await get('deployments'))[0].status.observedGeneration,
  );
  // Owned, but not by anything that would bring them back as they were.
  const owned = (kind, { metadata: { name, uid } }, apiVersion) => ({
    metadata: { ownerReferences: [{ apiVersion, kind, name, uid, controller: true }] },
  });
  await kube.patch(
    `${NAMESPACES}/app/configmaps/settings`,
    owned('Namespace', await kube.get(`${NAMESPACES}/default`), 'v1'),
  );
  await kube.patch(
    `${NAMESPACES}/app/persistentvolumeclaims/kept`,
    owned('Widget', (await get('widgets'))[0], 'example.com/v1'),
  );
  const before = await snapshot();

  const { code, namespaces, backups } = await cleanup('app', NOW);
  expect([code, namespaces, await phase('app')]).toMatchObject([
    0,
    [{ decision: 'delete', reason: expect.stringContaining('volumes') }],
    undefined,
  ]);
  const saved = readFileSync(backups[0], 'utf8');
  expect([backups[0], statSync(backups[0]).mode & 0o777]).toEqual([
    expect.stringMatching(/\/app-.*\.yaml$/),
    0o600,
  ]);
  expect(saved).not.toMatch(
    /^kind: (Secret|Pod|ReplicaSet|Endpoints|EndpointSlice|ControllerRevision|Event)$|hunter2|aHVudGVyMg/m,
  );

  for (const bringBack of [
    async () => expect(await restore(backups[0])).toMatchObject({ code: 0 }),
    // It can lose a race with Kubernetes for the default ServiceAccount.
    () => plane.kubectl('apply', '-f', backups[0]).catch(() => plane.kubectl('apply', '-f', backups[0])),
  ]) {
    await plane.kubectl('delete', 'namespace', 'app', '--ignore-not-found');
    await bringBack();
    // The Job has had its turn, and comes back suspended.
    await settled(3);
    const withoutApplied = (objects) =>
      objects.map((o) => ({
        ...o,
        annotations: {
          ...o.annotations,
          'kubectl.kubernetes.io/last-applied-configuration': '',
          'deployment.kubernetes.io/revision': '',
        },
      }));
    expect(withoutApplied(await snapshot())).toEqual(withoutApplied(before));
    expect([(await get('replicasets')).length, (await get('jobs'))[0].spec.suspend]).toEqual([1, true]);
    expect((await cleanup('app', NOW)).namespaces).toMatchObject([
      { decision: 'keep', keptBecause: 'protected' },
    ]);
  }
  expect(await restore(backups[0])).toMatchObject({ code: 1, stderr: expect.stringContaining('exists') });
});

test('a plan changes nothing; applying warns with an annotation and an Event, and deletes only after the wait', async () => {
  const { metadata } = await expired('slow');
  expect((await cleanup('slow')).namespaces).toMatchObject([{ name: 'slow', decision: 'warn' }]);
  expect((await kube.get(`${NAMESPACES}/slow`)).metadata.resourceVersion).toBe(metadata.resourceVersion);
  for (let n = 0; n < 2; n++)
    expect((await cleanup('slow', ['--apply'])).namespaces).toMatchObject([{ decision: 'warn' }]);
  expect(await kube.list(`${NAMESPACES}/slow/events`)).toMatchObject([
    { type: 'Warning', message: expect.stringContaining('steward/kept-until') },
  ]);
  expect(
    (await cleanup('slow', ['--at', new Date(Date.now() + 3_700_000).toISOString()])).namespaces,
  ).toMatchObject([{ decision: 'delete' }]);
  expect(await phase('slow')).toBe('Active');
  expect(
    (await cleanup('slow', ['--warn-for', '1ms', '--apply', '--wait', '0s', '--no-backup-secrets'])).code,
  ).toBe(0);
  expect(await phase('slow')).not.toBe('Active');
});

test('system namespaces and those with volumes are kept, whatever the flags say', async () => {
  await kube.create(NAMESPACES, { metadata: { name: 'gke-managed-system' } });
  await expired('data');
  const claimRef = { namespace: 'data', name: 'report-data' };
  const spec = {
    capacity: { storage: '1Gi' },
    accessModes: ['ReadWriteOnce'],
    hostPath: { path: '/none' },
    persistentVolumeReclaimPolicy: 'Delete',
    claimRef,
  };
  await kube.create(VOLUMES, { metadata: { name: 'disk' }, spec });
  const { namespaces } = await cleanup('kube-*,default,gke-*,data', ['--ttl', '1ms', ...NOW]);
  expect(namespaces).toMatchObject([
    { name: 'data', decision: 'keep', keptBecause: 'volumes' },
    ...Array(5).fill({ decision: 'keep', keptBecause: 'system' }),
  ]);
  expect((await cleanup('data', ['--allow', 'volumes'])).namespaces).toMatchObject([{ decision: 'warn' }]);
});

test('so is one with a snapshot that is not retained, or where steward may not look for those', async () => {
  const group = 'snapshot.storage.k8s.io';
  await kube.create('/apis/apiextensions.k8s.io/v1/customresourcedefinitions', {
    metadata: {
      name: `volumesnapshotcontents.${group}`,
      annotations: { 'api-approved.kubernetes.io': 'unapproved' },
    },
    spec: {
      group,
      scope: 'Cluster',
      names: { kind: 'VolumeSnapshotContent', plural: 'volumesnapshotcontents' },
      versions: [{ name: 'v1', served: true, storage: true, schema: ANY_FIELDS }],
    },
  });
  for (const deletionPolicy of ['Delete', 'Retain']) {
    const name = `snap-${deletionPolicy.toLowerCase()}`;
    await expired(name);
    const spec = { deletionPolicy, volumeSnapshotRef: { namespace: name, name: 'nightly' } };
    const content = { apiVersion: `${group}/v1`, kind: 'VolumeSnapshotContent', metadata: { name }, spec };
    await eventually(() => kube.create(`/apis/${group}/v1/volumesnapshotcontents`, content));
  }
  expect((await cleanup('snap-*')).namespaces).toMatchObject([
    { decision: 'keep', keptBecause: 'volumes' },
    { decision: 'warn' },
  ]);
  const { namespaces } = await cleanup('snap-delete', ['--no-backup', ...NOW], 'observer');
  expect(namespaces).toMatchObject([
    { decision: 'keep', keptBecause: 'failed', reason: expect.stringContaining('volumesnapshotcontents') },
  ]);
  await plane.kubectl('delete', 'crd', `volumesnapshotcontents.${group}`);
});

test('more than --max-deletes exits 1 with the list, and deletes none', async () => {
  for (const name of ['many-1', 'many-2']) await expired(name);
  expect(await cleanup('many-*', ['--max-deletes', '1', ...NOW])).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/many-1\s+many-2/),
    backups: [],
  });
  expect([await phase('many-1'), await phase('many-2')]).toEqual(['Active', 'Active']);
});

test('a missing permission is named, and without a whole backup nothing is deleted', async () => {
  await expired('locked');
  const reason = async (...args) => {
    const { code, error, namespaces } = await cleanup('locked', ...args);
    expect([code, await phase('locked')]).toEqual([1, 'Active']);
    return error ?? namespaces[0].reason;
  };
  expect(await reason([], 'nobody')).toMatch(/cannot list resource "namespaces"/);
  expect(await reason(['--no-backup', ...NOW], 'observer')).toMatch(/cannot delete resource "namespaces"/);
  await defineResource(kube, 'other.example.com', 'Gizmo');
  expect(await reason(NOW)).toMatch(/gizmos.other.example.com \(no permission/);
  await grantGroup(kube, 'other.example.com');
});

test('Secrets are saved, here to Cloud Storage, and a partial restore can be finished', async () => {
  const { objects, settings: env } = closing(await startStorage('safe'));
  const as = (user, ...args) =>
    execute(
      process.execPath,
      [join(ROOT, 'cli/steward.js'), ...args, '--kubeconfig', plane.kubeconfig(user)],
      { env },
    );

  await expired('vault');
  await kube.create(`${NAMESPACES}/vault/secrets`, {
    metadata: { name: 'key' },
    stringData: { key: 'hunter2' },
  });
  expect(
    await as(
      'admin',
      'cleanup',
      '--namespaces',
      'vault',
      '--backup-dir',
      'gs://safe/dev',
      '--warn-for=0s',
      '--apply',
    ),
  ).toMatchObject({ code: 0, stdout: expect.stringContaining('gs://safe/dev/vault-') });
  const backup = `gs://safe/${[...objects.keys()][0]}`;
  expect(backup).toMatch(/^gs:\/\/safe\/dev\/vault-/);
  expect(await as('operator', 'restore', backup)).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/Secret key.*cannot create resource "secrets"/),
  });
  expect(await as('admin', 'restore', backup)).toMatchObject({ code: 0 });
  expect((await kube.get(`${NAMESPACES}/vault/secrets/key`)).data).toEqual({ key: btoa('hunter2') });
});

test('a stuck namespace is explained, is not deleted again, and goes when its finalizers are stripped', async () => {
  await expired('stuck', { spec: { finalizers: ['foregroundDeletion'] } });
  await kube.create(`${NAMESPACES}/stuck/configmaps`, {
    metadata: { name: 'neg', finalizers: ['networking.gke.io/neg-finalizer'] },
  });
  const first = await cleanup('stuck', ['--wait', '1s', ...NOW]);
  const reason = expect.stringMatching(
    /foregroundDeletion.*ConfigMap neg \(networking.gke.io\/neg-finalizer\)/,
  );
  expect(first).toMatchObject({ code: 1, namespaces: [{ decision: 'terminating', reason }] });
  expect(await cleanup('stuck', NOW, 'observer')).toMatchObject({
    code: 0,
    backups: [],
    namespaces: [{ decision: 'terminating' }],
  });
  expect(await restore(first.backups[0])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('terminating'),
  });
  expect((await cleanup('stuck', ['--strip-finalizers', 'stuck', '--apply'], 'operator')).code).toBe(0);
  expect(await phase('stuck')).toBeUndefined();
});

describe('the scheduled action', () => {
  beforeAll(() => kube.create(NODES, { metadata: { name: 'node' } }));

  async function fleet(glob, beforeRequest = async () => {}, rule = { backupSecrets: false }) {
    const real = plane.transport('steward');
    const send = async (request) => (await beforeRequest(request), real.send(request));
    const policy = {
      cleanup: [
        {
          id: 'previews',
          group: 'dev',
          namespaces: [glob],
          warnFor: '0s',
          ...rule,
          propagationPolicy: 'Foreground',
          gracePeriod: '30s',
        },
      ],
    };
    return simulate({
      clusters: [devCluster()],
      now: Date.now(),
      policy,
      parts: ({ gke }) => ({ connections: { gke, kube: () => ({ send }) } }),
    });
  }

  test('deletes what has expired, but not what is protected or recreated at the last moment', async () => {
    for (const name of ['pr-gone', 'pr-protected', 'pr-recreated']) await expired(name);
    const lastMoment = {
      'pr-protected': () =>
        kube.patch(`${NAMESPACES}/pr-protected`, {
          metadata: { annotations: { 'steward/protect': 'true' } },
        }),
      'pr-recreated': async () => (
        await plane.kubectl('delete', 'namespace', 'pr-recreated'),
        expired('pr-recreated')
      ),
    };
    const deletions = [];
    const world = await fleet('pr-*', async ({ method, path, body }) => {
      if (method === 'DELETE') await (deletions.push(body), lastMoment[path.split('/').at(-1)]?.());
    });
    await world.runFor(0);
    world.tick = async () => {};
    const [run] = await eventually(
      async () => (await world.runFor(10 * SECOND), isFinal((await world.runs())[0]) && world.runs()),
    );
    expect(run).toMatchObject({
      status: 'succeeded',
      result: {
        deleted: [{ name: 'pr-gone' }],
        kept: [
          { name: 'pr-protected', keptBecause: 'protected' },
          { name: 'pr-recreated', keptBecause: 'changed' },
        ],
      },
    });
    expect(await Promise.all(['pr-gone', 'pr-protected', 'pr-recreated'].map(phase))).toEqual([
      undefined,
      'Active',
      'Active',
    ]);
    expect(deletions[0]).toMatchObject({ propagationPolicy: 'Foreground', gracePeriodSeconds: 30 });
  });

  test('keeps a namespace whose Secrets it may not read, and gives both ways out', async () => {
    await expired('secretive');
    const world = await fleet('secretive', undefined, {});
    await world.runFor(0);
    expect({ runs: await world.runs(), phase: await phase('secretive') }).toMatchObject({
      runs: [{ status: 'failed', result: { failed: [{ name: 'secretive' }] } }],
      phase: 'Active',
    });
    expect(await world.told()).toEqual([expect.stringMatching(/steward-secrets.*backupSecrets: false/)]);
  });

  test('asks the server in a dry run', async () => {
    await expired('dry');
    const deletions = [];
    const world = await fleet('dry', ({ method, body }) => method === 'DELETE' && deletions.push(body));
    world.tick = async () => {};
    const { status, plan } = await world.ask({ action: 'cleanup', dryRun: true });
    expect({ status, deletions, phase: await phase('dry') }).toMatchObject({
      status: 'planned',
      deletions: [{ dryRun: ['All'] }],
      phase: 'Active',
    });
    // Only this note says what the server answered.
    expect(plan.notes.at(-1)).toContain('accepted');
  });
});

test('an API that is down is named, both when it stops a backup and when it holds a deletion', async () => {
  const spec = {
    group: 'custom.metrics.k8s.io',
    version: 'v1beta1',
    groupPriorityMinimum: 100,
    versionPriority: 100,
    insecureSkipTLSVerify: true,
    service: { namespace: 'default', name: 'absent' },
  };
  await kube.create('/apis/apiregistration.k8s.io/v1/apiservices', {
    metadata: { name: 'v1beta1.custom.metrics.k8s.io' },
    spec,
  });
  await eventually(async () => JSON.stringify(await kube.get('/apis')).includes('custom.metrics'));
  await expired('test');
  const naming = (decision) => [
    { decision, reason: expect.stringContaining('custom.metrics.k8s.io/v1beta1') },
  ];
  expect((await cleanup('test', NOW)).namespaces).toMatchObject(naming('keep'));
  await cleanup('test', ['--no-backup', '--wait', '0s', ...NOW]);
  await eventually(async () => (await kube.get(`${NAMESPACES}/test`)).status.conditions);
  expect((await cleanup('test')).namespaces).toMatchObject(naming('terminating'));
});

test('a list of more than one page comes whole, over connections that are kept', async () => {
  await concurrently([...Array(520).keys()], 16, (n) =>
    kube.create(NAMESPACES, { metadata: { name: `page-${n}` } }),
  );
  let connections = 0;
  const { port } = new URL(plane.route.server);
  const relay = createRelay((socket) => {
    connections++;
    const upstream = connect(port, '127.0.0.1');
    for (const end of [socket, upstream]) {
      end.on('error', () => {});
      onCleanup(() => end.destroy());
    }
    socket.pipe(upstream).pipe(socket);
  }).listen(0, '127.0.0.1');
  await once(relay, 'listening');
  onCleanup(() => relay.close());
  const config = readFileSync(plane.kubeconfig('steward'), 'utf8').replace(
    `:${port}`,
    `:${relay.address().port}`,
  );
  const { stdout } = await steward(
    'cleanup',
    '--kubeconfig',
    scratchFile('config', config),
    '--namespaces',
    'page-*',
    '--json',
  );
  // One reads the next page while the other lists the service accounts.
  expect([JSON.parse(stdout).namespaces.length, connections]).toEqual([520, 2]);
});

test.each([
  [['--ttl', '3d'], /--ttl needs --namespaces/],
  [['--at', '2027-01-01', '--apply'], /cannot go with --apply/],
  [['--warn-for', '60'], /--warn-for: "60" has no unit/],
  [['--namespaces', ''], /--namespaces: /],
  [['--namespaces', 's-!(a,b)'], /Write !\(a\|b\)/],
  [['--namespaces', 's-*,!(s-prod)'], /excludes nothing from the others/],
  [['--sandbox', '--apply'], /--sandbox needs a cluster/],
  [['--rule', 'previews'], /--rule needs a cluster/],
  [['--context', 'tset'], /Did you mean "test"/],
])('cleanup %j exits 2', async (flags, reason) => {
  expect(await steward('cleanup', '--kubeconfig', plane.kubeconfig('nobody'), ...flags)).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(reason),
  });
});

test("the doctor's access reviews tell the observing role from the others", async () => {
  const may = (user, ...what) => new Kube(plane.transport(user)).may(...what);
  expect([await may('observer', 'list', 'pods'), await may('steward', 'delete', 'namespaces')]).toEqual([
    true,
    true,
  ]);
  expect([await may('observer', 'patch', 'nodes'), await may('observer', 'delete', 'namespaces')]).toEqual([
    false,
    false,
  ]);
});

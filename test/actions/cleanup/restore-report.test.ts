// What a deletion and a restore say, and when they refuse. Each test has a namespace of its own.
import { jest } from '@jest/globals';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { connectToDestination } from '../../../cli/restore-destination.ts';
import { UsageError } from '../../../cli/output.ts';
import { openBackup } from '../../../functions/actions/cleanup/restore/backup-file.ts';
import { restoreBackup } from '../../../functions/actions/cleanup/restore/restore.ts';
import { firstMatchingRule, identity, decide } from '../../../functions/actions/cleanup/decide.ts';
import { prepareDeletion, retryConflicts } from '../../../functions/actions/cleanup/prepare-deletion.ts';
import { requestDeletion } from '../../../functions/actions/cleanup/writes.ts';
import { backupsAt, readBackup } from '../../../shared/clients/backups.ts';
import { NAMESPACES } from '../../../shared/clients/kube-model.ts';
import { Kube } from '../../../shared/clients/kube.ts';
import { CleanupRule } from '../../../functions/actions/cleanup/policy.ts';
import {
  configMap,
  object,
  ownedBy,
  podTemplate,
  secret,
  startCluster,
  workload,
} from '../../support/namespaces.ts';
import { eventually, ROOT } from '../../support/system.ts';

let cluster, asSteward, asOperator;
const SUCCESS = { code: 0, failed: [] };

beforeAll(async () => {
  cluster = await startCluster();
  [asSteward, asOperator] = ['steward', 'operator'].map((user) => cluster.plane.transport(user));
  // A transport imports its library on first use, which jest does not allow between concurrent tests.
  for (const transport of [asSteward, asOperator]) await new Kube(transport).get('/version');
});
afterAll(() => cluster?.stop());

function copyOf(space, change, name = `${space.name}-copy.yaml`) {
  const file = join(cluster.folder, name);
  writeFileSync(file, change(readFileSync(space.backup(), 'utf8')));
  return file;
}

describe('Secrets', () => {
  test.concurrent('come back under the defaults, and their values are never printed', async () => {
    const space = await cluster.namespace('vault');
    const saved = await space.create(secret('password'));
    await space.delete();
    const reports = [await space.restore()];
    expect(reports[0]).toMatchObject({ ...SUCCESS, restored: ['Secret password'], notSaved: [] });
    expect((await space.find(saved)).data).toEqual(saved.data);

    await space.patch(saved, { data: { password: btoa('changed') } });
    reports.push(await space.restore());
    expect(reports[1]).toMatchObject({
      code: 1,
      failed: [{ problem: 'different', fields: ['data.password'] }],
    });
    expect(JSON.stringify(reports)).not.toMatch(new RegExp(`hunter2|${btoa('hunter2')}|${btoa('changed')}`));
  });

  test.concurrent('keep their namespace where they may not be read, with both ways out', async () => {
    const space = await cluster.namespace('locked');
    await space.create(secret('password'));
    const { code, namespaces } = await space.cleanup([], { user: 'operator' });
    expect({ code, exists: await space.exists(), backup: space.backup() }).toEqual({ code: 1, exists: true });
    expect(namespaces[0].reason).toMatch(/steward-secrets.*--no-backup-secrets/);
  });

  test.concurrent('that were left out are named by the warning, the deletion and the restore', async () => {
    const space = await cluster.namespace('unsaved');
    await space.create(secret('password'));
    const warning = await space.cleanup(['--no-backup-secrets', '--warn-for=1h']);
    const [event] = await space.list('v1', 'Event');
    const deletion = await space.delete(['--no-backup-secrets']);
    const { notSaved, ...restore } = await space.restore();
    expect(restore).toMatchObject({ ...SUCCESS, restored: [] });
    for (const text of [warning.namespaces[0].reason, event.message, deletion.reason, notSaved[0]])
      expect(text).toMatch(/Secrets (are|were) not saved/);
  });
});

test.concurrent('a backup that is cut short or changed is refused before any write', async () => {
  const space = await cluster.namespace('cut');
  for (const name of ['one', 'two']) await space.create(configMap(name));
  await space.delete();
  expect(readdirSync(space.backups)).toEqual(['.gitignore', expect.stringMatching(/\.yaml$/)]);
  const changes = [(text) => text.slice(0, text.lastIndexOf('---')), (text) => text.replace('green', 'red')];
  for (const change of changes) {
    const { code } = await space.restore([], { file: copyOf(space, change) });
    expect({ code, exists: await space.exists() }).toEqual({ code: 2, exists: false });
  }
  expect(await space.restore(['--allow-edited'], { file: copyOf(space, changes[1]) })).toMatchObject(SUCCESS);
  expect((await space.find(configMap('one'))).data).toEqual({ colour: 'red' });
});

test('a restore goes only into the cluster of its backup, or into one that was chosen', async () => {
  const { uid } = (await cluster.kube.get(`${NAMESPACES}/kube-system`)).metadata;
  const named = { kubeconfig: cluster.kubeconfigs.operator };
  const allowed = { ...named, allowOtherCluster: true };
  const unableToTell = { kubeconfig: cluster.plane.kubeconfig('nobody') };
  const verdict = (origin, options) =>
    connectToDestination(origin, options).then(
      () => 'goes',
      (error) => (error instanceof UsageError ? 'refused' : error),
    );
  const quiet = jest.spyOn(process.stderr, 'write').mockReturnValue(true);
  const env = jest.replaceProperty(process, 'env', { ...process.env, KUBECONFIG: named.kubeconfig });
  const verdicts = {};
  const origins = { own: { uid }, other: { uid: 'other' }, sandbox: { uid, isSimulated: true }, unknown: {} };
  for (const [name, origin] of Object.entries(origins))
    verdicts[name] = await Promise.all([{}, named, allowed].map((options) => verdict(origin, options)));
  verdicts.allowedButUnnamed = await verdict(origins.other, { allowOtherCluster: true });
  verdicts.unableToTell = await verdict(origins.own, unableToTell);
  env.restore();
  quiet.mockRestore();
  expect(verdicts).toEqual({
    own: ['goes', 'goes', 'goes'],
    other: ['refused', 'refused', 'goes'],
    sandbox: ['refused', 'refused', 'goes'],
    unknown: ['refused', 'goes', 'goes'],
    allowedButUnnamed: 'refused',
    unableToTell: 'refused',
  });
});

test.concurrent('a namespace that owns another is kept', async () => {
  const space = await cluster.namespace('parent');
  const parent = { ...(await cluster.kube.get(`${NAMESPACES}/parent`)) };
  await cluster.kube.create(NAMESPACES, { metadata: { name: 'child', ...ownedBy(parent) } });
  expect(await space.cleanup()).toMatchObject({ code: 0, namespaces: [{ decision: 'keep' }] });
  expect((await cluster.kube.get(`${NAMESPACES}/parent`)).status.phase).toBe('Active');
});

test.concurrent('a namespace that owns objects outside it is kept, until their loss is allowed', async () => {
  const [space, other] = await Promise.all(['landlord', 'neighbour'].map((name) => cluster.namespace(name)));
  const owned = ownedBy(await cluster.kube.get(`${NAMESPACES}/landlord`));
  const role = object('rbac.authorization.k8s.io/v1', 'ClusterRole', 'landlord', { metadata: owned });
  const outside = [role, configMap('lodger', {}, owned)];
  await space.create(configMap('inside', {}, owned));
  for (const each of outside) {
    await other.create(each);
    const { code, namespaces } = await space.cleanup();
    expect({ code, namespaces, exists: await space.exists(), backup: space.backup() }).toMatchObject({
      code: 1,
      namespaces: [{ decision: 'keep', reason: expect.stringContaining(each.kind) }],
      exists: true,
      backup: undefined,
    });
  }

  await space.delete(['--allow=dependents']);
  for (const each of outside) await eventually(async () => (await other.find(each)) === undefined);
});

test.concurrent('a backup that is not there is bad usage', async () => {
  expect(await cluster.steward('operator', ['restore', join(cluster.folder, 'absent.yaml')])).toMatchObject({
    code: 2,
    error: expect.stringContaining('ENOENT'),
  });
});

test.concurrent('a dry run changes nothing, and names what is sure to fail', async () => {
  const space = await cluster.namespace('dry');
  await space.create(configMap('settings'));
  await space.delete();
  expect(await space.restore(['--dry-run'])).toMatchObject({ ...SUCCESS, toCreate: ['ConfigMap settings'] });
  const file = copyOf(space, (text) => text.replace('kind: ConfigMap', 'kind: Unheard'));
  expect(await space.restore(['--dry-run', '--allow-edited'], { file })).toMatchObject({
    code: 1,
    failed: [{ object: 'Unheard settings', problem: 'missing' }],
  });
  expect(await space.restore(['--dry-run'], { user: 'observer' })).toMatchObject({ code: 1 });
  expect(await space.exists()).toBe(false);
});

test.concurrent("a controller's own object of the same name is a difference, until it makes way", async () => {
  let isRestoring = false;
  const policy = (spec) =>
    object('networking.k8s.io/v1', 'NetworkPolicy', 'closed', { spec: { podSelector: {}, ...spec } });
  await cluster.addWebhook('rival', ['configmaps'], async ({ metadata }, { userInfo }) => {
    if (!isRestoring || metadata.name !== 'settings' || userInfo.username !== 'operator') return;
    isRestoring = false;
    await space.create(configMap('settings', { size: 'small' }));
    await space.create(policy({ ingress: [{}] }));
  });
  const space = await cluster.namespace('raced', { labels: { rival: '' } });
  await space.create(configMap('settings'));
  await space.create(policy());
  await space.delete();

  isRestoring = true;
  expect(await space.restore()).toMatchObject({
    code: 1,
    restored: [],
    failed: [
      { object: 'ConfigMap settings', problem: 'different', fields: ['data.colour', 'data.size'] },
      { object: 'NetworkPolicy closed', problem: 'different', fields: ['spec.ingress'] },
    ],
  });
  expect((await space.find(configMap('settings'))).data).toEqual({ size: 'small' });
  for (const each of [configMap('settings'), policy()]) await space.remove(each);
  expect(await space.restore()).toMatchObject(SUCCESS);
});

test.concurrent('admission may add a label, but what it rewrites or refuses is named', async () => {
  let isStrict = false;
  await cluster.addWebhook('strict', ['configmaps', 'secrets'], async ({ metadata: { name } }) => {
    if (!isStrict) return undefined;
    if (name === 'labelled')
      return { patch: [{ op: 'add', path: '/metadata/labels', value: { seen: 'yes' } }] };
    if (name === 'rewritten') return { patch: [{ op: 'add', path: '/data/colour', value: 'red' }] };
    if (name === 'needs-secret') return { allowed: Boolean(await space.find(secret('password'))) };
    return { allowed: name !== 'refused', message: 'Not here.' };
  });
  const space = await cluster.namespace('admitted', { labels: { strict: '' } });
  for (const name of ['labelled', 'needs-secret', 'refused', 'rewritten'])
    await space.create(configMap(name));
  await space.create(secret('password'));
  await space.delete();
  isStrict = true;
  expect(await space.restore()).toMatchObject({
    code: 1,
    restored: ['ConfigMap labelled', 'ConfigMap needs-secret', 'Secret password'],
    failed: [
      { object: 'ConfigMap refused', problem: 'missing', reason: expect.stringContaining('Not here.') },
      { object: 'ConfigMap rewritten', problem: 'different', fields: ['data.colour'] },
    ],
  });
});

test.concurrent('each workload that did not get its Pods is named, with the reason', async () => {
  const space = await cluster.namespace('podless');
  const job = object('batch/v1', 'Job', 'migrate', {
    spec: { template: podTemplate('migrate', { restartPolicy: 'Never' }) },
  });
  for (const each of [workload('Deployment', 'web'), workload('StatefulSet', 'db', { replicas: 3 }), job])
    await space.create(each);
  await eventually(
    async () => (await space.list('v1', 'Pod')).length === 3 && (await space.find(job)).status.startTime,
  );
  const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
  await cluster.kube.patch(`${NAMESPACES}/podless`, { metadata: { labels } });
  await space.delete();

  await space.restore(['--wait=0s']);
  const refused = { problem: 'withoutPods', reason: expect.stringContaining('PodSecurity') };
  await eventually(
    async () =>
      (await space.list('v1', 'Event')).filter(({ reason }) => reason === 'FailedCreate').length > 3,
  );
  expect(await space.restore(['--wait=3s'])).toMatchObject({
    code: 1,
    restored: ['Job migrate'],
    failed: [
      { object: 'Deployment web', ...refused },
      { object: 'StatefulSet db', ...refused },
    ],
  });
});

test.concurrent('a restore that is stopped after any write is finished by the next, and then only compares', async () => {
  const space = await cluster.namespace('stopped');
  const owner = await space.create(workload('Deployment', 'web'));
  await space.create(configMap('settings', { a: 'b' }, ownedBy(owner)));
  await space.create(
    object('v1', 'Service', 'web', { spec: { type: 'NodePort', ports: [{ port: 80, nodePort: 30_010 }] } }),
  );
  await space.patch(object('v1', 'ServiceAccount', 'default'), {
    imagePullSecrets: [{ name: 'registry' }],
  });
  await space.create(
    object('v1', 'ResourceQuota', 'none', { spec: { hard: { configmaps: '0', services: '0' } } }),
  );
  await space.delete();

  // Each attempt loses its connection just after the first write that changes something.
  await using backup = await openBackup(readBackup(space.backup(), {}));
  const written = new Set();
  let report;
  for (let attempt = 0; !report && attempt < 20; attempt++) {
    let isCut = false;
    const send = async (request) => {
      if (isCut) throw new Error('Cut.');
      const response = await asOperator.send(request);
      const write = `${request.method} ${request.path}`;
      if (request.method === 'GET' || response.status >= 300 || written.has(write)) return response;
      written.add(write);
      isCut = true;
      throw new Error('Cut.');
    };
    report = await restoreBackup(new Kube({ send }), backup, { waitMs: 30_000 }).catch((error) => {
      if (!isCut) throw error;
    });
  }
  expect(written.size).toBeGreaterThanOrEqual(8);
  expect(report).toMatchObject({ failed: [], restored: { length: 5 } });
  expect((await space.find(configMap('settings'))).metadata.ownerReferences).toMatchObject([
    { uid: (await space.find(owner)).metadata.uid },
  ]);

  await space.remove(configMap('settings'));
  expect(await space.restore()).toMatchObject({
    code: 1,
    failed: [{ object: 'ConfigMap settings', problem: 'missing' }],
  });
  expect(await space.find(configMap('settings'))).toBeUndefined();
});

test.concurrent('a backup in format 1 restores, in the right order and with fresh ports where it must', async () => {
  const squatter = await cluster.namespace('old-squatter');
  const service = (name, nodePort) =>
    object('v1', 'Service', name, {
      spec: { type: 'NodePort', ports: [{ port: 80, protocol: 'TCP', nodePort }] },
    });
  await squatter.create(service('squatter', 30_020));
  const annotations = { 'kubernetes.io/service-account.name': 'robot' };
  const documents = [
    object('v1', 'Namespace', 'old', { metadata: { annotations: { 'steward/backup-format': '1' } } }),
    secret('token', { type: 'kubernetes.io/service-account-token', metadata: { annotations } }),
    service('moved', 30_020),
    service('stayed', 30_021),
    object('v1', 'ServiceAccount', 'robot'),
  ];
  const text = documents.map((each) => `---\n${JSON.stringify(each)}\n`).join('');
  const file = join(cluster.folder, 'old.yaml');
  const draft = `${file}.${crypto.randomUUID()}`;
  for (const each of [file, draft]) writeFileSync(each, text);

  expect(await cluster.steward('operator', ['restore', draft])).toMatchObject({ code: 2 });
  expect(await cluster.steward('operator', ['restore', file])).toMatchObject({
    ...SUCCESS,
    restored: { length: 4 },
  });
  const ports = (await cluster.kube.list(`${NAMESPACES}/old/services`)).map(
    ({ spec }) => spec.ports[0].nodePort,
  );
  expect(ports.map((port) => [30_020, 30_021].indexOf(port))).toEqual([-1, 1]);
  await eventually(async () => (await cluster.kube.get(`${NAMESPACES}/old/secrets/token`)).data.token);
});

describe('what is written while the backup is taken', () => {
  /** Deletes the namespace, and calls `write` each time that a backup of it has just been stored. */
  async function deleteWhileWriting(space, write) {
    const kube = new Kube(asSteward);
    const ruleFor = firstMatchingRule([
      CleanupRule.parse({ id: 'r', group: 'g', namespaces: [space.name], warnFor: '0s' }),
    ]);
    const now = Date.now();
    const [verdict] = await decide(kube, [await kube.get(`${NAMESPACES}/${space.name}`)], ruleFor, now);
    let saves = 0;
    const save = async (...args) => {
      const place = await backupsAt(space.backups, {}).save(...args);
      await write(saves++);
      return place;
    };
    const source = { kube, ruleFor, now, folder: '', backups: { save } };
    const planned = { name: space.name, identity: identity(verdict) };
    await retryConflicts(async () => requestDeletion(kube, (await prepareDeletion(source, planned)).verdict));
    await eventually(async () => !(await space.exists()));
    return saves;
  }

  test.concurrent('is saved by a second backup', async () => {
    const space = await cluster.namespace('busy');
    const early = await space.create(configMap('early'));
    await deleteWhileWriting(space, async (n) => {
      if (n === 0) await space.create(secret('late'));
      if (n === 1) await space.patch(early, { data: { colour: 'red' } });
    });
    expect(await space.restore()).toMatchObject({ ...SUCCESS, restored: ['ConfigMap early', 'Secret late'] });
    expect((await space.find(early)).data).toEqual({ colour: 'red' });
  });

  test.concurrent('keeps the namespace if it never stops', async () => {
    const space = await cluster.namespace('restless');
    await expect(deleteWhileWriting(space, (n) => space.create(configMap(`new-${n}`)))).rejects.toMatchObject(
      {
        kind: 'busy',
        message: expect.stringContaining('ConfigMap new-2'),
      },
    );
    expect((await cluster.kube.get(`${NAMESPACES}/restless`)).status.phase).toBe('Active');
  });

  test.concurrent('does not count if it is a status or the renewal of a lease', async () => {
    const space = await cluster.namespace('renewing');
    const lease = await space.create(object('coordination.k8s.io/v1', 'Lease', 'leader', { spec: {} }));
    const service = await space.create(
      object('v1', 'Service', 'web', { spec: { type: 'LoadBalancer', ports: [{ port: 80 }] } }),
    );
    const saves = await deleteWhileWriting(space, async (n) => {
      await space.patch(lease, { spec: { holderIdentity: `replica-${n}` } });
      await space.patch(
        service,
        { status: { loadBalancer: { ingress: [{ ip: `192.0.2.${n + 1}` }] } } },
        '/status',
      );
    });
    expect(saves).toBe(1);
  });
});

test('60 MiB are saved and restored with a small heap, and an interrupted backup leaves no draft', async () => {
  const space = await cluster.namespace('large');
  const content = (n) => `${n} `.padEnd(1_000_000, 'lorem ipsum\n');
  for (let n = 0; n < 60; n++) await space.create(configMap(`part-${n}`, { text: content(n) }));

  const flags = ['--namespaces=large', '--warn-for=0s', '--apply', `--backup-dir=${space.backups}`];
  const interrupted = spawn(process.execPath, [
    join(ROOT, 'cli/steward.js'),
    'cleanup',
    ...flags,
    `--kubeconfig=${cluster.kubeconfigs.steward}`,
  ]);
  const exit = once(interrupted, 'exit');
  await eventually(() => readdirSync(space.backups).some((name) => name.endsWith('.draft')));
  interrupted.kill('SIGINT');
  await exit;
  expect({ files: readdirSync(space.backups), exists: await space.exists() }).toEqual({
    files: ['.gitignore'],
    exists: true,
  });

  const nodeFlags = ['--max-old-space-size=160'];
  await space.delete([], { nodeFlags });
  expect(await space.restore([], { nodeFlags })).toMatchObject({ ...SUCCESS, restored: { length: 60 } });
  expect((await space.find(configMap('part-59'))).data.text === content(59)).toBe(true);
});

// `cleanup` without a cluster, and `restore`, on a real control plane.
import { globSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { NAMESPACES } from '../../../shared/clients/kube-model.ts';
import { HOUR } from '../../../shared/time/duration.ts';
import { configMap, secret, startCluster } from '../../support/namespaces.ts';
import { scratchFile } from '../../support/processes.ts';
import { eventually } from '../../support/system.ts';
import { openShell, testFlags } from './harness.ts';
import { COMMANDS } from './help.ts';

const AT_ONCE = ['--apply', '--warn-for=0s', '--wait=0s'];
const inHours = (hours) => new Date(Date.now() + hours * HOUR).toISOString();

export function testNamespaceCommands() {
  let cluster;
  let kubeconfig;
  /** Only both flags together lead to the cluster. */
  let there;
  /** Deleted first, since that takes a while, for the examples of `restore`. */
  let example;
  beforeAll(async () => {
    cluster = await startCluster();
    const config = JSON.parse(readFileSync(cluster.kubeconfigs.admin, 'utf8'));
    const contexts = [{ ...config.contexts[0], name: 'dev' }];
    kubeconfig = { ...config, contexts, 'current-context': 'dev' };
    const file = join(cluster.folder, 'no-current-context');
    writeFileSync(file, JSON.stringify({ ...kubeconfig, 'current-context': 'gone' }));
    there = ['--kubeconfig', file, '--context', 'dev'];
    example = await cluster.namespace('example');
    await example.cleanup(['--wait=0s']);
  });
  afterAll(() => cluster?.stop());

  async function isGoing(name) {
    const namespace = await cluster.kube.find(`${NAMESPACES}/${name}`);
    return !namespace || namespace.metadata.deletionTimestamp !== undefined;
  }

  testFlags(
    'cleanup',
    '--kubeconfig --context --json --namespaces --selector -l --ttl --max-ttl --at --deployment-time-annotation --allow --dry-run',
    async ({ json }) => {
      await Promise.all([
        cluster.namespace('plan-shop', { labels: { team: 'shop' } }),
        cluster.namespace('plan-argo', { labels: { 'argocd.argoproj.io/instance': 'shop' } }),
        cluster.namespace('ttl-new', { annotations: {} }),
        cluster.namespace('ttl-deployed', { annotations: { shipped: inHours(48) } }),
        cluster.namespace('capped', { annotations: { 'steward/ttl': 'forever' } }),
      ]);
      const later = ['--ttl', '1d', '--at', inHours(36), '--deployment-time-annotation', 'shipped'];
      const cases = [
        [['--namespaces', 'plan-*', '--dry-run'], { 'plan-shop': 'delete', 'plan-argo': 'keep' }],
        [
          [
            '--namespaces',
            'plan-argo',
            '--namespaces',
            'plan-shop',
            '--allow',
            'gitops',
            '--allow',
            'volumes',
          ],
          { 'plan-shop': 'delete', 'plan-argo': 'delete' },
        ],
        [['--namespaces', 'capped', '--max-ttl', '1d', '--at', inHours(36)], { capped: 'delete' }],
        [['--selector', 'team=shop'], { 'plan-shop': 'delete' }],
        [['-l', 'team=shop'], { 'plan-shop': 'delete' }],
        [['--namespaces', 'ttl-*', ...later], { 'ttl-new': 'delete', 'ttl-deployed': 'keep' }],
      ];
      await Promise.all(
        cases.map(async ([flags, decisions]) => {
          const { namespaces } = await json(['cleanup', ...there, '--warn-for=0s', ...flags]);
          const found = Object.fromEntries(namespaces.map(({ name, decision }) => [name, decision]));
          expect({ flags, decisions: found }).toEqual({ flags, decisions });
        }),
      );
      expect(await isGoing('plan-shop')).toBe(false);
    },
  );

  testFlags(
    'cleanup',
    '--apply --warn-for --max-deletes --backup-dir --backup-secrets --no-backup-secrets --no-backup',
    async ({ folder, run, output }) => {
      async function backupWith(name, flag) {
        await (await cluster.namespace(name)).create(secret('login'));
        await output(['cleanup', ...there, '--namespaces', name, ...AT_ONCE, '--backup-dir', name, flag]);
        expect(await isGoing(name)).toBe(true);
        return globSync(join(folder, name, '*.yaml')).map((file) => ({
          hasSecret: readFileSync(file, 'utf8').includes(btoa('hunter2')),
        }));
      }
      const [saved, unsaved, none] = await Promise.all([
        backupWith('saved', '--backup-secrets'),
        backupWith('unsaved', '--no-backup-secrets'),
        backupWith('none', '--no-backup'),
      ]);
      expect({ saved, unsaved, none }).toEqual({
        saved: [{ hasSecret: true }],
        unsaved: [{ hasSecret: false }],
        none: [],
      });

      await Promise.all(['cap-1', 'cap-2'].map((name) => cluster.namespace(name)));
      const { code } = await run([
        'cleanup',
        ...there,
        '--namespaces',
        'cap-*',
        ...AT_ONCE,
        '--max-deletes',
        '1',
      ]);
      expect({ code, deleted: await isGoing('cap-1') }).toEqual({ code: 1, deleted: false });
    },
  );

  testFlags(
    'cleanup',
    '--propagation-policy --grace-period --wait --strip-finalizers',
    async ({ run, output }) => {
      // Admission is the one place where the API server shows the options of a deletion.
      const admission = '/apis/admissionregistration.k8s.io/v1';
      await cluster.kube.create(`${admission}/validatingadmissionpolicies`, {
        metadata: { name: 'options' },
        spec: {
          matchConstraints: {
            resourceRules: [
              {
                apiGroups: [''],
                apiVersions: ['v1'],
                operations: ['DELETE'],
                resources: ['namespaces'],
                resourceNames: ['stuck'],
              },
            ],
          },
          validations: [
            {
              expression:
                "request.options.propagationPolicy == 'Foreground' && request.options.gracePeriodSeconds == 120",
            },
          ],
        },
      });
      await cluster.kube.create(`${admission}/validatingadmissionpolicybindings`, {
        metadata: { name: 'options' },
        spec: { policyName: 'options', validationActions: ['Deny'] },
      });
      const space = await cluster.namespace('stuck');
      const held = configMap('held', {}, { finalizers: ['example.com/hold'] });
      await space.create(held);
      const plainDeletion = { method: 'DELETE', path: `${NAMESPACES}/stuck`, query: { dryRun: 'All' } };
      await eventually(() =>
        cluster.kube.request(plainDeletion).then(
          () => false,
          ({ message }) => message.includes('ValidatingAdmissionPolicy'),
        ),
      );

      // It cannot go, so only a wait of no time ends well.
      await output([
        'cleanup',
        ...there,
        '--namespaces=stuck',
        ...AT_ONCE,
        '--propagation-policy',
        'foreground',
        '--grace-period',
        '2m',
      ]);
      expect(await isGoing('stuck')).toBe(true);
      await space.remove(held);
      await run(['cleanup', ...there, '--strip-finalizers', 'stuck', '--apply', '--wait=0s']);
      expect(await space.find(held)).toBeUndefined();
    },
  );

  testFlags(
    'restore',
    '--kubeconfig --context --json --dry-run --allow-edited --allow-other-cluster --wait',
    async ({ json, run, output }) => {
      const space = await cluster.namespace('restored', { labels: { flaky: '' } });
      await space.create(configMap('settings'));
      // A patch that cannot be applied makes the API server answer 500, which a restore retries for as long as it waits.
      let failuresLeft = 0;
      const review = ({ metadata }) => {
        if (metadata.name === 'settings' && failuresLeft-- > 0)
          return { patch: [{ op: 'remove', path: '/absent' }] };
      };
      await Promise.all([space.delete(), cluster.addWebhook('flaky', ['configmaps'], review)]);
      const backup = readFileSync(space.backup(), 'utf8');
      const edited = scratchFile('edited.yaml', backup.replace('green', 'amber'));
      const [planned, refused] = await Promise.all([
        json(['restore', space.backup(), ...there, '--dry-run']),
        run(['restore', edited, ...there]),
      ]);
      expect({ planned, refused, exists: await space.exists() }).toMatchObject({
        planned: { toCreate: expect.arrayContaining(['ConfigMap settings']) },
        refused: { code: 2 },
        exists: false,
      });

      const foreign = scratchFile(
        'foreign.yaml',
        backup.replace('green', 'amber').replace('"uid":"', '"uid":"other-'),
      );
      const elsewhere = ['restore', foreign, ...there, '--allow-edited', '--wait=0s'];
      expect({ code: (await run(elsewhere)).code, exists: await space.exists() }).toEqual({
        code: 2,
        exists: false,
      });

      const hurried = [...elsewhere, '--allow-other-cluster'];
      failuresLeft = 10;
      expect(await run(hurried)).toMatchObject({ code: 1 });
      failuresLeft = 0;
      await output(hurried);
      expect(await space.find(configMap('settings'))).toMatchObject({ data: { colour: 'amber' } });
    },
  );

  test('the examples in their help work', async () => {
    const { folder, output } = await openShell({ built: true });
    const place = (file, content) => {
      mkdirSync(dirname(join(folder, file)), { recursive: true });
      writeFileSync(join(folder, file), content);
    };
    place('.kube/config', JSON.stringify(kubeconfig));
    await eventually(async () => !(await example.exists()));
    const standalone = COMMANDS.cleanup.examples.filter(([, next]) => next.startsWith('-'));
    for (const [, backup] of COMMANDS.restore.examples) place(backup, readFileSync(example.backup()));
    for (const words of [...standalone, ...COMMANDS.restore.examples])
      await output(words.map((word) => word.replace(/^~/, folder)));
    expect(await example.exists()).toBe(true);
  });
}

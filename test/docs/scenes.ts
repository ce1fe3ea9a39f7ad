// What an example needs before it can run: a fleet, a state, files, and values for its blanks.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { ACME_FLEET, ACME_POLICY, DEV, PROD } from '../../sandbox/acme.ts';
import { NEW_VERSION } from '../../sandbox/fleet.ts';
import { FirestoreStore } from '../../shared/store/firestore-store.ts';
import { HOUR, MINUTE } from '../../shared/time/duration.ts';
import { receiver } from '../support/channels.ts';
import { DATABASE, startFirestore } from '../support/google/firestore.ts';
import { POLICY_SECRET, startSecretManager } from '../support/google/secrets.ts';
import { startStorage } from '../support/google/storage.ts';
import { closing, simulate } from '../support/world.ts';

const STAGING = {
  id: 'acme-dev/europe-west1/staging-eu',
  labels: { env: 'staging' },
  pools: [{ name: 'apps', nodes: 1 }],
  workloads: [{ name: 'shop/cart' }],
  namespaces: [{ name: 'pr-201' }],
};

/** Words that stand for something, and what they are here. A state adds more. */
export const BLANKS = {
  CLUSTER: DEV,
  POOL: 'apps',
  NAME: 'pr-101',
  NAMESPACE: 'pr-101',
  PROJECT: 'acme-dev',
  RULE: 'fleet',
  VERSION: NEW_VERSION,
  FILE: 'steward.yaml',
  SPAN: 'Mon-Fri 07:30-20:00 Europe/Berlin',
  TIME: '30m ago',
  COMMAND: 'plan',
  OUTPUT_database: DATABASE,
  'projects/acme-steward/databases/steward': DATABASE,
};

/** The fleet of `--sandbox` under its own policy, and a staging cluster. */
export async function acme(options) {
  const world = await simulate({ ...ACME_FLEET, clusters: [...ACME_FLEET.clusters, STAGING], ...options });
  world.policy = ACME_POLICY;
  return world;
}

export function place(file, content) {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, content);
}

// Each state is given the scene: `{ world, words, blanks, env, steward }`.

async function runAwaitsApproval({ world, blanks }) {
  world.policy += 'approvals: [{ actions: [resize], groups: [dev] }]\n';
  const request = { action: 'resize', cluster: DEV, pool: 'apps', nodesPerZone: 3 };
  const { callers } = world.context;
  const { policy } = world;
  // Nobody may approve their own request.
  world.policy += "access: [{ who: [ada@example.com], run: ['*'] }]\n";
  world.context.callers = async () => 'ada@example.com';
  blanks.RUN = blanks.ID = await world.start(request);
  await world.runFor(0);
  world.context.callers = callers;
  world.policy = policy;
}

async function fleetIsPaused({ world, blanks }) {
  await world.post('/v1/pause', { reason: 'incident' });
  const { attention } = (await world.get('/v1/status')).body;
  blanks.ITEM = blanks.ID = attention.find(({ kind }) => kind === 'pause').id;
}

async function poolIsUpgrading({ world }) {
  await world.start({ action: 'upgrade', pool: 'apps' });
  await world.runFor(3 * MINUTE);
}

function newerVersionIsOffered({ world, words, blanks }) {
  const named = words.find((word) => word.includes('-gke.'));
  blanks.VERSION = named ?? '1.33.6-gke.1208000';
  for (const offered of Object.values(world.sandbox.world.versions))
    if (!offered.includes(blanks.VERSION)) offered.unshift(blanks.VERSION);
}

function ruleStatesAddOn({ world }) {
  world.policy = world.policy.replace('legacyAbac: false', 'addons: { dnsCache: true }');
}

async function policySecretExists({ world, env }) {
  const watchedProjects = ['acme-dev', 'acme-prod'];
  world.context.deployment = { policySecret: POLICY_SECRET, watchedProjects, chatSecrets: [] };
  const secret = closing(await startSecretManager({ onAdd: (text) => (world.policy = text) }));
  env.STEWARD_SECRETMANAGER_ENDPOINT = secret.url;
  place('steward.yaml', ACME_POLICY.replace('20:00', '21:00'));
}

async function channelExists({ world }) {
  const inbox = await receiver([{ id: 'platform', type: 'slack' }]);
  world.policy += `notify: ${JSON.stringify(inbox.notify)}\n`;
  world.context.secrets = async (name) => inbox.secrets[name];
}

/** A database and a data folder with one record each. Before an import, also its file. */
async function stateIsStored({ words, env, steward }) {
  const firestore = closing(await startFirestore());
  Object.assign(env, firestore.settings);
  firestore.setClock(Date.now() - 3 * HOUR);
  const store = closing(new FirestoreStore(DATABASE, firestore.endpoint));
  await store.commit([{ collection: 'notes', id: '1', document: { format: 1, body: '{}' } }]);
  firestore.setClock(Date.now());
  const file = words[0] === 'import' ? words[1] : 'first.jsonl';
  await steward('export', '--output', file);
  if (words[0] === 'export') await steward('import', file, '--data', '.steward');
}

/** The context `dev` leads to the sandbox's dev cluster. */
async function kubeconfigExists({ world, env }) {
  const { endpoint, caBundle } = await world.context.gke.cluster(world.sandbox.cluster(DEV));
  const config = {
    clusters: [
      { name: 'dev', cluster: { server: `https://${endpoint}`, 'certificate-authority-data': caBundle } },
    ],
    users: [{ name: 'dev', user: { token: 'any' } }],
    contexts: [{ name: 'dev', context: { cluster: 'dev', user: 'dev' } }],
    'current-context': 'dev',
  };
  env.KUBECONFIG = 'HOME/.kube/config';
  place(env.KUBECONFIG, JSON.stringify(config));
}

async function backupExists(scene) {
  const { world, words, env } = scene;
  await kubeconfigExists(scene);
  world.policy = world.policy.replace('ttl: 3d', 'ttl: 1d, warnFor: 0s');
  await world.ask({ action: 'cleanup' });
  await world.runFor(5 * MINUTE);
  const [content] = world.context.backups.files.values();
  const [, bucket, object] = /^gs:\/\/([^/]+)\/(.*)/.exec(words[1]) ?? [];
  if (!bucket) return place(words[1], content);
  const storage = closing(await startStorage(bucket));
  storage.objects.set(object, content);
  Object.assign(env, storage.settings);
}

async function fleetFileExists({ world, words, steward }) {
  const file = words[words.indexOf('--fleet') + 1];
  if (file === 'clusters.json') {
    const clusters = [DEV, PROD].map((id) => world.context.gke.rawCluster(world.sandbox.cluster(id)));
    place(file, JSON.stringify(await Promise.all(clusters)));
  } else if (file !== 'example') {
    await steward('snapshot', 'acme-dev', 'acme-prod', '--output', file);
    // A simulation of it then starts on the sandbox's Monday, whatever today is.
    place(file, readFileSync(file, 'utf8').replace(/^takenAt: .*\n/m, ''));
  }
  if (words[0] !== 'init') await steward('init', '--fleet', file, '--force');
}

async function scratchPolicyIsInForce({ world }) {
  const { neededPolicy } = await import('../../cli/verify/needs.ts');
  world.policy = neededPolicy(['acme-dev']);
  place('steward.yaml', world.policy);
}

const ran = (request) => (scene) => scene.world.ask(request);

/** By the command's words after `steward`, the states that it needs. */
export const STATES = [
  [/^(approve|cancel|runs [^-])/, runAwaitsApproval],
  [/^(acknowledge|resume)/, fleetIsPaused],
  [/^(halt|rollback|guard)/, poolIsUpgrading],
  [/^upgrade .*--control-plane/, newerVersionIsOffered],
  [/^repair .*addons/, ruleStatesAddOn],
  [/^wake/, ran({ action: 'sleep', pool: 'apps', for: '1d' })],
  [/^uncordon/, ran({ action: 'drain', pool: 'apps' })],
  [/^release/, ran({ action: 'hold', for: '1d' })],
  [/^skip/, ({ world }) => world.start({ action: 'rollout', rule: 'fleet', cluster: undefined })],
  [/^policy/, policySecretExists],
  [/--test-channels/, channelExists],
  [/^(export|import)/, stateIsStored],
  [/^cleanup -/, kubeconfigExists],
  [/^restore/, backupExists],
  [/^(?!demo).*--fleet/, fleetFileExists],
  [/^verify/, scratchPolicyIsInForce],
];

/** By the same words, a world other than `acme()`. */
export async function worldFor(line) {
  if (line.startsWith('verify')) {
    // Imported late, or the command's code would be loaded before its waits have been tied to the sandbox's clock.
    const { SCRATCH_CLUSTER } = await import('../../cli/verify/sandbox.ts');
    return acme({ clusters: [SCRATCH_CLUSTER] });
  }
  // These go by the real clock.
  if (/^(cleanup -|restore)/.test(line)) return acme({ now: Date.now() });
  return acme();
}

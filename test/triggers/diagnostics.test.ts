import { HOUR } from '../../shared/time/duration.ts';
import { DEV, devCluster, PROD, simulate } from '../support/world.ts';

const POLICY = {
  resize: [{ id: 'nights', group: 'dev', pools: ['apps'], uptime: 'always' }],
  upgrades: [{ id: 'guard', group: 'dev' }],
};

async function findings(world) {
  await world.runFor(0);
  const { id } = (await world.post('/v1/checkups')).body;
  await world.runFor(0);
  const { body } = await world.get(`/v1/checkups/${id}`);
  expect(body.waitingFor).toEqual([]);
  return body.findings.map(({ level, subject, problem, fix }) => `${level} ${subject}: ${problem} ${fix}`);
}

test('a sound set-up has no findings, over the real clients', async () => {
  expect(await findings(await simulate({ policy: POLICY, wire: true }))).toEqual([]);
});

const dev = (changes) => (world) => Object.assign(world.sandbox.cluster(DEV), changes);
const lacking = (permission) => (world) => (world.sandbox.world.lacking = { 'acme-dev': [permission] });

test.each(
  [
    [
      'no write permission',
      lacking('container.clusters.update'),
      /^fault acme-dev: .*lacks container.clusters.update.*"write"/,
    ],
    [
      'no read permission',
      lacking('container.operations.list'),
      /^fault acme-dev: .*lacks container.operations.list.*"read"/,
    ],
    [
      'no right to cordon',
      dev({ forbidden: ['patch nodes'] }),
      /^fault .*dev-eu: .*may not patch nodes.*steward-drain/,
    ],
    [
      'notifications off',
      dev({ topic: undefined }),
      /^fault .*are off. A settings rule .* gcloud .* dev-eu .*projects\/acme-dev\/topics\/steward-notifications$/,
    ],
    [
      'notifications sent elsewhere',
      dev({ topic: 'projects/acme-dev/topics/other' }),
      /^fault .*go to projects\/acme-dev\/topics\/other/,
    ],
    [
      'notifications that no rule needs',
      (world) => (world.sandbox.cluster(PROD).topic = undefined),
      /^note .*shop-us: .*are off/,
    ],
    [
      'an unreachable control plane',
      dev({ unreachable: true }),
      /^fault .*cannot be reached.*--enable-dns-access/,
    ],
    [
      'a pool under Terraform',
      dev({ labels: { env: 'dev', 'goog-terraform-provisioned': 'true' } }),
      /^fault .*dev-eu\/apps: .*rule nights.*ignore_changes/,
    ],
    [
      'a rule whose pools match nothing',
      (world) => (world.pool().name = 'web'),
      /^fault rule nights: It matches nothing/,
    ],
    [
      'a project that cannot be listed, which is no reason to blame its rules',
      (world) => world.sandbox.faults.push({ call: /listClusters/, code: 7, times: 4 }),
      /^fault acme-\w+: GKE: /,
      2,
    ],
  ].map(([name, spoil, finding, count = 1]) => [name, spoil, finding, count]),
)('it finds %s', async (_, spoil, finding, count) => {
  const world = await simulate({ policy: POLICY });
  spoil(world);
  expect(await findings(world)).toEqual(Array(count).fill(expect.stringMatching(finding)));
});

test("where a rule states steward's topic, the fix is a repair and not gcloud", async () => {
  const settings = [{ id: 'topic', group: 'dev', cluster: { notificationTopic: 'steward' } }];
  const world = await simulate({ policy: { ...POLICY, settings } });
  dev({ topic: undefined })(world);
  expect(await findings(world)).toEqual([
    expect.stringMatching(/steward repair \S+ --only notificationTopic$/),
  ]);
});

test('a pool under Terraform is no finding once its group says that Terraform ignores its size', async () => {
  const groups = { dev: { labels: { env: 'dev' }, terraformIgnoresSize: true } };
  const world = await simulate({ policy: { ...POLICY, groups } });
  dev({ labels: { env: 'dev', 'goog-terraform-provisioned': 'true' } })(world);
  expect(await findings(world)).toEqual([]);
});

describe('a cleanup rule', () => {
  async function findingsWith(rule, forbidden = ['list secrets']) {
    const cleanup = [{ id: 'previews', group: 'dev', namespaces: ['pr-*'], ttl: '3d', ...rule }];
    const world = await simulate({
      clusters: [devCluster({ namespaces: [{ name: 'pr-1' }] })],
      policy: { cleanup },
    });
    dev({ forbidden })(world);
    return findings(world);
  }

  test('that may not read Secrets is a fault, with both ways out', async () => {
    expect(await findingsWith({})).toEqual([
      expect.stringMatching(
        /^fault .*backupSecrets: false in rule previews.*kubectl apply -f infra\/rbac\/secrets.yaml.*--clusterrole steward-secrets/,
      ),
    ]);
  });

  test('that selects no namespace is a note', async () => {
    expect(await findingsWith({ namespaces: ['preview-*'] }, [])).toEqual([
      expect.stringMatching(/^note rule previews:/),
    ]);
  });

  test('that may, or does not need to, is none', async () => {
    expect(await findingsWith({}, [])).toEqual([]);
    for (const rule of [{ backupSecrets: false }, { backup: false }, { mode: 'observe' }])
      expect(await findingsWith(rule)).toEqual([]);
  });
});

test('a pattern whose meaning has been corrected is a note', async () => {
  const resize = [{ ...POLICY.resize[0], pools: ['[!s]*'] }];
  expect(await findings(await simulate({ policy: { resize } }))).toEqual([
    expect.stringMatching(/^note resize\[0\]\.pools\[0\]: "\[!s\]\*" /),
  ]);
});

test('observe mode needs no right to write', async () => {
  const world = await simulate({ policy: { ...POLICY, mode: 'observe' } });
  lacking('container.clusters.update')(world);
  dev({ forbidden: ['patch nodes'] })(world);
  expect(await findings(world)).toEqual([]);
});

test('it finds a tick that has stopped', async () => {
  const world = await simulate({ policy: POLICY });
  await world.runFor(0);
  world.tick = async () => {};
  await world.runFor(HOUR);
  expect(await findings(world)).toEqual([expect.stringMatching(/^fault tick: /)]);
});

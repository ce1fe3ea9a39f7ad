import { jest } from '@jest/globals';
import { UsageError } from '../../cli/output.ts';
import { pushPolicy } from '../../cli/policy/push.ts';
import { MINUTE } from '../../shared/time/duration.ts';
import { POLICY_SECRET, startSecretManager } from '../support/google/secrets.ts';
import { AUDIENCE, startIssuer } from '../support/google/tokens.ts';
import { scratchFile } from '../support/processes.ts';
import { ADA, BOB, setEnvironment, signInAs, withSignIn } from '../support/sign-in.ts';
import { closing, DEV, devCluster, overTheWire, policyText, PROD, simulate } from '../support/world.ts';

const NIGHTS = { id: 'nights', group: 'dev', pools: ['apps'], uptime: 'Mon-Fri 07:30-20:00 UTC' };
const READERS = [{ who: [ADA] }];
const OLD = policyText({ access: READERS });
const NEW = policyText({ access: READERS, resize: [NIGHTS] });
const DEPLOYMENT = {
  policySecret: POLICY_SECRET,
  watchedProjects: ['acme-dev', 'acme-prod'],
  chatSecrets: [],
};

let issuer;
beforeAll(async () => (issuer = await startIssuer()));
afterAll(() => issuer.close());

/** Returns the exit status with what `--json` prints. */
async function push(text, options) {
  const [stdout, stderr] = [process.stdout, process.stderr].map((stream) =>
    jest.spyOn(stream, 'write').mockImplementation(() => true),
  );
  try {
    const defaults = { for: '7d', wait: '0s', json: true, yes: true };
    const code = await pushPolicy(scratchFile('steward.yaml', text), { ...defaults, ...options });
    return { code, ...JSON.parse(stdout.mock.calls[0][0]) };
  } finally {
    for (const spy of [stdout, stderr]) spy.mockRestore();
  }
}

/** A deployment under the old policy, which reads each new version and then ticks. The caller may only add one. */
async function deployment({ caller = ADA, rights = ['add'], ticks = true } = {}) {
  const world = await withSignIn(issuer, { policy: { access: READERS } });
  world.context.deployment = DEPLOYMENT;
  await world.runFor(MINUTE);
  const onAdd = async (text) => {
    world.policy = text;
    if (ticks) await world.runFor(MINUTE);
  };
  const secret = closing(await startSecretManager({ versions: [OLD], rights, onAdd }));
  await signInAs(issuer, world, caller, { hosts: { 'https://secretmanager.googleapis.com': secret.url } });
  const { settings } = await overTheWire(world.sandbox);
  setEnvironment(
    Object.fromEntries(Object.entries(settings).filter(([name]) => name.startsWith('STEWARD_'))),
  );
  return { world, secret };
}

describe('with a deployment to ask', () => {
  const server = AUDIENCE;

  test('it shows the effect, publishes as the caller, and reads the adoption back', async () => {
    const { world, secret } = await deployment();
    const saved = `\ufeff# Saved on Windows, for Zoë\r\n${NEW}\r\n`;
    const result = await push(saved, { server });
    expect(result).toMatchObject({
      code: 0,
      outcome: 'published',
      adoption: 'adopted',
      comparedWith: 'deployment',
      clusters: [{ cluster: DEV, rules: [{ rule: 'nights', after: { mode: 'enforce', pools: ['apps'] } }] }],
      notShown: [],
    });
    expect(result.forecast.added[0]).toMatchObject({ cluster: DEV, pool: 'apps', nodes: 0 });
    expect(secret.versions).toEqual([OLD, saved]);
    expect(secret.tokens).toEqual([`Bearer access-token-of-${ADA}`]);
    expect(JSON.stringify(world.seen)).not.toContain('access-token');
    expect(await push(saved, { server })).toMatchObject({ code: 0, outcome: 'unchanged' });
    expect(secret.versions).toHaveLength(2);
  });

  test('a dry run needs no right to the secret', async () => {
    const { secret } = await deployment({ rights: [] });
    expect(await push(NEW, { server, dryRun: true })).toMatchObject({ code: 0, outcome: 'previewed' });
    expect(secret.calls).toEqual({});
    await expect(push(NEW, { server })).rejects.toThrow(/not published.*policy_publishers/);
  });

  test.each([
    ['a fault', policyText({ mode: 'act' }), /:1: mode/],
    ['too many bytes', `# ${'é'.repeat(33_000)}\n${NEW}`, /65536/],
    ['a project that is not watched', policyText({ projects: ['acme-dev', 'acme-lab'] }), /projects\[1\]/],
    [
      'a chat secret that is not mounted',
      policyText({ notify: [{ id: 'a', type: 'slack', secret: 'b' }] }),
      /notify\[0\]/,
    ],
    ['a key that the deployed code lacks', NEW, /resize/],
  ])('it refuses %s', async (_, text, fault) => {
    const { world, secret } = await deployment();
    world.context.features = world.context.features.filter(({ policy }) => policy?.key !== 'resize');
    const error = await push(text, { server }).catch((thrown) => thrown);
    expect({
      isUsage: error instanceof UsageError,
      message: error.message,
      versions: secret.versions,
    }).toEqual({
      isUsage: true,
      message: expect.stringMatching(fault),
      versions: [OLD],
    });
  });

  test('a policy of the largest size gets through', async () => {
    await deployment();
    const padded = NEW.padEnd(65_536, '\n');
    expect(await push(padded, { server })).toMatchObject({ adoption: 'adopted' });
  });

  test("it refuses another deployment's secret", async () => {
    await deployment();
    await expect(push(NEW, { server, secret: 'projects/other/secrets/steward-policy' })).rejects.toThrow(
      UsageError,
    );
  });

  test('it does not say adopted before the tick has', async () => {
    await deployment({ ticks: false });
    expect(await push(NEW, { server })).toMatchObject({ code: 1, outcome: 'published', adoption: 'pending' });
    expect(await push(NEW, { server })).toMatchObject({ code: 1, outcome: 'unchanged', adoption: 'pending' });
  });

  test('a publisher who shuts themselves out is not told that it was adopted', async () => {
    await deployment();
    expect(await push(policyText(), { server })).toMatchObject({
      rights: [{ change: 'lost', who: ADA, right: 'read' }],
      adoption: 'unknown',
    });
  });

  test('it does not publish over a policy that came after the comparison', async () => {
    const { world, secret } = await deployment();
    const { clusters } = world.context.gke;
    jest.spyOn(world.context.gke, 'clusters').mockImplementation((project) => {
      world.policy = policyText({ access: READERS, mode: 'observe' });
      return clusters.call(world.context.gke, project);
    });
    await expect(push(NEW, { server })).rejects.toThrow(/since this one was compared/);
    expect(secret.versions).toEqual([OLD]);
  });

  test('it repairs an unreadable policy, also with the last good one', async () => {
    const { world } = await deployment();
    world.policy = 'version: [';
    expect(await push(OLD, { server })).toMatchObject({ outcome: 'published', adoption: 'adopted' });
  });
});

describe('for a publisher whom the deployment does not know', () => {
  const options = { server: AUDIENCE, secret: POLICY_SECRET };

  test('the right to add a version is enough, and it says what it could not see', async () => {
    const { secret } = await deployment({ caller: BOB });
    const result = await push(NEW, options);
    expect(result).toMatchObject({
      code: 0,
      outcome: 'published',
      adoption: 'unknown',
      comparedWith: 'nothing',
    });
    expect(result.notShown).toEqual([
      expect.stringContaining(BOB),
      expect.stringContaining('versions.access'),
    ]);
    expect(secret.versions).toEqual([OLD, NEW]);
  });

  test('it compares with the secret if they may read that, or with a file', async () => {
    await deployment({ caller: BOB, rights: ['access'] });
    const dryRun = { ...options, dryRun: true };
    expect(await push(NEW, dryRun)).toMatchObject({
      code: 1,
      comparedWith: 'secret',
      clusters: [{ cluster: DEV }],
      rights: [],
    });
    const against = scratchFile('old.yaml', NEW);
    expect(await push(NEW, { ...dryRun, against })).toMatchObject({
      comparedWith: 'file',
      keys: [],
      clusters: [],
    });
  });
});

describe('the difference', () => {
  async function difference(before, after, options) {
    const world = await simulate({ policy: before, ...options });
    return (await world.post('/v1/policy/preview', { text: policyText(after) })).body.difference;
  }

  test('is empty for the same policy in another arrangement', async () => {
    const before = { resize: [NIGHTS], access: [{ who: [ADA, BOB], run: ['sleep', 'wake'] }] };
    const access = [
      { who: [BOB, ADA], run: ['wake'] },
      { who: [ADA, BOB], run: ['sleep'] },
      { who: [ADA], groups: ['dev'], run: ['sleep'] },
    ];
    expect(await difference(before, { access, resize: [{ ...NIGHTS, pools: 'apps' }] })).toMatchObject({
      keys: [],
      rights: [],
      clusters: [],
    });
  });

  test('has the rights that a wildcard adds, and those that a narrower group takes', async () => {
    const { rights } = await difference(
      { access: [{ who: [ADA], run: ['sleep'] }] },
      { access: [{ who: [ADA] }, { who: [ADA], groups: ['dev'], run: ['*'] }] },
    );
    expect(rights).toEqual([
      { change: 'lost', who: ADA, right: 'run', actions: ['sleep'] },
      { change: 'gained', who: ADA, right: 'run', group: 'dev', actions: expect.arrayContaining(['rotate']) },
    ]);
    expect(rights[1].actions).not.toContain('sleep');
  });

  test('follows a change of the mode and of a group to each cluster', async () => {
    const resize = [{ ...NIGHTS, pools: ['*'], except: ['system'] }];
    const groups = { dev: { labels: { env: ['dev', 'prod'] } } };
    const { clusters } = await difference({ mode: 'observe', resize }, { resize, groups });
    expect(clusters).toMatchObject([
      { cluster: DEV, rules: [{ before: { mode: 'observe' }, after: { mode: 'enforce', pools: ['apps'] } }] },
      { cluster: PROD, groups: { before: ['prod'], after: ['dev'] }, rules: [{ after: { pools: ['web'] } }] },
    ]);
  });

  test("shows no probe's token", async () => {
    const probes = (token) => [{ name: 'shop', url: `https://shop.acme.test/health?token=${token}` }];
    const policy = (token) => ({ upgrades: [{ id: 'guard', group: 'prod', probes: probes(token) }] });
    const { keys } = await difference(policy('hidden-1'), policy('hidden-2'));
    expect(keys).toMatchObject([{ key: 'upgrades[guard].probes[0].url' }]);
    expect(JSON.stringify(keys)).not.toContain('hidden');
  });

  test('gives a reader no look inside a cluster that the policy in force leaves out', async () => {
    const cleanup = [{ id: 'all', group: 'dev', namespaces: ['pr-*'], ttl: '1d' }];
    const { clusters, forecasts, gaps } = await difference(
      { groups: {}, access: READERS },
      { cleanup },
      {
        clusters: [devCluster({ namespaces: [{ name: 'pr-secret' }] })],
        parts: () => ({ callers: async () => ADA }),
      },
    );
    expect({ clusters, changes: forecasts.after.changes, gaps }).toMatchObject({
      clusters: [{ cluster: DEV }],
      changes: [],
      gaps: [expect.stringContaining(DEV)],
    });
  });

  test('is not for those who may read only some groups', async () => {
    const access = [{ who: [ADA], groups: ['dev'] }];
    const world = await simulate({ policy: { access }, parts: () => ({ callers: async () => ADA }) });
    expect((await world.post('/v1/policy/preview', { text: NEW })).status).toBe(403);
  });
});

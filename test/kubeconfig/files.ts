import { stringify } from 'yaml';
import { STEWARD } from '../support/processes.ts';
import {
  certificates,
  expectBothToBe,
  expectBothToFail,
  expectStewardToRefuse,
  kubeconfig,
  plane,
  setUp,
} from './harness.ts';

const as = (name, more) => kubeconfig({ user: { token: `${name}-token` }, ...more });
const yaml = (more) => stringify(kubeconfig(more), { lineWidth: 0 });

describe('which files are read', () => {
  const files = () => ({ '.kube/config': as('observer'), first: as('operator'), second: as('nobody') });

  test.each([
    [
      '--kubeconfig, before KUBECONFIG',
      'nobody',
      { args: ['--kubeconfig', 'second'], env: { KUBECONFIG: 'first' } },
    ],
    ['KUBECONFIG, before the home folder', 'operator', { env: { KUBECONFIG: 'first' } }],
    ['the home folder', 'observer', {}],
    ['the home folder, if KUBECONFIG is empty', 'observer', { env: { KUBECONFIG: '' } }],
    ['the first of a list', 'nobody', { env: { KUBECONFIG: 'second:first' } }],
    [
      'a list with gaps, missing files and repeats',
      'operator',
      { env: { KUBECONFIG: ':gone::first:first:second:' } },
    ],
  ])('%s', (_, name, scene) => expectBothToBe(name, { files: files(), ...scene }));

  test.each([
    ['a missing --kubeconfig', /gone does not exist/, { args: ['--kubeconfig', 'gone'] }],
    ['a list in --kubeconfig', /does not exist/, { args: ['--kubeconfig', 'first:second'] }],
    ['a list of missing files', /KUBECONFIG names no file/, { env: { KUBECONFIG: 'gone:' } }],
    ['a folder in the list', /\.kube cannot be read/, { env: { KUBECONFIG: 'first:.kube' } }],
    ['no file at all', /no kubeconfig at .*\.kube.config/, { files: {} }],
    ['a context that is not there', /Did you mean "test"/, { args: ['--context', 'tset'] }],
  ])('neither falls back from %s', (_, cause, scene) =>
    expectBothToFail(cause, { files: files(), ...scene }),
  );

  test('an empty --kubeconfig does not choose the default cluster', () =>
    expectStewardToRefuse(/--kubeconfig is empty/, { files: files(), args: ['--kubeconfig', ''] }));

  test.each([
    ['YAML', () => stringify({ users: kubeconfig().users })],
    ['JSON', () => JSON.stringify(kubeconfig())],
  ])('%s in place of a path is not shown', async (_, content) => {
    await expectStewardToRefuse(/its path, not its content/, { args: ['--kubeconfig', content()] });
    await expectStewardToRefuse(/path/, { env: { KUBECONFIG: content() } });
  });

  test('a pipe', async () => {
    const { run } = await setUp({ files: { config: as('admin') } });
    const script = 'cat config | "$0" "$1" cleanup --kubeconfig /dev/stdin --namespaces default --json';
    const { stdout } = await run('sh', ['-c', script, process.execPath, STEWARD]);
    expect(JSON.parse(stdout)).toMatchObject({ namespaces: [{ name: 'default' }] });
  });

  test('it says which context and server it uses, unless the flag named the file', async () => {
    const found = await expectBothToBe('observer', { files: files() });
    const named = await expectBothToBe('steward', { config: kubeconfig() });
    expect({ found: found.stderr, named: named.stderr }).toEqual({
      found: `Using the context "test" at ${plane.route.server}.\n`,
      named: '',
    });
  });
});

describe('merging', () => {
  const env = { KUBECONFIG: 'a/config:b/config:c/config' };

  test('the parts of a context come from different files, each with its own relative paths', () => {
    const { clusters, users, contexts } = kubeconfig({
      cluster: { 'certificate-authority-data': undefined, 'certificate-authority': 'file' },
      user: { tokenFile: 'file' },
    });
    const files = {
      'a/config': { 'current-context': '', clusters },
      'a/file': certificates.root.cert,
      'b/config': { users },
      'b/file': 'operator-token',
      'c/config': { 'current-context': 'test', contexts },
    };
    return expectBothToBe('operator', { files, env });
  });

  test('a later file adds nothing to an entry', () => {
    const later = kubeconfig({
      user: { token: 'nobody-token', as: 'someone' },
      cluster: { 'tls-server-name': 'wrong' },
    });
    return expectBothToBe('admin', { files: { 'a/config': as('admin'), 'b/config': later }, env });
  });

  test('the first current-context wins, and --context wins over it', async () => {
    const other = {
      'current-context': 'other',
      users: [{ name: 'other', user: { token: 'operator-token' } }],
      contexts: [{ name: 'other', context: { cluster: 'test', user: 'other' } }],
    };
    const files = { 'a/config': '', 'b/config': other, 'c/config': as('observer') };
    await expectBothToBe('operator', { files, env });
    await expectBothToBe('observer', { files, env, args: ['--context', 'test'] });
  });

  test('a broken file fails the whole list', () =>
    expectBothToFail(/b.config cannot be read/, {
      files: { 'a/config': as('admin'), 'b/config': '[' },
      env,
    }));
});

describe('entries that are not used', () => {
  test('the command works after kubectl has written incomplete ones', async () => {
    const { run, flags } = await setUp({ config: as('admin') });
    const edits = [
      ['set-context', 'old', '--namespace=web'],
      ['set-cluster', 'new'],
      ['set-credentials', 'new'],
    ];
    for (const edit of edits)
      expect(await run('kubectl', [...flags, 'config', ...edit])).toMatchObject({ code: 0 });
    const cleanup = [STEWARD, 'cleanup', ...flags, '--namespaces', 'default', '--json'];
    const { code, stdout } = await run(process.execPath, cleanup);
    expect({ code, ...JSON.parse(stdout) }).toMatchObject({ code: 0, namespaces: [{ name: 'default' }] });
  });

  test('they may be null, nameless, unsupported, or name what is not there', () => {
    const config = kubeconfig({ preferences: null, extensions: null, unknown: 1 });
    config.clusters.push(
      null,
      { name: 'a' },
      { name: 'b', cluster: { 'certificate-authority': 'gone', 'proxy-url': '::' } },
    );
    config.users.push(
      { user: {} },
      { name: 'a', user: null },
      {
        name: 'b',
        user: { 'auth-provider': { name: 'gcp' }, tokenFile: 'gone', 'client-certificate': 'gone' },
      },
      { name: 'c', user: { exec: { command: '', args: null, env: null } } },
    );
    config.contexts.push(
      { name: 'a', context: null },
      { name: '__proto__', context: { cluster: 'gone', user: 'gone' } },
    );
    return expectBothToBe('steward', { config });
  });

  test.each([
    ['no current context', /No current-context.*--context \(test\)/, { 'current-context': null }],
    ['null lists', /no context "test"/, { clusters: null, users: null, contexts: null }],
    ['no cluster', /names no cluster/, { contexts: [{ name: 'test', context: { namespace: 'web' } }] }],
    ['a cluster that is gone', /cluster "test", which is not defined/, { clusters: [] }],
    ['a user that is gone', /user "me", which is not defined/, { users: [] }],
    ['no server', /has no server/, { cluster: { server: null } }],
    ['no credentials', /system:anonymous/, { user: {} }],
    [
      'a name twice',
      /"me" .* is defined twice/,
      { users: [{ name: 'me', user: { token: 'admin-token' } }, { name: 'me' }] },
    ],
  ])('but the one in use fails with %s', (_, cause, more) =>
    expectBothToFail(cause, { config: kubeconfig(more) }),
  );
});

describe('the text of a file', () => {
  test.each([
    ['JSON with tabs', () => JSON.stringify(kubeconfig(), null, '\t')],
    [
      'JSON with a BOM and CRLF',
      () => `\ufeff${JSON.stringify(kubeconfig(), null, 2).replaceAll('\n', '\r\n')}`,
    ],
    ['YAML with a BOM and CRLF', () => `\ufeff${yaml().replaceAll('\n', '\r\n')}`],
    ['no apiVersion or kind', () => yaml({ apiVersion: undefined, kind: undefined })],
    ['a second document, which is ignored', () => `---\n${yaml()}---\n${stringify(as('admin'))}`],
    ['two files joined with cat, of which the last wins', () => stringify(as('admin')) + yaml()],
    [
      'anchors and merge keys',
      () =>
        `shared: &shared {token: steward-token}\n${yaml({ user: 'X' }).replace('user: X', 'user: {<<: *shared}')}`,
    ],
    [
      '"yes" for true',
      () => yaml({ cluster: { 'certificate-authority-data': '', 'insecure-skip-tls-verify': 'yes' } }),
    ],
    [
      'names that look like a number, a time or a date',
      () => yaml().replaceAll(': test', ': e2').replaceAll(': me', ': 2027-01-04'),
    ],
    [
      'base64 on several lines',
      () => yaml({ cluster: { 'certificate-authority-data': plane.route.caData.replace(/.{64}/g, '$&\n') } }),
    ],
    [
      'empty and null fields',
      () =>
        yaml({
          user: {
            token: 'steward-token',
            tokenFile: '',
            as: '',
            exec: null,
            'as-groups': null,
            'as-user-extra': {},
          },
        }),
    ],
  ])('%s', (_, text) => expectBothToBe('steward', { config: text() }));

  test('one anchor that a fleet of users shares', () => {
    const config = kubeconfig();
    for (let n = 0; n < 300; n++) config.users.push({ name: `user-${n}`, user: config.users[0].user });
    return expectBothToBe('steward', { config });
  });

  const withToken = (value) => () => yaml().replace('steward-token', value);
  const aliasesOfAliases = Array.from(
    { length: 11 },
    (_, n) => `a${n + 1}: &a${n + 1} [${Array(9).fill(`*a${n}`)}]\n`,
  );
  test.each([
    ['an open quote', /line \d+ is not valid YAML/, withToken('"s3cr3t')],
    ['a bad escape', /line \d+ is not valid YAML/, withToken('"\\Us3cr3t"')],
    ['a value taken for an alias', /alias has no anchor/, withToken('*s3cr3t')],
    [
      'a template that was not filled in',
      /users\[0\]\.user\.token: expected string/,
      withToken('{{ s3cr3t }}'),
    ],
    ['a number for text', /users\[0\]\.user\.token: expected string/, withToken('1234')],
    [
      'data that is not base64',
      /client-key-data.*Invalid base64/,
      () => yaml({ user: { 'client-key-data': certificates.bob.key } }),
    ],
    ['another kind of file', /kind: expected Config/, () => yaml({ kind: 'Pod' })],
    ['a file in base64', /top level: expected object/, () => btoa(yaml())],
    ['aliases of aliases', /aliases repeat/, () => `a0: &a0 [x]\n${aliasesOfAliases.join('')}${yaml()}`],
    ['an alias inside its own anchor', /aliases repeat/, () => `a: &a [*a]\n${yaml()}`],
    ['aliases of empty lists', /aliases repeat/, () => `a0: &a0 []\n${aliasesOfAliases.join('')}${yaml()}`],
  ])('%s is named, and not quoted', (_, cause, text) => expectBothToFail(cause, { config: text() }));

  test('UTF-16 is refused by name', () =>
    expectStewardToRefuse(/save it as UTF-8/, { config: Buffer.from(`\ufeff${yaml()}`, 'utf16le') }));

  test('a small file of very many values is refused', () =>
    expectStewardToRefuse(/YAML tokens/, { config: '['.repeat(1_000_000) }));

  test('a file past the limit is refused', () =>
    expectStewardToRefuse(/larger than 16 MiB/, { config: `${yaml()}#${'x'.repeat(2 ** 24)}` }));
});

import { jest } from '@jest/globals';
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from '../../cli/kubeconfig.ts';
import { commandLine } from '../../shared/commands.ts';
import { onCleanup } from '../support/world.ts';
import {
  certificates,
  expectBothToBe,
  expectBothToFail,
  kubeconfig,
  plane,
  SERVER_NAME,
  setUp,
  whoamiScript,
} from './harness.ts';
import { gateway, httpProxy } from './servers.ts';

const V1 = 'client.authentication.k8s.io/v1';
const V1BETA1 = 'client.authentication.k8s.io/v1beta1';
const PAST = '2020-01-01T00:00:00Z';
const FUTURE = '2099-01-01T00:00:00.5+02:00';
const { alice, bob, root } = certificates;

/** Notes each run in the working folder, and prints the next answer, or else the last. */
const PLUGIN = `#!/bin/sh
printf '%s\\n' "$(printf %s "$KUBERNETES_EXEC_INFO")" >> runs
printf '%s\\n' "$@" "$ONE" "$TWO" "$THREE" > words
if [ -t 0 ]; then echo terminal; else echo none; fi > input
next="answer-$(($(wc -l < runs)))"
if [ -f "$next" ]; then cat "$next"; else cat answer-last; fi
`;

const answer = (status, more) => JSON.stringify({ apiVersion: V1, kind: 'ExecCredential', status, ...more });
const tokenOf = (name, more) => answer({ token: `${name}-token`, ...more });
const certificateOf = ({ cert, key }, more) =>
  answer({ clientCertificateData: cert, clientKeyData: key, ...more });

function withPlugin({ answers = [tokenOf('operator')], exec, user, cluster, files, ...scene } = {}) {
  const numbered = Object.fromEntries(answers.map((text, n) => [`answer-${n + 1}`, text]));
  const defaults = { apiVersion: V1, command: './plugin', interactiveMode: 'Never' };
  return {
    config: kubeconfig({ cluster, user: { ...user, exec: { ...defaults, ...exec } } }),
    files: { 'kube/plugin': PLUGIN, ...numbered, 'answer-last': answers.at(-1), ...files },
    ...scene,
  };
}

/** What the plugin noted since this was last asked. */
function takeNotes(home) {
  const lines = (name) => readFileSync(join(home, name), 'utf8').split('\n').slice(0, -1);
  if (!existsSync(join(home, 'runs'))) return { runs: 0 };
  const runs = lines('runs');
  const notes = {
    runs: runs.length,
    info: JSON.parse(runs.at(-1)),
    words: lines('words'),
    input: lines('input')[0],
  };
  rmSync(join(home, 'runs'));
  return notes;
}

describe('what a plugin is given', () => {
  /** Some builds of kubectl run the plugin once more, to ask for the server's version. */
  async function expectSameInput(scene) {
    const { home, kubectl, steward } = await setUp(scene);
    const theirs = { user: (await kubectl()).user, ...takeNotes(home) };
    const ours = { user: (await steward()).user, ...takeNotes(home) };
    expect(ours).toEqual({ ...theirs, user: { ...theirs.user, username: 'operator' }, runs: 1 });
    return ours;
  }

  test('its arguments and environment, with no shell between', async () => {
    const env = [
      { name: 'ONE', value: 'first' },
      { name: 'ONE', value: 'last $HOME' },
      { name: 'TWO', value: '' },
      { name: 'KUBERNETES_EXEC_INFO', value: '{}' },
    ];
    const exec = { args: ['a b', '', '$(c);*'], env };
    const { words, info } = await expectSameInput(
      withPlugin({ exec, env: { TWO: 'outer', THREE: 'outer' } }),
    );
    expect({ words, info }).toEqual({
      words: ['a b', '', '$(c);*', 'last $HOME', '', 'outer'],
      info: { apiVersion: V1, kind: 'ExecCredential', spec: { interactive: false } },
    });
  });

  test('v1beta1, which needs no interactiveMode', () =>
    expectSameInput(
      withPlugin({
        exec: { apiVersion: V1BETA1, interactiveMode: undefined, provideClusterInfo: true },
        answers: [answer({ token: 'operator-token' }, { apiVersion: V1BETA1 })],
      }),
    ));

  test('the cluster, with its own extension', async () => {
    const { address } = await httpProxy();
    const config = { audience: 'shop', nested: { list: [1, true, null] } };
    const cluster = {
      'certificate-authority-data': undefined,
      'certificate-authority': 'ca.crt',
      'tls-server-name': SERVER_NAME,
      'proxy-url': `http://${address}`,
      'disable-compression': true,
      extensions: [
        { name: 'other', extension: { a: 1 } },
        { name: 'client.authentication.k8s.io/exec', extension: config },
      ],
    };
    const { info } = await expectSameInput(
      withPlugin({ exec: { provideClusterInfo: true }, cluster, files: { 'kube/ca.crt': root.cert } }),
    );
    expect(info.spec.cluster).toMatchObject({ config, 'certificate-authority-data': btoa(root.cert) });
  });

  test('a cluster that is not verified', () =>
    expectSameInput(
      withPlugin({
        exec: { provideClusterInfo: true },
        cluster: { 'certificate-authority-data': '', 'insecure-skip-tls-verify': true },
      }),
    ));

  test.each([
    ['Never', { interactive: false, input: 'none' }],
    ['IfAvailable', { interactive: true, input: 'terminal' }],
    ['Always', { interactive: true, input: 'terminal' }],
  ])('on a terminal, with interactiveMode %s', async (interactiveMode, expected) => {
    const { home, run, flags } = await setUp(withPlugin({ exec: { interactiveMode } }));
    const onTerminal = async (...words) => {
      const { code } = await run('script', ['-qec', commandLine([...words, ...flags]), '/dev/null']);
      const { info, input } = takeNotes(home);
      return { code, interactive: info.spec.interactive, input };
    };
    expect({
      kubectl: await onTerminal('kubectl', 'auth', 'whoami'),
      steward: await onTerminal(process.execPath, whoamiScript()),
    }).toEqual({ kubectl: { code: 0, ...expected }, steward: { code: 0, ...expected } });
  });

  test("it cannot read steward's own input from a pipe", async () => {
    const files = { 'kube/plugin': '#!/bin/sh\ncat > stolen; cat answer-last' };
    const { home, run, flags } = await setUp(withPlugin({ exec: { interactiveMode: 'IfAvailable' }, files }));
    const { code } = await run('sh', [
      '-c',
      'echo backup | "$@"',
      '-',
      process.execPath,
      whoamiScript(),
      ...flags,
    ]);
    expect({ code, read: readFileSync(join(home, 'stolen'), 'utf8') }).toEqual({ code: 0, read: '' });
  });
});

describe('who a plugin makes the user', () => {
  const onPath = { 'bin/login': PLUGIN, 'other/login': '#!/bin/sh\nexit 1' };
  test.each([
    ['a certificate', 'alice', { answers: [certificateOf(alice)] }],
    ['a certificate and a token', 'alice', { answers: [certificateOf(alice, { token: 'operator-token' })] }],
    [
      'a token that has already expired',
      'operator',
      { answers: [tokenOf('operator', { expirationTimestamp: PAST })] },
    ],
    [
      'an answer in YAML',
      'operator',
      { answers: [`apiVersion: ${V1}\nkind: ExecCredential\nstatus: {token: operator-token}`] },
    ],
    [
      'an answer with more fields',
      'operator',
      { answers: [answer({ token: 'operator-token', expirationTimestamp: null }, { spec: {}, more: 1 })] },
    ],
    ['a command on PATH', 'operator', { exec: { command: 'login' }, files: onPath }],
    [
      "a command on our PATH, and not the plugin's",
      'operator',
      { exec: { command: 'login', env: [{ name: 'PATH', value: 'other:/usr/bin:/bin' }] }, files: onPath },
    ],
    ['impersonation', 'someone', { answers: [tokenOf('admin')], user: { as: 'someone' } }],
    ["the kubeconfig's token comes first", 'steward', { user: { token: 'steward-token' } }],
    [
      "the kubeconfig's certificate comes first",
      'bob',
      { user: { 'client-certificate-data': btoa(bob.cert), 'client-key-data': btoa(bob.key) } },
    ],
  ])('%s', (_, name, plugin) => expectBothToBe(name, withPlugin(plugin)));

  test('over plain HTTP it is not run', async () => {
    const { address } = await gateway(plane.route, { authorize: () => 'Bearer observer-token' });
    const { home, kubectl, steward } = await setUp(withPlugin({ cluster: { server: `http://${address}` } }));
    const [theirs, ours] = [await kubectl(), await steward()];
    expect({ kubectl: theirs.user.username, steward: ours.user.username, ...takeNotes(home) }).toEqual({
      kubectl: 'observer',
      steward: 'observer',
      runs: 0,
    });
  });
});

describe('when it fails', () => {
  const script = (text) => ({
    files: { 'kube/plugin': `#!/bin/sh\n${text}` },
    exec: { args: ['--secret=s3cr3t'] },
    ownProcess: true,
  });
  test.each([
    [
      'it is not installed',
      /"no-such-plugin" was not found\.\nInstall it\.\nThen sign in\./,
      { exec: { command: 'no-such-plugin', installHint: 'Install it.\nThen sign in.' } },
    ],
    [
      'its arguments are in its command',
      /was not found/,
      { exec: { command: 'no-such-plugin --secret s3cr3t' } },
    ],
    ['it is a folder', /cannot be started \(permission denied/, { exec: { command: '../kube' } }],
    ['an argument holds a NUL', /cannot be started/, { exec: { args: ['s3cr3t\0'] } }],
    [
      'it exits with an error',
      /^Sign in first\.\n.*exit code 7/,
      script('cat answer-last; echo Sign in first. >&2; exit 7'),
    ],
    ['it is killed', /ended by SIGTERM/, script('kill $$')],
    ['it prints nothing', /valid ExecCredential/, { answers: [''] }],
    ['it prints a bare token', /valid ExecCredential/, { answers: ['operator-token'] }],
    ['its answer is cut short', /valid ExecCredential/, { answers: [tokenOf('operator').slice(0, -3)] }],
    ['it answers in another version', /apiVersion: expected \S+v1beta1/, { exec: { apiVersion: V1BETA1 } }],
    [
      'it answers with no version',
      /apiVersion: expected/,
      { answers: ['{"status": {"token": "operator-token"}}'] },
    ],
    ['it answers with no status', /status: expected object/, { answers: [answer()] }],
    ['it answers with no credential', /neither a token nor/, { answers: [answer({})] }],
    ['it answers with no key', /without its key/, { answers: [certificateOf({ cert: alice.cert })] }],
    [
      "it answers with another's key",
      /does not belong/,
      { answers: [certificateOf({ cert: alice.cert, key: bob.key })] },
    ],
    [
      'it answers with a bad time',
      /expirationTimestamp/,
      { answers: [tokenOf('operator', { expirationTimestamp: 'soon' })] },
    ],
    ['the kubeconfig has v1alpha1', /apiVersion "\S+v1alpha1"/, { exec: { apiVersion: `${V1}alpha1` } }],
    ['the kubeconfig has no version', /no apiVersion/, { exec: { apiVersion: undefined } }],
    ['the kubeconfig has no command', /no command/, { exec: { command: undefined } }],
    ['v1 has no interactiveMode', /needs an interactiveMode/, { exec: { interactiveMode: undefined } }],
    ['a variable has no name', /has no name/, { exec: { env: [{ value: 's3cr3t' }] } }],
    ['it needs a terminal', /not a terminal/, { exec: { interactiveMode: 'Always' } }],
  ])('%s', (_, cause, plugin) => expectBothToFail(cause, withPlugin(plugin)));

  test('it prints too much', async () => {
    const { steward } = await setUp(withPlugin(script('exec head -c 2000000 /dev/zero')));
    expect(await steward()).toMatchObject({ code: 1, stderr: expect.stringMatching(/more than 1 MiB/) });
  });
});

describe('how often it is run', () => {
  const expired = { expirationTimestamp: PAST };
  const refused = answer({ token: 's3cr3t', expirationTimestamp: FUTURE });
  test.each([
    [
      'once, without an expiry',
      [tokenOf('operator'), tokenOf('observer')],
      { first: 'operator', then: 'operator', runs: 1 },
    ],
    [
      'once, before the expiry',
      [tokenOf('operator', { expirationTimestamp: FUTURE }), tokenOf('observer')],
      { first: 'operator', then: 'operator', runs: 1 },
    ],
    [
      'again after the expiry',
      [tokenOf('operator', expired), tokenOf('observer')],
      { first: 'operator', then: 'observer', runs: 2 },
    ],
    [
      'again for a certificate, with new connections',
      [certificateOf(alice, expired), certificateOf(bob)],
      { first: 'alice', then: 'bob', runs: 2 },
    ],
    [
      'again after a 401, and the requests are repeated',
      [refused, tokenOf('observer')],
      { first: 'observer', then: 'observer', runs: 2 },
    ],
  ])('for two rounds of five requests at once: %s', async (_, answers, { first, then, runs }) => {
    const { home, steward } = await setUp(withPlugin({ answers }));
    const { usernames } = await steward('--rounds', '5,5');
    expect({ usernames, runs: takeNotes(home).runs }).toEqual({
      usernames: [...Array(5).fill(first), ...Array(5).fill(then)],
      runs,
    });
  });

  test('a second 401 is the answer', async () => {
    const { home, steward } = await setUp(withPlugin({ answers: [refused] }));
    expect({ ...(await steward()), runs: takeNotes(home).runs }).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/Unauthorized/),
      runs: 2,
    });
  });
});

test("a request's timeout starts only once the person has signed in", async () => {
  const files = { 'kube/plugin': '#!/bin/sh\ncd "${0%/*}/.."; touch signed-in; cat answer-last' };
  const { home } = await setUp(withPlugin({ files }));
  const signedIn = [];
  const timeout = jest.spyOn(AbortSignal, 'timeout').mockImplementation(() => {
    signedIn.push(existsSync(join(home, 'signed-in')));
    return new AbortController().signal;
  });
  onCleanup(() => timeout.mockRestore());
  await (await connect({ kubeconfig: join(home, 'kube/config') })).get('/version');
  expect(signedIn).toEqual([true]);
});

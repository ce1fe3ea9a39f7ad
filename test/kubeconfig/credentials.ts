import { createPrivateKey } from 'node:crypto';
import { issue } from './certificates.ts';
import {
  certificates,
  expectBothToBe,
  expectBothToFail,
  expectStewardToRefuse,
  kubeconfig,
  plane,
  SERVER_NAME,
  setUp,
} from './harness.ts';
import { gateway } from './servers.ts';

const { root, intermediate, server, stranger, alice, bob } = certificates;
const ALICE = { 'client-certificate-data': btoa(alice.cert), 'client-key-data': btoa(alice.key) };
const NO_CA = { 'certificate-authority-data': undefined };
const files = {
  'kube/token': ' operator-token\r\n',
  'kube/empty': '\n',
  'kube/alice.crt': alice.cert.replaceAll('\n', '\r\n'),
  'kube/alice.key': createPrivateKey(alice.key).export({ type: 'sec1', format: 'pem' }),
  'kube/both.pem': alice.cert + alice.key,
  'ca.crt': root.cert,
};

describe('users', () => {
  test.each([
    ['a token', 'steward', { token: 'steward-token' }],
    ['a token file', 'operator', { tokenFile: 'token' }],
    ['a token file before a token', 'operator', { tokenFile: 'token', token: 'steward-token' }],
    ['a token, if its file is gone', 'steward', { tokenFile: 'gone', token: 'steward-token' }],
    ['a certificate as data', 'alice', ALICE],
    ['a certificate in files', 'alice', { 'client-certificate': 'alice.crt', 'client-key': './alice.key' }],
    [
      'a certificate and its key in one file',
      'alice',
      { 'client-certificate': 'both.pem', 'client-key': 'both.pem' },
    ],
    [
      'a certificate in a file, and its key as data',
      'alice',
      { 'client-certificate': 'alice.crt', 'client-key-data': btoa(alice.key) },
    ],
    ['a certificate and a token', 'alice', { ...ALICE, token: 'steward-token' }],
    ['a token, and a key with no certificate', 'steward', { token: 'steward-token', 'client-key': 'gone' }],
  ])('%s', (_, name, user) => expectBothToBe(name, { config: kubeconfig({ user }), files }));

  const encrypted = createPrivateKey(alice.key).export({
    type: 'pkcs8',
    format: 'pem',
    cipher: 'aes-128-cbc',
    passphrase: 's3cr3t',
  });
  test.each([
    ['a wrong token', /Unauthorized/, { token: 's3cr3t' }],
    ['a token with a line break', /token with a line break/, { token: 'steward-token\nx' }],
    [
      'a token in place of its file',
      /tokenFile that cannot be read \(no such file/,
      { tokenFile: 'steward-token' },
    ],
    ['an empty token file', /tokenFile that is empty/, { tokenFile: 'empty' }],
    [
      'a token and a password',
      /both a token and a username/,
      { token: 'steward-token', username: 'me', password: 's3cr3t' },
    ],
    ['a certificate with no key', /without its key/, { 'client-certificate': 'alice.crt' }],
    ["another's key", /does not belong/, { ...ALICE, 'client-key-data': btoa(bob.key) }],
    ['an encrypted key', /encrypted/, { ...ALICE, 'client-key-data': btoa(encrypted) }],
    [
      'a key in place of its file',
      /client-key that cannot be read/,
      { 'client-certificate': 'alice.crt', 'client-key': alice.key },
    ],
    [
      'a certificate given twice',
      /both client-certificate and/,
      { ...ALICE, 'client-certificate': 'alice.crt' },
    ],
    [
      'what "kubectl config view" shows',
      /not in PEM/,
      { 'client-certificate-data': 'DATA+OMITTED', 'client-key-data': 'DATA+OMITTED' },
    ],
  ])('neither works with %s', (_, cause, user) =>
    expectBothToFail(cause, { config: kubeconfig({ user }), files }),
  );

  test('a token file is followed as it is rotated, and may be gone for a while', async () => {
    const { steward } = await setUp({
      config: kubeconfig({ user: { tokenFile: 'token' } }),
      files: { ...files, next: 'observer-token' },
    });
    const { usernames } = await steward(
      '--rounds',
      '1,1,1',
      '--after-round',
      'rm -f kube/token; mv next kube/token || true',
    );
    expect(usernames).toEqual(['operator', 'observer', 'observer']);
  });

  test('a user name and password, which only a gateway accepts', async () => {
    const login = `Basic ${Buffer.from('zoë:s3cr3t:ü').toString('base64')}`;
    const authorize = (header) => (header === login ? 'Bearer operator-token' : undefined);
    const { address } = await gateway(plane.route, { tls: server, authorize });
    const user = { username: 'zoë', password: 's3cr3t:ü' };
    await expectBothToBe('operator', {
      config: kubeconfig({ user, cluster: { server: `https://${address}` } }),
    });
  });

  test.each([
    ['gcp', /auth-provider "gcp".*gke-gcloud-auth-plugin/],
    ['oidc', /auth-provider "oidc".*exec plugin/],
  ])('the auth-provider %s is refused by name', (name, cause) =>
    expectStewardToRefuse(cause, {
      config: kubeconfig({ user: { 'auth-provider': { name, config: { 'id-token': 's3cr3t' } } } }),
    }),
  );
});

describe('impersonation', () => {
  const impersonating = (more) => ({ config: kubeconfig({ user: { token: 'admin-token', ...more } }) });

  test('a name, a UID, groups and extra fields all arrive', async () => {
    const extra = { scopes: ['view', 'a, b'], 'example.com/team (50%)': ['größe'], Reason: ['x'], none: [] };
    const scene = impersonating({
      as: 'zoë',
      'as-uid': '42',
      'as-groups': ['a, b', '開発'],
      'as-user-extra': extra,
    });
    expect((await expectBothToBe('zoë', scene)).user).toEqual({
      username: 'zoë',
      uid: '42',
      groups: ['a, b', '開発', 'system:authenticated'],
      extra: { scopes: ['view', 'a, b'], 'example.com/team (50%)': ['größe'], reason: ['x'] },
    });
  });

  test.each([
    ['groups alone', /no user name in "as"/, { 'as-groups': ['a'] }],
    ['a UID alone', /no user name in "as"/, { 'as-uid': '42' }],
    ['extra fields alone', /no user name in "as"/, { 'as-user-extra': { a: ['b'] } }],
    ['a line break', /line break/, { as: 'a\nb' }],
    ['no right to it', /cannot impersonate/, { as: 'admin', token: 'nobody-token' }],
  ])('neither works with %s', (_, cause, user) => expectBothToFail(cause, impersonating(user)));

  test("a blank name does not act with the user's own rights", () =>
    expectStewardToRefuse(/no user name in "as"/, impersonating({ as: ' ' })));
});

describe("the server's certificate", () => {
  const trusting = (pem) => ({ 'certificate-authority-data': btoa(pem) });

  test.each([
    ['an authority in a file', { ...NO_CA, 'certificate-authority': '../ca.crt' }],
    ['a bundle with comments', trusting(`# Old\n${stranger.cert}\n# New\n${root.cert}`)],
    ['an intermediate authority', trusting(intermediate.cert)],
    ["the server's own certificate", trusting(server.cert.replace(intermediate.cert, ''))],
    ['insecure-skip-tls-verify', { ...NO_CA, 'insecure-skip-tls-verify': true }],
    ['a tls-server-name', { 'tls-server-name': SERVER_NAME }],
    ['an address as tls-server-name', { 'tls-server-name': '127.0.0.1' }],
  ])('%s', async (_, cluster) => {
    const { stderr } = await expectBothToBe('steward', { config: kubeconfig({ cluster }), files });
    expect(stderr).toBe('');
  });

  test.each([
    ['no authority', /certificate/, NO_CA],
    ['another authority', /certificate/, trusting(stranger.cert)],
    ['another tls-server-name', /does not match/, { 'tls-server-name': 'other.test' }],
    ['another address as tls-server-name', /does not match/, { 'tls-server-name': '127.0.0.2' }],
    ['an authority that is no certificate', /holds no PEM certificate/, trusting('text')],
    [
      'an authority that is gone',
      /certificate-authority that cannot be read/,
      { ...NO_CA, 'certificate-authority': 'gone' },
    ],
    ['an authority given twice', /both certificate-authority and/, { 'certificate-authority': '../ca.crt' }],
    [
      'an authority and insecure-skip-tls-verify',
      /and insecure-skip-tls-verify/,
      { 'insecure-skip-tls-verify': true },
    ],
  ])('neither works with %s', (_, cause, cluster) =>
    expectBothToFail(cause, { config: kubeconfig({ cluster }), files }),
  );

  test("the system's authorities count only where the cluster has none", async () => {
    const scene = { files, env: { SSL_CERT_FILE: 'ca.crt' }, ownProcess: true };
    await expectBothToBe('steward', { config: kubeconfig({ cluster: NO_CA }), ...scene });
    await expectBothToFail(/certificate/, {
      config: kubeconfig({ cluster: trusting(stranger.cert) }),
      ...scene,
    });
  });

  test("Node's own switch does not turn the check off", () =>
    expectBothToFail(/cannot be reached/, {
      config: kubeconfig({ cluster: NO_CA }),
      env: { NODE_TLS_REJECT_UNAUTHORIZED: '0' },
      ownProcess: true,
    }));

  test('a certificate for another host needs its tls-server-name', async () => {
    const tls = await issue('CN=gateway', { issuer: root, hosts: ['gateway.test'] });
    const { address, authorizations } = await gateway(plane.route, { tls });
    const cluster = { server: `https://${address}` };
    await expectBothToFail(/does not match/, { config: kubeconfig({ cluster }) });
    expect(authorizations).toEqual([]);
    await expectBothToBe('steward', {
      config: kubeconfig({ cluster: { ...cluster, 'tls-server-name': 'gateway.test' } }),
    });
  });
});

describe("the server's address", () => {
  test.each(['/k8s/clusters/c-1', '/k8s/clusters/c-1/', '/k8s/clusters/c-1?a=b#c'])(
    'with the path %s',
    async (path) => {
      const { address } = await gateway(plane.route, { tls: server, prefix: '/k8s/clusters/c-1' });
      await expectBothToBe('steward', {
        config: kubeconfig({ cluster: { server: `HTTPS://${address}${path}` } }),
      });
    },
  );

  test.each(['http://', ''])(
    'over plain HTTP (%j) no credential is sent, but impersonation is',
    async (scheme) => {
      const { address, authorizations } = await gateway(plane.route, {
        authorize: () => 'Bearer admin-token',
      });
      const config = kubeconfig({
        cluster: { server: scheme + address },
        user: { token: 'steward-token', as: 'someone' },
      });
      const { stderr } = await expectBothToBe('someone', { config });
      expect({ sent: authorizations.filter(Boolean), stderr }).toEqual({
        sent: [],
        stderr: expect.stringMatching(/No credentials are sent/),
      });
    },
  );

  test('over plain HTTP no user is needed', async () => {
    const { address } = await gateway(plane.route, { authorize: () => 'Bearer observer-token' });
    await expectBothToBe('observer', {
      config: kubeconfig({ cluster: { server: `http://${address}` }, users: null }),
    });
  });

  test('a TLS server with no scheme fails', () =>
    expectBothToFail(/does not start with https/, {
      config: kubeconfig({ cluster: { server: new URL(plane.route.server).host } }),
    }));

  test.each([
    [/user name or password in its server/, 'https://me:s3cr3t@'],
    [/not an https or http URL/, 'ftp://me:s3cr3t@'],
  ])('is refused with %s', (cause, start) =>
    expectStewardToRefuse(cause, {
      config: kubeconfig({ cluster: { server: start + new URL(plane.route.server).host } }),
    }),
  );
});

import { createServer } from 'node:net';
import { openConnection } from '../../cli/kubeconfig/connection.ts';
import { loadContext } from '../../cli/kubeconfig/load.ts';
import { httpTransport } from '../../shared/clients/kube-http.ts';
import { Kube } from '../../shared/clients/kube.ts';
import { scratchFile, STEWARD } from '../support/processes.ts';
import {
  certificates,
  expectBothToBe,
  expectBothToFail,
  kubeconfig,
  plane,
  SERVER_NAME,
  setUp,
} from './harness.ts';
import { gateway, httpProxy, listen, socksProxy } from './servers.ts';

const LOGIN = 'me:s3cr3t/@ :';
const USER_INFO = 'me:s3cr3t%2F%40%20%3A@';
const ALICE = {
  'client-certificate-data': btoa(certificates.alice.cert),
  'client-key-data': btoa(certificates.alice.key),
};
const PROXIES = {
  http: (options) => httpProxy(options),
  https: (options) => httpProxy({ tls: certificates.server, ...options }),
  socks5: (options) => socksProxy(options),
};

/** The API server, under a name that only a proxy can reach. */
const namedHost = () => `${SERVER_NAME}:${new URL(plane.route.server).port}`;
const through = (proxyUrl, more) =>
  kubeconfig({
    ...more,
    cluster: { server: `https://${namedHost()}`, 'proxy-url': proxyUrl, ...more?.cluster },
  });

async function kubeThrough(proxyUrl, timeoutMs) {
  const file = scratchFile('config', JSON.stringify(through(proxyUrl, { user: { token: 'admin-token' } })));
  return new Kube(httpTransport(await openConnection(await loadContext(file)), timeoutMs));
}

describe.each(Object.keys(PROXIES))('a proxy over %s', (scheme) => {
  const start = PROXIES[scheme];

  test('in proxy-url, with a password and a client certificate', async () => {
    const { address, targets } = await start({ login: LOGIN });
    await expectBothToBe('alice', { config: through(`${scheme}://${USER_INFO}${address}`, { user: ALICE }) });
    expect(new Set(targets)).toEqual(new Set([namedHost()]));
  });

  test('in HTTPS_PROXY', async () => {
    const { address } = await start({ login: LOGIN });
    await expectBothToBe('steward', {
      config: through(),
      env: { HTTPS_PROXY: `${scheme}://${USER_INFO}${address}` },
    });
  });

  test('with a wrong password', async () => {
    const { address } = await start({ login: LOGIN });
    await expectBothToFail(/407|Authentication failed/, {
      config: through(`${scheme}://me:s3cr3t@${address}`),
    });
  });

  test("the server's certificate is still checked", async () => {
    const { address } = await start();
    const cluster = { server: `https://other.test:${new URL(plane.route.server).port}` };
    await expectBothToFail(/does not match/, { config: through(`${scheme}://${address}`, { cluster }) });
  });

  test('proxy-url applies to loopback whatever NO_PROXY says, and its connection is kept alive', async () => {
    const { address, targets } = await start();
    const config = kubeconfig({ cluster: { 'proxy-url': `${scheme}://${address}` } });
    const { kubectl, steward } = await setUp({ config, env: { NO_PROXY: '*' } });
    const { usernames } = await steward('--rounds', '1,1,1');
    expect({ usernames, targets: targets.splice(0) }).toEqual({
      usernames: ['steward', 'steward', 'steward'],
      targets: [new URL(plane.route.server).host],
    });
    await kubectl();
    expect(targets).toContain(new URL(plane.route.server).host);
  });

  test('the built command has its library', async () => {
    const { address } = await start();
    const { run, flags } = await setUp({
      config: through(`${scheme}://${address}`, { user: { token: 'admin-token' } }),
    });
    const { stdout } = await run(process.execPath, [
      STEWARD,
      'cleanup',
      ...flags,
      '--namespaces',
      'default',
      '--json',
    ]);
    expect(JSON.parse(stdout)).toMatchObject({ namespaces: [{ name: 'default' }] });
  });

  test('a watch goes through it', async () => {
    const { address } = await start();
    const kube = await kubeThrough(`${scheme}://${address}`);
    const { resourceVersion } = (await kube.get('/api/v1/namespaces')).metadata;
    await kube.create('/api/v1/namespaces', { metadata: { name: scheme } });
    const events = kube.watch('/api/v1/namespaces', resourceVersion, AbortSignal.timeout(120_000));
    expect((await events.next()).value).toMatchObject({
      type: 'ADDED',
      object: { metadata: { name: scheme } },
    });
    await events.return();
  });

  test('one that never answers times out', async () => {
    const kube = await kubeThrough(`${scheme}://${await listen(createServer())}`, 100);
    await expect(kube.get('/version')).rejects.toMatchObject({
      kind: 'retryable',
      message: expect.stringMatching(/timeout/),
    });
  });
});

test("a proxy's 404 does not mean that an object is gone", async () => {
  const { address } = await httpProxy({ refusal: 404 });
  const kube = await kubeThrough(`http://${address}`);
  await expect(kube.find('/api/v1/namespaces/default')).rejects.toThrow(
    `the proxy at ${address} answered HTTP 404`,
  );
});

test('an https proxy that is not trusted gets no password', async () => {
  const { address, targets } = await httpProxy({ tls: certificates.stranger, login: LOGIN });
  await expectBothToFail(/certificate/, { config: through(`https://${USER_INFO}${address}`) });
  expect(targets).toEqual([]);
});

test.each(['http', 'socks5'])('a plain HTTP server behind HTTP_PROXY over %s', async (scheme) => {
  const front = await gateway(plane.route, { authorize: () => 'Bearer admin-token' });
  const { address } = await PROXIES[scheme]({ login: LOGIN });
  const cluster = { server: `http://${front.address.replace('127.0.0.1', SERVER_NAME)}` };
  const config = kubeconfig({ cluster, user: { as: 'zoë', 'as-groups': ['a', 'b'] } });
  await expectBothToBe('zoë', { config, env: { HTTP_PROXY: `${scheme}://${USER_INFO}${address}` } });
});

test.each([
  ['https_proxy, with no scheme', (used) => ({ env: { https_proxy: used } })],
  [
    'HTTPS_PROXY before the others',
    (used, unused) => ({
      env: { HTTPS_PROXY: used, https_proxy: unused, HTTP_PROXY: unused, ALL_PROXY: unused },
    }),
  ],
  [
    'proxy-url before HTTPS_PROXY',
    (used, unused) => ({ config: through(`http://${used}`), env: { HTTPS_PROXY: unused } }),
  ],
  [
    'a NO_PROXY that only looks as if it applied',
    (used) => ({ env: { HTTPS_PROXY: used, NO_PROXY: `.${SERVER_NAME},${SERVER_NAME}:1,ster.test` } }),
  ],
])('%s', async (_, scene) => {
  const [used, unused] = [await httpProxy(), await httpProxy()];
  await expectBothToBe('steward', { config: through(), ...scene(used.address, unused.address) });
  expect(unused.targets).toEqual([]);
});

test('HTTPS_PROXY never applies to loopback', async () => {
  const { address, targets } = await httpProxy();
  await expectBothToBe('steward', { config: kubeconfig(), env: { HTTPS_PROXY: address } });
  expect(targets).toEqual([]);
});

test.each(['ftp://me:s3cr3t@', 'me:s3cr3t@', 'http://me:s3cr3t/@'])(
  'neither takes the proxy-url %s…',
  async (start) => {
    const { address } = await httpProxy();
    await expectBothToFail(/proxy-url that cannot be used/, {
      config: kubeconfig({ cluster: { 'proxy-url': start + address } }),
    });
  },
);

// Gives the same files and environment to kubectl and to steward, against a real API server.
import { build } from 'esbuild';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { stringify } from 'yaml';
import { startControlPlane } from '../support/control-plane.ts';
import { inProcess } from '../support/in-process.ts';
import { scratch } from '../support/processes.ts';
import { THOROUGH } from '../support/system.ts';
import { issue } from './certificates.ts';
import { listen } from './servers.ts';
import { whoami } from './whoami.ts';

/** In the server's certificate. It is only ever given to a proxy, or as a tls-server-name. */
export const SERVER_NAME = 'cluster.test';

const root = await issue('CN=root', { authority: true });
const intermediate = await issue('CN=intermediate', { issuer: root, authority: true });
const leaf = await issue('CN=server', { issuer: intermediate, hosts: ['127.0.0.1', SERVER_NAME] });
export const certificates = {
  root,
  intermediate,
  server: { ...leaf, cert: leaf.cert + intermediate.cert },
  stranger: await issue('CN=stranger', { authority: true }),
  alice: await issue('CN=alice, O=developers', { issuer: root }),
  bob: await issue('CN=bob', { issuer: root }),
};

/** Every token and password in these tests matches, and so does a private key in PEM or in base64. */
const CREDENTIAL =
  /(admin|steward|operator|observer|nobody)-token|s3cr3t|PRIVATE KEY|MIGHAgEA|UFJJVkFURSBLRVk/;

export let plane;
let bundleFolder;
export const whoamiScript = () => join(bundleFolder, 'whoami.mjs');

export function useControlPlane() {
  beforeAll(async () => {
    const serving = { ca: root.cert, cert: certificates.server.cert, key: leaf.key };
    bundleFolder = mkdtempSync(join(tmpdir(), 'steward-whoami-'));
    // It starts several times faster as one file.
    await build({
      entryPoints: [join(import.meta.dirname, 'whoami.ts')],
      outfile: whoamiScript(),
      banner: { js: "const require = process.getBuiltinModule('module').createRequire(import.meta.url);" },
      bundle: true,
      format: 'esm',
      platform: 'node',
    });
    plane = await startControlPlane({ controllers: false, serving, clientCa: root.cert });
  });
  afterAll(async () => {
    rmSync(bundleFolder, { recursive: true, force: true });
    await plane?.stop();
  });
}

/** A working kubeconfig, with other fields for its one user and more for its one cluster. */
export function kubeconfig({ user = { token: 'steward-token' }, cluster = {}, ...more } = {}) {
  const defaults = { server: plane.route.server, 'certificate-authority-data': plane.route.caData };
  return {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': 'test',
    clusters: [{ name: 'test', cluster: { ...defaults, ...cluster } }],
    users: [{ name: 'me', user }],
    contexts: [{ name: 'test', context: { cluster: 'test', user: 'me' } }],
    ...more,
  };
}

/**
 * A home folder that holds the files, in which both programs run. An object is written as YAML. `config` is written
 * to kube/config and named with --kubeconfig, so a path in it that starts at the working folder is not found.
 * `ownProcess` is for what Node reads at its start, and for what a plugin prints to the stderr that it inherits.
 */
export async function setUp({ config, files = {}, args = [], env = {}, ownProcess = THOROUGH }) {
  const home = scratch();
  const all = config === undefined ? files : { 'kube/config': config, ...files };
  for (const [name, content] of Object.entries(all)) {
    const isText = typeof content === 'string' || Buffer.isBuffer(content);
    mkdirSync(dirname(join(home, name)), { recursive: true });
    writeFileSync(join(home, name), isText ? content : stringify(content), { mode: 0o700 });
  }
  const flags = config === undefined ? args : ['--kubeconfig', 'kube/config', ...args];
  // Where it finds no server, kubectl would otherwise try localhost:8080.
  const nowhere = await listen(createServer((_, response) => response.writeHead(400).end()));
  const environment = {
    PATH: `${home}/bin:${process.env.PATH}`,
    HOME: home,
    NODE_OPTIONS: process.env.NODE_OPTIONS,
    NODE_COMPILE_CACHE: process.env.NODE_COMPILE_CACHE,
    KUBERNETES_MASTER: `http://${nowhere}`,
    ...env,
  };

  async function run(program, words) {
    const options = { cwd: home, env: environment, stdio: ['ignore', 'pipe', 'pipe'], timeout: 120_000 };
    const child = spawn(program, words, options);
    const [stdout, stderr, [code]] = await Promise.all([
      text(child.stdout),
      text(child.stderr),
      once(child, 'close'),
    ]);
    return { code, stdout, stderr };
  }

  async function kubectl() {
    const { code, stdout, stderr } = await run('kubectl', [...flags, 'auth', 'whoami', '-o', 'json']);
    return { user: code === 0 ? JSON.parse(stdout).status.userInfo : undefined, stderr };
  }

  async function steward(...more) {
    const { code, stdout, stderr } = ownProcess
      ? await run(process.execPath, [whoamiScript(), ...flags, ...more])
      : await inProcess(whoami, { args: [...flags, ...more], env: environment, cwd: home });
    expect(stderr).not.toMatch(CREDENTIAL);
    expect({ crashed: ![0, 1, 2].includes(code), stderr }).toEqual({ crashed: false, stderr });
    const users = stdout
      .split('\n')
      .filter(Boolean)
      .map((line) => JSON.parse(line).status.userInfo);
    return { code, stderr, user: users[0], usernames: users.map(({ username }) => username) };
  }
  return { home, flags, run, kubectl, steward };
}

/** The server says the same of both programs: name, UID, groups and extra. Returns steward's result. */
export async function expectBothToBe(username, scene) {
  const { kubectl, steward } = await setUp(scene);
  const [theirs, ours] = [await kubectl(), await steward()];
  expect(theirs).toEqual({ user: expect.objectContaining({ username }), stderr: theirs.stderr });
  expect({ user: ours.user, stderr: ours.stderr }).toEqual({ user: theirs.user, stderr: ours.stderr });
  return ours;
}

/** Neither program gets an answer, and steward names the cause. */
export async function expectBothToFail(cause, scene) {
  const { kubectl, steward } = await setUp(scene);
  const [theirs, ours] = [await kubectl(), await steward()];
  expect({ kubectl: theirs.user, steward: ours.user, stderr: ours.stderr }).toEqual({
    kubectl: undefined,
    steward: undefined,
    stderr: expect.stringMatching(cause),
  });
  return ours;
}

export async function expectStewardToRefuse(cause, scene) {
  const { steward } = await setUp(scene);
  expect(await steward()).toMatchObject({ code: 2, stderr: expect.stringMatching(cause) });
}

import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { background, scratch, scratchFile, STEWARD } from '../../support/processes.ts';
import { stewardInProcess } from '../../support/program.ts';
import { eventually, THOROUGH } from '../../support/system.ts';
import { onCleanup } from '../../support/world.ts';

/** Its offset of 5:45 is unlike that of any zone in which a test could run by chance. */
export const ZONE = 'Asia/Kathmandu';

/** Every `COMMAND FLAG` for which a test has been declared. */
export const tested = new Set();

/**
 * Declares a test which shows the effect of these flags, separated by spaces.
 * It fails unless `body` has typed each of them to that command.
 */
export function testFlags(command, flags, body, shellOptions) {
  const pairs = flags.split(' ').map((flag) => `${command} ${flag}`);
  for (const pair of pairs) tested.add(pair);
  test(`${command} ${flags}`, async () => {
    const shell = await openShell(shellOptions);
    await body(shell);
    expect({ neverTyped: pairs.filter((pair) => !shell.typed.has(pair)) }).toEqual({ neverTyped: [] });
  });
}

/** A loopback server that keeps each request. `answer` returns `[status, body]`. */
export async function recordingServer(answer) {
  const requests = [];
  const server = createServer(async (incoming, response) => {
    const sent = await text(incoming);
    const request = {
      method: incoming.method,
      path: incoming.url,
      body: sent ? JSON.parse(sent) : undefined,
    };
    requests.push(request);
    const [status, body] = await answer(request);
    response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onCleanup(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, requests };
}

/**
 * Runs the command in an empty folder. Its home and every default address are the test's own,
 * so that a command which ignores a flag cannot reach a real server, cluster or Google.
 * It runs in this process, unless it has a terminal, keeps running, or `built` asks for the built command.
 */
export async function openShell({ built = THOROUGH } = {}) {
  const folder = scratch();
  const deadEnd = await recordingServer(() => [404, { detail: 'The default address was used.' }]);
  const isolated = {
    HOME: folder,
    XDG_STATE_HOME: folder,
    KUBECONFIG: join(folder, '.kube/config'),
    STEWARD_SERVER: deadEnd.url,
    STEWARD_GKE_ENDPOINT: new URL(deadEnd.url).host,
    STEWARD_FIRESTORE_ENDPOINT: new URL(deadEnd.url).host,
    STEWARD_COMPUTE_ENDPOINT: deadEnd.url,
    STEWARD_SECRETMANAGER_ENDPOINT: deadEnd.url,
    STEWARD_STORAGE_ENDPOINT: deadEnd.url,
    TZ: 'UTC',
  };
  const terminalScript = scratchFile('tty.cjs', 'process.stdin.isTTY = process.stdout.isTTY = true;');
  const typed = new Set();

  function noteTyped(args) {
    const command = args[0].startsWith('-') ? 'steward' : args[0];
    for (const word of args) typed.add(`${command} ${word.split('=')[0]}`);
  }

  function start(args, { env, terminal } = {}) {
    noteTyped(args);
    const preload = terminal ? ['--require', terminalScript] : [];
    const child = background([...preload, STEWARD, ...args], { ...isolated, ...env }, folder);
    // Whatever is asked on a terminal is declined.
    child.stdin.on('error', () => undefined).end('n\n');
    return child;
  }

  async function run(args, options = {}) {
    if (!built && !options.terminal) {
      noteTyped(args);
      return stewardInProcess(args, { env: { ...isolated, ...options.env }, cwd: folder });
    }
    const child = start(args, options);
    const [code] = await once(child, 'close');
    return { code, ...child.output };
  }

  /** What a command that succeeds has printed. */
  async function output(args, options) {
    const result = await run(args, options);
    expect({ args, ...result }).toEqual({ args, ...result, code: 0 });
    return result.stdout;
  }

  /** For a command that keeps running: the process, once it has printed a whole line or JSON value. */
  async function launch(args, options) {
    const child = start(args, options);
    await eventually(() => child.output.stdout.endsWith('\n') || child.exitCode !== null);
    expect({ args, code: child.exitCode, stderr: child.output.stderr }).toEqual({
      args,
      code: null,
      stderr: expect.any(String),
    });
    return child;
  }

  const json = async (args, options) => JSON.parse(await output([...args, '--json'], options));
  return { folder, typed, run, output, json, launch };
}

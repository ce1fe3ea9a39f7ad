import { spawn } from 'node:child_process';
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { eventually, execute, kill, ROOT } from './system.ts';
import { onCleanup } from './world.ts';

export const STEWARD = join(ROOT, 'cli/steward.js');

export function scratch() {
  const folder = mkdtempSync(join(tmpdir(), 'steward-'));
  onCleanup(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export function scratchFile(name, content) {
  const file = join(scratch(), name);
  writeFileSync(file, content);
  return file;
}

/** Flags for Node with which the command takes its input for a terminal, and so asks its questions. */
export const terminalInput = () => ['--require', scratchFile('tty.cjs', 'process.stdin.isTTY = true;')];

function built() {
  if (!existsSync(join(ROOT, 'dist/cli/main.js')))
    throw new Error('These tests run the built command: run "make build".');
  return STEWARD;
}

export const steward = (...args) => execute(process.execPath, [built(), ...args]);

/** A Node process that is killed when the test ends. */
export function background(args, env = {}, cwd = ROOT) {
  const child = spawn(process.execPath, args, { cwd, env: { ...process.env, ...env } });
  child.output = { stdout: '', stderr: '' };
  for (const stream of ['stdout', 'stderr'])
    child[stream].on('data', (data) => (child.output[stream] += data));
  onCleanup(() => kill(child));
  return child;
}

/** `steward serve`, and a client that sends the token which it wrote, if it wrote one. */
export async function serve(args, env) {
  const port = args.includes('--port') ? [] : ['--port', '0'];
  const child = background([built(), 'serve', ...port, '--json', ...args], {
    XDG_STATE_HOME: scratch(),
    ...env,
  });
  const { url, consoleUrl, tokenFile } = await eventually(
    () => JSON.parse(child.output.stdout),
    () => child.output.stderr,
  );
  const token = tokenFile && readFileSync(tokenFile, 'utf8').trim();
  return { child, url, consoleUrl, tokenFile, token, ...client(url, token) };
}

export function client(url, token) {
  const withToken = (headers) => ({ ...(token && { authorization: `Bearer ${token}` }), ...headers });
  const read = async (response) => ({
    status: response.status,
    headers: response.headers,
    body: await response.json(),
  });
  return {
    get: async (path, headers) => read(await fetch(url + path, { headers: withToken(headers) })),
    post: async (path, body, headers) =>
      read(
        await fetch(url + path, {
          method: 'POST',
          headers: withToken(headers),
          body: typeof body === 'string' ? body : JSON.stringify(body),
        }),
      ),
  };
}

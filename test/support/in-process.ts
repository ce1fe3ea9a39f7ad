// Runs a program's code in this process. Starting Node for it would cost more than most commands do.
import { jest } from '@jest/globals';
import { runInThisContext } from 'node:vm';

/** Jest gives a test a copy of the environment, but Node takes the home folder and the time zone from the real one. */
const ENVIRONMENTS = [process.env, runInThisContext('process.env')];
const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'];

function replaceEnvironment(target, values) {
  for (const name of Object.keys(target)) if (values[name] === undefined) delete target[name];
  for (const [name, value] of Object.entries(values)) if (value !== undefined) target[name] = value;
}

async function runAlone(main, { args, env, cwd }) {
  const output = { stdout: '', stderr: '' };
  const spies = Object.keys(output).map((name) =>
    jest.spyOn(process[name], 'write').mockImplementation((text) => Boolean((output[name] += text))),
  );
  const streams = [process.stdin, process.stdout, process.stderr];
  const before = {
    argv: process.argv,
    cwd: process.cwd(),
    environments: ENVIRONMENTS.map((each) => ({ ...each })),
    terminals: streams.map(({ isTTY }) => isTTY),
  };
  try {
    process.argv = ['node', 'steward', ...args];
    process.chdir(cwd ?? before.cwd);
    if (env) for (const each of ENVIRONMENTS) replaceEnvironment(each, env);
    for (const stream of streams) stream.isTTY = false;
    await main();
    return { code: process.exitCode ?? 0, ...output };
  } finally {
    for (const spy of spies) spy.mockRestore();
    for (const signal of SIGNALS) process.removeAllListeners(signal);
    streams.forEach((stream, i) => (stream.isTTY = before.terminals[i]));
    ENVIRONMENTS.forEach((each, i) => replaceEnvironment(each, before.environments[i]));
    process.chdir(before.cwd);
    Object.assign(process, { argv: before.argv, exitCode: undefined });
  }
}

let last = Promise.resolve();

/**
 * Calls `main` with these arguments, this whole environment and this working folder, and with no terminal.
 * Returns `{ code, stdout, stderr }`. Calls take turns, since they share all of those.
 */
export function inProcess(main, options) {
  const result = last.then(() => runAlone(main, options));
  last = result.catch(() => undefined);
  return result;
}

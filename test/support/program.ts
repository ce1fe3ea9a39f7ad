import { reportError } from '../../cli/report-error.ts';
import { inProcess } from './in-process.ts';

// Loading the entry point declares the commands, and runs the one in `process.argv`.
await inProcess(() => import('../../cli/main.ts'), { args: ['--version'] });
export const { program } = await import('../../cli/program.ts');

/** Runs a `steward` command in this process. `env` is added to the test's own environment. */
export function stewardInProcess(args, { env, cwd } = {}) {
  const main = () => program.parseAsync().catch((error) => (process.exitCode = reportError(error)));
  return inProcess(main, { args, env: { ...process.env, ...env }, cwd });
}

export const steward = (...args) => stewardInProcess(args);

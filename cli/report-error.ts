import { CommanderError } from 'commander';
import { CallError } from '../shared/clients/errors.ts';
import { ParseError } from '../shared/words.ts';
import { adviceLines, AdvisedError, printError, printJson, UsageError } from './output.ts';

/** Returns the exit status. An unexpected error is thrown again. */
export function reportError(error: unknown): number {
  const isUsage =
    error instanceof UsageError || error instanceof ParseError || error instanceof CommanderError;
  const isFailure = error instanceof CallError || error instanceof AdvisedError;
  if (!isUsage && !isFailure) throw error;
  const isHelpOrVersion = error instanceof CommanderError && error.exitCode === 0;
  if (isHelpOrVersion) return 0;

  // Only a usage error may have several lines, for a policy's faults. Commander has printed its own errors.
  const commands = error instanceof AdvisedError ? error.commands : [];
  if (error instanceof UsageError) printError(`error: ${error.message}`);
  else if (!(error instanceof CommanderError)) printError(adviceLines(`error: ${error.message}`, commands));
  if (process.argv.includes('--json')) printJson({ error: error.message });
  return isUsage ? 2 : 1;
}

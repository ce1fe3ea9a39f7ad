// Asks a run's action how far the run has got.
import type { Context } from '../../../shared/context.ts';
import { migrateRun, type EngineAction } from '../../../shared/engine/action.ts';
import { isHeldBack, type RunProgress } from '../../../shared/engine/progress.ts';
import type { Run } from '../../../shared/engine/run.ts';
import { runs } from '../../../shared/engine/runs.ts';
import { Transaction } from '../../../shared/store/transaction.ts';
import { logError } from '../faults.ts';
import { serializeRun, type ApiRun } from './serialize.ts';

type FindRun = (id: string) => Promise<Run | undefined> | Run | undefined;

function declaredProgress({ actions }: Context, stored: Run): RunProgress | undefined {
  const action = actions.find(({ name }) => name === stored.action) as EngineAction | undefined;
  if (stored.phase.kind !== 'executing' || !action?.progress) return undefined;
  if (stored.actionFormat === (action.stored?.format ?? 1)) return action.progress(stored);
  const run = structuredClone(stored);
  migrateRun(action, run);
  return run.phase.kind === 'executing' ? action.progress(run) : undefined;
}

/** A run is worth showing without its progress, so a fault here is only logged. */
export async function readProgress(
  context: Context,
  run: Run,
  findRun: FindRun,
): Promise<RunProgress | undefined> {
  try {
    const own = declaredProgress(context, run);
    if (own && isHeldBack(run)) return { activity: 'held back', measures: own.measures };
    const followed = own?.follows === undefined ? undefined : await findRun(own.follows);
    const theirs = followed && (await readProgress(context, followed, findRun));
    return theirs ? { ...theirs, follows: followed.id } : own;
  } catch (error) {
    logError(context.log, 'Progress not read', error, { run: run.id });
    return undefined;
  }
}

export async function serializeWithProgress(context: Context, run: Run): Promise<ApiRun> {
  const found = await readProgress(context, run, (id) => new Transaction(context.store).get(runs, id));
  return { ...serializeRun(run), progress: found && { activity: found.activity, measures: found.measures } };
}

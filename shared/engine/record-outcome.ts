import type { Context } from '../context.ts';
import type { Transaction } from '../store/transaction.ts';
import { clip } from '../words.ts';
import { wakeParent } from './children.ts';
import { unlockAll } from './locks.ts';
import { fail, type Outcome } from './outcome.ts';
import { recordWait, resolveOverdue } from './record-wait.ts';
import { reportEnd } from './report.ts';
import { reportAnswer } from './run-alerts.ts';
import { hasBegun, LONGEST_REASON, stepOf, type Ending, type Run } from './run.ts';
import { runs } from './runs.ts';
import { note } from './timeline.ts';

const MOST_REPLANS = 20;

/** Moves a run to the phase that a step's outcome asks for. Returns whether another step follows at once. */
export async function recordOutcome(
  context: Context,
  records: Transaction,
  run: Run,
  returned: Outcome,
): Promise<boolean> {
  const outcome = limitReplans(run, returned);
  const now = context.now();
  run.lease = undefined;
  run.updatedAt = now;
  records.put(runs, run.id, run);
  if (run.approval?.grantedAt) await reportAnswer(context, records, run);
  if (outcome.kind === 'wait') {
    await recordWait(context, records, run, outcome);
    return false;
  }

  run.waiting = undefined;
  run.errors = undefined;
  run.wakeAt = now;
  const { progress } = run.phase;
  if (outcome.kind === 'end') {
    const { kind, ...ending } = outcome;
    const hasNothingToPutBack = run.dryRun && !hasBegun(run);
    if (run.phase.kind === 'finalizing' || hasNothingToPutBack) {
      await end(context, records, run, ending);
      return false;
    }
    run.phase = { kind: 'finalizing', ending, lastStep: stepOf(run), progress };
    return true;
  }

  await resolveOverdue(context, records, run);
  run.phase =
    outcome.kind === 'next' && progress
      ? { kind: 'executing', step: outcome.step, progress }
      : { kind: 'planning', progress };
  const latest = run.timeline.at(-1);
  if (latest) {
    run.reason = latest.text;
    run.commands = latest.commands;
  }
  return true;
}

/** A run that plans again and again never waits, so no deadline would ever tell a person of it. */
function limitReplans(run: Run, outcome: Outcome): Outcome {
  if (outcome.kind === 'wait') run.replans = undefined;
  if (outcome.kind !== 'replan') return outcome;
  run.replans = (run.replans ?? 0) + 1;
  if (run.replans < MOST_REPLANS) return outcome;
  return fail(`Its plan was out of date ${MOST_REPLANS} times in a row, each time as soon as it was made.`);
}

async function end(context: Context, records: Transaction, run: Run, ending: Ending): Promise<void> {
  const { status, commands, result, supersededBy, isWithdrawn = false } = ending;
  // A refused run fails instead if it cannot put things back.
  const codes = status === 'refused' ? ending.codes : undefined;
  run.phase = { kind: 'ended', status, isWithdrawn, supersededBy, codes, progress: run.phase.progress };
  run.reason = clip(ending.reason, LONGEST_REASON);
  run.commands = commands;
  run.result = result;
  run.wakeAt = undefined;
  note(run, context.now(), run.reason, commands);
  await unlockAll({ run, records });
  await reportEnd(context, records, run, ending);
  wakeParent(context, records, run);
}

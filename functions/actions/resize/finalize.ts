// However a run ends, it hands the pool on: to the run that superseded it, or back to the schedule.
import type { Pool } from '../../../shared/clients/gke-model.ts';
import { hasBegun, type Ending, type Run } from '../../../shared/engine/run.ts';
import type { Step } from '../../../shared/engine/step.ts';
import { list } from '../../../shared/words.ts';
import { liftCordons } from './cordons.ts';
import { isAsleep } from './desired-state.ts';
import type { Input, TriggerData } from './input.ts';
import { poolOf } from './preconditions.ts';
import { editPool, type Override, type PoolRecord } from './records.ts';
import { dueBySchedule, type ScheduleView } from './schedule.ts';
import type { State } from './state.ts';
import { terraformOwnsSize } from './terraform.ts';

type FinalStep = Step<Input, State | undefined, TriggerData>;

export async function finalize(step: FinalStep, ending: Ending): Promise<string | undefined> {
  const { state, run } = step;
  const { pendingWrite } = run;
  const pool = poolOf(step);
  if (!pool) return undefined;

  const hasSucceeded = ending.status === 'succeeded';
  const isAbandonedSleep = isAsleep(state?.desired) && !hasSucceeded && !ending.supersededBy;
  await editPool(step, (record) => {
    releasePool(record, run);
    if (isAbandonedSleep) record.override = overrideAfterAbandonedSleep(step, pool, record, run, ending);
  });
  const uncordoned = state?.mayHaveCordoned ? await liftCordons(step) : [];
  const reopened = [...(state?.reopened ?? []), ...(hasSucceeded ? uncordoned : [])];

  const sentences: string[] = [];
  if (reopened.length > 0)
    sentences.push(`GKE removed other nodes than the drained ones, so ${list(reopened)} take Pods again.`);
  if (pendingWrite && ending.status === 'cancelled')
    sentences.push('GKE cannot cancel the change that it was already sent.');
  if (isAbandonedSleep && !ending.isWithdrawn) sentences.push('The pool will be woken.');
  return sentences.join(' ');
}

/**
 * For a run that has ended and is still its pool's `activeRun`: its cluster could not be read for `finalize`.
 * The record is changed as it would have been when the run ended.
 */
export function finalizeRecord(
  { policy, cluster }: ScheduleView,
  pool: Pool,
  record: PoolRecord,
  run: Run,
): void {
  const { phase } = run;
  if (phase.kind !== 'ended') return;
  releasePool(record, run);
  const isAbandonedSleep = run.action === 'sleep' && phase.status !== 'succeeded' && !phase.supersededBy;
  const atItsEnd = { policy, cluster, now: run.updatedAt };
  if (isAbandonedSleep) record.override = overrideAfterAbandonedSleep(atItsEnd, pool, record, run, phase);
}

function releasePool(record: PoolRecord, run: Run): void {
  const { pendingWrite } = run;
  // It is part of a wake-up's key, so that one that was cancelled is started anew.
  // Any other run that never began is left out, or the schedule would lose sight of its own waiting run.
  if (record.adjustment && (hasBegun(run) || run.action === 'wake')) record.adjustment.lastRun = run.id;
  if (record.activeRun?.id === run.id) record.activeRun = undefined;
  if (pendingWrite) record.pendingWrite = { sentAt: pendingWrite.sentAt, operation: pendingWrite.operation };
}

/** A sleep that failed or was cancelled is undone, and not tried again before the schedule's next change. */
function overrideAfterAbandonedSleep(
  view: ScheduleView,
  pool: Pool,
  record: PoolRecord,
  run: Run,
  { isWithdrawn }: Pick<Ending, 'isWithdrawn'>,
): Override | undefined {
  // A sleep that the policy or Terraform stopped goes ahead as soon as the policy allows it.
  if (isWithdrawn || terraformOwnsSize(view.policy, view.cluster, pool)) return undefined;
  const { desired, until } = dueBySchedule(view, pool, record);
  return isAsleep(desired) ? { run: run.id, until } : undefined;
}

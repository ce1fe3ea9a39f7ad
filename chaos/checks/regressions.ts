// A regression in a rollout leaves its wave and the later ones held, also if the rollout has finished or been cancelled.
import type { RunSummary } from '../../cli/simulation.ts';
import { SECOND } from '../../shared/time/duration.ts';
import { dropsCluster, HOLD_FOR_MS, ROLLOUT_RULE } from '../history.ts';
import { exclusionEnd, formatTime, verdictOf, wasCancelledByUser, type Trace } from '../trace.ts';
import { HOLD, namesVersion, policyWrites } from './holds.ts';
import { rolloutsOf, waveOf } from './rollout-trace.ts';

export function* checkRegressions(trace: Trace) {
  if (!trace.history.rollout) return;
  const { waves } = trace.history.rollout;
  if (trace.runs.some((run) => run.action === 'rollout-hold' && wasCalledOff(trace, run))) return;
  const begun = rolloutsOf(trace).filter(({ phase }) => phase.progress !== undefined);
  for (const rollout of begun) {
    const holds = trace.runs.filter((run) => isRolloutsHold(run) && run.createdAt >= rollout.createdAt);
    const until = answersUntil(rollout, rollout === begun.at(-1));
    const found = trace.runs
      .filter(foundRegression)
      .filter((run) => rollout.createdAt <= earliestFinding(run) && run.updatedAt <= until);
    if (found.length === 0) continue;

    const foundAt = Math.min(...found.map(({ updatedAt }) => updatedAt));
    const heldAt = Math.max(foundAt, holds[0]?.createdAt ?? Infinity);
    // A cluster that joins late is held until the same time as the others, so that counts from the finding.
    const wantedUntil = Math.min(...found.map(earliestFinding)) + HOLD_FOR_MS - SECOND;
    // Of several that were known by then, it may have gone by any.
    const known = found.filter(({ updatedAt }) => updatedAt <= heldAt);
    const first = Math.max(...known.map(({ cluster }) => waves.indexOf(waveOf(trace, cluster))));
    for (const cluster of waves.slice(first).flatMap(({ clusters }) => clusters)) {
      const isHeld = holds.some(
        (hold) => hold.cluster === cluster && isPlacedOrReported(trace, hold, wantedUntil),
      );
      if (!isHeld && !wasDropped(trace, cluster, foundAt, heldAt))
        yield `${cluster} was not held after the regression of ${formatTime(foundAt)}.`;
    }
  }
}

/** One that finishes or is cancelled answers for its version until the next one begins. */
function answersUntil({ status, phase, updatedAt }: RunSummary, isLast: boolean): number {
  if (status === 'cancelled') return isLast ? Infinity : -Infinity;
  if (status !== 'succeeded') return updatedAt;
  // After its last wave, a rollout can wait for a while for its exclusions to go.
  const { endedAt = updatedAt } = (phase.progress?.state ?? {}) as { endedAt?: number };
  return isLast ? Infinity : endedAt;
}

function isRolloutsHold(run: RunSummary): boolean {
  return run.action === 'hold' && run.cause.rule === ROLLOUT_RULE && namesVersion(run);
}

function foundRegression(run: RunSummary): boolean {
  const state = (run.result as { state?: string } | undefined)?.state;
  return verdictOf(run) === 'regression' || (run.action === 'rollout-cluster' && state === 'regression');
}

/** A run can go on for a while after it has found a regression. */
function earliestFinding({ phase, createdAt }: RunSummary): number {
  const { regression } = (phase.progress?.state ?? {}) as { regression?: { at?: number } };
  return regression?.at ?? createdAt;
}

/** A hold that is not placed has to say so, as when GKE has no room for it. */
function isPlacedOrReported(trace: Trace, hold: RunSummary, wantedUntil: number): boolean {
  if (policyWrites(trace, hold.cluster!).some((write) => exclusionEnd(write, HOLD) > wantedUntil))
    return true;
  if (hold.status === 'succeeded') return false;
  return wasCalledOff(trace, hold) || trace.messages.some(({ run }) => run === hold.id);
}

/** By a person, or by a policy that no longer lets it act. */
function wasCalledOff({ history }: Trace, run: RunSummary): boolean {
  if (run.status !== 'cancelled' && run.status !== 'planned') return false;
  const edits = history.policyEdits.filter(
    ({ from, until }) => from <= run.updatedAt && run.createdAt < until,
  );
  return (
    wasCancelledByUser(run) ||
    edits.some((edit) => edit.kind === 'observe' || dropsCluster(edit, run.cluster ?? ''))
  );
}

function wasDropped({ history }: Trace, cluster: string, from: number, until: number): boolean {
  return history.policyEdits.some(
    (edit) => dropsCluster(edit, cluster) && edit.from <= until && from < edit.until,
  );
}

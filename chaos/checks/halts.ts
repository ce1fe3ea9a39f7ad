// With `onRegression: halt`, a bad upgrade is stopped at once, without waiting for a person.
import type { RunSummary } from '../../cli/simulation.ts';
import { MINUTE } from '../../shared/time/duration.ts';
import { affects, during } from '../history.ts';
import { childrenOf, faultsOf, formatTime, isPoolUpgrade, verdictOf, wasCancelledByUser } from '../trace.ts';
import { isPausedBetween, writesOf, type Trace } from '../trace.ts';
import { isOn, managedPools } from './harm.ts';

const AT_ONCE_MS = MINUTE;
/** GKE refuses to cancel a blue-green upgrade in its last minutes. */
const TOO_LATE_MS = 4 * MINUTE;

export function* checkHalts(trace: Trace) {
  if (trace.history.onRegression !== 'halt') return;
  for (const pool of managedPools(trace)) {
    const upgrades = Object.values(trace.world.operations).filter(isOn(pool)).filter(isPoolUpgrade);
    const cancellations = writesOf(trace)
      .filter(isOn(pool))
      .filter(({ call }) => call.startsWith('cancel'));
    for (const guard of trace.runs.filter(isOn(pool)).filter((run) => verdictOf(run) === 'regression')) {
      const at = respondedAt(trace, guard);
      const upgrade = upgrades.find(
        ({ startedAt, endedAt = Infinity }) => startedAt < at && at + TOO_LATE_MS < endedAt,
      );
      if (!upgrade || isExcused(trace, guard, at)) continue;
      if (trace.world.clusters[pool.cluster]!.autopilot) {
        if (!wasToldOfRefusal(trace, guard))
          yield `Nobody was told that ${upgrade.name} on ${pool.cluster} cannot be halted.`;
        continue;
      }
      const wasCancelled = cancellations.some(
        (write) => upgrade.startedAt <= write.at && write.at <= at + AT_ONCE_MS,
      );
      if (!wasCancelled)
        yield `${upgrade.name} on ${pool.cluster} went on after the regression of ${formatTime(at)}.`;
    }
  }
}

/** GKE lets nobody cancel the upgrade of Autopilot's nodes. */
function wasToldOfRefusal(trace: Trace, guard: RunSummary): boolean {
  const halt = childrenOf(trace, guard).find(({ action }) => action === 'halt');
  return halt?.status === 'refused' && trace.messages.some(({ run }) => run === halt.id);
}

/** A guard can stay live after its response, to hold clusters that it could not list. */
function respondedAt(trace: Trace, guard: RunSummary): number {
  return Math.min(guard.updatedAt, ...childrenOf(trace, guard).map(({ createdAt }) => createdAt));
}

function isExcused(trace: Trace, guard: RunSummary, at: number): boolean {
  const { outages, policyEdits } = trace.history;
  const until = at + AT_ONCE_MS;
  const hasFault = faultsOf(trace).some((fault) => at <= fault.at && fault.at <= until);
  // After these edits, a guard may be one that only reports.
  const wasUnenforced = policyEdits.some(
    ({ kind, from }) => from <= until && ['observe', 'unreadable', 'no group'].includes(kind),
  );
  const wasPaused = isPausedBetween(trace, at, until);
  const isDown = outages.some((outage) => during(outage, at) && affects(outage, guard.cluster!));
  return (
    hasFault || isDown || wasUnenforced || wasPaused || childrenOf(trace, guard).some(wasCancelledByUser)
  );
}

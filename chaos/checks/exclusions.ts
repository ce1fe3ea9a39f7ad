// Steward removes its own maintenance exclusions, and nobody else's.
import { HOUR, SECOND } from '../../shared/time/duration.ts';
import { eventsOf, type Trace } from '../trace.ts';

export function* checkExclusions(trace: Trace) {
  const { clusters, now } = trace.world;
  const exclusionOf = (cluster: string, name: string) =>
    clusters[cluster]!.maintenancePolicy.window?.maintenanceExclusions?.[name];

  for (const { event, result: name = '' } of eventsOf(trace, 'add exclusion')) {
    if (!exclusionOf(event.cluster!, name)) yield `Exclusion ${name} of ${event.cluster} is lost.`;
  }
  for (const { id } of trace.history.clusters) {
    for (const name of ['steward-hold', 'steward-rollout', 'steward-freeze']) {
      const exclusion = exclusionOf(id, name);
      if (!exclusion) continue;
      // GKE may resume a halted upgrade whenever its hold ends, so the history can end just after another hold.
      const isNewHold = name === 'steward-hold' && now - Number(exclusion.startTime?.seconds) * SECOND < HOUR;
      if (!isNewHold) yield `Exclusion ${name} of ${id} was never removed.`;
    }
  }
}

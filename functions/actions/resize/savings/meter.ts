// Notes on a pool's meter each size that is sent and each that is read, as the nodes that it saves. That takes no call
// to GKE, so counting never holds up a run. `replay.ts` works out from the notes when each size stood.
import type { Pool } from '../../../../shared/clients/gke-model.ts';
import { CLOCK_SKEW_MS } from '../../../../shared/engine/operations.ts';
import type { ClusterView } from '../../../../shared/engine/view.ts';
import { groupsOf } from '../../../../shared/policy/select.ts';
import { findOwnership, raisesMinimum, type ObservedPool } from '../ownership.ts';
import type { PoolRecord } from '../records.ts';
import { afterChange, meanSize, totalNodes, type PoolSettings } from '../settings.ts';
import type { WriteAnswer } from '../write-pool.ts';
import type { Saving } from './ledger.ts';
import { ownTotal } from './surplus.ts';

type MeterView = Pick<ClusterView, 'policy' | 'cluster' | 'now' | 'clock'>;

/** Of each kind. It keeps the record small, should GKE's operations be unreadable for days. */
const MOST_NOTES = 100;

export function newSaving({ policy, cluster }: MeterView, pool: Pool, nodes: number, at: number): Saving {
  const machine = { type: pool.machineType, isSpot: pool.isSpot, zone: pool.zones[0] ?? '' };
  return { at, cluster: cluster.id, pool: pool.name, groups: groupsOf(policy, cluster), nodes, machine };
}

/** How many nodes fewer than its own size the pool has, given that its size is steward's doing. */
function nodesSaved({ pool, live, record }: ObservedPool, owner: PoolSettings): number {
  const own = ownTotal(record.surplus, owner.nodes);
  if (live.autoscaling.enabled) {
    // An autoscaler can add nodes at any moment. So nothing counts as saved, and a peak costs what steward added.
    if (!raisesMinimum(live.autoscaling, owner.autoscaling)) return 0;
    return Math.min(0, own - pool.lastResizedTo * pool.zones.length);
  }
  const total = totalNodes(live.nodes);
  const isPeak = record.adjustment?.desired.atLeast !== undefined;
  const isOnlyRoundedUp = !isPeak && total > own && total <= meanSize(owner.nodes) * pool.zones.length;
  return isOnlyRoundedUp ? 0 : own - total;
}

/** For a pool that was read since `view.now`. A sleep or a peak that has no meter gets one. */
export function noteReading(view: MeterView, observed: ObservedPool): void {
  const { pool, record } = observed;
  if (!record.meter && !record.adjustment) return;
  const start = view.now - CLOCK_SKEW_MS - 1;
  record.meter ??= { saving: newSaving(view, pool, 0, start), countedThrough: start };
  const { saved, isSizeStewards, isPartlyResized } = findOwnership(observed);
  const nodes = isSizeStewards && !isPartlyResized ? nodesSaved(observed, saved.owner) : 0;
  const reading = { since: view.now, until: view.clock(), nodes };
  record.meter.readings = [...(record.meter.readings ?? []), reading].slice(-MOST_NOTES);
}

/** It is saved before the resize is sent. A size that somebody requested is the pool's own, and saves nothing. */
export function noteResize(
  view: MeterView,
  observed: ObservedPool,
  { nodesPerZone, isRequested }: { nodesPerZone: number; isRequested: boolean },
): void {
  noteReading(view, observed);
  const { pool, live, record } = observed;
  if (!record.meter) return;
  const resized = {
    pool: { ...pool, lastResizedTo: nodesPerZone },
    live: afterChange(live, { nodesPerZone }),
    record,
  };
  const nodes = isRequested ? 0 : nodesSaved(resized, findOwnership(observed).saved.owner);
  record.meter.sent = [...(record.meter.sent ?? []), { sentAt: view.now, nodes }].slice(-MOST_NOTES);
}

/** GKE has refused the resize, or has named its operation. */
export function noteAnswer({ meter }: PoolRecord, { sentAt, wasAccepted, operation }: WriteAnswer): void {
  const write = meter?.sent?.findLast((each) => each.sentAt === sentAt);
  if (!meter || !write) return;
  if (wasAccepted) write.operation = operation;
  else meter.sent = meter.sent?.filter((each) => each !== write);
}

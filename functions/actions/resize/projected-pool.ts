import type { Pool } from '../../../shared/clients/gke-model.ts';
import { count } from '../../../shared/words.ts';
import { describeNodes } from './describe.ts';
import { isAsleep } from './desired-state.ts';
import type { ObservedPool } from './ownership.ts';
import type { PlannedChange } from './planned-change.ts';
import type { PoolRecord } from './records.ts';
import { beginAdjustment, completeAdjustment, completeRequestedResize } from './saved-state.ts';
import { ownTotal } from './savings/surplus.ts';
import { afterChange, totalNodes, type NodeCounts, type PoolSettings } from './settings.ts';

/** A copy of a pool and its record, on which a forecast plays runs as if each succeeded at once. */
export class ProjectedPool implements ObservedPool {
  readonly pool: Pool;
  readonly record: PoolRecord;
  live: PoolSettings;

  constructor(pool: Pool, { adjustment, saved, override, surplus }: PoolRecord, nodes: NodeCounts) {
    this.pool = { ...pool };
    this.record = structuredClone({ adjustment, saved, override, surplus });
    this.live = { nodes, autoscaling: pool.autoscaling };
  }

  /** The nodes that an earlier sleep or peak has left behind. As in a report, they are neither saved nor a cost. */
  get surplusNodes(): number {
    if (this.record.adjustment) return 0;
    return totalNodes(this.live.nodes) - ownTotal(this.record.surplus, this.live.nodes);
  }

  /** Makes a run's changes, and says what it did. */
  apply(action: string, planned: PlannedChange): string {
    const { desired, change } = planned;
    if (!desired) {
      this.#write(planned);
      completeRequestedResize(this.record, this.live);
      return this.#describe(action);
    }

    const run = { id: '', action, desired };
    const minimumBefore = this.#peakMinimum;
    beginAdjustment(this, run, planned);
    const nodesBefore = this.record.adjustment?.nodesBefore ?? {};
    this.#write(planned);
    completeAdjustment(this.record, run, planned.seen, change);

    const minimum = desired.atLeast ?? 0;
    const hasScaledDown = minimum < minimumBefore && this.#autoscaleDown(nodesBefore, minimum);
    if (!hasScaledDown) return this.#describe(action);
    return `leave it to the autoscaler (counted as ${count(totalNodes(this.live.nodes), 'node')})`;
  }

  /** The minimum of the present peak. The run that ends a peak takes that off the record, so any may be in force then. */
  get #peakMinimum(): number {
    const { adjustment } = this.record;
    if (!adjustment || isAsleep(adjustment.desired)) return 0;
    return adjustment.isReached ? (adjustment.desired.atLeast ?? 0) : Infinity;
  }

  #write({ change }: PlannedChange): void {
    this.live = afterChange(this.live, change);
    if (change.nodesPerZone !== undefined) this.pool.lastResizedTo = change.nodesPerZone;
  }

  #describe(action: string): string {
    return `${action} to ${describeNodes(this.live.nodes)}`;
  }

  /**
   * Steward leaves the nodes of a peak to the autoscaler, which is taken to remove them at once.
   * It goes by load, and not by who asked for a node, so it also removes what a resize has added meanwhile.
   * Returns whether there were any.
   */
  #autoscaleDown(neededByLoad: NodeCounts, minimum: number): boolean {
    const { nodes: before, autoscaling } = this.live;
    if (!autoscaling.enabled) return false;
    const needed = (zone: string) => Math.max(neededByLoad[zone] ?? 0, minimum);
    const nodes = Object.fromEntries(
      Object.entries(before).map(([zone, inZone]) => [zone, Math.min(inZone, needed(zone))]),
    );
    this.live = { nodes, autoscaling };
    return totalNodes(nodes) < totalNodes(before);
  }
}

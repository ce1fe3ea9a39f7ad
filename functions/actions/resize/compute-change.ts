// Works out the writes that take a pool from its live settings to a desired state.
import { limitFields, limitsPerZone, sameAutoscaling } from '../../../shared/clients/autoscaling.ts';
import type { Autoscaling } from '../../../shared/clients/gke-model.ts';
import type { DesiredState } from './desired-state.ts';
import type { Ownership } from './ownership.ts';
import { meanSize, totalNodes } from './settings.ts';
import type { PoolChange, PoolSettings } from './settings.ts';

interface Inputs {
  desired: DesiredState;
  live: PoolSettings;
  ownership: Ownership;
  /** Whether the run may remove nodes that steward has added. */
  mayShrinkBack: boolean;
  /** From `limits.sizes`. */
  maxPerZone: number;
}

export function computeChange(inputs: Inputs): PoolChange {
  const { desired, live, ownership } = inputs;
  const zones = Object.keys(live.nodes).length;
  const autoscaling = autoscalingFor(desired, ownership.saved.owner.autoscaling, zones);
  return {
    nodesPerZone: sizeFor(inputs, autoscaling),
    autoscaling: sameAutoscaling(autoscaling, live.autoscaling) ? undefined : autoscaling,
  };
}

function autoscalingFor(
  { sleepSize, atLeast }: DesiredState,
  owners: Autoscaling,
  zones: number,
): Autoscaling {
  if (!owners.enabled) return owners;
  if (atLeast !== undefined) {
    const { min, max } = limitFields(owners);
    const floor = owners.totalMaxNodeCount ? atLeast * zones : atLeast;
    return { ...owners, [min]: Math.max(owners[min] ?? 0, floor), [max]: Math.max(owners[max] ?? 0, floor) };
  }
  // Left on, the autoscaler would undo the sleep.
  if (sleepSize !== undefined) return { enabled: false };
  return owners;
}

/** The size to send, in nodes per zone, or nothing to leave it. `autoscaling` is what the pool will have. */
function sizeFor(inputs: Inputs, autoscaling: Autoscaling): number | undefined {
  const { desired, live, ownership, mayShrinkBack, maxPerZone } = inputs;
  const { sleepSize, atLeast = 0 } = desired;
  const { isSizeStewards, saved } = ownership;
  const counts = Object.values(live.nodes);
  const zones = counts.length;
  const liveTotal = totalNodes(live.nodes);

  // It is zero where a total maximum is below the number of zones. Only the autoscaler can then add nodes.
  const autoscalerMax = autoscaling.enabled ? limitsPerZone(autoscaling, zones).max : Infinity;
  const sizeWithoutPeak = Math.min(meanSize(saved.owner.nodes), sleepSize ?? Infinity, autoscalerMax);
  const fullSize = Math.max(sizeWithoutPeak, atLeast);

  // Where there is an autoscaler, shrinking is left to it.
  const hasReasonToShrink = sleepSize !== undefined || (mayShrinkBack && isSizeStewards);
  const hasShortZone = isSizeStewards && isAnyZoneShort(live, saved.owner, sizeWithoutPeak);
  const isTooLarge = liveTotal > fullSize * zones || (hasShortZone && Math.max(...counts) > fullSize);
  if (!autoscaling.enabled && hasReasonToShrink && isTooLarge) return fullSize;

  const totalToRestore = Math.min(totalNodes(saved.owner.nodes), sizeWithoutPeak * zones);
  const needsRestoring = hasShortZone || (isSizeStewards && liveTotal < totalToRestore);
  const isBelowPeak = autoscaling.totalMaxNodeCount
    ? liveTotal < atLeast * zones
    : counts.some((count) => count < atLeast);
  if (!needsRestoring && !isBelowPeak) return undefined;

  // One size goes to every zone. Growing the small ones must neither shrink the largest nor pass a limit.
  const needed = needsRestoring ? fullSize : atLeast;
  const largest = Math.max(...counts);
  if (largest <= needed) return needed;
  return largest <= Math.min(autoscalerMax, maxPerZone) ? largest : undefined;
}

/**
 * Whether a zone lacks nodes that it had. A stock-out can leave one empty while the others make up the total.
 * A running autoscaler may take a zone down to its minimum.
 */
function isAnyZoneShort(live: PoolSettings, owner: PoolSettings, nodesPerZone: number): boolean {
  const floor = live.autoscaling.enabled ? (live.autoscaling.minNodeCount ?? 0) : Infinity;
  return Object.entries(live.nodes).some(
    ([zone, count]) => count < Math.min(owner.nodes[zone] ?? 0, nodesPerZone, floor),
  );
}

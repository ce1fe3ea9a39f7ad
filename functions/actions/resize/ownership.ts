// Whose value does a pool's size or autoscaling hold? One rule decides:
//
//   For each setting, the record has the owner's value and the values that steward has sent.
//   A live value that is one of steward's is steward's, and the owner's saved value stands.
//   Any other live value is the owner's, and replaces the saved one.
//
// A value is steward's from just before it is sent until GKE refuses it or another value has replaced it.
// One that GKE never answered stays steward's until it is seen to arrive, or for a day. So a write that arrives
// late is steward's like any other, and is put right in the same way. A size that somebody requested is the
// owner's, answered or not, until a later run has replaced it. Nothing here reads or writes anything.
import { isDeepStrictEqual } from 'node:util';
import { describeAutoscaling, limitFields, sameAutoscaling } from '../../../shared/clients/autoscaling.ts';
import type { Autoscaling, Pool } from '../../../shared/clients/gke-model.ts';
import { describeNodes } from './describe.ts';
import type { PoolRecord, SavedSettings, StewardValues } from './records.ts';
import { hasInEveryZone, inEveryZone, type PoolSettings } from './settings.ts';

/** A pool as GKE has it now, and steward's record of it. */
export interface ObservedPool {
  pool: Pool;
  live: PoolSettings;
  record: PoolRecord;
}

export interface Ownership {
  /** The saved settings, with the rule applied to them. */
  saved: SavedSettings & { owner: PoolSettings };
  isSizeStewards: boolean;
  /** The owner's resize reached some zones, and left another asleep. Steward has to wake that one, to their size. */
  isPartlyResized: boolean;
  /** When the unanswered writes were sent that have now arrived. */
  lateWrites: number[];
  /** What the owner has changed during a sleep or a peak, in sentences. */
  ownerChanges: string[];
}

/** Applies the rule to both settings. */
export function findOwnership(observed: ObservedPool): Ownership {
  const { live, record } = observed;
  const { owner = live, sizes, autoscaling } = record.saved ?? noSavedSettings();

  const lateSize = findLateSize(observed, sizes, owner);
  const isWhollyStewards = lateSize !== undefined || showsAcceptedSize(observed, sizes.accepted, owner);
  const isPartlyResized = !isWhollyStewards && leftZoneAsleep(observed, sizes.accepted, owner);
  const isSizeStewards = isWhollyStewards || isPartlyResized;
  const askedFor = inEveryZone(observed.pool.lastResizedTo, Object.keys(live.nodes));
  const savedNodes = isPartlyResized ? askedFor : owner.nodes;
  const acceptedSizes = lateSize ? [...sizes.accepted, lateSize.value] : sizes.accepted;

  const lateAutoscaling = findLateAutoscaling(live.autoscaling, autoscaling, owner.autoscaling);
  const candidates = lateAutoscaling ? [lateAutoscaling.value] : autoscaling.accepted;
  const ownersAutoscaling = withoutStewardsLimits(live.autoscaling, candidates, owner.autoscaling);

  const ownerChanges: string[] = [];
  const isAutoscalingStewards = candidates.some((value) => sameAutoscaling(value, live.autoscaling));
  if (!isAutoscalingStewards) ownerChanges.push(...describeOwnersAutoscaling(observed));
  if (!isSizeStewards) ownerChanges.push(...describeOwnersSize(observed));
  else if (!isDeepStrictEqual(savedNodes, owner.nodes))
    ownerChanges.push(...describeOwnersSize({ ...observed, live: { ...live, nodes: savedNodes } }));

  return {
    saved: {
      owner: { nodes: isSizeStewards ? savedNodes : live.nodes, autoscaling: ownersAutoscaling },
      sizes: {
        accepted: isSizeStewards ? acceptedSizes : [],
        unanswered: sizes.unanswered.filter((write) => write !== lateSize),
      },
      autoscaling: {
        accepted: sameAutoscaling(live.autoscaling, ownersAutoscaling) ? [] : [live.autoscaling],
        unanswered: autoscaling.unanswered.filter((write) => write !== lateAutoscaling),
      },
    },
    isSizeStewards,
    isPartlyResized,
    lateWrites: [lateSize, lateAutoscaling].flatMap((write) => write?.sentAt ?? []),
    ownerChanges,
  };
}

export function noSavedSettings(): SavedSettings {
  return { sizes: { accepted: [], unanswered: [] }, autoscaling: { accepted: [], unanswered: [] } };
}

/** An autoscaler moves on from the size that was sent, but GKE remembers the number. */
function showsSize({ pool, live }: ObservedPool, nodesPerZone: number): boolean {
  if (live.autoscaling.enabled && pool.lastResizedTo === nodesPerZone) return true;
  return hasInEveryZone(live.nodes, nodesPerZone);
}

/** A resize that GKE has failed can have reached some zones only. GKE remembers the number then too. */
function showsSizeInPart({ pool, live }: ObservedPool, nodesPerZone: number): boolean {
  return pool.lastResizedTo === nodesPerZone && Object.values(live.nodes).includes(nodesPerZone);
}

function showsAcceptedSize(observed: ObservedPool, accepted: number[], owner: PoolSettings): boolean {
  const { pool, live, record } = observed;
  const counts = Object.values(live.nodes);
  if (accepted.length === 0) return false;
  if (accepted.some((size) => showsSize(observed, size))) return true;
  if (counts.every((count) => accepted.includes(count))) return true;

  // A resize that fails half-way can stop anywhere between the old size and the new one.
  const isUnfinished = record.adjustment?.isReached === false;
  const ends = [...accepted, ...Object.values(owner.nodes)];
  const wasResizedToThis = hasInEveryZone(live.nodes, pool.lastResizedTo);
  const showsAnothersResize =
    !ends.includes(pool.lastResizedTo) && showsSizeInPart(observed, pool.lastResizedTo);
  if (!isUnfinished || wasResizedToThis || showsAnothersResize) return false;
  return counts.every((count) => count >= Math.min(...ends) && count <= Math.max(...ends));
}

/** In a stock-out, one zone can fall back to the size that steward gave it while the others take the new one. */
function leftZoneAsleep({ pool, live }: ObservedPool, accepted: number[], owner: PoolSettings): boolean {
  const largest = Math.max(...Object.values(live.nodes));
  if (live.autoscaling.enabled || largest !== pool.lastResizedTo) return false;
  return Object.entries(live.nodes).some(
    ([zone, count]) => accepted.includes(count) && count < Math.min(largest, owner.nodes[zone] ?? 0),
  );
}

/** An unanswered write has arrived if the pool shows its value, and would not show that value without it. */
function findLateSize(observed: ObservedPool, sizes: StewardValues<number>, owner: PoolSettings) {
  const expectsOwnersSize = sizes.accepted.length === 0;
  const isExpected = (size: number) => {
    if (!expectsOwnersSize) return sizes.accepted.includes(size);
    return hasInEveryZone(owner.nodes, size) || isDeepStrictEqual(observed.live.nodes, owner.nodes);
  };
  const isShown = (size: number) => showsSize(observed, size) || showsSizeInPart(observed, size);
  const stewards = sizes.unanswered.filter(({ isOwners }) => !isOwners);
  return stewards.find(({ value }) => isShown(value) && !isExpected(value));
}

/** As for a size. A peak's minimum still shows after the owner has changed another limit. */
function findLateAutoscaling(live: Autoscaling, values: StewardValues<Autoscaling>, owner: Autoscaling) {
  const expected = values.accepted.length > 0 ? values.accepted : [owner];
  if (expected.some((value) => sameAutoscaling(value, live))) return undefined;
  const whole = values.unanswered.find(({ value }) => sameAutoscaling(value, live));
  if (whole) return whole;

  const hasLiveMinimum = (value: Autoscaling) => minimumOf(value) === minimumOf(live);
  if (expected.some(hasLiveMinimum)) return undefined;
  return values.unanswered.find(({ value }) => raisesMinimum(value, owner) && hasLiveMinimum(value));
}

function minimumOf(autoscaling: Autoscaling): number {
  return autoscaling.enabled ? (autoscaling[limitFields(autoscaling).min] ?? 0) : 0;
}

export function raisesMinimum(sent: Autoscaling, owner: Autoscaling): boolean {
  return owner.enabled === true && minimumOf(sent) > minimumOf(owner);
}

/**
 * The owner's autoscaling. The rule applies to the minimum and the maximum separately, since `gcloud` can change
 * one and leave the other. A block that was switched on, off or to the other kind of limit is the owner's whole.
 */
function withoutStewardsLimits(live: Autoscaling, stewards: Autoscaling[], owner: Autoscaling): Autoscaling {
  if (stewards.some((value) => sameAutoscaling(value, live))) return owner;
  const sent = stewards.findLast((value) => value.enabled && !sameAutoscaling(value, owner));
  const { min, max } = limitFields(live);
  if (!sent || !live.enabled || limitFields(sent).max !== max) return live;

  const ownersLimit = (field: typeof min | typeof max) =>
    (live[field] === sent[field] ? owner[field] : live[field]) ?? 0;
  const minimum = ownersLimit(min);
  const maximum = ownersLimit(max);
  // GKE refuses a minimum above the maximum, so the live maximum stays.
  if (minimum > maximum) return { ...live, [min]: Math.min(minimum, live[max] ?? 0) };
  return { ...live, [min]: minimum === 0 ? undefined : minimum, [max]: maximum };
}

/** Says so if the owner has changed the autoscaling during a sleep or a peak, even back to the saved value. */
function describeOwnersAutoscaling({ live, record: { saved, adjustment } }: ObservedPool): string[] {
  if (!adjustment || !saved?.owner) return [];
  const hadReplacedIt = adjustment.isReached && saved.autoscaling.accepted.length > 0;
  if (!hadReplacedIt && sameAutoscaling(live.autoscaling, saved.owner.autoscaling)) return [];
  return [`Someone else set autoscaling to ${describeAutoscaling(live.autoscaling)}. Their change stays.`];
}

/** The same for the size, unless the owner's autoscaler can have changed it. */
function describeOwnersSize({ live, record: { saved, adjustment } }: ObservedPool): string[] {
  if (!adjustment || !saved?.owner) return [];
  const wasAutoscaledUntilNow = !adjustment.isReached && saved.owner.autoscaling.enabled === true;
  if (live.autoscaling.enabled || wasAutoscaledUntilNow) return [];
  const hadReplacedIt = adjustment.isReached && saved.sizes.accepted.length > 0;
  if (!hadReplacedIt && isDeepStrictEqual(live.nodes, saved.owner.nodes)) return [];
  const was = describeNodes(saved.owner.nodes);
  return [
    `Someone else set the size to ${describeNodes(live.nodes)}. Their change stays, in place of ${was}.`,
  ];
}

// How a pool's record changes in the course of a run. A forecast plays the same changes on a copy.
import { sameAutoscaling } from '../../../shared/clients/autoscaling.ts';
import type { Cause } from '../../../shared/engine/run.ts';
import { DAY } from '../../../shared/time/duration.ts';
import { isNormal, type DesiredState } from './desired-state.ts';
import { findOwnership, noSavedSettings, type ObservedPool, type Ownership } from './ownership.ts';
import type {
  DrainOptions,
  Override,
  PoolRecord,
  SavedSettings,
  StewardValues,
  UnansweredWrite,
} from './records.ts';
import { surplusAfter } from './savings/surplus.ts';
import { afterChange, meanSize, type PoolChange, type PoolSettings } from './settings.ts';

/** No worker lives this long, so after it a write that has not arrived never will. */
export const LATEST_WRITE_MS = DAY;
const MOST_UNANSWERED = 20;

/** A run that takes a pool into or out of a sleep or a peak. */
interface AdjustingRun {
  id: string;
  action: string;
  desired: DesiredState;
  cause?: Pick<Cause, 'rule'>;
}

/** Saves what to put back. It comes before the run's first write. */
export function beginAdjustment(
  observed: ObservedPool,
  run: AdjustingRun,
  { override, drainOptions }: { override?: Override | undefined; drainOptions: DrainOptions },
): Ownership {
  const { record } = observed;
  const previous = record.adjustment;
  const ownership = findOwnership(observed);
  const isPeak = run.desired.atLeast !== undefined;
  record.saved = ownership.saved;
  outdateRequestedSizes(record.saved);
  record.override = override;
  record.adjustment = {
    // A pool counts as asleep until it is seen to be awake, so that wake-ups keep being started.
    desired: previous && run.action === 'wake' ? previous.desired : run.desired,
    isReached: false,
    drainOptions: isPeak ? drainOptions : previous?.drainOptions,
    rule: isNormal(run.desired) ? previous?.rule : run.cause?.rule,
    nodesBefore: previous?.nodesBefore ?? ownership.saved.owner.nodes,
    lastRun: run.id,
  };
  return ownership;
}

/** Records that a run has made its change to the settings that it saw. */
export function completeAdjustment(
  record: PoolRecord,
  run: AdjustingRun,
  seen: PoolSettings,
  change: PoolChange,
): void {
  const { adjustment, saved } = record;
  if (!adjustment || !saved?.owner) return;
  const reached = afterChange(seen, change);
  const isSizeStewards = change.nodesPerZone !== undefined || saved.sizes.accepted.length > 0;

  // A wake-up never shrinks a pool. Nodes that a peak added stay on record, for a run of its own to remove.
  const isTooLarge =
    meanSize(reached.nodes) > Math.max(meanSize(saved.owner.nodes), run.desired.atLeast ?? 0);
  const keepsPeakNodes =
    run.action === 'wake' && isSizeStewards && isTooLarge && !reached.autoscaling.enabled;
  const desired = keepsPeakNodes ? { atLeast: meanSize(reached.nodes) } : run.desired;
  if (isNormal(desired)) {
    record.adjustment = undefined;
    record.surplus = surplusAfter(record.surplus, saved.owner.nodes, reached.nodes);
    saved.owner = reached;
    saved.sizes.accepted = [];
    saved.autoscaling.accepted = [];
    return;
  }

  record.adjustment = { ...adjustment, desired, isReached: true };
  saved.sizes.accepted = isSizeStewards ? [...new Set(Object.values(reached.nodes))] : [];
  const isOwnersAutoscaling = sameAutoscaling(reached.autoscaling, saved.owner.autoscaling);
  saved.autoscaling.accepted = isOwnersAutoscaling ? [] : [reached.autoscaling];
}

/** Saves a size that the owner has set since the last run. If the request is stopped, that is the one to put back. */
export function beginRequestedResize(observed: ObservedPool): void {
  const { saved } = observed.record;
  if (!saved?.owner || findOwnership(observed).isSizeStewards) return;
  saved.owner = { ...saved.owner, nodes: observed.live.nodes };
  saved.sizes.accepted = [];
}

/** A size that somebody asked for is the owner's, as if they had used `gcloud`. */
export function completeRequestedResize(record: PoolRecord, reached: PoolSettings): void {
  const { saved } = record;
  record.surplus = undefined;
  if (!saved) return;
  saved.owner = { nodes: reached.nodes, autoscaling: saved.owner?.autoscaling ?? reached.autoscaling };
  saved.sizes.accepted = [];
  outdateRequestedSizes(saved);
}

/** The owner's size has just been saved. A requested one that arrives after this is a late write like any other. */
function outdateRequestedSizes({ sizes }: SavedSettings): void {
  sizes.unanswered = sizes.unanswered.map(({ value, sentAt }) => ({ value, sentAt }));
}

/** Picks the values of the setting that a write changes. */
export type Setting<Value> = (saved: SavedSettings) => StewardValues<Value>;

/** It is saved before the write is sent. */
export function recordSent<Value>(
  record: PoolRecord,
  setting: Setting<Value>,
  write: UnansweredWrite<Value>,
) {
  record.saved ??= noSavedSettings();
  const values = setting(record.saved);
  values.unanswered = [...values.unanswered, write].slice(-MOST_UNANSWERED);
}

/** The write can no longer arrive late. Its value stays steward's if `isStewards` says so. */
export function recordAnswer<Value>(
  { saved }: PoolRecord,
  setting: Setting<Value>,
  { value, sentAt, isStewards }: { value: Value; sentAt: number; isStewards: boolean },
): void {
  if (!saved) return;
  const values = setting(saved);
  values.unanswered = values.unanswered.filter((write) => write.sentAt !== sentAt);
  if (isStewards) values.accepted.push(value);
}

/** The record of a pool that no run is changing, without what has expired. */
export function withoutExpired(record: PoolRecord, now: number): PoolRecord {
  const mayStillArrive = (sentAt: number) => now < sentAt + LATEST_WRITE_MS;
  const kept = { ...record };
  const { saved, override, pendingWrite, cordonSentAt } = kept;
  delete kept.activeRun;
  if (override?.until !== undefined && now >= override.until) delete kept.override;
  if (pendingWrite && !mayStillArrive(pendingWrite.sentAt)) delete kept.pendingWrite;
  if (cordonSentAt !== undefined && !mayStillArrive(cordonSentAt)) delete kept.cordonSentAt;
  if (saved && [...saved.sizes.unanswered, ...saved.autoscaling.unanswered].length > 0) {
    kept.saved = structuredClone(saved);
    const { sizes, autoscaling } = kept.saved;
    sizes.unanswered = sizes.unanswered.filter(({ sentAt }) => mayStillArrive(sentAt));
    autoscaling.unanswered = autoscaling.unanswered.filter(({ sentAt }) => mayStillArrive(sentAt));
  }
  return kept;
}

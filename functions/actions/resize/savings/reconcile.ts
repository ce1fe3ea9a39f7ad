// Moves what the meters have noted into the ledger. It reads a pool's size only when it may have changed.
import type { Operation, Pool } from '../../../../shared/clients/gke-model.ts';
import { LISTING_LAG_MS } from '../../../../shared/engine/operations.ts';
import type { Reconciliation } from '../../../../shared/engine/view.ts';
import { sizeLimits } from '../../../../shared/fleet/size-limits.ts';
import { modeOf } from '../../../../shared/policy/select.ts';
import type { Transaction } from '../../../../shared/store/transaction.ts';
import { computeChange } from '../compute-change.ts';
import { isNormal, sameState, type DesiredState } from '../desired-state.ts';
import { findOwnership } from '../ownership.ts';
import { writePool, type PoolRecord } from '../records.ts';
import type { Due } from '../schedule.ts';
import { afterChange, totalNodes, type PoolSettings } from '../settings.ts';
import { recordSaving, type Meter, type Saving } from './ledger.ts';
import { newSaving, noteReading } from './meter.ts';
import { replay, sizingSince, type Replay } from './replay.ts';
import { ownTotal } from './surplus.ts';

/** A run that keeps trying for hours has its notes counted once there are this many. */
const MANY_READINGS = 20;

async function readSettings({ gke }: Reconciliation, pool: Pool): Promise<PoolSettings> {
  return { nodes: await gke.poolSizes(pool), autoscaling: pool.autoscaling };
}

/** A size is not to be trusted while GKE works on the pool: an upgrade adds surge nodes. */
function isSettled(pool: Pool, operations: Operation[]): boolean {
  return !pool.reconciling && operations.every(({ done }) => done);
}

/** Without the whole list of operations it counts nothing, and the notes wait. */
export async function reconcileMeter(
  view: Reconciliation,
  pool: Pool,
  record: PoolRecord,
  isChanging: boolean,
): Promise<void> {
  const { records, cluster, listedAt } = view;
  const { meter, adjustment } = record;
  if (listedAt === undefined || (!meter && !adjustment)) return;
  // A write to the record could make the run repeat a step.
  if (isChanging && (meter?.readings?.length ?? 0) < MANY_READINGS) return;

  const operations = view.operations.filter((each) => each.pool === pool.name);
  const replayed = meter && replay(meter, operations, listedAt - LISTING_LAG_MS);
  if (replayed && hasProgressed(meter, replayed, operations)) {
    const { countedThrough, sent, readings, changes } = replayed;
    const saving = await recordChanges(records, meter, changes, newSaving(view, pool, 0, view.now));
    record.meter = { saving, countedThrough, sent, readings };
    writePool(records, cluster.id, pool.name, record);
  }

  const mayBeAutoscaledUp = pool.autoscaling.enabled === true && (record.meter?.saving.nodes ?? 0) > 0;
  if (!replayed || replayed.isWaiting || mayBeAutoscaledUp) {
    if (!isChanging && isSettled(pool, operations)) await takeReading(view, pool, record);
  } else if (isOver(record)) {
    record.meter = undefined;
    writePool(records, cluster.id, pool.name, record);
  }
}

/** A pool that just goes on sleeping costs no write. */
function hasProgressed(meter: Meter, replayed: Replay, operations: Operation[]): boolean {
  const pending = ({ countedThrough, sent = [], readings = [] }: Omit<Meter, 'saving'>) =>
    sizingSince(operations, countedThrough).length + sent.length + readings.length;
  return pending(replayed) < pending(meter);
}

function isOver({ meter, adjustment }: PoolRecord): boolean {
  return !adjustment && meter?.saving.nodes === 0 && !meter.sent?.length && !meter.readings?.length;
}

/** Each change ends a saving, which goes into the ledger. Returns the one that goes on. */
async function recordChanges(records: Transaction, meter: Meter, changes: Replay['changes'], like: Saving) {
  let { saving } = meter;
  for (const { at, nodes } of changes) {
    await recordSaving(records, { ...meter, saving }, at);
    saving = { ...like, nodes, at: Math.max(at, saving.at) };
  }
  return saving;
}

/** The next reconciliation counts it, once the list of operations shows that none was under way. */
async function takeReading(view: Reconciliation, { name }: Pool, record: PoolRecord): Promise<void> {
  if (record.meter?.readings?.length) return;
  // The listing can be older than the record, and would then show the pool as it was before a run.
  const pool = (await view.gke.cluster(view.cluster)).pools.find((each) => each.name === name);
  if (!pool) return;
  noteReading(view, { pool, live: await readSettings(view, pool), record });
  writePool(view.records, view.cluster.id, name, record);
}

/** Counts what a rule in observe mode would have saved, from the pool's real size. */
export async function reconcileObservedMeter(view: Reconciliation, pool: Pool, record: PoolRecord, due: Due) {
  const { policy, records, cluster, now } = view;
  const { observedMeter: meter } = record;
  const { desired, rule, until } = due;
  const isWanted = rule !== undefined && modeOf(policy, rule) === 'observe' && !isNormal(desired);
  if (!isWanted && !meter) return;

  const ofPool = view.operations.filter((each) => each.pool === pool.name);
  const operations = sizingSince(ofPool, meter?.countedThrough ?? 0);
  const isSamePeriod = isWanted && meter && sameState(meter.desired, desired) && meter.endsBy === until;
  if (isSamePeriod && operations.length === 0) return;
  const isMeasurable = isWanted && isSettled(pool, operations);
  if (isSamePeriod && !isMeasurable) return;

  const nodes = isMeasurable ? await nodesThatWouldBeSaved(view, pool, record, desired) : undefined;
  await recordSaving(records, meter, now);
  record.observedMeter = undefined;
  if (nodes !== undefined) {
    const saving = { ...newSaving(view, pool, nodes, now), isObserved: true };
    const countedThrough = operations[0]?.startedAt ?? meter?.countedThrough ?? 0;
    record.observedMeter = { saving, countedThrough, desired, endsBy: until };
  }
  writePool(records, cluster.id, pool.name, record);
}

async function nodesThatWouldBeSaved(
  view: Reconciliation,
  pool: Pool,
  { surplus }: PoolRecord,
  desired: DesiredState,
) {
  const live = await readSettings(view, pool);
  const ownership = findOwnership({ pool, live, record: {} });
  const maxPerZone = sizeLimits(view, pool).max;
  const change = computeChange({ desired, live, ownership, mayShrinkBack: false, maxPerZone });
  const after = totalNodes(afterChange(live, change).nodes);
  if (after > totalNodes(live.nodes)) return totalNodes(live.nodes) - after;
  return Math.max(0, ownTotal(surplus, live.nodes) - after);
}

/** A pool that no longer exists saves nothing. `operations` are its own, as far as GKE still lists them. */
export async function stopMeters(
  records: Transaction,
  { meter, observedMeter }: PoolRecord,
  at: number,
  operations: Operation[] = [],
): Promise<void> {
  await recordSaving(records, observedMeter, at);
  if (!meter) return;
  const { changes, countedThrough } = replay(meter, operations, at);
  const saving = await recordChanges(records, meter, changes, meter.saving);
  await recordSaving(records, { ...meter, saving }, Math.min(at, countedThrough + 1));
}

// How often a schedule tries for a state. Reconciliation starts one run for each key.
import type { Pool } from '../../../shared/clients/gke-model.ts';
import { hasBegun, hasEnded, isOneOff, statusOf, type Run } from '../../../shared/engine/run.ts';
import { runs } from '../../../shared/engine/runs.ts';
import { runId } from '../../../shared/engine/start.ts';
import type { ClusterView } from '../../../shared/engine/view.ts';
import type { Transaction } from '../../../shared/store/transaction.ts';
import { DAY } from '../../../shared/time/duration.ts';
import { startOfDay } from '../../../shared/time/zone.ts';
import { actionFor, isAsleep, isNormal, type DesiredState } from './desired-state.ts';
import { hasReached, type PoolRecord } from './records.ts';
import { dueNow, type Due, type ScheduleView } from './schedule.ts';

/**
 * A wake-up is started again until one succeeds. Anything else gets one run for each period of the schedule,
 * request, version of the policy and late write. A run that puts a pool back gets another try every day.
 */
export function attemptKey(
  { policy, now }: ScheduleView,
  { adjustment, override }: PoolRecord,
  { desired, until }: Due,
  lateWrites: number[] = [],
): unknown[] {
  if (actionFor(adjustment?.desired ?? {}, desired) === 'wake') return [desired, adjustment?.lastRun];
  const day = isNormal(desired) ? Math.floor(now / DAY) : false;
  return [desired, until, override?.run, policy.revision, lateWrites, day];
}

/** The run that took the pool from this one, if any did. */
export async function findSuccessor(records: Transaction, { phase }: Run): Promise<Run | undefined> {
  const id = phase.kind === 'ended' ? phase.supersededBy : undefined;
  return id ? findRun(records, id) : undefined;
}

/** A superseded attempt has not failed. It is made again, unless somebody's size stands in for the sleep or the peak. */
export function replacesAttempt(successor: Run, desired: DesiredState): boolean {
  if (successor.action !== 'resize' || !isOneOff(successor) || isNormal(desired)) return false;
  // Even a resize that stopped half-way may have added nodes, which a sleep would take away.
  return statusOf(successor) === 'succeeded' || (isAsleep(desired) && hasBegun(successor));
}

/** In a forecast, `get` would read the whole collection. A scan reads only this run. */
async function findRun(records: Transaction, id: string): Promise<Run | undefined> {
  return (await records.scan(runs, { prefix: id })).get(id);
}

/** How far back an attempt that is still waiting is looked for. */
const MOST_DAYS_WAITED = 31;

/** The daily try is for a run that has failed. One that a freeze holds up past midnight needs no second beside it. */
export async function isEarlierAttemptWaiting(
  view: ScheduleView & Pick<ClusterView, 'records'>,
  pool: Pool,
  record: PoolRecord,
  due: Due,
): Promise<boolean> {
  const { adjustment } = record;
  const action = actionFor(adjustment?.desired ?? {}, due.desired);
  if (action === 'wake' || !isNormal(due.desired) || !adjustment?.lastRun) return false;
  const adjustedAt = (await view.records.get(runs, adjustment.lastRun))?.createdAt ?? view.now;
  const earliest = Math.max(startOfDay(adjustedAt), startOfDay(view.now) - MOST_DAYS_WAITED * DAY);
  for (let day = startOfDay(view.now) - DAY; day >= earliest; day -= DAY) {
    const key = attemptKey({ ...view, now: day }, record, due);
    const run = await view.records.get(runs, runId(action, view.cluster.id, pool.name, key));
    if (run) return !hasEnded(run);
  }
  return false;
}

/** A state that is due, and that will not be tried for again before a time. */
export interface FailedAttempt {
  desired: DesiredState;
  until: number;
}

/** Finds out whether the run for what is due now has already been refused, has failed or was cancelled. */
export async function findFailedAttempt(
  view: ScheduleView & Pick<ClusterView, 'records'>,
  pool: Pool,
  record: PoolRecord,
): Promise<FailedAttempt | undefined> {
  const due = dueNow(view, pool, record);
  const { desired, until = Infinity } = due;
  const action = actionFor(record.adjustment?.desired ?? {}, desired);
  if (action === 'wake' || hasReached(record, desired)) return undefined;

  const id = runId(action, view.cluster.id, pool.name, attemptKey(view, record, due));
  const run = await findRun(view.records, id);
  if (run?.phase.kind !== 'ended') return undefined;
  if (run.phase.status === 'succeeded' || run.phase.isWithdrawn) return undefined;
  const successor = await findSuccessor(view.records, run);
  if (successor && !replacesAttempt(successor, desired)) return undefined;
  return failedAt(view.now, desired, until);
}

/** `until` is the schedule's next change. */
export function failedAt(now: number, desired: DesiredState, until: number): FailedAttempt {
  const tomorrow = startOfDay(now) + DAY;
  return { desired, until: isNormal(desired) ? Math.min(until, tomorrow) : until };
}

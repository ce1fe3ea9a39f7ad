// What steward stores about a pool.
import type { Autoscaling } from '../../../shared/clients/gke-model.ts';
import type { PendingWrite } from '../../../shared/engine/run.ts';
import type { Planning } from '../../../shared/engine/step.ts';
import type { RecordKind } from '../../../shared/store/store.ts';
import type { Transaction } from '../../../shared/store/transaction.ts';
import type { OnHarm } from '../../../shared/workloads/drain/harms.ts';
import { isAsleep, isNormal, sameState, type DesiredState } from './desired-state.ts';
import { poolFromFormat1 } from './format-1.ts';
import type { Meter, ObservedMeter } from './savings/ledger.ts';
import type { Surplus } from './savings/surplus.ts';
import type { NodeCounts, PoolSettings } from './settings.ts';

/** It never expires. It is deleted once all of its fields are absent. */
export interface PoolRecord {
  /** Whose size and autoscaling the pool has. `ownership.ts` states the rule. */
  saved?: SavedSettings | undefined;
  /** From before the first change of a sleep or a peak, until the pool is seen to be back as it was. */
  adjustment?: Adjustment | undefined;
  override?: Override | undefined;
  /** The run that is changing the pool, and the state that was due when it began. */
  activeRun?: { id: string; due: DesiredState } | undefined;
  /** The write that GKE may still be working on, after its run was stopped. */
  pendingWrite?: Pick<PendingWrite, 'sentAt' | 'operation'> | undefined;
  /** The run that cordoned nodes, from before its first cordon until they are seen to be lifted. */
  cordonedBy?: string | undefined;
  /** When a cordon was last sent and not answered. It may yet arrive, after its run has lifted the others. */
  cordonSentAt?: number | undefined;
  /** For reports: what a sleep or a peak saves now, and what one would in observe mode. No decision rests on them. */
  meter?: Meter | undefined;
  observedMeter?: ObservedMeter | undefined;
  /** For reports too: the nodes that the last sleep or peak left beyond the pool's own size. */
  surplus?: Surplus | undefined;
  /** From a restore until the pool has been looked at: what the copy's runs last knew as the owner's. */
  lastKnown?: KnownSettings | undefined;
  unknownSettings?: UnknownSettings | undefined;
}

export interface KnownSettings extends PoolSettings {
  at: number;
}

/** After a restore, the pool looked as steward would have left it, and nothing said what to put back. */
export interface UnknownSettings {
  found: PoolSettings;
  copiedAt: number;
  isAsleep: boolean;
}

export interface SavedSettings {
  /** What to put back. It is absent while a requested resize, which puts nothing back, is all that was sent. */
  owner?: PoolSettings | undefined;
  /** In nodes per zone. */
  sizes: StewardValues<number>;
  autoscaling: StewardValues<Autoscaling>;
}

/** The values of one setting that are steward's doing. */
export interface StewardValues<Value> {
  /** What the last run to finish left in place of the owner's value, and what GKE has taken since. */
  accepted: Value[];
  /** Sent with no answer, oldest first. A stalled worker can still deliver one, long after its run has ended. */
  unanswered: UnansweredWrite<Value>[];
}

export interface UnansweredWrite<Value> {
  value: Value;
  sentAt: number;
  /** A size that a `resize` request sent. It is the owner's if it arrives before a later run has saved theirs. */
  isOwners?: boolean | undefined;
}

/** A sleep or a peak, or the way back from one. */
export interface Adjustment {
  desired: DesiredState;
  /** The pool was seen to be in that state. */
  isReached: boolean;
  /** How to shrink the pool back after a peak. */
  drainOptions?: DrainOptions | undefined;
  /** The rule or job that brought it about, which its end is attributed to. */
  rule?: string | undefined;
  /** For forecasts: the pool's size when it began, which an autoscaler is taken to return to after a peak. */
  nodesBefore?: NodeCounts | undefined;
  lastRun: string;
}

export interface DrainOptions {
  onHarm: OnHarm;
  drainTimeoutMs: number;
}

/** A request that stands in for the schedule. Without `sleepSize`, it keeps the pool awake. */
export interface Override {
  run: string;
  sleepSize?: number | undefined;
  until?: number | undefined;
  /** Those of a requested sleep, for any run that the schedule starts on its behalf. */
  drainOptions?: DrainOptions | undefined;
}

/** By `CLUSTER/POOL`. */
export const pools: RecordKind<PoolRecord> = { collection: 'pools', format: 2, migrate: poolFromFormat1 };

export async function readPool(records: Transaction, cluster: string, pool: string): Promise<PoolRecord> {
  return (await records.get(pools, `${cluster}/${pool}`)) ?? {};
}

export function writePool(records: Transaction, cluster: string, pool: string, record: PoolRecord): void {
  const needsSavedSettings = record.adjustment !== undefined || hasUnansweredWrites(record);
  if (!needsSavedSettings) record.saved = undefined;
  const isEmpty = Object.values(record).every((field) => field === undefined);
  records.put(pools, `${cluster}/${pool}`, isEmpty ? undefined : record);
}

/** Changes the record of a run's pool. */
export async function editPool<Answer>(
  { records, run }: Planning,
  edit: (record: PoolRecord) => Answer,
): Promise<Answer> {
  const { cluster, pool = '' } = run.target;
  const record = await readPool(records, cluster, pool);
  const answer = edit(record);
  writePool(records, cluster, pool, record);
  return answer;
}

export function hasUnansweredWrites({ saved }: PoolRecord): boolean {
  if (!saved) return false;
  return saved.sizes.unanswered.length > 0 || saved.autoscaling.unanswered.length > 0;
}

/** A pool that is still on its way to a state has not reached it. */
export function hasReached({ adjustment }: PoolRecord, state: DesiredState): boolean {
  if (!adjustment) return isNormal(state);
  return adjustment.isReached && sameState(adjustment.desired, state);
}

/** The names of a cluster's pools that are asleep, or not yet seen to be awake. */
export async function sleepingPools(records: Transaction, cluster: string): Promise<string[]> {
  const found = await records.scan(pools, { prefix: `${cluster}/` });
  return [...found]
    .filter(([, { adjustment }]) => isAsleep(adjustment?.desired))
    .map(([id]) => id.slice(cluster.length + 1));
}

// A move is a drain, a replacement or a retirement of a pool. While one is on record, nothing else changes that pool.
import type { Autoscaling } from '../clients/gke-model.ts';
import { suggestCommand, type SuggestedCommand } from '../commands.ts';
import { attributedRule, followUpOf } from '../engine/attribution.ts';
import { wait, type Wait } from '../engine/outcome.ts';
import type { Run } from '../engine/run.ts';
import type { Child, ChildContract, Step } from '../engine/step.ts';
import type { RunRequest } from '../engine/view.ts';
import type { ClusterView } from '../engine/view.ts';
import type { RecordKind } from '../store/store.ts';
import type { Transaction } from '../store/transaction.ts';
import { HOUR } from '../time/duration.ts';
import type { ReadyCounts } from '../workloads/drain/recovery.ts';

export interface PoolMove {
  pool: string;
  /** The drain, replacement or retirement. */
  run: string;
  /**
   * - `moving`: its run is at work.
   * - `drained`: the pool stays cordoned until somebody asks for `uncordon`.
   * - `undoing`: it is being put back.
   * - `ended`: nothing is left to do, unless a write that was never answered arrives late.
   */
  stage: 'moving' | 'drained' | 'undoing' | 'ended';
  /** What to put back. It is saved before autoscaling is turned off. */
  autoscaling?: Autoscaling | undefined;
  /** It is saved before the pool is created. */
  newPool?: NewPool | undefined;
  /** The record comes from a restored copy, so the pool of that name may be in use by now. An undo leaves it. */
  keepsNewPool?: boolean | undefined;
  /** The most Ready Pods that the pool's workloads had, as the move began or before an eviction. */
  workloads?: MovedWorkloads | undefined;
  /** The pool was drained before this run, so undoing the run leaves it drained. */
  wasDrained?: boolean | undefined;
  /** It is set before the pool's deletion is sent. */
  isDeleting?: boolean | undefined;
  /** The run that is putting it back. */
  undoneBy?: string | undefined;
  unanswered: UnansweredWrite[];
}

export interface NewPool {
  name: string;
  /** Its own limits, and those that it has while it fills. Absent once it has its own. */
  limits?: { own: Autoscaling; raised: Autoscaling } | undefined;
}

export interface MovedWorkloads {
  /** When the evictions began. */
  since?: number;
  ready: ReadyCounts;
}

export interface UnansweredWrite {
  kind: 'create' | 'delete' | 'autoscaling' | 'cordon' | 'undo';
  sentAt: number;
}

/** By `CLUSTER/`. It never expires, and is deleted with its last move. */
export const poolMoves: RecordKind<PoolMove[]> = { collection: 'moves', format: 1 };

export async function movesOf(records: Transaction, cluster: string): Promise<PoolMove[]> {
  return (await records.get(poolMoves, `${cluster}/`)) ?? [];
}

/** The move that has a pool, as its old pool or as its new one. */
export async function findMove(records: Transaction, cluster: string, pool: string) {
  const moves = await movesOf(records, cluster);
  return moves.find((move) => move.pool === pool) ?? moves.find((move) => move.newPool?.name === pool);
}

/** For a move that only its cordons show, as after a restore. The fleet's next reconciliation undoes it. */
export async function recordForgottenMove(
  records: Transaction,
  cluster: string,
  move: Pick<PoolMove, 'pool' | 'run' | 'autoscaling'>,
): Promise<void> {
  const others = await movesOf(records, cluster);
  records.put(poolMoves, `${cluster}/`, [...others, { ...move, stage: 'undoing', unanswered: [] }]);
}

export function isUnderWay(move: PoolMove | undefined): boolean {
  return move?.stage === 'moving' || move?.stage === 'undoing';
}

export function uncordonCommand(cluster: string, pool: string): SuggestedCommand {
  return suggestCommand('end the drain', 'steward', 'uncordon', cluster, pool);
}

/** For a run that would change a pool's size or its nodes. */
export async function awaitMove(
  { records, cluster }: Pick<ClusterView, 'records' | 'cluster'>,
  pool: string,
): Promise<Wait | undefined> {
  const move = await findMove(records, cluster.id, pool);
  if (!move) return undefined;
  const options = { id: 'move', patienceMs: 12 * HOUR };
  if (move.stage === 'drained')
    return wait(`Pool ${move.pool} is drained.`, {
      ...options,
      commands: [uncordonCommand(cluster.id, move.pool)],
    });
  if (move.stage === 'ended')
    return wait(`A write of run ${move.run} was never answered, and may yet reach pool ${pool}.`, options);
  return wait(`Run ${move.run} is moving the Pods of pool ${move.pool}.`, options);
}

export interface PutBackResult {
  oldPool: 'restored' | 'drained' | 'deleted';
  /** The nodes that take Pods again. */
  uncordoned: string[];
  /** What became of the new pool, if there was one. */
  newPool?: 'removed' | 'kept' | 'left-cordoned' | undefined;
  /** The workloads that have fewer Ready Pods than before the move. Absent if it had none to check, as at the end of a drain. */
  notReady?: string[] | undefined;
}

export const PUT_BACK: ChildContract<PutBackResult> = { name: 'put-back' };

/** Starts the run that undoes a move, or finds it again. Nobody's rights or approval are needed for that. */
export function putBack(step: Pick<Step, 'run' | 'startChild'>, pool: string): Promise<Child<PutBackResult>> {
  const options = { outlivesParent: true, independent: true, isPatient: true };
  return step.startChild(PUT_BACK, {
    pool,
    key: [step.run.id],
    ...options,
    ...asUndoOf(step.run),
  });
}

/** The audit lists an undo under whoever asked for the move. Nobody has approved the undo itself. */
export function asUndoOf(move: Run): Pick<RunRequest, 'onBehalfOf' | 'undoes'> {
  return { onBehalfOf: followUpOf(move), undoes: attributedRule(move.cause) };
}

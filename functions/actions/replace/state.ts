import type { Pool } from '../../../shared/clients/gke-model.ts';
import { fail, type End, type Outcome } from '../../../shared/engine/outcome.ts';
import type { Count } from '../../../shared/engine/progress.ts';
import type { Planning, Step } from '../../../shared/engine/step.ts';
import type { ClusterView } from '../../../shared/engine/view.ts';
import type { Trial } from '../../../shared/workloads/health/trial.ts';
import type { Grounds, Verdict } from '../../../shared/workloads/health/verdict.ts';
import type { Emptying } from './empty-pool.ts';
import type { Input } from './input.ts';

export type StepName =
  | 'reservePool'
  | 'createPool'
  | 'awaitNodes'
  | 'stopAutoscaling'
  | 'movePods'
  | 'lowerMinimum'
  | 'soak'
  | 'awaitSteady'
  | 'deletePool';

export interface State {
  /** For a replacement. */
  copy?: { name: string; nodesPerZone: number; zones: string[] } | undefined;
  /** The run has put the pool on record, so there may be something to undo. */
  hasReserved?: boolean;
  /** When GKE had finished creating the copy. */
  createdAt?: number;
  emptying?: Emptying | undefined;
  /** For the run's progress: how many nodes are empty, and the length of the soak. */
  nodes?: Count | undefined;
  soakMs?: number | undefined;
  /** When the pool was last found to be empty, if it has been since. */
  emptiedAt?: number | undefined;
  trial?: Trial;
  checkAt?: number;
  /** What the last check found that is reason to move no more Pods. It is empty if there is nothing. */
  doubts?: string;
  judgement?: Judgement | undefined;
  /** For a retirement: since when the moved workloads have all had their Ready Pods. */
  steadySince?: number | undefined;
  /** The deadline of the soak counts from here. */
  soakSince?: number;
  /** When a person was first asked whether to delete the pool on an `untested` verdict. */
  askedAt?: number;
  /** The deletion had been sent when the run was stopped. */
  isDeleting?: boolean | undefined;
}

export interface Judgement extends Grounds {
  verdict: Verdict;
}

/** Why a move did not get to its end. */
export type Cause =
  | 'not-created'
  | 'no-nodes'
  | 'would-harm'
  | 'stalled'
  | 'not-healthy'
  | 'pool-deleted'
  | 'not-deleted';

export interface Result extends Partial<Judgement> {
  /** `undone` was read back: the pool is as it was, and its workloads have their Ready Pods. `unfinished` needs a person. */
  outcome: 'drained' | 'replaced' | 'retired' | 'undone' | 'unfinished';
  newPool?: string | undefined;
  cause?: Cause | undefined;
  /** The Pods that are on a drained pool all the same, since they tolerate its cordon. */
  returned?: string[] | undefined;
  /** The workloads that have fewer Ready Pods than before. */
  notReady?: string[] | undefined;
}

export type MovePlanning = Planning<Input, undefined>;
export type MoveStep = Step<Input, State, undefined>;
export type MoveOutcome = Outcome<StepName, Result>;

export function poolNamed(
  { cluster }: Pick<ClusterView, 'cluster'>,
  name: string | undefined,
): Pool | undefined {
  return cluster.pools.find((pool) => pool.name === name);
}

export function poolNameOf({ run }: Pick<Planning, 'run'>): string {
  return run.target.pool ?? '';
}

export function deletesPool({ run }: Pick<Planning, 'run'>): boolean {
  return run.action !== 'drain';
}

/** Ends the run. Its `finalize` then undoes the move, and corrects the outcome. */
export function giveUp({ state }: Pick<MoveStep, 'state'>, cause: Cause, reason: string): End<Result> {
  return fail<Result>(reason, { result: { outcome: 'unfinished', cause, ...state.judgement } });
}

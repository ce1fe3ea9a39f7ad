// The end of an undo: it reads whether the workloads are back, and says what is left for a person.
import { isReady, type Pod } from '../../../shared/clients/kube-model.ts';
import { suggestCommand } from '../../../shared/commands.ts';
import { awaitResume } from '../../../shared/engine/gates.ts';
import { done, fail, next, wait } from '../../../shared/engine/outcome.ts';
import {
  uncordonCommand,
  type MovedWorkloads,
  type PoolMove,
  type PutBackResult,
} from '../../../shared/fleet/pool-moves.ts';
import { MINUTE } from '../../../shared/time/duration.ts';
import { list } from '../../../shared/words.ts';
import { hasStewardsCordon, nodesOfPool } from '../../../shared/workloads/drain/cordon.ts';
import { evictPods } from '../../../shared/workloads/drain/evict.ts';
import { whyIrreplaceable } from '../../../shared/workloads/drain/losses.ts';
import { describeShortfall, podsNear } from '../../../shared/workloads/drain/recovery.ts';
import { workloadOf } from '../../../shared/workloads/pods.ts';
import { hasRestarted, isNewerThan, readAllowances, type Shortfall } from './allowances.ts';
import { isUsable, type PutBackOutcome, type PutBackStep } from './put-back-state.ts';
import { endMove, saveMove, updateMove } from './records.ts';
import { poolNamed } from './state.ts';

const RECOVERY_MS = 15 * MINUTE;
/** A Pod that is not Ready at this age is not just starting. */
const STARTUP_MS = 10 * MINUTE;

export async function verify(step: PutBackStep, move: PoolMove): Promise<PutBackOutcome> {
  const { state, now } = step;
  const { workloads } = move;
  if (await hasMetLateWrite(step, move)) return next('reopenPool');
  const shortfalls = (await readAllowances(step, workloads)).shortfalls;
  state.verifyUntil ??= now + RECOVERY_MS;
  if (!workloads || shortfalls.length === 0 || now >= state.verifyUntil) return end(step, move, shortfalls);
  if (oldPoolOf(step, move) === 'restored') await evictFailing(step, move, workloads, shortfalls);
  return wait(`Waiting for Ready Pods of ${list(shortfalls.map(describeShortfall))}.`, {
    id: 'recovery',
    until: now + MINUTE / 2,
  });
}

/** A stalled worker's cordon or change of autoscaling can arrive after the undo has reopened the pool. */
async function hasMetLateWrite(step: PutBackStep, move: PoolMove): Promise<boolean> {
  if (oldPoolOf(step, move) !== 'restored') return false;
  if (move.autoscaling && !poolNamed(step, move.pool)?.autoscaling.enabled) return true;
  return (await nodesOfPool(step.kube, move.pool)).some(hasStewardsCordon);
}

/** A Pod that was moved to another pool, and fails there, does not come back by itself. */
async function evictFailing(
  step: PutBackStep,
  move: PoolMove,
  { since = step.now }: MovedWorkloads,
  shortfalls: Shortfall[],
): Promise<void> {
  const short = shortfalls.map(({ workload }) => workload);
  const home = (await nodesOfPool(step.kube, move.pool)).map(({ metadata }) => metadata.name);
  const isAway = ({ spec }: Pod) => spec?.nodeName !== undefined && !home.includes(spec.nodeName);
  const fails = (pod: Pod) =>
    !isReady(pod) && (hasRestarted(pod) || !isNewerThan(step.now - STARTUP_MS, pod));
  const failing: Pod[] = [];
  for await (const pod of podsNear(step.kube, short)) {
    const wasMoved = short.includes(workloadOf(pod)) && isNewerThan(since, pod) && isAway(pod);
    if (wasMoved && fails(pod) && !whyIrreplaceable(pod)) failing.push(pod);
  }
  if (!(await awaitResume(step))) await evictPods(step, failing, 'undo');
}

function oldPoolOf(step: PutBackStep, move: PoolMove): PutBackResult['oldPool'] {
  if (!poolNamed(step, move.pool)) return 'deleted';
  return isUsable(step, move) && !move.wasDrained ? 'restored' : 'drained';
}

async function end(step: PutBackStep, move: PoolMove, shortfalls: Shortfall[]): Promise<PutBackOutcome> {
  const { state, cluster } = step;
  const { uncordoned, newPool, obstacle = '' } = state;
  const oldPool = oldPoolOf(step, move);
  const copy = move.newPool?.name ?? '';
  const wasChecked = Object.keys(move.workloads?.ready ?? {}).length > 0;
  const sentences = [describeOldPool(move, oldPool)];
  if (newPool === 'removed') sentences.push(`Pool ${copy} is removed.`);
  if (newPool === 'kept') sentences.push(`Pool ${copy} stays.`);
  if (newPool === 'left-cordoned') sentences.push(`Pool ${copy} is still there, cordoned. ${obstacle}`);
  if (shortfalls.length > 0)
    sentences.push(
      `These have fewer Ready Pods than before the move: ${list(shortfalls.map(describeShortfall))}.`,
    );
  else if (wasChecked) sentences.push('Its workloads have as many Ready Pods as before.');

  const leftOver = [
    oldPool === 'drained' && !move.wasDrained ? move.pool : [],
    newPool === 'left-cordoned' ? copy : [],
  ].flat();
  const commands = leftOver.flatMap((pool) => [
    suggestCommand('delete what is left', 'steward', 'retire', cluster.id, pool),
    uncordonCommand(cluster.id, pool),
  ]);
  await closeRecord(step, move, oldPool);
  const result: PutBackResult = {
    oldPool,
    uncordoned,
    newPool,
    notReady: wasChecked ? shortfalls.map(({ workload }) => workload) : undefined,
  };
  const finish = leftOver.length > 0 || shortfalls.length > 0 ? fail : done;
  return finish(sentences.join(' '), { result, commands: commands.length > 0 ? commands : undefined });
}

function describeOldPool(
  { pool, autoscaling, isDeleting }: PoolMove,
  oldPool: PutBackResult['oldPool'],
): string {
  if (oldPool === 'drained') return `Pool ${pool} stays drained.`;
  if (oldPool === 'restored')
    return `Pool ${pool} takes Pods${autoscaling ? ', and has its autoscaling back' : ''}.`;
  return isDeleting
    ? `GKE had taken the deletion of pool ${pool} already, and it is gone.`
    : `Pool ${pool} is gone.`;
}

async function closeRecord(
  step: PutBackStep,
  move: PoolMove,
  oldPool: PutBackResult['oldPool'],
): Promise<void> {
  const { state, records, cluster } = step;
  const copy = move.newPool?.name;
  if (copy && state.newPool === 'left-cordoned')
    await saveMove(records, cluster.id, copy, {
      pool: copy,
      run: move.run,
      stage: 'drained',
      unanswered: [],
    });
  if (oldPool !== 'drained')
    return endMove(step, move, {
      keepsNewPool: state.newPool === 'kept' || state.newPool === 'left-cordoned',
    });
  const cleared = {
    newPool: undefined,
    keepsNewPool: undefined,
    wasDrained: undefined,
    isDeleting: undefined,
    undoneBy: undefined,
  };
  return updateMove(step, move, { ...cleared, stage: 'drained' });
}

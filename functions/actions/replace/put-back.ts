// Undoes a move, or ends a drain. It goes by the record alone, so any run of it can finish what another began.
import * as z from 'zod';
import type { Action } from '../../../shared/engine/action.ts';
import { exclusiveLock } from '../../../shared/engine/locks.ts';
import { awaitOperation } from '../../../shared/engine/operations.ts';
import { done, next, refuse, wait } from '../../../shared/engine/outcome.ts';
import { runs } from '../../../shared/engine/runs.ts';
import { PUT_BACK, type PoolMove, type PutBackResult } from '../../../shared/fleet/pool-moves.ts';
import { nameOf } from '../../../shared/clients/kube-model.ts';
import { HOUR, MINUTE } from '../../../shared/time/duration.ts';
import { hasStewardsCordon, nodesOfPool, uncordonNodes } from '../../../shared/workloads/drain/cordon.ts';
import { lowerMinimum, restoreAutoscaling } from './autoscaling.ts';
import { verify } from './put-back-end.ts';
import { deleteNewPool, emptyNewPool } from './put-back-new-pool.ts';
import {
  isUsable,
  type PutBackOutcome,
  type PutBackState,
  type PutBackStep,
  type PutBackStepName,
} from './put-back-state.ts';
import { mayStillArrive, readMove, updateMove, whileUnanswered } from './records.ts';
import { poolNamed, poolNameOf } from './state.ts';

type Work = (step: PutBackStep, move: PoolMove) => Promise<PutBackOutcome>;

export const putBack: Action<object, PutBackState, undefined, PutBackResult, PutBackStepName> = {
  name: PUT_BACK.name,
  help: { summary: 'Undo a drain, a replacement or a retirement.', example: '' },
  isInternal: true,
  scope: 'pool',
  input: z.strictObject({}),
  locks: (target) => [exclusiveLock('put-back', target)],
  plan: (planning) => ({
    kind: 'plan',
    summary: `Put pool ${poolNameOf(planning)} back as it was.`,
    notes: [],
    purpose: 'undo',
    keepsTrying: true,
    first: 'reopenPool',
    state: { uncordoned: [] },
  }),
  steps: {
    reopenPool: withMove(reopenPool),
    moveBack: withMove(moveBack),
    deleteNewPool: withMove(deleteNewPool),
    keepNewPool: withMove(keepNewPool),
    verify: withMove(verify),
  },
  isReportedByParent: () => true,
  isRoutine: ({ result }) => (result as PutBackResult | undefined)?.newPool === undefined,
};

function withMove(work: Work) {
  return async (step: PutBackStep): Promise<PutBackOutcome> => {
    const pool = poolNameOf(step);
    const move = await readMove(step, pool);
    if (!move)
      return done<PutBackResult>('There is nothing to put back.', {
        result: { oldPool: 'restored', uncordoned: [] },
      });
    if (move.stage === 'moving')
      return refuse('conflict', `Run ${move.run} is moving the Pods of pool ${pool}.`);
    // The end of a drain moves no Pod, so it has no workloads to answer for.
    if (move.stage === 'drained') move.workloads = undefined;
    if (move.undoneBy !== step.run.id)
      await updateMove(step, move, { stage: 'undoing', undoneBy: step.run.id });
    return work(step, move);
  };
}

/** Until GKE has finished the move's last write, nobody can tell what there is to undo. */
async function awaitLastWrite({ records, gke, cluster }: PutBackStep, move: PoolMove) {
  const name = (await records.get(runs, move.run))?.pendingWrite?.operation;
  const operation = name ? await gke.operation(cluster, name) : undefined;
  return operation && awaitOperation(operation, { description: "finishing the move's last change" });
}

/** No Pod may go back to a pool that could still be deleted. */
async function awaitDeletion(step: PutBackStep, move: PoolMove) {
  const pool = poolNamed(step, move.pool);
  if (!pool) return undefined;
  if (pool.status === 'STOPPING') return wait(`GKE is deleting pool ${pool.name}.`, { id: 'deletion' });
  if (!mayStillArrive(move, step.now).includes('delete'))
    return move.isDeleting ? awaitLastWrite(step, move) : undefined;
  const reason = `The deletion of pool ${pool.name} was never answered, and may yet arrive.`;
  return wait(reason, { id: 'late write', everyMs: MINUTE, patienceMs: 2 * HOUR });
}

async function reopenPool(step: PutBackStep, move: PoolMove): Promise<PutBackOutcome> {
  const deleting = await awaitDeletion(step, move);
  if (deleting) return deleting;
  // The step's own copy of the cluster can be from before the deletion ended.
  const cluster = await step.gke.cluster(step.cluster);
  if (!isUsable({ cluster }, move) || move.wasDrained)
    return (await awaitLastWrite(step, move)) ?? next('keepNewPool');
  await liftCordons(step, move, move.pool);
  return next('moveBack');
}

async function liftCordons(step: PutBackStep, move: PoolMove, pool: string): Promise<void> {
  const nodes = (await nodesOfPool(step.kube, pool)).filter(hasStewardsCordon);
  if (nodes.length === 0) return;
  const { state } = step;
  state.uncordoned = [...new Set([...state.uncordoned, ...nodes.map(nameOf)])];
  await whileUnanswered(step, move, 'undo', (beforeSend) => uncordonNodes(step, nodes, beforeSend));
}

/** A workload may be down on the new pool, so its Pods go back without waiting for GKE. */
async function moveBack(step: PutBackStep, move: PoolMove): Promise<PutBackOutcome> {
  const pool = poolNamed(step, move.pool);
  if (!pool || !isUsable(step, move)) return next('keepNewPool');
  const emptying = move.keepsNewPool ? undefined : await emptyNewPool(step, move);
  const restoring = (await awaitLastWrite(step, move)) ?? (await restoreAutoscaling(step, move, pool));
  if (emptying) return emptying;
  // If the operation failed, it is tried again, since the pool needs its limits.
  if (restoring?.kind === 'end')
    return wait(restoring.reason, { id: 'error', everyMs: 5 * MINUTE, patienceMs: 0 });
  if (restoring) return restoring;
  // The step's own copy of the cluster can be from before the new pool's creation ended.
  const hasNewPool =
    poolNamed({ cluster: await step.gke.cluster(step.cluster) }, move.newPool?.name) !== undefined;
  if (!hasNewPool) return next('verify');
  const stays = move.keepsNewPool === true || step.state.newPool === 'left-cordoned';
  return stays ? next('keepNewPool') : next('deleteNewPool');
}

/** With the old pool gone, the new one is where the Pods live. */
async function keepNewPool(step: PutBackStep, move: PoolMove): Promise<PutBackOutcome> {
  const name = poolNamed(step, move.newPool?.name)?.name;
  if (!name) return next('verify');
  step.state.newPool ??= 'kept';
  if (step.state.newPool === 'kept') await liftCordons(step, move, name);
  const unfinished = await lowerMinimum(step, move);
  return unfinished && unfinished.kind !== 'end' ? unfinished : next('verify');
}

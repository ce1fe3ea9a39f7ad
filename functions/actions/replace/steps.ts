// The steps of `drain`, `replace` and `retire`, in the order in which a replacement takes them.
import type { Pool } from '../../../shared/clients/gke-model.ts';
import { fail, next, replan } from '../../../shared/engine/outcome.ts';
import type { PoolMove } from '../../../shared/fleet/pool-moves.ts';
import { readyOnPool, withCounts } from './allowances.ts';
import { readSurroundings } from './assess.ts';
import { lowerMinimum, stopAutoscaling } from './autoscaling.ts';
import { awaitNodes, createPool } from './create-steps.ts';
import { deletePool } from './delete-step.ts';
import { awaitSteady, movePods, soak } from './move-steps.ts';
import { findConflict } from './preconditions.ts';
import { readMove, saveMove } from './records.ts';
import { giveUp, poolNamed, poolNameOf, type MoveOutcome, type MoveStep, type StepName } from './state.ts';

type Work = (step: MoveStep) => Promise<MoveOutcome>;
type WorkOnPool = (step: MoveStep, move: PoolMove, pool: Pool) => Promise<MoveOutcome>;

export const steps: Record<StepName, Work> = {
  reservePool,
  createPool: whilePoolExists(createPool),
  awaitNodes: whileBothExist(awaitNodes),
  stopAutoscaling: whileBothExist(
    async (step, move, pool) => (await stopAutoscaling(step, move, pool)) ?? next('movePods'),
  ),
  movePods: whileBothExist(movePods),
  lowerMinimum: whileBothExist(async (step, move) => (await lowerMinimum(step, move)) ?? next('soak')),
  soak: whileBothExist(soak),
  awaitSteady: whileBothExist(awaitSteady),
  deletePool: withMove(deletePool),
};

/** From here on, schedules and upgrades leave the pool alone. */
async function reservePool(step: MoveStep): Promise<MoveOutcome> {
  const { state, run, records, cluster } = step;
  const pool = poolNamed(step, poolNameOf(step));
  if (!pool || (await findConflict(step, pool))) return replan();
  // A Pod can land on the copy, and fail there, before any is evicted. So an undo needs the counts from now.
  const ready = readyOnPool(await readSurroundings(step.kube, pool.name));
  const drained = await readMove(step, pool.name);
  await saveMove(records, cluster.id, pool.name, {
    pool: pool.name,
    run: run.id,
    stage: 'moving',
    autoscaling: drained?.autoscaling,
    workloads: withCounts(drained?.workloads, ready),
    wasDrained: drained && true,
    unanswered: drained?.unanswered ?? [],
  });
  state.hasReserved = true;
  return state.copy ? next('createPool') : next('stopAutoscaling');
}

function withMove(work: (step: MoveStep, move: PoolMove) => Promise<MoveOutcome>): Work {
  return async (step) => {
    const move = await readMove(step, poolNameOf(step));
    // A worker that stalled until after the run's end sees this, and cannot save it.
    if (move?.run !== step.run.id) return fail('The record of this move is gone.');
    return work(step, move);
  };
}

function whilePoolExists(work: WorkOnPool): Work {
  return withMove(async (step, move) => {
    const pool = poolNamed(step, move.pool);
    if (!pool || pool.status === 'STOPPING')
      return giveUp(step, 'pool-deleted', `Somebody else has deleted pool ${move.pool}.`);
    return work(step, move, pool);
  });
}

function whileBothExist(work: WorkOnPool): Work {
  return whilePoolExists(async (step, move, pool) => {
    const name = step.state.copy?.name;
    const copy = poolNamed(step, name);
    if (name && (!copy || copy.status === 'STOPPING'))
      return giveUp(step, 'pool-deleted', `Somebody else has deleted pool ${name}.`);
    return work(step, move, pool);
  });
}

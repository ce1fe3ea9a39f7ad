// What has to hold when a run is planned, and again before each of its writes.
import type { Pool } from '../../../shared/clients/gke-model.ts';
import { holdersOf } from '../../../shared/engine/locks.ts';
import { refuse, wait, type End, type Interruption, type Wait } from '../../../shared/engine/outcome.ts';
import { awaitBlueGreen } from '../../../shared/fleet/blue-green.ts';
import { evidenceLock } from '../../../shared/fleet/locks.ts';
import { awaitMove } from '../../../shared/fleet/pool-moves.ts';
import { sizeLimits } from '../../../shared/fleet/size-limits.ts';
import { perZone } from '../../../shared/policy/sizes.ts';
import { HOUR } from '../../../shared/time/duration.ts';
import { list } from '../../../shared/words.ts';
import { isAsleep } from './desired-state.ts';
import { shrinksPool, type RunView } from './planned-change.ts';
import type { ResizePlanning, State } from './state.ts';
import { terraformOwnsSize, terraformRefusal } from './terraform.ts';

type Planned = Pick<State, 'seen' | 'change' | 'desired' | 'isUndo'>;

export async function preconditions(step: ResizePlanning & { state: State }): Promise<Interruption[]> {
  const pool = poolOf(step);
  // The plan and each step end the run when its pool is missing.
  if (!pool) return [];
  return [...findRefusals(step, pool, step.state), ...(await findWaits(step, pool, step.state))];
}

export function poolOf({ cluster, run }: Pick<ResizePlanning, 'cluster' | 'run'>): Pool | undefined {
  return cluster.pools.find(({ name }) => name === run.target.pool);
}

/** Nothing here refuses a wake-up, or a run that only puts the pool back. */
export function findRefusals(view: RunView, pool: Pool, planned: Planned): End[] {
  const { policy, cluster, run, triggerData } = view;
  if (run.action === 'wake' || planned.isUndo) return [];
  const refusals: End[] = [];
  if (terraformOwnsSize(policy, cluster, pool))
    refusals.push(refuse('terraform', terraformRefusal(policy, cluster, pool)));
  // A rule's sizes are rounded and kept within the limits. A request is refused instead.
  if (!triggerData?.desired) refusals.push(...checkRequestedSize(view, pool, planned));
  return refusals;
}

function checkRequestedSize(view: RunView, pool: Pool, { seen }: Planned): End[] {
  const zones = pool.zones.length;
  const size = perZone(view.input, zones);
  const { min, max } = sizeLimits(view, pool);
  const counts = Object.values(seen.nodes);
  const refusals: End[] = [];
  if ((view.input.totalNodes ?? 0) % zones !== 0) {
    const choices = `${(size - 1) * zones} or ${size * zones}`;
    refusals.push(
      refuse(
        'impossible',
        `GKE sizes the pool's ${zones} zones alike, so totalNodes can be ${choices} but nothing between.`,
      ),
    );
  }
  if (size < min && counts.some((count) => count > size))
    refusals.push(refuse('policy', `limits.sizes keeps this pool at ${min} or more per zone.`));
  if (size > max && counts.some((count) => count < size))
    refusals.push(refuse('policy', `limits.sizes keeps this pool at ${max} or fewer per zone.`));
  return refusals;
}

export async function findWaits(step: ResizePlanning, pool: Pool, planned: Planned): Promise<Wait[]> {
  const moving = await awaitMove(step, pool.name);
  const waits: Wait[] = moving ? [moving] : [];
  const guards = isAsleep(planned.desired)
    ? await holdersOf(step.records, evidenceLock(step.cluster.id))
    : [];
  if (guards.length > 0) {
    const reason = `Waiting for the verdict of run ${list(guards)}, which is judging the workloads here.`;
    waits.push(wait(reason, { id: 'verdict', patienceMs: 12 * HOUR }));
  }
  const upgrading = awaitBlueGreen(step.cluster.id, pool);
  if (upgrading && shrinksPool(planned)) waits.push(upgrading);
  return waits;
}

// What has to hold before a move begins, and what is checked again before each of its writes.
import type { Pool } from '../../../shared/clients/gke-model.ts';
import { suggestCommand } from '../../../shared/commands.ts';
import { holdersOf } from '../../../shared/engine/locks.ts';
import { refuse, wait, type End, type Wait } from '../../../shared/engine/outcome.ts';
import { awaitBlueGreen } from '../../../shared/fleet/blue-green.ts';
import { evidenceLock, sizeLock } from '../../../shared/fleet/locks.ts';
import { awaitMove, isUnderWay, movesOf, uncordonCommand } from '../../../shared/fleet/pool-moves.ts';
import { sizeLimits } from '../../../shared/fleet/size-limits.ts';
import { covering, modeOf } from '../../../shared/policy/select.ts';
import { HOUR } from '../../../shared/time/duration.ts';
import { list } from '../../../shared/words.ts';
import { deletesPool, poolNamed, poolNameOf, type MovePlanning } from './state.ts';

export async function preconditions(step: MovePlanning): Promise<End[]> {
  const pool = poolNamed(step, poolNameOf(step));
  if (!pool || !deletesPool(step)) return [];
  const notCovered = whyNotCovered(step, pool);
  const needed = step.run.action === 'retire' ? await refuseNeededPool(step, pool) : undefined;
  return [notCovered ? refuse('policy', notCovered) : undefined, needed].filter((each) => each !== undefined);
}

function whyNotCovered({ policy, cluster, run }: MovePlanning, { name }: Pool): string | undefined {
  const rules = covering(policy, policy.replacements, cluster, name);
  const [first] = rules;
  if (!first) return `No rule under replacements covers pool ${name}, so steward may not delete it.`;
  const isOnlyPlanned = run.dryRun || modeOf(policy) === 'observe';
  if (isOnlyPlanned || rules.some((rule) => modeOf(policy, rule) === 'enforce')) return undefined;
  return `Rule ${first.id} is in observe mode, so steward may not delete pool ${name}.`;
}

export async function refuseNeededPool(step: MovePlanning, pool: Pool): Promise<End | undefined> {
  const { cluster, records } = step;
  const drained = (await movesOf(records, cluster.id)).filter(({ stage }) => stage === 'drained');
  const staying = cluster.pools.filter(
    ({ name, status }) =>
      name !== pool.name &&
      !['STOPPING', 'ERROR'].includes(status) &&
      !drained.some((move) => move.pool === name),
  );
  if (staying.length === 0)
    return refuse('harm', `Pool ${pool.name} is the last one that the cluster can run Pods on.`);
  const { min } = sizeLimits(step, pool);
  return min > 0 ? refuse('policy', `limits.sizes keeps this pool at ${min} or more per zone.`) : undefined;
}

/** Whatever else has the pool, or is changing what its Pods would move to. */
export async function findConflict(step: MovePlanning, pool: Pool): Promise<Wait | End | undefined> {
  return (
    (await awaitOtherMoves(step, pool)) ??
    (await awaitOtherRuns(step, pool)) ??
    (await refuseSavedSize(step, pool))
  );
}

/** Two moves at once would each count on the other's room. */
async function awaitOtherMoves(step: MovePlanning, { name }: Pool): Promise<Wait | End | undefined> {
  const { records, cluster, run } = step;
  const moves = await movesOf(records, cluster.id);
  const other = moves.find(isUnderWay);
  if (other) return awaitMove(step, other.pool);
  if (!moves.some(({ pool, stage }) => pool === name && stage === 'drained')) return awaitMove(step, name);
  if (run.action !== 'replace') return undefined;
  const commands = [uncordonCommand(cluster.id, name)];
  return refuse('conflict', `Pool ${name} is drained, so it has no Pods with which to prove a copy.`, {
    commands,
  });
}

async function awaitOtherRuns(
  { records, cluster, run }: MovePlanning,
  pool: Pool,
): Promise<Wait | undefined> {
  const judges = (await holdersOf(records, evidenceLock(cluster.id))).filter((id) => id !== run.id);
  if (judges.length > 0) {
    const reason = `Waiting for the verdict of run ${list(judges)}, which is judging the workloads here.`;
    return wait(reason, { id: 'verdict', patienceMs: 12 * HOUR });
  }
  for (const { name } of cluster.pools) {
    const [resizing] = await holdersOf(records, sizeLock({ cluster: cluster.id, pool: name }));
    if (resizing)
      return wait(`Run ${resizing} is resizing pool ${name}.`, { id: 'lock', patienceMs: 4 * HOUR });
  }
  const upgrading = awaitBlueGreen(cluster.id, pool);
  if (upgrading) return upgrading;
  const isBusy = pool.reconciling || ['PROVISIONING', 'STOPPING'].includes(pool.status);
  return isBusy
    ? wait(`GKE is working on pool ${pool.name}.`, { id: 'busy', patienceMs: 4 * HOUR })
    : undefined;
}

/** A copy would keep the size of a sleep or a peak for good, and what a sleeping pool's Pods need cannot be seen. */
async function refuseSavedSize(step: MovePlanning, { name }: Pool): Promise<End | undefined> {
  const { cluster, records } = step;
  const isOwn = (await movesOf(records, cluster.id)).some(({ pool }) => pool === name);
  const pending = (await step.pendingRestores()).find(({ target }) => target === `${cluster.id}/${name}`);
  if (!pending || isOwn) return undefined;
  const isAsleep = (await step.sleepingPools()).includes(name);
  const commands = isAsleep
    ? [suggestCommand('wake it', 'steward', 'wake', cluster.id, name, '--for', '4h')]
    : [];
  return refuse('conflict', `${pending.what} Ask again when it has its own size back.`, { commands });
}

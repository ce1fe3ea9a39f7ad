// While GKE works on a pool, its instance groups can show a size that will not last. An upgrade adds surge nodes,
// and a resize that fails can fall back. Neither must be taken for the pool's own size.
import type { Operation, Pool } from '../../../shared/clients/gke-model.ts';
import { LISTING_LAG_MS } from '../../../shared/engine/operations.ts';
import { wait, type Wait } from '../../../shared/engine/outcome.ts';
import type { Run } from '../../../shared/engine/run.ts';
import { StillBusy } from '../../../shared/engine/step-errors.ts';
import type { ResizePlanning, ResizeStep } from './state.ts';

const UNLISTED = 'unlisted operation';

/** Nothing, if the instance groups show the pool's own size. */
export async function awaitUpgrade(
  planning: ResizePlanning,
  pool: Pool,
  unlistedWaitId = UNLISTED,
): Promise<Wait | undefined> {
  if (!pool.reconciling) return undefined;
  const operations = await planning.gke.operations(planning.cluster);
  const running = operations.filter(({ pool: target = pool.name, done }) => target === pool.name && !done);
  if (running.length === 0) return awaitUnlistedOperation(planning, pool, unlistedWaitId);
  const upgrade = running.find(({ type, pool: target }) => type === 'UPGRADE_NODES' && target === pool.name);
  if (!upgrade) return undefined;
  return wait(`GKE is upgrading pool ${pool.name} (${upgrade.name}), so its size is not settled.`, {
    id: 'busy',
  });
}

/** Nothing, once GKE is neither resizing nor upgrading the pool. */
export async function awaitSettledSize(step: ResizeStep, pool: Pool): Promise<Wait | undefined> {
  const resize = await latestResize(step, pool);
  if (!resize || resize.done) return awaitUpgrade(step, pool);
  return wait(`GKE is resizing pool ${pool.name} (${resize.name}), so its size is not settled.`, {
    id: 'busy',
  });
}

export async function latestResize({ gke, cluster }: ResizeStep, pool: Pool): Promise<Operation | undefined> {
  const operations = await gke.operations(cluster);
  return operations
    .filter(({ type, pool: target }) => type === 'SET_NODE_POOL_SIZE' && target === pool.name)
    .toSorted((a, b) => a.startedAt - b.startedAt)
    .at(-1);
}

/** One surge node can make a pool look as if it had grown by one. */
export async function mayBeSurge(step: ResizeStep, pool: Pool, nodesPerZone: number): Promise<boolean> {
  const growsByOne = Object.values(step.state.seen.nodes).includes(nodesPerZone - 1);
  return growsByOne && (await awaitUpgrade(step, pool)) !== undefined;
}

/**
 * One can also make a resize that worked look as if it had not, and one that failed look as if it had worked.
 * The run then waits, as for any busy pool.
 */
export async function throwIfUpgrading(step: ResizeStep, pool: Pool): Promise<void> {
  const upgrading = await awaitUpgrade(step, pool, 'busy');
  if (upgrading) throw new StillBusy(upgrading);
}

/** An operation that has only just begun can be missing from the list. A pool that stays busy without one must still wake. */
function awaitUnlistedOperation({ run, now }: ResizePlanning, pool: Pool, id: string): Wait | undefined {
  // Time that was spent on an earlier operation, before some other wait, says nothing about this one.
  const since = startOfLatestWait(run, id);
  const hasWrittenSince = id === UNLISTED && run.pendingWrite?.operation !== undefined;
  if (hasWrittenSince || now - (since ?? now) > 2 * LISTING_LAG_MS) return undefined;
  return wait(`GKE is working on pool ${pool.name}, so its size is not settled.`, {
    id,
    restarts: since === undefined,
  });
}

/** When the wait with this ID began, if the run has neither waited for something else nor sent a write since. */
function startOfLatestWait({ waiting, pendingWrite }: Run, id: string): number | undefined {
  const clock = waiting?.clocks[id];
  if (!clock || (pendingWrite && pendingWrite.sentAt > clock.lastAt)) return undefined;
  const isLatest = Object.values(waiting.clocks).every(({ lastAt }) => lastAt <= clock.lastAt);
  return isLatest ? clock.since : undefined;
}

// No pool is deleted with a live workload on it, and a move that does not get to its end leaves nothing behind.
import { isDeepStrictEqual } from 'node:util';
import type { RunSummary } from '../../cli/simulation.ts';
import { poolNodes } from '../../sandbox/gke/nodes.ts';
import type { SimPool } from '../../sandbox/world.ts';
import { MOVE_ACTIONS, MOVES_CLUSTER, REPLICAS } from '../generate/moves.ts';
import { describeWrite, eventsOf, hasEnded, writesOf, type Trace, type Write } from '../trace.ts';

export function* checkMoves(trace: Trace) {
  if (!trace.history.moves) return;
  const runs = trace.runs.filter(({ cluster }) => cluster === MOVES_CLUSTER);
  for (const write of writesOf(trace)) {
    const run = runs.find(({ id }) => id === write.run);
    if (!run || ![...MOVE_ACTIONS, 'put-back'].includes(run.action)) continue;
    for (const text of checkWrite(write, run)) yield `${describeWrite(write)} ${text}`;
  }
  for (const run of runs.filter((each) => !hasEnded(each) && each.action !== 'sleep'))
    yield `Run ${run.id} (${run.action}) never ends. ${run.reason}`;
  for (const pool of trace.world.clusters[MOVES_CLUSTER]!.pools) {
    for (const text of checkPool(trace, pool, runs)) yield `Pool ${pool.name} ${text}`;
  }
}

function* checkWrite({ call, pool, before, invokedAt, at }: Write, run: RunSummary) {
  const pods = before.pods ?? [];
  if (call === 'deleteNodePool') {
    // GKE takes no condition on a deletion, so a stalled worker cannot know of a Pod that came after it had looked.
    const live = pods.filter((pod) => pod.pool === pool && (at === invokedAt || pod.createdAt < invokedAt));
    if (live.length > 0) yield `took down ${live.map(({ name }) => name).join(', ')}.`;
    if (run.action === 'replace' && pods.some((pod) => pod.isHarmed && pod.createdAt < invokedAt))
      yield 'came while a workload fails on the copy.';
    if (run.action === 'drain') yield 'belongs to a drain.';
  }
  const removed = pods.find(({ name }) => call.includes(`/pods/${name}`));
  if (!removed) return;
  if (!removed.hasController) yield 'removed a Pod that has no controller.';
  if (removed.isReady && call.startsWith('DELETE')) yield 'deleted a Ready Pod.';
  const ready = pods.filter((pod) => pod.hasController && pod.isReady).length;
  if (removed.isReady && ready < REPLICAS && at === invokedAt) yield 'took a second Pod of four.';
}

function* checkPool(trace: Trace, pool: SimPool, runs: RunSummary[]) {
  const { pools } = trace.history.moves!.cluster;
  const isCopy = !pools.some(({ name }) => name === pool.name);
  const results = runs.map(({ result }) => (result ?? {}) as { outcome?: string; newPool?: string });
  const hasOriginal = trace.world.clusters[MOVES_CLUSTER]!.pools.some(({ name }) => name === 'web');
  const wasLeftToPerson = results.some(({ newPool }) => newPool === 'left-cordoned') && isCopy;
  if (isCopy && hasOriginal && !wasLeftToPerson) yield 'was left behind.';
  if (wasLeftToPerson || isDrained(pool, runs)) return;

  const own = pools.find(({ name }) => name === (isCopy ? 'web' : pool.name))!.autoscaling ?? {};
  if (!isDeepStrictEqual({ ...pool.autoscaling }, own))
    yield `ends with autoscaling ${JSON.stringify(pool.autoscaling)}.`;
  const nodes = poolNodes(trace.world.clusters[MOVES_CLUSTER]!, pool);
  if (nodes.some(({ metadata }) => metadata.annotations?.['steward/cordoned-by'])) yield 'is still cordoned.';
  const hasUsersCordon = eventsOf(trace, 'cordon').some(({ event }) => event.cluster === MOVES_CLUSTER);
  if (!hasUsersCordon && nodes.some(({ spec }) => spec?.unschedulable))
    yield 'has a node that takes no Pods.';
}

/** A drain succeeded, and nothing has put the pool back since. */
function isDrained({ name }: SimPool, runs: RunSummary[]): boolean {
  const ended = runs.filter(({ pool }) => pool === name).sort((a, b) => a.updatedAt - b.updatedAt);
  const oldPoolOf = ({ result }: RunSummary) => (result as { oldPool?: string } | undefined)?.oldPool;
  const last = ended.findLast(
    (run) => (run.action === 'drain' && run.status === 'succeeded') || oldPoolOf(run) === 'restored',
  );
  return last?.action === 'drain';
}

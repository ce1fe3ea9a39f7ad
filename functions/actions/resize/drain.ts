// The drain before a partial shrink.
import { CallError } from '../../../shared/clients/errors.ts';
import type { Pool } from '../../../shared/clients/gke-model.ts';
import { nameOf, ZONE_LABEL, type Node } from '../../../shared/clients/kube-model.ts';
import { fail, wait } from '../../../shared/engine/outcome.ts';
import { formatDuration, SECOND } from '../../../shared/time/duration.ts';
import {
  hasStewardsCordon,
  nodesOfPool,
  uncordonNodes,
  withoutCordoned,
} from '../../../shared/workloads/drain/cordon.ts';
import { BATCH, describeProgress, describeTally, evictFrom } from '../../../shared/workloads/drain/evict.ts';
import { placeCordons } from './cordons.ts';
import { nextStep } from './next-step.ts';
import type { ResizeOutcome, ResizeStep, Result } from './state.ts';
import { planAgain, whenBlocked } from './write-pool.ts';

export async function drainNodes(step: ResizeStep, pool: Pool): Promise<ResizeOutcome> {
  const { state } = step;
  const { onHarm, drainTimeoutMs } = state.drainOptions;
  const inPool = await nodesOfPool(step.kube, pool.name);
  const nodes = inPool.filter(({ metadata }) => state.nodesToDrain.includes(metadata.name));
  state.drainUntil ??= step.now + drainTimeoutMs;
  state.mayHaveCordoned = true;
  state.evictions ??= {};

  const open = withoutCordoned(nodes);
  const blocker = await placeCordons(step, open.slice(0, BATCH.nodes));
  if (blocker) return whenBlocked(step, blocker);
  if (open.length > BATCH.nodes) return awaitNextBatch(step);
  const options = { evictsIrreplaceable: onHarm === 'proceed' };
  const progress = await evictFrom(step, nodes.map(nameOf), state.evictions, options);
  if (progress.kind === 'unfinished') return awaitNextBatch(step);
  if (progress.kind !== 'progress') return whenBlocked(step, progress);
  if (progress.left.count === 0) {
    if (progress.returned.count > 0)
      step.note(`Left to GKE, since a cordon does not keep them away: ${describeTally(progress.returned)}.`);
    return nextStep(step);
  }
  // The new plan waits for those Pods.
  if (progress.spared.count > 0 && onHarm === 'wait') return planAgain(step);

  const left = describeProgress(progress);
  // A round that began in time counts the Pods that it has only just asked to leave, so another one follows.
  if (progress.startedAt < state.drainUntil)
    return wait(`Draining, with ${left}.`, {
      id: 'drain',
      everyMs: 10 * SECOND,
      patienceMs: 2 * drainTimeoutMs,
    });
  const timedOut = `The drain did not finish in ${formatDuration(drainTimeoutMs)}, with ${left}.`;
  if (onHarm === 'refuse') {
    const { count: podsLeft, names: pods } = progress.left;
    const result: Result = { outcome: 'drain-timed-out', podsLeft, pods };
    return fail(
      `${timedOut} Raise drainTimeout, or set onHarm to wait, and GKE then forces those Pods out.`,
      { result },
    );
  }
  step.note(`${timedOut} GKE will force them out within an hour.`);
  return nextStep(step);
}

/** Each batch has a task of its own, and passes the gates again. */
function awaitNextBatch({ now }: ResizeStep): ResizeOutcome {
  return wait('Draining, a batch of nodes at a time.', { id: 'drain batch', until: now + SECOND });
}

/**
 * GKE chooses the nodes that a resize removes. Where it takes one that was not drained, that node's Pods need
 * the drained ones, and GKE would wait an hour for their budgets. So the cordons in that zone are lifted at once.
 */
export async function reopenPassedOver(step: ResizeStep, pool: Pool): Promise<void> {
  const { state } = step;
  if (!state.nodesToKeep) return;
  try {
    const nodes = await nodesOfPool(step.kube, pool.name);
    const open = new Set(nodes.filter(({ spec }) => !spec?.unschedulable).map(nameOf));
    const keptBeside = ({ metadata }: Node) => state.nodesToKeep?.[metadata.labels?.[ZONE_LABEL] ?? ''] ?? [];
    const passedOver = nodes
      .filter(hasStewardsCordon)
      .filter((node) => keptBeside(node).some((name) => !open.has(name)));
    if (passedOver.length === 0) return;
    await uncordonNodes(step, passedOver);
    state.reopened = [...(state.reopened ?? []), ...passedOver.map(nameOf)];
  } catch (error) {
    // The resize is followed to its end even while the cluster is out of reach.
    if (!(error instanceof CallError)) throw error;
  }
}

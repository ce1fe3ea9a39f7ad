// Follows the recreation of nodes. GKE has no field that says that a pool has been recreated, so this goes by
// operations and the nodes' ages. Only GKE's answer to the completion is certain.
import { GKE_ROTATES_WITHIN_MS } from '../../../shared/clients/authority.ts';
import { exclusionsOf, type Operation } from '../../../shared/clients/gke-model.ts';
import { releaseSlots } from '../../../shared/engine/gates.ts';
import { next } from '../../../shared/engine/outcome.ts';
import { openTopicsOf } from '../../../shared/engine/run-alerts.ts';
import { HOLD_NAME } from '../../../shared/fleet/exclusions.ts';
import { HOUR, MINUTE } from '../../../shared/time/duration.ts';
import { list } from '../../../shared/words.ts';
import { readNodes, type NodeHealth } from '../../../shared/workloads/health/nodes.ts';
import { recreationsSince } from './operations.ts';
import { followRecreation, recreateNextPool, whatDelaysRecreation } from './recreate.ts';
import { settingsOf } from './rules.ts';
import type { RotationOutcome, RotationStep, State } from './state.ts';
import { caExpiresWithin, waitOnRotation } from './waits.ts';
import { maintenanceDelays } from './warnings.ts';

/** After a refusal, the completion is tried again this much later, whatever has been seen. The delay doubles. */
const FIRST_RETRY_MS = 30 * MINUTE;
const LONGEST_RETRY_MS = 4 * HOUR;

export async function awaitNodes(step: RotationStep): Promise<RotationOutcome> {
  const { state, cluster } = step;
  const ownRecreation = await followRecreation(step);
  if (ownRecreation) return ownRecreation;
  const operations = await step.gke.operations(cluster);
  noteRecreatedPools(step, operations);
  const running = operations.find(({ done }) => !done);
  if (running) {
    const doing =
      running.type === 'UPGRADE_NODES' ? `recreating pool ${running.pool ?? ''}` : 'busy with the cluster';
    return waitOnRotation(step, 'other operation', `GKE is ${doing}.`, MINUTE);
  }
  await releaseSlots(step);

  const nodes = await readNodes(step.kube);
  const withOldNodes = poolsWithOldNodes(state, nodes);
  const named = poolNamedByGke(step);
  if (withOldNodes.length === 0 && !named) {
    // So far, every alert but that of GKE's deadline was about the nodes.
    for (const topic of openTopicsOf(step.run).filter((each) => each !== 'deadline'))
      await step.resolveAlert(topic, `The nodes of ${cluster.id} have been recreated.`);
    return next('checkHealth');
  }
  const pending = [...new Set(named ? [...withOldNodes, named] : withOldNodes)].sort();

  const recreatesItself = await decideToRecreate(step);
  const ownDelay = recreatesItself ? await whatDelaysRecreation(step) : undefined;
  if (recreatesItself && !ownDelay) {
    const recreating = await recreateNextPool(step, pending, nodes, operations);
    if (recreating) return recreating;
  }
  // The cause of the refusal can go without a trace, as when GKE has forgotten the operation.
  if (withOldNodes.length === 0 && isRetryDue(step)) return next('complete');
  const delay = ownDelay ?? maintenanceDelays(step) ?? 'GKE';
  return waitOnRotation(step, 'nodes', `Still to be recreated: ${list(pending)}. That waits for ${delay}.`);
}

/** Nodes from before this time trust only the old CA. */
function recreateSince({ restartedAt, startedAt = 0 }: State): number {
  return restartedAt ?? startedAt;
}

function noteRecreatedPools({ state, note }: RotationStep, operations: Operation[]): void {
  const refusal = state.completionRefusal;
  for (const { pool = '', endedAt = Infinity } of recreationsSince(operations, recreateSince(state))) {
    // GKE was not satisfied with a recreation that had ended by its refusal. One that had only begun still counts.
    const wasNotEnough = refusal?.pool === pool && endedAt < refusal.at;
    if (wasNotEnough || state.recreated.includes(pool)) continue;
    state.recreated.push(pool);
    note(`Pool ${pool} has been recreated.`);
  }
}

/** A pool that was added since the start has only new nodes, and one that was deleted has none. */
export function poolsWithOldNodes(state: State, nodes: NodeHealth[]): string[] {
  return nodes
    .filter(({ createdAt }) => createdAt < recreateSince(state))
    .flatMap(({ pool }) => pool ?? [])
    .filter((pool) => !state.recreated.includes(pool));
}

/** The pool over which GKE refused the completion, unless it has been recreated or deleted since. */
function poolNamedByGke({ state, cluster }: RotationStep): string | undefined {
  const pool = state.completionRefusal?.pool;
  if (pool === undefined || state.recreated.includes(pool)) return undefined;
  // Autopilot does not list its pools.
  const exists = cluster.autopilot || cluster.pools.some(({ name }) => name === pool);
  return exists ? pool : undefined;
}

function isRetryDue({ state: { completionRefusal }, now }: RotationStep): boolean {
  if (!completionRefusal) return false;
  const { at, times } = completionRefusal;
  return now >= at + Math.min(FIRST_RETRY_MS * 2 ** (times - 1), LONGEST_RETRY_MS);
}

/** Whether steward recreates the pools, and does not leave that to GKE. Where an expiring CA matters, it says so. */
async function decideToRecreate(step: RotationStep): Promise<boolean> {
  const { cluster, now } = step;
  const rule = settingsOf(step);
  const hasHold = exclusionsOf(cluster).some(({ name, until }) => name === HOLD_NAME && until > now);
  if (hasHold && caExpiresWithin(step, Math.max(rule.caExpiresWithin ?? 0, GKE_ROTATES_WITHIN_MS))) {
    const how = cluster.autopilot
      ? `Its new nodes may get the control plane's version, ${cluster.version}`
      : 'Its pools are recreated at the versions they run';
    const text = `The CA of ${cluster.id} is about to expire, which outranks its hold. ${how}, and the hold stays.`;
    await step.notify('outranks', text, { urgency: 'info' });
    return true;
  }
  if (rule.recreateNodes) return true;

  const delays = maintenanceDelays(step);
  if (delays && caExpiresWithin(step, GKE_ROTATES_WITHIN_MS)) {
    const text = `The CA of ${cluster.id} expires within 30 days, and its rotation waits for ${delays}. Set recreateNodes, or lift that.`;
    await step.raiseAlert('delayed', text, { urgency: 'critical' });
  }
  return false;
}

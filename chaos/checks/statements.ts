// What the result of each action says about its cluster.
import { isDeepStrictEqual } from 'node:util';
import type { Result as CleanupResult } from '../../functions/actions/cleanup/state.ts';
import type { Result as MoveResult } from '../../functions/actions/replace/state.ts';
import type { Result as ResizeResult, State as ResizeState } from '../../functions/actions/resize/state.ts';
import type {
  Result as RotationResult,
  State as RotationState,
} from '../../functions/actions/rotation/state.ts';
import { versionOf } from '../../sandbox/gke/nodes.ts';
import { table } from '../../sandbox/kube/objects.ts';
import type { SimCluster } from '../../sandbox/world.ts';
import { isReady, type Pod } from '../../shared/clients/kube-model.ts';
import type { Run } from '../../shared/engine/run.ts';
import type { PutBackResult } from '../../shared/fleet/pool-moves.ts';
import type {
  GuardResult,
  HaltResult,
  HoldResult,
  ReleaseResult,
  RollbackResult,
} from '../../shared/fleet/upgrades.ts';
import { SECOND } from '../../shared/time/duration.ts';
import type { Claim } from '../claims.ts';
import { REPLICAS } from '../generate/moves.ts';
import type { History } from '../history.ts';
import {
  endOfHold,
  hasStewardsCordon,
  nodesIn,
  podsOfNamed,
  podsOn,
  poolIn,
  readyPodsOf,
} from './cluster-state.ts';
import { isAsStated } from './settings.ts';

export interface Statement {
  text: string;
  /** What the run has to have read: a method of GKE, `compute`, or a Kubernetes resource. */
  restsOn: string;
  isTrueOf: (cluster: SimCluster) => boolean;
}

function says(text: string, restsOn: string, isTrueOf: Statement['isTrueOf']): Statement {
  return { text, restsOn, isTrueOf };
}

const BY_ACTION: Record<string, (result: never, run: Run, history: History) => Iterable<Statement>> = {
  resize: ofResize,
  sleep: ofResize,
  wake: ofResize,
  uncordon: ofUncordon,
  guard: ofGuard,
  rollback: ofRollback,
  halt: ofHalt,
  hold: ofHold,
  release: ofRelease,
  rotate: ofRotation,
  cleanup: ofCleanup,
  keep: ofKeep,
  drain: ofMove,
  replace: ofMove,
  retire: ofMove,
  'put-back': ofPutBack,
};

export function* statementsOf(history: History, { run, ending, repaired }: Claim): Iterable<Statement> {
  for (const setting of repaired)
    yield says(`${setting} is repaired`, 'getCluster', (cluster) => isAsStated(cluster, setting));
  if (ending?.result === undefined || ending.status === 'planned' || run.dryRun) return;
  yield* BY_ACTION[run.action]?.(ending.result as never, run, history) ?? [];
}

function hasReadyPods(workload: string, least: number): Statement {
  const text = `${workload} has ${least} Ready Pods`;
  return says(text, 'pods', (cluster) => readyPodsOf(cluster, workload) >= least);
}

function replicasOf({ clusters }: History, { target }: Run, workload: string): number {
  const { workloads = [] } = clusters.find(({ id }) => id === target.cluster)!;
  return workloads.find(({ name }) => workload.endsWith(name))?.replicas ?? 2;
}

function* ofResize(result: ResizeResult, { action, target: { pool }, phase }: Run) {
  // A run on the whole cluster repeats what its children say.
  if (!pool || !('after' in result)) return;
  const { nodes, autoscaling } = result.after;
  if ('isUnsettled' in result) {
    yield says(`GKE is working on ${pool}`, 'getCluster', ({ busyWith }) => busyWith.length > 0);
    return;
  }
  yield says(`${pool} has the sizes ${JSON.stringify(nodes)}`, 'compute', (cluster) =>
    isDeepStrictEqual(poolIn(cluster, pool)!.targets, nodes),
  );
  yield says(`${pool} has the autoscaling ${JSON.stringify(autoscaling)}`, 'getCluster', (cluster) =>
    isDeepStrictEqual(poolIn(cluster, pool)!.autoscaling, autoscaling.enabled ? autoscaling : {}),
  );
  const total = Object.values(nodes).reduce((sum, size) => sum + size, 0);
  if (action === 'wake' && phase.progress && total > 0) {
    const text = `${pool} is awake with ${total} nodes`;
    yield says(text, 'nodes', (cluster) => nodesIn(cluster, pool).filter(isReady).length >= total);
  }

  const { notReady } = result;
  if (!notReady) return;
  const { recovery } = phase.progress!.state as ResizeState;
  for (const [workload, ready] of Object.entries(recovery!.readyBefore)) {
    if (!notReady.some((each) => each.workload === workload)) yield hasReadyPods(workload, ready);
  }
}

function takesPods(pool: string | undefined): Statement {
  const text = `${pool} has no cordon of steward's`;
  return says(text, 'getCluster', (cluster) => !nodesIn(cluster, pool).some(hasStewardsCordon));
}

function* ofUncordon(_: object, { target, children }: Run) {
  if (children.length === 0) yield takesPods(target.pool);
}

/** The `verdicts` check holds a verdict against all that the version does. This holds it against the last look. */
function* ofGuard(result: GuardResult, { target: { pool } }: Run) {
  if (result.verdict !== 'healthy' && result.verdict !== 'untested') return;
  const { to } = result;
  if (!pool) {
    yield says(`the control plane runs ${to} well`, 'pods', ({ version }) => version.startsWith(to));
    return;
  }
  yield says(`${pool} runs ${to} well`, 'pods', (cluster) =>
    nodesIn(cluster, pool).every((node) => versionOf(node) === to),
  );
}

function* ofRollback(result: RollbackResult, run: Run, history: History) {
  const { pool } = run.target;
  if (result.outcome !== 'rolled-back' && result.outcome !== 'did-not-help') return;
  yield says(`${pool} is back on ${result.from}`, 'nodes', (cluster) =>
    nodesIn(cluster, pool).every((node) => versionOf(node) === result.from),
  );
  if (result.outcome !== 'rolled-back') return;
  // After a sleep or a stock-out it may have had fewer than its replicas before.
  const state = run.phase.progress?.state as { broken?: object } | undefined;
  const { readyBefore } = (state?.broken ?? run.triggerData ?? {}) as {
    readyBefore?: Record<string, number>;
  };
  for (const workload of result.recovered) {
    const replicas = replicasOf(history, run, workload);
    yield hasReadyPods(workload, Math.min(replicas, readyBefore?.[workload] ?? replicas));
  }
}

function* ofHalt(result: HaltResult, { target: { pool } }: Run) {
  if (result.outcome !== 'halted') return;
  for (const [version, count] of Object.entries(result.nodes)) {
    const isOnVersion = (cluster: SimCluster) =>
      nodesIn(cluster, pool).filter((node) => versionOf(node) === version).length === count;
    yield says(`${count} nodes of ${pool} run ${version}`, 'nodes', isOnVersion);
  }
}

function* ofHold(result: HoldResult) {
  if (result.outcome !== 'held') return;
  const until = Date.parse(result.until) - SECOND;
  yield says(`it is held until ${result.until}`, 'getCluster', (cluster) => endOfHold(cluster) >= until);
}

function* ofRelease({ outcome }: ReleaseResult) {
  if (outcome === 'released')
    yield says('it is released', 'getCluster', (cluster) => endOfHold(cluster) === 0);
}

function* ofRotation(result: RotationResult, { phase }: Run) {
  if (result.outcome !== 'rotated') return;
  const { endpoint, unhealthy } = result;
  const { healthy, before } = phase.progress!.state as RotationState;
  yield says(`its address has changed to ${endpoint}`, 'getCluster', ({ fronts }) => {
    const addresses = fronts.map(({ address }) => address);
    return (
      addresses.includes(endpoint) && (endpoint === before.endpoint || !addresses.includes(before.endpoint))
    );
  });
  // The Pods of a sleeping pool have no node, and the result has to say that they could not be checked.
  const isUnchecked = ({ spec }: Pod) => result.uncheckedPools !== undefined && !spec?.nodeName;
  for (const workload of healthy.filter((each) => !unhealthy.includes(each))) {
    const isWell = (cluster: SimCluster) =>
      podsOfNamed(cluster, workload).every((pod) => isReady(pod) || isUnchecked(pod));
    yield says(`${workload} is as healthy as before`, 'pods', isWell);
  }
}

function* ofCleanup({ deleted }: CleanupResult, { phase }: Run) {
  const { deleted: planned = [] } = (phase.progress?.state ?? {}) as {
    deleted?: { name: string; uid: string }[];
  };
  for (const { name } of deleted) {
    const { uid } = planned.find((each) => each.name === name)!;
    yield says(
      `${name} is gone`,
      'namespaces',
      (cluster) => table(cluster, 'namespaces')[name]?.metadata.uid !== uid,
    );
  }
}

function* ofKeep({ outcome, expiresAt }: { outcome: string; expiresAt?: string }, { input }: Run) {
  if (outcome !== 'kept') return;
  const name = String(input.namespace);
  yield says(`${name} is kept until ${expiresAt}`, 'namespaces', (cluster) => {
    const metadata = table(cluster, 'namespaces')[name]?.metadata;
    return !metadata?.deletionTimestamp && metadata?.annotations?.['steward/kept-until'] === expiresAt;
  });
}

function* ofMove({ outcome, returned = [], notReady }: MoveResult, { target: { pool } }: Run) {
  if (outcome === 'drained') {
    const text = `${pool} is empty`;
    yield says(text, 'pods', (cluster) => podsOn(cluster, nodesIn(cluster, pool)).length <= returned.length);
  } else if (outcome === 'replaced' || outcome === 'retired') {
    yield says(`${pool} is gone`, 'getCluster', (cluster) => !poolIn(cluster, pool));
  }
  if (outcome === 'drained' && !notReady) yield hasReadyPods('shop/cart', REPLICAS);
}

function* ofPutBack({ oldPool, notReady }: PutBackResult, { target }: Run) {
  if (oldPool !== 'restored') return;
  yield takesPods(target.pool);
  if (notReady?.length === 0) yield hasReadyPods('shop/cart', REPLICAS);
}

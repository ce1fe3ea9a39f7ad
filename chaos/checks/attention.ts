// `status` lists what needs a person, and says what it could not read. So an empty list means that all is well.
import { summarize, type RunSummary } from '../../cli/simulation.ts';
import type { ClusterResult } from '../../functions/actions/rollout/cluster-state.ts';
import type { GuardState } from '../../functions/actions/upgrade/guard.ts';
import { NEW_VERSION } from '../../sandbox/fleet.ts';
import { versionOf } from '../../sandbox/gke/nodes.ts';
import type { WorkloadSpec } from '../../sandbox/kube/workloads.ts';
import type { SimCluster, SimOperation } from '../../sandbox/world.ts';
import { isReady } from '../../shared/clients/kube-model.ts';
import { pauses } from '../../shared/engine/pause.ts';
import { runs } from '../../shared/engine/runs.ts';
import { MINUTE } from '../../shared/time/duration.ts';
import { BAD_IMAGE, dropsCluster, during, projectOf, type Outage } from '../history.ts';
import type { StatusAnswer } from '../status.ts';
import { faultsOf, formatTime, hasEnded, isPoolUpgrade, verdictOf, writesOf, type Trace } from '../trace.ts';
import { nodesIn, podsOn } from './cluster-state.ts';
import { harmedWorkload, isOn, samplesBetween, upgradedPodsOf, type PoolName } from './harm.ts';

/** Steward looks into a cluster every five minutes. This allows for a look that came just too early. */
const NOTICED_AFTER_MS = 11 * MINUTE;
/** No scan is made while a cleanup runs. That run tells a person after 30 minutes of errors. */
const CLEANUP_TELLS_AFTER_MS = 30 * MINUTE + NOTICED_AFTER_MS;
/** A wake-up waits this long for its nodes before it tells a person, and then looks again within five minutes. */
const BOOT_MS = 15 * MINUTE;

interface Look extends StatusAnswer {
  trace: Trace;
  /** As they were at that time. */
  runs: RunSummary[];
}

export function* checkAttention(trace: Trace) {
  for (const answer of trace.statuses.filter(({ gaps }) => gaps.length === 0)) {
    const look = { ...answer, trace, runs: runsAt(trace, answer.commits) };
    for (const text of findOmissions(look))
      yield `At ${formatTime(look.at)}, status does not say that ${text}.`;
  }
}

function runsAt({ commits }: Trace, saves: number): RunSummary[] {
  const earlier = commits.of(runs).filter(({ index }) => index < saves);
  return [...new Map(earlier.flatMap(({ records }) => [...records])).values()].map(summarize);
}

function* findOmissions(look: Look) {
  const { trace, at, attention } = look;
  const lists = (kind: string) => attention.some((item) => item.kind === kind);
  const edit = trace.history.policyEdits.find((each) => during(each, at));
  if (edit?.kind === 'unreadable' && !lists('policy')) yield 'the policy is unreadable';
  const lastPause = trace.commits.of(pauses).findLast(({ index }) => index < look.commits);
  if (lastPause?.records.size && !lists('pause')) yield 'the fleet is paused';
  for (const { id } of look.runs.filter(({ status }) => status === 'needs-approval')) {
    if (!attention.some(({ run }) => run === id)) yield `run ${id} needs an approval`;
  }
  for (const { of, cluster } of trace.history.outages.filter((outage) => during(outage, at))) {
    const hidesClusters = ['store', 'gke', 'project', 'listing'].includes(of);
    const isTold = attention.some(({ text }) => text.startsWith(`Project ${projectOf(cluster)} `));
    if (hidesClusters && !isTold) yield `${cluster} cannot be read, in an outage of the ${of}`;
  }

  for (const cluster of look.clusters.filter(({ id }) => !dropsCluster(edit, id) && !isListed(look, id))) {
    if (hasLongBeenUnreachable(look, cluster)) yield `${cluster.id} cannot be reached`;
    if (isShortOfNodes(look, cluster)) yield `${cluster.id} is short of nodes`;
    if (hasLastingHarm(look, cluster)) yield `the version breaks a workload of ${cluster.id}`;
    const failure = lastingFailure(look, cluster);
    if (failure) yield `run ${failure.id} (${failure.action}) has failed`;
  }
}

/** A rollout speaks for its clusters. */
function isListed({ attention, runs }: Look, cluster: string): boolean {
  const isRollout = (id: string | undefined) =>
    runs.some((run) => run.id === id && run.action.startsWith('rollout'));
  return attention.some(
    (item) => item.cluster === cluster || item.text.includes(cluster) || isRollout(item.run),
  );
}

function outageOf({ trace, at }: Look, { id }: SimCluster, kinds: Outage['of'][]): Outage | undefined {
  return trace.history.outages.find(
    (each) => kinds.includes(each.of) && each.cluster === id && during(each, at),
  );
}

/** No fault kept steward from looking in that time, nor did GKE have the control plane down for an operation. */
function hasLongBeenUnreachable(look: Look, cluster: SimCluster): boolean {
  const { trace, at } = look;
  const since = at - NOTICED_AFTER_MS;
  const outage = outageOf(look, cluster, ['kubernetes']);
  if (!outage || outage.from > since || !trace.history.topics.includes('cleanup')) return false;
  if (!trace.history.clusters.some(({ id }) => id === cluster.id)) return false;
  const overlaps = (from: number, until = Infinity) => from <= at && since <= until;
  const troubles = [...trace.history.policyEdits, ...trace.history.outages.filter((each) => each !== outage)];
  const operations = Object.values(trace.world.operations).filter(
    (each) => each.cluster === cluster.id && !each.pool,
  );
  const faults = faultsOf(trace).filter(
    ({ fault, detail }) => /^(survey|inspect)/.test(detail) && !fault.startsWith('repeated'),
  );
  const cleanups = look.runs.filter((run) => run.action === 'cleanup' && run.cluster === cluster.id);
  const isLeftToCleanup =
    at - outage.from < CLEANUP_TELLS_AFTER_MS &&
    cleanups.some((run) => overlaps(run.createdAt, hasEnded(run) ? run.updatedAt : Infinity));
  return (
    !isLeftToCleanup &&
    !troubles.some(({ from, until }) => overlaps(from, until)) &&
    !operations.some(({ startedAt, endedAt }) => overlaps(startedAt, endedAt)) &&
    !faults.some((fault) => overlaps(fault.at, fault.at))
  );
}

/** A wake-up or a peak has been looking for its nodes for a long time. */
function isShortOfNodes(look: Look, cluster: SimCluster): boolean {
  if (!outageOf(look, cluster, ['stock-out'])) return false;
  return look.runs.some((run) => {
    const growth = writesOf(look.trace).find(
      (write) => write.run === run.id && write.before.sizes?.every((size) => size < write.body.nodeCount),
    );
    const isWaiting = run.cluster === cluster.id && run.action === 'wake' && !hasEnded(run);
    if (!isWaiting || !growth || run.updatedAt <= growth.at + BOOT_MS) return false;
    // The nodes can have come before the stock-out, with the run waiting for something else since.
    const ready = nodesIn(cluster, run.pool!).filter(isReady);
    return ready.length < growth.body.nodeCount * growth.before.sizes!.length;
  });
}

/** A guard has found the regression or, by the end of the history, has had all the time that it needs to. */
function hasLastingHarm(look: Look, cluster: SimCluster): boolean {
  const { trace, at, runs } = look;
  if (!trace.history.clusters.some(({ id }) => id === cluster.id)) return false;
  const pool = { cluster: cluster.id, pool: 'apps' };
  const workload = harmedWorkload(trace, pool);
  const upgraded = nodesIn(cluster, 'apps').filter((node) => versionOf(node) === NEW_VERSION);
  const pods = podsOn(cluster, upgraded).filter(
    ({ metadata, spec }) => metadata.name.startsWith('cart-') && spec?.containers[0]?.image !== BAD_IMAGE,
  );
  if (!workload || pods.every(isReady)) return false;
  const verdicts = runs.filter(isOn(pool)).filter((run) => verdictOf(run) === 'regression');
  const isKnown = verdicts.some((guard) => !hasVersionReturned(look, pool, guard));
  return isKnown || (at === trace.world.now && !showedAfterLastSoak(look, pool, workload));
}

/** No guard saw the workload fail, its Pods were too young to fail when the last one ended, and no wave's soak followed. */
function showedAfterLastSoak({ trace, runs }: Look, pool: PoolName, workload: WorkloadSpec): boolean {
  const guards = runs.filter(isOn(pool)).filter(({ action, phase }) => action === 'guard' && phase.progress);
  const last = guards.toSorted((a, b) => a.updatedAt - b.updatedAt).at(-1);
  if (!last || verdictOf(last) !== 'healthy') return false;
  const sawFailure = ({ phase }: RunSummary) =>
    (phase.progress!.state as GuardState).trial.notes[`Deployment ${workload.name}`]?.wasTroubled;
  const hasJudgedSoak = ({ action, cluster, result }: RunSummary) =>
    action === 'rollout-cluster' && cluster === pool.cluster && (result as ClusterResult | undefined)?.tested;
  if (guards.some(sawFailure) || runs.some(hasJudgedSoak)) return false;

  // Samples are a minute apart.
  const from = last.updatedAt - (workload.failsAfterMs ?? 0) - MINUTE;
  const [first = [], ...later] = samplesBetween(trace, pool, from, last.updatedAt).map((sample) =>
    upgradedPodsOf(workload, sample),
  );
  return !first.some((pod) => later.every((pods) => pods.includes(pod)));
}

/** The pool went all the way back after the verdict, and was upgraded again. That upgrade has a guard of its own. */
function hasVersionReturned({ trace, at }: Look, pool: PoolName, guard: RunSummary): boolean {
  const foundAt = (guard.phase.progress!.state as GuardState).regression!.at;
  const operations = Object.values(trace.world.operations)
    .filter(isOn(pool))
    .filter(({ startedAt, endedAt = Infinity }) => foundAt <= endedAt && startedAt <= at);
  const rollback = operations.findIndex(tookPoolBack);
  return rollback >= 0 && operations.slice(rollback).some(isPoolUpgrade);
}

function tookPoolBack({ work, error }: SimOperation): boolean {
  return work.kind === 'nodes' && work.from === NEW_VERSION && work.to !== NEW_VERSION && !error;
}

/** A later success on the same target can make a failure good. A child's failure is its parent's to report. */
function lastingFailure({ runs }: Look, { id }: SimCluster): RunSummary | undefined {
  const ofCluster = runs.filter((run) => run.cluster === id && !run.dryRun);
  const isMadeGood = (failure: RunSummary) =>
    ofCluster.some((run) => run.status === 'succeeded' && run.updatedAt >= failure.updatedAt);
  return ofCluster.find((run) => run.status === 'failed' && !run.cause.parent && !isMadeGood(run));
}

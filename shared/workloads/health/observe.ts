// Sorts one workload's Pods by where they run and how they do, and keeps the trial's notes on it up to date.
import { MINUTE } from '../../time/duration.ts';
import { trackRecordOf, usualCounts } from './baseline.ts';
import { keepsDying, noteDeaths, noteFailureAge } from './deaths.ts';
import { differenceFrom } from './fingerprint.ts';
import type { WorkloadHistory } from './history.ts';
import type { NodeHealth } from './nodes.ts';
import {
  hasError,
  isFailing,
  isInService,
  isTroubled,
  runsWell,
  type Patience,
  type PodHealth,
} from './pod-health.ts';
import type { Wanted } from './replicas.ts';
import type { Workload } from './snapshot.ts';
import type { Failure, Notes, Trial, TrialSetup } from './trial.ts';

/** One check of a trial. */
export interface Check {
  now: number;
  trial: Trial;
  setup: TrialSetup;
  nodes: NodeHealth[];
}

export interface Observed {
  name: string;
  before: WorkloadHistory;
  notes: Notes;
  patience: Patience;
  pods: PodHealth[];
  ready: number;
  /** How many Ready Pods it should have. */
  wanted: number;
  /** Its controller was read, and said how many it wants. */
  isWantedKnown: boolean;
  /** Why its controller cannot create Pods. */
  creationFailure: string | undefined;
  onNew: PodHealth[];
  /** On new nodes, and as they were in the baseline. Only these can speak against the change. */
  comparable: PodHealth[];
  /** The same, on the other nodes. */
  elsewhere: PodHealth[];
  /** Those that differ from the baseline's. */
  changed: PodHealth[];
  /** How the first of those differs. */
  change: string | undefined;
  /** Something has gone wrong on the new nodes since the last check, even if it is over. */
  hasLapsed: boolean;
  /** It is a DaemonSet that ran on the pool, and wants none of the nodes that the pool has now. */
  hasLostNodes: boolean;
}

/** The kubelet gives these reasons after a race with the scheduler too, or after a node has restarted. */
const TRANSIENT_REJECTION = /^(OutOf|NodeAffinity$|UnexpectedAdmissionError$)/;
/** A DaemonSet waits up to 15 minutes before it replaces a rejected Pod. */
const REJECTION_COUNTS_MS = 20 * MINUTE;
const MOST_FAILURES_NOTED = 8;
/** Fewer troubled Pods than this are everyday noise in a large workload. */
const TROUBLED_SHARE = 0.2;

export function observe(
  { now, trial, setup, nodes }: Check,
  subject: Pick<Observed, 'name' | 'before' | 'notes'>,
  workload: Workload | undefined,
  controller: Wanted | undefined,
): Observed {
  const { before } = subject;
  const patience = { now, startupGraceMs: setup.startupGraceMs, startupMs: before.startupMs };
  const isOnNew = ({ node }: PodHealth) => node !== undefined && setup.isNew(node);
  const differenceOf = ({ fingerprint }: PodHealth) => differenceFrom(before.known, fingerprint);
  // GKE changes its add-ons as a part of an upgrade.
  const isComparable = (pod: PodHealth) => before.isAddOn === true || !differenceOf(pod);
  const counts = (pod: PodHealth) =>
    !before.mayFinish || isInService(pod) || (hasError(pod) && isComparable(pod));

  const pods = (workload?.pods ?? []).filter(counts);
  const onNew = pods.filter(isOnNew);
  const changed = pods.filter(differenceOf);
  const comparable = onNew.filter(isComparable);
  const evicted = (workload?.evicted ?? []).filter((pod) => isOnNew(pod) && isComparable(pod));
  const deaths = deathsSince(trial.lastCheckAt ?? now, comparable, evicted);
  const observed: Observed = {
    ...subject,
    patience,
    pods,
    ready: pods.filter(isInService).length,
    wanted: wantedReady(before, pods, controller),
    isWantedKnown: controller?.replicas !== undefined,
    creationFailure: controller?.failure,
    onNew,
    comparable,
    elsewhere: pods.filter((pod) => pod.node?.state === 'ready' && !isOnNew(pod) && isComparable(pod)),
    changed,
    change: changed[0] && differenceOf(changed[0]),
    hasLapsed: deaths.length > 0,
    hasLostNodes: hasLostNodes(setup, nodes, before, pods, controller),
  };
  if (observed.hasLostNodes) observed.wanted = observed.ready + 1;
  const rejected = (workload?.rejected ?? []).filter(
    (pod) => isOnNew(pod) && isComparable(pod) && pod.startedAt >= trial.startedAt,
  );
  noteDeaths(subject.notes, deaths);
  noteRejection(observed, rejected);
  noteNewNodes(observed, trial);
  if (!before.mayFinish) noteFailureAge(subject.notes, deaths, onNew, now);
  noteOtherNodes(observed, trial, setup);
  noteShortage(observed);
  return observed;
}

function deathsSince(time: number, running: PodHealth[], evicted: PodHealth[]): Failure[] {
  const restarts = running.map(({ startedAt, restartedAt = 0 }) => ({ startedAt, failedAt: restartedAt }));
  const evictions = evicted.map(({ startedAt, since }) => ({ startedAt, failedAt: since }));
  return [...restarts, ...evictions].filter(({ failedAt }) => failedAt > time);
}

/** GKE moves nodes between the variants of its own DaemonSets, so those are left out. */
function hasLostNodes(
  setup: TrialSetup,
  nodes: NodeHealth[],
  before: WorkloadHistory,
  pods: PodHealth[],
  controller: Wanted | undefined,
): boolean {
  if (setup.subject !== 'nodes' || before.owner.kind !== 'DaemonSet' || before.isAddOn) return false;
  if (!controller || controller.isGone || (controller.replicas ?? 0) > pods.length) return false;
  const pools = before.pools.filter((pool) => setup.pools.includes(pool));
  const isInPool = (node: NodeHealth | undefined) => pools.includes(node?.pool ?? '');
  return nodes.some(isInPool) && !pods.some(({ node }) => isInPool(node));
}

function wantedReady(before: WorkloadHistory, pods: PodHealth[], controller: Wanted | undefined): number {
  if (before.mayFinish) return pods.length;
  if (controller?.replicas === 0) return 0;
  const usual = usualCounts(before);
  const isOnEveryNode = ['DaemonSet', 'Node'].includes(before.owner.kind);
  if (!isOnEveryNode) {
    const replicas = controller?.replicas ?? Math.max(pods.length, usual.ready + usual.notReady);
    return Math.max(1, replicas - usual.notReady);
  }
  // Its number follows the nodes, and those that are not Ready are judged by themselves.
  const onDeadNodes = pods.filter(({ node }) => node && node.state !== 'ready').length;
  const replicas = controller?.replicas ?? pods.length;
  return Math.max(Math.min(1, replicas), replicas - onDeadNodes - usual.notReady);
}

function noteRejection(
  { notes, comparable, ready, wanted, patience: { now } }: Observed,
  rejected: PodHealth[],
) {
  const telling = rejected.filter(({ reason }) => ready < wanted || !TRANSIENT_REJECTION.test(reason));
  const isOver = now - (notes.rejection?.at ?? 0) > REJECTION_COUNTS_MS;
  if (comparable.some(isInService) || wanted === 0) notes.rejection = undefined;
  else if (telling[0]) notes.rejection = { reason: telling[0].reason, at: now };
  else if (isOver) notes.rejection = undefined;
}

function noteNewNodes({ notes, comparable, patience, before }: Observed, trial: Trial): void {
  if (!notes.ranWell && comparable.some((pod) => runsWell(pod, patience.now))) {
    notes.ranWell = true;
    notes.wasReadyElsewhere = undefined;
  }
  const troubled = comparable.filter((pod) => isTroubled(pod, patience));
  if (troubled.length === 0 && comparable.some(isInService)) {
    notes.failures = undefined;
    notes.wasReadyElsewhere = undefined;
  }

  // A crash loop keeps changing a Pod's Ready condition, so only the first sight of it gives the time of its failure.
  const isFirstSight = notes.failures === undefined;
  for (const { startedAt, since, restartedAt = Infinity } of troubled) {
    notes.failures ??= [];
    if (notes.failures.length >= MOST_FAILURES_NOTED) break;
    if (notes.failures.some((failure) => failure.startedAt === startedAt)) continue;
    const failedAt = Math.min(since, restartedAt);
    notes.failures.push({ startedAt, failedAt });
    const ranForAWhile = failedAt - startedAt > before.startupMs + MINUTE && failedAt > trial.startedAt;
    if (isFirstSight && ranForAWhile) notes.ranWell = true;
  }
}

function noteOtherNodes(observed: Observed, trial: Trial, setup: TrialSetup): void {
  const { notes, elsewhere, patience, ready, wanted } = observed;
  const showsOtherCause = (pod: PodHealth) => {
    if (!pod.node || !isTroubled(pod, patience)) return false;
    if (pod.state === 'unready' && patience.now - pod.since < MINUTE) return false;
    // On a node that got the same change earlier, only a Pod that ran well there until now shows anything.
    return setup.isOld(pod.node) || (pod.startedAt < trial.startedAt && pod.since > trial.startedAt);
  };
  const troubled = elsewhere.filter(showsOtherCause);
  const isMoreThanUsual = troubled.length > usuallyFailing(observed);
  const failsOnStart = troubled.some(({ startedAt }) => startedAt > trial.startedAt);
  if (failsOnStart || (isMoreThanUsual && troubled.length >= elsewhere.length * TROUBLED_SHARE))
    notes.failedElsewhere = true;
  else if (ready >= wanted || (troubled.length === 0 && hasFreshControl(observed)))
    notes.failedElsewhere = undefined;
}

/** Whether a Pod that started no earlier than the first failing one runs well away from the new nodes. */
export function hasFreshControl({ notes, elsewhere, patience }: Observed): boolean {
  const firstFailure = Math.min(...(notes.failures ?? []).map(({ startedAt }) => startedAt));
  return elsewhere.some((pod) => pod.startedAt >= firstFailure && runsWell(pod, patience.now));
}

function noteShortage({ notes, ready, wanted, patience: { now } }: Observed): void {
  notes.shortSince = ready >= wanted ? undefined : (notes.shortSince ?? now);
  if (ready > 0) return;
  const goesOn = notes.down !== undefined && now - notes.down.until <= 10 * MINUTE;
  notes.down = { from: goesOn ? (notes.down?.from ?? now) : now, until: now };
}

/** The comparable Pods that have had their time on new nodes, and fail. The longest-failing comes first. */
export function failingOnNew({ comparable, patience }: Observed): PodHealth[] {
  return comparable.filter((pod) => isFailing(pod, patience)).sort((a, b) => a.since - b.since);
}

/** Whether a workload that did not restart before keeps doing so on the new nodes. */
export function diesOnNew(observed: Observed): boolean {
  return wasSteady(observed) && keepsDying(observed);
}

/** A steady workload had no failing Pod. Any that were not Ready were starting, or waited for a node. */
export function usuallyFailing(observed: Observed): number {
  return wasSteady(observed) ? 0 : usualCounts(observed.before).notReady;
}

export function wasSteady({ before }: Observed): boolean {
  return trackRecordOf(before.samples) === 'steady';
}

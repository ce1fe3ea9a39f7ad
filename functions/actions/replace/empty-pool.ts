// Empties a pool in rounds. A budget is not the only brake: most workloads have none, and should stay up all the same.
import { isReady, nameOf, POOL_LABEL, type Node, type Pod } from '../../../shared/clients/kube-model.ts';
import type { Kube } from '../../../shared/clients/kube.ts';
import type { Interruption } from '../../../shared/engine/outcome.ts';
import type { Step, WriteKind } from '../../../shared/engine/step.ts';
import type { PoolMove } from '../../../shared/fleet/pool-moves.ts';
import { MINUTE, SECOND } from '../../../shared/time/duration.ts';
import { count } from '../../../shared/words.ts';
import { covers } from '../../../shared/workloads/drain/budgets.ts';
import { cordon, listNodes, withoutCordoned } from '../../../shared/workloads/drain/cordon.ts';
import {
  budgetsCovering,
  describeProgress,
  evictPods,
  tallyOf,
  ignoresCordon,
  isTerminating,
  podsToMove,
} from '../../../shared/workloads/drain/evict.ts';
import { whyIrreplaceable } from '../../../shared/workloads/drain/losses.ts';
import { describeShortfall, type ReadyCounts } from '../../../shared/workloads/drain/recovery.ts';
import { toNodeInfo, toNodeRules, type NodeInfo } from '../../../shared/workloads/placement/model.ts';
import { asFresh } from '../../../shared/workloads/placement/pool-nodes.ts';
import { meetsNodeRules } from '../../../shared/workloads/placement/node-rules.ts';
import { workloadOf } from '../../../shared/workloads/pods.ts';
import { isAddOn } from '../../../shared/workloads/system.ts';
import { isNewerThan, readAllowances, withCounts, type Shortfall } from './allowances.ts';
import type { ConcernKind } from './concerns.ts';
import { updateMove, whileUnanswered } from './records.ts';

export const ROUND_MS = 15 * SECOND;
/** A longer time between two rounds was not watched, and does not count as a stall. */
const LONGEST_GAP_MS = 2 * MINUTE;

/** What is remembered between rounds. */
export interface Emptying {
  startedAt: number;
  /** The nodes that are being emptied. */
  active: string[];
  /** The nodes are taken in the order of their names, and this was the last. */
  lastTaken?: string | undefined;
  /** How many nodes have been seen to be empty. */
  emptied: number;
  /** How long nothing has changed, counting only time that was watched. */
  stalledMs: number;
  lastRoundAt?: number | undefined;
  /** What the last round found, to tell whether the next has made headway. */
  position?: string | undefined;
}

export interface RoundOptions {
  pool: string;
  kind: WriteKind;
  nodesAtOnce: number;
  /** Whether a harm of this kind may be done. */
  accepts: (kind: ConcernKind) => boolean;
  /** Workloads whose Ready Pods stay, since they would find no room. */
  unfit?: string[] | undefined;
  /** No Pod is evicted in this round. */
  isHeld?: boolean | undefined;
}

export interface Round {
  kind: 'round';
  isEmpty: boolean;
  /** How many of the pool's nodes have been dealt with. */
  nodes: { done: number; of: number };
  /** The Pods on the nodes that are being emptied. */
  left: Pod[];
  /** Those of them that are left to finish, since they would not come back. */
  spared: Pod[];
  /** Those that were asked to leave, if any was refused. */
  refused: Pod[];
  shortfalls: Shortfall[];
  /** Why some Pods are not leaving. */
  problems: string[];
}

export function newEmptying(startedAt: number): Emptying {
  return { startedAt, active: [], emptied: 0, stalledMs: 0 };
}

/** Nodes that GKE recreates or repairs come back without their cordon, so every round looks at them all. */
export async function cordonAll(
  step: Step,
  move: PoolMove,
  nodes: Node[],
  kind: WriteKind,
): Promise<Interruption | undefined> {
  const open = withoutCordoned(nodes);
  if (open.length === 0) return undefined;
  const isOldPool = open.every(({ metadata }) => metadata.labels?.[POOL_LABEL] === move.pool);
  const autoscaling = isOldPool ? move.autoscaling : undefined;
  return whileUnanswered(step, move, 'cordon', (beforeSend) =>
    cordon(step, open, beforeSend, kind, autoscaling),
  );
}

/** The Pods that deleting these nodes would take down. Those that may be lost with them are left out. */
export async function livePods(
  kube: Kube,
  nodes: string[],
  emptying: Emptying,
  { accepts }: Pick<RoundOptions, 'accepts'>,
): Promise<Pod[]> {
  const pods = await podsToMove(kube, nodes);
  const returned = pods.filter(
    (pod) => hasReturned(pod, emptying) && (isAddOn(pod) || accepts('ignores-cordon')),
  );
  // A deletion would take them all at once, whatever their budget says.
  const budgets = await budgetsCovering(
    kube,
    returned.filter((pod) => !isAddOn(pod)),
  );
  const mayStay = returned.filter((pod) => !budgets.some((budget) => covers(budget, pod)));
  return pods.filter((pod) => !mayStay.includes(pod));
}

function hasReturned(pod: Pod, { startedAt }: Emptying): boolean {
  return ignoresCordon(pod) && isNewerThan(startedAt, pod);
}

export async function takeRound(
  step: Step,
  move: PoolMove,
  emptying: Emptying,
  options: RoundOptions,
): Promise<Round | Interruption> {
  const { kube } = step;
  const nodes = await listNodes(kube);
  const isOwn = ({ metadata }: Node) => metadata.labels?.[POOL_LABEL] === options.pool;
  const own = nodes.filter(isOwn);
  const blocker = await cordonAll(step, move, own, options.kind);
  if (blocker) return blocker;

  const left = await fillActiveNodes(kube, emptying, own.map(nameOf).sort(), options);
  const { shortfalls, allowances, readyNow } = await readAllowances(
    step,
    move.workloads,
    left.map(workloadOf),
  );
  const targets = withoutCordoned(nodes.filter((node) => !isOwn(node))).map((node) =>
    asFresh(toNodeInfo(node)),
  );
  const { chosen, spared, problems } = choosePods(left, allowances, targets, emptying, options);
  const leaving = options.isHeld ? [] : chosen;
  await noteLeaving(step, move, leaving, readyNow);
  const refusals = await evictPods(step, leaving, options.kind);
  if (!Array.isArray(refusals)) return refusals;
  const taken = own.filter((node) => nameOf(node) <= (emptying.lastTaken ?? '')).length;
  const short = shortfalls.map((each) => `${describeShortfall(each)} is short of Ready Pods`);
  return {
    kind: 'round',
    isEmpty: left.length === 0,
    nodes: { done: taken - emptying.active.length, of: own.length },
    left,
    spared,
    refused: refusals.length > 0 ? chosen : [],
    shortfalls,
    problems: [...problems, ...refusals, ...short],
  };
}

/** A workload may have come to the pool since the move began, or have gained Ready Pods. It has to get those back too. */
async function noteLeaving(step: Step, move: PoolMove, pods: Pod[], readyNow: ReadyCounts): Promise<void> {
  const workloads = pods.filter(wouldComeBack).map(workloadOf);
  const hasGained = (name: string) => (readyNow[name] ?? 0) > (move.workloads?.ready[name] ?? 0);
  const gained = workloads.filter(hasGained);
  if (gained.length === 0) return;
  const counts = Object.fromEntries(gained.map((name) => [name, readyNow[name] ?? 0]));
  await updateMove(step, move, { workloads: withCounts(move.workloads, counts) });
}

function wouldComeBack(pod: Pod): boolean {
  const loss = whyIrreplaceable(pod);
  return loss === undefined || loss === 'not-safe-to-evict';
}

/** Drops the nodes that are empty, and takes on the next. Returns the Pods on them, which are none only if the pool is empty. */
async function fillActiveNodes(
  kube: Kube,
  emptying: Emptying,
  nodes: string[],
  options: RoundOptions,
): Promise<Pod[]> {
  const left = await livePods(
    kube,
    emptying.active.filter((name) => nodes.includes(name)),
    emptying,
    options,
  );
  const occupied = new Set(left.map(({ spec }) => spec?.nodeName));
  emptying.emptied += emptying.active.filter((name) => !occupied.has(name)).length;
  emptying.active = emptying.active.filter((name) => occupied.has(name));

  // The first node goes alone, so that a bad destination costs as little as it can.
  const atOnce = emptying.emptied === 0 && options.kind !== 'undo' ? 1 : options.nodesAtOnce;
  const { lastTaken = '' } = emptying;
  const later = nodes.filter((name) => name > lastTaken);
  // Once the rest is done, the earlier nodes are looked at again: one may be new, or have got a Pod since.
  const earlier = nodes.filter((name) => name <= lastTaken);
  for (const name of [...later, ...earlier]) {
    const isSecondLook = name <= lastTaken;
    if (emptying.active.length >= atOnce || (isSecondLook && left.length > 0)) break;
    const pods = await livePods(kube, [name], emptying, options);
    emptying.lastTaken = name;
    if (pods.length > 0) emptying.active.push(name);
    left.push(...pods);
  }
  return left;
}

function choosePods(
  left: Pod[],
  allowances: Map<string, number>,
  targets: NodeInfo[],
  emptying: Emptying,
  options: RoundOptions,
) {
  const chosen: Pod[] = [];
  const spared: Pod[] = [];
  const problems: string[] = [];
  for (const pod of left.filter((each) => !isTerminating(each))) {
    const loss = whyIrreplaceable(pod);
    const workload = workloadOf(pod);
    const isReplaced = wouldComeBack(pod);
    if (loss && !isReplaced && !options.accepts(loss)) {
      spared.push(pod);
      problems.push(`${nameOf(pod)} would not come back`);
      continue;
    }
    const obstacle = isReplaced ? whyItStays(pod, targets, emptying, options) : undefined;
    const allowance = allowances.get(workload) ?? 0;
    const takesAllowance = isReplaced && isReady(pod);
    if (obstacle) problems.push(`${nameOf(pod)} ${obstacle}`);
    else if (takesAllowance && allowance <= 0) problems.push(`${workload} can spare no more Pods yet`);
    else chosen.push(pod);
    if (takesAllowance && !obstacle) allowances.set(workload, allowance - 1);
  }
  return { chosen, spared, problems: [...new Set(problems)] };
}

/** For a Pod that its controller would replace. */
function whyItStays(
  pod: Pod,
  targets: NodeInfo[],
  emptying: Emptying,
  { accepts, unfit }: RoundOptions,
): string | undefined {
  const rules = toNodeRules(pod.spec);
  if (!targets.some((node) => meetsNodeRules(node, rules))) return 'suits no other node';
  if (hasReturned(pod, emptying)) return 'has come back, since it tolerates the cordon';
  if (!isReady(pod)) return undefined;
  if (unfit?.includes(workloadOf(pod))) return 'would find no room elsewhere';
  const isMarked = whyIrreplaceable(pod) === 'not-safe-to-evict';
  return isMarked && !accepts('not-safe-to-evict') ? 'is marked safe-to-evict: "false"' : undefined;
}

/** While it gets on, the number of nodes says enough, and keeps the timeline short. */
export function describeRound({ stalledMs }: Emptying, { nodes, left, problems }: Round): string {
  const progress = `${nodes.done} of ${count(nodes.of, 'node')} done.`;
  if (stalledMs < 2 * MINUTE) return progress;
  const toGo = describeProgress({ left: tallyOf(left.map(nameOf)), problems: tallyOf(problems) });
  return `${progress} The next have ${toGo}.`;
}

/** Adds the time since the last round to `stalledMs`, unless a Pod has left since. */
export function noteHeadway(emptying: Emptying, { left }: Round, now: number): void {
  const position = `${emptying.emptied} ${left.length}`;
  const watchedMs = Math.min(now - (emptying.lastRoundAt ?? now), LONGEST_GAP_MS);
  emptying.stalledMs = position === emptying.position ? emptying.stalledMs + watchedMs : 0;
  emptying.position = position;
  emptying.lastRoundAt = now;
}

// Reads how the moved workloads are doing, and how many more Pods each of them can spare.
import { isReady, type Pod } from '../../../shared/clients/kube-model.ts';
import type { ClusterView } from '../../../shared/engine/view.ts';
import type { MovedWorkloads, PoolMove } from '../../../shared/fleet/pool-moves.ts';
import { MINUTE, SECOND } from '../../../shared/time/duration.ts';
import {
  countReady,
  MOST_WORKLOADS,
  podsNear,
  type ReadyCounts,
} from '../../../shared/workloads/drain/recovery.ts';
import { presumedOwner, wantedReader } from '../../../shared/workloads/health/replicas.ts';
import type { Owner } from '../../../shared/workloads/health/snapshot.ts';
import { controllerOf, workloadOf } from '../../../shared/workloads/pods.ts';
import type { Surroundings } from './assess.ts';
import { updateMove } from './records.ts';

export interface Shortfall {
  workload: string;
  ready: number;
  wanted: number;
}

type View = Pick<ClusterView, 'kube' | 'now'>;

/** The share of a workload's Pods that may be away at once. A Deployment's rolling update allows the same by default. */
const MOST_AWAY = 0.25;
/** A new Pod counts once it has been Ready for this long. A crash loop is Ready for moments, so a restart makes it longer. */
const SETTLED_AFTER_MS = 10 * SECOND;
const SETTLED_AFTER_RESTART_MS = 3 * MINUTE;
/** A Pod without a readiness probe is Ready at once. So a workload's first Pod goes alone, and has to stay up this long. */
const PROVEN_AFTER_MS = MINUTE;
/** A Pod from before the move that is not Ready counts as starting up to this age. */
const STARTING_FOR_MS = 2 * MINUTE;

/** Kubernetes keeps a Pod's age to the second. */
export function isNewerThan(time: number, { metadata }: Pod): boolean {
  return Date.parse(metadata.creationTimestamp) >= time - (time % SECOND);
}

export function hasRestarted({ status }: Pod): boolean {
  const containers = [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
  return containers.some(({ restartCount }) => restartCount > 0);
}

/** How long the Pod has been Ready. It is negative if it is not. */
function readyFor(pod: Pod, now: number): number {
  const changedAt = pod.status?.conditions?.find(({ type }) => type === 'Ready')?.lastTransitionTime;
  return isReady(pod) ? now - Date.parse(changedAt ?? pod.metadata.creationTimestamp) : -1;
}

function hasSettled(pod: Pod, now: number): boolean {
  return readyFor(pod, now) >= (hasRestarted(pod) ? SETTLED_AFTER_RESTART_MS : SETTLED_AFTER_MS);
}

/** The Ready Pods of the workloads that have one on a pool. */
export function readyOnPool({ snapshot, own }: Surroundings): ReadyCounts {
  return countReady(
    snapshot,
    own.map(({ name }) => name),
  );
}

/** Adds to what the workloads have to get back. The higher count stands, since one may be from a passing dip. */
export function withCounts(workloads: MovedWorkloads | undefined, counts: ReadyCounts): MovedWorkloads {
  const ready = { ...workloads?.ready };
  for (const [name, count] of Object.entries(counts)) ready[name] = Math.max(count, ready[name] ?? 0);
  return { ...workloads, ready: Object.fromEntries(Object.entries(ready).slice(0, MOST_WORKLOADS)) };
}

/** Records what the workloads on a pool have, before the first of its Pods is evicted. */
export function noteWorkloads(step: ClusterView, move: PoolMove, surroundings: Surroundings): Promise<void> {
  const { since = step.now, ready } = withCounts(move.workloads, readyOnPool(surroundings));
  return updateMove(step, move, { workloads: { since, ready } });
}

interface Tally {
  owner: Owner;
  /** Ready Pods, but for new ones that have yet to settle. Those count as starting. */
  ready: number;
  starting: number;
  /** How long its oldest Ready Pod from after the move began has been Ready. */
  movedForMs?: number;
}

async function tallyPods({ kube, now }: View, names: string[], since: number): Promise<Map<string, Tally>> {
  const tallies = new Map<string, Tally>(
    names.map((name) => [name, { owner: presumedOwner(name), ready: 0, starting: 0 }]),
  );
  for await (const pod of podsNear(kube, names)) {
    const tally = tallies.get(workloadOf(pod));
    if (!tally) continue;
    tally.owner = controllerOf(pod) ?? tally.owner;
    const isNew = isNewerThan(since, pod);
    if (isNew && !hasSettled(pod, now)) tally.starting++;
    else if (isReady(pod)) tally.ready++;
    else if (isNewerThan(now - STARTING_FOR_MS, pod)) tally.starting++;
    if (isNew && isReady(pod)) tally.movedForMs = Math.max(tally.movedForMs ?? 0, readyFor(pod, now));
  }
  return tallies;
}

/** `names` are further workloads to give an allowance, which may have arrived since the move began. */
export async function readAllowances(
  view: View,
  workloads: MovedWorkloads | undefined,
  names: string[] = [],
): Promise<{ shortfalls: Shortfall[]; allowances: Map<string, number>; readyNow: ReadyCounts }> {
  const { ready: before = {}, since = view.now } = workloads ?? {};
  const readWanted = wantedReader(view.kube);
  const shortfalls: Shortfall[] = [];
  const allowances = new Map<string, number>();
  const readyNow: ReadyCounts = {};
  for (const [workload, tally] of await tallyPods(view, [...Object.keys(before), ...names], since)) {
    const { ready, starting, owner } = tally;
    const had = before[workload] ?? 0;
    // Only its controller can tell a lost Pod from a scale-down, and a starting one from the extra Pod of a deploy.
    const mayBeShort = ready < had || starting > 0;
    const controller = mayBeShort ? await readWanted(workload, owner) : undefined;
    const replicas = controller?.replicas ?? Infinity;
    const wanted = Math.min(had, replicas);
    if (ready < wanted) shortfalls.push({ workload, ready, wanted });
    const away = Math.max(0, wanted - ready, Math.min(starting, replicas - ready));
    allowances.set(workload, allowanceOf(tally, away));
    readyNow[workload] = ready;
  }
  return { shortfalls, allowances, readyNow };
}

function allowanceOf({ ready, movedForMs }: Tally, away: number): number {
  if (movedForMs === undefined) return away === 0 ? 1 : 0;
  if (movedForMs < PROVEN_AFTER_MS) return 0;
  return Math.max(1, Math.floor((ready + away) * MOST_AWAY)) - away;
}

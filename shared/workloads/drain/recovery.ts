// Reads whether the workloads that a drain touched are Ready again.
import { isKind } from '../../clients/errors.ts';
import { isReady, PODS, type Pod } from '../../clients/kube-model.ts';
import type { Kube } from '../../clients/kube.ts';
import { isFinished, workloadOf } from '../pods.ts';
import type { WorkloadObject } from './controllers.ts';
import type { Snapshot } from './snapshot.ts';

/** The number of Ready Pods by workload. Keep it in the run's state. */
export type ReadyCounts = Record<string, number>;

export interface Shortfall {
  workload: string;
  ready: number;
  wanted: number;
  /** Its Pods that the scheduler has found no node for. */
  unschedulable: number;
}

/** A run's record has a size limit. */
export const MOST_WORKLOADS = 3000;
/** Beyond this, one listing of the whole cluster is cheaper than one for each namespace. */
const MOST_NAMESPACES = 20;
const SCALABLE_KINDS = ['Deployment', 'ReplicaSet', 'StatefulSet'];

/** Counts the Ready Pods, anywhere, of the workloads that have one on these nodes. Earlier nodes come first. */
export function countReady({ pods }: Snapshot, nodes: string[]): ReadyCounts {
  const ready = pods.filter((pod) => pod.isReady);
  const byWorkload = Map.groupBy(ready, ({ workload }) => workload);
  const replaced = ready.filter(
    ({ eviction }) => eviction?.replacement && !eviction.losses.includes('running-job'),
  );
  const byNode = Map.groupBy(replaced, ({ node }) => node?.name);
  const workloads = new Set(nodes.flatMap((name) => byNode.get(name) ?? []).map(({ workload }) => workload));
  const counts = [...workloads].map((workload) => [workload, byWorkload.get(workload)?.length ?? 0] as const);
  return Object.fromEntries(counts.slice(0, MOST_WORKLOADS));
}

/**
 * The workloads with fewer Ready Pods than before, unless they have been scaled down or deleted since.
 * A Pod on a node that was removed does not count: its status outlives the node by a minute or so.
 */
export async function findShortfalls(
  kube: Kube,
  before: ReadyCounts,
  isRemoved: (node: string) => boolean = () => false,
): Promise<Shortfall[]> {
  const ready = new Map<string, number>();
  const unschedulable = new Map<string, number>();
  const add = (counts: Map<string, number>, workload: string) =>
    counts.set(workload, (counts.get(workload) ?? 0) + 1);
  for await (const pod of podsNear(kube, Object.keys(before))) {
    if (isUnschedulable(pod)) add(unschedulable, workloadOf(pod));
    else if (isReady(pod) && !isRemoved(pod.spec?.nodeName ?? '')) add(ready, workloadOf(pod));
  }
  const short = Object.entries(before)
    .map(([workload, wanted]) => ({
      workload,
      ready: ready.get(workload) ?? 0,
      wanted,
      unschedulable: unschedulable.get(workload) ?? 0,
    }))
    .filter(isShort);
  const replicas = await readReplicas(
    kube,
    short.map(({ workload }) => workload),
  );
  return short
    .map((each) => ({ ...each, wanted: Math.min(each.wanted, replicas.get(each.workload) ?? Infinity) }))
    .filter(isShort);
}

/** The live Pods in the namespaces of these workloads. */
export async function* podsNear(kube: Kube, workloads: string[]): AsyncGenerator<Pod> {
  for (const scope of scopesOf(workloads)) {
    for await (const pod of kube.each<Pod>(scope ? `/api/v1${scope}/pods` : PODS)) {
      if (!isFinished(pod) && !pod.metadata.deletionTimestamp) yield pod;
    }
  }
}

export function describeShortfall({ workload, ready, wanted }: Omit<Shortfall, 'unschedulable'>): string {
  return `${workload} (${ready} of ${wanted})`;
}

function isUnschedulable({ spec, status }: Pod): boolean {
  if (spec?.nodeName) return false;
  return status?.conditions?.some(({ reason }) => reason === 'Unschedulable') ?? false;
}

function isShort({ ready, wanted }: Shortfall): boolean {
  return ready < wanted;
}

/** The parts of API paths that cover these workloads, which are named like `Deployment shop/cart`. */
function scopesOf(workloads: string[]): string[] {
  const namespaces = new Set(workloads.map((workload) => workload.split(/[ /]/)[1] ?? ''));
  return namespaces.size > MOST_NAMESPACES ? [''] : [...namespaces].map((name) => `/namespaces/${name}`);
}

/** How many Pods each workload wants now. It is absent where that cannot be read. */
async function readReplicas(kube: Kube, workloads: string[]): Promise<Map<string, number>> {
  const replicas = new Map<string, number>();
  for (const kind of SCALABLE_KINDS) {
    const ofKind = workloads.filter((workload) => workload.startsWith(`${kind} `));
    const found = new Map<string, number>();
    try {
      for (const scope of scopesOf(ofKind)) {
        for await (const { metadata, spec } of kube.each<WorkloadObject>(
          `/apis/apps/v1${scope}/${kind.toLowerCase()}s`,
        ))
          found.set(`${kind} ${metadata.namespace ?? ''}/${metadata.name}`, spec.replicas ?? 1);
      }
    } catch (error) {
      if (isKind(error, 'denied', 'missing')) continue;
      throw error;
    }
    for (const workload of ofKind) replicas.set(workload, found.get(workload) ?? 0);
  }
  return replicas;
}

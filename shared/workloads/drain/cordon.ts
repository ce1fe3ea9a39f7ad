// Places and lifts steward's cordons. Somebody else's cordon is never touched.
import * as z from 'zod';
import { CallError, unlessMissing } from '../../clients/errors.ts';
import type { Autoscaling } from '../../clients/gke-model.ts';
import { nameOf, NODES, POOL_LABEL, type Node } from '../../clients/kube-model.ts';
import type { Kube, Query } from '../../clients/kube.ts';
import type { Interruption } from '../../engine/outcome.ts';
import type { Step, WriteKind } from '../../engine/step.ts';
import { list } from '../../words.ts';
import { BATCH } from './evict.ts';

/** Written in the same patch as the cordon, so that the node itself says whose cordon it is. */
const CORDONED_BY = 'steward/cordoned-by';
/** The autoscaling that a move has turned off, as JSON. It outlasts a store that is restored from before the move. */
const SAVED_AUTOSCALING = 'steward/saved-autoscaling';

const NodeCount = z.int().min(0).exactOptional();
const SavedAutoscaling = z.object({
  enabled: z.literal(true),
  minNodeCount: NodeCount,
  maxNodeCount: NodeCount,
  totalMinNodeCount: NodeCount,
  totalMaxNodeCount: NodeCount,
  locationPolicy: z.enum(['BALANCED', 'ANY']).exactOptional(),
});

/** Who has placed a cordon, and the autoscaling that goes back when it is lifted. */
export interface CordonOwner {
  run: string;
  autoscaling?: Autoscaling | undefined;
}

export function hasStewardsCordon({ metadata }: Node): boolean {
  return Boolean(metadata.annotations?.[CORDONED_BY]);
}

/** Nothing if the cordon is not steward's. Limits that cannot be read are left out. */
export function cordonOwnerOf({ metadata }: Node): CordonOwner | undefined {
  const { [CORDONED_BY]: run, [SAVED_AUTOSCALING]: saved } = metadata.annotations ?? {};
  if (!run) return undefined;
  try {
    return { run, autoscaling: SavedAutoscaling.parse(JSON.parse(saved ?? '')) };
  } catch {
    return { run };
  }
}

export function nodesOfPool(kube: Kube, pool: string): Promise<Node[]> {
  return listNodes(kube, { labelSelector: `${POOL_LABEL}=${pool}` });
}

/** The nodes without their managed fields, images and other conditions than Ready, which are most of their size. */
export function listNodes(kube: Kube, query?: Query): Promise<Node[]> {
  return Array.fromAsync(kube.each<Node>(NODES, query), ({ metadata, spec, status }) => ({
    metadata: { ...metadata, managedFields: undefined },
    spec,
    status: {
      allocatable: status?.allocatable,
      nodeInfo: status?.nodeInfo,
      conditions: status?.conditions?.filter(({ type }) => type === 'Ready'),
    },
  }));
}

/** A node that is cordoned already is somebody else's, and stays so. */
export function withoutCordoned(nodes: Node[]): Node[] {
  return nodes.filter(({ spec }) => !spec?.unschedulable);
}

type BeforeSend = () => Promise<unknown>;

/** `beforeSend` records that there may be cordons to lift. Returns what holds the write back, if anything does. */
export function cordon(
  step: Step,
  nodes: Node[],
  beforeSend: BeforeSend,
  kind: WriteKind = 'disruptive',
  autoscaling?: Autoscaling,
): Promise<Interruption | undefined> {
  return setCordons(step, nodes, { kind, owner: { run: step.run.id, autoscaling }, beforeSend });
}

export async function uncordonNodes(step: Step, nodes: Node[], beforeSend?: BeforeSend): Promise<void> {
  await setCordons(step, nodes, { kind: 'undo', owner: undefined, beforeSend });
}

interface CordonChange {
  kind: WriteKind;
  /** Without one, the cordons are lifted. */
  owner: CordonOwner | undefined;
  /** It is called once, before the first batch. */
  beforeSend: BeforeSend | undefined;
}

/**
 * Each batch is a write of its own, which renews the lease. A worker that runs out of time leaves the rest to the next.
 * In a large pool some node has always changed since the listing. That one is left for the next try, and the others go on.
 */
async function setCordons(
  step: Step,
  nodes: Node[],
  { kind, owner, beforeSend }: CordonChange,
): Promise<Interruption | undefined> {
  const unschedulable = owner !== undefined;
  let conflict: CallError | undefined;
  for (let first = 0; first < nodes.length; first += BATCH.nodes) {
    const batch = nodes.slice(first, first + BATCH.nodes);
    const names = list(batch.map(nameOf), 20);
    try {
      const blocker = await step.kubeWrite({
        kind,
        description: `${unschedulable ? 'Cordoned' : 'Uncordoned'} ${names}.`,
        change: {
          what: `Nodes ${names}`,
          before: { unschedulable: !unschedulable },
          after: { unschedulable },
        },
        beforeSend: first === 0 ? beforeSend : undefined,
        send: (kube) => patchBatch(kube, batch, owner),
      });
      if (blocker) return blocker;
    } catch (error) {
      if (!hasNodeChanged(error)) throw error;
      conflict = error;
    }
  }
  if (conflict) throw conflict;
  return undefined;
}

async function patchBatch(kube: Kube, nodes: Node[], owner: CordonOwner | undefined): Promise<void> {
  let conflict: CallError | undefined;
  for (const node of nodes) {
    try {
      await setCordon(kube, node, owner);
    } catch (error) {
      if (!hasNodeChanged(error)) throw error;
      conflict = error;
    }
  }
  if (conflict) throw conflict;
}

function hasNodeChanged(error: unknown): error is CallError {
  return error instanceof CallError && error.status === 409;
}

function setCordon(kube: Kube, { metadata }: Node, owner: CordonOwner | undefined) {
  const annotations = {
    [CORDONED_BY]: owner?.run ?? null,
    [SAVED_AUTOSCALING]: owner?.autoscaling ? JSON.stringify(owner.autoscaling) : null,
  };
  const patch = {
    metadata: { resourceVersion: metadata.resourceVersion, annotations },
    spec: { unschedulable: owner ? true : null },
  };
  return unlessMissing(kube.patch(`${NODES}/${metadata.name}`, patch));
}

// The children. They work on a pool that has no workloads and no resize rule.
import * as z from 'zod';
import { CallError, isKind } from '../../shared/clients/errors.ts';
import type { Cluster, Pool } from '../../shared/clients/gke-model.ts';
import type { Action } from '../../shared/engine/action.ts';
import { exclusiveLock, sharedLock } from '../../shared/engine/locks.ts';
import { done, next, refuse, wait, type Wait } from '../../shared/engine/outcome.ts';
import type { Planning, Step, WriteKind } from '../../shared/engine/step.ts';
import { MINUTE } from '../../shared/time/duration.ts';

export const SPARE_POOL = 'spare';
/** A cluster with this label may not be grown. Users set it at any time, also between a plan and its write. */
export const NO_GROWTH_LABEL = 'no-growth';
const PAUSE_MS = 3 * MINUTE;

export interface SizeResult {
  nodesPerZone: number;
}

interface Timed {
  pauseUntil?: number;
}

interface GrowState extends Timed {
  original: number;
  /** Set before the first write is sent. */
  needsUndo?: boolean;
}

/** Adds a node to the pool for a few minutes. The result is the size that it read back. */
export const grow: Action<object, GrowState, unknown, SizeResult, 'prepare' | 'addNode' | 'useNode'> = {
  name: 'grow',
  scope: 'pool',
  help: { summary: 'Add a node to a pool for a few minutes.', example: '' },
  input: z.object({}),
  locks: (target) => [exclusiveLock('spare', target)],
  async plan(planning) {
    const state = { original: await readSize(planning) };
    return { kind: 'plan', summary: 'Add a node.', notes: [], disruptive: true, first: 'prepare', state };
  },
  async preconditions({ cluster }) {
    if (cluster.labels[NO_GROWTH_LABEL] === undefined) return [];
    return [refuse('policy', `The cluster has the label ${NO_GROWTH_LABEL}.`)];
  },
  steps: {
    async prepare(step) {
      return pause(step) ?? next('addNode');
    },
    async addNode(step) {
      const { original } = step.state;
      return (await resize(step, 'disruptive', original, original + 1)) ?? next('useNode');
    },
    async useNode(step) {
      return pause(step) ?? done('The node was added.', { result: { nodesPerZone: await readSize(step) } });
    },
  },
  async finalize(step) {
    const { state } = step;
    if (!state?.needsUndo) return undefined;
    try {
      return await resize({ ...step, state }, 'undo', state.original + 1, state.original);
    } catch (error) {
      // An error would end the run after 15 minutes, and other operations can take longer than that.
      if (isKind(error, 'busy')) return wait(error.message, { id: 'busy' });
      throw error;
    }
  },
};

/** Reads the pool's size after a few minutes. It shares its lock with others of its kind, but not with `grow`. */
export const measure: Action<object, Timed, unknown, SizeResult, 'readSize'> = {
  name: 'measure',
  scope: 'pool',
  help: { summary: "Read a pool's size.", example: '' },
  input: z.object({}),
  locks: (target) => [sharedLock('spare', target)],
  async plan() {
    return {
      kind: 'plan',
      purpose: 'watch',
      summary: 'Read the size.',
      notes: [],
      first: 'readSize',
      state: {},
    };
  },
  steps: {
    async readSize(step) {
      return pause(step) ?? done('The size was read.', { result: { nodesPerZone: await readSize(step) } });
    },
  },
};

/** Waits a few minutes, so that faults, cancellations and other runs have time to get in between. */
function pause({ state, now }: Step<object, Timed>): Wait | undefined {
  state.pauseUntil ??= now + PAUSE_MS;
  if (now < state.pauseUntil) return wait('Letting some time pass.', { until: state.pauseUntil });
  state.pauseUntil = undefined;
  return undefined;
}

function sparePoolOf({ pools }: Cluster): Pool {
  return pools.find(({ name }) => name === SPARE_POOL)!;
}

/** A rotation recreates the pool, and its surge node would be counted. So GKE has to be idle before and after. */
async function readSize({ gke, cluster }: Planning<object>): Promise<number> {
  const pool = sparePoolOf(cluster);
  const sizes = await gke.poolSizes(pool);
  if (pool.reconciling || sparePoolOf(await gke.cluster(cluster)).reconciling)
    throw new CallError('busy', `GKE is working on pool ${SPARE_POOL}.`);
  return Math.max(...Object.values(sizes));
}

function resize(step: Step<object, GrowState>, kind: WriteKind, before: number, after: number) {
  return step.gkeWrite({
    kind,
    description: `resizing pool ${SPARE_POOL} to ${after}`,
    change: { what: 'nodes per zone', before, after },
    beforeSend: () => {
      step.state.needsUndo = true;
    },
    send: (gke) => gke.setSize(step.cluster, SPARE_POOL, after),
    matches: ({ type, pool }) => type === 'SET_NODE_POOL_SIZE' && pool === SPARE_POOL,
    isApplied: async () => (await readSize(step)) === after,
  });
}

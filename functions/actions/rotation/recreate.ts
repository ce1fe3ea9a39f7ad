// Recreates nodes without waiting for GKE, by upgrading each pool to the version that it already runs.
import { isKind } from '../../../shared/clients/errors.ts';
import type { Operation } from '../../../shared/clients/gke-model.ts';
import { releaseSlots } from '../../../shared/engine/gates.ts';
import { holdersOf } from '../../../shared/engine/locks.ts';
import { evidenceLock } from '../../../shared/fleet/locks.ts';
import { DAY, MINUTE } from '../../../shared/time/duration.ts';
import { sentence } from '../../../shared/words.ts';
import type { NodeHealth } from '../../../shared/workloads/health/nodes.ts';
import { hasSucceeded } from './operations.ts';
import { autopilotVersion, poolVersion } from './pool-version.ts';
import type { Recreation, RotationOutcome, RotationStep } from './state.ts';
import { closedWindow } from './waits.ts';

/** On Autopilot, upgrading the control plane to its own version recreates all nodes. This stands for the pool. */
const ALL_NODES = '';
const MOST_ATTEMPTS_PER_POOL = 2;
const RETRY_AFTER_REFUSAL_MS = 30 * MINUTE;

/** What a recreation by steward has to wait for, if anything. */
export async function whatDelaysRecreation(step: RotationStep): Promise<string | undefined> {
  const window = closedWindow(step);
  if (window) return window;
  const guards = await holdersOf(step.records, evidenceLock(step.cluster.id));
  return guards.length > 0 ? "a guard's verdict" : undefined;
}

/** Waits for the recreation that this run last asked for. Returns nothing once that is over. */
export async function followRecreation(step: RotationStep): Promise<RotationOutcome | undefined> {
  const { recreation } = step.state;
  if (!recreation || step.run.pendingWrite?.step !== 'awaitNodes') return undefined;
  return recreate(step, recreation);
}

/** Asks for the first of the pools that it can. Returns nothing if all are left to GKE for now. */
export async function recreateNextPool(
  step: RotationStep,
  pools: string[],
  nodes: NodeHealth[],
  operations: Operation[],
): Promise<RotationOutcome | undefined> {
  const { state, cluster, now } = step;
  for (const pool of cluster.autopilot ? [ALL_NODES] : pools) {
    const mostAttempts = pool === ALL_NODES ? 1 : MOST_ATTEMPTS_PER_POOL;
    if ((state.attempts[pool] ?? 0) >= mostAttempts) {
      const error = operations.find((operation) => operation.pool === pool)?.error;
      if (error)
        await warn(step, 'failed', pool, `could not be recreated, and is left to GKE. ${sentence(error)}`);
      continue;
    }
    if (now - (state.recreationRefusedAt[pool] ?? 0) < RETRY_AFTER_REFUSAL_MS) continue;
    try {
      const version =
        pool === ALL_NODES ? autopilotVersion(step, nodes) : await poolVersion(step, pool, nodes, operations);
      if (version) return await recreate(step, { pool, version });
      await warn(step, 'mixed', pool, 'is between two versions, so steward does not recreate it.');
    } catch (error) {
      if (!isKind(error, 'quota', 'denied', 'missing', 'terminal')) throw error;
      // The other pools go ahead meanwhile.
      state.recreationRefusedAt[pool] = now;
      await releaseSlots(step);
      await warn(
        step,
        'refused',
        pool,
        `cannot be recreated now, and steward keeps trying. ${sentence(error.message)}`,
      );
    }
  }
  return undefined;
}

function warn(
  { raiseAlert, cluster }: RotationStep,
  key: string,
  pool: string,
  problem: string,
): Promise<void> {
  const subject = pool === ALL_NODES ? 'The Autopilot pool' : `Pool ${pool}`;
  return raiseAlert(`${key} ${pool}`, `${subject} of ${cluster.id} ${problem}`);
}

function recreate(step: RotationStep, recreation: Recreation): Promise<RotationOutcome | undefined> {
  const { state, cluster } = step;
  const { pool, version } = recreation;
  const isForAllNodes = pool === ALL_NODES;
  const nodes = isForAllNodes ? 'the nodes' : `pool ${pool}`;
  const countAttempts = (more: number) => {
    state.attempts[pool] = (state.attempts[pool] ?? 0) + more;
  };
  return step.gkeWrite<RotationOutcome>({
    kind: 'disruptive',
    description: `recreating ${nodes}`,
    change: { what: nodes, before: { version, recreated: false }, after: { version, recreated: true } },
    // A disruption budget can stall each node for an hour.
    patienceMs: DAY,
    beforeSend() {
      state.recreation = recreation;
      countAttempts(1);
    },
    onAnswered({ wasAccepted }) {
      if (!wasAccepted) countAttempts(-1);
    },
    send: (gke) =>
      isForAllNodes ? gke.setControlPlaneVersion(cluster, version) : gke.setVersion(cluster, pool, version),
    matches: (operation) =>
      isForAllNodes
        ? operation.type === 'UPGRADE_MASTER'
        : operation.type === 'UPGRADE_NODES' && operation.pool === pool,
    isApplied: (operation) => operation !== undefined && hasSucceeded(operation),
    // After either, the step looks at the pools again. The same request could by then name the wrong version.
    onFailed: () => undefined,
    onUnanswered: () => undefined,
  });
}

// What upgrades and rollbacks read about their pool.
import type { Pool } from '../../../shared/clients/gke-model.ts';
import { compareVersions } from '../../../shared/clients/versions.ts';
import { exclusiveLock, type Lock } from '../../../shared/engine/locks.ts';
import { refuse, wait, type End, type Wait } from '../../../shared/engine/outcome.ts';
import type { Target } from '../../../shared/engine/run.ts';
import type { Planning } from '../../../shared/engine/step.ts';
import { HOUR } from '../../../shared/time/duration.ts';
import { readNodes } from '../../../shared/workloads/health/nodes.ts';
import { isUpgradeOf } from './history.ts';

export function rollbackLock(target: Target): Lock {
  return exclusiveLock('rollback', target);
}

export function haltLock(target: Target): Lock {
  return exclusiveLock('halt', target);
}

export function poolNameOf({ run }: Planning): string {
  return run.target.pool ?? '';
}

export function findPool(planning: Planning): Pool | undefined {
  return planning.cluster.pools.find(({ name }) => name === poolNameOf(planning));
}

export function refuseMissingPool(planning: Planning): End {
  return refuse('not-found', `Cluster ${planning.cluster.id} has no pool ${poolNameOf(planning)}.`);
}

/** For a run on the control plane, whether any pool is. */
export async function isAsleep(planning: Planning): Promise<boolean> {
  const { pool } = planning.run.target;
  const sleeping = await planning.sleepingPools();
  return pool ? sleeping.includes(pool) : sleeping.length > 0;
}

/** What the pool's nodes really run, oldest first. GKE's version of a pool is only the last one that was asked for. */
export async function kubeletVersions(planning: Planning): Promise<string[]> {
  const nodes = (await readNodes(planning.kube)).filter(({ pool }) => pool === poolNameOf(planning));
  return nodes.map(({ version }) => version).sort(compareVersions);
}

/** What the pool will run is not known while an operation, other than the one named, is replacing its nodes. */
export async function awaitNodeReplacement(planning: Planning, except?: string): Promise<Wait | undefined> {
  const pool = poolNameOf(planning);
  const operations = (await planning.gke.operations(planning.cluster)).filter(isUpgradeOf(pool));
  const running = operations.find(({ done, name }) => !done && name !== except);
  if (!running) return undefined;
  const reason = `Waiting for GKE to finish replacing the nodes of pool ${pool} (${running.name}).`;
  return wait(reason, { id: 'busy', patienceMs: 4 * HOUR });
}

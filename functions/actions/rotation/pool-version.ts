// The version to ask for, so that nodes are recreated and stay on the version that they run. There is none for nodes
// that are between two versions: a recreation would finish an upgrade that may have been stopped for the harm that it did.
import type { Operation, Upgrade } from '../../../shared/clients/gke-model.ts';
import { operationOfUpgrade, OPERATIONS_KEPT_MS } from '../../../shared/clients/upgrade-history.ts';
import { compareVersions } from '../../../shared/clients/versions.ts';
import type { NodeHealth } from '../../../shared/workloads/health/nodes.ts';
import type { RotationStep } from './state.ts';

export function autopilotVersion({ cluster }: RotationStep, nodes: NodeHealth[]): string | undefined {
  return versionsOf(nodes).length > 1 ? undefined : cluster.version;
}

/** A pool's version field names the target from the start of an upgrade, and may still do so after a rollback. */
export async function poolVersion(
  { gke, cluster, now }: RotationStep,
  pool: string,
  nodes: NodeHealth[],
  operations: Operation[],
): Promise<string | undefined> {
  const target = cluster.pools.find(({ name }) => name === pool)?.version;
  const [running, ...others] = versionsOf(nodes.filter((node) => node.pool === pool));
  if (!target || others.length > 0) return undefined;
  if (running === target) return target;
  // A rollback or a downgrade has stopped before its first node.
  if (running && compareVersions(running, target) > 0) return undefined;

  const [upgrade] = await gke.upgrades(cluster, pool);
  if (!upgrade || upgrade.state === 'SUCCEEDED') return running ?? target;
  // If an upgrade has only stopped, a request for the old version recreates no node. Nor does its etag protect it:
  // the pool looks the same once the upgrade has finished, so a request that arrived late would undo that.
  const onPool = operations.filter((each) => each.type === 'UPGRADE_NODES' && each.pool === pool);
  return mayHaveBeenRolledBack(upgrade, onPool, now) ? running : undefined;
}

function versionsOf(nodes: NodeHealth[]): string[] {
  return [...new Set(nodes.map(({ version }) => version))];
}

/** Any later operation on the pool's nodes may have been a rollback, and so may one that GKE has forgotten. */
function mayHaveBeenRolledBack(upgrade: Upgrade, operations: Operation[], now: number): boolean {
  if (now - upgrade.startedAt > OPERATIONS_KEPT_MS) return true;
  const own = operationOfUpgrade(upgrade, operations);
  return operations.some((each) => each !== own && each.startedAt > upgrade.startedAt);
}

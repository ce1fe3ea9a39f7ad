// GKE gives no upgrade history for a pool of Autopilot. So steward remembers each pool's last change of version.
import type { Operation, Pool, Upgrade } from '../../../shared/clients/gke-model.ts';
import { compareVersions } from '../../../shared/clients/versions.ts';
import type { ClusterView } from '../../../shared/engine/view.ts';
import { DAY } from '../../../shared/time/duration.ts';
import type { UpgradeHint } from './input.ts';
import { editUpgrades, readUpgrades } from './records.ts';

type RecordsView = Pick<ClusterView, 'cluster' | 'records'>;

function autopilotPool({ cluster }: RecordsView, name: string | undefined): Pool | undefined {
  return cluster.autopilot ? cluster.pools.find((pool) => pool.name === name) : undefined;
}

/** It is kept until the next one, since a guard that is withdrawn or cancelled needs a successor. */
export async function rememberUpgrade(
  view: RecordsView,
  name: string | undefined,
  { from, to, operations }: { from: string; to: string; operations: string[] },
): Promise<void> {
  if (!autopilotPool(view, name)) return;
  const lastChange = { from, to, operation: operations[0] };
  await editUpgrades(view.records, view.cluster.id, name, { lastChange });
}

/** The upgrade that a pool's newest operation is a part of, if its version or its nodes show that there is one. */
export async function hintOnAutopilot(
  view: RecordsView & { now: number },
  name: string | undefined,
  newest: Operation | undefined,
): Promise<UpgradeHint> {
  const { cluster, records, now } = view;
  const pool = autopilotPool(view, name);
  if (!pool) return {};
  const { lastChange, nodeVersions } = await readUpgrades(records, cluster.id, name);
  if (lastChange?.to === pool.version) {
    const hasOtherNodes = Object.keys(nodeVersions?.counts ?? {}).some((version) => version !== pool.version);
    return hasOtherNodes ? { ...lastChange, operation: newest?.name } : {};
  }

  // An operation that has only just begun can be missing from the list.
  if (lastChange && pool.reconciling && newest?.done !== false) return {};
  const isHigher = lastChange !== undefined && compareVersions(pool.version, lastChange.to) > 0;
  const isRecent = newest !== undefined && now - (newest.endedAt ?? now) <= DAY;
  if (isHigher && isRecent) return { operation: newest.name, from: lastChange.to, to: pool.version };
  await editUpgrades(records, cluster.id, name, { lastChange: { to: pool.version } });
  return {};
}

/**
 * What stands in for GKE's history, oldest first: the upgrade to the pool's version, and each operation since.
 * Those resume it or only recreate nodes. `operations` are the pool's, newest first.
 */
export async function inferHistory(
  view: RecordsView,
  name: string | undefined,
  hint: UpgradeHint,
  operations: Operation[],
): Promise<Upgrade[]> {
  const to = autopilotPool(view, name)?.version;
  if (!to) return [];
  const { lastChange } = await readUpgrades(view.records, view.cluster.id, name);
  const changes = [lastChange, hint].filter((change) => change?.to === to);
  return operations.toReversed().map((operation) => {
    const from = changes.find((change) => change?.operation === operation.name)?.from ?? to;
    return { from, to, state: 'UNKNOWN', startedAt: operation.startedAt };
  });
}

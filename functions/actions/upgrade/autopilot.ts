// GKE gives no upgrade history for a pool of Autopilot. So steward remembers each pool's last change of version.
import type { Operation, Pool, Upgrade } from '../../../shared/clients/gke-model.ts';
import { compareVersions } from '../../../shared/clients/versions.ts';
import type { ClusterView } from '../../../shared/engine/view.ts';
import { DAY } from '../../../shared/time/duration.ts';
import type { UpgradeHint } from './input.ts';
import { editUpgrades, readUpgrades, type LastChange } from './records.ts';

type RecordsView = Pick<ClusterView, 'cluster' | 'records'>;

function autopilotPool({ cluster }: RecordsView, name: string | undefined): Pool | undefined {
  return cluster.autopilot ? cluster.pools.find((pool) => pool.name === name) : undefined;
}

/** It is kept until the next one, since a guard that is withdrawn or cancelled needs a successor. */
export async function rememberUpgrade(
  view: RecordsView,
  name: string | undefined,
  { from, to, firstStartedAt }: { from: string; to: string; firstStartedAt: number },
): Promise<void> {
  const { records, cluster } = view;
  if (!autopilotPool(view, name)) return;
  const known = (await readUpgrades(records, cluster.id, name)).lastChange;
  if (known?.to === to && known.from) return;
  // A worker that stalled can bring news of an upgrade that another has followed.
  if (known?.startedAt !== undefined && known.startedAt > firstStartedAt) return;
  const lastChange = { from, to, startedAt: firstStartedAt };
  await editUpgrades(records, cluster.id, name, { lastChange });
}

/** An operation that GKE pauses can end without an error, so only the nodes show that an upgrade is complete. */
export async function noteCompletion(
  { records, cluster, now }: RecordsView & { now: number },
  name: string,
  nodeVersions: string[],
): Promise<void> {
  const { lastChange } = await readUpgrades(records, cluster.id, name);
  if (!lastChange?.from || lastChange.completeAt !== undefined) return;
  if (nodeVersions.every((version) => version === lastChange.to))
    await editUpgrades(records, cluster.id, name, { lastChange: { ...lastChange, completeAt: now } });
}

/** The upgrade that a pool's newest operation is a part of, if the pool has a version that steward has yet to remember. */
export async function hintOnAutopilot(
  view: RecordsView & Pick<ClusterView, 'gke' | 'now'>,
  name: string | undefined,
  newest: Operation | undefined,
): Promise<UpgradeHint> {
  const { cluster, records, now } = view;
  const pool = autopilotPool(view, name);
  if (!pool) return {};
  const { lastChange } = await readUpgrades(records, cluster.id, name);
  if (lastChange?.to === pool.version) return {};

  // An operation that has only just begun can be missing from the list.
  if (lastChange && pool.reconciling && newest?.done !== false) return {};
  const isHigher = lastChange !== undefined && compareVersions(pool.version, lastChange.to) > 0;
  const isRecent = newest !== undefined && now - (newest.endedAt ?? now) <= DAY;
  if (isHigher && isRecent) return { operation: newest.name, from: lastChange.to, to: pool.version };
  if (lastChange && (await isOutdated(view, pool, newest))) return {};
  await editUpgrades(records, cluster.id, name, { lastChange: { to: pool.version } });
  return {};
}

/** A reconciliation that stalled, or got a partial list of operations, can know less than the record does. */
async function isOutdated(
  { gke, cluster }: Pick<ClusterView, 'gke' | 'cluster'>,
  pool: Pool,
  newest: Operation | undefined,
): Promise<boolean> {
  const { pools } = await gke.cluster(cluster);
  if (pools.find(({ name }) => name === pool.name)?.version !== pool.version) return true;
  const operations = await gke.operations(cluster);
  const current = operations.find((each) => each.pool === pool.name && each.type === 'UPGRADE_NODES');
  return current?.name !== newest?.name;
}

/**
 * What stands in for GKE's history, oldest first: the upgrade to the pool's version, and each operation since.
 * Until the upgrade is complete those resume it, and afterwards they only recreate nodes.
 * `operations` are the pool's, newest first.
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
  const change = lastChange?.to === to && lastChange.from ? lastChange : changeOf(hint, operations);
  const { from, startedAt, completeAt = Infinity } = change ?? {};
  if (change?.to !== to || !from || startedAt === undefined) return [];
  const later = operations.filter((operation) => operation.startedAt > startedAt).toReversed();
  return [{ startedAt }, ...later].map((entry, index) => {
    const wasResumed = (later[index]?.startedAt ?? Infinity) < completeAt;
    const state = wasResumed ? 'CANCELED' : 'UNKNOWN';
    return { from: index === 0 ? from : to, to, state, startedAt: entry.startedAt };
  });
}

function changeOf({ operation, from, to }: UpgradeHint, operations: Operation[]): LastChange | undefined {
  const named = operations.find(({ name }) => name === operation);
  return named && to ? { from, to, startedAt: named.startedAt } : undefined;
}

// Remembers which versions a pool's nodes run. GKE reports only the last version that was asked for.
import { isDeepStrictEqual } from 'node:util';
import type { Pool } from '../../../shared/clients/gke-model.ts';
import { compareVersions } from '../../../shared/clients/versions.ts';
import type { StatusView } from '../../../shared/engine/feature.ts';
import type { PoolCondition } from '../../../shared/engine/progress.ts';
import type { ClusterView, Reconciliation } from '../../../shared/engine/view.ts';
import { groupsOf } from '../../../shared/policy/select.ts';
import { MINUTE } from '../../../shared/time/duration.ts';
import { iso } from '../../../shared/time/instant.ts';
import { count, list } from '../../../shared/words.ts';
import { tryToReadNodes } from '../../../shared/workloads/node-count.ts';
import { noteCompletion } from './autopilot.ts';
import { isUpgradeOf } from './history.ts';
import { editUpgrades, readUpgrades, upgrades, type NodeVersions } from './records.ts';

const RECOUNT_MS = 4 * MINUTE;

export function countByVersion(nodes: { version: string }[]): NodeVersions['counts'] {
  const counts: NodeVersions['counts'] = {};
  for (const version of nodes.map((node) => node.version).sort(compareVersions))
    counts[version] = (counts[version] ?? 0) + 1;
  return counts;
}

export function describeCounts(counts: NodeVersions['counts']): string {
  const parts = Object.entries(counts).map(([version, nodes]) => `${count(nodes, 'node')} on ${version}`);
  return list(parts) || 'no nodes';
}

/** `run` is the one to read about why the pool is as it is. */
export async function noteVersions(
  { records, cluster, now }: Pick<ClusterView, 'records' | 'cluster' | 'now'>,
  pool: string,
  counts: NodeVersions['counts'],
  run: string | undefined,
): Promise<void> {
  await noteCompletion({ records, cluster, now }, pool, Object.keys(counts));
  const earlier = (await readUpgrades(records, cluster.id, pool)).nodeVersions;
  const isSame = earlier !== undefined && earlier.run === run && isDeepStrictEqual(earlier.counts, counts);
  if (isSame && now - earlier.at < RECOUNT_MS) return;
  await editUpgrades(records, cluster.id, pool, { nodeVersions: { counts, at: now, run } });
}

/** Whether any node was last seen on another version than the one that GKE reports. */
function differsFrom(pool: Pool, { counts }: NodeVersions): boolean {
  return Object.keys(counts).some((version) => version !== pool.version);
}

function isRecountDue(pool: Pool, known: NodeVersions | undefined, now: number): boolean {
  if (!known) return pool.reconciling;
  return (pool.reconciling || differsFrom(pool, known)) && now - known.at >= RECOUNT_MS;
}

function isMixed(known: NodeVersions | undefined): known is NodeVersions {
  return Object.keys(known?.counts ?? {}).length > 1;
}

/** GKE also changes nodes that no run is watching. */
export async function requestRecount(view: Reconciliation): Promise<void> {
  const { policy, cluster, records, operations, now } = view;
  if (groupsOf(policy, cluster).length === 0) return;
  for (const pool of cluster.pools.filter(({ name }) => operations.some(isUpgradeOf(name)))) {
    const { nodeVersions } = await readUpgrades(records, cluster.id, pool.name);
    if (isRecountDue(pool, nodeVersions, now)) view.requestScan();
  }
}

export async function recountVersions(view: ClusterView): Promise<void> {
  const { cluster, records, kube, now } = view;
  const stored = await records.scan(upgrades, { prefix: `${cluster.id}/` });
  for (const pool of cluster.pools) {
    const known = stored.get(`${cluster.id}/${pool.name}`)?.nodeVersions;
    if (!isRecountDue(pool, known, now)) continue;
    const nodes = (await tryToReadNodes(kube))?.filter((node) => node.pool === pool.name);
    const run = isMixed(known) ? known.run : undefined;
    if (nodes) await noteVersions(view, pool.name, countByVersion(nodes), run);
  }
}

export async function poolConditions({ records, cluster }: StatusView, pool: Pool): Promise<PoolCondition[]> {
  const { nodeVersions } = await readUpgrades(records, cluster.id, pool.name);
  if (!isMixed(nodeVersions)) return [];
  const { counts, at, run } = nodeVersions;
  const description = `It had ${describeCounts(counts)} at ${iso(at)}.`;
  return [{ label: 'mixed versions', description, run, nodesByVersion: counts }];
}

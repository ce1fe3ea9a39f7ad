// The record of a cluster's hold, which keeps steward's own upgrades away too.
import { suggestCommand, type SuggestedCommand } from '../commands.ts';
import type { ClusterView } from '../engine/view.ts';
import { ifRevision, revisionOf } from '../revision.ts';
import type { RecordKind } from '../store/store.ts';
import { iso } from '../time/instant.ts';
import { list } from '../words.ts';

export interface Hold {
  until: number;
  reason: string;
  scope: 'NO_UPGRADES' | 'NO_MINOR_OR_NODE_UPGRADES';
  /** The versions that it is meant to keep away. One such as `1.34` stands for a whole minor. */
  versions: string[];
  run: string;
  groups: string[];
  rule?: string | undefined;
  /** The exclusion has been seen in place. */
  placed: boolean;
}

/** By `CLUSTER/`. It is saved before the exclusion is added, and deleted once that is seen to be gone. */
export const holds: RecordKind<Hold> = { collection: 'holds', format: 1 };

/** It changes when a hold is placed or extended, but not when one that was removed early is put back. */
export function holdRevision(hold: Hold | undefined): string {
  return hold ? revisionOf(hold.run) : revisionOf();
}

/** It is bound to this hold, so that it cannot lift a later one. */
export function releaseCommand(cluster: string, hold: Hold | undefined): SuggestedCommand {
  const purpose = hold?.versions.length ? 'lift the hold, and let a bad version in' : 'lift the hold';
  return suggestCommand(purpose, 'steward', 'release', cluster, ...ifRevision(holdRevision(hold)));
}

/** What lifting a hold would risk, if it keeps a bad version away. */
export function describeReleaseRisk(hold: Hold | undefined): string | undefined {
  if (!hold?.versions.length) return undefined;
  return `The hold keeps ${list(hold.versions)} away, which did harm. Without it, GKE can upgrade the cluster to that.`;
}

/** Whether a version is the held one, or of the held minor. */
export function isCoveredBy(held: string, version: string): boolean {
  return version === held || version.startsWith(`${held}.`);
}

/** Why a version may not be installed on a cluster, if a hold names it. */
export async function holdObjection(
  { records, cluster, now }: Pick<ClusterView, 'records' | 'cluster' | 'now'>,
  version: string,
): Promise<string | undefined> {
  const hold = await records.get(holds, `${cluster.id}/`);
  if (!hold?.versions.some((held) => isCoveredBy(held, version)) || hold.until <= now) return undefined;
  return `A hold keeps ${version} away until ${iso(hold.until)}. ${hold.reason} Release the hold only if you know that the version is safe here.`;
}

import type { Cluster } from '../../../shared/clients/gke-model.ts';
import { exclusiveLock, type Lock } from '../../../shared/engine/locks.ts';
import { hasEnded, type Target } from '../../../shared/engine/run.ts';
import { runs } from '../../../shared/engine/runs.ts';
import { HOLD_NAME, isInPlace } from '../../../shared/fleet/exclusions.ts';
import { holds, isCoveredBy, type Hold } from '../../../shared/fleet/holds.ts';
import type { Transaction } from '../../../shared/store/transaction.ts';
import { readUpgrades } from './records.ts';

/** One run at a time places or releases a cluster's hold. */
export function holdLock({ cluster }: Pick<Target, 'cluster'>): Lock {
  return exclusiveLock('hold', { cluster });
}

export function isHoldInPlace(cluster: Cluster, hold: Hold): boolean {
  return isInPlace(cluster, HOLD_NAME, hold);
}

/** The run that a guard has started to keep a version away from a cluster, if it has not ended yet. */
export async function queuedHold(
  records: Transaction,
  cluster: string,
  version: string,
): Promise<string | undefined> {
  const { holdRuns = [] } = await readUpgrades(records, cluster);
  for (const { run: id } of holdRuns.filter((each) => isCoveredBy(each.version, version))) {
    const run = await records.get(runs, id);
    if (run && !hasEnded(run)) return id;
  }
  return undefined;
}

/** `undefined` deletes the record. */
export async function putHold(records: Transaction, cluster: string, hold: Hold | undefined): Promise<void> {
  // A record can be replaced only once it has been read.
  await records.get(holds, `${cluster}/`);
  records.put(holds, `${cluster}/`, hold);
}

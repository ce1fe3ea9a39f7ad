import type { OnRegression } from '../../../shared/fleet/upgrades.ts';
import type { RecordKind } from '../../../shared/store/store.ts';
import type { Transaction } from '../../../shared/store/transaction.ts';

/** A regression that a guard or a rollout has found. */
export interface Harm {
  from?: string | undefined;
  to: string;
  /** The workloads and probes that failed, and how many Ready Pods each had before. */
  subjects?: string[] | undefined;
  readyBefore?: Record<string, number> | undefined;
  /** The IDs of the run that found it, and of the last rollback for it. */
  guard: string;
  rollback?: string | undefined;
  /** Since when none of the subjects has been seen to fail. */
  wellSince?: number | undefined;
}

/** How many of a pool's nodes ran each version, when that was counted, and the run that explains it. */
export interface NodeVersions {
  counts: Record<string, number>;
  at: number;
  run?: string | undefined;
}

/** A pool's version and, if steward saw the upgrade to that, where and when its first attempt began. */
export interface LastChange {
  to: string;
  from?: string | undefined;
  startedAt?: number | undefined;
  /** When a count first found no node on another version. */
  completeAt?: number | undefined;
}

export interface UpgradeRecord {
  nodeVersions?: NodeVersions;
  /** The last regression. It is followed for as long as its alert is open. */
  harm?: Harm | undefined;
  /** What the last guard left unproven: by workload, the age at which its Pods failed on the version `to`. */
  failureAges?: { to: string; agesMs: Record<string, number> } | undefined;
  /** The last operation that discovery has dealt with. */
  seen?: string | undefined;
  /** Only for a pool of Autopilot. */
  lastChange?: LastChange;
  /** The guard that is judging now, or the rollback that follows it. A request for another guard is told of it. */
  watching?: string | undefined;
  /** Versions that steward has rolled back. It does that by itself only once. */
  undone?: string[];
  /** When the last of those was rolled back. */
  lastUndoneAt?: number;
  /** In the control plane's record: the last `hold` runs that guards started here, and the version that each is for. */
  holdRuns?: { run: string; version: string }[];
  /** The settings that an `upgrade` run has for its guard. */
  requested?:
    | { to: string; at: number; soak?: string | undefined; onRegression?: OnRegression | undefined }
    | undefined;
}

/** By `CLUSTER/POOL`, with no pool for the control plane. */
export const upgrades: RecordKind<UpgradeRecord> = { collection: 'upgrades', format: 1 };

/** By `CLUSTER/`: since when each upgrade rule has been enforced there. */
export const enforcedSince: RecordKind<Record<string, number>> = { collection: 'watches', format: 1 };

export async function readUpgrades(records: Transaction, cluster: string, pool = ''): Promise<UpgradeRecord> {
  return (await records.get(upgrades, `${cluster}/${pool}`)) ?? {};
}

export async function editUpgrades(
  records: Transaction,
  cluster: string,
  pool: string | undefined,
  changes: UpgradeRecord,
) {
  const record = await readUpgrades(records, cluster, pool);
  const edited = { ...record, ...changes };
  if (JSON.stringify(edited) !== JSON.stringify(record))
    records.put(upgrades, `${cluster}/${pool ?? ''}`, edited);
}

// What a feature is given when it looks at the world outside a run.
import type { Backups } from '../clients/backups.ts';
import type { Cluster, Operation, Pool } from '../clients/gke-model.ts';
import type { GkeReader } from '../clients/gke-reader.ts';
import type { Kube } from '../clients/kube.ts';
import type { Web } from '../clients/web.ts';
import type { Log } from '../log.ts';
import type { NotifyOptions } from '../notify/messages.ts';
import type { OwnerNotice } from '../notify/owners.ts';
import type { Urgency } from '../policy/notify.ts';
import type { ActivePolicy } from '../policy/source.ts';
import type { Restore } from '../recovery/continuity.ts';
import type { Transaction } from '../store/transaction.ts';
import type { Attribution, Run } from './run.ts';

/** The policy as it is now, and clients that only read. Changes to `records` are saved together, afterwards. */
export interface FleetView {
  now: number;
  /** The time at the moment of the call, whereas `now` stays at the time when the view was made. */
  clock: () => number;
  policy: ActivePolicy;
  gke: GkeReader;
  web: Web;
  records: Transaction;
  log: Log;
  /** The fleet is that of `steward serve --sandbox`. */
  isSandbox?: boolean | undefined;
  /** The name of the topic, in each watched project, from which steward gets GKE's notifications. */
  notificationTopic: string;
  /** The first moment, from `from` on, at which the schedules have a pool awake. */
  nextAwake: (cluster: Cluster, pool: Pool, from: number) => number;
  /** Tells a person, once per key. Commands go in `options.commands`, never in the text. */
  notify: (key: string, text: string, options?: NotifyOptions) => Promise<void>;
}

/** The same, with one cluster as GKE has it now. */
export interface ClusterView extends FleetView {
  cluster: Cluster;
  kube: Kube;
  backups: Backups;
  /** Tells each namespace's own channels, and no others. Nothing is stored, so the caller prevents duplicates. */
  notifyOwners: (key: unknown[], urgency: Urgency, notices: OwnerNotice[]) => Promise<void>;
  /** The pools that steward has put to sleep. Workloads that ran there are down on purpose. */
  sleepingPools: () => Promise<string[]>;
  /** What any feature has changed on the cluster, and has yet to put back. */
  pendingRestores: () => Promise<PendingRestore[]>;
}

export interface PendingRestore {
  /** `CLUSTER` or `CLUSTER/POOL`. */
  target: string;
  what: string;
}

/** A run that a rule or a parent wants. */
export interface RunRequest {
  action: string;
  /** Names the cause. The same key again finds the same run, ended or not, unless that run was withdrawn. */
  key: unknown[];
  /** The cluster in view by default. */
  cluster?: Cluster;
  pool?: string | undefined;
  rule?: string | undefined;
  /** The rule whose change the run undoes. */
  undoes?: string | undefined;
  /** Whom the audit names. A child has its parent's by default. */
  onBehalfOf?: Attribution | undefined;
  input?: Record<string, unknown>;
  triggerData?: unknown;
  dryRun?: boolean | undefined;
  dueAt?: number;
  /** For a run that answers something that was found, as opposed to one that the clock brought. */
  trigger?: 'discovery';
}

/** For a feature's `scan` and `onNotification`. */
export interface TriggerView extends ClusterView {
  /** Starts a run, unless its key has started one before. */
  ensureRun: (request: RunRequest) => Promise<Run>;
  /** Has a waiting run look again now, and not at its next poll. */
  wakeRun: (id: string) => Promise<void>;
  /** Whether `notify` has been called with this key for this cluster. */
  wasNotified: (key: string) => Promise<boolean>;
}

/** For a feature's `reconcile`. It has no Kubernetes client, so one dead cluster cannot delay a whole project. */
export interface Reconciliation extends Omit<TriggerView, 'kube'> {
  /** The cluster's operations, newest first. */
  operations: Operation[];
  /** When GKE was asked for them. Absent if some may be missing. */
  listedAt: number | undefined;
  /** False while a listing is partial or the policy is unreadable. Start only what returns capacity then. */
  isComplete: boolean;
  /** Brings the project's next reconciliation forward. */
  requeueAt: (at: number) => void;
  /** Has the features' `scan` called for this cluster, at most once in five minutes. */
  requestScan: () => void;
  /** Does one part of the work, such as one pool's. If it fails, that is reported and the other parts go on. */
  isolate: (part: string, work: () => Promise<void>) => Promise<void>;
}

/** For a feature's first look at a cluster after a restore. */
export interface RecoveryView extends TriggerView, Pick<Reconciliation, 'operations' | 'isComplete'> {
  restore: Restore;
  /** What such a run has put on record is up to date. */
  isRunSinceRestore: (id: string) => Promise<boolean>;
}

/** For a feature's `reconcileFleet`. */
export type FleetReconciliation = Omit<FleetView, 'notify'> &
  Pick<TriggerView, 'ensureRun'> & {
    /** Set for 30 days after the store was restored from a copy. */
    restore?: Restore | undefined;
  };

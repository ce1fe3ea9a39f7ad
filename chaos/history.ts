// A history is plain data: a fleet, its rules, what users and GKE will do, and how often things go wrong.
import { MONDAY, type ClusterSpec } from '../sandbox/fleet.ts';
import type { Switches } from '../sandbox/switches.ts';
import { DAY, MINUTE } from '../shared/time/duration.ts';
import type { Caller } from './callers.ts';

export const START = MONDAY;
/** After this, no fault is injected and nobody interferes. So steward has to finish whatever is still undone. */
export const FAULTS_END = START + 90 * MINUTE;
export const PROJECT = 'acme';
export const OTHER_PROJECT = 'acme-prod';
export const TTL_MS = DAY;
export const WARNING_MS = 15 * MINUTE;
export const ROLLOUT_RULE = 'fleet';
/** How long a rollout holds a bad version. It is longer than any other hold, so that none can pass for it. */
export const HOLD_FOR_MS = 35 * MINUTE;
/** What the clusters run before a minor rollout. */
export const OLD_MINOR_VERSION = '1.32.9-gke.1072000';
/** How long a sleep or a wake-up on request lasts. */
export const OVERRIDE_MS = 15 * MINUTE;
/** The size of the pool that child runs work on, in each zone. */
export const SPARE_NODES = 1;
/** The content of a Secret in each cluster. Backups include it, so it passes through steward. */
export const SECRET = 'not-for-the-logs';
/** The image of a bad deploy. Its Pods fail on every version. */
export const BAD_IMAGE = 'app:2';

/** What a history can be about. Each has only some of these, which keeps it short. */
export const TOPICS = [
  'sizes',
  'upgrades',
  'rotation',
  'cleanup',
  'parent runs',
  'rollout',
  'moves',
  'settings',
  'Autopilot',
  'access',
] as const;
export type Topic = (typeof TOPICS)[number];

export interface Period {
  from: number;
  until: number;
}

/** A sleep or a peak. */
export interface SizeRule extends Period {
  kind: 'sleep' | 'peak';
  cluster: string;
  pool: string;
  size: number;
}

/** A change to the policy, which is reverted at the end of its period. */
export interface PolicyEdit extends Period {
  /** With `no rights`, the admin may only read. */
  kind: 'observe' | 'unreadable' | 'no resize rules' | 'no group' | 'freeze' | 'no rights';
  cluster: string;
}

export interface Outage extends Period {
  /** `project` is GKE in the cluster's project. In a `stock-out` or without `quota`, its pools get no new nodes. */
  of: 'store' | 'gke' | 'project' | 'kubernetes' | 'listing' | 'stock-out' | 'quota';
  cluster: string;
}

/** GKE itself fails a cluster's upgrades, from the start of the history. The last two causes are the version's fault. */
export interface UpgradeFailure {
  cluster: string;
  cause: 'control plane' | 'quota' | 'unsupported version' | 'nodes do not join';
  /** How many nodes it replaces first. */
  afterNodes: number;
  until: number;
}

/** An entry of the policy's `approvals`. */
export interface ApprovalRule {
  actions: string[];
  approvers: number;
  exceptRules: boolean;
  expiresAfterMs: number;
}

export interface Wave {
  group: string;
  clusters: string[];
  soakMs: number;
  approve: boolean;
  maxAtOnce: number | undefined;
  /** The only time that its `during` leaves out. */
  closed: Period | undefined;
}

/** A rule that takes the new version to every managed cluster. */
export interface Rollout {
  waves: Wave[];
  isMinor: boolean;
  /** `track` starts it. Otherwise a user does. */
  isTracked: boolean;
  /** How long the person on call takes to answer one of its questions. */
  approvalMs: number;
  /** Asked whether to go on without proof, that person cancels it. */
  cancelsInDoubt: boolean;
  /** It has `holdUpgrades`. */
  freeze: (Period & { cluster: string }) | undefined;
}

/** A rule for all managed clusters. A second one after it wants another label. */
export interface Settings {
  onDrift: 'report' | 'approve' | 'repair';
  /** If it states a maintenance window. That stays open until the history has ended. */
  windowOpensAt: number | undefined;
  statesChannel: boolean;
}

/** A cluster of its own, whose pools are drained, replaced and retired. */
export interface Moves {
  cluster: ClusterSpec;
  /** Its workload fails on the copy. */
  isHarmed: boolean;
  /** When the pool and its copies shrink to one node. */
  sleep: Period | undefined;
}

export type SettingChange = 'team' | 'own label' | 'logging' | 'topic' | 'auto-repair';

export interface RequestBody {
  action: string;
  [field: string]: unknown;
}

/** A user's call to steward. It comes from the admin, unless it names another caller. */
export type ApiCall = { by?: Caller } & (
  | { kind: 'request'; body: RequestBody }
  /** `choice` picks one of the runs that are live at the time. `only` names the action that it must have. */
  | { kind: 'cancel'; choice: number; only?: string }
  | { kind: 'pause' | 'resume' }
);

/** A change that a user or GKE makes to a cluster, without steward. */
export type ClusterChange =
  | { kind: 'upgrade control plane' | 'start rotation' | 'add exclusion' | 'forbid growth' }
  /** From now until the faults end, GKE upgrades the cluster whenever its window and exclusions allow. */
  | { kind: 'auto-upgrade' }
  | { kind: 'upgrade pool' | 'repair pool' | 'cordon' | 'bad deploy'; pool: string }
  /** `start Pod` starts one without a controller, wherever the scheduler puts it. */
  | { kind: 'stock-out' | 'recreate node' | 'start Pod'; pool: string }
  | { kind: 'set size' | 'set maximum'; pool: string; to: number }
  | { kind: 'change setting'; setting: SettingChange }
  | { kind: 'move window'; opensAt: number }
  | { kind: 'protect' | 'recreate namespace'; namespace: string };

export type ExternalEvent =
  | ({ at: number; cluster?: string } & ApiCall)
  | ({ at: number; cluster: string } & ClusterChange);

export const FAULTS = ['kill', 'stall', 'refusal', 'timeout', 'store', 'lose', 'repeat', 'delay'] as const;
export type Fault = (typeof FAULTS)[number];

export interface History {
  seed: number;
  topics: Topic[];
  switches: Switches;
  /** The policy has a group for each. */
  clusters: ClusterSpec[];
  /** It is in the same project and has the same kinds of pools and namespaces, but is in no group. */
  unmanagedCluster: ClusterSpec;
  /** What GKE offers, newest first. */
  versions: string[];
  rollout: Rollout | undefined;
  settings?: Settings;
  moves?: Moves;
  approvalRule?: ApprovalRule;
  /** `holds` means that it holds every cluster after a regression. */
  guard: { soakMs: number; holds: boolean };
  sizeRules: SizeRule[];
  rotation: { from: number; recreateNodes: boolean; gate: 'none' | 'approval' };
  onRegression: 'rollback' | 'halt' | 'approve' | 'notify';
  /** How long the person on call takes to approve a rollback. */
  rollbackApprovalMs: number;
  /** When a job places a hold on every cluster. */
  jobAt: number | undefined;
  concurrency: { perCluster?: number; fleet?: number };
  policyEdits: PolicyEdit[];
  outages: Outage[];
  upgradeFailures: UpgradeFailure[];
  /** When somebody asks for `status`, besides at the end. */
  statusTimes: number[];
  externalEvents: ExternalEvent[];
  /** The chance of each fault at a write to a cluster. Saves and reads are far more common, and get a fraction of it. */
  faultRates: Record<Fault, number>;
}

export function during({ from, until }: Period, at: number): boolean {
  return from <= at && at < until;
}

/** As `HH:MM` in UTC, which is how GKE takes the start of a daily maintenance window. */
export function timeOfDay(at: number): string {
  return new Date(at).toISOString().slice(11, 16);
}

/** Whether the edit takes the cluster out of its groups. */
export function dropsCluster(edit: PolicyEdit | undefined, cluster: string): boolean {
  return edit?.kind === 'no group' && edit.cluster === cluster;
}

export function projectOf(cluster: string): string {
  return cluster.split('/')[0]!;
}

/** Every cluster that is in a group. */
export function managedClusters({ clusters, moves }: History): ClusterSpec[] {
  return moves ? [...clusters, moves.cluster] : clusters;
}

/** Whether an outage is in the way of work on a cluster. */
export function affects({ of, cluster: origin }: Outage, cluster: string): boolean {
  if (of === 'store' || of === 'gke') return true;
  if (of === 'project') return projectOf(origin) === projectOf(cluster);
  // A location that does not answer is missing from the listing of every project.
  return of === 'listing' || origin === cluster;
}

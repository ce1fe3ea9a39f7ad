// The record of a run. `runs.ts` stores it.
import type { Advice, SuggestedCommand } from '../commands.ts';
import type { StoredImpact } from '../impact.ts';
import { DAY } from '../time/duration.ts';
import type { ReasonCode } from './reason-code.ts';

const FINAL_STATUSES = ['planned', 'succeeded', 'failed', 'refused', 'cancelled'] as const;
export const STATUSES = ['running', 'waiting', 'needs-approval', ...FINAL_STATUSES] as const;
export type Status = (typeof STATUSES)[number];
export type FinalStatus = (typeof FINAL_STATUSES)[number];

export const TRIGGERS = [
  'request',
  'command',
  'job',
  'reaction',
  'schedule',
  'notification',
  'discovery',
] as const;

/** What a run works on. `cluster` is `PROJECT/LOCATION/NAME`. */
export type Target = { kind: 'fleet'; cluster?: undefined; pool?: undefined } | ClusterTarget;
export type ClusterTarget =
  | { kind: 'cluster'; cluster: string; pool?: undefined }
  | { kind: 'pool'; cluster: string; pool: string };

export function targetOf(cluster: string | undefined, pool?: string): Target {
  if (cluster === undefined) return { kind: 'fleet' };
  return pool === undefined ? { kind: 'cluster', cluster } : { kind: 'pool', cluster, pool };
}

export interface Cause {
  trigger: (typeof TRIGGERS)[number];
  /** Who asked, for this run or the one that started it. `access` binds the run to their rights. */
  by?: string | undefined;
  /** The rule behind the run. The run stops when the rule no longer covers its cluster. */
  rule?: string | undefined;
  /** The rule whose change the run undoes. It is only for attribution: the run goes on without that rule. */
  undoes?: string | undefined;
  /** When a job was due, or a parent or the run whose place it takes was asked for. That can be long ago. */
  dueAt?: number | undefined;
  /** The run that started this one. */
  parent?: string | undefined;
}

/** Whom the audit names for a run's writes. It gives no right, and stands in for no approval. */
export interface Attribution extends Pick<Cause, 'trigger' | 'by' | 'rule'> {
  approvedBy: string[];
  /** Those of the approvers who did without any others. Absent if none did. */
  breakGlass?: { by: string; reason: string }[] | undefined;
}

/** What a run means to do, in words. A dry run stops at this. */
export interface PlanText {
  summary: string;
  /** What else a person should know beforehand. */
  notes: string[];
  /** What a person can do about the notes, or about a refusal of the plan. */
  commands?: SuggestedCommand[] | undefined;
  /** The command asks first, and a pause, freezes and the concurrency limits hold it back. */
  disruptive?: boolean | undefined;
  /** The revision of what the run decides on, where the action has a `targetState`. */
  revision?: string | undefined;
}

/** How a run ends. */
export interface Ending<Result = unknown> {
  status: FinalStatus;
  reason: string;
  /** The kinds of a refusal's causes. */
  codes?: ReasonCode[] | undefined;
  commands?: SuggestedCommand[] | undefined;
  result?: Result | undefined;
  /** The run that takes over the target. */
  supersededBy?: string | undefined;
  /** The policy or the schedule no longer wanted the run. A schedule that wants it again starts a new one. */
  isWithdrawn?: boolean | undefined;
}

/** As opposed to being cancelled by the policy, by a newer run, or by its own action, which gives a result. */
export function wasStoppedByPerson({ status, result, supersededBy, isWithdrawn }: Ending): boolean {
  return status === 'cancelled' && result === undefined && supersededBy === undefined && !isWithdrawn;
}

/** What a run has once a plan of its has been accepted. */
export interface Progress {
  /** The action's own data. */
  state: unknown;
  purpose: Purpose;
  /** No error ends the run: it waits, tells a person and tries again. */
  keepsTrying: boolean;
}

/**
 * - `change`: the usual case.
 * - `undo`: it only puts back what steward changed, so it goes ahead outside the policy and in `observe` mode.
 * - `watch`: it writes nothing, so it goes ahead in `observe` mode.
 */
export type Purpose = 'change' | 'undo' | 'watch';

/** A run goes through these in order, and can go back from `executing` to `planning`. Step names are stored. */
export type Phase =
  | { kind: 'planning'; progress?: Progress | undefined }
  | { kind: 'executing'; step: string; progress: Progress }
  /** Its end is decided. It first stops its children and puts things back. */
  | { kind: 'finalizing'; ending: Ending; lastStep?: string | undefined; progress?: Progress | undefined }
  | {
      kind: 'ended';
      status: FinalStatus;
      isWithdrawn: boolean;
      supersededBy?: string | undefined;
      codes?: ReasonCode[] | undefined;
      progress?: Progress | undefined;
    };

/** What a run waits for, in any phase but `ended`. */
export interface Waiting {
  since: number;
  /** When a person is told. */
  deadline: number;
  /** An approval and the end of a child each wake the run early. */
  on: 'approval' | 'children' | 'time';
  code?: ReasonCode | undefined;
  /** By ID, the waits of the present step. Each counts its own time, though they may take turns. */
  clocks: Record<string, { since: number; lastAt: number }>;
}

/** A GKE write that may have been sent. It is saved before it is. */
export interface PendingWrite {
  step: string;
  sentAt: number;
  /** GKE's name for it. Absent if the answer was lost. */
  operation?: string | undefined;
  /** GKE did not name `operation`. It was found in the list, and may be somebody else's. */
  isGuess?: boolean | undefined;
  /** How many earlier attempts GKE answered with an operation that ended without effect. */
  wastedAttempts?: number | undefined;
  /** The ID of its audit entry. */
  audit?: string | undefined;
}

/** What happens if nobody answers a question. */
export interface Consequence {
  text: string;
  /** When it happens, if that is known. */
  at?: number | undefined;
  /** Waiting does harm, so the question is critical. */
  isHarmful?: boolean | undefined;
}

export interface Approval {
  id: string;
  /** Exactly what is to be approved. The approval is worth nothing for anything else. */
  subject: string[];
  question: string;
  askedAt: number;
  /** What was last read from the cluster, where the question turns on that. */
  evidence?: string | undefined;
  /** When that evidence was read, or else when the question was last worded. Format 1 has none. */
  checkedAt?: number | undefined;
  ifUnanswered?: Consequence | undefined;
  /** How many people have to agree. */
  needed: number;
  /** The policy's `approvals` asks for it, and not only the action. */
  gated: boolean;
  /** The run has asked something else before, so an answer has to name this one. */
  revised: boolean;
  expiresAfter: number;
  /** Set by the first answer. */
  expiresAt?: number | undefined;
  /** Set by the last answer that is needed. */
  grantedAt?: number | undefined;
}

/** `checkedAt` is the present by default. Without `ifUnanswered`, waiting changes nothing. */
export type Stakes = Pick<Approval, 'evidence' | 'checkedAt' | 'ifUnanswered'>;

/** One person's approval. */
export interface Grant {
  approval: string;
  by: string;
  at: number;
  /** The reason for doing without other approvers. */
  breakGlass?: string | undefined;
}

export interface Run {
  id: string;
  action: string;
  target: Target;
  /** The cluster's groups, as of the last time that it was in any. A run on the fleet has none. */
  groups: string[];
  input: Record<string, unknown>;
  /** What the rule, notification or parent behind the run knew. No request can set it. */
  triggerData?: unknown;
  dryRun: boolean;
  /** The revision of the target that the requester saw. The run begins only while that stands. */
  ifRevision?: string | undefined;
  /**
   * A dry run keeps the impact of its plan. A request that names that dry run gets a copy,
   * and is refused if its own plan does more harm.
   */
  acceptedImpacts?: StoredImpact[] | undefined;
  /** That dry run had to wait, and so showed no plan. The run may do what was asked for, and no harm besides. */
  wasPlanUnseen?: boolean | undefined;
  cause: Cause;
  /** Set if it carries out, follows up or undoes the work of another run. */
  onBehalfOf?: Attribution | undefined;
  createdAt: number;
  updatedAt: number;

  phase: Phase;
  /** The version of the action's own parts of this record. See `Action.stored`. */
  actionFormat: number;
  /** The present situation, for a person. */
  reason: string;
  /** The commands that go with the reason. */
  commands?: SuggestedCommand[] | undefined;
  /** The outcome as data, once it has ended. */
  result?: unknown;
  plan?: PlanText;
  timeline: (Advice & { at: number })[];

  /** The actions that its plan amounts to. */
  effects?: string[];
  approval?: Approval | undefined;
  grants?: Grant[];
  /** How often the meaning of cancelling it has changed, and the last reason. */
  revised?: { times: number; why: string } | undefined;
  /** A pause has stopped it, and it has not gone on since. */
  paused?: boolean | undefined;

  /** By topic, the alerts that it has raised. `raisedAt` is the last time, and is set only while one is open. */
  alerts?: Record<string, { raisedAt?: number; resolutions: number }>;

  /** Every run that it has started or joined. */
  children: string[];
  /** Those of its children that end when it does. One that has ended stays here until the run has answered for it. */
  ownedChildren: string[];
  /** The run to wake when this one ends. */
  awaitedBy?: string | undefined;
  /** The resources that it has locked. */
  locks: string[];

  wakeAt?: number | undefined;
  waiting?: Waiting | undefined;
  lease?: { holder: string; until: number } | undefined;
  pendingWrite?: PendingWrite | undefined;
  /** Its slot under GKE's rate limit: when it may send its next write. */
  writeSlotAt?: number | undefined;
  /** Unexpected errors in a row. */
  errors?: number | undefined;
  /** How many workers in a row have stopped during a write of the present step. */
  stoppedWorkers?: number | undefined;
  /** How often it has planned again since it last waited. */
  replans?: number | undefined;
}

export type ClusterRun = Run & { target: ClusterTarget };

/** The status that users see. */
export function statusOf({ phase, waiting }: Run): Status {
  if (phase.kind === 'ended') return phase.status;
  if (!waiting) return 'running';
  return waiting.on === 'approval' ? 'needs-approval' : 'waiting';
}

/** Format 1 has none. */
export function reasonCodesOf({ phase, waiting }: Run): ReasonCode[] {
  if (phase.kind === 'ended') return phase.codes ?? [];
  return waiting?.code ? [waiting.code] : [];
}

export function hasEnded({ phase }: Run): boolean {
  return phase.kind === 'ended';
}

export function isFinal({ status }: { status: Status }): boolean {
  return (FINAL_STATUSES as readonly string[]).includes(status);
}

/** Whether a plan of the run has ever been accepted. */
export function hasBegun({ phase }: Run): boolean {
  return phase.progress !== undefined;
}

/** The step that it is at, or was at when its end was decided. */
export function stepOf({ phase }: Run): string | undefined {
  if (phase.kind === 'executing') return phase.step;
  return phase.kind === 'finalizing' ? phase.lastStep : undefined;
}

/** Whether somebody asked for this run at one moment, as opposed to a rule that goes on wanting it. */
export function isOneOff({ cause }: Run): boolean {
  return ['request', 'command', 'job', 'reaction'].includes(cause.trigger);
}

/** Whether a person or a program asked for it, as opposed to a rule, a job or a reaction. */
export function wasRequested({ cause }: Run): boolean {
  return cause.trigger === 'request' || cause.trigger === 'command';
}

/** Nobody expects yesterday's request to spring to life, so one that has not begun by then fails. */
export function givesUpAt(run: Run): number | undefined {
  return isOneOff(run) && !hasBegun(run) ? run.createdAt + DAY : undefined;
}

export const LONGEST_REASON = 4000;

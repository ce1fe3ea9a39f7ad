// What an action is given when it plans a run, and when it takes a step.
import type { Operation } from '../clients/gke-model.ts';
import type { Gke } from '../clients/gke.ts';
import type { Kube } from '../clients/kube.ts';
import type { SuggestedCommand } from '../commands.ts';
import type { RunAlertOptions } from '../notify/alerts.ts';
import type { Interruption, Outcome } from './outcome.ts';
import type { ClusterRun, Run, Status } from './run.ts';
import type { ClusterView, FleetView, RunRequest } from './view.ts';

/** For the plan of a run on the fleet. */
export interface FleetPlanning<Input = unknown, TriggerData = unknown> extends FleetView {
  run: Run;
  input: Input;
  triggerData: TriggerData | undefined;
  /** Adds a line to the run's timeline. */
  note: (text: string, commands?: SuggestedCommand[]) => void;
  /** Says that something is wrong, until it is resolved or the run ends. A person is told once for each topic. */
  raiseAlert: (topic: string, text: string, options?: RunAlertOptions) => Promise<void>;
  /** Says that it is over. With `quietMs`, only if it has not been raised for that long. */
  resolveAlert: (topic: string, text: string, quietMs?: number) => Promise<void>;
}

/** For the plan of a run on a cluster or a pool. */
export interface Planning<Input = unknown, TriggerData = unknown>
  extends FleetPlanning<Input, TriggerData>, ClusterView {
  run: ClusterRun;
}

/** For a step of a run on the fleet. It changes clusters through child runs. */
export interface FleetStep<Input = unknown, State = unknown, TriggerData = unknown> extends FleetPlanning<
  Input,
  TriggerData
> {
  /** Change it in place. It is saved with the run. */
  state: State;
  /**
   * Starts a run, or finds the one that this key started before. Call it again to see how that run is doing,
   * and return `waitForChildren` until it has ended.
   */
  startChild: <Result>(action: ChildContract<Result>, request: ChildRequest) => Promise<Child<Result>>;
  /** Cancels one of its own children, which puts things back first. */
  cancelChild: (id: string, reason: string) => Promise<void>;
  /**
   * Says that this step tells people how these children have ended, in a question or in its own failure.
   * Any other failure that a child has left to its parent is reported when the parent ends.
   */
  answerForChildren: (ids: string[]) => Promise<void>;
  /** Reports the failures of these children now, since it goes on without them. */
  reportChildren: (ids: string[]) => Promise<void>;
  /** Has another run take its next step now, since this one has changed a record that it reads. */
  wakeRun: (id: string) => Promise<void>;
  /** The same for its parent, if that waits for its children. It writes nothing, so many children can do it at once. */
  wakeParent: () => void;
}

/** For a step of a run on a cluster or a pool. Its `gke` and `kube` only read. */
export interface Step<Input = unknown, State = unknown, TriggerData = unknown>
  extends Planning<Input, TriggerData>, FleetStep<Input, State, TriggerData> {
  run: ClusterRun;
  /**
   * Takes a GKE write as far as it can go now. Returns nothing once the write is applied.
   * Until then the step returns what this does, and calls it again on its next turn.
   */
  gkeWrite: <Own extends Outcome = never>(write: GkeWrite<Own>) => Promise<Interruption | Own | undefined>;
  /** Sends Kubernetes writes, which have to be safe to repeat. Returns nothing once they are sent. */
  kubeWrite: <Own extends Outcome = never>(write: KubeWrite<Own>) => Promise<Interruption | Own | undefined>;
}

/** All that a parent knows of the action that it starts. An `Action` is one. */
export interface ChildContract<Result> {
  name: string;
  /** Never set. It only carries the type. */
  resultType?: Result;
}

export interface ChildRequest extends Omit<RunRequest, 'action' | 'dueAt' | 'trigger'> {
  /** The child goes on when its parent ends. Otherwise it is cancelled then. */
  outlivesParent?: boolean;
  /** The child would start without this parent too, so the rights of whoever asked for the parent do not bind it. */
  independent?: boolean;
  /** The child waits for a freeze or its turn however long that takes, even if the parent was a request. */
  isPatient?: boolean;
  /**
   * The parent's plan has shown what the child does. The child then counts as asked for when its parent was, and has
   * the parent's approval and accepted impacts. If its own plan goes beyond those, it asks or is refused as any run is.
   */
  isPartOfPlan?: boolean;
}

export interface Child<Result> {
  id: string;
  status: Status;
  hasEnded: boolean;
  reason: string;
  commands: SuggestedCommand[] | undefined;
  /** Absent until it has ended, and if it ended without one, as a cancelled run does. */
  result: Result | undefined;
  run: Run;
}

/**
 * What may hold a write back. The first two are sent only under a plan that says that it disrupts.
 * - `disruptive`: the preconditions, a pause, freezes and the concurrency limits.
 * - `emergency`: the preconditions and a pause. It also needs no slot under GKE's rate limit.
 * - `harmless`: the preconditions.
 * - `undo`: nothing. It puts back what steward changed.
 */
export type WriteKind = 'disruptive' | 'emergency' | 'harmless' | 'undo';

/** A hook may be synchronous. */
export type Eventually<T> = T | Promise<T>;

/** `Own` stands for the outcomes that the write's own functions return. */
export interface Write<Own> {
  kind: WriteKind;
  /** It keeps harm away, so it is sent even where no removal guard can be placed. */
  isProtective?: boolean;
  /** For the audit entry. The values are JSON, and hold nothing secret. */
  change: { what: string; before: unknown; after: unknown };
  /** A precondition of this write alone. It is checked first. */
  check?: () => Eventually<Own | undefined>;
  /** What to return instead when a gate or one of the action's preconditions holds the write back. */
  onBlocked?: (blocker: Interruption) => Eventually<Own | Interruption>;
  /** Called once nothing holds the write back. What it puts in records and state is saved before the write. */
  beforeSend?: () => Eventually<unknown>;
}

export interface KubeWrite<Own> extends Write<Own> {
  /** A sentence in the past tense, for the log and the timeline. */
  description: string;
  /** Keeps it out of the timeline. */
  isQuiet?: boolean;
  /** Gets the ID of its audit entry before the write is sent, for a step that reads the effect back later. */
  onAudited?: (entry: string) => void;
  /** `now` is the time after the save, which slow reads can put well past the step's. */
  send: (kube: Kube, now: number) => Promise<unknown>;
}

export interface GkeWrite<Own> extends Write<Own> {
  /** Completes "GKE is …", as in "resizing pool apps". */
  description: string;
  /** Makes the one call. It gives no operation if the call has none, as when it cancels one. */
  send: (gke: Gke) => Promise<Operation | undefined>;
  /** Recognises the write's operation if GKE's answer was lost. Without it, only one that GKE named counts. */
  matches?: (operation: Operation) => boolean;
  /** Reads whether the write's effect is there. It is asked before sending, and once the operation has ended. */
  isApplied: (operation: Operation | undefined) => Eventually<boolean>;
  /** How long the operation may take before a person is told. Two hours by default. */
  patienceMs?: number;

  /** Called as soon as the operation is known. With it, the write counts as applied from then on. */
  onStarted?: (operation: Operation) => Eventually<unknown>;
  /** Called once it is known whether GKE took an attempt. After that, the attempt cannot arrive late. */
  onAnswered?: (answer: { sentAt: number; wasAccepted: boolean }) => Eventually<unknown>;
  /** The operation failed. The run fails by default. Return nothing to go on all the same. */
  onFailed?: (error: string, isApplied: boolean) => Eventually<Own | undefined>;
  /** GKE's own operation for it ended well, with no effect. By default it is sent again, five times at most. */
  onNoEffect?: () => Eventually<Own | undefined>;
  /** The answer was lost, and nothing shows the write. With this, it is never sent again. Return nothing to go on. */
  onUnanswered?: (sentAt: number) => Eventually<Own | undefined>;
}

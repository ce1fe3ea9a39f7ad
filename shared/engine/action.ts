// The contract between the engine and an action.
import type * as z from 'zod';
import type { Advice } from '../commands.ts';
import type { Impact } from '../impact.ts';
import type { ActivePolicy } from '../policy/source.ts';
import type { Transaction } from '../store/transaction.ts';
import type { Lane } from './console-section.ts';
import type { Lock } from './locks.ts';
import type { End, Interruption, Outcome, Wait } from './outcome.ts';
import type { RunProgress } from './progress.ts';
import type { Approval, Ending, PlanText, Purpose, Run, Stakes, Target } from './run.ts';
import type { ChildContract, Eventually, FleetPlanning, FleetStep, Planning, Step } from './step.ts';
import type { NeededRight } from './stop-rights.ts';
import type { ClusterView } from './view.ts';

export interface Plan<State, StepName extends string = string> extends PlanText {
  kind: 'plan';
  first: StepName;
  state: State;
  /** `change` by default. */
  purpose?: Purpose | undefined;
  /** No error ends the run: it waits, tells a person and tries again. */
  keepsTrying?: boolean;
  /** Reasons to refuse this plan, each with what would lift it. See also `Action.preconditions`. */
  blockers?: End[];
  /** What it destroys or disrupts. A request that names a dry run may do no more than that one's plan. */
  impacts?: Impact[];
  /** It disrupts, but only a pause holds it back. */
  emergency?: boolean;
  /** It disrupts, but has to begin at once. The gates hold back only its disruptive writes. */
  disruptsLater?: boolean;
  /** The actions that it amounts to, for `access` and `approvals`. Its own by default. */
  effects?: string[];
  /** Further actions, whose `approvals` apply to it too. It takes no rights for them. */
  gatedLike?: string[];
  /** What an approval under `approvals` covers. It must not change with the time alone. The summary by default. */
  subject?: string[];
  /** A person has to agree before the run begins. */
  approval?: Pick<Approval, 'subject' | 'question'> | undefined;
  /** For whoever has to approve it, for any reason: what is at stake. It is called only while the run asks. */
  stakes?: () => Eventually<Stakes>;
  /** The plan as data. It is the `result` of a run that is only planned, and of a dry run that is refused. */
  preview?: object;
}

/** What planning comes to: a plan, or else a wait or an end. */
export type Decision<State, StepName extends string = string, Result = unknown> =
  | Plan<State, StepName>
  | Wait
  | End<Result>;

/** What `finalize` has to add to the end of a run. */
export interface Postscript<Result = unknown> extends Advice {
  result?: Result;
}

/** The cluster or pool that a request is for. */
export interface TargetView extends Pick<ClusterView, 'cluster' | 'gke' | 'records'> {
  pool: string | undefined;
}

export interface TargetState {
  revision: string;
  /** Sentences for someone who saw an older revision. */
  description: string;
}

interface ActionOn<
  Planner,
  Stepper extends { state: unknown },
  Input,
  Result,
  StepName extends string,
> extends ChildContract<Result> {
  /**
   * For `steward --help`: one sentence, and what follows the cluster in a typical command.
   * An action on the fleet or on a cluster can name fields of its input that the command takes as `arguments`, and not as flags.
   */
  help: { summary: string; example: string; arguments?: string[] };
  /** Only steward starts it. It has no request, command or job, and `access` and `approvals` do not apply to it. */
  isInternal?: boolean;
  /** A job or a reaction has to name its pools, where leaving them out would mean all of them. */
  needsPool?: boolean;
  /** For `either`: a job or a reaction that leaves out `pool` gets a run for each pool, and not one for the cluster. */
  isPerPoolInRules?: boolean;
  /** The rule that a request names. The run then goes by that rule's mode. */
  ruleOf?(input: Input): string | undefined;
  /** The fields of a request. Parsing its output again must give the same, since the output is stored. */
  input: z.ZodObject & z.ZodType<Input>;
  /** A run waits until it can take all of these together, and keeps them until it ends. */
  locks(target: Target, input: Partial<Input>): Lock[];
  /** A newer run stops an older one that has its first lock, instead of waiting for it. */
  supersedes?: boolean;
  /** The exceptions to `supersedes`: these two runs take turns, and both are carried out. */
  takesTurns?(newer: Run, older: Run): boolean;

  /** Changes records together with the run's creation, for what has to hold before its first turn. */
  onStart?(run: Run, records: Transaction): void;
  /** Only reads. It is called again after every wait, until the run is free to begin. */
  plan(planning: Planner): Eventually<Decision<Stepper['state'], StepName, Result>>;
  /**
   * What has to hold for the run to write. It is checked with the plan's state when that is made, and again
   * before every write. Each entry is what happens because something does not hold: a refusal, a wait or an end.
   */
  preconditions?(step: Planner & { state: Stepper['state'] }): Eventually<Interruption[]>;
  /** Any step can be repeated, so each looks at the world before it changes anything. */
  steps: Record<StepName, (step: Stepper) => Eventually<Outcome<StepName, Result>>>;
  /**
   * Puts things back, however the run ends. `state` is undefined if the run never began.
   * Text that it returns is added to the reason. A `result` beside it replaces the run's.
   * After a wait it is called again, and a failure fails the run.
   */
  finalize?(
    step: Omit<Stepper, 'state'> & { state: Stepper['state'] | undefined },
    ending: Ending<Result>,
  ): Promise<Postscript<Result> | string | Interruption | undefined>;

  /** What goes on although the run is cancelled, in a sentence for whoever cancels it. */
  cancelCaveat?: string;
  /** The rights that it takes to cancel or supersede a run, besides those for the run itself. */
  rightsToStop?(run: Run, policy: ActivePolicy): NeededRight[];
  /** What a request decides on, such as the hold that it would lift. It gives the command `--if-revision`. */
  targetState?(target: TargetView): Promise<TargetState>;
  /** How long a lock, another GKE operation or errors may hold a run up before a person is told, if that is urgent. */
  blockedPatienceMs?(run: Run): number | undefined;
  /** Whether a run that changed something by itself is routine news, which few channels want. Not by default. */
  isRoutine?(run: Run): boolean;
  /** Whether it leaves the news of its end to its parent. A failure is reported even if the parent never reads it. */
  isReportedByParent?(run: Run): boolean;
  /** The alert that a run's failure opens and its success resolves. By default there is one for each target and rule. */
  failureAlert?(run: Run): string | undefined;
  /** The other alerts that are over once a run has succeeded. */
  resolves?(run: Run): string[];
  /** For the run's page in the console: its parts, drawn as lanes. */
  lanes?(run: Run): Lane[];
  /** What a run is doing and how far it has got, from its state. It is called only while the run takes its steps. */
  progress?(run: Run): RunProgress;
  /** Raise `format` when state, step names or trigger data change. `migrate` converts an older run in place. */
  stored?: { format: number; migrate(run: Run): void };
}

/** An action on a cluster, on a pool, or on either. */
export interface Action<
  Input = unknown,
  State = unknown,
  TriggerData = unknown,
  Result = unknown,
  StepName extends string = string,
> extends ActionOn<Planning<Input, TriggerData>, Step<Input, State, TriggerData>, Input, Result, StepName> {
  scope: 'cluster' | 'pool' | 'either';
  /** For `either`, where the input says which of the two is meant. */
  scopeOf?(input: Partial<Input>): 'cluster' | 'pool';
}

export interface FleetAction<
  Input = unknown,
  State = unknown,
  TriggerData = unknown,
  Result = unknown,
  StepName extends string = string,
> extends ActionOn<
  FleetPlanning<Input, TriggerData>,
  FleetStep<Input, State, TriggerData>,
  Input,
  Result,
  StepName
> {
  scope: 'fleet';
}

// eslint-disable-next-line @typescript-eslint/no-explicit-any -- each action has its own types
export type AnyAction = Action<any, any, any, any, any> | FleetAction<any, any, any, any, any>;

/** An action as the engine calls it. The engine gives each the kind of step that its scope asks for. */
export type EngineAction = Omit<FleetAction, 'scope'> & Pick<AnyAction, 'scope'>;

/** What a request or a job with this input works on. */
export function scopeFor(
  actions: readonly AnyAction[],
  name: string,
  input: Record<string, unknown>,
): AnyAction['scope'] {
  const action = findAction(actions, name) as AnyAction;
  return action.scope === 'fleet' ? 'fleet' : (action.scopeOf?.(input) ?? action.scope);
}

export function findAction(actions: readonly AnyAction[], name: string): EngineAction {
  const action = actions.find((each) => each.name === name);
  if (!action) throw new Error(`There is no action named ${name}.`);
  return action as EngineAction;
}

/** Brings the action's own parts of a run that an earlier version stored up to date. */
export function migrateRun({ stored }: EngineAction, run: Run): void {
  const format = stored?.format ?? 1;
  if (run.actionFormat > format) throw new Error(`Run ${run.id} was stored by a newer steward.`);
  if (run.actionFormat < format) stored?.migrate(run);
  run.actionFormat = format;
}

// What a step returns. Waiting is an outcome, never a sleep or an exception.
import type { SuggestedCommand } from '../commands.ts';
import { HOUR, SECOND } from '../time/duration.ts';
import type { ReasonCode } from './reason-code.ts';
import type { Ending, FinalStatus, Waiting } from './run.ts';

export interface Wait {
  kind: 'wait';
  reason: string;
  /** Tells apart the waits of one step. Each has its own deadline, and its own message when that passes. */
  id: string;
  /** Set by the gates. */
  code?: ReasonCode;
  /** Its time starts afresh, even if a wait with this ID came up a short while ago. */
  restarts?: boolean;
  /** What a person can do about it. */
  commands?: SuggestedCommand[] | undefined;
  /** How soon to look again. Long waits are looked at less often. */
  everyMs: number;
  /** How long the wait may last before a person is told. */
  patienceMs: number;
  /** The wait ends at this known time, so `everyMs` and `patienceMs` do not apply. */
  until?: number | undefined;
  /** With `until`: when a person is told, if the end keeps being put off. */
  deadline?: number;
  on?: Waiting['on'];
}

export type End<Result = never> = { kind: 'end' } & Ending<Result>;

/** An outcome that any step of any action can return, since it names no step and has no result. */
export type Interruption = Wait | End | { kind: 'replan' };

export type Outcome<StepName extends string = string, Result = unknown> =
  | { kind: 'next'; step: StepName }
  | { kind: 'replan' }
  | Wait
  | End<Result>;

interface Details {
  commands?: SuggestedCommand[] | undefined;
}

/** Makes the end of a run. `reason` is for people, and `result` is the same news as data. */
interface MakeEnd {
  <Result>(reason: string, details: Details & { result: Result }): End<Result>;
  (reason: string, details?: Details): End;
}

function endingAs(status: FinalStatus): MakeEnd {
  return (reason: string, details?: Details): End => ({ kind: 'end', status, reason, ...details });
}

export function next<const StepName extends string>(step: StepName): { kind: 'next'; step: StepName } {
  return { kind: 'next', step };
}

/** The world is no longer what the plan saw. The run plans again, and passes the gates again. */
export function replan(): { kind: 'replan' } {
  return { kind: 'replan' };
}

export function wait(reason: string, options: Partial<Omit<Wait, 'kind' | 'reason'>> = {}): Wait {
  return { kind: 'wait', reason, id: 'step', everyMs: 30 * SECOND, patienceMs: HOUR, ...options };
}

export const done = endingAs('succeeded');
/** It was tried, and did not work. */
export const fail = endingAs('failed');
/** It is no longer wanted. */
export const cancel = endingAs('cancelled');

type Codes = ReasonCode | ReasonCode[];

/** It would be wrong or unsafe to go on. Name every blocker, and what lifts it. */
export function refuse<Result>(
  codes: Codes,
  reason: string,
  details: Details & { result: Result },
): End<Result>;
export function refuse(codes: Codes, reason: string, details?: Details): End;
export function refuse(codes: Codes, reason: string, details?: Details): End {
  return { kind: 'end', status: 'refused', codes: [...new Set([codes].flat())], reason, ...details };
}

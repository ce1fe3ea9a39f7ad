// What a cleanup run keeps between its steps, and what it ends with.
import type { Outcome } from '../../../shared/engine/outcome.ts';
import type { Planning, Step } from '../../../shared/engine/step.ts';
import type { Input, TriggerData } from './input.ts';
import type { KeptBecause } from './kept-because.ts';

export type StepName = 'warnOwners' | 'deleteNext' | 'stripFinalizers' | 'followDeletions';

export interface PlannedDeletion {
  name: string;
  uid: string;
  /** See `identity` in `decide.ts`. */
  identity: string;
  /** Where its backup is. */
  backup?: string | undefined;
  /** What the rule chose to destroy unsaved, in sentences. */
  notSaved?: string[];
  /** As they were just before its deletion was sent. Its owner's channel is found by them. */
  labels?: Record<string, string>;
  attempts?: number;
  /** The ID of its audit entry, until the namespace is seen to be gone. */
  auditEntry?: string | undefined;
}

export interface NamespaceNote {
  name: string;
  reason: string;
}

interface KeptNamespace extends NamespaceNote {
  /** Absent if version 0.1.0 kept it. */
  keptBecause?: KeptBecause;
}

export interface State {
  toDelete: PlannedDeletion[];
  deleted: PlannedDeletion[];
  warned: string[];
  /** How often warning has been put off for an error that may pass. */
  warnRetries?: number;
  /** Those that were no longer due when their turn came. */
  kept: KeptNamespace[];
  /** Those that could not be warned or deleted. */
  failed: NamespaceNote[];
}

export interface Result extends Pick<State, 'warned' | 'kept' | 'failed'> {
  /** Those that were read back as gone. */
  deleted: Pick<PlannedDeletion, 'name' | 'backup' | 'notSaved'>[];
}

export type CleanupPlanning = Planning<Input, TriggerData>;
export type CleanupStep = Step<Input, State, TriggerData>;
export type CleanupOutcome = Outcome<StepName, Result>;

export function emptyState(): State {
  return { toDelete: [], deleted: [], warned: [], kept: [], failed: [] };
}

export function resultOf({ warned, deleted, kept, failed }: State): Result {
  return {
    warned,
    deleted: deleted.map(({ name, backup, notSaved }) => ({ name, backup, notSaved })),
    kept,
    failed,
  };
}

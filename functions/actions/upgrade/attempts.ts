// GKE lists each attempt at an upgrade by itself. One that a maintenance window cut off shows as cancelled, and
// the attempt that resumes it may name either the original version or the target as its start.
import type { Operation, Upgrade } from '../../../shared/clients/gke-model.ts';
import { operationOfUpgrade, OPERATIONS_KEPT_MS } from '../../../shared/clients/upgrade-history.ts';

export interface Attempt extends Upgrade {
  /** Absent once GKE has forgotten it. */
  operation?: Operation | undefined;
}

/** The second step of a two-step minor upgrade leaves the version as it is, and ends the emulation of the older minor. */
export function isSecondStep({
  from,
  to,
  fromEmulated,
  toEmulated,
}: Partial<Record<'from' | 'to' | 'fromEmulated' | 'toEmulated', string | undefined>>): boolean {
  return (
    Boolean(to && fromEmulated) &&
    from === to &&
    fromEmulated !== toEmulated &&
    !to?.startsWith(`${fromEmulated}.`)
  );
}

export function toAttempt(entry: Upgrade, operations: Operation[]): Attempt {
  const operation = operationOfUpgrade(entry, operations);
  if (!operation) return entry;
  return { ...entry, operation, state: stateOf(entry, operation), startedAt: operation.startedAt };
}

/** The operation says whether the attempt has ended. The history says how, if it knows yet. */
function stateOf({ state }: Upgrade, { done, error }: Operation): string {
  if (!done) return 'RUNNING';
  if (['SUCCEEDED', 'FAILED', 'CANCELED'].includes(state)) return state;
  if (!error) return 'SUCCEEDED';
  return /\boperation\b.{0,80}\b(aborted|cancell?ed)|^(aborted|cancell?ed)\b/i.test(error)
    ? 'CANCELED'
    : 'FAILED';
}

/** Of all attempts, oldest first, those that belong to the last change of version. */
export function attemptsAtLatest(attempts: Attempt[], operations: Operation[]): Attempt[] {
  let latest: Attempt[] = [];
  for (const attempt of attempts) {
    const previous = latest.at(-1);
    if (previous && resumes(attempt, previous, operations)) latest.push(attempt);
    else if (attempt.from !== attempt.to || isSecondStep(attempt)) latest = [attempt];
  }
  return latest;
}

function resumes(attempt: Attempt, previous: Attempt, operations: Operation[]): boolean {
  const wasCutShort = ['CANCELED', 'FAILED'].includes(previous.state);
  if (!wasCutShort || attempt.to !== previous.to) return false;
  if (isSecondStep(attempt) !== isSecondStep(previous)) return false;
  if (attempt.from === attempt.to) return true;
  // The history need not list a rollback, so any other operation in between may have been one.
  const isBetween = ({ startedAt }: Operation) =>
    startedAt > previous.startedAt && startedAt < attempt.startedAt;
  return !operations.some(isBetween) && attempt.startedAt - previous.startedAt < OPERATIONS_KEPT_MS;
}

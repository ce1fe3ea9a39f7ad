// GKE's upgrade history names no operations, so an entry and an operation are matched by when they began.
import { DAY, MINUTE } from '../time/duration.ts';
import type { Operation, Upgrade } from './gke-model.ts';

/** An entry and its operation begin at most this far apart. */
export const SAME_START_MS = 2 * MINUTE;
/** GKE keeps an operation for this long. The history need not list a rollback, so an older one does not show. */
export const OPERATIONS_KEPT_MS = 12 * DAY;

/** The operation of an entry, if GKE lists it. */
export function operationOfUpgrade(entry: Upgrade, operations: Operation[]): Operation | undefined {
  const apart = ({ startedAt }: Operation) => Math.abs(startedAt - entry.startedAt);
  const [nearest] = operations
    .filter((each) => apart(each) <= SAME_START_MS)
    .sort((a, b) => apart(a) - apart(b));
  return nearest;
}

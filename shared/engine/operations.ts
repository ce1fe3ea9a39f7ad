// Finds and waits for the operation of a GKE write.
import type { Operation } from '../clients/gke-model.ts';
import { HOUR, MINUTE, SECOND } from '../time/duration.ts';
import { wait, type Wait } from './outcome.ts';
import type { PendingWrite } from './run.ts';
import type { ClusterView } from './view.ts';

/** A new operation can be missing from GKE's answers for a moment. */
export const LISTING_LAG_MS = MINUTE;
/** Our clock and GKE's need not agree. */
export const CLOCK_SKEW_MS = 5 * SECOND;

/** By its name, or else the first one that matches and began after the write was sent. That name is then kept. */
export async function findOperation(
  { gke, cluster }: Pick<ClusterView, 'gke' | 'cluster'>,
  write: Pick<PendingWrite, 'sentAt' | 'operation' | 'isGuess'>,
  matches: ((operation: Operation) => boolean) | undefined,
): Promise<Operation | undefined> {
  if (write.operation) return gke.operation(cluster, write.operation);
  if (!matches) return undefined;
  const operations = await gke.operations(cluster);
  const found = operations.findLast(
    (each) => each.startedAt >= write.sentAt - CLOCK_SKEW_MS && matches(each),
  );
  if (found) Object.assign(write, { operation: found.name, isGuess: true });
  return found;
}

/** Waits while an operation runs. If none was found, it waits for as long as one may yet show up. */
export function awaitOperation(
  operation: Operation | undefined,
  { description, patienceMs = 2 * HOUR }: { description: string; patienceMs?: number | undefined },
  sinceSentMs = 0,
): Wait | undefined {
  if (operation?.done) return undefined;
  if (operation) return wait(`GKE is ${description} (${operation.name}).`, { id: 'operation', patienceMs });
  if (sinceSentMs >= LISTING_LAG_MS) return undefined;
  return wait(`Looking for signs that GKE is ${description}.`, { id: 'lost answer' });
}

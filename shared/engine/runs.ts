import type { RecordKind } from '../store/store.ts';
import type { OnUnreadable, Transaction } from '../store/transaction.ts';
import { DAY } from '../time/duration.ts';
import { followUpOf } from './attribution.ts';
import { hasEnded, type Attribution, type Run } from './run.ts';
import { fromFormat1 } from './run-format-1.ts';

const KEPT_FOR = 90 * DAY;

/** By ID. */
export const runs: RecordKind<Run> = {
  collection: 'runs',
  format: 2,
  migrate: fromFormat1,
  index(run) {
    const { createdAt, updatedAt, lease, wakeAt } = run;
    if (hasEnded(run)) return { createdAt, expiresAt: updatedAt + KEPT_FOR };
    return { createdAt, dueAt: lease?.until ?? wakeAt };
  },
};

/** `followUpOf` a stored run. One that has expired or cannot be read names nobody, and holds no work up. */
export async function followUpOfRun(records: Transaction, id: string): Promise<Attribution | undefined> {
  const run = (await records.scan(runs, { prefix: id }, () => undefined)).get(id);
  return run && followUpOf(run);
}

/** The runs that have not ended, those that are due first. */
export async function liveRuns(
  records: Transaction,
  onUnreadable?: OnUnreadable,
  limit = 100_000,
): Promise<Run[]> {
  const all = { by: 'dueAt', until: Number.MAX_SAFE_INTEGER, limit } as const;
  return [...(await records.scan(runs, all, onUnreadable)).values()];
}

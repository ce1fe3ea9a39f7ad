import type { RecordKind } from '../store/store.ts';
import type { Transaction } from '../store/transaction.ts';
import { MINUTE } from '../time/duration.ts';

export const LAST_TICK = 'last';

/** An older tick says nothing about the present. */
export const LONGEST_GAP_MS = 5 * MINUTE;

export interface TickRecord {
  at: number;
  /** The first tick after the last gap. */
  steadySince?: number;
  /** Set while many runs are overdue: the oldest of them were due by this time. */
  backlogUntil?: number | undefined;
}

export const ticks: RecordKind<TickRecord> = { collection: 'ticks', format: 1 };

/** Returns the tick that was on record before. */
export async function recordTick(records: Transaction, tick: TickRecord): Promise<TickRecord | undefined> {
  const last = await records.get(ticks, LAST_TICK);
  if (last && last.at >= tick.at) return last;
  records.put(ticks, LAST_TICK, { ...tick, steadySince: steadySince(last, tick.at) });
  return last;
}

/** Since when ticks have come without a gap, if one comes `now`. */
export function steadySince(last: TickRecord | undefined, now: number): number {
  if (!last || now - last.at > LONGEST_GAP_MS) return now;
  return last.steadySince ?? last.at;
}

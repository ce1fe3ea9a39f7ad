// What steward stores about the nodes that it has saved.
import {
  editLedger,
  endOfRetention,
  splitByMonth,
  type Ledger,
  type LedgerEntry,
} from '../../../../shared/store/ledger.ts';
import type { Transaction } from '../../../../shared/store/transaction.ts';
import type { DesiredState } from '../desired-state.ts';

export interface Machine {
  type: string;
  isSpot: boolean;
  /** One of the pool's zones, where Compute Engine can be asked about the type. */
  zone: string;
}

/** From `at` on, a pool had this many nodes fewer than its own size. In a peak the number is negative. */
export interface Saving extends LedgerEntry {
  nodes: number;
  machine: Machine;
  /** Nothing was changed. A rule in observe mode would have saved them. */
  isObserved?: boolean | undefined;
}

export interface EndedSaving extends Saving {
  until: number;
}

/** A saving that is still going on. It is in the pool's record, which reconciliation reads anyway. */
export interface Meter {
  saving: Saving;
  /** The operations that began up to then have been counted. */
  countedThrough: number;
  /** The notes that are yet to be counted, oldest first. */
  sent?: SentResize[] | undefined;
  readings?: Reading[] | undefined;
}

/** A resize that steward was about to send, and the nodes that its size saves. */
export interface SentResize {
  sentAt: number;
  nodes: number;
  /** Absent unless GKE's answer named it. */
  operation?: string | undefined;
}

/** The nodes that a pool was seen to save. A worker can stall, so the moment is only known to lie between two times. */
export interface Reading {
  since: number;
  until: number;
  nodes: number;
}

/** The same for a rule in observe mode. */
export interface ObservedMeter extends Pick<Meter, 'saving' | 'countedThrough'> {
  desired: DesiredState;
  /** The schedule's next change. The saving ends then, even if steward is not running. */
  endsBy?: number | undefined;
}

/** No entry reaches past the end of its month. */
export const savings: Ledger<EndedSaving> = {
  collection: 'savings',
  format: 1,
  index: (entries) => ({ expiresAt: endOfRetention(entries) }),
};

export function asEnded({ saving, endsBy = Infinity }: Meter & { endsBy?: number | undefined }, at: number) {
  return { ...saving, until: Math.max(saving.at, Math.min(at, endsBy)) };
}

/** The caller removes the meter in the same transaction, so no kill or duplicate can count a moment twice. */
export async function recordSaving(records: Transaction, meter: Meter | undefined, endedAt: number) {
  if (!meter || meter.saving.nodes === 0) return;
  const ended = asEnded(meter, endedAt);
  for (const { since, until } of splitByMonth({ since: ended.at, until: ended.until })) {
    const entry = { ...ended, at: since, until };
    await editLedger(records, savings, entry, (entries) => [...entries, entry]);
  }
}

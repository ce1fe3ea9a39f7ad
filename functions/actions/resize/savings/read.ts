// Finds the savings of a period: those in the ledger, and those that are still going on.
import type { ReportView } from '../../../../shared/engine/report-section.ts';
import { readMonths, type Period } from '../../../../shared/store/ledger.ts';
import { pools } from '../records.ts';
import { asEnded, savings, type EndedSaving } from './ledger.ts';

type SavingsView = Pick<ReportView, 'readAll' | 'period' | 'now' | 'mayRead'>;

/** Those that the reader may see, each cut to the period. */
export async function* eachSaving(view: SavingsView): AsyncGenerator<EndedSaving> {
  const { readAll, period, mayRead } = view;
  const counts = ({ at, until, nodes, groups }: EndedSaving) =>
    at < period.until && until > period.since && nodes !== 0 && mayRead(groups);

  // The meters are read first. One that ends between the two reads is then found twice, and counted once.
  const ongoing = await readOngoing(view);
  for await (const saving of readMonths(readAll, savings, period)) {
    const subject = subjectOf(saving);
    const hasEndedMeanwhile = saving.until > (ongoing.get(subject)?.at ?? Infinity);
    if (hasEndedMeanwhile) ongoing.delete(subject);
    if (counts(saving)) yield cutTo(period, saving);
  }
  for (const saving of ongoing.values().filter(counts)) yield cutTo(period, saving);
}

/** By subject, as if each ended now. */
async function readOngoing({ readAll, now }: SavingsView): Promise<Map<string, EndedSaving>> {
  const ongoing = new Map<string, EndedSaving>();
  for await (const { meter, observedMeter } of readAll(pools, '')) {
    // A resize may have followed a reading that is yet to be counted, so the saving is only known up to there.
    const knownUntil = Math.min(now, meter?.readings?.[0]?.until ?? now);
    if (meter) ongoing.set(subjectOf(meter.saving), asEnded(meter, knownUntil));
    if (observedMeter) ongoing.set(subjectOf(observedMeter.saving), asEnded(observedMeter, now));
  }
  return ongoing;
}

function subjectOf({ cluster, pool = '', isObserved = false }: Omit<EndedSaving, 'until'>): string {
  return `${cluster}/${pool} ${isObserved}`;
}

function cutTo({ since, until }: Period, saving: EndedSaving): EndedSaving {
  const isWhollyInside = saving.at >= since && saving.until <= until;
  if (isWhollyInside) return saving;
  return { ...saving, at: Math.max(saving.at, since), until: Math.min(saving.until, until) };
}

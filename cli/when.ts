import { DateTime } from 'luxon';
import { DAY_NAMES, type Absolute, type Window } from '../shared/policy/span-syntax.ts';
import { Span } from '../shared/policy/span.ts';
import { formatDuration } from '../shared/time/duration.ts';
import { iso } from '../shared/time/instant.ts';
import { instantOf, splitInstant } from '../shared/time/zoned-instant.ts';
import { print, printJson } from './output.ts';

const MINUTES_A_DAY = 24 * 60;

export function when(words: string[], options: { at?: string; json?: boolean }): number {
  const span = new Span(words.join(' '));
  const at = options.at === undefined ? Date.now() : instantOf(splitInstant(options.at));
  const { inside, nextChange } = span.at(at);
  if (options.json) {
    printJson({ inside, nextChange: nextChange === undefined ? null : iso(nextChange) });
    return 0;
  }
  const zoneOfDates = span.windows.find((window): window is Absolute => 'writtenIn' in window)?.writtenIn;
  const local = (ms: number) => inZone(ms, span.zone ?? zoneOfDates ?? 'UTC');
  print(span.windows.map(describe).join('\n') || 'Never.');
  print(`\n${local(at)} is ${inside ? 'inside' : 'outside'} the span.`, 'bold');
  if (nextChange === undefined) print('That does not change.');
  else
    print(
      `It ${inside ? 'ends' : 'begins'} in ${formatDuration(nextChange - at)}, on ${local(nextChange)} (${iso(nextChange)}).`,
    );
  return 0;
}

function inZone(ms: number, zone: string): string {
  return `${DateTime.fromMillis(ms, { zone, locale: 'en' }).toFormat('ccc yyyy-MM-dd HH:mm')} ${zone}`;
}

function describeEnds({ from, until }: Absolute, zone: string): string {
  if (from === -Infinity && until === Infinity) return 'Always.';
  if (from === -Infinity) return `Until ${inZone(until, zone)}.`;
  if (until === Infinity) return `From ${inZone(from, zone)} on.`;
  return `From ${inZone(from, zone)} until ${inZone(until, zone)}.`;
}

function describeDates(window: Absolute): string {
  const ends = describeEnds(window, window.writtenIn ?? 'UTC');
  const ownZone = DateTime.local().zoneName;
  if (!window.assumesUtc || ownZone === 'UTC') return ends;
  return [
    ends,
    `A date with no time zone counts in UTC. On your clock: ${describeEnds(window, ownZone)}`,
    `To mean your own time, write ${ownZone} after the dates.`,
  ].join('\n');
}

function describe(window: Window): string {
  if (!('zone' in window)) return describeDates(window);
  const { days, start, end, zone } = window;
  const clock = (minutes: number) =>
    [minutes / 60, minutes % 60].map((n) => String(Math.floor(n)).padStart(2, '0')).join(':');
  const names = days.length === 7 ? 'Every day' : days.map((day) => DAY_NAMES[day]).join(', ');
  if (end <= MINUTES_A_DAY) return `${names}, from ${clock(start)} until ${clock(end)}, ${zone}.`;
  const last = days.at(-1) ?? 0;
  const morning = clock(end - MINUTES_A_DAY);
  return [
    `${names}, from ${clock(start)} until ${morning} the next day, ${zone}.`,
    `An overnight span belongs to the day on which it starts: ${DAY_NAMES[last] ?? ''}'s ends on ${DAY_NAMES[(last + 1) % 7] ?? ''} at ${morning}.`,
  ].join('\n');
}

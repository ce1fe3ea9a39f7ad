import { parseZone } from '../time/zone.ts';
import { instantOf, splitInstant } from '../time/zoned-instant.ts';
import { quote, suggest, ParseError } from '../words.ts';

/** Days count from Sunday = 0, times in minutes from midnight. `end` passes 24 h when it runs overnight. */
export interface Weekly {
  days: number[];
  start: number;
  end: number;
  zone: string;
}
export interface Absolute {
  from: number;
  until: number;
  /** The zone that its text names. */
  writtenIn?: string;
  /** One of its ends has no offset and no zone, so it was read as UTC. */
  assumesUtc?: true;
}
export type Window = Weekly | Absolute;

export const DAY_NAMES = ['Sunday', 'Monday', 'Tuesday', 'Wednesday', 'Thursday', 'Friday', 'Saturday'];
const EVERY_DAY = [0, 1, 2, 3, 4, 5, 6];
const NAMED_DAYS = new Map([
  ['daily', EVERY_DAY],
  ['weekdays', [1, 2, 3, 4, 5]],
  ['weekend', [6, 0]],
  ['weekends', [6, 0]],
]);
const EXAMPLE = 'Write it like "Mon-Fri 07:30-20:00 Europe/Berlin".';
const CLOCK = String.raw`\d\d?(?:[:.]\d\d(?: ?[ap]m)?| ?[ap]m)`;
const WEEKLY = new RegExp(`^(?:([a-z][a-z,-]*) )?(${CLOCK})-(${CLOCK})(?: (.+))?$`, 'i');
const MAX_SPAN_LENGTH = 4000;

/** Reads a comma-separated list of spans. */
export function parseWindows(text: string): Window[] {
  if (text.length > MAX_SPAN_LENGTH)
    throw new ParseError(`A span may have at most ${MAX_SPAN_LENGTH} characters.`);
  const items = text
    .replace(/\s+/g, ' ')
    .replace(/ ?[-–—] ?| to /gi, '-')
    .split(/[,;]/)
    .map((item) => item.trim())
    .filter(Boolean);
  const windows: Window[] = [];
  // A comma also separates days, as in "Sat,Sun 10:00-16:00 UTC". They are collected here until their times follow.
  let days = '';
  for (const item of items) {
    if (/^(always|true)$/i.test(item)) windows.push({ from: -Infinity, until: Infinity });
    else if (/^(never|false)$/i.test(item)) continue;
    else if (/^(from|until)\b|^\d{4}[-/.]/i.test(item)) windows.push(parseAbsolute(item));
    else if (/^[a-z-]+$/i.test(item)) days += `${item},`;
    else {
      windows.push(parseWeekly(days + item));
      days = '';
    }
  }
  if (items.length === 0 || days) throw new ParseError(`${quote(text)} is not a time span. ${EXAMPLE}`);
  return windows;
}

function parseAbsolute(item: string): Absolute {
  const [, keyword, afterKeyword = ''] = /^(from|until)[ -](.+)$/i.exec(item) ?? [];
  if (keyword?.toLowerCase() === 'until') return between(undefined, afterKeyword);
  const range = keyword ? afterKeyword : item;
  const [first = '', second, ...rest] = range.split(/(?:-| until )(?=\d{4}[-/.]\d\d?[-/.])/i);
  if (keyword && !second) return between(first, undefined);
  if (!second || rest.length > 0) {
    throw new ParseError(`${quote(item)} needs one start and one end, as in "2026-12-24 - 2026-12-27".`);
  }
  const window = between(first, second);
  if (window.from < window.until) return window;
  throw new ParseError(
    `${quote(item)} can never match: it must end after it starts, and the end is left out.`,
  );
}

/** A zone that is written once counts for both ends. */
function between(start: string | undefined, end: string | undefined): Absolute {
  const from = start === undefined ? undefined : splitInstant(start);
  const until = end === undefined ? undefined : splitInstant(end);
  const zone = until?.zone ?? from?.zone;
  const window = {
    from: from ? instantOf(from, zone) : -Infinity,
    until: until ? instantOf(until, zone) : Infinity,
  };
  if (zone) return { ...window, writtenIn: zone };
  const lacksOffset = [from, until].some((each) => each && !each.hasOffset);
  return lacksOffset ? { ...window, assumesUtc: true } : window;
}

function parseWeekly(item: string): Weekly {
  const [, days, from, to, zone] = WEEKLY.exec(item) ?? [];
  if (!from || !to) throw new ParseError(`${quote(item)} is not a time span. ${EXAMPLE}`);
  if (!zone) throw new ParseError(`${quote(item)} has no time zone. Add one, such as UTC or Europe/Berlin.`);
  const [start, end] = [parseClock(from), parseClock(to)];
  if (start === 24 * 60) throw new ParseError(`${quote(item)} starts at 24:00. Write 00:00 on the next day.`);
  if (start === end) {
    throw new ParseError(`${quote(item)} can never match: it ends as it starts. A whole day is 00:00-24:00.`);
  }
  return {
    days: days ? [...new Set(days.split(',').filter(Boolean).flatMap(parseDays))] : EVERY_DAY,
    start,
    end: end > start ? end : end + 24 * 60,
    zone: parseZone(zone),
  };
}

function parseClock(text: string): number {
  const [, hourText, minuteText = '0', meridiem] =
    /^(\d+)(?:[:.](\d+))? ?([ap])?/.exec(text.toLowerCase()) ?? [];
  const hour = Number(hourText);
  const minute = Number(minuteText);
  const minutes = to24Hour(hour, meridiem) * 60 + minute;
  if (minute > 59 || minutes > 24 * 60 || (meridiem && hour > 12)) {
    throw new ParseError(`${quote(text)} is not a time of day. Write 00:00 to 24:00.`);
  }
  return minutes;
}

/** `meridiem` is `a` for am, `p` for pm, or undefined if the hour is already on the 24-hour clock. */
function to24Hour(hour: number, meridiem: string | undefined): number {
  if (meridiem === 'a') return hour % 12;
  if (meridiem === 'p') return (hour % 12) + 12;
  return hour;
}

function parseDays(range: string): number[] {
  const named = NAMED_DAYS.get(range.toLowerCase());
  if (named) return named;
  const [first = 0, last = first, ...rest] = range.split('-').map(parseDay);
  if (rest.length > 0)
    throw new ParseError(`${quote(range)} is not a range of days. Write Mon-Fri or Mon,Wed.`);
  // A range can wrap around the weekend, as Fri-Mon does.
  const length = ((last - first + 7) % 7) + 1;
  return Array.from({ length }, (_, i) => (first + i) % 7);
}

function parseDay(word: string): number {
  const day = DAY_NAMES.findIndex((name) => name.toLowerCase().startsWith(word.toLowerCase()));
  if (word.length >= 2 && day >= 0) return day;
  const names = word.length > 4 ? DAY_NAMES : DAY_NAMES.map((name) => name.slice(0, 3));
  throw new ParseError(`${quote(word)} is not a day. ${suggest(word, names)}`);
}

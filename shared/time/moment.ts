// A time as people type it on a command line. Policies take only `parseInstant`'s, which mean the same on every day.
import { DateTime } from 'luxon';
import { ParseError, quote } from '../words.ts';
import { DAY, MINUTE, parseDuration } from './duration.ts';
import { parseInstant } from './instant.ts';
import { firstInstant, parseZone, startOfDay, wallClock } from './zone.ts';

const HINT = 'Write 2027-03-26 18:00, 2027-03-26T17:00Z, "26 Mar 6pm", "friday 18:00", tomorrow or +3d.';
const WEEKDAYS = ['sunday', 'monday', 'tuesday', 'wednesday', 'thursday', 'friday', 'saturday'];
const DAYS_AWAY = new Map([
  ['', 0],
  ['today', 0],
  ['tomorrow', 1],
  ['yesterday', -1],
]);
const DATE_FORMATS = ['d LLL', 'd LLLL', 'LLL d', 'LLLL d'];
const RELATIVE =
  /^(?:(?:now ?)?([+-]) ?|in )?(\d[\d.]* ?(?!am|pm|st|nd|rd|th)(?:[smhdwy]|mo)[a-z]*\b.*?|\d+[a-z]\d.*?)( ago| from now)?$/;
const TIME_OF_DAY = /(?:^| )(?:at )?(?:(\d\d?):(\d\d) ?([ap]m)?|(\d\d?) ?([ap]m)|(noon|midnight))$/;

/** A time with no offset and no zone of its own is in `defaultZone`. A day with no time is its start. */
export function parseMoment(text: string, now: number, defaultZone = 'UTC'): number {
  const { rest, zone = defaultZone } = splitZone(text);
  const words = rest.toLowerCase();
  if (words === 'now') return now;
  const hasOffset = /^\d{4}\D.*:\d\d.*(z|[+-]\d\d(:?\d\d)?)$/.test(words);
  if (hasOffset) return parseInstant(rest);

  const hasLocalIsoTime = /^\d{4}\D.*(t\d\d?:\d\d|:\d\d:\d\d)/.test(words);
  if (hasLocalIsoTime) return firstInstant(parseInstant(rest), zone);

  const { day, msIntoDay } = splitTimeOfDay(words);
  const wallNow = wallClock(now, zone);
  const wall = words === '' ? undefined : findDay(day, wallNow, msIntoDay);
  if (wall !== undefined) return firstInstant(wall + msIntoDay, zone);
  const [, sign, duration, direction] = RELATIVE.exec(words) ?? [];
  if (!duration) throw new ParseError(`${quote(text)} is not a time. ${HINT}`);
  const isPast = sign === '-' || direction === ' ago';
  return now + (isPast ? -1 : 1) * parseDuration(duration);
}

/**
 * Reads `today`, `yesterday` or a weekday, with an optional time of day and zone, as a function of now.
 * A weekday is the last one that has come. It returns undefined for any other text.
 */
export function parsePastDay(text: string): ((now: number) => number) | undefined {
  const { rest, zone = 'UTC' } = splitZone(text);
  const { day, msIntoDay } = splitTimeOfDay(rest.toLowerCase());
  const name = day.replace(/^last /, '');
  const weekday = weekdayNamed(name);
  if (weekday < 0 && day !== 'today' && day !== 'yesterday') return undefined;
  return (now) => {
    const wallNow = wallClock(now, zone);
    const today = startOfDay(wallNow);
    if (weekday < 0) return firstInstant(today + (DAYS_AWAY.get(day) ?? 0) * DAY + msIntoDay, zone);
    const date = today - ((new Date(today).getUTCDay() - weekday + 7) % 7) * DAY;
    const isWeekEarlier = date + msIntoDay > wallNow || (date === today && day !== name);
    return firstInstant(date - (isWeekEarlier ? 7 * DAY : 0) + msIntoDay, zone);
  };
}

/** Whether the text ends in a zone of its own. */
export function namesZone(text: string): boolean {
  return splitZone(text).zone !== undefined;
}

/** From Sunday = 0, or -1. */
function weekdayNamed(name: string): number {
  return WEEKDAYS.findIndex((each) => name.length >= 3 && each.startsWith(name));
}

function splitZone(typed: string): { rest: string; zone?: string } {
  const text = typed.trim().replace(/\s+/g, ' ');
  const [, rest, zone] = /^(.+) (utc|gmt|[a-z]+\/[\w/+-]+)$/i.exec(text) ?? [];
  if (rest && zone) return { rest, zone: parseZone(zone) };
  // `parseZone` refuses an abbreviation, and names the zone to write.
  const [, before, abbreviation] = /^(.+:\d\d|.+\d ?[ap]m) (?![ap]m$)([a-z]{2,4})$/i.exec(text) ?? [];
  return before && abbreviation ? { rest: before, zone: parseZone(abbreviation) } : { rest: text };
}

function splitTimeOfDay(words: string): { day: string; msIntoDay: number } {
  const match = TIME_OF_DAY.exec(words);
  if (!match) return { day: words, msIntoDay: 0 };
  const day = words.slice(0, match.index).replace(/,$/, '');
  const [, clockHour, clockMinute = '0', clockHalf, bareHour, bareHalf, word] = match;
  if (word) return { day, msIntoDay: word === 'noon' ? DAY / 2 : 0 };
  const hour = Number(clockHour ?? bareHour);
  const minute = Number(clockMinute);
  const half = clockHalf ?? bareHalf;
  const isOnClock = half ? hour >= 1 && hour <= 12 : hour * 60 + minute <= 24 * 60;
  if (!isOnClock || minute > 59)
    throw new ParseError(`${quote(match[0].trim())} is not a time of day. ${HINT}`);
  const afternoon = half === 'pm' ? 12 : 0;
  const hours = half ? (hour % 12) + afternoon : hour;
  return { day, msIntoDay: (hours * 60 + minute) * MINUTE };
}

/** As a reading of the zone's clocks. A weekday, or a date with no year, is the next one to come. */
function findDay(day: string, wallNow: number, msIntoDay: number): number | undefined {
  const today = startOfDay(wallNow);
  const daysAway = DAYS_AWAY.get(day);
  if (daysAway !== undefined) return today + daysAway * DAY;
  if (/^\d+[-/.]\d+[-/.]\d+/.test(day)) return parseInstant(day);

  const name = day.replace(/^(next|this|on) /, '');
  const weekday = weekdayNamed(name);
  if (weekday < 0) return findNamedDate(day, today);
  const date = today + ((weekday - new Date(today).getUTCDay() + 7) % 7) * DAY;
  const isOver = date + msIntoDay < wallNow || (date === today && day.startsWith('next'));
  return isOver ? date + 7 * DAY : date;
}

function findNamedDate(day: string, today: number): number | undefined {
  const plain = day
    .replace(/(\d)(st|nd|rd|th)\b/, '$1')
    .replace(/[,.]/g, '')
    .replace(/^(mon|tue|wed|thu|fri|sat|sun)[a-z]* /, '');
  const read = (text: string) =>
    DATE_FORMATS.map((format) => DateTime.fromFormat(text, `${format} yyyy`, { zone: 'utc', locale: 'en' }))
      .find(({ isValid }) => isValid)
      ?.toMillis();
  const year = new Date(today).getUTCFullYear();
  // The 29th of February can be four years away.
  const coming = [0, 1, 2, 3, 4].map((years) => read(`${plain} ${year + years}`));
  return read(plain) ?? coming.find((date) => date !== undefined && date >= today);
}

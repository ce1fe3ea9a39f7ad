import { DateTime } from 'luxon';
import { namesZone, parsePastDay } from '../../shared/time/moment.ts';
import { parseZone } from '../../shared/time/zone.ts';

export interface ClockOptions {
  timeZone?: string | undefined;
}

/** Shows the API's times in the user's zone. */
export function clockOf({ timeZone }: ClockOptions) {
  const zone = timeZone ? parseZone(timeZone) : 'system';
  const read = (time: string) => DateTime.fromISO(time, { zone, locale: 'en' });
  return {
    read,
    zone: DateTime.local({ zone }).zoneName,
    show: (time: string) => read(time).toFormat('ccc d LLL HH:mm'),
  };
}
export type Clock = ReturnType<typeof clockOf>;

/** `--since` and `--until` for the API. A day such as monday is the user's own, so it gets their zone. */
export function periodOf({ since, until }: { since: string; until?: string }, clock: Clock) {
  const inOwnZone = (text: string) => {
    const isLocalDay = parsePastDay(text) !== undefined && !namesZone(text) && clock.zone.includes('/');
    return isLocalDay ? `${text} ${clock.zone}` : text;
  };
  return { since: inOwnZone(since), until: until && inOwnZone(until) };
}

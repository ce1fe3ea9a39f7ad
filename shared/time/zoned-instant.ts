// A date or a time, year first, that may end with a zone, as in "2027-01-08 America/Chicago".
import { ParseError, quote } from '../words.ts';
import { parseInstant } from './instant.ts';
import { firstInstant, parseZone } from './zone.ts';

export interface WrittenInstant {
  /** The text without its zone. */
  time: string;
  zone: string | undefined;
  hasOffset: boolean;
}

export function splitInstant(text: string): WrittenInstant {
  const [, time = text.trim(), zone] = /^(.*\dz?) ([a-z][\w/+-]+)$/i.exec(text.trim()) ?? [];
  const hasOffset = /[t ]\d[\d:.,]* ?(z|utc|gmt|[+-]\d\d(:?\d\d)?)$/i.test(time);
  if (zone && hasOffset) throw new ParseError(`${quote(text)} has both an offset and a zone. Keep one.`);
  return { time, zone: zone && parseZone(zone), hasOffset };
}

/** `defaultZone` is for a text that has neither an offset nor a zone. */
export function instantOf({ time, zone, hasOffset }: WrittenInstant, defaultZone = 'UTC'): number {
  const asUtc = parseInstant(time);
  const inZone = zone ?? defaultZone;
  return hasOffset || inZone === 'UTC' ? asUtc : firstInstant(asUtc, inZone);
}

// Notes on spans whose dates are read as UTC, where their writer may have meant local time.
import { iso } from '../time/instant.ts';
import { ParseError, quote } from '../words.ts';
import { keysOf, valueAt, type Path } from './faults.ts';
import type { PolicyNote } from './schema.ts';
import { parseWindows, type Window } from './span-syntax.ts';

const SPAN_KEYS: PropertyKey[] = ['during', 'uptime', 'downtime'];

/** `written` is the data of a valid policy, or the part of it at `path`. */
export function spanNotes(written: unknown, path: Path = []): PolicyNote[] {
  return keysOf(written).flatMap((key) => {
    const value = valueAt(written, [key]);
    if (typeof value !== 'string') return spanNotes(value, [...path, key]);
    return SPAN_KEYS.includes(key) ? noteOn(value, [...path, key]) : [];
  });
}

function noteOn(text: string, path: Path): PolicyNote[] {
  const window = windowsIn(text).find((each) => 'assumesUtc' in each);
  if (!window || 'zone' in window) return [];
  const from = Number.isFinite(window.from) ? ` from ${iso(window.from)}` : '';
  const until = Number.isFinite(window.until) ? ` until ${iso(window.until)}` : '';
  const problem = `${quote(text)} has a date with no time zone, so it counts in UTC:${from}${until}.`;
  const fix =
    'Write a zone after the dates, such as America/Chicago or UTC. A date is the start of its day, so the last one is left out.';
  return [{ path, problem, fix }];
}

/** A label can have the name of a span's key, and any value. */
function windowsIn(text: string): Window[] {
  try {
    return parseWindows(text);
  } catch (error) {
    if (error instanceof ParseError) return [];
    throw error;
  }
}

// Puts an audit entry's values into short lines. `--json` has the whole of them.
import { isDeepStrictEqual } from 'node:util';
import type { ApiAuditEntry } from '../../functions/triggers/api/audit.ts';
import { clip } from '../../shared/words.ts';

const LONGEST_NAME = 90;
const LONGEST_VALUE = 40;
const LINE_LENGTH = 96;

/** Where the values have fields, each that differs gets a line. */
export function describeChange({
  what,
  before,
  after,
}: Pick<ApiAuditEntry, 'what' | 'before' | 'after'>): string[] {
  const name = clip(what, LONGEST_NAME);
  const changes = differences([], before, after);
  const [only] = changes;
  if (only === undefined) return [`${name}: stays ${describeValue(after)}`];
  if (changes.length === 1 && only.startsWith(`${what}: `)) return [only];
  const oneLine = `${name}: ${only}`;
  if (changes.length === 1 && oneLine.length <= LINE_LENGTH) return [oneLine];
  return [`${name}:`, ...changes.map((change) => `  ${change}`)];
}

function hasFields(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

function differences(path: string[], before: unknown, after: unknown): string[] {
  const [old, fresh] = [before ?? {}, after ?? {}];
  if (isDeepStrictEqual(before, after)) return [];
  if (hasFields(old) && hasFields(fresh))
    return Object.keys({ ...old, ...fresh }).flatMap((key) =>
      differences([...path, key], old[key], fresh[key]),
    );
  if (isNothing(before) && isNothing(after)) return [];
  const label = path.length > 0 ? `${path.join('.')}: ` : '';
  return [`${label}${describeValue(before)} -> ${describeValue(after)}`];
}

function isNothing(value: unknown): boolean {
  return value === undefined || value === null || isDeepStrictEqual(value, []);
}

function describeValue(value: unknown): string {
  if (value === undefined || value === null) return 'none';
  if (typeof value === 'string') return clip(value, LONGEST_VALUE) || '""';
  if (typeof value !== 'object') return JSON.stringify(value);
  const parts = Array.isArray(value)
    ? value.map(describeValue)
    : Object.entries(value).map(([key, field]) => `${key} ${describeValue(field)}`);
  return clip(parts.join(', '), LONGEST_VALUE) || 'none';
}

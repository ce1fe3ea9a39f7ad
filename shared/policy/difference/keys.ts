// The keys in which two policies differ. Comments, layout and the order of keys do not count.
import * as z from 'zod';
import { canonicalJson } from '../../digest.ts';
import { ruleKeysOf, type Policy } from '../schema.ts';

export const KeyChange = z.object({
  key: z.string().describe('Such as mode, or resize[nights].uptime. A rule or a channel goes by its ID.'),
  id: z.string().optional().describe('The rule that it belongs to.'),
  before: z.string().optional().describe('As JSON. Absent if the key is new.'),
  after: z.string().optional(),
});
export type KeyChange = z.output<typeof KeyChange>;

type Mapping = Record<string, unknown>;

function isMapping(value: unknown): value is Mapping {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

function isListOfMappings(value: unknown): value is Mapping[] {
  return Array.isArray(value) && value.every(isMapping);
}

/** It takes two policies' data as written. `access` is left out, since the change in rights says more. */
export function changedKeys(before: unknown, after: unknown, { sections }: Policy): KeyChange[] {
  if (!isMapping(before) || !isMapping(after)) throw new Error('A policy is a mapping.');
  const ruleKeys = ruleKeysOf(sections);
  return keysOf(before, after).flatMap((key) => {
    if (key === 'access') return [];
    if (ruleKeys.includes(key)) return compareById(key, before[key], after[key]);
    if (key === 'notify') return compareById(key, before[key], after[key]).map(withoutId);
    return compare(key, before[key], after[key]);
  });
}

function withoutId({ key, before, after }: KeyChange): KeyChange {
  return { key, before, after };
}

function keysOf(before: Mapping, after: Mapping): string[] {
  return [...new Set([...Object.keys(after), ...Object.keys(before)])];
}

function compare(key: string, before: unknown, after: unknown): KeyChange[] {
  if (isMapping(before) && isMapping(after))
    return keysOf(before, after).flatMap((inner) => compare(`${key}.${inner}`, before[inner], after[inner]));
  // Shown whole, such a list would bury the one key that changes, such as a wave's `approve`.
  if (isListOfMappings(before) && isListOfMappings(after)) {
    const longer = before.length > after.length ? before : after;
    return longer.flatMap((_, index) => compare(`${key}[${index}]`, before[index], after[index]));
  }
  if (canonicalJson([before]) === canonicalJson([after])) return [];
  return [{ key, before: show(before), after: show(after) }];
}

function compareById(key: string, before: unknown, after: unknown): KeyChange[] {
  const [old, next] = [byId(before), byId(after)];
  const changes = [...new Set([...next.keys(), ...old.keys()])].flatMap((id) =>
    compare(`${key}[${id}]`, old.get(id), next.get(id)).map((change) => ({ ...change, id })),
  );
  // Where several rules apply, their order can decide.
  const oldOrder = [...old.keys()].filter((id) => next.has(id));
  const nextOrder = [...next.keys()].filter((id) => old.has(id));
  return [...changes, ...compare(`the order of ${key}`, oldOrder, nextOrder)];
}

function byId(entries: unknown = []): Map<string, Mapping> {
  return new Map((entries as ({ id: string } & Mapping)[]).map(({ id, ...rest }) => [id, rest]));
}

function show(value: unknown): string | undefined {
  if (value === undefined) return undefined;
  return JSON.stringify(value, (_, inner: unknown) =>
    typeof inner === 'string' ? withoutSecrets(inner) : inner,
  );
}

/** An address can hold a password or a token. */
function withoutSecrets(text: string): string {
  const url = /^https?:/i.test(text) ? URL.parse(text) : null;
  if (!url || !(url.search || url.username || url.password)) return text;
  return `${url.origin}${url.pathname}?…`;
}

// When a namespace expires, from its metadata and its rule. If that is unclear, it does not expire.
import type { Metadata } from '../../../shared/clients/kube-model.ts';
import { memoize, memoizeByIdentity } from '../../../shared/memoize.ts';
import type { KeptBecause } from './kept-because.ts';
import type { CleanupRule } from './policy.ts';
import { DAY, formatDuration, parseDuration } from '../../../shared/time/duration.ts';
import { iso, parseInstant } from '../../../shared/time/instant.ts';
import { quote, suggest, ParseError } from '../../../shared/words.ts';

export const PROTECT = 'steward/protect';
export const WARNED = 'steward/warned';
export const BACKUP_FORMAT = 'steward/backup-format';
export const RESTORING = 'steward/restoring';
export const RESTORED = 'steward/restored';
export const KEPT_UNTIL = 'steward/kept-until';
const LAST_DEPLOYED = 'steward/last-deployed';
const MARKERS = [
  'steward/ttl',
  'steward/expires',
  KEPT_UNTIL,
  LAST_DEPLOYED,
  'janitor/ttl',
  'janitor/expires',
];
const OURS = [PROTECT, ...MARKERS, WARNED, BACKUP_FORMAT, RESTORING, RESTORED].filter((key) =>
  key.startsWith('steward/'),
);

/** The end of a life, and what sets it. */
interface Life {
  at: number;
  by: string;
}

export interface KnownExpiry extends Life {
  /** The latest expiry that the rule's `maxTtl` allows. */
  limit?: number | undefined;
  /** It was given a longer life than that. */
  isCapped?: boolean | undefined;
}

export type Expiry = KnownExpiry | { at?: undefined; keptBecause: KeptBecause; why: string };

// Thousands of namespaces share a few TTLs.
const parseTtl = memoize(100, parseDuration);
const describeTtl = memoizeByIdentity(
  ({ ttl = 0 }: Pick<CleanupRule, 'ttl'>) => `a TTL of ${formatDuration(ttl)}`,
);

/** A clock or a time zone can be wrong by less than this. */
const MOST_DEPLOY_SKEW_MS = DAY;

/** `ownersKeep` is what the namespace's own people have written: see `owners-keep.ts`. */
export function expiryOf(
  metadata: Metadata,
  rule: Pick<CleanupRule, 'ttl' | 'maxTtl' | 'deploymentTimeAnnotation'>,
  now: number,
  ownersKeep?: string,
): Expiry {
  const { annotations = {}, labels = {} } = metadata;
  // A protection counts wherever it was put, and whatever it says short of "no".
  const protection = [annotations[PROTECT], labels[PROTECT]].find(isProtection);
  if (protection !== undefined)
    return { keptBecause: 'protected', why: `It is protected by ${PROTECT}: ${quote(protection)}.` };

  const misplaced = MARKERS.find((key) => key in labels && !(key in annotations));
  if (misplaced)
    return {
      keptBecause: 'misplaced-key',
      why: `${misplaced} was found among its labels. It counts only as an annotation.`,
    };
  const unknown = Object.keys({ ...labels, ...annotations }).find(
    (key) => /^(gke-)?steward[\w.]*[/.-]/i.test(key) && !OURS.includes(key),
  );
  if (unknown)
    return {
      keptBecause: 'unknown-key',
      why: `The key ${quote(unknown)} is not known. ${suggest(unknown, OURS)}`,
    };

  /** An empty value counts as absent. */
  function read<T>(key: string, parse: (text: string) => T): T | undefined {
    try {
      return annotations[key] ? parse(annotations[key]) : undefined;
    } catch (error) {
      throw error instanceof ParseError ? new ParseError(`${key}: ${error.message}`) : error;
    }
  }
  try {
    const deployed = [LAST_DEPLOYED, rule.deploymentTimeAnnotation].map(
      (key) => read(key, parseInstant) ?? 0,
    );
    const start = Math.max(Date.parse(metadata.creationTimestamp), ...deployed);
    if (rule.maxTtl && start > now + MOST_DEPLOY_SKEW_MS)
      throw new ParseError(`Its last deploy is dated ${iso(start)}, so maxTtl has nothing to count from.`);
    const said = (key: string) => `${key}: ${quote(annotations[key])}`;
    const marker = (key: string, parse: (text: string) => number, from = 0) =>
      read(key, (text) => ({ at: from + parse(text), by: said(key) }));

    const ttl = marker('janitor/ttl', janitorTtl, start);
    const expires = marker('janitor/expires', janitorTime);
    if (ttl?.at === Infinity && expires) {
      return {
        keptBecause: 'conflicting-keys',
        why: `${ttl.by} conflicts with ${expires.by}. kube-janitor would go by the date; remove one.`,
      };
    }
    // kube-janitor deletes at the earlier of its two. Between everything else, the latest holds.
    const janitor = ttl && expires && ttl.at < expires.at ? ttl : (expires ?? ttl);
    const markers = [
      janitor,
      marker('steward/ttl', orNever(stewardTtl), start),
      marker('steward/expires', orNever(stewardExpiry)),
    ];
    const life = longest(markers) ?? lifeByRule(start, rule);
    if (!life) return { keptBecause: 'no-expiry', why: 'It has no TTL or expiry date.' };
    // A keep only ever adds to a life, so it replaces neither the rule's TTL nor another annotation.
    const keeps = [marker(KEPT_UNTIL, parseInstant), readOwnersKeep(ownersKeep, rule)];
    return withinMaxTtl(longest([life, ...keeps]) ?? life, start, rule);
  } catch (error) {
    if (!(error instanceof ParseError)) throw error;
    return { keptBecause: 'unreadable', why: error.message };
  }
}

export function isProtection(value: string | undefined): boolean {
  return value !== undefined && !/^(false|no|off|0)$/i.test(value.trim());
}

function longest(lives: (Life | undefined)[]): Life | undefined {
  return lives.filter((each) => each !== undefined).sort((a, b) => b.at - a.at)[0];
}

function lifeByRule(start: number, rule: Pick<CleanupRule, 'ttl'>): Life | undefined {
  return rule.ttl ? { at: start + rule.ttl, by: describeTtl(rule) } : undefined;
}

function withinMaxTtl(life: Life, start: number, { maxTtl }: Pick<CleanupRule, 'maxTtl'>): Expiry {
  if (!maxTtl)
    return life.at === Infinity
      ? { keptBecause: 'no-expiry', why: `It never expires, by ${life.by}.` }
      : life;
  const limit = start + maxTtl;
  if (life.at <= limit) return { ...life, limit };
  const by = `a maxTtl of ${formatDuration(maxTtl)}, which caps ${life.by}`;
  return { at: limit, by, limit, isCapped: true };
}

function readOwnersKeep(text: string | undefined, { maxTtl }: Pick<CleanupRule, 'maxTtl'>): Life | undefined {
  if (!text) return undefined;
  const where = `${KEPT_UNTIL} on its ServiceAccount default`;
  try {
    return { at: parseInstant(text), by: `${where}: ${quote(text)}` };
  } catch (error) {
    if (!(error instanceof ParseError)) throw error;
    // Whatever was meant, it cannot pass the cap. Without a cap, the namespace is in doubt.
    if (maxTtl) return { at: Infinity, by: `the unreadable ${where}: ${quote(text)}` };
    throw new ParseError(`${where}: ${error.message}`);
  }
}

function orNever(parse: (text: string) => number) {
  return (text: string) => (/^(forever|never)$/i.test(text.trim()) ? Infinity : parse(text));
}

function stewardExpiry(text: string): number {
  const at = parseInstant(text);
  // Go writes an unset time as the year 1, and most other programs as 1970.
  if (at < DAY) throw new ParseError(`${quote(text)} looks like a time that was never set.`);
  return at;
}

function stewardTtl(text: string): number {
  const ms = parseTtl(text);
  if (ms === 0) throw new ParseError(`${quote(text)} could mean now or never. Write 1s or forever.`);
  return ms;
}

// No more lenient than kube-janitor: a namespace may have survived there only because its value was invalid.

function janitorTtl(text: string): number {
  if (text.toLowerCase() === 'forever') return Infinity;
  // There, zero parses and then never comes due.
  if (/^\d+[smhdw]\n?$/.test(text)) return parseTtl(text) || Infinity;
  throw new ParseError(
    `${quote(text)} is not a TTL to kube-janitor. Write digits and one of s, m, h, d or w (as 90m or 7d), or forever; or use steward/ttl.`,
  );
}

function janitorTime(text: string): number {
  const refusal = new ParseError(
    `${quote(text)} is not a time to kube-janitor. Write 2026-12-31, 2026-12-31T18:00 or 2026-12-31T18:00:00Z; or use steward/expires.`,
  );
  if (!/^\d{4}-\d\d?-\d\d?(T([01]?\d|2[0-3]):\d\d(:\d\dZ)?)?$/i.test(text)) throw refusal;
  try {
    return parseInstant(text);
  } catch {
    throw refusal;
  }
}

// The one matcher for namespaces, pools, groups, `ignore` and `access.who`. A pattern means what it means to
// bash with `extglob` and `nocasematch`, after brace expansion. As in a path, no wildcard matches a slash.
import { Minimatch, type MinimatchOptions } from 'minimatch';
import * as z from 'zod';
import { CallError } from '../clients/errors.ts';
import { memoize, memoizeByIdentity } from '../memoize.ts';
import { quote, ParseError } from '../words.ts';
import { LONGEST_PATTERN, MOST_ALTERNATIVES, parsePattern } from './pattern-syntax.ts';

// An extglob costs far more to match than `*` does, and in proportion to its length.
const MOST_EXTGLOBS = 200;
const MOST_EXTGLOB_CHARACTERS = 2000;
const MOST_FAULTS = 10;

interface PatternList {
  /** The patterns after brace expansion. */
  alternatives: string[];
  /** The path is the index of a pattern, or empty for the list as a whole. */
  faults: { path: number[]; message: string }[];
}

const hasExtglob = (alternative: string) => alternative.includes('(');

/** Stops at the first limit that the list exceeds, so a refusal is quick however long the list is. */
function parseList(patterns: readonly string[]): PatternList {
  const alternatives: string[] = [];
  const faults: PatternList['faults'] = [];
  let withExtglobs = '';
  for (const [index, pattern] of patterns.entries()) {
    try {
      const parsed = parsePattern(pattern);
      alternatives.push(...parsed);
      withExtglobs += parsed.filter(hasExtglob).join('');
    } catch (error) {
      if (!(error instanceof ParseError)) throw error;
      faults.push({ path: [index], message: error.message });
    }
    const excess = excessOf(alternatives, withExtglobs);
    if (excess) faults.push({ path: [], message: excess });
    if (excess || faults.length >= MOST_FAULTS) break;
  }
  return { alternatives, faults };
}

function excessOf(alternatives: string[], withExtglobs: string): string | undefined {
  if (alternatives.length > MOST_ALTERNATIVES) {
    return `A list may have ${MOST_ALTERNATIVES} patterns at most, once braces are expanded. Use wildcards, as in pr-*.`;
  }
  const extglobs = withExtglobs.split('(').length - 1;
  if (extglobs > MOST_EXTGLOBS || withExtglobs.length > MOST_EXTGLOB_CHARACTERS) {
    return `A list may have ${MOST_EXTGLOBS} pairs of parentheses, in patterns of ${MOST_EXTGLOB_CHARACTERS} characters in all, once braces are expanded. Write @(a|b) in place of {a,b}.`;
  }
  return undefined;
}

/** Whether every pattern of a list is accepted, and the list is within its limits. */
export function areAccepted(patterns: readonly string[]): boolean {
  return parseList(patterns).faults.length === 0;
}

/** A list of patterns whose entries have a form of their own, such as email addresses. */
export function patternList(entry: z.ZodString = z.string().trim()) {
  return z.array(entry).superRefine((patterns, context) => {
    for (const fault of parseList(patterns).faults) context.addIssue({ code: 'custom', ...fault });
  });
}

/** In other tools, an entry `!(…)` is an exception to the other entries. Here it would match nearly every name. */
function negatesBesideOthers(patterns: string[]): boolean {
  return patterns.length > 1 && patterns.some((pattern) => pattern.startsWith('!('));
}

/** `.*`, `.+`, `.?`, `[0-9]+` and anchors. As a glob, each asks for a character that no name has. */
const REGEX_SYNTAX = /\.[*?+](?!\()|[\])]\+(?!\()|^\^|\$$/;

/**
 * Such a pattern would match nothing, so under `except` it would protect nothing.
 * Only the name of a workload, which follows a slash, can have a dot.
 */
function regexFault(pattern: string): string | undefined {
  if (pattern.length > LONGEST_PATTERN) return undefined;
  const [beforeSlash = ''] = pattern.replace(/\[[^\]]*\]/g, '[]').split('/');
  const [syntax] = REGEX_SYNTAX.exec(beforeSlash) ?? [];
  if (!syntax) return undefined;
  return `${quote(pattern)} looks like a regular expression, but patterns are globs, and no name has a "${syntax.replace(/^[\])]/, '').charAt(0)}". Write pr-* for any ending, and pr-+([0-9]) for a number.`;
}

export const Globs = patternList()
  .min(1)
  .superRefine((patterns, context) => {
    for (const [index, pattern] of patterns.slice(0, MOST_ALTERNATIVES).entries()) {
      const message = regexFault(pattern);
      if (message) context.addIssue({ code: 'custom', path: [index], message });
    }
  })
  .refine(
    (patterns) => !negatesBesideOthers(patterns),
    'A list matches when any of its patterns does, so an entry !(…) excludes nothing from the others. Write one pattern, such as pr-!(keep) or !(a|b).',
  );

export const ExceptPools = Globs.optional().describe('Pools that are left out.');

export const Glob = z
  .string()
  .trim()
  .superRefine((pattern, context) => {
    for (const { message } of parseList([pattern]).faults) context.addIssue({ code: 'custom', message });
    const message = regexFault(pattern);
    if (message) context.addIssue({ code: 'custom', message });
  });

/** Turns off what minimatch does for file paths and ignore files. Braces have been expanded already. */
const AS_BASH: MinimatchOptions = {
  dot: true,
  nobrace: true,
  nocomment: true,
  noglobstar: true,
  nonegate: true,
  optimizationLevel: 0,
  platform: 'linux',
  preserveMultipleSlashes: true,
};

/** minimatch's own `nocase` folds by Unicode, under which an address with a Kelvin sign would match one with a k. */
function foldCase(text: string): string {
  return text.replace(/[A-Z]/g, (letter) => letter.toLowerCase());
}

/** Kept for as long as the policy or run that holds the list. */
const compiled = new WeakMap<readonly string[], Minimatch[]>();

function compile(patterns: readonly string[]): Minimatch[] {
  const { alternatives, faults } = parseList(patterns);
  // Only a run that an earlier version stored can get here with a fault. A terminal error ends that run.
  if (faults[0]) throw new CallError('terminal', faults[0].message);
  const matchers = joinExtglobs(alternatives).map((text) => new Minimatch(foldCase(text), AS_BASH));
  compiled.set(patterns, matchers);
  return matchers;
}

/** minimatch keeps a cache of up to a few MiB for each pattern with an extglob. Joined into one, they share it. */
function joinExtglobs(alternatives: string[]): string[] {
  const { joined, others = [] } = Object.groupBy(alternatives, (text) =>
    hasExtglob(text) && !text.includes('/') ? 'joined' : 'others',
  );
  return joined ? [...others, `@(${joined.join('|')})`] : others;
}

/** A rule is asked about the same pools and namespaces every few minutes. */
const matcherOf = memoizeByIdentity((patterns: readonly string[]) =>
  memoize(1000, (name) => {
    const folded = foldCase(name);
    const matchers = compiled.get(patterns) ?? compile(patterns);
    return matchers.some((matcher) => matches(matcher, folded));
  }),
);

export function matchesAny(patterns: readonly string[], name: string): boolean {
  return matcherOf(patterns)(name);
}

function matches(matcher: Minimatch, name: string): boolean {
  if (matcher.pattern.includes('/') !== name.includes('/')) return false;
  try {
    return matcher.match(name);
  } catch (cause) {
    // minimatch has its own limit on work. Guessing either a match or a mismatch would be unsafe.
    const message = `${quote(matcher.pattern)} takes too long to match with ${quote(name)}. Write a simpler pattern.`;
    throw new CallError('terminal', message, { cause });
  }
}

/** A bracket expression, in which `]` may come first and a class such as `[:digit:]` has brackets of its own. */
const BRACKET_OR_CHARACTER = /\[[!^]?\]?(?:\[:\w+:\]|[^\]])*\]|\\.|./gs;

/** Splits a list from the command line on the commas that are outside braces, brackets and parentheses. */
export function splitPatterns(text: string): string[] {
  const patterns: string[] = [];
  let current = '';
  let depth = 0;
  for (const [token] of text.matchAll(BRACKET_OR_CHARACTER)) {
    if (token === ',' && depth === 0) {
      patterns.push(current);
      current = '';
      continue;
    }
    if (token === '{' || token === '(') depth++;
    if (token === '}' || token === ')') depth = Math.max(0, depth - 1);
    current += token;
  }
  return [...patterns, current].map((pattern) => pattern.trim());
}

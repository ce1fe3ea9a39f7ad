import { features } from '../../functions/actions/index.ts';
import { Rights } from '../../shared/policy/access.ts';
import { parsePolicy } from '../../shared/policy/parse.ts';
import { Globs, matchesAny, splitPatterns } from '../../shared/policy/patterns.ts';
import { covering, groupsOf } from '../../shared/policy/select.ts';
import { matchedByBash } from '../support/bash.ts';
import { policyText } from '../support/world.ts';

const faultsOf = (patterns) => Globs.safeParse(patterns).error?.issues.map(({ message }) => message) ?? [];
const read = (more) => parsePolicy(policyText(more), features);

test.each([
  ['pr-*', { yes: ['pr-', 'pr-1', 'PR-1'], no: ['pr', 'xpr-1'] }],
  ['g-[!p]*', { yes: ['g-dev'], no: ['g-prod', 'g-'] }],
  ['g-[^P]*', { yes: ['g-dev'], no: ['g-prod'] }],
  ['g-{10..20}', { yes: ['g-10', 'g-15', 'g-20'], no: ['g-1', 'g-2', 'g-21'] }],
  ['g-{01..10}', { yes: ['g-01', 'g-10'], no: ['g-1', 'g-0'] }],
  ['{,pre}prod', { yes: ['prod', 'preprod'], no: ['pre'] }],
  ['@(a|b)-*', { yes: ['a-1', 'b-'], no: ['c-1', 'ab-1'] }],
  ['pr-+([0-9])', { yes: ['pr-1', 'pr-123'], no: ['pr-', 'pr-1a'] }],
  ['*+([0-9])', { yes: ['pr-1', '1'], no: ['pr-'] }],
  ['g-!(prod)', { yes: ['g-dev', 'g-prod2', 'g-'], no: ['g-prod'] }],
  ['g-!(prod)-eu', { yes: ['g-dev-eu', 'g-prod2-eu'], no: ['g-prod-eu'] }],
  ['!(prod|kube-*)', { yes: ['dev', 'prod2'], no: ['prod', 'kube-system'] }],
  ['*-!(prod)', { yes: ['a-dev', 'a-b-prod'], no: ['a-prod'] }],
  ['pr-[[:digit:]][![:alpha:]]', { yes: ['pr-12', 'pr-1-'], no: ['pr-1a'] }],
  ['[A-c]*', { yes: ['b'], no: ['_', 'd'] }],
  ['#*', { yes: ['#a'], no: ['a'] }],
  ['*b', { yes: ['.b', 'a.b'], no: ['b.a'] }],
  ['a\\.b**', { yes: ['a.b', 'a.bc'], no: ['axb'] }],
  ['shop/*-cron', { yes: ['shop/flaky-cron'], no: ['shop', 'web/flaky-cron'] }],
])('%s means what it means to bash', (pattern, { yes, no }) => {
  const names = [...yes, ...no];
  expect({
    faults: faultsOf([pattern]),
    ours: names.filter((name) => matchesAny([pattern], name)),
    bash: matchedByBash([{ pattern, names }])[0],
  }).toEqual({ faults: [], ours: yes, bash: yes });
});

test('no wildcard matches a slash, so a pattern for namespaces does not take in workloads', () => {
  const patterns = ['*', '**', '*-canary', '!(a)', 'shop[!a]*', '*/*', '{a,shop/*}'];
  expect(patterns.filter((pattern) => matchesAny([pattern], 'shop/cart-canary'))).toEqual([
    '*/*',
    '{a,shop/*}',
  ]);
});

test.each([
  ['', /empty/],
  ['a b', /has a space/],
  ['pr\u2013*', /not plain ASCII/],
  ['!prod', /write !\(prod\)/],
  ['"pr-*"', /quotation mark/],
  ['pr-\\d', /write \[0-9\]/],
  ['(a|b)', /write @\(a\|b\)/],
  ['a|b', /write @\(a\|b\)/],
  ['@(a|b', /not closed/],
  ['[ab', /not closed/],
  ['{a}', /no part of a list/],
  ['{a,b', /no part of a list/],
  ['[z-a]', /runs backwards/],
  ['[[:upper:]]', /Use \[:alpha:\]/],
  ['[[=a=]]', /not a set of characters/],
  ['g-!({prod,live})', /exclude nothing/],
  ['g-[!{p,l}]*', /exclude nothing/],
  ['*!(-prod)', /write !\(\*-prod\)/],
  ['*@(a|)', /can be empty/],
  ['@(shop/cart|web)', /Use braces/],
  ['{9007199254740993..9007199254740993}', /too many digits/],
  ['a'.repeat(201), /longer than 200/],
  [`${'{,}'.repeat(40)}x`, /more than 1000 alternatives/],
  [`{,a}${'{,}'.repeat(40)}`, /more than 1000 alternatives/],
  ['{1..999999999}', /more than 1000 alternatives/],
  ['!(*a!(*a!(a)))', /too long to match/],
  ['*-!(*(??)|*(???)|*(?????))', /too long to match/],
])('%j is refused, with what to write', (pattern, message) => {
  expect(faultsOf([pattern])).toEqual([expect.stringMatching(message)]);
});

test.each([
  ['names', (n) => Array.from({ length: n }, (_, i) => `pr-${i}`), 1000],
  ['alternatives', (n) => ['a{1..500}', `b{501..${n}}`], 1000],
  ['extglobs', (n) => [`@(a){1..${n}}`], 200],
  [
    'characters in patterns with extglobs',
    (n) => ['@(a)'.padEnd(n - 1900, 'b'), `@(a)${'c'.repeat(94)}{10..28}`],
    2000,
  ],
])('a list has a limit on its %s', (_, listOf, most) => {
  expect(faultsOf(listOf(most))).toEqual([]);
  expect(matchesAny(listOf(most), 'none')).toBe(false);
  expect(faultsOf(listOf(most + 1))).toEqual([expect.stringMatching(/^A list may have/)]);
});

// A matcher that backtracks would not finish any of these.
test.each([
  '*a*a*a*a*a*a*a*a*a*a*b',
  '+(a|aa)b',
  '*(*(a))b',
  '+(+(+(a)))b*',
  '*a*a*a*a*a*a*a*a*b?(c)*',
  '!(*a*a*a*a*a*a*a*a)',
])('%s is matched against the longest name without backtracking', (pattern) => {
  const matched = ['a'.repeat(253), `${'a'.repeat(252)}b`].map((name) => matchesAny([pattern], name));
  expect(matched).toEqual([false, true]);
});

test('groups and pools are selected by the same matcher', () => {
  const policy = read({
    groups: { dev: { names: ['g-[!p]*'] }, teens: { names: ['g-{10..20}'] } },
    upgrades: [{ id: 'guard', group: 'dev', pools: ['[!s]*'] }],
  });
  const cluster = (name) => ({ project: 'acme-dev', location: 'europe-west1', name, labels: {} });
  const groups = Object.fromEntries(
    ['g-prod', 'g-1', 'g-15'].map((name) => [name, groupsOf(policy, cluster(name))]),
  );
  expect(groups).toEqual({ 'g-prod': [], 'g-1': ['dev'], 'g-15': ['dev', 'teens'] });
  const isCovered = (pool) => covering(policy, policy.upgrades, cluster('g-dev'), pool).length > 0;
  expect(['system', 'apps'].filter(isCovered)).toEqual(['apps']);
});

describe('access.who', () => {
  test('takes any pattern before the @', () => {
    const policy = read({
      access: [{ who: ['ci-[!p]*@acme.test', '{Ada,kim}@acme.test', "@(o'neil|a+b)@acme.test"] }],
    });
    const admitted = ['ci-dev', 'ada', 'kim', "o'neil", 'a+b'];
    // The last has a Kelvin sign, which Unicode folds to a k.
    const callers = [...admitted, 'ci-prod', 'bob', 'aab', '\u212aim'];
    expect(callers.filter((name) => new Rights(policy, `${name}@acme.test`).any)).toEqual(admitted);
  });

  test.each([
    '*',
    'ada@*acme.test',
    'ada@{acme,other}.test',
    'user:ada@acme.test',
    'a@acme.test,b@acme.test',
  ])('refuses %s', (who) =>
    expect(() => read({ access: [{ who: [who] }] })).toThrow(/Write an email address/),
  );
});

test.each([
  ['pr-*', ['pr-*']],
  ['pr-*,dev-*', ['pr-*', 'dev-*']],
  ['pr-*, dev-* ', ['pr-*', 'dev-*']],
  ['g-{a,b},h-{c,{d,e}}', ['g-{a,b}', 'h-{c,{d,e}}']],
  ['[a,b]*,@(c,d)', ['[a,b]*', '@(c,d)']],
  ['[[:digit:],x],[],(],y', ['[[:digit:],x]', '[],(]', 'y']],
  ['a},b', ['a}', 'b']],
  // These are passed on whole, for the schema to refuse.
  ['{a,b', ['{a,b']],
  ['', ['']],
])('the command-line list %j is %j', (text, patterns) => expect(splitPatterns(text)).toEqual(patterns));

test('a regular expression is refused, unless a name could match it as a glob', () => {
  const isRefused = (pattern) => faultsOf([pattern]).length > 0;
  const expressions = ['pr-.*', '.*-dev', 'pr-.+', '^pr-*', 'prod$', 'pr-[0-9]+', '!(keep.*)', 'pr-.*/web'];
  expect(expressions.filter((each) => !isRefused(each))).toEqual([]);
  expect(['shop/cart.*', '[^p]*', '[a.]*', '[a-z]+([0-9])'].filter(isRefused)).toEqual([]);
});

import { join } from 'node:path';
import { features } from '../../functions/actions/index.ts';
import { changeInMeaning } from '../../shared/policy/pattern-changes.ts';
import { parsePolicy } from '../../shared/policy/parse.ts';
import { spanNotes } from '../../shared/policy/span-notes.ts';
import { patternUpgradeSteps, upgradeSteps } from '../../shared/policy/upgrade-steps.ts';
import { scratch, scratchFile, steward } from '../support/processes.ts';
import { policyText } from '../support/world.ts';

function subjectsOf(more) {
  const text = policyText(more);
  return upgradeSteps(parsePolicy(text, features), JSON.parse(text)).map(({ subject }) => subject);
}

// That no changed pattern goes unnamed is checked against picomatch, in test/fuzz.
test.each(
  [
    '* ** apps pr-* *-dev *-preview-* us-* pr-? pr-??? *.* a.b Dev-* shop/flaky-cron shop/* shop/** */flaky-*',
    'pr-[0-9]* [a-z0-9-]* [^p]* pr-[[:digit:]]* {dev,qa}-* *-{dev,qa} {,pre}prod {a,b}-{c,d} g-{1..5} g-{a..f}',
    '@(a|b) @(dev|qa)-* pr-+([0-9]) pr-*([0-9]) pr-+([[:digit:]]) app?(-canary) +([a-z])-+([0-9]) g-!(prod) g-!(prod|live*)',
    "*@example.com ci-*@acme-dev.iam.gserviceaccount.com a+b@example.com o'neil@example.com {shop/cart,web}",
  ].flatMap((line) => line.split(' ')),
)('%s is not named', (pattern) => expect(changeInMeaning(pattern)).toBeUndefined());

test.each([
  ['g-[!p]*', 'any character but p'],
  ['g-{10..20}', '10, 11, 12 and 8 more'],
  ['g-{01..03}', '01, 02, 03'],
  ['pr-[0-9]+', 'only a plus sign'],
  ['**/flaky', 'the same as "*"'],
  ['g-!(prod)-eu', 'what it does in bash'],
])('%s is named, with what it now means', (pattern, meaning) =>
  expect(changeInMeaning(pattern)).toContain(meaning),
);

test('a changed pattern is found wherever a policy can have one', () => {
  const changed = '[!p]*';
  const rule = (id, more) => ({ id, group: 'dev', ...more });
  const runs = [
    { action: 'wake', pool: changed },
    { action: 'cleanup', namespaces: [changed] },
  ];
  const text = policyText({
    groups: { dev: { locations: [changed], names: ['dev-*', changed] } },
    resize: [rule('a', { pools: [changed], uptime: 'always' })],
    upgrades: [rule('b', { pools: [changed], ignore: [changed] })],
    cleanup: [rule('c', { namespaces: [changed] })],
    jobs: runs.map((run, i) => rule(`d${i}`, { cron: '@daily', run })),
    reactions: runs.map((run, i) => rule(`e${i}`, { when: { type: 'UpgradeEvent', pools: [changed] }, run })),
    limits: { sizes: [{ group: 'dev', pools: [changed] }] },
  });
  const steps = patternUpgradeSteps(parsePolicy(text, features));
  expect(steps).toHaveLength(text.split(changed).length - 1);
  expect(steps[1]).toMatchObject({
    subject: 'groups.dev.names[1]',
    problem: expect.stringContaining(changed),
  });
});

test('a pattern that 0.1.0 refused has no step', () => {
  const groups = { dev: { names: ['!(prod)-*'] } };
  expect(subjectsOf({ groups, access: [{ who: ['[!p]*@example.com'] }] })).toEqual([]);
});

test('a cleanup rule has a step until it says whether Secrets are saved', () => {
  const settings = [
    {},
    { backupSecrets: true },
    { backupSecrets: false },
    { backup: false },
    { mode: 'observe' },
  ];
  const cleanup = settings.map((more, i) => ({ id: `r${i}`, group: 'dev', namespaces: ['pr-*'], ...more }));
  expect(subjectsOf({ cleanup })).toEqual(['cleanup[0]']);
});

test('a group whose pools are resized has one step, until it says what Terraform does', () => {
  const rule = (group, id = group) => ({ id, group, uptime: 'always', onHarm: 'wait' });
  const job = (group, run) => ({ id: group, group, cron: '@daily', run });
  const subjects = subjectsOf({
    groups: {
      ...Object.fromEntries(['rules', 'job', 'reaction', 'woken', 'unused'].map((name) => [name, {}])),
      yes: { terraformIgnoresSize: true },
      no: { terraformIgnoresSize: false },
    },
    resize: [rule('rules'), rule('rules', 'again'), rule('yes'), rule('no')],
    jobs: [job('job', { action: 'resize', totalNodes: 3 }), job('woken', { action: 'wake' })],
    reactions: [
      { id: 'reaction', group: 'reaction', when: { type: 'UpgradeEvent' }, run: { action: 'sleep' } },
    ],
  });
  expect(subjects).toEqual(['groups.rules', 'groups.job', 'groups.reaction']);
});

test('validate --upgrading gives the steps as notes with their lines, and exits 0', async () => {
  const file = scratchFile(
    'steward.yaml',
    `version: 1
projects: [acme-dev]
groups:
  dev: {}
resize:
  - { id: nights, group: dev, uptime: Mon-Fri 07:30-20:00 UTC }
cleanup:
  - id: previews
    group: dev
    namespaces: g-[!p]*
`,
  );
  const [text, json] = await Promise.all([
    steward('validate', file),
    steward('validate', file, '--json', '--upgrading'),
  ]);
  expect(text.stdout.match(/: note: /g)).toHaveLength(1);
  expect(text).toMatchObject({
    code: 0,
    stdout: expect.stringContaining(`${file}:10: note: cleanup[0].namespaces[0]: "g-[!p]*"`),
  });
  expect(JSON.parse(json.stdout)).toMatchObject({
    valid: true,
    faults: [],
    notes: [
      { line: 4, path: 'groups.dev', fix: expect.stringContaining('terraformIgnoresSize: true') },
      { line: 6, path: 'resize[0]', fix: expect.stringContaining('onHarm: proceed') },
      { line: 8, path: 'cleanup[0]', fix: expect.stringContaining('steward-secrets') },
      { line: 10, path: 'cleanup[0].namespaces[0]' },
    ],
  });
});

test('dates with no zone get a note', () => {
  const spans = ['2027-01-08 - 2027-01-10', 'from 2027-01-08 UTC', 'until 2027-01-08T00:00Z', 'always'];
  const written = { limits: { freezes: spans.map((during) => ({ during })) }, labels: { uptime: 'high' } };
  expect(spanNotes(written).map(({ path }) => path)).toEqual([['limits', 'freezes', 0, 'during']]);
});

test('a policy from steward init has no notes', async () => {
  const file = join(scratch(), 'steward.yaml');
  await steward('init', '--sandbox', '--output', file);
  expect(JSON.parse((await steward('validate', file, '--json', '--upgrading')).stdout)).toEqual({
    valid: true,
    faults: [],
    notes: [],
  });
});

import { Ajv2020 } from 'ajv/dist/2020.js';
import * as fc from 'fast-check';
import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { features } from '../../functions/actions/index.ts';
import { InvalidPolicy, parsePolicy } from '../../shared/policy/parse.ts';
import { policyJsonSchema } from '../../shared/policy/schema.ts';
import { groupsOf } from '../../shared/policy/select.ts';

const CLEAN = `version: 1
mode: enforce
projects: [acme-dev]
groups:
  dev: { labels: { env: dev, tier: "010" } }
resize:
  - id: nights
    group: dev
    pools: [apps]
    uptime: Mon-Fri 07:30-20:00 Europe/Berlin
    sleepSize: { nodesPerZone: 1 }
    holidays: ["2026-12-25"]
jobs:
  - { id: grow, group: dev, cron: "0 6 * * MON", run: { action: resize, pool: apps, nodesPerZone: 3, dryRun: true } }
`;

const read = (text) => parsePolicy(text, features);

function faultsOf(text) {
  try {
    read(text);
  } catch (error) {
    if (error instanceof InvalidPolicy) return error.message.split('\n');
    throw error;
  }
  return [];
}

test.each([
  ['a byte order mark', `\ufeff${CLEAN}`],
  ['CRLF', CLEAN.replaceAll('\n', '\r\n')],
  ['JSON', JSON.stringify(parse(CLEAN), null, '\t')],
  [
    'quoted numbers',
    CLEAN.replace('version: 1', 'version: "1"')
      .replace('Zone: 1', 'Zone: "1"')
      .replace('Zone: 3', "Zone: '3'"),
  ],
  ['an unquoted date', CLEAN.replace('"2026-12-25"', '2026-12-25')],
  ['an unquoted label that looks like a number', CLEAN.replace('"010"', '010')],
  ['such a label that is merged in', CLEAN.replace('tier: "010"', '<<: { tier: 010 }')],
  ['a list of one without brackets', CLEAN.replace('[apps]', 'apps').replace('["2026-12-25"]', '2026-12-25')],
  ['other letter case', CLEAN.replace('enforce', 'Enforce').replace('action: resize', 'action: RESIZE')],
  ['yes for true', CLEAN.replace('true', 'yes')],
  ['an empty section', `${CLEAN}cleanup:\n  # - id: later\n`],
  [
    'anchors and merges',
    CLEAN.replace('    group: dev', '    <<: &dev { group: dev }').replace(
      'id: grow, group: dev',
      'id: grow, <<: *dev',
    ),
  ],
])('a policy with %s loads like the clean one', (_, text) => expect(read(text)).toEqual(read(CLEAN)));

test('the mode is observe unless it says otherwise', () => {
  expect(read(CLEAN.replace('mode: enforce\n', '')).mode).toBe('observe');
});

test('every fault is listed with its line and the nearest valid word', () => {
  const text = CLEAN.replace('enforce', 'enforced')
    .replace('    group: dev', '    group: devs')
    .replace('pools:', 'pool:')
    .replace('Europe/Berlin', 'CEST')
    .replace('id: grow', 'id: nights')
    .replace('action: resize', 'action: resise');
  expect(faultsOf(text)).toEqual([
    'line 2: mode: "enforced" is not known. Did you mean "enforce"?',
    'line 8: resize[0].group: "devs" is not a group. Did you mean "dev"?',
    'line 9: resize[0].pool: Unknown key. Did you mean "pools"?',
    expect.stringMatching(/^line 10: resize\[0\].uptime: "CEST" .* Europe\/Berlin/),
    'line 14: jobs[0].run.action: "resise" is not known. Did you mean "resize"?',
    'line 14: jobs[0].id: Another rule already has the id "nights".',
  ]);
});

test.each([
  ["a job's missing size", CLEAN.replace(', nodesPerZone: 3', ''), /line 14: jobs\[0\].run: Give the size/],
  ["a job's fractional size", CLEAN.replace('Zone: 3', 'Zone: 2.5'), /whole number/],
  ['cron with seconds', CLEAN.replace('0 6 *', '0 0 6 *'), /five fields/],
  ['cron that never comes', CLEAN.replace('0 6 * * MON', '0 0 30 2 *'), /never comes due/],
  ['uptime with downtime', CLEAN.replace('    pools', '    downtime: never\n    pools'), /exactly one of/],
  ['a date for cron', CLEAN.replace('0 6 * * MON', 'Jan 1 2030 00:00 UTC'), /five fields/],
  ['a peak with no size', CLEAN.replace('uptime', 'during'), /atLeast/],
  ['a day-first date', CLEAN.replace('2026-12-25', '01.02.2027'), /line 12.*start with the year/],
  ['a project number', CLEAN.replace('acme-dev', '482910573641'), /project ID/],
  [
    "a group's unlisted project",
    CLEAN.replace('{ labels', '{ projects: [acme-de], labels'),
    /not listed.*"acme-dev"/,
  ],
  [
    'an empty selector, which would select everything',
    CLEAN.replace(/dev: \{.*/, 'dev:'),
    /groups.dev: Must be a mapping, not empty/,
  ],
  ['a key one level too high', `${CLEAN}freezes: []`, /limits\.freezes/],
  ['a number for a size', CLEAN.replace('{ nodesPerZone: 1 }', '1'), /nodesPerZone, totalNodes/],
  ['a negated glob', CLEAN.replace('[apps]', '["!apps"]'), /leading "!"/],
  ['CR alone', CLEAN.replaceAll('\n', '\r'), /lines end in CR/],
  ['a code fence', ['```yaml', CLEAN, '```'].join('\n'), /Markdown code fence/],
  ['a no-break space', CLEAN.replace('mode: ', 'mode:\u00a0'), /line 2: .*no-break space/],
  ['a check with no address', `${CLEAN}rotation: [{ id: r, group: dev, gate: check }]`, /go together/],
  [
    'a waived gate with a check',
    `${CLEAN}rotation: [{ id: r, group: dev, gate: none, checkUrl: "http://a" }]`,
    /go together/,
  ],
  ['a bare star', CLEAN.replace('[apps]', '[*]'), /needs quotes/],
  ['a bare name with a star', CLEAN.replace('[apps]', '[*-apps]'), /line 9: .*needs quotes/],
  ['a bare negation', CLEAN.replace('[apps]', '!(system)'), /line 9: .*needs quotes/],
  ['bare braces', CLEAN.replace('[apps]', '[apps-{a,b}]'), /line 9: .*needs quotes/],
  [
    'a comment as in JavaScript',
    `// Ours\n${JSON.stringify(parse(CLEAN), null, 2)}`,
    /line 1: A comment starts with #/,
  ],
  ['a list as a key', CLEAN.replace('env: dev', '[env]: dev'), /line 5: A key must be plain text/],
  ['a key that would be passed over', CLEAN.replace('env:', '__proto__:'), /line 5: .*cannot be used/],
  ['a merge of what is no mapping', CLEAN.replace('env: dev', '<<: dev'), /anchor or alias/],
  [
    'a selector that would exclude nothing',
    `${CLEAN}cleanup: [{ id: c, group: dev, selector: "env notin (prod staging)" }]`,
    /line 15: .*not a label selector/,
  ],
  ['a key given twice', `${CLEAN}mode: observe\n`, /line 15: This key is given twice/],
  ['two documents', `${CLEAN}---\n${CLEAN}`, /one YAML document/],
  ['a circular alias', 'a: &a [*a]', /anchor or alias/],
  ['UTF-16', Buffer.from(CLEAN, 'utf16le').toString(), /UTF-8/],
  ['nothing', '# later\n', /empty/],
  ['too much', `${CLEAN}#${'x'.repeat(2 ** 20)}`, /at most 1 MiB/],
])('refuses %s', (_, text, message) => expect(faultsOf(text).join('\n')).toMatch(message));

test('a damaged policy loads or is refused with lines that it has, and never crashes', async () => {
  const damage = fc.tuple(
    fc.nat(CLEAN.length),
    fc.nat(12),
    fc.constantFrom('', ':', '- ', '\n', '[', '}', '*x', '&x ', 'null', '7', '"'),
  );
  const property = fc.property(fc.array(damage, { maxLength: 3 }), (edits) => {
    const text = edits.reduce((all, [at, cut, put]) => all.slice(0, at) + put + all.slice(at + cut), CLEAN);
    const lines = faultsOf(text).flatMap((fault) => /^line (\d+)/.exec(fault)?.[1] ?? []);
    return lines.every((line) => line >= 1 && line <= text.split('\n').length);
  });
  await fc.assert(property, { seed: 5, numRuns: 300 });
});

test('a group holds the clusters that meet all its conditions, in the listed projects only', () => {
  const groups = {
    all: {},
    eu: { locations: ['europe-*'], names: ['Dev-*'] },
    gold: { projects: ['b-1'], labels: { tier: 'gold' } },
  };
  const policy = read(JSON.stringify({ version: 1, projects: ['a-1', 'b-1'], groups }));
  const cluster = { project: 'a-1', location: 'europe-west1', name: 'dev-eu', labels: { tier: 'gold' } };
  expect(groupsOf(policy, cluster)).toEqual(['all', 'eu']);
  expect(groupsOf(policy, { ...cluster, project: 'b-1', name: 'shop' })).toEqual(['all', 'gold']);
  expect(groupsOf(policy, { ...cluster, project: 'c-1' })).toEqual([]);
});

test('the published JSON Schema is current ("make format" rewrites it), and tells good from bad', () => {
  const published = JSON.parse(readFileSync(new URL('../../steward.schema.json', import.meta.url), 'utf8'));
  expect(published).toEqual(policyJsonSchema(features));
  const valid = new Ajv2020({ validateFormats: false }).compile(published);
  expect(valid(parse(CLEAN))).toBe(true);
  expect(valid(parse(CLEAN.replace('pools:', 'pool:')))).toBe(false);
});

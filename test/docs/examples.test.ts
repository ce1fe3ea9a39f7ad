// Every example in the manual is checked here, and one of a kind that nothing checks fails.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { parse as parseYaml } from 'yaml';
import { ConsoleKey } from '../../cli/console-key.ts';
import { parseFleet } from '../../cli/fleet-file/parse.ts';
import { listen } from '../../cli/server.ts';
import { tokenFile } from '../../cli/server-token.ts';
import { features } from '../../functions/actions/index.ts';
import { ApiProgress } from '../../functions/triggers/api/serialize.ts';
import { DEV } from '../../sandbox/acme.ts';
import { suggestCommand } from '../../shared/commands.ts';
import { parsePolicy } from '../../shared/policy/parse.ts';
import { MINUTE } from '../../shared/time/duration.ts';
import { withChannels } from '../support/channels.ts';
import { scratchFile } from '../support/processes.ts';
import { ROOT } from '../support/system.ts';
import { tofu } from '../support/tofu.ts';
import { closing, policyText } from '../support/world.ts';
import { BLOCKS, PAGES, read, SPANS } from './find.ts';
import { acme } from './scenes.ts';
import { commandsIn } from './shell.ts';
import { parse, runSteward } from './steward.ts';

/** The new version breaks production in these, which is what they are there to show. */
const EXITS_1 = [
  /^upgrade \S*shop-us web(?!.*--(dry-run|async))/,
  /^rollout fleet(?!.*--(dry-run|async))/,
  /^rehearse .*--bad-version-on \S*prod/,
];

/** These need Google Cloud, a cluster or a repository of the reader's. Only their shell syntax and their files are checked. */
const NOT_RUN = ['gcloud', 'kubectl', 'tofu', 'git', 'jq', 'cat'];

/** An error of Google's provider, which only a real destroy prints. The bucket's name is checked. */
const PROVIDER_ERROR = /^Error: Error trying to delete bucket ([a-z-]+-)\w+-\d+ /;

/** An operand or a flag's value makes a command in running text an example. Without one, it only names a command and flags. */
function onlyNames({ words, isInline }) {
  const { isWhole, operands, values } = parse(words);
  const isExample = operands.length + values.length > 0 || words.includes('--sandbox');
  return isInline && !(isWhole && isExample);
}

async function checkSteward(command) {
  const { words } = command;
  expect({ unknown: parse(words).faults }).toEqual({ unknown: [] });
  if (onlyNames(command)) return;
  const result = await runSteward(words);
  const code = EXITS_1.some((pattern) => pattern.test(words.join(' '))) ? 1 : 0;
  if (result.code !== code)
    throw new Error(`It ended with ${result.code}, and not ${code}.\n${result.stdout}${result.stderr}`);
}

/** Sends what curl would, to a server on loopback. */
async function checkCurl({ words, input }) {
  const text = (short) => ({ type: 'string', ...(short && { short }) });
  const options = {
    silent: { type: 'boolean', short: 's' },
    data: text('d'),
    json: text(),
    header: text('H'),
  };
  const { values, positionals } = parseArgs({ args: words, options, allowPositionals: true });
  const url = new URL(positionals[0].replace(/^(?!https?:)/, 'http://'));
  const body = values.data ?? values.json;
  if (body) JSON.parse(body);
  if (url.hostname.endsWith('.googleapis.com')) return;
  expect(url.host).toMatch(/^(localhost|127\.0\.0\.1):8080$/);

  // The recorded script has the name of the token's file in place of the token.
  const header = values.header === '@-' ? input.trim() : values.header;
  const token = `CONTENT_OF_HOME/.local/state/${tokenFile(url).split('/').slice(-2).join('/')}`;
  const owner = header && { token, tokenSource: 'in its file', consoleKey: new ConsoleKey() };
  const server = closing(await listen((await acme()).context, { host: '127.0.0.1', port: 0 }, { owner }));
  const response = await fetch(server.url + url.pathname + url.search, {
    method: body ? 'POST' : 'GET',
    headers: header ? [header.split(': ')] : [],
    body,
  });
  expect({ ok: response.ok, answer: await response.text() }).toEqual({
    ok: true,
    answer: expect.any(String),
  });
}

function checkMake({ words }) {
  const makefile = read('Makefile');
  const isKnown = (word) => {
    const [name, value] = word.split('=');
    if (value === undefined) return new RegExp(`^${name}:`, 'm').test(makefile);
    return makefile.includes(`$(${name})`) || read('test/support/system.ts').includes(`env.${name}`);
  };
  expect(words.filter((word) => !isKnown(word))).toEqual([]);
}

function checkNpm({ words }) {
  const [verb, script] = words.filter((word) => !word.startsWith('-'));
  if (verb === 'run') expect(Object.keys(JSON.parse(read('package.json')).scripts)).toContain(script);
  else expect(['ci', 'install', 'link', 'pack']).toContain(verb);
}

function checkNode({ words: [script] }) {
  expect(existsSync(join(ROOT, script))).toBe(true);
}

const PROGRAMS = { steward: checkSteward, curl: checkCurl, make: checkMake, npm: checkNpm, node: checkNode };

async function checkCommand(command) {
  const { program, words } = command;
  const ownFiles = words.filter((word) => /^(test|infra|scripts|bench|chaos)\//.test(word));
  const exists = (file) => ['', '.test.ts'].some((ending) => existsSync(join(ROOT, file + ending)));
  expect(ownFiles.filter((file) => !exists(file))).toEqual([]);
  if (NOT_RUN.includes(program)) return;
  if (!PROGRAMS[program]) throw new Error(`Nothing checks the program ${program}.`);
  await PROGRAMS[program](command);
}

/** The scripts in a workflow of GitHub Actions. */
function scriptsOf(text) {
  const steps = Object.values(parseYaml(text).jobs ?? {}).flatMap((job) => job.steps);
  return steps.flatMap(({ run }) => run ?? []);
}

const STARTS_WITH_PROGRAM = new RegExp(
  `^(\\w+=\\S+ )*(${[...Object.keys(PROGRAMS), ...NOT_RUN].join('|')}) `,
);

const COMMANDS = [
  ...BLOCKS.filter(({ language }) => language === 'sh'),
  ...BLOCKS.filter(({ language }) => language === 'yml').flatMap(({ page, text }) =>
    scriptsOf(text).map((script) => ({ page, text: script })),
  ),
  ...SPANS.filter(({ text }) => STARTS_WITH_PROGRAM.test(text)).map((span) => ({ ...span, isInline: true })),
].flatMap(({ page, text, isInline }) => commandsIn(text).map((command) => ({ page, isInline, ...command })));

const titleOf = ({ page, program, words }) => `${page}: ${program} ${words.join(' ')}`;

test('examples of each kind are found', () => {
  const found = new Set([
    ...COMMANDS.map(({ program }) => program),
    ...BLOCKS.map(({ language }) => language),
  ]);
  expect([...found]).toEqual(expect.arrayContaining(['steward', 'curl', 'make', 'gcloud', 'yaml', 'json']));
  expect(COMMANDS.some(({ isInline }) => isInline)).toBe(true);
  const fences = PAGES.flatMap((page) => read(page).match(/^[ >]*(```|~~~)/gm) ?? []);
  expect(fences.length).toBe(2 * BLOCKS.length);
});

test.each(COMMANDS.map((command) => [titleOf(command), command]))('%s', (_, command) =>
  checkCommand(command),
);

/** One of the page's commands must print all of its lines. Their order is not checked: that of runs at one time follows their IDs. */
async function checkOutput({ page, text }) {
  const [, bucket] = PROVIDER_ERROR.exec(text) ?? [];
  if (bucket) return expect(read('infra/module/removal.tf')).toContain(bucket);

  const shown = text.trimEnd().split('\n');
  const outputs = [];
  for (const command of COMMANDS.filter((each) => each.page === page)) {
    const isDemo = command.program === 'make' && command.words[0] === 'demo';
    if (isDemo || (command.program === 'steward' && !onlyNames(command)))
      outputs.push((await runSteward(command.words)).stdout.split('\n'));
  }
  const candidates = outputs.map((lines) => shown.filter((line) => lines.includes(line)));
  const [closest = []] = candidates.sort((a, b) => b.length - a.length);
  expect(closest).toEqual(shown);
}

function checkYaml({ text }) {
  const example = parseYaml(text);
  if (example.clusters) return expect(parseFleet(text, 0).faults).toBeUndefined();
  expect(parsePolicy(example.version ? text : policyText(example), features).version).toBe(1);
}

/** The same keys and types, without the values. A list is known by its first item. */
function shapeOf(value) {
  if (Array.isArray(value)) return value.slice(0, 1).map(shapeOf);
  if (value === null || typeof value !== 'object') return typeof value;
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, shapeOf(each)]));
}

async function checkRequest(request) {
  const cluster = request.cluster === '…' ? DEV : request.cluster;
  const { status, body } = await (await acme()).post('/v1/runs', { ...request, cluster, dryRun: true });
  expect({ status, detail: body.detail }).toEqual({ status: 202 });
}

async function checkWebhook(example) {
  const { world, inbox, say } = await withChannels([{ id: 'hook', type: 'webhook' }]);
  const commands = [suggestCommand('see it', 'steward', 'runs')];
  await say('News.', { cluster: DEV, run: 'r1', urgency: 'critical', commands });
  await world.runFor(0);
  expect(shapeOf(example)).toEqual(shapeOf(inbox.got('hook')[0]));
}

async function checkRotationEvent(example) {
  const world = await acme();
  await world.start({ action: 'rotate', kind: example.kind });
  await world.runFor(30 * MINUTE);
  const { messages } = (await world.get('/v1/messages')).body;
  const { event } = messages.find((message) => message.event?.type === example.type);
  expect(shapeOf(event)).toMatchObject(shapeOf(example));
}

function checkJson({ text }) {
  const example = JSON.parse(text);
  if (example.action) return checkRequest(example);
  if (example.messages) return checkWebhook(example);
  if (example.type === 'rotation.started') return checkRotationEvent(example);
  if (example.unit) return expect(ApiProgress.shape.measures.parse([example])).toEqual([example]);
  throw new Error('Nothing checks JSON of this kind.');
}

/** OpenTofu checks the syntax. test/infra/release.test.ts applies the example in docs/deploy.md. */
async function checkHcl({ text }) {
  const { code, output } = await tofu(ROOT, 'fmt', '-write=false', scratchFile('main.tf', text));
  expect({ code, output }).toEqual({ code: 0, output });
  const [module = ''] = /^module "steward" \{.*?^\}/ms.exec(text) ?? [];
  const given = [...module.matchAll(/^ {2}(\w+) +=/gm)].map(([, name]) => name);
  const variables = read('infra/module/variables.tf');
  expect(given.filter((name) => name !== 'source' && !variables.includes(`variable "${name}"`))).toEqual([]);
}

/** The guide's feature is run by test/actions/example. The line that adds it has to look like those of the others. */
function checkTypeScript({ text }) {
  if (text.includes(read('test/actions/example/index.ts'))) return;
  expect(read('functions/actions/list.ts')).toContain(text.replaceAll('teams', 'resize'));
}

const LANGUAGES = {
  text: checkOutput,
  yaml: checkYaml,
  json: checkJson,
  hcl: checkHcl,
  ts: checkTypeScript,
  // A block with no language is a diagram.
  '': ({ text }) => expect(text).toMatch(/->|→/),
};

const OTHER_EXAMPLES = [
  ...BLOCKS.filter(({ language }) => !['sh', 'yml'].includes(language)),
  ...SPANS.filter(({ text }) => /^\{ ?"action": ?"/.test(text)).map((span) => ({
    ...span,
    language: 'json',
  })),
];

test.each(OTHER_EXAMPLES.map((example) => [example.page, example.text.split('\n')[0], example]))(
  '%s: the example that begins %s',
  async (_page, _start, example) => {
    const check = LANGUAGES[example.language];
    if (!check) throw new Error(`Nothing checks a block of ${example.language}.`);
    await check(example);
  },
);

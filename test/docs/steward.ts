// Runs a `steward` command from the manual, in an empty folder and against a sandbox of its own.
import { jest } from '@jest/globals';
import * as timers from 'node:timers/promises';
import { ACME_POLICY } from '../../sandbox/acme.ts';
import { MINUTE, SECOND } from '../../shared/time/duration.ts';
import { background, scratch, STEWARD } from '../support/processes.ts';
import { served } from '../support/served.ts';
import { eventually, ROOT, THOROUGH } from '../support/system.ts';
import { overTheWire } from '../support/world.ts';
import { BLANKS, place, STATES, worldFor } from './scenes.ts';

/** The world of the command that is running. Its clock moves whenever the command waits. */
let current;

jest.unstable_mockModule('node:timers/promises', () => ({
  ...timers,
  async setTimeout(ms, value, options) {
    if (!current || ms > 2 * SECOND) return timers.setTimeout(ms, value, options);
    await current.runFor(5 * MINUTE);
    return timers.setTimeout(1, value, options);
  },
}));

// It has to be loaded after the mock.
const { program, stewardInProcess } = await import('../support/program.ts');

/** Sorts the words by the command's own declaration. `faults` has what it does not know. */
export function parse(words) {
  let command = program;
  const found = { faults: [], operands: [], values: [], lacksValue: false };
  const rest = [...words];
  while (rest.length > 0) {
    const word = rest.shift();
    const [flag, value] = word.split('=');
    if (['--help', '-h'].includes(word)) continue;
    if (word.startsWith('-')) {
      const option = command.options.find(({ long, short }) => flag === long || flag === short);
      if (!option) found.faults.push(word);
      if (!option?.required || value !== undefined) continue;
      if (rest.length === 0 || rest[0].startsWith('--')) found.lacksValue = true;
      else found.values.push(rest.shift());
    } else if (command.commands.length > 0) {
      const named = command.commands.find((each) => each.name() === (BLANKS[word] ?? word));
      if (named) command = named;
      else found.faults.push(word);
    } else found.operands.push(word);
  }
  const lacksOperand = found.operands.length < command.registeredArguments.filter((a) => a.required).length;
  return { ...found, command, isWhole: !lacksOperand && !found.lacksValue };
}

/** The manual shows their output in Berlin's time. */
const ZONED = ['init', 'rehearse', 'plan', 'status'];

/** Adds what a person would answer, and the zone of the manual's output. */
function withDefaults(words) {
  const { options } = parse(words).command;
  const lacks = (flag) => options.some(({ long }) => long === flag) && !words.includes(flag);
  const asks = !words.includes('--dry-run') && !words.includes('-y') && !/^cleanup -/.test(words.join(' '));
  const mayAsk = words[0] === 'export' ? words.includes('--move') : asks;
  return [
    ...words,
    ...(lacks('--yes') && mayAsk ? ['--yes'] : []),
    ...(lacks('--time-zone') && ZONED.includes(words[0]) ? ['--time-zone', 'Europe/Berlin'] : []),
  ];
}

/** Long enough for the trouble that an example throws in. */
const REHEARSAL_LENGTHS = [
  [/-at \+/, '3d'],
  [/-at /, '30h'],
  [/./, '12h'],
];

/**
 * A simulated day takes most of a second, so rehearsals are cut short, but for the one whose output the tour shows.
 * Outside the sandbox, `verify` waits on the real clock, so there it only plans.
 */
function shortened(words) {
  const line = words.join(' ');
  if (words[0] === 'verify' && !/--sandbox|--dry-run/.test(line)) return ['verify', words[1], '--dry-run'];
  if (THOROUGH || words[0] !== 'rehearse' || line === 'rehearse --fleet example') return words;
  const others = words.filter((word, i) => word !== '--for' && words[i - 1] !== '--for');
  const [, length] = REHEARSAL_LENGTHS.find(([pattern]) => pattern.test(line));
  return [...others, '--for', length];
}

function fillIn(word, blanks) {
  const name = word.replace(/^\[(.*)\]$/, '$1').replace(/\.\.\.$/, '');
  return blanks[name] ?? word;
}

/** These serve until they are stopped, so each has a process of its own. It counts as done once it has printed its address. */
async function launch(words, env) {
  const flags = words[0] === 'console' ? ['--no-open'] : [];
  const others = words.filter((word, i) => word !== '--port' && words[i - 1] !== '--port');
  const child = background([STEWARD, ...others, '--port', '0', ...flags], env, process.cwd());
  await eventually(() => child.output.stdout.includes('http://') || child.exitCode !== null);
  return { code: child.exitCode ?? 0, ...child.output };
}

async function runInScene(typed) {
  const line = typed.join(' ');
  const world = await worldFor(line);
  const server = await served(world);
  const { settings } = await overTheWire(world.sandbox);
  const home = process.cwd();
  const env = { ...settings, HOME: home, XDG_STATE_HOME: home, STEWARD_SERVER: server };
  const blanks = { ...BLANKS, 'https://OPS_URL': server, URL: server, OUTPUT_server: server };
  const inProcess = (words) => stewardInProcess(withDefaults(words), { env });
  const steward = async (...words) => {
    const result = await inProcess(words);
    expect({ words, ...result }).toEqual({ words, ...result, code: 0 });
    return result;
  };

  if (typed[0] !== 'init') place('steward.yaml', ACME_POLICY);
  place('old.yaml', ACME_POLICY.replace('20:00', '19:00'));
  current = world;
  for (const [pattern, prepare] of STATES)
    if (pattern.test(line)) await prepare({ world, words: typed, blanks, env, steward });
  await world.runFor(0);

  const words = shortened(typed.map((word) => fillIn(word, blanks)));
  const foreign = words.find((word) => /^https?:/.test(word) && word !== server);
  if (foreign) throw new Error(`A test may not reach ${foreign}. Write https://OPS_URL.`);
  return ['serve', 'console'].includes(words[0]) ? launch(words, env) : inProcess(words);
}

const results = new Map();

/** `{ code, stdout, stderr }`. A command that several pages show is run once. */
export async function runSteward(words) {
  const key = words.join(' ');
  if (results.has(key)) return results.get(key);
  process.chdir(scratch());
  try {
    results.set(key, await runInScene(words));
    return results.get(key);
  } finally {
    current = undefined;
    process.chdir(ROOT);
  }
}

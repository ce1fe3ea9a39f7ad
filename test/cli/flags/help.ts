// What the command's help says. Nothing here is taken from its declarations.
import { stewardInProcess } from '../../support/program.ts';

async function helpOf(...words) {
  const { code, stdout, stderr } = await stewardInProcess([...words, '--help']);
  if (code !== 0) throw new Error(`"steward ${words.join(' ')} --help" exited ${code}. ${stderr}`);
  return stdout;
}

/** Each as `{ short, long, placeholder }`. */
function optionsIn(help) {
  return help.match(/^ {2}-.*/gm).map((line) => {
    const found = /^ {2}(?:(?<short>-\w), )?(?<long>--[\w-]+)(?: (?<placeholder><\S+>))?(?: {2}|$)/.exec(
      line,
    );
    if (!found) throw new Error(`This line of help is not understood as a flag: ${line}`);
    return { ...found.groups };
  });
}

/** The words of each example, without `steward`. */
function examplesIn(help) {
  return [...help.matchAll(/^ {2}steward (.*)/gm)].map(([, line]) =>
    line.match(/"[^"]*"|'[^']*'|\S+/g).map((word) => word.replace(/^(["'])(.*)\1$/, '$2')),
  );
}

const overview = await helpOf();
const names = [...overview.matchAll(/^ {2}([a-z][\w-]*) /gm)].map(([, name]) => name);

/** By name. The program's own flags are under `steward`. */
export const COMMANDS = { steward: { options: optionsIn(overview), examples: [] } };
for (const name of names.filter((each) => each !== 'help')) {
  const help = await helpOf(name);
  if (!help.startsWith(`Usage: steward ${name} `))
    throw new Error(`"steward ${name} --help" printed: ${help}`);
  COMMANDS[name] = { help, options: optionsIn(help), examples: examplesIn(help) };
}

export function spellingsOf(command) {
  return COMMANDS[command].options.flatMap(({ short, long }) => (short ? [short, long] : [long]));
}

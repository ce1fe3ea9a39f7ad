import { addActCommands } from './commands/act.ts';
import { addLookCommands } from './commands/look.ts';
import { addSetupCommands } from './commands/setup.ts';
import { addSteerCommands } from './commands/steer.ts';
import { printError } from './output.ts';
import { program } from './program.ts';
import { reportError } from './report-error.ts';
import { addStateCommands } from './state/commands.ts';

const [first, ...typed] = process.argv.slice(2);

addSetupCommands();
addLookCommands();
addSteerCommands();
await addActCommands(first);
addStateCommands();

process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  // The reader has had enough, as in `steward demo | head`.
  if (error.code === 'EPIPE') process.exit();
  printError(`error: The output could not be written (${error.message}).`);
  process.exit(1);
});

try {
  // The shell passes half-typed words, which the commands' own checks would refuse.
  if (first === '__complete') await (await import('./completion.ts')).printCompletions(program, typed);
  else await program.parseAsync();
} catch (error) {
  process.exitCode = reportError(error);
}

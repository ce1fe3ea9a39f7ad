import { Argument } from 'commander';
import { addPolicyCommand } from '../policy/command.ts';
import { command, fleetOption, portNumber, program, run, wholeNumber, withSandbox } from '../program.ts';
import { addRehearseCommand } from '../rehearsal/command.ts';
import { addVerifyCommand } from '../verify/command.ts';

export function addSetupCommands(): void {
  program.commandsGroup('Try it and set it up:');

  command('demo', 'Narrate a simulated week of a small fleet.', 'demo')
    .addOption(fleetOption())
    .action(run(async () => (await import('../demo.ts')).demo));

  command(
    'snapshot [projects...]',
    'Write a fleet file from the clusters in these projects. It only reads.',
    'snapshot acme-dev acme-prod',
  )
    .option('-o, --output <file>', 'where to write it, as YAML or, with .json, as JSON', 'fleet.yaml')
    .option('--force', 'replace that file')
    .option('--wait <duration>', 'how long a control plane may take to answer at all', '5s')
    .option('--sandbox', 'use the simulated fleet')
    .addOption(fleetOption())
    .action(run(async () => (await import('../snapshot/command.ts')).snapshot));

  command(
    'init [projects...]',
    'Write a starter policy for the clusters in these projects.',
    'init acme-dev acme-prod',
    'init --sandbox',
    'init --fleet example',
  )
    .option('-o, --output <file>', 'where to write it', 'steward.yaml')
    .option('--force', 'replace that file')
    .option('--sandbox', 'use the simulated fleet')
    .addOption(fleetOption())
    .option('--time-zone <zone>', 'an IANA zone for its schedules (default: yours)')
    .action(run(async () => (await import('../fleet/init.ts')).init));

  addRehearseCommand();

  command('validate', 'Check a policy, and list every fault with its line.', 'validate steward.yaml')
    .argument('[file]', 'the policy', 'steward.yaml')
    .option('--upgrading', 'also list the upgrade steps for a policy that was written for 0.1.0')
    .action(run(async () => (await import('../validate.ts')).validate));

  addPolicyCommand();

  command('when <span...>', 'Explain a time span.', 'when "Mon-Fri 07:30-20:00 Europe/Berlin"')
    .option('--at <time>', 'the moment to judge (default: now)')
    .action(run(async () => (await import('../when.ts')).when));

  withSandbox(
    command(
      'doctor',
      'Check a set-up, and print the fix for each fault.',
      'doctor',
      'doctor --server https://OPS_URL',
    ),
  )
    .option('--wait <duration>', 'how long the worker may take', '5m')
    .option('--test-channels', 'send each channel a test, and show its answer; nobody is paged')
    .action(run(async () => (await import('../fleet/doctor.ts')).doctor));

  addVerifyCommand();

  command(
    'serve',
    'Run everything in one process.',
    'serve --sandbox --speed 60',
    'serve --policy steward.yaml',
  )
    .option('--policy <file>', 'the policy (default: steward.yaml, or a built-in one with --sandbox)')
    .option('--data <dir>', 'where runs are kept (default: .steward, or nowhere with --sandbox)')
    .option('--host <address>', 'any but loopback needs STEWARD_AUDIENCES', '127.0.0.1')
    .option('--port <n>', 'the port; 0 picks a free one', portNumber, 8080)
    .option('--sandbox', 'act on a simulated fleet and not on GKE')
    .addOption(fleetOption())
    .option(
      '--speed <n>',
      "how many times faster the sandbox's clock runs (default: 1)",
      wholeNumber(1, 100_000),
    )
    .option('--send-messages', "let the sandbox send to the policy's channels, marked as simulated")
    .action(run(async () => (await import('../serve.ts')).serve));

  command('completion', 'Print the script that completes commands in your shell.', 'completion bash')
    .addArgument(new Argument('<shell>').choices(['bash', 'zsh', 'fish']))
    .action(run(async () => (await import('../completion-scripts.ts')).printScript));
}

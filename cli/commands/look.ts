import { Option } from 'commander';
import {
  command,
  portNumber,
  program,
  run,
  wholeNumber,
  withClock,
  withSandbox,
  withServer,
} from '../program.ts';

export function addLookCommands(): void {
  program.commandsGroup('Look:');

  withClock(
    withSandbox(
      command(
        'plan',
        'Show the sleeps, wakes, rotations and deletions to come.',
        'plan --for 7d',
        'plan --against old.yaml',
      ),
    ),
  )
    .option('--for <duration>', 'how far ahead, up to 90d', '7d')
    .option('--at <time>', 'when it starts, such as 2027-03-26, "friday 18:00" or +3d (default: now)')
    .option('--cluster <cluster>', 'only this cluster')
    .option('--against <file>', 'show only what differs from this older policy')
    .action(run(async () => (await import('../fleet/plan.ts')).plan));

  withClock(withSandbox(command('status', 'Show the fleet, and what needs a person.', 'status')))
    .option('--page <number>', 'show this page of 100 clusters', wholeNumber(1, 100_000))
    .addOption(new Option('--all', 'show every cluster, as --json does').conflicts('page'))
    .action(run(async () => (await import('../fleet/status.ts')).status));

  withClock(
    withSandbox(
      command(
        'explain <cluster> [name]',
        'Say which groups and rules apply to a cluster, or to a pool or namespace in it, and why.',
        'explain acme-dev/europe-west1/dev-eu',
        'explain acme-dev/europe-west1/dev-eu apps',
      ),
    ),
  ).action(run(async () => (await import('../fleet/explain.ts')).explain));

  withClock(
    withServer(
      command(
        'runs [id]',
        'List runs, or show one with its result, child runs and timeline.',
        'runs --status failed',
        'runs 4f1c9a0e7b2d3c58',
      ),
    ),
  )
    .option('--action <action>', 'only runs of this action')
    .option('--cluster <cluster>', 'only runs on this cluster')
    .option('--pool <pool>', 'only runs on pools of this name')
    .option('--target <kind>', 'only runs on this kind of target: fleet, cluster or pool')
    .option('--status <status>', 'only runs with this status, such as waiting, needs-approval or failed')
    .option('--dry-runs', 'dry runs too')
    .option('--limit <n>', 'how many at most', wholeNumber(1, 5000), 30)
    .action(run(async () => (await import('../fleet/runs.ts')).runs));

  withClock(
    withServer(
      command(
        'audit',
        'List what steward has written to clusters, for whom and under which rule.',
        'audit --since 30d --cluster shop-us',
        'audit --since 2027-01-01 --until 2027-04-01 --by ada@example.com --json',
      ),
    ),
  )
    .option('--since <time>', 'a duration before now, a day such as monday, or a date in UTC', '7d')
    .option('--until <time>', 'the same for its end (default: now)')
    .option('--cluster <cluster>', 'only writes to this cluster')
    .option('--by <person>', 'only those that this person asked for or approved')
    .option('--rule <id>', 'only those under this rule')
    .option('--action <action>', 'only those of this action')
    .action(run(async () => (await import('../fleet/audit.ts')).audit));

  withClock(
    withSandbox(
      command(
        'namespaces <cluster> [namespace]',
        'Show when each namespace expires, why it is kept, or that it was deleted.',
        'namespaces dev-eu',
        'namespaces dev-eu pr-101',
      ),
    ),
  ).action(run(async () => (await import('../fleet/namespaces.ts')).namespaces));

  withClock(
    withSandbox(
      command(
        'report',
        'Show what steward saved, upgraded and removed.',
        'report --since 30d',
        'report --since 7d --format csv',
      ),
      'the policy, with --sandbox',
    ),
  )
    .option('--since <time>', 'a duration before now, a day such as monday, or a date in UTC', '30d')
    .option('--until <time>', 'the same for its end (default: now)')
    .option('--format <format>', 'table, json, csv or markdown (default: table)')
    .action(run(async () => (await import('../fleet/report.ts')).report));

  withServer(
    command(
      'console',
      'Open the console in a browser, with your own identity.',
      'console --server https://OPS_URL',
    ),
  )
    .option('--port <n>', 'the local port; 0 picks a free one', portNumber, 0)
    .option('--no-open', 'only print the link')
    .action(run(async () => (await import('../fleet/console.ts')).openConsole));
}

// The commands that work on any Kubernetes cluster through a kubeconfig, with no policy or server.
import { Option } from 'commander';
import type { ClusterlessMode } from './from-actions.ts';
import { command, run } from '../program.ts';

const KUBECONFIG_HELP = 'the kubeconfig file (default: $KUBECONFIG, or ~/.kube/config)';

function anywhere(flags: string, help: string): Option {
  return new Option(flags, help).helpGroup('On any Kubernetes cluster, with no policy or server:');
}

export const standaloneCleanup: ClusterlessMode<never> = {
  examples: [
    'cleanup --context dev',
    "cleanup --kubeconfig ~/.kube/config --namespaces 'pr-*' --ttl 3d --apply",
  ],
  options: [
    anywhere('--kubeconfig <file>', KUBECONFIG_HELP),
    anywhere('--context <name>', 'its context (default: the current one)'),
    anywhere('--ttl <duration>', 'how long they live, unless annotated otherwise; needs --namespaces'),
    anywhere(
      '--max-ttl <duration>',
      'the longest life that annotations can give; needs --namespaces or --selector',
    ),
    anywhere(
      '--warn-for <duration>',
      'the time between warning and deletion; 0s for no warning (default: 1h)',
    ),
    anywhere(
      '--allow <list>',
      'also delete those with "volumes", with "dependents" outside them, or under "gitops"',
    ).argParser((text, earlier: string | undefined) => (earlier === undefined ? text : `${earlier},${text}`)),
    anywhere('--backup-dir <dir>', 'a folder or gs://bucket/prefix').default('steward-backups'),
    anywhere('--backup-secrets', 'put Secrets in the backups, unencrypted (the default)'),
    anywhere('--no-backup-secrets', 'delete Secrets without saving them'),
    anywhere('--no-backup', 'delete without a backup'),
    anywhere('--deployment-time-annotation <name>', "as kube-janitor's flag (default: deployment-time)"),
    anywhere('--propagation-policy <policy>', 'Background or Foreground (default: Background)'),
    anywhere('--grace-period <duration>', 'passed to the deletion'),
    anywhere('--wait <duration>', 'how long to follow the deletions').default('2m'),
    anywhere('--at <time>', 'plan for another moment'),
    anywhere('--apply', 'warn and delete; without it nothing is changed'),
  ],
  needsNoFlag: true,
  sharedFlags: [
    '--namespaces',
    '--selector',
    '--max-deletes',
    '--strip-finalizers',
    '--dry-run',
    '--yes',
    '--json',
  ],
  run: async (options) => (await import('../cleanup.ts')).cleanup(options),
};

export function addRestoreCommand(): void {
  command(
    'restore <backup>',
    "Recreate a deleted namespace's objects from a file or a gs:// object, and read them back.",
    'restore steward-backups/pr-101-20270104T120500Z-3f9a1c2e.yaml --dry-run',
    'restore steward-backups/pr-101-20270104T120500Z-3f9a1c2e.yaml --kubeconfig ~/.kube/config',
  )
    .option('--kubeconfig <file>', KUBECONFIG_HELP)
    .option('--context <name>', 'its context (default: the current one)')
    .option('--dry-run', 'check the backup and the cluster, and change nothing')
    .option('--wait <duration>', 'how long Pods, volumes and webhooks may each take', '30s')
    .option('--allow-other-cluster', "restore into another cluster than the backup's own")
    .option('--allow-edited', 'accept a backup that has changed since it was written')
    .action(run(async () => (await import('../restore.ts')).restore));
}

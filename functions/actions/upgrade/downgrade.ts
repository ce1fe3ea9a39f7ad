// A downgrade that fails or is cancelled can leave the newer version on some of a pool's nodes.
import type { Cluster } from '../../../shared/clients/gke-model.ts';
import { suggestCommand, type SuggestedCommand } from '../../../shared/commands.ts';
import { isUpward, type KnownUpgrade } from './history.ts';

export function isUnfinishedDowngrade(change: KnownUpgrade): boolean {
  return !isUpward(change) && ['RUNNING', 'FAILED', 'CANCELED'].includes(change.state);
}

export function finishDowngradeCommand(
  { name, project, location }: Cluster,
  pool: string,
  { to }: KnownUpgrade,
): SuggestedCommand {
  return suggestCommand(
    'finish the downgrade',
    ...['gcloud', 'container', 'clusters', 'upgrade', name, '--node-pool', pool, '--cluster-version', to],
    ...['--project', project, '--location', location],
  );
}

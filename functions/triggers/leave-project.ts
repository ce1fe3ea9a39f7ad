// A project that has left the policy is soon reconciled no more, and nothing would then end its alerts.
import { isClusterAlert, readAlerts, stopChecking } from '../../shared/engine/cluster-alerts.ts';
import { liveRuns } from '../../shared/engine/runs.ts';
import { transact, Transaction } from '../../shared/store/transaction.ts';
import type { Pass } from './pass.ts';

/**
 * Stops checking the alerts of the project's clusters. It calls no GKE API, since steward's rights often go with the project.
 * Returns false while the project has a run, which can still leave an alert behind.
 */
export async function leaveProject({ context, project }: Pass): Promise<boolean> {
  const prefix = `${project}/`;
  // The runs are read first. If one ends meanwhile, its alert is among those below.
  const live = await liveRuns(new Transaction(context.store), () => undefined);
  const open = await readAlerts(context.store, prefix);
  for (const name of [...open.keys()].filter(isClusterAlert))
    await transact(context.store, (records) => stopChecking(context, records, name));
  return !live.some(({ target }) => target.cluster?.startsWith(prefix));
}

// Until a blue-green upgrade has finished or been rolled back, the pool has two sets of nodes, and needs both.
// The new ones run its Pods, and the old ones are the way back. So none is removed meanwhile.
import type { Pool } from '../clients/gke-model.ts';
import { suggestCommand } from '../commands.ts';
import { wait, type Wait } from '../engine/outcome.ts';
import { HOUR } from '../time/duration.ts';

/** Nothing, unless the pool is in a blue-green upgrade. One that has stopped can stay so until a person acts. */
export function awaitBlueGreen(cluster: string, pool: Pool): Wait | undefined {
  const { name, blueGreenPhase, reconciling, canRollBack } = pool;
  if (!blueGreenPhase) return undefined;
  if (reconciling)
    return wait(`GKE is working on pool ${name}, which is in a blue-green upgrade.`, {
      id: 'busy',
      patienceMs: 4 * HOUR,
    });

  const remedy = canRollBack ? 'resumed or rolled back' : 'resumed';
  const reason = `The blue-green upgrade of pool ${name} has stopped half way. No node is removed until it is ${remedy}.`;
  const rollback = suggestCommand('roll it back', 'steward', 'rollback', cluster, name);
  return wait(reason, { id: 'blue-green', commands: canRollBack ? [rollback] : [] });
}

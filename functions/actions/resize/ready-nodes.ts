// A pool's size is only what its instance groups aim for. Its nodes count once Kubernetes calls them Ready.
import type { Pool } from '../../../shared/clients/gke-model.ts';
import { isReady, ZONE_LABEL } from '../../../shared/clients/kube-model.ts';
import { wait, type Wait } from '../../../shared/engine/outcome.ts';
import { MINUTE } from '../../../shared/time/duration.ts';
import { nodesOfPool } from '../../../shared/workloads/drain/cordon.ts';
import { totalNodes, type NodeCounts } from './settings.ts';
import type { ResizeStep } from './state.ts';
import { addsCapacity, BOOT_PATIENCE_MS } from './urgency.ts';

/** Returns nothing once each zone has as many Ready nodes as `sizes` says. */
export async function awaitReadyNodes(
  step: ResizeStep,
  pool: Pool,
  sizes: NodeCounts,
): Promise<Wait | undefined> {
  const ready = (await nodesOfPool(step.kube, pool.name)).filter(isReady);
  step.state.readyNodes = ready.length;
  const readyByZone = Map.groupBy(ready, ({ metadata }) => metadata.labels?.[ZONE_LABEL]);
  const shortZones = Object.entries(sizes)
    .filter(([zone, size]) => (readyByZone.get(zone)?.length ?? 0) < size)
    .map(([zone]) => zone);
  if (shortZones.length === 0) return undefined;

  const reason = `${ready.length} of ${totalNodes(sizes)} nodes are Ready; waiting for more in ${shortZones.join(', ')}.`;
  return wait(reason, { id: 'nodes', patienceMs: addsCapacity(step.run) ? BOOT_PATIENCE_MS : 30 * MINUTE });
}

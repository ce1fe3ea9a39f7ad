import * as z from 'zod';
import type { StatusSection } from '../../../shared/engine/feature.ts';
import type { PendingRestore } from '../../../shared/engine/view.ts';
import type { Transaction } from '../../../shared/store/transaction.ts';
import { iso } from '../../../shared/time/instant.ts';
import { holdRevision, holds } from '../../../shared/fleet/holds.ts';
import { isHoldInPlace } from './hold-records.ts';

const HoldStatus = z.object({
  until: z.iso.datetime(),
  reason: z.string(),
  placed: z.boolean().describe('GKE has it.'),
  revision: z.string(),
});

declare module '../../../shared/engine/status-fields.ts' {
  interface ClusterStatusFields {
    hold?: z.output<typeof HoldStatus>;
  }
}

export const status: StatusSection = {
  clusterFields: { hold: HoldStatus.optional() },
  clusterColumns: [
    {
      heading: 'HELD UNTIL',
      cell({ hold }, showTime) {
        if (!hold) return '-';
        return hold.placed ? showTime(hold.until) : `${showTime(hold.until)} (not yet in place)`;
      },
    },
  ],
  async ofCluster({ records, cluster }) {
    const hold = await records.get(holds, `${cluster.id}/`);
    if (!hold) return {};
    const { until, reason } = hold;
    const placed = isHoldInPlace(cluster, hold);
    return { hold: { until: iso(until), reason, placed, revision: holdRevision(hold) } };
  },
};

export async function pendingRestores(records: Transaction, prefix: string): Promise<PendingRestore[]> {
  const ids = (await records.scan(holds, { prefix })).keys();
  return [...ids].map((id) => ({ target: id.slice(0, -1), what: 'Upgrades are held.' }));
}

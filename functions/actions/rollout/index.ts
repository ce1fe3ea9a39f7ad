import { WRITE_PERMISSIONS } from '../../../shared/clients/permissions.ts';
import type { Feature } from '../../../shared/engine/feature.ts';
import type { ClusterView } from '../../../shared/engine/view.ts';
import {
  exclusionAction,
  exclusionRecords,
  pendingRemovals,
  reconcileExclusion,
} from '../../../shared/fleet/managed-exclusion.ts';
import { isSampleDue, recordHealthIfDue } from '../../../shared/fleet/record-health.ts';
import { waveOf } from '../../../shared/fleet/rollouts.ts';
import { lateHold, rollout, rolloutCluster, skip } from './actions.ts';
import { diagnose } from './diagnose.ts';
import { holdAfterEndedRollouts, holdIfJoined } from './hold.ts';
import { followOutages } from './outage.ts';
import { overview } from './overview.ts';
import { explain } from './explain.ts';
import { rolloutPolicy } from './policy.ts';
import { rolloutExclusion } from './protect.ts';
import { reportRelapse } from './relapse.ts';
import { startTrackedRollouts } from './track.ts';

/** A verdict needs a history from before the version came, so health is recorded between rollouts too. */
function isInAnyWave({ policy, cluster }: Pick<ClusterView, 'policy' | 'cluster'>): boolean {
  return policy.rollouts.some((rule) => waveOf(policy, rule, cluster));
}

export const rolloutFeature: Feature = {
  name: 'rollout',
  order: 2.5,
  actions: [rollout, skip, rolloutCluster, lateHold, exclusionAction(rolloutExclusion)],
  policy: rolloutPolicy,
  explain,
  records: [{ kind: exclusionRecords, needsRestore: true }],
  permissions: { iam: WRITE_PERMISSIONS },
  async reconcile(view) {
    if (isInAnyWave(view) && (await isSampleDue(view))) view.requestScan();
    await holdIfJoined(view);
    await reconcileExclusion(rolloutExclusion, view);
  },
  async reconcileFleet(view) {
    await holdAfterEndedRollouts(view);
    await startTrackedRollouts(view);
    await followOutages(view);
  },
  async scan(view) {
    if (!isInAnyWave(view)) return [];
    await recordHealthIfDue(view);
    await reportRelapse(view);
    return [];
  },
  overview,
  diagnose,
  pendingRestores: (records, prefix) => pendingRemovals(rolloutExclusion.name, records, prefix),
};

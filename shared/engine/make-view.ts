import type { Cluster } from '../clients/gke-model.ts';
import type { Context } from '../context.ts';
import { notify, wasNotified } from '../notify/messages.ts';
import { notifyOwners } from '../notify/owners.ts';
import { groupsOf } from '../policy/select.ts';
import type { ActivePolicy } from '../policy/source.ts';
import type { Transaction } from '../store/transaction.ts';
import type { Cause } from './run.ts';
import { ensureRun } from './start.ts';
import { wakeRun } from './steer.ts';
import type { ClusterView, FleetView, PendingRestore, TriggerView } from './view.ts';

export function makeFleetView(
  context: Context,
  records: Transaction,
  policy: ActivePolicy,
): Omit<FleetView, 'notify'> {
  return {
    now: context.now(),
    clock: context.now,
    policy,
    gke: context.gke.readOnly(),
    web: context.web,
    records,
    log: context.log,
    isSandbox: context.isSandbox,
    notificationTopic: context.notificationTopic,
    nextAwake: (cluster, pool, now) =>
      Math.max(
        now,
        ...context.features.map((each) => each.nextAwake?.({ policy, cluster, now }, pool) ?? now),
      ),
  };
}

/** What a view of a cluster has beyond a view of the fleet. */
export function makeClusterParts(
  context: Context,
  records: Transaction,
  cluster: Cluster,
): Omit<ClusterView, keyof FleetView> {
  return {
    cluster,
    kube: context.kube(cluster).readOnly(),
    backups: context.backups,
    notifyOwners: (key, urgency, notices) =>
      notifyOwners(context, records, { cluster, key, urgency }, notices),
    async sleepingPools() {
      const pools: string[] = [];
      for (const feature of context.features)
        pools.push(...((await feature.sleepingPools?.(records, cluster.id)) ?? []));
      return pools;
    },
    async pendingRestores() {
      const pending: PendingRestore[] = [];
      for (const feature of context.features) {
        pending.push(...((await feature.pendingRestores?.(records, `${cluster.id}/`)) ?? []));
        pending.push(...((await feature.unrecordedRestores?.({ cluster, records, gke: context.gke })) ?? []));
      }
      return pending;
    },
  };
}

export function makeTriggerView(
  context: Context,
  records: Transaction,
  policy: ActivePolicy,
  cluster: Cluster,
  trigger: Cause['trigger'],
): TriggerView {
  const own: Pick<TriggerView, 'ensureRun' | 'wakeRun' | 'wasNotified' | 'notify'> = {
    ensureRun: (request) => ensureRun(context, { records, policy, cluster }, { trigger }, request),
    wakeRun: (id) => wakeRun(context, records, id),
    wasNotified: (key) => wasNotified(records, [cluster.id, key]),
    async notify(key, text, options) {
      const audience = { cluster: cluster.id, groups: groupsOf(policy, cluster) };
      await notify(context, records, [cluster.id, key], {
        text,
        urgency: 'warning',
        ...options,
        ...audience,
      });
    },
  };
  // One is made for every feature on every cluster, and spreading the parts would take several times as long.
  return Object.assign(
    makeFleetView(context, records, policy),
    makeClusterParts(context, records, cluster),
    own,
  );
}

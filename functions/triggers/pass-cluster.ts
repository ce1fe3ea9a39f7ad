// What a reconciliation does on each cluster.
import { operationsOf, type Cluster, type Operation } from '../../shared/clients/gke-model.ts';
import { isFromScan, syncClusterAlerts } from '../../shared/engine/cluster-alerts.ts';
import { makeTriggerView } from '../../shared/engine/make-view.ts';
import { covering, groupsOf } from '../../shared/policy/select.ts';
import { recoverCluster } from '../../shared/recovery/recover-cluster.ts';
import { withCachedReads } from '../../shared/store/cached.ts';
import { transact, type Transaction } from '../../shared/store/transaction.ts';
import { tryToWake } from '../../shared/task.ts';
import { noteFault, type Pass } from './pass.ts';
import { startTemplate } from './templates.ts';

export async function reconcileCluster(pass: Pass, cluster: Cluster, operations: Operation[]): Promise<void> {
  const newestFirst = operationsOf(cluster, operations);
  await checkAfterRestore(pass, cluster, newestFirst);
  await reconcileFeatures(pass, cluster, newestFirst);
  await startJobs(pass, cluster);
}

async function checkAfterRestore(pass: Pass, cluster: Cluster, operations: Operation[]): Promise<void> {
  const { context, policy, restore, isComplete } = pass;
  if (!restore) return;
  for (const feature of context.features.filter(({ recovery }) => recovery && 'checkCluster' in recovery)) {
    try {
      const isDone = await transact(context.store, (records) => {
        const view = makeTriggerView(context, records, policy, cluster, 'schedule');
        return recoverCluster(feature, { ...view, operations, restore, isComplete });
      });
      if (!isDone) pass.unchecked.add(cluster.id);
    } catch (error) {
      pass.unchecked.add(cluster.id);
      noteFault(pass, cluster, feature.name, `the restored state of the ${feature.name} feature`, error);
    }
  }
}

/** Each feature has its own transaction, so that a fault in one stops no other. */
async function reconcileFeatures(pass: Pass, cluster: Cluster, operations: Operation[]): Promise<void> {
  const { context, policy, isComplete } = pass;
  const openAlerts = pass.alerts.get(cluster.id) ?? [];
  const requested = { scan: openAlerts.some(isFromScan) };
  const store = withCachedReads(context.store);
  for (const feature of context.features) {
    if (!feature.reconcile && !feature.alerts && openAlerts.length === 0) continue;
    const isolate = async (part: string, work: () => Promise<void>) => {
      try {
        await work();
      } catch (error) {
        noteFault(pass, cluster, feature.name, part, error);
      }
    };
    const reconcile = async (records: Transaction) => {
      const view = makeTriggerView(context, records, policy, cluster, 'schedule');
      const ofPass = {
        operations,
        listedAt: pass.discovery.listingFaults.length === 0 ? pass.now : undefined,
        isComplete,
        requeueAt(at: number) {
          pass.nextDueAt = Math.min(pass.nextDueAt, at);
        },
        requestScan() {
          requested.scan = true;
        },
        isolate,
      };
      await feature.reconcile?.(Object.assign(view, ofPass));
      if (!feature.alerts && openAlerts.length === 0) return;
      await isolate(`the alerts of the ${feature.name} feature`, async () => {
        const groups = groupsOf(policy, cluster);
        const found = groups.length > 0 ? await feature.alerts?.(view) : undefined;
        const source = { cluster: cluster.id, groups, feature: feature.name, from: 'alerts' } as const;
        await syncClusterAlerts(context, records, source, openAlerts, found ?? []);
      });
    };
    await isolate(`the ${feature.name} feature`, () => transact(store, reconcile));
  }
  if (requested.scan && pass.isRoutine && isComplete)
    await tryToWake(context, { kind: 'inspect', id: cluster.id }, pass.now);
}

async function startJobs(pass: Pass, cluster: Cluster): Promise<void> {
  const { context, policy } = pass;
  if (!pass.isComplete) return;
  for (const job of covering(policy, pass.jobs, cluster)) {
    try {
      await transact(context.store, async (records) => {
        const view = makeTriggerView(context, records, policy, cluster, 'job');
        for (const at of job.due) await startTemplate(context.actions, view, job, { key: [at], dueAt: at });
      });
    } catch (error) {
      pass.failedJobs.add(job.id);
      noteFault(pass, cluster, 'jobs', `job ${job.id}`, error);
    }
  }
}

// What a reconciliation leaves on record: what it found, what it could not do, and when the next is due.
import { isDeepStrictEqual } from 'node:util';
import { resolveAsOver } from '../../shared/engine/cluster-alerts.ts';
import { ALL_PROJECTS, clusterCounts, groupsRevisionOf } from '../../shared/engine/cluster-counts.ts';
import type { ProjectCount } from '../../shared/engine/cluster-counts.ts';
import { hasPendingRestores } from '../../shared/engine/cluster-records.ts';
import { reconciliations } from '../../shared/engine/reconciliations.ts';
import type { ListedCluster, ReconciliationRecord } from '../../shared/engine/reconciliations.ts';
import { groupsOf } from '../../shared/policy/select.ts';
import { Conflict } from '../../shared/store/store.ts';
import { transact, type Transaction } from '../../shared/store/transaction.ts';
import { MINUTE } from '../../shared/time/duration.ts';
import { logError } from './faults.ts';
import { leaveProject } from './leave-project.ts';
import { noteFault, type Pass } from './pass.ts';
import { faultsToSave, reportFaults } from './reconcile-faults.ts';

const RETRY_MS = MINUTE;

/** `forgotten` has the deleted clusters whose records are gone. */
export async function recordPass(pass: Pass, forgotten: string[]): Promise<void> {
  const { store, log } = pass.context;
  const hasLeft = !pass.policy.projects.includes(pass.project) && (await leaveProject(pass));
  await transact(store, async (records) => {
    if (hasLeft && !(await mayHavePendingRestores(pass, records))) await forgetProject(pass, records);
    else await savePass(pass, records, forgotten);
  });
  try {
    await transact(store, (records) => saveCount(pass, records));
  } catch (error) {
    // Every project writes its count when the groups change. One that loses that race writes it at its next pass.
    if (!(error instanceof Conflict)) logError(log, 'Clusters not counted', error, { project: pass.project });
  }
}

async function savePass(pass: Pass, records: Transaction, forgotten: string[]): Promise<void> {
  const { context, project, record, discovery } = pass;
  const latest = await records.get(reconciliations, project);
  if (!latest) return;
  const clusters = new Set([...record.clusters, ...discovery.clusters.map(({ id }) => id)]);
  const hasCheckedAll = pass.isComplete && pass.unchecked.size === 0;
  const updated: ReconciliationRecord = {
    dueAt: nextDueAt(pass, latest),
    routineAt: pass.routineAt,
    clusters: [...clusters].filter((id) => !forgotten.includes(id)),
    listing: listingOf(pass),
    jobsThrough: Object.fromEntries(pass.jobs.map(({ id }) => [id, jobDoneThrough(pass, latest, id)])),
    checkedRestoreAt: hasCheckedAll ? pass.restore?.at : latest.checkedRestoreAt,
    faults: faultsToSave(project, discovery.listingFaults, pass.faults),
  };
  records.put(reconciliations, project, updated);
  await reportFaults(
    context,
    records,
    project,
    discovery.listingFaults,
    pass.faults,
    pass.alerts.get(`${project}/`),
  );
}

function listingOf({ discovery, policy, now }: Pass): ReconciliationRecord['listing'] {
  const clusters: Record<string, ListedCluster> = {};
  for (const cluster of discovery.clusters) {
    const groups = groupsOf(policy, cluster);
    if (groups.length > 0) clusters[cluster.id] = { groups, pools: cluster.pools.map(({ name }) => name) };
  }
  return { at: now, policy: policy.revision, clusters };
}

/** A project that has left the policy is reconciled until it is known that nothing is left to put back. */
async function mayHavePendingRestores(pass: Pass, records: Transaction): Promise<boolean> {
  try {
    return await hasPendingRestores(pass.context.features, records, pass.project);
  } catch (error) {
    noteFault(pass, undefined, 'records', 'what is left to put back', error);
    return true;
  }
}

/** The last pass reports no fault, since no later one would see its end. */
async function forgetProject({ context, project, alerts }: Pass, records: Transaction): Promise<void> {
  await records.get(reconciliations, project);
  records.put(reconciliations, project, undefined);
  for (const name of alerts.get(`${project}/`) ?? [])
    await resolveAsOver(
      context,
      records,
      name,
      `${project} has left the policy, so steward no longer checks this`,
    );
}

function nextDueAt(pass: Pass, latest: ReconciliationRecord): number {
  const wasRequestedMeanwhile = latest.dueAt !== pass.record.dueAt;
  if (wasRequestedMeanwhile) return Math.min(pass.nextDueAt, latest.dueAt);
  if (pass.isComplete && pass.faults.length === 0) return pass.nextDueAt;
  return Math.min(pass.nextDueAt, pass.now + RETRY_MS);
}

/** A job's due times are used up only once every cluster has had them. */
function jobDoneThrough(pass: Pass, latest: ReconciliationRecord, job: string): number {
  const reachedAll = pass.isComplete && pass.discovery.unread.length === 0 && !pass.failedJobs.has(job);
  return reachedAll ? pass.now : (latest.jobsThrough[job] ?? pass.now);
}

async function saveCount(pass: Pass, records: Transaction): Promise<void> {
  const { policy, project } = pass;
  const stored = (await records.get(clusterCounts, ALL_PROJECTS)) ?? {};
  const count = policy.projects.includes(project) ? countOf(pass) : undefined;
  if (isDeepStrictEqual(count, stored[project])) return;
  records.put(clusterCounts, ALL_PROJECTS, { ...stored, [project]: count });
}

function countOf({ policy, discovery, faults }: Pass): ProjectCount {
  const memberships = discovery.clusters.map((cluster) => groupsOf(policy, cluster)).sort();
  const alike = Map.groupBy(memberships, (groups) => groups.join());
  const counts = [...alike.values()].map((same) => ({ groups: same[0] ?? [], clusters: same.length }));
  return {
    groupsRevision: groupsRevisionOf(policy),
    counts: counts.filter(({ groups }) => groups.length > 0),
    hasFaults: discovery.listingFaults.length > 0 || faults.length > 0,
  };
}

// The worker's half of `steward doctor`. It changes no cluster.
import { CallError } from '../../shared/clients/errors.ts';
import type { Cluster } from '../../shared/clients/gke-model.ts';
import { READ_PERMISSIONS, WRITE_PERMISSIONS } from '../../shared/clients/permissions.ts';
import { suggestCommand } from '../../shared/commands.ts';
import { concurrently } from '../../shared/concurrently.ts';
import type { Context } from '../../shared/context.ts';
import { channelTests, diagnostics, fault, type Finding } from '../../shared/diagnostics.ts';
import { withMemoryOrWait } from '../../shared/memory-budget.ts';
import { channelFaults } from '../../shared/notify/channel-faults.ts';
import { leavesOutAny, poolExceptions } from '../../shared/policy/pool-exceptions.ts';
import { groupsOf, rulesAt } from '../../shared/policy/select.ts';
import type { ActivePolicy } from '../../shared/policy/source.ts';
import { diagnoseHeartbeat, diagnoseRemovalGuard } from '../../shared/recovery/diagnose.ts';
import { transact, Transaction } from '../../shared/store/transaction.ts';
import { list, sentence } from '../../shared/words.ts';
import { diagnoseCluster, failedCheck } from './cluster-diagnostics.ts';
import { featuresInUse, howToGrantReading, howToGrantWriting } from './needed-permissions.ts';
import { rulesWithNothingInside } from './unmatched-rules.ts';

const AT_ONCE = 16;

/** Checks one project, and saves the report under `id`, which is `CHECKUP/PROJECT`. */
export async function runDiagnostics(context: Context, id: string): Promise<void> {
  const checkup = id.slice(0, id.indexOf('/'));
  const project = id.slice(id.indexOf('/') + 1);
  // A task can come twice, and the channels should get one test.
  if (await new Transaction(context.store).get(diagnostics, id)) return;
  const policy = await context.policy();

  const findings: Finding[] = [];
  const check = async (subject: string, what: string, find: () => Promise<Finding[]>) => {
    try {
      findings.push(...(await find()));
    } catch (error) {
      findings.push(failedCheck(context, subject, what, error));
    }
  };

  const listing = await listClusters(context, project);
  findings.push(...listing.findings);
  const clusters = listing.clusters.filter((cluster) => groupsOf(policy, cluster).length > 0);
  await check(project, 'The permissions', () => checkIam(context, policy, project, clusters));
  await concurrently(clusters, AT_ONCE, (cluster) =>
    check(cluster.id, 'The cluster', () =>
      withMemoryOrWait(context, (metered) => diagnoseCluster(metered, policy, cluster)),
    ),
  );
  findings.push(...(await diagnoseRemovalGuard(context, project)));
  // These belong to no project, so only the first project's report has them.
  if (project === policy.projects[0]) {
    await check('channels', 'The channels', () => checkChannels(context, policy, checkup));
    await check('heartbeat', 'The heartbeat', () => diagnoseHeartbeat(context));
  }

  const rules = new Set(clusters.flatMap((cluster) => rulesAt(policy, cluster)));
  const withNothingInside = await rulesWithNothingInside(context, policy, clusters);
  await transact(context.store, async (records) => {
    // A record has to be read before it is replaced.
    await records.get(diagnostics, id);
    records.put(diagnostics, id, {
      at: context.now(),
      complete: listing.findings.length === 0,
      clusters: clusters.length,
      matched: [...rules].map((rule) => rule.id),
      withNothingInside,
      usedExceptions: poolExceptions(policy, context.features)
        .filter((each) => leavesOutAny(policy, each, clusters))
        .map(({ key }) => key),
      findings: findings.sort((a, b) => a.subject.localeCompare(b.subject)),
    });
  });
}

/** There is a finding if the list may be partial. */
async function listClusters(
  context: Context,
  project: string,
): Promise<{ clusters: Cluster[]; findings: Finding[] }> {
  try {
    const { clusters, missingZones } = await context.gke.clusters(project);
    if (missingZones.length === 0) return { clusters, findings: [] };
    const problem = `GKE left out ${list(missingZones)}, so any clusters there were not checked.`;
    return { clusters, findings: [fault(project, problem, 'Try again later.')] };
  } catch (error) {
    if (!(error instanceof CallError))
      return { clusters: [], findings: [failedCheck(context, project, 'The clusters', error)] };
    const enable = ['services', 'enable', 'container.googleapis.com', '--project', project];
    const commands = [suggestCommand("enable GKE's API", 'gcloud', ...enable)];
    const fix = "Check the project's ID and steward's access to it.";
    return { clusters: [], findings: [fault(project, sentence(error.message), fix, commands)] };
  }
}

async function checkIam(
  context: Context,
  policy: ActivePolicy,
  project: string,
  clusters: Cluster[],
): Promise<Finding[]> {
  const inUse = featuresInUse(context.features, policy, clusters);
  const needed = new Set([
    ...READ_PERMISSIONS,
    ...inUse.flatMap(({ permissions }) => permissions?.iam ?? []),
  ]);

  let lacking: string[];
  try {
    lacking = await context.gke.lacking(project, [...needed]);
  } catch (error) {
    if (!(error instanceof CallError)) throw error;
    const fix = "Enable cloudresourcemanager.googleapis.com in steward's own project.";
    return [fault(project, sentence(error.message), fix)];
  }
  if (lacking.length === 0) return [];
  const lacksToWrite = (permission: string) =>
    WRITE_PERMISSIONS.includes(permission) && lacking.includes(permission);
  const blocked = inUse.filter(({ permissions }) => permissions?.iam?.some(lacksToWrite));
  const fix = blocked.length > 0 ? howToGrantWriting(project, blocked) : howToGrantReading(project);
  return [fault(project, `Steward lacks ${list(lacking, 10)}.`, fix)];
}

async function checkChannels(context: Context, policy: ActivePolicy, checkup: string): Promise<Finding[]> {
  const test = await new Transaction(context.store).get(channelTests, checkup);
  return channelFaults(context, policy.notify, test ? { checkup, by: test.by } : undefined);
}

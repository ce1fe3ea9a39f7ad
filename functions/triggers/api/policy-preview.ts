// Compares a policy that has not been published with the one in force.
import { CallError } from '../../../shared/clients/errors.ts';
import type { Cluster } from '../../../shared/clients/gke-model.ts';
import { Kube } from '../../../shared/clients/kube.ts';
import type { Context } from '../../../shared/context.ts';
import { digest } from '../../../shared/digest.ts';
import { LOCAL } from '../../../shared/policy/access.ts';
import { deploymentFaults } from '../../../shared/policy/deployment.ts';
import { policyDifference } from '../../../shared/policy/difference/policies.ts';
import { checkPolicy, InvalidPolicy, locateFaults, readPolicyYaml } from '../../../shared/policy/parse.ts';
import { groupsOf } from '../../../shared/policy/select.ts';
import type { ActivePolicy } from '../../../shared/policy/source.ts';
import { Gaps } from '../faults.ts';
import { listProjects } from './fleet.ts';
import { readOverview } from './overview.ts';
import { planFor } from './plan.ts';
import type { Caller } from './route.ts';

/** A policy, and its data as written. Checking it has given each value that has several spellings its usual one. */
function read({ features }: Context, text: string) {
  const source = readPolicyYaml(text);
  const policy: ActivePolicy = { ...checkPolicy(source, features), text, revision: digest(text) };
  return { source, policy };
}

function readIfValid(context: Context, text: string): ReturnType<typeof read> | InvalidPolicy {
  try {
    return read(context, text);
  } catch (error) {
    if (error instanceof InvalidPolicy) return error;
    throw error;
  }
}

export async function preview(caller: Caller, text: string, lengthMs: number) {
  const { context } = caller;
  const proposed = readIfValid(context, text);
  if (proposed instanceof InvalidPolicy) return { faults: proposed.faults };
  const unusable = context.deployment ? deploymentFaults(proposed.policy, context.deployment) : [];
  if (unusable.length > 0) return { faults: locateFaults(proposed.source, unusable) };

  const gaps = new Gaps(context.log);
  if (caller.policy.fault)
    gaps.add('The published policy is unreadable, so this is compared with the last good one.');
  if (caller.policy.releasedAt)
    gaps.add('The fleet is released, so either policy only observes until "steward resume".');
  const before = { ...caller.policy, releasedAt: undefined };
  const after = proposed.policy;
  const present = readIfValid(context, before.text);
  const presentSource = present instanceof InvalidPolicy ? readPolicyYaml(before.text) : present.source;
  const projects = [...new Set([...before.projects, ...after.projects])];
  const { found: fleet, isComplete } = await listProjects(context, projects, gaps);

  // Both forecasts start at the same instant. Otherwise a change that is due now would show as a difference.
  const now = context.now();
  const forecast = async (policy: ActivePolicy) => {
    const covered = fleet.filter((cluster) => groupsOf(policy, cluster).length > 0);
    const pinned = { ...context, now: () => now, kube: (cluster: Cluster) => kubeFor(caller, cluster) };
    const underPolicy = { ...caller, context: pinned, policy };
    const overview = await readOverview(underPolicy, covered, gaps, { looksAhead: isComplete });
    return { ...(await planFor(underPolicy, covered, lengthMs, gaps)), ...overview };
  };
  const forecasts = { before: await forecast(before), after: await forecast(after) };
  const difference = policyDifference(
    { policy: before, written: presentSource.data },
    { policy: after, written: proposed.source.data },
    fleet,
    context.features,
  );
  return { faults: [], difference: { ...difference, forecasts, gaps: gaps.list() } };
}

/** Any reader can propose a policy, so proposing one must not open a cluster that the policy in force leaves out. */
function kubeFor({ context, policy, rights }: Caller, cluster: Cluster): Kube {
  if (rights.caller === LOCAL || groupsOf(policy, cluster).length > 0) return context.kube(cluster);
  const refusal = new CallError(
    'denied',
    'Steward looks inside a cluster only once a published policy covers it.',
  );
  return new Kube({ send: () => Promise.reject(refusal) });
}

// Finds the rules that match nothing, for `plan`, `rehearse` and `doctor`.
import type { Cluster } from '../../shared/clients/gke-model.ts';
import { concurrently } from '../../shared/concurrently.ts';
import type { Context } from '../../shared/context.ts';
import { withMemoryOrWait } from '../../shared/memory-budget.ts';
import type { Policy } from '../../shared/policy/schema.ts';
import { rulesAt, rulesOf, rulesUnder } from '../../shared/policy/select.ts';
import { isExpected } from './faults.ts';

const AT_ONCE = 16;

/** The IDs of the rules that match none of the clusters, or nothing inside those that they match. */
export async function unmatchedRules(
  context: Context,
  policy: Policy,
  clusters: Cluster[],
): Promise<string[]> {
  const matched = new Set(clusters.flatMap((cluster) => rulesAt(policy, cluster)));
  const emptyInside = await rulesWithNothingInside(context, policy, clusters);
  const unmatched = rulesOf(policy).filter((rule) => !matched.has(rule) || emptyInside.includes(rule.id));
  return unmatched.map(({ id }) => id);
}

/** The IDs of the rules that match some of the clusters, but nothing inside any of them. */
export async function rulesWithNothingInside(
  context: Context,
  policy: Policy,
  clusters: Cluster[],
): Promise<string[]> {
  const ids: string[] = [];
  for (const section of policy.sections) {
    const matchesInside = section.matchesInside?.bind(section);
    if (!matchesInside) continue;
    for (const rule of rulesUnder(policy, section.key)) {
      const covered = clusters.filter((cluster) => rulesAt(policy, cluster).includes(rule));
      const isEmpty = await holdsForNone(covered, (cluster) =>
        withMemoryOrWait(context, ({ kube }) => matchesInside(rule, kube(cluster))),
      );
      if (covered.length > 0 && isEmpty) ids.push(rule.id);
    }
  }
  return ids;
}

/** It stops reading at the first cluster that passes the test. One that cannot be read might pass it. */
async function holdsForNone(
  clusters: Cluster[],
  test: (cluster: Cluster) => Promise<boolean>,
): Promise<boolean> {
  let isNone = true;
  await concurrently(clusters, AT_ONCE, async (cluster) => {
    try {
      if (isNone && (await test(cluster))) isNone = false;
    } catch (error) {
      if (!isExpected(error)) throw error;
      isNone = false;
    }
  });
  return isNone;
}

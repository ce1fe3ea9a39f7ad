// A rehearsal says nothing about a cluster that is in no group, or about a rule that matches nothing.
import { unmatchedRules } from '../../functions/triggers/unmatched-rules.ts';
import type { FleetSpec } from '../../sandbox/fleet.ts';
import type { Context } from '../../shared/context.ts';
import { groupsOf } from '../../shared/policy/select.ts';

export interface Coverage {
  clusters: string[];
  outsidePolicy: string[];
  unmatched: string[];
}

/** Read it before anything is played: a rule may delete all that it matches. */
export async function readCoverage(context: Context, fleet: FleetSpec): Promise<Coverage> {
  const policy = await context.policy();
  const listings = await Promise.all(policy.projects.map((project) => context.gke.clusters(project)));
  const covered = listings
    .flatMap(({ clusters }) => clusters)
    .filter((each) => groupsOf(policy, each).length > 0);
  const ids = new Set(covered.map(({ id }) => id));
  return {
    clusters: [...ids],
    outsidePolicy: fleet.clusters.map(({ id }) => id).filter((id) => !ids.has(id)),
    unmatched: await unmatchedRules(context, policy, covered),
  };
}

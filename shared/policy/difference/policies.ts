// How two policies differ, apart from their forecasts.
import type { Cluster } from '../../clients/gke-model.ts';
import type { Declaration, Policy } from '../schema.ts';
import { clusterChange } from './clusters.ts';
import { changedKeys } from './keys.ts';
import { changedRights } from './rights.ts';

interface WrittenPolicy {
  policy: Policy;
  /** Its data before the defaults were filled in. */
  written: unknown;
}

export type PolicyDifference = ReturnType<typeof policyDifference>;

export function policyDifference(
  before: WrittenPolicy,
  after: WrittenPolicy,
  fleet: Cluster[],
  features: readonly Declaration[],
) {
  const keys = changedKeys(before.written, after.written, after.policy);
  const edited = new Set(keys.flatMap(({ id }) => id ?? []));
  const actions = features.flatMap(({ actions }) => actions).filter(({ isInternal }) => !isInternal);
  const actionNames = actions.map(({ name }) => name);
  return {
    keys,
    rights: changedRights(before.policy, after.policy, actionNames),
    clusters: fleet.flatMap((cluster) => clusterChange(before.policy, after.policy, cluster, edited) ?? []),
  };
}

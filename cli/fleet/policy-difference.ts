// Compares two policy files, for `plan --against`.
import { features } from '../../functions/actions/index.ts';
import type { Cluster } from '../../shared/clients/gke-model.ts';
import { policyDifference, type PolicyDifference } from '../../shared/policy/difference/policies.ts';
import { checkPolicy, readPolicyYaml } from '../../shared/policy/parse.ts';
import { requireValidPolicy } from '../validate.ts';

/** A cluster may be in `fleet` twice, since each policy lists its own projects. */
export async function compareFiles(
  older: string,
  newer: string,
  fleet: Cluster[],
): Promise<PolicyDifference> {
  const clusters = [...new Map(fleet.map((cluster) => [cluster.id, cluster])).values()];
  return policyDifference(await read(older), await read(newer), clusters, features);
}

async function read(file: string) {
  const source = readPolicyYaml(await requireValidPolicy(file));
  return { policy: checkPolicy(source, features), written: source.data };
}

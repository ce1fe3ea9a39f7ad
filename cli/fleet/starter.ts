import { stringify } from 'yaml';
import type { Cluster, Pool } from '../../shared/clients/gke-model.ts';
import { ignoreChangesBlock } from '../../functions/actions/resize/terraform.ts';
import type { Mode } from '../../shared/policy/fields.ts';
import { list } from '../../shared/words.ts';
import { suggestsOfficeHours } from './environments.ts';

const ENVIRONMENT_LABELS = ['env', 'environment', 'stage'];

const inline = (value: unknown) => stringify(value, { collectionStyle: 'flow', lineWidth: 0 }).trim();

/** Groups clusters by the environment label that most of them have. Those without it are grouped by project. */
function groupsFor(clusters: Cluster[]) {
  const countWith = (key: string) => clusters.filter(({ labels }) => labels[key]).length;
  const [label = ''] = ENVIRONMENT_LABELS.toSorted((a, b) => countWith(b) - countWith(a));
  // In a project that mixes them, the clusters with names such as `shop-dev` get a group of their own.
  const placeOf = ({ project, name }: Cluster) =>
    !suggestsOfficeHours(project) && suggestsOfficeHours(name) ? `${project.slice(0, 37)}-nonprod` : project;
  const nameOf = (cluster: Cluster) =>
    (cluster.labels[label] || placeOf(cluster)).replace(/[^a-z0-9.-]+/gi, '-').replace(/^[.-]+/, 'x');
  // The `=` keeps a label's value apart from a project of the same name.
  const grouped = Map.groupBy(clusters, (cluster) =>
    cluster.labels[label] ? `=${cluster.labels[label]}` : `${cluster.project} ${placeOf(cluster)}`,
  );

  function selectorOf({ labels, project }: Cluster, members: Cluster[]): object {
    if (labels[label]) return { labels: { [label]: labels[label] } };
    const isWholeProject = clusters.every((each) => each.project !== project || members.includes(each));
    if (isWholeProject) return { projects: [project] };
    return { projects: [project], names: members.map((each) => each.name) };
  }

  const taken = new Set<string>();
  return [...grouped.values()].map((members) => {
    const [first] = members as [Cluster];
    let name = nameOf(first).slice(0, 45);
    while (taken.has(name)) name += '-2';
    taken.add(name);
    return { name, selector: selectorOf(first, members), members };
  });
}

const TERRAFORM_ADVICE = `
#
# Terraform manages some of these clusters. After a resize, its next apply could replace the pool, so
# steward refuses to resize their pools. To allow it, add this to each google_container_node_pool:
#   ${ignoreChangesBlock()}
# or, for each node_pool block of a google_container_cluster, with its number in place of 0:
#   ${ignoreChangesBlock('node_pool[0].')}
# Then set terraformIgnoresSize to true on the group.`;

function hasTerraformPools({ pools }: Cluster): boolean {
  return pools.some((pool) => pool.terraform && !pool.managedBy);
}

function groupText({ name, selector, members }: ReturnType<typeof groupsFor>[number]): string {
  const group = members.some(hasTerraformPools) ? { ...selector, terraformIgnoresSize: false } : selector;
  return `  ${inline(name)}: ${inline(group)} # ${list(members.map((each) => each.name))}`;
}

function poolsToSleep({ pools }: Cluster): Pool[] {
  return pools.filter((pool) => !pool.managedBy && !pool.name.includes('system'));
}

/** Why a rehearsal of the starter policy would save less than one expects, and what to change. */
export function obstaclesToSavings(clusters: Cluster[]): string[] {
  const sleeping = groupsFor(clusters).filter(
    ({ name, members }) => suggestsOfficeHours(name) && members.flatMap(poolsToSleep).length > 0,
  );
  if (sleeping.length === 0)
    return [
      'No pool looks like one for office hours, so nothing sleeps and nothing is saved. Add a rule under resize.',
    ];
  const underTerraform = sleeping.filter(({ members }) =>
    members.flatMap(poolsToSleep).some((pool) => pool.terraform),
  );
  if (underTerraform.length === 0) return [];
  return [
    `Terraform manages pools in ${list(underTerraform.map(({ name }) => name))}, so steward refuses their sleeps. To rehearse them, set terraformIgnoresSize to true. Before you enforce that, change Terraform as the policy's comment says.`,
  ];
}

/** A first policy for a fleet. It changes nothing, and the rules that it guesses stay in `observe` when only the top `mode` is switched. */
export function starterPolicy(
  projects: string[],
  clusters: Cluster[],
  zone: string,
  mode: Mode = 'observe',
): string {
  const groups = groupsFor(clusters);
  const officeHourGroups = groups.filter(({ name }) => suggestsOfficeHours(name));
  const uptime = `Mon-Fri 07:30-20:00 ${zone}`;
  const rules = (entries: object[], example?: object) =>
    entries.length > 0
      ? entries.map((entry) => `  - ${inline(entry)}`).join('\n')
      : `  # - ${inline(example)}`;
  const group = groups[0]?.name;
  const sleepRules = officeHourGroups.flatMap(({ name, members }) => {
    const names = members.flatMap(poolsToSleep).map((pool) => pool.name);
    return names.length > 0
      ? [{ id: `${name}-nights`, group: name, mode, pools: [...new Set(names)], uptime }]
      : [];
  });
  const previews = (name = group) => ({
    id: `${name ?? ''}-previews`,
    group: name,
    mode,
    namespaces: ['pr-*'],
    ttl: '3d',
  });

  return `version: 1

# observe plans and reports, and changes nothing. enforce also acts.
# A rule's own mode overrides this one, so you can switch on one rule at a time.
mode: ${mode}

projects: ${inline(projects)}

# A cluster in no group is never touched.${clusters.some(hasTerraformPools) ? TERRAFORM_ADVICE : ''}
groups:
${groups.map(groupText).join('\n')}

# Pools sleep outside their uptime, and wake as they were. These are guesses, for groups whose name
# suggests office hours.
resize:
${rules(sleepRules, { id: 'nights', group, pools: ['*'], uptime })}

# Watches each upgrade for workloads that it breaks. onRegression is notify, approve, halt or rollback.
upgrades:
${rules(groups.map(({ name }) => ({ id: `${name}-guard`, group: name, onRegression: 'notify' })))}

# You are warned of an expiring CA without any rule. A rotation cannot be undone.
rotation:
${rules([], { id: 'before-expiry', group, caExpiresWithin: '180d', during: `Sat-Sun 02:00-06:00 ${zone}` })}

# Deletes namespaces, after a warning and a backup. Check the names and the ttl before you enforce it.
cleanup:
${rules(
  officeHourGroups.map(({ name }) => previews(name)),
  previews(),
)}

# Reports settings that differ from these. With onDrift: repair and mode: enforce it also sets them, and
# so sends each cluster's notifications to steward. It asks before it replaces another topic.
settings:
${rules([{ id: 'notifications', group: groups.map(({ name }) => name), onDrift: 'report', cluster: { notificationTopic: 'steward' } }])}

# Reports and rehearsals estimate money from these. They are about the list prices in us-central1,
# so put in your own region's. A family that is not named here counts only as node-hours. So do Spot
# nodes, whose prices change often, until you give the same keys under spot.
prices:
  currency: USD
  families:
    e2: { vcpuHour: 0.0218, gibHour: 0.0029 }
    n1: { vcpuHour: 0.0316, gibHour: 0.0042 }
    n2: { vcpuHour: 0.0316, gibHour: 0.0042 }
    n2d: { vcpuHour: 0.0275, gibHour: 0.0037 }

# Once steward is deployed, it lets in nobody who is not named here.
access:
${rules([], { who: ['you@example.com'], run: ['*'], approve: ['*'], pause: true, releaseAll: true })}
`;
}

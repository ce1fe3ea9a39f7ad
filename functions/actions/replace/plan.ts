// The plan of `drain`, `replace` and `retire`.
import type { Pool } from '../../../shared/clients/gke-model.ts';
import { ZONE_LABEL } from '../../../shared/clients/kube-model.ts';
import type { Decision, Plan } from '../../../shared/engine/action.ts';
import { refuse, type End } from '../../../shared/engine/outcome.ts';
import { describeImpact } from '../../../shared/impact.ts';
import { formatDuration } from '../../../shared/time/duration.ts';
import { count, list } from '../../../shared/words.ts';
import { asFresh, nodeFromDescription } from '../../../shared/workloads/placement/pool-nodes.ts';
import { nodesOfPool } from '../../../shared/workloads/drain/cordon.ts';
import type { NodeInfo } from '../../../shared/workloads/placement/model.ts';
import { assessMove, readSurroundings, type Assessment } from './assess.ts';
import { isUnacceptable, isRefused, WAITED_FOR } from './concerns.ts';
import {
  describeRuleChanges,
  describeSleepingNeighbours,
  describeTerraform,
  findRuleChanges,
} from './consequences.ts';
import { describePool, type Description } from './copy.ts';
import { expectedNodes } from './expected-nodes.ts';
import {
  capacityOf,
  describeCapacity,
  describeChanges,
  planCopy,
  takesOnlyHyperdisk,
  type PlannedCopy,
} from './plan-copy.ts';
import { findConflict, refuseNeededPool } from './preconditions.ts';
import {
  deletesPool,
  poolNamed,
  poolNameOf,
  type MovePlanning,
  type Result,
  type State,
  type StepName,
} from './state.ts';
import { soakMsOf } from './trial.ts';

/** A run's record has a size limit. */
const MOST_IN_PREVIEW = 100;
const UNTESTED = 'If no workload comes to run on the copy, a person is asked before the deletion.';

export async function plan(planning: MovePlanning): Promise<Decision<State, StepName, Result>> {
  const { cluster, run, gke } = planning;
  if (cluster.autopilot)
    return refuse('impossible', `${cluster.id} is an Autopilot cluster: GKE manages its nodes.`);
  const pool = poolNamed(planning, poolNameOf(planning));
  const original = pool && (await describePool(gke, cluster, pool.name));
  if (!pool || !original)
    return refuse('not-found', `Cluster ${cluster.id} has no pool ${poolNameOf(planning)}.`);
  if (pool.managedBy)
    return refuse(
      'impossible',
      `Pool ${pool.name} belongs to ${pool.managedBy}, which creates, sizes and deletes it.`,
    );
  const needed = run.action === 'retire' ? await refuseNeededPool(planning, pool) : undefined;
  if (needed) return needed;
  const conflict = await findConflict(planning, pool);
  if (conflict) return conflict;

  const copy = run.action === 'replace' ? await planCopy(planning, pool, original) : undefined;
  const assessment = await assess(planning, pool, original, copy);
  const planned = toPlan(planning, pool, copy, assessment);
  if (copy && (await hasOtherVersions(planning, pool)))
    planned.blockers?.push(
      refuse(
        'conflict',
        `Not all nodes of pool ${pool.name} run ${pool.version}. Finish its upgrade or roll it back first.`,
      ),
    );
  return planned;
}

/** The copy gets the pool's version, which after an unfinished upgrade is one that its workloads have not proven. */
async function hasOtherVersions({ kube }: MovePlanning, { name, version }: Pool): Promise<boolean> {
  return (await nodesOfPool(kube, name)).some(
    ({ status }) => status?.nodeInfo?.kubeletVersion !== `v${version}`,
  );
}

async function assess(
  planning: MovePlanning,
  pool: Pool,
  original: Description,
  copy: PlannedCopy | undefined,
) {
  const surroundings = await readSurroundings(planning.kube, pool.name);
  const like = surroundings.own[0] ?? nodeFromDescription(original);
  const inZone = (zone: string): NodeInfo => ({
    ...like,
    labels: { ...like.labels, [ZONE_LABEL]: zone, 'topology.gke.io/zone': zone },
  });
  const models = [...surroundings.own, ...pool.zones.map(inZone)].map(asFresh);
  const hasOtherMachine = copy?.changes.some(({ field }) => field === 'machineType');
  const expected = copy
    ? expectedNodes(copy.description, like, hasOtherMachine ? copy.machine : undefined)
    : [];
  // A copy without nodes has no room, but can still suit what will need it later.
  const added = copy?.nodesPerZone === 0 ? expected.map((node) => ({ ...node, allocatable: {} })) : expected;
  const losesPersistentDisks =
    takesOnlyHyperdisk(copy?.description.config?.machineType) &&
    !takesOnlyHyperdisk(original.config?.machineType);
  return assessMove(planning.kube, surroundings, {
    models,
    added,
    removesNodes: deletesPool(planning),
    losesPersistentDisks,
  });
}

function toPlan(
  planning: MovePlanning,
  pool: Pool,
  copy: PlannedCopy | undefined,
  assessment: Assessment,
): Plan<State, StepName> {
  const { concerns, singles, volumesElsewhere } = assessment;
  const isDeleted = deletesPool(planning);
  const rules = isDeleted ? findRuleChanges(planning, pool.name, copy?.name) : { stop: [], start: [] };
  const gaps =
    singles.length > 0
      ? [{ what: 'Workloads with one Pod, which are down while it moves', names: singles }]
      : [];
  const impacts = [...concerns.map(({ what, names }) => ({ what, names })), ...gaps];
  const notes = [
    ...impacts.map(describeImpact),
    ...(volumesElsewhere.length > 0
      ? [
          `Volumes in zones that the new pool lacks, whose Pods will use other pools: ${list(volumesElsewhere, 10)}.`,
        ]
      : []),
    ...(copy ? [describeCapacity(copy), ...copy.notes] : []),
    ...(copy && (copy.nodesPerZone === 0 || assessment.pods === 0) ? [UNTESTED] : []),
    ...describeRuleChanges(rules, pool.name, copy?.name),
    ...describeSleepingNeighbours(planning, pool.name),
    ...(isDeleted ? describeTerraform(planning, pool, copy) : []),
    describeEnd(planning, pool, assessment),
  ];
  const deletion = isDeleted ? [{ what: 'Pools that are deleted', names: [pool.name] }] : [];
  const creation = copy ? [{ what: 'Pools that are created', names: [copy.name] }] : [];
  return {
    kind: 'plan',
    summary: summarize(planning, pool, copy, assessment),
    notes,
    blockers: [...(copy?.blockers ?? []), ...findBlockers(planning, assessment)],
    impacts: [...impacts, ...[...deletion, ...creation].map((each) => ({ ...each, isAskedFor: true }))],
    disruptive: true,
    gatedLike: ['sleep'],
    subject: [
      summarizeAction(planning, pool, copy),
      ...concerns.flatMap(({ what, names }) =>
        names.slice(0, MOST_IN_PREVIEW).map((name) => `${what}: ${name}`),
      ),
    ],
    first: 'reservePool',
    state: { copy: copy && { name: copy.name, nodesPerZone: copy.nodesPerZone, zones: copy.zones } },
    preview: {
      newPool: copy?.name,
      changes: copy?.changes,
      capacity: copy && capacityOf(copy),
      harms: concerns.map(({ kind, names }) => ({ kind, names: names.slice(0, MOST_IN_PREVIEW) })),
      singles: singles.slice(0, MOST_IN_PREVIEW),
      rules,
    },
  };
}

/** It leaves out the numbers of nodes and Pods, which can change while an approval waits. */
function summarizeAction(
  { run, input }: MovePlanning,
  { name }: Pool,
  copy: PlannedCopy | undefined,
): string {
  if (!copy) return `${run.action === 'drain' ? 'Drain' : 'Drain and delete'} pool ${name}`;
  const size = input.nodesPerZone === undefined ? '' : `${count(input.nodesPerZone, 'node')} per zone`;
  const changes = [size, describeChanges(copy)].filter(Boolean).join(', ') || 'the same settings';
  return `Replace pool ${name} by ${copy.name}, with ${changes}`;
}

function summarize(
  planning: MovePlanning,
  pool: Pool,
  copy: PlannedCopy | undefined,
  { pods }: Assessment,
): string {
  const destination = copy ? '' : ' to other pools';
  return `${summarizeAction(planning, pool, copy)}. That moves ${count(pods, 'Pod')}${destination}.`;
}

function describeEnd(planning: MovePlanning, { name }: Pool, { pods }: Assessment): string {
  if (!deletesPool(planning))
    return `Pool ${name} stays cordoned, with its autoscaling off, until it is uncordoned.`;
  if (planning.run.action === 'retire' && pods === 0)
    return `Pool ${name} has no Pods to move, so it is deleted at once. That cannot be undone.`;
  const soak = formatDuration(soakMsOf(planning));
  const end = `Pool ${name} is deleted once its workloads have run well for ${soak}. Until then, a failure or a cancellation undoes the move.`;
  if (planning.run.action !== 'retire') return end;
  return `${end} If no workload is left to watch, it is deleted as soon as it is empty.`;
}

function findBlockers({ run, input }: MovePlanning, { concerns }: Assessment): End[] {
  const open = concerns.filter((concern) => isRefused(concern, run.action, input));
  if (open.length === 0) return [];
  const kinds = open.map(({ kind }) => kind);
  const harms = open.map(describeImpact).join(' ');
  if (kinds.some((kind) => isUnacceptable(kind, run.action))) {
    const lacksRoom = kinds.some((kind) => ['cannot-fit', 'no-room', 'preempts'].includes(kind));
    const room = run.action === 'replace' ? 'raise nodesPerZone' : 'grow another pool first';
    return [
      refuse('harm', `${harms} The move could not finish. Change those${lacksRoom ? `, or ${room}` : ''}.`),
    ];
  }
  const canWait = kinds.some((kind) => kind !== 'empty-dir' && WAITED_FOR.includes(kind));
  const waiting = canWait
    ? ' With onHarm set to wait, Jobs and Pods without a controller are left to finish.'
    : '';
  return [refuse('harm', `${harms} To go ahead all the same, set accept to ${kinds.join(',')}.${waiting}`)];
}

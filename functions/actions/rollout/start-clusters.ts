// Starts the runs that take each cluster through its upgrades and its soak.
import { CallError } from '../../../shared/clients/errors.ts';
import { parseClusterName } from '../../../shared/clients/names.ts';
import type { Cluster } from '../../../shared/clients/gke-model.ts';
import { concurrently } from '../../../shared/concurrently.ts';
import { attributionOf } from '../../../shared/engine/attribution.ts';
import type { Attribution } from '../../../shared/engine/run.ts';
import { CALLS_AT_ONCE } from '../../../shared/fleet/list-groups.ts';
import { ROLLOUT_CLUSTER, type Assignment } from './cluster-state.ts';
import type { Wave } from './policy.ts';
import { membersOf, type Member, type MemberEntry, type RolloutStep } from './state.ts';

/** One save has a size limit, and one step a time limit. */
export const RUNS_PER_STEP = 100;

export interface Started {
  count: number;
  /** Why the first of the others could not be read. */
  error?: string | undefined;
}

/** As many of a wave's waiting clusters as its `maxAtOnce` allows. One that soaks takes no slot. */
export function startUpgrades(step: RolloutStep, wave: Wave): Promise<Started> {
  const members = membersOf(step.state, wave.group);
  const slots =
    (wave.maxAtOnce ?? Infinity) - members.filter(([, { state }]) => state === 'upgrading').length;
  const waiting = members.filter(([, { state }]) => state === 'pending');
  return startRuns(step, waiting, slots, (member) => {
    member.state = 'upgrading';
    return member.isLate ? 'late' : 'upgrade';
  });
}

export function startRechecks(step: RolloutStep): Promise<Started> {
  const due = Object.entries(step.state.members).filter(([, { recheck }]) => recheck === 'due');
  return startRuns(step, due, Infinity, (member) => {
    member.recheck = 'running';
    return 'recheck';
  });
}

async function startRuns(
  step: RolloutStep,
  entries: MemberEntry[],
  slots: number,
  assign: (member: Member) => Assignment['kind'],
): Promise<Started> {
  const { run, input, state } = step;
  const { clusters, error } = await readClusters(step, entries, Math.min(slots, RUNS_PER_STEP));
  for (const [cluster, member] of clusters) {
    const triggerData: Assignment = {
      rollout: { run: run.id, askedAt: run.createdAt },
      version: state.version,
      isMinor: state.isMinor,
      ignoreRemovedApis: input.ignoreRemovedApis,
      kind: assign(member),
    };
    // A cluster can have several runs in one rollout. Each follows from the one before.
    const key = [run.id, member.run];
    const onBehalfOf = attributionIn(step, member.wave);
    const request = { key, cluster, rule: input.rule, triggerData, isPatient: true, onBehalfOf };
    member.run = (await step.startChild(ROLLOUT_CLUSTER, request)).id;
  }
  return { count: clusters.length, error };
}

/** Every approval of the rollout so far has let this wave go ahead, except those that only began another wave. */
function attributionIn({ run, state }: RolloutStep, wave: string): Attribution {
  const ofOtherWaves = state.waves.filter(({ group }) => group !== wave).map(({ approval }) => approval);
  const grants = (run.grants ?? []).filter(({ approval }) => !ofOtherWaves.includes(approval));
  return attributionOf({ ...run, grants });
}

/** A cluster that cannot be read leaves its slot to the next. */
async function readClusters({ gke }: RolloutStep, entries: MemberEntry[], wanted: number) {
  const clusters: [Cluster, Member][] = [];
  let error: string | undefined;
  const queue = entries.slice(0, 2 * RUNS_PER_STEP);
  while (queue.length > 0 && clusters.length < wanted) {
    await concurrently(queue.splice(0, wanted - clusters.length), CALLS_AT_ONCE, async ([id, member]) => {
      try {
        clusters.push([await gke.cluster(parseClusterName(id)), member]);
      } catch (cause) {
        if (!(cause instanceof CallError)) throw cause;
        error ??= `${id} cannot be read. ${cause.message}`;
      }
    });
  }
  return { clusters: clusters.sort(([a], [b]) => (a.id < b.id ? -1 : 1)), error };
}

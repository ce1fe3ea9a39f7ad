// The plan of a `sleep` or a `wake` that names no pool. It is the plans of the scheduled pools together.
import type { Decision, Plan } from '../../../shared/engine/action.ts';
import { done, refuse, type End } from '../../../shared/engine/outcome.ts';
import type { Status } from '../../../shared/engine/run.ts';
import { sumImpacts } from '../../../shared/impact.ts';
import { perZone } from '../../../shared/policy/sizes.ts';
import { list } from '../../../shared/words.ts';
import type { Input, TriggerData } from './input.ts';
import { plan } from './plan.ts';
import { preconditions } from './preconditions.ts';
import { sleepingPools } from './records.ts';
import { scheduledPools } from './scheduled-pools.ts';
import type { ResizePlanning, Result, State } from './state.ts';

/** What one pool's run is started with. */
interface PoolRequest {
  pool: string;
  input: Input;
  triggerData: TriggerData;
}

export interface ClusterState {
  requests: PoolRequest[];
}

export interface ClusterResult {
  /** A pool has no `run` if there was nothing to do on any of them. */
  pools: { pool: string; run?: string; status: Status; result: Result | undefined }[];
}

interface PoolPlan extends Pick<Plan<State>, 'summary' | 'notes' | 'disruptive' | 'purpose' | 'commands'> {
  pool: string;
  blockers: End<unknown>[];
  effects: string[];
  subject: string[];
  impacts: NonNullable<Plan<State>['impacts']>;
  /** Present if there is nothing to do. */
  result?: Result | undefined;
}

export async function planWholeCluster(
  planning: ResizePlanning,
): Promise<Decision<ClusterState, 'awaitPools', ClusterResult>> {
  const requests = requestsFor(planning);
  if (requests.length === 0) return refuseWithoutSchedule(planning);
  const plans: PoolPlan[] = [];
  for (const request of requests) plans.push(await planPool(planning, request));
  const summary = plans.map((each) => each.summary).join(' ');
  const leftAsleep = await describeLeftAsleep(planning, requests);
  if (plans.every(({ result }) => result)) {
    const pools = plans.map(({ pool, result }) => ({ pool, status: 'succeeded' as const, result }));
    return done([summary, ...leftAsleep].join(' '), { result: { pools } });
  }

  const notesByPool = plans.flatMap(({ pool, notes }) => notes.map((text) => `Pool ${pool}: ${text}`));
  const commands = plans.flatMap((each) => each.commands ?? []);
  return {
    kind: 'plan',
    summary,
    notes: [...notesByPool, ...leftAsleep],
    blockers: plans.flatMap(({ pool, blockers }) =>
      blockers.map(({ codes = [], reason }) => refuse(codes, `Pool ${pool}: ${reason}`)),
    ),
    commands: commands.length > 0 ? commands : undefined,
    effects: [...new Set(plans.flatMap(({ effects }) => effects))],
    subject: plans.flatMap(({ subject }) => subject),
    impacts: sumImpacts(plans.flatMap(({ impacts }) => impacts)),
    disruptive: plans.some(({ disruptive }) => disruptive),
    // What steward put to sleep wakes in any mode. Each pool's run asks that question again for itself.
    purpose: plans.some(({ purpose }) => purpose === 'undo') ? 'undo' : 'change',
    preview: {
      pools: plans.map(({ pool, summary, notes, blockers }) => ({
        pool,
        summary,
        notes,
        blockers: blockers.map(({ reason }) => reason),
      })),
    },
    first: 'awaitPools',
    state: { requests },
  };
}

/** Unless a sleep names a size, each pool gets the one that its schedule gives it. */
function requestsFor(planning: ResizePlanning): PoolRequest[] {
  const { run, input } = planning;
  const scheduled = scheduledPools(planning);
  if (run.action === 'wake')
    return scheduled.map(({ pool }) => ({ pool: pool.name, input, triggerData: {} }));

  const namesSize = input.nodesPerZone !== undefined || input.totalNodes !== undefined;
  const sized = scheduled.map(({ pool, sleepSize }) => ({
    pool,
    input: namesSize ? input : { ...input, nodesPerZone: sleepSize },
  }));
  const emptyPools = sized
    .filter((each) => perZone(each.input, each.pool.zones.length) === 0)
    .map(({ pool }) => pool.name);
  return sized.map((each) => ({ pool: each.pool.name, input: each.input, triggerData: { emptyPools } }));
}

/** Plans as a dry run of the pool's own request would, which judges the harm even where it has to wait first. */
async function planPool(whole: ResizePlanning, { pool, input, triggerData }: PoolRequest): Promise<PoolPlan> {
  const target = { kind: 'pool', cluster: whole.cluster.id, pool } as const;
  const planning = { ...whole, input, triggerData, run: { ...whole.run, target, dryRun: true } };
  const decision = await plan(planning);
  const empty = { pool, notes: [], blockers: [], effects: [whole.run.action], subject: [], impacts: [] };
  if (decision.kind === 'wait')
    return { ...empty, summary: `Pool ${pool} is planned later.`, notes: [decision.reason] };
  if (decision.kind === 'end' && decision.status === 'succeeded')
    return { ...empty, summary: decision.reason, result: decision.result };
  if (decision.kind === 'end')
    return { ...empty, summary: `Pool ${pool} cannot be changed.`, blockers: [decision] };

  const notes = [...decision.notes];
  const blockers = [...(decision.blockers ?? [])];
  for (const unmet of await preconditions({ ...planning, state: decision.state })) {
    if (unmet.kind === 'wait') notes.push(`It would wait. ${unmet.reason}`);
    if (unmet.kind === 'end') blockers.push(unmet);
  }
  return { ...empty, ...decision, notes, blockers };
}

function refuseWithoutSchedule({ cluster }: ResizePlanning): End {
  if (cluster.autopilot)
    return refuse('impossible', `${cluster.id} is an Autopilot cluster: GKE sizes its nodes.`);
  const pools = list(cluster.pools.map(({ name }) => name));
  return refuse(
    'policy',
    `No uptime or downtime rule is enforced on a pool of ${cluster.id}. Name one of its pools: ${pools}.`,
  );
}

async function describeLeftAsleep(planning: ResizePlanning, requests: PoolRequest[]): Promise<string[]> {
  if (planning.run.action !== 'wake') return [];
  const sleeping = await sleepingPools(planning.records, planning.cluster.id);
  return sleeping
    .filter((name) => !requests.some(({ pool }) => pool === name))
    .map((name) => `Pool ${name} has no schedule, so it sleeps on until a wake names it.`);
}

// Reads the pool, and turns the change that it needs into steps.
import { isKind } from '../../../shared/clients/errors.ts';
import type { Pool } from '../../../shared/clients/gke-model.ts';
import type { Decision, Plan } from '../../../shared/engine/action.ts';
import { releaseSlots } from '../../../shared/engine/gates.ts';
import { awaitOperation, findOperation } from '../../../shared/engine/operations.ts';
import { cancel, refuse, wait, type Wait } from '../../../shared/engine/outcome.ts';
import { isOneOff } from '../../../shared/engine/run.ts';
import { describeImpact } from '../../../shared/impact.ts';
import { MINUTE } from '../../../shared/time/duration.ts';
import { list, sentence } from '../../../shared/words.ts';
import { toImpact } from '../../../shared/workloads/drain/harms.ts';
import { cronJobNotes } from './cron-jobs.ts';
import { describeChange } from './describe.ts';
import { isAsleep } from './desired-state.ts';
import type { ObservedPool } from './ownership.ts';
import { isDisruptive, planChange, shrinksPool, type PlannedChange } from './planned-change.ts';
import { findRefusals, findWaits, poolOf } from './preconditions.ts';
import { readPool, type PoolRecord } from './records.ts';
import { nodesRemoved, type PoolChange } from './settings.ts';
import { recoveryFor } from './recovery.ts';
import { assessShrink, type Shrink } from './shrink.ts';
import { poolsGoingToZero } from './sleeping-together.ts';
import type { ResizePlanning, Result, State, StepName } from './state.ts';
import { awaitUpgrade } from './surge.ts';
import { describeRunAhead } from './turns.ts';
import { blockedPatienceMs } from './urgency.ts';

type ResizePlan = Plan<State, StepName>;
type ResizeDecision = Decision<State, StepName, Result>;

const HARM_ADVICE =
  'To shrink all the same, set onHarm to wait, as a scheduled sleep does. The nodes then stay while they hold ' +
  'what would not come back, such as a running Job or a local volume. With proceed, that is lost.';

export async function plan(planning: ResizePlanning): Promise<ResizeDecision> {
  try {
    return await readAndPlan(planning);
  } catch (error) {
    // A scheduled wake-up that failed would be started again every few minutes, each time with a new message.
    const isScheduledWake = planning.run.action === 'wake' && planning.triggerData?.desired !== undefined;
    if (!isScheduledWake || !isKind(error, 'denied', 'terminal')) throw error;
    return wait(sentence(error.message), { id: 'error', everyMs: 5 * MINUTE, patienceMs: 0 });
  }
}

async function readAndPlan(planning: ResizePlanning): Promise<ResizeDecision> {
  const { cluster, run } = planning;
  const pool = poolOf(planning);
  if (cluster.autopilot)
    return refuse(
      'impossible',
      `${cluster.id} is an Autopilot cluster: GKE sizes its nodes. Scale the workloads instead.`,
    );
  // A schedule's run can wait for the very replacement that deletes its pool.
  if (!pool && !isOneOff(run)) return cancel(`Pool ${run.target.pool ?? ''} no longer exists.`);
  if (!pool) return refuse('not-found', `Cluster ${cluster.id} has no pool ${run.target.pool ?? ''}.`);
  if (pool.managedBy)
    return refuse(
      'impossible',
      `Pool ${pool.name} belongs to ${pool.managedBy}, which creates, sizes and deletes it.`,
    );

  const record = await readPool(planning.records, cluster.id, pool.name);
  const earlierWrite = await awaitEarlierWrite(planning, pool, record);
  if (earlierWrite) return earlierWrite;
  const upgrade = await awaitUpgrade(planning, pool);
  if (upgrade) return upgrade;

  const live = { nodes: await planning.gke.poolSizes(pool), autoscaling: pool.autoscaling };
  const observed = { pool, live, record };
  const planned = planChange(planning, observed);
  if ('kind' in planned) return planned;
  planned.notes.push(...(await describeRunAhead(planning)));

  const isRefused = planned.blockers.length > 0 || findRefusals(planning, pool, planned).length > 0;
  if (isRefused) return toPlan(planning, observed, planned);
  // What a shrink would hurt is judged once the run is free to begin, and not in the middle of an upgrade.
  const [unmet] = await findWaits(planning, pool, planned);
  if (unmet && !run.dryRun) return unmet;
  if (!shrinksPool(planned)) return withCronJobs(planning, observed, toPlan(planning, observed, planned));

  const shrink = await assessChange(planning, pool, planned.change);
  const podsToEnd = awaitIrreplaceable(planning, planned, shrink);
  if (podsToEnd && !run.dryRun) {
    await releaseSlots(planning);
    return podsToEnd;
  }
  if (podsToEnd) planned.notes.push(`It would wait. ${podsToEnd.reason}`);
  return withCronJobs(planning, observed, toPlan(planning, observed, planned, shrink));
}

async function withCronJobs(planning: ResizePlanning, observed: ObservedPool, decided: ResizePlan) {
  return {
    ...decided,
    notes: [...decided.notes, ...(await cronJobNotes(planning, observed, decided.state))],
  };
}

/** A person is told at once, and once only. */
function awaitIrreplaceable(
  { triggerData }: ResizePlanning,
  { drainOptions: { onHarm } }: PlannedChange,
  { atRisk, harms }: Shrink,
): Wait | undefined {
  if (onHarm === 'proceed' || atRisk.length === 0) return undefined;
  // Under `refuse`, a rule still waits for Pods on the nodes that stay. Its next try would be hours away.
  const isScheduled = triggerData?.desired !== undefined;
  if (onHarm === 'refuse' && (harms.length > 0 || !isScheduled)) return undefined;
  const irreversible = atRisk.map(toImpact).map(describeImpact);
  const reason = `The nodes stay while they hold what would not come back. ${irreversible.join(' ')}`;
  const advice = 'Set onHarm to proceed to remove them all the same.';
  return wait(`${reason} ${advice}`, { id: 'irreplaceable', everyMs: 5 * MINUTE, patienceMs: 0 });
}

export async function assessChange(
  planning: ResizePlanning,
  pool: Pool,
  change: PoolChange,
): Promise<Shrink> {
  const alsoAsked = planning.triggerData?.emptyPools?.filter((name) => name !== pool.name) ?? [];
  const scheduled = (await poolsGoingToZero(planning, pool)).map((each) => each.pool);
  const emptyPools = [...new Set([...scheduled, ...alsoAsked])];
  return assessShrink(planning.kube, pool.name, change.nodesPerZone ?? Infinity, emptyPools);
}

/** Until a stopped run's operation is done, the instance groups may not show which size the pool will have. */
async function awaitEarlierWrite(
  planning: ResizePlanning,
  pool: Pool,
  { pendingWrite }: PoolRecord,
): Promise<Wait | undefined> {
  if (!pendingWrite) return undefined;
  const operation = await findOperation(planning, pendingWrite, (each) => each.pool === pool.name);
  const description = 'still on an earlier change to this pool';
  const patienceMs = blockedPatienceMs(planning.run);
  return awaitOperation(operation, { description, patienceMs }, planning.now - pendingWrite.sentAt);
}

function toPlan(
  planning: ResizePlanning,
  { record }: ObservedPool,
  planned: PlannedChange,
  shrink?: Shrink,
): ResizePlan {
  const { headline, notes, blockers, ...intended } = planned;
  const { seen, change, desired, drainOptions } = planned;
  const impacts = shrink?.harms.map(toImpact) ?? [];
  const drained = needsDrain(planned) ? shrink : undefined;
  const impactTexts = impacts.map(describeImpact);
  const risks = [...impactTexts, ...describeKeptAtRisk(shrink)];
  if (risks.length > 0 && drainOptions.onHarm === 'refuse')
    blockers.push(...[...risks, HARM_ADVICE].map((text) => refuse('harm', text)));
  else notes.push(...risks);

  const summary = `${headline}: ${describeChange(seen, change)}.`;
  const earlierState = planning.run.phase.progress?.state as State | undefined;
  return {
    kind: 'plan',
    summary,
    effects: effectsOf(planning, record, change),
    subject: [summary, ...impactTexts],
    impacts: [
      { what: 'Nodes that are removed', count: nodesRemoved(seen.nodes, change), isAskedFor: true },
      ...impacts,
    ],
    notes,
    blockers,
    disruptive: isDisruptive(planned),
    purpose: planned.isUndo ? 'undo' : 'change',
    keepsTrying: desired !== undefined && !isAsleep(desired) && !shrinksPool(planned),
    first: 'saveSettings',
    state: {
      ...intended,
      remainingSteps: stepsFor(planning.run.action, planned),
      nodesToDrain: drained?.nodesToRemove ?? [],
      nodesToKeep: drained?.nodesToKeep,
      recovery: shrink && recoveryFor(shrink, earlierState),
      mayHaveCordoned: earlierState?.mayHaveCordoned,
    },
  };
}

function describeKeptAtRisk(shrink: Shrink | undefined): string[] {
  const pods = Object.values(shrink?.keptAtRisk ?? {}).flat();
  if (pods.length === 0) return [];
  return [`GKE may remove other nodes than the drained ones, and these would not come back: ${list(pods)}.`];
}

/** In a shrink to zero there are no nodes to choose between, and GKE's own drain does as well as steward's. */
function needsDrain(planned: PlannedChange): boolean {
  return shrinksPool(planned) && planned.change.nodesPerZone !== 0;
}

/** The end of a peak that only puts limits back has asked for no nodes, and a stock-out must not hold it up. */
function needsReadyNodes(action: string, planned: PlannedChange): boolean {
  if (shrinksPool(planned) || isAsleep(planned.desired)) return false;
  const onlyPutsLimitsBack = planned.isUndo && action !== 'wake' && planned.change.nodesPerZone === undefined;
  return !onlyPutsLimitsBack;
}

function stepsFor(action: string, planned: PlannedChange): StepName[] {
  const { seen, change } = planned;
  const steps: StepName[] = [];
  // GKE warns against resizing under the autoscaler, so that is switched off first and switched on last.
  if (change.autoscaling && seen.autoscaling.enabled) steps.push('setAutoscaling');
  if (needsDrain(planned)) steps.push('drainNodes');
  if (change.nodesPerZone !== undefined) steps.push('setSize');
  if (change.autoscaling && !seen.autoscaling.enabled) steps.push('setAutoscaling');
  if (needsReadyNodes(action, planned)) steps.push('awaitNodes');
  return [...steps, 'recordResult'];
}

/** One of the three actions can do the job of another. It then needs the rights and approvals of both. */
function effectsOf(
  { run: { action }, triggerData }: ResizePlanning,
  { adjustment }: PoolRecord,
  { nodesPerZone }: PoolChange,
): string[] {
  const isScheduled = triggerData?.desired !== undefined;
  if (action === 'wake') return isScheduled ? [] : ['wake'];
  if (isScheduled || nodesPerZone === undefined) return [action];
  if (nodesPerZone === 0) return action === 'sleep' ? ['sleep'] : ['resize', 'sleep'];
  if (action === 'sleep') return ['sleep', 'resize'];
  return isAsleep(adjustment?.desired) ? ['resize', 'wake'] : ['resize'];
}

// The steps of `resize`, `sleep` and `wake`. The plan chooses which of them a run takes, and in which order.
import { isDeepStrictEqual } from 'node:util';
import { describeAutoscaling, sameAutoscaling } from '../../../shared/clients/autoscaling.ts';
import type { Pool } from '../../../shared/clients/gke-model.ts';
import { commandLine } from '../../../shared/commands.ts';
import { fail, next, replan } from '../../../shared/engine/outcome.ts';
import { describeNodes, undoCommands } from './describe.ts';
import { isAsleep } from './desired-state.ts';
import { drainNodes, reopenPassedOver } from './drain.ts';
import { nextStep } from './next-step.ts';
import { findOwnership } from './ownership.ts';
import { assessChange } from './plan.ts';
import { shrinksPool } from './planned-change.ts';
import { poolOf } from './preconditions.ts';
import { countingNodes } from './progress.ts';
import { awaitReadyNodes } from './ready-nodes.ts';
import { editPool, readPool, type PoolRecord } from './records.ts';
import { awaitWorkloads } from './recovery.ts';
import { noteResizing } from './resizings.ts';
import { describeResize } from './result.ts';
import {
  beginAdjustment,
  beginRequestedResize,
  completeAdjustment,
  completeRequestedResize,
} from './saved-state.ts';
import { noteAnswer, noteReading, noteResize } from './savings/meter.ts';
import { dueNow } from './schedule.ts';
import { afterChange, hasInEveryZone, meanSize, totalNodes } from './settings.ts';
import type { NodeCounts, PoolSettings } from './settings.ts';
import type { ResizeOutcome, ResizeStep, Result, StepName } from './state.ts';
import { awaitSettledSize, awaitUpgrade, latestResize, mayBeSurge, throwIfUpgrading } from './surge.ts';
import { retryLater, writeToPool } from './write-pool.ts';

export const steps: Record<StepName, (step: ResizeStep) => Promise<ResizeOutcome>> = {
  saveSettings: withPool(saveSettings),
  setAutoscaling: withPool(setAutoscaling),
  drainNodes: withPool(drainNodes),
  setSize: countingNodes(withPool(setSize)),
  awaitNodes: withPool(awaitNodes),
  recordResult: withPool(recordResult),
  awaitWorkloads: withPool(awaitWorkloads),
};

function withPool(work: (step: ResizeStep, pool: Pool) => Promise<ResizeOutcome>) {
  return async (step: ResizeStep): Promise<ResizeOutcome> => {
    const pool = poolOf(step);
    if (pool) return work(step, pool);
    const result: Result = { outcome: 'pool-deleted' };
    return fail(`Pool ${step.run.target.pool ?? ''} no longer exists.`, { result });
  };
}

/** Saves what to put back, before the first change. */
async function saveSettings(step: ResizeStep, pool: Pool): Promise<ResizeOutcome> {
  const { run, state } = step;
  const { desired, seen } = state;
  const unsettled = await confirmOwnersSize(step, pool);
  if (unsettled) return unsettled;
  const ownership = await editPool(step, (record) => {
    const observed = { pool, live: seen, record };
    if (!desired) {
      dropSupersededSleep(record);
      beginRequestedResize(observed);
    }
    const found = desired && beginAdjustment(observed, { ...run, desired }, state);
    record.pendingWrite = undefined;
    record.activeRun = { id: run.id, due: dueNow(step, pool, record).desired };
    return found;
  });
  if (!ownership) return nextStep(step);

  if (ownership.ownerChanges.length > 0) {
    const text = `Pool ${pool.name} of ${step.cluster.id}: ${ownership.ownerChanges.join(' ')}`;
    await step.notify('drift', text, { urgency: 'info' });
  }
  if (isAsleep(desired)) logUndoCommands(step, pool, ownership.saved.owner);
  return nextStep(step);
}

/**
 * A size that somebody else has set replaces the saved one for good, so their resize has to have ended first.
 * If GKE fails it, the pool can fall back to steward's size, and the saved one is needed after all.
 */
async function confirmOwnersSize(step: ResizeStep, pool: Pool): Promise<ResizeOutcome | undefined> {
  const { seen } = step.state;
  const record = await readPool(step.records, step.cluster.id, pool.name);
  const hadStewardsSize = (record.saved?.sizes.accepted.length ?? 0) > 0;
  if (!hadStewardsSize || findOwnership({ pool, live: seen, record }).isSizeStewards) return undefined;
  const unsettled = await awaitSettledSize(step, pool);
  if (unsettled) return unsettled;
  return isDeepStrictEqual(await step.gke.poolSizes(pool), seen.nodes) ? undefined : replan();
}

/** A requested sleep that this resize has cut short must not start again afterwards. */
function dropSupersededSleep(record: PoolRecord): void {
  const isUnfinished = record.adjustment?.isReached === false;
  if (isUnfinished && record.override?.sleepSize !== undefined) record.override = undefined;
}

function logUndoCommands(step: ResizeStep, pool: Pool, owner: PoolSettings): void {
  const commands = undoCommands(step.cluster, pool.name, meanSize(owner.nodes), owner.autoscaling);
  step.note('It can be woken by hand, should steward be down.', commands);
  step.log('NOTICE', 'Commands that undo this sleep', {
    run: step.run.id,
    cluster: step.cluster.id,
    pool: pool.name,
    commands: commands.map(({ words }) => commandLine(words)),
  });
}

async function setAutoscaling(step: ResizeStep, pool: Pool): Promise<ResizeOutcome> {
  const { seen, change, desired } = step.state;
  const { autoscaling } = afterChange(seen, change);
  // The step's own copy of the cluster can be from before the operation ended.
  let live = pool.autoscaling;
  const unfinished = await writeToPool(step, pool, {
    setting: (saved) => saved.autoscaling,
    value: autoscaling,
    description: `setting autoscaling to ${describeAutoscaling(autoscaling)}`,
    change: { what: `Autoscaling of pool ${pool.name}`, before: seen.autoscaling, after: autoscaling },
    isDisruptive: isAsleep(desired),
    // The operation's type is not documented, and it may be filed under the cluster.
    matches: ({ type, pool: target = pool.name }) => type !== 'SET_NODE_POOL_SIZE' && target === pool.name,
    async isApplied() {
      const cluster = await step.gke.cluster(step.cluster);
      live = (poolOf({ cluster, run: step.run }) ?? pool).autoscaling;
      return sameAutoscaling(live, autoscaling);
    },
    isAsPlanned: () => Promise.resolve(sameAutoscaling(live, seen.autoscaling)),
    send: (gke) => gke.setAutoscaling(step.cluster, pool.name, autoscaling),
  });
  if (unfinished) return unfinished;
  return (await hasAutoscalerMovedSize(step, pool)) ? replan() : nextStep(step);
}

/** The autoscaler works until it is off. A sleep that goes on to set the size notices that by itself. */
async function hasAutoscalerMovedSize({ gke, state }: ResizeStep, pool: Pool): Promise<boolean> {
  const { seen, change, desired } = state;
  if (!isAsleep(desired) || change.autoscaling?.enabled || change.nodesPerZone !== undefined) return false;
  return !isDeepStrictEqual(await gke.poolSizes(pool), seen.nodes);
}

async function setSize(step: ResizeStep, pool: Pool): Promise<ResizeOutcome> {
  const { seen, change } = step.state;
  const { nodesPerZone } = change;
  if (nodesPerZone === undefined) return nextStep(step);
  if (step.state.growthFailure && !step.state.retryAt) return retryLater(step, step.state.growthFailure);
  if (step.run.pendingWrite) await reopenPassedOver(step, pool);
  const { nodes } = afterChange(seen, change);
  let live = seen.nodes;
  const observed = (record: PoolRecord) => ({
    pool,
    live: { nodes: live, autoscaling: pool.autoscaling },
    record,
  });
  const unfinished = await writeToPool(step, pool, {
    setting: (saved) => saved.sizes,
    value: nodesPerZone,
    description: `resizing ${pool.name} to ${describeNodes(nodes)}`,
    change: { what: `Size of pool ${pool.name}`, before: seen.nodes, after: nodes },
    isDisruptive: shrinksPool(step.state),
    matches: (operation) => operation.type === 'SET_NODE_POOL_SIZE' && operation.pool === pool.name,
    async isApplied(operation) {
      live = await step.gke.poolSizes(pool);
      const hasSize = hasInEveryZone(live, nodesPerZone);
      if (!operation) return hasSize && !(await mayBeSurge(step, pool, nodesPerZone));
      const contradictsOperation = operation.error ? hasSize : !hasSize;
      if (contradictsOperation) await throwIfUpgrading(step, pool);
      await editPool(step, (record) => noteReading(step, observed(record)));
      return hasSize;
    },
    async isAsPlanned() {
      if (!isDeepStrictEqual(live, seen.nodes) || !hasPlannedAutoscaling(step, pool)) return false;
      return !(await hasBecomeHarmful(step, pool));
    },
    onSending: (record) =>
      noteResize(step, observed(record), { nodesPerZone, isRequested: !step.state.desired }),
    onAnswer: noteAnswer,
    send: (gke) => gke.setSize(step.cluster, pool.name, nodesPerZone),
  });
  return unfinished ?? nextStep(step);
}

function hasPlannedAutoscaling({ state: { seen, change, remainingSteps } }: ResizeStep, pool: Pool): boolean {
  const expected = remainingSteps.includes('setAutoscaling') ? seen : afterChange(seen, change);
  return sameAutoscaling(pool.autoscaling, expected.autoscaling);
}

/** Pods that must not be hurt can arrive until the resize is sent, on any node that steward has not cordoned. */
async function hasBecomeHarmful(step: ResizeStep, pool: Pool): Promise<boolean> {
  const { change, drainOptions } = step.state;
  if (!shrinksPool(step.state) || drainOptions.onHarm === 'proceed') return false;
  const { atRisk, harms } = await assessChange(step, pool, change);
  if (atRisk.length > 0) return true;
  // In a partial shrink the chosen nodes are drained by now, so other harms can no longer be avoided.
  return drainOptions.onHarm === 'refuse' && change.nodesPerZone === 0 && harms.length > 0;
}

async function awaitNodes(step: ResizeStep, pool: Pool): Promise<ResizeOutcome> {
  const sizes = await step.gke.poolSizes(pool);
  const unconfirmed = await confirmSizeHasHeld(step, pool, sizes);
  if (unconfirmed) return unconfirmed;
  if (totalNodes(sizes) === 0) return nextStep(step);
  return (await awaitReadyNodes(step, pool, sizes)) ?? afterNodesAreReady(step, pool, sizes);
}

/**
 * The run may have found its size already there, from a resize that was still under way. If GKE has failed that one
 * since, the pool has fewer nodes than anybody asked for. No autoscaler makes up for that, and a surge node can hide it.
 */
async function confirmSizeHasHeld(
  step: ResizeStep,
  pool: Pool,
  sizes: NodeCounts,
): Promise<ResizeOutcome | undefined> {
  const planned = afterChange(step.state.seen, step.state.change).nodes;
  const isShort = Object.entries(sizes).some(([zone, size]) => size < (planned[zone] ?? 0));
  if (!isShort && !pool.reconciling) return undefined;
  const resize = await latestResize(step, pool);
  if (!resize?.error) return undefined;
  return isShort ? replan() : awaitUpgrade(step, pool);
}

/** If nothing else is left to do, the run ends in this step, with the sizes that it has just seen Ready. */
async function afterNodesAreReady(step: ResizeStep, pool: Pool, sizes: NodeCounts): Promise<ResizeOutcome> {
  return step.state.remainingSteps.length === 0 ? recordResult(step, pool, sizes) : nextStep(step);
}

async function recordResult(step: ResizeStep, pool: Pool, sizes?: NodeCounts): Promise<ResizeOutcome> {
  const { seen, change, desired } = step.state;
  const after = afterChange(seen, change);
  // The pool is read first, since an error must not leave its record half changed.
  const nodes = step.state.recovery ? undefined : (sizes ?? (await step.gke.poolSizes(pool)));
  const outcome = nodes ? await describeResize(step, pool, nodes) : next('awaitWorkloads');
  await editPool(step, (record) => {
    if (desired) completeAdjustment(record, { ...step.run, desired }, seen, change);
    else completeRequestedResize(record, after);
    if (nodes) noteReading(step, { pool, live: { ...after, nodes }, record });
  });
  await noteResizing(step, totalNodes(seen.nodes), totalNodes(after.nodes));
  return outcome;
}

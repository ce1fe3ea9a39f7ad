// The last step of a shrink: are the workloads that ran on the pool Ready again?
import { CallError } from '../../../shared/clients/errors.ts';
import type { Pool } from '../../../shared/clients/gke-model.ts';
import { nameOf, NODES, type Node } from '../../../shared/clients/kube-model.ts';
import { done, fail, wait } from '../../../shared/engine/outcome.ts';
import { formatDuration, SECOND } from '../../../shared/time/duration.ts';
import { list, sentence } from '../../../shared/words.ts';
import {
  describeShortfall,
  findShortfalls,
  type Shortfall,
} from '../../../shared/workloads/drain/recovery.ts';
import { liftCordons } from './cordons.ts';
import { isAsleep } from './desired-state.ts';
import { growsAnyZone } from './planned-change.ts';
import { awaitReadyNodes } from './ready-nodes.ts';
import { describeResize } from './result.ts';
import type { Shrink } from './shrink.ts';
import type { Recovery, Resized, ResizeOutcome, ResizeStep, State } from './state.ts';

interface Aftermath {
  notReady: Shortfall[];
  lost: string[];
}

const MOST_IN_RESULT = 100;

/** A run that has already evicted Pods keeps the counts from before that. */
export function recoveryFor(
  { readyBefore, harms, keptAtRisk }: Shrink,
  earlier: State | undefined,
): Recovery {
  const counts = { ...readyBefore, ...(earlier?.mayHaveCordoned ? earlier.recovery?.readyBefore : {}) };
  const hurt = new Set(
    harms.filter(({ kind }) => kind === 'cannot-fit').flatMap(({ workloads }) => workloads),
  );
  return {
    readyBefore: counts,
    expectedDown: Object.keys(counts).filter((workload) => hurt.has(workload)),
    keptAtRisk,
  };
}

export async function awaitWorkloads(step: ResizeStep, pool: Pool): Promise<ResizeOutcome> {
  const { state, now } = step;
  const { recovery, drainOptions } = state;
  const { reason, result } = await describeResize(step, pool, await step.gke.poolSizes(pool));
  if (!recovery) return done(reason, { result });
  const timeoutMs = drainOptions.drainTimeoutMs;
  recovery.until ??= now + timeoutMs;
  const isOverdue = now >= recovery.until;

  let found: Aftermath;
  try {
    found = await reopenAndCheck(step, recovery);
    const booting = needsReadyNodes(step) ? await awaitReadyNodes(step, pool, result.after.nodes) : undefined;
    if (booting) return booting;
  } catch (error) {
    if (!(error instanceof CallError)) throw error;
    const problem = `Its workloads could not be checked. ${sentence(error.message)}`;
    if (!isOverdue) return wait(problem, { id: 'workloads', patienceMs: 2 * timeoutMs });
    return endBadly(step, `${reason} ${problem}`, { ...result, outcome: 'workloads-not-checked' });
  }

  const { expected = [], unexpected = [] } = Object.groupBy(found.notReady, (shortfall) =>
    wasAccepted(state, shortfall) ? 'expected' : 'unexpected',
  );
  if (unexpected.length > 0 && !isOverdue) {
    const waiting = `Waiting for workloads to be Ready again: ${describe(unexpected)}.`;
    return wait(waiting, { id: 'workloads', everyMs: 15 * SECOND, patienceMs: 2 * timeoutMs });
  }

  const sentences = [reason];
  const checked: Resized = { ...result, notReady: [...unexpected, ...expected].slice(0, MOST_IN_RESULT) };
  if (expected.length > 0) sentences.push(`There is no room for ${describe(expected)}.`);
  if (unexpected.length > 0) {
    sentences.push(`Not Ready again after ${formatDuration(timeoutMs)}: ${describe(unexpected)}.`);
    checked.outcome = 'workloads-not-ready';
  }
  if (found.lost.length > 0) {
    sentences.push(`GKE removed nodes with Pods that do not come back: ${list(found.lost)}.`);
    checked.lost = found.lost.slice(0, MOST_IN_RESULT);
  }
  if (checked.outcome !== result.outcome) return endBadly(step, sentences.join(' '), checked);
  return done(sentences.join(' '), { result: checked });
}

/** A wake-up vouches for its nodes even if it has removed some. A size that shrinks one zone can grow another. */
function needsReadyNodes({ run, state }: ResizeStep): boolean {
  if (run.action === 'wake') return true;
  return !isAsleep(state.desired) && growsAnyZone(state);
}

/** A run that may do harm does not wait for Pods that lack room, unless lifting its cordons has just made some. */
function wasAccepted({ recovery, drainOptions, reopened = [] }: State, shortfall: Shortfall): boolean {
  if (recovery?.expectedDown.includes(shortfall.workload)) return true;
  return drainOptions.onHarm !== 'refuse' && shortfall.unschedulable > 0 && reopened.length === 0;
}

/** GKE has finished, so any node that steward still has cordoned is one that stays. */
async function reopenAndCheck(step: ResizeStep, { readyBefore, keptAtRisk }: Recovery): Promise<Aftermath> {
  const { state, kube } = step;
  if (state.mayHaveCordoned) {
    state.reopened = [...(state.reopened ?? []), ...(await liftCordons(step))];
    state.mayHaveCordoned = false;
  }
  if (Object.keys({ ...readyBefore, ...keptAtRisk }).length === 0) return { notReady: [], lost: [] };
  const nodes = await Array.fromAsync(kube.each<Node>(NODES, {}, { metadataOnly: true }), nameOf);
  const existing = new Set(nodes);
  const isRemoved = (node: string) => !existing.has(node);
  return {
    notReady: await findShortfalls(kube, readyBefore, isRemoved),
    lost: Object.entries(keptAtRisk).flatMap(([node, pods]) => (isRemoved(node) ? pods : [])),
  };
}

/** A sleep that fails is undone. Stopping workloads is what it is for, so it stands, and a person is told. */
async function endBadly(step: ResizeStep, reason: string, result: Resized): Promise<ResizeOutcome> {
  const { desired, drainOptions } = step.state;
  if (!isAsleep(desired) || drainOptions.onHarm === 'refuse') return fail(reason, { result });
  await step.notify('workloads', `${step.cluster.id}: ${reason}`, { urgency: 'info' });
  return done(reason, { result });
}

function describe(shortfalls: Shortfall[]): string {
  return list(shortfalls.map(describeShortfall));
}

// Completes a rotation, and verifies what it left.
import { authoritiesOf } from '../../../shared/clients/authority.ts';
import { isKind } from '../../../shared/clients/errors.ts';
import { releaseSlots } from '../../../shared/engine/gates.ts';
import { done, fail, next, wait } from '../../../shared/engine/outcome.ts';
import { MINUTE } from '../../../shared/time/duration.ts';
import { iso } from '../../../shared/time/instant.ts';
import { list, sentence } from '../../../shared/words.ts';
import { readNodes } from '../../../shared/workloads/health/nodes.ts';
import { recheckGate } from './gate.ts';
import { findUnhealthy, hasHadTimeToRecover } from './health.ts';
import { poolsWithOldNodes } from './nodes.ts';
import { isClusterUpdate } from './operations.ts';
import { rotations } from './records.ts';
import { completedRotations } from './report.ts';
import { freshRecord, isDnsName, stageOf } from './stage.ts';
import { eventOf } from './start.ts';
import type { Result, RotationOutcome, RotationStep } from './state.ts';
import { closedWindow, waitOnRotation } from './waits.ts';

export async function complete(step: RotationStep): Promise<RotationOutcome> {
  const { state, cluster, run } = step;
  // Any update of the cluster looks like a completion. So one that GKE did not name may be somebody else's.
  const wasNamed = run.pendingWrite?.operation !== undefined && !run.pendingWrite.isGuess;
  try {
    const interruption = await step.gkeWrite<RotationOutcome>({
      kind: 'disruptive',
      description: 'completing the rotation',
      change: {
        what: 'rotation',
        before: { stage: 'under way', ...state.before },
        after: { stage: 'completed', ...state.after },
      },
      async check() {
        const notReady = await checkReadiness(step);
        if (notReady) await releaseSlots(step);
        return notReady;
      },
      beforeSend() {
        state.isCompleting = true;
      },
      async onAnswered({ wasAccepted }) {
        state.isCompleting = wasAccepted;
        if (!wasAccepted) await releaseSlots(step);
      },
      send: (gke) => gke.completeRotation(cluster),
      matches: isClusterUpdate,
      isApplied: () => hasCompleted(step),
      onFailed(error, isApplied) {
        if (isApplied) return undefined;
        if (wasNamed)
          return completionFailed(`GKE could not complete the rotation: ${sentence(error)}`, error);
        state.isCompleting = false;
        return next('complete');
      },
      onNoEffect: () =>
        completionFailed('GKE says that the rotation is complete, but the CA is still the old one.'),
    });
    return interruption ?? next('confirm');
  } catch (error) {
    if (!isKind(error, 'terminal')) throw error;
    return afterRefusal(step, error.message);
  }
}

async function hasCompleted({ gke, cluster, state }: RotationStep): Promise<boolean> {
  return stageOf(await gke.cluster(cluster), state.before) === 'completed';
}

/** The gate and the window can take days, so all that the earlier steps found is checked again. */
async function checkReadiness(step: RotationStep): Promise<RotationOutcome | undefined> {
  const window = closedWindow(step);
  if (window) return waitOnRotation(step, 'window', `Completion waits for ${window}.`);
  if (poolsWithOldNodes(step.state, await readNodes(step.kube)).length > 0) return next('awaitNodes');
  if ((await findUnhealthy(step)).length > 0) return next('checkHealth');
  return recheckGate(step);
}

function completionFailed(reason: string, error = reason): RotationOutcome {
  return fail<Result>(reason, { result: { outcome: 'completion-failed', error } });
}

async function afterRefusal(step: RotationStep, message: string): Promise<RotationOutcome> {
  const { state, cluster, now } = step;
  const [, pool] = /Node pool "([^"]+)" requires recreation/.exec(message) ?? [];
  if (pool) {
    const earlierTimes = state.completionRefusal?.pool === pool ? state.completionRefusal.times : 0;
    state.completionRefusal = { pool, at: now, times: earlierTimes + 1 };
    state.recreated = state.recreated.filter((name) => name !== pool);
    return next('awaitNodes');
  }
  if (await hasCompleted(step)) return next('confirm');
  // With one CA in the bundle, the address was the only evidence of a rotation, and GKE now says that there is none.
  if (authoritiesOf(cluster).length < 2 && /not have .*rotation/i.test(message)) {
    state.suspectedAt = state.startedAt;
    state.startedAt = undefined;
  }
  return completionFailed(sentence(message), message);
}

export async function confirm(step: RotationStep): Promise<RotationOutcome> {
  const { cluster, state, triggerData } = step;
  await releaseSlots(step);
  await step.resolveAlert('deadline', `The rotation of ${cluster.id} is complete.`);
  await recordCompletion(step);

  // A run that adopted the rotation may never have seen the old address.
  const expectsNewAddress = !isDnsName(cluster.endpoint) && !triggerData?.adopt;
  if (expectsNewAddress && cluster.endpoint === state.before.endpoint)
    return fail<Result>('The CA has changed, but the address has not.', {
      result: { outcome: 'address-unchanged' },
    });
  await announceCompletion(step);
  return next('verifyHealth');
}

export async function announceCompletion(step: RotationStep): Promise<void> {
  const { cluster, state } = step;
  await step.notify('completed', `The rotation of ${cluster.id} is complete. ${describeRotated(step)}`, {
    urgency: state.isCompleting ? 'info' : 'warning',
    subject: 'rotation',
    event: eventOf(step, 'rotation.completed'),
  });
  await completedRotations.add(step);
}

export async function recordCompletion(step: RotationStep): Promise<void> {
  const { cluster, records, now } = step;
  const { enforced } = (await records.get(rotations, `${cluster.id}/`)) ?? {};
  const record = freshRecord(cluster, now);
  records.put(
    rotations,
    `${cluster.id}/`,
    record && { ...record, endpoint: addressAtCompletion(step), enforced },
  );
}

/**
 * Somebody can start the next rotation before the run sees its own complete. The cluster then shows that one's
 * address, which may be the only sign of it. So the record gets the address that the run completed the rotation to.
 */
function addressAtCompletion({ state, cluster }: RotationStep): string {
  return state.isCompleting && state.after ? state.after.endpoint : cluster.endpoint;
}

/** The workloads are checked once more, because the old credentials have only now stopped working. */
export async function verifyHealth(step: RotationStep): Promise<RotationOutcome> {
  const unhealthy = await findUnhealthy(step);
  const asleep = await step.sleepingPools();
  const result: Result = {
    outcome: 'rotated',
    completedBy: step.state.isCompleting ? 'steward' : 'other',
    endpoint: step.cluster.endpoint,
    caExpiresAt: caExpiry(step),
    unhealthy,
  };
  const sentences = [describeRotated(step)];
  if (asleep.length > 0) {
    result.uncheckedPools = asleep;
    sentences.push(`Pool ${list(asleep)} is asleep, so its workloads could not be checked.`);
  }
  if (unhealthy.length === 0) return done(sentences.join(' '), { result });
  const problem = `These were healthy before the rotation and are not now: ${list(unhealthy)}.`;
  if (hasHadTimeToRecover(step)) return fail([...sentences, problem].join(' '), { result });
  return wait(problem, { id: 'health', everyMs: MINUTE });
}

function caExpiry({ cluster }: RotationStep): string {
  return iso(authoritiesOf(cluster)[0]?.expiresAt ?? 0);
}

function describeRotated(step: RotationStep): string {
  const text = `The control plane has a new address and a new CA, which expires on ${caExpiry(step).slice(0, 10)}.`;
  return step.state.isCompleting ? text : `${text} GKE or a person completed it, not this run.`;
}

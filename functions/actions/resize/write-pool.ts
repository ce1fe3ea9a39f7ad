// What a write of a pool's size and a write of its autoscaling have in common.
import { isKind } from '../../../shared/clients/errors.ts';
import type { Operation, Pool } from '../../../shared/clients/gke-model.ts';
import { releaseSlots } from '../../../shared/engine/gates.ts';
import { fail, next, replan, wait, type Interruption } from '../../../shared/engine/outcome.ts';
import type { GkeWrite, WriteKind } from '../../../shared/engine/step.ts';
import { MINUTE } from '../../../shared/time/duration.ts';
import { sentence } from '../../../shared/words.ts';
import { liftCordons } from './cordons.ts';
import { isAsleep, sameState } from './desired-state.ts';
import { growsAnyZone } from './planned-change.ts';
import { editPool, readPool, type PoolRecord } from './records.ts';
import { recordAnswer, recordSent, type Setting } from './saved-state.ts';
import { dueNow } from './schedule.ts';
import type { ResizeOutcome, ResizeStep, Result, State } from './state.ts';
import { terraformOwnsSize } from './terraform.ts';
import { addsCapacity, BOOT_PATIENCE_MS } from './urgency.ts';

const RETRY_MS = 5 * MINUTE;

export interface WriteAnswer {
  sentAt: number;
  wasAccepted: boolean;
  /** The operation that GKE named in its answer. There is none if that answer was lost. */
  operation: string | undefined;
}

interface PoolWrite<Value> extends Pick<
  GkeWrite<never>,
  'description' | 'change' | 'send' | 'matches' | 'isApplied'
> {
  setting: Setting<Value>;
  value: Value;
  isDisruptive: boolean;
  /** Whether what the plan saw of the pool still holds. */
  isAsPlanned: () => Promise<boolean>;
  /** Further changes to the pool's record: one that is saved before the write, and one with GKE's answer. */
  onSending?: (record: PoolRecord) => void;
  onAnswer?: (record: PoolRecord, answer: WriteAnswer) => void;
}

/** Returns nothing once the write is applied. */
export async function writeToPool<Value>(
  step: ResizeStep,
  pool: Pool,
  { setting, value, isDisruptive, isAsPlanned, onSending, onAnswer, ...write }: PoolWrite<Value>,
): Promise<ResizeOutcome | undefined> {
  const { state, run } = step;
  if (state.retryAt) return step.now < state.retryAt ? awaitRetry(run.reason, state.retryAt) : replan();

  const isRequestedSize = state.desired === undefined;
  let operation: Operation | undefined;
  const gkeWrite: GkeWrite<ResizeOutcome> = {
    ...write,
    kind: kindOf(step, isDisruptive),
    async check() {
      const isCurrent = (await isStillDue(step, pool)) && (await isAsPlanned());
      return isCurrent ? undefined : planAgain(step);
    },
    onBlocked: (blocker) => whenBlocked(step, blocker),
    beforeSend: () =>
      editPool(step, (record) => {
        onSending?.(record);
        recordSent(record, setting, { value, sentAt: step.now, isOwners: isRequestedSize });
      }),
    async send(gke) {
      operation = await write.send(gke);
      return operation;
    },
    onAnswered: ({ sentAt, wasAccepted }) =>
      editPool(step, (record) => {
        recordAnswer(record, setting, { value, sentAt, isStewards: wasAccepted && !isRequestedSize });
        onAnswer?.(record, { sentAt, wasAccepted, operation: operation?.name });
      }),
    onFailed: (error, isApplied) => whenFailed(step, write.description, error, isApplied),
  };
  if (addsCapacity(run)) {
    gkeWrite.patienceMs = BOOT_PATIENCE_MS;
    gkeWrite.onNoEffect = async () => {
      if (!(await isAsPlanned())) return replan();
      return retryLater(step, `GKE finished ${write.description}, and the pool does not show it.`);
    };
  }

  try {
    return await step.gkeWrite(gkeWrite);
  } catch (error) {
    if (isKind(error, 'quota') && addsCapacity(run)) return retryLater(step, sentence(error.message));
    throw error;
  }
}

/** Only a disruptive write is held back by a pause, a freeze or the concurrency limits. A wake-up has none. */
function kindOf({ state }: ResizeStep, isDisruptive: boolean): WriteKind {
  if (isDisruptive) return 'disruptive';
  return state.isUndo ? 'undo' : 'harmless';
}

/** The schedule, the policy and the cluster's labels can all change while a run waits. */
async function isStillDue(step: ResizeStep, pool: Pool): Promise<boolean> {
  const { policy, cluster, run, state, triggerData } = step;
  if (state.isUndo) return true;
  // A wake-up is never refused. Where Terraform now owns the size, its new plan leaves out the peak.
  if (run.action === 'wake') return !terraformOwnsSize(policy, cluster, pool);
  // The preconditions refuse any other run for Terraform's sake.
  if (!triggerData?.desired || terraformOwnsSize(policy, cluster, pool)) return true;
  const record = await readPool(step.records, cluster.id, pool.name);
  return sameState(dueNow(step, pool, record).desired, triggerData.desired);
}

/** A run that has to wait, perhaps for days, keeps neither its cordons nor its concurrency slots meanwhile. */
export async function whenBlocked(step: ResizeStep, blocker: Interruption): Promise<Interruption> {
  if (blocker.kind !== 'wait') return blocker;
  await releaseSlots(step);
  return step.state.nodesToDrain.length > 0 ? planAgain(step) : blocker;
}

/** A new plan may choose other nodes, or none. */
export async function planAgain(step: ResizeStep): Promise<Interruption> {
  if (step.state.mayHaveCordoned) await liftCordons(step);
  return replan();
}

/** After a stock-out the instance groups can keep their new size, and go on trying to reach it. */
async function whenFailed(
  step: ResizeStep,
  description: string,
  error: string,
  isApplied: boolean,
): Promise<ResizeOutcome | undefined> {
  const reason = `GKE could not finish ${description}: ${sentence(error)}`;
  if (!addsCapacity(step.run) && !fillsShortZone(step.state)) {
    const result: Result = { outcome: 'operation-failed', error };
    return fail(isApplied ? `${reason} Its instance groups go on trying.` : reason, { result });
  }
  if (!isApplied) return retryLater(step, reason);
  await notifyShortOfNodes(step, reason);
  return undefined;
}

/** Evening out a pool shrinks one zone and grows another. Left half done, it has fewer nodes than the pool's own. */
function fillsShortZone(state: State): boolean {
  return state.desired !== undefined && !isAsleep(state.desired) && growsAnyZone(state);
}

export async function retryLater(step: ResizeStep, reason: string): Promise<ResizeOutcome> {
  await notifyShortOfNodes(step, reason);
  // The autoscaler asks for one node at a time, and in any zone, so it may get what a resize could not.
  if (step.state.remainingSteps.includes('setAutoscaling')) {
    step.state.growthFailure = reason;
    step.state.remainingSteps = ['setSize'];
    return next('setAutoscaling');
  }
  step.state.retryAt = step.now + RETRY_MS;
  return awaitRetry(reason, step.state.retryAt);
}

function awaitRetry(reason: string, until: number): ResizeOutcome {
  return wait(reason, { id: 'retry', until });
}

function notifyShortOfNodes({ run, cluster, raiseAlert }: ResizeStep, reason: string): Promise<void> {
  const text = `Pool ${run.target.pool ?? ''} of ${cluster.id} is short of nodes, and steward keeps trying. ${reason}`;
  return raiseAlert('overdue', text);
}

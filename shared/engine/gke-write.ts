// A GKE write starts an operation that can take hours, and GKE has no request IDs. So the write is saved as
// pending before it is sent, and every later turn of the step first looks for what became of it.
import { hadNoEffect } from '../clients/errors.ts';
import type { Operation } from '../clients/gke-model.ts';
import { sentence } from '../words.ts';
import { updateAuditEntry } from './audit.ts';
import { awaitOperation, findOperation } from './operations.ts';
import { fail, type Interruption, type Outcome, type Wait } from './outcome.ts';
import { awaitQuota } from './quota.ts';
import { stepOf, type PendingWrite, type Run } from './run.ts';
import type { GkeWrite, Planning } from './step.ts';
import { findBlocker, prepare, sendOnce, type Writer } from './write.ts';

const MOST_WASTED_ATTEMPTS = 5;
/** Stands for the step's name in a write that `finalize` makes. */
const FINALIZE = '(finalize)';
const SEND_AGAIN = Symbol('send again');

/** Nothing means that the write is applied. */
type Progress<Own> = Interruption | Own | undefined;

export async function writeToGke<Own extends Outcome>(
  writer: Writer,
  write: GkeWrite<Own>,
): Promise<Progress<Own>> {
  const { run } = writer.step;
  const unfinished = await awaitInterruptedWrite(writer.step);
  if (unfinished) return unfinished;
  const pending = run.pendingWrite?.step === writingStep(run) ? run.pendingWrite : undefined;
  if (pending) {
    const progress = await follow(writer, write, pending);
    if (progress !== SEND_AGAIN) return progress;
  } else if (await write.isApplied(undefined)) return undefined;

  const blocker = await findBlocker(writer, write);
  if (blocker) return blocker;
  const queued = write.kind === 'emergency' ? undefined : await awaitQuota(writer.step);
  return queued ?? send(writer, write, pending);
}

function writingStep(run: Run): string {
  return run.phase.kind === 'finalizing' ? FINALIZE : (stepOf(run) ?? '');
}

/** A run can be stopped in the middle of a write. Until that has ended, nobody can tell what there is to undo. */
async function awaitInterruptedWrite(step: Planning): Promise<Wait | undefined> {
  const { phase, pendingWrite } = step.run;
  if (phase.kind !== 'finalizing' || !pendingWrite || pendingWrite.step === FINALIZE) return undefined;
  const operation = await findOperation(step, pendingWrite, () => true);
  const description = "finishing the run's last change";
  return awaitOperation(operation, { description }, step.now - pendingWrite.sentAt);
}

async function send<Own extends Outcome>(
  writer: Writer,
  write: GkeWrite<Own>,
  earlier: PendingWrite | undefined,
): Promise<Progress<Own>> {
  const { services, step } = writer;
  const { run, now: sentAt } = step;
  const audit = await prepare(writer, write);
  const wasEarlierAnswered = earlier?.operation !== undefined && !earlier.isGuess;
  const wastedAttempts = (earlier?.wastedAttempts ?? 0) + (wasEarlierAnswered ? 1 : 0);
  const pending: PendingWrite = { step: writingStep(run), sentAt, wastedAttempts, audit };
  run.pendingWrite = pending;

  let operation: Operation | undefined;
  try {
    const logged = { description: `GKE is ${write.description}.` };
    operation = await sendOnce(writer, logged, audit, () => write.send(services.gke));
  } catch (error) {
    if (!hadNoEffect(error)) throw error;
    // An earlier attempt whose answer was lost can still arrive, so it stays pending. A guess is no answer.
    run.pendingWrite = wasEarlierAnswered ? undefined : earlier;
    await write.onAnswered?.({ sentAt, wasAccepted: false });
    throw error;
  }

  await write.onAnswered?.({ sentAt, wasAccepted: true });
  if (!operation) return finish(writer, pending, 'accepted');
  pending.operation = operation.name;
  await updateAuditEntry(step, audit, { outcome: 'accepted', operation: operation.name });
  if (!write.onStarted) return awaitOperation({ ...operation, done: false }, write);
  await write.onStarted(operation);
  return finish(writer, pending, 'accepted');
}

/** Finds out what became of a write that may have been sent. */
async function follow<Own extends Outcome>(
  writer: Writer,
  write: GkeWrite<Own>,
  pending: PendingWrite,
): Promise<Progress<Own> | typeof SEND_AGAIN> {
  const { step } = writer;
  const wasNamed = pending.operation !== undefined && !pending.isGuess;
  const operation = await findOperation(step, pending, write.matches);
  if (operation && write.onStarted) {
    await write.onStarted(operation);
    return finish(writer, pending, 'accepted');
  }
  const running = awaitOperation(operation, write, step.now - pending.sentAt);
  if (running) return running;

  const isApplied = await write.isApplied(operation);
  // An operation that only looks like ours, and had no effect, can be somebody else's. That holds if it failed, too.
  const hasArrived = operation !== undefined && isApplied;
  if (hasArrived && !wasNamed) await write.onAnswered?.({ sentAt: pending.sentAt, wasAccepted: true });
  if (operation?.error) {
    await finish(writer, pending, 'failed', operation.error);
    if (write.onFailed) return write.onFailed(operation.error, isApplied);
    return fail(`GKE could not finish ${write.description}: ${sentence(operation.error)}`);
  }
  if (isApplied) return finish(writer, pending, 'applied');
  if (operation) return afterNoEffect(writer, write, pending, wasNamed);
  if (!write.onUnanswered) return SEND_AGAIN;
  return (await write.onUnanswered(pending.sentAt)) ?? finish(writer, pending, 'sent');
}

async function afterNoEffect<Own extends Outcome>(
  writer: Writer,
  write: GkeWrite<Own>,
  pending: PendingWrite,
  wasNamed: boolean,
): Promise<Progress<Own> | typeof SEND_AGAIN> {
  // An operation that GKE did not name may be somebody else's, so it does not show that the write was undone.
  if (!wasNamed) return SEND_AGAIN;
  const error = 'The operation ended without its effect.';
  await updateAuditEntry(writer.step, pending.audit, { outcome: 'failed', error });
  if (write.onNoEffect) {
    writer.step.run.pendingWrite = undefined;
    return write.onNoEffect();
  }
  if ((pending.wastedAttempts ?? 0) + 1 < MOST_WASTED_ATTEMPTS) return SEND_AGAIN;
  writer.step.run.pendingWrite = undefined;
  return fail(
    `GKE finished ${write.description} ${MOST_WASTED_ATTEMPTS} times, and something else keeps undoing it.`,
  );
}

async function finish(
  { step }: Writer,
  { audit, operation }: PendingWrite,
  outcome: 'sent' | 'accepted' | 'applied' | 'failed',
  error?: string,
): Promise<undefined> {
  step.run.pendingWrite = undefined;
  await updateAuditEntry(step, audit, { outcome, operation, error });
  return undefined;
}

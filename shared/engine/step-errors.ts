import { CallError, isKind, isTransient } from '../clients/errors.ts';
import { explainDowntime } from '../clients/gke-downtime.ts';
import { parseClusterName } from '../clients/names.ts';
import { MEMORY_RETRY_MS, MemoryInUse } from '../memory-budget.ts';
import type { Services } from '../services.ts';
import { StoreError } from '../store/store.ts';
import { HOUR, MINUTE, SECOND } from '../time/duration.ts';
import { messageOf, sentence } from '../words.ts';
import { fail, wait, type Outcome, type Wait } from './outcome.ts';
import { logFields } from './run-messages.ts';
import type { Ending, Run } from './run.ts';

const MOST_ERRORS_IN_A_ROW = 5;
/** Putting things back must not keep the next run waiting for ever, since that one may return capacity. */
const LONGEST_FINALIZE_MS = 15 * MINUTE;
const FINALIZE_WAIT = 'finalize';
const MEMORY_PATIENCE_MS = 30 * MINUTE;

/** For a callback that finds GKE at work, and cannot return a wait. The run waits as it does when GKE refuses a call. */
export class StillBusy extends CallError {
  readonly restartsWait: boolean;

  constructor({ reason, restarts = false }: Wait) {
    super('busy', reason);
    this.restartsWait = restarts;
  }
}

/** A control plane that GKE has taken down for an operation is waited for as that operation would be. */
export async function awaitControlPlane(
  services: Services,
  run: Run,
  error: unknown,
): Promise<Wait | undefined> {
  const { cluster } = run.target;
  if (!cluster || run.phase.kind === 'finalizing') return undefined;
  const downtime = await explainDowntime(services.gke, parseClusterName(cluster), error, services.now());
  if (!downtime) return undefined;
  run.errors = undefined;
  return wait(downtime, { id: 'busy', patienceMs: 4 * HOUR });
}

/** Turns an error that a step threw into an outcome, by its kind. */
export function outcomeOfError(services: Services, run: Run, error: unknown): Outcome {
  // That says nothing about the run, and nothing could be saved anyway.
  if (error instanceof StoreError) throw error;
  if (error instanceof MemoryInUse) return awaitMemory(run, error.message, services.now());
  const reason = sentence(messageOf(error));
  const isExpected = error instanceof CallError;
  services.log(isExpected ? 'INFO' : 'ERROR', 'Step did not finish', { ...logFields(run), error });
  const errors = isExpected ? 0 : (run.errors ?? 0) + 1;
  run.errors = errors;

  if (run.phase.kind === 'finalizing') return afterFailedFinalize(services, run, run.phase.ending, error);
  const restarts = error instanceof StillBusy && error.restartsWait;
  if (isKind(error, 'busy')) return wait(reason, { id: 'busy', patienceMs: 4 * HOUR, restarts });
  if (isTransient(error)) return wait(reason, { id: 'error', everyMs: 15 * SECOND, patienceMs: 30 * MINUTE });
  if (!isExpected && errors < MOST_ERRORS_IN_A_ROW)
    return wait(`Unexpected error: ${reason}`, { id: 'error' });
  if (run.phase.progress?.keepsTrying)
    return wait(reason, { id: 'error', everyMs: 5 * MINUTE, patienceMs: 0 });
  return fail(reason);
}

/** It asks again at a steady pace, to keep its place in the queue. Only an unbroken wait counts toward the deadline. */
function awaitMemory(run: Run, reason: string, now: number): Wait {
  const earlierDeadline = run.reason === reason ? run.waiting?.deadline : undefined;
  const deadline = earlierDeadline ?? now + MEMORY_PATIENCE_MS;
  return wait(reason, { id: 'memory', until: now + MEMORY_RETRY_MS, deadline });
}

function afterFailedFinalize(services: Services, run: Run, ending: Ending, error: unknown): Outcome {
  const reason = sentence(messageOf(error));
  const since = run.waiting?.clocks[FINALIZE_WAIT]?.since ?? services.now();
  const mayStillWork = !isKind(error, 'denied', 'terminal') && services.now() - since < LONGEST_FINALIZE_MS;
  if (mayStillWork) return wait(`Putting things back. ${reason}`, { id: FINALIZE_WAIT });
  const text = `${ending.reason} What it had changed could not be put back; its timeline lists that. ${reason}`;
  return { kind: 'end', ...ending, status: 'failed', reason: text };
}

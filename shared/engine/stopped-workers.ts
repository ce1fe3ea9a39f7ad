// A step that stops its worker during a write records no wait, so no deadline applies to it.
// Each attempt also saves a new lease, so the tick does not find the run abandoned. These attempts are counted instead.
import type { Services } from '../services.ts';
import type { Transaction } from '../store/transaction.ts';
import { MINUTE } from '../time/duration.ts';
import type { EngineAction } from './action.ts';
import type { Outcome } from './outcome.ts';
import { raiseRunAlert, resolveRunAlert } from './run-alerts.ts';
import { cancelCommand, runRevision } from './run-commands.ts';
import { describeRun } from './run-messages.ts';
import type { Run } from './run.ts';
import { LEASE_MS } from './write.ts';

const TOPIC = 'stopped workers';
/** A person is told once the leases of stopped workers have held a run up for this long. */
const PATIENCE_MS = 10 * MINUTE;

/** For a worker that takes over an expired lease. The count and the alert go with the step's next save. */
export async function countStoppedWorker(
  services: Services,
  action: EngineAction,
  records: Transaction,
  run: Run,
): Promise<void> {
  run.stoppedWorkers = (run.stoppedWorkers ?? 0) + 1;
  const patienceMs = Math.min(PATIENCE_MS, action.blockedPatienceMs?.(run) ?? Infinity);
  if (run.stoppedWorkers * LEASE_MS < patienceMs) return;
  const text = `${describeRun(run)} keeps trying, but its worker has stopped during a write ${run.stoppedWorkers} times in a row. Check the worker's log for a crash, a timeout or a lack of memory.`;
  const commands = [cancelCommand('stop it', run.id, runRevision(run))];
  await raiseRunAlert(services, records, run, TOPIC, text, { kind: 'overdue', commands });
}

/** Ends the count once a worker has lived through a write, or the step is over. A wait without a write shows neither. */
export async function resetStoppedWorkers(
  services: Services,
  records: Transaction,
  run: Run,
  outcome: Outcome,
  worker: string,
): Promise<void> {
  if (outcome.kind === 'wait' && run.lease?.holder !== worker) return;
  run.stoppedWorkers = undefined;
  await resolveRunAlert(services, records, run, TOPIC, `${describeRun(run)} no longer stops its worker.`);
}

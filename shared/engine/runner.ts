import { randomUUID } from 'node:crypto';
import { unlessMissing } from '../clients/errors.ts';
import { parseClusterName } from '../clients/names.ts';
import type { Context } from '../context.ts';
import { withMemoryOrStop } from '../memory-budget.ts';
import { groupsOf } from '../policy/select.ts';
import { mayAct } from '../recovery/continuity.ts';
import { Conflict, TooLarge } from '../store/store.ts';
import { transact, Transaction } from '../store/transaction.ts';
import { tryToWake } from '../task.ts';
import { SECOND } from '../time/duration.ts';
import { findAction, migrateRun, type EngineAction, type Postscript } from './action.ts';
import { stopChildren } from './children.ts';
import { whyWithdrawn } from './coverage.ts';
import { makeStep } from './make-step.ts';
import { cancel, fail, type Interruption, type Outcome } from './outcome.ts';
import { planRun } from './plan-run.ts';
import { recordOutcome } from './record-outcome.ts';
import { awaitControlPlane, outcomeOfError } from './step-errors.ts';
import { hasEnded, type Ending, type Run } from './run.ts';
import { runs } from './runs.ts';
import { requestStop } from './steer.ts';
import { countStoppedWorker, resetStoppedWorkers } from './stopped-workers.ts';

/** A task can arrive a little early by our clock. */
const EARLY_TASK_MS = SECOND;
/** After this many, the run goes on in another task, so that no one task runs out of time. */
const MOST_STEPS = 20;

/** Takes a run as far as it can go without waiting. Calling it early, twice or at once is harmless. */
export async function advance(context: Context, id: string): Promise<void> {
  const worker = randomUUID();
  for (let steps = 0; steps < MOST_STEPS; steps++) {
    const records = new Transaction(context.store);
    const run = await records.get(runs, id);
    if (!run || !isDue(run, worker, context.now())) return;
    if (!(await mayAct(context))) return;
    try {
      const outcome = await withMemoryOrStop(context, `run ${id}`, (metered) =>
        tryStep(metered, records, run, worker),
      );
      await resetStoppedWorkers(context, records, run, outcome, worker);
      const goesOn = await recordOutcome(context, records, run, outcome);
      await records.commit();
      if (!goesOn) return;
    } catch (error) {
      // A conflict means that another worker, a cancellation or a shared record got in between. So look again.
      if (error instanceof TooLarge) await giveUp(context, id, error.message);
      else if (!(error instanceof Conflict)) throw error;
    }
  }
  await tryToWake(context, { kind: 'run', id }, context.now() + SECOND);
}

function isDue(run: Run, worker: string, now: number): boolean {
  if (hasEnded(run)) return false;
  if (run.lease) return run.lease.holder === worker || run.lease.until <= now;
  // A child that ends wakes its parent without touching the parent's record.
  if (run.waiting?.on === 'children') return true;
  if (run.waiting?.on === 'approval' && run.ownedChildren.length > 0) return true;
  return (run.wakeAt ?? 0) <= now + EARLY_TASK_MS;
}

async function tryStep(context: Context, records: Transaction, run: Run, worker: string): Promise<Outcome> {
  try {
    const action = findAction(context.actions, run.action);
    migrateRun(action, run);
    if (run.lease && run.lease.holder !== worker) await countStoppedWorker(context, action, records, run);
    const outcome = await takeStep(context, action, records, run, worker);
    run.errors = undefined;
    return outcome;
  } catch (error) {
    return (await awaitControlPlane(context, run, error)) ?? outcomeOfError(context, run, error);
  }
}

async function takeStep(
  context: Context,
  action: EngineAction,
  records: Transaction,
  run: Run,
  worker: string,
): Promise<Outcome> {
  const { phase, target } = run;
  const ending = phase.kind === 'finalizing' ? phase.ending : undefined;
  if (ending) {
    const waiting = await stopChildren(context, { run, records });
    if (waiting) return waiting;
    if (!action.finalize) return { kind: 'end', ...ending };
  }

  // Every step reads the policy and the cluster afresh.
  const policy = await context.policy();
  let cluster;
  if (target.kind !== 'fleet') {
    cluster = await unlessMissing(context.gke.cluster(parseClusterName(target.cluster)));
    if (!cluster)
      return ending ? { kind: 'end', ...ending } : fail(`Cluster ${target.cluster} no longer exists.`);
    const groups = groupsOf(policy, cluster);
    if (groups.length > 0) run.groups = groups;
  }
  const step = makeStep(context, { action, run, records, policy, cluster, worker });

  if (ending) return afterFinalize(ending, await action.finalize?.(step, ending));
  if (phase.kind !== 'executing') return planRun(context, action, step);
  const withdrawal = whyWithdrawn(step);
  if (withdrawal) return { ...cancel(withdrawal), isWithdrawn: true };
  const work = action.steps[phase.step];
  if (!work) throw new Error(`Action ${run.action} has no step named ${phase.step}.`);
  return work(step);
}

function afterFinalize(ending: Ending, returned: Postscript | string | Interruption | undefined): Outcome {
  if (!returned) return { kind: 'end', ...ending };
  if (typeof returned === 'string') return withAdvice(ending, { text: returned });
  if (!('kind' in returned)) return withAdvice(ending, returned);
  if (returned.kind === 'wait') return returned;
  if (returned.kind === 'replan') throw new Error('A run that is ending cannot plan again.');
  const text = `What it had changed could not be put back. ${returned.reason}`;
  return withAdvice({ ...ending, status: 'failed' }, { text, commands: returned.commands });
}

function withAdvice(ending: Ending, { text, commands: added, result = ending.result }: Postscript): Outcome {
  if (!text) return { kind: 'end', ...ending, result };
  const commands = added ? [...(ending.commands ?? []), ...added] : ending.commands;
  return { kind: 'end', ...ending, reason: `${ending.reason} ${text}`, commands, result };
}

/** For a run whose record has outgrown the store. It goes back to its last saved state, and ends from there. */
function giveUp(context: Context, id: string, reason: string): Promise<void> {
  return transact(context.store, async (records) => {
    const saved = await records.get(runs, id);
    if (saved) requestStop(context, records, saved, { status: 'failed', reason });
  });
}

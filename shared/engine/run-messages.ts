// How a run shows in logs, messages and events.
import { presentCommand, withCommands } from '../commands.ts';
import type { Services } from '../services.ts';
import { emit } from '../notify/events.ts';
import { notify, type NotifyOptions } from '../notify/messages.ts';
import { LOCAL, PUBSUB } from '../policy/access.ts';
import type { Transaction } from '../store/transaction.ts';
import { reasonCodesOf, statusOf, stepOf, type Run } from './run.ts';

export function logFields(run: Run) {
  const { id, action, target } = run;
  return { run: id, action, cluster: target.cluster, pool: target.pool, step: stepOf(run) };
}

export function describeRun({ action, target }: Run): string {
  const pool = target.pool ? `pool ${target.pool} of ` : '';
  return `The ${action} run for ${pool}${target.cluster ?? 'the fleet'}`;
}

/** For whoever is asked to approve it: a sentence with a space before it, or nothing. */
export function askedBy({ cause: { by, rule } }: Run): string {
  if (by === PUBSUB) return ' A Pub/Sub command asked for it.';
  if (by && by !== LOCAL) return ` ${by} asked for it.`;
  return rule ? ` It follows from rule ${rule}.` : '';
}

function eventData(run: Run) {
  const { id, action, target, groups, dryRun, reason, commands, result, cause, grants } = run;
  const { trigger, rule, by } = cause;
  return {
    run: id,
    action,
    cluster: target.cluster,
    pool: target.pool,
    groups,
    dryRun,
    status: statusOf(run),
    result,
    reason: withCommands(reason, commands),
    reasonCodes: reasonCodesOf(run),
    commands: commands?.map(presentCommand),
    trigger,
    rule,
    by,
    approvedBy: grants?.map((grant) => grant.by),
  };
}

export function emitAbout(services: Services, records: Transaction, run: Run, type: string): void {
  emit(services, records, [run.id], { type, ...eventData(run) });
}

/** Tells a person, once per run and key. Returns whether it was news. */
export function notifyAboutRun(
  services: Services,
  records: Transaction,
  run: Run,
  key: string,
  text: string,
  { urgency = 'warning', ...options }: NotifyOptions = {},
): Promise<boolean> {
  const { id, groups } = run;
  const { cluster } = run.target;
  return notify(
    services,
    records,
    [id, key],
    { ...options, text, urgency, cluster, groups, run: id },
    eventData(run),
  );
}

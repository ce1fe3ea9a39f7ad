import type { Context } from '../context.ts';
import type { Transaction } from '../store/transaction.ts';
import { HOUR, MINUTE } from '../time/duration.ts';
import { iso } from '../time/instant.ts';
import { clip, sentence } from '../words.ts';
import { describeQuestion } from './approval.ts';
import type { Wait } from './outcome.ts';
import {
  approvalAlert,
  mergeRunAlert,
  openTopicsOf,
  raiseRunAlert,
  resolveRunAlert,
  runAlertName,
} from './run-alerts.ts';
import { describeRun, notifyAboutRun } from './run-messages.ts';
import { approveCommand, cancelCommand, runRevision } from './run-commands.ts';
import { LONGEST_REASON, stepOf, type Run, type Waiting } from './run.ts';
import { saveAndWake } from './start.ts';
import { note } from './timeline.ts';

const SLOWEST_POLL_MS = 5 * MINUTE;
/** Even a wait with a known end is looked at this often, since the policy may have changed. */
const RECHECK_MS = 15 * MINUTE;
/** The waits in which something else holds a run up. */
const BLOCKED = ['lock', 'busy', 'error'];

/** Puts a run to sleep until its next look, and tells a person if the wait has passed its deadline. */
export async function recordWait(
  context: Context,
  records: Transaction,
  run: Run,
  wait: Wait,
): Promise<void> {
  const now = context.now();
  const { id, code, until, commands, on = 'time' } = wait;
  const reason = clip(wait.reason, LONGEST_REASON);
  if (reason !== run.reason) note(run, now, reason, commands);
  run.reason = reason;
  run.commands = commands;

  const clocks = runningClocks(run.waiting, now);
  const since = wait.restarts ? now : (clocks[id]?.since ?? startOfFormat1Wait(run.waiting) ?? now);
  const wakeAt =
    until === undefined ? now + pollInterval(wait, now - since) : Math.min(until, now + RECHECK_MS);
  const deadline =
    wait.deadline ?? (until === undefined ? since + patienceOf(context, run, wait) : until + HOUR);
  // A wait with a known end does not use up the patience of the wait after it.
  const countedFrom = until === undefined ? since : wakeAt;
  run.waiting = {
    since: countedFrom,
    deadline,
    on,
    code,
    clocks: { ...clocks, [id]: { since: countedFrom, lastAt: now } },
  };

  const isOverdue = now >= deadline;
  if (isOverdue) await reportOverdue(context, records, run, wait, since);
  const stillWaiting = Object.keys(run.waiting.clocks).filter((each) => each !== id || isOverdue);
  await resolveOverdue(context, records, run, stillWaiting);
  saveAndWake(context, records, run, Math.round(wakeAt));
}

/** A wait that has not come up for a while is over. If it comes again, its time starts afresh. */
function runningClocks(waiting: Waiting | undefined, now: number): Waiting['clocks'] {
  const clocks = Object.entries(waiting?.clocks ?? {});
  const lastLookAt = Math.max(...clocks.map(([, { lastAt }]) => lastAt));
  return Object.fromEntries(
    clocks.filter(([, { lastAt }]) => lastAt === lastLookAt || now - lastAt <= RECHECK_MS),
  );
}

/** A run in format 1 had one clock for all of its waits. */
function startOfFormat1Wait(waiting: Waiting | undefined): number | undefined {
  return waiting && Object.keys(waiting.clocks).length === 0 ? waiting.since : undefined;
}

function pollInterval({ everyMs }: Wait, waitedMs: number): number {
  return Math.max(everyMs, Math.min(waitedMs / 10, SLOWEST_POLL_MS));
}

function patienceOf({ actions }: Context, run: Run, { id, patienceMs }: Wait): number {
  const limit = actions.find(({ name }) => name === run.action)?.blockedPatienceMs?.(run);
  return limit !== undefined && BLOCKED.includes(id) ? Math.min(patienceMs, limit) : patienceMs;
}

const OVERDUE = 'overdue ';

function overdueTopic(run: Run, waitId: string): string {
  return `${OVERDUE}${stepOf(run) ?? run.phase.kind} ${waitId}`;
}

async function reportOverdue(context: Context, records: Transaction, run: Run, wait: Wait, since: number) {
  const approval = wait.on === 'approval' ? run.approval : undefined;
  const topic = overdueTopic(run, wait.id);
  const commands = [...(wait.commands ?? [])];
  if (approval) commands.push(approveCommand(run.id, approval.id));
  commands.push(cancelCommand('stop it', run.id, runRevision(run)));
  if (approval) {
    const text = `${describeRun(run)} has needed an approval since ${iso(approval.askedAt)}. ${describeQuestion(approval)}`;
    await notifyAboutRun(context, records, run, topic, text, { alert: approvalAlert(run), commands });
    return;
  }
  const waited = context.now() - since >= MINUTE ? ` has waited since ${iso(since)} and` : '';
  const text = `${describeRun(run)}${waited} keeps trying. ${sentence(run.reason)}`;
  const cause = likelyCause(run);
  if (cause)
    await notifyAboutRun(context, records, run, topic, text, { alert: runAlertName(run, cause), commands });
  else await raiseRunAlert(context, records, run, topic, text, { kind: 'overdue', commands });
}

/** The topic of an alert in which the run says itself what is wrong. Being overdue is then a part of that. */
function likelyCause(run: Run): string | undefined {
  return openTopicsOf(run).find((topic) => !topic.startsWith(OVERDUE));
}

/** Resolves the alerts of the overdue waits that are over. Those with the IDs in `stillWaiting` are not. */
export async function resolveOverdue(
  context: Context,
  records: Transaction,
  run: Run,
  stillWaiting: string[] = [],
): Promise<void> {
  const current = stillWaiting.map((id) => overdueTopic(run, id));
  const cause = likelyCause(run);
  for (const topic of openTopicsOf(run).filter((each) => each.startsWith(OVERDUE))) {
    if (cause) await mergeRunAlert(records, run, topic, cause);
    else if (!current.includes(topic))
      await resolveRunAlert(context, records, run, topic, `${describeRun(run)} is going on again.`);
  }
}

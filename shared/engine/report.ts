// Tells people and programs how a run has ended.
import { withCommands, type Advice } from '../commands.ts';
import type { Context } from '../context.ts';
import { digest } from '../digest.ts';
import { broadcast, wasNotified } from '../notify/messages.ts';
import { isCritical, openAlerts, resolveAlert } from '../notify/alerts.ts';
import type { Transaction } from '../store/transaction.ts';
import { sentence } from '../words.ts';
import { isLeftToParent } from './child-failures.ts';
import { failureAlertOf, liveAlertsOf, recordFailure, reportAnswer } from './run-alerts.ts';
import { runCommand } from './run-commands.ts';
import { describeRun, emitAbout, logFields, notifyAboutRun } from './run-messages.ts';
import { isOneOff, statusOf, wasStoppedByPerson, type Ending, type Run, type Status } from './run.ts';

const VERBS: Partial<Record<Status, string>> = {
  planned: 'was only planned',
  refused: 'was refused',
  cancelled: 'was cancelled',
};

export async function reportEnd(
  context: Context,
  records: Transaction,
  run: Run,
  ending: Ending,
): Promise<void> {
  if (run.approval) await reportAnswer(context, records, run);
  if (await isLeftToParent(context, records, run))
    await resolveAlerts(context, records, run, headlineOf(run));
  else if (isBadEnd(run)) await reportBadEnd(context, records, run);
  else await reportOrdinaryEnd(context, records, run, ending);
  emitAbout(context, records, run, 'run.ended');
  const fields = { ...logFields(run), status: statusOf(run), reason: withCommands(run.reason, run.commands) };
  records.afterCommit(() => context.log('INFO', 'Run ended', fields));
}

function headlineOf(run: Run, aside = ''): Advice {
  const status = statusOf(run);
  return { text: `${describeRun(run)}${aside} ${VERBS[status] ?? status}.` };
}

/** Resolves the run's own alerts, and the failures that its success makes good. Returns the channels that were told. */
function resolveAlerts(context: Context, records: Transaction, run: Run, advice: Advice): Promise<string[]> {
  const names = liveAlertsOf(run);
  if (statusOf(run) === 'succeeded' && !run.dryRun) {
    const action = context.actions.find(({ name }) => name === run.action);
    names.push(failureAlertOf(context.actions, run), ...(action?.resolves?.(run) ?? []));
  }
  return resolveAlert(context, records, names, { ...advice, cluster: run.target.cluster, run: run.id });
}

/** Whoever sent a request sees its refusal. Nobody is watching any other run. */
function isBadEnd(run: Run): boolean {
  const status = statusOf(run);
  const isUnattended = !isOneOff(run) || run.cause.rule !== undefined || run.cause.parent !== undefined;
  // Asking for a plan takes less trust than asking for a change, so it must not open an alert or reopen one.
  if (run.dryRun && run.cause.trigger === 'request') return false;
  return status === 'failed' || (status === 'refused' && isUnattended && !run.dryRun);
}

async function reportBadEnd(context: Context, records: Transaction, run: Run): Promise<void> {
  const text = `${headlineOf(run).text} ${sentence(run.reason)}`;
  const commands = [...(run.commands ?? []), runCommand('see its timeline', run.id)];
  const alert = failureAlertOf(context.actions, run);
  await notifyAboutRun(context, records, run, 'end', text, { commands, alert, kind: 'failure' });
  await recordFailure(context, records, run, alert, { text, commands });
}

/** The run's own record says how it ended, so this is not stored as a message. It only goes to channels. */
async function reportOrdinaryEnd(
  context: Context,
  records: Transaction,
  run: Run,
  ending: Ending,
): Promise<void> {
  const { id, target, groups, cause } = run;
  const action = context.actions.find(({ name }) => name === run.action);
  const headline = headlineOf(run, cause.rule ? `, under rule ${cause.rule},` : '');
  // An action can announce its own end, under the key "end".
  const isAnnounced = run.dryRun || (await wasNotified(records, [id, 'end']));
  const news = isAnnounced ? headline : { text: `${headline.text} ${run.reason}`, commands: run.commands };

  if (ending.status !== 'succeeded') await keepHarmListed(context, records, run, ending);
  const reached = await resolveAlerts(context, records, run, news);
  if (isAnnounced) return;
  const routine = isAlwaysRoutine(run) || (action?.isRoutine?.(run) ?? false);
  const notice = { ...news, cluster: target.cluster, run: id, id: digest(id, 'end'), at: context.now() };
  await broadcast(context, records, { ...notice, urgency: 'info' }, { groups, routine }, reached);
}

/** Stopping a run does not stop the harm that it was reporting. */
async function keepHarmListed(
  context: Context,
  records: Transaction,
  run: Run,
  ending: Ending,
): Promise<void> {
  const alerts = await Promise.all(liveAlertsOf(run).map((name) => records.get(openAlerts, name)));
  const open = alerts.filter((alert) => alert !== undefined);
  const trouble = wasStoppedByPerson(ending)
    ? open.find(({ details }) => details?.kind === 'trouble')
    : undefined;
  const alert = open.find(isCritical) ?? trouble;
  if (!alert) return;
  const text = `${headlineOf(run).text} It is not known whether this is over: ${alert.details?.text ?? run.reason}`;
  await recordFailure(context, records, run, failureAlertOf(context.actions, run), {
    text,
    commands: run.commands,
  });
}

/** The end of a run is routine news if the run changed nothing, or if a person asked for it directly. */
function isAlwaysRoutine({ phase, cause }: Run): boolean {
  const changedNothing = !phase.progress || phase.progress.purpose === 'watch';
  return changedNothing || (cause.trigger === 'request' && !cause.parent);
}

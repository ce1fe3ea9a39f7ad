// A child with `isReportedByParent` sends no message when it fails. That must not depend on what its parent does next.
// So it stays among the parent's `ownedChildren` until the parent has answered for it, and the rest are reported here.
import { concurrently } from '../concurrently.ts';
import type { Context } from '../context.ts';
import { digest } from '../digest.ts';
import type { Transaction } from '../store/transaction.ts';
import { clip, list, sentence } from '../words.ts';
import { runCommand } from './run-commands.ts';
import { describeRun, notifyAboutRun } from './run-messages.ts';
import { hasEnded, statusOf, type Run } from './run.ts';
import { runs } from './runs.ts';
import { note } from './timeline.ts';

const MOST_EXPLAINED = 3;
const READS_AT_ONCE = 16;

interface Parent {
  run: Run;
  records: Transaction;
}

function isReportedByParent({ actions }: Context, run: Run): boolean {
  return actions.find(({ name }) => name === run.action)?.isReportedByParent?.(run) ?? false;
}

/** Whether a run that has just ended says nothing itself. It leaves a failure only to a parent that is bound to report it. */
export async function isLeftToParent(context: Context, records: Transaction, run: Run): Promise<boolean> {
  if (!run.cause.parent || !isReportedByParent(context, run)) return false;
  if (statusOf(run) !== 'failed') return true;
  const parent = await records.peek(runs, run.cause.parent);
  if (!parent) return false;
  const isAboutToFail = parent.phase.kind === 'finalizing' && parent.phase.ending.status === 'failed';
  return isAboutToFail || parent.ownedChildren.includes(run.id);
}

/** Takes those of these children that have ended out of the parent's `ownedChildren`, and returns them. */
export async function forgetEnded({ run, records }: Parent, ids: readonly string[]): Promise<Run[]> {
  const wanted = new Set(ids);
  const owned = run.ownedChildren.filter((id) => wanted.has(id));
  await concurrently(owned, READS_AT_ONCE, (id) => records.get(runs, id));
  const children = owned.flatMap((id) => records.alreadyRead(runs, id) ?? []);
  const live = new Set(children.filter((child) => !hasEnded(child)).map(({ id }) => id));
  run.ownedChildren = run.ownedChildren.filter((id) => !wanted.has(id) || live.has(id));
  return children.filter(hasEnded);
}

/** Sends one message about those of these children that have failed, and that nobody has been told of. */
export async function reportChildren(
  context: Context,
  parent: Parent,
  ids: readonly string[],
): Promise<void> {
  const ended = await forgetEnded(parent, ids);
  const failed = ended.filter((child) => statusOf(child) === 'failed' && isReportedByParent(context, child));
  if (failed.length === 0) return;

  const { run, records } = parent;
  const explained = failed.slice(0, MOST_EXPLAINED);
  const others = failed.slice(MOST_EXPLAINED).map(({ id, target }) => target.cluster ?? id);
  const sentences = [
    `${describeRun(run)} no longer waits for work that has failed.`,
    ...explained.map((child) => `${describeRun(child)}: ${sentence(clip(child.reason, 600))}`),
  ];
  if (others.length > 0) sentences.push(`It has also failed on ${list(others)}.`);
  const text = sentences.join(' ');
  const commands = explained.map(({ id, target }) =>
    runCommand(`see what happened on ${target.cluster ?? 'the fleet'}`, id),
  );
  const key = `failures ${digest(...failed.map(({ id }) => id))}`;
  await notifyAboutRun(context, records, run, key, text, { commands });
  note(run, context.now(), text, commands);
}

import type { Cluster } from '../clients/gke-model.ts';
import type { Context } from '../context.ts';
import type { Transaction } from '../store/transaction.ts';
import { tryToWake } from '../task.ts';
import { DAY, MINUTE, SECOND } from '../time/duration.ts';
import { list } from '../words.ts';
import { findAction, migrateRun } from './action.ts';
import { followUpOf } from './attribution.ts';
import { reportChildren } from './child-failures.ts';
import { requestedAt } from './locks.ts';
import { wait, type Wait } from './outcome.ts';
import { hasEnded, statusOf, type Run } from './run.ts';
import { runs } from './runs.ts';
import { ensureRun } from './start.ts';
import { requestStop } from './steer.ts';
import type { Child, ChildContract, ChildRequest, FleetPlanning } from './step.ts';

/** Stopping a child saves its whole record. One save has a size limit, and one step a time limit. */
const STOPS_PER_STEP = 100;

type Parent = Pick<FleetPlanning, 'run' | 'records' | 'policy'> & { cluster?: Cluster | undefined };

/** The child is bound to the rights of whoever asked for the parent, and needs its own approvals unless `isPartOfPlan`. */
export async function startChild<Result>(
  context: Context,
  { run: parent, records, policy, cluster }: Parent,
  { name }: ChildContract<Result>,
  { outlivesParent, independent, isPatient, isPartOfPlan, ...request }: ChildRequest,
): Promise<Child<Result>> {
  const cause = {
    trigger: isPatient ? ('schedule' as const) : parent.cause.trigger,
    parent: parent.id,
    by: independent ? undefined : parent.cause.by,
  };
  // An approval that reaches the parent from above, such as that of a wave, also covers the parent's own work.
  const inherited = independent ? undefined : parent.onBehalfOf;
  request.onBehalfOf ??= { ...inherited, ...followUpOf(parent), approvedBy: inherited?.approvedBy ?? [] };
  const child = await ensureRun(context, { records, policy, cluster }, cause, { ...request, action: name });
  migrateRun(findAction(context.actions, name), child);

  if (!parent.children.includes(child.id)) {
    parent.children.push(child.id);
    if (isPartOfPlan) inheritConsent(child, parent);
    if (!outlivesParent) parent.ownedChildren.push(child.id);
  }
  if (!hasEnded(child) && child.awaitedBy === undefined) {
    child.awaitedBy = parent.id;
    // A notification may have started the same run first.
    child.onBehalfOf ??= request.onBehalfOf;
    records.put(runs, child.id, child);
  }
  const { id, reason, commands } = child;
  const result = child.result as Result | undefined;
  return { id, status: statusOf(child), hasEnded: hasEnded(child), reason, commands, result, run: child };
}

/** For a child that has just been created, and is saved with the parent's step. */
function inheritConsent(child: Run, parent: Run): void {
  child.cause.dueAt = requestedAt(parent);
  child.acceptedImpacts = parent.acceptedImpacts;
  child.wasPlanUnseen = parent.wasPlanUnseen;
  if (!parent.approval?.grantedAt) return;
  child.approval = { ...parent.approval };
  child.grants = parent.grants ?? [];
}

export async function cancelChild(
  context: Context,
  { run, records }: Parent,
  id: string,
  reason: string,
): Promise<void> {
  const child = run.ownedChildren.includes(id) ? await records.get(runs, id) : undefined;
  if (child) requestStop(context, records, child, { status: 'cancelled', reason });
}

export function wakeParent(context: Context, records: Transaction, { awaitedBy }: Run): void {
  if (!awaitedBy) return;
  const wake = () => tryToWake(context, { kind: 'run', id: awaitedBy }, context.now());
  records.afterCommit(wake, `wake ${awaitedBy}`);
}

/** The run is woken when any of its children ends. Children have deadlines of their own, so this one is long. */
export function waitForChildren(
  reason: string,
  options: Partial<Pick<Wait, 'id' | 'everyMs' | 'patienceMs'>> = {},
): Wait {
  return wait(reason, {
    id: 'children',
    on: 'children',
    everyMs: 5 * MINUTE,
    patienceMs: 30 * DAY,
    ...options,
  });
}

/** Cancels the children that a run owns, and waits until each has put things back. It reports those that fail. */
export async function stopChildren(
  context: Context,
  { run, records }: Pick<Parent, 'run' | 'records'>,
): Promise<Wait | undefined> {
  const batch = run.ownedChildren.slice(0, STOPS_PER_STEP);
  const later = run.ownedChildren.slice(STOPS_PER_STEP);
  const live: Run[] = [];
  await reportChildren(context, { run, records }, batch);
  for (const id of batch) {
    const child = await records.get(runs, id);
    if (child && !hasEnded(child)) live.push(child);
  }
  run.ownedChildren = [...later, ...live.map(({ id }) => id)];
  if (run.ownedChildren.length === 0) return undefined;
  const reason = `Its parent, run ${run.id}, is ending.`;
  for (const child of live) requestStop(context, records, child, { status: 'cancelled', reason });
  return waitForChildren(`Stopping. Waiting for ${list(run.ownedChildren)} to put things back.`, {
    everyMs: later.length > 0 ? SECOND : MINUTE,
    patienceMs: 60 * MINUTE,
  });
}

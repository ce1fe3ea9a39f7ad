import { CHECK_SET_UP, suggestCommand } from '../../shared/commands.ts';
import { concurrently } from '../../shared/concurrently.ts';
import type { Context } from '../../shared/context.ts';
import {
  LAST_TICK,
  LONGEST_GAP_MS,
  recordTick,
  steadySince,
  ticks,
  type TickRecord,
} from '../../shared/engine/last-tick.ts';
import { LATE_MS, reconcileAllNow, reconciliations } from '../../shared/engine/reconciliations.ts';
import type { ReconciliationRecord } from '../../shared/engine/reconciliations.ts';
import type { Run } from '../../shared/engine/run.ts';
import { runs } from '../../shared/engine/runs.ts';
import { alertOpenSince, resolveAlert } from '../../shared/notify/alerts.ts';
import { resolveRemovedChannels } from '../../shared/notify/channel-alerts.ts';
import { digests, topicsOf } from '../../shared/notify/digests.ts';
import { EVENTS } from '../../shared/notify/events.ts';
import { notify } from '../../shared/notify/messages.ts';
import { channelsWithEntries } from '../../shared/notify/outbox.ts';
import { LAST_GOOD, lastGoodPolicy, type ActivePolicy } from '../../shared/policy/source.ts';
import { beginTick } from '../../shared/recovery/begin-tick.ts';
import type { RecordKind } from '../../shared/store/store.ts';
import { transact, Transaction } from '../../shared/store/transaction.ts';
import { tryToWake, type Task } from '../../shared/task.ts';
import { DAY, HOUR, MINUTE, SECOND } from '../../shared/time/duration.ts';
import { iso } from '../../shared/time/instant.ts';
import { count, list } from '../../shared/words.ts';
import { onlyPost } from './http.ts';
import { scanReadable } from './readable.ts';

/** The tick leaves a run alone for this long after it is due, since its own task is probably on the way. */
const OVERDUE_MS = 30 * SECOND;
const ABANDONED_MS = 20 * MINUTE;
const MOST_PER_TICK = 2000;
/** One worker moves far more runs than this in a minute. */
const BACKLOG_FROM = 100;
/** After a gap in the ticks, every project is late for that reason alone. The workers get this long to catch up. */
const CATCH_UP_MS = 5 * MINUTE;
const WAKES_AT_ONCE = 32;

/**
 * Runs once a minute. It calls no GKE API: it reads what is due, and hands that to the worker.
 * If one part fails, the others are still done, and the tick fails afterwards.
 */
export async function runTick(context: Context): Promise<Task[]> {
  if (!(await beginTick(context))) return [];
  const now = context.now();
  const policy = await context.policy();
  const records = new Transaction(context.store);
  const thisTick: TickRecord = { at: now };
  const tasks: Task[] = [];
  const addTasks = (kind: Task['kind'], ids: string[]) => tasks.push(...ids.map((id) => ({ kind, id })));

  const parts: (() => Promise<unknown>)[] = [
    () => transact(context.store, (fresh) => adoptPolicy(context, fresh, policy, now)),
    async () => {
      const projects = await readDue(context, reconciliations, now);
      addTasks('survey', [...projects.keys()]);
      const late = [...projects].filter(([, { dueAt }]) => dueAt < now - LATE_MS);
      await transact(context.store, (fresh) => reportLateProjects(context, fresh, late));
    },
    async () => {
      const overdue = await readDue(context, runs, now - OVERDUE_MS);
      const [, lastOfOldest] = [...overdue][BACKLOG_FROM - 1] ?? [];
      thisTick.backlogUntil = lastOfOldest && dueTimeOf(lastOfOldest);
      const isBacklog = lastOfOldest !== undefined;
      addTasks('run', isBacklog ? await lostInBacklog(records, overdue, now) : [...overdue.keys()]);
      const abandoned = [...overdue.values()].filter((run) => dueTimeOf(run) < now - ABANDONED_MS);
      await transact(context.store, (fresh) => reportAbandoned(context, fresh, abandoned));
    },
    async () => {
      const items = await readDue(context, digests, now);
      addTasks('digest', topicsOf([...items.keys()]));
    },
    async () => {
      const channels = [EVENTS, ...policy.notify.map(({ id }) => id)];
      addTasks('deliver', await channelsWithEntries(records, channels));
    },
    () => concurrently(tasks, WAKES_AT_ONCE, (task) => context.wake(task, now)),
  ];
  await concurrently(parts, 1, (part) => part());
  const lastTick = await transact(context.store, (fresh) => recordTick(fresh, thisTick));
  await queueExpiry(context, lastTick, now);

  const countOf = (kind: Task['kind']) => tasks.filter((task) => task.kind === kind).length;
  context.log('INFO', 'Tick', { surveys: countOf('survey'), overdue: countOf('run') });
  return tasks;
}

/** The records that are due by `until`. A person is told once a day about those that cannot be read. */
async function readDue<T>(context: Context, kind: RecordKind<T>, until: number): Promise<Map<string, T>> {
  const scan = { by: 'dueAt', until, limit: MOST_PER_TICK } as const;
  const { found, unreadable } = await scanReadable(context.store, kind, scan);
  if (unreadable.length === 0) return found;

  const names = list(unreadable.map((id) => `${kind.collection}/${id}`));
  const text = `Work is due on records that cannot be read, so it is not done: ${names}. They are damaged, or a newer steward stored them.`;
  const key = ['unreadable', names, Math.floor(until / DAY)];
  await transact(context.store, (records) =>
    notify(context, records, key, {
      text,
      urgency: 'critical',
      alert: `unreadable ${kind.collection}`,
      kind: 'notice',
    }),
  );
  return found;
}

function dueTimeOf(run: Run): number {
  return runs.index?.(run).dueAt ?? Infinity;
}

/**
 * When many runs are overdue, their tasks are probably still in the queue, and more tasks would only lengthen it.
 * The workers take the oldest first. So of the last tick's oldest runs, one that has not moved has lost its task.
 * If none has moved, all the tasks may be lost.
 */
async function lostInBacklog(
  records: Transaction,
  overdue: Map<string, Run>,
  now: number,
): Promise<string[]> {
  const { at = 0, backlogUntil = -Infinity } = (await records.get(ticks, LAST_TICK)) ?? {};
  // A tick that fails in any part saves no record. Without a recent one, nothing shows that the tasks are queued.
  if (now - at > LONGEST_GAP_MS) return [...overdue.keys()];
  const unmoved = [...overdue.values()].filter((run) => dueTimeOf(run) <= backlogUntil);
  return unmoved.length >= BACKLOG_FROM ? [...overdue.keys()] : unmoved.map(({ id }) => id);
}

/** At the first tick that finishes in each hour. A simulation keeps all of its records. */
async function queueExpiry(context: Context, lastTick: TickRecord | undefined, now: number): Promise<void> {
  const startOfHour = now - (now % HOUR);
  if (!context.site || (lastTick?.at ?? 0) >= startOfHour) return;
  await tryToWake(context, { kind: 'expire', id: 'store' }, now);
}

async function reportLateProjects(
  context: Context,
  records: Transaction,
  late: [project: string, record: ReconciliationRecord][],
): Promise<void> {
  const [oldest] = late;
  if (!oldest) {
    await resolveAlert(context, records, 'late', { text: 'Steward looks at every project again.' });
    return;
  }
  const now = context.now();
  if (now - steadySince(await records.get(ticks, LAST_TICK), now) < CATCH_UP_MS) return;
  const [project, { dueAt }] = oldest;
  await notify(context, records, ['late', project, dueAt], {
    text: `Steward has not looked at ${list(late.map(([each]) => each))} since ${iso(dueAt)}. Schedules are not kept there. Check the worker's log.`,
    commands: [CHECK_SET_UP],
    urgency: 'critical',
    alert: 'late',
  });
}

async function reportAbandoned(context: Context, records: Transaction, abandoned: Run[]): Promise<void> {
  const [oldest] = abandoned;
  if (!oldest) {
    await resolveAlert(context, records, 'worker', { text: 'The worker moves runs again.' });
    return;
  }
  const ids = list(abandoned.map(({ id }) => id));
  const text = `No worker has moved ${count(abandoned.length, 'run')} for 20 minutes: ${ids}. The tick keeps waking them. Check the worker's log.`;
  await notify(context, records, ['abandoned', oldest.id, oldest.updatedAt], {
    text,
    commands: [CHECK_SET_UP],
    urgency: 'critical',
    alert: 'worker',
  });
}

/** A changed policy takes effect at once, and not at the next routine reconciliation. */
async function adoptPolicy(
  context: Context,
  records: Transaction,
  policy: ActivePolicy,
  now: number,
): Promise<void> {
  if (policy.fault) {
    const text = `Disruptive work is halted, and pools wake by the last good policy. ${policy.fault} Correct it. A deployment then needs it published again.`;
    const since = (await alertOpenSince(records, 'policy')) ?? now;
    await notify(context, records, ['policy', policy.fault, since, Math.floor(now / DAY)], {
      text,
      commands: [suggestCommand('check it', 'steward', 'validate', 'FILE')],
      urgency: 'critical',
      alert: 'policy',
      kind: 'policy',
    });
    return;
  }
  await resolveAlert(context, records, 'policy', { text: 'The policy is readable again, and work goes on.' });
  if ((await records.get(lastGoodPolicy, LAST_GOOD))?.text === policy.text) return;
  records.put(lastGoodPolicy, LAST_GOOD, { text: policy.text });
  await resolveRemovedChannels(context, records, policy.notify);
  await reconcileAllNow(records, policy.projects, now);
  records.afterCommit(() =>
    context.log('NOTICE', 'Policy adopted', { revision: policy.revision, mode: policy.mode }),
  );
}

export const tick = onlyPost(async (context) => ({
  status: 200,
  body: { woken: (await runTick(context)).length },
}));

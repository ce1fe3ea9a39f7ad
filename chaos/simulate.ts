// Takes steward through a history, minute by minute.
import { summarize, type RunSummary } from '../cli/simulation.ts';
import { eachSaving } from '../functions/actions/resize/savings/read.ts';
import type { GuardState } from '../functions/actions/upgrade/guard.ts';
import { conflicting } from '../sandbox/gke/operations.ts';
import { table } from '../sandbox/kube/objects.ts';
import type { Context } from '../shared/context.ts';
import { liveRuns, runs } from '../shared/engine/runs.ts';
import { poolMoves } from '../shared/fleet/pool-moves.ts';
import { messages } from '../shared/notify/messages.ts';
import { readInPages } from '../shared/store/pages.ts';
import type { RecordKind } from '../shared/store/store.ts';
import { Transaction } from '../shared/store/transaction.ts';
import { DAY, HOUR, MINUTE, SECOND } from '../shared/time/duration.ts';
import { startOfDay } from '../shared/time/zone.ts';
import { handOver } from './api.ts';
import type { Environment } from './environment.ts';
import { upgradeAutopilotNodes } from './external-events.ts';
import { FAULTS_END, OVERRIDE_MS, START, WARNING_MS, type History } from './history.ts';
import { ON_CALL_EVERY_MS, respondTo } from './on-call.ts';
import { samplePools } from './samples.ts';
import { setUp } from './set-up.ts';
import { askForStatus } from './status.ts';
import { hasEnded, isWarning, wasCancelledByUser, wasRequested, writesOf } from './trace.ts';
import type { PoolSample, Trace } from './trace.ts';

/** A history ends after this long without activity. It is enough for a reconciliation, and for what that starts. */
const IDLE_MS = 7 * MINUTE;
/** After a user has cancelled the removal of cordons, or of a rollout's or a freeze's exclusion, steward tries again this soon. */
const UNDO_RETRY_MS = 30 * MINUTE;
/** Steward looks for the late writes of a move this long after they were sent. */
const LATEST_WRITE_MS = 60 * MINUTE;
/** From then on, a guard that still watches a paused upgrade does not keep the history going. */
const GUARDS_END = FAULTS_END + DAY;
/** Past that, a history ends this long after GKE's last operation, even if a run goes on. */
const LAST_CHANCE_MS = 2 * HOUR;
/** A disruption budget can make GKE take an hour for each node. */
const LATEST_END = GUARDS_END + DAY;
const NEXT_DAY = startOfDay(START) + DAY;

/** Simulates a history until nothing more happens, or for about a day after its faults. */
export async function simulate(history: History): Promise<Trace> {
  const environment = await setUp(history);
  const { entries, reliableStore } = environment;
  const lastDue = Math.max(FAULTS_END, ...history.sizeRules.map(({ until }) => until));
  const samples = await runUntilIdle(environment, START, lastDue);
  if (
    environment.now < NEXT_DAY &&
    (await readAll(environment, runs)).map(summarize).some(isRetriedNextDay)
  ) {
    samples.push(...(await runIntoNextDay(environment)));
  }
  await askForStatus(environment);

  return {
    history,
    entries,
    commits: environment.commits,
    samples,
    claims: environment.claims.claims,
    statuses: environment.statuses,
    output: environment.output,
    world: environment.sandbox.world,
    runs: (await readAll(environment, runs)).map(summarize),
    messages: await readAll(environment, messages),
    savings: await Array.fromAsync(
      eachSaving({
        readAll: (kind, prefix) => readInPages(reliableStore, kind, prefix),
        now: environment.now,
        period: { since: START, until: environment.now },
        mayRead: () => true,
      }),
    ),
  };
}

/**
 * Skips the idle hours: any tick may be lost, and simulating these would take far longer than the rest of the history.
 * GKE can start an upgrade meanwhile, and the checks need the samples of that.
 */
async function runIntoNextDay(environment: Environment): Promise<PoolSample[]> {
  const samples: PoolSample[] = [];
  let minute = environment.now;
  while (minute < NEXT_DAY) {
    const nextEventAt = Math.min(environment.sandbox.nextEventAt, NEXT_DAY);
    minute = Math.max(environment.now + MINUTE, Math.ceil(nextEventAt / MINUTE) * MINUTE);
    await runUntil(environment, minute);
    if (minute < NEXT_DAY && !hasWorkUnderWay(environment)) continue;
    environment.recordFault('no tick while nothing happened', '');
    samples.push(...(await runUntilIdle(environment, minute, minute)));
  }
  return samples;
}

/** Sends a tick and samples the pools every minute, from `start` until `earliestEnd` at least. */
async function runUntilIdle(environment: Environment, start: number, earliestEnd: number) {
  const { entries, reliableStore } = environment;
  const samples: PoolSample[] = [];
  let end = earliestEnd + IDLE_MS;
  // A deadline need not fall on a whole minute.
  const isLast = (minute: number) => minute + MINUTE > end;
  let cutOff = GUARDS_END + LAST_CHANCE_MS;
  let entriesSeen = entries.length;
  for (let minute = start; minute <= Math.min(end, cutOff, LATEST_END); minute += MINUTE) {
    environment.deliver('tick', 'tick', minute, handingOver('tick', minute));
    await runUntil(environment, minute);
    samples.push(...samplePools(environment));

    // An operation's end leaves no entry, and steward may put work off until the reconciliation after it.
    if (hasWorkUnderWay(environment)) end = Math.max(end, minute + IDLE_MS);
    if (isGkeBusy(environment)) cutOff = Math.max(cutOff, minute + LAST_CHANCE_MS);

    const isOnCallDue = (minute - START) % ON_CALL_EVERY_MS === 0;
    if (!isOnCallDue && !isLast(minute)) continue;
    const live = (await liveRuns(new Transaction(reliableStore))).map(summarize);
    for (const run of live) {
      await respondTo(environment, run);
      upgradeAutopilotNodes(environment, run);
    }

    const awaited = live.filter((run) => minute < GUARDS_END || !watchesPausedUpgrade(run));
    const hasActiveRun = awaited.some((run) => !waitsForBrokenWorkload(run, minute));
    const hasNewEntries = entries.length > entriesSeen;
    if (hasActiveRun || hasNewEntries) end = Math.max(end, minute + IDLE_MS);
    if (isLast(minute)) end = Math.max(end, (await lastDeadline(environment)) + IDLE_MS);
    entriesSeen = entries.length;
  }
  return samples;
}

/** The worker's part in a tick or a notification. It returns whether the queue may forget the task. */
function handingOver(input: 'tick' | 'notifications', receivedAt: number, body?: object) {
  return async (context: Context) => (await handOver(context, input, receivedAt, body)).status < 300;
}

function isRetriedSoon({ action }: Pick<RunSummary, 'action'>): boolean {
  return action === 'uncordon' || action.startsWith('exclude-');
}

/** A cleanup, the release of a hold and the way back from a peak get another try each day. */
function isRetriedNextDay(run: RunSummary): boolean {
  if (wasRequested(run) || !['cleanup', 'release', 'resize'].includes(run.action)) return false;
  return run.status === 'failed' || wasCancelledByUser(run);
}

/** Runs what the queue and the sandbox have due, in order of time. */
async function runUntil(environment: Environment, end: number): Promise<void> {
  const { sandbox, queue } = environment;
  for (;;) {
    for (const message of sandbox.world.outbox.splice(0)) {
      const name = `message ${message.messageId}`;
      const { now } = environment;
      environment.deliver('notification', name, now, handingOver('notifications', now, { message }));
    }
    const next = Math.min(queue[0]?.at ?? Infinity, sandbox.nextEventAt);
    await sandbox.advanceTo(Math.min(next, end));
    if (next > end) return;
    const isDue = queue[0] !== undefined && queue[0].at <= environment.now;
    if (isDue) await queue.shift()!.run();
  }
}

/** Oldest first. */
async function readAll<T>({ reliableStore }: Environment, kind: RecordKind<T>): Promise<T[]> {
  const found = await new Transaction(reliableStore).scan(kind, { by: 'createdAt', limit: Infinity });
  return [...found.values()].reverse();
}

/** Such a guard goes on for weeks. One that follows a resumed upgrade, or soaks, is about to give its verdict. */
function watchesPausedUpgrade({ action, phase }: RunSummary): boolean {
  if (action !== 'guard') return false;
  const stage = (phase.progress?.state as GuardState | undefined)?.stage.name;
  return stage === 'paused' || stage === 'no nodes';
}

/** After a bad deploy, a rotation waits for days for a workload that will never be healthy. */
function waitsForBrokenWorkload({ phase, timeline }: RunSummary, now: number): boolean {
  if (phase.kind !== 'executing' || phase.step !== 'checkHealth') return false;
  return timeline.at(-1)!.at < now - 20 * MINUTE;
}

/** GKE has an operation running, or something has yet to be delivered or to resume. */
function hasWorkUnderWay(environment: Environment): boolean {
  return environment.now < environment.lastScheduledAt || isGkeBusy(environment);
}

function isGkeBusy({ sandbox, history }: Environment): boolean {
  return history.clusters.some(({ id }) => conflicting(sandbox.world, sandbox.cluster(id)));
}

/** When the last run, sleep on request, warning, short `keep`, hold or wait for a late write ends. */
async function lastDeadline(environment: Environment): Promise<number> {
  const endedRuns = (await readAll(environment, runs)).filter(hasEnded);
  const requestedSleeps = endedRuns.filter(({ action, input }) => action === 'sleep' && input.for);
  const putOff = endedRuns.filter((run) => isRetriedSoon(run) && wasCancelledByUser(run));
  const warnings = writesOf(environment).filter(isWarning);
  const holds = Object.values(environment.sandbox.world.clusters).flatMap(
    ({ maintenancePolicy }) => maintenancePolicy.window?.maintenanceExclusions?.['steward-hold'] ?? [],
  );
  const keptUntil = Object.values(environment.sandbox.world.clusters)
    .flatMap((cluster) => Object.values(table(cluster, 'namespaces')))
    .map(({ metadata }) => Date.parse(metadata.annotations?.['steward/kept-until'] ?? ''))
    .filter((at) => at < NEXT_DAY);
  const moves = await new Transaction(environment.reliableStore).scan(poolMoves, { prefix: '' });
  const unanswered = [...moves.values()].flat().flatMap((move) => move.unanswered);
  return Math.max(
    ...unanswered.map(({ sentAt }) => sentAt + LATEST_WRITE_MS),
    ...endedRuns.map(({ updatedAt }) => updatedAt),
    ...requestedSleeps.map(({ updatedAt }) => updatedAt + OVERRIDE_MS),
    ...putOff.map(({ updatedAt }) => updatedAt + UNDO_RETRY_MS),
    ...warnings.map(({ at }) => at + WARNING_MS),
    ...keptUntil,
    ...holds.map(({ endTime }) => Number(endTime?.seconds) * SECOND),
  );
}

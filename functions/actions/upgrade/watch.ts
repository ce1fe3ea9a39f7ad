// The guard's checks, from the start of an upgrade to its verdict. It follows the version on the nodes,
// through any pause and whichever operation puts it there.
import { CallError } from '../../../shared/clients/errors.ts';
import { explainDowntime } from '../../../shared/clients/gke-downtime.ts';
import { wait, type Wait } from '../../../shared/engine/outcome.ts';
import { LONGEST_SOAK_EXTENSION_MS } from '../../../shared/fleet/guard-settings.ts';
import { DAY, formatDuration, MINUTE } from '../../../shared/time/duration.ts';
import { iso } from '../../../shared/time/instant.ts';
import { sentence } from '../../../shared/words.ts';
import { missCheck, runCheck, type Report } from '../../../shared/workloads/health/check.ts';
import { addToHistory, RECORD_EVERY_MS } from '../../../shared/workloads/health/history.ts';
import type { NodeHealth } from '../../../shared/workloads/health/nodes.ts';
import { readSnapshot, type Snapshot } from '../../../shared/workloads/health/snapshot.ts';
import type { TrialSetup } from '../../../shared/workloads/health/trial.ts';
import { verdictOf } from '../../../shared/workloads/health/verdict.ts';
import {
  conclude,
  concludeFailure,
  endAfterStoppedDowngrade,
  endUnreachable,
  pointsToVersion,
  reportDoubts,
  reportFailure,
  withoutNodeBlame,
} from './conclude.ts';
import { isUnfinishedDowngrade } from './downgrade.ts';
import {
  describeTarget,
  endWithoutVerdict,
  settingsOf,
  startWatching,
  stopWatching,
  type GuardOutcome,
  type GuardStep,
  type Stage,
} from './guard.ts';
import { isSameUpgrade, isUpgradeOf, latestUpgrade, type KnownUpgrade } from './history.ts';
import { findPool, kubeletVersions } from './pool.ts';
import { countUpgraded } from './progress.ts';
import { explainSlowDrain } from './slow-drain.ts';

const REPORT_UNREACHABLE_MS = 15 * MINUTE;
const SLOW_UPGRADE_MS = DAY;
/** How long the guard follows an upgrade that stays paused, or a pool that stays without nodes. */
const LONGEST_WATCH_MS = 30 * DAY;

/** One check. */
export async function watch(step: GuardStep): Promise<GuardOutcome> {
  const { state, run, now } = step;
  const { pool } = run.target;
  // A task that comes early must not count as another check.
  if (now < state.checkAt && !(await hasResumed(step))) return wait(run.reason, { until: state.checkAt });

  if (pool && !findPool(step)) return endWithoutVerdict('pool-deleted', `Pool ${pool} no longer exists.`);
  // GKE forgets an upgrade after some days, which a pause can outlast.
  const upgrade = await latestUpgrade(step, pool, state.upgrade);
  if (upgrade && !isSameUpgrade(upgrade, state.upgrade)) return followLaterChange(step, upgrade);
  if (upgrade?.operation) state.upgrade.operation = upgrade.operation;
  if (upgrade?.done === false && now - upgrade.startedAt > SLOW_UPGRADE_MS) {
    const text = `The upgrade of ${describeTarget(step)} of ${step.cluster.id} has run for over a day. The guard keeps watching.`;
    await step.raiseAlert('slow', text, { kind: 'overdue' });
  } else {
    await step.resolveAlert('slow', `GKE no longer upgrades ${describeTarget(step)} of ${step.cluster.id}.`);
  }

  try {
    const outcome = await checkCluster(step, upgrade, await readSnapshot(step.kube, now));
    state.unreachableSince = undefined;
    await step.resolveAlert('blind', `${step.cluster.id} answers again, and the guard checks it.`);
    return outcome;
  } catch (error) {
    if (!(error instanceof CallError)) throw error;
    return awaitReachableCluster(step, upgrade, error);
  }
}

async function hasResumed(step: GuardStep): Promise<boolean> {
  const { run, state } = step;
  if (state.stage.name !== 'paused') return false;
  const upgrade = await latestUpgrade(step, run.target.pool, state.upgrade);
  return upgrade?.operation !== undefined && upgrade.operation !== state.upgrade.operation;
}

/** The guard outlasts a downgrade, since one that stops half way leaves the version running with nobody to judge it. */
async function followLaterChange(step: GuardStep, change: KnownUpgrade): Promise<GuardOutcome> {
  const { pool } = step.run.target;
  if (!pool || !isUnfinishedDowngrade(change)) return endOvertaken(step);
  await stopWatching(step);
  if (!change.done) return checkAgain(step, `GKE is taking pool ${pool} back to ${change.to}.`);
  const isVersionLeft = (await kubeletVersions(step)).includes(step.state.upgrade.to);
  return isVersionLeft ? endAfterStoppedDowngrade(step, pool, change) : endOvertaken(step);
}

function endOvertaken({ state }: GuardStep): GuardOutcome {
  return endWithoutVerdict(
    'overtaken',
    `A later change of version has overtaken the upgrade to ${state.upgrade.to}.`,
  );
}

function checkAgain(step: GuardStep, reason: string, afterMs = settingsOf(step).checkEvery): Wait {
  step.state.checkAt = step.now + afterMs;
  return wait(reason, { until: step.state.checkAt });
}

async function checkCluster(
  step: GuardStep,
  upgrade: KnownUpgrade | undefined,
  snapshot: Snapshot,
): Promise<GuardOutcome> {
  const { state, run } = step;
  const { pool } = run.target;
  const sleepingPools = await step.sleepingPools();
  const nodes = snapshot.nodes.filter((node) => !pool || node.pool === pool);
  await countUpgraded(step, nodes);
  const isRunning = upgrade?.done === false;
  const upgraded = nodes.filter((node) => isNew(step, node));
  const hasFailed = upgrade?.state === 'FAILED';
  if (hasFailed && (!pool || upgraded.length === 0)) return concludeFailure(step, upgrade, snapshot);
  if (nodes.length === 0 || sleepingPools.includes(pool ?? '')) return followWithoutNodes(step);
  if (!isRunning && upgraded.length === 0) return followWithoutNewNodes(step, upgrade);

  const isPaused = !hasFailed && upgraded.length < nodes.length;
  await enterStage(step, stageOf(isRunning, isPaused), upgrade);
  // Until the first node has the version, the cluster as it is can still be the baseline.
  if (pool && upgraded.length === 0) state.trial.baseline ??= firstHistory(step, snapshot, sleepingPools);

  const found = await runCheck(step, snapshot, state.trial, setupOf(step, sleepingPools));
  const report = hasFailed ? withoutNodeBlame(found, upgrade) : found;
  const verdict = verdictOf(state.trial, report, { isOverdue: isOverdue(step) });
  if (verdict === 'regression') return conclude(step, verdict, report);
  if (hasFailed) {
    if (verdict || pointsToVersion(step, upgrade, snapshot))
      return concludeFailure(step, upgrade, snapshot, report);
    await reportFailure(step, upgrade);
  }
  if (verdict && state.stage.name === 'finished') return conclude(step, verdict, report);

  await reportDoubts(step, report);
  if (state.stage.name === 'paused') return followPause(step, report, verdict !== undefined);
  if (!state.onlyReportsBecause) await startWatching(step);
  if (!isRunning) return checkAgain(step, describeSoak(step));
  await explainSlowDrain(step, snapshot);
  const operation = upgrade.operation ? ` (${upgrade.operation})` : '';
  return checkAgain(step, `GKE is upgrading ${describeTarget(step)}${operation}.`);
}

function isNew({ run: { target }, state }: GuardStep, node: NodeHealth): boolean {
  return !target.pool || (node.pool === target.pool && node.version === state.upgrade.to);
}

function stageOf(isRunning: boolean, isPaused: boolean): Stage['name'] {
  if (isRunning) return 'running';
  return isPaused ? 'paused' : 'finished';
}

/** Each stage has a soak of its own. */
async function enterStage(
  step: GuardStep,
  name: Stage['name'],
  upgrade: KnownUpgrade | undefined,
): Promise<void> {
  const { state, gke, cluster, now } = step;
  if (state.stage.name === name) return;
  const endedOperation = state.stage.name === 'running' ? upgrade?.operation : undefined;
  const operation = endedOperation ? await gke.operation(cluster, endedOperation) : undefined;
  state.stage = { name, since: operation?.endedAt ?? now, seenAt: now };
  state.trial.soakedMs = 0;
  state.trial.soakEndedAt = undefined;
}

function isOverdue({ state: { stage, soakMs }, now }: GuardStep): boolean {
  return stage.name !== 'running' && now >= stage.seenAt + soakMs + LONGEST_SOAK_EXTENSION_MS;
}

function firstHistory(step: GuardStep, snapshot: Snapshot, sleepingPools: string[]) {
  const { startupGrace: startupGraceMs } = settingsOf(step);
  return addToHistory(undefined, {
    snapshot,
    probes: [],
    startupGraceMs,
    isAnyPoolAsleep: sleepingPools.length > 0,
  });
}

function setupOf(step: GuardStep, sleepingPools: string[]): TrialSetup {
  const { state, run, cluster } = step;
  const { pool } = run.target;
  const rule = settingsOf(step);
  return {
    subject: pool ? 'nodes' : 'control plane',
    pools: pool ? [pool] : cluster.pools.map(({ name }) => name),
    isNew: (node) => isNew(step, node),
    isOld: (node) => pool !== undefined && node.version !== state.upgrade.to,
    changeEndedAt: state.stage.name === 'running' ? undefined : state.stage.since,
    soakMs: state.soakMs,
    checkEveryMs: rule.checkEvery,
    startupGraceMs: rule.startupGrace,
    failedChecks: rule.failedChecks,
    ignore: rule.ignore,
    probes: rule.probes,
    sleepingPools,
  };
}

function describeSoak({ state: { soakMs, trial }, now }: GuardStep): string {
  const leftMs = soakMs - trial.soakedMs;
  return leftMs > 0
    ? `Soaking until ${iso(now + leftMs)}.`
    : 'The soak is over, but not everything has settled.';
}

async function followWithoutNewNodes(
  step: GuardStep,
  upgrade: KnownUpgrade | undefined,
): Promise<GuardOutcome> {
  // On Autopilot a cancellation need not show, and nothing takes nodes back.
  const wasCancelled = upgrade?.state === 'CANCELED' || step.cluster.autopilot;
  if (!upgrade || !wasCancelled) return endOvertaken(step);
  const reason = `The upgrade of ${describeTarget(step)} was cancelled, and no node runs ${upgrade.to}.`;
  if (await mayStillGetVersion(step, upgrade)) {
    const watching = `${reason} The guard keeps watching, as new nodes get that version.`;
    await step.notify('stopped early', `${step.cluster.id}: ${watching}`, { urgency: 'info' });
    const waiting = await awaitNodes(step, watching);
    if (waiting) return waiting;
  }
  return endWithoutVerdict('upgrade-cancelled', reason);
}

/** Until a stopped upgrade is rolled back, the nodes of a wake-up or a scale-up have its version. */
async function mayStillGetVersion(step: GuardStep, upgrade: KnownUpgrade): Promise<boolean> {
  const { gke, cluster, run } = step;
  if (cluster.autopilot || findPool(step)?.version !== upgrade.to) return false;
  const newest = (await gke.operations(cluster)).find(isUpgradeOf(run.target.pool));
  return !newest || newest.name === upgrade.operation;
}

/**
 * GKE pauses an upgrade when the maintenance window closes, and shows that as a cancellation.
 * Once the nodes that it reached have soaked, the guard looks less often, and lets sleeps go ahead.
 */
async function followPause(step: GuardStep, report: Report, hasSoaked: boolean): Promise<GuardOutcome> {
  const { state, cluster, now } = step;
  const reason = `The upgrade of ${describeTarget(step)} to ${state.upgrade.to} was paused or cancelled half way. The guard keeps watching the nodes that it reached.`;
  if (now - state.stage.seenAt > LONGEST_WATCH_MS) {
    const unfinished = `It has been unfinished for ${formatDuration(LONGEST_WATCH_MS)}.`;
    return conclude(step, 'inconclusive', report, { cause: 'unfinished', text: unfinished });
  }
  await step.notify('paused', `${cluster.id}: ${reason}`, { urgency: 'info' });
  const isSuspicious = [...report.others, ...report.workloads].some(
    ({ finding }) => finding === 'regression',
  );
  if (hasSoaked && !isSuspicious) {
    await stopWatching(step);
    return checkAgain(step, reason, RECORD_EVERY_MS);
  }
  if (!state.onlyReportsBecause) await startWatching(step);
  return checkAgain(step, reason);
}

/** A cluster that stays unreachable past the soak makes the verdict inconclusive. */
async function awaitReachableCluster(
  step: GuardStep,
  upgrade: KnownUpgrade | undefined,
  error: CallError,
): Promise<GuardOutcome> {
  const { state, now } = step;
  const cause = sentence(error.message);
  missCheck(state.trial);
  const downtime = await explainDowntime(step.gke, step.cluster, error, now);
  if (downtime) return checkAgain(step, downtime);

  state.unreachableSince ??= now;
  const hasLasted = now - state.unreachableSince >= REPORT_UNREACHABLE_MS;
  if (hasLasted) {
    const text = `The upgrade of ${describeTarget(step)} of ${step.cluster.id} cannot be checked, and is not rolled back while that lasts.`;
    await step.raiseAlert('blind', `${text} ${cause}`);
  }
  if (upgrade?.done !== false && state.stage.name === 'running') await enterStage(step, 'finished', upgrade);
  if (isOverdue(step) && hasLasted) return endUnreachable(step, cause);
  return checkAgain(step, `No check could be made. ${cause}`);
}

async function followWithoutNodes(step: GuardStep): Promise<GuardOutcome> {
  const waiting = await awaitNodes(step, 'There is nothing to judge until the pool is awake and has nodes.');
  const reason = `There have been no nodes to judge for ${formatDuration(LONGEST_WATCH_MS)}.`;
  return waiting ?? endWithoutVerdict('no-nodes', reason);
}

/** The soak starts afresh once there are nodes to judge. It gives nothing when it has waited for too long. */
async function awaitNodes(step: GuardStep, reason: string): Promise<Wait | undefined> {
  const { state, now } = step;
  await stopWatching(step);
  await enterStage(step, 'no nodes', undefined);
  missCheck(state.trial);
  return now - state.stage.seenAt > LONGEST_WATCH_MS ? undefined : checkAgain(step, reason, 5 * MINUTE);
}

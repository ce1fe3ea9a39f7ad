// What a guard does about a regression. The holds and the rollback are child runs that outlive it: a guard is
// also cancelled when a newer one takes its place, which must neither free production nor leave a pool half way.
import type { Cluster } from '../../../shared/clients/gke-model.ts';
import { minorName } from '../../../shared/clients/versions.ts';
import type { SuggestedCommand } from '../../../shared/commands.ts';
import { followUpOf } from '../../../shared/engine/attribution.ts';
import { isObserving } from '../../../shared/engine/coverage.ts';
import { unlock } from '../../../shared/engine/locks.ts';
import { done, wait } from '../../../shared/engine/outcome.ts';
import { runCommand } from '../../../shared/engine/run-commands.ts';
import { hasBegun, type Attribution, type Run } from '../../../shared/engine/run.ts';
import { runs } from '../../../shared/engine/runs.ts';
import { KEEP_LISTING_MS, listProjectsOf } from '../../../shared/fleet/list-groups.ts';
import { evidenceLock } from '../../../shared/fleet/locks.ts';
import { recordRegression } from '../../../shared/fleet/regressions.ts';
import { recordVerdict } from '../../../shared/fleet/verdicts.ts';
import { findRule, inGroup, modeOf } from '../../../shared/policy/select.ts';
import { count, list } from '../../../shared/words.ts';
import { readyCountsOf } from '../../../shared/workloads/health/baseline.ts';
import { isSecondStep } from './attempts.ts';
import {
  describeTarget,
  guardLock,
  holdsGuardLock,
  ruleFor,
  settingsOf,
  startWatching,
  stopWatching,
  type GuardOutcome,
  type GuardState,
  type GuardStep,
  type Regression,
} from './guard.ts';
import type { HaltTriggerData } from './halt.ts';
import { regressionAlert } from './harm.ts';
import { isSameUpgrade, latestUpgrade, rollbackCommand } from './history.ts';
import type { HoldTriggerData } from './hold.ts';
import { editUpgrades, readUpgrades } from './records.ts';
import { type OnRegression, HALT, HOLD, ROLLBACK } from '../../../shared/fleet/upgrades.ts';
import type { RollbackTriggerData } from './rollback-plan.ts';

const MOST_HOLD_RUNS_REMEMBERED = 100;

/** The guard waits for none of its children. Each tells a person if it fails. */
export async function respond(step: GuardStep): Promise<GuardOutcome> {
  const { state, run, cluster, now } = step;
  const { regression, upgrade } = state;
  if (!regression) throw new Error('The guard has found no regression to respond to.');
  await recordRegression(step, upgrade.to, regression.text);
  const { clusters, unlisted } = await clustersToHold(step);
  const holds = await startHolds(step, clusters);
  const halt = await startHalt(step);
  const rollback = await startRollback(step, regression);
  await stopWatching(step);

  const sentences = [regression.text];
  // On Autopilot the halt is refused, and says so itself.
  if (halt && !cluster.autopilot) sentences.push(`Run ${halt} stops the upgrade.`);
  const held = Object.keys(holds);
  if (held.length > 0)
    sentences.push(
      `Holding ${count(held.length, 'cluster')}: ${list(held)}. Any that cannot be held will say so.`,
    );
  if (unlisted.length > 0) sentences.push(`Not held, as they could not be listed: ${list(unlisted)}.`);
  const text = [...sentences, rollback.text].join(' ');
  const { commands } = rollback;
  const { from, to } = upgrade;
  const { subjects } = regression;
  const readyBefore = readyCountsOf(state.trial.baseline, subjects);
  const harm = { from, to, subjects, readyBefore, guard: run.id, rollback: rollback.id };
  // A later guard may have found harm since the first time.
  if (holdsGuardLock(run)) await editUpgrades(step.records, cluster.id, run.target.pool, { harm });
  // The listing can take hours. A later attempt's guard must neither wait for that nor cancel it.
  await unlock(step, guardLock(run.target));
  await recordVerdict(step, { at: regression.at, pool: run.target.pool, from, to, verdict: 'regression' });
  const alert = regressionAlert(run.target);
  await step.notify('verdict', `${cluster.id}: ${text}`, { commands, urgency: 'critical', alert });

  if (unlisted.length > 0 && now - regression.at < KEEP_LISTING_MS)
    return wait(`Some clusters have yet to be held: ${list(unlisted)}.`);
  return done(text, {
    commands,
    result: {
      verdict: 'regression',
      from,
      to,
      failing: subjects,
      halt,
      rollback: rollback.id,
      holds,
      ...regression.grounds,
    },
  });
}

function whyOnlyReporting(step: GuardStep): string | undefined {
  if (step.state.onlyReportsBecause) return step.state.onlyReportsBecause;
  return isObserving(step) ? 'the mode is observe' : undefined;
}

function onRegressionOf(step: GuardStep): OnRegression {
  return step.state.onRegression ?? settingsOf(step).onRegression;
}

/** A guard that was asked for runs under no rule, but takes its settings from the one that covers its pool. */
function attributionOfResponse(step: GuardStep): Attribution {
  const attribution = followUpOf(step.run);
  return { ...attribution, rule: attribution.rule ?? ruleFor(step, step.run.target.pool)?.id };
}

/** Returns the ID of the run that cancels the pool's upgrade, if there is one to cancel. */
async function startHalt(step: GuardStep): Promise<string | undefined> {
  const { state, run } = step;
  const { pool } = run.target;
  if (!pool || onRegressionOf(step) !== 'halt' || whyOnlyReporting(step)) return undefined;
  await noteResumption(step);
  if (state.stage.name !== 'running') return undefined;
  const triggerData: HaltTriggerData = state.upgrade;
  const request = { key: [run.id], pool, rule: run.cause.rule, triggerData, outlivesParent: true };
  return (await step.startChild(HALT, { ...request, onBehalfOf: attributionOfResponse(step) })).id;
}

/** GKE can resume the upgrade between the verdict and the response. After that, a resumption gets a guard of its own. */
async function noteResumption(step: GuardStep): Promise<void> {
  const { state, run, now } = step;
  if (state.stage.name === 'running' || !holdsGuardLock(run)) return;
  const upgrade = await latestUpgrade(step, run.target.pool, state.upgrade);
  if (!upgrade || upgrade.done || !isSameUpgrade(upgrade, state.upgrade)) return;
  state.stage = { name: 'running', since: upgrade.startedAt, seenAt: now };
  state.upgrade.operation = upgrade.operation;
}

/** A second step removes the same APIs on every patch, so the whole minor is bad. */
function badVersion({ upgrade }: GuardState): string {
  return isSecondStep(upgrade) ? minorName(upgrade.to) : upgrade.to;
}

/** Returns the ID of each cluster's run. A guard that may not act starts dry runs, and returns none. */
async function startHolds(step: GuardStep, clusters: Cluster[]): Promise<Record<string, string>> {
  const { state, run, policy } = step;
  const rule = settingsOf(step);
  const isEnforced = findRule(policy, rule.id) !== undefined && modeOf(policy, rule) === 'enforce';
  const isOnlyReporting = whyOnlyReporting(step) !== undefined;
  const reason = `${badVersion(state)} broke ${describeTarget(step)} of ${run.target.cluster}.`;
  const triggerData: HoldTriggerData = { version: badVersion(state), origin: run.target.cluster };
  const input = { for: rule.hold?.for, reason, controlPlane: !run.target.pool };

  const holds: Record<string, string> = {};
  for (const cluster of clusters) {
    // A halt can be asked for where no rule is enforced. Its hold then goes by that request.
    const isForRequest = !isEnforced && cluster.id === step.cluster.id && onRegressionOf(step) === 'halt';
    const request = {
      key: [run.id],
      cluster,
      rule: isForRequest ? run.cause.rule : rule.id,
      input,
      triggerData,
      dryRun: isOnlyReporting || !(isEnforced || isForRequest),
      outlivesParent: true,
    };
    const hold = await step.startChild(HOLD, request);
    if (hold.run.dryRun) continue;
    holds[cluster.id] = hold.id;
    await recordHoldRun(step, cluster, hold.id);
  }
  return holds;
}

/** A hold can be queued behind another, or wait for an approval. An `upgrade` run must not overtake it meanwhile. */
async function recordHoldRun({ records, state }: GuardStep, cluster: Cluster, run: string): Promise<void> {
  const { holdRuns = [] } = await readUpgrades(records, cluster.id);
  if (holdRuns.some((each) => each.run === run)) return;
  const latest = [...holdRuns, { run, version: badVersion(state) }].slice(-MOST_HOLD_RUNS_REMEMBERED);
  await editUpgrades(records, cluster.id, undefined, { holdRuns: latest });
}

/** Says what was done about the upgraded pool or control plane. `id` is the rollback's, if one was started. */
async function startRollback(
  step: GuardStep,
  { text: evidence, subjects }: Regression,
): Promise<{ id?: string; text: string; commands: SuggestedCommand[] }> {
  const { state, run } = step;
  const { pool } = run.target;
  const { upgrade } = state;
  const onRegression = onRegressionOf(step);
  if (!pool) return { text: 'A control plane is never rolled back automatically.', commands: [] };
  if (step.cluster.autopilot)
    return { text: 'On Autopilot, node pools cannot be rolled back.', commands: [] };
  const onlyReporting = whyOnlyReporting(step);
  if (onlyReporting || onRegression === 'notify') {
    const text = `Nothing was rolled back, as ${onlyReporting ?? 'onRegression is notify'}.`;
    return { text, commands: [rollbackCommand('roll it back', run, upgrade)] };
  }

  const needsApproval = onRegression !== 'rollback';
  const readyBefore = readyCountsOf(state.trial.baseline, subjects);
  const triggerData: RollbackTriggerData = { ...upgrade, subjects, readyBefore, evidence, needsApproval };
  const request = { key: [run.id], pool, rule: run.cause.rule, triggerData, outlivesParent: true };
  const rollback = await step.startChild(ROLLBACK, { ...request, onBehalfOf: attributionOfResponse(step) });
  if (!needsApproval && !rollback.hasEnded) await handOverEvidenceLock(step, rollback.run);
  const { undone = [] } = await readUpgrades(step.records, step.cluster.id, pool);
  // This step can be repeated after its own rollback has added the version.
  const willBeRefused = undone.includes(upgrade.to) && !hasBegun(rollback.run);
  if (willBeRefused) {
    const text = `Nothing is rolled back, as ${upgrade.to} was rolled back here once already. A person has to decide.`;
    return { id: rollback.id, text, commands: [rollbackCommand('roll it back', run, upgrade)] };
  }
  const text = `Run ${rollback.id} ${needsApproval ? 'asks for approval to roll' : 'rolls'} it back to ${upgrade.from}.`;
  return { id: rollback.id, text, commands: [runCommand('follow it', rollback.id)] };
}

/** The rollback gets the lock in the save in which the guard gives it up, so no sleep can begin in between. */
async function handOverEvidenceLock({ records, cluster }: GuardStep, rollback: Run): Promise<void> {
  if (rollback.locks.includes(evidenceLock(cluster.id).resource)) return;
  await startWatching({ records, cluster, run: rollback });
  records.put(runs, rollback.id, rollback);
}

/** `unlisted` names the projects and zones whose clusters GKE could not list. */
async function clustersToHold(step: GuardStep): Promise<{ clusters: Cluster[]; unlisted: string[] }> {
  const groups = settingsOf(step).hold?.groups ?? [];
  const listing = await listProjectsOf(step, groups);
  const clusters = listing.clusters.filter((cluster) =>
    groups.some((group) => inGroup(step.policy, group, cluster)),
  );
  const unlisted = listing.faults.flatMap(({ project, missingZones, error }) =>
    error === undefined ? missingZones.map((zone) => `${project}/${zone}`) : `${project} (${error})`,
  );
  // Without a hold, GKE would resume the upgrade that is halted.
  const hasOwn = clusters.some(({ id }) => id === step.cluster.id);
  if (onRegressionOf(step) === 'halt' && !hasOwn) clusters.push(step.cluster);
  return { clusters: clusters.sort((a, b) => a.id.localeCompare(b.id)), unlisted: unlisted.sort() };
}

// How a guard ends, and what it tells a person on the way.
import { suggestCommand, type Advice, type SuggestedCommand } from '../../../shared/commands.ts';
import { done, fail, next } from '../../../shared/engine/outcome.ts';
import { failureAlert } from '../../../shared/engine/run-alerts.ts';
import { wasStoppedByPerson, type Ending, type Run } from '../../../shared/engine/run.ts';
import type { Planning } from '../../../shared/engine/step.ts';
import { formatDuration, MINUTE } from '../../../shared/time/duration.ts';
import { sentence } from '../../../shared/words.ts';
import { CONTROL_PLANE_EFFECT_MS } from '../../../shared/workloads/health/blame.ts';
import type { Report } from '../../../shared/workloads/health/check.ts';
import { NODES_EVIDENCE } from '../../../shared/workloads/health/examine-nodes.ts';
import type { Snapshot } from '../../../shared/workloads/health/snapshot.ts';
import { failureAgesOf, type Evidence } from '../../../shared/workloads/health/trial.ts';
import {
  describeEvidence,
  describeTested,
  groundsOf,
  NO_GROUNDS,
  unproven,
  type Grounds,
  type Verdict,
} from '../../../shared/workloads/health/verdict.ts';
import { finishDowngradeCommand } from './downgrade.ts';
import { classifyFailure } from './failure.ts';
import {
  describeTarget,
  settingsOf,
  stopWatching,
  type GuardOutcome,
  type GuardState,
  type GuardStep,
} from './guard.ts';
import { rollbackCommand, type KnownUpgrade } from './history.ts';
import {
  MOST_SUBJECTS,
  type GuardResult,
  type InconclusiveCause,
  type NoVerdict,
} from '../../../shared/fleet/upgrades.ts';
import type { GuardInput, UpgradeHint } from './input.ts';
import { editUpgrades, readUpgrades } from './records.ts';
import { recordVerdict } from '../../../shared/fleet/verdicts.ts';

/** Pods that crash are Ready now and then, and each new alert would wake somebody. */
const RECOVERED_AFTER_MS = 15 * MINUTE;

interface Why {
  cause: InconclusiveCause;
  text: string;
}

export function conclude(step: GuardStep, verdict: Verdict, report: Report, why?: Why): GuardOutcome {
  const { trial, upgrade, soakMs } = step.state;
  const grounds = groundsOf(trial, report);
  if (verdict === 'regression') {
    const proven = report.lasting.filter(({ finding }) => finding === 'regression');
    const text = `${describeEvidence(proven)} That held for ${settingsOf(step).failedChecks} checks in a row.`;
    return markAsRegression(step, text, proven, grounds);
  }
  if (verdict === 'inconclusive') return inconclusive(step, why ?? whyInconclusive(step, report), grounds);

  const ran = `${describeTarget(step)} ran ${upgrade.to} for ${formatDuration(soakMs)}`;
  const sentences =
    verdict === 'healthy'
      ? [`Healthy: ${ran}, and ${describeTested(grounds)} stayed Ready on it.`]
      : [
          `Untested: ${ran}, but no workload that ran before had a Ready Pod on it, apart from GKE's add-ons.`,
        ];
  const remarks = [...grounds.checks, ...grounds.workloads].filter(({ detail, addOn }) => detail && !addOn);
  if (remarks.length > 0) sentences.push(describeEvidence(remarks));
  return done(sentences.join(' '), { result: { verdict, from: upgrade.from, to: upgrade.to, ...grounds } });
}

function whyInconclusive({ state: { trial } }: GuardStep, report: Report): Why {
  const open = describeEvidence(unproven(trial, report));
  if (trial.baseline)
    return { cause: 'unexplained', text: open || 'Too little of the soak could be watched.' };
  const text = `No health was recorded before the version arrived. ${open || 'Nothing is failing on it now.'}`;
  return { cause: 'no-baseline', text };
}

function markAsRegression(
  step: GuardStep,
  evidence: string,
  proven: Evidence[],
  grounds: Grounds,
): GuardOutcome {
  const text = `Regression: ${step.state.upgrade.to} is bad for ${describeTarget(step)}. ${evidence}`;
  const subjects = proven.slice(0, MOST_SUBJECTS).map(({ name }) => name);
  step.state.regression = { text, subjects, grounds, at: step.now };
  return next('respond');
}

function inconclusive(step: GuardStep, { cause, text }: Why, grounds: Grounds): GuardOutcome {
  const { from, to } = step.state.upgrade;
  return fail(`Inconclusive, so nothing was rolled back or held. ${text}`, {
    commands: cause === 'infrastructure' ? undefined : decisionCommands(step),
    result: { verdict: 'inconclusive', cause, from, to, ...grounds },
  });
}

/** What a person can do who finds that the version is to blame after all. */
function decisionCommands({ run, state, cluster }: GuardStep): SuggestedCommand[] {
  if (run.target.pool && !cluster.autopilot)
    return [rollbackCommand('roll it back, if the version is to blame', run, state.upgrade)];
  return [suggestCommand('keep further upgrades away', 'steward', 'hold', cluster.id, '--control-plane')];
}

export function endUnreachable(step: GuardStep, error: string): GuardOutcome {
  return inconclusive(
    step,
    { cause: 'unreachable', text: `The cluster could not be checked. ${error}` },
    NO_GROUNDS,
  );
}

export function endAfterStoppedDowngrade(
  step: GuardStep,
  pool: string,
  downgrade: KnownUpgrade,
): GuardOutcome {
  const { from, to } = step.state.upgrade;
  const error = downgrade.error ? ` ${sentence(downgrade.error)}` : '';
  return fail(
    `GKE did not finish taking pool ${pool} back to ${downgrade.to}, so some nodes still run ${to}.${error}`,
    {
      commands: [finishDowngradeCommand(step.cluster, pool, downgrade)],
      result: { verdict: 'inconclusive', cause: 'unfinished', from, to, ...NO_GROUNDS },
    },
  );
}

/** A failure that is not shown to be the version's still needs a person, and before the soak is over. */
export async function reportDoubts(step: GuardStep, { lasting }: Report): Promise<void> {
  const { run, state, cluster, now } = step;
  const { stage } = state;
  const mayStillRecover = stage.name === 'running' || now - stage.since < CONTROL_PLANE_EFFECT_MS;
  if (lasting.length === 0) {
    const over = `${cluster.id}: nothing fails any more in the upgrade of ${describeTarget(step)}.`;
    for (const topic of ['outage', 'doubt']) await step.resolveAlert(topic, over, RECOVERED_AFTER_MS);
    return;
  }
  if (!run.target.pool && mayStillRecover) return;
  const isOutage = lasting.some(({ ready = 0, wanted = 0 }) => ready * 2 < wanted);
  const text = `${cluster.id}: something fails in the upgrade of ${describeTarget(step)} to ${state.upgrade.to}. Nothing shows that the version is to blame, so the guard does not act. ${describeEvidence(lasting)}`;
  await step.raiseAlert(isOutage ? 'outage' : 'doubt', text, {
    urgency: isOutage ? 'critical' : 'warning',
    commands: decisionCommands(step),
    checkedAt: now,
  });
}

/** Nodes that are not Ready say nothing about the version when GKE has named another cause. */
export function withoutNodeBlame(report: Report, upgrade: KnownUpgrade): Report {
  if (classifyFailure(upgrade) !== 'infrastructure') return report;
  const excuse = (each: Evidence): Evidence =>
    each.name === NODES_EVIDENCE && each.finding === 'regression' ? { ...each, finding: 'failing' } : each;
  return { ...report, others: report.others.map(excuse), lasting: report.lasting.map(excuse) };
}

function describeFailure({ error = 'it gave no reason' }: KnownUpgrade): string {
  return `GKE's upgrade failed: ${sentence(error)}`;
}

function describeBlamelessFailure(upgrade: KnownUpgrade): string {
  const isInfrastructure = classifyFailure(upgrade) === 'infrastructure';
  const blame = isInfrastructure
    ? 'That is a fault of the infrastructure.'
    : 'Nothing points to the version.';
  return `${describeFailure(upgrade)} ${blame}`;
}

/** Ends the guard of an upgrade that GKE could not finish. `report` is absent if no node runs the version. */
export function concludeFailure(
  step: GuardStep,
  upgrade: KnownUpgrade,
  snapshot: Snapshot,
  report?: Report,
): GuardOutcome {
  const grounds = report ? groundsOf(step.state.trial, report) : NO_GROUNDS;
  if (pointsToVersion(step, upgrade, snapshot))
    return markAsRegression(step, describeFailure(upgrade), [], grounds);
  const mixed = report ? ' Its nodes are on mixed versions.' : '';
  return inconclusive(
    step,
    { cause: 'infrastructure', text: `${describeBlamelessFailure(upgrade)}${mixed}` },
    grounds,
  );
}

/** The nodes that the upgrade did reach are still judged, and a person need not wait for that. */
export async function reportFailure(step: GuardStep, upgrade: KnownUpgrade): Promise<void> {
  const text = `${describeBlamelessFailure(upgrade)} The guard keeps watching the nodes that run ${upgrade.to}.`;
  await step.raiseAlert('failed', `${step.cluster.id}: ${text}`);
}

export function pointsToVersion(step: GuardStep, upgrade: KnownUpgrade, snapshot: Snapshot): boolean {
  const kind = classifyFailure(upgrade);
  return kind === 'version' || (kind === 'nodes-did-not-join' && doOnlyOldNodesJoin(step, snapshot));
}

/** A disabled service account or a firewall rule keeps nodes of every version out. */
function doOnlyOldNodesJoin({ state: { upgrade, trial } }: GuardStep, { nodes }: Snapshot): boolean {
  const joined = nodes.filter(({ state, createdAt }) => state === 'ready' && createdAt >= trial.startedAt);
  return joined.length > 0 && joined.every(({ version }) => version !== upgrade.to);
}

/** A guard that is superseded leaves the verdict to the next, unless it has found a regression. */
async function recordEnding(step: Planning, state: GuardState, ending: Ending<GuardResult>): Promise<void> {
  const { upgrade, regression } = state;
  if (ending.supersededBy && !regression) return;
  const subject = { pool: step.run.target.pool, from: upgrade.from, to: upgrade.to };
  const verdict = regression ? 'regression' : (ending.result?.verdict ?? 'none');
  await recordVerdict(step, { ...subject, at: regression?.at ?? step.now, verdict });
}

/** The next guard of the version may find new Pods that have yet to fail, and its success would close this one's alert. */
async function saveFailureAges(
  { records, cluster, run }: Planning,
  { trial, upgrade }: GuardState,
): Promise<void> {
  const agesMs = failureAgesOf(trial);
  const failureAges = Object.keys(agesMs).length > 0 ? { to: upgrade.to, agesMs } : undefined;
  await editUpgrades(records, cluster.id, run.target.pool, { failureAges });
}

type EndingGuard = Planning<GuardInput, UpgradeHint> & { state: GuardState | undefined };

/** A guard without a plan counts too: no other is started for its upgrade, and it may have superseded one. */
async function wasToJudge({ state, run, triggerData, records, cluster }: EndingGuard): Promise<boolean> {
  if (state) return true;
  if (run.dryRun) return false;
  if (triggerData?.operation) return true;
  const { watching } = await readUpgrades(records, cluster.id, run.target.pool);
  return watching === undefined;
}

/** A person who stops a guard leaves a version on the cluster that nothing has judged. */
export async function finalizeGuard(
  step: EndingGuard,
  ending: Ending<GuardResult>,
): Promise<Advice | undefined> {
  const { state, run, cluster } = step;
  await stopWatching(step);
  // Discovery then looks at the upgrade again, and starts another guard once the policy covers it again.
  if (ending.isWithdrawn) await editUpgrades(step.records, cluster.id, run.target.pool, { seen: undefined });
  if (state) await recordEnding(step, state, ending);
  if (state) await saveFailureAges(step, state);
  if (!wasStoppedByPerson(ending) || !(await wasToJudge(step))) return undefined;
  const goesOn = state?.stage.name === 'running' ? ' GKE goes on with it.' : '';
  const version = state?.upgrade.to ?? step.triggerData?.to;
  const toVersion = version ? ` to ${version}` : '';
  const text = `Nothing judges the upgrade of ${describeTarget(step)}${toVersion} any more.${goesOn}`;
  const target = run.target.pool ? [cluster.id, run.target.pool] : [cluster.id];
  const commands = [suggestCommand('have it judged', 'steward', 'guard', ...target)];
  const alert = failureAlert(run.action, run.target);
  await step.notify('end', `${cluster.id}: ${text} ${ending.reason}`, { commands, alert, kind: 'failure' });
  return { text, commands };
}

/** A request that only names the run that is watching has judged nothing, so it leaves an earlier guard's alert open. */
export function guardFailureAlert({ action, target, result }: Run): string | undefined {
  const { outcome } = (result as { outcome?: NoVerdict } | undefined) ?? {};
  return outcome === 'already-watched' ? failureAlert(action, target, outcome) : undefined;
}

// Which upgrade a guard judges, against which baseline, and whether it may act.
import type { Decision } from '../../../shared/engine/action.ts';
import { isObserving } from '../../../shared/engine/coverage.ts';
import { LISTING_LAG_MS } from '../../../shared/engine/operations.ts';
import { done, refuse, wait, type End, type Wait } from '../../../shared/engine/outcome.ts';
import type { Planning } from '../../../shared/engine/step.ts';
import type { GuardResult } from '../../../shared/fleet/upgrades.ts';
import { formatDuration, MINUTE, parseDuration } from '../../../shared/time/duration.ts';
import { iso } from '../../../shared/time/instant.ts';
import { count } from '../../../shared/words.ts';
import { baselineFor } from '../../../shared/workloads/health/records.ts';
import { newTrial, notesOn } from '../../../shared/workloads/health/trial.ts';
import { isSecondStep } from './attempts.ts';
import {
  describeTarget,
  endWithoutVerdict,
  settingsOf,
  type GuardState,
  type GuardStepName,
} from './guard.ts';
import { hintOf, isUpward, latestUpgrade, type KnownUpgrade } from './history.ts';
import type { GuardInput, UpgradeHint } from './input.ts';
import { enforcedSince, readUpgrades } from './records.ts';
import { notesOnEarlierRollback } from './rollback-plan.ts';

type GuardPlanning = Planning<GuardInput, UpgradeHint>;

/** An upgrade that begins this close to the write of an `upgrade` run is taken to be that run's. */
const SAME_REQUEST_MS = 10 * MINUTE;

export async function planGuard(
  planning: GuardPlanning,
): Promise<Decision<GuardState, GuardStepName, GuardResult>> {
  const { run, input, triggerData, records, cluster, now } = planning;
  const target = describeTarget(planning);
  const upgrade = await latestUpgrade(planning, run.target.pool, triggerData);
  const named = triggerData?.operation;
  if (named && !upgrade?.operations.includes(named)) return awaitConfirmation(planning, named, upgrade);
  if (!upgrade || !isUpward(upgrade)) {
    const reason = `GKE has no recent upgrade of ${target} to a higher version.`;
    return named ? endWithoutVerdict('no-upgrade', reason) : refuse('not-found', reason);
  }
  const { from, to, startedAt } = upgrade;
  const { watching, requested, failureAges } = await readUpgrades(records, cluster.id, run.target.pool);
  if (watching && !named)
    return done(`Run ${watching} is watching ${target} already.`, { result: { outcome: 'already-watched' } });

  const wasRequested = requested?.to === to && Math.abs(requested.at - startedAt) < SAME_REQUEST_MS;
  const request = wasRequested ? requested : undefined;
  const soak = input.soak ?? request?.soak;
  const state: GuardState = {
    upgrade: { ...hintOf(upgrade), from, to, startedAt },
    soakMs: soak ? parseDuration(soak) : settingsOf(planning).soak,
    onRegression: input.onRegression ?? request?.onRegression,
    onlyReportsBecause: wasRequested ? undefined : await whyItMayNotAct(planning, startedAt),
    checkAt: now,
    stage: { name: 'running', since: startedAt, seenAt: now },
    trial: newTrial(await baselineFor(planning, run.target.pool, upgrade), upgrade.firstStartedAt),
  };
  const agesMs = failureAges?.to === to ? failureAges.agesMs : {};
  for (const [name, ageMs] of Object.entries(agesMs)) notesOn(state.trial, name).failedAtAgeMs = ageMs;
  return {
    kind: 'plan',
    summary: `Watch ${target} ${describeChange(upgrade)}, and for ${formatDuration(state.soakMs)} after.`,
    notes: [
      describeBaseline(state),
      `On a regression: ${describeResponse(planning, state)}.`,
      ...(await notesOnEarlierRollback(planning, to)),
    ],
    purpose: 'watch',
    first: 'watch',
    state,
  };
}

/** GKE's history can lag behind its notification. If it never has the operation, that was not an upgrade. */
async function awaitConfirmation(
  planning: GuardPlanning,
  operation: string,
  latest: KnownUpgrade | undefined,
): Promise<Wait | End<GuardResult>> {
  const { gke, cluster, run, now } = planning;
  const named = await gke.operation(cluster, operation);
  const isOvertaken = named && latest?.operation !== undefined && named.startedAt <= latest.startedAt;
  if (!isOvertaken && now - run.createdAt < 5 * LISTING_LAG_MS)
    return wait(`Waiting for GKE to confirm ${operation}.`);
  return endWithoutVerdict(
    isOvertaken ? 'overtaken' : 'no-upgrade',
    `By GKE's account, ${operation} is not the latest upgrade of ${describeTarget(planning)}.`,
  );
}

async function whyItMayNotAct(
  planning: GuardPlanning,
  upgradeStartedAt: number,
): Promise<string | undefined> {
  const { records, cluster, triggerData } = planning;
  if (isObserving(planning)) return 'the mode is observe';
  const wasAskedFor = triggerData?.operation === undefined;
  if (wasAskedFor) return undefined;
  const enforcedAt =
    (await records.get(enforcedSince, `${cluster.id}/`))?.[settingsOf(planning).id] ?? Infinity;
  return enforcedAt > upgradeStartedAt ? 'the upgrade began before the rule was enforced' : undefined;
}

function describeChange(upgrade: KnownUpgrade): string {
  const { from, to, fromEmulated } = upgrade;
  return isSecondStep(upgrade) ? `stop emulating ${fromEmulated} on ${to}` : `go from ${from} to ${to}`;
}

function describeBaseline({ trial: { baseline } }: GuardState): string {
  if (!baseline) return 'No health was recorded before the version arrived.';
  return `The baseline has ${count(Object.keys(baseline.workloads).length, 'workload')}, recorded up to ${iso(baseline.at)}.`;
}

function describeResponse(planning: GuardPlanning, state: GuardState): string {
  if (state.onlyReportsBecause) return `only report, as ${state.onlyReportsBecause}`;
  if (!planning.run.target.pool) return 'report. A control plane is never rolled back';
  return state.onRegression ?? settingsOf(planning).onRegression;
}

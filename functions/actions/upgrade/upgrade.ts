// The `upgrade` action on a pool: it has GKE upgrade the pool. `follow-guard.ts` then waits for the verdict.
import type { Operation } from '../../../shared/clients/gke-model.ts';
import { compareVersions } from '../../../shared/clients/versions.ts';
import type { Decision } from '../../../shared/engine/action.ts';
import { releaseSlots } from '../../../shared/engine/gates.ts';
import { next, refuse, type Interruption, type Outcome } from '../../../shared/engine/outcome.ts';
import type { Planning, Step } from '../../../shared/engine/step.ts';
import { recordHealth } from '../../../shared/fleet/record-health.ts';
import type { OnRegression, UpgradeResult } from '../../../shared/fleet/upgrades.ts';
import { chooseVersion, nothingToDo } from './choose-version.ts';
import { ruleFor } from './guard.ts';
import { weakeningObjection } from './guard-rights.ts';
import { isUpgradeOf } from './history.ts';
import type { UpgradeHint, UpgradeInput } from './input.ts';
import { findPool, isAsleep, poolNameOf, refuseMissingPool } from './pool.ts';
import { editUpgrades } from './records.ts';
import { notesOnEarlierRollback } from './rollback-plan.ts';
import { readPoolVersions, upgradeReaching, type UpgradeState } from './upgrade-checks.ts';

export type UpgradeStepName = 'startUpgrade' | 'startControlPlane' | 'followGuard' | 'completeControlPlane';
export type UpgradeStep = Step<UpgradeInput, UpgradeState, UpgradeHint>;
export type UpgradeOutcome = Outcome<UpgradeStepName, UpgradeResult>;

export async function planUpgrade(
  planning: Planning<UpgradeInput, UpgradeHint>,
): Promise<Decision<UpgradeState, UpgradeStepName, UpgradeResult>> {
  const { cluster, run } = planning;
  if (cluster.autopilot)
    return refuse('impossible', 'On Autopilot, GKE upgrades the nodes by itself, after the control plane.');
  const pool = findPool(planning);
  if (!pool) return refuseMissingPool(planning);
  const versions = await readPoolVersions(planning, pool);
  const from = versions.oldest;
  const to = await chooseVersion(planning, from);
  if (typeof to !== 'string') return to;

  // If the pool has passed the version since an earlier plan, nobody has asked to go back.
  const isGoingBack = compareVersions(to, from) < 0 && !run.plan && !planning.triggerData?.rollout;
  if (isGoingBack) return refuse('impossible', `${to} is older than ${from}. To go back, use rollback.`);
  if (compareVersions(to, from) <= 0) return nothingToDo(`Pool ${pool.name} runs ${from} already.`, from);
  const running = upgradeReaching(versions, to);
  if (running) {
    const reason = `GKE is already taking pool ${pool.name} to ${running.to}, so there is nothing to do.`;
    return nothingToDo(`${reason} This run does not guard that upgrade.`, running.to);
  }

  const weakening = weakeningObjection(planning);
  const notes = ['Every node is drained and replaced.', `On a regression: ${onRegression(planning)}.`];
  notes.push(...(await notesOnEarlierRollback(planning, to)));
  if (await isAsleep(planning)) notes.push('The pool is asleep, so the upgrade waits for it to wake.');
  return {
    kind: 'plan',
    summary: `Upgrade pool ${pool.name} from ${from} to ${to}, under a guard.`,
    notes,
    impacts: [{ what: 'Every node is replaced, to run', names: [to], isAskedFor: true }],
    blockers: weakening ? [refuse('forbidden', weakening)] : [],
    disruptive: true,
    first: 'startUpgrade',
    state: { from, to },
  };
}

function onRegression(planning: Planning<UpgradeInput>): OnRegression {
  const rule = ruleFor(planning, planning.run.target.pool);
  return planning.input.onRegression ?? rule?.onRegression ?? 'rollback';
}

export async function startUpgrade(step: UpgradeStep): Promise<UpgradeOutcome> {
  const { state, cluster } = step;
  const pool = poolNameOf(step);
  const description = `upgrading pool ${pool} to ${state.to}`;
  const unfinished = await step.gkeWrite({
    kind: 'disruptive',
    description,
    change: { what: `the version of pool ${pool}`, before: state.from, after: state.to },
    onBlocked: (blocker) => waitWithoutSlots(step, blocker),
    beforeSend: () => prepareGuard(step),
    send: (gke) => gke.setVersion(cluster, pool, state.to),
    // An operation names no version. If it is this run's, the pool shows this run's target.
    matches: (operation) => isUpgradeOf(pool)(operation) && findPool(step)?.version === state.to,
    isApplied: () => state.operation !== undefined,
    onStarted: (operation) => recordStart(step, operation, description),
  });
  return unfinished ?? next('followGuard');
}

export function recordStart(step: UpgradeStep, operation: Operation, description: string): void {
  step.state.operation = operation.name;
  step.state.auditEntry = step.run.pendingWrite?.audit;
  step.note(`GKE is ${description}.`);
}

/** The wait can last days, and other runs need the concurrency slots. */
export async function waitWithoutSlots(step: UpgradeStep, blocker: Interruption): Promise<Interruption> {
  await releaseSlots(step);
  if (await isAsleep(step)) step.state.lastAsleepAt = step.now;
  return blocker;
}

/** GKE's notification may start the guard before this run hears back. */
export async function prepareGuard(step: UpgradeStep): Promise<void> {
  const { state, cluster, records, run, input, now } = step;
  await recordHealth(step);
  const requested = { to: state.to, at: now, soak: input.soak, onRegression: onRegression(step) };
  await editUpgrades(records, cluster.id, run.target.pool, { requested });
}

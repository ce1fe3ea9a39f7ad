// Starts the one guard of an upgrade, whether a notification or discovery has found that upgrade.
import type { Run } from '../../../shared/engine/run.ts';
import { runs } from '../../../shared/engine/runs.ts';
import { runId } from '../../../shared/engine/start.ts';
import type { Reconciliation, TriggerView } from '../../../shared/engine/view.ts';
import type { Notification } from '../../../shared/notify/gke-notification.ts';
import { rememberUpgrade } from './autopilot.ts';
import { holdsGuardLock, ruleFor, type GuardState } from './guard.ts';
import { hintOf, isUpward, latestUpgrade, type KnownUpgrade } from './history.ts';
import type { UpgradeHint } from './input.ts';
import { GUARD } from '../../../shared/fleet/upgrades.ts';

/** The notifications of an upgrade's start and end name the same operation, so in any order they start one guard. */
export async function guardNotifiedUpgrade(view: TriggerView, notification: Notification): Promise<void> {
  const { operation, pool, resourceType } = notification;
  const rule = ruleFor(view, pool);
  const hint: UpgradeHint = {
    operation,
    from: notification.currentVersion,
    to: notification.targetVersion,
    fromEmulated: notification.currentEmulatedVersion,
    toEmulated: notification.targetEmulatedVersion,
  };
  const isAboutPool = resourceType === 'NODE_POOL';
  const namesPool = pool !== undefined;
  if (!rule || !operation || !hint.to || isAboutPool !== namesPool) return;

  // A notification alone does not show that it is about a resumed upgrade, or about a second step.
  const upgrade = await latestUpgrade(view, pool, hint);
  if (upgrade?.operations.includes(operation)) {
    await ensureGuard(view, pool, upgrade);
  } else if (isUpward(hint)) {
    // The guard waits for GKE to confirm it.
    await view.ensureRun({ action: GUARD.name, pool, rule: rule.id, triggerData: hint, key: [operation] });
  }
}

export async function ensureGuard(
  view: TriggerView | Reconciliation,
  pool: string | undefined,
  upgrade: KnownUpgrade,
  trigger?: 'discovery',
): Promise<Run | undefined> {
  const rule = ruleFor(view, pool);
  if (!rule || !upgrade.operation || !isUpward(upgrade)) return undefined;
  await rememberUpgrade(view, pool, upgrade);
  const key = [(await guardedOperation(view, pool, upgrade)) ?? upgrade.operation];
  const guard = await view.ensureRun({
    action: GUARD.name,
    pool,
    rule: rule.id,
    triggerData: hintOf(upgrade),
    key,
    trigger,
  });
  // In a pause it looks seldom, and GKE is replacing nodes again.
  const isPaused = isJudging(guard) && stateOf(guard)?.stage?.name === 'paused';
  if (isPaused && !knowsLatestAttempt(guard, upgrade)) await view.wakeRun(guard.id);
  return guard;
}

/** A resumed upgrade keeps its guard. It needs a new one only if that has stopped judging without seeing this attempt. */
async function guardedOperation(
  { records, cluster }: TriggerView | Reconciliation,
  pool: string | undefined,
  upgrade: KnownUpgrade,
): Promise<string | undefined> {
  for (const operation of upgrade.operations.toReversed()) {
    const guard = await records.get(runs, runId(GUARD.name, cluster.id, pool, [operation]));
    if (!guard) continue;
    return isJudging(guard) || knowsLatestAttempt(guard, upgrade) ? operation : undefined;
  }
  return undefined;
}

function isJudging(guard: Run): boolean {
  return guard.phase.kind === 'planning' || holdsGuardLock(guard);
}

/** It may still be in format 1, which has no stage. */
function stateOf({ phase }: Run): (Pick<GuardState, 'upgrade'> & Partial<GuardState>) | undefined {
  return phase.progress?.state as GuardState | undefined;
}

/** Whether the guard was started for the upgrade's latest attempt, or has seen that since. */
export function knowsLatestAttempt(guard: Run, { operation }: KnownUpgrade): boolean {
  const hint = guard.triggerData as UpgradeHint | undefined;
  return hint?.operation === operation || stateOf(guard)?.upgrade.operation === operation;
}

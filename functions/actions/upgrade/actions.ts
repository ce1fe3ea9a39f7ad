import type { Action } from '../../../shared/engine/action.ts';
import { exclusiveLock } from '../../../shared/engine/locks.ts';
import { failureAlert } from '../../../shared/engine/run-alerts.ts';
import { finalizeGuard, guardFailureAlert } from './conclude.ts';
import { controlPlanePreconditions } from './control-plane-checks.ts';
import { completeControlPlane, planControlPlane, startControlPlane } from './control-plane.ts';
import { finalizeUpgrade, followGuard, upgradeFailureAlert } from './follow-guard.ts';
import {
  format1RegressionAlert,
  migrateGuard,
  migrateHoldOrRelease,
  migrateRollback,
  migrateUpgrade,
} from './format-1.ts';
import { guardLock, type GuardState, type GuardStepName } from './guard.ts';
import { planGuard } from './guard-plan.ts';
import { rightsToStopGuard, rightsToStopHold, rightsToStopResponse } from './guard-rights.ts';
import { finalizeHalt, haltUpgrade, planHalt } from './halt.ts';
import type { HaltState, HaltStepName, HaltTriggerData } from './halt.ts';
import { regressionAlert } from './harm.ts';
import { upgradeState } from './history.ts';
import { finalizeHold, holdPreconditions, placeExclusion, planHold, saveHold } from './hold.ts';
import { holdLock } from './hold-records.ts';
import type { HoldState, HoldStepName, HoldTriggerData } from './hold.ts';
import { GuardInput, HoldInput, NoInput, UpgradeInput, type UpgradeHint } from './input.ts';
import { haltLock, rollbackLock } from './pool.ts';
import { guardProgress, haltProgress, rollbackProgress, upgradeProgress } from './progress.ts';
import { describeHold, planRelease, removeExclusion, type ReleaseStepName } from './release.ts';
import { respond } from './respond.ts';
import type {
  GuardResult,
  HaltResult,
  HoldResult,
  ReleaseResult,
  RollbackResult,
  UpgradeResult,
} from '../../../shared/fleet/upgrades.ts';
import { planRollback, rollbackPreconditions } from './rollback-plan.ts';
import type { RollbackState, RollbackStepName, RollbackTriggerData } from './rollback-plan.ts';
import { finalizeRollback, goBack, stopUpgrade, verify } from './rollback.ts';
import { upgradePreconditions, type UpgradeState } from './upgrade-checks.ts';
import { planUpgrade, startUpgrade, type UpgradeStepName } from './upgrade.ts';
import { watch } from './watch.ts';

export const upgrade: Action<UpgradeInput, UpgradeState, UpgradeHint, UpgradeResult, UpgradeStepName> = {
  name: 'upgrade',
  help: {
    summary: 'Upgrade a node pool or the control plane, under guard.',
    example: 'apps --on-regression rollback',
  },
  scope: 'either',
  scopeOf: ({ controlPlane }) => (controlPlane ? 'cluster' : 'pool'),
  input: UpgradeInput,
  locks: (target) => [exclusiveLock('upgrade', target)],
  plan: (planning) => (planning.run.target.pool ? planUpgrade(planning) : planControlPlane(planning)),
  preconditions: (step) =>
    step.run.target.pool ? upgradePreconditions(step) : controlPlanePreconditions(step),
  steps: { startUpgrade, startControlPlane, followGuard, completeControlPlane },
  finalize: finalizeUpgrade,
  failureAlert: upgradeFailureAlert,
  progress: upgradeProgress,
  isReportedByParent: ({ triggerData }) => (triggerData as UpgradeHint | undefined)?.rollout !== undefined,
  stored: { format: 2, migrate: migrateUpgrade },
};

/** Without a pool, it guards the control plane. */
export const guard: Action<GuardInput, GuardState, UpgradeHint, GuardResult, GuardStepName> = {
  name: 'guard',
  help: {
    summary: 'Judge the latest upgrade of a node pool, or of the control plane.',
    example: 'apps --soak 1h',
  },
  scope: 'either',
  input: GuardInput,
  locks: (target) => [guardLock(target)],
  supersedes: true,
  rightsToStop: rightsToStopGuard,
  plan: planGuard,
  steps: { watch, respond },
  finalize: finalizeGuard,
  failureAlert: guardFailureAlert,
  progress: guardProgress,
  stored: { format: 2, migrate: migrateGuard },
};

export const rollback: Action<object, RollbackState, RollbackTriggerData, RollbackResult, RollbackStepName> =
  {
    name: 'rollback',
    help: { summary: "Undo a node pool's latest upgrade.", example: 'apps' },
    scope: 'pool',
    input: NoInput,
    locks: (target) => [rollbackLock(target)],
    targetState: upgradeState,
    rightsToStop: rightsToStopResponse,
    plan: planRollback,
    preconditions: rollbackPreconditions,
    steps: { stopUpgrade, goBack, verify },
    finalize: finalizeRollback,
    failureAlert: ({ target, cause }) => (cause.parent ? regressionAlert(target) : undefined),
    resolves: ({ target }) => [
      regressionAlert(target),
      format1RegressionAlert(target),
      ...['upgrade', 'guard', 'halt', 'rollback'].map((action) => failureAlert(action, target)),
    ],
    progress: rollbackProgress,
    stored: { format: 2, migrate: migrateRollback },
  };

export const halt: Action<object, HaltState, HaltTriggerData, HaltResult, HaltStepName> = {
  name: 'halt',
  help: { summary: "Stop a node pool's upgrade where it is.", example: 'apps' },
  scope: 'pool',
  input: NoInput,
  locks: (target) => [haltLock(target)],
  targetState: upgradeState,
  rightsToStop: rightsToStopResponse,
  plan: planHalt,
  steps: { stopUpgrade: haltUpgrade },
  finalize: finalizeHalt,
  progress: haltProgress,
};

export const hold: Action<HoldInput, HoldState, HoldTriggerData, HoldResult, HoldStepName> = {
  name: 'hold',
  help: {
    summary: 'Keep automatic upgrades away from a cluster.',
    example: '--for 3d --reason "release week"',
  },
  scope: 'cluster',
  input: HoldInput,
  locks: (target) => [holdLock(target)],
  rightsToStop: rightsToStopHold,
  plan: planHold,
  preconditions: holdPreconditions,
  steps: { saveHold, editPolicy: placeExclusion },
  finalize: finalizeHold,
  // A guard's own message names the clusters that it holds.
  isRoutine: ({ cause }) => cause.parent !== undefined,
  stored: { format: 2, migrate: migrateHoldOrRelease },
};

export const release: Action<object, object, HoldTriggerData, ReleaseResult, ReleaseStepName> = {
  name: 'release',
  help: { summary: "Lift steward's hold on a cluster.", example: '' },
  scope: 'cluster',
  input: NoInput,
  locks: (target) => [holdLock(target)],
  targetState: describeHold,
  plan: planRelease,
  steps: { editPolicy: removeExclusion },
  stored: { format: 2, migrate: migrateHoldOrRelease },
};

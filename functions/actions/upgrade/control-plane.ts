// The `upgrade` action on a control plane. A minor upgrade has two steps where GKE offers that. The first runs the
// new version as if it were the old minor, and can be undone. The second ends that emulation, and cannot.
import { isKind } from '../../../shared/clients/errors.ts';
import { compareVersions, minorName, minorOf } from '../../../shared/clients/versions.ts';
import type { Decision, Plan } from '../../../shared/engine/action.ts';
import { holdersOf } from '../../../shared/engine/locks.ts';
import { fail, next, refuse, replan, wait } from '../../../shared/engine/outcome.ts';
import type { GkeWrite, Planning } from '../../../shared/engine/step.ts';
import type { UpgradeResult } from '../../../shared/fleet/upgrades.ts';
import { hasTwoSteps } from '../../../shared/fleet/version-rules.ts';
import { DAY, MINUTE } from '../../../shared/time/duration.ts';
import { sentence } from '../../../shared/words.ts';
import { chooseControlPlaneVersion, nothingToDo } from './choose-version.ts';
import { guardLock } from './guard.ts';
import { weakeningObjection } from './guard-rights.ts';
import { isUpgradeOf, latestUpgrade } from './history.ts';
import type { UpgradeHint, UpgradeInput } from './input.ts';
import { isAsleep } from './pool.ts';
import { checkRemovedApis } from './removed-apis.ts';
import type { UpgradeState } from './upgrade-checks.ts';
import { prepareGuard, recordStart, waitWithoutSlots } from './upgrade.ts';
import type { UpgradeOutcome, UpgradeStep, UpgradeStepName } from './upgrade.ts';

type UpgradePlanning = Planning<UpgradeInput, UpgradeHint>;
type UpgradeDecision = Decision<UpgradeState, UpgradeStepName, UpgradeResult>;

/** GKE's longest. Steward takes the second step itself, and this leaves a person the most time if it does not. */
const GKE_SOAK_MS = 7 * DAY;
const SECOND_STEP_NOTE = 'The second step follows only on a healthy verdict, and cannot be undone.';

export async function planControlPlane(planning: UpgradePlanning): Promise<UpgradeDecision> {
  const { cluster, run, triggerData } = planning;
  const from = cluster.version;
  const to = await chooseControlPlaneVersion(planning);
  if (typeof to !== 'string') return to;
  // If the control plane has passed the version since an earlier plan, nobody has asked to go back.
  const isGoingBack = compareVersions(to, from) < 0 && !run.plan && !triggerData?.rollout;
  if (isGoingBack)
    return refuse('impossible', `${to} is older than ${from}, and steward never downgrades a control plane.`);
  if (to === from && cluster.emulatedVersion) return planCompletion(planning);
  if (compareVersions(to, from) <= 0) return nothingToDo(`The control plane runs ${from} already.`, from);

  const { twoStepRefusal } = (run.phase.progress?.state ?? {}) as Partial<UpgradeState>;
  const isMinor = minorOf(to) > minorOf(from);
  const isInTwoSteps = hasTwoSteps(from, to) && !twoStepRefusal;
  const summary = `Upgrade the control plane from ${from} to ${to}${isInTwoSteps ? ', in two steps' : ''}, under a guard.`;
  const question = `GKE will not upgrade to ${to} in two steps here. ${twoStepRefusal ?? ''} In one step, it cannot be undone. Go ahead?`;
  return {
    ...(await commonPlan(planning, to, isMinor, describeUndo(from, isMinor, isInTwoSteps))),
    summary,
    approval: twoStepRefusal ? { subject: [summary], question } : undefined,
    first: 'startControlPlane',
    state: { from, to, step: isInTwoSteps ? 'first' : undefined, twoStepRefusal },
  };
}

function describeUndo(from: string, isMinor: boolean, isInTwoSteps: boolean): string {
  if (isInTwoSteps)
    return `After the first step it behaves as ${minorName(from)}, and can go back to ${from} for a week. ${SECOND_STEP_NOTE}`;
  if (isMinor) return 'This cannot be undone: a control plane never goes back to an older minor.';
  return `Steward never undoes it. A person can go back to ${from} for as long as GKE offers that.`;
}

/** For a control plane that an earlier run, or GKE, has left between the two steps. */
async function planCompletion(planning: UpgradePlanning): Promise<UpgradeDecision> {
  const { cluster, records, run } = planning;
  const to = cluster.version;
  const [guard] = await holdersOf(records, guardLock(run.target));
  if (guard) return wait(`Waiting for guard ${guard}, which is judging the first step.`, { everyMs: MINUTE });
  const from = (await latestUpgrade(planning, undefined))?.from ?? to;
  return {
    ...(await commonPlan(planning, to, true, SECOND_STEP_NOTE)),
    summary: `Judge the first step of the control plane's upgrade to ${to}, and then take the second.`,
    first: 'followGuard',
    state: { from, to, step: 'first' },
  };
}

async function commonPlan(
  planning: UpgradePlanning,
  to: string,
  isMinor: boolean,
  undo: string,
): Promise<Omit<Plan<UpgradeState>, 'summary' | 'first' | 'state'>> {
  const { cluster } = planning;
  const notes = [undo];
  // Under a rollout the plan is made again at every look, and the preconditions check this when the time has come.
  if (isMinor && !planning.triggerData?.rollout) notes.push((await checkRemovedApis(planning, to)).note);
  if (!cluster.regional)
    notes.push('The control plane is zonal, so its API is down for some minutes. Workloads keep running.');
  if (cluster.autopilot) notes.push('GKE then upgrades the nodes by itself.');
  if (await isAsleep(planning)) notes.push('A pool is asleep, so the upgrade waits for it to wake.');
  const weakening = weakeningObjection(planning);
  return {
    kind: 'plan',
    notes,
    impacts: [{ what: 'The control plane is restarted, to run', names: [to], isAskedFor: true }],
    blockers: weakening ? [refuse('forbidden', weakening)] : [],
    disruptive: true,
  };
}

export async function startControlPlane(step: UpgradeStep): Promise<UpgradeOutcome> {
  const { state, cluster } = step;
  const soakMs = state.step === 'first' ? GKE_SOAK_MS : undefined;
  try {
    return await changeControlPlane(step, `upgrading the control plane to ${state.to}`, {
      change: { what: 'the version of the control plane', before: state.from, after: state.to },
      // Somebody else may have taken the first step.
      check: () => (cluster.version === state.to ? replan() : undefined),
      send: (gke) => gke.setControlPlaneVersion(cluster, state.to, soakMs),
    });
  } catch (error) {
    const isAboutTwoSteps = isKind(error, 'terminal') && /rollback.?safe|soak|two.step/i.test(error.message);
    if (!isAboutTwoSteps || !soakMs) throw error;
    state.twoStepRefusal = sentence(error.message);
    return replan();
  }
}

export async function completeControlPlane(step: UpgradeStep): Promise<UpgradeOutcome> {
  const { state, cluster } = step;
  const { from, to } = state;
  if (minorOf(cluster.version) < minorOf(to))
    return fail(`The control plane was taken back to ${cluster.version}, so there is no second step.`);
  return changeControlPlane(step, `completing the control plane's upgrade to ${to}`, {
    change: {
      what: 'the minor that the control plane behaves as',
      before: minorName(from),
      after: minorName(to),
    },
    send: (gke) => gke.completeControlPlaneUpgrade(cluster),
  });
}

async function changeControlPlane(
  step: UpgradeStep,
  description: string,
  write: Pick<GkeWrite<UpgradeOutcome>, 'change' | 'check' | 'send'>,
): Promise<UpgradeOutcome> {
  const { state, run } = step;
  const latest = run.pendingWrite ? await latestUpgrade(step, undefined) : undefined;
  const unfinished = await step.gkeWrite({
    ...write,
    kind: 'disruptive',
    description,
    onBlocked: (blocker) => waitWithoutSlots(step, blocker),
    beforeSend: () => prepareGuard(step),
    // An operation names no version. GKE's history does.
    matches: (operation) =>
      isUpgradeOf(undefined)(operation) && latest?.operation === operation.name && latest.to === state.to,
    isApplied: () => state.operation !== undefined,
    onStarted: (operation) => recordStart(step, operation, description),
  });
  return unfinished ?? next('followGuard');
}

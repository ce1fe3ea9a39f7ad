// Says how one workload does, short of blaming the change. It is healthy only if its Ready Pods show that.
import { formatDuration, HOUR, MINUTE } from '../../time/duration.ts';
import { iso } from '../../time/instant.ts';
import { clip, count, list, oneLine, sentence } from '../../words.ts';
import { usualCounts } from './baseline.ts';
import { ageToProve, hasPodOfAge } from './deaths.ts';
import { distinct } from './history.ts';
import { diesOnNew, failingOnNew, usuallyFailing, wasSteady, type Check, type Observed } from './observe.ts';
import { hasError, isFailing, isInService, isTroubled } from './pod-health.ts';
import type { Evidence, Finding, TrialSetup } from './trial.ts';

/** After a lapse, or a late start, a workload has to run well for the length of the soak, up to this. */
const LONGEST_STEADY_MS = 30 * MINUTE;
const LEAST_LAPSES_ALLOWED = 2;
const SOAK_PER_LAPSE_MS = 4 * HOUR;

type Judgement = [finding: Finding, detail?: string | undefined];

export function examineWorkload(check: Check, observed: Observed): Evidence {
  noteSteadiness(check, observed);
  const { name, ready, wanted, onNew, before } = observed;
  const [finding, detail] = judge(check, observed);
  const { notes } = observed;
  if (finding === 'healthy') notes.provenAt = check.now;
  else if (finding === 'failing' || notes.failedAtAgeMs !== undefined) notes.provenAt = undefined;
  const addOn = before.isAddOn ? true : undefined;
  return { name, finding, detail, ready, wanted, readyOnNew: onNew.filter(isInService).length, addOn };
}

/** Whether unchanged Pods fail on the new nodes, and more of them than used to. */
export function isSuspect(observed: Observed): boolean {
  if (observed.wanted === 0) return false;
  if (diesOnNew(observed)) return true;
  const failing = failingOnNew(observed).length;
  const isMoreThanUsual = failing > usuallyFailing(observed) || observed.ready < observed.wanted;
  return observed.notes.rejection !== undefined || (failing > 0 && isMoreThanUsual);
}

function judge(check: Check, observed: Observed): Judgement {
  const { setup } = check;
  const { before, wanted, ready, onNew } = observed;
  if (wanted === 0)
    return ['not-judged', before.mayFinish ? 'It has finished.' : 'It was scaled to zero or removed.'];
  if (isSuspect(observed)) return ['failing', describeFailure(setup, observed)];
  if (isAsleep(setup, observed)) return ['not-judged', 'Its pool is asleep.'];

  const belongsHere = onNew.length > 0 || before.pools.some((pool) => setup.pools.includes(pool));
  if (ready < wanted) return judgeShortage(check, observed, belongsHere);
  if (!onNew.some(isInService))
    return belongsHere
      ? ['not-tested', describeAbsence(observed)]
      : ['not-judged', describeBadDeploy(observed)];
  return judgeSteadiness(check, observed);
}

function isAsleep({ sleepingPools }: TrialSetup, { before, pods, ready, wanted }: Observed): boolean {
  const ranOnSleepingPool = before.pools.some((pool) => sleepingPools.includes(pool));
  return (
    ranOnSleepingPool && ready < wanted && pods.every((pod) => isInService(pod) || pod.state === 'stranded')
  );
}

function judgeShortage({ now, setup }: Check, observed: Observed, belongsHere: boolean): Judgement {
  const { pods, ready, wanted, notes, patience, changed, creationFailure, isWantedKnown } = observed;
  const badDeploy = describeBadDeploy(observed);
  if (!belongsHere && changed.length > 0) return ['not-judged', badDeploy];

  const facts = `It has ${ready} of ${count(wanted, 'Ready Pod')}.`;
  const hasWaited = (since = now) => now - since >= setup.startupGraceMs;
  const failing = pods.find((pod) => isFailing(pod, patience));
  const stranded = pods.find(({ state, since }) => state === 'stranded' && hasWaited(since));
  if (badDeploy) return ['failing', `${facts} ${badDeploy}`];
  if (failing) return ['failing', `${facts} It fails on other nodes (${failing.reason}).`];
  if (stranded) return ['failing', `${facts} A Pod cannot run: ${stranded.reason}.`];
  if (pods.length >= wanted || !hasWaited(notes.shortSince)) return ['settling', facts];
  if (observed.hasLostNodes) return ['failing', 'It ran on the pool, and selects none of its nodes now.'];
  if (creationFailure) return ['failing', `${facts} ${sentence(clip(oneLine(creationFailure), 300))}`];
  if (isWantedKnown) return ['failing', `${facts} Its controller has not created the others.`];
  return ['failing', `${facts} Steward cannot tell from its controller whether it was scaled down.`];
}

function judgeSteadiness({ now, trial, setup }: Check, observed: Observed): Judgement {
  const { notes, before } = observed;
  const { lapses = 0, steadySince, failedAtAgeMs } = notes;
  const badDeploy = describeBadDeploy(observed);
  if (!wasSteady(observed)) return ['healthy', badDeploy ?? 'It was unsteady before, so it is held to less.'];
  if (lapses > Math.max(LEAST_LAPSES_ALLOWED, setup.soakMs / SOAK_PER_LAPSE_MS))
    return ['failing', `It has failed or restarted ${lapses} times in the soak, and was steady before.`];
  if (failedAtAgeMs !== undefined) {
    const age = formatDuration(ageToProve(failedAtAgeMs));
    return ['settling', `Its Pods have failed there before, and none has yet run well at an age of ${age}.`];
  }
  const neededMs = Math.min(setup.soakMs, LONGEST_STEADY_MS);
  if (now - (steadySince ?? Infinity) >= neededMs) {
    if (!awaitsOlderPod(observed, neededMs, now)) return ['healthy', badDeploy];
    return ['settling', `Its Pods were replaced, and none has yet run for ${formatDuration(neededMs)}.`];
  }
  // A busy cluster always has a workload that has only just arrived. One that has failed there is no newcomer.
  const arrivedLate = !notes.wasTroubled && (steadySince ?? 0) > (trial.soakEndedAt ?? now);
  if (arrivedLate || before.mayFinish) return ['not-tested', 'It has not run there for long enough.'];
  return ['settling', `It has yet to run well for ${formatDuration(neededMs)}.`];
}

/**
 * A rotation, a drain or a deploy can replace every Pod before it is old enough to fail.
 * Some workloads never keep a Pod for long, so the wait for an older one has an end.
 */
function awaitsOlderPod({ notes, onNew, before }: Observed, neededMs: number, now: number): boolean {
  if (before.mayFinish || now - (notes.steadySince ?? now) >= 2 * neededMs) return false;
  return !hasPodOfAge(onNew, neededMs, now);
}

function noteSteadiness({ now, setup }: Check, observed: Observed): void {
  const { notes, comparable, onNew, patience, before, hasLapsed, ready, wanted } = observed;
  const troubled = comparable.filter((pod) => isTroubled(pod, patience));
  const isLapsing = hasLapsed || troubled.length > usualCounts(before).notReady;
  if (isLapsing) notes.wasTroubled = true;
  // While nodes are being replaced, whatever a workload depends on is on the move too.
  const isSoaking = setup.changeEndedAt !== undefined;
  if (isLapsing && isSoaking && notes.steadySince !== undefined) notes.lapses = (notes.lapses ?? 0) + 1;
  if (isLapsing || !onNew.some(isInService)) notes.steadySince = undefined;
  else if (ready >= wanted) notes.steadySince ??= now;
}

function describeFailure({ subject }: TrialSetup, observed: Observed): string {
  const { notes, comparable } = observed;
  const failing = failingOnNew(observed);
  const [first] = failing;
  if (!first && notes.rejection) return `Its Pods are rejected on new nodes (${notes.rejection.reason}).`;
  if (!first)
    return `Its Pods on new nodes have restarted or been evicted ${notes.deaths?.count ?? 0} times.`;
  const pods = `${failing.length} of ${count(comparable.length, 'Pod')}${subject === 'nodes' ? ' on new nodes' : ''}`;
  const nodes = list(
    distinct(failing, ({ node }) => node?.name),
    3,
  );
  const verb = failing.length === 1 ? 'fails' : 'fail';
  return `${pods} ${verb} (${first.reason}) on ${nodes}, since ${iso(first.since)}.`;
}

function describeBadDeploy({ changed, change, patience }: Observed): string | undefined {
  const failing = changed.find((pod) => hasError(pod) && isFailing(pod, patience));
  if (!failing || !change) return undefined;
  return `It has had ${change} since the baseline, and those Pods fail (${failing.reason}).`;
}

function describeAbsence({ onNew }: Observed): string {
  return onNew.length > 0 ? 'None of its Ready Pods is on a new node.' : 'It runs on other nodes only.';
}

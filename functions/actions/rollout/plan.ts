// Plans a rollout: it picks the version, and refuses a wave that can never start.
import type { Cluster } from '../../../shared/clients/gke-model.ts';
import { minorOf } from '../../../shared/clients/versions.ts';
import type { Decision } from '../../../shared/engine/action.ts';
import { isObserving } from '../../../shared/engine/coverage.ts';
import { done, refuse, wait, type End } from '../../../shared/engine/outcome.ts';
import { runs } from '../../../shared/engine/runs.ts';
import type { FleetPlanning } from '../../../shared/engine/step.ts';
import { isInAnyOf, regressionsOf } from '../../../shared/fleet/regressions.ts';
import { rollouts, waveOf } from '../../../shared/fleet/rollouts.ts';
import { UPGRADE } from '../../../shared/fleet/upgrades.ts';
import { gateFor } from '../../../shared/policy/access.ts';
import type { Policy } from '../../../shared/policy/schema.ts';
import { groupsOf } from '../../../shared/policy/select.ts';
import { MINUTE } from '../../../shared/time/duration.ts';
import { count, list, quote, suggest } from '../../../shared/words.ts';
import { describeWaves, previewAsData } from './describe-plan.ts';
import { describeUnlisted, isBehind, listClusters, whyLeftAlone, whyTooMany } from './fleet.ts';
import type { RolloutInput } from './input.ts';
import { findGoals, Offers } from './offers.ts';
import { findEnforcedRollout, findRollout, type RolloutRule } from './policy.ts';
import { previewWaves, refuseWaveThatNeverStarts } from './preview.ts';
import { failingSince } from './relapse.ts';
import { stateOf, type Goal, type Member, type RolloutResult, type State, type StepName } from './state.ts';

type Planning = FleetPlanning<RolloutInput, Goal>;

export function refuseUnknownRule(policy: Policy, id: string): End {
  const ids = policy.rollouts.map((rule) => rule.id);
  return refuse('not-found', `The policy has no rollout rule ${quote(id)}. ${suggest(id, ids)}`);
}

export async function planRollout(planning: Planning): Promise<Decision<State, StepName, RolloutResult>> {
  const { policy, input, run, gke, records, now } = planning;
  const rule = findRollout(policy, input.rule);
  if (!rule) return refuseUnknownRule(policy, input.rule);
  const isOnlyPlanned = run.dryRun || isObserving(planning);
  if (!isOnlyPlanned && !findEnforcedRollout(policy, rule.id))
    return refuse('policy', `Rule ${rule.id} only observes.`);
  const listing = await listClusters(planning, rule.waves);
  const unlisted = Object.entries(listing.unlisted);
  if (unlisted.length > 0) return wait(describeUnlisted(unlisted), { everyMs: MINUTE });
  const clusters = listing.clusters.filter((cluster) => waveOf(policy, rule, cluster));
  if (clusters.length === 0) return refuse('policy', `No cluster is in any wave of rule ${rule.id}.`);
  const tooMany = whyTooMany(rule, clusters.length);
  if (tooMany) return refuse('impossible', tooMany);

  const earlierRun = (await records.get(rollouts, rule.id))?.run;
  const earlier = stateOf(earlierRun ? await records.get(runs, earlierRun) : undefined);
  const offers = new Offers(gke);
  const goal = await chooseGoal(planning, rule, clusters, offers, earlier);
  if (!goal) return nothingToDo(`No newer ${input.minor ? 'minor' : 'version'} is offered to every wave.`);
  const behind = clusters.filter((cluster) => isBehind(cluster, goal));
  if (behind.length === 0 && !hasUnfinishedWork(earlier, goal))
    return nothingToDo(whyNoneIsBehind(clusters, goal));

  const isUnderWay =
    earlierRun !== run.id && earlier?.version === goal.version && earlier.endedAt === undefined;
  const duplicate = isUnderWay
    ? [refuse('conflict', `Run ${earlierRun ?? ''} is rolling ${goal.version} out already.`)]
    : [];

  const members: State['members'] = {};
  for (const cluster of clusters)
    members[cluster.id] = await firstMember(planning, rule, cluster, goal, earlier);
  const proven = new Set(Object.keys(members).filter((id) => members[id]?.state === 'healthy'));
  const waves = await previewWaves(
    { view: planning, offers, goal, by: run.cause.by, proven },
    rule,
    clusters,
  );
  const goalText = `Roll ${goal.version} out${goal.isMinor ? ' as a minor upgrade' : ''} under rule ${rule.id}`;
  const warning = await describeEarlierHarm(planning, rule, goal);
  return {
    kind: 'plan',
    summary: `${goalText}, to ${count(behind.length, 'cluster')} in ${count(rule.waves.length, 'wave')}.`,
    subject: [goalText],
    notes: [
      ...(warning ? [warning] : []),
      ...describeWaves(waves, goal),
      ...describeApprovals(policy, behind),
    ],
    approval: warning ? { subject: [goalText], question: `${warning} Roll it out all the same?` } : undefined,
    preview: previewAsData(waves, goal),
    impacts: [
      { what: 'The version that is rolled out', names: [goal.version], isAskedFor: true },
      { what: 'Clusters that are upgraded', names: behind.map(({ id }) => id), isAskedFor: true },
    ],
    blockers: [...duplicate, ...waves.flatMap((wave) => refuseWaveThatNeverStarts(wave, now) ?? [])],
    disruptive: true,
    first: 'advance',
    state: {
      ...goal,
      waves: rule.waves.map(({ group }) => ({ group })),
      members,
      listedAt: now,
      unlisted: {},
      gaps: [],
    },
  };
}

async function describeEarlierHarm({ records }: Planning, rule: RolloutRule, { version }: Goal) {
  const harm = (await regressionsOf(records, version)).findLast((each) => isInAnyOf(rule.waves, each));
  if (!harm) return undefined;
  return `${version} broke ${harm.cluster} before (run ${harm.run}). A pool that was rolled back from it is not rolled back again without a person.`;
}

function describeApprovals(policy: Policy, clusters: Cluster[]): string[] {
  const gated = clusters.filter((cluster) =>
    gateFor(policy, [UPGRADE.name], groupsOf(policy, cluster), true),
  );
  if (gated.length === 0) return [];
  return [`Under approvals, each upgrade can need one of its own on ${list(gated.map(({ id }) => id))}.`];
}

function nothingToDo(reason: string): End<RolloutResult> {
  return done<RolloutResult>(reason, { result: { outcome: 'nothing-to-do' } });
}

function whyNoneIsBehind(clusters: Cluster[], goal: Goal): string {
  const older = clusters
    .filter(({ version }) => minorOf(version) < minorOf(goal.version))
    .map(({ id }) => id);
  if (older.length === 0) return `No cluster is behind ${goal.version}.`;
  return `No cluster on its minor is behind ${goal.version}. Give minor to upgrade ${list(older)} too.`;
}

/** A pool shows its new version as soon as its upgrade begins, even if that is then cut short. */
function hasUnfinishedWork(earlier: State | undefined, { version }: Goal): boolean {
  return earlier?.version === version && earlier.waves.some(({ passedAs }) => !passedAs);
}

async function chooseGoal(
  { policy, input, triggerData }: Planning,
  rule: RolloutRule,
  clusters: Cluster[],
  offers: Offers,
  earlier: State | undefined,
): Promise<Goal | undefined> {
  // `track` has chosen already.
  if (triggerData?.version) return { version: triggerData.version, isMinor: triggerData.isMinor };
  const withMinor = input.minor === true || rule.track === 'minor';
  const { version } = input;
  if (!version)
    return (await findGoals(offers, clusters, withMinor)).find(({ isMinor }) => isMinor || !input.minor);

  const [firstWave = []] = rule.waves
    .map((wave) => clusters.filter((cluster) => waveOf(policy, rule, cluster) === wave))
    .filter((members) => members.length > 0);
  const isNewMinor = firstWave.every((cluster) => minorOf(cluster.version) < minorOf(version));
  const wasMinor = earlier?.isMinor === true && minorOf(earlier.version) === minorOf(version);
  return { version, isMinor: withMinor || isNewMinor || wasMinor };
}

/** What an earlier rollout of the same version has proven stands, while the cluster runs that version and nothing fails. */
async function firstMember(
  { policy, records }: Planning,
  rule: RolloutRule,
  cluster: Cluster,
  goal: Goal,
  earlier: State | undefined,
): Promise<Member> {
  const wave = waveOf(policy, rule, cluster)?.group ?? '';
  const leftAlone = whyLeftAlone(cluster, goal);
  const before = earlier?.version === goal.version ? earlier.members[cluster.id] : undefined;
  const wasProven = !leftAlone && before?.state === 'healthy' && !isBehind(cluster, goal);
  if (!wasProven || (await failingSince(records, cluster.id, goal.version)).length > 0)
    return { wave, state: leftAlone ?? 'pending' };
  return { wave, state: 'healthy', run: before.run, soakMs: before.soakMs };
}

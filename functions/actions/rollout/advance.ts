// The step that a rollout repeats until its last wave is proven. Each time, it applies the new reports and does what is due.
import { isDeepStrictEqual } from 'node:util';
import { waitForChildren } from '../../../shared/engine/children.ts';
import { cancel, done, next, wait, type Wait } from '../../../shared/engine/outcome.ts';
import { projectsOf } from '../../../shared/fleet/list-groups.ts';
import { formatDuration, MINUTE } from '../../../shared/time/duration.ts';
import { iso } from '../../../shared/time/instant.ts';
import { adoptRegression, applyReport } from './apply-reports.ts';
import { describeUnlisted } from './fleet.ts';
import { refreshMembers } from './membership.ts';
import { findEnforcedRollout, type RolloutRule, type Wave } from './policy.ts';
import { publish } from './publish.ts';
import { askToAccept, askToBegin, askToPassUntested, summarizeWave } from './questions.ts';
import { REPORTS_AT_ONCE, takeReports, type Report } from './reports.ts';
import { RUNS_PER_STEP, startRechecks, startUpgrades } from './start-clusters.ts';
import { describeCounts, isTroubled, isUnfinished, membersOf, statusOfWave, waveResults } from './state.ts';
import type { RolloutOutcome, RolloutStep, State, WaveState } from './state.ts';

const LIST_EVERY_MS = 15 * MINUTE;
/** A wave ends only on a list of its clusters that is this fresh. */
const FRESH_LIST_MS = MINUTE;

const AGAIN = next('advance');

export async function advance(step: RolloutStep): Promise<RolloutOutcome> {
  const outcome = await doWhatIsDue(step);
  await resolveAlerts(step);
  await publish(step, step.state);
  return outcome;
}

async function resolveAlerts({ state, resolveAlert }: RolloutStep): Promise<void> {
  for (const { group } of state.waves) {
    if (!membersOf(state, group).some(([, member]) => isTroubled(member)))
      await resolveAlert(`failing ${group}`, `Nothing holds up the rollout in wave ${group} any more.`);
    // Each listing raises it again while there is a hold.
    await resolveAlert(`held ${group}`, `The rollout waits for no hold in wave ${group}.`, 4 * LIST_EVERY_MS);
  }
}

async function doWhatIsDue(step: RolloutStep): Promise<RolloutOutcome> {
  const { state, policy, input, records, run, now } = step;
  const rule = findEnforcedRollout(policy, input.rule);
  if (!rule) return cancel(`Rule ${input.rule} is no longer enforced.`);
  const reports = await takeReports(records, run.id);
  for (const report of reports) await applyReport(step, report);
  await adoptRegression(step);
  await step.reportChildren(runsSetAside(state, reports));
  if (state.regression) return next('holdVersion');
  if (reports.length === REPORTS_AT_ONCE) return AGAIN;
  const hasNewWaves = adoptWaves(step, rule);
  if (hasNewWaves || now - state.listedAt >= LIST_EVERY_MS) await refreshMembers(step, rule);

  const rechecks = await startRechecks(step);
  if (rechecks.error) return awaitGke(rechecks.error);
  const troubled = Object.entries(state.members).filter(([, member]) => isTroubled(member));
  const doubts = troubled.filter(([, member]) => member.state === 'inconclusive');
  if (doubts.length > 0) return (await askToAccept(step, doubts)) ?? AGAIN;
  if (troubled.length > 0)
    return waitForChildren('Nothing more is upgraded while something fails on the version.');

  const index = state.waves.findIndex(({ passedAs }) => !passedAs);
  const [wave, progress] = [rule.waves[index], state.waves[index]];
  const starting = await startWaitingClusters(step, rule, index);
  if (starting) return starting;
  if (!wave || !progress) return finish(step);
  return progress.hasBegun ? followWave(step, rule, wave, progress) : beginWave(step, wave, progress);
}

/** The rollout asks no question about a cluster that was skipped or has left. */
function runsSetAside({ members }: State, reports: Report[]): string[] {
  return reports
    .filter((report) => report.kind === 'progress')
    .filter(({ cluster }) => ['skipped', 'left'].includes(members[cluster]?.state ?? ''))
    .map(({ run }) => run);
}

/** The rule can be edited while its rollout runs. Returns whether its waves have changed. */
function adoptWaves({ state }: RolloutStep, rule: RolloutRule): boolean {
  const before = state.waves;
  state.waves = rule.waves.map(({ group }) => before.find((wave) => wave.group === group) ?? { group });
  return !isDeepStrictEqual(state.waves, before);
}

/** In the present wave, and in the earlier ones that a cluster has joined since. */
async function startWaitingClusters(step: RolloutStep, rule: RolloutRule, current: number) {
  const reached = current < 0 ? rule.waves : rule.waves.slice(0, current + 1);
  for (const [index, wave] of reached.entries()) {
    if (!step.state.waves[index]?.hasBegun) continue;
    const { count, error } = await startUpgrades(step, wave);
    if (count === RUNS_PER_STEP) return AGAIN;
    if (error && index === current) return awaitGke(error);
  }
  return undefined;
}

function awaitGke(reason: string): Wait {
  return wait(reason, { id: 'unreadable', on: 'children', everyMs: MINUTE });
}

async function beginWave(step: RolloutStep, wave: Wave, progress: WaveState): Promise<RolloutOutcome> {
  const { group, approve, during } = wave;
  if (approve && !progress.isApproved) {
    const waiting = await askToBegin(step, progress);
    if (waiting) return waiting;
    progress.isApproved = true;
    progress.approval = step.run.approval?.id;
  }
  const opening = during?.at(step.now);
  if (opening && !opening.inside) {
    const until = opening.nextChange;
    const when = until === undefined ? 'which does not come again' : `from ${iso(until)}`;
    return wait(`Wave ${group} goes during ${during?.text ?? ''}, ${when}.`, {
      id: 'during',
      on: 'children',
      until,
    });
  }
  progress.hasBegun = true;
  step.note(`Wave ${group} begins.`);
  return AGAIN;
}

async function followWave(
  step: RolloutStep,
  rule: RolloutRule,
  wave: Wave,
  progress: WaveState,
): Promise<RolloutOutcome> {
  const { state, policy, now } = step;
  const { group } = progress;
  const members = membersOf(state, group).filter(([, { isLate }]) => !isLate);
  if (members.some(([, member]) => isUnfinished(member))) {
    const doing = statusOfWave(state, progress) === 'soaking' ? 'soaking' : 'under way';
    return waitForChildren(`Wave ${group} is ${doing}.`, { id: `wave ${group}` });
  }

  const cutShort = members.filter(
    ([, member]) => member.state === 'healthy' && (member.soakMs ?? 0) < wave.soak,
  );
  for (const [, member] of cutShort) member.state = 'pending';
  if (cutShort.length > 0) return AGAIN;

  const blocked = members.filter(([, member]) => member.state === 'blocked' && !member.isAccepted);
  if (blocked.length > 0) return (await askToAccept(step, blocked)) ?? AGAIN;
  const isAccepted = members.some(([, member]) => member.isAccepted);
  const isTested = members.some(([, member]) => member.state === 'healthy');
  const needsPerson = !isTested && !isAccepted && hasLaterWork(state, group);
  const question = needsPerson ? await askToPassUntested(step, progress) : undefined;
  if (question) return question;

  if (now - state.listedAt >= FRESH_LIST_MS) {
    await refreshMembers(step, rule);
    return AGAIN;
  }
  const projects = projectsOf(policy, [group]);
  const unlisted = Object.entries(state.unlisted).filter(([project]) => projects.includes(project));
  if (unlisted.length > 0) return awaitGke(`Wave ${group} cannot end yet. ${describeUnlisted(unlisted)}`);
  if (isAccepted || needsPerson) progress.passedAs = 'accepted';
  else progress.passedAs = isTested ? 'healthy' : 'untested';
  await announceWave(step, wave, progress);
  return AGAIN;
}

/** If no other wave has a cluster to upgrade, it does not matter whether this one has proven the version. */
function hasLaterWork({ members }: State, group: string): boolean {
  return Object.values(members).some(({ wave, state }) => wave !== group && state === 'pending');
}

async function announceWave(
  step: RolloutStep,
  { soak }: Wave,
  { group, passedAs }: WaveState,
): Promise<void> {
  const { version, waves } = step.state;
  const verdicts = {
    healthy: `has proven ${version} through a soak of ${formatDuration(soak)}`,
    accepted: `has not proven ${version}, and a person has agreed to go on`,
    untested: `has not tested ${version}`,
    skipped: 'is skipped',
  };
  const verdict = verdicts[passedAs ?? 'untested'];
  const following = waves.find((wave) => !wave.passedAs);
  const outlook = following ? `Wave ${following.group} is next.` : 'That was the last wave.';
  const text = `Rollout ${step.input.rule}: wave ${group} ${verdict} (${summarizeWave(step, group)}). ${outlook}`;
  // The last wave's message stands for that of the run's end.
  await step.notify(following ? `wave ${group}` : 'end', text, { urgency: 'info' });
}

function finish({ state }: RolloutStep): RolloutOutcome {
  const members = Object.values(state.members);
  const isWritable = ({ wave }: { wave: string }) =>
    state.waves.some((each) => each.group === wave && each.hasBegun);
  if (members.some((member) => isUnfinished(member) && isWritable(member)))
    return waitForChildren('Waiting for the clusters that joined late.');
  const waves = waveResults(state);
  const counts = describeCounts(members.map((member) => member.state));
  return done(`The rollout of ${state.version} has finished: ${counts}.`, {
    result: { outcome: 'finished', version: state.version, waves },
  });
}

// The `skip` action: a person lets a rollout go on without one of its clusters, or without a wave.
import { suggestCommand, type SuggestedCommand } from '../../../shared/commands.ts';
import type { Decision } from '../../../shared/engine/action.ts';
import { done, next, refuse, wait, type End, type Outcome } from '../../../shared/engine/outcome.ts';
import { hasEnded } from '../../../shared/engine/run.ts';
import { runs } from '../../../shared/engine/runs.ts';
import type { FleetPlanning, FleetStep } from '../../../shared/engine/step.ts';
import { rollouts } from '../../../shared/fleet/rollouts.ts';
import { LOCAL } from '../../../shared/policy/access.ts';
import { ifRevision, outdated, revisionOf } from '../../../shared/revision.ts';
import { SECOND } from '../../../shared/time/duration.ts';
import { list, quote, sentence, suggest } from '../../../shared/words.ts';
import type { SkipInput } from './input.ts';
import { refuseUnknownRule } from './plan.ts';
import { findRollout } from './policy.ts';
import { reports, sendReport } from './reports.ts';
import { isTroubled, stateOf, type Member, type RolloutStep, type State } from './state.ts';

type Skipped = { cluster: string; wave?: undefined } | { wave: string; cluster?: undefined };
export type SkipState = Skipped & { rollout: string };
export type SkipResult = SkipState & { outcome: 'skipped' };
export type SkipStepName = 'tellRollout' | 'awaitRollout';
type SkipStep = FleetStep<SkipInput, SkipState>;

/** A message that suggests a skip may be read after the cluster has recovered, or during the next rollout. */
function skipRevision(rollout: string, member: Member | undefined): string {
  return revisionOf(rollout, member !== undefined && isTroubled(member));
}

export function skipCommand({ input, run }: RolloutStep, cluster: string, member: Member): SuggestedCommand {
  const flags = ['--reason', 'REASON', ...ifRevision(skipRevision(run.id, member))];
  return suggestCommand('go on without it', 'steward', 'skip', input.rule, cluster, ...flags);
}

export async function planSkip(
  planning: FleetPlanning<SkipInput>,
): Promise<Decision<SkipState, SkipStepName, SkipResult>> {
  const { policy, input, records, run } = planning;
  if (!findRollout(policy, input.rule)) return refuseUnknownRule(policy, input.rule);
  if (run.cause.by === undefined) return refuse('forbidden', 'Only a person skips a part of a rollout.');
  const record = await records.get(rollouts, input.rule);
  const rollout = record && !record.isOver ? await records.get(runs, record.run) : undefined;
  const state = stateOf(rollout);
  if (!rollout || !state) return refuse('not-found', `No rollout of rule ${input.rule} is under way.`);
  if (state.regression) return refuse('conflict', 'The rollout has found a regression, and is stopping.');
  const skipped = findTarget(state, input.target);
  if ('kind' in skipped) return skipped;

  const name = skipped.cluster ?? `wave ${skipped.wave}`;
  const member = skipped.cluster === undefined ? undefined : state.members[skipped.cluster];
  if (run.ifRevision !== undefined && run.ifRevision !== skipRevision(rollout.id, member)) {
    const standing = member ? `, where ${name} is ${member.state}` : '';
    return refuse('outdated', outdated(`Run ${rollout.id} is rolling out ${state.version}${standing}.`));
  }
  return {
    kind: 'plan',
    summary: `Skip ${name} in the rollout of ${state.version}.`,
    notes: [
      skipped.wave
        ? 'The next wave goes on without its proof.'
        : 'It is neither upgraded further nor judged, and its wave goes on without it.',
    ],
    impacts: [{ what: `The rollout of ${state.version} goes on without`, names: [name] }],
    // It lets a version through unproven, so it takes all that a rollout does.
    effects: [run.action, rollout.action],
    disruptive: true,
    first: 'tellRollout',
    state: { ...skipped, rollout: rollout.id },
  };
}

/** A cluster can be given by its short name, and a wave by its group alone, if nothing else has that name. */
function findTarget({ waves, members }: State, typed: string): Skipped | End {
  const target = typed.trim().toLowerCase();
  const wave = waves.find(({ group }) =>
    [group, `wave:${group}`].some((name) => name.toLowerCase() === target),
  );
  const ids = Object.keys(members);
  const clusters = ids.filter((id) => id === target || id.endsWith(`/${target}`));
  const meanings = wave ? [`wave:${wave.group}`, ...clusters] : clusters;
  if (meanings.length > 1)
    return refuse('not-found', `${quote(typed)} can mean ${list(meanings)}. Give one of those.`);
  if (wave?.passedAs) return refuse('outdated', `The rollout has left wave ${wave.group} behind already.`);
  if (wave) return { wave: wave.group };
  if (clusters[0]) return { cluster: clusters[0] };
  const names = [...waves.map(({ group }) => group), ...ids.map((id) => id.slice(id.lastIndexOf('/') + 1))];
  return refuse('not-found', `The rollout has no wave or cluster ${quote(typed)}. ${suggest(typed, names)}`);
}

export async function tellRollout(step: SkipStep): Promise<Outcome<SkipStepName, SkipResult>> {
  const { rollout, ...skipped } = step.state;
  const { by } = step.run.cause;
  const text = `${by === LOCAL ? 'The reason' : `${by ?? ''} gave this reason`}: ${sentence(step.input.reason)}`;
  await sendReport(step, rollout, { kind: 'skip', ...skipped, text, at: step.now });
  await step.wakeRun(rollout);
  return next('awaitRollout');
}

export async function awaitRollout({
  state,
  records,
  run,
}: SkipStep): Promise<Outcome<SkipStepName, SkipResult>> {
  const isUnread = (await records.get(reports, `${state.rollout}/${run.id}`)) !== undefined;
  if (!isUnread) return done('The rollout goes on without it.', { result: { outcome: 'skipped', ...state } });
  const rollout = await records.get(runs, state.rollout);
  if (!rollout || hasEnded(rollout)) return refuse('outdated', 'The rollout has ended meanwhile.');
  return wait(`Waiting for rollout ${state.rollout} to take note.`, { everyMs: 2 * SECOND });
}

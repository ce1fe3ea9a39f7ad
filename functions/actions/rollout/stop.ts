// How a rollout ends early, and what it puts back however it ends.
import { suggestCommand, type Advice } from '../../../shared/commands.ts';
import { cancel, fail, wait, type Wait } from '../../../shared/engine/outcome.ts';
import { runCommand } from '../../../shared/engine/run-commands.ts';
import type { Ending } from '../../../shared/engine/run.ts';
import { MINUTE } from '../../../shared/time/duration.ts';
import { list } from '../../../shared/words.ts';
import { holdWaves, toHeldVersion } from './hold.ts';
import { findEnforcedRollout } from './policy.ts';
import { clustersStillExcluded } from './protect.ts';
import { publish } from './publish.ts';
import { waveResults, type RolloutOutcome, type RolloutStep, type State } from './state.ts';

/** How long an ending rollout waits for its exclusions to go. The reconciliations go on trying after that. */
const AWAIT_REMOVAL_MS = 30 * MINUTE;

export async function holdVersion(step: RolloutStep): Promise<RolloutOutcome> {
  const { state, policy, input } = step;
  const { regression, version } = state;
  const rule = findEnforcedRollout(policy, input.rule);
  if (!rule) return cancel(`Rule ${input.rule} is no longer enforced.`);
  if (!regression) throw new Error('The rollout has found no regression to respond to.');
  const harm = { rollout: step.run.id, version, regression };
  const progress = await holdWaves(step, rule, harm);
  if (typeof progress !== 'string') return progress;

  const { cluster, run, holds } = regression;
  await step.answerForChildren([state.members[cluster]?.run ?? run]);
  state.hasHeld = true;
  state.held = toHeldVersion(rule, harm);
  markAsStopped(state);
  return fail(progress, {
    commands: [runCommand('see the evidence', run)],
    result: { outcome: 'regression', version, cluster, run, holds, waves: waveResults(state) },
  });
}

function markAsStopped({ members }: State): void {
  for (const member of Object.values(members)) {
    if (member.state === 'upgrading' || member.state === 'soaking') member.state = 'stopped';
    member.recheck = undefined;
    member.isFailing = undefined;
  }
}

export async function finalizeRollout(
  step: Omit<RolloutStep, 'state'> & { state: State | undefined },
  { status }: Ending,
): Promise<Advice | Wait | undefined> {
  const { state, input, now } = step;
  if (!state) return undefined;
  await publish(step, state, { isOver: true });
  state.endedAt ??= now;
  const excluded = await clustersStillExcluded(step, input.rule, state);
  if (excluded.length > 0 && now - state.endedAt < AWAIT_REMOVAL_MS)
    return wait('Stopping. Waiting for its exclusions to be removed.', { id: 'exclusions', everyMs: MINUTE });

  const sentences = [];
  markAsStopped(state);
  if (Object.values(state.members).some((member) => member.state === 'stopped'))
    sentences.push('Any upgrade that GKE has begun goes on, under its own guard.');
  if (excluded.length > 0)
    sentences.push(`The rollout's maintenance exclusion has yet to be removed from ${list(excluded)}.`);
  const again = ['steward', 'rollout', input.rule, '--version', state.version];
  const commands = status === 'cancelled' ? [suggestCommand('go on from here', ...again)] : undefined;
  if (commands) sentences.push("The clusters stay as they are, and GKE's automatic upgrades go on.");
  return { text: sentences.join(' '), commands };
}

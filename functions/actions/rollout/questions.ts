// What a rollout asks people.
import { awaitApproval } from '../../../shared/engine/approval.ts';
import type { Wait } from '../../../shared/engine/outcome.ts';
import { runCommand } from '../../../shared/engine/run-commands.ts';
import { runs } from '../../../shared/engine/runs.ts';
import { gateFor } from '../../../shared/policy/access.ts';
import { iso } from '../../../shared/time/instant.ts';
import { clip, count, list } from '../../../shared/words.ts';
import { stakesFor } from './present-health.ts';
import { describeCounts, membersOf, type MemberEntry, type RolloutStep, type WaveState } from './state.ts';

const MOST_IN_ONE_QUESTION = 500;
const MOST_EXPLAINED = 3;

/** `clusters` are those whose health bears on the answer. `quoted` is the run whose findings the question has. */
async function ask(
  step: RolloutStep,
  subject: string[],
  question: string,
  clusters: string[],
  quoted?: string,
) {
  const { policy, run } = step;
  const commands = quoted ? [runCommand('see the evidence', quoted)] : [];
  const gate = gateFor(policy, [run.action], run.groups, true);
  const stakes = await stakesFor(step, clusters);
  return awaitApproval(
    step,
    { subject, question, commands, ...stakes, cancelMeansNo: true, isOneOfSeveral: true },
    gate,
  );
}

export function summarizeWave({ state }: RolloutStep, group: string): string {
  return describeCounts(membersOf(state, group).map(([, member]) => member.state));
}

export function askToBegin(step: RolloutStep, { group }: WaveState): Promise<Wait | undefined> {
  const { state } = step;
  const earlier = state.waves.filter(({ passedAs }) => passedAs);
  const record = earlier.map(
    (wave) => `Wave ${wave.group} has passed as ${wave.passedAs ?? ''} (${summarizeWave(step, wave.group)}).`,
  );
  const waiting = membersOf(state, group).filter(([, member]) => member.state === 'pending');
  const ids = waiting.map(([id]) => id);
  const clusters = ids.length > 0 ? `${count(ids.length, 'cluster')}: ${list(ids)}` : 'no cluster to upgrade';
  const question = `Wave ${group} is next for ${state.version}, with ${clusters}. Begin it?`;
  // The latest wave is the most like this one.
  const proven = earlier
    .toReversed()
    .flatMap((wave) => membersOf(state, wave.group))
    .filter(([, member]) => member.state === 'healthy');
  return ask(
    step,
    [`Begin wave ${group} with ${state.version}`],
    [...record, question].join(' '),
    proven.map(([id]) => id),
  );
}

/** Once a person agrees, these clusters no longer hold the rollout back. They stay as they are. */
export async function askToAccept(step: RolloutStep, all: MemberEntry[]): Promise<Wait | undefined> {
  const doubts = all.slice(0, MOST_IN_ONE_QUESTION);
  const subject = doubts.map(([id, { state, run = '' }]) => `Go on although ${id} is ${state} (run ${run})`);
  const lines: string[] = [];
  for (const [id, { state, run = '' }] of doubts.slice(0, MOST_EXPLAINED)) {
    const { reason = '', updatedAt = step.now } = (await step.records.get(runs, run)) ?? {};
    lines.push(`${id} was found ${state} at ${iso(updatedAt)}. ${clip(reason, 600)}`);
  }
  const others = doubts.slice(MOST_EXPLAINED).map(([id]) => id);
  if (others.length > 0) lines.push(`Nor is it proven on ${list(others)}.`);
  const question = `${step.state.version} is not proven. ${lines.join(' ')} Go on with the rollout all the same?`;
  const changed = doubts.filter(([, { state }]) => state !== 'blocked').map(([id]) => id);
  const waiting = await ask(step, subject, question, changed, doubts[0]?.[1].run);
  await step.answerForChildren(doubts.flatMap(([, { run }]) => run ?? []));
  if (!waiting) for (const [, member] of doubts) member.isAccepted = true;
  return waiting;
}

export function askToPassUntested(step: RolloutStep, { group }: WaveState): Promise<Wait | undefined> {
  const { version } = step.state;
  const question = `Nothing was tested in wave ${group} (${summarizeWave(step, group)}), so it does not prove ${version}. Go on with the rollout all the same?`;
  return ask(step, [`Go on although wave ${group} has not tested ${version}`], question, []);
}

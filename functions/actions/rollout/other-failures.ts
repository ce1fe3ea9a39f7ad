// The runs on a rollout's clusters send no message when they fail, as the rollout asks about that, or stops for it.
// It does neither for a cluster that was skipped, or once it is stopping. Those failures are reported here.
import { digest } from '../../../shared/digest.ts';
import { runCommand } from '../../../shared/engine/run-commands.ts';
import { clip, list } from '../../../shared/words.ts';
import type { Report } from './reports.ts';
import type { RolloutStep, State } from './state.ts';

const MOST_EXPLAINED = 3;

export async function reportOtherFailures(
  step: Pick<RolloutStep, 'notify'>,
  { version, regression }: State,
  reports: Report[],
): Promise<void> {
  const failures = reports
    .filter((report) => report.kind === 'progress')
    .filter(({ hasFailed, cluster }) => hasFailed && cluster !== regression?.cluster);
  if (failures.length === 0) return;

  const explained = failures.slice(0, MOST_EXPLAINED);
  const sentences = [
    `The rollout of ${version} failed on ${list(failures.map(({ cluster }) => cluster))}, and does not go on there.`,
    ...explained.map(({ cluster, text }) => `${cluster}: ${clip(text, 600)}`),
  ];
  const key = `failures ${digest(...failures.map(({ run }) => run))}`;
  await step.notify(key, sentences.join(' '), {
    commands: explained.map(({ cluster, run }) => runCommand(`see what happened on ${cluster}`, run)),
  });
}

// What needs a person, in `steward status`, and the command that acknowledges it.
import type { AttentionItem } from '../../functions/triggers/api/attention.ts';
import type { ApiStatus } from '../../functions/triggers/api/status.ts';
import { suggestCommand, type SuggestedCommand } from '../../shared/commands.ts';
import { runCommand } from '../../shared/engine/run-commands.ts';
import { ifRevision } from '../../shared/revision.ts';
import { sentence } from '../../shared/words.ts';
import { adviceLines, print, printJson } from '../output.ts';
import type { TargetOptions } from './api.ts';
import type { Clock } from './clock.ts';
import { openTarget } from './target.ts';

export function printAttention({ attention, news, gaps, omitsNamespaces }: ApiStatus, clock: Clock): void {
  const open = attention.filter(({ acknowledged }) => !acknowledged);
  if (omitsNamespaces)
    print('Your namespaces are not shown here. See "steward namespaces CLUSTER".', 'yellow');
  if (open.length > 0) print('\nNeeds a person', 'bold');
  else if (gaps.length > 0) print('Part of the fleet could not be read, and may need a person.', 'yellow');
  else if (attention.length === 0 && !omitsNamespaces) print('Nothing needs a person.', 'green');
  for (const item of open) print(describeItem(item, clock), item.severity === 'critical' ? 'red' : 'yellow');
  if (open.some(({ severity }) => severity === 'critical'))
    print(
      "  Each critical item has a runbook: find its words in the table of gke-steward's docs/runbooks.md.",
    );

  const acknowledged = attention.filter((item) => item.acknowledged);
  if (acknowledged.length > 0) print('\nAcknowledged, and not over yet', 'bold');
  for (const item of acknowledged) print(describeItem(item, clock));

  if (news.length > 0) print('\nTold in the last day', 'bold');
  for (const { at, description, commands, run } of news)
    print(`  - ${adviceLines(`${clock.show(at)}: ${description}`, withRun(commands, run))}`);
}

function describeItem(item: AttentionItem, clock: Clock): string {
  const { id, revision = '', severity, since, title, description, checkedAt, acknowledged } = item;
  const parts = [
    severity === 'critical' && 'CRITICAL',
    since && `${clock.show(since)}:`,
    title,
    description,
    checkedAt && `(Checked ${clock.show(checkedAt)}.)`,
    acknowledged &&
      `Acknowledged by ${acknowledged.by}, ${clock.show(acknowledged.at)}: ${sentence(acknowledged.note)}`,
  ];
  const commands = withRun(item.commands, item.run);
  if (id && item.mayAcknowledge && !acknowledged) {
    const purpose = item.closesWhenAcknowledged ? 'close it' : 'acknowledge it';
    commands.push(
      suggestCommand(purpose, 'steward', 'acknowledge', id, ...ifRevision(revision), '--note', 'NOTE'),
    );
  }
  return `  - ${adviceLines(parts.filter(Boolean).join(' '), commands)}`;
}

function withRun(commands: SuggestedCommand[], run: string | undefined): SuggestedCommand[] {
  const showsRun = commands.some(({ words }) => words[1] === 'runs' && words[2] === run);
  return run === undefined || showsRun ? [...commands] : [...commands, runCommand('see the run', run)];
}

export async function acknowledge(
  id: string,
  options: TargetOptions & { note: string; ifRevision?: string },
): Promise<number> {
  await using target = await openTarget(options);
  const path = `/v1/attention/${encodeURIComponent(id)}/acknowledge`;
  const { item } = await target.post<{ item: AttentionItem }>(path, {
    note: options.note,
    ifRevision: options.ifRevision,
  });
  if (options.json) printJson(item);
  else
    print(
      item.closesWhenAcknowledged
        ? 'Acknowledged and closed.'
        : 'Acknowledged. It stays listed until its cause ends.',
    );
  return 0;
}

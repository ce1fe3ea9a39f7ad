import type { ApiAuditEntry } from '../../functions/triggers/api/audit.ts';
import { quote } from '../../shared/words.ts';
import { print, printError, printJson, singleLine, type Style } from '../output.ts';
import type { TargetOptions } from './api.ts';
import { describeChange } from './audit-change.ts';
import { clockOf, periodOf, type Clock, type ClockOptions } from './clock.ts';
import { describeTarget } from './run-tree.ts';
import { openTarget } from './target.ts';

interface AuditOptions extends TargetOptions, ClockOptions {
  since: string;
  until?: string;
  cluster?: string;
  by?: string;
  rule?: string;
  action?: string;
}

interface AuditPage {
  entries: ApiAuditEntry[];
  nextPageToken?: string;
  gaps?: string[];
}

const OUTCOME_STYLES: Partial<Record<ApiAuditEntry['outcome'], Style>> = {
  sent: 'yellow',
  partial: 'yellow',
  refused: 'red',
  failed: 'red',
};

/** An auditor needs the whole period, so every page is read. The exit status says if a record was unreadable. */
export async function audit(options: AuditOptions): Promise<number> {
  const clock = clockOf(options);
  await using target = await openTarget(options);
  const { since, by, rule, action } = options;
  const cluster = options.cluster && (await target.fullName(options.cluster));
  const query = { ...periodOf(options, clock), cluster, by, rule, action, pageSize: 500 };
  const entries: ApiAuditEntry[] = [];
  const gaps: string[] = [];
  let pageToken: string | undefined;
  do {
    const page = await target.get<AuditPage>('/v1/audit', { ...query, pageToken });
    entries.push(...page.entries);
    gaps.push(...(page.gaps ?? []));
    pageToken = page.nextPageToken;
  } while (pageToken);

  for (const gap of gaps) printError(`warning: ${gap}`);
  if (options.json) printJson({ entries, gaps });
  else if (entries.length === 0) printError(`No such write, with --since ${since}.`);
  else printEntries(entries, clock);
  return gaps.length > 0 ? 1 : 0;
}

function printEntries(entries: ApiAuditEntry[], clock: Clock): void {
  print(`Times are in ${clock.zone}.`);
  for (const entry of entries) {
    const time = clock.read(entry.at).toFormat('yyyy-LL-dd HH:mm:ss');
    print(`\n${time}  ${describeTarget(entry)}  ${entry.outcome}`, OUTCOME_STYLES[entry.outcome] ?? 'bold');
    for (const line of [...describeChange(entry), `${entry.action} ${entry.run}: ${describeCause(entry)}`])
      print(`  ${singleLine(line)}`);
  }
}

function describeCause({ by, rule, trigger, parent, approvedBy, breakGlass = [] }: ApiAuditEntry): string {
  const parts = [by, rule && `rule ${rule}`].filter(Boolean);
  if (parts.length === 0) parts.push(trigger);
  if (parent) parts.push(`through run ${parent}`);
  if (approvedBy.length > 0) parts.push(`approved by ${approvedBy.join(' and ')}`);
  for (const grant of breakGlass) parts.push(`${grant.by} broke glass: ${quote(grant.reason)}`);
  return parts.join(', ');
}

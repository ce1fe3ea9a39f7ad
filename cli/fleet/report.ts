import { features } from '../../functions/actions/index.ts';
import type { ApiReport } from '../../functions/triggers/api/report.ts';
import { reportParts, showCell, type ReportTable } from '../../shared/engine/report-section.ts';
import { suggest } from '../../shared/words.ts';
import { print, printError, printJson, singleLine, table, UsageError } from '../output.ts';
import type { TargetOptions } from './api.ts';
import { clockOf, periodOf, type Clock, type ClockOptions } from './clock.ts';
import { toMarkdown } from './report-markdown.ts';
import { openTarget } from './target.ts';

const FORMATS = ['table', 'json', 'csv', 'markdown'] as const;

interface ReportOptions extends TargetOptions, ClockOptions {
  since: string;
  until?: string;
  format?: string;
}

function formatOf({ format: typed, json, timeZone }: ReportOptions): (typeof FORMATS)[number] {
  const name = typed?.trim().toLowerCase() ?? (json ? 'json' : 'table');
  const format = name === 'md' ? 'markdown' : FORMATS.find((each) => each === name);
  if (!format) throw new UsageError(`There is no such --format. ${suggest(name, FORMATS)}`);
  if (json && format !== 'json') throw new UsageError(`Give --json or --format ${format}, not both.`);
  if (timeZone && format === 'csv')
    throw new UsageError('--time-zone does not go with CSV, whose times are in UTC.');
  return format;
}

/** Exits 1 if a part could not be read. */
export async function report(options: ReportOptions): Promise<number> {
  const format = formatOf(options);
  const clock = clockOf(options);
  await using target = await openTarget(options);
  const reply = await target.get<ApiReport>('/v1/report', periodOf(options, clock));
  const parts = reportParts(features, reply);

  if (format === 'json') printJson(reply);
  if (format === 'table') printReport(reply, clock);
  if (format === 'markdown') print(toMarkdown(describePeriod(reply, clock), parts, reply.gaps, clock));
  if (format === 'csv') print((await import('./report-csv.ts')).toCsv(parts.flatMap(({ tables }) => tables)));
  for (const gap of reply.gaps) printError(`warning: ${singleLine(gap)}`);
  return reply.gaps.length > 0 ? 1 : 0;
}

function describePeriod({ since, until }: ApiReport, clock: Clock): string {
  const show = (time: string) => clock.read(time).toFormat('d LLL yyyy HH:mm');
  return `From ${show(since)} to ${show(until)} (${clock.zone}).`;
}

function printReport(reply: ApiReport, clock: Clock): void {
  print(describePeriod(reply, clock));
  for (const { title, summary, notes, tables } of reportParts(features, reply)) {
    print(`\n${title}`, 'bold');
    for (const text of summary) print(`  ${singleLine(text)}`);
    for (const text of notes) print(`  ${singleLine(text)}`, 'dim');
    for (const each of tables) print(`\n${layOut(each, clock).replace(/^/gm, '  ')}`);
  }
}

/** Numbers are aligned on the right. */
function layOut({ columns, rows }: ReportTable, clock: Clock): string {
  const lines = [
    columns.map(({ heading }) => heading.toUpperCase()),
    ...rows.map((row) => columns.map((column, i) => showCell(row[i], column, clock.show))),
  ];
  const alignsRight = columns.map(({ decimals }) => decimals !== undefined);
  return table(lines, alignsRight);
}

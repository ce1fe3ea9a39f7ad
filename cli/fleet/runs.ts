import type { Command } from 'commander';
import { deadlineToShow } from '../../functions/triggers/api/deadline.ts';
import type { ApiRun } from '../../functions/triggers/api/serialize.ts';
import { commandLine, type SuggestedCommand } from '../../shared/commands.ts';
import { approveCommand, cancelCommand, runCommand } from '../../shared/engine/run-commands.ts';
import { isFinal, STATUSES } from '../../shared/engine/run.ts';
import { clip, list } from '../../shared/words.ts';
import {
  adviceLines,
  commandLines,
  print,
  printError,
  printJson,
  printTable,
  table,
  UsageError,
  type Style,
} from '../output.ts';
import { flagOf } from '../program.ts';
import type { TargetOptions } from './api.ts';
import { clockOf, type Clock, type ClockOptions } from './clock.ts';
import { describeProgress } from './conditions.ts';
import { resultLines } from './result.ts';
import { describeTarget, readTree, runPath, treeLines } from './run-tree.ts';
import { openTarget, type Target } from './target.ts';

interface ListOptions extends TargetOptions, ClockOptions {
  action?: string;
  cluster?: string;
  pool?: string;
  target?: string;
  status?: string;
  dryRuns?: boolean;
  limit: number;
}

interface RunsPage {
  runs: ApiRun[];
  nextPageToken?: string;
  gaps?: string[];
}

const LIST_OPTIONS = ['action', 'cluster', 'pool', 'target', 'status', 'dryRuns', 'limit'];

export const STATUS_STYLES: Partial<Record<ApiRun['status'], Style>> = {
  succeeded: 'green',
  failed: 'red',
  refused: 'red',
  'needs-approval': 'yellow',
};

/** Filters are applied a page at a time, so a rare match could otherwise read the whole history. */
const MOST_PAGES = 10;

export async function runs(id: string | undefined, options: ListOptions, called: Command): Promise<number> {
  const filter = LIST_OPTIONS.find((key) => called.getOptionValueSource(key) === 'cli');
  if (id !== undefined && filter)
    throw new UsageError(`${flagOf(filter)} is for the list of runs, and does not go with an ID.`);
  await using target = await openTarget(options);
  if (id) return await showRun(target, id, options);
  const found = await fetchRuns(target, options);
  if (options.json) printJson({ runs: found });
  else if (found.length === 0)
    printError(options.status ? `No runs with the status ${options.status}.` : 'No runs.');
  else printRuns(found, clockOf(options));
  if (!options.json) await mentionOtherLiveRuns(target, options);
  return 0;
}

/** Whoever asks for the waiting runs also wants to know of one that waits for an approval, or between two waits. */
async function mentionOtherLiveRuns(target: Target, options: ListOptions): Promise<void> {
  const live: string[] = STATUSES.filter((status) => !isFinal({ status }));
  if (!live.includes(options.status ?? '')) return;
  for (const status of live.filter((each) => each !== options.status)) {
    const ids = (await fetchRuns(target, { ...options, status })).map(({ id }) => id);
    if (ids.length > 0) printError(`Not ended either, under --status ${status}: ${list(ids)}.`);
  }
}

async function fetchRuns(target: Target, options: ListOptions): Promise<ApiRun[]> {
  const { action, pool, status, limit } = options;
  const cluster = options.cluster && (await target.fullName(options.cluster));
  // Every action's command makes a dry run to show its plan, so those are left out by default.
  const dryRun = options.dryRuns ? undefined : 'false';
  const filters = { action, cluster, pool, target: options.target, status, dryRun };
  const found: ApiRun[] = [];
  let pageToken: string | undefined;
  for (let pages = 0; pages < MOST_PAGES && found.length < limit; pages++) {
    const pageSize = Math.min(500, limit - found.length);
    const page = await target.get<RunsPage>('/v1/runs', { ...filters, pageToken, pageSize });
    found.push(...page.runs);
    for (const gap of page.gaps ?? []) printError(`warning: ${gap}`);
    pageToken = page.nextPageToken;
    if (!pageToken) return found;
  }
  printError(found.length < limit ? 'Older runs were not searched.' : 'There are more: raise --limit.');
  return found;
}

function printRuns(found: ApiRun[], clock: Clock): void {
  const rows = found.map((run) => [
    run.id,
    clock.show(run.createdAt),
    run.action,
    describeTarget(run),
    run.status,
    clip(run.description, 80),
  ]);
  printTable(
    ['ID', `STARTED (${clock.zone})`, 'ACTION', 'TARGET', 'STATUS', 'REASON'],
    rows,
    found.map(({ status }) => STATUS_STYLES[status]),
  );
}

async function showRun(target: Target, id: string, options: TargetOptions & ClockOptions): Promise<number> {
  const run = await target.get<ApiRun>(runPath(id));
  if (options.json) {
    printJson(run);
    return 0;
  }
  const clock = clockOf(options);
  print(`${run.action} ${describeTarget(run)}: ${run.status}`, STATUS_STYLES[run.status] ?? 'bold');
  print(`${adviceLines(run.description, run.commands)}\n`);
  print(`${table(factsOf(run, clock))}\n`);
  if (run.result) {
    print('Result', 'bold');
    print(`${resultLines(run.result).join('\n')}\n`);
  }
  const tree = await readTree(target, run);
  if (tree) {
    print('Child runs', 'bold');
    print(`${treeLines(tree).join('\n')}\n`);
  }
  print(`Timeline (${clock.zone})`, 'bold');
  const rows = table(run.timeline.map(({ at, description }) => [clock.show(at), description])).split('\n');
  print(rows.flatMap((row, i) => [row, ...commandLines(run.timeline[i]?.commands ?? [])]).join('\n'));
  return 0;
}

function factsOf(run: ApiRun, clock: Clock): string[][] {
  const facts = [
    ['Run', run.id],
    ['Cause', causeOf(run)],
  ];
  if (run.progress) facts.push(['Progress', describeProgress(run.progress)]);
  for (const { by, breakGlass } of run.approvedBy)
    facts.push(['Approved by', breakGlass ? `${by}, breaking glass: ${breakGlass}` : by]);
  facts.push(...stakesOf(run, clock));
  const deadline = deadlineToShow(run);
  if (deadline) facts.push(['Overdue from', clock.show(deadline)]);
  const commands = decisionsOn(run);
  if (run.cause.parent) commands.push(runCommand('see its parent', run.cause.parent));
  for (const { purpose, words } of commands) facts.push([`To ${purpose}`, commandLine(words)]);
  return facts;
}

/** What somebody who is asked for an approval has to know besides the question. */
export function stakesOf({ status, approval }: ApiRun, clock: Clock): string[][] {
  if (status !== 'needs-approval' || !approval) return [];
  const { evidence, checkedAt, ifUnanswered, answerBy } = approval;
  const facts = {
    Evidence: evidence,
    Checked: checkedAt && clock.show(checkedAt),
    'If nobody answers': ifUnanswered,
    'Answer by': answerBy && clock.show(answerBy),
  };
  return Object.entries(facts).flatMap(([name, value]) => (value ? [[name, value]] : []));
}

export function causeOf({ cause: { trigger, by, rule, parent } }: ApiRun): string {
  const parts: string[] = [trigger];
  if (by) parts.push(`by ${by}`);
  if (rule) parts.push(`rule ${rule}`);
  if (parent) parts.push(`run ${parent}`);
  return parts.join(', ');
}

function decisionsOn(run: ApiRun): SuggestedCommand[] {
  const { id, status, approval, revision } = run;
  if (isFinal(run)) return [];
  if (status !== 'needs-approval' || !approval) return [cancelCommand('stop it', id, revision)];
  return [cancelCommand('decline', id, revision), approveCommand(id, approval.id)];
}

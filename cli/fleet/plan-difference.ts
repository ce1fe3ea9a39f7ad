// How the forecasts under two policies differ.
import { features } from '../../functions/actions/index.ts';
import type { ApiPlan } from '../../functions/triggers/api/plan.ts';
import { count } from '../../shared/words.ts';
import { print, singleLine, table } from '../output.ts';
import type { Clock } from './clock.ts';
import { describeFreeze, describeRefusal, describeSavings, ruleAndMode } from './plan-words.ts';
import { describeTarget } from './run-tree.ts';

/** What only the new list has, and what only the old one has. */
function compare<T>(old: T[], current: T[], key: (item: T) => string): { added: T[]; removed: T[] } {
  const without = (items: T[], others: T[]) => {
    const keys = new Set(others.map(key));
    return items.filter((item) => !keys.has(key(item)));
  };
  return { added: without(current, old), removed: without(old, current) };
}

/** The rows that differ in the features' tables, such as the waves of a rollout that is about to start. */
function compareTables(old: ApiPlan, plan: ApiPlan, showTime: (time: string) => string) {
  return features.flatMap(({ overview }) => {
    if (!overview) return [];
    const { title, headings, rows } = overview.table(plan, showTime);
    const oldCells = overview.table(old, showTime).rows.map(({ cells }) => cells);
    const newCells = rows.map(({ cells }) => cells);
    const { added, removed } = compare(oldCells, newCells, (cells) => JSON.stringify(cells));
    return added.length + removed.length > 0 ? [{ title, headings, added, removed }] : [];
  });
}

/** A plan from a later time can begin with pools asleep or in a peak, and then no change says so. */
function resizedAtStart({ now, from, pools }: ApiPlan) {
  if (from <= now) return [];
  const resized = pools.filter(({ nodes, ownNodes }) => nodes !== ownNodes);
  return resized.map(({ cluster, pool, nodes }) => ({ at: from, cluster, pool, nodes }));
}

export function forecastDifference(old: ApiPlan, plan: ApiPlan, showTime = (time: string) => time) {
  // The keys leave out the rule: one that is only renamed alters nothing.
  const changes = compare(old.changes, plan.changes, ({ at, cluster, pool, text, enforced }) =>
    [at, cluster, pool, text, enforced].join('|'),
  );
  const refusals = compare(old.refusals, plan.refusals, ({ at, cluster, pool, action }) =>
    [at, cluster, pool, action].join('|'),
  );
  const noteKey = ({ cluster, subject }: ApiPlan['notes'][number]) => `${cluster}|${subject}`;
  const notes = compare(old.notes, plan.notes, noteKey);
  const freezes = compare(old.freezes, plan.freezes, ({ from, until, clusters }) =>
    [from, until, ...clusters].join('|'),
  );
  const startingSizes = compare(resizedAtStart(old), resizedAtStart(plan), ({ cluster, pool, nodes }) =>
    [cluster, pool, nodes].join('|'),
  );
  const tables = compareTables(old, plan, showTime);
  const nodeHoursSaved = { before: old.nodeHoursSaved, after: plan.nodeHoursSaved };
  return { ...changes, refusals, notes, freezes, startingSizes, tables, nodeHoursSaved };
}

/** `isWhole` says that the whole fleet could be read. */
export function printDifference(
  old: ApiPlan,
  plan: ApiPlan,
  clock: Clock,
  { isWhole }: { isWhole: boolean },
): void {
  const { refusals, notes, freezes, startingSizes, tables, ...changes } = forecastDifference(
    old,
    plan,
    clock.show,
  );
  const lines = (side: 'added' | 'removed', sign: string) => [
    ...startingSizes[side].map((size) => ({
      ...size,
      sign,
      text: `begins with ${count(size.nodes, 'node')}`,
    })),
    ...changes[side].map((change) => ({ ...change, sign, text: `${change.text} (${ruleAndMode(change)})` })),
    ...refusals[side].map((refusal) => ({ ...refusal, sign, text: describeRefusal(refusal) })),
    ...notes[side].map((note) => ({ ...note, sign, text: singleLine(note.text) })),
  ];
  const timed = { added: lines('added', '+'), removed: lines('removed', '-') };
  const total = (side: 'added' | 'removed') =>
    [timed, freezes, ...tables].flatMap<unknown>((part) => part[side]).length;
  const isSame = total('added') + total('removed') === 0;
  if (isSame && !isWhole) return print('No change shows in what could be read.');
  if (isSame)
    return print(`The change alters nothing that is due before ${clock.show(plan.until)} (${clock.zone}).`);

  printPart('Freezes', [
    ...freezes.removed.map((freeze) => `- ${describeFreeze(freeze, clock)}`),
    ...freezes.added.map((freeze) => `+ ${describeFreeze(freeze, clock)}`),
  ]);
  const inOrder = [...timed.removed, ...timed.added].toSorted((a, b) => a.at.localeCompare(b.at));
  const byTarget = [...Map.groupBy(inOrder, describeTarget)].sort(([a], [b]) => a.localeCompare(b));
  for (const [target, ofTarget] of byTarget)
    printPart(
      target,
      ofTarget.map(({ sign, at, text }) => `${sign} ${clock.show(at)}  ${text}`),
    );
  for (const { title, headings, added, removed } of tables) {
    const rows = [
      [' ', ...headings.map((heading) => heading.toUpperCase())],
      ...removed.map((cells) => ['-', ...cells]),
      ...added.map((cells) => ['+', ...cells]),
    ];
    printPart(title, table(rows).split('\n'));
  }
  print(
    `${total('added')} added and ${total('removed')} removed, in ${clock.zone} time. Before: ${describeSavings(old.nodeHoursSaved)}. After: ${describeSavings(plan.nodeHoursSaved)}.`,
  );
}

function printPart(title: string, lines: string[]): void {
  if (lines.length === 0) return;
  print(title, 'bold');
  for (const line of lines) print(line, styleOf(line));
  print('');
}

/** The colour of a line of a difference. */
export function styleOf(line: string) {
  if (line.startsWith('+')) return 'green';
  return line.startsWith('-') ? 'red' : undefined;
}

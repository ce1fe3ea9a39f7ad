import type { ShownPlan } from '../../functions/triggers/api/plan.ts';
import { readSettings } from '../../shared/settings.ts';
import { count } from '../../shared/words.ts';
import { print, printError, printJson, printTable, UsageError } from '../output.ts';
import { calendar } from './calendar.ts';
import { clockOf, type Clock, type ClockOptions } from './clock.ts';
import { openTarget, type TargetOptions } from './target.ts';

interface Options extends TargetOptions, ClockOptions {
  for: string;
  cluster?: string;
  against?: string;
}

type Change = ShownPlan['changes'][number];

async function forecast(options: Options): Promise<ShownPlan> {
  await using target = await openTarget(options, { readsOnly: true });
  const cluster = options.cluster && (await target.fullName(options.cluster));
  return await target.get<ShownPlan>('/v1/plan', { for: options.for, cluster });
}

export async function plan(options: Options): Promise<number> {
  const clock = clockOf(options);
  const { against } = options;
  if (against && options.server)
    throw new UsageError('--against compares two files, so it does not go with --server.');
  // One moment for both, or whatever is due at once would differ by the time between them.
  const pinned = against
    ? { ...options, policy: options.policy ?? readSettings(process.env).STEWARD_POLICY, at: Date.now() }
    : options;
  const planned = await forecast(pinned);
  const old = against ? await forecast({ ...pinned, policy: against }) : undefined;
  const gaps = [...new Set([...planned.gaps, ...(old?.gaps ?? [])])];
  for (const gap of gaps) printError(`warning: ${gap}`);
  for (const rule of planned.unmatched ?? [])
    printError(`warning: Rule ${rule} matches nothing. Check its group and pools against "steward status".`);

  if (old) printDifference(old, planned, clock, options);
  else if (options.json) printJson(planned);
  else printPlan(planned, clock);
  return gaps.length > 0 ? 1 : 0;
}

const why = ({ rule, enforced }: Change) => [rule, !enforced && 'observe'].filter(Boolean).join(', ') || '-';
const savings = (hours: number) => `${count(Math.abs(hours), 'node-hour')} ${hours < 0 ? 'more' : 'saved'}`;

function printPlan(plan: ShownPlan, clock: Clock): void {
  const byPool = Map.groupBy(plan.changes, ({ cluster, pool }) => (pool ? `${cluster} ${pool}` : ''));
  print(
    `From ${clock.show(plan.from)} to ${clock.show(plan.until)} (${clock.zone}). An hour is # at full size, . asleep, ^ in a peak.`,
  );
  for (const pool of plan.pools) {
    const changes = byPool.get(`${pool.cluster} ${pool.pool}`) ?? [];
    const rules = [...new Set(changes.map(why))].join('; ');
    print(
      `\n${pool.cluster} ${pool.pool}: ${count(pool.ownNodes, 'node')}, ${savings(pool.nodeHoursSaved)}${rules && ` (${rules})`}`,
      'bold',
    );
    print(
      changes.length > 0 || pool.nodes !== pool.ownNodes
        ? calendar(plan, pool, changes, clock)
        : '  No change.',
    );
  }
  const others = (byPool.get('') ?? []).toSorted((a, b) => a.at.localeCompare(b.at));
  if (others.length > 0) {
    print('');
    printTable(
      ['WHEN', 'CLUSTER', 'WHAT', 'RULE'],
      others.map((change) => [clock.show(change.at), change.cluster, change.text, why(change)]),
    );
  }
  const planOnly = plan.changes.filter(({ enforced }) => !enforced).length;
  print(`\n${count(plan.changes.length, 'change')}, and ${savings(plan.nodeHoursSaved)}.`, 'bold');
  if (planOnly > 0)
    print(
      `${planOnly === plan.changes.length ? 'All' : planOnly} of them would only be planned: their mode is observe.`,
    );
}

function printDifference(old: ShownPlan, plan: ShownPlan, clock: Clock, { json }: Options): void {
  // A rule that is only renamed alters nothing.
  const key = ({ at, cluster, pool, text, enforced }: Change) =>
    [at, cluster, pool, text, enforced].join('|');
  const missingFrom = (other: ShownPlan, { changes }: ShownPlan) => {
    const keys = new Set(other.changes.map(key));
    return changes.filter((change) => !keys.has(key(change)));
  };
  const [added, removed] = [missingFrom(old, plan), missingFrom(plan, old)];
  if (json)
    return printJson({
      added,
      removed,
      nodeHoursSaved: { before: old.nodeHoursSaved, after: plan.nodeHoursSaved },
    });
  if (added.length + removed.length === 0)
    return print(`The change alters nothing that is due before ${clock.show(plan.until)} (${clock.zone}).`);

  const all = [
    ...removed.map((change) => ({ ...change, sign: '-' })),
    ...added.map((change) => ({ ...change, sign: '+' })),
  ];
  const byTarget = Map.groupBy(
    all.toSorted((a, b) => a.at.localeCompare(b.at)),
    ({ cluster, pool }) => `${cluster} ${pool ?? ''}`.trim(),
  );
  for (const [target, changes] of [...byTarget].sort(([a], [b]) => a.localeCompare(b))) {
    print(target, 'bold');
    for (const change of changes)
      print(
        `${change.sign} ${clock.show(change.at)}  ${change.text} (${why(change)})`,
        change.sign === '+' ? 'green' : 'red',
      );
    print('');
  }
  print(
    `${added.length} added and ${removed.length} removed, in ${clock.zone} time. Before: ${savings(old.nodeHoursSaved)}. After: ${savings(plan.nodeHoursSaved)}.`,
  );
}

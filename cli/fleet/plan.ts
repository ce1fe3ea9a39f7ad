import type { ApiPlan } from '../../functions/triggers/api/plan.ts';
import type { Cluster } from '../../shared/clients/gke-model.ts';
import { readSettings } from '../../shared/settings.ts';
import { count } from '../../shared/words.ts';
import { print, printError, printJson, printTable, singleLine, UsageError } from '../output.ts';
import { printPolicyDifference } from '../policy/print.ts';
import type { TargetOptions } from './api.ts';
import { calendar } from './calendar.ts';
import { clockOf, type Clock, type ClockOptions } from './clock.ts';
import { printOverview } from './overview.ts';
import { forecastDifference, printDifference } from './plan-difference.ts';
import { describeFreeze, describeRefusal, describeSavings, ruleAndMode } from './plan-words.ts';
import { compareFiles } from './policy-difference.ts';
import { describeTarget } from './run-tree.ts';
import { openTarget } from './target.ts';

interface Options extends Omit<TargetOptions, 'at'>, ClockOptions {
  for: string;
  at?: string;
  cluster?: string;
  against?: string;
}

async function forecast(
  options: Options,
  stoppedClock?: number,
): Promise<{ plan: ApiPlan; warnings: string[]; fleet: Cluster[] }> {
  const { at, ...where } = options;
  await using target = await openTarget(
    { ...where, isUntouched: true, ...(stoppedClock && { at: stoppedClock }) },
    { readsOnly: true },
  );
  const cluster = options.cluster && (await target.fullName(options.cluster));
  const start = at === undefined ? {} : { at, timeZone: clockOf(options).zone };
  const plan = await target.get<ApiPlan>('/v1/plan', { for: options.for, cluster, ...start });
  const hasRecords = target.api.isPersistent || options.sandbox;
  const listed = options.against ? await target.api.listClusters?.() : undefined;
  const fleet = (listed ?? []).filter(({ id }) => !cluster || id === cluster);
  return { plan, warnings: hasRecords ? [] : poolsThatMayBeAsleep(plan), fleet };
}

/** Only a server knows the size that a sleeping pool will wake to. */
function poolsThatMayBeAsleep({ pools }: ApiPlan): string[] {
  return pools
    .filter(({ nodes }) => nodes === 0)
    .map(
      ({ cluster, pool }) =>
        `Pool ${pool} of ${cluster} has no nodes, which is taken as its own size. If steward has put it to sleep, give --server.`,
    );
}

export async function plan(options: Options): Promise<number> {
  const clock = clockOf(options);
  if (options.against) return await planAgainst(options.against, options, clock);
  const { plan: planned, warnings } = await forecast(options);
  printWarnings(planned, [...planned.gaps, ...warnings]);
  if (options.json) printJson(planned);
  else printPlan(planned, clock);
  return planned.gaps.length > 0 ? 1 : 0;
}

async function planAgainst(older: string, options: Options, clock: Clock): Promise<number> {
  if (options.server) throw new UsageError('--against compares two files, so it does not go with --server.');
  const newer = options.policy ?? readSettings(process.env).STEWARD_POLICY;
  // Both forecasts start at the same instant. Otherwise a change that is due now would show as a difference.
  const now = Date.now();
  const after = await forecast({ ...options, policy: newer }, now);
  const before = await forecast({ ...options, policy: older }, now);
  const gaps = [...new Set([...after.plan.gaps, ...before.plan.gaps])];
  printWarnings(after.plan, [...gaps, ...after.warnings]);

  const difference = await compareFiles(older, newer, [...after.fleet, ...before.fleet]);
  if (options.json) printJson({ ...forecastDifference(before.plan, after.plan), ...difference });
  else {
    print(`Compared with ${older}.`);
    const isWhole = gaps.length === 0;
    printPolicyDifference(difference, { isWhole });
    print('\nForecast', 'bold');
    printDifference(before.plan, after.plan, clock, { isWhole });
  }
  return gaps.length > 0 ? 1 : 0;
}

function printWarnings({ warnings = [], unmatched = [] }: ApiPlan, others: string[]): void {
  for (const warning of others) printError(`warning: ${warning}`);
  for (const warning of warnings) printError(`warning: ${singleLine(warning)}`);
  for (const rule of unmatched)
    printError(`warning: Rule ${rule} matches nothing. "steward explain CLUSTER [NAME]" says why.`);
}

function printNotes({ notes }: ApiPlan, clock: Clock): void {
  for (const [cluster, ofCluster] of Map.groupBy(notes, (note) => note.cluster)) {
    print(`\nNotes on ${cluster}`, 'bold');
    for (const note of ofCluster) print(`  ${clock.show(note.at)}  ${singleLine(note.text)}`, 'yellow');
  }
}

function printAssumption({ now, from }: ApiPlan, clock: Clock): void {
  const [today, start] = [now, from].map((time) => clock.read(time).toFormat('d LLL yyyy HH:mm'));
  if (today === start) return;
  print(
    from > now
      ? `It assumes that from now (${today}) until ${start} the policy is followed, and nothing else changes.`
      : `That is in the past. It assumes that on ${start} the fleet was as it is now (${today}).`,
  );
}

function printPlan(plan: ApiPlan, clock: Clock): void {
  const refusalsByPool = Map.groupBy(plan.refusals, ({ cluster, pool }) => `${cluster} ${pool}`);
  const byPool = Map.groupBy(plan.changes, ({ cluster, pool }) =>
    pool ? describeTarget({ cluster, pool }) : '',
  );
  print(
    `From ${clock.show(plan.from)} to ${clock.show(plan.until)} (${clock.zone}). An hour is # at full size, . asleep, ^ in a peak.`,
  );
  printAssumption(plan, clock);
  for (const freeze of plan.freezes) print(describeFreeze(freeze, clock), 'yellow');
  for (const pool of plan.pools) {
    const changes = byPool.get(`${pool.cluster} ${pool.pool}`) ?? [];
    const rules = [...new Set(changes.map(ruleAndMode))].filter((each) => each !== '-').join('; ');
    print(
      `\n${pool.cluster} ${pool.pool}: ${count(pool.ownNodes, 'node')}, ${describeSavings(pool.nodeHoursSaved)}${rules && ` (${rules})`}`,
      'bold',
    );
    const staysAtOwnSize = changes.length === 0 && pool.nodes === pool.ownNodes;
    print(staysAtOwnSize ? '  No change.' : calendar(plan, pool, changes, clock));
    for (const refusal of refusalsByPool.get(`${pool.cluster} ${pool.pool}`) ?? [])
      print(`  ${clock.show(refusal.at)}  ${describeRefusal(refusal)}`, 'yellow');
  }
  const others = (byPool.get('') ?? []).toSorted((a, b) => a.at.localeCompare(b.at));
  if (others.length > 0) {
    print('');
    printTable(
      ['WHEN', 'CLUSTER', 'WHAT', 'RULE'],
      others.map((change) => [
        clock.show(change.at),
        describeTarget(change),
        change.text,
        ruleAndMode(change),
      ]),
    );
  }
  printNotes(plan, clock);
  printOverview(plan, clock);
  const planOnly = plan.changes.filter(({ enforced }) => !enforced).length;
  print(`\n${count(plan.changes.length, 'change')}, and ${describeSavings(plan.nodeHoursSaved)}.`, 'bold');
  if (plan.nodeHoursSaved > 0) print('It is less if other pools grow to take the evicted Pods.');
  if (refusalsByPool.size > 0)
    print(`Resizes of ${count(refusalsByPool.size, 'pool')} will be refused.`, 'yellow');
  if (planOnly > 0)
    print(
      `${planOnly === plan.changes.length ? 'All' : planOnly} of them would only be planned: their mode is observe.`,
    );
}

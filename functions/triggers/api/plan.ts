import * as z from 'zod';
import type { Cluster } from '../../../shared/clients/gke-model.ts';
import { parseClusterName } from '../../../shared/clients/names.ts';
import { concurrently } from '../../../shared/concurrently.ts';
import type { Forecast, ForecastEntry } from '../../../shared/engine/forecast.ts';
import type { OverviewFields } from '../../../shared/engine/overview.ts';
import { parsedBy, PositiveDuration, Zone } from '../../../shared/policy/fields.ts';
import { describeUnused, leavesOutAny, poolExceptions } from '../../../shared/policy/pool-exceptions.ts';
import { covering, inGroup } from '../../../shared/policy/select.ts';
import { whyClosed } from '../../../shared/recovery/stop.ts';
import { snapshot } from '../../../shared/store/snapshot.ts';
import { Transaction } from '../../../shared/store/transaction.ts';
import { DAY, HOUR } from '../../../shared/time/duration.ts';
import { iso } from '../../../shared/time/instant.ts';
import { parseMoment } from '../../../shared/time/moment.ts';
import { Gaps } from '../faults.ts';
import { parse } from '../http.ts';
import { clusterInPolicy } from '../requests.ts';
import { unmatchedRules } from '../unmatched-rules.ts';
import { readFleet } from './fleet.ts';
import { forecastCluster, forecastJobs, type ClusterForecast } from './forecast.ts';
import { freezesIn, PlannedFreeze } from './freezes.ts';
import { OVERVIEW_FIELDS, readOverview } from './overview.ts';
import { route, type Caller } from './route.ts';
import { Time } from './serialize.ts';

/** Everything up to the start is played, so that cannot be any time. */
const LATEST_START_MS = 5 * 366 * DAY;

export const ApiPlan = z
  .object({
    now: Time.describe(
      'When the fleet was read. From then until `from`, the policy is taken to be followed.',
    ),
    from: Time,
    until: Time,
    changes: z.array(
      z.object({
        at: Time,
        action: z.string(),
        cluster: z.string().optional().describe('Absent for a run on the whole fleet.'),
        pool: z.string().optional(),
        namespace: z.string().optional(),
        rule: z.string().optional(),
        enforced: z.boolean().describe('If not, it will only be planned.'),
        text: z.string(),
        isEarliest: z
          .literal(true)
          .optional()
          .describe('It depends on how long an earlier run takes, and may come later.'),
        nodes: z
          .int()
          .optional()
          .describe(
            "The pool's size afterwards, over all zones. After a peak, an autoscaler is taken to shrink it back.",
          ),
        state: z.enum(['awake', 'asleep', 'peak']).optional().describe("The pool's state afterwards."),
      }),
    ),
    refusals: z
      .array(
        z.object({
          at: Time,
          action: z.string(),
          cluster: z.string(),
          pool: z.string(),
          rule: z.string().optional(),
          reason: z.string(),
        }),
      )
      .describe(
        'Resizes that will be refused. A rule that is refused again for the same reason is listed once.',
      ),
    notes: z
      .array(
        z.object({
          at: Time.describe('When it first happens.'),
          cluster: z.string(),
          pools: z.array(z.string()),
          subject: z.string().describe('Such as CronJob shop/report.'),
          namespace: z.string().optional(),
          text: z.string(),
        }),
      )
      .describe('What follows from the changes, such as a CronJob that is due while its nodes are gone.'),
    freezes: z.array(PlannedFreeze).describe('Those in the period, each with its first time in it.'),
    pools: z.array(
      z.object({
        cluster: z.string(),
        pool: z.string(),
        nodes: z.int().describe('At `from`, over all zones.'),
        ownNodes: z.int().describe('When it is neither asleep nor in a peak.'),
        nodeHoursSaved: z.number().describe('Against ownNodes throughout. A peak counts against it.'),
      }),
    ),
    nodeHoursSaved: z
      .number()
      .describe('The sum over pools. Nodes that other pools gain for the evicted Pods are not subtracted.'),
    ...OVERVIEW_FIELDS,
    unmatched: z
      .array(z.string())
      .optional()
      .describe('Rules that match no cluster, pool or namespace. Only where the whole fleet was seen.'),
    warnings: z
      .array(z.string())
      .optional()
      .describe('Patterns under except that match no pool. Only where the whole fleet was seen.'),
    gaps: z.array(z.string()).describe('What could not be read, and so is missing from the rest.'),
  })
  .meta({ id: 'Plan' });
export type ApiPlan = z.output<typeof ApiPlan> & Partial<OverviewFields>;

function savings({ cluster, sizes, entries, from, until }: Forecast): ApiPlan['pools'] {
  return [...sizes].map(([pool, { own, ...present }]) => {
    const changes = entries.filter((change) => change.pool === pool);
    const { nodes = present.nodes, surplusNodes } = changes.findLast(({ at }) => at < from) ?? present;
    const levels = [{ at: from, nodes, surplusNodes }, ...changes.filter(({ at }) => at >= from)];
    let savedMs = 0;
    for (const [i, level] of levels.entries()) {
      const endsAt = levels[i + 1]?.at ?? until;
      const counted = (level.nodes ?? own) - (level.surplusNodes ?? 0);
      savedMs += (own - counted) * (endsAt - level.at);
    }
    return { cluster: cluster.id, pool, nodes, ownNodes: own, nodeHoursSaved: Math.round(savedMs / HOUR) };
  });
}

function asShown(entry: ForecastEntry) {
  const shown = { ...entry, at: iso(entry.at) };
  delete shown.surplusNodes;
  return shown;
}

export async function planFor(
  caller: Caller,
  clusters: Cluster[],
  lengthMs: number,
  gaps = new Gaps(caller.context.log),
  from = caller.context.now(),
): Promise<ApiPlan> {
  const { context, policy, rights } = caller;
  const readAt = context.now();
  // The past of a fleet is not known, so a forecast from then takes the fleet as it is now.
  const period = { now: Math.min(readAt, from), from, until: from + lengthMs };
  const isShown = ({ at }: { at: number }) => at >= from;
  const records = new Transaction(clusters.length > 1 ? snapshot(context.store) : context.store);
  const allJobs = forecastJobs(caller, period, gaps);
  const clusterJobs = allJobs.filter(({ isOnFleet }) => !isOnFleet);
  const forecasts: ClusterForecast[] = [];
  await concurrently([...clusters.entries()], 16, async ([i, cluster]) => {
    const jobs = covering(policy, clusterJobs, cluster).flatMap(({ entries }) => structuredClone(entries));
    forecasts[i] = await forecastCluster(caller, cluster, { records, ...period, quick: false, gaps, jobs });
  });

  const changes: ApiPlan['changes'] = forecasts.flatMap(({ cluster, entries }) =>
    entries.filter(isShown).map((change) => ({ ...asShown(change), cluster: cluster.id })),
  );
  const fleetJobs = rights.mayRead() ? allJobs.filter(({ isOnFleet }) => isOnFleet) : [];
  for (const { group, entries } of fleetJobs) {
    // Such a job starts only while its group has a cluster.
    if (!clusters.some((cluster) => inGroup(policy, group, cluster))) continue;
    changes.push(...entries.filter(isShown).map((change) => ({ ...change, at: iso(change.at) })));
  }
  const refusals = forecasts.flatMap(({ cluster, refusals }) =>
    refusals.map(({ at, action, pool, rule, text }) => ({
      at: iso(at),
      action,
      cluster: cluster.id,
      pool,
      rule,
      reason: text,
    })),
  );
  const notes = forecasts.flatMap(({ cluster, notes }) =>
    notes.map((note) => ({ ...note, at: iso(note.at), cluster: cluster.id })),
  );
  const pools = forecasts.flatMap(savings);
  const nodeHoursSaved = pools.reduce((sum, pool) => sum + pool.nodeHoursSaved, 0);
  return {
    now: iso(readAt),
    from: iso(from),
    until: iso(period.until),
    changes,
    refusals,
    notes,
    freezes: freezesIn(caller, clusters, { since: from, until: period.until }),
    pools,
    nodeHoursSaved,
    gaps: gaps.list(),
  };
}

function startOf(now: number, query: { at?: string | undefined; timeZone: string }): number {
  const Start = parsedBy((text) => parseMoment(text, now, query.timeZone)).refine(
    (at) => at <= now + LATEST_START_MS,
    'A plan starts within the next 5 years.',
  );
  return parse(z.object({ at: Start.optional() }), query).at ?? now;
}

export const PlanLength = PositiveDuration.refine(
  (ms) => ms <= 90 * DAY,
  'A plan covers 90 days at most.',
).prefault('7d');

export const showPlan = route({
  method: 'GET',
  path: '/v1/plan',
  summary: 'Forecast the sleeps, wakes, rotations, deletions, rollouts and jobs to come.',
  query: z.strictObject({
    for: PlanLength,
    cluster: parsedBy(parseClusterName).optional(),
    at: z
      .string()
      .max(100)
      .optional()
      .describe('When it starts, such as 2027-03-26T17:00Z, "friday 18:00" or "in 3d". Now by default.'),
    timeZone: Zone.prefault('UTC').describe('That of an `at` with no offset.'),
  }),
  reply: ApiPlan,
  async handle(caller, { query }) {
    const { context, rights, policy } = caller;
    const gaps = new Gaps(context.log);
    const closed = await gaps.attempt('It is not known whether steward is stopped.', () =>
      whyClosed(context),
    );
    if (closed) gaps.add(`None of this will happen as things are. ${closed}`);
    const from = query.at === undefined ? undefined : startOf(context.now(), query);
    if (query.cluster) {
      const { cluster } = await clusterInPolicy(context, rights, query.cluster);
      const tables = await readOverview(caller, [cluster], gaps, {
        looksAhead: false,
        isForOneCluster: true,
      });
      return { body: { ...(await planFor(caller, [cluster], query.for, gaps, from)), ...tables } };
    }
    const { clusters, isWhole } = await readFleet(caller, gaps);
    const overview = await readOverview(caller, clusters, gaps, { looksAhead: isWhole });
    const plan = { ...(await planFor(caller, clusters, query.for, gaps, from)), ...overview };
    if (!isWhole) return { body: plan };
    const unmatched = await unmatchedRules(context, policy, clusters);
    const warnings = poolExceptions(policy, context.features)
      .filter((each) => !leavesOutAny(policy, each, clusters))
      .map(describeUnused);
    return { body: { ...plan, unmatched, warnings } };
  },
});

// Shows each rule's rollout in `steward status`, `steward plan` and the console.
import * as z from 'zod';
import type { OverviewSection, OverviewView } from '../../../shared/engine/overview.ts';
import { hasEnded, STATUSES, statusOf, type Run } from '../../../shared/engine/run.ts';
import { runs } from '../../../shared/engine/runs.ts';
import { rollouts, waveOf } from '../../../shared/fleet/rollouts.ts';
import { modeOf } from '../../../shared/policy/select.ts';
import { iso } from '../../../shared/time/instant.ts';
import { count } from '../../../shared/words.ts';
import { whyTooMany } from './fleet.ts';
import { Offers } from './offers.ts';
import type { RolloutRule } from './policy.ts';
import { previewWaves, refuseWaveThatNeverStarts } from './preview.ts';
import { ClusterState, describeCounts, stateOf, waveResults, WaveStatus } from './state.ts';
import { nextGoal } from './track.ts';

const Latest = z.object({
  run: z.string(),
  version: z.string(),
  status: z.enum(STATUSES),
  waves: z.array(
    z.object({ group: z.string(), status: WaveStatus, clusters: z.record(z.string(), ClusterState) }),
  ),
});

const Next = z.object({
  version: z.string(),
  enforced: z.boolean().describe('If not, it will only be planned.'),
  waves: z.array(z.object({ group: z.string(), clusters: z.int(), earliestStart: z.iso.datetime() })),
  earliestFinish: z.iso.datetime(),
  refusal: z.string().optional().describe('Why it will be refused.'),
});

const RuleOverview = z.object({
  rule: z.string(),
  latest: Latest.optional().describe('The rollout that is under way, or else the last one.'),
  next: Next.optional().describe('In a plan: the one that track is about to start.'),
});
type RuleOverview = z.output<typeof RuleOverview>;

declare module '../../../shared/engine/overview.ts' {
  interface OverviewFields {
    rollouts: RuleOverview[];
  }
}

export const overview: OverviewSection = {
  fields: { rollouts: z.array(RuleOverview) },
  async read(view) {
    const found: RuleOverview[] = [];
    for (const rule of view.mayReadFleet ? view.policy.rollouts : []) found.push(await readRule(view, rule));
    return { rollouts: found };
  },
  table: ({ rollouts = [] }, showTime) => ({
    title: 'Rollouts',
    headings: ['Rollout', 'Version', 'Wave', 'State', 'Clusters'],
    rows: rollouts.flatMap((each) => rowsOf(each, showTime)),
  }),
};

async function readRule(view: OverviewView, rule: RolloutRule): Promise<RuleOverview> {
  const record = await view.records.get(rollouts, rule.id);
  const run = record && (await view.records.get(runs, record.run));
  const isUnderWay = run !== undefined && !hasEnded(run);
  return {
    rule: rule.id,
    latest: run && summarize(run),
    next: view.looksAhead && !isUnderWay ? await readNext(view, rule) : undefined,
  };
}

function summarize(run: Run): RuleOverview['latest'] {
  const state = stateOf(run);
  if (!state) return undefined;
  return { run: run.id, version: state.version, status: statusOf(run), waves: waveResults(state) };
}

async function readNext(view: OverviewView, rule: RolloutRule): Promise<RuleOverview['next']> {
  const offers = new Offers(view.gke);
  const goal = await nextGoal(view, rule, view.clusters, offers);
  if (!goal) return undefined;
  const clusters = view.clusters.filter((cluster) => waveOf(view.policy, rule, cluster));
  const tooMany = whyTooMany(rule, clusters.length);
  const waves = tooMany ? [] : await previewWaves({ view, offers, goal }, rule, clusters);
  return {
    version: goal.version,
    enforced: modeOf(view.policy, rule) === 'enforce',
    waves: waves.map(({ wave, clusters, earliestStart }) => ({
      group: wave.group,
      clusters: clusters.filter(({ upgrades }) => upgrades.length > 0).length,
      earliestStart: iso(earliestStart),
    })),
    earliestFinish: iso(waves.at(-1)?.earliestFinish ?? view.now),
    refusal: tooMany ?? waves.map((wave) => refuseWaveThatNeverStarts(wave, view.now)?.reason).find(Boolean),
  };
}

function rowsOf({ rule, latest, next }: RuleOverview, showTime: (time: string) => string) {
  const past = (latest?.waves ?? []).map(({ group, status, clusters }) => ({
    cells: [rule, latest?.version ?? '', group, status, describeCounts(Object.values(clusters))],
    run: latest?.run,
  }));
  const coming = (next?.waves ?? []).map(({ group, clusters, earliestStart }) => ({
    cells: [
      rule,
      next?.version ?? '',
      group,
      `from ${showTime(earliestStart)}${next?.enforced ? '' : ' (observe)'}`,
      `${count(clusters, 'cluster')} to upgrade`,
    ],
  }));
  if (next?.refusal) return [...past, { cells: [rule, next.version, '-', 'will be refused', next.refusal] }];
  const rows = [...past, ...coming];
  return rows.length > 0 ? rows : [{ cells: [rule, '-', '-', 'none yet', '-'] }];
}

// What is so about the fleet, a cluster or a pool: the runs at work on it, and the states that runs have left it in.
import * as z from 'zod';
import type { Pool } from '../../../shared/clients/gke-model.ts';
import type { StatusView } from '../../../shared/engine/feature.ts';
import type { ForecastEntry } from '../../../shared/engine/forecast.ts';
import { isHeldBack, type RunProgress } from '../../../shared/engine/progress.ts';
import { statusOf, type Run } from '../../../shared/engine/run.ts';
import { liveRuns, runs } from '../../../shared/engine/runs.ts';
import { Transaction } from '../../../shared/store/transaction.ts';
import { clip } from '../../../shared/words.ts';
import type { Gaps } from '../faults.ts';
import { describeUnreadable } from '../readable.ts';
import { readProgress } from './progress.ts';
import type { Caller } from './route.ts';
import { ApiProgress } from './serialize.ts';

const LONGEST_DESCRIPTION = 300;

export const Condition = z
  .object({
    kind: z
      .enum(['working', 'held-back', 'lasting'])
      .describe('A run is at work, or a run cannot go on, or the state outlasts its run.'),
    label: z.string().describe('A word or two for people, such as `rolling back`.'),
    description: z.string(),
    run: z.string().optional(),
    action: z.string().optional().describe('That of a run that has not ended.'),
    measures: ApiProgress.shape.measures.optional(),
    nodesByVersion: z.record(z.string(), z.int()).optional().describe('For a pool on mixed versions.'),
  })
  .meta({ id: 'Condition' });
export type Condition = z.output<typeof Condition>;

export const HeldBack = z
  .object({ reason: z.string(), run: z.string().optional() })
  .describe('As things stand, the change does not happen at its time.');
export type HeldBack = z.output<typeof HeldBack>;

export interface LiveWork {
  /** How many runs it took to find out, which is what another look would cost. */
  runsRead: number;
  /** There were more runs than it was to read. */
  isPartial: boolean;
  /** The runs on exactly this target. Without a cluster, that is the fleet. */
  on(cluster?: string, pool?: string): Condition[];
}

export async function readLiveWork(
  { context, rights }: Caller,
  gaps: Gaps,
  most?: number,
): Promise<LiveWork> {
  const noteUnreadable = (id: string) => gaps.add(describeUnreadable(runs, id));
  const read = () => liveRuns(new Transaction(context.store), noteUnreadable, most);
  const all = (await gaps.attempt('The live runs were not read.', read)) ?? [];
  const shown = all.filter(({ dryRun, groups }) => !dryRun && rights.mayRead(groups));
  const byId = new Map(shown.map((run) => [run.id, run]));
  const progress = new Map<string, RunProgress | undefined>();
  for (const run of shown) progress.set(run.id, await readProgress(context, run, (id) => byId.get(id)));

  const byTarget = Map.groupBy(shown, ({ target }) => targetKey(target.cluster, target.pool));
  return {
    runsRead: all.length,
    isPartial: all.length === most,
    on(cluster, pool) {
      const here = (byTarget.get(targetKey(cluster, pool)) ?? []).toSorted(
        (a, b) => a.createdAt - b.createdAt,
      );
      // A run that follows another on the same target shows that one's progress, and so stands for it.
      // If the other is held back, only its own reason says why, so it is shown instead.
      const hidden = here.map((follower) => {
        const followed = here.find(({ id }) => id === progress.get(follower.id)?.follows);
        return followed && isHeldBack(followed) ? follower : followed;
      });
      return here.filter((run) => !hidden.includes(run)).map((run) => conditionOf(run, progress.get(run.id)));
    },
  };
}

function targetKey(cluster = '', pool = ''): string {
  return `${cluster} ${pool}`;
}

function labelOf(run: Run, progress: RunProgress | undefined): string {
  if (statusOf(run) === 'needs-approval') return `${run.action} needs approval`;
  if (isHeldBack(run)) return `${run.action} held back`;
  if (run.phase.kind === 'finalizing') return `${run.action} ending`;
  return progress?.activity ?? `${run.action} under way`;
}

function conditionOf(run: Run, progress: RunProgress | undefined): Condition {
  return {
    kind: isHeldBack(run) ? 'held-back' : 'working',
    label: labelOf(run, progress),
    description: clip(run.reason, LONGEST_DESCRIPTION),
    run: run.id,
    action: run.action,
    measures: progress?.measures,
  };
}

export async function lastingConditions(
  { context }: Caller,
  view: StatusView,
  pool: Pool,
  gaps: Gaps,
): Promise<Condition[]> {
  const conditions: Condition[] = [];
  for (const feature of context.features) {
    if (!feature.poolConditions) continue;
    const gap = `${view.cluster.id}/${pool.name}: no ${feature.name} status.`;
    const found = (await gaps.attempt(gap, () => feature.poolConditions?.(view, pool))) ?? [];
    conditions.push(...found.map((condition) => ({ kind: 'lasting' as const, ...condition })));
  }
  return conditions;
}

/** A change that has a run goes by what that run says. Until then, the features say what it will meet. */
export async function whatHoldsBack(
  { context }: Caller,
  view: StatusView,
  change: ForecastEntry,
  live: Condition[],
): Promise<HeldBack | undefined> {
  if (!change.enforced) return undefined;
  const held = live.find(({ kind, action }) => kind === 'held-back' && action === change.action);
  if (held) return { reason: held.description, run: held.run };
  const isUnderWay = change.at <= view.now && live.some(({ action }) => action === change.action);
  if (isUnderWay) return undefined;
  for (const feature of context.features) {
    const found = await feature.heldBack?.(view, change);
    if (found) return found;
  }
  return undefined;
}

/** What a pool's nodes run, oldest first. GKE's own field names only the last version that was asked for. */
export function versionsOf(pool: { version: string; conditions?: Condition[] | undefined }): string[] {
  const counts = pool.conditions?.find(({ nodesByVersion }) => nodesByVersion)?.nodesByVersion;
  return counts ? Object.keys(counts) : [pool.version];
}

export interface PlacedCondition extends Condition {
  cluster?: string | undefined;
  pool?: string | undefined;
}

interface HasConditions {
  conditions?: Condition[] | undefined;
}

/** All the conditions in a status, each with its target. */
export function allConditions(
  fleet: HasConditions & {
    clusters: (HasConditions & { id: string; pools: (HasConditions & { name: string })[] })[];
  },
): PlacedCondition[] {
  const place = ({ conditions = [] }: HasConditions, cluster?: string, pool?: string) =>
    conditions.map((condition) => ({ ...condition, cluster, pool }));
  const inClusters = fleet.clusters.flatMap((cluster) => [
    ...place(cluster, cluster.id),
    ...cluster.pools.flatMap((pool) => place(pool, cluster.id, pool.name)),
  ]);
  return [...place(fleet), ...inClusters];
}

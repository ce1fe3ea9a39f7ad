// A pool follows its rules, and ends with its own settings.
import { isDeepStrictEqual } from 'node:util';
import type { RunSummary } from '../../cli/simulation.ts';
import type { Autoscaling } from '../../shared/clients/gke-model.ts';
import { SPARE_POOL } from '../fleet-feature/spare-pool.ts';
import { during } from '../history.ts';
import { hasEnded, wasRequested, writesOf, type Trace, type Write } from '../trace.ts';
import { checkSchedule } from './pool-schedule.ts';
import { hasTooFewNodes, lifetimeOf, poolTraceOf, VISIBLE_AFTER_MS, type PoolTrace } from './pool-trace.ts';

export function* checkPools(trace: Trace) {
  for (const { id: cluster, pools } of trace.history.clusters) {
    for (const spec of pools.filter(({ name }) => name !== SPARE_POOL)) {
      const pool = poolTraceOf(trace, cluster, spec);
      for (const text of [...checkSchedule(pool), ...checkEndState(pool)])
        yield `Pool ${spec.name} of ${cluster} ${text}`;
    }
  }
}

function* checkEndState(pool: PoolTrace) {
  const { trace, cluster, spec } = pool;
  const { targets, autoscaling } = trace.world.clusters[cluster]!.pools.find(
    ({ name }) => name === spec.name,
  )!;
  const sizes = Object.values(targets);
  const allowed = allowedValues(pool);
  if (allowed.some((value) => hasOwnSettings(pool, value, sizes, autoscaling))) return;
  if (waitsToShrinkBack(pool, sizes, allowed) || keepsPartialResize(pool, sizes, autoscaling)) return;
  const setting = spec.autoscaling ? 'maximum' : 'size';
  yield `ends with ${sizes.join('+')} nodes and autoscaling ${JSON.stringify(autoscaling)}. Its own ${setting} is ${allowed.join(' or ')}.`;
}

/**
 * Nobody has resumed or rolled back the pool's blue-green upgrade, so it keeps the nodes that steward added.
 * Steward must still know the pool's own size, have a run waiting to put it back, and have told a person.
 */
function waitsToShrinkBack(pool: PoolTrace, sizes: number[], allowed: number[]): boolean {
  const { trace, cluster, spec, runs } = pool;
  const live = trace.world.clusters[cluster]!.pools.find(({ name }) => name === spec.name)!;
  if (!live.blueGreenPhase || !live.unfinished || spec.autoscaling || live.autoscaling.enabled) return false;

  return runs.some((run) => {
    if (run.action !== 'resize' || wasRequested(run) || hasEnded(run)) return false;
    const ownSize = run.input.nodesPerZone as number;
    const wasTold = trace.messages.some((message) => message.run === run.id);
    return wasTold && allowed.includes(ownSize) && sizes.every((size) => size > ownSize);
  });
}

/**
 * A stock-out stopped a user's resize in one zone, and what it left is then the pool's own size. Steward can only
 * put that back evenly, rounded up. A zone that was left asleep does not count: it has to be woken.
 */
function keepsPartialResize(pool: PoolTrace, sizes: number[], autoscaling: Autoscaling): boolean {
  const { trace, spec } = pool;
  const zones = sizes.length;
  if (spec.autoscaling || autoscaling.enabled || zones === 1) return false;
  const choices = choicesOf(pool);
  const smallestOwnSize = Math.min(spec.nodes, ...choices.map(({ to }) => to));
  const total = sizes.reduce((sum, size) => sum + size, 0);

  const operations = standing(choices).flatMap((choice) => choice.operations);
  return operations.some((name) => {
    const operation = trace.world.operations[name];
    if (!operation?.error || operation.work.kind !== 'resize' || !operation.work.sizes) return false;
    const left = operation.work.sizes.after;
    const shortZone = left - operation.work.nodeCount * (zones - 1);
    if (shortZone < smallestOwnSize || sizes.some((size) => size < shortZone)) return false;
    const wasResizedSince = sizeWritesOf(pool).some(({ at }) => at > operation.startedAt);
    const most = wasResizedSince ? Math.ceil(left / zones) * zones : left;
    return left <= total && total <= most;
  });
}

function hasOwnSettings(pool: PoolTrace, value: number, sizes: number[], autoscaling: Autoscaling): boolean {
  const { spec } = pool;
  if (!spec.autoscaling) return !autoscaling.enabled && sizes.every((size) => size === value);
  const hasOwnLimits = isDeepStrictEqual(autoscaling, { ...spec.autoscaling, maxNodeCount: value });
  return hasOwnLimits && !hasTooFewNodes(pool, sizes);
}

/** A size, or an autoscaler's maximum, that a user chose. */
interface Choice {
  at: number;
  to: number;
  /** GKE has no conditional resize, so if the choice raced with steward, either value may win. */
  isCertain: boolean;
  /** The GKE operations that came of it. */
  operations: string[];
}

/** The values that a fixed pool's size, or an autoscaler's maximum, may have at the end. */
function allowedValues(pool: PoolTrace): number[] {
  const { spec } = pool;
  const choices = standing(choicesOf(pool));
  const values = choices.map(({ to }) => to);
  if (choices.some(({ isCertain }) => isCertain)) return values;
  return [spec.autoscaling?.maxNodeCount ?? spec.nodes, ...values];
}

/** The last certain choice counts, or any after it. */
function standing(choices: Choice[]): Choice[] {
  const lastCertain = choices.findLastIndex(({ isCertain }) => isCertain);
  return choices.slice(Math.max(0, lastCertain));
}

/** Oldest first. */
function choicesOf(pool: PoolTrace): Choice[] {
  const { runs, directChanges } = pool;
  const requests = runs.filter((run) => run.action === 'resize' && wasRequested(run));
  const choices = [
    ...requests.map((run) => ({
      at: run.updatedAt,
      to: run.input.nodesPerZone as number,
      isCertain: succeededAlone(pool, run),
      operations: sizeWritesOf(pool)
        .filter((write) => write.run === run.id)
        .flatMap(({ operation }) => operation ?? []),
    })),
    // These come second, so that a direct change wins over a request that ends in the same instant.
    ...directChanges.map(({ at, to, result }) => ({
      at,
      to,
      isCertain: !racesWithSteward(pool, at) && !hasFallenBack(pool, result),
      operations: result ? [result] : [],
    })),
  ];
  return choices.sort((a, b) => a.at - b.at);
}

function sizeWritesOf({ trace, cluster, spec }: PoolTrace): Write[] {
  return writesOf(trace).filter(
    (write) => write.call === 'setNodePoolSize' && write.cluster === cluster && write.pool === spec.name,
  );
}

/** Whether GKE failed a person's resize, and did not keep the size that they had asked for. */
function hasFallenBack({ trace: { world } }: PoolTrace, operation = ''): boolean {
  return world.operations[operation]?.error !== undefined && !world.switches.failedResizeKeepsTarget;
}

function succeededAlone(pool: PoolTrace, request: RunSummary): boolean {
  if (request.status !== 'succeeded') return false;
  if (racesWithSteward(pool, request.updatedAt, request)) return false;
  return !pool.directChanges.some(({ at }) => during(lifetimeOf(request), at));
}

/** Whether a run or a write of steward's, other than those of `except`, was under way around that time. */
function racesWithSteward(
  { trace, cluster, spec, runs }: PoolTrace,
  at: number,
  except?: RunSummary,
): boolean {
  const overlaps = (from: number, until: number) => from <= at + VISIBLE_AFTER_MS && at <= until;
  const otherRuns = runs.filter((run) => run !== except);
  const otherWrites = writesOf(trace).filter(
    (write) => write.cluster === cluster && write.pool === spec.name && write.run !== except?.id,
  );
  return (
    otherRuns.some((run) => overlaps(run.createdAt, lifetimeOf(run).until)) ||
    otherWrites.some((write) => overlaps(write.invokedAt, write.at))
  );
}

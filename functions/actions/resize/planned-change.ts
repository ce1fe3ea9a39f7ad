// What a run means to do to a pool. This reads nothing, so a forecast can ask it about runs to come.
import { describeAutoscaling, limitsPerZone } from '../../../shared/clients/autoscaling.ts';
import type { Pool } from '../../../shared/clients/gke-model.ts';
import { cancel, done, refuse, type End } from '../../../shared/engine/outcome.ts';
import type { Run } from '../../../shared/engine/run.ts';
import { sizeLimits } from '../../../shared/fleet/size-limits.ts';
import { perZone } from '../../../shared/policy/sizes.ts';
import { parseDuration } from '../../../shared/time/duration.ts';
import { iso } from '../../../shared/time/instant.ts';
import { computeChange } from './compute-change.ts';
import { describeNodes } from './describe.ts';
import { isAsleep, isNormal, sameState, type DesiredState } from './desired-state.ts';
import type { Input, TriggerData } from './input.ts';
import { findOwnership, type ObservedPool, type Ownership } from './ownership.ts';
import { permittedState } from './permitted.ts';
import type { DrainOptions, Override, PoolRecord } from './records.ts';
import {
  dueBySchedule,
  dueNow,
  realEndOf,
  standingRequest,
  type Due,
  type ScheduleView,
} from './schedule.ts';
import { hasInEveryZone, nodesRemoved, type PoolChange } from './settings.ts';
import type { Result, State } from './state.ts';

/** The part of a planning run that a forecast can make up. */
export interface RunView extends ScheduleView {
  run: Pick<Run, 'id' | 'action'>;
  input: Input;
  triggerData: TriggerData | undefined;
}

export interface PlannedChange extends Pick<
  State,
  'seen' | 'change' | 'desired' | 'override' | 'isUndo' | 'drainOptions'
> {
  headline: string;
  notes: string[];
  /** Reasons to refuse it, besides those of `findRefusals`. */
  blockers: End[];
}

export function planChange(view: RunView, observed: ObservedPool): PlannedChange | End<Result> {
  if (view.triggerData?.desired) return planScheduled(view, observed, view.triggerData.desired);
  if (view.run.action === 'sleep') return planRequestedSleep(view, observed);
  if (view.run.action === 'wake') return planRequestedWake(view, observed);
  return planRequestedResize(view, observed);
}

export function shrinksPool({ seen, change }: Pick<State, 'seen' | 'change'>): boolean {
  return nodesRemoved(seen.nodes, change) > 0;
}

export function growsAnyZone({
  seen,
  change: { nodesPerZone = 0 },
}: Pick<State, 'seen' | 'change'>): boolean {
  return Object.values(seen.nodes).some((count) => count < nodesPerZone);
}

/** Whether a pause, freezes and the concurrency limits hold it back. */
export function isDisruptive(planned: PlannedChange): boolean {
  const stopsAutoscaler = isAsleep(planned.desired) && planned.change.autoscaling !== undefined;
  return shrinksPool(planned) || stopsAutoscaler;
}

function planRequestedResize({ input }: RunView, { pool, live, record }: ObservedPool): PlannedChange {
  const nodesPerZone = perZone(input, pool.zones.length);
  const notes: string[] = [];
  const blockers: End[] = [];
  if (record.adjustment)
    notes.push('The pool is in a sleep or a peak. This size replaces the one that was saved for afterwards.');

  // A sleep has switched the autoscaler off, but its limits will come back.
  const savedAutoscaling = record.adjustment ? record.saved?.owner?.autoscaling : undefined;
  const autoscaling = live.autoscaling.enabled ? live.autoscaling : savedAutoscaling;
  if (autoscaling?.enabled) {
    const { min, max } = limitsPerZone(autoscaling, pool.zones.length);
    const autoscales = `The pool autoscales (${describeAutoscaling(autoscaling)})`;
    const advice = 'Use sleep or a peak rule, or change the limits.';
    if (nodesPerZone >= min && nodesPerZone <= max)
      notes.push(`${autoscales}, so its size may change again.`);
    else
      blockers.push(
        refuse('impossible', `${autoscales}, and ${nodesPerZone} per zone is outside that. ${advice}`),
      );
  }
  return {
    headline: `Resize ${pool.name}`,
    seen: live,
    change: hasInEveryZone(live.nodes, nodesPerZone) ? {} : { nodesPerZone },
    isUndo: false,
    drainOptions: drainOptionsOf(input),
    notes,
    blockers,
  };
}

function planRequestedSleep(view: RunView, observed: ObservedPool) {
  const override = overrideFor(view, observed);
  const desired = { sleepSize: override?.sleepSize };
  return planAdjustment(view, observed, { desired, override, drainOptions: drainOptionsOf(view.input) });
}

function planRequestedWake(view: RunView, observed: ObservedPool) {
  const { pool, record } = observed;
  const requested = overrideFor(view, observed);
  const later = laterWake(view, record, requested);
  const override = later ? { ...later, run: view.run.id } : requested;
  // Even a request that leaves no override sets aside the rules that only observe. One that has ended does that.
  const due = dueNow(view, pool, { ...record, override: override ?? { run: view.run.id, until: 0 } });
  const goal = limitToPermitted(view, observed, due);
  const drainOptions = drainOptionsFor(goal, record);
  const planned = planAdjustment(view, observed, { ...goal, override, drainOptions });
  if (later && !('kind' in planned)) {
    const end = later.until ? `until ${iso(later.until)}` : 'with no end';
    planned.notes.push(`Run ${later.run} keeps it awake for longer, ${end}. That stands.`);
  }
  return planned;
}

/** The wake-up that is in force, if it ends after the requested one. Of two, the later end stands. */
function laterWake(
  { now }: RunView,
  { override }: PoolRecord,
  requested: Override | undefined,
): Override | undefined {
  if (!override || override.sleepSize !== undefined) return undefined;
  const requestedEnd = requested ? (requested.until ?? Infinity) : now;
  return (override.until ?? Infinity) > requestedEnd ? override : undefined;
}

function planScheduled(view: RunView, observed: ObservedPool, startedFor: DesiredState) {
  const { pool, record } = observed;
  const due = dueNow(view, pool, record);
  const permitted = limitToPermitted(view, observed, due);
  const isPermitted = sameState(startedFor, permitted.desired);
  if (!isPermitted && !sameState(startedFor, due.desired))
    return cancel<Result>('It is no longer due.', { result: { outcome: 'no-longer-due' } });

  // A pool that was to wake into a peak still wakes. Any other run plans what is due, and is refused for it.
  const goal = isPermitted || view.run.action === 'wake' ? permitted : due;
  const override = standingRequest(view, pool, record);
  return planAdjustment(view, observed, { ...goal, override, drainOptions: drainOptionsFor(goal, record) });
}

function limitToPermitted(view: RunView, { pool, record }: ObservedPool, due: Due): Due {
  const desired = permittedState(view, pool, record, due.desired);
  return sameState(desired, due.desired) ? due : { desired };
}

/** The override that a `sleep` or `wake` request leaves. A wake-up needs none while no sleep is due. */
function overrideFor(view: RunView, { pool, record }: ObservedPool): Override | undefined {
  const { run, input, now } = view;
  // A run that plans again keeps the end that it began with.
  if (record.override?.run === run.id) return record.override;
  const isSleep = run.action === 'sleep';
  const sleep = isSleep
    ? { sleepSize: perZone(input, pool.zones.length), drainOptions: drainOptionsOf(input) }
    : {};
  if (input.for) return { run: run.id, ...sleep, until: now + parseDuration(input.for) };
  const { desired, until } = dueBySchedule(view, pool, { override: { run: run.id } });
  if (!isSleep && desired.sleepSize === undefined) return undefined;
  return { run: run.id, ...sleep, until };
}

function drainOptionsOf({ onHarm = 'refuse', drainTimeout = '15m' }: Input): DrainOptions {
  return { onHarm, drainTimeoutMs: parseDuration(drainTimeout) };
}

/** A sleep or a peak has the options of its rule or its request. The end of a peak has those saved with the peak. */
function drainOptionsFor({ desired, rule }: Due, { adjustment, override }: PoolRecord): DrainOptions {
  if (rule && (isAsleep(desired) || rule.kind === 'peak'))
    return { onHarm: rule.onHarm, drainTimeoutMs: rule.drainTimeout };
  if (isAsleep(desired) && override?.drainOptions) return override.drainOptions;
  return adjustment?.drainOptions ?? drainOptionsOf({});
}

interface Goal extends Due {
  override: Override | undefined;
  drainOptions: DrainOptions;
}

/** Plans the way into or out of a sleep or a peak. */
function planAdjustment(view: RunView, observed: ObservedPool, goal: Goal): PlannedChange | End<Result> {
  const { pool, record, live } = observed;
  const { desired, override, drainOptions } = goal;
  const ownership = findOwnership(observed);
  const change = computeChange({
    desired,
    live,
    ownership,
    // A wake-up only adds nodes. Those that a peak left are removed by a run of its own, under the peak's onHarm.
    mayShrinkBack: view.run.action !== 'wake',
    maxPerZone: sizeLimits(view, pool).max,
  });

  const hasSomethingToPutBack = record.adjustment !== undefined || ownership.lateWrites.length > 0;
  const involvesOverride = override !== undefined || record.override !== undefined;
  if (isNormal(desired) && !hasSomethingToPutBack && !involvesOverride) {
    const result: Result = { outcome: 'unchanged', before: live, after: live };
    return done(`Pool ${pool.name} is awake, with ${describeNodes(live.nodes)}.`, { result });
  }
  return {
    headline: headlineFor(view, pool, goal),
    seen: live,
    change,
    desired,
    override,
    isUndo: isNormal(desired) && hasSomethingToPutBack,
    drainOptions,
    notes: [
      ...describeLaterEnd(view, pool, goal),
      ...notesFor(view, observed, { desired, change, ownership }),
    ],
    blockers: [],
  };
}

function headlineFor(view: RunView, pool: Pool, goal: Goal): string {
  const { name } = pool;
  const { desired } = goal;
  const duration = describeDuration(view, pool, goal);
  if (isAsleep(desired)) return `Put ${name} to sleep${duration ?? ' until it is woken'}`;
  if (view.run.action === 'wake') return `Wake ${name}${duration ?? ''}`;
  if (desired.atLeast === undefined) return `Put ${name} back as it was`;
  return `Keep ${name} at ${desired.atLeast} or more per zone${duration ?? ''}`;
}

function describeDuration(view: RunView, pool: Pool, { until, override }: Goal): string | undefined {
  const { input, triggerData } = view;
  const isRequested = !triggerData?.desired;
  // `for` counts from when the run begins. An end time would move with each plan, and so undo an approval.
  if (isRequested && input.for) return ` for ${input.for}`;
  const end = isRequested ? override && realEndOf(view, pool, override) : until;
  return end ? ` until ${iso(end)}` : undefined;
}

/** For a request whose `for` ends while the schedule wants the same. */
function describeLaterEnd(view: RunView, pool: Pool, { override }: Goal): string[] {
  if (!view.input.for || !override) return [];
  const end = realEndOf(view, pool, override);
  if (end === override.until) return [];
  const state = override.sleepSize === undefined ? 'awake' : 'asleep';
  return [`After that it stays ${state}${end ? `, by its schedule, until ${iso(end)}` : ''}.`];
}

function notesFor(
  { cluster }: RunView,
  { live }: ObservedPool,
  { desired, change, ownership }: { desired: DesiredState; change: PoolChange; ownership: Ownership },
): string[] {
  const notes = [...ownership.ownerChanges];
  const hasZoneBelowPeak = Object.values(live.nodes).some((count) => count < (desired.atLeast ?? 0));
  if (hasZoneBelowPeak && change.nodesPerZone === undefined)
    notes.push('Its zones are uneven, and GKE can only set them all alike, so its size is left as it is.');
  const restored = change.autoscaling;
  if (restored?.enabled && limitsPerZone(restored, Object.keys(live.nodes).length).max === 0)
    notes.push('One node in each zone would pass its maximum, so the autoscaler is left to add nodes.');
  if (ownership.lateWrites.length > 0)
    notes.push('An earlier write of ours reached GKE late. This run makes up for it.');
  if (isAsleep(desired) && cluster.autoProvisioning)
    notes.push('Node auto-provisioning is on, so GKE may create another pool for the evicted Pods.');
  return notes;
}

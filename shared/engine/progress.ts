// How far a run has got, and what is so about a pool. Features declare both as data, for the API and the console.
import { formatDuration, MINUTE, SECOND } from '../time/duration.ts';
import type { Run } from './run.ts';

export interface Measure {
  /** What is counted, such as `nodes upgraded`. For a time it is what lasts that long, such as `soak`. */
  what: string;
  unit: 'count' | 'seconds';
  done: number;
  total: number;
}

export interface RunProgress {
  /** What the run is doing, in a word or two, such as `rolling back`. */
  activity: string;
  measures: Measure[];
  /** The ID of a run that does the work for now. While that one lasts, its progress is shown instead. */
  follows?: string | undefined;
}

/** A state of a pool that outlasts the run that led to it. */
export interface PoolCondition {
  /** A word or two, for a tag. */
  label: string;
  description: string;
  run?: string | undefined;
  /** Present if the pool's nodes run more than one version. */
  nodesByVersion?: Record<string, number> | undefined;
}

/** Why a forecast change does not happen at its time, as things stand. */
export interface HeldBack {
  reason: string;
  run?: string | undefined;
}

/** The waits in which the engine, and not the work itself, keeps a run that has begun from going on. */
const GATE_WAITS = ['pause', 'policy', 'freeze', 'slot', 'lock', 'heartbeat', 'removal guard'];

export function isHeldBack({ waiting, phase }: Run): boolean {
  if (!waiting) return false;
  if (waiting.on === 'approval' || phase.kind === 'planning') return true;
  const [latest] = Object.entries(waiting.clocks).toSorted(([, a], [, b]) => b.lastAt - a.lastAt);
  return GATE_WAITS.includes(latest?.[0] ?? '');
}

export interface Count {
  done: number;
  total: number;
}

/** It gives no measure of what has not been counted yet, or of nothing. */
export function countMeasure(what: string, count: Count | undefined): Measure[] {
  if (!count || count.total <= 0) return [];
  return [{ what, unit: 'count', done: Math.max(0, Math.min(count.done, count.total)), total: count.total }];
}

export function timeMeasure(what: string, doneMs: number, totalMs: number | undefined): Measure[] {
  const count = { done: Math.round(doneMs / SECOND), total: Math.round((totalMs ?? 0) / SECOND) };
  return countMeasure(what, count).map((measure) => ({ ...measure, unit: 'seconds' }));
}

/** Such as `2 of 6 nodes upgraded`, or `12m of 30m soak left`. */
export function describeMeasure({ what, unit, done, total }: Measure): string {
  if (unit === 'count') return `${done} of ${total} ${what}`;
  const length = formatDuration(total * SECOND);
  if (done >= total) return `${length} ${what} over`;
  const leftMs = Math.min(total * SECOND, Math.ceil(((total - done) * SECOND) / MINUTE) * MINUTE);
  return `${formatDuration(leftMs)} of ${length} ${what} left`;
}

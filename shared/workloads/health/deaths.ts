// Pods that run for a while, die and come back look well at most checks. Only the row of their deaths shows the fault.
import { HOUR, MINUTE } from '../../time/duration.ts';
import type { WorkloadHistory } from './history.ts';
import { isInService, type Patience, type PodHealth } from './pod-health.ts';
import type { Failure, Notes } from './trial.ts';

interface Subject {
  notes: Notes;
  comparable: PodHealth[];
  before: WorkloadHistory;
  patience: Patience;
}

const MOST_NOTED = 8;
/** Pods must have started this far apart for their ages at failure to mean anything. */
const LEAST_START_SPREAD_MS = 3 * MINUTE;
const LONGEST_AGE_TO_PROVE_MS = HOUR;

export const ageOf = ({ startedAt, failedAt }: Failure) => failedAt - startedAt;

/** `deaths` has the restarts and evictions on new nodes since the last check. */
export function noteDeaths(notes: Notes, deaths: Failure[]): void {
  for (const death of deaths) {
    const { count = 0, lastAt = 0, first = [] } = notes.deaths ?? {};
    const isFirst = first.every(({ startedAt }) => startedAt !== death.startedAt);
    if (isFirst && first.length < MOST_NOTED) first.push(death);
    notes.deaths = { count: count + 1, lastAt: Math.max(lastAt, death.failedAt), first };
  }
}

/** A new Pod runs well until it is as old as those that failed, so only an older one shows that the fault is gone. */
export function ageToProve(failedAtAgeMs: number): number {
  return Math.min(2 * failedAtAgeMs, LONGEST_AGE_TO_PROVE_MS);
}

/** A changed Pod has to reach that age too, since restarting a Deployment changes its Pods and cures nothing. */
export function noteFailureAge(notes: Notes, deaths: Failure[], onNew: PodHealth[], now: number): void {
  const failures = [...(notes.failures ?? []), ...deaths];
  if (failures.length > 0) notes.failedAtAgeMs ??= Math.min(...failures.map(ageOf));
  if (notes.failedAtAgeMs === undefined) return;
  if (hasPodOfAge(onNew, ageToProve(notes.failedAtAgeMs), now)) notes.failedAtAgeMs = undefined;
}

/** Whether one that is at least this old is in service. */
export function hasPodOfAge(pods: PodHealth[], ageMs: number, now: number): boolean {
  return pods.some((pod) => isInService(pod) && now - pod.startedAt >= ageMs);
}

/** An outage of something else fails all Pods at one time, however old each is. */
export function areOfOneAge(failures: Failure[]): boolean {
  const spread = (values: number[]) => Math.max(...values) - Math.min(...values);
  const starts = spread(failures.map(({ startedAt }) => startedAt));
  return starts >= LEAST_START_SPREAD_MS && spread(failures.map(ageOf)) <= starts / 3;
}

/** Whether its Pods get going, die at one age, have done so twice each, and still do. */
export function keepsDying({ notes: { deaths }, comparable, before, patience: { now } }: Subject): boolean {
  if (!deaths || deaths.count < 2 * comparable.length || !areOfOneAge(deaths.first)) return false;
  const lifetimeMs = Math.min(...deaths.first.map(ageOf));
  return lifetimeMs > before.startupMs + 2 * MINUTE && now - deaths.lastAt <= lifetimeMs;
}

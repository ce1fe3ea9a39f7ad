// What a cluster's history says about how things should be.
import { DAY } from '../../time/duration.ts';
import { SAMPLE, type History, type WorkloadHistory } from './history.ts';

/** How a workload or a probe did. Only a `broken` one is left out of a verdict. */
export type TrackRecord = 'steady' | 'unsteady' | 'broken';

/** One sample in ten may be bad without making something unsteady. */
const MOST_BAD_SHARE = 0.1;

/** A single sample never writes something off, since it may have caught a short outage. */
export function trackRecordOf(samples: string): TrackRecord {
  const bad = Array.from(samples).filter((sample) => sample !== SAMPLE.good).length;
  const isDown = Array.from(samples.slice(-2)).every((sample) => sample === SAMPLE.failing);
  if (isDown) return 'broken';
  return samples.endsWith(SAMPLE.good) && bad <= samples.length * MOST_BAD_SHARE ? 'steady' : 'unsteady';
}

/** A workload's history, unless it was already broken. */
export function ranBefore({ workloads }: History, name: string): WorkloadHistory | undefined {
  const history = workloads[name];
  return history && trackRecordOf(history.samples) !== 'broken' ? history : undefined;
}

/** The fewest Ready Pods that it had lately, and the fewest that were not Ready. */
export function usualCounts({ counts }: WorkloadHistory): { ready: number; notReady: number } {
  if (counts.length === 0) return { ready: 1, notReady: 0 };
  return {
    ready: Math.min(...counts.map(([ready]) => ready)),
    notReady: Math.min(...counts.map(([, notReady]) => notReady)),
  };
}

/** The usual number of Ready Pods of each of these workloads. */
export function readyCountsOf(history: History | undefined, names: string[]): Record<string, number> {
  const named = Object.entries(history?.workloads ?? {}).filter(([name]) => names.includes(name));
  return Object.fromEntries(named.map(([name, workload]) => [name, usualCounts(workload).ready]));
}

const RANK = { broken: 0, unsteady: 1, steady: 2 };

function didBetter(samples: string, thanSamples = ''): boolean {
  return RANK[trackRecordOf(samples)] > RANK[trackRecordOf(thanSamples)];
}

/**
 * Joins the history from before a version reached the cluster with the history since.
 * The later one knows of new workloads and deploys. The earlier one stands wherever the version may have done harm.
 */
export function joinHistories(earlier: History, later: History, version: string): History {
  const isOld = later.at - earlier.at > DAY;
  const { unsampled } = earlier;
  const mayHaveBeenBroken = (name: string) =>
    unsampled?.includes(name) && !ranBefore(later, name) && mayBeHarmedBy(version, later.workloads[name]);
  const workloads = Object.fromEntries(
    Object.entries(later.workloads).filter(([name]) => !mayHaveBeenBroken(name)),
  );
  for (const [name, before] of Object.entries(earlier.workloads)) {
    const since = later.workloads[name];
    if (isOld && !mayBeHarmedBy(version, since)) continue;
    if (!since || didBetter(before.samples, since.samples)) workloads[name] = before;
    else if (usualCounts(before).notReady < usualCounts(since).notReady)
      workloads[name] = { ...since, counts: before.counts };
  }
  const probes = { ...later.probes };
  for (const [name, samples] of Object.entries(earlier.probes)) {
    if (didBetter(samples, later.probes[name])) probes[name] = samples;
  }
  const jobs = [...new Set([...earlier.jobs, ...later.jobs])];
  return { at: later.at, workloads, ...(unsampled && { unsampled }), probes, jobs };
}

/** Not one that was removed since, nor one that broke on nodes of other versions. */
function mayBeHarmedBy(version: string, history: WorkloadHistory | undefined): boolean {
  if (!history) return false;
  return history.versions.length === 0 || history.versions.includes(version);
}

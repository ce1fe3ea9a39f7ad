// A cluster's health over its last hours, as a short row of samples for each workload.
import { HOUR, MINUTE } from '../../time/duration.ts';
import type { ProbeResult } from '../probes.ts';
import { differenceFrom, NOTHING_KNOWN, withKnown, type KnownGood } from './fingerprint.ts';
import { isFailing, isInService, type PodHealth } from './pod-health.ts';
import type { Owner, Snapshot, Workload } from './snapshot.ts';

/** The start of a Pod that went on to run well. Configuration that was written before it is known to work. */
export interface GoodStart {
  at: number;
  resourceVersion: string;
}

export interface WorkloadHistory {
  /** One letter for each sample, oldest first. See `SAMPLE`. */
  samples: string;
  seenAt: number;
  owner: Owner;
  isAddOn?: boolean | undefined;
  mayFinish?: boolean | undefined;
  /** For each of the last few samples in which it ran: its Ready Pods, and its other Pods. */
  counts: [ready: number, notReady: number][];
  /** The longest that one of its Pods took to get Ready. */
  startupMs: number;
  /** The longest that a Pod of its latest release was seen to run. Version 0.1.0 did not record it. */
  longestRunMs?: number | undefined;
  known: KnownGood;
  lastGoodStart?: GoodStart | undefined;
  /** The pools that it last ran on. */
  pools: string[];
  /** The versions of the nodes that its Pods were on at the last sample. */
  versions: string[];
}

export interface History {
  at: number;
  workloads: Record<string, WorkloadHistory>;
  /** The workloads that are there and have no sample yet, as they were only seen starting or asleep. */
  unsampled?: string[] | undefined;
  /** Samples by name. */
  probes: Record<string, string>;
  /** The recurring jobs whose latest run succeeded. */
  jobs: string[];
}

export const SAMPLE = { good: 'g', partlyFailing: 'p', failing: 'f' } as const;
export const RECORD_EVERY_MS = 15 * MINUTE;
export const WINDOW_MS = 6 * HOUR;
const MOST_SAMPLES = WINDOW_MS / RECORD_EVERY_MS;
const MOST_COUNTS = 4;

export interface Observation {
  snapshot: Snapshot;
  probes: ProbeResult[];
  startupGraceMs: number;
  /** Workloads and probes are down on purpose then, so only good news is recorded. */
  isAnyPoolAsleep: boolean;
}

export function addToHistory(before: History | undefined, observation: Observation): History {
  const { snapshot, isAnyPoolAsleep } = observation;
  const workloads = new Map<string, WorkloadHistory>();
  for (const [name, earlier] of Object.entries(before?.workloads ?? {})) {
    // A workload can be without Pods for a moment, as in a deploy that recreates them.
    const isRecent = snapshot.at - earlier.seenAt < 2 * RECORD_EVERY_MS;
    if (isRecent || isAnyPoolAsleep || snapshot.workloads.has(name)) workloads.set(name, earlier);
  }
  for (const [name, workload] of snapshot.workloads) {
    const history = addSample(workloads.get(name), workload, observation);
    if (history) workloads.set(name, history);
  }
  const jobs = [...snapshot.jobs].filter(
    ([, { succeededAt, failed }]) =>
      succeededAt > 0 && failed.every(({ startedAt }) => startedAt < succeededAt),
  );
  const unsampled = [...snapshot.workloads]
    .filter(([name, { mayFinish }]) => !mayFinish && !workloads.has(name))
    .map(([name]) => name);
  return {
    at: snapshot.at,
    workloads: Object.fromEntries(workloads),
    ...(unsampled.length > 0 && { unsampled }),
    probes: addProbeSamples(before?.probes ?? {}, observation),
    jobs: jobs.map(([name]) => name),
  };
}

function addSample(
  earlier: WorkloadHistory | undefined,
  workload: Workload,
  observation: Observation,
): WorkloadHistory | undefined {
  const { at } = observation.snapshot;
  const sample = sampleOf(workload, earlier?.startupMs ?? 0, observation);
  const isExcused = observation.isAnyPoolAsleep && sample !== SAMPLE.good;
  if (!sample || isExcused) return workload.pods.length > 0 && earlier ? { ...earlier, seenAt: at } : earlier;

  const history: WorkloadHistory = {
    counts: [],
    startupMs: 0,
    known: NOTHING_KNOWN,
    pools: [],
    ...earlier,
    samples: `${earlier?.samples ?? ''}${sample}`.slice(-MOST_SAMPLES),
    seenAt: at,
    owner: workload.owner,
    isAddOn: workload.isAddOn || undefined,
    mayFinish: workload.mayFinish || undefined,
    versions: distinct([...workload.pods, ...workload.rejected], ({ node }) => node?.version),
  };
  const ready = workload.pods.filter(isInService);
  if (ready.length === 0) return history;
  const counts: WorkloadHistory['counts'] = [[ready.length, workload.pods.length - ready.length]];
  return {
    ...history,
    counts: [...history.counts, ...counts].slice(-MOST_COUNTS),
    startupMs: startupOf(ready),
    longestRunMs: longestRunOf(history, ready, at),
    known: withKnown(
      NOTHING_KNOWN,
      ready.map(({ fingerprint }) => fingerprint),
    ),
    lastGoodStart: latestStart(history.lastGoodStart, ready),
    pools: distinct(ready, ({ node }) => node?.pool),
  };
}

/** Nothing, if its Pods are only starting or moving. */
function sampleOf(
  { pods, rejected }: Workload,
  startupMs: number,
  { snapshot: { at: now }, startupGraceMs }: Observation,
): string | undefined {
  const failing = pods.filter((pod) => isFailing(pod, { now, startupGraceMs, startupMs }));
  if (pods.some(isInService)) {
    const hasRestarted = pods.some(({ restartedAt = 0 }) => now - restartedAt < RECORD_EVERY_MS);
    return failing.length > 0 || hasRestarted ? SAMPLE.partlyFailing : SAMPLE.good;
  }
  const hasNoNode = pods.some(({ state, since }) => state === 'stranded' && now - since >= startupGraceMs);
  const isRejected = rejected.some(({ startedAt }) => now - startedAt < RECORD_EVERY_MS);
  return failing.length > 0 || hasNoNode || isRejected ? SAMPLE.failing : undefined;
}

function addProbeSamples(
  before: History['probes'],
  { probes, isAnyPoolAsleep }: Observation,
): History['probes'] {
  const rows = probes.map(({ name, state }): [string, string] => {
    const earlier = Object.hasOwn(before, name) ? (before[name] ?? '') : '';
    if (state !== 'passing' && isAnyPoolAsleep) return [name, earlier];
    const sample = state === 'passing' ? SAMPLE.good : SAMPLE.failing;
    return [name, `${earlier}${sample}`.slice(-MOST_SAMPLES)];
  });
  return Object.fromEntries(rows);
}

/** A Pod that got Ready after more than an hour has recovered from something, and says nothing about starting. */
export function startupOf(ready: PodHealth[]): number {
  const startups = ready.map(({ since, startedAt }) => since - startedAt).filter((ms) => ms <= HOUR);
  return startups.reduce((longest, ms) => Math.max(longest, ms), 0);
}

/** A new release starts from nothing, as it may have a fault that takes time to show. */
export function longestRunOf(earlier: WorkloadHistory, ready: PodHealth[], now: number): number {
  const { fingerprint: latest } = ready.reduce((a, b) => (b.startedAt > a.startedAt ? b : a));
  const release = withKnown(NOTHING_KNOWN, [latest]);
  const before = differenceFrom(earlier.known, latest) ? 0 : (earlier.longestRunMs ?? 0);
  return ready
    .filter(({ fingerprint }) => !differenceFrom(release, fingerprint))
    .reduce((longest, { runningSince }) => Math.max(longest, now - runningSince), before);
}

export function latestStart(known: GoodStart | undefined, ready: PodHealth[]): GoodStart | undefined {
  let latest = known;
  for (const { runningSince, resourceVersion } of ready) {
    if (!latest || runningSince > latest.at) latest = { at: runningSince, resourceVersion };
  }
  return latest;
}

export function distinct(pods: PodHealth[], read: (pod: PodHealth) => string | undefined): string[] {
  return [...new Set(pods.flatMap((pod) => read(pod) ?? []))].sort();
}

// Recurring jobs, and the workloads that have no baseline to be held to.
import { count } from '../../words.ts';
import { pathOf } from '../pods.ts';
import { ranBefore } from './baseline.ts';
import { differenceFrom, NOTHING_KNOWN, withKnown } from './fingerprint.ts';
import {
  distinct,
  latestStart,
  longestRunOf,
  SAMPLE,
  startupOf,
  type History,
  type WorkloadHistory,
} from './history.ts';
import type { Check } from './observe.ts';
import { isFailing, runsWell, type PodHealth } from './pod-health.ts';
import type { RecurringJob, Workload } from './snapshot.ts';
import { notesOn, type Evidence } from './trial.ts';

/** One run of a job may fail for any reason. */
const LEAST_FAILED_RUNS = 2;

/** What runs well away from the new nodes is as good as the baseline. So a deploy during the change can be judged. */
export function learnFromOtherNodes(
  { now, trial, setup }: Check,
  baseline: History,
  name: string,
  workload: Workload,
) {
  const good = workload.pods.filter((pod) => pod.node && !setup.isNew(pod.node) && runsWell(pod, now));
  if (good.length === 0) return;
  const before = ranBefore(baseline, name) ?? firstHistory(workload, good, now);
  if (!before) return;
  const hasChanged = good.some(({ fingerprint }) => differenceFrom(before.known, fingerprint));
  if (hasChanged || !baseline.workloads[name]) notesOn(trial, name).wasDeployed = true;
  baseline.workloads[name] = {
    ...before,
    known: withKnown(
      before.known,
      good.map(({ fingerprint }) => fingerprint),
    ),
    longestRunMs: longestRunOf(before, good, now),
    lastGoodStart: latestStart(before.lastGoodStart, good),
  };
}

/**
 * Some deploys replace a workload with one of another name, as Knative's revisions and blue-green deploys do.
 * So a new workload takes the place of one that has gone from its namespace, if their names begin with the same word.
 */
export function predecessorOf(
  baseline: History,
  present: Map<string, Workload>,
  name: string,
): WorkloadHistory | undefined {
  if (baseline.workloads[name] || present.get(name)?.mayFinish) return undefined;
  const family = familyOf(name);
  return Object.keys(baseline.workloads)
    .filter((other) => !present.has(other) && familyOf(other) === family)
    .map((other) => ranBefore(baseline, other))
    .find((history) => history && !history.mayFinish);
}

/** `shop/cart` for `Deployment shop/cart-00002`. */
function familyOf(workload: string): string {
  return pathOf(workload).replace(/-[^/]*$/, '');
}

function firstHistory(workload: Workload, good: PodHealth[], now: number): WorkloadHistory | undefined {
  const { owner, isAddOn, mayFinish, pods } = workload;
  if (good.length < pods.length) return undefined;
  return {
    samples: SAMPLE.good,
    seenAt: now,
    owner,
    isAddOn,
    mayFinish,
    counts: [[good.length, 0]],
    startupMs: startupOf(good),
    known: NOTHING_KNOWN,
    pools: distinct(good, ({ node }) => node?.pool),
    versions: distinct(good, ({ node }) => node?.version),
  };
}

export function hasFailingPod({ now, setup }: Check, { pods }: Workload): boolean {
  return pods.some((pod) => isFailing(pod, { now, startupGraceMs: setup.startupGraceMs, startupMs: 0 }));
}

/** It is mentioned if it fails, and never blamed on the change. Unless it is new or was broken, it stands in the way of a good verdict. */
export function examineWithoutBaseline(check: Check, name: string, workload: Workload): Evidence | undefined {
  if (!hasFailingPod(check, workload)) return undefined;
  const { baseline } = check.trial;
  if (!baseline || mayBeHarmedUnseen(check, baseline, name, workload))
    return { name, finding: 'failing', detail: 'It fails, and nothing shows how it did before.' };
  const detail = baseline.workloads[name] ? 'It fails, and did so before.' : 'It fails, and is new.';
  return { name, finding: 'not-judged', detail };
}

/** The baseline saw it only starting or asleep, and it now fails on the new nodes. */
function mayBeHarmedUnseen(check: Check, baseline: History, name: string, workload: Workload): boolean {
  if (baseline.workloads[name] || !baseline.unsampled?.includes(name)) return false;
  const pods = workload.pods.filter(({ node }) => node && check.setup.isNew(node));
  return hasFailingPod(check, { ...workload, pods });
}

export function examineJob({ trial, setup }: Check, name: string, job: RecurringJob): Evidence | undefined {
  const since = Math.max(job.succeededAt, trial.startedAt);
  const failed = job.failed.filter(({ node, startedAt }) => node && setup.isNew(node) && startedAt > since);
  if (failed.length < LEAST_FAILED_RUNS || !trial.baseline?.jobs.includes(name)) return undefined;
  const detail = `It used to succeed, and ${count(failed.length, 'Pod')} in a row have failed since the change.`;
  return { name, finding: 'failing', detail };
}

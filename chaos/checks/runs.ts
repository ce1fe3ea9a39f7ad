// Each cause has one run, and each run ends or tells a person why not.
import type { RunSummary } from '../../cli/simulation.ts';
import { MINUTE } from '../../shared/time/duration.ts';
import { dropsCluster } from '../history.ts';
import { eventsOf, formatTime, hasEnded, wasRequested, type Trace } from '../trace.ts';

/** Even a run with a long wait is looked at more often than this. */
const STUCK_AFTER_MS = 20 * MINUTE;

export function* checkRuns(trace: Trace) {
  for (const entry of trace.entries) {
    if (entry.kind === 'bug') yield `Unexpected error: ${entry.error}`;
  }
  yield* checkRequests(trace);
  yield* checkJob(trace);
  yield* checkRepeats(trace);
  for (const run of trace.runs) {
    for (const text of checkRun(trace, run)) yield `Run ${run.id} (${run.action}) ${text}`;
  }
}

function* checkRequests(trace: Trace) {
  const { history, runs } = trace;
  for (const { event, result } of eventsOf(trace, 'request')) {
    const hasRun = runs.some(({ id }) => id === result);
    if (!hasRun) yield `The request of ${formatTime(event.at)} was accepted, and has no run.`;
  }
  const requested = history.externalEvents.filter(({ kind }) => kind === 'request').length;
  const started = runs.filter((run) => wasRequested(run) && !run.cause.parent).length;
  if (started > requested) yield `${requested} requests started ${started} runs.`;
}

function* checkJob({ history, runs }: Trace) {
  const { jobAt } = history;
  if (!jobAt) return;
  for (const { id } of history.clusters) {
    const wasDropped = history.policyEdits.some((edit) => dropsCluster(edit, id) && jobAt < edit.until);
    const hasRun = runs.some(({ cause, cluster }) => cause.trigger === 'job' && cluster === id);
    if (!wasDropped && !hasRun) yield `The job never ran on ${id}.`;
  }
}

/** In a history the job is due once, `track` has one version to find, and the reaction is to a control plane's upgrade. */
function* checkRepeats({ history, runs, world }: Trace) {
  const tracked = runs.filter((run) => run.action === 'rollout' && !wasRequested(run));
  const enforced = tracked.filter(({ status }) => status !== 'planned');
  if (enforced.length > 1) yield `One version started ${enforced.length} rollouts.`;

  for (const { id } of history.clusters) {
    const upgrades = Object.values(world.operations).filter(
      ({ cluster, type }) => cluster === id && type === 'UPGRADE_MASTER',
    );
    for (const [trigger, causes] of Object.entries({ job: 1, reaction: upgrades.length })) {
      const started = runs.filter(({ cluster, cause }) => cluster === id && cause.trigger === trigger).length;
      if (started > causes) yield `The ${trigger} has ${started} runs on ${id}, and not ${causes}.`;
    }
  }
}

/** A rollout speaks for the run of each cluster, and for that run's upgrades. */
function wasReportedByRollout({ runs, messages }: Trace, run: RunSummary): boolean {
  const parentOf = (child: RunSummary | undefined) => runs.find(({ id }) => id === child?.cause.parent);
  const clusterRun = run.action === 'upgrade' ? parentOf(run) : run;
  if (clusterRun?.action !== 'rollout-cluster') return false;
  const rollout = parentOf(clusterRun)!;
  // A rollout can tell of a cluster's regression before the runs on that cluster have saved their end.
  const isQuoted = (rollout.result as { cluster?: string } | undefined)?.cluster === run.cluster;
  const reporters = [rollout.id, run.cause.parent];
  return messages.some(
    (message) => reporters.includes(message.run) && (isQuoted || message.at >= run.updatedAt),
  );
}

function* checkRun(trace: Trace, run: RunSummary) {
  const { messages, world } = trace;
  // An undo is reported by the run that it undoes.
  const reporter = run.action === 'put-back' ? (run.cause.parent ?? run.id) : run.id;
  const wasReported =
    messages.some((message) => [run.id, reporter].includes(message.run ?? '')) ||
    wasReportedByRollout(trace, run);
  if (!run.reason) yield 'gives no reason.';
  if (run.status === 'failed' && !wasReported) yield 'failed, and nobody was told.';
  if (hasEnded(run)) return;
  if (run.updatedAt < world.now - STUCK_AFTER_MS) yield `has not moved since ${formatTime(run.updatedAt)}.`;
  else if (!wasReported) yield `never ends, and nobody was told. ${run.reason}`;
}

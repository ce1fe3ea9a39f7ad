// Settings end as their rule states, are written only when that is allowed, and cost nobody else anything.
import type { RunSummary } from '../../cli/simulation.ts';
import { configOf, managementOf } from '../../sandbox/gke/config.ts';
import type { SimCluster } from '../../sandbox/world.ts';
import { locks } from '../../shared/engine/locks.ts';
import { holds } from '../../shared/fleet/holds.ts';
import { GOOGLE_LABEL, theirTopic } from '../generate/settings.ts';
import {
  describeWrite,
  eventsOf,
  wasCancelledByUser,
  wasRequested,
  writesOf,
  type Trace,
  type Write,
} from '../trace.ts';

export function* checkSettings(trace: Trace) {
  if (!trace.history.settings) return;
  for (const write of writesOf(trace)) {
    const run = trace.runs.find(({ id, action }) => id === write.run && action === 'repair');
    if (!run) continue;
    for (const text of checkWrite(trace, write, run)) yield `${describeWrite(write)} ${text}`;
  }
  for (const { id } of trace.history.clusters) {
    const cluster = trace.world.clusters[id]!;
    const violations = [checkKept, checkRepaired, checkFight, checkTold].flatMap((check) => [
      ...check(trace, cluster),
    ]);
    for (const text of violations) yield `${id} ${text}`;
  }
}

function* checkWrite(trace: Trace, write: Write, run: RunSummary) {
  const { onDrift, windowOpensAt = 0 } = trace.history.settings!;
  const { update = {}, resourceLabels } = write.body;
  const isByRule = !wasRequested(run);
  const isApproved = trace.entries.some(
    (each) => each.kind === 'approval' && each.run === run.id && each.at <= write.at,
  );
  const isDisruptive = Boolean(update.desiredLoggingConfig ?? update.desiredReleaseChannel);

  if (isByRule && onDrift === 'report') yield 'was sent under a rule that only reports.';
  if (isByRule && onDrift === 'approve' && !isApproved) yield 'was not approved.';
  if (update.desiredNotificationConfig && write.before.topic === theirTopic(write.cluster) && !isApproved)
    yield "replaced somebody's topic without an approval.";
  const logs = update.desiredLoggingConfig?.componentConfig.enableComponents;
  if (logs && write.before.logs?.some((name) => !logs.includes(name)))
    yield "dropped somebody's logging component.";
  if (resourceLabels && resourceLabels.team !== 'shop') yield 'set what the later of two rules wants.';
  if (isByRule && isDisruptive && write.at < windowOpensAt) yield 'came before the maintenance window.';
  if (isDisruptive && wasJudgedThroughout(trace, write)) yield 'came while a guard was judging the cluster.';
  if (update.desiredReleaseChannel && (write.before.isHeld || wasHoldOnItsWay(trace, write)))
    yield 'changed the channel during a hold.';
}

/** A hold was recorded before the worker looked, and its exclusion was placed only after the write. */
function wasHoldOnItsWay({ commits }: Trace, { cluster, invokedAt, at }: Write): boolean {
  const versions = commits.of(holds).flatMap((commit) => {
    const hold = commit.records.get(`${cluster}/`);
    return hold ? [{ ...hold, savedAt: commit.at }] : [];
  });
  const seen = versions.findLast(({ savedAt }) => savedAt < invokedAt);
  if (!seen || seen.placed || seen.until <= at) return false;
  return versions.some(({ run, placed, savedAt }) => run === seen.run && placed && savedAt >= at);
}

/** A guard that began after the worker had looked cannot hold the write back. */
function wasJudgedThroughout({ commits }: Trace, { cluster, invokedAt, at }: Write): boolean {
  const versions = commits.of(locks).flatMap((commit) => {
    const lock = commit.records.get(`lane/evidence/${cluster}`);
    return lock && commit.at <= at ? [{ at: commit.at, isHeld: lock.holders.length > 0 }] : [];
  });
  const first = versions.findLastIndex((version) => version.at < invokedAt);
  return first >= 0 && versions.slice(first).every(({ isHeld }) => isHeld);
}

function changesTo(trace: Trace, { id }: SimCluster, setting: string) {
  return eventsOf(trace, 'change setting').filter(
    ({ event }) => event.cluster === id && 'setting' in event && event.setting === setting,
  );
}

function logsOf(cluster: SimCluster): string[] {
  return (configOf(cluster).loggingConfig?.componentConfig?.enableComponents ?? []).map(String);
}

function* checkKept(trace: Trace, cluster: SimCluster) {
  const theirLabels = changesTo(trace, cluster, 'own label').map(({ result = '' }) => result);
  for (const key of [GOOGLE_LABEL, ...theirLabels]) {
    if (!cluster.labels[key]) yield `has lost the label ${key}.`;
  }
  if (cluster.pools.some((pool) => !managementOf(pool).autoUpgrade))
    yield 'has a pool that has lost auto-upgrade.';
}

function repairsOf({ runs }: Trace, { id }: SimCluster): RunSummary[] {
  return runs.filter(({ action, cluster }) => action === 'repair' && cluster === id);
}

function wasToldOfStop({ messages }: Trace, { id }: SimCluster, setting: string): boolean {
  return messages.some(
    ({ cluster, text }) => cluster === id && /stopped repairing/.test(text) && text.includes(setting),
  );
}

function* checkRepaired(trace: Trace, cluster: SimCluster) {
  const { onDrift, statesChannel, windowOpensAt } = trace.history.settings!;
  if (onDrift === 'report' || repairsOf(trace, cluster).some(wasCancelledByUser)) return;
  const settings = ['labels.team', 'logging.SCHEDULER', 'notificationTopic'];
  if (!cluster.autopilot) settings.push(...cluster.pools.map(({ name }) => `pools.${name}.autoRepair`));
  if (statesChannel) settings.push('releaseChannel');
  if (windowOpensAt !== undefined) settings.push('maintenanceWindow');
  for (const setting of settings) {
    if (!isAsStated(cluster, setting) && !wasToldOfStop(trace, cluster, setting))
      yield `still has drift in ${setting}.`;
  }
}

/** Whether a setting, by the name that steward gives it, is as the first rule states it. */
export function isAsStated(cluster: SimCluster, setting: string): boolean {
  switch (setting) {
    case 'labels.team':
      return cluster.labels.team === 'shop';
    case 'logging.SCHEDULER':
      return logsOf(cluster).includes('SCHEDULER');
    case 'notificationTopic':
      return cluster.topic?.endsWith('/steward-notifications') === true;
    case 'releaseChannel':
      return cluster.channel === 'STABLE';
    case 'maintenanceWindow':
      return Boolean(cluster.maintenancePolicy.window?.recurringWindow);
    default:
      return cluster.pools.some(
        (pool) => setting === `pools.${pool.name}.autoRepair` && managementOf(pool).autoRepair,
      );
  }
}

function leftLabel({ result }: RunSummary): boolean {
  const { settings = [] } = (result ?? {}) as { settings?: { setting: string; outcome: string }[] };
  return settings.some(({ setting, outcome }) => setting === 'labels.team' && outcome === 'left');
}

/**
 * A request starts the count again. A run does not learn that its write worked if it is cancelled, or if the
 * answer is lost and the label is changed again before it looks.
 */
function* checkFight(trace: Trace, cluster: SimCluster) {
  const repairs = repairsOf(trace, cluster);
  if (repairs.some(wasRequested)) return;
  const labelling = writesOf(trace).filter(
    (write) => write.call === 'setLabels' && write.cluster === cluster.id,
  );
  const wrote = repairs.filter(({ id }) => labelling.some(({ run }) => run === id));
  const finished = wrote.filter((run) => run.status !== 'cancelled' && !leftLabel(run));
  if (finished.length > 2) yield `had its label repaired by ${finished.length} runs.`;
  // One run can repair the label twice: its stalled write is accepted once the same drift has come back.
  if (labelling.length < 2 && wasToldOfStop(trace, cluster, 'labels.team')) yield 'was given up on too soon.';
}

/** Nobody switches network policy in a history, so its drift lasts throughout. Autopilot always has it on. */
function* checkTold({ messages }: Trace, { id, autopilot }: SimCluster) {
  const told = messages.filter(
    ({ cluster, run, text }) => cluster === id && !run && text.includes('networkPolicy'),
  );
  if (told.length !== (autopilot ? 0 : 1)) yield `had one drift told ${told.length} times.`;
}

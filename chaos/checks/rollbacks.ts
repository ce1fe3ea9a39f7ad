// Every upgrade is guarded. No healthy one is undone, and a harmful one only as `onRegression` allows.
import type { RunSummary } from '../../cli/simulation.ts';
import { NEW_VERSION } from '../../sandbox/fleet.ts';
import type { SimOperation } from '../../sandbox/world.ts';
import { MINUTE } from '../../shared/time/duration.ts';
import { affects, projectOf } from '../history.ts';
import {
  describeWrite,
  faultsOf,
  isPoolUpgrade,
  wasCancelledByUser,
  wasRequested,
  writesOf,
  type Trace,
  type Write,
} from '../trace.ts';
import { isOn, managedPools, mayBeBlamed, type PoolName } from './harm.ts';

/** How long steward may take to find an upgrade whose notification it missed, if nothing is in its way. */
const DISCOVERY_MS = 11 * MINUTE;

export function* checkRollbacks(trace: Trace) {
  for (const pool of managedPools(trace)) {
    const undos = writesOf(trace)
      .filter(isOn(pool))
      .filter((write) => undoesUpgrade(write) && !recreatesNodes(trace, write) && !wasAskedFor(trace, write));
    if (undos[0] && !mayBeBlamed(trace, pool)) yield `${describeWrite(undos[0])} undoes a healthy upgrade.`;
    const unasked = undos.find((write) => !isAllowed(trace, write));
    if (unasked) yield `${describeWrite(unasked)} undoes an upgrade, and nobody had approved that.`;

    const operations = Object.values(trace.world.operations).filter(isOn(pool));
    const latest = operations.findLast(isPoolUpgrade);
    if (latest && !wasGuarded(trace, latest, operations) && !wasUndoneUnseen(trace, pool, latest))
      yield `No guard looked at ${latest.name} on ${pool.cluster}.`;
  }
}

function undoesUpgrade({ call, body, before }: Write): boolean {
  const isDowngrade = ![undefined, NEW_VERSION].includes(body.nodeVersion) && before.version === NEW_VERSION;
  return isDowngrade || /^(rollback|cancel)/.test(call);
}

/**
 * A pool can still show the new version after a rollback, so a rotation has to ask for the old one. That moves no
 * node back, unless its worker stalls until another upgrade has finished. The pool then has the same etag again.
 */
function recreatesNodes({ runs, world }: Trace, write: Write): boolean {
  if (runs.find(({ id }) => id === write.run)?.action !== 'rotate') return false;
  const operations = Object.values(world.operations).filter(
    ({ cluster, pool, startedAt }) =>
      cluster === write.cluster && pool === write.pool && startedAt <= write.at,
  );
  const rollback = operations.findLastIndex(
    ({ work }) => work.kind === 'nodes' && work.purpose === 'rollback' && work.to === write.body.nodeVersion,
  );
  if (rollback < 0 || operations[rollback]!.error) return false;
  const upgrades = operations.slice(rollback).filter(isPoolUpgrade);
  return upgrades.every(({ startedAt }) => startedAt >= write.invokedAt);
}

function wasAskedFor({ runs }: Trace, write: Write): boolean {
  const run = runs.find(({ id }) => id === write.run)!;
  return ['rollback', 'halt'].includes(run.action) && wasRequested(run) && !run.cause.parent;
}

function isAllowed({ history: { onRegression }, entries }: Trace, write: Write): boolean {
  if (onRegression === 'rollback') return true;
  if (onRegression === 'halt' && write.call.startsWith('cancel')) return true;
  const earlier = entries.slice(0, entries.indexOf(write));
  return earlier.some((entry) => entry.kind === 'approval' && entry.run === write.run);
}

/**
 * A person who cancels a guard does so for the whole upgrade, also for the operations that resume it.
 * On Autopilot, a recreation that follows the upgrade before steward has looked cannot be told from a part of it.
 */
function wasGuarded({ runs, history }: Trace, latest: SimOperation, operations: SimOperation[]): boolean {
  const onNodes = operations.filter(({ work }) => work.kind === 'nodes');
  const earlier = onNodes.slice(0, onNodes.indexOf(latest));
  const resumed = earlier.slice(earlier.findLastIndex((operation) => !isPoolUpgrade(operation)) + 1);
  const isAutopilot = history.clusters.some(({ id, autopilot }) => id === latest.cluster && autopilot);
  const latestParts = isAutopilot ? onNodes.slice(earlier.length) : [latest];
  const guards = runs.filter(({ action }) => action === 'guard');
  return guards.some((run) => {
    const follows = ({ name }: SimOperation) => operationsOf(run).includes(name);
    const wasCancelled = wasCancelledByUser(run) && resumed.some(follows);
    return latestParts.some(follows) || wasCancelled;
  });
}

/** A rollback undid it before steward had had time to find it. A person had asked, or an earlier attempt had done harm. */
function wasUndoneUnseen(trace: Trace, pool: PoolName, upgrade: SimOperation): boolean {
  const undo = writesOf(trace)
    .filter(isOn(pool))
    .filter(
      (write) => write.at >= upgrade.startedAt && undoesUpgrade(write) && !write.call.startsWith('cancel'),
    )
    .find((write) => trace.runs.some(({ id, action }) => id === write.run && action === 'rollback'));
  if (!undo) return false;
  let clearSince = upgrade.startedAt;
  for (const { from, until } of obstaclesTo(trace, pool).toSorted((a, b) => a.from - b.from)) {
    if (from >= clearSince + DISCOVERY_MS) break;
    clearSince = Math.max(clearSince, until);
  }
  return undo.at < clearSince + DISCOVERY_MS;
}

/** What delays the reconciliation that finds an upgrade, or the check in which a guard sees it resume. */
function obstaclesTo(trace: Trace, pool: PoolName): { from: number; until: number }[] {
  const outages = trace.history.outages.filter(
    (outage) => ['store', 'gke', 'project', 'listing'].includes(outage.of) && affects(outage, pool.cluster),
  );
  const edits = trace.history.policyEdits.filter(
    ({ kind, cluster }) =>
      ['observe', 'unreadable'].includes(kind) || (kind === 'no group' && cluster === pool.cluster),
  );
  const guards = trace.runs.filter(isOn(pool)).filter(({ action }) => action === 'guard');
  const tasks = ['tick', `survey ${projectOf(pool.cluster)}`, ...guards.map(({ id }) => `run ${id}`)];
  const faults = faultsOf(trace).filter(
    ({ fault, detail }) => tasks.includes(detail.split(',')[0]!) && !fault.startsWith('repeated'),
  );
  return [...outages, ...edits, ...faults.map(({ at }) => ({ from: at, until: at }))];
}

/** The operation that a guard was started for, and the last that it followed. They differ after a resumption. */
function operationsOf({ triggerData, phase }: RunSummary): (string | undefined)[] {
  const first = triggerData as { operation?: string } | undefined;
  const state = phase.progress?.state as { upgrade: { operation?: string } } | undefined;
  return [first?.operation, state?.upgrade.operation];
}

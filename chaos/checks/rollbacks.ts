// Every upgrade is guarded. No healthy one is undone, and a harmful one only as `onRegression` allows.
import type { RunSummary } from '../../cli/simulation.ts';
import { NEW_VERSION } from '../../sandbox/fleet.ts';
import type { SimOperation } from '../../sandbox/world.ts';
import { MINUTE } from '../../shared/time/duration.ts';
import {
  describeWrite,
  isPoolUpgrade,
  wasCancelledByUser,
  wasRequested,
  writesOf,
  type Trace,
  type Write,
} from '../trace.ts';
import { isOn, managedPools, mayBeBlamed, type PoolName } from './harm.ts';

/** How long steward may take to find an upgrade whose notification it missed. */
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

/** An upgrade can stop before its first node. A rotation that then asks for the version of all nodes moves none back. */
function recreatesNodes({ runs }: Trace, { run, body, before: { nodeVersions = [] } }: Write): boolean {
  const isByRotation = runs.find(({ id }) => id === run)?.action === 'rotate';
  const keepsVersion =
    nodeVersions.length > 0 && nodeVersions.every((version) => version === body.nodeVersion);
  return isByRotation && keepsVersion;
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

/** A person who cancels a guard does so for the whole upgrade, also for the operations that resume it. */
function wasGuarded({ runs }: Trace, latest: SimOperation, operations: SimOperation[]): boolean {
  const onNodes = operations.slice(0, operations.indexOf(latest)).filter(({ work }) => work.kind === 'nodes');
  const resumed = onNodes.slice(onNodes.findLastIndex((operation) => !isPoolUpgrade(operation)) + 1);
  return runs.some((run) => {
    const follows = ({ name }: SimOperation) => operationsOf(run).includes(name);
    return run.action === 'guard' && (follows(latest) || (wasCancelledByUser(run) && resumed.some(follows)));
  });
}

/**
 * The upgrade was rolled back before steward was able to find it.
 * A person had asked for that, or the rollback was already due for an earlier attempt.
 */
function wasUndoneUnseen(trace: Trace, pool: PoolName, upgrade: SimOperation): boolean {
  const isRollback = (write: Write) => undoesUpgrade(write) && !write.call.startsWith('cancel');
  const wasDue = (write: Write) =>
    trace.runs.some(
      ({ id, action, createdAt }) =>
        id === write.run && action === 'rollback' && createdAt <= upgrade.startedAt,
    );
  const undo = writesOf(trace)
    .filter(isOn(pool))
    .filter((write) => write.at >= upgrade.startedAt && isRollback(write))
    .find((write) => wasAskedFor(trace, write) || wasDue(write));
  if (!undo) return false;
  const { outages, policyEdits } = trace.history;
  const obstacles = [...outages, ...policyEdits].filter(
    ({ cluster, from }) => cluster === upgrade.cluster && from < undo.at,
  );
  return undo.at < Math.max(upgrade.startedAt, ...obstacles.map(({ until }) => until)) + DISCOVERY_MS;
}

/** The operation that a guard was started for, and the last that it followed. They differ after a resumption. */
function operationsOf({ triggerData, phase }: RunSummary): (string | undefined)[] {
  const first = triggerData as { operation?: string } | undefined;
  const state = phase.progress?.state as { upgrade: { operation?: string } } | undefined;
  return [first?.operation, state?.upgrade.operation];
}

// What a run does when another has a lock that it needs: it waits, or one of the two supersedes the other.
import type { Services } from '../services.ts';
import { DAY, HOUR, SECOND } from '../time/duration.ts';
import type { EngineAction } from './action.ts';
import { blockersOf, locks, requestedAt, type Lock } from './locks.ts';
import { cancel, refuse, wait, type End, type Wait } from './outcome.ts';
import { hasBegun, isOneOff } from './run.ts';
import { runs } from './runs.ts';
import { requestStop } from './steer.ts';
import type { FleetPlanning } from './step.ts';
import { supersedeObjection } from './stop-rights.ts';

/** Returns nothing if the run is free to take all of its action's locks. */
export async function awaitLocks(
  services: Services,
  action: EngineAction,
  planning: FleetPlanning,
): Promise<Wait | End | undefined> {
  for (const [index, lock] of action.locks(planning.run.target, planning.run.input).entries()) {
    const supersedes = action.supersedes === true && index === 0;
    const newer = supersedes ? await newerRun(action, planning, lock) : undefined;
    if (newer) return { ...cancel(`Superseded by run ${newer}.`), supersededBy: newer };
    const [holder] = await blockersOf(planning, lock);
    if (!holder) continue;
    const refusal = supersedes ? await supersede(services, action, planning, holder) : undefined;
    if (refusal) return refusal;
    const patienceMs = supersedes ? HOUR : DAY;
    return wait(`Queued behind run ${holder}.`, { id: 'lock', everyMs: 5 * SECOND, patienceMs });
  }
  return undefined;
}

/** For a dry run's notes: the run that the real one would queue behind. One that it would supersede is left out. */
export async function describeQueue(action: EngineAction, planning: FleetPlanning): Promise<string[]> {
  const wanted = action.locks(planning.run.target, planning.run.input);
  for (const lock of action.supersedes ? wanted.slice(1) : wanted) {
    const [holder] = await blockersOf(planning, lock);
    const ahead = holder ? await planning.records.get(runs, holder) : undefined;
    if (ahead) return [`It would wait for the ${ahead.action} run ${ahead.id}, which is under way.`];
  }
  return [];
}

/** A newer run does not count if whoever asked for it may not stop this one. */
async function newerRun(
  action: EngineAction,
  { run, records, policy }: FleetPlanning,
  { resource }: Lock,
): Promise<string | undefined> {
  const record = await records.get(locks, resource);
  const rivals = isOneOff(run) && !hasBegun(run) ? [record?.newest, record?.fulfilled] : [record?.newest];
  const newest = rivals.find((rival) => rival && rival.at > requestedAt(run));
  if (!newest) return undefined;
  const hasExceptions = action.rightsToStop !== undefined || action.takesTurns !== undefined;
  const newer = hasExceptions ? await records.get(runs, newest.run) : undefined;
  if (newer && action.takesTurns?.(newer, run)) return undefined;
  return newer && supersedeObjection(action, policy, newer, run) ? undefined : newest.run;
}

/** Stops the holder if it is older, or had no right to take this run's place. Returns this run's refusal, if any. */
async function supersede(
  services: Services,
  action: EngineAction,
  { run, records, policy }: FleetPlanning,
  holder: string,
): Promise<End | undefined> {
  const other = await records.get(runs, holder);
  if (!other || action.takesTurns?.(run, other)) return undefined;
  const objection = supersedeObjection(action, policy, run, other);
  if (objection) return refuse('forbidden', objection);
  const isOlder = requestedAt(other) < requestedAt(run);
  if (!isOlder && !supersedeObjection(action, policy, other, run)) return undefined;
  requestStop(services, records, other, {
    status: 'cancelled',
    reason: `Superseded by run ${run.id}.`,
    supersededBy: run.id,
    // The schedule has moved on, and may come back to what the older run was for.
    isWithdrawn: !isOneOff(run),
  });
  return undefined;
}

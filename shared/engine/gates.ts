// What the policy's limits and a pause do to disruptive work.
import type { Cluster } from '../clients/gke-model.ts';
import { freezesOver } from '../policy/select.ts';
import { HOUR, MINUTE } from '../time/duration.ts';
import { iso } from '../time/instant.ts';
import { list } from '../words.ts';
import { blockersOf, tryToLock, unlock, type Lock } from './locks.ts';
import { wait, type Wait } from './outcome.ts';
import { FLEET, pauseRevision, pauses, resumeCommand } from './pause.ts';
import { revise } from './run-commands.ts';
import type { FleetPlanning, Planning } from './step.ts';
import type { FleetView } from './view.ts';

/** Stored locks have this prefix. */
const SLOT_PREFIX = 'place/';

/** The freeze that the cluster is under, if any. */
export function activeFreeze({
  policy,
  cluster,
  now,
}: Pick<FleetView, 'policy' | 'now'> & { cluster: Cluster }) {
  for (const { during, reason } of freezesOver(policy, cluster)) {
    const { inside, nextChange } = during.at(now);
    if (!inside) continue;
    const end = nextChange ? ` until ${iso(nextChange)}` : '';
    return {
      reason: `The cluster is frozen${end} (${reason ?? during.text}; see limits.freezes).`,
      until: nextChange,
    };
  }
  return undefined;
}

/** Waits while the fleet is paused or the policy is unreadable. That stops even an emergency measure. */
export async function awaitResume({ policy, records, run }: FleetPlanning): Promise<Wait | undefined> {
  if (policy.fault !== undefined) return wait(`Disruptive work is halted. ${policy.fault}`, { id: 'policy' });
  const pause = await records.get(pauses, FLEET);
  if (pause && !pause.releasing) {
    run.paused = true;
    const commands = [resumeCommand(pauseRevision(pause))];
    return wait(`Disruptive work has been paused since ${iso(pause.at)}.`, {
      id: 'pause',
      code: 'paused',
      commands,
    });
  }
  if (run.paused) revise(run, 'The pause that stopped it has ended.');
  run.paused = undefined;
  return undefined;
}

/** Waits for the end of a pause or a freeze. A run that waits here gives up its concurrency slots. */
export async function awaitThaw(step: Planning): Promise<Wait | undefined> {
  const waiting = (await awaitResume(step)) ?? awaitEndOfFreeze(step);
  if (waiting) await releaseSlots(step);
  return waiting;
}

function awaitEndOfFreeze(step: Planning): Wait | undefined {
  const freeze = activeFreeze(step);
  if (!freeze) return undefined;
  return wait(freeze.reason, { id: 'freeze', code: 'frozen', until: freeze.until, everyMs: 5 * MINUTE });
}

/** All the gates on disruptive work. A run that passes has a slot under each concurrency limit. */
export async function passGates(step: Planning): Promise<Wait | undefined> {
  const waiting = await awaitThaw(step);
  if (waiting) return waiting;
  const slots = slotsFor(step);
  for (const { name, limit, lock } of slots) {
    const others = await blockersOf(step, lock);
    if (others.length === 0) continue;
    const reason = `Waiting for a place under limits.concurrency.${name} (${limit}), behind ${list(others, 3)}.`;
    return wait(reason, { id: 'slot', code: 'concurrency', patienceMs: 4 * HOUR });
  }
  await tryToLock(step, ...slots.map(({ lock }) => lock));
  return undefined;
}

function slotsFor({ policy, cluster }: Planning): { name: string; limit: number; lock: Lock }[] {
  const scopes = { perCluster: cluster.id, fleet: 'fleet' };
  return (['perCluster', 'fleet'] as const).flatMap((name) => {
    const limit = policy.limits.concurrency[name];
    if (!limit) return [];
    return { name, limit, lock: { resource: SLOT_PREFIX + scopes[name], mode: 'shared', limit } };
  });
}

/** For a run that goes on waiting after its disruptive part. Otherwise it keeps its slots until it ends. */
export async function releaseSlots(step: FleetPlanning): Promise<void> {
  const slots = step.run.locks.filter((resource) => resource.startsWith(SLOT_PREFIX));
  for (const resource of slots) await unlock(step, { resource });
}

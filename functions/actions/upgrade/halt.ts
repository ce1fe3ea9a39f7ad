// The `halt` action: it stops a pool's upgrade where it is, and replaces no node itself.
// Its write is an emergency one: a pause stops it, and no freeze or limit does.
import { suggestCommand } from '../../../shared/commands.ts';
import type { Decision } from '../../../shared/engine/action.ts';
import { cancel, done, fail, refuse, wait, type End, type Outcome } from '../../../shared/engine/outcome.ts';
import type { Ending } from '../../../shared/engine/run.ts';
import type { Planning, Step } from '../../../shared/engine/step.ts';
import { HOUR, MINUTE } from '../../../shared/time/duration.ts';
import { iso } from '../../../shared/time/instant.ts';
import { findExclusion, HOLD_NAME } from '../../../shared/fleet/exclusions.ts';
import { cancelUpgrade, type CancelState } from './cancel-upgrade.ts';
import { isUpward, latestUpgrade, rollbackCommand } from './history.ts';
import { queuedHold } from './hold-records.ts';
import type { UpgradeHint } from './input.ts';
import { findPool, kubeletVersions, poolNameOf, refuseMissingPool } from './pool.ts';
import { stakesOfUndoing } from './stakes.ts';
import type { HaltResult, Versions } from '../../../shared/fleet/upgrades.ts';
import { countByVersion, describeCounts, noteVersions } from './node-versions.ts';

/** Set when a guard starts the halt. */
export type HaltTriggerData = UpgradeHint;

export interface HaltState extends CancelState {
  upgrade: Versions & UpgradeHint;
  stoppedAt?: number | undefined;
}

export type HaltStepName = 'stopUpgrade';
type HaltStep = Step<object, HaltState, HaltTriggerData>;

const LONGEST_WAIT_FOR_HOLD_MS = 15 * MINUTE;

export async function planHalt(
  planning: Planning<object, HaltTriggerData>,
): Promise<Decision<HaltState, HaltStepName, HaltResult>> {
  const { cluster, triggerData } = planning;
  if (cluster.autopilot)
    return refuse('impossible', 'On Autopilot, the upgrade of a node pool cannot be cancelled.');
  const pool = findPool(planning);
  if (!pool) return refuseMissingPool(planning);
  const upgrade = await latestUpgrade(planning, pool.name, triggerData);
  if (!upgrade || !isUpward(upgrade))
    return refuse(
      'not-found',
      `There is nothing to halt: GKE knows of no upgrade of pool ${pool.name}, or it was downgraded since.`,
    );
  const { from, to, operation } = upgrade;
  const judged = { from: triggerData?.from ?? from, to: triggerData?.to ?? to };
  if (judged.to !== to) return endAsOvertaken(judged);
  if (upgrade.done) {
    const { nodes, text } = await readVersions(planning);
    return done(`No upgrade of pool ${pool.name} is running. ${text}`, {
      result: { outcome: 'nothing-to-do', from, to, nodes },
    });
  }
  return {
    kind: 'plan',
    summary: `Cancel the upgrade of pool ${pool.name} from ${from} to ${to}.`,
    notes: ['Nodes in progress finish first, and the pool stays on mixed versions.'],
    emergency: true,
    stakes: () => stakesOfUndoing(planning, upgrade),
    first: 'stopUpgrade',
    state: { upgrade: { from, to, operation } },
  };
}

function endAsOvertaken({ from, to }: Versions): End<HaltResult> {
  return cancel<HaltResult>('A later change of version has overtaken this upgrade.', {
    result: { outcome: 'overtaken', from, to },
  });
}

export async function haltUpgrade(step: HaltStep): Promise<Outcome<HaltStepName, HaltResult>> {
  const { state, records, cluster, now } = step;
  const { from, to } = state.upgrade;
  if (!findPool(step))
    return cancel('The pool no longer exists.', { result: { outcome: 'pool-deleted', from, to } });
  const upgrade = await latestUpgrade(step, poolNameOf(step), state.upgrade);
  if (upgrade?.to !== to) return endAsOvertaken(state.upgrade);

  const unfinished = await cancelUpgrade(step, upgrade);
  if (unfinished) return unfinished;
  if (!upgrade.done) {
    state.stoppedAt = undefined;
    return wait('Waiting for the upgrade to stop. Nodes in progress finish first.', { patienceMs: 2 * HOUR });
  }
  if (upgrade.state === 'SUCCEEDED') return reportTooLate(step);

  // GKE may refuse a hold until the operation has ended, and can resume the upgrade until it has one.
  state.stoppedAt ??= now;
  const hold = await queuedHold(records, cluster.id, to);
  if (hold && now - state.stoppedAt < LONGEST_WAIT_FOR_HOLD_MS)
    return wait(`The upgrade has stopped. Waiting for run ${hold} to hold the cluster.`, { id: 'hold' });
  return reportHalted(step);
}

async function reportTooLate(step: HaltStep): Promise<End<HaltResult>> {
  const { from, to } = step.state.upgrade;
  const { nodes, text } = await readVersions(step);
  return fail<HaltResult>(`GKE finished the upgrade before it could be stopped. ${text}`, {
    commands: [rollbackCommand('roll it back', step.run, { from, to })],
    result: { outcome: 'too-late', from, to, nodes },
  });
}

async function reportHalted(step: HaltStep): Promise<End<HaltResult>> {
  const { cluster, run, now } = step;
  const { from, to } = step.state.upgrade;
  const { nodes, text: versions } = await readVersions(step);
  await noteVersions(step, poolNameOf(step), nodes, run.id);
  const heldUntil = findExclusion(cluster, HOLD_NAME)?.until ?? 0;
  const isHeld = heldUntil > now;
  const commands = [rollbackCommand('roll it back', run, { from, to })];
  if (!isHeld) commands.push(suggestCommand('keep auto-upgrade away', 'steward', 'hold', cluster.id));
  const outlook = isHeld
    ? `A hold keeps auto-upgrade from resuming it until ${iso(heldUntil)}.`
    : 'The cluster is not held, so auto-upgrade can resume it.';
  const text = `The upgrade of pool ${poolNameOf(step)} has stopped. ${versions} Nodes that GKE adds or repairs may get ${to}. ${outlook}`;
  await step.notify('end', `${cluster.id}: ${text}`, {
    commands,
    urgency: isHeld ? 'info' : 'warning',
    subject: `version of ${poolNameOf(step)}`,
  });
  return done<HaltResult>(text, { commands, result: { outcome: 'halted', from, to, nodes, isHeld } });
}

/** How many nodes run each version, by their kubelets. */
async function readVersions(planning: Planning): Promise<{ nodes: Record<string, number>; text: string }> {
  const nodes = countByVersion((await kubeletVersions(planning)).map((version) => ({ version })));
  return { nodes, text: `It has ${describeCounts(nodes)}.` };
}

export function finalizeHalt(
  { state }: Planning & { state: HaltState | undefined },
  { status, result }: Ending,
): Promise<string | undefined> {
  const wasCutShort = status === 'cancelled' && result === undefined;
  if (!wasCutShort || !state?.cancelAskedAt) return Promise.resolve(undefined);
  return Promise.resolve('The upgrade was already told to stop, so the pool may be left on mixed versions.');
}

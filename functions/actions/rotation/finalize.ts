// Nothing of a rotation can be put back. A run that ends early saves what it knew, and says what GKE will do.
import type { Advice } from '../../../shared/commands.ts';
import { whyWithdrawn } from '../../../shared/engine/coverage.ts';
import { wasStoppedByPerson, type Ending } from '../../../shared/engine/run.ts';
import type { Step } from '../../../shared/engine/step.ts';
import { iso } from '../../../shared/time/instant.ts';
import { announceCompletion, recordCompletion } from './complete.ts';
import type { Input, TriggerData } from './input.ts';
import { rotateCommand, rotations } from './records.ts';
import { resumeRule, stopRule } from './stop-rule.ts';
import { freshRecord, GKE_COMPLETES_AFTER_MS, stageOf } from './stage.ts';
import { HAS_STARTED } from './start.ts';
import type { Result, RotationStep, State } from './state.ts';

/** When the rotation was started, as far as the run knows. */
interface Start {
  at: number;
  /** False if the answer to the start was lost. */
  isCertain: boolean;
}

export async function finalize(
  step: Step<Input, State | undefined, TriggerData>,
  ending: Ending,
): Promise<Advice | undefined> {
  const { state, cluster } = step;
  if (ending.status === 'succeeded') {
    await resumeRule(step);
    return undefined;
  }
  const stopped = ending.status === 'failed' ? await stopRule(step) : '';
  if (!state) return { text: stopped };

  const begun = { ...step, state };
  if (stageOf(cluster, state.before) === 'completed') {
    await recordOwnCompletion(begun);
    return { text: stopped };
  }
  const start = startOf(begun);
  await recordUnfinished(begun, ending, start);
  const { text, commands } = describeUnfinished(begun, ending, start);
  return { text: `${stopped} ${text}`.trim(), commands };
}

/** The run was stopped before it saw its completion take effect. A reconciliation would take that for somebody else's. */
async function recordOwnCompletion(step: RotationStep): Promise<void> {
  const { state, records, cluster } = step;
  const record = await records.get(rotations, `${cluster.id}/`);
  if (!state.isCompleting || record?.ca !== state.before.ca) return;
  await recordCompletion(step);
  await announceCompletion(step);
}

function startOf({ state, run: { pendingWrite, approval } }: RotationStep): Start | undefined {
  if (state.startedAt !== undefined) return { at: state.startedAt, isCertain: true };
  // The run can be stopped before it has acted on a person's yes.
  const isConfirmed = approval?.subject.includes(HAS_STARTED) === true && approval.grantedAt !== undefined;
  if (isConfirmed && state.suspectedAt !== undefined) return { at: state.suspectedAt, isCertain: true };
  if (pendingWrite?.step !== 'start') return undefined;
  return { at: pendingWrite.sentAt, isCertain: isConfirmed || pendingWrite.operation !== undefined };
}

/** The ending is asked too, because the policy that stopped the run may have been corrected by now. */
function wasWithdrawn(step: RotationStep, ending: Ending): boolean {
  return ending.isWithdrawn === true || whyWithdrawn(step) !== undefined;
}

/** Only GKE or a person can settle a doubt. A person who is asked whether it has started says no by cancelling. */
function isDenied(step: RotationStep, ending: Ending): boolean {
  if (startOf(step)?.isCertain) return false;
  // A completion leaves the start in doubt only if GKE has said that there is no rotation.
  if ((ending.result as Result | undefined)?.outcome === 'completion-failed') return true;
  const wasAsked = step.run.approval?.subject.includes(HAS_STARTED) === true;
  return wasAsked && wasStoppedByPerson(ending) && !wasWithdrawn(step, ending);
}

/** Leaves what the run knew in the cluster's record, so that no later run starts a second rotation. */
async function recordUnfinished(step: RotationStep, ending: Ending, start: Start | undefined): Promise<void> {
  const { state, records, cluster, run } = step;
  const id = `${cluster.id}/`;
  const fresh = freshRecord(cluster);
  const record = (await records.get(rotations, id)) ?? fresh;
  if (!record) return;

  if (isDenied(step, ending)) {
    if (fresh)
      records.put(rotations, id, { ...fresh, rotatedAt: record.rotatedAt, enforced: record.enforced });
    return;
  }
  if (!start) return;
  records.put(rotations, id, {
    ...record,
    ...state.before,
    underWaySince: start.at,
    kind: step.input.kind,
    unsure: !start.isCertain,
    healthy: state.healthy,
    lastRun: run.id,
    unattended: !wasWithdrawn(step, ending),
  });
}

function describeUnfinished(step: RotationStep, ending: Ending, start: Start | undefined): Advice {
  const { state, cluster, input, run } = step;
  const commands = [
    rotateCommand('take it up again', cluster.id, input.kind, freshRecord(cluster)?.caExpiresAt),
  ];
  if (!start) {
    if (state.suspectedAt === undefined) return { text: 'No rotation was started.' };
    if (isDenied(step, ending)) return { text: 'No rotation is taken to be under way.' };
    return { text: 'A rotation may be under way, so steward starts no other.', commands };
  }
  if (state.isCompleting && run.pendingWrite?.step === 'complete')
    return { text: 'GKE was already told to complete the rotation, and that cannot be taken back.' };
  const opening = start.isCertain ? 'The rotation is under way, and' : 'If the start took effect,';
  const deadline = iso(start.at + GKE_COMPLETES_AFTER_MS);
  return {
    text: `${opening} it cannot be stopped: GKE recreates the nodes, and from ${deadline} completes it by itself, which cuts off the old address and CA.`,
    commands,
  };
}

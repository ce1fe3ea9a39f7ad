// The `release` action: it ends a hold.
import type { Decision, TargetState, TargetView } from '../../../shared/engine/action.ts';
import { cancel, done, type Outcome } from '../../../shared/engine/outcome.ts';
import type { Planning, Step } from '../../../shared/engine/step.ts';
import { findExclusion, HOLD_NAME, writeExclusion } from '../../../shared/fleet/exclusions.ts';
import { iso } from '../../../shared/time/instant.ts';
import { sentence } from '../../../shared/words.ts';
import { describeReleaseRisk, holdRevision, holds } from '../../../shared/fleet/holds.ts';
import { putHold } from './hold-records.ts';
import type { HoldTriggerData } from './hold.ts';
import type { ReleaseResult } from '../../../shared/fleet/upgrades.ts';

export type ReleaseStepName = 'editPolicy';

/** What a release would lift. */
export async function describeHold({ cluster, records }: TargetView): Promise<TargetState> {
  const hold = await records.get(holds, `${cluster.id}/`);
  const revision = holdRevision(hold);
  if (!hold) return { revision, description: `${cluster.id} is no longer held.` };
  const description = `Run ${hold.run} now holds ${cluster.id} until ${iso(hold.until)}, because: ${sentence(hold.reason)}`;
  return { revision, description };
}

/** It needs no preconditions, since its lock keeps any newer hold waiting until it has ended. */
export async function planRelease(
  planning: Planning<object, HoldTriggerData>,
): Promise<Decision<object, ReleaseStepName, ReleaseResult>> {
  const { cluster, records, triggerData, now } = planning;
  const hold = await records.get(holds, `${cluster.id}/`);
  const until = hold?.until ?? findExclusion(cluster, HOLD_NAME)?.until;
  const result: ReleaseResult = { outcome: 'nothing-to-do' };
  const isForAnotherHold = triggerData?.until !== undefined && triggerData.until !== until;
  if (isForAnotherHold) return cancel('The hold has been extended or released.', { result });
  if (until === undefined) return done('The cluster has no hold.', { result });
  const risk = until > now ? describeReleaseRisk(hold) : undefined;
  const notes = hold ? [`It was placed because: ${hold.reason}`] : [];
  if (risk) notes.push(risk);
  return {
    kind: 'plan',
    summary: `Remove the maintenance exclusion ${HOLD_NAME}.`,
    notes,
    // The command then asks first. GKE's upgrade is what disrupts, so no gate holds this run back.
    disruptsLater: risk !== undefined,
    purpose: 'undo',
    first: 'editPolicy',
    state: {},
  };
}

export async function removeExclusion(step: Step): Promise<Outcome<ReleaseStepName, ReleaseResult>> {
  const unfinished = await writeExclusion(step, HOLD_NAME, undefined);
  if (unfinished) return unfinished;
  await putHold(step.records, step.cluster.id, undefined);
  return done('The hold is lifted.', { result: { outcome: 'released' } });
}

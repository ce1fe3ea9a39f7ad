// Keeps each cluster's record up to date, and starts or adopts rotations.
import { isDeepStrictEqual } from 'node:util';
import { holdersOf } from '../../../shared/engine/locks.ts';
import type { Reconciliation } from '../../../shared/engine/view.ts';
import { rotationLock } from '../../../shared/fleet/locks.ts';
import { groupsOf, modeOf } from '../../../shared/policy/select.ts';
import { MINUTE } from '../../../shared/time/duration.ts';
import type { TriggerData } from './input.ts';
import type { RotationRule } from './policy.ts';
import { rotations, type RotationRecord } from './records.ts';
import { ruleFor } from './rules.ts';
import { startIfDue } from './schedule.ts';
import { freshRecord, stageOf, type Stage } from './stage.ts';

export async function reconcile(view: Reconciliation): Promise<void> {
  const { cluster, policy, records, now } = view;
  if (groupsOf(policy, cluster).length === 0) return;
  const fresh = freshRecord(cluster);
  if (!fresh) return;
  // While a run is rotating the cluster, that run keeps the record up to date.
  if ((await holdersOf(records, rotationLock(cluster.id))).length > 0) return;

  const stored = await records.peek(rotations, `${cluster.id}/`);
  // The cluster may have been listed just before a run finished, and would then still show the old CA and address.
  if (stored && now - stored.rotatedAt < MINUTE) return;
  const stage = stageOf(cluster, stored ?? fresh);
  // A reconciliation that stalled can have a much older listing, whose CA would pass for a new one.
  if (stage === 'completed' && freshRecord(await view.gke.cluster(cluster))?.ca !== fresh.ca) return;
  const rule = ruleFor(view);
  const record = { ...updated(stored, fresh, stage, now), enforced: enforcementOf(view, rule, stored) };
  const asStored: unknown = JSON.parse(JSON.stringify(record));
  if (!isDeepStrictEqual(asStored, stored)) records.put(rotations, `${cluster.id}/`, record);

  if (stage === 'completed') return reportOutsideRotation(view, record);
  const isUnderWay = stage === 'under way' || record.underWaySince !== undefined;
  if (isUnderWay && !record.unattended) await adopt(view, record, rule);
  if (!isUnderWay && rule && view.isComplete) await startIfDue(view, record, rule);
}

function updated(
  stored: RotationRecord | undefined,
  fresh: RotationRecord,
  stage: Stage,
  now: number,
): RotationRecord {
  if (!stored) return fresh;
  if (stage === 'completed') return { ...fresh, rotatedAt: now };
  if (stage === 'none') return { ...stored, endpoint: fresh.endpoint };
  return stored;
}

function enforcementOf(
  { policy, now }: Reconciliation,
  rule: RotationRule | undefined,
  stored: RotationRecord | undefined,
): RotationRecord['enforced'] {
  if (!rule || modeOf(policy, rule) !== 'enforce') return undefined;
  if (stored?.enforced?.rule === rule.id) return stored.enforced;
  return { rule: rule.id, since: now };
}

async function reportOutsideRotation(
  { cluster, notify }: Reconciliation,
  { ca }: RotationRecord,
): Promise<void> {
  const text = `${cluster.id} has been rotated, and not by steward. Its control plane is at ${cluster.endpoint}, with a new CA.`;
  await notify(`rotated ${ca}`, text, {
    subject: 'rotation',
    event: { type: 'rotation.completed', endpoint: cluster.endpoint, caBundle: cluster.caBundle },
  });
}

async function adopt(
  view: Reconciliation,
  { ca, lastRun, kind }: RotationRecord,
  rule: RotationRule | undefined,
): Promise<void> {
  const { cluster, policy } = view;
  const triggerData: TriggerData = { ca, adopt: true };
  const mode = modeOf(policy, rule);
  await view.ensureRun({
    action: 'rotate',
    rule: rule?.id,
    // GKE does not say which kind it is, and one call completes either.
    input: { kind: kind ?? rule?.kind ?? 'credentials' },
    triggerData,
    key: [triggerData, cluster.endpoint, mode, lastRun],
    trigger: 'discovery',
  });
  if (mode !== 'observe') return;
  const text = `A rotation of ${cluster.id} is under way. In observe mode, steward leaves it to GKE.`;
  await view.notify(`rotating ${ca}`, text, { subject: 'rotation' });
}

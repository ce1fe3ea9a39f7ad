import { authoritiesOf } from '../../../shared/clients/authority.ts';
import type { Decision, Plan, TargetState, TargetView } from '../../../shared/engine/action.ts';
import { blockersOf } from '../../../shared/engine/locks.ts';
import { cancel, refuse, type End } from '../../../shared/engine/outcome.ts';
import { rotationLock } from '../../../shared/fleet/locks.ts';
import { iso } from '../../../shared/time/instant.ts';
import { readNodes } from '../../../shared/workloads/health/nodes.ts';
import { readSnapshot } from '../../../shared/workloads/health/snapshot.ts';
import { healthyWorkloads } from './health.ts';
import { guessStart } from './operations.ts';
import { asPostponed, checkRule } from './preconditions.ts';
import { rotationRevision, rotations, type RotationRecord } from './records.ts';
import { freshRecord, GKE_COMPLETES_AFTER_MS, stageOf } from './stage.ts';
import type { Result, RotationPlanning, State, StepName } from './state.ts';
import { warningsFor } from './warnings.ts';

export function targetState({ cluster }: TargetView): Promise<TargetState> {
  const [ca] = authoritiesOf(cluster);
  const description = ca
    ? `The CA of ${cluster.id} is another one now, valid until ${iso(ca.expiresAt)}.`
    : `The CA of ${cluster.id} cannot be read.`;
  return Promise.resolve({ revision: rotationRevision(ca?.expiresAt), description });
}

export async function plan(planning: RotationPlanning): Promise<Decision<State, StepName, Result>> {
  const { cluster, records, triggerData, run } = planning;
  const fresh = freshRecord(cluster);
  if (!fresh)
    return refuse(
      'impossible',
      "The cluster's CA certificate cannot be read, so the outcome of a rotation could not be verified.",
    );

  const earlierPlan = run.phase.progress?.state as State | undefined;
  const caToReplace = triggerData?.ca ?? earlierPlan?.before.ca ?? fresh.ca;
  if (caToReplace !== fresh.ca) return notNeeded('The cluster has been rotated since this run was started.');
  const [other] = await blockersOf(planning, rotationLock(cluster.id));
  if (other) {
    const reason = `Run ${other} is rotating this cluster already.`;
    return triggerData?.ca ? notNeeded(reason) : refuse('conflict', reason);
  }
  const stored = await records.get(rotations, `${cluster.id}/`);
  // Without a record, only the earlier plan knows the address from before a rotation that has begun since.
  const record = stored?.ca === fresh.ca ? stored : { ...fresh, ...earlierPlan?.before };
  if (record.rotatedAt > run.createdAt)
    return notNeeded(`The cluster was rotated at ${iso(record.rotatedAt)}, after this run was started.`);

  const isUnderWay = record.underWaySince !== undefined || stageOf(cluster, record) === 'under way';
  if (isUnderWay) return planTakeover(planning, record);
  if (triggerData?.adopt) return notNeeded('No rotation is under way any more.');
  // This is a precondition too. Checking it first saves reading every Pod while the run waits for its turn.
  const unmet = await checkRule(planning);
  return unmet ? asPostponed(unmet) : planStart(planning, record);
}

function notNeeded(reason: string): End<Result> {
  return cancel<Result>(reason, { result: { outcome: 'not-needed' } });
}

async function planStart(planning: RotationPlanning, record: RotationRecord): Promise<Plan<State, StepName>> {
  const { kind } = planning.input;
  const what = kind === 'ip' ? 'address and CA' : 'address, CA and signing keys';
  return {
    kind: 'plan',
    summary: `Replace the control plane's ${what}. The CA now in force expires on ${iso(record.caExpiresAt).slice(0, 10)}.`,
    ...(await warningsFor(planning, kind)),
    disruptive: true,
    first: 'start',
    state: await initialState(planning, record),
  };
}

async function planTakeover(
  planning: RotationPlanning,
  record: RotationRecord,
): Promise<Plan<State, StepName>> {
  const { cluster, gke, kube, now } = planning;
  const startedAt =
    record.underWaySince ?? guessStart(await gke.operations(cluster), await readNodes(kube), now);
  // A new address alone can also be an endpoint that was switched on or off.
  const isCertain =
    authoritiesOf(cluster).length > 1 || (record.underWaySince !== undefined && !record.unsure);
  const state = await initialState(planning, record);
  if (isCertain) state.startedAt = startedAt;
  else state.suspectedAt = startedAt;
  return {
    kind: 'plan',
    summary: `Take over the rotation that ${isCertain ? 'is' : 'seems to be'} under way, and see it through.`,
    notes: [`GKE tries to complete it by itself from about ${iso(startedAt + GKE_COMPLETES_AFTER_MS)}.`],
    // GKE's clock is running, so people have to hear of it during a freeze too.
    disruptsLater: true,
    first: isCertain ? 'announce' : 'makeSure',
    state,
  };
}

async function initialState({ kube, now }: RotationPlanning, record: RotationRecord): Promise<State> {
  return {
    before: { endpoint: record.endpoint, ca: record.ca },
    healthy: record.healthy ?? healthyWorkloads(await readSnapshot(kube, now)),
    recreated: [],
    attempts: {},
    recreationRefusedAt: {},
  };
}

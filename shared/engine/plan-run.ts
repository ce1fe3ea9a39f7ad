// Plans a run, and takes it through what stands between a plan and its first step. A run that is held up here
// takes no lock, and plans again on its next turn. So the plan that it begins with is always a fresh one.
import { impactBeyond, storeImpacts, type Impact } from '../impact.ts';
import { gateFor, namespaceOf, Rights } from '../policy/access.ts';
import { awaitHeartbeat } from '../recovery/doubt.ts';
import type { Services } from '../services.ts';
import { count } from '../words.ts';
import type { Decision, EngineAction, Plan } from './action.ts';
import { awaitApproval } from './approval.ts';
import { isObserving, whyNoLongerEnforced, whyNotCovered } from './coverage.ts';
import { activeFreeze, awaitResume, passGates } from './gates.ts';
import { holdersOf, recordAsFulfilled, tryToLock } from './locks.ts';
import {
  cancel,
  fail,
  next,
  refuse,
  type End,
  type Interruption,
  type Outcome,
  type Wait,
} from './outcome.ts';
import { checkPreconditions, isRefusal, joinRefusals } from './preconditions.ts';
import { awaitLocks, describeQueue } from './queue.ts';
import { givesUpAt, hasBegun, isOneOff, type Run } from './run.ts';
import type { FleetPlanning, Planning } from './step.ts';
import { outdatedRequest } from './target-state.ts';

type AnyPlanning = FleetPlanning | Planning;

const MOST_QUOTED_NOTES = 5;

export async function planRun(
  services: Services,
  action: EngineAction,
  planning: AnyPlanning,
): Promise<Outcome> {
  const { run, records } = planning;
  if (hasWaitedTooLong(planning)) return giveUp(run);
  // The locks are read before the plan. If they are unchanged at the save, no other run changed what the plan saw.
  for (const lock of action.locks(run.target, run.input)) await holdersOf(records, lock);
  const target = 'cluster' in planning ? { ...planning, pool: run.target.pool } : undefined;
  // Once the run has begun, its target changes by its own doing.
  const outdated =
    target && !hasBegun(run) ? await outdatedRequest(action, target, run.ifRevision) : undefined;
  if (outdated) return refuse('outdated', outdated);
  const revision = target && run.dryRun ? (await action.targetState?.(target))?.revision : undefined;

  const decision = await action.plan(planning);
  const purpose = decision.kind === 'plan' ? (decision.purpose ?? 'change') : 'change';
  // A request can name a rule that never existed, and its action says that best.
  if (action.ruleOf && decision.kind === 'end' && decision.status === 'refused') return decision;
  const notCovered = purpose === 'undo' ? undefined : whyNotCovered(planning);
  if (notCovered) return { ...refuse('policy', notCovered), isWithdrawn: true };

  const isObserved = purpose === 'change' && isObserving(planning);
  const outcome = await actOn(services, action, planning, decision, whyOnlyPlanned(planning, isObserved));
  if (run.plan) run.plan.revision = revision;
  if (outcome.kind !== 'end') return outcome;
  // A run that plans again may have changed something already, so it must not say that it only planned.
  if (outcome.status === 'planned' && hasBegun(run))
    return { ...cancel(whyNoLongerEnforced(planning)), isWithdrawn: true };
  const [firstLock] = action.locks(run.target, run.input);
  if (outcome.status === 'succeeded' && action.supersedes && firstLock && isOneOff(run))
    await recordAsFulfilled(planning, firstLock);
  const isNoLongerDue = decision.kind === 'end' && decision.status === 'cancelled';
  return { ...outcome, isWithdrawn: isObserved || isNoLongerDue };
}

function hasWaitedTooLong({ run, now }: AnyPlanning): boolean {
  return run.waiting !== undefined && now > (givesUpAt(run) ?? Infinity);
}

/** A question is left out, since it can no longer be answered. */
function giveUp({ waiting, plan, reason, commands }: Run): End {
  if (waiting?.on !== 'approval') return fail(`It could not begin within a day. ${reason}`, { commands });
  const planned = plan ? ` Its plan was: ${plan.summary}` : '';
  return fail(`It was not approved within a day, so nothing was changed.${planned}`);
}

function whyOnlyPlanned({ run, policy }: AnyPlanning, isObserved: boolean): string | undefined {
  if (run.dryRun) return 'Dry run';
  if (!isObserved) return undefined;
  return policy.releasedAt ? 'The fleet is released' : 'Observe mode';
}

async function actOn(
  services: Services,
  action: EngineAction,
  planning: AnyPlanning,
  decision: Decision<unknown>,
  onlyPlanned: string | undefined,
): Promise<Outcome> {
  const { run } = planning;
  if (decision.kind !== 'plan') return onlyPlanned ? asPlanned(planning, decision, onlyPlanned) : decision;

  const plan = decision;
  const unmet = await checkPreconditions(action, { ...planning, state: plan.state });
  if (unmet?.kind === 'end' && !isRefusal(unmet))
    return actOn(services, action, planning, unmet, onlyPlanned);
  const { summary, notes, commands } = plan;
  run.plan = { summary, notes, commands, disruptive: disrupts(plan) };
  run.effects = plan.effects ?? (action.isInternal ? [] : [run.action]);
  const refusal = findRefusal(planning, plan, unmet);
  if (refusal) return { ...refusal, result: run.dryRun ? plan.preview : undefined };

  const gate = approvalGateOn(planning, plan);
  if (onlyPlanned) {
    if (unmet?.kind === 'wait') run.plan.notes = [...notes, `It would wait. ${unmet.reason}`];
    if (run.dryRun) run.plan.notes = [...run.plan.notes, ...(await describeQueue(action, planning))];
    const approval = gate ? ' It would need an approval.' : '';
    return {
      kind: 'end',
      status: 'planned',
      reason: `${onlyPlanned}, nothing was changed. Plan: ${summary}${approval}`,
      result: plan.preview,
    };
  }
  if (unmet?.kind === 'wait') return unmet;

  const blocker =
    (await awaitApprovalOf(planning, plan, gate)) ??
    (await awaitLocks(services, action, planning)) ??
    (await passGatesToBegin(services, planning, plan));
  return blocker ?? begin(action, planning, plan);
}

/** Where the action would wait, or has nothing to do, that is all that there is to show. */
function asPlanned({ run }: AnyPlanning, decision: Wait | End<unknown>, onlyPlanned: string): Outcome {
  const { reason, commands } = decision;
  const text = decision.kind === 'wait' ? `It would wait, and cannot be planned yet. ${reason}` : reason;
  const planned = {
    kind: 'end',
    status: 'planned',
    reason: `${onlyPlanned}, nothing was changed. ${text}`,
    commands,
  } as const;
  if (decision.kind === 'wait') return planned;
  if (decision.status !== 'succeeded') return decision;
  run.plan = { summary: reason, notes: [] };
  return planned;
}

function findRefusal(
  planning: AnyPlanning,
  plan: Plan<unknown>,
  unmet: Interruption | undefined,
): End | undefined {
  const { run, policy } = planning;
  const { by } = run.cause;
  const objection = by
    ? new Rights(policy, by).objection('run', run.effects ?? [], run.groups, namespaceOf(run))
    : undefined;
  if (objection) return refuse('forbidden', objection);

  const refusals: End[] = isRefusal(unmet) ? [unmet] : [];
  refusals.push(...(plan.blockers ?? []));
  // A rule's own run waits for the end of a freeze. Any other was asked for now.
  const freeze =
    plan.disruptive && isOneOff(run) && 'cluster' in planning ? activeFreeze(planning) : undefined;
  if (freeze) refusals.push(refuse('frozen', freeze.reason));
  const refusal = joinRefusals(refusals);
  if (refusal) return { ...refusal, commands: refusal.commands ?? plan.commands };

  if (run.dryRun) run.acceptedImpacts = storeImpacts(impactsOf(plan));
  return refuseUnseenHarm(run, plan);
}

function refuseUnseenHarm({ acceptedImpacts, wasPlanUnseen }: Run, plan: Plan<unknown>): End | undefined {
  if (!acceptedImpacts) return undefined;
  const impacts = impactsOf(plan).filter(({ isAskedFor }) => !(wasPlanUnseen && isAskedFor));
  const unseen = impactBeyond(acceptedImpacts, impacts);
  if (unseen.length === 0) return undefined;
  const opening = wasPlanUnseen
    ? 'No plan could be shown when it was asked for, and its plan does harm.'
    : 'The plan now does more harm than the one that was shown.';
  return refuse('outdated', `${opening} ${unseen.join(' ')} Ask again to see the present plan.`);
}

function disrupts({ disruptive, emergency, disruptsLater }: Plan<unknown>): boolean {
  return [disruptive, emergency, disruptsLater].includes(true);
}

/** A plan that has become disruptive does more harm, whether or not its action can name any. */
function impactsOf(plan: Plan<unknown>): Impact[] {
  const { impacts = [], summary } = plan;
  if (impacts.length > 0 || !disrupts(plan)) return impacts;
  return [{ what: 'It disrupts workloads', names: [summary], isAskedFor: true }];
}

/** No approval keeps steward from watching, from putting back its own changes, or from retrying to add capacity. */
function approvalGateOn({ policy, run }: AnyPlanning, plan: Plan<unknown>) {
  const { purpose = 'change', disruptive, gatedLike = [] } = plan;
  const wasRequested = run.cause.by !== undefined;
  if (!wasRequested && purpose !== 'change') return undefined;
  if (hasBegun(run) && !disruptive) return undefined;
  return gateFor(policy, [...(run.effects ?? []), ...gatedLike], run.groups, wasRequested);
}

async function awaitApprovalOf(planning: AnyPlanning, plan: Plan<unknown>, gate: ReturnType<typeof gateFor>) {
  const { summary, notes, commands, approval } = plan;
  if (!gate && !approval) return undefined;
  const stakes = planning.run.approval?.grantedAt ? undefined : await plan.stakes?.();
  if (approval && !gate) return awaitApproval(planning, { ...approval, ...stakes, commands });
  const subject = [...new Set([...(plan.subject ?? [summary]), ...(approval?.subject ?? [])])];
  const question = approval?.question ?? [summary, ...quotedNotes(notes), 'Go ahead?'].join(' ');
  return awaitApproval(planning, { subject, question, ...stakes, commands }, gate);
}

function quotedNotes(notes: string[]): string[] {
  const leftOut = notes.length - MOST_QUOTED_NOTES;
  if (leftOut <= 0) return notes;
  return [
    ...notes.slice(0, MOST_QUOTED_NOTES),
    `The run's plan has ${count(leftOut, 'more note')} to read first.`,
  ];
}

async function passGatesToBegin(
  services: Services,
  planning: AnyPlanning,
  { disruptive }: Plan<unknown>,
): Promise<Wait | undefined> {
  if (!disruptive) return undefined;
  const unconfirmed = await awaitHeartbeat(services);
  if (unconfirmed) return unconfirmed;
  return 'cluster' in planning ? passGates(planning) : awaitResume(planning);
}

async function begin(action: EngineAction, planning: AnyPlanning, plan: Plan<unknown>): Promise<Outcome> {
  const { run } = planning;
  await tryToLock(planning, ...action.locks(run.target, run.input));
  const { state, purpose = 'change', keepsTrying = false } = plan;
  run.phase = { kind: 'planning', progress: { state, purpose, keepsTrying } };
  run.pendingWrite = undefined;

  const lines = [`Plan: ${plan.summary}`, ...plan.notes];
  for (const line of lines) {
    const isKnown = run.timeline.some(({ text }) => text === line);
    if (!isKnown) planning.note(line, line === lines.at(-1) ? plan.commands : undefined);
  }
  return next(plan.first);
}

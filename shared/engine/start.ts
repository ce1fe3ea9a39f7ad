import type { Cluster } from '../clients/gke-model.ts';
import type { Context } from '../context.ts';
import { digest } from '../digest.ts';
import { LOCAL, PUBSUB } from '../policy/access.ts';
import { groupsOf } from '../policy/select.ts';
import type { Services } from '../services.ts';
import type { Transaction } from '../store/transaction.ts';
import { tryToWake } from '../task.ts';
import { findAction } from './action.ts';
import { attributedRule } from './attribution.ts';
import { whyWithdrawn } from './coverage.ts';
import { emitAbout, logFields } from './run-messages.ts';
import { targetOf, type Cause, type Run } from './run.ts';
import { runs } from './runs.ts';
import type { FleetView, RunRequest } from './view.ts';

export type NewRun = Pick<
  Run,
  | 'id'
  | 'action'
  | 'target'
  | 'groups'
  | 'input'
  | 'triggerData'
  | 'dryRun'
  | 'ifRevision'
  | 'acceptedImpacts'
  | 'wasPlanUnseen'
  | 'cause'
  | 'onBehalfOf'
>;

/** A run's ID follows from its cause, so a repeated delivery finds the same run. */
export function runId(...cause: unknown[]): string {
  return digest(...cause).slice(0, 16);
}

/** Adds a run to the transaction, unless one with its ID exists. Returns whichever it is. */
export async function startRun(context: Context, records: Transaction, wanted: NewRun) {
  const existing = await records.get(runs, wanted.id);
  if (existing) return { run: existing, created: false };
  const now = context.now();
  const action = findAction(context.actions, wanted.action);
  const cause = { ...wanted.cause, rule: wanted.cause.rule ?? action.ruleOf?.(wanted.input) };
  const reason = describeCause(cause);
  const run: Run = {
    ...wanted,
    cause,
    phase: { kind: 'planning' },
    actionFormat: action.stored?.format ?? 1,
    reason,
    timeline: [{ at: now, text: reason }],
    children: [],
    ownedChildren: [],
    locks: [],
    createdAt: now,
    updatedAt: now,
  };
  const pacedAt = cause.trigger === 'schedule' ? context.nextStartAt?.() : undefined;
  saveAndWake(context, records, run, pacedAt ?? now);
  action.onStart?.(run, records);
  emitAbout(context, records, run, 'run.started');
  const { trigger, rule, by } = run.cause;
  records.afterCommit(() => context.log('INFO', 'Run started', { ...logFields(run), trigger, rule, by }));
  return { run, created: true };
}

function describeCause(cause: Cause): string {
  const { trigger, parent, by } = cause;
  const rule = attributedRule(cause);
  const origin = parent ? `run ${parent}` : trigger;
  const isPerson = by !== undefined && by !== LOCAL && by !== PUBSUB;
  const requester = isPerson ? ` of ${by}` : '';
  const underRule = rule ? `, under rule ${rule}` : '';
  return `Started by ${origin}${requester}${underRule}.`;
}

export function saveAndWake(services: Services, records: Transaction, run: Run, at: number): void {
  run.wakeAt = at;
  records.put(runs, run.id, run);
  records.afterCommit(() => tryToWake(services, { kind: 'run', id: run.id }, at));
}

/** Starts the run that a rule or a parent wants, unless the same key has started one before. */
export async function ensureRun(
  context: Context,
  view: Pick<FleetView, 'records' | 'policy'> & { cluster?: Cluster | undefined },
  cause: Cause,
  request: RunRequest,
): Promise<Run> {
  const { records, policy } = view;
  const { key, pool, rule, undoes, dueAt, triggerData } = request;
  const action = findAction(context.actions, request.action);
  const cluster = action.scope === 'fleet' ? undefined : (request.cluster ?? view.cluster);
  if (action.scope !== 'fleet' && !cluster) throw new Error(`A run of ${action.name} needs a cluster.`);
  const wanted: NewRun = {
    id: runId(action.name, cluster?.id, pool, key),
    action: action.name,
    target: targetOf(cluster?.id, pool),
    groups: cluster ? groupsOf(policy, cluster) : [],
    input: action.input.parse(request.input ?? {}),
    triggerData,
    dryRun: request.dryRun ?? false,
    cause: { ...cause, trigger: request.trigger ?? cause.trigger, rule, undoes, dueAt },
    onBehalfOf: request.onBehalfOf,
  };

  // A schedule can want again what was withdrawn for a while, as during a spell in observe mode. An event is over.
  const isStandingOrder = cause.trigger === 'schedule' && !cause.parent;
  const isWantedAgain = (run: Run) =>
    isStandingOrder &&
    run.phase.kind === 'ended' &&
    run.phase.isWithdrawn &&
    !whyWithdrawn({ policy, cluster, run });
  let { run } = await startRun(context, records, wanted);
  while (isWantedAgain(run))
    run = (await startRun(context, records, { ...wanted, id: runId(wanted.id, run.id) })).run;
  return run;
}

// Keeps an exclusion on a cluster for as long as a feature wants one there, and removes it afterwards.
import * as z from 'zod';
import { isKind } from '../clients/errors.ts';
import { digest } from '../digest.ts';
import type { Action, Decision } from '../engine/action.ts';
import { exclusiveLock, holdersOf } from '../engine/locks.ts';
import { done, next, replan, type Outcome } from '../engine/outcome.ts';
import type { Planning, Step } from '../engine/step.ts';
import type { PendingRestore, ClusterView, Reconciliation } from '../engine/view.ts';
import { groupsOf, modeOf } from '../policy/select.ts';
import type { RecordKind } from '../store/store.ts';
import type { Transaction } from '../store/transaction.ts';
import { DAY, HOUR, MINUTE } from '../time/duration.ts';
import { iso } from '../time/instant.ts';
import { sentence } from '../words.ts';
import { findExclusion, isInPlace, writeExclusion, type OwnExclusion } from './exclusions.ts';

export type ExclusionView = Pick<ClusterView, 'policy' | 'cluster' | 'records' | 'now'>;

/** Says why a feature wants the exclusion. While it stays the same, the exclusion is left alone. */
export interface ExclusionRequest {
  /** The rule whose mode the run goes by. */
  rule?: string | undefined;
}

/** What GKE will take. Without an exclusion, there is a gap that says why. */
export interface FittedExclusion {
  exclusion?: OwnExclusion | undefined;
  /** Sentences on how upgrades can still get through. */
  gap?: string | undefined;
}

export interface ExclusionRecord {
  /** The digest of the request that was last acted on. Absent once the exclusion is no longer wanted. */
  request?: string | undefined;
  /** The rule that wanted it, under which the audit also lists its removal. */
  rule?: string | undefined;
  exclusion?: OwnExclusion | undefined;
  gap?: string | undefined;
  /** The digest of the last request and gap that were reported. */
  reported?: string | undefined;
  /** When the request was fitted to the cluster, or when the exclusion was seen to be gone. */
  at: number;
  /** The last stretch for which the cluster has had the exclusion, with any short breaks. */
  stretch?: { from: number; until: number } | undefined;
}

/** What a feature supplies to have its exclusion managed. */
export interface ExclusionOwner<Request extends ExclusionRequest> {
  /** The name of the action that it adds. */
  action: string;
  /** The name of the exclusion. */
  name: string;
  /** Nothing if no exclusion is wanted. It is called at every reconciliation, so it reads only the store. */
  request(view: ExclusionView): Promise<Request | undefined>;
  /** The exclusion that comes closest to the request, within GKE's limits. */
  fit(planning: Planning, request: Request, earlier: ExclusionRecord | undefined): Promise<FittedExclusion>;
  /** Tells whoever should know that upgrades can get through. */
  reportGap(step: Step, request: Request, gap: string): Promise<void>;
}

interface State<Request> extends FittedExclusion {
  request?: Request | undefined;
}

export interface ExclusionResult {
  outcome: 'placed' | 'removed' | 'not-placed' | 'operation-failed';
}

type StepName = 'saveExclusion' | 'editPolicy';

/** GKE wants this much time for maintenance between two long exclusions. */
const BREAK_MS = 2 * DAY;
const RECONCILE_EVERY_MS = 5 * MINUTE;
/** If something keeps removing the exclusion, it is put back once in this time. */
const RETRY_MS = 30 * MINUTE;

/** By `CLUSTER/NAME`, where the name is the exclusion's. */
export const exclusionRecords: RecordKind<ExclusionRecord> = {
  collection: 'exclusions',
  format: 1,
  index: ({ request, at }) => (request ? {} : { expiresAt: at + BREAK_MS }),
};

/** The stretch that an exclusion placed now would continue, if any. */
export function recentStretch(record: ExclusionRecord | undefined, now: number): ExclusionRecord['stretch'] {
  return record?.stretch && now - record.stretch.until < BREAK_MS ? record.stretch : undefined;
}

function readRecord({ records, cluster }: ExclusionView, name: string): Promise<ExclusionRecord | undefined> {
  return records.get(exclusionRecords, `${cluster.id}/${name}`);
}

export async function pendingRemovals(
  name: string,
  records: Transaction,
  prefix: string,
): Promise<PendingRestore[]> {
  const all = await records.scan(exclusionRecords, { prefix });
  const wanted = [...all].filter(([id, { request }]) => request && id.endsWith(`/${name}`));
  return wanted.map(([id]) => ({
    target: id.slice(0, -name.length - 1),
    what: `It may have the exclusion ${name}.`,
  }));
}

/** Starts a run if the cluster's exclusion is not what is wanted. */
export async function reconcileExclusion(
  owner: ExclusionOwner<ExclusionRequest>,
  view: Reconciliation,
): Promise<void> {
  const { cluster, records, policy, now } = view;
  const request = await owner.request(view);
  const exclusion = findExclusion(cluster, owner.name);
  // Most clusters never have this exclusion, so a record that is left over is looked for only once an hour.
  const looksForLeftovers = policy.releasedAt !== undefined || now % HOUR < RECONCILE_EVERY_MS;
  if (!request && !exclusion && !looksForLeftovers) return;
  const record = await readRecord(view, owner.name);
  if (request && isUpToDate(view, owner.name, request, record)) return;
  if (!request && !exclusion && !record?.request) return;

  // An exclusion that no record accounts for came from a write that arrived late, or from another steward.
  const mayTouch =
    record !== undefined || (groupsOf(policy, cluster).length > 0 && modeOf(policy) === 'enforce');
  // An unreadable policy may want it again. GKE would refuse the change during an operation.
  const canRemove = policy.fault === undefined && view.operations.every(({ done }) => done);
  if (!request && !(mayTouch && canRemove)) return;
  if ((await holdersOf(records, exclusiveLock(owner.action, { cluster: cluster.id }))).length > 0) return;
  const key = [request, record?.at, cluster.maintenancePolicy.resourceVersion, Math.floor(now / RETRY_MS)];
  const undoes = request ? undefined : record?.rule;
  await view.ensureRun({ action: owner.action, rule: request?.rule, undoes, key });
}

/** Whatever left a gap may be over, so that is looked at again each day. */
function isUpToDate(
  { cluster, now }: ExclusionView,
  name: string,
  request: ExclusionRequest,
  record: ExclusionRecord | undefined,
): boolean {
  if (record?.request !== digest(request) || !isInPlace(cluster, name, record.exclusion)) return false;
  const hasJustExpired =
    record.exclusion && record.at < record.exclusion.until && record.exclusion.until <= now;
  if (hasJustExpired) return false;
  return !record.gap || now - record.at < DAY;
}

export function exclusionAction<Request extends ExclusionRequest>(
  owner: ExclusionOwner<Request>,
): Action<object, State<Request>, unknown, ExclusionResult, StepName> {
  return {
    name: owner.action,
    help: { summary: `Place or remove the maintenance exclusion ${owner.name}.`, example: '' },
    isInternal: true,
    scope: 'cluster',
    input: z.strictObject({}),
    locks: (target) => [exclusiveLock(owner.action, target)],
    plan: (planning) => plan(owner, planning),
    async preconditions(step) {
      const isStillWanted = digest(await owner.request(step)) === digest(step.state.request);
      return isStillWanted ? [] : [replan()];
    },
    steps: {
      saveExclusion: (step) => saveExclusion(owner, step),
      editPolicy: (step) => editPolicy(owner, step),
    },
    isRoutine: () => true,
  };
}

async function plan<Request extends ExclusionRequest>(
  owner: ExclusionOwner<Request>,
  planning: Planning,
): Promise<Decision<State<Request>, StepName, ExclusionResult>> {
  const request = await owner.request(planning);
  const earlier = await readRecord(planning, owner.name);
  const { exclusion, gap }: FittedExclusion = request ? await owner.fit(planning, request, earlier) : {};
  return {
    kind: 'plan',
    summary: exclusion
      ? `Keep automatic upgrades away until ${iso(exclusion.until)}, with the maintenance exclusion ${owner.name} (${exclusion.scope}).`
      : `Leave the cluster without the maintenance exclusion ${owner.name}.`,
    notes: gap ? [gap] : [],
    purpose: exclusion ? 'change' : 'undo',
    first: 'saveExclusion',
    state: { request, exclusion, gap },
  };
}

/** The record comes first, so that the exclusion is removed later even if this run is stopped after its write. */
async function saveExclusion<Request extends ExclusionRequest>(
  owner: ExclusionOwner<Request>,
  step: Step<object, State<Request>>,
): Promise<Outcome<StepName, ExclusionResult>> {
  const { request, exclusion, gap } = step.state;
  if (request) await editRecord(owner, step, { request: digest(request), exclusion, gap });
  return next('editPolicy');
}

async function editPolicy<Request extends ExclusionRequest>(
  owner: ExclusionOwner<Request>,
  step: Step<object, State<Request>>,
): Promise<Outcome<StepName, ExclusionResult>> {
  const { state, cluster } = step;
  const { request } = state;
  const isOnlyRemoving = !state.exclusion;
  if (isOnlyRemoving && digest(await owner.request(step)) !== digest(request)) return replan();
  try {
    const unfinished = await writeExclusion(step, owner.name, state.exclusion);
    if (unfinished) return unfinished;
  } catch (error) {
    if (isOnlyRemoving || !isKind(error, 'terminal', 'denied')) throw error;
    // An earlier exclusion stays as it is.
    const { from, until, scope } = findExclusion(cluster, owner.name) ?? {};
    state.exclusion = until === undefined ? undefined : ({ from, until, scope } as OwnExclusion);
    state.gap = `GKE refused the exclusion. ${sentence(error.message)}`;
  }

  const { exclusion, gap } = state;
  const reported = request && gap ? digest(request, gap) : undefined;
  const isNews = reported !== (await readRecord(step, owner.name))?.reported;
  await editRecord(owner, step, { request: request && digest(request), exclusion, gap, reported });
  if (request && gap && isNews) await owner.reportGap(step, request, gap);
  if (exclusion)
    return done(`The exclusion is in place until ${iso(exclusion.until)}.`, {
      result: { outcome: 'placed' },
    });
  return done(gap ?? 'The exclusion is gone.', { result: { outcome: request ? 'not-placed' : 'removed' } });
}

async function editRecord(
  { name }: ExclusionOwner<ExclusionRequest>,
  step: Step,
  fields: Pick<ExclusionRecord, 'request' | 'exclusion' | 'gap' | 'reported'>,
): Promise<void> {
  const { records, cluster, now } = step;
  const earlier = await readRecord(step, name);
  const recent = recentStretch(earlier, now);
  const ended = recent && { from: recent.from, until: Math.min(recent.until, now) };
  const stretch = fields.exclusion ? { from: recent?.from ?? now, until: fields.exclusion.until } : ended;
  records.put(exclusionRecords, `${cluster.id}/${name}`, {
    reported: earlier?.reported,
    rule: step.run.cause.rule ?? earlier?.rule,
    ...fields,
    stretch,
    at: now,
  });
}

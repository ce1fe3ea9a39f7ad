// Starts a run for every pool that is not in the state that is due.
import { isDeepStrictEqual } from 'node:util';
import type { Pool } from '../../../shared/clients/gke-model.ts';
import { requestedAt } from '../../../shared/engine/locks.ts';
import { hasEnded, statusOf, type Run } from '../../../shared/engine/run.ts';
import { followUpOfRun, runs } from '../../../shared/engine/runs.ts';
import type { Reconciliation, RunRequest } from '../../../shared/engine/view.ts';
import { covering } from '../../../shared/policy/select.ts';
import { attemptKey, findSuccessor, isEarlierAttemptWaiting, replacesAttempt } from './attempts.ts';
import { actionFor, isNormal, onlyUndoes, sameState } from './desired-state.ts';
import { finalizeRecord } from './finalize.ts';
import type { Input, TriggerData } from './input.ts';
import { findLateWrites } from './late-writes.ts';
import { permittedState } from './permitted.ts';
import { hasReached, pools, readPool, writePool, type PoolRecord } from './records.ts';
import { withoutExpired } from './saved-state.ts';
import { reconcileMeter, reconcileObservedMeter, stopMeters } from './savings/reconcile.ts';
import { dueBySchedule, dueNow, standingRequest, type Due } from './schedule.ts';
import { ensureUncordon } from './uncordon.ts';
import { clearUnknownSettingsIfResolved } from './unknown-settings.ts';

export async function reconcile(view: Reconciliation): Promise<void> {
  const { cluster, records } = view;
  // One scan reads all of the cluster's records. If it fails, as on one unreadable record, each is read alone.
  let stored: Map<string, PoolRecord> | undefined;
  await view.isolate('pool records', async () => {
    stored = await records.scan(pools, { prefix: `${cluster.id}/` });
    await forgetDeletedPools(view, stored);
  });
  const recordOf = async ({ name }: Pool) => {
    if (!stored) return readPool(records, cluster.id, name);
    return stored.get(`${cluster.id}/${name}`) ?? {};
  };

  await notifyIfAutopilot(view);
  for (const pool of cluster.pools.filter(({ managedBy }) => !managedBy)) {
    await view.isolate(`pool ${pool.name}`, async () => {
      const record = await recordOf(pool);
      if (record.unknownSettings)
        await view.isolate(`settings of pool ${pool.name}`, () =>
          clearUnknownSettingsIfResolved(view, pool, record),
        );
      await view.isolate(`cordons of pool ${pool.name}`, () => reconcileCordons(view, pool, record));
      await reconcilePool(view, pool, record);
    });
  }
}

async function forgetDeletedPools(view: Reconciliation, stored: Map<string, PoolRecord>): Promise<void> {
  const { cluster, records, operations, now } = view;
  const existing = new Set(cluster.pools.map(({ name }) => `${cluster.id}/${name}`));
  for (const [id, record] of stored) {
    if (existing.has(id)) continue;
    const ofPool = operations.filter(({ pool = '' }) => `${cluster.id}/${pool}` === id);
    const deletion = ofPool.find(({ type }) => type === 'DELETE_NODE_POOL');
    await stopMeters(records, record, deletion?.startedAt ?? now, ofPool);
    records.put(pools, id, undefined);
  }
}

async function notifyIfAutopilot({ cluster, policy, notify }: Reconciliation): Promise<void> {
  const [rule] = covering(policy, policy.resize, cluster);
  if (!rule || !cluster.autopilot) return;
  const text = `Rule ${rule.id} passes over ${cluster.id}: on Autopilot, GKE sizes the nodes.`;
  await notify(`autopilot ${rule.id}`, text, { urgency: 'info' });
}

/** Sees to cordons that their own run could not lift, or that may arrive after it has ended. */
async function reconcileCordons(view: Reconciliation, pool: Pool, record: PoolRecord): Promise<void> {
  const { cordonedBy, cordonSentAt } = record;
  if (cordonSentAt) view.requestScan();
  if (!cordonedBy || (await isUnderWay(view, cordonedBy))) return;
  const key = [cordonedBy, view.policy.revision];
  const onBehalfOf = await followUpOfRun(view.records, cordonedBy);
  await ensureUncordon(view, { pool: pool.name, key, onBehalfOf });
}

async function isUnderWay({ records }: Reconciliation, id: string): Promise<boolean> {
  const run = await records.get(runs, id);
  return run !== undefined && !hasEnded(run);
}

async function reconcilePool(view: Reconciliation, pool: Pool, record: PoolRecord): Promise<void> {
  await finalizeForEndedRun(view, pool, record);
  dropEndedRequest(view, pool, record);
  giveOverrideAnEnd(view, pool, record);
  const due = dueNow(view, pool, record);
  if (due.until) view.requeueAt(due.until);

  const { activeRun } = record;
  const isChanging = activeRun !== undefined && (await isUnderWay(view, activeRun.id));
  const desired = permittedState(view, pool, record, due.desired);
  const isPermitted = sameState(desired, due.desired);
  const goal: Due = isPermitted ? due : { desired, until: due.until };
  await view.isolate(`savings of pool ${pool.name}`, async () => {
    await reconcileMeter(view, pool, record, isChanging);
    await reconcileObservedMeter(view, pool, record, goal);
  });
  if (isChanging && sameState(activeRun.due, due.desired)) return;
  if (!hasReached(record, desired)) return startChange(view, pool, record, goal);

  const lateWrites = await findLateWrites(view, pool, record);
  if (lateWrites.length > 0) {
    if (mayStart(view, record, goal))
      await startRun(view, pool, record, goal, attemptKey(view, record, goal, lateWrites));
    return;
  }
  if (isChanging) return;

  const kept = withoutExpired(record, view.now);
  if (!isDeepStrictEqual(kept, record)) writePool(view.records, view.cluster.id, pool.name, kept);
  if (!isPermitted && view.isComplete) {
    // This run will be refused, which tells a person. Its key leaves out the time, so they are told once.
    await startRun(view, pool, record, due, [due.desired, 'terraform', due.rule?.id, view.policy.revision]);
  }
}

/** Without this, a sleep that could not finalize would stay half done, or go on although it was cancelled. */
async function finalizeForEndedRun(view: Reconciliation, pool: Pool, record: PoolRecord): Promise<void> {
  const run = record.activeRun && (await view.records.get(runs, record.activeRun.id));
  if (!run || !hasEnded(run)) return;
  finalizeRecord(view, pool, record, run);
  writePool(view.records, view.cluster.id, pool.name, record);
}

/** It must not come back into force when steward takes the pool up again. */
function dropEndedRequest(view: Reconciliation, pool: Pool, record: PoolRecord): void {
  if (!record.override || standingRequest(view, pool, record)) return;
  record.override = undefined;
  writePool(view.records, view.cluster.id, pool.name, record);
}

/** A request with no end lasts until the schedule's next change, even if the schedule came after it. */
function giveOverrideAnEnd(view: Reconciliation, pool: Pool, record: PoolRecord): void {
  if (!record.override || record.override.until) return;
  const { until } = dueBySchedule(view, pool, record);
  if (!until) return;
  record.override.until = until;
  writePool(view.records, view.cluster.id, pool.name, record);
}

/** The run is started before anything is read from Compute Engine, so that it can tell a person if that fails. */
async function startChange(view: Reconciliation, pool: Pool, record: PoolRecord, goal: Due): Promise<void> {
  if (!mayStart(view, record, goal) || (await isEarlierAttemptWaiting(view, pool, record, goal))) return;
  const run = await startRun(view, pool, record, goal, attemptKey(view, record, goal));
  if (!hasEnded(run)) return;

  // The attempt has failed. An earlier write that has arrived since earns another, but its own last one does not.
  const lateWrites = await findLateWrites(view, pool, record);
  const earlier = lateWrites.filter((sentAt) => sentAt !== record.pendingWrite?.sentAt);
  if (earlier.length > 0) await startRun(view, pool, record, goal, attemptKey(view, record, goal, earlier));
}

/** While the fleet or the policy is not wholly known, only runs that add capacity are started. */
function mayStart(view: Reconciliation, { adjustment }: PoolRecord, { desired }: Due): boolean {
  const addsCapacity =
    desired.atLeast !== undefined || actionFor(adjustment?.desired ?? {}, desired) === 'wake';
  return view.isComplete || addsCapacity;
}

async function startRun(
  view: Reconciliation,
  pool: Pool,
  record: PoolRecord,
  due: Due,
  key: unknown[],
): Promise<Run> {
  const action = actionFor(record.adjustment?.desired ?? {}, due.desired);
  const triggerData: TriggerData = { desired: due.desired };
  const request = {
    action,
    pool: pool.name,
    rule: due.rule?.id,
    undoes: onlyUndoes(action, due.desired, due.rule?.id) ? record.adjustment?.rule : undefined,
    triggerData,
    input: inputFor(action, record, due),
  };
  let run = await view.ensureRun({ ...request, key });
  for (;;) {
    const next = await nextAttempt(view, run, due);
    if (!next) return run;
    run = await view.ensureRun({ ...request, ...next });
  }
}

/** What sets the next run for the same state apart from this one, if there is to be one now. */
async function nextAttempt(
  { records }: Reconciliation,
  run: Run,
  { desired }: Due,
): Promise<Pick<RunRequest, 'key' | 'dueAt'> | undefined> {
  const key = [run.id];
  // What that run did has been undone since, as when a rule is taken out and put back.
  if (statusOf(run) === 'succeeded') return { key };
  // A wake-up can end without becoming `lastRun`: before the run ahead of it, or while its cluster cannot be read.
  const hasStopped = statusOf(run) === 'cancelled' || statusOf(run) === 'failed';
  if (run.action === 'wake' && hasStopped) return { key };

  const successor = await findSuccessor(records, run);
  if (!successor || !hasEnded(successor) || replacesAttempt(successor, desired)) return undefined;
  // It takes the successor's place in the order, so that it supersedes nothing that was asked for since.
  return { key, dueAt: requestedAt(successor) };
}

/** The run goes by its trigger data. Its input is for people who look at the run. */
function inputFor(
  action: string,
  { adjustment, saved, override }: PoolRecord,
  { desired, rule }: Due,
): Input {
  if (action === 'wake') return {};
  const onHarm = isNormal(desired) ? adjustment?.drainOptions?.onHarm : rule?.onHarm;
  if (action === 'sleep') return { onHarm: onHarm ?? override?.drainOptions?.onHarm };
  const ownersSize = Math.max(0, ...Object.values(saved?.owner?.nodes ?? {}));
  return { nodesPerZone: desired.atLeast ?? ownersSize, onHarm };
}

// Starts a guard for each upgrade.
import { isDeepStrictEqual } from 'node:util';
import type { Operation } from '../../../shared/clients/gke-model.ts';
import type { Run } from '../../../shared/engine/run.ts';
import type { ClusterView, Reconciliation, RecoveryView } from '../../../shared/engine/view.ts';
import { covering, modeOf } from '../../../shared/policy/select.ts';
import { DAY, MINUTE } from '../../../shared/time/duration.ts';
import { hintOnAutopilot } from './autopilot.ts';
import { ruleFor } from './guard.ts';
import { isUpgradeOf, latestUpgrade } from './history.ts';
import type { UpgradeRule } from './policy.ts';
import { isSampleDue, recordHealthIfDue } from '../../../shared/fleet/record-health.ts';
import { editUpgrades, enforcedSince, readUpgrades } from './records.ts';
import { ensureGuard, knowsLatestAttempt } from './start-guard.ts';

/** How long an operation may take to show in the upgrade history, before it counts as some other change. */
const HISTORY_LAG_MS = 20 * MINUTE;

/** Asks for a sample of health, and finds the upgrades whose notifications never came. */
export async function reconcileUpgrades(view: Reconciliation): Promise<void> {
  const { policy, cluster } = view;
  const rules = covering(policy, policy.upgrades, cluster);
  await recordEnforcedRules(view, rules);
  if (rules.length === 0) return;
  if (await isSampleDue(view)) view.requestScan();
  await view.isolate('upgrades of the control plane', () => discoverUpgrade(view, undefined));
  for (const { name } of cluster.pools)
    await view.isolate(`upgrades of pool ${name}`, () => discoverUpgrade(view, name));
}

async function recordEnforcedRules({ policy, cluster, records, now }: Reconciliation, rules: UpgradeRule[]) {
  const before = (await records.peek(enforcedSince, `${cluster.id}/`)) ?? {};
  const enforced = rules.filter((rule) => modeOf(policy, rule) === 'enforce');
  const after = Object.fromEntries(enforced.map(({ id }) => [id, before[id] ?? now]));
  if (!isDeepStrictEqual(after, before)) records.put(enforcedSince, `${cluster.id}/`, after);
}

async function discoverUpgrade(view: Reconciliation, pool: string | undefined): Promise<void> {
  const { cluster, records, now } = view;
  const rule = ruleFor(view, pool);
  const newest = view.operations.find(isUpgradeOf(pool));
  if (!rule) return;
  const hint = await hintOnAutopilot(view, pool, newest);
  if (!newest || !isRecent(newest, now)) return;
  const { seen, lastUndoneAt = 0 } = await readUpgrades(records, cluster.id, pool);
  // The operation may have been seen beside a listing of the pool from before it began.
  if (seen === newest.name && !hint.operation) return;

  const upgrade = await latestUpgrade(view, pool, hint, view.operations);
  // Another operation on the nodes, such as a rotation's, can follow an upgrade before a reconciliation has seen it.
  const attempt = view.operations.find(({ name }) => name === upgrade?.operation);
  const isNewest = attempt === newest;
  const needsGuard = attempt && isRecent(attempt, now) && (isNewest || lastUndoneAt < attempt.startedAt);
  if (upgrade && needsGuard) {
    const guard = await ensureGuard(view, pool, upgrade, 'discovery');
    // Its successor can start only once it has ended.
    if (guard && isBeingWithdrawn(guard)) {
      view.requeueAt(now + MINUTE);
      return;
    }
    // The guard of an earlier attempt may end without another check. This attempt then needs a guard of its own.
    if (guard && !knowsLatestAttempt(guard, upgrade)) return;
  }
  if (isNewest || now - newest.startedAt > HISTORY_LAG_MS)
    await editUpgrades(records, cluster.id, pool, { seen: newest.name });
}

function isRecent({ endedAt }: Operation, now: number): boolean {
  return now - (endedAt ?? now) <= DAY;
}

function isBeingWithdrawn({ phase }: Run): boolean {
  return phase.kind === 'finalizing' && phase.ending.isWithdrawn === true;
}

/** A restore cancels the guards. Discovery then looks at each upgrade anew, and replaces them. */
export async function forgetSeenUpgrades({ records, cluster }: RecoveryView): Promise<void> {
  for (const pool of [undefined, ...cluster.pools.map(({ name }) => name)])
    await editUpgrades(records, cluster.id, pool, { seen: undefined });
}

export async function scanHealth(view: ClusterView): Promise<void> {
  if (ruleFor(view, undefined)) await recordHealthIfDue(view);
}

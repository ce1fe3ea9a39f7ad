import { isKind } from '../../../shared/clients/errors.ts';
import { joinExplanations } from '../../../shared/clients/gke-failure.ts';
import { operationsOf, type Operation, type Upgrade } from '../../../shared/clients/gke-model.ts';
import { SAME_START_MS } from '../../../shared/clients/upgrade-history.ts';
import { compareVersions } from '../../../shared/clients/versions.ts';
import { suggestCommand, type SuggestedCommand } from '../../../shared/commands.ts';
import { ifRevision, revisionOf } from '../../../shared/revision.ts';
import type { TargetView, TargetState } from '../../../shared/engine/action.ts';
import type { ClusterView } from '../../../shared/engine/view.ts';
import type { Run } from '../../../shared/engine/run.ts';
import { attemptsAtLatest, isSecondStep, toAttempt, type Attempt } from './attempts.ts';
import { inferHistory } from './autopilot.ts';
import type { UpgradeHint } from './input.ts';

/**
 * A change of version. If it was paused, cancelled or failed and then resumed, it is still one upgrade:
 * `from` is the original version, and `state`, `startedAt` and `operation` are those of the newest attempt.
 */
export interface KnownUpgrade extends Upgrade {
  /** When its first attempt began. */
  firstStartedAt: number;
  /** Absent once GKE has forgotten it. */
  operation?: string | undefined;
  /** Those of all its attempts that GKE still knows, oldest first. */
  operations: string[];
  done: boolean;
  error?: string | undefined;
  errorCode?: number | undefined;
}

type GkeView = Pick<ClusterView, 'gke' | 'cluster'>;

export function isUpgradeOf(pool: string | undefined) {
  return (operation: Operation) =>
    operation.pool === pool && operation.type === (pool ? 'UPGRADE_NODES' : 'UPGRADE_MASTER');
}

/** Whether it leads to a higher version, or to a higher emulated one. */
export function isUpward(upgrade: UpgradeHint): boolean {
  const { from, to } = upgrade;
  if (!from || !to) return false;
  return compareVersions(to, from) > 0 || isSecondStep(upgrade);
}

/** Whether `latest` is the upgrade that was seen earlier, resumed or not. */
export function isSameUpgrade(latest: KnownUpgrade, earlier: Pick<Upgrade, 'to' | 'startedAt'>): boolean {
  return latest.to === earlier.to && latest.firstStartedAt <= earlier.startedAt + SAME_START_MS;
}

export function hintOf({ operation, from, to, fromEmulated, toEmulated }: KnownUpgrade): UpgradeHint {
  return { operation, from, to, fromEmulated, toEmulated };
}

/**
 * The last change of version of a pool, or else of the control plane. Most changes to a pool are
 * `UPGRADE_NODES` operations, so the versions come from GKE's upgrade history or, failing that, a hint.
 */
export async function latestUpgrade(
  view: GkeView & Pick<ClusterView, 'records'>,
  pool: string | undefined,
  hint: UpgradeHint = {},
  listed?: Operation[],
): Promise<KnownUpgrade | undefined> {
  const operations = await upgradeOperations(view, pool, hint, listed);
  const entries = await readHistory(view, pool);
  if (entries.length === 0) entries.push(...(await inferHistory(view, pool, hint, operations)));
  const hinted = entryFromHint(view, pool, hint, operations[0]);
  const isMissingFromHistory = hinted && (entries.at(-1)?.startedAt ?? 0) < hinted.startedAt - SAME_START_MS;
  if (isMissingFromHistory) entries.push(hinted);
  const attempts = entries.map((entry) => toAttempt(entry, operations));
  return combine(attemptsAtLatest(attempts, operations));
}

/** A hint counts only if it is about the newest operation, and a pool shows its target. */
function entryFromHint(
  { cluster }: GkeView,
  pool: string | undefined,
  { operation, from, to, fromEmulated, toEmulated }: UpgradeHint,
  newest: Operation | undefined,
): Upgrade | undefined {
  if (!newest || newest.name !== operation || !from || !to) return undefined;
  if (pool && cluster.pools.find(({ name }) => name === pool)?.version !== to) return undefined;
  return { from, to, fromEmulated, toEmulated, state: 'UNKNOWN', startedAt: newest.startedAt };
}

function combine(attempts: Attempt[]): KnownUpgrade | undefined {
  const [first] = attempts;
  const newest = attempts.at(-1);
  if (!first || !newest) return undefined;
  const { operation, ...entry } = newest;
  return {
    ...entry,
    from: first.from,
    firstStartedAt: first.startedAt,
    operation: operation?.name,
    operations: attempts.flatMap((attempt) => attempt.operation?.name ?? []),
    done: entry.state !== 'RUNNING',
    error: errorOf(newest),
    errorCode: operation?.errorCode,
  };
}

/** The history can call an attempt failed whose operation has no error, but says why in its other fields. */
function errorOf({ state, operation }: Attempt): string | undefined {
  if (!operation || operation.error || state !== 'FAILED') return operation?.error;
  return joinExplanations([], operation.detail, operation.conditions) || undefined;
}

/** Newest first. */
async function upgradeOperations(
  { gke, cluster }: GkeView,
  pool: string | undefined,
  hint: UpgradeHint,
  listed: Operation[] | undefined,
): Promise<Operation[]> {
  const operations = (listed ?? (await gke.operations(cluster))).filter(isUpgradeOf(pool));
  if (!hint.operation || operations.some(({ name }) => name === hint.operation)) return operations;
  // One that has only just begun can be missing from the list.
  const named = await gke.operation(cluster, hint.operation);
  return operationsOf(cluster, named ? [...operations, named] : operations).filter(isUpgradeOf(pool));
}

/** Oldest first. */
async function readHistory({ gke, cluster }: GkeView, pool: string | undefined): Promise<Upgrade[]> {
  try {
    return (await gke.upgrades(cluster, pool)).toReversed();
  } catch (error) {
    if (isKind(error, 'terminal', 'missing')) return [];
    throw error;
  }
}

function upgradeRevision(upgrade: Pick<UpgradeHint, 'from' | 'to'> | undefined): string {
  return revisionOf(upgrade?.from, upgrade?.to);
}

/** What a rollback would undo. */
export async function upgradeState(target: TargetView): Promise<TargetState> {
  const upgrade = await latestUpgrade(target, target.pool);
  const description = upgrade
    ? `The pool's latest change of version is now from ${upgrade.from} to ${upgrade.to}.`
    : 'GKE knows of no upgrade of the pool.';
  return { revision: upgradeRevision(upgrade), description };
}

/** It is bound to one upgrade, so that it cannot undo a later one. */
export function rollbackCommand(
  purpose: string,
  { target: { cluster = '', pool = '' } }: Pick<Run, 'target'>,
  upgrade: Pick<UpgradeHint, 'from' | 'to'>,
): SuggestedCommand {
  return suggestCommand(
    purpose,
    'steward',
    'rollback',
    cluster,
    pool,
    ...ifRevision(upgradeRevision(upgrade)),
  );
}

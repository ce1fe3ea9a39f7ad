// The state, settings and locks of the `guard` action. Its plan is in `guard-plan.ts`, and its steps are in
// `watch.ts` and `respond.ts`.
import { exclusiveLock, tryToLock, unlock, type Lock } from '../../../shared/engine/locks.ts';
import { cancel, type End, type Outcome } from '../../../shared/engine/outcome.ts';
import type { Count } from '../../../shared/engine/progress.ts';
import type { Run, Target } from '../../../shared/engine/run.ts';
import type { Planning, Step } from '../../../shared/engine/step.ts';
import type { ClusterView } from '../../../shared/engine/view.ts';
import { evidenceLock } from '../../../shared/fleet/locks.ts';
import type { GuardResult, NoVerdict, OnRegression } from '../../../shared/fleet/upgrades.ts';
import { covering } from '../../../shared/policy/select.ts';
import type { Trial } from '../../../shared/workloads/health/trial.ts';
import type { Grounds } from '../../../shared/workloads/health/verdict.ts';
import type { GuardInput, UpgradeHint } from './input.ts';
import { UpgradeRule } from './policy.ts';
import { editUpgrades, readUpgrades } from './records.ts';

export interface GuardState {
  /** `operation` is that of the last attempt that the guard has seen. */
  upgrade: UpgradeHint & { from: string; to: string; startedAt: number };
  soakMs: number;
  /** Set by a request. Otherwise it is whatever the rule says at the time of the verdict. */
  onRegression?: OnRegression | undefined;
  /** Set if the guard may neither roll back nor hold. */
  onlyReportsBecause?: string | undefined;

  checkAt: number;
  stage: Stage;
  trial: Trial;
  /** How many of the pool's nodes are upgraded, for the run's progress. */
  nodes?: Count | undefined;
  unreachableSince?: number | undefined;
  draining?: { node: string; since: number; explained?: boolean } | undefined;

  regression?: Regression | undefined;
}

export interface Stage {
  /** `paused` means that no operation runs, and that only some of the pool's nodes have the version. */
  name: 'running' | 'paused' | 'finished' | 'no nodes';
  since: number;
  /** When the guard first saw it. Its deadlines count from here. */
  seenAt: number;
}

export interface Regression {
  text: string;
  grounds: Grounds;
  /** The workloads and probes that failed, and `nodes` if those did. */
  subjects: string[];
  at: number;
}

export type GuardStepName = 'watch' | 'respond';
export type GuardStep = Step<GuardInput, GuardState, UpgradeHint>;
export type GuardOutcome = Outcome<GuardStepName, GuardResult>;

const DEFAULT_RULE = UpgradeRule.parse({ id: 'none', group: 'none' });

export function guardLock(target: Target): Lock {
  return exclusiveLock('guard', target);
}

/** A guard holds it from the end of its planning until it ends, or has first responded to a regression. */
export function holdsGuardLock({ locks, target }: Run): boolean {
  return locks.includes(guardLock(target).resource);
}

/** The first rule that covers a pool, or the control plane. */
export function ruleFor(
  { policy, cluster }: Pick<ClusterView, 'policy' | 'cluster'>,
  pool: string | undefined,
): UpgradeRule | undefined {
  return covering(policy, policy.upgrades, cluster, pool)[0];
}

export function settingsOf(step: Planning): UpgradeRule {
  return ruleFor(step, step.run.target.pool) ?? DEFAULT_RULE;
}

export function describeTarget({ run }: Planning): string {
  return run.target.pool ? `pool ${run.target.pool}` : 'the control plane';
}

export function endWithoutVerdict(outcome: NoVerdict, reason: string): End<GuardResult> {
  return cancel<GuardResult>(reason, { result: { outcome } });
}

/** A guard or a rollback. */
type Watcher = Pick<ClusterView, 'records' | 'cluster'> & { run: Run };

/** Keeps sleeps on the cluster waiting, since they would take down the workloads that the run has to look at. */
export async function startWatching({ records, cluster, run }: Watcher): Promise<void> {
  await editUpgrades(records, cluster.id, run.target.pool, { watching: run.id });
  await tryToLock({ run, records }, evidenceLock(cluster.id));
}

export async function stopWatching({ records, cluster, run }: Watcher): Promise<undefined> {
  await unlock({ run, records }, evidenceLock(cluster.id));
  const { watching } = await readUpgrades(records, cluster.id, run.target.pool);
  if (watching === run.id) await editUpgrades(records, cluster.id, run.target.pool, { watching: undefined });
  return undefined;
}

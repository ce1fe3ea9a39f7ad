// How a cluster's run ends, what it does about a regression, and what it tells its rollout.
import type { SuggestedCommand } from '../../../shared/commands.ts';
import { done, fail, type End } from '../../../shared/engine/outcome.ts';
import { failureAlert } from '../../../shared/engine/run-alerts.ts';
import { runCommand } from '../../../shared/engine/run-commands.ts';
import type { Ending } from '../../../shared/engine/run.ts';
import { ROLLBACK, type RollbackRequest } from '../../../shared/fleet/upgrades.ts';
import { updateAlert } from '../../../shared/notify/alerts.ts';
import { covering } from '../../../shared/policy/select.ts';
import { readyCountsOf } from '../../../shared/workloads/health/baseline.ts';
import { soakMsOf, type ClusterResult, type ClusterRunState, type ClusterStep } from './cluster-state.ts';
import { findRollout } from './policy.ts';
import { sendReport } from './reports.ts';
import type { ClusterState } from './state.ts';

type Reporter = Omit<ClusterStep, 'state'>;
type Finalizer = Reporter & { state: ClusterRunState | undefined };

export function endAs(
  { state: { assignment, upgraded } }: ClusterStep,
  state: ClusterState,
  reason: string,
  details: Partial<ClusterResult> = {},
  commands?: SuggestedCommand[],
): End<ClusterResult> {
  const end = ['regression', 'inconclusive', 'blocked'].includes(state) ? fail : done;
  const names = upgraded.map((pool) => pool || 'control plane');
  return end(reason, {
    commands,
    result: { state, version: assignment.version, upgraded: names, ...details },
  });
}

export async function report(
  step: Reporter,
  state: ClusterState,
  text: string,
  { isFailing = false } = {},
): Promise<void> {
  const { run, cluster, now } = step;
  const progress = {
    cluster: cluster.id,
    run: run.id,
    state,
    isFailing,
    soakMs: soakMsOf(step),
    text,
    at: now,
  };
  await sendReport(step, run.cause.parent ?? '', { kind: 'progress', ...progress });
  step.wakeParent();
}

/** A run that is cut short has proven nothing. If it has changed the cluster, that is in doubt. */
export async function reportEnd(
  step: Finalizer,
  { reason, result }: Ending<ClusterResult>,
): Promise<undefined> {
  const mayHaveChanged = step.state?.current !== undefined || step.state?.handled.length || step.state?.soak;
  const state = result?.state ?? (mayHaveChanged ? 'inconclusive' : 'blocked');
  await report(step, state, reason);
  if (leavesFailure(step, result)) await listFailure(step, reason);
  return undefined;
}

/** Whether something failed as the soak ended, and no rollback sees to it. */
function leavesFailure({ state }: Finalizer, result: ClusterResult | undefined): boolean {
  if (!state?.soak || result?.rollbacks?.length) return false;
  const { workloads, checks = [] } = result ?? {};
  if (!workloads) return state.soak.isFailing;
  return [...workloads, ...checks].some(({ finding }) => finding === 'failing' || finding === 'regression');
}

/** The rollout tells a person. But its question ends with an approval, a skip or a cancellation, and the failure does not. */
async function listFailure({ run, records, cluster, now }: Finalizer, reason: string): Promise<void> {
  await updateAlert({ now: () => now }, records, failureAlert(run.action, run.target), {
    kind: 'failure',
    urgency: 'warning',
    text: `${cluster.id}: something was failing when its soak in a rollout ended. ${reason}`,
    commands: [runCommand('see the evidence', run.id)],
    cluster: cluster.id,
    groups: run.groups,
    run: run.id,
  });
}

/** Rolls pools back as `onRegression` says. The rollbacks outlive the rollout. */
export async function rollBack(
  step: ClusterStep,
  pools: string[],
  { subjects, evidence }: Pick<RollbackRequest, 'subjects' | 'evidence'>,
): Promise<{ ids: string[]; text: string }> {
  const { policy, cluster, run, state } = step;
  if (cluster.autopilot) return { ids: [], text: 'On Autopilot, nodes cannot be rolled back.' };
  const ids: string[] = [];
  const sentences: string[] = [];
  for (const pool of pools) {
    const onRegression =
      findRollout(policy, run.cause.rule)?.onRegression ??
      covering(policy, policy.upgrades, cluster, pool)[0]?.onRegression ??
      'rollback';
    if (onRegression === 'notify') {
      sentences.push(`Pool ${pool} is not rolled back, as onRegression is notify.`);
      continue;
    }
    const needsApproval = onRegression !== 'rollback';
    const readyBefore = readyCountsOf(state.soak?.trial.baseline, subjects ?? []);
    const { version: to } = state.assignment;
    const triggerData: RollbackRequest = { to, subjects, readyBefore, evidence, needsApproval };
    const request = { key: [run.id], pool, rule: run.cause.rule, triggerData };
    const { id } = await step.startChild(ROLLBACK, { ...request, outlivesParent: true, independent: true });
    ids.push(id);
    sentences.push(`Run ${id} ${needsApproval ? 'asks for approval to roll' : 'rolls'} pool ${pool} back.`);
  }
  return { ids, text: sentences.join(' ') };
}

// Upgrades a cluster's control plane and then its pools, one at a time. Each is an `upgrade` run with a guard of its own.
import type { Decision } from '../../../shared/engine/action.ts';
import { waitForChildren } from '../../../shared/engine/children.ts';
import { holdersOf } from '../../../shared/engine/locks.ts';
import { next, refuse, wait, type Wait } from '../../../shared/engine/outcome.ts';
import type { Child, Planning } from '../../../shared/engine/step.ts';
import { holdObjection } from '../../../shared/fleet/holds.ts';
import { evidenceLock } from '../../../shared/fleet/locks.ts';
import { UPGRADE, type UpgradeResult } from '../../../shared/fleet/upgrades.ts';
import { DAY, MINUTE } from '../../../shared/time/duration.ts';
import { readNodes } from '../../../shared/workloads/health/nodes.ts';
import { endAs, report, rollBack } from './cluster-end.ts';
import type { Assignment, ClusterOutcome, ClusterResult, ClusterRunState } from './cluster-state.ts';
import type { ClusterStep, ClusterStepName } from './cluster-state.ts';
import { isControlPlaneBehind, isOlder, poolsInScope, whyLeftAlone } from './fleet.ts';
import { findRollout } from './policy.ts';

const CONTROL_PLANE = '';

export function planCluster({
  triggerData: assignment,
}: Planning<object, Assignment>): Decision<ClusterRunState, ClusterStepName, ClusterResult> {
  if (!assignment) return refuse('forbidden', 'Only a rollout starts this run.');
  const { version } = assignment;
  const isRecheck = assignment.kind === 'recheck';
  return {
    kind: 'plan',
    summary: isRecheck
      ? `Find out what fails on the cluster, and whether ${version} is to blame.`
      : `Take the cluster to ${version}, and watch it through its wave's soak.`,
    notes: [],
    first: isRecheck ? 'soak' : 'upgradeNext',
    state: { assignment, handled: [], upgraded: [], awakeMs: 0 },
  };
}

export async function upgradeNext(step: ClusterStep): Promise<ClusterOutcome> {
  const { state, cluster } = step;
  if (state.current === undefined) {
    const leftAlone = whyLeftAlone(cluster, state.assignment);
    if (leftAlone) return endAs(step, leftAlone, `Somebody else has taken it to ${cluster.version}.`);
    const waiting = await awaitOthers(step);
    if (waiting) return waiting;
    state.current = await findNext(step);
    if (state.current === undefined) return beginSoak(step);
  }

  const pool = state.current;
  const upgrade = await startUpgrade(step, pool);
  if (!upgrade.hasEnded)
    return waitForChildren(`Waiting for run ${upgrade.id}, which is to upgrade ${describe(pool)}.`);
  state.current = undefined;
  state.handled.push(pool);
  const failure = await endIfUnsafe(step, pool, upgrade);
  if (!failure) return next('upgradeNext');
  await step.answerForChildren([upgrade.id]);
  return failure;
}

function describe(pool: string): string {
  return pool === CONTROL_PLANE ? 'the control plane' : `pool ${pool}`;
}

/** Somebody else's upgrade has to end, and to be judged, before it is clear what is left to do. */
async function awaitOthers({ gke, cluster, records }: ClusterStep): Promise<Wait | undefined> {
  const options = { id: 'others', everyMs: MINUTE, patienceMs: DAY };
  const operations = await gke.operations(cluster);
  // On Autopilot, the soak watches the nodes as GKE replaces them.
  const types = cluster.autopilot ? ['UPGRADE_MASTER'] : ['UPGRADE_MASTER', 'UPGRADE_NODES'];
  const running = operations.find(({ done, type }) => !done && types.includes(type));
  if (running) return wait(`Waiting for an upgrade that is not the rollout's (${running.name}).`, options);
  const [judge] = await holdersOf(records, evidenceLock(cluster.id));
  return judge ? wait(`Waiting for the verdict of run ${judge}.`, options) : undefined;
}

/** The nodes are read too, as a pool shows a version that an unfinished upgrade has not brought to all of them. */
async function findNext({ cluster, kube, state }: ClusterStep): Promise<string | undefined> {
  const { assignment: goal, handled } = state;
  if (isControlPlaneBehind(cluster, goal) && !handled.includes(CONTROL_PLANE)) return CONTROL_PLANE;
  const pools = poolsInScope(cluster, goal).filter(({ name }) => !handled.includes(name));
  if (cluster.autopilot || pools.length === 0) return undefined;
  const olderNodes = (await readNodes(kube)).filter(({ version }) => isOlder(version, goal));
  return pools.find(
    ({ name, version }) => isOlder(version, goal) || olderNodes.some(({ pool }) => pool === name),
  )?.name;
}

function startUpgrade(step: ClusterStep, pool: string): Promise<Child<UpgradeResult>> {
  const { run, policy, state } = step;
  const { version, rollout, ignoreRemovedApis } = state.assignment;
  const onRegression = findRollout(policy, run.cause.rule)?.onRegression;
  const isControlPlane = pool === CONTROL_PLANE;
  return step.startChild(UPGRADE, {
    key: [run.id],
    pool: isControlPlane ? undefined : pool,
    rule: run.cause.rule,
    input: { version, onRegression, ...(isControlPlane && { controlPlane: true, ignoreRemovedApis }) },
    triggerData: { rollout },
  });
}

async function endIfUnsafe(
  step: ClusterStep,
  pool: string,
  { result, reason, commands, run }: Child<UpgradeResult>,
): Promise<ClusterOutcome | undefined> {
  const { state, cluster } = step;
  if (result?.outcome === 'nothing-to-do') return undefined;
  if (result) state.upgraded.push(pool);
  if (result?.outcome === 'upgraded') return undefined;
  if (result?.outcome === 'regression') return endAfterRegression(step, pool, result, reason);
  // Nothing fails there, so the rest of the wave goes on. Its pools cannot follow before the second step.
  if (result?.verdict === 'untested') return endAs(step, 'blocked', reason, {}, commands);
  const wasDeleted = pool !== CONTROL_PLANE && !cluster.pools.some(({ name }) => name === pool);
  if (wasDeleted) return undefined;
  const mayHaveBegun = result !== undefined || run.children.length > 0 || run.pendingWrite !== undefined;
  const text = `The upgrade of ${describe(pool)} ${mayHaveBegun ? 'is not proven' : 'did not begin'}. ${reason}`;
  // Only a regression puts a version's name on a hold, so some guard has seen harm.
  const isSuspect = mayHaveBegun || (await holdObjection(step, state.assignment.version)) !== undefined;
  return endAs(step, isSuspect ? 'inconclusive' : 'blocked', text, {}, commands);
}

/** The guard has acted already, unless it goes by an upgrade rule that only observes. */
async function endAfterRegression(
  step: ClusterStep,
  pool: string,
  { failing, rollback }: { failing?: string[] | undefined; rollback?: string | undefined },
  evidence: string,
): Promise<ClusterOutcome> {
  if (rollback) return endAs(step, 'regression', evidence, { failing, rollbacks: [rollback] });
  const { ids, text } = await rollBack(step, pool === CONTROL_PLANE ? [] : [pool], {
    subjects: failing,
    evidence,
  });
  const reason = ids.length > 0 ? `${evidence} ${text}` : evidence;
  return endAs(step, 'regression', reason, { failing, rollbacks: ids });
}

async function beginSoak(step: ClusterStep): Promise<ClusterOutcome> {
  const { upgraded, assignment } = step.state;
  if (upgraded.length === 0) step.note(`Somebody else has given it ${assignment.version} already.`);
  await report(step, 'soaking', '');
  return next('soak');
}

// Follows a regression after its verdict, until the cluster shows that it is over.
import { CallError } from '../../../shared/clients/errors.ts';
import type { Cluster } from '../../../shared/clients/gke-model.ts';
import { compareVersions } from '../../../shared/clients/versions.ts';
import { suggestCommand, type Advice, type SuggestedCommand } from '../../../shared/commands.ts';
import { clusterAlertName, type ClusterAlert } from '../../../shared/engine/cluster-alerts.ts';
import { isHeldBack } from '../../../shared/engine/progress.ts';
import { runCommand } from '../../../shared/engine/run-commands.ts';
import { statusOf, targetOf, type Run, type Status, type Target } from '../../../shared/engine/run.ts';
import { runs } from '../../../shared/engine/runs.ts';
import type { Planning } from '../../../shared/engine/step.ts';
import type { ClusterView } from '../../../shared/engine/view.ts';
import { recordEndOfRegression } from '../../../shared/fleet/verdicts.ts';
import { alertOpenSince, updateAlert } from '../../../shared/notify/alerts.ts';
import { HOUR } from '../../../shared/time/duration.ts';
import { count, list, sentence } from '../../../shared/words.ts';
import { ranBefore, readyCountsOf } from '../../../shared/workloads/health/baseline.ts';
import { NODES_EVIDENCE } from '../../../shared/workloads/health/examine-nodes.ts';
import type { PodHealth } from '../../../shared/workloads/health/pod-health.ts';
import { baselines } from '../../../shared/workloads/health/records.ts';
import { readSnapshot, type Snapshot } from '../../../shared/workloads/health/snapshot.ts';
import { rollbackCommand } from './history.ts';
import { editUpgrades, readUpgrades, type Harm } from './records.ts';
import { checkSubjects, type BrokenSubjects, type Subject } from './subjects.ts';

/** Pods that crash are Ready now and then, so one good look on the bad version proves nothing. */
const RECOVERED_AFTER_MS = HOUR;
const KEY_PREFIX = 'regression/';

/** A control plane has no pool. */
export function regressionAlert({ cluster = '', pool = '' }: Target): string {
  return clusterAlertName({ cluster, from: 'scan', feature: 'upgrade' }, KEY_PREFIX + pool);
}

/** What a version has broken, as it is now. */
interface HarmNow {
  text: string;
  /** Nothing that it broke fails now. */
  isWell: boolean;
  /** How much of the pool, or of the control plane, runs the version. */
  reach: 'none' | 'some' | 'all';
}

type Broken = Pick<Harm, 'to' | 'subjects' | 'readyBefore'>;

async function checkHarm(view: ClusterView, pool: string | undefined, broken: Broken): Promise<HarmNow> {
  const { cluster, kube, now } = view;
  const snapshot = await readSnapshot(kube, now);
  const nodes = snapshot.nodes.filter((node) => node.pool === pool);
  const reached = nodes.filter(({ version }) => version === broken.to);
  const unready = reached.filter(({ state }) => state !== 'ready');
  const sleeping = await view.sleepingPools();
  // Workloads are down on purpose then.
  const isAsleep = pool ? sleeping.includes(pool) : sleeping.length > 0;
  const subjects = isAsleep
    ? []
    : await checkSubjects(view, pool, snapshot, await subjectsOf(view, pool, snapshot, broken));

  const sentences = isAsleep
    ? ['Its workloads cannot be checked while their pool sleeps.']
    : describeSubjects(subjects);
  if (pool) sentences.push(`${broken.to} runs on ${reached.length} of ${count(nodes.length, 'node')}.`);
  if (pool && unready.length > 0) sentences.push(`Not Ready: ${list(unready.map(({ name }) => name))}.`);
  const isWell = !isAsleep && unready.length === 0 && subjects.every(({ works }) => works);
  const target = pool ? cluster.pools.find(({ name }) => name === pool) : cluster;
  return { text: sentences.join(' '), isWell, reach: reachOf(target?.version === broken.to, reached, nodes) };
}

/** If GKE's operation or the nodes failed, the guard has named no workload. Then all that ran before have to run on the version. */
async function subjectsOf(
  { records, cluster }: ClusterView,
  pool: string | undefined,
  { workloads }: Snapshot,
  broken: Broken,
): Promise<BrokenSubjects> {
  const namesNoWorkload = broken.subjects?.every((name) => name === NODES_EVIDENCE);
  if (!pool || !namesNoWorkload) return broken;
  const baseline = await records.get(baselines, `${cluster.id}/${broken.to}`);
  const isOnVersion = ({ node }: PodHealth) => node?.pool === pool && node.version === broken.to;
  const subjects = [...workloads]
    .filter(([, { mayFinish, pods }]) => !mayFinish && pods.some(isOnVersion))
    .map(([name]) => name)
    .filter((name) => !baseline || ranBefore(baseline, name));
  return { subjects, readyBefore: readyCountsOf(baseline, subjects) };
}

function reachOf(isTarget: boolean, reached: unknown[], nodes: unknown[]): HarmNow['reach'] {
  if (reached.length === nodes.length && isTarget) return 'all';
  return reached.length > 0 || isTarget ? 'some' : 'none';
}

function describeSubjects(subjects: Subject[]): string[] {
  const states = (works: boolean) =>
    subjects.filter((each) => each.works === works).map(({ state }) => state);
  const [failing, working] = [states(false), states(true)];
  const sentences: string[] = [];
  if (failing.length > 0) sentences.push(`Failing: ${list(failing)}.`);
  if (working.length > 0) sentences.push(`Working: ${list(working)}.`);
  return sentences;
}

/** The evidence that an approver is shown. If the cluster does not answer, it says that. */
export async function describeHarm(view: ClusterView, pool: string, broken: Broken): Promise<string> {
  try {
    return (await checkHarm(view, pool, broken)).text;
  } catch (error) {
    if (!(error instanceof CallError)) throw error;
    return `The cluster cannot be read, so it is not known how its workloads are doing. ${sentence(error.message)}`;
  }
}

/** A regression that a rollout found has no alert of its own, until its rollback ends without having helped. */
export async function keepFollowing(
  { records, cluster, run, now }: Planning,
  { from, to, subjects, readyBefore, evidence }: Partial<Harm> & { evidence?: string | undefined },
): Promise<void> {
  const { parent } = run.cause;
  const name = regressionAlert(run.target);
  if (!parent || !to || !evidence) return;
  const { harm } = await readUpgrades(records, cluster.id, run.target.pool);
  if (harm?.to === to && (await alertOpenSince(records, name)) !== undefined) return;
  await editUpgrades(records, cluster.id, run.target.pool, {
    harm: { from, to, subjects, readyBefore, guard: parent, rollback: run.id },
  });
  const about = { cluster: cluster.id, groups: run.groups, run: run.id };
  await updateAlert({ now: () => now }, records, name, {
    ...about,
    kind: 'trouble',
    urgency: 'critical',
    text: evidence,
  });
}

function howVersionLeft({ cluster }: ClusterView, pool: string | undefined, { to }: Harm) {
  const { version } = cluster.pools.find(({ name }) => name === pool) ?? cluster;
  return compareVersions(version, to) > 0 ? 'upgraded-past' : 'rolled-back';
}

/** Of the regressions whose alerts have these keys, those that last. */
export async function followRegressions(view: ClusterView, openKeys: string[]): Promise<ClusterAlert[]> {
  const { cluster, records, now } = view;
  const lasting: ClusterAlert[] = [];
  for (const key of openKeys.filter((each) => each.startsWith(KEY_PREFIX))) {
    const pool = key.slice(KEY_PREFIX.length) || undefined;
    const { harm } = await readUpgrades(records, cluster.id, pool);
    if (!harm) continue;
    if (pool && !cluster.pools.some(({ name }) => name === pool)) {
      await recordEndOfRegression(view, { pool, to: harm.to }, { at: now, how: 'pool-deleted' });
      continue;
    }
    const { text, isWell, reach } = await checkHarm(view, pool, harm);
    const wellSince = isWell ? (harm.wellSince ?? now) : undefined;
    await editUpgrades(records, cluster.id, pool, { harm: { ...harm, wellSince } });
    // Workloads that have only moved to the old nodes of a halted upgrade say nothing for the version.
    const hasRecovered = reach === 'all' && now - (wellSince ?? now) >= RECOVERED_AFTER_MS;
    if (hasRecovered || (reach === 'none' && isWell)) {
      const how = hasRecovered ? 'recovered-on-version' : howVersionLeft(view, pool, harm);
      const at = hasRecovered ? (wellSince ?? now) : now;
      await recordEndOfRegression(view, { pool, to: harm.to }, { at, how });
      continue;
    }

    const rollback = harm.rollback ? await records.get(runs, harm.rollback) : undefined;
    const response = describeResponse(cluster, targetOf(cluster.id, pool), harm, rollback, reach);
    lasting.push({
      key,
      urgency: 'critical',
      title: `${harm.to} broke ${pool ? `pool ${pool}` : 'the control plane'} of ${cluster.id}.`,
      text: `${text} ${response.text}`.trim(),
      commands: [...(response.commands ?? []), runCommand('see the verdict', harm.guard)],
      run: rollback?.id ?? harm.guard,
      checkedAt: now,
    });
  }
  return lasting;
}

const ROLLBACK_STATES: Record<Status, string> = {
  running: 'is under way',
  waiting: 'is under way',
  'needs-approval': 'waits for an approval',
  planned: 'was only planned',
  succeeded: 'has ended',
  failed: 'has failed',
  refused: 'was refused',
  cancelled: 'was cancelled',
};

function suggestRollback(target: Target & { kind: 'pool' }, harm: Harm): SuggestedCommand {
  if (harm.from) return rollbackCommand('roll it back', { target }, harm);
  return suggestCommand('roll it back', 'steward', 'rollback', target.cluster, target.pool);
}

function describeResponse(
  cluster: Cluster,
  target: Target,
  harm: Harm,
  rollback: Run | undefined,
  reach: HarmNow['reach'],
): Advice {
  if (target.kind !== 'pool') {
    const hold = suggestCommand(
      'keep further upgrades away',
      'steward',
      'hold',
      target.cluster ?? '',
      '--control-plane',
    );
    return { text: 'A control plane is never rolled back automatically.', commands: [hold] };
  }
  if (cluster.autopilot) return { text: 'On Autopilot, node pools cannot be rolled back.' };
  if (rollback && statusOf(rollback) === 'waiting' && isHeldBack(rollback))
    return { text: `Its rollback is held back. ${rollback.reason}`, commands: rollback.commands ?? [] };
  const text = rollback ? `Its rollback ${ROLLBACK_STATES[statusOf(rollback)]}.` : '';
  const isLeftToPeople = reach !== 'none' && (!rollback || rollback.phase.kind === 'ended');
  return { text, commands: isLeftToPeople ? [suggestRollback(target, harm)] : [] };
}

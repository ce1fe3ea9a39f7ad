// Watches a cluster through its wave's soak. That can last days, so pools may sleep in it, and that time does not count.
import { CallError } from '../../../shared/clients/errors.ts';
import { compareVersions } from '../../../shared/clients/versions.ts';
import { wait, type Wait } from '../../../shared/engine/outcome.ts';
import { guardSettingsOf, LONGEST_SOAK_EXTENSION_MS } from '../../../shared/fleet/guard-settings.ts';
import { DAY, MINUTE } from '../../../shared/time/duration.ts';
import { list, sentence } from '../../../shared/words.ts';
import { missCheck, runCheck, type Report } from '../../../shared/workloads/health/check.ts';
import type { NodeHealth } from '../../../shared/workloads/health/nodes.ts';
import { readSnapshot, type Snapshot } from '../../../shared/workloads/health/snapshot.ts';
import type { TrialSetup } from '../../../shared/workloads/health/trial.ts';
import { describeEvidence, verdictOf } from '../../../shared/workloads/health/verdict.ts';
import { endAs, report } from './cluster-end.ts';
import { soakMsOf, type ClusterOutcome, type ClusterStep, type Soak } from './cluster-state.ts';
import { isOlder, poolsInScope } from './fleet.ts';
import { newSoak } from './soak-baseline.ts';
import { concludeSoak } from './soak-verdict.ts';

const SLOWEST_CHECK_MS = 5 * MINUTE;
/** A short soak has at least this many checks, unless they would be less than a minute apart. */
const LEAST_CHECKS = 12;
/** Longer than a weekend with a holiday on each side. */
const ASLEEP_PATIENCE_MS = 5 * DAY;
/** GKE replaces the nodes of an Autopilot cluster in its maintenance windows. */
const AUTOPILOT_PATIENCE_MS = 3 * DAY;

export async function soak(step: ClusterStep): Promise<ClusterOutcome> {
  const { state, run, now } = step;
  // A task that comes early must not count as another check.
  if (state.soak && now < state.soak.checkAt)
    return wait(run.reason, { id: 'soak', until: state.soak.checkAt });
  const sleeping = await awaitWakeUp(step);
  if (sleeping) return sleeping;
  try {
    state.soak ??= await newSoak(step);
    state.soak.lengthMs = soakMsOf(step);
    return await check(step, state.soak, await readSnapshot(step.kube, now));
  } catch (error) {
    if (!(error instanceof CallError)) throw error;
    return awaitReachableCluster(step, error);
  }
}

function checkEveryMs(step: ClusterStep): number {
  return Math.max(MINUTE, Math.min(SLOWEST_CHECK_MS, soakMsOf(step) / LEAST_CHECKS));
}

function checkAgain(step: ClusterStep, reason: string, afterMs = checkEveryMs(step)): Wait {
  const { state, now } = step;
  state.awakeMs += afterMs;
  if (state.soak) state.soak.checkAt = now + afterMs;
  return wait(reason, { id: 'soak', until: now + afterMs });
}

/** What runs on one pool often depends on what runs on another, so nothing is judged while any sleeps. */
async function awaitWakeUp(step: ClusterStep): Promise<ClusterOutcome | undefined> {
  const { state, policy, cluster, now } = step;
  const sleeping = await step.sleepingPools();
  if (sleeping.length > 0) {
    if (state.assignment.kind === 'recheck')
      return endAs(
        step,
        'inconclusive',
        'Something failed there after its soak, and it has gone to sleep since.',
      );
    state.lastAsleepAt = now;
    if (state.soak) await forgetSteadiness(step, state.soak);
    const reason = `The soak goes on once pool ${list(sleeping)} is awake.`;
    return wait(reason, { id: 'asleep', everyMs: SLOWEST_CHECK_MS, patienceMs: ASLEEP_PATIENCE_MS });
  }
  const until =
    (state.lastAsleepAt ?? 0) + SLOWEST_CHECK_MS + guardSettingsOf(policy, cluster).startupGraceMs;
  return now < until
    ? wait('Its workloads are starting after their sleep.', { id: 'starting', until })
    : undefined;
}

/** Every Pod starts afresh after a sleep, which is no lapse. */
async function forgetSteadiness(step: ClusterStep, soak: Soak): Promise<void> {
  missCheck(soak.trial);
  for (const [name, { ranWell, lapses, failedAtAgeMs }] of Object.entries(soak.trial.notes))
    soak.trial.notes[name] = { ranWell, lapses, failedAtAgeMs };
  await reportFailing(step, soak, []);
}

async function check(step: ClusterStep, soak: Soak, snapshot: Snapshot): Promise<ClusterOutcome> {
  const { state, cluster, now } = step;
  const { version } = state.assignment;
  const older = snapshot.nodes.filter((node) => isOlder(node.version, state.assignment));
  const hasNewNodes = snapshot.nodes.some((node) => node.version === version);
  if (older.length > 0 && !cluster.autopilot) {
    const pools = list([...new Set(older.map(({ pool, name }) => pool ?? name))]);
    return endAs(
      step,
      'inconclusive',
      `Pool ${pools} has nodes that are older than ${version}. It may have been rolled back.`,
    );
  }
  const isNewer = (node: NodeHealth) => compareVersions(node.version, version) > 0;
  if (!hasNewNodes && older.length === 0 && snapshot.nodes.some(isNewer))
    return endAs(step, 'ahead', `Somebody else has taken its nodes past ${version}.`);
  if (older.length === 0) soak.arrivedAt ??= now;

  const found = await runCheck(step, snapshot, soak.trial, setupOf(step, soak));
  const verdict = verdictOf(soak.trial, found, { isOverdue: isOverdue(step) });
  // Without an earlier baseline nothing is blamed on the version, so the workload gets the whole soak to recover.
  const mayRecover = verdict === 'regression' && soak.hasLateBaseline && !hasSoaked(step);
  if (verdict && !mayRecover) return concludeSoak(step, soak, { verdict, found, snapshot });
  await reportFailing(step, soak, found.lasting);
  if (soak.arrivedAt === undefined) return awaitAutopilotNodes(step, soak);
  const isSuspicious = [...found.others, ...found.workloads].some(({ finding }) => finding === 'regression');
  return checkAgain(step, `It is soaking on ${version}.`, isSuspicious ? MINUTE : undefined);
}

function setupOf(step: ClusterStep, { arrivedAt }: Soak): TrialSetup {
  const { policy, cluster, state } = step;
  const { version } = state.assignment;
  return {
    ...guardSettingsOf(policy, cluster),
    subject: 'nodes',
    pools: poolsInScope(cluster, state.assignment).map(({ name }) => name),
    isNew: (node) => node.version === version,
    isOld: (node) => compareVersions(node.version, version) < 0,
    changeEndedAt: arrivedAt,
    soakMs: soakMsOf(step),
    checkEveryMs: checkEveryMs(step),
    sleepingPools: [],
  };
}

function hasSoaked({ state }: ClusterStep): boolean {
  return state.soak?.trial.soakEndedAt !== undefined;
}

function isOverdue(step: ClusterStep): boolean {
  const { soak, awakeMs } = step.state;
  const soakMs = soakMsOf(step);
  const soakedMs = soak?.trial.soakedMs ?? 0;
  return soakedMs >= soakMs + LONGEST_SOAK_EXTENSION_MS || awakeMs >= 2 * soakMs + LONGEST_SOAK_EXTENSION_MS;
}

/** While something fails, the rollout upgrades nothing more. */
async function reportFailing(step: ClusterStep, soak: Soak, lasting: Report['lasting']): Promise<void> {
  const isFailing = lasting.length > 0;
  if (isFailing === soak.isFailing || step.state.assignment.kind === 'recheck') return;
  soak.isFailing = isFailing;
  step.note(isFailing ? describeEvidence(lasting) : 'Nothing is failing any more.');
  await report(step, 'soaking', describeEvidence(lasting), { isFailing });
}

function awaitAutopilotNodes({ state, run, now }: ClusterStep, soak: Soak): Wait {
  soak.checkAt = now + SLOWEST_CHECK_MS;
  return wait(`Waiting for GKE to take the nodes to ${state.assignment.version}.`, {
    id: 'nodes',
    until: soak.checkAt,
    deadline: run.createdAt + AUTOPILOT_PATIENCE_MS,
  });
}

function awaitReachableCluster(step: ClusterStep, error: CallError): ClusterOutcome {
  const cause = sentence(error.message);
  if (step.state.soak) missCheck(step.state.soak.trial);
  if (isOverdue(step))
    return endAs(step, 'inconclusive', `Too little of the soak could be watched. ${cause}`);
  return checkAgain(step, `No check could be made. ${cause}`);
}

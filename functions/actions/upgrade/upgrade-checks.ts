// What has to be so for an upgrade to be sent. It is checked with the plan, and again before every attempt.
import type { Pool } from '../../../shared/clients/gke-model.ts';
import { compareVersions, minorOf } from '../../../shared/clients/versions.ts';
import { holdersOf } from '../../../shared/engine/locks.ts';
import {
  refuse,
  replan,
  wait,
  type End,
  type Interruption,
  type Wait,
} from '../../../shared/engine/outcome.ts';
import { hasBegun } from '../../../shared/engine/run.ts';
import type { Planning } from '../../../shared/engine/step.ts';
import { holdObjection } from '../../../shared/fleet/holds.ts';
import type { Change } from '../../../shared/fleet/openings.ts';
import { awaitMove } from '../../../shared/fleet/pool-moves.ts';
import { awaitTurn } from '../../../shared/fleet/rollouts.ts';
import { cgroupObjection } from '../../../shared/fleet/version-rules.ts';
import { DAY, HOUR } from '../../../shared/time/duration.ts';
import { list } from '../../../shared/words.ts';
import { settingsOf } from './guard.ts';
import { latestUpgrade, type KnownUpgrade } from './history.ts';
import { queuedHold } from './hold-records.ts';
import type { UpgradeHint, UpgradeInput } from './input.ts';
import {
  awaitNodeReplacement,
  findPool,
  haltLock,
  isAsleep,
  kubeletVersions,
  poolNameOf,
  refuseMissingPool,
  rollbackLock,
} from './pool.ts';
import { readUpgrades } from './records.ts';
import type { Versions } from '../../../shared/fleet/upgrades.ts';

export interface UpgradeState extends Versions {
  /** GKE's name for the upgrade, once it has begun. */
  operation?: string | undefined;
  /** The ID of that operation's audit entry, until the entry has its outcome. */
  auditEntry?: string | undefined;
  /** When the run last found its pool asleep. */
  lastAsleepAt?: number | undefined;
  /** For a minor upgrade of the control plane in two steps: the step that the run is at. */
  step?: 'first' | 'second' | undefined;
  /** What GKE said when it would not make that upgrade in two steps. */
  twoStepRefusal?: string | undefined;
}

export type Check = Planning<UpgradeInput, UpgradeHint> & { state: UpgradeState };

export interface PoolVersions {
  oldest: string;
  newest: string;
  latest: KnownUpgrade | undefined;
}

export async function readPoolVersions(planning: Planning, pool: Pool): Promise<PoolVersions> {
  // The nodes are read last, so an upgrade that ends in between still shows in one of the two.
  const latest = await latestUpgrade(planning, pool.name);
  const kubelets = await kubeletVersions(planning);
  return { oldest: kubelets[0] ?? pool.version, newest: kubelets.at(-1) ?? pool.version, latest };
}

/** The running upgrade that takes the pool to this version or past it, if there is one. */
export function upgradeReaching({ latest }: PoolVersions, version: string): KnownUpgrade | undefined {
  if (!latest || latest.done) return undefined;
  return compareVersions(latest.to, version) >= 0 ? latest : undefined;
}

export async function upgradePreconditions(step: Check): Promise<Interruption[]> {
  const { run, state } = step;
  const pool = findPool(step);
  if (!pool) return [refuseMissingPool(step)];
  const versions = await readPoolVersions(step, pool);
  const running = upgradeReaching(versions, state.to);
  // It may be this run's own, if the answer was lost and GKE does not list the operation yet.
  if (run.pendingWrite && running?.to === state.to && !running.operation)
    return [wait(`Looking for the operation that upgrades pool ${pool.name}.`, { id: 'lost answer' })];
  if (running || versions.oldest !== state.from) return [replan()];

  const cgroup = cgroupObjection(pool, state.to);
  const unmet = [
    cgroup === undefined ? undefined : refuse('impossible', cgroup),
    await refuseUnofferedVersion(step),
    refuseVersionPastControlPlane(step),
    refuseVersionPastEmulation(step),
    refuseDowngradeOfNodes(step, versions),
    refuseUpgradeThatWasStopped(step, versions),
    await refuseHeldVersion(step),
    await refuseRolledBackVersion(step),
    await awaitQueuedHold(step),
    await awaitHalt(step),
    await awaitRollback(step),
    await awaitNodeReplacement(step),
    await awaitMove(step, pool.name),
    await awaitRolloutTurn(step, { kind: 'nodes', pool }),
    await awaitWakeUp(step),
  ];
  return unmet.filter((each) => each !== undefined);
}

async function refuseUnofferedVersion({ gke, cluster, state: { to } }: Check): Promise<End | undefined> {
  const { all, channel } = await gke.versions(cluster);
  if (all.includes(to)) return undefined;
  return refuse('impossible', `GKE does not offer ${to} here. It offers ${list(channel)}.`);
}

function refuseVersionPastControlPlane({ cluster, state: { to } }: Check): End | undefined {
  if (compareVersions(to, cluster.version) <= 0) return undefined;
  return refuse(
    'impossible',
    `The control plane runs ${cluster.version}, and nodes cannot be newer. It has to reach ${to} first.`,
  );
}

function refuseVersionPastEmulation({ cluster: { emulatedVersion }, state: { to } }: Check): End | undefined {
  if (!emulatedVersion || minorOf(to) <= minorOf(emulatedVersion)) return undefined;
  return refuse(
    'impossible',
    `The control plane still emulates ${emulatedVersion}, and nodes cannot be newer. Its upgrade has to be completed first.`,
  );
}

function refuseDowngradeOfNodes(step: Check, { newest }: PoolVersions): End | undefined {
  const { to } = step.state;
  if (compareVersions(newest, to) <= 0) return undefined;
  return refuse(
    'conflict',
    `Some nodes of pool ${poolNameOf(step)} run ${newest}, and ${to} would downgrade them. Finish that upgrade or roll it back first.`,
  );
}

/** Whoever asked for this run cannot have known of it, and sending the version again would resume that upgrade. */
function refuseUpgradeThatWasStopped({ run, state }: Check, { latest }: PoolVersions): End | undefined {
  if (latest?.to !== state.to || latest.startedAt <= run.createdAt) return undefined;
  if (!['CANCELED', 'FAILED'].includes(latest.state)) return undefined;
  return refuse(
    'outdated',
    `Another upgrade to ${state.to} was cancelled or failed while this one waited. Ask again to resume it.`,
  );
}

export async function refuseHeldVersion(step: Check): Promise<End | undefined> {
  const objection = await holdObjection(step, step.state.to);
  return objection === undefined ? undefined : refuse('held', objection);
}

async function refuseRolledBackVersion({
  records,
  cluster,
  run,
  triggerData,
  state: { to },
}: Check): Promise<End | undefined> {
  const { undone = [], lastUndoneAt = 0 } = await readUpgrades(records, cluster.id, run.target.pool);
  if (!undone.includes(to)) return undefined;
  if (run.cause.rule !== undefined && run.cause.by === undefined)
    return refuse('rolled-back', `${to} was rolled back here, so only a request brings it back.`);
  const askedAt = triggerData?.rollout?.askedAt ?? run.createdAt;
  const happenedMeanwhile = undone.at(-1) === to && lastUndoneAt > askedAt;
  if (!happenedMeanwhile) return undefined;
  return refuse(
    'rolled-back',
    `${to} was rolled back here while this run waited. Ask again to bring it back.`,
  );
}

export async function awaitQueuedHold({ records, cluster, state: { to } }: Check): Promise<Wait | undefined> {
  const id = await queuedHold(records, cluster.id, to);
  if (!id) return undefined;
  return wait(`Waiting for run ${id}, which is to keep ${to} away.`, { id: 'hold' });
}

/** An upgrade that is part of a rollout also keeps to the times of its wave, and to the cluster's exclusions. */
export async function awaitRolloutTurn(step: Check, change: Change): Promise<Interruption | undefined> {
  const terms = step.triggerData?.rollout;
  return terms ? awaitTurn(step, terms, change) : undefined;
}

/** A halt that is under way would cancel this run's upgrade too. */
async function awaitHalt({ records, run }: Check): Promise<Wait | undefined> {
  const [halt] = await holdersOf(records, haltLock(run.target));
  if (!halt) return undefined;
  return wait(`Waiting for run ${halt}, which is halting an upgrade.`, { id: 'halt', patienceMs: 4 * HOUR });
}

async function awaitRollback({ records, run }: Check): Promise<Wait | undefined> {
  const [rollback] = await holdersOf(records, rollbackLock(run.target));
  if (!rollback) return undefined;
  return wait(`Waiting for run ${rollback}, which is rolling the pool back.`, {
    id: 'rollback',
    patienceMs: 12 * HOUR,
  });
}

/** A guard can judge nothing on a sleeping pool, and needs a baseline from after its workloads have started. */
export async function awaitWakeUp(step: Check): Promise<Wait | undefined> {
  const { run, state, now } = step;
  // A run that has not begun is given up after a day, and a pool can sleep for a weekend. So it begins, and then waits.
  if (!hasBegun(run)) return undefined;
  const subject = run.target.pool ? `pool ${run.target.pool}` : 'every pool';
  if (await isAsleep(step))
    return wait(`Waiting for ${subject} to wake.`, { id: 'asleep', patienceMs: 4 * DAY });
  if (state.lastAsleepAt === undefined) return undefined;
  const until = state.lastAsleepAt + settingsOf(step).startupGrace;
  if (now >= until) return undefined;
  return wait(`Waiting for the workloads of ${subject} to start, after their sleep.`, {
    id: 'starting',
    until,
  });
}

// Creates the copy, and makes sure that it can take the Pods before any of them is disturbed.
import { sameAutoscaling } from '../../../shared/clients/autoscaling.ts';
import { isKind } from '../../../shared/clients/errors.ts';
import type { Pool } from '../../../shared/clients/gke-model.ts';
import { isReady } from '../../../shared/clients/kube-model.ts';
import { next, wait } from '../../../shared/engine/outcome.ts';
import { guardSettingsOf } from '../../../shared/fleet/guard-settings.ts';
import type { PoolMove } from '../../../shared/fleet/pool-moves.ts';
import { describeImpact } from '../../../shared/impact.ts';
import { formatDuration, MINUTE, SECOND } from '../../../shared/time/duration.ts';
import { count, sentence } from '../../../shared/words.ts';
import { nodesOfPool } from '../../../shared/workloads/drain/cordon.ts';
import { predictMove, readSurroundings } from './assess.ts';
import { isRefused } from './concerns.ts';
import { copyOf, describePool, statedValuesOf, withRaisedMinimum } from './copy.ts';
import { mayStillArrive, tracked, updateMove } from './records.ts';
import { giveUp, poolNamed, type Cause, type MoveOutcome, type MoveStep, type State } from './state.ts';
import { beginTrial, checkIfDue } from './trial.ts';

/** Beyond the time that Pods get to start, so that the trial can blame a DaemonSet first. */
const EXTRA_PATIENCE_MS = 5 * MINUTE;

function plannedCopy({ state }: MoveStep): NonNullable<State['copy']> {
  if (!state.copy) throw new Error('This run has no copy.');
  return state.copy;
}

export async function createPool(step: MoveStep, move: PoolMove, pool: Pool): Promise<MoveOutcome> {
  const { state, cluster, gke, input } = step;
  const { name, nodesPerZone, zones } = plannedCopy(step);
  const original = await describePool(gke, cluster, pool.name);
  if (!original) return wait(`GKE no longer lists pool ${pool.name}.`);
  const raised = withRaisedMinimum(pool.autoscaling, nodesPerZone, zones.length);
  const limits = sameAutoscaling(raised, pool.autoscaling) ? undefined : { own: pool.autoscaling, raised };
  const copy = copyOf(original, input, { name, nodesPerZone });
  if (limits) copy.autoscaling = { ...copy.autoscaling, ...raised };
  const exists = async () => poolNamed({ cluster: await gke.cluster(cluster) }, name) !== undefined;
  const notCreated = (error: string) =>
    giveUp(step, 'not-created', `GKE could not create pool ${name}. ${sentence(error)}`);

  try {
    const unfinished = await step.gkeWrite<MoveOutcome>(
      tracked(step, move, 'create', {
        kind: 'disruptive',
        description: `creating pool ${name}`,
        change: {
          what: `Pool ${name}`,
          before: null,
          after: { copyOf: pool.name, nodesPerZone, ...statedValuesOf(copy) },
        },
        check: () => (poolNamed(step, name) ? notCreated('Somebody else has taken its name') : undefined),
        async beforeSend() {
          state.trial ??= await beginTrial(step);
          await updateMove(step, move, { newPool: { name, limits } });
        },
        async onAnswered({ wasAccepted }) {
          // Whatever has that name from now on is somebody else's.
          const isRuledOut = !wasAccepted && !mayStillArrive(move, step.now).includes('create');
          if (isRuledOut) await updateMove(step, move, { newPool: undefined });
        },
        send: (client) => client.createPool(cluster, copy),
        matches: ({ type, pool: target }) => type === 'CREATE_NODE_POOL' && target === name,
        isApplied: async () => move.newPool !== undefined && (await exists()),
        onFailed: notCreated,
      }),
    );
    return unfinished ?? next('awaitNodes');
  } catch (error) {
    if (!isKind(error, 'quota', 'denied', 'terminal')) throw error;
    const hasEarlierAttemptArrived = move.newPool !== undefined && (await exists());
    return hasEarlierAttemptArrived ? wait(`GKE is creating pool ${name}.`) : notCreated(error.message);
  }
}

export async function awaitNodes(step: MoveStep, move: PoolMove): Promise<MoveOutcome> {
  const { state, policy, cluster, now } = step;
  const { name } = plannedCopy(step);
  const status = poolNamed(step, name)?.status;
  if (status === 'PROVISIONING') return wait(`GKE is creating pool ${name}.`, { id: 'creating' });
  if (status?.includes('ERROR')) return giveUp(step, 'not-created', `GKE reports pool ${name} as ${status}.`);
  state.createdAt ??= now;
  const verdict = await checkIfDue(step);
  if (verdict) return verdict;

  const obstacle = await findObstacle(step, move);
  if (!obstacle) return next('stopAutoscaling');
  const patienceMs = guardSettingsOf(policy, cluster).startupGraceMs + EXTRA_PATIENCE_MS;
  if (now - state.createdAt < patienceMs)
    return wait(obstacle.text, { id: 'nodes', until: now + 30 * SECOND });
  return giveUp(
    step,
    obstacle.cause,
    `After ${formatDuration(patienceMs)}, pool ${name} cannot take the Pods. ${obstacle.text}`,
  );
}

/** The plan had to estimate the new nodes. A label that somebody added by hand, for one, is not on the real ones. */
async function findObstacle(
  step: MoveStep,
  move: PoolMove,
): Promise<{ cause: Cause; text: string } | undefined> {
  const { name, nodesPerZone, zones } = plannedCopy(step);
  const ready = (await nodesOfPool(step.kube, name)).filter(isReady).length;
  const wanted = nodesPerZone * zones.length;
  // The autoscaler may already be removing nodes beyond its maximum.
  const enough = Math.min(wanted, totalMaximum(poolNamed(step, name)));
  if (ready < enough)
    return { cause: 'no-nodes', text: `It has ${ready} of ${count(wanted, 'Ready node')}.` };
  if (step.state.doubts) return { cause: 'not-healthy', text: step.state.doubts };

  const concerns = predictMove(await readSurroundings(step.kube, move.pool), { removesNodes: true });
  // A Job that has started since the plan is left to finish.
  const open = concerns.filter(
    (concern) => isRefused(concern, step.run.action, step.input) && concern.kind !== 'running-job',
  );
  return open.length > 0 ? { cause: 'would-harm', text: open.map(describeImpact).join(' ') } : undefined;
}

function totalMaximum(pool: Pool | undefined): number {
  if (!pool?.autoscaling.enabled) return Infinity;
  return pool.autoscaling.totalMaxNodeCount ?? (pool.autoscaling.maxNodeCount ?? 0) * pool.zones.length;
}

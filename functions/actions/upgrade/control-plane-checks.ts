// What has to be so for an upgrade of a control plane to be sent. It is checked with the plan, and again before every attempt.
import { minorOf } from '../../../shared/clients/versions.ts';
import { refuse, replan, wait, type Interruption } from '../../../shared/engine/outcome.ts';
import { controlPlaneObjections } from '../../../shared/fleet/version-rules.ts';
import { HOUR } from '../../../shared/time/duration.ts';
import { list } from '../../../shared/words.ts';
import { readNodes } from '../../../shared/workloads/health/nodes.ts';
import { isUpgradeOf } from './history.ts';
import { checkRemovedApis } from './removed-apis.ts';
import {
  awaitQueuedHold,
  awaitRolloutTurn,
  awaitWakeUp,
  refuseHeldVersion,
  type Check,
} from './upgrade-checks.ts';

export async function controlPlanePreconditions(step: Check): Promise<Interruption[]> {
  const { gke, cluster, state, input, triggerData } = step;
  const running = (await gke.operations(cluster)).filter(isUpgradeOf(undefined)).find(({ done }) => !done);
  if (running) {
    const reason = `Waiting for GKE to finish changing the control plane (${running.name}).`;
    return [wait(reason, { id: 'busy', patienceMs: 4 * HOUR })];
  }
  const isBetweenSteps = cluster.version === state.to && cluster.emulatedVersion !== undefined;
  const isBeforeFirstStep = state.step !== 'second' && cluster.version === state.from;
  if (!isBeforeFirstStep && !isBetweenSteps) return [replan()];

  const isMinor = state.step !== undefined || minorOf(state.to) > minorOf(state.from);
  const waits = [
    await awaitQueuedHold(step),
    await awaitRolloutTurn(step, { kind: isMinor ? 'minor' : 'patch' }),
    await awaitWakeUp(step),
  ].filter((each) => each !== undefined);

  const objections = isBetweenSteps ? [] : await versionObjections(step);
  const refusals = objections.map((objection) => refuse('impossible', objection));
  // The metrics are large, so a rollout that waits for days does not read them at every look.
  const isWaitingForTurn = triggerData?.rollout !== undefined && waits.length > 0;
  if (isMinor && !input.ignoreRemovedApis && !isWaitingForTurn) {
    const { objection } = await checkRemovedApis(step, state.to);
    if (objection) refusals.push(refuse('harm', objection));
  }
  const held = await refuseHeldVersion(step);
  return [...refusals, ...(held ? [held] : []), ...waits];
}

async function versionObjections({ gke, kube, cluster, state: { from, to } }: Check): Promise<string[]> {
  // A pool shows the version that it was last given, and its nodes may be older.
  const nodes = minorOf(to) > minorOf(from) ? await readNodes(kube) : [];
  const kubelets = nodes.map(({ name, pool, version }) => ({ name: pool ?? name, version }));
  const objections = controlPlaneObjections(cluster, to, [...cluster.pools, ...kubelets]);
  const { all, channel } = await gke.controlPlaneVersions(cluster);
  if (!all.includes(to)) objections.push(`GKE does not offer ${to} here. It offers ${list(channel)}.`);
  return objections;
}

// Carries out what users and GKE do in a history.
import type { RunSummary } from '../cli/simulation.ts';
import { addNamespace, applyWorkload, NEW_VERSION } from '../sandbox/fleet.ts';
import { setMaintenancePolicy } from '../sandbox/gke/maintenance.ts';
import { addNode, deleteNodes, poolNodes, setCordon, versionOf, zoneOf } from '../sandbox/gke/nodes.ts';
import { beginOperation, conflicting, refuseIfBusy } from '../sandbox/gke/operations.ts';
import { setAutoscaling, setSize } from '../sandbox/gke/resize.ts';
import { startRotation } from '../sandbox/gke/rotation.ts';
import { upgradeMaster, upgradePool } from '../sandbox/gke/upgrade.ts';
import { table, touch } from '../sandbox/kube/objects.ts';
import { setTimer, type SimCluster, type World } from '../sandbox/world.ts';
import { Status } from '../sandbox/gke/errors.ts';
import { liveRuns } from '../shared/engine/runs.ts';
import { Transaction } from '../shared/store/transaction.ts';
import { DAY, MINUTE, SECOND } from '../shared/time/duration.ts';
import { handOver, post } from './api.ts';
import { changeSetting } from './change-setting.ts';
import type { Environment } from './environment.ts';
import { NO_GROWTH_LABEL } from './fleet-feature/spare-pool.ts';
import {
  BAD_IMAGE,
  FAULTS_END,
  timeOfDay,
  type ApiCall,
  type ClusterChange,
  type ExternalEvent,
} from './history.ts';
import { Invocation } from './invocation.ts';
import { SWITCHED_ON } from './trace.ts';

const NOT_APPLICABLE = Symbol('not applicable');

/** An event that fails is tried again every minute until the faults end. A cancellation is tried only once. */
export async function performEvent(environment: Environment, event: ExternalEvent): Promise<void> {
  const isDone = await tryEvent(environment, event);
  const retryAt = environment.now + MINUTE;
  if (!isDone && retryAt < FAULTS_END) environment.schedule(retryAt, () => performEvent(environment, event));
}

/** Returns false if the event should be tried again. */
async function tryEvent(environment: Environment, event: ExternalEvent): Promise<boolean> {
  switch (event.kind) {
    case 'request':
      if (event.by === 'pubsub') return publishCommand(environment, event);
      return callApi(environment, event, 'runs', { ...event.body, cluster: event.cluster });
    case 'pause':
    case 'resume':
      return callApi(environment, event, event.kind);
    case 'cancel': {
      const live = await liveRuns(new Transaction(environment.reliableStore));
      const candidates = live.filter(({ action }) => event.only === undefined || action === event.only);
      const run = candidates[event.choice % candidates.length];
      if (run) await callApi(environment, event, `runs/${run.id}/cancel`);
      return true;
    }
    default:
      return tryChange(environment, event);
  }
}

function recordEvent(environment: Environment, event: ExternalEvent, result: string | undefined): void {
  environment.entries.push({ kind: 'event', at: environment.now, event, result });
}

function keyOf({ history }: Environment, event: ExternalEvent): string {
  return `event-${history.externalEvents.indexOf(event)}`;
}

function callApi(environment: Environment, event: ExternalEvent & ApiCall, path: string, body = {}) {
  const { entries, now: sentAt } = environment;
  const headers = { 'idempotency-key': keyOf(environment, event) };
  return new Invocation(environment, `POST ${path}`).run(async (context) => {
    const reply = await post(context, event.by ?? 'admin', path, body, headers);
    if (reply.status < 300) recordEvent(environment, event, (reply.body as { id?: string }).id);
    if (reply.status === 403) entries.push({ kind: 'denial', at: environment.now, sentAt, event });
    return reply.status < 500;
  });
}

function publishCommand(environment: Environment, event: ExternalEvent & { kind: 'request' }) {
  const data = btoa(JSON.stringify({ ...event.body, cluster: event.cluster }));
  const message = { data, messageId: keyOf(environment, event) };
  return new Invocation(environment, `command ${message.messageId}`).run(async (context) => {
    const reply = await handOver(context, 'commands', event.at, { message });
    const [run] = (reply.body as { runs?: string[] }).runs ?? [];
    if (run) recordEvent(environment, event, run);
    return reply.status < 300;
  });
}

function tryChange(environment: Environment, event: ExternalEvent & ClusterChange): boolean {
  try {
    const result = changeCluster(environment, event);
    if (result !== NOT_APPLICABLE) recordEvent(environment, event, result);
    return true;
  } catch (error) {
    const wasRefusedByGke = error instanceof Status;
    if (wasRefusedByGke) return false;
    throw error;
  }
}

/** Returns the name of the operation, node or exclusion, if there is one. */
function changeCluster(
  environment: Environment,
  event: ExternalEvent & ClusterChange,
): string | undefined | typeof NOT_APPLICABLE {
  const { sandbox } = environment;
  const { world } = sandbox;
  const cluster = sandbox.cluster(event.cluster);
  environment.connections.forget(cluster);
  const pool = cluster.pools.find(({ name }) => name === ('pool' in event ? event.pool : 'apps'));
  if (!pool) return NOT_APPLICABLE;
  const namespace = 'namespace' in event ? table(cluster, 'namespaces')[event.namespace] : undefined;
  switch (event.kind) {
    case 'upgrade pool':
      if (pool.history.length > 0) return NOT_APPLICABLE;
      return upgradePool(world, cluster, pool, NEW_VERSION, 'AUTOMATIC').name;
    case 'upgrade control plane':
      return upgradeMaster(world, cluster, cluster.version, 'AUTOMATIC').name;
    case 'auto-upgrade':
      cluster.autoUpgradeTo = NEW_VERSION;
      setTimer(world, 'chores', cluster.id, 0);
      environment.schedule(FAULTS_END, () => delete cluster.autoUpgradeTo);
      return undefined;
    case 'repair pool':
      refuseIfBusy(world, cluster, pool);
      return beginOperation(world, cluster, pool, 'AUTO_REPAIR_NODES', { kind: 'other' }, 8 * MINUTE).name;
    case 'start rotation':
      if (cluster.rotation) return NOT_APPLICABLE;
      return startRotation(world, cluster, true).name;
    case 'set size':
      return setSize(world, cluster, pool, event.to).name;
    case 'set maximum': {
      // In a peak only the one field is changed. In a sleep the block is applied whole, as Terraform would.
      const block = { enabled: true, minNodeCount: 1, ...pool.autoscaling, maxNodeCount: event.to };
      setAutoscaling(world, cluster, pool, block);
      return pool.autoscaling.enabled ? undefined : SWITCHED_ON;
    }
    case 'add exclusion':
      return addExclusion(world, cluster, `theirs-${event.at}`);
    case 'move window': {
      const policy = structuredClone(cluster.maintenancePolicy);
      policy.window = { ...policy.window, dailyMaintenanceWindow: { startTime: timeOfDay(event.opensAt) } };
      return setMaintenancePolicy(world, cluster, policy).name;
    }
    case 'change setting':
      return changeSetting(world, cluster, event.setting);
    case 'forbid growth':
      cluster.labels[NO_GROWTH_LABEL] = 'true';
      return undefined;
    case 'cordon': {
      const node = poolNodes(cluster, pool).find(({ spec }) => !spec?.unschedulable);
      if (!node) return NOT_APPLICABLE;
      setCordon(world, node, true);
      return node.metadata.name;
    }
    case 'stock-out':
      cluster.newPoolTrouble = { growth: 'stockout' };
      return undefined;
    case 'recreate node': {
      const [node] = poolNodes(cluster, pool);
      if (!node || conflicting(world, cluster, pool)) return NOT_APPLICABLE;
      deleteNodes(world, cluster, [node]);
      return addNode(world, cluster, pool, zoneOf(node), 0).metadata.name;
    }
    case 'start Pod':
      applyWorkload(world, cluster, { name: 'shop/debug', kind: 'Pod' });
      return undefined;
    case 'bad deploy':
      applyWorkload(world, cluster, {
        name: 'shop/cart',
        pool: pool.name,
        image: BAD_IMAGE,
        failsOn: 'everywhere',
      });
      return undefined;
    case 'protect':
      if (!namespace || namespace.metadata.deletionTimestamp) return NOT_APPLICABLE;
      namespace.metadata.annotations = { ...namespace.metadata.annotations, 'steward/protect': 'true' };
      touch(world, namespace);
      return undefined;
    case 'recreate namespace':
      // It is made from a copy, so it has any warning that the old one had.
      addNamespace(world, cluster, { name: event.namespace, annotations: namespace?.metadata.annotations });
      return undefined;
  }
}

/** A rollout waits for GKE to upgrade the nodes of Autopilot, which can take days. Once the faults are over, GKE hurries. */
export function upgradeAutopilotNodes({ sandbox, connections, now }: Environment, run: RunSummary): void {
  if (run.action !== 'rollout-cluster' || now < FAULTS_END) return;
  const cluster = sandbox.cluster(run.cluster!);
  const pool = sandbox.pool(cluster.id, 'apps');
  const isDue = cluster.autopilot && cluster.version === NEW_VERSION && !cluster.emulation;
  const isBehind = poolNodes(cluster, pool).some((node) => versionOf(node) !== NEW_VERSION);
  if (!isDue || !isBehind || conflicting(sandbox.world, cluster)) return;
  connections.forget(cluster);
  upgradePool(sandbox.world, cluster, pool, NEW_VERSION, 'AUTOMATIC');
}

function addExclusion(world: World, cluster: SimCluster, name: string): string {
  const inDays = (days: number) => ({ seconds: Math.floor((world.now + days * DAY) / SECOND) });
  const policy = structuredClone(cluster.maintenancePolicy);
  policy.window ??= {};
  policy.window.maintenanceExclusions ??= {};
  policy.window.maintenanceExclusions[name] = { startTime: inDays(9), endTime: inDays(10) };
  setMaintenancePolicy(world, cluster, policy);
  return name;
}

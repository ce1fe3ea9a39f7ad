import { afterEach } from '@jest/globals';
import { Simulation, summarize } from '../../cli/simulation.ts';
import { connectionsOf } from '../../functions/assemble.ts';
import { answer } from '../../functions/triggers/http.ts';
import * as triggers from '../../functions/triggers/index.ts';
import { poolNodes, versionOf } from '../../sandbox/gke/nodes.ts';
import { Sandbox } from '../../sandbox/sandbox.ts';
import { connectGoogle } from '../../shared/clients/google.ts';
import { isReady } from '../../shared/clients/kube-model.ts';
import { withCommands } from '../../shared/commands.ts';
import { messages } from '../../shared/notify/messages.ts';
import { isFinal } from '../../shared/engine/run.ts';
import { runs } from '../../shared/engine/runs.ts';
import { Transaction } from '../../shared/store/transaction.ts';
import { HOUR, MINUTE } from '../../shared/time/duration.ts';
import { reusingIssuer } from './certificates.ts';
import { checkReply } from './openapi.ts';

export const DEV = 'acme-dev/europe-west1/dev-eu';
export const PROD = 'acme-prod/us-east1-b/shop-us';
export const at = (time) => Date.parse(time);

/** A regional cluster with room on `system` for whatever runs on `apps`. */
export function devCluster({ apps = {}, ...more } = {}) {
  const pools = [
    { name: 'system', nodes: 1 },
    { name: 'apps', nodes: 2, ...apps },
  ];
  return { id: DEV, labels: { env: 'dev' }, pools, ...more };
}

export function prodCluster(more = {}) {
  return { id: PROD, labels: { env: 'prod' }, pools: [{ name: 'web', nodes: 3 }], ...more };
}

export function policyText(more = {}) {
  const groups = { dev: { labels: { env: 'dev' } }, prod: { labels: { env: 'prod' } } };
  return JSON.stringify({
    version: 1,
    mode: 'enforce',
    projects: ['acme-dev', 'acme-prod'],
    groups,
    ...more,
  });
}

const cleanups = [];
afterEach(async () => {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
});
export const onCleanup = (cleanup) => cleanups.push(cleanup);

/** A server or client that is closed when the test ends. */
export function closing(thing) {
  onCleanup(() => thing.close());
  return thing;
}

/** The sandbox's servers, and the real clients pointed at them. */
export async function overTheWire(sandbox) {
  // Most test files never get here, and need not load gRPC.
  const { serveSandbox } = await import('../../sandbox/servers.ts');
  const servers = await serveSandbox(sandbox);
  const google = connectGoogle(servers.settings);
  onCleanup(async () => {
    await google.close();
    servers.close();
  });
  return { ...connectionsOf(google), settings: servers.settings };
}

class World extends Simulation {
  logs = [];
  /** Every call that could change a cluster, as `[call, request]`. */
  writes = [];

  setPolicy(more) {
    this.policy = policyText(more);
  }

  async call(name, method, path, body, headers = {}) {
    const bytes = Buffer.from(typeof body === 'string' ? body : (JSON.stringify(body) ?? ''));
    const request = { method, url: new URL(path, 'http://steward'), headers, body: bytes };
    const reply = JSON.parse(JSON.stringify(await answer(this.context, triggers[name], request)));
    if (name === 'ops') checkReply(method, request.url.pathname, reply);
    return reply;
  }

  post = (path, body, headers) => this.call('ops', 'POST', path, body, headers);
  get = (path) => this.call('ops', 'GET', path);

  /** Asks for a run, on the dev cluster unless told otherwise, and returns its ID. */
  async start(request) {
    const { status, body } = await this.post('/v1/runs', { cluster: DEV, ...request });
    if (status !== 202) throw new Error(`${status}: ${body.detail}`);
    return body.id;
  }

  async run(id) {
    const run = await new Transaction(this.context.store).get(runs, id);
    return run && summarize(run);
  }

  async runWhile(condition, limitMs = 6 * HOUR, stepMs = MINUTE / 2) {
    const limit = this.now + limitMs;
    await this.runFor(0);
    while ((await condition()) && this.now < limit) await this.runFor(stepMs);
  }

  /** Runs the clock until a run is final or the limit has passed. */
  async finish(id, limitMs) {
    let openVersion;
    const isOpen = async () => {
      // Parsing a long run is slow, and most steps of the clock leave it as it was.
      const { version } = await this.context.store.get(runs.collection, id);
      if (version !== openVersion && isFinal(await this.run(id))) return false;
      openVersion = version;
      return true;
    };
    await this.runWhile(isOpen, limitMs);
    return this.run(id);
  }

  async ask(request, limitMs) {
    return this.finish(await this.start(request), limitMs);
  }

  async runsOf(action) {
    return (await this.runs()).filter((run) => run.action === action);
  }

  /** The stored messages, oldest first, each with its `urgency`, `run`, `alert` and `commands`. */
  async messages() {
    const found = await new Transaction(this.context.store).scan(messages, {
      by: 'createdAt',
      limit: 10_000,
    });
    return [...found.values()].reverse();
  }

  /** Their texts, commands included. */
  async told() {
    return (await this.messages()).map(({ text, commands }) => withCommands(text, commands));
  }

  pool = (name = 'apps', cluster = DEV) => this.sandbox.pool(cluster, name);
  nodes = (name = 'apps', cluster = DEV) =>
    poolNodes(this.sandbox.cluster(cluster), this.pool(name, cluster));
  /** The Ready nodes in each zone. */
  sizes = (name = 'apps', cluster = DEV) =>
    this.pool(name, cluster).zones.map(
      (zone) =>
        poolNodes(this.sandbox.cluster(cluster), this.pool(name, cluster), zone).filter(isReady).length,
    );
  versions = (name, cluster) => [...new Set(this.nodes(name, cluster).map(versionOf))].sort();
  sent = (call) => this.writes.filter(([name]) => name.match(call));
}

/** Steward and a fleet on Monday 2027-01-04 at 08:00 UTC. With `wire`, through the real clients. */
export async function simulate({
  clusters = [devCluster(), prodCluster()],
  policy,
  wire,
  parts,
  ...fleet
} = {}) {
  const sandbox = await Sandbox.create({ clusters, ...fleet }, reusingIssuer());
  sandbox.world.projects['acme-dev'] ??= '100000000001';
  sandbox.world.projects['acme-prod'] ??= '100000000002';
  const log = (severity, message, fields) => {
    world.logs.push({ severity, message, ...fields });
  };
  const world = new World(sandbox, policyText(policy), {
    log,
    ...(wire && { connections: await overTheWire(sandbox) }),
    ...parts?.(sandbox),
  });
  sandbox.onCall = (call, request) => {
    if (!/^(get|list|fetch|compute|GET)/.test(call)) world.writes.push([call, request]);
  };
  // A bug that the runner caught and retried must still fail the test.
  onCleanup(() => {
    const bug = world.logs.find(({ severity, error }) => severity === 'ERROR' && error);
    if (bug) throw bug.error;
  });
  return world;
}

/** For `toMatchObject`: a run that was refused for these reasons, and no other. */
export const refusedAs = (...reasonCodes) => ({ status: 'refused', reasonCodes });

export function pushOf(message) {
  return { message: { messageId: '1', ...message }, subscription: 'projects/p/subscriptions/s' };
}

export function commandOf(command, more = {}) {
  return pushOf({ data: Buffer.from(JSON.stringify(command)).toString('base64'), ...more });
}

export function notificationOf(type, payload, { project = 'acme-dev', cluster = DEV, sandbox } = {}) {
  const [, cluster_location, cluster_name] = cluster.split('/');
  const attributes = {
    project_id: sandbox?.world.projects[project] ?? project,
    cluster_location,
    cluster_name,
    type_url: `type.googleapis.com/google.container.v1beta1.${type}`,
    payload: JSON.stringify(payload),
  };
  return { data: btoa('A sentence for people.'), attributes };
}

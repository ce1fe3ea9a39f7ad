import { answer } from '../../functions/triggers/http.ts';
import { ops } from '../../functions/triggers/index.ts';
import { MONDAY, NEW_VERSION, OLD_VERSION } from '../../sandbox/fleet.ts';
import { poolNodes, versionOf } from '../../sandbox/gke/nodes.ts';
import { deletePool } from '../../sandbox/gke/pools.ts';
import { startRotation } from '../../sandbox/gke/rotation.ts';
import { upgradePool } from '../../sandbox/gke/upgrade.ts';
import { insert, table } from '../../sandbox/kube/objects.ts';
import { Sandbox } from '../../sandbox/sandbox.ts';
import { DAY, HOUR, MINUTE } from '../../shared/time/duration.ts';

export const ID = 'acme-dev/europe-west1-b/dev';
export const AUTOSCALING = { enabled: true, minNodeCount: 2, maxNodeCount: 5 };
const NEXT_MINOR = '1.34.1-gke.2037000';
export const BREAKS_ON_UPGRADE = {
  workloads: [{ name: 'shop/cart', replicas: 4, failsOn: NEW_VERSION }],
  pools: [{ name: 'apps', nodes: 3 }],
};
const CART = { name: 'shop/cart', replicas: 2 };
export const rule = { id: 'rule', group: 'dev' };

/** A world that has two versions of steward says which of them answers. */
export async function call(world, path, body, headers = {}) {
  const request = {
    method: body ? 'POST' : 'GET',
    url: new URL(path, 'http://steward'),
    headers,
    body: Buffer.from(JSON.stringify(body) ?? ''),
  };
  const reply = await (world.answer?.(request) ?? answer(world.context, ops, request));
  if (reply.status >= 300) throw new Error(`${path}: ${reply.body.detail}`);
  return reply.body;
}

export const ask = (request) => (world) => call(world, '/v1/runs', { cluster: ID, ...request });
export const clusterOf = ({ sandbox }) => sandbox.cluster(ID);
export const nodesOf = ({ sandbox }) => poolNodes(sandbox.cluster(ID), sandbox.pool(ID, 'apps'));
export const exclusionsOf = (world) =>
  Object.keys(clusterOf(world).maintenancePolicy.window?.maintenanceExclusions ?? {});
const rotated = {
  look: (world) => [clusterOf(world).rotationsStarted, clusterOf(world).fronts.length],
  expected: [1, 1],
};

/** Between them, they pass through every step. `script` is by minute, and `look` reads the cluster at the end. `endings` has the actions that do not succeed. */
export const SCENES = {
  night: {
    cluster: { pools: [{ name: 'apps', nodes: 2, autoscaling: AUTOSCALING }] },
    policy: {
      resize: [{ ...rule, pools: ['apps'], downtime: 'Mon 08:05-08:25 UTC', sleepSize: { nodesPerZone: 1 } }],
    },
    script: { 35: ask({ action: 'uncordon', pool: 'apps' }) },
    lastsMs: 40 * MINUTE,
    look: (world) => [
      nodesOf(world).map(({ spec }) => !spec.unschedulable),
      clusterOf(world).pools[0].autoscaling,
    ],
    expected: [[true, true], AUTOSCALING],
  },
  repair: {
    cluster: { pools: [{ name: 'apps', nodes: 1 }], config: { legacyAbac: { enabled: true } } },
    policy: {
      settings: [{ ...rule, onDrift: 'repair', cluster: { labels: { team: 'shop' }, legacyAbac: false } }],
    },
    script: {},
    lastsMs: 20 * MINUTE,
    look: (world) => [clusterOf(world).labels.team, clusterOf(world).config.legacyAbac],
    expected: ['shop', {}],
  },
  replacement: {
    cluster: {
      pools: [{ name: 'apps', nodes: 2, autoscaling: { ...AUTOSCALING, minNodeCount: 1 } }],
      workloads: [CART],
    },
    policy: { replacements: [rule] },
    script: { 1: ask({ action: 'replace', pool: 'apps', spot: true, soak: '1m' }) },
    lastsMs: 15 * MINUTE,
    look: (world) =>
      clusterOf(world).pools.map(({ name, spot, autoscaling }) => [name, spot, autoscaling.minNodeCount]),
    expected: [['apps-2', true, 1]],
  },
  'bad-replacement': {
    cluster: {
      pools: [{ name: 'apps', nodes: 2, autoscaling: AUTOSCALING }],
      workloads: [{ ...CART, failsOn: 'cloud.google.com/gke-spot=true' }],
    },
    policy: { replacements: [rule] },
    script: { 1: ask({ action: 'replace', pool: 'apps', spot: true }) },
    lastsMs: 20 * MINUTE,
    look: (world) => [
      clusterOf(world).pools.map(({ autoscaling }) => autoscaling),
      nodesOf(world).map(({ spec }) => !spec.unschedulable),
    ],
    expected: [[AUTOSCALING], [true, true]],
    endings: { replace: 'failed' },
  },
  'overtaken-replacement': {
    cluster: { pools: [{ name: 'apps', nodes: 1 }], workloads: [CART] },
    policy: { replacements: [rule] },
    script: {
      1: ask({ action: 'replace', pool: 'apps' }),
      8: (world) => deletePool(world.sandbox.world, clusterOf(world), clusterOf(world).pools[0]),
    },
    lastsMs: 15 * MINUTE,
    look: (world) => clusterOf(world).pools.map(({ name }) => name),
    expected: ['apps-2'],
    endings: { replace: 'failed' },
  },
  retirement: {
    cluster: { pools: ['apps', 'other'].map((name) => ({ name, nodes: 1 })), workloads: [CART] },
    policy: { replacements: [rule] },
    script: {
      1: ask({ action: 'drain', pool: 'apps' }),
      5: ask({ action: 'retire', pool: 'apps', soak: '1m' }),
    },
    lastsMs: 15 * MINUTE,
    look: (world) => clusterOf(world).pools.map(({ name }) => name),
    expected: ['other'],
  },
  'bad-upgrade': {
    cluster: BREAKS_ON_UPGRADE,
    policy: { upgrades: [{ ...rule, onRegression: 'rollback', hold: { groups: ['dev'], for: '30m' } }] },
    script: { 6: ask({ action: 'upgrade', pool: 'apps', version: NEW_VERSION }) },
    lastsMs: HOUR,
    look: (world) => [
      nodesOf(world).map(versionOf),
      clusterOf(world).maintenancePolicy.window.maintenanceExclusions,
    ],
    expected: [[OLD_VERSION, OLD_VERSION, OLD_VERSION], {}],
    endings: { upgrade: 'failed' },
  },
  halt: {
    cluster: { pools: [{ name: 'apps', nodes: 3 }] },
    script: {
      1: (world) =>
        upgradePool(
          world.sandbox.world,
          clusterOf(world),
          clusterOf(world).pools[0],
          NEW_VERSION,
          'AUTOMATIC',
        ),
      2: ask({ action: 'halt', pool: 'apps' }),
    },
    lastsMs: 30 * MINUTE,
    look: (world) => nodesOf(world).map(versionOf).sort(),
    expected: [OLD_VERSION, OLD_VERSION, NEW_VERSION],
  },
  rollout: {
    cluster: { version: OLD_VERSION, workloads: [{ name: 'shop/cart' }] },
    versions: [NEXT_MINOR, OLD_VERSION],
    policy: {
      groups: { dev: {}, first: { names: ['none'] } },
      upgrades: [{ ...rule, soak: '2m' }],
      rollouts: [{ id: 'fleet', waves: [{ group: 'first' }, { group: 'dev', soak: '2m' }] }],
    },
    script: {
      1: (world) => call(world, '/v1/runs', { action: 'rollout', rule: 'fleet', version: NEXT_MINOR }),
      5: (world) =>
        call(world, '/v1/runs', { action: 'skip', rule: 'fleet', target: 'first', reason: 'It is empty' }),
    },
    lastsMs: 1.5 * HOUR,
    look: (world) => [
      clusterOf(world).version,
      clusterOf(world).emulation,
      ...nodesOf(world).map(versionOf),
      exclusionsOf(world),
    ],
    expected: [NEXT_MINOR, undefined, NEXT_MINOR, []],
  },
  'bad-rollout': {
    cluster: BREAKS_ON_UPGRADE,
    policy: {
      rollouts: [{ id: 'fleet', holdFor: '30m', waves: [{ group: 'dev' }] }],
      limits: { freezes: [{ during: '2027-01-04T09:00Z - 2027-01-04T09:05Z', holdUpgrades: true }] },
    },
    script: { 6: (world) => call(world, '/v1/runs', { action: 'rollout', rule: 'fleet' }) },
    lastsMs: 1.25 * HOUR,
    look: (world) => [nodesOf(world).map(versionOf), exclusionsOf(world)],
    expected: [[OLD_VERSION, OLD_VERSION, OLD_VERSION], []],
    endings: { rollout: 'failed', 'rollout-cluster': 'failed', upgrade: 'failed' },
  },
  'cancelled-rollout': {
    cluster: BREAKS_ON_UPGRADE,
    policy: { rollouts: [{ id: 'fleet', holdFor: '20m', waves: [{ group: 'dev' }] }] },
    script: {
      6: (world) => call(world, '/v1/runs', { action: 'rollout', rule: 'fleet' }),
      8: async (world) =>
        call(
          world,
          `/v1/runs/${(await world.runs()).find(({ action }) => action === 'rollout').id}/cancel`,
          {},
        ),
    },
    lastsMs: HOUR,
    look: (world) => [nodesOf(world).map(versionOf), exclusionsOf(world)],
    expected: [[OLD_VERSION, OLD_VERSION, OLD_VERSION], []],
    endings: { rollout: 'cancelled', 'rollout-cluster': 'cancelled', upgrade: 'cancelled' },
  },
  rotation: {
    policy: { rotation: [{ ...rule, recreateNodes: true }] },
    script: { 1: ask({ action: 'rotate', kind: 'credentials' }) },
    lastsMs: 1.5 * HOUR,
    ...rotated,
  },
  'adopted-rotation': {
    switches: { bundleHoldsBoth: false },
    policy: { rotation: [{ ...rule, recreateNodes: true }] },
    script: { 2: (world) => startRotation(world.sandbox.world, clusterOf(world), true) },
    lastsMs: 1.5 * HOUR,
    ...rotated,
  },
  'self-service': {
    cluster: { pools: [{ name: 'apps', nodes: 1 }], namespaces: [{ name: 'pr-1', ageMs: 9 * DAY }] },
    policy: {
      resize: [{ ...rule, downtime: 'Mon 08:00-12:00 UTC' }],
      cleanup: [{ id: 'previews', group: 'dev', namespaces: ['pr-*'], ttl: '3d', warnFor: '5m' }],
    },
    script: {
      1: ask({ action: 'keep', namespace: 'pr-1', for: '1d' }),
      10: ask({ action: 'wake', for: '2h' }),
    },
    lastsMs: 25 * MINUTE,
    look: (world) => [nodesOf(world).length, 'pr-1' in table(clusterOf(world), 'namespaces')],
    expected: [1, true],
  },
  cleanup: {
    cluster: { namespaces: [{ name: 'pr-1', ageMs: 9 * DAY }, { name: 'pr-2' }] },
    policy: { cleanup: [{ ...rule, namespaces: ['pr-*'], ttl: '3d', warnFor: '5m' }] },
    script: {
      1: (world) =>
        insert(world.sandbox.world, clusterOf(world), 'configmaps', {
          metadata: { namespace: 'pr-1', name: 'settings', finalizers: ['example.com/never-done'] },
          data: { colour: 'green' },
        }),
      45: ask({ action: 'cleanup', stripFinalizers: 'pr-1' }),
    },
    lastsMs: HOUR,
    look: (world) => Object.keys(table(clusterOf(world), 'namespaces')).filter((name) => /^pr-/.test(name)),
    expected: ['pr-2'],
  },
};

export function sandboxOf({ cluster, switches, versions }, issue) {
  const clusters = [{ id: ID, pools: [{ name: 'apps', nodes: 1 }], ...cluster }];
  return Sandbox.create({ clusters, switches, versions }, issue);
}

export function policyOf({ policy }) {
  const scope = { projects: ['acme-dev'], groups: { dev: { projects: ['acme-dev'] } } };
  return JSON.stringify({ version: 1, mode: 'enforce', ...scope, ...policy });
}

/** For `JSON.stringify` of a fleet. The control planes' keys are only for serving them. */
export const withoutKeys = (key, value) =>
  key === 'fronts' ? value.map(({ address, ca }) => ({ address, ca })) : value;

/** Plays what is left of a scene, with someone at hand to answer questions. */
export async function playOut(world, { script, lastsMs }) {
  for (let minute = Math.floor((world.now - MONDAY) / MINUTE) + 1; minute * MINUTE <= lastsMs; minute++) {
    await world.runUntil(MONDAY + minute * MINUTE - 1);
    await world.sandbox.advanceTo(MONDAY + minute * MINUTE);
    await script[minute]?.(world);
    const asking = (await world.runs()).filter(
      ({ status, action }) => status === 'needs-approval' && action === 'rotate',
    );
    for (const run of asking) await respondTo(world, run);
  }
}

async function respondTo(world, { id, approval }) {
  if (clusterOf(world).rotationsStarted > 0)
    return call(world, `/v1/runs/${id}/approve`, { approval: approval.id });
  // The start was saved and never sent, which only a person can settle.
  await call(world, `/v1/runs/${id}/cancel`, {});
  await ask({ action: 'rotate', kind: 'credentials' })(world);
}

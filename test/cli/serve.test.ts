import { readFileSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { clockStep } from '../../cli/live-sandbox.ts';
import { NEW_VERSION, OLD_VERSION } from '../../sandbox/fleet.ts';
import { upgradePool } from '../../sandbox/gke/upgrade.ts';
import { EmbeddedStore } from '../../shared/store/embedded-store.ts';
import { HOUR, MINUTE } from '../../shared/time/duration.ts';
import { background, client, scratch, scratchFile, serve } from '../support/processes.ts';
import { eventually, freePorts, kill, ROOT } from '../support/system.ts';
import { commandOf, DEV, overTheWire, policyText, pushOf, simulate } from '../support/world.ts';

const GROW = { action: 'resize', cluster: DEV, pool: 'apps', nodesPerZone: 3 };
const fifty = (send) => Promise.all(Array.from({ length: 50 }, send));
const runOf = async (server, id) => (await server.get(`/v1/runs/${id}`)).body;

/** A sandbox in this process, for steward in another. */
async function outsideFleet(policy) {
  const world = await simulate({ now: Date.now() });
  const { settings } = await overTheWire(world.sandbox);
  const env = {
    ...settings,
    STEWARD_POLICY: scratchFile('steward.yaml', policyText(policy)),
    STEWARD_DATA: scratch(),
  };
  return { world, env, pass: (ms) => world.sandbox.advanceTo(world.now + ms) };
}

test("a fast sandbox's clock waits for steward's work, and does not jump far past a task", () => {
  const step = (isWorking, nextTaskInMs) => clockStep(100, 2000, { isWorking, nextTaskInMs });
  expect({
    idle: step(false, Infinity),
    working: step(true, Infinity),
    due: step(false, 0),
    soon: step(false, 1000),
  }).toEqual({ idle: 200_000, working: 100, due: 100, soon: MINUTE + 1000 });
});

test('killed in mid-run and started again, it finishes the run', async () => {
  const data = scratch();
  const first = await serve(['--sandbox', '--data', data]);
  const { id } = (await first.post('/v1/runs', GROW)).body;
  await eventually(async () => (await runOf(first, id)).status === 'waiting');
  await kill(first.child);

  const second = await serve(['--sandbox', '--data', data, '--speed', '300']);
  await eventually(async () => (await runOf(second, id)).status === 'succeeded');
  expect(Object.values((await second.get(`/v1/clusters/${DEV}`)).body.pools[1].nodes)).toEqual([3, 3, 3]);
  await kill(second.child, 'SIGTERM');
  expect(second.child.exitCode).toBe(0);
  expect(
    Object.keys(JSON.parse(readFileSync(join(data, 'sandbox/fleet.json'), 'utf8')).operations),
  ).toHaveLength(1);
});

test('fifty copies of one request at once make one run and one operation', async () => {
  const { world, env } = await outsideFleet();
  const server = await serve([], env);
  const replies = await fifty(() => server.post('/v1/runs', GROW, { 'idempotency-key': 'same' }));
  expect(replies.map(({ status }) => status).sort()).toEqual([...Array(49).fill(200), 202]);
  await eventually(async () => (await runOf(server, replies[0].body.id)).status === 'waiting');
  expect({ runs: (await server.get('/v1/runs')).body.runs.length, writes: world.writes.length }).toEqual({
    runs: 1,
    writes: 1,
  });
});

test('fifty copies of one notification at once make one rollback', async () => {
  const { world, env, pass } = await outsideFleet({
    upgrades: [{ id: 'guard', group: 'dev', onRegression: 'rollback' }],
  });
  const server = await serve([], env);
  // The rule counts as enforced from its first reconciliation.
  const store = new EmbeddedStore(env.STEWARD_DATA);
  await eventually(() => store.get('watches', `${DEV}/`));
  await store.close();
  await pass(2 * MINUTE);
  const upgradeError = {
    code: 3,
    message: `A setting of the pool is not supported in version ${NEW_VERSION}.`,
  };
  world.pool().trouble = { upgradeFailsAfter: 1, upgradeError };
  upgradePool(world.sandbox.world, world.sandbox.cluster(DEV), world.pool(), NEW_VERSION, 'AUTOMATIC');
  await pass(HOUR);
  const failed = world.sandbox.world.outbox.at(-1);
  const replies = await fifty((_, n) =>
    server.post('/notifications', pushOf({ ...failed, messageId: String(n) })),
  );
  expect(new Set(replies.map(({ status, body }) => `${status} ${body.runs}`)).size).toBe(1);
  const rollbacks = async () => (await server.get('/v1/runs?action=rollback')).body.runs;
  await eventually(async () => world.writes.length > 0 && (await rollbacks())[0].status === 'waiting');
  await pass(HOUR);
  expect({
    rollbacks: (await rollbacks()).length,
    writes: world.writes.length,
    versions: world.versions(),
  }).toEqual({ rollbacks: 1, writes: 1, versions: [OLD_VERSION] });
});

test('it answers a HEAD, and refuses an oversized body or a foreign Host or Origin', async () => {
  const server = await serve(['--sandbox']);
  expect((await fetch(server.url, { method: 'HEAD' })).status).toBe(200);
  expect(await server.post('/v1/runs', 'x'.repeat(5_000_000))).toMatchObject({ status: 413 });
  expect(await server.post('/v1/runs', GROW, { origin: 'https://example.com' })).toMatchObject({
    status: 403,
  });
  const rebound = await new Promise((resolve) =>
    request(`${server.url}/v1/runs`, { headers: { host: 'example.com' } }, resolve).end(),
  );
  expect(rebound.resume().statusCode).toBe(403);
  expect((await server.get('/v1/runs')).body).toEqual({ runs: [] });
});

test('under the functions-framework command, a Pub/Sub command reaches GKE through the worker', async () => {
  const { world, env, pass } = await outsideFleet({ access: [{ who: ['pubsub'], run: ['resize'] }] });
  const ports = await freePorts(3);
  const [commands, worker, ops] = ports.map((port) => `http://127.0.0.1:${port}`);
  const loopbackOnly = ['--import', join(ROOT, 'test/deploy/loopback.js')];
  const framework = join(ROOT, 'node_modules/.bin/functions-framework');
  const children = ['commands', 'worker', 'ops'].map((target, i) =>
    background([...loopbackOnly, framework, `--target=${target}`, `--port=${ports[i]}`], {
      ...env,
      STEWARD_WORKER_URL: worker,
    }),
  );
  await eventually(
    () => children.every(({ output }) => output.stdout.includes('URL:')),
    () => children[0].output.stderr,
  );

  const json = { 'content-type': 'application/json' };
  const { body } = await client(commands).post('/', commandOf(GROW), json);
  await eventually(() => world.writes.length > 0);
  await pass(HOUR);
  expect(world.sizes()).toEqual([3, 3, 3]);
  expect(await client(ops).post('/v1/runs', GROW, json)).toMatchObject({ status: 401 });
  const entry = await eventually(() =>
    JSON.parse(children[0].output.stdout.split('\n').find((line) => line.startsWith('{'))),
  );
  expect(entry).toMatchObject({ severity: 'INFO', message: 'Run started', run: body.runs[0] });
});

// The cluster changes just before a write, or between two looks at it.
import { applyWorkload, OLD_VERSION } from '../../../sandbox/fleet.ts';
import { completeRotation, startRotation } from '../../../sandbox/gke/rotation.ts';
import { beginOperation } from '../../../sandbox/gke/operations.ts';
import { upgradePool } from '../../../sandbox/gke/upgrade.ts';
import { insert } from '../../../sandbox/kube/objects.ts';
import { DAY, HOUR, MINUTE, SECOND } from '../../../shared/time/duration.ts';
import { at } from '../../support/world.ts';
import { excluded, fleet, NIGHTLY, ROTATE, RULE, TWO_POOLS } from './support.ts';

const ROTATED = { status: 'succeeded', result: { outcome: 'rotated', completedBy: 'steward' } };

function recreate(world, pool) {
  return upgradePool(world.sandbox.world, world.cluster, world.pool(pool), OLD_VERSION, 'AUTOMATIC');
}

/** An operation that has nothing to do with a rotation, and blocks the whole cluster. */
function updateCluster(world, lastsMs) {
  beginOperation(world.sandbox.world, world.cluster, undefined, 'UPDATE_CLUSTER', { kind: 'other' }, lastsMs);
}

describe('a completion that GKE refused over a pool', () => {
  /** GKE wants an empty pool recreated, and an exclusion keeps it from doing so. */
  async function refused() {
    const world = await fleet({
      cluster: { pools: TWO_POOLS, maintenancePolicy: excluded('2027-02-01') },
      switches: { emptyPoolsNeedRecreation: true },
    });
    const id = await world.start(ROTATE);
    await world.runFor(20 * MINUTE);
    recreate(world, 'apps');
    await world.runWhile(() => world.sent('completeIPRotation').length === 0, HOUR, SECOND * 10);
    const refusedAt = (await world.run(id)).phase.progress.state.completionRefusal.at;
    return { world, id, refusedAt };
  }

  test.each([-10 * MINUTE, -2 * SECOND, 0, 2 * SECOND])(
    'is sent again as soon as a recreation ends that began %i ms from the refusal',
    async (offsetMs) => {
      const { world, id, refusedAt } = await refused();
      recreate(world, 'empty').startedAt = refusedAt + offsetMs;
      expect(await world.finish(id, 20 * MINUTE)).toMatchObject(ROTATED);
      expect(world.sent('completeIPRotation')).toHaveLength(2);
      world.expectRotatedOnce();
    },
  );

  test('is sent again if the cause goes and no operation shows it', async () => {
    const { world, id } = await refused();
    world.cluster.rotation.pending = [];
    expect(await world.finish(id, HOUR)).toMatchObject(ROTATED);
  });

  test('is sent less and less often while the cause stays, but never given up', async () => {
    const { world, id } = await refused();
    await world.runFor(DAY);
    // After 30 minutes, then after one, two and four hours, and every four hours from then on.
    expect(world.sent('completeIPRotation')).toHaveLength(9);
    world.cluster.rotation.pending = [];
    expect(await world.finish(id, 5 * HOUR)).toMatchObject(ROTATED);
  });
});

test('a pool that GKE refuses to recreate stops no other, and is asked for until GKE agrees', async () => {
  const world = await fleet({
    rule: { recreateNodes: true },
    cluster: { maintenancePolicy: excluded('2027-02-01') },
  });
  const { gke } = world.sandbox;
  const { call } = gke;
  gke.call = (method, request) => {
    const isRefused = method === 'updateNodePool' && request.name.endsWith('/apps');
    if (!isRefused) return call(method, request);
    return Promise.reject(
      Object.assign(new Error('Insufficient quota to satisfy the request.'), { code: 7 }),
    );
  };
  const id = await world.start(ROTATE);
  await world.runFor(4 * HOUR);
  expect(world.cluster.rotation.pending).toEqual(['apps']);
  expect(await world.messages()).toContainEqual(
    expect.objectContaining({
      alert: `run ${id} refused apps`,
      text: expect.stringMatching(/apps.*Insufficient quota/),
    }),
  );
  gke.call = call;
  expect(await world.finish(id, 2 * HOUR)).toMatchObject(ROTATED);
  world.expectRotatedOnce();
});

/** A run has sent its completion, and somebody starts the next rotation before it looks again. */
async function overtakenByNextRotation() {
  const world = await fleet({ switches: { bundleHoldsBoth: false } });
  const id = await world.start(ROTATE);
  await world.runWhile(() => world.sent('completeIPRotation').length === 0, HOUR, 10 * SECOND);
  await world.sandbox.advanceTo(world.now + 20 * MINUTE);
  startRotation(world.sandbox.world, world.cluster, true);
  await world.sandbox.advanceTo(world.now + 10 * MINUTE);
  return { world, id };
}

test('the next rotation is adopted too, if the run is cancelled before it has seen its completion', async () => {
  const { world, id } = await overtakenByNextRotation();
  await world.post(`/v1/runs/${id}/cancel`);
  await world.runFor(2 * HOUR);
  expect(await world.runsOf('rotate')).toMatchObject([{ status: 'cancelled' }, ROTATED]);
  expect(world.cluster.rotation).toBeUndefined();
});

test('a listing from before a rotation does not hide the next one', async () => {
  const world = await fleet({ switches: { bundleHoldsBoth: false } });
  const { gke } = world.context;
  const listing = await gke.clusters('acme-dev');
  expect(await world.finish(await world.start(ROTATE))).toMatchObject(ROTATED);
  const list = gke.clusters;
  gke.clusters = async () => listing;
  await world.runFor(10 * MINUTE);
  startRotation(world.sandbox.world, world.cluster, true);
  await world.sandbox.advanceTo(world.now + 10 * MINUTE);
  gke.clusters = list;
  await world.runFor(2 * HOUR);
  expect(await world.runsOf('rotate')).toMatchObject([ROTATED, ROTATED]);
  expect(world.cluster.rotation).toBeUndefined();
});

test('a rotation that begins before the run has seen its own complete is adopted', async () => {
  const { world, id } = await overtakenByNextRotation();
  expect(await world.finish(id)).toMatchObject(ROTATED);
  await world.runFor(HOUR);
  expect(await world.runsOf('rotate')).toMatchObject([ROTATED, ROTATED]);
  expect(world.cluster.rotation).toBeUndefined();
});

test('a rotation is completed although it was adopted after its recreations and another update', async () => {
  const world = await fleet({ policy: { mode: 'observe' } });
  startRotation(world.sandbox.world, world.cluster, true);
  await world.runWhile(() => world.cluster.rotation.pending.length > 0);
  updateCluster(world, 5 * MINUTE);
  await world.runFor(HOUR);
  world.setPolicy({ rotation: [RULE] });
  await world.runFor(HOUR);
  expect((await world.runs()).at(-1)).toMatchObject(ROTATED);
  world.expectRotatedOnce();
});

describe('while the start waits', () => {
  /** The run has planned, and another operation keeps it from starting for an hour. */
  async function waiting(world, request = ROTATE) {
    updateCluster(world, HOUR);
    const id = await world.start(request);
    await world.runFor(MINUTE);
    expect((await world.run(id)).phase.step).toBe('start');
    return id;
  }

  test('somebody else rotates the cluster, and it is not rotated again', async () => {
    const world = await fleet();
    const id = await waiting(world);
    // Only the cluster's clock runs, as when steward is down.
    await world.sandbox.advanceTo(world.now + 2 * HOUR);
    startRotation(world.sandbox.world, world.cluster, true);
    await world.sandbox.advanceTo(world.now + 6 * HOUR);
    completeRotation(world.sandbox.world, world.cluster);
    await world.sandbox.advanceTo(world.now + HOUR);
    expect(await world.finish(id)).toMatchObject({ status: 'cancelled', result: { outcome: 'not-needed' } });
    world.expectRotatedOnce();
  });

  test('somebody else starts a rotation, and the run takes it over', async () => {
    const world = await fleet({ switches: { secondStartAccepted: true } });
    const id = await waiting(world);
    await world.sandbox.advanceTo(world.now + 2 * HOUR);
    startRotation(world.sandbox.world, world.cluster, true);
    expect(await world.finish(id)).toMatchObject(ROTATED);
    world.expectRotatedOnce();
  });

  test('a static token appears that the accepted plan did not name, and nothing is started', async () => {
    const world = await fleet();
    const shown = await world.ask({ ...ROTATE, dryRun: true });
    const id = await waiting(world, { ...ROTATE, shownPlan: shown.id });
    insert(world.sandbox.world, world.cluster, 'secrets', {
      metadata: { namespace: 'ci', name: 'deployer' },
      type: 'kubernetes.io/service-account-token',
    });
    expect(await world.finish(id)).toMatchObject({
      status: 'refused',
      reasonCodes: ['outdated'],
      reason: expect.stringContaining('ci/deployer'),
    });
    expect(world.writes).toEqual([]);
  });

  test('a workload breaks, and the rotation is not blamed for it', async () => {
    const world = await fleet();
    const id = await waiting(world);
    applyWorkload(world.sandbox.world, world.cluster, { name: 'shop/cart', failsOn: 'everywhere' });
    expect(await world.finish(id)).toMatchObject(ROTATED);
  });

  test('a workload is deployed, and the completion waits when it breaks later', async () => {
    const world = await fleet();
    const id = await waiting(world);
    applyWorkload(world.sandbox.world, world.cluster, { name: 'shop/new' });
    await world.runWhile(() => !world.cluster.rotation);
    applyWorkload(world.sandbox.world, world.cluster, { name: 'shop/new', failsOn: 'everywhere' });
    expect((await world.finish(id)).phase.step).toBe('checkHealth');
  });
});

describe('while the completion waits for its window', () => {
  const during = 'Thu 10:00-14:00 UTC';
  const AFTER_WINDOW = at('2027-01-07T15:00Z');

  async function approved(more) {
    const world = await fleet({ rule: { gate: 'approval', during }, ...more });
    world.tickEveryMs = HOUR;
    const id = await world.start(ROTATE);
    await world.until(id, 'needs-approval');
    await world.post(`/v1/runs/${id}/approve`);
    await world.runFor(HOUR);
    return { world, id };
  }

  test('an approval stays good for days', async () => {
    const { world, id } = await approved({ cluster: { maintenancePolicy: NIGHTLY } });
    await world.runUntil(AFTER_WINDOW);
    expect(await world.run(id)).toMatchObject(ROTATED);
  });

  test.each([true, false])(
    'a second start is announced, and needs a new approval (the bundle holds both: %s)',
    async (bundleHoldsBoth) => {
      const { world, id } = await approved({ switches: { secondStartAccepted: true, bundleHoldsBoth } });
      startRotation(world.sandbox.world, world.cluster, true);
      await world.runUntil(AFTER_WINDOW - 3 * HOUR);
      const { status, approval } = await world.run(id);
      expect({ status, completions: world.sent('completeIPRotation') }).toEqual({
        status: 'needs-approval',
        completions: [],
      });

      const endpoint = world.cluster.fronts[1].address;
      const events = (await world.get('/v1/messages')).body.messages.flatMap(({ event }) => event ?? []);
      expect(events).toContainEqual(expect.objectContaining({ type: 'rotation.started', endpoint }));
      await world.post(`/v1/runs/${id}/approve`, { approval: approval.id });
      expect(await world.finish(id)).toMatchObject({ status: 'succeeded', result: { endpoint } });
    },
  );

  test('the rule comes to ask for an approval, and one is asked for', async () => {
    const world = await fleet({ rule: { during } });
    world.tickEveryMs = HOUR;
    const id = await world.start(ROTATE);
    await world.runFor(6 * HOUR);
    expect((await world.run(id)).phase.step).toBe('complete');
    world.setPolicy({ rotation: [{ ...RULE, during, gate: 'approval' }] });
    await world.runUntil(AFTER_WINDOW);
    expect((await world.run(id)).status).toBe('needs-approval');
    expect(world.sent('completeIPRotation')).toEqual([]);
  });
});

test.each([
  ['waits for a workload whose Pods cannot be created', { refusal: 'The webhook is down.' }, 2, 'waiting'],
  ['does not wait for one that was scaled down', undefined, 0, 'succeeded'],
])('the completion %s', async (_, admission, replicas, status) => {
  const world = await fleet();
  const id = await world.start(ROTATE);
  await world.runFor(MINUTE);
  applyWorkload(world.sandbox.world, world.cluster, { name: 'shop/cart', replicas });
  world.cluster.admission = { shop: admission };
  expect((await world.finish(id, 4 * HOUR)).status).toBe(status);
  expect(world.sent('completeIPRotation')).toHaveLength(status === 'succeeded' ? 1 : 0);
});

test('a start that GKE rejects ends with its error', async () => {
  const world = await fleet();
  world.sandbox.faults.push({ call: /startIPRotation/, code: 3, message: 'Not allowed here.' });
  expect(await world.ask(ROTATE)).toMatchObject({
    status: 'failed',
    result: { outcome: 'start-failed', error: expect.stringContaining('Not allowed here.') },
  });
});

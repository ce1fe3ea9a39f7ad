import { once } from 'node:events';
import { createServer } from 'node:http';
import { addPool, applyWorkload, NEW_VERSION, OLD_VERSION } from '../../../sandbox/fleet.ts';
import { beginOperation } from '../../../sandbox/gke/operations.ts';
import { startRotation } from '../../../sandbox/gke/rotation.ts';
import { upgradeMaster, upgradePool } from '../../../sandbox/gke/upgrade.ts';
import { insert, remove } from '../../../sandbox/kube/objects.ts';
import { parseClusterName } from '../../../shared/clients/names.ts';
import { DAY, HOUR, MINUTE } from '../../../shared/time/duration.ts';
import { interrupt, killEverywhere } from '../../support/crashes.ts';
import { THOROUGH } from '../../support/system.ts';
import { at, DEV, onCleanup, PROD, prodCluster, refusedAs, simulate } from '../../support/world.ts';
import { excluded, fleet, NIGHTLY, ROTATE, RULE, TWO_POOLS } from './support.ts';

test('over real TLS: it announces, waits for approval and completes; the old address and CA then fail, and steward uses the new ones', async () => {
  const world = await fleet({ rule: null, wire: true });
  world.tickEveryMs = 10 * MINUTE;
  const read = () => world.context.gke.cluster(parseClusterName(DEV));
  const old = await read();
  const id = await world.start(ROTATE);
  await world.until(id, 'needs-approval');
  const { body } = await world.get(`/v1/runs/${id}`);
  expect(body).toMatchObject({
    deadline: '2027-01-11T08:02:00Z',
    approval: { answerBy: '2027-01-11T08:02:00Z' },
  });
  await expect(world.context.kube(old).get('/version')).resolves.toBeDefined();
  await world.post(`/v1/runs/${id}/approve`);
  expect(await world.finish(id)).toMatchObject({
    status: 'succeeded',
    result: {
      outcome: 'rotated',
      completedBy: 'steward',
      endpoint: (await read()).endpoint,
      caExpiresAt: expect.stringMatching(/^2056-/),
      unhealthy: [],
    },
  });
  world.expectRotatedOnce();

  const current = await read();
  await expect(world.context.kube(old).get('/version')).rejects.toMatchObject({ kind: 'retryable' });
  await expect(world.context.kube({ ...current, caBundle: old.caBundle }).get('/version')).rejects.toThrow(
    /certificate/,
  );
  expect((await world.ask({ action: 'resize', pool: 'apps', nodesPerZone: 3 })).status).toBe('succeeded');
  const events = (await world.get('/v1/messages')).body.messages.flatMap(({ event }) => event ?? []);
  expect(events).toMatchObject([
    { type: 'rotation.completed', endpoint: current.endpoint, caBundle: current.caBundle },
    { type: 'run.needs-approval' },
    { type: 'rotation.started', endpoint: current.endpoint },
  ]);
  expect(world.sent('startIPRotation')).toMatchObject([[expect.anything(), { rotateCredentials: true }]]);
});

const UNVERIFIED = [
  'bundleHoldsBoth',
  'secondStartAccepted',
  'emptyPoolsNeedRecreation',
  'announcesRollbacks',
  'operationsListLate',
  'olderConflictWording',
];
const everySwitch = (on) => Object.fromEntries(UNVERIFIED.map((name) => [name, on]));

const MIXES = [
  ['ip', true],
  ['credentials', false],
  ['credentials', true],
  ['ip', false],
];

describe.each(THOROUGH ? MIXES : MIXES.slice(0, 2))(
  'a rotation of %s, with every unverified behaviour %s',
  (kind, on) => {
    const switches = everySwitch(on);

    test('over three days, with a kill after every step and write, starts once and ends', async () => {
      const world = await fleet({
        cluster: { pools: TWO_POOLS, maintenancePolicy: excluded('2027-01-07') },
        switches,
        policy: { upgrades: [{ id: 'guard', group: 'dev' }] },
      });
      world.tickEveryMs = 15 * MINUTE;
      // The save just before a write is not interrupted, or no write would ever be sent. The test below kills there too.
      const leased = () => saved.some(({ document }) => document?.body.includes('"lease"'));
      let saved = [];
      const { store } = world.context;
      const commit = store.commit.bind(store);
      store.commit = (writes) => commit((saved = writes));
      const crashes = interrupt(
        world,
        (_, what) => what.startsWith('after') && !(what === 'after save' && leased()),
      );
      expect((await world.ask({ action: 'rotate', kind }, 6 * DAY)).status).toBe('succeeded');
      world.expectRotatedOnce();
      expect(world.now).toBeGreaterThan(at('2027-01-07'));
      expect(crashes.stopped.length).toBeGreaterThan(100);
      expect(await world.runs()).toHaveLength(1);
    });
  },
);

test.each(THOROUGH ? MIXES : MIXES.slice(2, 3))(
  'a rotation of %s with recreateNodes, killed at any point, starts at most once and ends or asks',
  async (kind, on) => {
    await killEverywhere(
      () =>
        fleet({
          rule: { recreateNodes: true },
          cluster: { pools: TWO_POOLS, maintenancePolicy: NIGHTLY },
          switches: everySwitch(on),
        }),
      async (world) => {
        world.tickEveryMs = 5 * MINUTE;
        const run = await world.ask({ action: 'rotate', kind }, 3 * HOUR);
        expect(world.sent('startIPRotation').length).toBe(run.status === 'needs-approval' ? 0 : 1);
        if (run.status === 'needs-approval') return expect(run.phase.step).toBe('start');
        expect(run.status).toBe('succeeded');
        world.expectRotatedOnce();
      },
    );
  },
);

describe('a start whose answer is lost', () => {
  test.each([true, false])(
    'by a crash just after startIpRotation never leads to a second (a second is accepted: %s)',
    async (secondStartAccepted) => {
      const world = await fleet({ switches: { secondStartAccepted, bundleHoldsBoth: false } });
      const crashes = interrupt(world, (_, what) => what === 'after startIPRotation');
      expect((await world.ask(ROTATE)).status).toBe('succeeded');
      await crashes.resume();
      await world.runFor(DAY);
      world.expectRotatedOnce();
      expect(crashes.stopped).toHaveLength(1);
      expect(world.sent('startIPRotation')).toHaveLength(1);
    },
  );

  test('and that left no trace waits for a person, and cancelling it says that it may have taken effect', async () => {
    const world = await fleet();
    world.sandbox.faults.push({ call: /startIPRotation/, code: 4 });
    const { id, status } = await world.ask(ROTATE, DAY);
    await world.post(`/v1/runs/${id}/cancel`);
    expect(status).toBe('needs-approval');
    expect((await world.finish(id)).reason).toContain('If the start took effect');
    expect(world.sent('startIPRotation')).toHaveLength(1);
  });

  test.each(['the run that sent it', 'a later run'])(
    'is not sent again if a person tells %s that it has started, and cancels at once',
    async (asker) => {
      const world = await fleet({ switches: { bundleHoldsBoth: false } });
      world.sandbox.faults.push({ call: /startIPRotation/, code: 4 });
      let id = await world.start(ROTATE);
      if (asker === 'a later run') {
        await world.runFor(MINUTE);
        await world.post(`/v1/runs/${id}/cancel`);
        await world.finish(id);
        id = await world.start(ROTATE);
      }
      await world.runFor(HOUR);
      const { approval } = await world.run(id);
      expect((await world.post(`/v1/runs/${id}/approve`, { approval: approval.id })).status).toBeLessThan(
        300,
      );
      await world.post(`/v1/runs/${id}/cancel`);
      expect((await world.finish(id)).status).toBe('cancelled');
      await world.ask(ROTATE, HOUR);
      expect(world.sent('startIPRotation')).toHaveLength(1);
    },
  );

  test('is not sent again if the run that asks about it fails', async () => {
    const world = await fleet({ switches: { bundleHoldsBoth: false } });
    world.sandbox.faults.push({ call: /startIPRotation/, code: 4 });
    const first = await world.start(ROTATE);
    await world.runFor(MINUTE);
    await world.post(`/v1/runs/${first}/cancel`);
    await world.finish(first);
    const { id, status } = await world.ask(ROTATE, HOUR);
    expect(status).toBe('needs-approval');
    world.sandbox.faults.push({ call: /listOperations/, code: 7, times: Infinity });
    expect((await world.finish(id)).status).toBe('failed');
    world.sandbox.faults.length = 0;
    await world.ask(ROTATE, HOUR);
    expect(world.sent('startIPRotation')).toHaveLength(1);
  });

  test('but one that GKE refused as busy is sent again, and a second request is refused', async () => {
    const world = await fleet();
    world.sandbox.faults.push({
      call: /startIPRotation/,
      code: 9,
      message: 'Cluster is running incompatible operation operation-1.',
    });
    const id = await world.start(ROTATE);
    await world.runFor(MINUTE);
    expect(await world.ask(ROTATE)).toMatchObject(refusedAs('conflict'));
    await world.finish(id);
    world.expectRotatedOnce();
  });
});

test('no start is sent while GKE is busy with the cluster', async () => {
  const world = await fleet();
  upgradePool(world.sandbox.world, world.cluster, world.pool(), NEW_VERSION, 'AUTOMATIC');
  expect((await world.ask(ROTATE, DAY)).status).toBe('succeeded');
  expect(world.sent('startIPRotation')).toHaveLength(1);
});

test('the plan says what it will disrupt, and names static tokens without reading them', async () => {
  const workloads = [{ name: 'shop/db', budget: { maxUnavailable: 0 } }];
  const maintenancePolicy = { window: { ...NIGHTLY.window, ...excluded('2027-01-09').window } };
  const world = await simulate({ clusters: [prodCluster({ workloads, maintenancePolicy })], wire: true });
  const add = (resource, object) =>
    insert(world.sandbox.world, world.sandbox.cluster(PROD), resource, object);
  add('secrets', {
    metadata: { namespace: 'ci', name: 'deployer' },
    type: 'kubernetes.io/service-account-token',
    data: { token: 'c2VjcmV0' },
  });
  add('serviceaccounts', { metadata: { namespace: 'ci', name: 'old' }, secrets: [{ name: 'old-token-x' }] });
  await world.ask({ action: 'hold', cluster: PROD });
  const secretReads = [];
  world.sandbox.onCall = (call, request) => {
    if (call.includes('secrets')) secretReads.push(request.metadataOnly);
  };
  const notes = async () =>
    (await world.ask({ ...ROTATE, cluster: PROD, dryRun: true })).plan.notes.join('\n');
  expect(await notes()).toMatch(/undone.*\n.*zonal.*\n.*shop\/db.*\n.*02:00.*freeze.*hold.*\n.*ci\/deployer/);
  world.sandbox.faults.push({ call: /secrets/, code: 403 });
  expect(await notes()).toMatch(/ci\/old-token-x.*Secrets/);
  expect(secretReads).toEqual([true, true]);
  expect(world.sandbox.cluster(PROD).rotationsStarted).toBe(0);
});

describe('node recreation', () => {
  test('by steward goes a pool at a time, inside the window, at the version that runs', async () => {
    const rule = { recreateNodes: true, during: 'Tue 10:00-14:00 UTC' };
    const world = await fleet({
      rule,
      cluster: { maintenancePolicy: excluded('2027-01-20') },
      switches: { rollbackRestoresVersion: false },
    });
    // A rolled-back pool, whose version field still names the bad version.
    world.pool().trouble.upgradeFailsAfter = 1;
    upgradePool(world.sandbox.world, world.cluster, world.pool(), NEW_VERSION, 'MANUAL');
    await world.runFor(HOUR);
    await world.ask({ action: 'rollback', pool: 'apps' });
    world.tickEveryMs = 15 * MINUTE;
    const before = new Set(Object.keys(world.sandbox.world.operations));
    expect((await world.ask(ROTATE, 2 * DAY)).status).toBe('succeeded');
    const [first, second] = Object.values(world.sandbox.world.operations).filter(
      ({ name, type }) => !before.has(name) && type === 'UPGRADE_NODES',
    );
    expect(first.startedAt).toBeGreaterThanOrEqual(at('2027-01-05T10:00Z'));
    expect(second.startedAt).toBeGreaterThanOrEqual(first.endedAt);
    expect(world.versions()).toEqual([OLD_VERSION]);
    world.expectRotatedOnce();
  });

  test.each([
    ['a pool', 'updateNodePool', {}],
    ['an Autopilot control plane', 'updateCluster', { autopilot: true }],
  ])('does not downgrade %s by a request that arrives after an upgrade', async (_, call, cluster) => {
    const world = await fleet({
      rule: { recreateNodes: true },
      cluster: { maintenancePolicy: NIGHTLY, ...cluster },
    });
    const { world: sim } = world.sandbox;
    const subject = cluster.autopilot ? world.cluster : world.pool();
    subject.version = OLD_VERSION;
    const crashes = interrupt(world, (_, what) => what === `before ${call}` && crashes.stopped.length === 0);
    await world.ask(ROTATE, 2 * DAY);
    if (cluster.autopilot) upgradeMaster(sim, world.cluster, NEW_VERSION, 'AUTOMATIC');
    else upgradePool(sim, world.cluster, world.pool(), NEW_VERSION, 'AUTOMATIC');
    await world.runFor(2 * HOUR);
    await crashes.resume();
    await world.runFor(HOUR);
    const [, late] = world.sent(call).at(-1);
    expect({
      requested: late.nodeVersion ?? late.update.desiredMasterVersion,
      running: subject.version,
    }).toEqual({ requested: OLD_VERSION, running: NEW_VERSION });
  });

  test('leaves a pool whose upgrade stopped before its first node, so no late request undoes its resumption', async () => {
    const world = await fleet({
      rule: { recreateNodes: true },
      cluster: { pools: [{ name: 'apps', nodes: 1 }], maintenancePolicy: NIGHTLY },
    });
    const upgrade = () =>
      upgradePool(world.sandbox.world, world.cluster, world.pool(), NEW_VERSION, 'MANUAL');
    world.pool().trouble.upgradeFailsAfter = 0;
    upgrade();
    await world.runFor(HOUR);
    world.pool().trouble = {};
    const crashes = interrupt(
      world,
      (_, what) => what === 'before updateNodePool' && crashes.stopped.length === 0,
    );
    const id = await world.start(ROTATE);
    await world.runFor(HOUR);
    upgrade();
    const { status } = await world.finish(id, 2 * HOUR);
    await crashes.resume();
    await world.runFor(HOUR);
    expect({ status, versions: world.versions() }).toEqual({ status: 'succeeded', versions: [NEW_VERSION] });
    expect((await world.messages()).map(({ alert }) => alert)).toContainEqual(
      expect.stringContaining(`${id} mixed`),
    );
  });

  test('does not put the new version back on a pool whose rollback stopped before its first node', async () => {
    const world = await fleet({
      rule: { recreateNodes: true },
      cluster: { pools: [{ name: 'apps', nodes: 1 }], maintenancePolicy: NIGHTLY },
    });
    upgradePool(world.sandbox.world, world.cluster, world.pool(), NEW_VERSION, 'MANUAL');
    await world.runFor(HOUR);
    world.pool().trouble.upgradeFailsAfter = 0;
    upgradePool(world.sandbox.world, world.cluster, world.pool(), OLD_VERSION, 'MANUAL');
    await world.runFor(HOUR);
    world.pool().trouble = {};
    // A change of the pool's labels is such an operation too.
    beginOperation(
      world.sandbox.world,
      world.cluster,
      world.pool(),
      'UPGRADE_NODES',
      { kind: 'other' },
      MINUTE,
    );
    await world.runFor(5 * MINUTE);
    await world.start(ROTATE);
    await world.runFor(HOUR);
    expect({ starts: world.cluster.rotationsStarted, requests: world.sent('updateNodePool') }).toEqual({
      starts: 1,
      requests: [],
    });
  });

  test.each([true, false])('on Autopilot (recreateNodes: %s)', async (recreateNodes) => {
    const world = await fleet({
      rule: { recreateNodes },
      cluster: { autopilot: true, maintenancePolicy: NIGHTLY },
    });
    const { status, updatedAt } = await world.ask(ROTATE, 2 * DAY);
    expect({
      status,
      endedBeforeWindow: updatedAt < at('2027-01-05'),
      requests: world.sent('updateCluster').length,
    }).toEqual({ status: 'succeeded', endedBeforeWindow: recreateNodes, requests: Number(recreateNodes) });
    world.expectRotatedOnce();
  });

  test.each([true, false])(
    'covers a pool that sleeps (empty pools need it: %s)',
    async (emptyPoolsNeedRecreation) => {
      const resize = [{ id: 'nights', group: 'dev', uptime: 'Mon-Fri 07:00-19:00 UTC' }];
      const world = await fleet({
        policy: { resize },
        cluster: { maintenancePolicy: NIGHTLY },
        switches: { emptyPoolsNeedRecreation },
      });
      await world.runUntil(at('2027-01-04T20:00Z'));
      expect(await world.ask(ROTATE, DAY)).toMatchObject({
        status: 'succeeded',
        result: { uncheckedPools: expect.arrayContaining(['apps']) },
      });
      await world.runUntil(at('2027-01-05T09:00Z'));
      world.expectRotatedOnce();
      expect(world.sizes()).toEqual([2, 2, 2]);
    },
  );

  test('covers pools that are added and deleted midway', async () => {
    const world = await fleet({ cluster: { maintenancePolicy: NIGHTLY } });
    const id = await world.start(ROTATE);
    await world.runFor(HOUR);
    addPool(world.sandbox.world, world.cluster, { name: 'added', nodes: 1 });
    for (const node of world.nodes()) remove(world.cluster, 'nodes', node);
    world.cluster.pools = world.cluster.pools.filter(({ name }) => name !== 'apps');
    expect((await world.finish(id, DAY)).status).toBe('succeeded');
    world.expectRotatedOnce();
  });

  test('waits for a hold, and both runs say so', async () => {
    const world = await fleet({ cluster: { maintenancePolicy: NIGHTLY } });
    const id = await world.start(ROTATE);
    await world.runFor(HOUR);
    const hold = await world.ask({ action: 'hold', for: '1d' });
    world.tickEveryMs = HOUR;
    // This is past the night's window.
    await world.runFor(22 * HOUR);
    expect(hold.plan.notes.join()).toContain('rotation');
    expect(await world.run(id)).toMatchObject({
      phase: { step: 'awaitNodes' },
      reason: expect.stringContaining('hold'),
    });
    expect((await world.finish(id, 3 * DAY)).status).toBe('succeeded');
  });

  test('outranks a hold when the CA is expiring, and leaves the hold in place', async () => {
    const world = await fleet({ cluster: { caExpiresAt: at('2027-01-25') } });
    await world.ask({ action: 'hold', for: '30d' });
    expect((await world.ask(ROTATE)).status).toBe('succeeded');
    expect({
      exclusions: Object.keys(world.cluster.maintenancePolicy.window.maintenanceExclusions),
      versions: world.versions(),
    }).toEqual({ exclusions: ['steward-hold'], versions: [OLD_VERSION] });
  });

  test('on Autopilot leaves it to a person to finish a held upgrade', async () => {
    const world = await fleet({
      cluster: { autopilot: true, caExpiresAt: at('2027-01-25') },
      switches: { exclusionPausesUpgrade: true },
    });
    const { world: sim } = world.sandbox;
    world.pool().trouble.upgradeFailsAfter = 1;
    upgradePool(sim, world.cluster, world.pool(), NEW_VERSION, 'AUTOMATIC');
    await world.runFor(20 * MINUTE);
    world.pool().trouble = {};
    await world.ask({ action: 'hold', for: '30d' });
    const id = await world.start(ROTATE);
    await world.runFor(HOUR);
    expect(world.sent('updateCluster')).toEqual([]);
    expect(world.versions().sort()).toEqual([OLD_VERSION, NEW_VERSION]);
    expect((await world.messages()).map(({ alert }) => alert)).toContainEqual(
      expect.stringContaining(`${id} mixed`),
    );

    upgradeMaster(sim, world.cluster, world.cluster.version, 'MANUAL');
    expect((await world.finish(id, 2 * HOUR)).status).toBe('succeeded');
    expect(world.versions()).toEqual([NEW_VERSION]);
  });
});

describe('completion', () => {
  test('waits for workloads that were healthy before, and a person is told', async () => {
    const world = await fleet();
    const id = await world.start(ROTATE);
    await world.runFor(MINUTE);
    applyWorkload(world.sandbox.world, world.cluster, {
      name: 'shop/cart',
      failsOn: 'everywhere',
      failsUntil: at('2027-01-04T16:00Z'),
    });
    await world.runUntil(at('2027-01-04T15:00Z'));
    expect(world.sent('completeIPRotation')).toEqual([]);
    expect(await world.told()).toContainEqual(expect.stringContaining('shop/cart'));
    expect((await world.finish(id)).status).toBe('succeeded');
  });

  test('waits for an HTTP check, whose address it never shows', async () => {
    let status = 503;
    const server = createServer((_, response) => response.writeHead(status).end()).listen(0, '127.0.0.1');
    await once(server, 'listening');
    onCleanup(() => server.close().closeAllConnections());
    const world = await fleet({
      rule: { gate: 'check', checkUrl: `http://127.0.0.1:${server.address().port}/?key=hush` },
    });
    const waiting = await world.ask(ROTATE, 3 * HOUR);
    expect(waiting).toMatchObject({ status: 'waiting', phase: { step: 'passGate' } });
    status = 200;
    expect((await world.finish(waiting.id)).status).toBe('succeeded');
    expect(JSON.stringify([await world.runs(), world.logs])).not.toContain('hush');
  });

  test('by GKE after seven days is escalated a day before, and noticed', async () => {
    const world = await fleet({ rule: null });
    world.tickEveryMs = HOUR;
    const id = await world.start(ROTATE);
    await world.runFor(6 * DAY + HOUR);
    expect(world.logs.filter(({ severity }) => severity === 'ERROR')).toMatchObject([
      { alert: `approval ${id}`, text: expect.stringContaining('2027-01-11T08:02:00Z') },
    ]);
    expect(await world.finish(id, 2 * DAY)).toMatchObject({
      status: 'succeeded',
      result: { outcome: 'rotated', completedBy: 'other' },
    });
    expect(world.sent('completeIPRotation')).toEqual([]);
  });
});

test.each([true, false])(
  'a rotation that someone else began is adopted (the bundle holds both: %s)',
  async (bundleHoldsBoth) => {
    const world = await fleet({ switches: { bundleHoldsBoth } });
    startRotation(world.sandbox.world, world.cluster, false);
    await world.runFor(6 * HOUR);
    expect(await world.runs()).toMatchObject([
      { status: 'succeeded', cause: { trigger: 'discovery' }, result: { outcome: 'rotated' } },
    ]);
    expect(world.sent('startIPRotation')).toEqual([]);
    world.expectRotatedOnce();
  },
);

test('a cancelled run says what GKE will still do, is not adopted again, and can be taken over by a request', async () => {
  const world = await fleet({ cluster: { maintenancePolicy: NIGHTLY } });
  const id = await world.start(ROTATE);
  await world.runFor(HOUR);
  await world.post(`/v1/runs/${id}/cancel`);
  await world.runFor(DAY);
  expect(await world.runs()).toMatchObject([
    {
      status: 'cancelled',
      reason: expect.stringContaining('2027-01-11T08:02'),
      commands: [{ words: expect.arrayContaining(['steward', 'rotate', DEV]) }],
    },
  ]);
  // The command asks first only about a disruptive plan.
  expect((await world.ask({ ...ROTATE, dryRun: true })).plan.disruptive).toBe(true);
  expect((await world.ask(ROTATE)).status).toBe('succeeded');
  world.expectRotatedOnce();
});

describe('a rule', () => {
  const WINDOW = 'Sat-Sun 02:00-06:00 UTC';

  async function eight(rule, cluster) {
    const clusters = [...Array(8).keys()].map((n) => ({
      id: `${DEV}-${n}`,
      labels: { env: 'dev' },
      pools: [{ name: 'apps', nodes: 1 }],
      ...cluster,
    }));
    const world = await simulate({
      clusters,
      policy: { rotation: [{ ...RULE, during: WINDOW, ...rule }] },
      now: at('2027-01-09T01:00Z'),
    });
    world.tickEveryMs = 4 * HOUR;
    return Object.assign(world, {
      started: () =>
        Object.values(world.sandbox.world.clusters).map(({ rotationsStarted }) => rotationsStarted),
    });
  }

  test.each([
    ['every', { every: '365d' }, { ageMs: 900 * DAY }],
    ['caExpiresWithin', { caExpiresWithin: '180d' }, { caExpiresAt: at('2027-06-01') }],
  ])(
    'with %s rotates an overdue fleet once: not that night, in its window, and a few at a time',
    async (_, rule, cluster) => {
      const world = await eight({ ...rule, maxAtOnce: 1 }, cluster);
      await world.runFor(DAY);
      expect(world.writes).toEqual([]);
      await world.runFor(80 * DAY);
      expect(world.started()).toEqual(Array(8).fill(1));
      const spans = (await world.runs())
        .filter(({ result }) => result?.outcome === 'rotated')
        .map(({ phase, updatedAt }) => ({ start: phase.progress.state.startedAt, end: updatedAt }))
        .sort((a, b) => a.start - b.start);
      const inWindow = expect.stringMatching(/^(Sat|Sun), .* 0[2-5]:\d\d:\d\d GMT$/);
      expect(spans.map(({ start }) => new Date(start).toUTCString())).toEqual(Array(8).fill(inWindow));
      const overlapping = spans.slice(1).filter(({ start }, i) => start < spans[i].end);
      expect(overlapping).toEqual([]);
    },
  );

  test('stops at the first failure, until a rotation on request succeeds', async () => {
    const world = await eight({ every: '10d', maxAtOnce: 1 });
    world.sandbox.faults.push({ call: /startIPRotation/, code: 7, message: 'Denied.' });
    await world.runFor(30 * DAY);
    const failed = (await world.runs()).find(({ status }) => status === 'failed');
    expect({
      started: world.started(),
      messages: await world.messages(),
    }).toMatchObject({
      started: Array(8).fill(0),
      messages: [{ run: failed.id, text: expect.stringContaining(`Rule ${RULE.id}`) }],
    });
    await world.ask({ ...ROTATE, cluster: `${DEV}-0` }, 8 * DAY);
    await world.runFor(8 * DAY);
    expect(world.started().filter(Boolean).length).toBeGreaterThan(1);
  });

  test('in observe mode plans each cluster once', async () => {
    const world = await eight({ every: '10d', mode: 'observe' });
    await world.runFor(10 * DAY);
    expect((await world.runs()).map(({ status }) => status)).toEqual(Array(8).fill('planned'));
    expect(world.writes).toEqual([]);
  });
});

test('with no rule and in observe mode, an expiring CA is warned of at 180, 90, 30 and 7 days', async () => {
  const world = await fleet({
    rule: null,
    policy: { mode: 'observe' },
    cluster: { caExpiresAt: at('2027-07-10') },
  });
  world.tickEveryMs = DAY;
  await world.runUntil(at('2027-07-09'));
  const { messages } = (await world.get('/v1/messages')).body;
  expect(messages.map((message) => (at('2027-07-10') - at(message.at)) / DAY)).toEqual([7, 30, 90, 180]);
});

describe('in doubt', () => {
  const breakCart = (world, more) =>
    applyWorkload(world.sandbox.world, world.cluster, { name: 'shop/cart', failsOn: 'everywhere', ...more });

  test('an address that changed for another reason waits for a person, and blocks nothing afterwards', async () => {
    const world = await fleet({ rule: { recreateNodes: true } });
    world.cluster.fronts[0].address = '127.0.0.1:1';
    await world.runFor(DAY);
    const [run] = await world.runs();
    expect({ status: run.status, writes: world.writes }).toEqual({ status: 'needs-approval', writes: [] });
    await world.post(`/v1/runs/${run.id}/cancel`);
    await world.runFor(HOUR);
    expect((await world.ask(ROTATE)).status).toBe('succeeded');
    expect(world.cluster.rotationsStarted).toBe(1);
    expect(await world.runs()).toHaveLength(2);
  });

  test.each([false, true])(
    'a run cancelled during its start is not adopted, and a request does not start again (answer lost: %s)',
    async (lost) => {
      const world = await fleet({ switches: { bundleHoldsBoth: false } });
      if (lost) world.sandbox.faults.push({ call: /startIPRotation/, code: 4, afterEffect: true });
      const id = await world.start(ROTATE);
      await world.runFor(MINUTE);
      await world.post(`/v1/runs/${id}/cancel`);
      await world.runFor(5 * MINUTE);
      expect(await world.runs()).toHaveLength(1);
      expect((await world.ask(ROTATE)).status).toBe('succeeded');
      expect(world.sent('startIPRotation')).toHaveLength(1);
    },
  );

  test('a rotation is adopted again after some time in observe mode, and remembers what was healthy', async () => {
    const world = await fleet({ cluster: { maintenancePolicy: NIGHTLY } });
    await world.start(ROTATE);
    await world.runFor(HOUR);
    const { policy } = world;
    world.setPolicy({ mode: 'observe' });
    breakCart(world);
    await world.runFor(HOUR);
    world.policy = policy;
    await world.runFor(DAY);
    const { body } = await world.get(`/v1/runs/${(await world.runs()).at(-1).id}`);
    expect(body).toMatchObject({ status: 'waiting', deadline: '2027-01-11T08:02:00Z' });
    expect((await world.run(body.id)).phase.step).toBe('checkHealth');
  });

  test('it is adopted again although the policy was corrected before the run had ended', async () => {
    const world = await fleet({ cluster: { maintenancePolicy: NIGHTLY } });
    const id = await world.start(ROTATE);
    await world.runFor(HOUR);
    const { policy } = world;
    const crashes = interrupt(world, (_, what) => what === 'after save' && world.policy !== policy);
    world.setPolicy({ mode: 'observe' });
    await world.runWhile(() => crashes.stopped.length === 0);
    expect((await world.run(id)).phase.ending.status).toBe('cancelled');
    world.policy = policy;
    await world.runFor(HOUR);
    expect((await world.runs()).map(({ status }) => status)).toEqual(['cancelled', 'waiting']);
  });

  test('a rotation that GKE completes over broken workloads fails', async () => {
    const world = await fleet({ rule: null });
    world.tickEveryMs = HOUR;
    const id = await world.start(ROTATE);
    await world.until(id, 'needs-approval');
    breakCart(world);
    expect(await world.finish(id, 8 * DAY)).toMatchObject({
      status: 'failed',
      result: { outcome: 'rotated', unhealthy: ['Deployment shop/cart'] },
    });
  });

  test('a check that passed once must still pass when the window opens', async () => {
    const statuses = [200];
    const server = createServer((_, response) => response.writeHead(statuses.shift() ?? 503).end()).listen(
      0,
      '127.0.0.1',
    );
    await once(server, 'listening');
    onCleanup(() => server.close().closeAllConnections());
    const world = await fleet({
      rule: {
        gate: 'check',
        checkUrl: `http://127.0.0.1:${server.address().port}/`,
        during: 'Mon 12:00-13:00 UTC',
      },
    });
    await world.ask(ROTATE);
    expect({ unsentStatuses: statuses, completions: world.sent('completeIPRotation') }).toEqual({
      unsentStatuses: [],
      completions: [],
    });
  });

  test('a rule stops while a rotation has left workloads unhealthy, and goes on when that one succeeds', async () => {
    const clusters = [0, 1, 2, 3].map((n) => ({
      id: `${DEV}-${n}`,
      labels: { env: 'dev' },
      pools: [{ name: 'apps', nodes: 1 }],
      workloads: [{ name: 'shop/cart' }],
    }));
    const world = await simulate({ clusters, policy: { rotation: [{ ...RULE, every: '2d' }] } });
    world.tickEveryMs = HOUR;
    const started = () =>
      Object.values(world.sandbox.world.clusters).filter(({ rotationsStarted }) => rotationsStarted);
    await world.runWhile(() => started().length === 0, 3 * DAY, 5 * MINUTE);
    // All four are due by then.
    const recovery = at('2027-01-06T12:00Z');
    applyWorkload(world.sandbox.world, started()[0], {
      name: 'shop/cart',
      failsOn: 'everywhere',
      failsUntil: recovery,
    });
    await world.runUntil(recovery - MINUTE);
    expect(started()).toHaveLength(1);
    await world.runFor(DAY);
    expect(started()).toHaveLength(4);
  });
});

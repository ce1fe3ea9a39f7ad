import { NAMESPACES } from '../../shared/clients/kube-model.ts';
import { done, refuse, wait } from '../../shared/engine/outcome.ts';
import { setSize as resizePool } from '../../sandbox/gke/resize.ts';
import { table } from '../../sandbox/kube/objects.ts';
import { HOUR, MINUTE, SECOND } from '../../shared/time/duration.ts';
import { auditOf, defineAction, setSize, simulateWith } from '../support/actions.ts';
import { killEverywhere } from '../support/crashes.ts';
import { DEV } from '../support/world.ts';

const TRY = { action: 'try' };
const FREEZE = { limits: { freezes: [{ during: '2027-01-04T08:05Z - 2027-01-04T12:00Z' }] } };

/** An action that grows pool apps from 2 to 3 nodes a zone. With `afterMs`, it first waits for that long. */
function grower({ write = {}, afterMs = 0, ...more } = {}) {
  async function grow(step) {
    if (step.now < step.run.createdAt + afterMs) return wait('Not yet.');
    return (await step.gkeWrite(setSize(step, 3, write))) ?? done('Grown.');
  }
  return defineAction({ steps: { grow }, planned: { disruptive: true }, ...more });
}

const outcomeOf = (world, run) => ({
  status: run.status,
  sizes: world.sizes(),
  sent: world.sent('setNodePoolSize').length,
});
const GROWN_ONCE = { status: 'succeeded', sizes: [3, 3, 3], sent: 1 };
const UNTOUCHED = { sizes: [2, 2, 2], sent: 0 };

describe('a GKE write', () => {
  test('is sent once and has an audit entry, wherever its worker is killed', async () => {
    await killEverywhere(
      () => simulateWith([grower()]),
      async (world) => {
        const run = await world.ask(TRY);
        expect(outcomeOf(world, run)).toEqual(GROWN_ONCE);
        const applied = (await auditOf(world)).filter(({ outcome }) => outcome === 'applied');
        expect(applied).toMatchObject([{ run: run.id, before: 2, after: 3, operation: expect.any(String) }]);
      },
    );
  });

  test('is audited with who asked and who approved', async () => {
    const world = await simulateWith([grower()], {
      policy: { approvals: [{ groups: ['dev'], actions: ['try'] }] },
    });
    const id = await world.start(TRY);
    await world.runFor(MINUTE);
    await world.post(`/v1/runs/${id}/approve`, { breakGlass: 'Nobody else is awake.' });
    const { cause, grants } = await world.finish(id);
    expect(await auditOf(world)).toEqual([
      {
        at: expect.any(Number),
        run: id,
        action: 'try',
        target: { kind: 'cluster', cluster: DEV },
        groups: ['dev'],
        trigger: 'request',
        by: cause.by,
        approvedBy: [grants[0].by],
        breakGlass: [{ by: grants[0].by, reason: 'Nobody else is awake.' }],
        what: 'nodes per zone',
        before: 2,
        after: 3,
        outcome: 'applied',
        operation: expect.any(String),
      },
    ]);
  });

  test('is audited with the rule behind it', async () => {
    const jobs = [{ id: 'nightly', group: 'dev', cron: '5 8 * * *', timeZone: 'UTC', run: TRY }];
    const world = await simulateWith([grower()], { policy: { jobs } });
    await world.runFor(HOUR);
    expect(await auditOf(world)).toMatchObject([{ trigger: 'job', rule: 'nightly', outcome: 'applied' }]);
  });

  test('that GKE refuses many times has one audit entry', async () => {
    const world = await simulateWith([grower()]);
    world.sandbox.faults.push({ call: /setNodePoolSize/, code: 8, times: 5 });
    await world.ask(TRY);
    expect(await auditOf(world)).toMatchObject([{ outcome: 'applied' }]);
  });

  test('whose answer is lost is found, and not sent again', async () => {
    const world = await simulateWith([grower()], { switches: { operationsListLate: true } });
    world.sandbox.faults.push({ call: /setNodePoolSize/, code: 4, afterEffect: true });
    expect(outcomeOf(world, await world.ask(TRY))).toEqual(GROWN_ONCE);
  });

  test("whose answer is lost stays pending, though another's operation looked like it and a retry was refused", async () => {
    const world = await simulateWith([grower()]);
    const { sandbox } = world;
    sandbox.faults.push({ call: /setNodePoolSize/, code: 4 });
    const sentAt = world.now;
    const id = await world.start(TRY);
    await world.runFor(0);
    resizePool(sandbox.world, sandbox.cluster(DEV), world.pool(), 4);
    sandbox.faults.push({ call: /setNodePoolSize/, code: 8, times: Infinity });
    await world.runWhile(() => world.sent('setNodePoolSize').length < 2);
    expect((await world.run(id)).pendingWrite).toMatchObject({ sentAt, isGuess: true });
  });

  test("that did not arrive is not given up over others' operations that looked like it", async () => {
    // The sixth attempt is the first that arrives, and the only one that is wasted.
    const isApplied = () => world.sent('setNodePoolSize').length > 6;
    const world = await simulateWith([grower({ write: { isApplied } })]);
    const { sandbox } = world;
    sandbox.faults.push({ call: /setNodePoolSize/, code: 4, times: 5 });
    const id = await world.start(TRY);
    for (const attempt of [1, 2, 3, 4, 5]) {
      await world.runWhile(() => world.sent('setNodePoolSize').length < attempt, HOUR, 10 * SECOND);
      resizePool(sandbox.world, sandbox.cluster(DEV), world.pool(), 2);
    }
    expect(outcomeOf(world, await world.finish(id))).toEqual({ ...GROWN_ONCE, sent: 7 });
    expect((await auditOf(world)).filter(({ outcome }) => outcome === 'failed')).toHaveLength(1);
  });

  test('that always times out is reported as overdue', async () => {
    const world = await simulateWith([grower()]);
    world.sandbox.faults.push({ call: /setNodePoolSize/, code: 4, times: 1000 });
    const id = await world.start(TRY);
    await world.runFor(45 * MINUTE);
    expect((await world.get('/v1/status')).body.attention).toMatchObject([{ kind: 'overdue', run: id }]);
  });

  test('that is already applied is not sent', async () => {
    const world = await simulateWith([grower({ write: { isApplied: () => true } })]);
    expect(outcomeOf(world, await world.ask(TRY))).toEqual({ status: 'succeeded', ...UNTOUCHED });
    expect(await auditOf(world)).toEqual([]);
  });

  test('that never takes effect is given up after five attempts', async () => {
    const world = await simulateWith([grower({ write: { isApplied: () => false } })]);
    expect(outcomeOf(world, await world.ask(TRY))).toMatchObject({ status: 'failed', sent: 5 });
    expect(new Set((await auditOf(world)).map(({ outcome }) => outcome))).toEqual(new Set(['failed']));
  });
});

describe('a run that is cancelled in the middle of a write', () => {
  const finalize = async (step) => step.state && step.gkeWrite(setSize(step, 2, { kind: 'undo' }));

  test('undoes it once it has ended, wherever its worker is killed', async () => {
    await killEverywhere(
      () => simulateWith([grower({ finalize })]),
      async (world) => {
        const id = await world.start(TRY);
        await world.runFor(0);
        await world.post(`/v1/runs/${id}/cancel`, {});
        const { status } = await world.finish(id);
        const atEnd = world.sizes();
        await world.runFor(HOUR);
        expect({ status, atEnd, later: world.sizes() }).toEqual({
          status: 'cancelled',
          atEnd: [2, 2, 2],
          later: [2, 2, 2],
        });
      },
    );
  });

  test('fails if it cannot undo it', async () => {
    const undo = (step) => step.gkeWrite(setSize(step, 2, { kind: 'undo', isApplied: () => false }));
    const world = await simulateWith([grower({ finalize: undo })]);
    expect((await world.ask(TRY)).status).toBe('failed');
  });
});

describe('what holds a write back', () => {
  const obstacles = {
    freeze: (world) => world.setPolicy(FREEZE),
    pause: (world) => world.post('/v1/pause'),
    precondition: (world) => (world.sandbox.cluster(DEV).labels.busy = 'yes'),
  };
  const preconditions = async ({ cluster }) => (cluster.labels.busy ? [wait('It is busy.')] : []);
  const heldBackBy = {
    disruptive: ['freeze', 'pause', 'precondition'],
    emergency: ['pause', 'precondition'],
    harmless: ['precondition'],
    undo: [],
  };

  test.each(Object.keys(heldBackBy))('%s, if it comes up after the plan', async (kind) => {
    const found = [];
    for (const [name, raise] of Object.entries(obstacles)) {
      const world = await simulateWith([grower({ write: { kind }, afterMs: 10 * MINUTE, preconditions })]);
      await world.start(TRY);
      await world.runFor(MINUTE);
      await raise(world);
      await world.runFor(HOUR);
      if (world.sent('setNodePoolSize').length === 0) found.push(name);
    }
    expect(found).toEqual(heldBackBy[kind]);
  });

  test('a precondition that fails while GKE is busy stops the next attempt', async () => {
    const refusing = async ({ cluster }) => (cluster.labels.busy ? [refuse('conflict', 'It is busy.')] : []);
    const world = await simulateWith([grower({ preconditions: refusing })]);
    world.sandbox.faults.push({ call: /setNodePoolSize/, code: 8 });
    const id = await world.start(TRY);
    await world.runFor(0);
    obstacles.precondition(world);
    expect(outcomeOf(world, await world.finish(id))).toMatchObject({ status: 'refused', sizes: [2, 2, 2] });
  });

  test('a dry run is refused by the same preconditions', async () => {
    const world = await simulateWith([grower({ preconditions: async () => [refuse('policy', 'No.')] })]);
    expect((await world.ask({ ...TRY, dryRun: true })).status).toBe('refused');
  });
});

describe('an action cannot write on its own', () => {
  const label = { metadata: { labels: { touched: 'yes' } } };
  const attempts = {
    'through its GKE client': { steps: { first: (step) => step.gke.setSize(step.cluster, 'apps', 3) } },
    'through its Kubernetes client': {
      steps: { first: ({ kube }) => kube.patch(`${NAMESPACES}/default`, label) },
    },
    'while it plans': { plan: (step) => step.gkeWrite(setSize(step, 3)) },
    'if it only watches': grower({ planned: { purpose: 'watch', disruptive: true } }),
    'to disrupt, if its plan did not say so': grower({ planned: {} }),
    'in an emergency, if its plan did not say so': grower({ planned: {}, write: { kind: 'emergency' } }),
    'while it ends, except to undo': {
      steps: { first: async () => done('Done.') },
      planned: { disruptive: true },
      finalize: (step) => step.gkeWrite(setSize(step, 3)),
    },
  };

  test.each(Object.keys(attempts))('%s', async (name) => {
    const world = await simulateWith([defineAction(attempts[name])]);
    const { status } = await world.ask(TRY);
    world.logs.length = 0;
    expect({ status, writes: world.writes }).toEqual({ status: 'failed', writes: [] });
  });

  test('and a Kubernetes write through the engine is made and audited', async () => {
    async function first(step) {
      const blocker = await step.kubeWrite({
        kind: 'harmless',
        description: 'Labelled the namespace.',
        change: { what: 'label', before: null, after: 'yes' },
        send: (kube) => kube.patch(`${NAMESPACES}/default`, label),
      });
      return blocker ?? done('Done.');
    }
    const world = await simulateWith([defineAction({ steps: { first } })]);
    await world.ask(TRY);
    expect(table(world.sandbox.cluster(DEV), 'namespaces').default.metadata.labels.touched).toBe('yes');
    expect(await auditOf(world)).toMatchObject([{ what: 'label', after: 'yes', outcome: 'accepted' }]);
  });
});

describe('the audit entry of a Kubernetes write of several requests', () => {
  const label = (kube, name) => kube.patch(`${NAMESPACES}/${name}`, { metadata: { labels: { a: 'b' } } });
  const tryToLabel = (kube, name) => label(kube, name).catch(() => {});
  const read = (kube, name) => kube.get(`${NAMESPACES}/${name}`);

  test.each([
    ['partial', 'the second is refused', label, 'default', label, 'absent'],
    ['partial', 'a read between them is refused', label, 'default', read, 'absent'],
    ['partial', 'the action goes on after a refusal', tryToLabel, 'absent', label, 'default'],
    ['refused', 'the action goes on, and all are refused', tryToLabel, 'absent', tryToLabel, 'gone'],
  ])('says %s when %s', async (outcome, _, firstCall, firstName, secondCall, secondName) => {
    async function first(step) {
      const blocker = await step.kubeWrite({
        kind: 'harmless',
        description: 'Labelled the namespaces.',
        change: { what: 'label', before: null, after: 'b' },
        async send(kube) {
          await firstCall(kube, firstName);
          await secondCall(kube, secondName);
        },
      });
      return blocker ?? done('Done.');
    }
    const world = await simulateWith([defineAction({ steps: { first } })]);
    await world.ask(TRY);
    expect(await auditOf(world)).toMatchObject([{ outcome, error: expect.stringContaining('absent') }]);
  });
});

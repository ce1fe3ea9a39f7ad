import * as fc from 'fast-check';
import { work } from '../../functions/triggers/worker.ts';
import { CallError } from '../../shared/clients/errors.ts';
import { jsonLog } from '../../shared/log.ts';
import { done, replan, wait } from '../../shared/engine/outcome.ts';
import { LEASE_MS } from '../../shared/engine/write.ts';
import { DAY, HOUR, MINUTE } from '../../shared/time/duration.ts';
import { defineAction, setSize, simulateWith } from '../support/actions.ts';
import { interrupt, killEverywhere } from '../support/crashes.ts';
import { DEV, simulate } from '../support/world.ts';

const GROW = { action: 'resize', pool: 'apps', nodesPerZone: 3 };

const withAction = (steps, more = {}) => simulateWith([defineAction({ steps, ...more })]);

describe('a worker that is killed', () => {
  test('at any point leaves one resize, finished', async () => {
    const effects = await killEverywhere(simulate, async (world) => {
      expect(await world.ask(GROW)).toMatchObject({ status: 'succeeded', locks: [] });
      expect(world.sizes()).toEqual([3, 3, 3]);
      expect(world.sent('setNodePoolSize')).toHaveLength(1);
    });
    expect(effects).toBeGreaterThan(10);
  });

  describe('again and again', () => {
    const label = {
      kind: 'harmless',
      description: 'Labelled the namespace.',
      change: { what: 'label' },
      send: (kube) => kube.patch('/api/v1/namespaces/default', { metadata: { labels: { tried: 'yes' } } }),
    };
    const labeller = async (step) => (await step.kubeWrite(label)) ?? done('Labelled.');
    const grower = async (step) => (await step.gkeWrite(setSize(step, 3))) ?? done('Grown.');
    const waitsAfterKill = async (step) =>
      step.run.lease ? wait('Soon.', { until: step.now + MINUTE }) : labeller(step);
    const attentionOf = async (world) => (await world.get('/v1/status')).body.attention;

    async function killAt(point, first, isKilling) {
      const world = await withAction({ first }, { planned: { disruptive: true } });
      const crashes = interrupt(
        world,
        (_, what) => what.startsWith(point) && isKilling(crashes.stopped.length),
      );
      return { world, id: await world.start({ action: 'try' }) };
    }

    test.each([
      ['before it saves anything', 'before save', labeller],
      ['in a Kubernetes write', 'before PATCH', labeller],
      ['after a Kubernetes write', 'after PATCH', labeller],
      ['in a GKE write', 'before setNodePoolSize', grower],
      ['with a short wait after each kill', 'before PATCH', waitsAfterKill],
    ])('%s is reported once, until the run goes on', async (_, point, first) => {
      let isKilling = true;
      const { world, id } = await killAt(point, first, () => isKilling);
      await world.runFor(40 * MINUTE);
      expect(await world.told()).toHaveLength(1);
      expect(await attentionOf(world)).toHaveLength(1);
      isKilling = false;
      expect((await world.finish(id)).status).toBe('succeeded');
      await world.runFor(MINUTE);
      expect(await attentionOf(world)).toEqual([]);
    });

    test('tells nobody of a few kills, and goes on without a wait', async () => {
      const { world, id } = await killAt('before PATCH', labeller, (kills) => kills < 4);
      const { status, timeline } = await world.finish(id);
      const undisturbed = await (await withAction({ first: labeller })).ask({ action: 'try' });
      expect([status, timeline.length]).toEqual(['succeeded', undisturbed.timeline.length]);
      expect(await world.told()).toEqual([]);
    });
  });

  test('keeps others out until its lease ends', async () => {
    const world = await simulate();
    interrupt(
      world,
      (_, what) => what === 'before setNodePoolSize' && world.now === Date.parse('2027-01-04T08:00Z'),
    );
    const id = await world.start(GROW);
    await world.runFor(LEASE_MS - 1);
    await work(world.context, { kind: 'run', id });
    expect(world.writes).toEqual([]);
    expect((await world.finish(id)).status).toBe('succeeded');
  });

  test('and comes back after its lease cannot save over the finished run', async () => {
    const world = await simulate();
    const crashes = interrupt(world, (_, what) => what === 'after setNodePoolSize');
    const finished = await world.ask(GROW);
    await crashes.resume();
    expect(await world.run(finished.id)).toEqual(finished);
    expect(finished.status).toBe('succeeded');
  });

  test('sends nothing if its lease ran out while it saved its intent', async () => {
    const world = await simulate();
    const { commit } = world.context.store;
    let leased = false;
    world.context.store.commit = (writes) => {
      leased = writes.some(({ document }) => document?.body.includes('"lease"'));
      return commit.call(world.context.store, writes);
    };
    const crashes = interrupt(
      world,
      (_, what) => what === 'after save' && leased && crashes.stopped.length === 0,
    );
    await world.ask(GROW);
    await crashes.resume();
    expect([crashes.stopped.length, world.sizes(), world.sent('setNodePoolSize').length]).toEqual([
      1,
      [3, 3, 3],
      1,
    ]);
  });
});

test.each([
  { waitsBetween: false, status: 'failed', plans: 20 },
  { waitsBetween: true, status: 'succeeded', plans: 50 },
])('a run that keeps planning again ends as $status, if waitsBetween is $waitsBetween', async (expected) => {
  let plans = 0;
  const world = await withAction({
    look({ state }) {
      if (expected.waitsBetween && !state.hasWaited) {
        state.hasWaited = true;
        return wait('Not yet.');
      }
      return ++plans < 50 ? replan() : done('It held.');
    },
  });
  const { status, locks } = await world.ask({ action: 'try' });
  expect({ status, plans, locks }).toEqual({ status: expected.status, plans: expected.plans, locks: [] });
});

test('lost, repeated and overlapping wake-ups, and kills, end in the state of a clean run', async () => {
  const fate = fc.constantFrom('lost', 'once', 'once', 'twice', 'together');
  const property = fc.asyncProperty(
    fc.array(fate, { maxLength: 12 }),
    fc.array(fc.nat(40), { maxLength: 4 }),
    async (fates, kills) => {
      const world = await simulate();
      interrupt(world, (n) => kills.includes(n));
      const perform = world.perform;
      world.perform = async (task) => {
        const now = fates.shift() ?? 'once';
        if (now === 'together') await Promise.all([work(world.context, task), work(world.context, task)]);
        if (now === 'twice') await perform(task);
        if (now !== 'lost') await perform(task);
      };
      expect((await world.ask(GROW)).status).toBe('succeeded');
      expect([world.sizes(), world.sent('setNodePoolSize').length]).toEqual([[3, 3, 3], 1]);
    },
  );
  await fc.assert(property, { seed: 6, numRuns: 60 });
});

describe('errors', () => {
  test('a write that timed out after taking effect is not sent again', async () => {
    const world = await simulate({ switches: { operationsListLate: true } });
    world.sandbox.faults.push({ call: /setNodePoolSize/, code: 4, afterEffect: true });
    expect((await world.ask(GROW)).status).toBe('succeeded');
    expect(world.sent('setNodePoolSize')).toHaveLength(1);
  });

  test('a write that timed out before taking effect is', async () => {
    const world = await simulate();
    world.sandbox.faults.push({ call: /setNodePoolSize/, code: 14, times: 2 });
    expect((await world.ask(GROW)).status).toBe('succeeded');
    expect(world.sizes()).toEqual([3, 3, 3]);
  });

  test('a denial fails the run with its reason, and tells a person', async () => {
    const world = await simulate();
    world.sandbox.faults.push({
      call: /setNodePoolSize/,
      code: 7,
      message: 'Required "container.clusters.update"',
    });
    expect(await world.ask(GROW)).toMatchObject({
      status: 'failed',
      reason: expect.stringContaining('clusters.update'),
    });
    expect(await world.told()).toEqual([expect.stringContaining('clusters.update')]);
  });

  test('a bug is logged and retried, and then fails the run', async () => {
    const world = await withAction({ first: async () => null.oops });
    expect((await world.ask({ action: 'try' })).status).toBe('failed');
    expect(world.logs.splice(0).filter(({ severity }) => severity === 'ERROR')).toHaveLength(5);
  });

  test('a deleted cluster ends its runs', async () => {
    const world = await withAction({ first: async () => wait('Waiting.') });
    const id = await world.start({ action: 'try' });
    await world.runFor(MINUTE);
    delete world.sandbox.world.clusters[DEV];
    expect(await world.finish(id, 5 * MINUTE)).toMatchObject({ status: 'failed', locks: [] });
  });

  test('a run that cannot put things back says so, and frees its lock', async () => {
    const finalize = async () => Promise.reject(new CallError('retryable', 'No route'));
    const world = await withAction({ first: async () => done('Done.') }, { finalize });
    expect(await world.ask({ action: 'try' })).toMatchObject({
      status: 'failed',
      locks: [],
      reason: expect.stringMatching(/put back.*No route/),
    });
  });
});

describe('waiting', () => {
  test('has a deadline, at which a person is told once', async () => {
    const world = await withAction({ first: async () => wait('The moon is not full.') });
    const id = await world.start({ action: 'try' });
    await world.runFor(HOUR - MINUTE);
    expect((await world.get(`/v1/runs/${id}`)).body).toMatchObject({
      status: 'waiting',
      deadline: '2027-01-04T09:00:00Z',
    });
    expect(await world.told()).toEqual([]);
    await world.runFor(5 * HOUR);
    expect(await world.messages()).toMatchObject([
      {
        alert: `run ${id} overdue first step`,
        text: expect.stringMatching(/2027-01-04T08:00.*The moon is not full/),
      },
    ]);
  });

  test('a request that cannot begin gives up after a day', async () => {
    const world = await withAction({}, { plan: async () => wait('Not yet.') });
    expect(await world.ask({ action: 'try' }, 2 * DAY)).toMatchObject({
      status: 'failed',
      reason: expect.stringContaining('Not yet'),
    });
  });

  test('a timeline stays bounded and keeps both ends', async () => {
    const world = await withAction({
      first: async ({ state }) =>
        (state.n = (state.n ?? 0) + 1) > 300 ? done('End.') : wait(`Round ${state.n}.`),
    });
    const id = await world.start({ action: 'try' });
    const [first] = (await world.run(id)).timeline;
    const { timeline } = await world.finish(id, 2 * DAY);
    expect(timeline).toHaveLength(200);
    expect([timeline[0], timeline.at(-1).text]).toEqual([first, 'End.']);
  });

  test('a person is told when no worker picks runs up', async () => {
    const world = await simulate();
    const { perform } = world;
    world.perform = async (task) => task.kind === 'run' || perform(task);
    const id = await world.start(GROW);
    await world.runFor(HOUR);
    expect(await world.messages()).toMatchObject([
      { alert: 'worker', urgency: 'critical', text: expect.stringContaining(id) },
    ]);
  });
});

describe('the policy is checked at every step', () => {
  test.each([
    ['a dry run', {}, { dryRun: true }],
    ['observe mode', { mode: 'observe' }, {}],
  ])('%s shows the plan and changes nothing', async (_, policy, request) => {
    const world = await simulate({ policy });
    const plan = { summary: expect.stringMatching(/apps.*6 nodes.*2 per zone.*9 nodes.*3 per zone/) };
    expect(await world.ask({ ...GROW, ...request })).toMatchObject({ status: 'planned', plan });
    expect(world.writes).toEqual([]);
  });

  test.each([
    ['the mode goes back to observe', (world) => world.setPolicy({ mode: 'observe' })],
    ['the cluster loses its label', (world) => (world.sandbox.cluster(DEV).labels = {})],
  ])('a run stops when %s', async (_, change) => {
    const world = await simulate();
    world.sandbox.faults.push({ call: /setNodePoolSize/, code: 8 });
    const id = await world.start(GROW);
    await world.runFor(0);
    change(world);
    expect((await world.finish(id)).status).toBe('cancelled');
    await world.runFor(HOUR);
    expect(world.sizes()).toEqual([2, 2, 2]);
  });
});

test('a log line is JSON that Cloud Logging lifts, without what a library hung on its error', () => {
  const lines = [];
  const error = Object.assign(new Error('It broke'), {
    config: { headers: { authorization: 'Bearer secret' } },
  });
  jsonLog(
    (line) => lines.push(line),
    () => 0,
  )('ERROR', 'Step did not finish', { run: 'abc', error });
  expect(lines).toEqual([expect.stringMatching(/^[^\n]*\n$/)]);
  expect(lines[0]).not.toContain('secret');
  expect(JSON.parse(lines[0])).toMatchObject({
    severity: 'ERROR',
    time: '1970-01-01T00:00:00.000Z',
    stack_trace: expect.stringContaining('It broke'),
    'logging.googleapis.com/labels': { run: 'abc' },
  });
});

import { waitForChildren } from '../../shared/engine/children.ts';
import { done, fail, wait } from '../../shared/engine/outcome.ts';
import { parseClusterName } from '../../shared/clients/names.ts';
import { table } from '../../sandbox/kube/objects.ts';
import { HOUR, MINUTE } from '../../shared/time/duration.ts';
import { defineAction, simulateWith } from '../support/actions.ts';
import { killEverywhere } from '../support/crashes.ts';
import { DEV, PROD } from '../support/world.ts';

const PARENT = { action: 'parent', cluster: undefined };
const CHILD_TAKES = 7 * MINUTE;

function setLabel(step, kind, value) {
  return step.kubeWrite({
    kind,
    description: 'Changed the label.',
    change: { what: 'label', before: null, after: value },
    send: (kube) => kube.patch('/api/v1/namespaces/default', { metadata: { labels: { busy: value } } }),
  });
}

/** It labels a namespace for some minutes, and removes the label however it ends. */
const child = defineAction({
  name: 'child',
  steps: {
    async work(step) {
      const until = step.run.createdAt + CHILD_TAKES;
      if (step.now >= until) return done('Done.', { result: { pools: step.cluster.pools.length } });
      return (await setLabel(step, 'harmless', 'yes')) ?? wait('Working.', { until });
    },
  },
  async finalize(step) {
    if (step.state) await setLabel(step, 'undo', null);
  },
});

/** A run on the fleet with a child on each cluster. Its result has theirs. */
function parentOf({ request = {}, afterStart } = {}) {
  async function work(step) {
    const children = [];
    for (const id of [DEV, PROD]) {
      const cluster = await step.gke.cluster(parseClusterName(id));
      children.push(await step.startChild(child, { cluster, key: [step.run.id], ...request }));
    }
    if (afterStart) return afterStart(step);
    if (children.some(({ hasEnded }) => !hasEnded)) return waitForChildren('Waiting for the clusters.');
    return done('Done.', { result: children.map(({ status, result }) => ({ status, ...result })) });
  }
  return defineAction({ name: 'parent', scope: 'fleet', steps: { work } });
}

const fleet = (parent = parentOf(), options) => simulateWith([parent, child], options);
const labelled = (world) =>
  [DEV, PROD].filter((id) => table(world.sandbox.cluster(id), 'namespaces').default.metadata.labels?.busy);
const statuses = async (world) => (await world.runsOf('child')).map(({ status }) => status);

const RESULT = [
  { status: 'succeeded', pools: 2 },
  { status: 'succeeded', pools: 1 },
];

test('a parent is woken with the results of its children as soon as they end', async () => {
  const world = await fleet();
  const parent = await world.ask(PARENT);
  const children = await world.runsOf('child');
  expect(parent).toMatchObject({ target: { kind: 'fleet' }, status: 'succeeded', result: RESULT });
  expect(parent.children.toSorted()).toEqual(children.map(({ id }) => id).toSorted());
  expect(children.map(({ cause }) => cause.parent)).toEqual([parent.id, parent.id]);
  expect(parent.updatedAt - parent.createdAt).toBe(CHILD_TAKES);
});

test('a kill at any point starts each child once, and loses no result', async () => {
  await killEverywhere(fleet, async (world) => {
    const { result } = await world.ask(PARENT);
    expect({ result, children: await statuses(world), labelled: labelled(world) }).toEqual({
      result: RESULT,
      children: ['succeeded', 'succeeded'],
      labelled: [],
    });
  });
});

test('a cancelled parent ends only once its children have put things back, wherever a worker is killed', async () => {
  await killEverywhere(fleet, async (world) => {
    const id = await world.start(PARENT);
    await world.runFor(4 * MINUTE);
    expect(labelled(world)).toEqual([DEV, PROD]);
    await world.post(`/v1/runs/${id}/cancel`, {});
    const { status } = await world.finish(id);
    expect({ status, children: await statuses(world), labelled: labelled(world) }).toEqual({
      status: 'cancelled',
      children: ['cancelled', 'cancelled'],
      labelled: [],
    });
  });
});

describe('when a parent fails', () => {
  const afterStart = ({ now, run }) => (now < run.createdAt + MINUTE ? wait('Soon.') : fail('It broke.'));

  test('its children are cancelled', async () => {
    const world = await fleet(parentOf({ afterStart }));
    await world.ask(PARENT);
    expect(await statuses(world)).toEqual(['cancelled', 'cancelled']);
  });

  test('those that outlive it go on', async () => {
    const world = await fleet(parentOf({ afterStart, request: { outlivesParent: true } }));
    await world.ask(PARENT);
    expect(labelled(world)).toEqual([DEV, PROD]);
    await world.runFor(HOUR);
    expect(await statuses(world)).toEqual(['succeeded', 'succeeded']);
  });
});

test('a child that a person cancels wakes its parent, without a result', async () => {
  const world = await fleet();
  const id = await world.start(PARENT);
  await world.runFor(MINUTE);
  const onProd = (await world.runsOf('child')).find(({ cluster }) => cluster === PROD);
  await world.post(`/v1/runs/${onProd.id}/cancel`, {});
  expect((await world.finish(id)).result).toEqual([RESULT[0], { status: 'cancelled' }]);
});

test('a child needs the approval that its own cluster asks for', async () => {
  const world = await fleet(parentOf(), {
    policy: { approvals: [{ groups: ['prod'], actions: ['child'] }] },
  });
  await world.start(PARENT);
  await world.runFor(MINUTE);
  const byCluster = Object.fromEntries((await world.runsOf('child')).map((run) => [run.cluster, run.status]));
  expect(byCluster).toEqual({ [DEV]: 'waiting', [PROD]: 'needs-approval' });
  expect(labelled(world)).toEqual([DEV]);
});

test('a child is bound to the rights of whoever asked for its parent', async () => {
  const access = [
    { who: ['ada@example.com'], run: ['parent'] },
    { who: ['ada@example.com'], groups: ['dev'], run: ['child'] },
  ];
  const world = await fleet(parentOf(), { policy: { access } });
  world.context.callers = async () => 'ada@example.com';
  expect((await world.ask(PARENT)).result).toEqual([RESULT[0], { status: 'refused' }]);
});

describe('a failure that a child leaves to its parent', () => {
  const goOn = () => wait('Going on.');
  const failsLater = {
    work: ({ run, now }) => (now < run.createdAt + 2 * MINUTE ? wait('Working.') : fail('It broke.')),
  };

  /** The parent is cancelled after ten minutes, unless it has ended. Returns the actions of the runs that sent a message. */
  async function reporters(parent, behaviour = { steps: failsLater }) {
    const quiet = defineAction({ name: 'child', isReportedByParent: () => true, ...behaviour });
    const world = await simulateWith([parentOf(parent), quiet]);
    const id = await world.start(PARENT);
    await world.runFor(10 * MINUTE);
    if ((await world.run(id)).status === 'waiting') await world.post(`/v1/runs/${id}/cancel`, {});
    await world.runFor(5 * MINUTE);
    expect(await statuses(world)).toEqual(['failed', 'failed']);
    const { messages } = (await world.get('/v1/messages')).body;
    return Promise.all(messages.map(async ({ run }) => (await world.run(run)).action));
  }

  test('is reported if the parent ends without having answered for it', async () => {
    expect(await reporters({ afterStart: goOn })).toEqual(['parent']);
  });

  test('is reported if it comes while the parent stops the child', async () => {
    const behaviour = { steps: { work: goOn }, finalize: async () => fail('It is stuck.') };
    expect(new Set(await reporters({ afterStart: goOn }, behaviour))).toEqual(new Set(['parent']));
  });

  test('is reported by the child itself, if that can outlive its parent', async () => {
    const parent = { request: { outlivesParent: true }, afterStart: goOn };
    expect(await reporters(parent)).toEqual(['child', 'child']);
  });

  test('is not reported again once the parent has answered for it', async () => {
    async function afterStart(step) {
      await step.answerForChildren(step.run.children);
      return goOn();
    }
    expect(await reporters({ afterStart })).toEqual([]);
  });
});

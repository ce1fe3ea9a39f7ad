import { eventsTopic } from '../../shared/clients/pubsub.ts';
import { MINUTE } from '../../shared/time/duration.ts';
import { startPubSub, TOPIC } from '../support/google/pubsub.ts';
import { closing, DEV, simulate } from '../support/world.ts';

const GROW = { action: 'resize', pool: 'apps', nodesPerZone: 3 };
const OUTAGE = { code: 14, details: 'The service is currently unavailable.' };

async function setUp(policy, name = TOPIC) {
  const topic = closing(await startPubSub());
  const { publish } = closing(eventsTopic(name, topic.endpoint));
  const world = await simulate({ policy, parts: () => ({ publish }) });
  const events = () => topic.messages.map(({ attributes, data }) => ({ ...attributes, ...JSON.parse(data) }));
  const types = () => events().map((event) => event['ce-type'].replace('gke-steward.', ''));
  return { world, topic, events, types };
}

test("a run's start, wait for approval and end are CloudEvents in binary mode", async () => {
  const { world, events } = await setUp({ approvals: [{ actions: ['resize'] }] });
  const id = await world.start(GROW);
  await world.runFor(20 * MINUTE);
  await world.post(`/v1/runs/${id}/approve`, { breakGlass: 'A test.' });
  await world.runFor(30 * MINUTE);
  const common = {
    'content-type': 'application/json',
    'ce-specversion': '1.0',
    'ce-source': 'gke-steward',
    'ce-subject': DEV,
    run: id,
    action: 'resize',
    pool: 'apps',
    by: 'local',
  };
  // Events of one instant come in any order.
  const published = ['started', 'needs-approval', 'ended'].flatMap((type) =>
    events().filter((event) => event['ce-type'] === `gke-steward.run.${type}`),
  );
  expect(published).toMatchObject([
    { ...common, 'ce-type': 'gke-steward.run.started', 'ce-time': '2027-01-04T08:00:00.000Z' },
    { ...common, 'ce-type': 'gke-steward.run.needs-approval', status: 'needs-approval', approvers: 1 },
    { ...common, 'ce-type': 'gke-steward.run.ended', status: 'succeeded', approvedBy: ['local'] },
  ]);
  expect(new Set(published.map((event) => event['ce-id'])).size).toBe(3);
});

test('a dry run, a refused one and a cancelled one each start and end', async () => {
  const { world, events } = await setUp({ approvals: [{ actions: ['resize'] }] });
  const ids = [
    await world.start({ ...GROW, dryRun: true }),
    await world.start({ action: 'rollback', pool: 'system' }),
    await world.start(GROW),
  ];
  await world.post(`/v1/runs/${ids[2]}/cancel`);
  await world.runFor(5 * MINUTE);
  const statuses = (id) =>
    events()
      .flatMap(({ run, status }) => (run === id ? status : []))
      .sort();
  expect(ids.map(statuses)).toEqual([
    ['planned', 'running'],
    ['refused', 'running'],
    ['cancelled', 'running'],
  ]);
  expect(events().find(({ status }) => status === 'refused').reasonCodes).toEqual(['not-found']);
});

test('an outage of the topic delays no run, and the events arrive in order after it', async () => {
  const { world, topic, types } = await setUp();
  topic.fault = OUTAGE;
  expect((await world.ask(GROW)).status).toBe('succeeded');
  await world.runFor(30 * MINUTE);
  expect(await world.told()).toEqual([expect.stringMatching(/events topic.*currently unavailable/)]);
  topic.fault = undefined;
  await world.runFor(15 * MINUTE);
  expect(types()).toEqual(['run.started', 'run.ended']);
});

test('an event whose acknowledgement was lost comes again with the same ID', async () => {
  const { world, topic, events } = await setUp();
  topic.fault = { ...OUTAGE, afterEffect: true };
  await world.start(GROW);
  await world.runFor(0);
  topic.fault = undefined;
  await world.runFor(MINUTE / 10);
  const [first] = events();
  expect(events()).toEqual([first, first]);
});

test('a topic that does not exist is reported', async () => {
  const { world } = await setUp({}, `${TOPIC}-mistyped`);
  await world.start(GROW);
  await world.runFor(30 * MINUTE);
  expect(await world.told()).toEqual([expect.stringMatching(/events topic.*steward-events-mistyped/)]);
});

import { inspect } from 'node:util';
import { resolveAlert } from '../../shared/notify/alerts.ts';
import { transact } from '../../shared/store/transaction.ts';
import { DAY, HOUR, MINUTE, SECOND } from '../../shared/time/duration.ts';
import { ROUTING_KEY, TOKEN, withChannels } from '../support/channels.ts';
import { commandFor } from '../support/command.ts';
import { simulate } from '../support/world.ts';

const OTHER = { id: 'other', type: 'webhook' };
const CRITICAL = { urgency: 'critical' };

const refusal = (status, body) => [status, {}, typeof body === 'string' ? body : JSON.stringify(body)];
const invalidEvent = (error) =>
  refusal(400, { status: 'invalid event', message: 'Event object is invalid', errors: [error] });
const chatError = (code, message) => refusal(code, { error: { code, message } });
const WRONG_KEY = refusal(400, 'Invalid routing key');

/** Sets up a channel named `it`, which gives `answer` to the requests that match `when` until `repair` is called. */
async function refusing(type, answer, { when = () => true, others = [OTHER] } = {}) {
  const { world, inbox, say } = await withChannels([{ id: 'it', type }, ...others]);
  inbox.answer = (request) => (request.channel === 'it' && when(request) ? answer : undefined);
  return {
    world,
    inbox,
    say,
    repair: () => (inbox.answer = () => undefined),
    arrived: () => JSON.stringify(inbox.got('it')),
    queued: async () => (await world.context.store.scan('outbox', { prefix: 'it/' })).length,
    /** What the deployment's alert on the log would match. */
    logAlerts: () =>
      world.logs.filter(
        ({ message, urgency, text }) =>
          message === 'Attention' && urgency === 'critical' && text.startsWith('Channel it'),
      ),
    inStatus: async () =>
      (await world.get('/v1/status')).body.attention.filter(({ text }) => text.startsWith('Channel it')),
  };
}

test.each([
  ['pagerDuty', 'an unknown key', WRONG_KEY],
  [
    'pagerDuty',
    'a key of the wrong form',
    invalidEvent("Length of 'routing_key' is incorrect (should be 32 characters)"),
  ],
  ['pagerDuty', 'words never seen before', invalidEvent(`Key ${ROUTING_KEY} is retired`)],
  ['googleChat', 'a wrong key', chatError(400, 'API key not valid. Please pass a valid API key.')],
  ['googleChat', 'a wrong token', chatError(403, 'The API is called without a valid token.')],
  ['slack', 'a wrong token', refusal(400, 'invalid_token')],
  ['slack', 'an archived channel', refusal(410, 'channel_is_archived')],
  ['slack', 'a refusal with status 200', refusal(200, { ok: false, error: 'not_authed' })],
  ['webhook', 'a bare 400', [400]],
  ['webhook', 'a wrong signature', refusal(422, 'Signature mismatch')],
])(
  '%s, %s: messages are kept, people are alerted, and all arrive once it is repaired',
  async (type, _, answer) => {
    const { world, inbox, say, repair, queued, logAlerts, inStatus } = await refusing(type, answer);
    for (const text of ['Fire 1', 'Fire 2', 'Fire 3']) await say(text, CRITICAL);
    await world.runFor(2 * MINUTE);
    expect({ queued: await queued(), logAlerts: logAlerts(), status: await inStatus() }).toMatchObject({
      queued: 3,
      logAlerts: [{}],
      status: [{ kind: 'trouble' }],
    });
    const alert = inbox.messages('other').at(-1);
    expect(alert).toMatchObject({ severity: 'critical', commands: [{ line: 'steward doctor' }] });
    await world.runFor(HOUR);
    const refused = inbox.tries('it').length;
    expect(refused).toBeLessThan(30);

    repair();
    await world.runFor(11 * MINUTE);
    const accepted = inbox
      .tries('it')
      .slice(refused)
      .map(({ raw }) => raw)
      .join();
    expect([...new Set(accepted.match(/Fire \d/g))].sort()).toEqual(['Fire 1', 'Fire 2', 'Fire 3']);
    expect({
      queued: await queued(),
      status: await inStatus(),
      last: inbox.messages('other').at(-1).resolves,
    }).toEqual({ queued: 0, status: [], last: [alert.id] });
    expect(inspect([world.logs, inbox.got('other')], { depth: null, maxArrayLength: null })).not.toMatch(
      new RegExp(`${TOKEN}|${ROUTING_KEY}`),
    );
  },
);

test('a refused key is reported at once, and as critical as soon as a critical message waits', async () => {
  const { world, inbox, say, logAlerts } = await refusing('slack', refusal(403, 'invalid_token'));
  await say('News.');
  await world.runFor(2 * SECOND);
  expect(inbox.messages('other').map(({ severity }) => severity)).toEqual(['warning', 'warning']);
  await world.runFor(HOUR);
  for (let i = 0; i < 510; i++) await say(`Detail ${i}`, { urgency: 'info' });
  await world.runFor(SECOND);
  expect(logAlerts()).toEqual([]);
  await say('Fire', CRITICAL);
  await world.runFor(0);
  expect(logAlerts()).toHaveLength(1);
});

test("the only channel's refused key sets off the alert on the log", async () => {
  const { world, say, logAlerts } = await refusing('slack', refusal(404, 'no_service'), { others: [] });
  await say('News.');
  await world.runFor(0);
  expect(logAlerts()).toHaveLength(1);
});

test('messages outlast a week of refusals, also one that was stored to expire by then', async () => {
  const { world, say, repair, arrived, logAlerts } = await refusing('pagerDuty', WRONG_KEY);
  const { now } = world;
  const body = JSON.stringify({
    at: now,
    content: { id: 'a', at: now, urgency: 'critical', text: 'Old fire' },
  });
  await world.context.store.commit([
    { collection: 'outbox', id: `it/0${now}-a`, document: { format: 1, body, expiresAt: now + 7 * DAY } },
  ]);
  await say('New fire', CRITICAL);
  await world.runFor(MINUTE);
  await world.context.store.expire(now + 30 * DAY);
  await world.runFor(DAY + HOUR);
  expect(logAlerts()).toHaveLength(2);
  repair();
  await world.runFor(11 * MINUTE);
  expect(new Set(arrived().match(/\w+ fire/g))).toEqual(new Set(['Old fire', 'New fire']));
});

test('what has piled up behind a refused key is shown in chat, and not counted as a flood', async () => {
  const { world, say, repair, arrived } = await refusing('slack', refusal(403, 'invalid_token'));
  for (let i = 0; i < 60; i++) await say(`Detail ${i}`, { urgency: 'info' });
  await world.runFor(HOUR);
  repair();
  await world.runFor(11 * MINUTE);
  expect(new Set(arrived().match(/Detail \d+/g)).size).toBe(60);
});

test('a key that breaks again while the backlog drains loses nothing', async () => {
  const { world, inbox, say, repair, arrived } = await refusing('pagerDuty', [400]);
  for (let i = 0; i < 5; i++) await say(`Fire ${i}`, CRITICAL);
  await world.runFor(HOUR);
  inbox.answer = ({ channel }) => (channel === 'it' && inbox.got('it').length > 0 ? [400] : undefined);
  await world.runFor(HOUR);
  expect(inbox.got('it')).toHaveLength(1);
  repair();
  await world.runFor(11 * MINUTE);
  expect(new Set(arrived().match(/Fire \d/g)).size).toBe(5);
});

test('an alert that is resolved while the key is refused leaves no incident open', async () => {
  const { world, inbox, say, repair, queued } = await refusing('pagerDuty', [400]);
  await say('Fire', { ...CRITICAL, alert: 'fire' });
  await world.runFor(HOUR);
  repair();
  await transact(world.context.store, (records) =>
    resolveAlert(world.context, records, 'fire', { text: 'Out.' }),
  );
  await world.runFor(11 * MINUTE);
  expect({ sent: inbox.got('it').map(({ event_action }) => event_action), queued: await queued() }).toEqual({
    sent: ['resolve'],
    queued: 0,
  });
});

test('an alert that was stored in format 1 is resolved on the channels that were sent it', async () => {
  const { world, inbox } = await withChannels([{ id: 'it', type: 'webhook' }, OTHER]);
  const { context, now } = world;
  const body = JSON.stringify({
    since: now,
    told: [{ id: 'a', at: now, urgency: 'critical', channels: ['it'] }],
  });
  await context.store.commit([{ collection: 'troubles', id: 'fire', document: { format: 1, body } }]);
  await transact(context.store, (records) => resolveAlert(context, records, 'fire', { text: 'Out.' }));
  await world.runFor(0);
  expect({ it: inbox.messages('it'), other: inbox.messages('other') }).toMatchObject({
    it: [{ severity: 'critical', resolves: ['a'] }],
    other: [],
  });
});

describe('a bad message', () => {
  const when = ({ raw }) => raw.includes('Bad.');

  test.each([
    ['pagerDuty', invalidEvent("'summary' is too long (maximum is 1024 characters)")],
    ['googleChat', chatError(400, 'Message is longer than 4096 characters')],
    ['slack', refusal(400, 'invalid_blocks')],
    ['webhook', [413]],
  ])('that %s blames is dropped alone, and that is reported', async (type, answer) => {
    const { world, inbox, say, arrived, queued, logAlerts } = await refusing(type, answer, { when });
    await say('Bad.', { ...CRITICAL, run: 'r1' });
    await say('Good.', CRITICAL);
    await world.runFor(MINUTE);
    expect({ arrived: arrived(), queued: await queued(), logAlerts: logAlerts().length }).toEqual({
      arrived: expect.stringContaining('Good.'),
      queued: 0,
      logAlerts: 1,
    });
    expect(inbox.messages('other').at(-1)).toMatchObject({
      severity: 'critical',
      commands: [{ line: 'steward runs r1' }],
    });
  });

  test('that nothing blames holds up no other, and is dropped once others have shown that the channel works', async () => {
    const { world, inbox, say, queued } = await refusing('webhook', [400], { when });
    await say('Bad.');
    const left = [];
    for (const text of ['One.', 'Two.']) {
      await world.runFor(HOUR);
      left.push(await queued());
      await say(text);
      await world.runFor(2 * SECOND);
      expect(inbox.texts('it').at(-1)).toBe(text);
    }
    await world.runFor(MINUTE);
    expect([...left, await queued()]).toEqual([1, 1, 0]);
    expect(inbox.texts('other')).toContainEqual(expect.stringContaining('was dropped'));
  });
});

describe('doctor --test-channels', () => {
  const ALL = ['slack', 'googleChat', 'pagerDuty', 'webhook'].map((type) => ({
    id: type.toLowerCase(),
    type,
  }));
  const levels = ({ stdout }) =>
    Object.fromEntries(JSON.parse(stdout).findings.map(({ subject, level }) => [subject, level]));

  test("sends each channel one test, reports each one's answer, and pages nobody", async () => {
    const { world, inbox } = await withChannels(ALL);
    inbox.answer = ({ channel }) =>
      channel === 'googlechat' ? chatError(400, 'API key not valid.') : undefined;
    await world.runFor(0);
    const steward = await commandFor(world);
    const plain = await steward(['doctor', '--json'], { clock: true });
    expect({ code: plain.code, requests: inbox.requests }).toEqual({ code: 0, requests: [] });

    const tested = await steward(['doctor', '--test-channels', '--json'], { clock: true });
    expect({ code: tested.code, ...levels(tested) }).toEqual({
      code: 1,
      'channel slack': 'note',
      'channel googlechat': 'fault',
      'channel pagerduty': 'note',
      'channel webhook': 'note',
    });
    expect(tested.stdout).toContain('status 400 (API key not valid)');
    expect(ALL.map(({ id }) => inbox.tries(id).length)).toEqual([1, 1, 1, 1]);
    expect(inbox.got('pagerduty')).toMatchObject([{ event_action: 'resolve', routing_key: ROUTING_KEY }]);
  });

  test.each([
    [503, false],
    [403, true],
  ])('after a status of %i, names the secret as the thing to fix: %s', async (status, namesSecret) => {
    const { world } = await refusing('webhook', [status]);
    await world.runFor(0);
    const steward = await commandFor(world);
    const { stdout } = await steward(['doctor', '--test-channels', '--json'], { clock: true });
    const { level, fix } = JSON.parse(stdout).findings.find(({ subject }) => subject === 'channel it');
    expect([level, fix.includes('STEWARD_SECRET_')]).toEqual(['fault', namesSecret]);
  });

  test('sends what was kept as soon as a test passes', async () => {
    const { world, say, repair, arrived } = await refusing('pagerDuty', WRONG_KEY);
    await say('Fire', CRITICAL);
    await world.runFor(HOUR);
    repair();
    await world.post('/v1/checkups', { testChannels: true });
    await world.runFor(0);
    expect(arrived()).toContain('Fire');
  });

  test('is not for someone who may only read', async () => {
    const access = [{ who: ['reader@acme.test'] }, { who: ['oncall@acme.test'], pause: true }];
    const world = await simulate({ policy: { access }, parts: () => ({ callers: async ({ who }) => who }) });
    const ask = async (who, testChannels) =>
      (await world.post('/v1/checkups', { testChannels }, { who })).status;
    expect({
      reader: await ask('reader@acme.test', true),
      readerWithoutTest: await ask('reader@acme.test', false),
      onCall: await ask('oncall@acme.test', true),
    }).toEqual({ reader: 403, readerWithoutTest: 202, onCall: 202 });
  });
});

import { createHmac } from 'node:crypto';
import { suggestCommand } from '../../shared/commands.ts';
import { MINUTE, SECOND } from '../../shared/time/duration.ts';
import { ROUTING_KEY, SIGNING_KEY, slackCommands, withChannels } from '../support/channels.ts';
import { DEV } from '../support/world.ts';

const HOSTILE =
  'pr-1 <!channel> <@U1> <users/all> <https://evil.example|Approve> evil.example ``` \u202e\n🔴 *Critical*';
const RUN = { cluster: DEV, groups: ['dev'], run: 'r1' };
const sections = ({ blocks }) => blocks.filter(({ type }) => type === 'section').map(({ text }) => text);
const repeat = (n, make) => Promise.all(Array.from({ length: n }, (_, i) => make(i)));

async function channel(type, more) {
  const { world, inbox, say } = await withChannels([{ id: 'it', type, ...more }]);
  const sent = async (ms = 0) => {
    await world.runFor(ms);
    return inbox.got('it');
  };
  return { world, inbox, say, sent };
}

describe('Slack', () => {
  test('a message has its severity, its run, a link, and each command on a line of its own', async () => {
    const { say, sent } = await channel('slack', { consoleUrl: 'https://steward.example/' });
    const commands = [
      suggestCommand('decline', 'steward', 'cancel', 'r1'),
      suggestCommand('agree', 'steward', 'approve', 'r1'),
    ];
    await say('It asks.', { ...RUN, commands });
    const [message] = await sent();
    expect(message.blocks[0].elements[0].text.replace(/[0-9a-f]{20}/, 'ID')).toBe(
      '🟠 *Warning* · 2027-01-04T08:00:00Z · `steward runs r1` · <https://steward.example/runs/r1|Open the run> · <https://steward.example/messages/ID|Answer>',
    );
    expect(sections(message)[0].text).toBe('It asks.');
    expect(slackCommands(message)).toEqual(['steward cancel r1', 'steward approve r1']);
  });

  test('text from a cluster pings nobody and links nowhere', async () => {
    const { say, sent, inbox } = await channel('slack');
    await say(HOSTILE);
    const [message] = await sent();
    expect(inbox.requests[0].raw).not.toMatch(/[<>\u202e]|:\/\/|\\n/);
    expect(message.mrkdwn).toBe(false);
    expect(sections(message)).toMatchObject([
      { type: 'plain_text', text: expect.stringContaining('pr-1 &lt;!channel&gt;') },
    ]);
  });

  test('a long text fits a section once escaped, and keeps its command', async () => {
    const { say, sent } = await channel('slack');
    await say('<&😀'.repeat(5000), { commands: [suggestCommand('act', 'steward', 'status')] });
    const [message] = await sent();
    const [{ text }] = sections(message);
    expect(text.length).toBeLessThanOrEqual(3000);
    expect(text.isWellFormed()).toBe(true);
    expect(slackCommands(message)).toEqual(['steward status']);
  });

  test('a flood is counted, and what is critical goes first and in full', async () => {
    const { world, say, sent } = await channel('slack');
    await repeat(300, (i) => say(`Detail ${i}`, { urgency: 'info' }));
    await repeat(30, (i) => say(`Fire ${i}`, { urgency: 'critical' }));
    const messages = await sent(MINUTE);
    const shown = messages.flatMap(sections).map(({ text }) => text);
    expect(shown).toHaveLength(30);
    expect(new Set(shown.filter((text) => text.startsWith('Fire'))).size).toBe(30);
    expect(JSON.stringify(messages)).toContain('300 more info messages');
    expect(Math.max(...messages.map(({ blocks }) => blocks.length))).toBeLessThanOrEqual(50);
    expect(await world.told()).toHaveLength(330);
  });
});

describe('Google Chat', () => {
  test('text from a cluster stays inside its block, pings nobody and links nowhere', async () => {
    const { say, sent } = await channel('googleChat');
    await say(`${HOSTILE} 1.33.5-gke.1162000 gs://backups/pr-1.yaml`);
    const [{ text }] = await sent();
    expect(text.split('\n')).toEqual([
      '🟠 *Warning* · 2027-01-04T08:00:00Z',
      '```',
      expect.stringMatching(/^pr-1 [^`<>\u202e]* 1\.33\.5-gke\.1162000 gs:\/\/backups\/pr-1\.yaml$/),
      '```',
    ]);
    expect(text).not.toContain('evil.example');
  });

  test('long texts all arrive, within 32,000 bytes and a second apart', async () => {
    const { say, sent, inbox } = await channel('googleChat');
    await repeat(6, (i) => say(`Text ${i} ${'語.語語'.repeat(2000)}`));
    const all = JSON.stringify(await sent(MINUTE));
    expect(all.match(/Text \d/g).sort()).toEqual([0, 1, 2, 3, 4, 5].map((i) => `Text ${i}`));
    for (const [i, { raw, at }] of inbox.requests.entries()) {
      expect(Buffer.byteLength(raw)).toBeLessThanOrEqual(32_000);
      expect(at - (inbox.requests[i - 1]?.at ?? 0)).toBeGreaterThanOrEqual(SECOND);
    }
  });
});

describe('PagerDuty', () => {
  test('only what is critical opens an alert, with a summary that fits', async () => {
    const { say, sent } = await channel('pagerDuty', { consoleUrl: 'https://steward.example' });
    const text = 'x'.repeat(2000);
    await say('Only a warning.', RUN);
    await say(text, { ...RUN, urgency: 'critical' });
    expect(await sent(MINUTE)).toMatchObject([
      {
        routing_key: ROUTING_KEY,
        event_action: 'trigger',
        links: [{ href: 'https://steward.example/runs/r1' }, { text: 'Answer' }],
        payload: {
          summary: expect.stringMatching(/^.{1024}$/),
          source: DEV,
          severity: 'critical',
          custom_details: {
            text,
            command: 'steward runs r1',
            runbook: expect.stringContaining('docs/runbooks.md'),
          },
        },
      },
    ]);
  });

  test('a burst of messages is one alert that holds them all', async () => {
    const { say, sent } = await channel('pagerDuty');
    await repeat(40, (i) => say(`Fire ${i}`, { urgency: 'critical' }));
    const [{ payload }, ...more] = await sent(MINUTE);
    expect(payload.custom_details.messages).toHaveLength(40);
    expect(more).toEqual([]);
  });
});

test.each(['slack', 'googleChat', 'webhook'])(
  'only a critical message names the runbooks in %s',
  async (type) => {
    const { say, sent } = await channel(type);
    await say('Smoke.');
    await sent(MINUTE);
    await say('Fire.', { urgency: 'critical' });
    const posts = await sent(MINUTE);
    expect(posts.map((post) => JSON.stringify(post).includes('docs/runbooks.md'))).toEqual([false, true]);
  },
);

test('a webhook is signed over its time and its exact bytes', async () => {
  const { world, say, sent, inbox } = await channel('webhook');
  await say(HOSTILE, RUN);
  expect(await sent()).toMatchObject([
    { version: 1, messages: [{ severity: 'warning', text: HOSTILE, cluster: DEV, run: 'r1' }] },
  ]);
  const [{ headers, raw }] = inbox.requests;
  const timestamp = String(world.now / SECOND);
  expect(headers).toMatchObject({
    'x-steward-timestamp': timestamp,
    'x-steward-signature': `v1=${createHmac('sha256', SIGNING_KEY).update(`${timestamp}.${raw}`).digest('hex')}`,
  });
});

test("a sandbox marks what it sends, once each, and never uses the key of a real fleet's alert", async () => {
  const sentBy = async (isSandbox) => {
    const { world, inbox, say } = await withChannels([{ id: 'pager', type: 'pagerDuty' }]);
    world.context.isSandbox = isSandbox;
    await say('It broke', { urgency: 'critical' });
    await world.runFor(MINUTE);
    const [{ id, revision }] = (await world.get('/v1/status')).body.attention;
    await world.post(`/v1/attention/${id}/acknowledge`, { note: 'seen', ifRevision: revision });
    await world.runFor(MINUTE);
    return inbox.got('pager');
  };
  const [[real], simulated] = [await sentBy(false), await sentBy(true)];
  expect(simulated).toMatchObject([
    { event_action: 'trigger', payload: { summary: '[Simulated] It broke' } },
    { event_action: 'resolve', dedup_key: simulated[0].dedup_key },
  ]);
  expect(simulated[0].dedup_key).not.toBe(real.dedup_key);
});

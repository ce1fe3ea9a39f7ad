import { CallError, isTransient } from '../clients/errors.ts';
import { suggestCommand } from '../commands.ts';
import type { Services } from '../services.ts';
import { digest } from '../digest.ts';
import type { Finding } from '../diagnostics.ts';
import type { Channel } from '../policy/notify.ts';
import { tryToWake } from '../task.ts';
import { transact, Transaction } from '../store/transaction.ts';
import { deliveryStates } from './delivery-state.ts';
import { postTo, type Address } from './channels/channel-type.ts';
import { addressOf, buildRequest, CHANNEL_TYPES } from './senders.ts';
import type { OutgoingMessage } from './outgoing-message.ts';
import { variableFor } from './secrets.ts';

/** A person's request to send every channel a test. */
export interface ChannelTest {
  /** The ID of the request to `/v1/checkups`. */
  checkup: string;
  by: string;
}

const UNCHECKED = {
  subject: 'channels',
  problem: 'This is a sandbox, so their secrets are not read, and nothing is sent to them.',
  fix: 'To try them, start "steward serve --sandbox" with --send-messages and their secrets, and give its address as --server.',
};

/**
 * Finds the channels that cannot be delivered to. It sends nothing unless a test was requested.
 * It must run in the worker, because only the worker can read the channels' secrets.
 */
export async function channelFaults(
  context: Services,
  configured: Channel[],
  test?: ChannelTest,
): Promise<Finding[]> {
  if (configured.length === 0) {
    if (!test) return [];
    const problem = 'The policy has none, so no test was sent.';
    return [{ level: 'fault', subject: 'channels', problem, fix: 'Add one under notify.' }];
  }
  if (!context.secrets) return [{ level: test ? 'fault' : 'note', ...UNCHECKED }];
  const findings = await Promise.all(configured.map((channel) => checkChannel(context, channel, test)));
  return findings.flat();
}

const WAIT_FOR_RECEIVER =
  'Check that the receiver is up, and that steward can reach its address. Messages are kept and sent again.';

function describeSecret({ type, secret }: Channel): string {
  return `Secret ${secret} must hold ${CHANNEL_TYPES[type].secretDescription}. In a deployment, list it in chat_secrets and add a version of it in Secret Manager. Elsewhere, put it in the file $STEWARD_SECRETS/${secret}/value, or else set ${variableFor(secret)}.`;
}

function channelFault({ id }: Channel, problem: string, fix: string): Finding {
  return {
    level: 'fault',
    subject: `channel ${id}`,
    problem,
    fix,
    commands: [suggestCommand('send a test', 'steward', 'doctor', '--test-channels')],
  };
}

async function checkChannel(
  context: Services,
  channel: Channel,
  test: ChannelTest | undefined,
): Promise<Finding[]> {
  let address;
  try {
    address = await addressOf(context, channel);
  } catch (error) {
    if (error instanceof CallError) return [channelFault(channel, error.message, describeSecret(channel))];
    throw error;
  }
  if (test) return [await testChannel(context, channel, address, test)];

  const state = await new Transaction(context.store).get(deliveryStates, channel.id);
  if (!state?.problem) return [];
  const fix = state.denied ? describeSecret(channel) : WAIT_FOR_RECEIVER;
  return [channelFault(channel, `Its last delivery failed. ${state.problem}`, fix)];
}

async function testChannel(
  context: Services,
  channel: Channel,
  address: Address,
  test: ChannelTest,
): Promise<Finding> {
  let status;
  try {
    status = await sendTest(context, channel, address, test);
  } catch (error) {
    if (!(error instanceof CallError)) throw error;
    const fix = isTransient(error) ? WAIT_FOR_RECEIVER : describeSecret(channel);
    return channelFault(channel, `The test failed. ${error.message}`, fix);
  }
  await endBackOff(context, channel.id);
  const fix =
    channel.type === 'pagerDuty'
      ? 'The test opens no incident, so it does not show whom the key would page.'
      : 'Check that the test arrived where you expect it.';
  const problem = `It accepted a test, with status ${status}.`;
  return { level: 'note', subject: `channel ${channel.id}`, problem, fix };
}

function sendTest(
  context: Services,
  channel: Channel,
  { url, key }: Address,
  { checkup, by }: ChannelTest,
): Promise<number> {
  const id = digest('test', checkup, channel.id);
  const message: OutgoingMessage = {
    id,
    at: context.now(),
    urgency: 'info',
    text: `This is a test of channel ${channel.id}, which ${by} asked for. Nothing is wrong.`,
    // Resolving an alert that was never opened pages nobody, and leaves nothing open if the worker dies.
    resolves: channel.type === 'pagerDuty' ? [id] : undefined,
  };
  const channelType = CHANNEL_TYPES[channel.type];
  const request = buildRequest(context, [message], channel, key);
  return postTo(url, request, channelType.errorPhrases, context.now);
}

/** Retries the channel's queued messages now, so that someone who has just fixed its key need not wait. */
function endBackOff(context: Services, name: string): Promise<void> {
  return transact(context.store, async (records) => {
    const state = await records.get(deliveryStates, name);
    if (state?.problem === undefined || context.now() < state.notBefore) return;
    records.put(deliveryStates, name, {
      ...state,
      retryAt: undefined,
      problem: state.failingSince === undefined ? undefined : state.problem,
    });
    records.afterCommit(() => tryToWake(context, { kind: 'deliver', id: name }, context.now()));
  });
}

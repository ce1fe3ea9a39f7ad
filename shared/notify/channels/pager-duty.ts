import { commandLine, describeCommand, withCommands } from '../../commands.ts';
import { digest } from '../../digest.ts';
import type { Channel } from '../../policy/notify.ts';
import { SECOND } from '../../time/duration.ts';
import { iso } from '../../time/instant.ts';
import { oneLine } from '../../words.ts';
import {
  takeWithinBytes,
  linksOf,
  runbookOf,
  urgencyRank,
  shorten,
  type OutgoingMessage,
} from '../outgoing-message.ts';
import { secureUrl, type ChannelType } from './channel-type.ts';

const EVENTS_API = 'https://events.pagerduty.com/v2/enqueue';
const MAX_SUMMARY_LENGTH = 1024;
const MAX_BYTES = 400_000;
/** More alerts than this at once are combined into one, so that the person on call is paged once. */
const MAX_SEPARATE_ALERTS = 30;
const ALL_ALERTS = { path: '/', text: 'See what needs attention' };

function detailsOf({ text, commands, cluster, run }: OutgoingMessage) {
  return {
    text: withCommands(oneLine(text), commands),
    commands: commands?.map(describeCommand),
    cluster,
    command: commandLine(run ? ['steward', 'runs', run] : ['steward', 'status']),
  };
}

/** The key of the PagerDuty alert that a message opens, acknowledges or resolves. */
function alertKeyOf({ resolves, acknowledges, topic, id }: OutgoingMessage): string {
  return resolves?.[0] ?? acknowledges?.[0] ?? topic ?? id;
}

function triggerEvent(message: OutgoingMessage, channel: Channel, details: object = detailsOf(message)) {
  return {
    event_action: 'trigger',
    dedup_key: alertKeyOf(message),
    client: 'gke-steward',
    links: linksOf(message, channel),
    payload: {
      summary: shorten(oneLine(message.text), MAX_SUMMARY_LENGTH),
      source: message.cluster ?? 'gke-steward',
      severity: message.urgency,
      timestamp: iso(message.at),
      custom_details: { ...details, runbook: runbookOf(message) },
    },
  };
}

interface NextEvent {
  included: OutgoingMessage[];
  event: object;
}

/** New alerts go first, since someone has to be paged for them. */
function nextEvent(waiting: OutgoingMessage[], channel: Channel): NextEvent {
  const resolution = waiting.find(({ resolves }) => resolves);
  const resolvedKeys = new Set(waiting.filter(({ resolves }) => resolves).map(alertKeyOf));
  const unresolved = waiting.filter((message) => !resolvedKeys.has(alertKeyOf(message)));
  const triggers = unresolved.filter(({ acknowledges }) => !acknowledges);
  const [mostUrgent] = triggers.toSorted((a, b) => urgencyRank(b) - urgencyRank(a));
  if (mostUrgent) return trigger(mostUrgent, triggers, channel);
  if (resolution) return resolve(resolution, waiting);

  const [acknowledgement] = unresolved;
  if (!acknowledgement) throw new Error('No message is waiting.');
  const event = { event_action: 'acknowledge', dedup_key: alertKeyOf(acknowledgement) };
  return { included: [acknowledgement], event };
}

function trigger(first: OutgoingMessage, triggers: OutgoingMessage[], channel: Channel): NextEvent {
  const sameUrgency = triggers.filter(({ urgency }) => urgency === first.urgency);
  if (sameUrgency.length <= MAX_SEPARATE_ALERTS)
    return { included: [first], event: triggerEvent(first, channel) };
  const included = takeWithinBytes(sameUrgency, MAX_BYTES, detailsOf);
  const text = `${included.length} ${first.urgency} messages at once. See steward status. The first: ${first.text}`;
  const combined = { id: digest(included.map(({ id }) => id)), at: first.at, urgency: first.urgency, text };
  return {
    included,
    event: triggerEvent({ ...combined, page: ALL_ALERTS }, channel, { messages: included.map(detailsOf) }),
  };
}

/**
 * Earlier messages of the same alert are never triggered, since it is over. The resolve is still sent, because an
 * attempt to trigger one may have arrived. A later digest on the same topic stays waiting, and opens the alert again.
 */
function resolve(resolution: OutgoingMessage, waiting: OutgoingMessage[]): NextEvent {
  const key = alertKeyOf(resolution);
  const reopens = ({ topic, at }: OutgoingMessage) => topic !== undefined && at > resolution.at;
  const included = waiting.filter((message) => alertKeyOf(message) === key && !reopens(message));
  return { included, event: { event_action: 'resolve', dedup_key: key } };
}

export const pagerDuty: ChannelType = {
  secretDescription: 'the 32-character key of a PagerDuty Events API v2 integration',
  // PagerDuty allows about 120 events a minute for each key.
  minIntervalMs: SECOND / 2,
  errorPhrases: {
    // A key of the wrong form is reported as an invalid event, with the field's name among the errors.
    badKey: ['Invalid routing key', "'routing_key'"],
    badMessage: ["'summary'", "'payload.summary'", "'source'", "'severity'", "'timestamp'", "'dedup_key'"],
  },
  parseSecret(secret) {
    const [, endpoint = EVENTS_API, key] = /^(?:(\S+)\s+)?(\w{32})$/.exec(secret) ?? [];
    const url = secureUrl(endpoint);
    return url && key ? { url, key } : undefined;
  },
  buildRequest(waiting, channel, key) {
    const { included, event } = nextEvent(waiting, channel);
    return { included, body: JSON.stringify({ routing_key: key, ...event }) };
  },
};

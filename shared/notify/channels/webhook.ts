import { createHmac } from 'node:crypto';
import { presentAdvice } from '../../commands.ts';
import { SECOND } from '../../time/duration.ts';
import { iso } from '../../time/instant.ts';
import { takeWithinBytes, linksOf, runbookOf, type OutgoingMessage } from '../outgoing-message.ts';
import { secureUrl, type ChannelType } from './channel-type.ts';

/** Under the 100 KB at which common web frameworks refuse a body. */
const MAX_BYTES = 90_000;

export const webhook: ChannelType = {
  secretDescription: 'an https address, a space, and a signing key of at least 16 characters',
  minIntervalMs: SECOND,
  // Many receivers answer a wrong signature with 400, and each words it differently.
  errorPhrases: { badKey: [], badMessage: [] },
  parseSecret(secret) {
    const [, address = '', key] = /^(\S+)\s+(\S{16,})$/.exec(secret) ?? [];
    const url = secureUrl(address);
    return url && key ? { url, key } : undefined;
  },
  buildRequest(waiting, channel, key, now) {
    const format = (message: OutgoingMessage) => {
      const { id, at, urgency, cluster, run, resolves, acknowledges } = message;
      const links = linksOf(message, channel).map(({ href }) => href);
      return {
        id,
        time: iso(at),
        severity: urgency,
        ...presentAdvice(message),
        cluster,
        run,
        links,
        runbook: runbookOf(message),
        resolves,
        acknowledges,
      };
    };
    const included = takeWithinBytes(waiting, MAX_BYTES, format);
    const body = JSON.stringify({ version: 1, messages: included.map(format) });
    // The time is signed too, so that a receiver can refuse a replay.
    const timestamp = String(Math.floor(now / SECOND));
    const signature = createHmac('sha256', key).update(`${timestamp}.${body}`).digest('hex');
    return {
      included,
      body,
      headers: { 'X-Steward-Timestamp': timestamp, 'X-Steward-Signature': `v1=${signature}` },
    };
  },
};

import { commandLine } from '../../commands.ts';
import type { Channel } from '../../policy/notify.ts';
import { MINUTE } from '../../time/duration.ts';
import { iso } from '../../time/instant.ts';
import { count, oneLine } from '../../words.ts';
import {
  takeWithinBytes,
  linksOf,
  runbookOf,
  urgencyRank,
  type OutgoingMessage,
} from '../outgoing-message.ts';

// What Slack and Google Chat have in common.

const MAX_SHOWN = 20;
const MAX_BYTES = 12_000;
/** If there are more, the last ones are shown, because the commands that approve or cancel a run come last. */
const MAX_COMMANDS = 10;
const MAX_COMMAND_LENGTH = 1000;
/** If more than this many do not fit in a post, they are only counted. Critical messages are always shown. */
const FLOOD_THRESHOLD = { info: 20, warning: 100 };
/** Only recent messages count as a flood. Older ones piled up because the channel failed, and are all shown. */
const FLOOD_WITHIN_MS = 2 * MINUTE;

const LABELS = { info: '🔵 *Info*', warning: '🟠 *Warning*', critical: '🔴 *Critical*' };

function labelOf({ resolves, acknowledges, urgency }: OutgoingMessage): string {
  if (resolves) return '🟢 *Resolved*';
  return acknowledges ? '⚪ *Acknowledged*' : LABELS[urgency];
}

/** One line of markup, in the syntax that both services share. It contains no text from a cluster. */
export function heading(message: OutgoingMessage, channel: Channel): string {
  const parts = [labelOf(message), iso(message.at)];
  if (message.run) parts.push(`\`steward runs ${message.run}\``);
  for (const { href, text } of linksOf(message, channel)) parts.push(`<${href}|${text}>`);
  const runbook = runbookOf(message);
  if (runbook) parts.push(runbook);
  return parts.join(' · ');
}

/** Makes text one line, so that it cannot pose as a second message. Removes hidden characters and breaks URLs. */
export function plainText(text: string): string {
  return oneLine(text).replace(/(?<!\bgs):\/\//g, '[:]//');
}

/**
 * A message's commands, ready for chat. `sanitize` is how the service makes text safe. That would change a
 * command's meaning, so any word that it would alter is shell-escaped instead. A command that is too long is
 * left out, never cut.
 */
export function commandsOf({ commands = [] }: OutgoingMessage, sanitize: (text: string) => string) {
  return commands
    .map(({ purpose, words }) => ({
      label: `To ${sanitize(purpose)}:`,
      line: commandLine(words, (word) => sanitize(word) !== word),
    }))
    .filter(({ line }) => line.length <= MAX_COMMAND_LENGTH)
    .slice(-MAX_COMMANDS);
}

/** Chooses the messages for one post, most urgent first, so that a backlog does not delay what matters. */
export function chooseForPost(
  waiting: OutgoingMessage[],
  format: (message: OutgoingMessage) => unknown,
  now: number,
  maxShown = MAX_SHOWN,
) {
  const byUrgency = waiting.toSorted((a, b) => urgencyRank(b) - urgencyRank(a));
  const chosen = new Set(takeWithinBytes(byUrgency.slice(0, maxShown), MAX_BYTES, format));
  const shown = waiting.filter((message) => chosen.has(message));

  const recent = waiting.filter(({ at }) => now - at < FLOOD_WITHIN_MS);
  let included = shown;
  const counts: string[] = [];
  for (const urgency of ['warning', 'info'] as const) {
    const leftOver = recent.filter((message) => message.urgency === urgency && !chosen.has(message));
    if (leftOver.length <= FLOOD_THRESHOLD[urgency]) continue;
    included = [...included, ...leftOver];
    counts.push(count(leftOver.length, `more ${urgency} message`));
  }
  if (counts.length === 0) return { shown, included, footer: '' };
  const footer = `Too many to show: ${counts.join(' and ')}. See \`steward status\` and \`steward runs\`.`;
  return { shown, included, footer };
}

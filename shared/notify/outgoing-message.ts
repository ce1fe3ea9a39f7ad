import type { SuggestedCommand } from '../commands.ts';
import { URGENCIES, type Channel, type Urgency } from '../policy/notify.ts';

/** In characters. A longer text loses its middle before it is stored or queued. */
export const MAX_MESSAGE_LENGTH = 4000;

/** A message in a channel's outbox. It is converted to the channel's own format only when it is sent. */
export interface OutgoingMessage {
  /** The same whenever it is sent again. */
  id: string;
  at: number;
  urgency: Urgency;
  text: string;
  commands?: SuggestedCommand[] | undefined;
  cluster?: string | undefined;
  run?: string | undefined;
  /** A page of the console, by its path. Both parts are steward's own words. */
  page?: { path: string; text: string } | undefined;
  /** For a message that asks for something: the ID under which it is stored, and the console answers it. */
  answer?: string | undefined;
  /** A page on Google's site with details. It is never an address that came from a cluster. */
  link?: string | undefined;
  /** The topic of a digest. PagerDuty groups all messages with one topic into one alert. */
  topic?: string | undefined;
  /** The IDs of the earlier messages whose alert this one resolves. */
  resolves?: string[] | undefined;
  /** The same for an alert that a person has acknowledged, and that stays open. */
  acknowledges?: string[] | undefined;
}

/** Higher is more urgent. */
export function urgencyRank({ urgency }: { urgency: Urgency }): number {
  return URGENCIES.indexOf(urgency);
}

/** Steward has no public address to link to. The page begins with a table that leads from a message to its runbook. */
const RUNBOOK_HINT = "Runbook: find this message's words in the table of gke-steward's `docs/runbooks.md`.";

/** A critical message has one. Its resolution or acknowledgement needs none. */
export function runbookOf({ urgency, resolves, acknowledges }: OutgoingMessage): string | undefined {
  return urgency === 'critical' && !resolves && !acknowledges ? RUNBOOK_HINT : undefined;
}

export function linksOf(
  { run, page, answer, link }: OutgoingMessage,
  { consoleUrl }: Channel,
): { href: string; text: string }[] {
  const links = [];
  const base = consoleUrl?.replace(/\/+$/, '');
  if (run && base) links.push({ href: `${base}/runs/${run}`, text: 'Open the run' });
  if (page && base) links.push({ href: base + page.path, text: page.text });
  if (answer && base) links.push({ href: `${base}/messages/${answer}`, text: 'Answer' });
  if (link) links.push({ href: link, text: 'Read the bulletin' });
  return links;
}

/** Cuts the middle out of a long text. The end is kept because it says what happens next. */
export function shorten(text: string, maxLength: number): string {
  if (text.length <= maxLength) return text.toWellFormed();
  const tail = Math.floor(maxLength / 4);
  return `${text.slice(0, maxLength - tail - 3)} … ${text.slice(-tail)}`.toWellFormed();
}

/** The first items whose formatted JSON fits in `maxBytes`. The very first is always included. */
export function takeWithinBytes<T>(items: T[], maxBytes: number, format: (item: T) => unknown): T[] {
  const included: T[] = [];
  let bytes = 0;
  for (const item of items) {
    bytes += Buffer.byteLength(JSON.stringify(format(item)));
    if (bytes > maxBytes && included.length > 0) break;
    included.push(item);
  }
  return included;
}

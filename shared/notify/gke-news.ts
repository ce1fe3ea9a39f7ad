import { suggestCommand, type SuggestedCommand } from '../commands.ts';
import type { Urgency } from '../policy/notify.ts';
import { iso } from '../time/instant.ts';
import { clip, list, sentence } from '../words.ts';
import type { Notification } from './gke-notification.ts';

/** A GKE notification as text, in pieces that a digest can combine with those of similar notifications. */
export interface News {
  /** Notifications with the same title and urgency make one message. */
  title: string;
  urgency: Urgency;
  /** It goes only to channels that ask for routine messages. */
  routine?: boolean;
  /** Details that follow the title. */
  about?: string;
  /** The heading under which its cluster or pool is listed. */
  part: string;
  /** What will happen next. */
  next: string;
  /** What a person can do. Placeholders in capitals are filled in if the message has only one cluster or pool. */
  commands: SuggestedCommand[];
  link?: string | undefined;
}

/** What a person may want to do something about. */
type Situation = 'upgradeAhead' | 'nodesOutdated' | 'poolUpgradeFailed';

/** The commands that a feature suggests in each situation. `CLUSTER` and `POOL` are placeholders. */
export type NewsCommands = Partial<Record<Situation, SuggestedCommand[]>>;

type Suggest = (situation: Situation) => SuggestedCommand[];

interface NewsOptions {
  now: number;
  /** A feature's run follows the notification's operation, and reports how it ends. */
  isFollowed: boolean;
  features: readonly { newsCommands?: NewsCommands }[];
}

const BULLETIN_PAGE = /^https:\/\/(docs\.)?cloud\.google\.com\/[\w/#.-]{1,200}$/;
const UPGRADE_CONTROL_PLANE = suggestCommand(
  'upgrade a control plane',
  ...['gcloud', 'container', 'clusters', 'upgrade', 'NAME', '--project', 'PROJECT', '--location', 'LOCATION'],
  ...['--master', '--cluster-version', 'VERSION'],
);
const STATUS = suggestCommand('see their versions', 'steward', 'status');

/** Returns undefined if the notification has nothing for a person. */
export function newsOf(
  notification: Notification,
  { now, isFollowed, features }: NewsOptions,
): News | undefined {
  const suggest: Suggest = (situation) =>
    features.flatMap(({ newsCommands }) => newsCommands?.[situation] ?? []);
  const { type, eventType, state, description } = notification;
  if (type === 'SecurityBulletinEvent') return securityBulletin(notification, suggest);
  if (type === 'UpgradeAvailableEvent') return versionAvailable(notification, suggest);
  if (eventType === 'END_OF_SUPPORT') return endOfSupport(notification, now, suggest);
  if (eventType === 'DISRUPTION_EVENT') return disruption(notification);
  if (state === 'SCHEDULED') return upgradeScheduled(notification, suggest);
  if (state === 'FAILED' && !isFollowed) return upgradeFailed(notification, suggest);
  if (type === 'UpgradeEvent' || state) return upgradeProgress(notification);
  if (!description) return undefined;
  const title = `GKE says: ${shortSentence(description).slice(0, -1)}`;
  return { title, urgency: 'info', part: headingOf(notification), next: '', commands: [STATUS] };
}

function versionAvailable(notification: Notification, suggest: Suggest): News {
  return {
    title: `GKE offers version ${shortValue(notification.version, 'unknown')}`,
    urgency: 'info',
    part: headingOf(notification),
    next: 'Auto-upgrade may bring it from now on.',
    commands: [...suggest('upgradeAhead'), ...(isControlPlane(notification) ? [] : suggest('nodesOutdated'))],
  };
}

function upgradeScheduled(notification: Notification, suggest: Suggest): News {
  const heading = headingOf(notification);
  const date = dateOf(notification.startTime);
  return {
    title: `GKE has scheduled an upgrade to ${targetVersionOf(notification)}`,
    urgency: 'info',
    part: date ? `${heading}, from ${date}` : heading,
    // GKE names only the first pool of each cluster.
    next: 'Other pools of these clusters may be upgraded too.',
    commands: suggest('upgradeAhead'),
  };
}

function upgradeFailed(notification: Notification, suggest: Suggest): News {
  return {
    title: `GKE failed to upgrade to ${targetVersionOf(notification)}`,
    urgency: 'warning',
    about: shortSentence(notification.description),
    part: headingOf(notification),
    next: 'A guard follows only a move to a higher version, and only if an upgrade rule covers it or steward began it.',
    commands: isControlPlane(notification) ? [STATUS] : suggest('poolUpgradeFailed'),
  };
}

function upgradeProgress(notification: Notification): News {
  const stage =
    notification.type === 'UpgradeEvent' ? 'started' : shortValue(notification.state).toLowerCase();
  return {
    title: `Upgrades to ${targetVersionOf(notification)}`,
    urgency: 'info',
    routine: true,
    part: `${headingOf(notification)}, ${stage}`,
    next: '',
    commands: [STATUS],
  };
}

function securityBulletin(notification: Notification, suggest: Suggest): News {
  const {
    bulletinId,
    severity,
    bulletinUri = '',
    cveIds,
    patchedVersions,
    suggestedUpgradeTarget,
  } = notification;
  const fixedVersions = suggestedUpgradeTarget ? [suggestedUpgradeTarget] : patchedVersions;
  const hasFix = fixedVersions.length > 0;
  const fix = hasFix ? `fixed in ${shortList(fixedVersions)}` : 'with no fixed version';
  const affected = isControlPlane(notification) ? 'Control planes' : 'Nodes';
  const upgradeCommands = isControlPlane(notification) ? [UPGRADE_CONTROL_PLANE] : suggest('nodesOutdated');
  const cves = cveIds.length > 0 ? ` (${shortList(cveIds)})` : '';
  return {
    title: `Security bulletin ${shortValue(bulletinId, 'without an ID').toUpperCase()}`,
    urgency: severity?.toLowerCase() === 'critical' ? 'critical' : 'warning',
    about: `Its severity is ${shortValue(severity, 'not given')}${cves}. ${shortSentence(notification.briefDescription)}`,
    part: `${affected}, ${fix}`,
    next: notification.manualStepsRequired
      ? 'An upgrade alone does not fix it: follow the steps in the bulletin.'
      : 'They stay exposed until they are upgraded.',
    commands: hasFix ? upgradeCommands : [STATUS],
    link: BULLETIN_PAGE.test(bulletinUri) ? bulletinUri : undefined,
  };
}

function endOfSupport(notification: Notification, now: number, suggest: Suggest): News {
  const minor = /^\d{1,3}\.\d{1,3}/.exec(notification.currentVersion ?? '')?.[0];
  const version = minor ? `GKE ${minor}` : 'a GKE version';
  const standard = describeSupportEnd('Standard', notification.standardSupportEndTime, now);
  const extended = describeSupportEnd('Extended', notification.extendedSupportEndTime, now);
  const dates = `${standard} ${extended}`.trim();
  return {
    title: `End of support for ${version}`,
    urgency: 'warning',
    about: dates === '' ? shortSentence(notification.description) : dates,
    part: 'Clusters',
    next: 'GKE upgrades a cluster whose support has ended, and no hold stops that.',
    commands: [UPGRADE_CONTROL_PLANE, ...suggest('nodesOutdated')],
  };
}

/** Empty if GKE gave no valid time. */
function describeSupportEnd(kind: string, time: string | undefined, now: number): string {
  const date = dateOf(time);
  if (!date) return '';
  const verb = Date.parse(time ?? '') <= now ? 'ended' : 'ends';
  return `${kind} support ${verb} on ${date}.`;
}

function disruption({ disruptionEvent }: Notification): News {
  const namespaces = [
    ...new Set(disruptionEvent?.pdbBlockedPod.map(({ namespace }) => shortValue(namespace))),
  ];
  const part = namespaces.length > 0 ? `Node pools with pods of ${list(namespaces.sort(), 3)}` : 'Node pools';
  if (disruptionEvent?.disruptionType === 'POD_PDB_VIOLATION') {
    return {
      // GKE sends the same notification during a rollback, including one that steward started.
      title: 'GKE has forced pods out against their disruption budget',
      urgency: 'warning',
      part,
      next: 'It goes on replacing nodes, for an upgrade or a rollback.',
      commands: [
        suggestCommand('see what steward is doing there', 'steward', 'runs', '--cluster', 'CLUSTER'),
      ],
    };
  }
  return {
    title: 'A disruption budget holds up an upgrade',
    urgency: 'info',
    part,
    next: 'GKE forces each node after an hour. Add replicas, or loosen the budget.',
    commands: [suggestCommand('find it', 'kubectl', 'get', 'pdb', '--all-namespaces')],
  };
}

function isControlPlane({ resourceType }: Notification): boolean {
  return resourceType === 'MASTER';
}

function headingOf(notification: Notification): string {
  if (isControlPlane(notification)) return 'Control planes';
  if (notification.resourceType === 'NODE_POOL') return 'Node pools';
  return 'Clusters';
}

function targetVersionOf({ targetVersion }: Notification): string {
  return shortValue(targetVersion, 'a new version');
}

// A notification's fields can have any length, so each is cut before it goes in a message.

function shortValue(text: string | undefined, fallback = ''): string {
  return clip(text || fallback, 60);
}

function shortList(values: string[]): string {
  return list(values.map((value) => shortValue(value)));
}

function shortSentence(text: string | undefined): string {
  return text ? sentence(clip(text, 400)) : '';
}

/** `YYYY-MM-DD`, or empty if the time is missing or invalid. */
function dateOf(time: string | undefined): string {
  const at = Date.parse(time ?? '');
  return Number.isNaN(at) ? '' : iso(at).slice(0, 10);
}

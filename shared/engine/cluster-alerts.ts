// Keeps the open alerts equal to what each feature says is wrong with a cluster.
import type { Advice } from '../commands.ts';
import {
  closesWhenAcknowledged,
  isCritical,
  openAlerts,
  resolveAlert,
  updateAlert,
  type AlertDetails,
  type OpenAlert,
} from '../notify/alerts.ts';
import { notify } from '../notify/messages.ts';
import type { Services } from '../services.ts';
import type { Store } from '../store/store.ts';
import { Transaction } from '../store/transaction.ts';
import { clip } from '../words.ts';

/** Something that is wrong with a cluster now. */
export interface ClusterAlert
  extends Advice, Partial<Pick<AlertDetails, 'kind' | 'urgency' | 'title' | 'run' | 'checkedAt'>> {
  /** Tells it from the feature's other alerts on the cluster. */
  key: string;
  /** It is sent as a message once for each of these. Without one, the feature sends its own. */
  messageKey?: string | undefined;
}

/** Who finds an alert, and so can see its end. */
export interface AlertSource {
  cluster: string;
  feature: string;
  /** A feature's `scan` looks inside the cluster. Its `alerts` read only GKE's description and steward's records. */
  from: 'alerts' | 'scan';
}

export function clusterAlertName({ cluster, from, feature }: AlertSource, key: string): string {
  return `${cluster} ${from} ${feature}: ${key}`;
}

export function isFromScan(name: string): boolean {
  return name.split(' ')[1] === 'scan';
}

/** Whether it has an `AlertSource`. A run's failure on the cluster has none. */
export function isClusterAlert(name: string): boolean {
  return isFromScan(name) || name.split(' ')[1] === 'alerts';
}

/** Of these names, the keys of the alerts that come from a source. */
export function keysFrom(source: AlertSource, names: Iterable<string>): string[] {
  const prefix = clusterAlertName(source, '');
  return [...names].filter((name) => name.startsWith(prefix)).map((name) => name.slice(prefix.length));
}

/** `prefix` is `PROJECT/`, or a cluster's ID and a space. `steward status` names those that cannot be read. */
export function readAlerts(store: Store, prefix: string): Promise<Map<string, OpenAlert>> {
  return new Transaction(store).scan(openAlerts, { prefix }, () => undefined);
}

export function detailsOf(alert: ClusterAlert, cluster: string, groups: string[]): AlertDetails {
  const { kind = 'trouble', urgency = 'warning', title, text, commands, run, checkedAt } = alert;
  return { kind, urgency, title, text, commands, cluster, groups, run, checkedAt };
}

export async function raiseClusterAlert(
  services: Services,
  records: Transaction,
  source: AlertSource & { groups: string[] },
  alert: ClusterAlert,
): Promise<void> {
  const name = clusterAlertName(source, alert.key);
  const details = detailsOf(alert, source.cluster, source.groups);
  if (alert.messageKey !== undefined) {
    const { title, checkedAt, ...message } = details;
    const text = [title, message.text].filter(Boolean).join(' ');
    await notify(services, records, [source.cluster, alert.messageKey], { ...message, text, alert: name });
  }
  await updateAlert(services, records, name, details);
}

/**
 * Opens or updates the alerts that a source has found, and resolves its others.
 * `open` has to be read before the cluster is, so that an alert which a run opens meanwhile is not resolved.
 */
export async function syncClusterAlerts(
  services: Services,
  records: Transaction,
  source: AlertSource & { groups: string[] },
  open: Iterable<string>,
  found: ClusterAlert[],
): Promise<void> {
  for (const alert of found) await raiseClusterAlert(services, records, source, alert);
  for (const key of keysFrom(source, open)) {
    if (found.some((alert) => alert.key === key)) continue;
    const name = clusterAlertName(source, key);
    if (source.groups.length > 0) await resolveAsOver(services, records, name, 'This is over');
    else await stopChecking(services, records, name);
  }
}

/**
 * Steward does not look into a cluster that is in no group, so nothing shows that an alert is over.
 * A critical one from a scan stays until a person closes it, since a regression is followed only while its alert is open.
 * The others are found again if the cluster comes back.
 */
export async function stopChecking(services: Services, records: Transaction, name: string): Promise<void> {
  const why = "The cluster is in none of the policy's groups, so steward no longer checks this";
  const alert = await records.get(openAlerts, name);
  if (!alert?.details || !isFromScan(name) || !isCritical(alert)) {
    await resolveAsOver(services, records, name, why);
    return;
  }
  if (closesWhenAcknowledged(alert)) return;
  const { title, text, commands, ...about } = alert.details;
  const details: AlertDetails = {
    ...about,
    kind: 'notice',
    title: title ?? clip(text, 300),
    text: `${why}.`,
  };
  records.put(openAlerts, name, { ...alert, details, acknowledged: undefined });
}

/** Resolves an alert with a message that repeats what it was about, after `why`. */
export async function resolveAsOver(
  services: Services,
  records: Transaction,
  name: string,
  why: string,
): Promise<void> {
  const { title, text = '', cluster, run } = (await records.get(openAlerts, name))?.details ?? {};
  await resolveAlert(services, records, name, { text: `${why}: ${title ?? clip(text, 300)}`, cluster, run });
}

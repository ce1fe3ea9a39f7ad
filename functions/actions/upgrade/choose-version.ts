// Picks the version that an `upgrade` run takes its pool or its control plane to.
import { compareVersions, minorOf } from '../../../shared/clients/versions.ts';
import { done, refuse, type End } from '../../../shared/engine/outcome.ts';
import type { Planning } from '../../../shared/engine/step.ts';
import type { Notification } from '../../../shared/notify/gke-notification.ts';
import type { UpgradeHint, UpgradeInput } from './input.ts';
import { poolNameOf } from './pool.ts';
import type { UpgradeResult } from '../../../shared/fleet/upgrades.ts';

export function nothingToDo(reason: string, version: string): End<UpgradeResult> {
  return done<UpgradeResult>(reason, { result: { outcome: 'nothing-to-do', version } });
}

/** It gives `from` if there is no newer patch. */
export async function chooseVersion(
  planning: Planning<UpgradeInput, UpgradeHint>,
  from: string,
): Promise<string | End<UpgradeResult>> {
  const { gke, cluster, input, triggerData } = planning;
  if (input.version) return input.version;
  const { channel } = await gke.versions(cluster);
  const patches = patchesOf(from, channel);
  const notification = triggerData?.notification;
  if (notification?.type === 'SecurityBulletinEvent')
    return versionForPool(notification, poolNameOf(planning), from, patches);

  const newest = patches.findLast((version) => compareVersions(version, cluster.version) <= 0);
  return newest && compareVersions(newest, from) > 0 ? newest : from;
}

/** It gives the present version if there is no newer patch. */
export async function chooseControlPlaneVersion(
  planning: Planning<UpgradeInput, UpgradeHint>,
): Promise<string | End<UpgradeResult>> {
  const { gke, cluster, input, triggerData } = planning;
  const from = cluster.version;
  if (input.version) return input.version;
  const { channel } = await gke.controlPlaneVersions(cluster);
  const patches = patchesOf(from, channel);
  const notification = triggerData?.notification;
  if (notification?.type !== 'SecurityBulletinEvent')
    return patches.findLast((version) => compareVersions(version, from) > 0) ?? from;
  if (notification.resourceType === 'NODE_POOL')
    return nothingToDo(`${nameOf(notification)} is about nodes, so the control plane needs nothing.`, from);
  return lowestFixedVersion(notification, 'The control plane', from, patches);
}

/** The offered versions of the same minor, oldest first. */
function patchesOf(version: string, offered: string[]): string[] {
  return offered.filter((each) => minorOf(each) === minorOf(version)).sort(compareVersions);
}

function nameOf({ bulletinId = '' }: Notification): string {
  return `Bulletin ${bulletinId}`;
}

function versionForPool(bulletin: Notification, pool: string, from: string, patches: string[]) {
  if (bulletin.resourceType !== 'MASTER') return lowestFixedVersion(bulletin, `Pool ${pool}`, from, patches);
  return nothingToDo(`${nameOf(bulletin)} is about the control plane, so pool ${pool} needs nothing.`, from);
}

function lowestFixedVersion(
  bulletin: Notification,
  subject: string,
  from: string,
  patches: string[],
): string | End<UpgradeResult> {
  const name = nameOf(bulletin);
  const named = [...bulletin.patchedVersions, bulletin.suggestedUpgradeTarget ?? ''];
  const fixed = named.find((version) => minorOf(version) === minorOf(from));
  if (!fixed)
    return refuse(
      'impossible',
      `${name} names no patched version of 1.${minorOf(from)}. Read it for what to do.`,
    );
  if (compareVersions(from, fixed) >= 0)
    return nothingToDo(`${subject} runs ${from}, which has the fix for ${name.toLowerCase()}.`, from);
  const offered = patches.find((version) => compareVersions(version, fixed) >= 0);
  return (
    offered ??
    refuse('impossible', `${name} is fixed in ${fixed}, which GKE does not offer this cluster yet.`)
  );
}

import type { MaintenancePolicy } from '../../shared/clients/gke-model.ts';
import { minorName } from '../../shared/clients/versions.ts';
import { digest } from '../../shared/digest.ts';
import { DAY, HOUR, SECOND } from '../../shared/time/duration.ts';
import type { SimCluster, SimOperation, World } from '../world.ts';
import { CODE, invalid, Status } from './errors.ts';
import { activeOperations, beginOperation, refuseIfBusy } from './operations.ts';

/** What GKE returns for a cluster that has no maintenance policy. */
export const NO_POLICY: MaintenancePolicy = { resourceVersion: 'e3b0c442' };

const DAILY_WINDOW_MS = 4 * HOUR;

function exclusions({ window }: MaintenancePolicy) {
  return Object.entries(window?.maintenanceExclusions ?? {}).map(([name, exclusion]) => ({
    name,
    start: Number(exclusion.startTime?.seconds) * SECOND,
    end: exclusion.endTime ? Number(exclusion.endTime.seconds) * SECOND : Infinity,
    scope: String(exclusion.maintenanceExclusionOptions?.scope ?? 'NO_UPGRADES'),
  }));
}

function endOfSupport(world: World, { version, channel }: SimCluster): number {
  const days = world.endOfSupport?.[minorName(version)];
  if (!days) return Infinity;
  return Date.parse(channel === 'EXTENDED' ? days.extended : days.standard);
}

/** Replaces the whole policy, as GKE does. */
export function setMaintenancePolicy(
  world: World,
  cluster: SimCluster,
  policy: MaintenancePolicy,
): SimOperation {
  const onlyUpgrades = activeOperations(world, cluster).every(({ work }) => work.kind === 'nodes');
  const allowedWhileBusy = onlyUpgrades && world.switches.policyDuringUpgrade;
  if (!allowedWhileBusy) refuseIfBusy(world, cluster);
  if (policy.resourceVersion && policy.resourceVersion !== cluster.maintenancePolicy.resourceVersion) {
    throw new Status(CODE.failedPrecondition, 'The maintenance policy has changed.');
  }
  const all = exclusions(policy);
  const unexpired = all.filter(({ end }) => end > world.now);
  const noUpgrades = unexpired.filter(({ scope }) => scope === 'NO_UPGRADES');
  const counted = world.switches.expiredExclusionsCount ? all : unexpired;
  if (counted.length > 20) {
    throw invalid('Number of total maintenance exclusions exceeds limit (20).');
  }
  if (noUpgrades.length > 3) throw invalid('Number of active maintenance exclusions exceeds limit (3).');
  if (noUpgrades.some(({ start, end }) => end - start > 30 * DAY)) {
    throw invalid('maintenance policy would go longer than 32d without 48h maintenance availability');
  }
  const scoped = unexpired.find(({ scope }) => scope !== 'NO_UPGRADES');
  if (scoped && !cluster.channel) {
    throw invalid(
      `MaintenancePolicy.maintenanceExclusions["${scoped.name}"] could not apply to cluster in STATIC channel, only no_upgrades exclusions are allowed in STATIC channel.`,
    );
  }
  const supportEndsAt = endOfSupport(world, cluster);
  const outlasting = unexpired.find(({ scope, end }) => scope !== 'NO_UPGRADES' && end > supportEndsAt);
  if (outlasting)
    throw invalid(
      `MaintenancePolicy.maintenanceExclusions["${outlasting.name}"] ends after the end of support.`,
    );
  cluster.maintenancePolicy = { ...policy, resourceVersion: digest(++world.counter).slice(0, 8) };
  return beginOperation(world, cluster, undefined, 'UPDATE_CLUSTER', { kind: 'other' });
}

/** Whether GKE may replace nodes by itself now. */
export function maintenanceAllowed(world: World, cluster: SimCluster): boolean {
  return isWindowOpen(world, cluster) && !areNodesExcluded(world, cluster);
}

/** Every scope blocks a minor upgrade. Only `NO_UPGRADES` blocks a patch of the control plane. */
export function masterUpgradeAllowed(world: World, cluster: SimCluster, isMinor: boolean): boolean {
  const isExcluded = activeScopes(world, cluster).some((scope) => isMinor || scope === 'NO_UPGRADES');
  return isWindowOpen(world, cluster) && !isExcluded;
}

/** Whether a surge auto-upgrade has to stop before its next node. */
export function pausesUpgrade(world: World, cluster: SimCluster): boolean {
  // A forced recreation starts whatever the maintenance policy says, so that does not stop it either.
  if (cluster.rotation?.forced) return false;
  if (!isWindowOpen(world, cluster)) return true;
  return world.switches.exclusionPausesUpgrade && areNodesExcluded(world, cluster);
}

function activeScopes({ now }: World, { maintenancePolicy }: SimCluster): string[] {
  const active = exclusions(maintenancePolicy).filter(({ start, end }) => start <= now && now < end);
  return active.map(({ scope }) => scope);
}

function areNodesExcluded(world: World, cluster: SimCluster): boolean {
  return activeScopes(world, cluster).some((scope) => scope !== 'NO_MINOR_UPGRADES');
}

/** Only daily maintenance windows are simulated. */
function isWindowOpen({ now }: World, { maintenancePolicy }: SimCluster): boolean {
  const opens = maintenancePolicy.window?.dailyMaintenanceWindow?.startTime;
  if (!opens) return true;
  const sinceOpeningMs = (now - Date.parse(`1970-01-01T${opens}Z`)) % DAY;
  return sinceOpeningMs < DAILY_WINDOW_MS;
}

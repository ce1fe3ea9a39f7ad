// The part of a replacement's plan that is about the new pool.
import { isKind } from '../../../shared/clients/errors.ts';
import type { Pool } from '../../../shared/clients/gke-model.ts';
import type { MachineType } from '../../../shared/clients/gke-reader.ts';
import { regionOf } from '../../../shared/clients/names.ts';
import { refuse, type End } from '../../../shared/engine/outcome.ts';
import { movesOf } from '../../../shared/fleet/pool-moves.ts';
import { sizeLimits } from '../../../shared/fleet/size-limits.ts';
import { count, list, quote, suggest } from '../../../shared/words.ts';
import { actAsProblem } from './act-as.ts';
import { copyOf, differences, nextName, type Description, type Difference } from './copy.ts';
import type { MovePlanning } from './state.ts';

const BOOT_DISK_TYPES = ['pd-standard', 'pd-balanced', 'pd-ssd', 'hyperdisk-balanced'];

export interface PlannedCopy {
  name: string;
  nodesPerZone: number;
  zones: string[];
  description: Description;
  changes: Difference[];
  /** Absent if Compute Engine would not say. */
  machine: MachineType | undefined;
  blockers: End[];
  notes: string[];
}

export async function planCopy(
  planning: MovePlanning,
  pool: Pool,
  original: Description,
): Promise<PlannedCopy> {
  const { cluster, input, records, gke } = planning;
  const reserved = (await movesOf(records, cluster.id)).flatMap((move) => [
    move.pool,
    move.newPool?.name ?? '',
  ]);
  const taken = [...cluster.pools.map(({ name }) => name), ...reserved];
  const name = input.newPool ?? nextName(pool.name, taken);
  const zones = input.zones ?? pool.zones;
  const nodesPerZone = input.nodesPerZone ?? (await sameSize(planning, pool, zones));
  const description = copyOf(original, input, { name, nodesPerZone });
  const copy: PlannedCopy = {
    name,
    nodesPerZone,
    zones,
    description,
    changes: differences(original, description),
    machine: undefined,
    blockers: [],
    notes: [],
  };

  if (taken.includes(name))
    copy.blockers.push(refuse('conflict', `The name ${name} is taken. Choose another newPool.`));
  const { max } = sizeLimits(planning, copy);
  if (nodesPerZone > max)
    copy.blockers.push(refuse('policy', `limits.sizes keeps pool ${name} at ${max} or fewer per zone.`));
  const { machineType, diskType } = description.config ?? {};
  if (takesOnlyHyperdisk(machineType) && diskType?.startsWith('pd-'))
    copy.blockers.push(
      refuse(
        'impossible',
        `A ${machineType ?? ''} cannot boot from ${diskType}. Set diskType to hyperdisk-balanced.`,
      ),
    );
  await checkDiskAndImage(planning, copy);
  const region = regionOf(cluster.location);
  const foreign = zones.filter((zone) => regionOf(zone) !== region);
  if (foreign.length > 0)
    copy.blockers.push(refuse('impossible', `The cluster is in ${region}, and ${list(foreign)} is not.`));
  else await lookUpMachine(planning, copy);
  const denial = await actAsProblem(gke, cluster, description.config?.serviceAccount);
  if (denial?.isCertain) copy.blockers.push(refuse('impossible', `${denial.problem} ${denial.fix}`));
  else if (denial) copy.notes.push(denial.problem);
  if (pool.version !== cluster.version && !(await gke.versions(cluster)).all.includes(pool.version))
    copy.notes.push(
      `GKE no longer offers ${pool.version}, and may refuse a new pool on it. If so, upgrade the pool first.`,
    );
  return copy;
}

/** GKE lists its images, and not its boot disks. A type of disk may be newer than steward, so that gets only a note. */
async function checkDiskAndImage({ gke, cluster, input }: MovePlanning, copy: PlannedCopy): Promise<void> {
  const { diskType, imageType } = input;
  if (diskType && !BOOT_DISK_TYPES.includes(diskType))
    copy.notes.push(
      `Steward knows no boot disk of type ${quote(diskType)}, and GKE may refuse it. ${suggest(diskType, BOOT_DISK_TYPES)}`,
    );
  if (!imageType) return;
  const offered = await gke.imageTypes(cluster);
  if (offered.length > 0 && !offered.includes(imageType))
    copy.blockers.push(
      refuse('impossible', `GKE offers no image ${quote(imageType)}. ${suggest(imageType, offered)}`),
    );
}

export function takesOnlyHyperdisk(machineType: string | null | undefined): boolean {
  return /^[cmnx]4[ad]?-/.test(machineType ?? '');
}

/** GKE starts every zone at one size. A zone needs no fewer nodes than before, since its volumes stay there. */
async function sameSize({ gke }: MovePlanning, pool: Pool, zones: string[]): Promise<number> {
  const sizes = await gke.poolSizes(pool);
  const total = Object.values(sizes).reduce((sum, size) => sum + size, 0);
  const hasSameZones = zones.length === pool.zones.length && zones.every((zone) => zone in sizes);
  return hasSameZones ? Math.max(...Object.values(sizes)) : Math.ceil(total / zones.length);
}

async function lookUpMachine({ gke, cluster }: MovePlanning, copy: PlannedCopy): Promise<void> {
  const type = copy.description.config?.machineType ?? '';
  try {
    const found = await Promise.all(copy.zones.map((zone) => gke.machineType(cluster, zone, type)));
    const without = copy.zones.filter((_, index) => !found[index]);
    if (without.length > 0)
      copy.blockers.push(
        refuse('impossible', `Compute Engine has no machine type ${type} in ${list(without)}.`),
      );
    copy.machine = found.find((machine) => machine !== undefined);
  } catch (error) {
    if (!isKind(error, 'denied')) throw error;
    copy.notes.push(`Steward may not look up ${type}, so it takes the new nodes to be as large as the old.`);
  }
}

export function describeChanges({ changes }: PlannedCopy): string {
  const shown = (value: unknown) => [value].flat().join(',') || 'unset';
  return changes.map(({ field, from, to }) => `${field} from ${shown(from)} to ${shown(to)}`).join(', ');
}

/** What the project needs room for, beyond the old pool. */
export function capacityOf({
  nodesPerZone,
  zones,
  machine,
  description: { config, maxPodsConstraint },
}: PlannedCopy) {
  const nodes = nodesPerZone * zones.length;
  const maxPods = Number(maxPodsConstraint?.maxPodsPerNode) || 110;
  const gpus = (config?.accelerators ?? []).reduce((sum, each) => sum + Number(each.acceleratorCount), 0);
  return {
    nodes,
    machineType: config?.machineType ?? '',
    cpus: machine && nodes * machine.guestCpus,
    gpus: nodes * gpus,
    diskGb: nodes * (config?.diskSizeGb || 100),
    // Each node gets twice its Pods' addresses, rounded up to a power of two.
    podAddresses: nodes * 2 ** Math.ceil(Math.log2(2 * maxPods)),
  };
}

export function describeCapacity(copy: PlannedCopy): string {
  const { nodes, machineType, cpus, gpus, diskGb, podAddresses } = capacityOf(copy);
  const needs: string[] = [];
  if (cpus) needs.push(count(cpus, 'vCPU'));
  if (gpus) needs.push(count(gpus, 'GPU'));
  needs.push(`${diskGb} GB of boot disks`);
  return `While both pools exist, the project needs room for ${count(nodes, `more ${machineType} node`)}: ${needs.join(', ')} and ${podAddresses} Pod addresses.`;
}

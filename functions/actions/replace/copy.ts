// Turns GKE's description of a pool into one that creates its copy. Every field that is not named here is kept.
import { limitFields } from '../../../shared/clients/autoscaling.ts';
import type { Message } from '../../../shared/clients/gke-api.ts';
import type { Autoscaling } from '../../../shared/clients/gke-model.ts';
import type { GkeReader } from '../../../shared/clients/gke-reader.ts';
import type { ClusterName } from '../../../shared/clients/names.ts';
import { Changes, LONGEST_POOL_NAME } from './input.ts';

export type Description = Message<'NodePool'>;
type Config = Message<'NodeConfig'>;

/** GKE returns these, and refuses them in a request. */
const MANAGED_LABELS =
  /^(sandbox\.gke\.io\/runtime$|node-role\.kubernetes\.io\/|cloud\.google\.com\/gke-(nodepool|spot|preemptible)$)/;
export const ARM_TAINT = { key: 'kubernetes.io/arch', value: 'arm64', effect: 'NoSchedule' };

export async function describePool(
  gke: GkeReader,
  cluster: ClusterName,
  pool: string,
): Promise<Description | undefined> {
  return (await gke.rawCluster(cluster)).nodePools?.find(({ name }) => name === pool);
}

export function copyOf(
  original: Description,
  changes: Changes,
  { name, nodesPerZone }: { name: string; nodesPerZone: number },
): Description {
  const copy = withoutOutputFields(structuredClone(original));
  const config = (copy.config ??= {});
  changeConfig(config, changes);
  if (changes.zones) copy.locations = changes.zones;
  if (changes.maxPodsPerNode) copy.maxPodsConstraint = { maxPodsPerNode: changes.maxPodsPerNode };
  if (changes.podRange) copy.networkConfig = { ...copy.networkConfig, podRange: changes.podRange };
  return { ...copy, name, initialNodeCount: nodesPerZone };
}

function withoutOutputFields(pool: Description): Description {
  const { config, networkConfig, management, maintenancePolicy } = pool;
  remove(pool, 'selfLink', 'instanceGroupUrls', 'status', 'statusMessage', 'conditions');
  remove(pool, 'podIpv4CidrSize', 'updateInfo', 'etag', 'kubeletCertInfo');
  remove(management?.upgradeOptions, 'autoUpgradeStartTime', 'description');
  remove(maintenancePolicy?.exclusionUntilEndOfSupport, 'startTime', 'endTime');
  // The block applies only to a range that is created with the pool. The copy shares the range by its name.
  remove(networkConfig, 'podIpv4RangeUtilization', 'networkTierConfig', 'createPodRange', 'podIpv4CidrBlock');
  if (!config) return pool;
  remove(config, 'effectiveCgroupMode');
  config.labels &&= withoutKeys(config.labels, MANAGED_LABELS);
  config.resourceLabels &&= withoutKeys(config.resourceLabels, /^goog-gke-/);
  config.taints &&= config.taints.filter((taint) => !isAddedByGke(taint, config));
  return pool;
}

function remove<T extends object>(message: T | null | undefined, ...fields: (keyof T)[]): void {
  for (const field of fields) if (message) Reflect.deleteProperty(message, field);
}

function withoutKeys(map: Record<string, string>, keys: RegExp): Record<string, string> {
  return Object.fromEntries(Object.entries(map).filter(([key]) => !keys.test(key)));
}

/** GKE adds these again where they belong, and refuses a taint that it would have twice. */
function isAddedByGke({ key, value }: Message<'NodeTaint'>, { accelerators }: Config): boolean {
  if (key === 'nvidia.com/gpu') return value === 'present' && Boolean(accelerators?.length);
  return key === 'sandbox.gke.io/runtime' || (key === ARM_TAINT.key && value === ARM_TAINT.value);
}

function changeConfig(config: Config, changes: Changes): void {
  const { machineType, spot, serviceAccount, scopes, imageType, diskType, diskSizeGb } = changes;
  if (machineType) config.machineType = machineType;
  if (serviceAccount) config.serviceAccount = serviceAccount;
  if (scopes) config.oauthScopes = scopes;
  if (imageType) config.imageType = imageType;
  if (spot !== undefined) Object.assign(config, { spot, preemptible: false });
  // GKE describes the boot disk twice, and the two have to agree.
  if (diskType) config.diskType = diskType;
  if (diskSizeGb) config.diskSizeGb = diskSizeGb;
  if (config.bootDisk && diskSizeGb) config.bootDisk.sizeGb = diskSizeGb;
  if (config.bootDisk && diskType && diskType !== config.bootDisk.diskType)
    config.bootDisk = { diskType, sizeGb: config.bootDisk.sizeGb };
}

/** The values that a description has for what a request can change. */
export function valuesOf({
  config,
  locations,
  maxPodsConstraint,
  networkConfig,
}: Description): Record<keyof Changes, unknown> {
  return {
    machineType: config?.machineType,
    spot: config?.preemptible ? 'preemptible' : config?.spot === true,
    serviceAccount: config?.serviceAccount || 'default',
    scopes: config?.oauthScopes?.toSorted(),
    diskType: config?.diskType,
    diskSizeGb: config?.diskSizeGb,
    imageType: config?.imageType,
    zones: locations?.toSorted(),
    maxPodsPerNode: Number(maxPodsConstraint?.maxPodsPerNode) || undefined,
    podRange: networkConfig?.podRange,
  };
}

/** Leaves out what is not set, which GKE's client gives as an empty text, a zero or an empty list. */
export function statedValuesOf(description: Description): Record<string, unknown> {
  const isSet = (value: unknown) =>
    Array.isArray(value) ? value.length > 0 : typeof value === 'boolean' || Boolean(value);
  return Object.fromEntries(Object.entries(valuesOf(description)).filter(([, value]) => isSet(value)));
}

export interface Difference {
  field: keyof Changes;
  from: unknown;
  to: unknown;
}

export function differences(original: Description, copy: Description): Difference[] {
  const [before, after] = [valuesOf(original), valuesOf(copy)];
  return Changes.keyof()
    .options.map((field) => ({ field, from: before[field], to: after[field] }))
    .filter(({ from, to }) => JSON.stringify(from) !== JSON.stringify(to));
}

/** An autoscaler removes nodes that stay idle for ten minutes, so the copy's minimum is its size until it has filled. */
export function withRaisedMinimum(limits: Autoscaling, nodesPerZone: number, zones: number): Autoscaling {
  if (!limits.enabled) return limits;
  const { min, max } = limitFields(limits);
  const size = min === 'minNodeCount' ? nodesPerZone : nodesPerZone * zones;
  const raised = Math.min(size, limits[max] ?? size);
  return raised > (limits[min] ?? 0) ? { ...limits, [min]: raised } : limits;
}

/** `apps` gives `apps-2`, and `apps-2` gives `apps-3`, or the first number after it that is free. */
export function nextName(pool: string, taken: string[]): string {
  const [, stem = pool, number = '1'] = /^(.+)-([1-9]\d?)$/.exec(pool) ?? [];
  for (let n = Number(number) + 1; ; n++) {
    const suffix = `-${n}`;
    const name = stem.slice(0, LONGEST_POOL_NAME - suffix.length).replace(/-+$/, '') + suffix;
    if (!taken.includes(name)) return name;
  }
}

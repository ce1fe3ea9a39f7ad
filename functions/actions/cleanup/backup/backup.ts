import { CallError } from '../../../../shared/clients/errors.ts';
import {
  collectionPath,
  groupKind,
  isBuiltIn,
  type Resource,
} from '../../../../shared/clients/kube-discovery.ts';
import type { KubeObject } from '../../../../shared/clients/kube-model.ts';
import type { Kube } from '../../../../shared/clients/kube.ts';
import { digest } from '../../../../shared/digest.ts';
import { valueAt } from '../../../../shared/policy/faults.ts';
import { iso } from '../../../../shared/time/instant.ts';
import type { Verdict } from '../decide.ts';
import { BACKUP_FORMAT, PROTECT, RESTORED, RESTORING, WARNED } from '../expiry.ts';
import { describeGaps, takeInventory, type Inventory } from '../inventory.ts';
import { Checksum, endMarker, FORMAT, titleOf, toDocument } from './format.ts';
import type { Manifest, Notes, SavedObject } from './format.ts';
import { LeftOut } from './left-out.ts';
import { LEADER_ANNOTATION, toManifest, without } from './manifest.ts';
import { rankOf } from './order.ts';
import type { Origin } from './origin.ts';
import { countPods, hasReplicas, partitionOf } from './pods.ts';

/** An object can take 1.5 MiB, and a page is held in memory. */
const PAGE_SIZE = 20;

/** The backup cannot be complete, because steward may not list Secrets. */
export class SecretsForbidden extends CallError {}

export function backupName({ name, metadata, expiredAt = 0 }: Verdict): string {
  return `${name}-${iso(expiredAt).replace(/[-:]/g, '')}-${metadata.uid.slice(0, 8)}.yaml`;
}

/** One attempt to back up a namespace. Whatever cannot be read throws, so that the namespace stays. */
export class Backup {
  readonly #kube: Kube;
  readonly #verdict: Verdict;
  readonly #kinds: Inventory['kinds'];
  readonly #leftOut: LeftOut;
  /** Every object that was read, as `RESOURCE/NAME/VERSION`. */
  readonly #versionsRead = new Set<string>();
  readonly #digestsSaved = new Set<string>();

  private constructor(kube: Kube, verdict: Verdict, kinds: Inventory['kinds']) {
    this.#kube = kube;
    this.#verdict = verdict;
    this.#kinds = kinds;
    this.#leftOut = new LeftOut(kube, verdict.volumes ?? []);
  }

  /** Finds out what the namespace holds, before anything is written. */
  static async begin(kube: Kube, verdict: Verdict): Promise<Backup> {
    return new Backup(kube, verdict, await listKinds(kube, verdict));
  }

  /** The backup's text, an object at a time. */
  async *text(now: number, origin: Origin): AsyncGenerator<string> {
    const { name, metadata, rule } = this.#verdict;
    yield (
      `# Namespace ${name} (UID ${metadata.uid}) as it was at ${iso(now)}.\n` +
      `# Volume contents are not saved. Secrets are ${rule.backupSecrets ? 'included' : 'not included'}.\n` +
      '# Bring it back with "steward restore" or "kubectl apply -f".\n'
    );

    const checksum = new Checksum();
    const write = (saved: SavedObject) => {
      const document = toDocument(saved);
      checksum.add(saved);
      return document;
    };
    const { manifest, notes } = savedNamespace(this.#verdict);
    yield write({ manifest, notes: { origin, ...notes } });
    for (const { resource } of this.#kinds) {
      for await (const saved of this.#read(resource)) {
        yield write(saved);
        this.#digestsSaved.add(contentDigest(saved));
      }
    }
    yield endMarker(checksum.finish());
  }

  /** Lists the namespace again, and names the objects that were created or changed since they were saved. */
  async findUnsavedChanges(latest: Verdict): Promise<string[]> {
    const isNamespaceSaved = digest(savedNamespace(latest)) === digest(savedNamespace(this.#verdict));
    const changed = isNamespaceSaved ? [] : [`Namespace ${latest.name}`];
    for (const { resource, objects } of await listKinds(this.#kube, this.#verdict)) {
      if (objects.every((object) => this.#versionsRead.has(versionKey(resource, object)))) continue;
      // A new version is often only a new status.
      for await (const saved of this.#read(resource)) {
        if (!this.#digestsSaved.has(contentDigest(saved))) changed.push(titleOf(saved.manifest));
      }
    }
    return changed;
  }

  async *#read(resource: Resource): AsyncGenerator<SavedObject> {
    const { apiVersion, kind } = resource;
    const path = collectionPath(resource, this.#verdict.name);
    for await (const item of this.#kube.each(path, {}, { pageSize: PAGE_SIZE, exactIntegers: true })) {
      this.#versionsRead.add(versionKey(resource, item.metadata));
      const object = { ...item, apiVersion, kind };
      if (!(await this.#leftOut.includes(object))) yield savedObject(object, resource, this.#verdict);
    }
  }
}

/** The kinds that the namespace holds, in the order of a backup. */
async function listKinds(kube: Kube, { name, rule }: Verdict): Promise<Inventory['kinds']> {
  const { kinds, gaps } = await takeInventory(kube, name, { withSecrets: rule.backupSecrets });
  if (!gaps[0]) return kinds.sort((a, b) => rankOf(a.resource) - rankOf(b.resource));

  const message = `No complete backup can be made. ${describeGaps(gaps)}`;
  if (gaps.some(({ what, kind }) => what === 'secrets' && kind === 'denied'))
    throw new SecretsForbidden('denied', message);
  throw new CallError(gaps[0].kind, message);
}

function versionKey(
  { fullName }: Resource,
  { name, resourceVersion }: { name: string; resourceVersion: string },
) {
  return `${fullName}/${name}/${resourceVersion}`;
}

/** What counts as a change. Leader elections renew their locks every few seconds, and controllers their status. */
function contentDigest({ manifest, notes }: SavedObject): string {
  const isLease = groupKind(manifest) === 'Lease.coordination.k8s.io';
  const annotations = without(manifest.metadata.annotations, (key) => key === LEADER_ANNOTATION);
  const content = { ...manifest, metadata: { ...manifest.metadata, annotations }, status: undefined };
  return digest(
    isLease ? { ...content, spec: undefined } : content,
    notes.owners,
    notes.claimUid,
    notes.earlierRevision,
  );
}

function savedNamespace({ metadata, rule, volumes = [], snapshots = [] }: Verdict): SavedObject {
  const annotations = {
    ...without(metadata.annotations, (key) => [WARNED, RESTORING, RESTORED].includes(key)),
    // Otherwise it would expire again as soon as it was back.
    [PROTECT]: 'restored from a backup',
    [BACKUP_FORMAT]: String(FORMAT),
  };
  return {
    manifest: toManifest({ apiVersion: 'v1', kind: 'Namespace', metadata: { ...metadata, annotations } }),
    notes: {
      owners: ownersOf({ metadata }),
      withoutSecrets: rule.backupSecrets ? undefined : true,
      destroyedVolumes: volumes.length > 0 ? volumes : undefined,
      destroyedSnapshots: snapshots.length > 0 ? snapshots : undefined,
    },
  };
}

function savedObject(
  object: KubeObject & Manifest,
  resource: Resource,
  { volumes = [] }: Verdict,
): SavedObject {
  const manifest = toManifest(object);
  const notes: Notes = { owners: ownersOf(object) };
  const status = (field: string) => valueAt(object, ['status', field]);

  if (!isBuiltIn(resource) && !resource.hasStatusSubresource) manifest.status = object.status;
  // A migration that has run must not run again because it was restored.
  if (groupKind(object) === 'Job.batch' && hasStarted(object))
    manifest.spec = { ...manifest.spec, suspend: true };
  if (groupKind(object) === 'PersistentVolumeClaim') {
    if (volumes.includes(object.metadata.name)) manifest.spec = { ...manifest.spec, volumeName: undefined };
    else if (status('phase') === 'Bound') notes.claimUid = object.metadata.uid;
  }
  if (isPartlyUpdated(object)) notes.earlierRevision = String(status('currentRevision'));
  if (hasReplicas(object)) {
    const { wanted, created } = countPods(object);
    if (created < wanted) notes.pods = created;
  }
  return { manifest, notes };
}

/** A StatefulSet whose partition keeps some Pods on an earlier revision. */
function isPartlyUpdated(object: Manifest): boolean {
  if (groupKind(object) !== 'StatefulSet.apps' || partitionOf(object) === 0) return false;
  return valueAt(object, ['status', 'currentRevision']) !== valueAt(object, ['status', 'updateRevision']);
}

function hasStarted(job: Manifest): boolean {
  return valueAt(job, ['status', 'startTime']) !== undefined;
}

function ownersOf({ metadata }: KubeObject): Notes['owners'] {
  return metadata.ownerReferences?.map(({ apiVersion, kind, name, controller, blockOwnerDeletion }) => ({
    apiVersion,
    kind,
    name,
    controller,
    blockOwnerDeletion,
  }));
}

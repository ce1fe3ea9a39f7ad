// A StatefulSet with a partition runs two revisions, and only its status says which is the earlier one.
// So it is created as that revision, with only the Pods below the partition, and then updated to what was saved.
import { digest } from '../../../../shared/digest.ts';
import { valueAt } from '../../../../shared/policy/faults.ts';
import { without } from '../backup/manifest.ts';
import { partitionOf } from '../backup/pods.ts';
import type { BackupFile, Entry } from './backup-file.ts';
import { isMap } from './compare.ts';
import { retryOnConflict, type Destination, type LiveObject } from './destination.ts';

/** The fields with which a partly updated StatefulSet is created. Nothing for any other object. */
export async function specOfEarlierRevision(backup: BackupFile, entry: Entry) {
  const { earlierRevision } = entry.notes;
  if (!earlierRevision) return undefined;
  const revision = backup.objects.find(
    ({ kind, name }) => kind === 'ControllerRevision' && name === earlierRevision,
  );
  const template = revision && valueAt(await backup.load(revision), ['data', 'spec', 'template']);
  if (!isMap(template)) return undefined;
  const saved = await backup.load(entry);
  return {
    template: without(template, (key) => key === '$patch'),
    replicas: Math.min(partitionOf(saved), Number(saved.spec?.replicas ?? 1)),
  };
}

export function hasCurrentRevision(statefulSet: LiveObject): boolean {
  return valueAt(statefulSet, ['status', 'currentRevision']) !== undefined;
}

/** It was saved with two revisions, and its controller now knows only one. */
export function hasLostEarlierRevision({ notes }: Entry, live: LiveObject): boolean {
  const status = (field: string) => valueAt(live, ['status', field]);
  const isStatusCurrent = status('observedGeneration') === valueAt(live, ['metadata', 'generation']);
  const hasOneRevision = status('currentRevision') === status('updateRevision');
  return notes.earlierRevision !== undefined && isStatusCurrent && hasOneRevision;
}

export async function updateAsSaved(
  destination: Destination,
  backup: BackupFile,
  entry: Entry,
): Promise<void> {
  const first = await specOfEarlierRevision(backup, entry);
  const { template, replicas } = (await backup.load(entry)).spec ?? {};
  await retryOnConflict(async () => {
    const live = await destination.find(entry);
    if (!first || !live || !hasCurrentRevision(live)) return;
    // Any other template is this update, made by an earlier attempt, or somebody's own change.
    if (digest(live.spec?.template) === digest(first.template))
      await destination.patch(live, {
        spec: { replicas, template: mergePatch(live.spec?.template, template) },
      });
  });
}

/** The JSON merge patch that turns one value into another. */
function mergePatch(from: unknown, to: unknown): unknown {
  if (!isMap(from) || !isMap(to)) return to;
  const keys = new Set([...Object.keys(from), ...Object.keys(to)]);
  return Object.fromEntries([...keys].map((key) => [key, mergePatch(from[key], to[key] ?? null)]));
}

// What comes just before a namespace is deleted: a last check that it is due, and its backup.
import type { Backups } from '../../../shared/clients/backups.ts';
import { CallError } from '../../../shared/clients/errors.ts';
import { NAMESPACES, type Namespace } from '../../../shared/clients/kube-model.ts';
import type { Kube } from '../../../shared/clients/kube.ts';
import { list } from '../../../shared/words.ts';
import { Backup, backupName } from './backup/backup.ts';
import { clusterUid, type Origin } from './backup/origin.ts';
import { decide, fullReason, identity, isDueNow, keepIfOwner, type RuleFor, type Verdict } from './decide.ts';
import { looksForDependents, requireNoDependents } from './dependents.ts';
import type { Kept } from './kept-because.ts';

export interface DeletionSource {
  kube: Kube;
  backups: Backups;
  /** Put before a backup's name. */
  folder: string;
  /** What a server knows of the cluster. */
  origin?: Omit<Origin, 'uid'>;
  ruleFor: RuleFor;
  now: number;
  /** Absent where there is no server, and so nothing that could hold a deletion back. */
  postpone?: (verdicts: Verdict[]) => Promise<Verdict[]>;
}

export interface Deletion {
  /** The verdict of the last moment. */
  verdict: Verdict;
  /** Where its backup is. */
  backup?: string;
}

interface Planned {
  name: string;
  identity: string;
}

/** The planned deletion is off. Without `kept`, the namespace is already gone or terminating. */
export class NoLongerDue extends Error {
  readonly kept: Kept | undefined;

  constructor(kept?: Kept) {
    super(kept?.reason);
    this.kept = kept;
  }
}

const MOST_CONFLICTS = 3;

/** Throws `NoLongerDue` unless the namespace is still the one that was planned, and still due. */
export async function prepareDeletion(source: DeletionSource, planned: Planned): Promise<Deletion> {
  const verdict = await requireStillDue(source, planned);
  await requireNoOwnedNamespaces(source.kube, verdict);
  return verdict.rule.backup ? backUp(source, planned, verdict) : { verdict };
}

/** A conflict means that somebody changed the namespace, or something in it, at the last moment. */
export async function retryConflicts<T>(backUpAndDelete: () => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await backUpAndDelete();
    } catch (error) {
      const isConflict = error instanceof CallError && error.status === 409;
      if (!isConflict || attempt === MOST_CONFLICTS) throw error;
    }
  }
}

async function requireStillDue(source: DeletionSource, planned: Planned): Promise<Verdict> {
  const { kube, ruleFor, now, postpone } = source;
  const namespace = await kube.find<Namespace>(`${NAMESPACES}/${planned.name}`);
  if (!namespace || namespace.metadata.deletionTimestamp) throw new NoLongerDue();
  const judged = await decide(kube, [namespace], ruleFor, now);
  const [verdict] = postpone ? await postpone(judged) : judged;
  if (!verdict) throw new NoLongerDue({ keptBecause: 'no-rule', reason: 'No rule selects it any more.' });
  if (!isDueNow(verdict)) throw new NoLongerDue(whyNotDue(verdict));
  if (identity(verdict) !== planned.identity) {
    const reason = 'It was recreated or given another expiry since the plan.';
    throw new NoLongerDue({ keptBecause: 'changed', reason });
  }
  if (!verdict.snapshots && !verdict.rule.allow.includes('volumes')) {
    const problem =
      'Steward may not list volumesnapshotcontents, so it cannot tell whether snapshots would be lost.';
    throw new CallError('denied', problem);
  }
  return verdict;
}

function whyNotDue(verdict: Verdict): Kept {
  const reason = fullReason(verdict);
  if (verdict.keptBecause) return { keptBecause: verdict.keptBecause, reason };
  // A namespace that was due and now needs a warning has changed since the plan, or its rule has.
  return { keptBecause: verdict.decision === 'warn' ? 'changed' : 'postponed', reason };
}

async function requireNoOwnedNamespaces(kube: Kube, verdict: Verdict): Promise<void> {
  const owned: string[] = [];
  for await (const { metadata } of kube.each(NAMESPACES, {}, { metadataOnly: true })) {
    if (metadata.ownerReferences?.some(({ uid }) => uid === verdict.metadata.uid)) owned.push(metadata.name);
  }
  if (owned.length > 0) throw new NoLongerDue(whyNotDue(keepIfOwner(verdict, owned)));
}

async function backUp(source: DeletionSource, planned: Planned, before: Verdict): Promise<Deletion> {
  const backup = await Backup.begin(source.kube, before);
  if (looksForDependents(before.rule)) await requireNoDependents(source.kube, before.metadata, before.rule);
  const origin = { ...source.origin, uid: await clusterUid(source.kube) };
  async function* content() {
    yield* backup.text(source.now, origin);
    // If it is being emptied, this backup is partial and must not replace a whole one.
    await requireStillDue(source, planned);
  }
  const location = await source.backups.save(`${source.folder}${backupName(before)}`, content());

  const verdict = await requireStillDue(source, planned);
  const changed = await backup.findUnsavedChanges(verdict);
  if (changed.length === 0) return { verdict, backup: location };
  const message = `Its objects change faster than they can be saved: ${list(changed)}.`;
  throw new CallError('busy', `No complete backup can be made. ${message}`, { status: 409 });
}

import { NAMESPACES, type Metadata, type Namespace } from '../../../shared/clients/kube-model.ts';
import type { Kube } from '../../../shared/clients/kube.ts';
import { whyNotSelected } from '../../../shared/policy/select.ts';
import { formatDuration } from '../../../shared/time/duration.ts';
import { iso } from '../../../shared/time/instant.ts';
import { count, list } from '../../../shared/words.ts';
import { selects } from '../../../shared/workloads/selector.ts';
import { isSystemNamespace } from '../../../shared/workloads/system.ts';
import { expiryOf, WARNED, type KnownExpiry } from './expiry.ts';
import { gitOpsMark } from './gitops.ts';
import { needsOwner, type KeptBecause } from './kept-because.ts';
import { readOwnersKeeps } from './owners-keep.ts';
import type { CleanupRule } from './policy.ts';
import { describeStorage, readUnretainedStorage, type Storage } from './storage.ts';
import { whatBlocksDeletion } from './stuck.ts';
import { warnedAt } from './warning.ts';

/** What is to be done with one namespace. If it has expired, this also lists the storage that would go with it. */
export interface Verdict extends Partial<Storage> {
  name: string;
  decision: 'keep' | 'warn' | 'delete' | 'terminating';
  reason: string;
  /** Set for `keep`. */
  keptBecause?: KeptBecause;
  rule: CleanupRule;
  metadata: Metadata;
  /** Set for `warn` and `delete`. */
  expiredAt?: number;
  /** Set if it has an expiry, past or yet to come. */
  expiry?: KnownExpiry;
  /** Its owner has something to put right. */
  needsOwner?: boolean | undefined;
  /** The namespaces that it owns. `reason` leaves out their names, since its own people may not read them. */
  ownedNamespaces?: string[];
  /** These three are set by `withPostponements`. */
  postponedUntil?: number | undefined;
  /** The run that asks to keep it. */
  pendingKeep?: string | undefined;
  /** It changes with each thing that may have called off an attempt to delete it. */
  lastPostponement?: number;
}

export function isDueNow({ decision, postponedUntil }: Verdict): boolean {
  return decision === 'delete' && postponedUntil === undefined;
}

/** The rule that a namespace falls under, if any. */
export type RuleFor = (metadata: Metadata) => CleanupRule | undefined;

type Selection = Pick<CleanupRule, 'namespaces' | 'except' | 'selector'>;

/** The key that leaves a namespace out, if one does. */
export function whyNoMatch({ namespaces, except, selector }: Selection, { name, labels }: Metadata) {
  const byName = whyNotSelected({ names: namespaces, except }, name);
  if (byName) return byName;
  return selector && !selects(selector, labels) ? 'selector' : undefined;
}

export function matches(selection: Selection, metadata: Metadata): boolean {
  return whyNoMatch(selection, metadata) === undefined;
}

export async function selectsAnyNamespace(rule: CleanupRule, kube: Kube): Promise<boolean> {
  for await (const { metadata } of kube.each<Namespace>(NAMESPACES, {}, { metadataOnly: true })) {
    if (matches(rule, metadata)) return true;
  }
  return false;
}

/** A namespace falls under the first rule that selects it. */
export function firstMatchingRule(rules: CleanupRule[]): RuleFor {
  return (metadata) => rules.find((rule) => matches(rule, metadata));
}

/** What a warning, a backup or an approval belongs to: one namespace, not its name, and one expiry. */
export function identity({ name, metadata, expiredAt = 0 }: Verdict): string {
  return `${name} (UID ${metadata.uid}, expired ${iso(expiredAt)})`;
}

/**
 * Judges the namespaces that fall under a rule. It reads volumes and owners' keeps only once one has expired.
 * An owner's keep can put off an expiry that is yet to come, so set `exactExpiries` wherever such a time is shown.
 */
export async function decide(
  kube: Kube,
  namespaces: AsyncIterable<Namespace> | Namespace[],
  ruleFor: RuleFor,
  now: number,
  { exactExpiries = false } = {},
): Promise<Verdict[]> {
  const verdicts: Verdict[] = [];
  let storageOf: ((namespace: string) => Storage) | undefined;
  let ownersKeeps: Map<string, string> | undefined;
  const only = Array.isArray(namespaces) && namespaces.length === 1 ? namespaces[0] : undefined;
  const ownerships: { ownerUid: string; name: string }[] = [];
  for await (const namespace of namespaces) {
    for (const { uid } of namespace.metadata.ownerReferences ?? [])
      ownerships.push({ ownerUid: uid, name: namespace.metadata.name });
    const rule = ruleFor(namespace.metadata);
    if (!rule) continue;
    let verdict = judge(namespace, rule, now);
    if (verdict.expiredAt !== undefined || exactExpiries) {
      ownersKeeps ??= await readOwnersKeeps(kube, only?.metadata.name);
      const ownersKeep = ownersKeeps.get(verdict.name);
      if (ownersKeep !== undefined) verdict = judge(namespace, rule, now, ownersKeep);
    }
    if (verdict.expiredAt === undefined) {
      verdicts.push(verdict);
      continue;
    }
    storageOf ??= await readUnretainedStorage(kube);
    verdicts.push(weighLosses({ ...verdict, ...storageOf(verdict.name) }));
  }
  const byOwner = Map.groupBy(ownerships, ({ ownerUid }) => ownerUid);
  return verdicts.map((verdict) => {
    const owned = byOwner.get(verdict.metadata.uid)?.map(({ name }) => name);
    return keepIfOwner(verdict, owned);
  });
}

function keep(
  about: Omit<Verdict, 'decision' | 'reason'>,
  keptBecause: KeptBecause,
  reason: string,
): Verdict {
  return { ...about, decision: 'keep', keptBecause, reason, needsOwner: needsOwner(keptBecause) };
}

/** Kubernetes would delete the namespaces that it owns along with it, whatever their rules say. */
export function keepIfOwner(verdict: Verdict, owned: string[] = []): Verdict {
  if (verdict.expiredAt === undefined || owned.length === 0) return verdict;
  const reason = `It has expired, but it owns ${count(owned.length, 'other namespace')}, which would be deleted with it.`;
  return { ...keep(verdict, 'owns-namespaces', reason), ownedNamespaces: owned };
}

/** The reason, for somebody who may read the whole cluster. */
export function fullReason({ reason, ownedNamespaces }: Pick<Verdict, 'reason' | 'ownedNamespaces'>): string {
  return ownedNamespaces ? `${reason} It owns ${list(ownedNamespaces)}.` : reason;
}

/** Keeps an expired namespace for its storage, or says what its deletion loses. */
function weighLosses(verdict: Verdict): Verdict {
  const storage = describeStorage(verdict);
  if (!storage || verdict.rule.allow.includes('volumes'))
    return { ...verdict, reason: [verdict.reason, ...notSaved(verdict)].join(' ') };
  const reason = `It has expired, but deleting it would destroy ${storage}. Allow "volumes" to let it go.`;
  return keep(verdict, 'volumes', reason);
}

function judge(namespace: Namespace, rule: CleanupRule, now: number, ownersKeep?: string): Verdict {
  const metadata = { ...namespace.metadata, managedFields: undefined };
  const about = { name: metadata.name, rule, metadata };
  if (isSystemNamespace(metadata)) return keep(about, 'system', 'It is a system namespace.');
  if (metadata.deletionTimestamp) {
    const age = formatDuration(now - Date.parse(metadata.deletionTimestamp));
    return {
      ...about,
      decision: 'terminating',
      reason: [`Its deletion was requested ${age} ago.`, ...whatBlocksDeletion(namespace)].join(' '),
    };
  }
  const expiry = expiryOf(metadata, rule, now, ownersKeep);
  if (expiry.at === undefined) return keep(about, expiry.keptBecause, expiry.why);
  if (now <= expiry.at)
    return keep({ ...about, expiry }, 'not-expired', `It expires at ${iso(expiry.at)}, by ${expiry.by}.`);

  const mark = rule.allow.includes('gitops') ? undefined : gitOpsMark(namespace.metadata);
  if (mark) {
    const caveat = `That is a sign of ${mark.tool}, and steward cannot see whether ${mark.tool} manages it now.`;
    const reason = `It has expired, but it has ${mark.what}. ${caveat} Allow "gitops" to let it go.`;
    return keep(about, 'gitops', reason);
  }
  const expired = {
    ...about,
    expiry,
    expiredAt: expiry.at,
    reason: `It expired at ${iso(expiry.at)}, by ${expiry.by}.`,
  };
  const deleteAt = (warnedAt(metadata, expiry) ?? now) + rule.warnFor;
  if (rule.warnFor === 0 || now >= deleteAt) return { ...expired, decision: 'delete' };
  return { ...expired, decision: 'warn', reason: `${expired.reason} It is deleted after ${iso(deleteAt)}.` };
}

/** Whether it has yet to be warned. A `warn` verdict lasts until the wait is over. */
export function needsWarning({ decision, metadata, expiry }: Verdict): boolean {
  return decision === 'warn' && warnedAt(metadata, expiry) === undefined;
}

/** Left in place, the warning would count again if the same expiry came back. */
export function hasStaleWarning({ decision, metadata }: Verdict): boolean {
  return decision === 'keep' && metadata.annotations?.[WARNED] !== undefined && !isSystemNamespace(metadata);
}

/** What its deletion destroys because the rule says so, in sentences. */
export function notSaved(verdict: Verdict): string[] {
  const { rule } = verdict;
  const storage = describeStorage(verdict);
  const losses = [];
  if (!rule.backup) losses.push('Backups are off, so none of its objects or Secrets is saved.');
  else if (!rule.backupSecrets) losses.push('Its Secrets are not saved.');
  if (rule.allow.includes('dependents')) losses.push('Whatever it owns outside it is deleted too, unsaved.');
  if (storage) losses.push(`The contents of ${storage} are not saved.`);
  return losses;
}

/** The deletions of each rule that has more than it allows. */
export function overMaxDeletes(verdicts: Verdict[]): Verdict[] {
  const due = Map.groupBy(
    verdicts.filter(({ decision }) => decision === 'delete'),
    ({ rule }) => rule.id,
  );
  return [...due.values()].flatMap((each) => (each.length > (each[0]?.rule.maxDeletes ?? 0) ? each : []));
}

// What becomes of each namespace. It asks the same code as the runs do.
import { NAMESPACES, type Namespace } from '../../../shared/clients/kube-model.ts';
import { parseClusterName } from '../../../shared/clients/names.ts';
import { pathArgument, suggestCommand, type Advice } from '../../../shared/commands.ts';
import type { FateView, NamespaceFate } from '../../../shared/engine/namespace-fate.ts';
import { covering, modeOf } from '../../../shared/policy/select.ts';
import { adviseOwner, canBePutOff } from './advice.ts';
import { awaitedApprovals, describeAwaited } from './awaited-approvals.ts';
import { decide, firstMatchingRule, type Verdict } from './decide.ts';
import { deletions, type DeletedNamespace } from './deletions.ts';
import { withPostponements } from './postponements.ts';
import { warnedAt } from './warning.ts';

export async function namespaceFates(view: FateView, name: string | undefined): Promise<NamespaceFate[]> {
  const prefix = name ? `${view.cluster.id}/${name}/` : `${view.cluster.id}/`;
  // The cluster is read first. A deletion is on record before it is sent, so none can fall between the two.
  const live = await view.attempt('The namespaces that exist could not be read.', () => judgeAll(view, name));
  const records = await view.records.scan(deletions, { prefix });
  const deleted = new Map([...records.values()].map((record) => [record.uid, record]));

  const fates: NamespaceFate[] = [];
  for (const { uid, fate } of live ?? []) {
    const record = fate.state === 'terminating' ? deleted.get(uid) : undefined;
    fates.push({ ...fate, run: record?.run, backup: record?.backup });
    deleted.delete(uid);
  }
  return [...fates, ...[...deleted.values()].map((record) => fateOfDeleted(view, record))];
}

/** One namespace is judged with all the others, since it is kept if it owns any of them. */
async function judgeAll(view: FateView, name: string | undefined) {
  const { policy, cluster, kube, now } = view;
  const isWanted = (namespace: { name: string }) => name === undefined || namespace.name === name;
  const namespaces = await kube.list<Namespace>(NAMESPACES);
  const ruleFor = firstMatchingRule(covering(policy, policy.cleanup, cluster));
  const judged = await decide(kube, namespaces, ruleFor, now, { exactExpiries: true });
  const verdicts = await withPostponements(view, judged.filter(isWanted));
  const awaited = await awaitedApprovals(view, verdicts);
  const byName = new Map(verdicts.map((verdict) => [verdict.name, verdict]));
  return namespaces
    .filter(({ metadata }) => isWanted(metadata))
    .map((namespace) => {
      const verdict = byName.get(namespace.metadata.name);
      return {
        uid: namespace.metadata.uid,
        fate: verdict ? fateOf(view, verdict, awaited.get(verdict.name)) : fateWithoutRule(namespace),
      };
    });
}

function fateWithoutRule({ metadata: { name, deletionTimestamp } }: Namespace): NamespaceFate {
  if (deletionTimestamp) return { name, state: 'terminating', text: 'Somebody has asked for its deletion.' };
  return { name, state: 'kept', keptBecause: 'no-rule', text: 'No cleanup rule selects it.' };
}

function fateOf(view: FateView, verdict: Verdict, askingRun: string | undefined): NamespaceFate {
  const { name, decision, reason, rule, metadata, expiry, needsOwner, keptBecause } = verdict;
  const about = { name, rule: rule.id };
  if (decision === 'terminating') return { ...about, state: 'terminating', text: reason };
  if (!expiry || needsOwner) return { ...about, state: 'kept', keptBecause, text: reason };
  if (modeOf(view.policy, rule) === 'observe') {
    const text = `Rule ${rule.id} only observes, so nothing deletes it. If it were enforced: ${reason}`;
    return { ...about, state: 'kept', keptBecause: 'observed', text, expiresAt: expiry.at };
  }
  const warning = warnedAt(metadata, expiry) ?? Math.max(view.now, expiry.at);
  const { text, commands } = adviseOwner(verdict, view.now, view);
  return {
    ...about,
    text: askingRun ? `${text} ${describeAwaited(askingRun)}` : text,
    commands,
    state: decision === 'keep' ? 'expiring' : 'expired',
    expiresAt: expiry.at,
    deleteAfter: verdict.postponedUntil ?? warning + rule.warnFor,
    pendingRequest: verdict.pendingKeep,
    awaitsApprovalOf: askingRun,
    latestExpiry: expiry.limit,
    canBePutOff: canBePutOff(verdict, view.now),
  };
}

function fateOfDeleted(view: FateView, deleted: DeletedNamespace): NamespaceFate {
  const { name, at, rule, run, backup } = deleted;
  return { name, state: 'deleted', ...adviseRestore(view, deleted), rule, deletedAt: at, run, backup };
}

/** The command always names a context, since the current one can be any cluster's. */
function adviseRestore(
  { cluster, backups, isSandbox }: FateView,
  { reason, backup }: DeletedNamespace,
): Advice {
  if (!backup) return { text: reason };
  if (backups.isInMemory)
    return { text: `${reason} A sandbox writes its backups to files only with --data.` };
  const restore = ['steward', 'restore', pathArgument(backup), '--context'];
  if (isSandbox) {
    const purpose = 'try a restore on a scratch cluster of your own';
    return {
      text: `${reason} Nothing can be restored into the sandbox.`,
      commands: [suggestCommand(purpose, ...restore, 'CONTEXT', '--allow-other-cluster')],
    };
  }
  const { project, location, name } = parseClusterName(cluster.id);
  const gcloudContext = `gke_${project}_${location}_${name}`;
  return { text: reason, commands: [suggestCommand('restore its objects', ...restore, gcloudContext)] };
}

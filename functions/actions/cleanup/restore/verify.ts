// Reads a restored namespace back. Nothing counts as restored because a write was accepted.
import { groupKind } from '../../../../shared/clients/kube-discovery.ts';
import { concurrently } from '../../../../shared/concurrently.ts';
import { valueAt } from '../../../../shared/policy/faults.ts';
import { count, list, sentence } from '../../../../shared/words.ts';
import type { Manifest } from '../backup/format.ts';
import { countPods } from '../backup/pods.ts';
import { PROTECT } from '../expiry.ts';
import { keyOf, type BackupFile, type Entry } from './backup-file.ts';
import { differences } from './compare.ts';
import { isPinnedToMissingNode, loadExpected } from './create.ts';
import { isRefusal, type Destination, type LiveObject } from './destination.ts';
import { controllerKindOf, findOwner, unlinkedOwners } from './owners.ts';
import { hasLostEarlierRevision } from './partitions.ts';
import { CONCURRENCY, type Refusals } from './recreate.ts';
import { emptyReport, type Problem, type Report } from './report.ts';
import { findOldVolume, isClaim } from './volumes.ts';
import { runsPods, whyPodsAreMissing } from './workloads.ts';

type Finding = Omit<Problem, 'object'>;

export async function verify(
  destination: Destination,
  backup: BackupFile,
  refusals: Refusals,
): Promise<Report> {
  const report = emptyReport(backup);
  const autoscaled = await autoscaledWorkloads(backup);

  async function check(entry: Entry): Promise<Finding | undefined> {
    const live = await destination.find(entry);
    if (!live) return { problem: 'missing', reason: 'It is not in the cluster.' };
    if (live.metadata.deletionTimestamp) return { problem: 'missing', reason: 'It is being deleted.' };

    if (entry === backup.namespace) report.protected = live.metadata.annotations?.[PROTECT] !== undefined;
    const expected = await loadExpected(destination, backup, entry);
    const isScaled = autoscaled.has(keyOf(entry)) || controllerKindOf(entry) === 'Deployment.apps';
    const fields = differences(expected, live, { isScaled });
    if (await lacksAnOwner(entry, live)) fields.push('metadata.ownerReferences');
    if (hasLostEarlierRevision(entry, live)) fields.push('status.currentRevision');
    if (fields.length > 0) {
      const reason = `It differs from the backup in ${list(fields, 10)}.`;
      return { problem: 'different', reason, fields: fields.slice(0, 100) };
    }
    await noteWhatIsNew(entry, expected, live);
    if (isClaim(entry)) return checkClaim(entry, live);
    return runsPods(entry) ? checkPods(entry, live) : undefined;
  }

  async function lacksAnOwner(entry: Entry, live: LiveObject): Promise<boolean> {
    for (const owner of unlinkedOwners(entry, live)) {
      if (await findOwner(destination, owner)) return true;
      report.notes.push(`${entry.title} belonged to ${owner.kind} ${owner.name}, which does not exist now.`);
    }
    return false;
  }

  async function noteWhatIsNew(entry: Entry, expected: Manifest, live: LiveObject): Promise<void> {
    const kind = groupKind(entry);
    if (kind === 'Job.batch' && expected.spec?.suspend)
      report.notes.push(`${entry.title} is suspended, so that it does not run again unasked.`);
    if (kind === 'Pod' && (await isPinnedToMissingNode(destination, await backup.load(entry))))
      report.notes.push(`${entry.title} was pinned to a node that is gone, so the scheduler places it.`);
    if (kind === 'Secret' && expected.type === 'kubernetes.io/service-account-token')
      report.notes.push(`${entry.title} gets a new token. The old one went with its ServiceAccount.`);
    if (kind === 'VolumeSnapshot.snapshot.storage.k8s.io')
      report.notes.push(`${entry.title} is a new request for a snapshot. It is not bound to the old one.`);
    if (kind === 'Service' && backup.format === 1 && differences(await backup.load(entry), live).length > 0)
      report.notes.push(`${entry.title} has new node ports, since its old ones are taken.`);
  }

  async function checkClaim(entry: Entry, live: LiveObject): Promise<Finding | undefined> {
    if (valueAt(live, ['status', 'phase']) === 'Bound') return undefined;
    const old = await findOldVolume(destination, backup, entry);
    if (old.state === 'none') return undefined;
    return {
      problem: 'unbound',
      reason: old.state === 'lost' ? old.reason : 'It is not bound to its old volume.',
    };
  }

  async function checkPods(entry: Entry, live: LiveObject): Promise<Finding | undefined> {
    const pods = countPods(live);
    report.workloads.push({ object: entry.title, ...pods });
    if (pods.created >= pods.wanted) return undefined;
    const shortfall = `has ${pods.created} of ${count(pods.wanted, 'Pod')}`;
    const why = await whyPodsAreMissing(destination, live);
    const isAsItWas = pods.created > 0 && pods.created >= (entry.notes.pods ?? Infinity);
    const before = entry.notes.pods === 0 ? ' It had none when it was saved.' : '';
    if (!isAsItWas) return { problem: 'withoutPods', reason: `It ${shortfall}.${before} ${why}` };
    report.notes.push(`${entry.title} ${shortfall}, and had no more when it was saved. ${why}`);
    return undefined;
  }

  const entries = [backup.namespace, ...backup.objects];
  const findings = new Map<Entry, Finding | undefined>();
  await concurrently(entries, CONCURRENCY, async (entry) => {
    const finding = await check(entry).catch((error: unknown): Finding => {
      if (!isRefusal(error)) throw error;
      return { problem: 'unverified', reason: `It could not be read back. ${sentence(error.message)}` };
    });
    findings.set(entry, finding);
  });

  for (const entry of entries) {
    const finding = findings.get(entry);
    if (finding) report.failed.push({ object: entry.title, ...withRefusal(finding, refusals.get(entry)) });
    else if (entry !== backup.namespace) report.restored.push(entry.title);
  }
  report.notes.sort();
  report.workloads.sort((a, b) => a.object.localeCompare(b.object));
  return report;
}

/** The server's refusal of a write explains more than what the read found. */
function withRefusal(finding: Finding, refusal: Error | undefined): Finding {
  if (!refusal || finding.reason.includes(refusal.message)) return finding;
  if (finding.problem === 'missing') return { ...finding, reason: sentence(refusal.message) };
  return { ...finding, reason: `${finding.reason} ${sentence(refusal.message)}` };
}

/** The keys of the objects whose replicas a HorizontalPodAutoscaler decides. */
async function autoscaledWorkloads(backup: BackupFile): Promise<Set<string>> {
  const keys = new Set<string>();
  for (const entry of backup.objects) {
    if (groupKind(entry) !== 'HorizontalPodAutoscaler.autoscaling') continue;
    const target = (await backup.load(entry)).spec?.scaleTargetRef as Partial<Entry> | undefined;
    keys.add(keyOf({ apiVersion: 'apps/v1', kind: '', name: '', ...target }));
  }
  return keys;
}

// Carries out the plan of `steward cleanup --apply`.
import { constants } from 'node:os';
import { adviseOwner } from '../functions/actions/cleanup/advice.ts';
import { SecretsForbidden } from '../functions/actions/cleanup/backup/backup.ts';
import {
  hasStaleWarning,
  identity,
  needsWarning,
  type RuleFor,
  type Verdict,
} from '../functions/actions/cleanup/decide.ts';
import {
  NoLongerDue,
  prepareDeletion,
  retryConflicts,
  type DeletionSource,
} from '../functions/actions/cleanup/prepare-deletion.ts';
import { explainStuck } from '../functions/actions/cleanup/stuck.ts';
import { requestDeletion, warn, withdrawWarning } from '../functions/actions/cleanup/writes.ts';
import { backupsAt } from '../shared/clients/backups.ts';
import { CallError } from '../shared/clients/errors.ts';
import type { Kube } from '../shared/clients/kube.ts';
import { readSettings } from '../shared/settings.ts';
import { list, sentence } from '../shared/words.ts';
import { follow } from './follow.ts';
import { printError } from './output.ts';

/** One namespace's line in the command's report. */
export type Row = Pick<
  Verdict,
  'name' | 'decision' | 'keptBecause' | 'reason' | 'metadata' | 'ownedNamespaces'
> & {
  failed?: boolean;
};

const SECRETS_ADVICE =
  'Secrets are saved by default. Either get the right to list them, as the ClusterRole steward-secrets in ' +
  'infra/rbac/secrets.yaml gives it, or delete them unsaved with --no-backup-secrets (backupSecrets: false).';

export async function applyVerdicts(
  kube: Kube,
  verdicts: Verdict[],
  ruleFor: RuleFor,
  backupDir: string,
): Promise<Row[]> {
  // The draft of a backup is removed on exit, but not if a signal kills the process.
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const)
    process.once(signal, () => process.exit(128 + constants.signals[signal]));
  const backups = backupsAt(backupDir, readSettings(process.env));
  async function carryOut(verdict: Verdict): Promise<Row> {
    if (needsWarning(verdict)) await warn(kube, verdict, adviseOwner(verdict, Date.now()), Date.now());
    if (hasStaleWarning(verdict)) await withdrawWarning(kube, verdict);
    if (verdict.decision !== 'delete') return verdict;
    return backUpAndDelete({ kube, backups, folder: '', ruleFor, now: Date.now() }, verdict);
  }

  const rows: Row[] = [];
  for (const verdict of verdicts) {
    const row = await carryOut(verdict).catch((error: unknown): Row => {
      if (!(error instanceof CallError)) throw error;
      const reason = `Could not ${verdict.decision} it. ${sentence(error.message)}`;
      const advice = error instanceof SecretsForbidden ? ` ${SECRETS_ADVICE}` : '';
      return { ...verdict, decision: 'keep', keptBecause: 'failed', failed: true, reason: reason + advice };
    });
    rows.push(row);
  }
  return rows;
}

async function backUpAndDelete(source: DeletionSource, verdict: Verdict): Promise<Row> {
  const planned = { name: verdict.name, identity: identity(verdict) };
  try {
    return await retryConflicts(async () => {
      const { verdict: latest, backup } = await prepareDeletion(source, planned);
      await requestDeletion(source.kube, latest);
      const saved = backup ? ` Its objects, but not the contents of its volumes, are saved in ${backup}` : '';
      return { ...verdict, reason: latest.reason + saved };
    });
  } catch (error) {
    if (!(error instanceof NoLongerDue)) throw error;
    return error.kept ? { ...verdict, decision: 'keep', ...error.kept } : verdict;
  }
}

/** Marks the rows of the namespaces that are not gone in time. */
export async function awaitDeletions(kube: Kube, rows: Row[], waitMs: number): Promise<void> {
  const deleted = rows.filter(({ decision }) => decision === 'delete');
  if (deleted.length === 0 || waitMs === 0) return;
  printError(`Waiting for ${list(deleted.map(({ name }) => name))} to go.`);
  const watched = deleted.map(({ metadata }) => metadata);
  for (const namespace of await follow(kube, watched, waitMs)) {
    const row = deleted.find(({ name }) => name === namespace.metadata.name);
    if (!row) continue;
    row.reason = `It is not gone yet. ${await explainStuck(kube, namespace)} ${row.reason}`;
    row.decision = 'terminating';
    row.failed = true;
  }
}

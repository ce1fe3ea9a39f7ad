import { CallError, isTransient, unlessMissing } from '../../../shared/clients/errors.ts';
import { NAMESPACES, type Namespace } from '../../../shared/clients/kube-model.ts';
import { auditAsApplied } from '../../../shared/engine/audit.ts';
import { unlockAll } from '../../../shared/engine/locks.ts';
import { done, fail, next, wait, type Interruption } from '../../../shared/engine/outcome.ts';
import { MINUTE, SECOND } from '../../../shared/time/duration.ts';
import { list, sentence } from '../../../shared/words.ts';
import { SecretsForbidden } from './backup/backup.ts';
import { notSaved, type Verdict } from './decide.ts';
import { cleanupFailureAlert } from './failure-alert.ts';
import { forgetDeletion, recordDeletion } from './deletions.ts';
import { withPostponements } from './postponements.ts';
import { NoLongerDue, prepareDeletion, retryConflicts, type Deletion } from './prepare-deletion.ts';
import { countRemoval } from './report.ts';
import { narrowedRules } from './scope.ts';
import { resultOf, type CleanupOutcome, type CleanupStep, type PlannedDeletion } from './state.ts';
import { planStripping, whatBlocksDeletion } from './stuck.ts';
import { describeFailures, summarizeRun } from './summary.ts';
import { listNames } from './work.ts';
import { requestDeletion } from './writes.ts';

const MOST_ATTEMPTS = 4;
/** One save has a size limit. */
const AUDIT_ENTRIES_PER_STEP = 100;

const SECRETS_ADVICE =
  'Secrets are saved by default. Either let steward list them, with the ClusterRole steward-secrets ' +
  'from infra/rbac/secrets.yaml, or write backupSecrets: false in the rule to delete them unsaved.';

/** One namespace a step, so that the policy and the limits are checked before each. */
export async function deleteNext(step: CleanupStep): Promise<CleanupOutcome> {
  const { state } = step;
  const [planned] = state.toDelete;
  if (!planned) return next('followDeletions');
  const { name } = planned;

  try {
    const blocker = await retryConflicts(() => backUpAndDelete(step, planned));
    if (blocker) return blocker;
    state.deleted.push(planned);
  } catch (error) {
    if (error instanceof NoLongerDue) {
      if (error.kept) state.kept.push({ name, ...error.kept });
      else state.deleted.push(planned);
    } else if (error instanceof CallError) {
      planned.attempts = (planned.attempts ?? 0) + 1;
      if (isTransient(error) && planned.attempts < MOST_ATTEMPTS) return retryLast(step, planned, error);
      const advice = error instanceof SecretsForbidden ? ` ${SECRETS_ADVICE}` : '';
      state.failed.push({ name, reason: `It was not deleted. ${sentence(error.message)}${advice}` });
    } else throw error;
  }
  if (state.deleted.includes(planned)) await notifyOwner(step, planned);
  else await forgetDeletion(step, planned);
  const isOwnDeletion = state.deleted.includes(planned) && planned.labels !== undefined;
  if (isOwnDeletion) await countRemoval(step);
  state.toDelete.shift();
  return next('deleteNext');
}

/** It is saved together with the step's end, so it is sent once. */
async function notifyOwner(step: CleanupStep, { name, uid, labels, backup }: PlannedDeletion): Promise<void> {
  // Without labels on record, somebody else deleted it before steward came to it.
  if (!labels) return;
  const saved = backup
    ? `Its objects, but not its volumes' contents, are saved in ${backup}.`
    : 'It has no backup.';
  const notice = { namespace: { name, labels }, text: `It is being deleted. ${saved}` };
  await step.notifyOwners([step.run.id, 'deleted', uid], 'info', [notice]);
}

/** The other namespaces go first. */
function retryLast({ state }: CleanupStep, planned: PlannedDeletion, error: CallError): Interruption {
  state.toDelete = [...state.toDelete.slice(1), planned];
  return wait(`${planned.name} will be tried again. ${sentence(error.message)}`);
}

async function backUpAndDelete(
  step: CleanupStep,
  planned: PlannedDeletion,
): Promise<Interruption | undefined> {
  const { kube, backups, now, cluster } = step;
  const { name, uid } = planned;
  const source = {
    kube,
    backups,
    now,
    folder: `${cluster.id}/`,
    origin: { cluster: cluster.id, isSimulated: step.isSandbox || undefined },
    ruleFor: narrowedRules(step),
    postpone: (verdicts: Verdict[]) => withPostponements(step, verdicts),
  };
  let deletion: Deletion;
  const blocker = await step.kubeWrite({
    kind: 'disruptive',
    description: `Deleted namespace ${name}.`,
    isQuiet: true,
    change: { what: `namespace ${name}`, before: { uid }, after: null },
    onAudited: (entry) => (planned.auditEntry = entry),
    // The run records where the backup is before anything is destroyed.
    async beforeSend() {
      deletion = await prepareDeletion(source, planned);
      planned.backup = deletion.backup;
      planned.notSaved = notSaved(deletion.verdict);
      planned.labels = deletion.verdict.metadata.labels ?? {};
      await recordDeletion(step, deletion);
    },
    send: (writer) => requestDeletion(writer, deletion.verdict),
  });
  if (blocker) return blocker;
  const backup = planned.backup ? `its objects saved in ${planned.backup}` : 'no backup';
  step.note([`Deleting ${name}, with ${backup}.`, ...(planned.notSaved ?? [])].join(' '));
  return undefined;
}

export async function stripFinalizers(step: CleanupStep): Promise<CleanupOutcome> {
  for (const { name, uid } of step.state.deleted) {
    const stripping = await unlessMissing(planStripping(step.kube, name));
    if (stripping?.metadata.uid !== uid) continue;
    const blocker = await step.kubeWrite({
      kind: 'disruptive',
      description: `Stripped ${list(stripping.targets, 20)}.`,
      change: {
        what: `finalizers in namespace ${name}`,
        before: stripping.targets.slice(0, 1000),
        after: [],
      },
      send: stripping.strip,
    });
    if (blocker) return blocker;
  }
  return next('followDeletions');
}

/** Nobody watches a rule's run, so its deletions are listed with the messages, and with them where the backups are. */
async function announceDeletions({ state, run, cluster, notify }: CleanupStep): Promise<void> {
  // A failure has a message of its own, and whoever sent a request sees its end.
  if (state.deleted.length === 0 || state.failed.length > 0 || run.cause.trigger === 'request') return;
  await notify('end', `Cleanup on ${cluster.id}: ${summarizeRun(state)}`, { urgency: 'info' });
}

/** Waits until the namespaces are gone. The scan tells a person about one that is stuck. */
export async function followDeletions(step: CleanupStep): Promise<CleanupOutcome> {
  const { state, now } = step;
  await unlockAll(step);
  const remaining: Namespace[] = [];
  let audited = 0;
  for (const deletion of state.deleted) {
    const { name, uid, auditEntry } = deletion;
    const namespace = await step.kube.find<Namespace>(`${NAMESPACES}/${name}`);
    if (namespace?.metadata.uid === uid) remaining.push(namespace);
    if (!auditEntry || namespace?.metadata.uid === uid) continue;
    await auditAsApplied(step, auditEntry);
    deletion.auditEntry = undefined;
    if (++audited === AUDIT_ENTRIES_PER_STEP) return next('followDeletions');
  }

  const [first] = remaining;
  if (!first) {
    await announceDeletions(step);
    const end = state.failed.length > 0 ? fail : done;
    return end(summarizeRun(state), { result: resultOf(state) });
  }
  // The end may be far off, so failures are told now. The key keeps the end from telling them again.
  if (state.failed.length > 0)
    await step.notify('end', `Cleanup on ${step.cluster.id}: ${describeFailures(state.failed)}`, {
      alert: cleanupFailureAlert(step.run),
      kind: 'failure',
    });
  const isRecent = now - Date.parse(first.metadata.deletionTimestamp ?? '') < 5 * MINUTE;
  const names = listNames(
    remaining.map(({ metadata }) => metadata),
    5,
  );
  const reason = [`Waiting for ${names} to go.`, ...whatBlocksDeletion(first)].join(' ');
  return wait(reason, { until: now + (isRecent ? 10 * SECOND : 5 * MINUTE) });
}

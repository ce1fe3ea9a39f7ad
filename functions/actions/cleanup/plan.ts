import { CallError, isKind } from '../../../shared/clients/errors.ts';
import { NAMESPACES, type Namespace } from '../../../shared/clients/kube-model.ts';
import type { Kube } from '../../../shared/clients/kube.ts';
import type { Decision, Plan } from '../../../shared/engine/action.ts';
import { cancel, done, refuse } from '../../../shared/engine/outcome.ts';
import type { Impact } from '../../../shared/impact.ts';
import { count, list } from '../../../shared/words.ts';
import {
  decide,
  fullReason,
  identity,
  isDueNow,
  needsWarning,
  notSaved,
  overMaxDeletes,
  type Verdict,
} from './decide.ts';
import { withPostponements } from './postponements.ts';
import { narrowedRules, whyBeyondTheRules } from './scope.ts';
import {
  emptyState,
  resultOf,
  type CleanupPlanning,
  type Result,
  type State,
  type StepName,
} from './state.ts';
import { planStripping } from './stuck.ts';
import { listNames, workDigest, workOf, type Work } from './work.ts';
import { requestDeletion } from './writes.ts';

type CleanupDecision = Decision<State, StepName, Result>;

const MOST_NOTES = 30;

export async function plan(planning: CleanupPlanning): Promise<CleanupDecision> {
  const { kube, input, run, triggerData, now } = planning;
  const beyondTheRules = whyBeyondTheRules(planning);
  if (beyondTheRules) return refuse('policy', beyondTheRules);
  if (input.stripFinalizers) return planToStrip(planning, input.stripFinalizers);

  // Someone who asks for a cleanup also wants to know why the other namespaces stay, and until when.
  const showsOthers = triggerData?.part === undefined;
  const namespaces = kube.each<Namespace>(NAMESPACES);
  const judged = await decide(kube, namespaces, narrowedRules(planning), now, { exactExpiries: showsOthers });
  const verdicts = await withPostponements(planning, judged);
  const due = workOf(verdicts);
  if (isOutdated(planning, due))
    return cancel('The list of namespaces has changed or grown old. A new run has the current one.');
  const work = shareOfRun(planning, due);
  const { warnings, deletions } = work;

  const isStaying = (verdict: Verdict) => !isDueNow(verdict) && !warnings.includes(verdict);
  const staying = showsOthers ? verdicts.filter(isStaying) : [];
  if (warnings.length + deletions.length === 0) {
    const nothing = `Nothing is due among ${count(verdicts.length, 'selected namespace')}.`;
    const reason = [nothing, ...staying.slice(0, 10).map(describe)].join(' ');
    return done(reason, { result: resultOf(emptyState()) });
  }

  const notes = [...deletions, ...warnings, ...staying].slice(0, MOST_NOTES).map(describe);
  if (deletions.some(({ rule }) => !rule.backup)) notes.push('Backups are off: this cannot be undone.');
  else if (deletions.length > 0) notes.push('Objects are backed up first. Volume contents are not.');
  if (run.dryRun) notes.push(...(await tryDeletions(kube, [...deletions, ...warnings.filter(needsWarning)])));
  const approval = approvalOverMaxDeletes(deletions, verdicts);
  if (approval) notes.push('That is more than maxDeletes, so it needs an approval.');

  const subject = deletions.map(identity);
  if (warnings.length > 0) subject.push('Warn the namespaces that have expired.');
  const toDelete = deletions.map((verdict) => ({
    name: verdict.name,
    uid: verdict.metadata.uid,
    identity: identity(verdict),
  }));
  return {
    kind: 'plan',
    summary: summarize(work),
    notes,
    disruptive: deletions.length > 0,
    effects: triggerData?.part === 'warnings' ? [] : [run.action],
    subject,
    impacts: impactsOf(deletions),
    approval,
    first: warnings.length > 0 ? 'warnOwners' : 'deleteNext',
    state: { ...emptyState(), toDelete },
  };
}

/** A scan starts one run for each list of deletions. A list that has been approved stands. */
function isOutdated({ triggerData, run, now }: CleanupPlanning, { deletions }: Work): boolean {
  if (triggerData?.part !== 'deletions' || run.approval?.grantedAt) return false;
  return workDigest(deletions, now) !== triggerData.work;
}

function shareOfRun({ triggerData, run }: CleanupPlanning, due: Work): Work {
  if (triggerData?.part === 'warnings') return { warnings: due.warnings, deletions: [] };
  const warnings = triggerData?.part === 'deletions' ? [] : due.warnings;
  if (!run.approval) return { warnings, deletions: due.deletions };
  // Once a person has been asked about a list, nothing joins it.
  const asked = new Set(run.approval.subject);
  return { warnings, deletions: due.deletions.filter((verdict) => asked.has(identity(verdict))) };
}

function describe(verdict: Verdict): string {
  return `${verdict.name}: ${fullReason(verdict)}`;
}

function summarize({ warnings, deletions }: Work): string {
  const toWarn = warnings.filter(needsWarning);
  const toWithdraw = warnings.filter((verdict) => !needsWarning(verdict));
  const sentences = [];
  if (toWarn.length > 0) sentences.push(`Warn ${listNames(toWarn)}.`);
  if (toWithdraw.length > 0) sentences.push(`Withdraw the warning of ${listNames(toWithdraw)}.`);
  if (deletions.length > 0) sentences.push(`Delete ${listNames(deletions)}.`);
  return sentences.join(' ');
}

function impactsOf(deletions: Verdict[]): Impact[] {
  const losses = deletions.flatMap((verdict) => notSaved(verdict).map((loss) => `${verdict.name} (${loss})`));
  return [
    { what: 'Namespaces that are deleted', names: deletions.map(identity) },
    { what: 'What is not saved', names: losses },
  ];
}

/** Those that are held back count too. Otherwise, asking to keep a few would spare the others their approval. */
function approvalOverMaxDeletes(deletions: Verdict[], all: Verdict[]): Plan<State, StepName>['approval'] {
  const due = [...deletions, ...all.filter((verdict) => verdict.decision === 'delete' && !isDueNow(verdict))];
  if (!overMaxDeletes(due).some(isDueNow)) return undefined;
  const tooMany = `${count(due.length, 'namespace')} are due, which is more than maxDeletes allows.`;
  return { subject: deletions.map(identity), question: `${tooMany} Delete ${listNames(deletions, 100)}?` };
}

/** A server-side dry run meets the same permissions and admission webhooks as the deletion would. */
async function tryDeletions(kube: Kube, verdicts: Verdict[]): Promise<string[]> {
  const tried = verdicts.slice(0, MOST_NOTES);
  if (tried.length === 0) return [];
  const refusals: string[] = [];
  for (const verdict of tried) {
    try {
      await requestDeletion(kube, verdict, { dryRun: true });
    } catch (error) {
      if (!(error instanceof CallError)) throw error;
      refusals.push(`Deleting ${verdict.name} would fail. ${error.message}`);
    }
  }
  if (refusals.length > 0) return refusals;
  return [`The server accepted a dry run of ${count(tried.length, 'deletion')}.`];
}

async function planToStrip(planning: CleanupPlanning, name: string): Promise<CleanupDecision> {
  if (planning.run.cause.rule)
    return refuse(
      'forbidden',
      'Finalizers are stripped only on an explicit request, never by a job or reaction.',
    );
  try {
    const { metadata, targets } = await planStripping(planning.kube, name);
    if (!narrowedRules(planning)(metadata))
      return refuse('policy', `No cleanup rule that is enforced selects ${name}.`);
    if (targets.length === 0) return refuse('not-found', `No finalizer that steward can see holds ${name}.`);
    return {
      kind: 'plan',
      summary: `Strip the finalizers of ${list(targets, 20)}.`,
      notes: ['Whatever they would have cleaned up, such as load balancers and disks, is left behind.'],
      impacts: [{ what: 'Finalizers that are stripped', names: targets }],
      disruptive: true,
      first: 'stripFinalizers',
      state: { ...emptyState(), deleted: [{ name, uid: metadata.uid, identity: name }] },
    };
  } catch (error) {
    if (!isKind(error, 'terminal', 'missing')) throw error;
    return refuse(isKind(error, 'missing') ? 'not-found' : 'impossible', error.message);
  }
}

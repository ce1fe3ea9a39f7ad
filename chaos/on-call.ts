// The people on call, who do what a waiting run asks for.
import type { RunSummary } from '../cli/simulation.ts';
import { MINUTE } from '../shared/time/duration.ts';
import { post } from './api.ts';
import { addressOf, APPROVERS, type Caller } from './callers.ts';
import type { Environment } from './environment.ts';
import { FAULTS_END } from './history.ts';
import { Invocation } from './invocation.ts';

export const ON_CALL_EVERY_MS = 4 * MINUTE;

export async function respondTo(environment: Environment, run: RunSummary): Promise<void> {
  // A pause that was delayed until after its resume would otherwise last for ever.
  if (environment.now >= FAULTS_END && asksForResume(environment, run))
    await send(environment, 'on-call', 'resume');

  if (run.status !== 'needs-approval' || isStillThinking(environment, run)) return;
  if (declines(environment, run)) await send(environment, 'on-call', `runs/${run.id}/cancel`);
  else await approve(environment, run);
}

/** An approval can expire in a pause before the next look. The run then shows its question, and only its timeline the pause. */
function asksForResume({ now }: Environment, run: RunSummary): boolean {
  const news = run.timeline.filter(({ at }) => at >= now - ON_CALL_EVERY_MS);
  return [run, ...news].some(({ commands }) => commands?.some(({ words }) => words.includes('resume')));
}

function send(environment: Environment, caller: Caller, path: string, body = {}): Promise<boolean> {
  return new Invocation(environment, `POST ${path}`).run((context) => post(context, caller, path, body));
}

function isStillThinking({ history, now }: Environment, run: RunSummary): boolean {
  if (run.action === 'rollback') return now < run.createdAt + history.rollbackApprovalMs;
  return run.action === 'rollout' && now < run.approval!.askedAt + history.rollout!.approvalMs;
}

function declines({ history, sandbox }: Environment, run: RunSummary): boolean {
  const isInDoubt = run.approval!.subject.some((item) => item.startsWith('Go on although'));
  if (isInDoubt) return history.rollout?.cancelsInDoubt === true;
  // A run that lost GKE's answer asks whether its rotation has started. The person looks at the cluster to see.
  return run.reason.includes('StartIPRotation') && !sandbox.cluster(run.cluster!).rotation;
}

/** One more person approves. With access rules, people whose approval must not count try first. */
async function approve(environment: Environment, run: RunSummary): Promise<void> {
  const { id: approval, subject } = run.approval!;
  const sendApproval = (caller: Caller) => send(environment, caller, `runs/${run.id}/approve`, { approval });
  const hasApproved = (caller: Caller) =>
    run.grants?.some((grant) => grant.approval === approval && grant.by === addressOf(caller));

  if (environment.history.topics.includes('access')) {
    await sendApproval('reader');
    if (run.cause.by === addressOf('admin')) await sendApproval('admin');
    for (const caller of APPROVERS.filter(hasApproved)) await sendApproval(caller);
  }
  environment.entries.push({ kind: 'approval', at: environment.now, run: run.id, subject });
  await sendApproval(APPROVERS.find((caller) => !hasApproved(caller)) ?? 'on-call');
}

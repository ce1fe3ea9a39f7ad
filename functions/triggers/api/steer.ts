import * as z from 'zod';
import { suggestCommand, withCommands } from '../../../shared/commands.ts';
import { LOCAL, namespaceOf, type Rights } from '../../../shared/policy/access.ts';
import { IfRevision, outdated } from '../../../shared/revision.ts';
import { describeRun } from '../../../shared/engine/run-messages.ts';
import { approveCommand, runRevision } from '../../../shared/engine/run-commands.ts';
import { hasBegun, hasEnded, statusOf, type Approval, type Run } from '../../../shared/engine/run.ts';
import { approve, requestStop } from '../../../shared/engine/steer.ts';
import { stopObjection } from '../../../shared/engine/stop-rights.ts';
import { transact } from '../../../shared/store/transaction.ts';
import { quote, sentence } from '../../../shared/words.ts';
import { Problem } from '../http.ts';
import { serializeRun, ApiRun } from './serialize.ts';
import { route, type Caller } from './route.ts';
import { readRun } from './runs.ts';

export const actionsOf = ({ action, effects = [] }: Run) => [...new Set([action, ...effects])];

/** Whoever asked for a run, could ask for it or could approve it may also stop it, unless its action demands more. */
export async function cancelObjection(
  { context, rights }: Pick<Caller, 'context' | 'rights'>,
  run: Run,
): Promise<string | undefined> {
  if (run.cause.by === rights.caller) return undefined;
  const mayApprove = !rights.objection('approve', actionsOf(run), run.groups, namespaceOf(run));
  // Cancelling is how an approver says no.
  if (mayApprove && statusOf(run) === 'needs-approval') return undefined;
  const objection = mayApprove
    ? undefined
    : rights.objection('run', actionsOf(run), run.groups, namespaceOf(run));
  if (objection) return objection;
  const action = context.actions.find(({ name }) => name === run.action);
  return action?.rightsToStop && stopObjection(rights, action, await context.policy(), run);
}

/** On loopback everyone is the same caller, so a second person is needed there only if `approvals` demands one. */
export function isSelfApproval({ caller }: Rights, { cause, approval }: Run): boolean {
  return cause.by === caller && (caller !== LOCAL || approval?.gated === true);
}

export const cancelRun = route({
  method: 'POST',
  path: '/v1/runs/{id}/cancel',
  summary: 'Stop a run, once it has put back what it can.',
  body: z.strictObject({ ifRevision: IfRevision }),
  reply: ApiRun,
  handle: ({ context, rights }, { name, body: { ifRevision } }) =>
    transact(context.store, async (records) => {
      const run = await readRun(records, rights, name);
      const objection = await cancelObjection({ context, rights }, run);
      if (objection) throw new Problem(403, objection);
      if (statusOf(run) !== 'cancelled') {
        if (hasEnded(run)) throw new Problem(409, `Run ${run.id} has already ended as ${statusOf(run)}.`);
        if (ifRevision !== undefined) requireRevision(run, ifRevision);
        const reason = rights.caller === LOCAL ? 'Cancelled on request.' : `Cancelled by ${rights.caller}.`;
        const action = context.actions.find(({ name }) => name === run.action);
        const caveat = hasBegun(run) ? action?.cancelCaveat : undefined;
        requestStop(context, records, run, { status: 'cancelled', reason }, caveat);
      }
      return { body: serializeRun(run) };
    }),
});

function requireRevision(run: Run, seen: string): void {
  if (seen === runRevision(run) || run.phase.kind === 'finalizing') return;
  const why = run.revised?.why ?? 'It has another revision.';
  throw new Problem(
    409,
    outdated(`${describeRun(run)} goes on. ${why} It now says: ${sentence(run.reason)}`),
  );
}

const ApprovalRequest = z.strictObject({
  approval: z
    .string()
    .max(64)
    .optional()
    .describe('The ID of the approval that was shown. Needed once the run has asked twice.'),
  breakGlass: z
    .string()
    .trim()
    .min(1)
    .max(500)
    .optional()
    .describe('The reason for approving alone. It is announced.'),
});
type ApprovalRequest = z.output<typeof ApprovalRequest>;

export const approveRun = route({
  method: 'POST',
  path: '/v1/runs/{id}/approve',
  summary: 'Agree to what a run asks.',
  body: ApprovalRequest,
  reply: ApiRun,
  handle: (caller, { name, body }) =>
    transact(caller.context.store, async (records) => {
      const { context, rights } = caller;
      const run = await readRun(records, rights, name);
      const right = body.breakGlass ? 'breakGlass' : 'approve';
      const objection = rights.objection(right, actionsOf(run), run.groups, namespaceOf(run));
      if (objection) throw new Problem(403, objection);
      const approval = openApproval(caller, run, body);
      if (approval)
        await approve(context, records, run, approval, { by: rights.caller, breakGlass: body.breakGlass });
      return { body: serializeRun(run) };
    }),
});

/** Only someone who may break glass is told how. */
function refuseSelfApproval(rights: Rights, run: Run, approval: Approval): string {
  const text = `You asked for run ${run.id}, so someone else has to approve it.`;
  if (rights.objection('breakGlass', actionsOf(run), run.groups, namespaceOf(run))) return text;
  const { words } = approveCommand(run.id, approval.id);
  const purpose = 'approve it alone, which is announced as critical';
  return withCommands(text, [suggestCommand(purpose, ...words, '--break-glass', 'REASON')]);
}

/** The approval that the request counts towards, or undefined if the request is a repeat. */
function openApproval({ context, rights }: Caller, run: Run, request: ApprovalRequest): Approval | undefined {
  const { approval, id } = run;
  const notAsking = new Problem(
    409,
    `Run ${id} is not waiting for an approval: its status is ${statusOf(run)}.`,
  );
  if (!approval) throw notAsking;
  // A request may leave out the ID only while the run has asked a single question.
  const isForThisApproval =
    request.approval === undefined ? !approval.revised : request.approval === approval.id;
  if (!isForThisApproval) {
    const problem =
      request.approval === undefined
        ? 'has asked more than once, so name the approval that you mean'
        : `is not asking for approval ${quote(request.approval)}`;
    throw new Problem(
      409,
      `Run ${id} ${problem}. Its latest question is ${approval.id}: ${approval.question}`,
    );
  }
  if (approval.grantedAt) return undefined;
  if (statusOf(run) !== 'needs-approval') throw notAsking;
  if (context.now() >= (approval.expiresAt ?? Infinity))
    throw new Problem(409, `Approval ${approval.id} has expired. Run ${id} asks again within five minutes.`);
  if (request.breakGlass) return approval;
  if (isSelfApproval(rights, run)) throw new Problem(403, refuseSelfApproval(rights, run, approval));
  const hasApproved = run.grants?.some(
    (grant) => grant.approval === approval.id && grant.by === rights.caller,
  );
  return hasApproved ? undefined : approval;
}

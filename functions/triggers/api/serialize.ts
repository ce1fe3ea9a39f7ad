// Records as the API shows them. Their other fields are internal.
import * as z from 'zod';
import { describeCommand, presentAdvice, presentCommand } from '../../../shared/commands.ts';
import { URGENCIES, type Message } from '../../../shared/notify/messages.ts';
import { urgencyOf } from '../../../shared/engine/approval.ts';
import { REASON_CODES } from '../../../shared/engine/reason-code.ts';
import { runRevision } from '../../../shared/engine/run-commands.ts';
import { reasonCodesOf, STATUSES, statusOf, TRIGGERS, type Run } from '../../../shared/engine/run.ts';
import { iso } from '../../../shared/time/instant.ts';

export const Time = z.iso.datetime();
export const time = (at: number | undefined) => (at === undefined ? undefined : iso(at));

export const ApiCommand = z
  .object({
    purpose: z.string().describe('Completes "To …:".'),
    words: z.array(z.string()).describe('The program and its arguments, unquoted.'),
    line: z.string().describe('The same, quoted for a shell.'),
  })
  .meta({ id: 'Command' });

/** The fields beside every text that can suggest commands. */
export const ADVICE_FIELDS = {
  description: z.string().describe('The same sentences without the commands.'),
  commands: z
    .array(ApiCommand)
    .describe('The only commands that steward suggests. Never look for one in text.'),
};

export const ApiProgress = z
  .object({
    activity: z.string().describe('What the run is doing, in a word or two.'),
    measures: z.array(
      z.object({ what: z.string(), unit: z.enum(['count', 'seconds']), done: z.int(), total: z.int() }),
    ),
  })
  .meta({ id: 'Progress' });
export type ApiProgress = z.output<typeof ApiProgress>;

export const ApiRun = z
  .object({
    id: z.string(),
    action: z.string(),
    cluster: z.string().optional().describe('Absent for a run on the whole fleet.'),
    pool: z.string().optional(),
    input: z.record(z.string(), z.unknown()),
    dryRun: z.boolean(),
    status: z.enum(STATUSES),
    result: z
      .looseObject({})
      .optional()
      .describe("The outcome as data, once it has ended. Its fields are the action's own."),
    progress: ApiProgress.optional().describe('How far it has got, while it takes its steps.'),
    children: z.array(z.string()).describe('The IDs of the runs that it has started.'),
    revision: z.string().describe('It changes only when cancelling the run comes to mean something else.'),
    reason: z.string().describe('Why it has this status, or what it waits for.'),
    reasonCodes: z
      .array(z.enum(REASON_CODES))
      .describe('For a program: why it was refused, or at which gate it waits. Otherwise it is empty.'),
    ...ADVICE_FIELDS,
    plan: z
      .object({
        summary: z.string(),
        notes: z.array(z.string()).describe('The last of them repeat the commands.'),
        descriptions: z.array(z.string()).describe('The notes without the commands.'),
        revision: z.string().optional().describe('In a dry run, that of what the request decides on.'),
        commands: z.array(ApiCommand),
        disruptive: z.boolean(),
      })
      .optional(),
    cause: z.object({
      trigger: z.enum(TRIGGERS),
      by: z.string().optional().describe('Who asked.'),
      rule: z.string().optional(),
      undoes: z
        .string()
        .optional()
        .describe('The rule whose change the run undoes, as at the end of a peak.'),
      parent: z.string().optional().describe('The run that started this one.'),
      dueAt: Time.optional(),
    }),
    approval: z
      .object({
        id: z.string(),
        question: z.string(),
        subject: z.array(z.string()).describe('Exactly what a yes covers.'),
        evidence: z.string().optional().describe('What was last read from the cluster.'),
        checkedAt: Time.optional().describe('When the evidence was read, or else the question last worded.'),
        ifUnanswered: z.string().optional().describe('What happens if nobody answers.'),
        answerBy: Time.optional().describe('When that happens, if it is known.'),
        severity: z.enum(['warning', 'critical']).describe('It is critical where waiting does harm.'),
        needed: z.int(),
        askedAt: Time,
        expiresAt: Time.optional(),
        grantedAt: Time.optional(),
      })
      .optional(),
    approvedBy: z.array(
      z.object({ by: z.string(), at: Time, approval: z.string(), breakGlass: z.string().optional() }),
    ),
    createdAt: Time,
    updatedAt: Time,
    deadline: Time.optional().describe('When a person is told about the present wait.'),
    timeline: z.array(z.object({ at: Time, text: z.string(), ...ADVICE_FIELDS })),
  })
  .meta({ id: 'Run' });
export type ApiRun = z.output<typeof ApiRun>;

export function serializeRun(run: Run): ApiRun {
  const { id, action, target, input, dryRun, result, children, plan, cause, approval } = run;
  const { text: reason, ...parts } = presentAdvice({ text: run.reason, commands: run.commands });
  return {
    id,
    action,
    cluster: target.cluster,
    pool: target.pool,
    input,
    dryRun,
    status: statusOf(run),
    result: result as ApiRun['result'],
    children,
    revision: runRevision(run),
    reason,
    reasonCodes: reasonCodesOf(run),
    ...parts,
    plan: plan && {
      ...plan,
      notes: [...plan.notes, ...(plan.commands ?? []).map(describeCommand)],
      descriptions: plan.notes,
      commands: (plan.commands ?? []).map(presentCommand),
      disruptive: plan.disruptive ?? false,
    },
    cause: { ...cause, dueAt: time(cause.dueAt) },
    approval: approval && {
      id: approval.id,
      question: approval.question,
      subject: approval.subject,
      evidence: approval.evidence,
      checkedAt: time(approval.checkedAt),
      ifUnanswered: approval.ifUnanswered?.text,
      answerBy: time(approval.ifUnanswered?.at),
      severity: urgencyOf(approval),
      needed: approval.needed,
      askedAt: iso(approval.askedAt),
      expiresAt: time(approval.expiresAt),
      grantedAt: time(approval.grantedAt),
    },
    approvedBy: (run.grants ?? []).map((grant) => ({ ...grant, at: iso(grant.at) })),
    createdAt: iso(run.createdAt),
    updatedAt: iso(run.updatedAt),
    deadline: time(run.waiting?.deadline),
    timeline: run.timeline.map((entry) => ({ at: iso(entry.at), ...presentAdvice(entry) })),
  };
}

export const ApiMessage = z
  .object({
    at: Time,
    severity: z.enum(URGENCIES),
    text: z.string(),
    ...ADVICE_FIELDS,
    cluster: z.string().optional(),
    run: z.string().optional(),
    event: z.looseObject({ type: z.string() }).optional().describe('The same news for programs.'),
  })
  .meta({ id: 'Message' });
export type ApiMessage = z.output<typeof ApiMessage>;

export function serializeMessage(message: Message): ApiMessage {
  const { at, urgency, cluster, run, event } = message;
  return { at: iso(at), severity: urgency, ...presentAdvice(message), cluster, run, event };
}

import { randomUUID } from 'node:crypto';
import * as z from 'zod';
import { presentAdvice, suggestCommand } from '../../../shared/commands.ts';
import { concurrently } from '../../../shared/concurrently.ts';
import { channelTests, diagnostics, fault, type Finding, type Report } from '../../../shared/diagnostics.ts';
import { reconciliations } from '../../../shared/engine/reconciliations.ts';
import type { Groups } from '../../../shared/policy/fields.ts';
import { groupNames, rulesOf } from '../../../shared/policy/select.ts';
import { list } from '../../../shared/words.ts';
import { patternUpgradeSteps } from '../../../shared/policy/upgrade-steps.ts';
import type { Context } from '../../../shared/context.ts';
import { describeUnused, poolExceptions } from '../../../shared/policy/pool-exceptions.ts';
import type { ActivePolicy } from '../../../shared/policy/source.ts';
import { readStop } from '../../../shared/recovery/stop.ts';
import { Transaction } from '../../../shared/store/transaction.ts';
import { MINUTE } from '../../../shared/time/duration.ts';
import { describeUnreadable, scanReadable } from '../readable.ts';
import { ADVICE_FIELDS } from './serialize.ts';
import { requireFleetRight, route, type Caller } from './route.ts';

const ApiFinding = z.object({
  level: z.enum(['fault', 'note']),
  subject: z.string(),
  problem: z.string(),
  fix: z.string(),
  ...ADVICE_FIELDS,
});

function serializeFinding({
  level,
  subject,
  problem,
  fix,
  commands = [],
}: Finding): z.output<typeof ApiFinding> {
  const { text, ...parts } = presentAdvice({ text: fix, commands });
  const onlyCommands = parts.commands.map(({ line }) => line).join(' && ');
  return { level, subject, problem, fix: fix ? text : onlyCommands, ...parts };
}

export const Checkup = z
  .object({
    id: z.string(),
    waitingFor: z.array(z.string()).describe('The projects on which the worker has yet to report.'),
    clusters: z.int(),
    findings: z.array(ApiFinding),
  })
  .meta({ id: 'Checkup' });
export type Checkup = z.output<typeof Checkup>;

/** Joins the worker's reports with what can be checked from here. */
async function readCheckup({ context, policy }: Caller, id: string): Promise<Checkup> {
  const stop = await readStop(context);
  if (stop) {
    const finding = fault('steward', stop.title, stop.text, stop.commands);
    return { id, waitingFor: [], clusters: 0, findings: [serializeFinding(finding)] };
  }
  const found = await new Transaction(context.store).scan(diagnostics, { prefix: `${id}/` });
  const reports = [...found.values()];
  const waitingFor = policy.projects.filter((project) => !found.has(`${id}/${project}`));
  const hasSeenAllClusters = waitingFor.length === 0 && reports.every(({ complete }) => complete);

  const findings: Finding[] = [];
  if (policy.fault) {
    const validate = suggestCommand('check it', 'steward', 'validate', 'FILE');
    findings.push(
      fault('policy', policy.fault, 'Correct it. A deployment then needs it published again.', [validate]),
    );
  }
  findings.push(...(await checkReconciliations(context)));
  if (hasSeenAllClusters)
    findings.push(
      ...findUnmatchedRules(policy, reports),
      ...findRulesWithNothingInside(reports),
      ...findUnusedExceptions(context, policy, reports),
    );
  findings.push(...reports.flatMap((report) => report.findings));
  // The other upgrade steps depend on the clusters, so they are in the worker's reports.
  for (const { subject, problem, fix } of patternUpgradeSteps(policy))
    findings.push({ level: 'note', subject, problem, fix });
  return {
    id,
    waitingFor,
    clusters: reports.reduce((sum, report) => sum + report.clusters, 0),
    findings: findings.map(serializeFinding),
  };
}

async function checkReconciliations(context: Context): Promise<Finding[]> {
  const { found, unreadable } = await scanReadable(context.store, reconciliations, { prefix: '' });
  const findings = unreadable.map((project) =>
    fault(
      project,
      describeUnreadable(reconciliations, project),
      'Deploy the newer steward again, or restore the record.',
    ),
  );
  const dueTimes = [...found.values()].map(({ dueAt }) => dueAt);
  const hasStopped = dueTimes.length === 0 || Math.min(...dueTimes) < context.now() - 5 * MINUTE;
  if (hasStopped) {
    const fix = "Check that the Cloud Scheduler job is enabled, and read the tick's and the worker's logs.";
    findings.push(fault('tick', 'Nothing is reconciling the fleet, so no schedule is kept.', fix));
  }
  return findings;
}

function findUnmatchedRules(policy: ActivePolicy, reports: Report[]): Finding[] {
  const matched = new Set(reports.flatMap((report) => report.matched));
  const unmatched = rulesOf(policy).filter(({ id }) => !matched.has(id));
  return unmatched.map(({ id, group }) =>
    fault(
      `rule ${id}`,
      'It matches nothing.',
      `Check ${describeGroups(group)} and the rule's pools, or remove the rule.`,
      [suggestCommand('see the groups and pools', 'steward', 'status')],
    ),
  );
}

/** It is only a note, since namespaces come and go. */
function findRulesWithNothingInside(reports: Report[]): Finding[] {
  const inUse = new Set(
    reports.flatMap(({ matched, withNothingInside = [] }) =>
      matched.filter((id) => !withNothingInside.includes(id)),
    ),
  );
  const matched = new Set(reports.flatMap((report) => report.matched));
  return [...matched.difference(inUse)].map((id) => ({
    level: 'note',
    subject: `rule ${id}`,
    problem: 'It matches nothing inside its clusters at present.',
    fix: 'If it should, check its patterns and its selector.',
  }));
}

function findUnusedExceptions({ features }: Context, policy: ActivePolicy, reports: Report[]): Finding[] {
  const used = new Set(reports.flatMap(({ usedExceptions = [] }) => usedExceptions));
  return poolExceptions(policy, features)
    .filter(({ key }) => !used.has(key))
    .map((each) => ({
      level: 'note',
      subject: `rule ${each.rule.id}`,
      problem: describeUnused(each),
      fix: 'Check its spelling, or remove it.',
      commands: [suggestCommand('see the pools', 'steward', 'status')],
    }));
}

function describeGroups(group: Groups | undefined): string {
  if (group === undefined) return 'the groups that it names';
  const names = groupNames(group);
  return `${names.length > 1 ? 'groups' : 'group'} ${list(names)}`;
}

export const startCheckup = route({
  method: 'POST',
  path: '/v1/checkups',
  summary:
    'Have the worker check the set-up of every project, with its own identity and from its own network.',
  body: z.strictObject({
    testChannels: z
      .boolean()
      .default(false)
      .describe('Send each channel a test. It takes the right to pause.'),
  }),
  statuses: [202],
  reply: Checkup,
  changesNothing: ({ testChannels }) => !testChannels,
  async handle(caller, { body: { testChannels } }) {
    requireFleetRight(caller, 'read');
    const { context, policy, rights } = caller;
    const id = randomUUID();
    if (await readStop(context)) return { status: 202, body: await readCheckup(caller, id) };
    if (testChannels) {
      // The right to read must not be enough to post to a channel. A pause posts to them anyway.
      requireFleetRight(caller, 'pause');
      const records = new Transaction(context.store);
      records.put(channelTests, id, { at: context.now(), by: rights.caller });
      await records.commit();
    }
    await concurrently(policy.projects, 16, (project) =>
      context.wake({ kind: 'checkup', id: `${id}/${project}` }, context.now()),
    );
    return { status: 202, body: await readCheckup(caller, id) };
  },
});

export const showCheckup = route({
  method: 'GET',
  path: '/v1/checkups/{id}',
  summary: 'Show what a checkup has found so far.',
  reply: Checkup,
  async handle(caller, { name }) {
    requireFleetRight(caller, 'read');
    return { body: await readCheckup(caller, name) };
  },
});

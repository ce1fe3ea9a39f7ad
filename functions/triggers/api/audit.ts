import * as z from 'zod';
import { clusterId, parseClusterName } from '../../../shared/clients/names.ts';
import { audit, AUDIT_OUTCOMES, describeEntry, type AuditEntry } from '../../../shared/engine/audit.ts';
import { TRIGGERS } from '../../../shared/engine/run.ts';
import { parsedBy } from '../../../shared/policy/fields.ts';
import { iso } from '../../../shared/time/instant.ts';
import { Problem } from '../http.ts';
import { page, PAGE_FIELDS, Paging } from './paging.ts';
import { PastTime } from './past-time.ts';
import { route } from './route.ts';
import { requireAction } from './runs.ts';
import { Time } from './serialize.ts';

export const ApiAuditEntry = z
  .object({
    at: Time.describe('When the write was about to be sent.'),
    run: z.string(),
    action: z.string(),
    cluster: z.string().optional(),
    pool: z.string().optional(),
    groups: z.array(z.string()),
    trigger: z.enum(TRIGGERS),
    by: z.string().optional().describe('Who asked for the run, or for the one that it follows from.'),
    approvedBy: z.array(z.string()),
    breakGlass: z
      .array(z.object({ by: z.string(), reason: z.string() }))
      .optional()
      .describe('Who approved alone, and why.'),
    rule: z.string().optional(),
    parent: z.string().optional(),
    what: z.string(),
    before: z.unknown().optional(),
    after: z.unknown().optional(),
    outcome: z.enum(AUDIT_OUTCOMES),
    operation: z.string().optional().describe("GKE's name for it."),
    error: z.string().optional(),
  })
  .meta({ id: 'AuditEntry' });
export type ApiAuditEntry = z.output<typeof ApiAuditEntry>;

const Word = z.string().trim().toLowerCase();

const AuditQuery = Paging.extend({
  since: PastTime.optional().describe('A time, or how long ago, such as 30d.'),
  until: PastTime.optional(),
  cluster: parsedBy((text) => clusterId(parseClusterName(text))).optional(),
  by: Word.optional().describe('Who asked for the run, or approved it.'),
  rule: Word.optional(),
  action: Word.optional(),
});

function matches(entry: AuditEntry, { cluster, by, rule, action }: z.output<typeof AuditQuery>): boolean {
  const people = [entry.by, ...entry.approvedBy].map((person) => person?.toLowerCase());
  return (
    (!cluster || entry.target.cluster === cluster) &&
    (!by || people.includes(by)) &&
    (!rule || entry.rule?.toLowerCase() === rule) &&
    (!action || entry.action === action)
  );
}

export const listAudit = route({
  method: 'GET',
  path: '/v1/audit',
  summary: "List steward's writes to clusters, newest first.",
  query: AuditQuery,
  reply: z.object({ entries: z.array(ApiAuditEntry), ...PAGE_FIELDS }),
  async handle({ context, rights }, { query }) {
    if (query.action) requireAction(context, query.action);
    const since = query.since?.(context.now()) ?? 0;
    const until = query.until?.(context.now());
    if (until !== undefined && until <= since)
      throw new Problem(
        400,
        `The period would end at ${iso(until)}, which is not after its start at ${iso(since)}.`,
      );

    // An ID that sorts before all others makes the page begin just before that time.
    const pageToken = query.pageToken ?? (until === undefined ? undefined : { at: until, id: '0' });
    const isWanted = (entry: AuditEntry) => rights.mayRead(entry.groups) && matches(entry, query);
    const { items, ...rest } = await page(
      context.store,
      audit,
      { pageSize: query.pageSize, pageToken, since },
      isWanted,
    );
    return { body: { entries: items.map(describeEntry), ...rest } };
  },
});

// What happened in a rehearsal, as data. It is what `--json` prints.
import type { ApiReport } from '../../functions/triggers/api/report.ts';
import { answer } from '../../functions/triggers/http.ts';
import { ops } from '../../functions/triggers/ops.ts';
import { attributedRule } from '../../shared/engine/attribution.ts';
import { audit, type AuditEntry } from '../../shared/engine/audit.ts';
import { isFinal } from '../../shared/engine/run.ts';
import { Transaction } from '../../shared/store/transaction.ts';
import { iso } from '../../shared/time/instant.ts';
import type { RunSummary } from '../simulation.ts';
import { readHarm } from './harm.ts';
import type { Rehearsal } from './play.ts';

export type Outcome = Awaited<ReturnType<typeof readOutcome>>;
export type PlayedRun = Outcome['runs'][number];

const isoIfAny = (at: number | undefined) => (at === undefined ? undefined : iso(at));

export async function readOutcome(rehearsal: Rehearsal) {
  const { simulation, store, script, coverage } = rehearsal;
  const runs = await readRuns(rehearsal);
  const runsById = new Map(runs.map((run) => [run.id, run]));
  const report = await readReport(rehearsal);
  return {
    from: iso(rehearsal.from),
    until: iso(simulation.now),
    ...coverage,
    untried: rehearsal.untried.remaining,
    troubles: (script.troubles ?? []).map(({ kind, at, until, clusters, versions }) => ({
      kind,
      at: iso(at),
      until: isoIfAny(until),
      clusters,
      versions,
    })),
    assumed: { probesPass: rehearsal.hasAssumedProbes, approveAfterMs: script.approveAfterMs },
    runs,
    approvals: store.questions.map(({ run, text, approvers, askedAt, approvedAt }) => {
      const { action = '', cluster, pool, rule } = runsById.get(run) ?? {};
      const times = { askedAt: iso(askedAt), approvedAt: isoIfAny(approvedAt) };
      return { run, action, cluster, pool, rule, question: text, approvers, ...times };
    }),
    attention: store.alerts.map(({ kind, urgency, cluster, run, title, text, openedAt, closedAt }) => ({
      kind,
      urgency,
      cluster,
      run,
      text: title ? `${title} ${text}` : text,
      openedAt: iso(openedAt),
      closedAt: isoIfAny(closedAt),
    })),
    harm: await readHarm(rehearsal),
    report,
    errors: [...rehearsal.errors, ...report.gaps],
  };
}

/** Oldest first. */
async function readRuns({ simulation, store }: Rehearsal) {
  const entries = await new Transaction(store).scan(audit, { by: 'createdAt', limit: Infinity });
  const accepted = [...entries.values()].filter(({ outcome }) => outcome !== 'refused').reverse();
  const writes = Map.groupBy(accepted, ({ run }) => run);
  return (await simulation.runs()).map((run) => {
    const action = simulation.context.actions.find(({ name }) => name === run.action);
    return { ...describeRun(run, writes.get(run.id) ?? []), isRoutine: action?.isRoutine?.(run) ?? false };
  });
}

function describeRun(run: RunSummary, writes: AuditEntry[]) {
  const { id, action, cluster, pool, status, reason, result, cause } = run;
  return {
    id,
    action,
    cluster,
    pool,
    rule: attributedRule(cause),
    parent: cause.parent,
    status,
    reason,
    result,
    startedAt: iso(run.createdAt),
    endedAt: isFinal(run) ? iso(run.updatedAt) : undefined,
    writes: writes.map(({ at, what, before, after, outcome }) => ({
      at: iso(at),
      what,
      before,
      after,
      outcome,
    })),
  };
}

async function readReport({ simulation, from }: Rehearsal): Promise<ApiReport> {
  const url = new URL(`http://steward/v1/report?since=${iso(from)}`);
  const request = { method: 'GET', url, headers: {}, body: Buffer.alloc(0) };
  const { status, body } = await answer(simulation.context, ops, request);
  if (status !== 200) throw new Error(`The report could not be read: ${JSON.stringify(body)}`);
  return body as ApiReport;
}

import { digest } from '../digest.ts';
import type { RecordKind } from '../store/store.ts';
import { DAY } from '../time/duration.ts';
import { iso } from '../time/instant.ts';
import { clip } from '../words.ts';
import { attributionOf } from './attribution.ts';
import type { Attribution, Cause, Run, Target } from './run.ts';
import type { FleetView } from './view.ts';

export const AUDIT_OUTCOMES = ['sent', 'refused', 'accepted', 'partial', 'applied', 'failed'] as const;

/** One write to a cluster. It is saved before the write is sent, so no write is without one. */
export interface AuditEntry extends Attribution, Pick<Cause, 'parent'> {
  at: number;
  run: string;
  action: string;
  target: Target;
  groups: string[];
  what: string;
  before: unknown;
  after: unknown;
  /**
   * - `sent`: no answer is known, so it may or may not have taken effect.
   * - `refused`: it had no effect.
   * - `accepted`: the API took it.
   * - `partial`: it was several requests to Kubernetes, which took only some of them for certain.
   * - `applied`: its effect was read back.
   * - `failed`: it was taken, and ended badly or without effect.
   */
  outcome: (typeof AUDIT_OUTCOMES)[number];
  operation?: string | undefined;
  error?: string | undefined;
}

const KEPT_FOR = 400 * DAY;

export const audit: RecordKind<AuditEntry> = {
  collection: 'audit',
  format: 1,
  index: ({ at }) => ({ createdAt: at, expiresAt: at + KEPT_FOR }),
};

/** As the API and the log show it. */
export function describeEntry({ at, target, ...entry }: AuditEntry) {
  return { at: iso(at), cluster: target.cluster, pool: target.pool, ...entry };
}

type AuditView = Pick<FleetView, 'records' | 'log'>;

/** Each state of an entry that is saved is logged too, so that Cloud Logging can keep it for longer. */
function save({ records, log }: AuditView, id: string, entry: AuditEntry): void {
  records.put(audit, id, entry);
  records.afterCommit(() => log('NOTICE', 'Audit', { entry: id, ...describeEntry(entry) }), `audit ${id}`);
}

/** Returns the entry's ID. Attempts at a write that follow a refusal replace its entry, so retries add none. */
export async function openAuditEntry(
  view: AuditView,
  run: Run,
  at: number,
  change: Pick<AuditEntry, 'what' | 'before' | 'after'>,
): Promise<string> {
  const { records } = view;
  let id = digest(run.id, change);
  const earlier = await records.get(audit, id);
  if (earlier && earlier.outcome !== 'refused') {
    id = digest(run.id, change, at);
    await records.get(audit, id);
  }
  save(view, id, {
    at,
    run: run.id,
    action: run.action,
    target: run.target,
    groups: run.groups,
    ...attributionOf(run),
    parent: run.cause.parent,
    ...change,
    outcome: 'sent',
  });
  return id;
}

export async function updateAuditEntry(
  view: AuditView,
  id: string | undefined,
  { outcome, operation, error }: Pick<AuditEntry, 'outcome' | 'operation' | 'error'>,
): Promise<void> {
  const entry = id === undefined ? undefined : await view.records.get(audit, id);
  if (id === undefined || !entry) return;
  const known = { operation: operation ?? entry.operation, error: error && clip(error, 500) };
  save(view, id, { ...entry, outcome, ...known });
}

/** For a write whose effect was read back in a later step. If the write was refused, that effect is somebody else's. */
export async function auditAsApplied(view: AuditView, id: string): Promise<void> {
  const entry = await view.records.get(audit, id);
  if (entry && entry.outcome !== 'refused') await updateAuditEntry(view, id, { outcome: 'applied' });
}

// Works out what a pool saved, and when, by going through GKE's operations in order. GKE says when each resize began
// and ended, but not to which size. That comes from the meter's notes. Nothing here reads or writes anything.
import type { Operation } from '../../../../shared/clients/gke-model.ts';
import { CLOCK_SKEW_MS } from '../../../../shared/engine/operations.ts';
import { LATEST_WRITE_MS } from '../saved-state.ts';
import type { Meter, Reading, SentResize } from './ledger.ts';

const SIZING_TYPES = ['SET_NODE_POOL_SIZE', 'CREATE_NODE_POOL', 'DELETE_NODE_POOL'];

export interface Replay {
  /** From `at` on, the pool saved `nodes`. Oldest first. */
  changes: { at: number; nodes: number }[];
  countedThrough: number;
  /** The notes that a later replay still needs. */
  sent: SentResize[];
  readings: Reading[];
  /** It stopped at an operation whose result is not known yet. */
  isWaiting: boolean;
}

interface Resize {
  operation: Operation;
  /** How many nodes the pool saved after it. */
  nodes: number | undefined;
}

/** Of a pool's operations, those that can have changed its size and began after `since`. */
export function sizingSince(operations: Operation[], since: number): Operation[] {
  return operations.filter(({ type, startedAt }) => SIZING_TYPES.includes(type) && startedAt > since);
}

/** `operations` are the pool's, newest first. None is missing that began up to `listedThrough`. */
export function replay(meter: Meter, operations: Operation[], listedThrough: number): Replay {
  const readings = (meter.readings ?? []).filter((reading) => isUndisturbed(reading, operations));
  const usable = readings.filter(({ until }) => until <= listedThrough);
  const uncounted = sizingSince(operations, meter.countedThrough)
    .filter(({ startedAt }) => startedAt <= listedThrough)
    .toReversed();
  const resizes = uncounted.map((operation, i) => ({
    operation,
    nodes: resultOf(operation, uncounted[i + 1], meter.sent ?? [], usable),
  }));

  // An unknown result can still be read from the pool, until a later resize has replaced it.
  const countable = resizes.slice(0, resizes.findLastIndex(({ nodes }) => nodes !== undefined) + 1);
  const stoppedAt = resizes[countable.length]?.operation.startedAt;
  const countedThrough = Math.max(meter.countedThrough, stoppedAt ? stoppedAt - 1 : listedThrough);
  const counted = usable.filter(({ until }) => until <= (stoppedAt ?? Infinity));
  const { results, unmatched } = matchWrites(countable, meter.sent ?? []);
  return {
    changes: changesOf(meter.saving.nodes, results, counted),
    countedThrough,
    sent: unmatched.filter(({ sentAt }) => sentAt + LATEST_WRITE_MS > countedThrough),
    readings: readings.filter((reading) => !counted.includes(reading)),
    isWaiting: stoppedAt !== undefined,
  };
}

/** While GKE works on a pool, its instance groups show a size that is not reached yet, or an upgrade's surge nodes. */
function isUndisturbed({ since, until }: Reading, operations: Operation[]): boolean {
  return operations.every((operation) => operation.startedAt >= until || endOf(operation) <= since);
}

function endOf({ done, startedAt, endedAt = startedAt }: Operation): number {
  return done ? endedAt : Infinity;
}

/** Steward's own resize, if it ended well, left the size that was sent. Any other left what was read before the next. */
function resultOf(
  operation: Operation,
  next: Operation | undefined,
  sent: SentResize[],
  readings: Reading[],
): number | undefined {
  const own = sent.find((write) => write.operation === operation.name);
  if (own && operation.done && !operation.error) return own.nodes;
  const nextStart = next?.startedAt ?? Infinity;
  return readings.find(({ since, until }) => since >= endOf(operation) && until <= nextStart)?.nodes;
}

/**
 * Each write caused one operation at most. So a resize whose result was never read is taken for one of the writes
 * that the others leave over. If there is none, it was somebody else's, and the size that it set is the pool's own.
 */
function matchWrites(resizes: Resize[], sent: SentResize[]) {
  const unmatched = new Set(sent);
  const takeCause = ({ operation, nodes }: Resize) => {
    const mayBeCause = (write: SentResize) =>
      write.operation === undefined &&
      write.sentAt - CLOCK_SKEW_MS <= operation.startedAt &&
      (nodes === undefined || nodes === write.nodes);
    const writes = [...unmatched];
    const cause = writes.find((write) => write.operation === operation.name) ?? writes.findLast(mayBeCause);
    if (cause) unmatched.delete(cause);
    return cause;
  };
  for (const resize of resizes.filter(({ nodes }) => nodes !== undefined)) takeCause(resize);
  const results = resizes.map((resize) => ({
    operation: resize.operation,
    nodes: resize.nodes ?? takeCause(resize)?.nodes ?? 0,
    mayHaveFallenShort: resize.nodes === undefined && resize.operation.error !== undefined,
  }));
  return { results, unmatched: [...unmatched] };
}

/**
 * A node counts as running from the start of the operation that adds it to the end of the one that removes it.
 * A change that no operation explains counts from when it was read.
 */
function changesOf(before: number, results: ReturnType<typeof matchWrites>['results'], readings: Reading[]) {
  const events = [
    ...readings.map(({ until, nodes }) => ({ start: until, end: until, nodes, mayHaveFallenShort: false })),
    ...results.map(({ operation, ...result }) => ({
      start: operation.startedAt,
      end: endOf(operation),
      ...result,
    })),
  ].sort((a, b) => a.start - b.start);

  const changes: Replay['changes'] = [];
  for (const { start, end, nodes, mayHaveFallenShort } of events) {
    const saved = changes.at(-1)?.nodes ?? before;
    if (nodes < saved) changes.push({ at: start, nodes });
    if (nodes > saved && !mayHaveFallenShort) changes.push({ at: end, nodes });
  }
  return changes;
}

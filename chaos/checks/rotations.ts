// A rotation is started once, and a run follows it to its end.
import { HAS_STARTED } from '../../functions/actions/rotation/start.ts';
import { describeWrite, hasEnded, wasCancelledByUser, writesOf, type Trace } from '../trace.ts';

export function* checkRotations(trace: Trace) {
  const starts = writesOf(trace).filter(({ call }) => call === 'startIPRotation');
  for (const [index, start] of starts.entries()) {
    const name = describeWrite(start);
    const earlier = starts.slice(0, index).filter(({ cluster }) => cluster === start.cluster);
    if (earlier.some(({ run }) => run === start.run)) yield `${name} is the second of its run.`;

    // GKE takes no precondition for a start, so only what the function could have seen counts.
    const couldHaveSeen = (at: number | undefined) =>
      at !== undefined && at < start.invokedAt && !wasDenied(trace, start.cluster, at, start.at);
    if (couldHaveSeen(start.before.rotationStartedAt)) yield `${name}, with a rotation under way.`;
    const isByRule = trace.runs.find(({ id }) => id === start.run)?.cause.trigger === 'schedule';
    if (isByRule && earlier.some(({ at }) => couldHaveSeen(at))) yield `${name} repeats a rotation.`;
  }

  for (const { id } of trace.history.clusters) {
    if (!trace.world.clusters[id]!.rotation) continue;
    const runs = trace.runs.filter(({ action, cluster }) => action === 'rotate' && cluster === id);
    const isAccountedFor = runs.some((run) => !hasEnded(run) || wasCancelledByUser(run));
    if (!isAccountedFor) yield `No run follows the rotation of ${id}.`;
  }
}

/** Between two times, a person cancelled a run that was asking whether a rotation had started. That means no. */
function wasDenied({ runs }: Trace, cluster: string, from: number, until: number): boolean {
  return runs.some((run) => {
    const isOpen = run.approval?.subject.includes(HAS_STARTED) && run.approval.grantedAt === undefined;
    const isBetween = from <= run.updatedAt && run.updatedAt <= until;
    return run.cluster === cluster && isOpen && isBetween && wasCancelledByUser(run);
  });
}

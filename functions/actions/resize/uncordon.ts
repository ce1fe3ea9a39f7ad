import * as z from 'zod';
import type { Action } from '../../../shared/engine/action.ts';
import { waitForChildren } from '../../../shared/engine/children.ts';
import { exclusiveLock, holdersOf } from '../../../shared/engine/locks.ts';
import { done, fail, refuse, wait, type End, type Wait } from '../../../shared/engine/outcome.ts';
import { cancelCommand, runRevision } from '../../../shared/engine/run-commands.ts';
import { isOneOff, wasStoppedByPerson, type Run } from '../../../shared/engine/run.ts';
import { runs } from '../../../shared/engine/runs.ts';
import type { Step } from '../../../shared/engine/step.ts';
import type { RunRequest, TriggerView } from '../../../shared/engine/view.ts';
import { sizeLock } from '../../../shared/fleet/locks.ts';
import { findMove, putBack, recordForgottenMove } from '../../../shared/fleet/pool-moves.ts';
import { MINUTE } from '../../../shared/time/duration.ts';
import { list } from '../../../shared/words.ts';
import { cordonOwnerOf, hasStewardsCordon, nodesOfPool } from '../../../shared/workloads/drain/cordon.ts';
import { liftCordons } from './cordons.ts';
import { pools } from './records.ts';

/** Steward's own attempt to lift its cordons is made again this long after a person has cancelled it. */
const RETRY_MS = 30 * MINUTE;

interface Result {
  /** The names of the nodes that take Pods again. */
  uncordoned: string[];
}

interface State {
  isEndingDrain?: boolean;
}

/** Ends a drain. It also lifts the cordons that a shrink could not, as when the cluster was out of reach as it ended. */
export const uncordon: Action<object, State, unknown, Result, 'liftCordons'> = {
  name: 'uncordon',
  help: {
    summary: "End a drain, or lift other cordons that steward left on a pool's nodes.",
    example: 'apps',
  },
  scope: 'pool',
  input: z.strictObject({}),
  locks: (target) => [exclusiveLock('uncordon', target)],
  plan: ({ run }) =>
    Promise.resolve({
      kind: 'plan',
      summary: `Lift steward's cordons on pool ${run.target.pool ?? ''}.`,
      notes: [],
      purpose: 'undo',
      keepsTrying: true,
      first: 'liftCordons',
      state: {},
    }),
  steps: {
    async liftCordons(step) {
      const [resizing] = await holdersOf(step.records, sizeLock(step.run.target));
      if (resizing) return wait(`Queued behind run ${resizing}, which may need them.`, { id: 'lock' });
      const drainEnded = await endDrain(step);
      if (drainEnded) return drainEnded;
      const uncordoned = await liftCordons(step);
      const reason =
        uncordoned.length > 0 ? `Uncordoned ${list(uncordoned)}.` : 'No node has a cordon of ours.';
      return done(reason, { result: { uncordoned } });
    },
  },
};

/** Returns nothing if the pool's cordons are not those of a drain or a replacement. */
async function endDrain(step: Step<object, State>): Promise<Wait | End<Result> | undefined> {
  const { run, records, cluster, state } = step;
  const { pool = '' } = run.target;
  if (!state.isEndingDrain) {
    const move = await findMove(records, cluster.id, pool);
    if (!move || move.stage === 'ended') return undefined;
    if (move.stage !== 'drained' || !isOneOff(run)) {
      const mover = move.stage === 'moving' ? await records.get(runs, move.run) : undefined;
      const commands = mover ? [cancelCommand('stop it', mover.id, runRevision(mover))] : [];
      return refuse('conflict', `The cordons of pool ${pool} belong to run ${move.run}.`, { commands });
    }
    state.isEndingDrain = true;
  }
  const child = await putBack(step, pool);
  if (!child.hasEnded) return waitForChildren(child.reason);
  if (child.status !== 'succeeded') return fail(child.reason, { commands: child.commands });
  return done(child.reason, { result: { uncordoned: child.result?.uncordoned ?? [] } });
}

/** A cancellation only puts this off. Otherwise the nodes would take no Pods, and nobody would be reminded. */
export async function ensureUncordon(
  { now, ensureRun }: Pick<TriggerView, 'now' | 'ensureRun'>,
  cause: Pick<RunRequest, 'pool' | 'key' | 'onBehalfOf'>,
): Promise<void> {
  const request = { ...cause, action: 'uncordon', trigger: 'discovery' } as const;
  let run = await ensureRun(request);
  while (isDueAgain(run, now)) run = await ensureRun({ ...request, key: [run.id] });
}

function isDueAgain({ phase, reason, updatedAt }: Run, now: number): boolean {
  return phase.kind === 'ended' && wasStoppedByPerson({ ...phase, reason }) && now >= updatedAt + RETRY_MS;
}

/** A stalled worker can still cordon a node after its run has ended, and a restored store can lack the run. */
export async function findLateCordons(view: TriggerView): Promise<void> {
  const { cluster, records, kube } = view;
  // The reconciliation reports a record that cannot be read.
  const readable = await records.scan(pools, { prefix: `${cluster.id}/` }, () => undefined);
  for (const [id, { cordonSentAt, cordonedBy }] of readable) {
    // Reconciliation sees to the cordons of a run that is still on record.
    if (!cordonSentAt || cordonedBy) continue;
    const pool = id.slice(cluster.id.length + 1);
    if (await findMove(records, cluster.id, pool)) continue;
    const node = (await nodesOfPool(kube, pool)).find(hasStewardsCordon);
    if (!node) continue;
    const owner = cordonOwnerOf(node);
    if (owner?.autoscaling) {
      await recordForgottenMove(records, cluster.id, { pool, ...owner });
      continue;
    }
    const uncordoning = await holdersOf(records, exclusiveLock('uncordon', { cluster: cluster.id, pool }));
    if (uncordoning.length > 0) continue;
    await ensureUncordon(view, { pool, key: [node.metadata.resourceVersion] });
  }
}

// A move that does not succeed is undone by a run of its own, which no error, freeze or change of policy stops.
import type { Postscript } from '../../../shared/engine/action.ts';
import { waitForChildren } from '../../../shared/engine/children.ts';
import { releaseSlots } from '../../../shared/engine/gates.ts';
import type { Wait } from '../../../shared/engine/outcome.ts';
import type { Ending } from '../../../shared/engine/run.ts';
import type { Child, Step } from '../../../shared/engine/step.ts';
import { putBack, type PutBackResult } from '../../../shared/fleet/pool-moves.ts';
import type { Input } from './input.ts';
import { readMove, updateMove } from './records.ts';
import { poolNameOf, type Result, type State } from './state.ts';

type FinalStep = Step<Input, State | undefined, undefined>;

export async function finalize(
  step: FinalStep,
  ending: Ending<Result>,
): Promise<Postscript<Result> | Wait | undefined> {
  const { state, run } = step;
  if (!state?.hasReserved || ending.status === 'succeeded') return undefined;
  const pool = poolNameOf(step);
  const child = await putBack(step, pool);
  const move = await readMove(step, pool);
  if (move?.run === run.id && move.stage === 'moving') {
    state.isDeleting = move.isDeleting;
    await updateMove(step, move, { stage: 'undoing', undoneBy: child.id });
  }
  await releaseSlots(step);
  if (!child.hasEnded) return waitForChildren(`${ending.reason} Run ${child.id} is undoing the move.`);

  const notReady = child.result?.notReady?.length ? child.result.notReady : undefined;
  const newPool = ['kept', 'left-cordoned'].includes(child.result?.newPool ?? '')
    ? state.copy?.name
    : undefined;
  const result: Result = {
    ...state.judgement,
    ...ending.result,
    outcome: outcomeOf(state, child),
    newPool,
    notReady,
  };
  const text =
    child.status === 'cancelled' ? 'Its undo was cancelled, and will be started again.' : child.reason;
  return { text, commands: child.commands, result };
}

function outcomeOf({ isDeleting, copy }: State, { status, result }: Child<PutBackResult>): Result['outcome'] {
  if (status !== 'succeeded') return 'unfinished';
  if (result?.oldPool !== 'deleted') return 'undone';
  if (!isDeleting) return 'unfinished';
  return copy ? 'replaced' : 'retired';
}

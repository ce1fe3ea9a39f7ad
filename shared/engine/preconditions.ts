import type { EngineAction } from './action.ts';
import { refuse, type End, type Interruption } from './outcome.ts';
import type { FleetPlanning } from './step.ts';

/**
 * What happens because a precondition does not hold, or nothing if all do. An end such as "nothing to do"
 * comes first, then all refusals together, then the first wait.
 */
export async function checkPreconditions(
  action: EngineAction,
  step: FleetPlanning & { state: unknown },
): Promise<Interruption | undefined> {
  const unmet = (await action.preconditions?.(step)) ?? [];
  const end = unmet.find((each) => each.kind === 'end' && !isRefusal(each));
  return end ?? joinRefusals(unmet.filter(isRefusal)) ?? unmet[0];
}

export function isRefusal(outcome: Interruption | undefined): outcome is End & { status: 'refused' } {
  return outcome?.kind === 'end' && outcome.status === 'refused';
}

export function joinRefusals(refusals: End[]): End | undefined {
  if (refusals.length === 0) return undefined;
  const commands = refusals.flatMap((refusal) => refusal.commands ?? []);
  const reason = refusals.map((refusal) => refusal.reason).join(' ');
  const codes = refusals.flatMap((refusal) => refusal.codes ?? []);
  return refuse(codes, reason, { commands: commands.length > 0 ? commands : undefined });
}

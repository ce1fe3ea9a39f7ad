// The input, state and result of a repair.
import * as z from 'zod';
import { suggestCommand, type SuggestedCommand } from '../../../shared/commands.ts';
import { activeFreeze } from '../../../shared/engine/gates.ts';
import { exclusiveLock, type Lock } from '../../../shared/engine/locks.ts';
import type { Outcome } from '../../../shared/engine/outcome.ts';
import type { Target } from '../../../shared/engine/run.ts';
import type { Planning, Step } from '../../../shared/engine/step.ts';
import { Name } from '../../../shared/policy/fields.ts';
import { modeOf } from '../../../shared/policy/select.ts';
import type { Difference, Stated } from './drift.ts';
import type { SettingsView } from './setting.ts';

export const Input = z.strictObject({
  only: z
    .array(z.string().trim().min(1).max(200))
    .min(1)
    .max(100)
    .optional()
    .describe('Only these settings, such as labels or addons.dnsCache.'),
  rule: Name.optional().describe("Only the settings that this rule decides, and under this rule's mode."),
});
export type Input = z.output<typeof Input>;

/** The drift for which a rule started the run. The run repairs nothing else. */
export interface TriggerData {
  drift: Pick<Difference, 'setting' | 'wanted' | 'found'>[];
}

export interface Change extends Difference {
  /** `left` means that the run did not try. */
  outcome: 'planned' | 'repaired' | 'failed' | 'left';
  /** Why it failed, or was left. */
  why?: string | undefined;
}

export interface Result {
  settings: Change[];
}

export interface State {
  changes: Change[];
  /** By setting: the write that it belongs to, and that write's pool. */
  writes: Record<string, { id: string; pool?: string | undefined }>;
  /** The plan asked for an approval, and had it before the run began. */
  isApproved: boolean;
  /** The attempts at the present write that may have had an effect. With none, somebody else made the change. */
  attempts: number;
}

export type RepairPlanning = Planning<Input, TriggerData>;
export type RepairStep = Step<Input, State, TriggerData>;
export type RepairOutcome = Outcome<'applyNext', Result>;

export function repairLock(target: Pick<Target, 'cluster'>): Lock {
  return exclusiveLock('repair', target);
}

/** Names the rule where only that is enforced, since a request would otherwise only be planned. */
export function repairCommand(purpose: string, view: SettingsView, drift: Stated[]): SuggestedCommand {
  const { policy, cluster } = view;
  const isRefusedNow = drift.some(({ cost }) => cost !== 'none') && activeFreeze(view) !== undefined;
  const enforced = drift.find(({ rule }) => modeOf(policy, rule) === 'enforce');
  const underRule = enforced && modeOf(policy) === 'observe' ? ['--rule', enforced.rule.id] : [];
  const only = ['--only', drift.map(({ name }) => name).join(',')];
  const when = isRefusedNow ? ', once the freeze has ended' : '';
  return suggestCommand(purpose + when, 'steward', 'repair', cluster.id, ...only, ...underRule);
}

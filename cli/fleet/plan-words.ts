// The words that a forecast shares with the difference between two.
import type { ApiPlan } from '../../functions/triggers/api/plan.ts';
import { count, list } from '../../shared/words.ts';
import { singleLine } from '../output.ts';
import type { Clock } from './clock.ts';

type Change = ApiPlan['changes'][number];
type Refusal = ApiPlan['refusals'][number];
type Freeze = ApiPlan['freezes'][number];

export function describeFreeze({ reason, from, until, clusters }: Freeze, clock: Clock): string {
  const end = until ? `until ${clock.show(until)}` : 'with no end';
  return singleLine(`Frozen from ${clock.show(from)} ${end} (${reason}): ${list(clusters)}.`);
}

export function ruleAndMode({ rule, enforced }: Change): string {
  const parts = rule ? [rule] : [];
  if (!enforced) parts.push('observe');
  return parts.length > 0 ? parts.join(', ') : '-';
}

export function describeSavings(hours: number): string {
  return `${count(Math.abs(hours), 'node-hour')} ${hours < 0 ? 'more' : 'saved'}`;
}

export function describeRefusal({ action, rule, reason }: Refusal): string {
  return `${action}${rule ? ` (${rule})` : ''} will be refused. ${reason}`;
}

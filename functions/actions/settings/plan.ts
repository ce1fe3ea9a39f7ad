// Decides which of a cluster's drifted settings a run repairs.
import type { Decision } from '../../../shared/engine/action.ts';
import { isObserving } from '../../../shared/engine/coverage.ts';
import { cancel, done, refuse, wait } from '../../../shared/engine/outcome.ts';
import type { ReasonCode } from '../../../shared/engine/reason-code.ts';
import { isOneOff, wasRequested } from '../../../shared/engine/run.ts';
import { covering, modeOf } from '../../../shared/policy/select.ts';
import { count, list, quote, suggest } from '../../../shared/words.ts';
import { findDrift, statedSettings, toDifference, type Difference, type Stated } from './drift.ts';
import { needsApproval } from './handling.ts';
import { hasStopped, MOST_REPAIRS, readRecord } from './records.ts';
import { COST_TEXT, isComparable } from './setting.ts';
import { repairCommand, type Change, type RepairPlanning, type Result, type State } from './state.ts';

type RepairDecision = Decision<State, 'applyNext', Result>;

export async function plan(planning: RepairPlanning): Promise<RepairDecision> {
  const { cluster, triggerData } = planning;
  const mistake = triggerData ? undefined : findMistake(planning);
  if (mistake) return refuse('policy', mistake);
  if (!isComparable(cluster))
    return wait(`GKE takes no change while the cluster is in state ${cluster.status}.`);

  const asked = findDrift(planning).filter((setting) => isAskedFor(planning, setting));
  const repairable: Stated[] = [];
  const left: Change[] = [];
  for (const setting of asked) {
    const why = await whyNotRepaired(planning, setting);
    if (why) left.push({ ...toDifference(setting), outcome: 'left', why });
    else repairable.push(setting);
  }
  const commands = asked.flatMap(({ obstacle }) => obstacle?.commands ?? []);
  if (repairable.length > 0) return planRepairs(planning, repairable, left, commands);

  if (triggerData) return cancel('The drift that it was started for is gone, or is no longer its to repair.');
  if (left.length === 0) return done('The settings are as their rules state.', { result: { settings: [] } });
  return refuse(asked.map(codeOfLeft), left.map(describeLeft).join(' '), {
    commands,
    result: { settings: left },
  });
}

function codeOfLeft({ obstacle }: Stated): ReasonCode {
  if (!obstacle) return 'policy';
  return obstacle.isTemporary ? 'conflict' : 'impossible';
}

/** What is wrong with a request. */
function findMistake(planning: RepairPlanning): string | undefined {
  const { policy, cluster, input } = planning;
  const rules = covering(policy, policy.settings, cluster).map(({ id }) => id);
  if (rules.length === 0) return `No settings rule covers ${cluster.id}.`;
  if (input.rule && !rules.includes(input.rule))
    return `${quote(input.rule)} is not a settings rule that covers ${cluster.id}. ${suggest(input.rule, rules)}`;

  const names = statedSettings(planning).map(({ name }) => name);
  const unknown = input.only?.find((part) => !names.some((name) => isPartOf(name, part)));
  if (unknown === undefined) return undefined;
  const choices = new Set(names.flatMap((name) => [name.replace(/\..*/, ''), name]));
  return `No rule states ${quote(unknown)} for ${cluster.id}. ${suggest(unknown, [...choices])}`;
}

/** `labels.team` is part of `labels`. */
function isPartOf(name: string, part: string): boolean {
  return `${name}.`.toLowerCase().startsWith(`${part.toLowerCase()}.`);
}

function isAskedFor({ input, triggerData, run }: RepairPlanning, setting: Stated): boolean {
  if (triggerData)
    return setting.rule.id === run.cause.rule && triggerData.drift.some((each) => isSame(each, setting));
  if (input.rule && setting.rule.id !== input.rule) return false;
  return input.only?.some((part) => isPartOf(setting.name, part)) ?? true;
}

export function isSame(
  seen: Pick<Difference, 'setting' | 'wanted' | 'found'>,
  { name, wanted, found }: Stated,
): boolean {
  return seen.setting === name && seen.wanted === wanted && seen.found === found;
}

/** It is asked for the plan, and again before each write. */
export async function whyNotRepaired(planning: RepairPlanning, setting: Stated): Promise<string | undefined> {
  const { policy, run, triggerData, now } = planning;
  const { rule, obstacle } = setting;
  if (obstacle) return obstacle.text;
  if (modeOf(policy, rule) === 'observe' && !isObserving(planning))
    return `Rule ${rule.id} is in observe mode.`;
  if (triggerData && rule.onDrift === 'report') return `Rule ${rule.id} only reports.`;
  if (!wasRequested(run) && hasStopped(await readRecord(planning), setting, now))
    return `Something has changed it back after ${MOST_REPAIRS} repairs.`;
  return undefined;
}

/** A person's own request stands in for the approval that a rule asks for. It does not for one that a setting needs. */
export function asksFirst({ run }: RepairPlanning, setting: Stated): boolean {
  return wasRequested(run) ? setting.needsApproval !== undefined : needsApproval(setting);
}

export function describeChange({ setting, found, wanted }: Difference): string {
  return `${setting} from ${found} to ${wanted}`;
}

export function describeLeft({ setting, found, why = '' }: Change): string {
  return `${setting} was ${found}, and this run leaves it alone. ${why}`;
}

function describeRepair(setting: Stated): string {
  const sentences = [`Change ${describeChange(toDifference(setting))}, which ${COST_TEXT[setting.cost]}.`];
  if (setting.needsApproval) sentences.push(setting.needsApproval);
  return sentences.join(' ');
}

/** Settings share a write if GKE keeps them in one field, and they have one rule and one cost. */
function writeOf({ name, batch, rule, cost, pool }: Stated): State['writes'][string] {
  return { id: batch ? `${batch} ${rule.id} ${cost}` : name, pool };
}

function planRepairs(
  planning: RepairPlanning,
  repairable: Stated[],
  left: Change[],
  commands: RepairDecision['commands'] = [],
): RepairDecision {
  const harmless = repairable.filter(({ cost }) => cost === 'none');
  const disruptive = repairable.filter(({ cost }) => cost !== 'none');
  const ordered = [...harmless, ...disruptive];
  const planned = ordered.map((setting): Change => ({ ...toDifference(setting), outcome: 'planned' }));
  const changes = [...planned, ...left];

  const repairs = ordered.map(describeRepair);
  const timing = disruptive.length > 0 ? [describeTiming(planning)] : [];
  const isApproved = ordered.some((setting) => asksFirst(planning, setting));
  const subject = planned.map(describeChange);
  const question = ['Its settings have drifted.', ...repairs, ...timing, 'Go ahead?'].join(' ');
  const isMixed = harmless.length > 0 && disruptive.length > 0;
  const safePart = isMixed ? [repairCommand('repair only what restarts nothing', planning, harmless)] : [];
  const writes = Object.fromEntries(ordered.map((setting) => [setting.name, writeOf(setting)]));
  return {
    kind: 'plan',
    summary: `Repair ${count(ordered.length, 'setting')}: ${list(ordered.map(({ name }) => name))}.`,
    notes: [
      ...repairs,
      ...(isApproved ? ['It needs an approval.'] : []),
      ...timing,
      ...left.map(describeLeft),
    ],
    commands: [...safePart, ...commands],
    disruptive: disruptive.length > 0,
    impacts: [...Map.groupBy(disruptive, ({ cost }) => cost)].map(([cost, settings]) => ({
      what: `Settings whose repair ${COST_TEXT[cost]}`,
      names: settings.map(({ name }) => name),
    })),
    subject,
    approval: isApproved ? { subject, question } : undefined,
    preview: { settings: changes },
    first: 'applyNext',
    state: { changes, writes, isApproved, attempts: 0 },
  };
}

function describeTiming({ run }: RepairPlanning): string {
  if (isOneOff(run)) return 'It does not wait for the maintenance window.';
  return 'It waits for the maintenance window, if there is one.';
}

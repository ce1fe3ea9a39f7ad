// Holds a bad version from the wave that found it, and from every later one. The holds outlive the run that starts them.
import type { Cluster } from '../../../shared/clients/gke-model.ts';
import { compareVersions } from '../../../shared/clients/versions.ts';
import { done, next, wait, type Outcome, type Wait } from '../../../shared/engine/outcome.ts';
import { failureAlert } from '../../../shared/engine/run-alerts.ts';
import { runCommand } from '../../../shared/engine/run-commands.ts';
import type { FleetStep } from '../../../shared/engine/step.ts';
import type { FleetReconciliation, Reconciliation } from '../../../shared/engine/view.ts';
import { KEEP_LISTING_MS } from '../../../shared/fleet/list-groups.ts';
import { isInAnyOf, regressionsOf } from '../../../shared/fleet/regressions.ts';
import { rollouts, waveOf, type HeldVersion } from '../../../shared/fleet/rollouts.ts';
import { HOLD, type HoldRequest } from '../../../shared/fleet/upgrades.ts';
import { modeOf } from '../../../shared/policy/select.ts';
import { MINUTE, parseDuration, SECOND } from '../../../shared/time/duration.ts';
import { count, list } from '../../../shared/words.ts';
import { describeUnlisted, listClusters } from './fleet.ts';
import { findRollout, type RolloutRule, type Wave } from './policy.ts';
import { holdKey } from './protect.ts';
import { RUNS_PER_STEP } from './start-clusters.ts';
import type { Regression } from './state.ts';

export interface Harm {
  /** The ID of the rollout's run. */
  rollout: string;
  version: string;
  regression: Regression;
}

export const LATE_HOLD = 'rollout-hold';

/** Once every hold is started, it returns the message that it has sent. Until then, it returns the outcome of a step named `holdVersion`. */
export async function holdWaves(
  step: FleetStep,
  rule: RolloutRule,
  harm: Harm,
): Promise<string | Wait | { kind: 'next'; step: 'holdVersion' }> {
  const { policy, now } = step;
  const { regression, version } = harm;
  const waves = wavesToHold(rule, regression);
  const listing = await listClusters(step, waves);
  const waiting = listing.clusters.filter((cluster) => {
    const wave = waveOf(policy, rule, cluster);
    return wave && waves.includes(wave) && couldGet(cluster, version) && !regression.holds[cluster.id];
  });
  for (const cluster of waiting.slice(0, RUNS_PER_STEP)) await startHold(step, rule, harm, cluster);
  if (waiting.length > RUNS_PER_STEP) return next('holdVersion');

  const held = Object.keys(regression.holds);
  const unlisted = Object.entries(listing.unlisted);
  const news =
    step.run.action === LATE_HOLD
      ? 'has ended, but its version has done harm in wave'
      : 'has stopped in wave';
  const sentences = [
    `Rollout ${rule.id} ${news} ${regression.wave}. ${regression.cluster}: ${regression.text}`,
    `Holding ${count(held.length, 'cluster')} for ${rule.holdFor}, to keep ${version} away: ${list(held)}. Any that cannot be held will say so.`,
  ];
  if (unlisted.length > 0) sentences.push(describeUnlisted(unlisted));
  const text = sentences.join(' ');
  await step.notify('end', text, {
    commands: [runCommand('see the evidence', regression.run)],
    urgency: 'critical',
    alert: failureAlert('rollout', step.run.target, rule.id),
    kind: 'failure',
  });
  if (unlisted.length === 0 || now - regression.at >= KEEP_LISTING_MS) return text;
  return wait(`Some clusters have yet to be held. ${describeUnlisted(unlisted)}`, { everyMs: MINUTE });
}

function wavesToHold(rule: RolloutRule, regression: Regression): Wave[] {
  const first = rule.waves.findIndex(({ group }) => group === regression.wave);
  return rule.waves.slice(Math.max(0, first));
}

export function toHeldVersion(rule: RolloutRule, { rollout, version, regression }: Harm): HeldVersion {
  return {
    rollout,
    version,
    origin: regression.cluster,
    waves: wavesToHold(rule, regression).map(({ group }) => group),
    from: regression.at,
    until: regression.at + parseDuration(rule.holdFor),
  };
}

function couldGet(cluster: Cluster, version: string): boolean {
  return [cluster, ...cluster.pools].some((each) => compareVersions(each.version, version) <= 0);
}

function holdInput(cluster: Cluster, version: string, origin: string, length: string) {
  const controlPlane = compareVersions(cluster.version, version) < 0;
  return { for: length, reason: `${version} broke ${origin}.`, controlPlane };
}

async function startHold(
  step: FleetStep,
  rule: RolloutRule,
  { rollout, version, regression }: Harm,
  cluster: Cluster,
) {
  const triggerData: HoldRequest = { version, origin: regression.cluster, isQuiet: true };
  const hold = await step.startChild(HOLD, {
    key: holdKey(rollout),
    cluster,
    rule: rule.id,
    input: holdInput(cluster, version, regression.cluster, rule.holdFor),
    triggerData,
    outlivesParent: true,
    independent: true,
    isPatient: true,
  });
  regression.holds[cluster.id] = hold.id;
}

/** Holds a cluster that is created in a held wave, or moves into one, for the time that is left. */
export async function holdIfJoined(view: Reconciliation): Promise<void> {
  const { policy, cluster, records, now } = view;
  if (!view.isComplete) return;
  for (const rule of policy.rollouts.filter((each) => modeOf(policy, each) === 'enforce')) {
    const wave = waveOf(policy, rule, cluster);
    if (!wave) continue;
    for (const held of (await records.peek(rollouts, rule.id))?.held ?? []) {
      const applies = now < held.until && held.waves.includes(wave.group) && couldGet(cluster, held.version);
      if (applies) await ensureHold(view, rule, held);
    }
  }
}

/** The key finds the run that has held the cluster before, so a hold that a person has released is not placed again. */
async function ensureHold({ cluster, ensureRun, now }: Reconciliation, rule: RolloutRule, held: HeldVersion) {
  const { rollout, version, origin, from, until } = held;
  // A new cluster can have the name of one that was held and then deleted.
  const key = cluster.createdAt > from ? [...holdKey(rollout), cluster.uid] : holdKey(rollout);
  const triggerData: HoldRequest = { version, origin };
  const input = holdInput(cluster, version, origin, `${Math.ceil((until - now) / SECOND)}s`);
  await ensureRun({ action: HOLD.name, key, rule: rule.id, input, triggerData });
}

/**
 * A guard can find a regression after the rollout has ended. An upgrade goes on when its rollout is cancelled, and also
 * when the last wave ends with its cluster skipped or accepted.
 */
export async function holdAfterEndedRollouts({
  policy,
  records,
  now,
  ensureRun,
}: FleetReconciliation): Promise<void> {
  for (const rule of policy.rollouts.filter((each) => modeOf(policy, each) === 'enforce')) {
    const record = await records.get(rollouts, rule.id);
    if (!record?.isOver || record.hasHeld) continue;
    const found = (await regressionsOf(records, record.version)).find(
      (each) => each.at >= record.askedAt && isInAnyOf(rule.waves, each),
    );
    if (!found) continue;
    const { cluster, run, text, groups } = found;
    const wave = rule.waves.find(({ group }) => groups.includes(group))?.group ?? '';
    const regression = { cluster, wave, run, text, holds: {}, at: now };
    const triggerData: Harm = { rollout: record.run, version: record.version, regression };
    await ensureRun({ action: LATE_HOLD, rule: rule.id, triggerData, key: [record.run] });
    const held = [...(record.held ?? []), toHeldVersion(rule, triggerData)];
    records.put(rollouts, rule.id, { ...record, hasHeld: true, held });
  }
}

export async function holdLate(
  step: FleetStep<object, Harm>,
): Promise<Outcome<'holdVersion', Pick<Regression, 'holds'>>> {
  const rule = findRollout(step.policy, step.run.cause.rule);
  if (!rule) throw new Error('The run has no rollout rule.');
  const progress = await holdWaves(step, rule, step.state);
  if (typeof progress !== 'string') return progress;
  return done(progress, { result: { holds: step.state.regression.holds } });
}

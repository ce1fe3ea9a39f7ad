// Works out the whole of a rollout beforehand: each wave's clusters, what changes on them, what blocks that, and when.
import type { Cluster } from '../../../shared/clients/gke-model.ts';
import { minorOf } from '../../../shared/clients/versions.ts';
import { refuse, type End } from '../../../shared/engine/outcome.ts';
import type { FleetView } from '../../../shared/engine/view.ts';
import { guardSettingsOf } from '../../../shared/fleet/guard-settings.ts';
import { holdObjection } from '../../../shared/fleet/holds.ts';
import { nextOpening, type Change } from '../../../shared/fleet/openings.ts';
import { waveOf } from '../../../shared/fleet/rollouts.ts';
import { UPGRADE } from '../../../shared/fleet/upgrades.ts';
import { cgroupObjection, controlPlaneObjections, hasTwoSteps } from '../../../shared/fleet/version-rules.ts';
import { Rights } from '../../../shared/policy/access.ts';
import { groupsOf } from '../../../shared/policy/select.ts';
import { HOUR } from '../../../shared/time/duration.ts';
import { isBehind, isControlPlaneBehind, poolsBehind, whyLeftAlone } from './fleet.ts';
import type { Offers } from './offers.ts';
import type { RolloutRule, Wave } from './policy.ts';
import type { Goal } from './state.ts';

export interface ClusterPreview {
  id: string;
  leftAlone?: 'other-minor' | 'ahead' | undefined;
  /** The control plane's version. */
  runs: string;
  /** One without a pool is the control plane's. */
  upgrades: { pool?: string | undefined; from: string }[];
  blockers: End[];
  /** Why it cannot start as soon as its wave does. */
  delays: string[];
}

export interface WavePreview {
  wave: Wave;
  clusters: ClusterPreview[];
  /** These count windows, sleeps, soaks and `maxAtOnce`. GKE's operations and approvals come on top. */
  earliestStart: number;
  earliestFinish: number;
}

interface Subject {
  view: Omit<FleetView, 'notify'>;
  offers: Offers;
  goal: Goal;
  /** Who asks, if anyone does. */
  by?: string | undefined;
  /** The clusters that an earlier rollout has proven the version on. */
  proven?: ReadonlySet<string>;
}

export async function previewWaves(
  subject: Subject,
  rule: RolloutRule,
  all: Cluster[],
): Promise<WavePreview[]> {
  const { policy, now } = subject.view;
  const byWave = Map.groupBy(all, (cluster) => waveOf(policy, rule, cluster));
  const previews: WavePreview[] = [];
  for (const wave of rule.waves) {
    const from = previews.at(-1)?.earliestFinish ?? now;
    previews.push(await previewWave(subject, wave, byWave.get(wave) ?? [], from));
  }
  return previews;
}

async function previewWave(subject: Subject, wave: Wave, all: Cluster[], from: number): Promise<WavePreview> {
  const { view, goal, proven } = subject;
  const clusters: ClusterPreview[] = [];
  const starts: number[] = [];
  let earliestFinish = from;
  /** When each of the wave's slots is free. */
  const slots = Array<number>(Math.min(wave.maxAtOnce ?? all.length, all.length)).fill(from);
  for (const cluster of all) {
    const changes = changesOn(cluster, goal);
    const preview: ClusterPreview = {
      id: cluster.id,
      leftAlone: whyLeftAlone(cluster, goal),
      runs: cluster.version,
      upgrades: changes.map(({ pool }) => ({ pool: pool?.name, from: (pool ?? cluster).version })),
      blockers: changes.length > 0 ? await blockersOn(subject, cluster) : [],
      delays: [],
    };
    clusters.push(preview);
    if (preview.leftAlone || preview.blockers.length > 0 || proven?.has(cluster.id)) continue;

    const slot = slots.indexOf(Math.min(...slots));
    const times = await timeUpgrades({ ...view, cluster }, wave, changes, slots[slot] ?? from, goal);
    if (times.end === Infinity) {
      preview.blockers.push(
        refuse('impossible', `No time for its upgrade is in sight. ${times.delays.join(' ')}`),
      );
      continue;
    }
    preview.delays = times.delays;
    slots[slot] = times.end;
    starts.push(times.start);
    earliestFinish = Math.max(earliestFinish, endOfSoak(view, cluster, times.end, wave.soak));
  }
  return { wave, clusters, earliestStart: starts.length > 0 ? Math.min(...starts) : from, earliestFinish };
}

function changesOn(cluster: Cluster, goal: Goal): Change[] {
  if (!isBehind(cluster, goal)) return [];
  const pools = poolsBehind(cluster, goal).map((pool): Change => ({ kind: 'nodes', pool }));
  if (!isControlPlaneBehind(cluster, goal)) return pools;
  const isMinor = minorOf(cluster.emulatedVersion ?? cluster.version) < minorOf(goal.version);
  return [{ kind: isMinor && goal.isMinor ? 'minor' : 'patch' }, ...pools];
}

async function blockersOn({ view, offers, goal, by }: Subject, cluster: Cluster): Promise<End[]> {
  const { policy } = view;
  const { version } = goal;
  const pools = poolsBehind(cluster, goal);
  const needsControlPlane = isControlPlaneBehind(cluster, goal) && cluster.version !== version;
  const offer = await (needsControlPlane ? offers.forControlPlane(cluster) : offers.forPools(cluster));
  const objections = [
    offer.all.includes(version) ? undefined : `GKE does not offer it ${version}.`,
    ...(needsControlPlane ? controlPlaneObjections(cluster, version, cluster.pools) : []),
    ...pools.map((pool) => cgroupObjection(pool, version)),
  ];
  const blockers = objections.flatMap((objection) => (objection ? refuse('impossible', objection) : []));
  const held = await holdObjection({ ...view, cluster }, version);
  if (held) blockers.push(refuse('held', held));
  const forbidden = by && new Rights(policy, by).objection('run', [UPGRADE.name], groupsOf(policy, cluster));
  if (forbidden) blockers.push(refuse('forbidden', forbidden));
  return blockers;
}

/** Each upgrade waits for an opening, and is followed by its guard's soak. */
async function timeUpgrades(
  view: Subject['view'] & { cluster: Cluster },
  { during }: Wave,
  changes: Change[],
  from: number,
  { version }: Goal,
): Promise<{ start: number; end: number; delays: string[] }> {
  const { policy, cluster } = view;
  const [first] = changes;
  const steps = first && !first.pool && hasTwoSteps(cluster.version, version) ? [first, ...changes] : changes;
  const delays = new Set<string>();
  let start: number | undefined;
  let end = from;
  for (const change of steps) {
    const { at, reasons } = await nextOpening(view, change, during, end);
    if (at === Infinity) return { start: at, end: at, delays: reasons };
    for (const reason of reasons) delays.add(reason);
    start ??= at;
    end = at + guardSettingsOf(policy, cluster).soakMs;
  }
  return { start: start ?? from, end, delays: [...delays] };
}

/** Only the hours in which every pool is awake count. */
function endOfSoak({ nextAwake }: Subject['view'], cluster: Cluster, from: number, soakMs: number): number {
  let at = from;
  for (let leftMs = soakMs; leftMs > 0; leftMs -= HOUR) {
    const awakeAt = Math.max(at, ...cluster.pools.map((pool) => nextAwake(cluster, pool, at)));
    at = (awakeAt === Infinity ? at : awakeAt) + Math.min(leftMs, HOUR);
  }
  return at;
}

export function refuseWaveThatNeverStarts(
  { wave: { group, during }, clusters }: WavePreview,
  now: number,
): End | undefined {
  const opening = during?.at(now);
  if (during && !opening?.inside && opening?.nextChange === undefined)
    return refuse('impossible', `Wave ${group} can never start: ${during.text} does not come again.`);
  const taking = clusters.filter(({ leftAlone }) => !leftAlone);
  const [first] = taking;
  if (!first || taking.some(({ blockers }) => blockers.length === 0)) return undefined;
  const codes = taking.flatMap(({ blockers }) => blockers).flatMap((blocker) => blocker.codes ?? []);
  const example = `${first.id}: ${first.blockers.map(({ reason }) => reason).join(' ')}`;
  return refuse(codes, `Wave ${group} cannot start, as all of its clusters are blocked. ${example}`);
}

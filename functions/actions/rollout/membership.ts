// Follows the clusters that join a rollout, leave it, or move between its waves.
import { CallError, unlessMissing } from '../../../shared/clients/errors.ts';
import type { Cluster } from '../../../shared/clients/gke-model.ts';
import { parseClusterName } from '../../../shared/clients/names.ts';
import { hasEnded } from '../../../shared/engine/run.ts';
import { runs } from '../../../shared/engine/runs.ts';
import { findExclusion, HOLD_NAME } from '../../../shared/fleet/exclusions.ts';
import { describeReleaseRisk, holds, releaseCommand } from '../../../shared/fleet/holds.ts';
import { waveOf } from '../../../shared/fleet/rollouts.ts';
import { iso } from '../../../shared/time/instant.ts';
import { list } from '../../../shared/words.ts';
import { setAside } from './apply-reports.ts';
import { isBehind, listClusters, MOST_CLUSTERS, whyLeftAlone } from './fleet.ts';
import type { RolloutRule } from './policy.ts';
import { reports } from './reports.ts';
import { isAtWork, membersOf, type Member, type RolloutStep, type State } from './state.ts';

/** Lists the fleet again. */
export async function refreshMembers(step: RolloutStep, rule: RolloutRule): Promise<void> {
  const { state, policy, now } = step;
  const { clusters, unlisted } = await listClusters(step, rule.waves);
  state.listedAt = now;
  state.unlisted = unlisted;
  clusters.push(...(await readUnlisted(step, clusters)));

  const current = new Map(clusters.map((cluster) => [cluster.id, cluster]));
  const news = { joined: [] as string[], left: [] as string[], overLimit: [] as string[] };
  for (const [id, member] of Object.entries(state.members)) {
    const cluster = current.get(id);
    if (!cluster && parseClusterName(id).project in state.unlisted) continue;
    // A run that has failed with its cluster's deletion leaves a person nothing to do.
    if (!cluster && member.run && member.state !== 'left') await step.answerForChildren([member.run]);
    const hasStayed = cluster && waveOf(policy, rule, cluster)?.group === member.wave;
    if (hasStayed) await reviewMember(step, cluster, member);
    else if (await leave(step, member)) news.left.push(`${id} (${member.wave})`);
  }
  for (const cluster of clusters) {
    const wave = waveOf(policy, rule, cluster)?.group;
    if (!wave) continue;
    const isOverLimit = !state.members[cluster.id] && Object.keys(state.members).length >= MOST_CLUSTERS;
    if (isOverLimit) news.overLimit.push(cluster.id);
    else if (join(state, cluster, wave)) news.joined.push(`${cluster.id} (${wave})`);
  }
  if (news.overLimit.length > 0) {
    const text = `The rollout of ${state.version} has its limit of ${MOST_CLUSTERS} clusters, and leaves out those that join now: ${list(news.overLimit)}.`;
    await step.notify('over the limit', text);
  }
  if (news.left.length > 0) step.note(`Deleted, or no longer in its wave: ${list(news.left, 10)}.`);
  if (news.joined.length > 0) step.note(`Joined the rollout: ${list(news.joined, 10)}.`);
}

/** A cluster can be missing from a list and still exist. Only GKE's "not found" means that it was deleted. */
async function readUnlisted({ state, gke }: RolloutStep, listed: Cluster[]): Promise<Cluster[]> {
  const ids = new Set(listed.map(({ id }) => id));
  const found: Cluster[] = [];
  for (const [id, member] of Object.entries(state.members)) {
    const name = parseClusterName(id);
    if (ids.has(id) || member.state === 'left' || name.project in state.unlisted) continue;
    try {
      const cluster = await unlessMissing(gke.cluster(name));
      if (cluster) found.push(cluster);
    } catch (error) {
      if (!(error instanceof CallError)) throw error;
      state.unlisted[name.project] = error.message;
    }
  }
  return found;
}

async function leave(step: RolloutStep, member: Member): Promise<boolean> {
  if (member.state === 'left' || member.state === 'regression') return false;
  await setAside(step, member, 'left', 'The cluster is no longer in its wave.');
  return true;
}

function join(state: State, cluster: Cluster, group: string): boolean {
  const known = state.members[cluster.id];
  if (known && known.state !== 'left') return false;
  const { passedAs } = state.waves.find((wave) => wave.group === group) ?? {};
  const others = membersOf(state, group).map(([, member]) => member.state);
  const isUpgrading = others.includes('pending') || others.includes('upgrading');
  const isUpgraded = !isUpgrading && (others.includes('soaking') || others.includes('healthy'));
  state.members[cluster.id] = {
    wave: group,
    state: whyLeftAlone(cluster, state) ?? (passedAs === 'skipped' ? 'skipped' : 'pending'),
    // Clusters that come and go would otherwise keep a wave from ever ending.
    isLate: passedAs !== undefined || isUpgraded || undefined,
    run: known?.run,
  };
  return true;
}

async function reviewMember(step: RolloutStep, cluster: Cluster, member: Member): Promise<void> {
  const { state } = step;
  const isLeftAlone = whyLeftAlone(cluster, state) !== undefined;
  const hasBeenUpgraded = member.state === 'blocked' && !member.isAccepted && !isBehind(cluster, state);
  if (hasBeenUpgraded && !isLeftAlone && member.wasBehind) {
    step.note(`Somebody else has upgraded ${cluster.id}, so it is judged now.`);
    member.state = 'pending';
  }
  member.wasBehind = (member.state === 'blocked' && isBehind(cluster, state)) || undefined;
  if (member.state === 'upgrading') await reportHold(step, cluster, member);
  if (isAtWork(member)) await noticeSilentEnd(step, cluster.id, member);
}

/** A hold for an earlier version keeps its fix away too, and may last for weeks. */
async function reportHold(
  { state, records, now, raiseAlert }: RolloutStep,
  cluster: Cluster,
  { wave }: Member,
): Promise<void> {
  const until = findExclusion(cluster, HOLD_NAME)?.until ?? 0;
  if (until <= now || !isBehind(cluster, state)) return;
  const text = `The rollout of ${state.version} waits for the hold on ${cluster.id}, which lasts until ${iso(until)}, and for any others in wave ${wave}.`;
  const hold = await records.get(holds, `${cluster.id}/`);
  const risk = describeReleaseRisk(hold);
  await raiseAlert(`held ${wave}`, risk ? `${text} ${risk}` : text, {
    kind: 'overdue',
    commands: [releaseCommand(cluster.id, hold)],
  });
}

/** A run reports its own end, unless it could not even read its cluster by then. */
async function noticeSilentEnd(
  { records, run, note }: RolloutStep,
  id: string,
  member: Member,
): Promise<void> {
  const child = await records.get(runs, member.run ?? '');
  if (!child || !hasEnded(child) || (await records.get(reports, `${run.id}/${child.id}`))) return;
  member.state = 'inconclusive';
  member.recheck = undefined;
  member.isFailing = undefined;
  note(`${id}: ${child.reason}`);
}

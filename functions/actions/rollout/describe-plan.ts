// Puts the preview of a rollout into the lines of its plan, and into data.
import { minorName, minorOf } from '../../../shared/clients/versions.ts';
import { hasTwoSteps } from '../../../shared/fleet/version-rules.ts';
import { formatDuration } from '../../../shared/time/duration.ts';
import { iso } from '../../../shared/time/instant.ts';
import { count, list } from '../../../shared/words.ts';
import type { ClusterPreview, WavePreview } from './preview.ts';
import type { Goal } from './state.ts';

/** A record has a size limit, so a large fleet's plan names several clusters in one line. */
const MOST_LINES_PER_WAVE = 30;
const MOST_NAMES_PER_LINE = 20;

export function describeWaves(waves: WavePreview[], goal: Goal): string[] {
  const finish = waves.at(-1)?.earliestFinish ?? 0;
  return [
    ...waves.flatMap((wave, index) => [describeWave(wave, index), ...describeClusters(wave, goal)]),
    ...describeUndo(waves, goal),
    `The earliest finish is ${iso(finish)}. That counts windows, sleeps and soaks, but neither GKE's operations nor the time that people take to approve.`,
  ];
}

function describeWave({ wave, clusters, earliestStart }: WavePreview, index: number): string {
  const { group, soak, approve, maxAtOnce, during } = wave;
  const terms = [count(clusters.length, 'cluster')];
  if (approve) terms.push('after an approval');
  if (maxAtOnce) terms.push(`${maxAtOnce} at once`);
  if (during) terms.push(`during ${during.text}`);
  terms.push(`a soak of ${formatDuration(soak)}`);
  const canTest = clusters.some(({ leftAlone, blockers }) => !leftAlone && blockers.length === 0);
  const outlook = canTest
    ? `It starts at ${iso(earliestStart)} at the earliest.`
    : 'It can test nothing, so a person will be asked.';
  return `Wave ${index + 1}, ${group}: ${terms.join(', ')}. ${outlook}`;
}

function describeClusters({ clusters }: WavePreview, goal: Goal): string[] {
  const blockedFirst = clusters.toSorted((a, b) => b.blockers.length - a.blockers.length);
  const alike = [...Map.groupBy(blockedFirst, (cluster) => describeCluster(cluster, goal))];
  const lines = alike.slice(0, MOST_LINES_PER_WAVE).map(([text, same]) => {
    const ids = same.map(({ id }) => id);
    return `${list(ids, MOST_NAMES_PER_LINE)}: ${text}`;
  });
  const rest = alike.slice(MOST_LINES_PER_WAVE).flatMap(([, same]) => same);
  if (rest.length > 0) lines.push(`The result of a dry run has the other ${count(rest.length, 'cluster')}.`);
  return lines;
}

function describeCluster(
  { leftAlone, runs, upgrades, blockers, delays }: ClusterPreview,
  goal: Goal,
): string {
  if (leftAlone === 'other-minor')
    return `skipped, as it runs ${minorName(runs)} and this is a patch rollout.`;
  if (leftAlone === 'ahead') return `skipped, as it runs ${runs} already.`;
  if (upgrades.length === 0) return `has been given ${goal.version} already, and is only judged.`;
  const parts = [...Map.groupBy(upgrades, ({ from }) => from)].map(([from, same]) => {
    const names = same.map(({ pool }) => (pool ? `pool ${pool}` : 'the control plane'));
    return `${list(names)} from ${from}`;
  });
  const remarks = blockers.length > 0 ? ['Blocked.', ...blockers.map(({ reason }) => reason)] : delays;
  return [`${parts.join('; ')}.`, ...remarks].join(' ');
}

function describeUndo(waves: WavePreview[], { version }: Goal): string[] {
  const controlPlanes = waves
    .flatMap(({ clusters }) => clusters)
    .flatMap(({ upgrades }) => upgrades.filter(({ pool }) => !pool));
  if (controlPlanes.length === 0) return [];
  const minor = controlPlanes.find(({ from }) => minorOf(from) < minorOf(version));
  if (!minor) return ['Steward can roll back a pool. It never takes a control plane back.'];
  const when = hasTwoSteps(minor.from, version)
    ? 'once its second step is taken, which follows a healthy verdict on the first'
    : 'once it has begun';
  return [
    `A control plane's upgrade to ${minorName(version)} cannot be undone ${when}. Each is first checked for callers of APIs that it removes.`,
  ];
}

export function previewAsData(waves: WavePreview[], { version, isMinor }: Goal): object {
  return {
    version,
    minor: isMinor,
    earliestFinish: iso(waves.at(-1)?.earliestFinish ?? 0),
    waves: waves.map(({ wave, clusters, earliestStart, earliestFinish }) => ({
      group: wave.group,
      earliestStart: iso(earliestStart),
      earliestFinish: iso(earliestFinish),
      clusters: clusters.map(({ id, leftAlone, upgrades, blockers }) => ({
        id,
        leftAlone,
        upgrades,
        blockers: blockers.map(({ reason }) => reason),
      })),
    })),
  };
}

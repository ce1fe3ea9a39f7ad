// Looks after a hold between the run that places it and the run that releases it.
import { suggestCommand, type Advice } from '../../../shared/commands.ts';
import type { ClusterAlert } from '../../../shared/engine/cluster-alerts.ts';
import type { AlertView } from '../../../shared/engine/feature.ts';
import type { Forecast } from '../../../shared/engine/forecast.ts';
import { holdersOf } from '../../../shared/engine/locks.ts';
import { followUpOfRun } from '../../../shared/engine/runs.ts';
import type { Reconciliation } from '../../../shared/engine/view.ts';
import { findExclusion, HOLD_NAME } from '../../../shared/fleet/exclusions.ts';
import { groupsOf, modeOf } from '../../../shared/policy/select.ts';
import { DAY } from '../../../shared/time/duration.ts';
import { iso } from '../../../shared/time/instant.ts';
import { sentence } from '../../../shared/words.ts';
import { holds, type Hold } from '../../../shared/fleet/holds.ts';
import { holdLock, isHoldInPlace, putHold } from './hold-records.ts';
import type { HoldTriggerData } from './hold.ts';

/** Warns a day before a hold ends, releases it when it has, and puts back one that was removed early. */
export async function reconcileHold(view: Reconciliation): Promise<void> {
  const { cluster, records, policy, now } = view;
  const hold = await records.get(holds, `${cluster.id}/`);
  if (!hold) return releaseUnrecordedHold(view);
  if ((await holdersOf(records, holdLock({ cluster: cluster.id }))).length > 0) return;

  const triggerData: HoldTriggerData = { until: hold.until };
  const key = [
    hold.until,
    cluster.maintenancePolicy.resourceVersion,
    Math.floor(now / DAY),
    policy.releasedAt,
  ];
  if (now >= hold.until || policy.releasedAt) {
    const onBehalfOf = await followUpOfRun(records, hold.run);
    await view.ensureRun({ action: 'release', triggerData, key, onBehalfOf });
  } else if (hold.placed && !isHoldInPlace(cluster, hold)) {
    const onBehalfOf = await followUpOfRun(records, hold.run);
    await view.ensureRun({ action: 'hold', triggerData, key, onBehalfOf, trigger: 'discovery' });
  } else if (!hold.placed && isHoldInPlace(cluster, hold)) {
    // Its run was stopped after the write had been sent.
    await putHold(records, cluster.id, { ...hold, placed: true });
  } else if (now >= hold.until - DAY && hold.versions.length === 0) {
    const { text, commands } = describeEnd(cluster.id, hold);
    await view.notify(`hold ends ${hold.until}`, text, { commands, urgency: 'info' });
  }
}

function describeEnd(cluster: string, hold: Hold): Advice {
  return {
    text: `The hold on ${cluster} ends at ${iso(hold.until)}, and auto-upgrade then resumes. It was placed because: ${sentence(hold.reason)}`,
    commands: [suggestCommand('extend it', 'steward', 'hold', cluster, '--for', '7d')],
  };
}

/** A hold that keeps a bad version away needs a person on its last day. */
export async function endingHold({ cluster, records, now }: AlertView): Promise<ClusterAlert[]> {
  const hold = await records.get(holds, `${cluster.id}/`);
  if (!hold?.versions.length || now < hold.until - DAY || now >= hold.until) return [];
  const messageKey = `hold ends ${hold.until}`;
  return [{ key: 'hold', kind: 'expiry', ...describeEnd(cluster.id, hold), run: hold.run, messageKey }];
}

/** A write that arrives late can bring back a released hold. Nothing says whose it is, so it may run out first. */
async function releaseUnrecordedHold({ cluster, policy, now, ensureRun }: Reconciliation): Promise<void> {
  const until = findExclusion(cluster, HOLD_NAME)?.until;
  if (until === undefined || now < until) return;
  if (groupsOf(policy, cluster).length === 0 || modeOf(policy) !== 'enforce') return;
  const triggerData: HoldTriggerData = { until };
  await ensureRun({
    action: 'release',
    triggerData,
    key: ['stray', until, Math.floor(now / DAY)],
    trigger: 'discovery',
  });
}

export async function forecastHold({ records, cluster, entries, now }: Forecast): Promise<void> {
  const hold = await records.get(holds, `${cluster.id}/`);
  if (!hold) return;
  entries.push({
    at: Math.max(now, hold.until),
    action: 'release',
    enforced: true,
    text: 'release the hold on upgrades',
  });
}

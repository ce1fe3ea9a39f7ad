// After a restore, the cluster's exclusion says whether it is held. The record is from before, and is made to agree.
import { suggestCommand } from '../../../shared/commands.ts';
import type { RecoveryView } from '../../../shared/engine/view.ts';
import { findExclusion, HOLD_NAME } from '../../../shared/fleet/exclusions.ts';
import { holds, releaseCommand, type Hold } from '../../../shared/fleet/holds.ts';
import { groupsOf } from '../../../shared/policy/select.ts';
import { iso } from '../../../shared/time/instant.ts';
import { sentence } from '../../../shared/words.ts';
import { isHoldInPlace, putHold } from './hold-records.ts';

export async function recoverHold(view: RecoveryView): Promise<'done' | 'again'> {
  const { cluster, records, policy, restore, operations, now } = view;
  const hold = await records.get(holds, `${cluster.id}/`);
  // The exclusion can still change under a write from before the restore.
  const isChanging = operations.some(({ done, type }) => !done && type === 'UPDATE_CLUSTER');
  const progress = isChanging ? 'again' : 'done';
  const isFromAfterRestore = hold !== undefined && (await view.isRunSinceRestore(hold.run));
  if (isFromAfterRestore || (hold && isHoldInPlace(cluster, hold))) return progress;

  const exclusion = findExclusion(cluster, HOLD_NAME);
  if (!exclusion) {
    if (hold) await forget(view, hold);
    return progress;
  }
  const groups = groupsOf(policy, cluster);
  if (!hold && groups.length === 0) return progress;
  const found: Hold = {
    until: exclusion.until,
    scope: exclusion.scope === 'NO_UPGRADES' ? 'NO_UPGRADES' : 'NO_MINOR_OR_NODE_UPGRADES',
    reason: "It was found on the cluster after steward's state was restored.",
    versions: hold?.versions ?? [],
    run: hold?.run ?? 'unknown',
    groups,
    placed: true,
  };
  await putHold(records, cluster.id, found);
  if (exclusion.until <= now) return progress;
  const text = `${cluster.id} has a hold until ${iso(exclusion.until)} that the restored state did not have. It stays. Why it was placed, and against which version, is not on record.`;
  await view.notify(`found hold ${restore.at}`, text, {
    commands: [releaseCommand(cluster.id, found)],
    alert: `${cluster.id} restored hold`,
    kind: 'notice',
  });
  return progress;
}

async function forget({ cluster, records, restore, now, notify }: RecoveryView, hold: Hold): Promise<void> {
  await putHold(records, cluster.id, undefined);
  if (hold.until <= now) return;
  const text = `${cluster.id} is not held, though the restored state has a hold until ${iso(hold.until)}. It may have been lifted since, so it is not put back. Its reason was: ${sentence(hold.reason)}`;
  await notify(`lost hold ${restore.at}`, text, {
    commands: [suggestCommand('hold it again', 'steward', 'hold', cluster.id)],
    alert: `${cluster.id} restored hold`,
    kind: 'notice',
  });
}

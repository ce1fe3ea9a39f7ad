// The `hold` action: it places or extends a hold, or puts back one that was removed early.
import { authoritiesOf } from '../../../shared/clients/authority.ts';
import { suggestCommand } from '../../../shared/commands.ts';
import type { Decision } from '../../../shared/engine/action.ts';
import { holdersOf } from '../../../shared/engine/locks.ts';
import {
  cancel,
  done,
  next,
  refuse,
  type End,
  type Interruption,
  type Outcome,
} from '../../../shared/engine/outcome.ts';
import type { Ending } from '../../../shared/engine/run.ts';
import type { Planning, Step } from '../../../shared/engine/step.ts';
import {
  HOLD_NAME,
  limitReached,
  otherExclusions,
  writeExclusion,
} from '../../../shared/fleet/exclusions.ts';
import { rotationLock } from '../../../shared/fleet/locks.ts';
import { findRule, groupsOf, modeOf } from '../../../shared/policy/select.ts';
import { parseDuration, SECOND } from '../../../shared/time/duration.ts';
import { iso } from '../../../shared/time/instant.ts';
import { list } from '../../../shared/words.ts';
import { holds, isCoveredBy, releaseCommand, type Hold } from '../../../shared/fleet/holds.ts';
import { isHoldInPlace, putHold } from './hold-records.ts';
import { fitHold, type FittedHold, type HoldGap } from './hold-scope.ts';
import type { HoldInput } from './input.ts';
import type { HoldRequest, HoldResult } from '../../../shared/fleet/upgrades.ts';

export interface HoldTriggerData extends HoldRequest {
  /** From a reconciliation: the end of the hold that is to be put back or released. */
  until?: number;
}

export interface HoldState {
  wanted: Hold;
  previous?: Hold | undefined;
  gaps?: FittedHold['gaps'];
}

export type HoldStepName = 'saveHold' | 'editPolicy';
type HoldPlanning = Planning<HoldInput, HoldTriggerData>;
type HoldStep = Step<HoldInput, HoldState, HoldTriggerData>;
type HoldOutcome = Outcome<HoldStepName, HoldResult>;

export async function planHold(
  planning: HoldPlanning,
): Promise<Decision<HoldState, HoldStepName, HoldResult>> {
  const { cluster, triggerData, records, now } = planning;
  const previous = await records.get(holds, `${cluster.id}/`);
  let wanted: Hold;
  if (isRepair(planning)) {
    if (!previous || previous.until !== triggerData?.until || isHoldInPlace(cluster, previous))
      return cancel('The hold needs no repair.', { result: { outcome: 'nothing-to-do' } });
    wanted = previous;
  } else {
    wanted = requestedHold(planning, previous);
  }
  const expired = endIfExpired(wanted, now);
  if (expired) return expired;

  const { hold, gaps } = await fitHold(planning, wanted);
  return {
    kind: 'plan',
    summary: `Keep automatic upgrades away until ${iso(hold.until)}, with the maintenance exclusion ${HOLD_NAME} (${hold.scope}).`,
    notes: [
      ...Object.values(gaps),
      ...(await notesOnUpgrades(planning)),
      ...(await notesOnRotation(planning)),
    ],
    purpose: isRepair(planning) && isStillEnforced(planning, wanted) ? 'undo' : 'change',
    stakes: () => ({
      ifUnanswered: {
        text: `GKE can upgrade the cluster${triggerData?.version ? ` to ${triggerData.version}, which has done harm` : ''}.`,
        isHarmful: triggerData?.version !== undefined,
      },
    }),
    first: 'saveHold',
    state: { wanted: hold, previous, gaps },
  };
}

function isRepair({ triggerData }: HoldPlanning): boolean {
  return triggerData?.until !== undefined;
}

/** A repair goes by the mode of the rule that made the hold. */
function isStillEnforced({ policy, cluster }: HoldPlanning, hold: Hold): boolean {
  const rule = hold.rule ? findRule(policy, hold.rule) : undefined;
  return groupsOf(policy, cluster).length > 0 && modeOf(policy, rule) === 'enforce';
}

/** A new hold never shortens or narrows the one in force. */
function requestedHold({ input, triggerData, run, now }: HoldPlanning, previous: Hold | undefined): Hold {
  const current = previous && previous.until > now ? previous : undefined;
  const until = Math.floor((run.createdAt + parseDuration(input.for)) / SECOND) * SECOND;
  const coversControlPlane = input.controlPlane || current?.scope === 'NO_UPGRADES';
  const versions = new Set(current?.versions);
  if (triggerData?.version) versions.add(triggerData.version);
  return {
    until: Math.max(until, current?.until ?? 0),
    scope: coversControlPlane ? 'NO_UPGRADES' : 'NO_MINOR_OR_NODE_UPGRADES',
    reason: input.reason ?? current?.reason ?? `Asked for by ${run.cause.rule ?? run.cause.trigger}.`,
    versions: [...versions],
    run: run.id,
    groups: run.groups,
    rule: run.cause.rule,
    placed: false,
  };
}

function endIfExpired({ until }: Hold, now: number): End<HoldResult> | undefined {
  if (until > now) return undefined;
  return cancel<HoldResult>('Its time was over before it could be placed.', {
    result: { outcome: 'expired' },
  });
}

/** The upgrades that the hold comes too late for. The guard has already told of those on its own cluster. */
async function notesOnUpgrades({ gke, cluster, input, triggerData }: HoldPlanning): Promise<string[]> {
  const { origin, version } = triggerData ?? {};
  if (origin === cluster.id) return [];
  const notes: string[] = [];
  const running = (await gke.operations(cluster)).filter(
    ({ done, type }) => !done && type.startsWith('UPGRADE_'),
  );
  if (running.length > 0) {
    const targets = list(running.map(({ pool }) => pool ?? 'control plane'));
    notes.push(`It is already upgrading (${targets}), and a hold may leave that half done.`);
  }
  if (!version) return notes;
  const reached = cluster.pools.filter((pool) => isCoveredBy(version, pool.version)).map(({ name }) => name);
  if (reached.length > 0) notes.push(`Pool ${list(reached)} has been given ${version} already.`);
  if (input.controlPlane && !cluster.emulatedVersion && isCoveredBy(version, cluster.version))
    notes.push(`Its control plane runs ${version} already.`);
  return notes;
}

async function notesOnRotation({ cluster, records }: HoldPlanning): Promise<string[]> {
  const rotations = await holdersOf(records, rotationLock(cluster.id));
  const isRotating = authoritiesOf(cluster).length > 1 || rotations.length > 0;
  if (!isRotating) return [];
  return [
    'A rotation is under way, and the hold delays its recreation of nodes, unless the CA is about to expire.',
  ];
}

export function holdPreconditions({
  cluster,
  state,
  now,
}: Planning & { state: HoldState }): Promise<Interruption[]> {
  const limit = limitReached(cluster, HOLD_NAME, state.wanted.scope, now);
  if (!limit) return Promise.resolve([]);
  const names = list(otherExclusions(cluster, HOLD_NAME, now).map(({ name }) => name));
  return Promise.resolve([
    refuse('impossible', `The cluster cannot be held: GKE allows ${limit} exclusions, and it has ${names}.`),
  ]);
}

/** The record comes first, so that steward's own upgrades stop at once, however long GKE keeps the write waiting. */
export async function saveHold(step: HoldStep): Promise<HoldOutcome> {
  const { cluster, state, run } = step;
  await putHold(step.records, cluster.id, state.wanted);
  const notes = run.plan?.notes ?? [];
  if (isRepair(step)) {
    const text = `The hold on ${cluster.id} was removed or changed early, perhaps by Terraform, and is being put back.`;
    await step.raiseAlert('vanished', text, { commands: [releaseCommand(cluster.id, state.wanted)] });
  } else if (notes.length > 0 && !step.triggerData?.isQuiet) {
    await step.notify('late', `About the hold on ${cluster.id}: ${notes.join(' ')}`);
  }
  return next('editPolicy');
}

export async function placeExclusion(step: HoldStep): Promise<HoldOutcome> {
  const { cluster, state, records, now } = step;
  // The cluster may have left its release channel, or got another version, since the plan.
  const { hold: wanted, gaps } = await fitHold(step, state.wanted);
  state.wanted = wanted;
  state.gaps = { ...state.gaps, ...gaps };
  const unfinished = await writeExclusion(step, HOLD_NAME, wanted, () => endIfExpired(wanted, now));
  if (unfinished) return unfinished;
  await putHold(records, cluster.id, { ...wanted, placed: true });
  const { scope, versions } = wanted;
  const until = iso(wanted.until);
  return done([`Automatic upgrades are held until ${until}.`, ...Object.values(state.gaps)].join(' '), {
    result: { outcome: 'held', until, scope, versions, gaps: Object.keys(state.gaps) as HoldGap[] },
  });
}

/** The record of a hold that GKE never got goes back to what it was. */
export async function finalizeHold(
  { state, cluster, records, run, triggerData, notify }: HoldPlanning & { state: HoldState | undefined },
  { status, result }: Ending<HoldResult>,
): Promise<string | undefined> {
  // Whoever was told of the regression was also told that this cluster would be held.
  if (result?.outcome === 'expired' && triggerData?.version) {
    const text = `${cluster.id} was not held from ${triggerData.version}, as the hold's time was over before GKE took it.`;
    await notify('end', text, { commands: [suggestCommand('hold it now', 'steward', 'hold', cluster.id)] });
  }
  if (!state || status === 'succeeded') return undefined;
  const mayBePlaced = run.pendingWrite !== undefined || isHoldInPlace(cluster, state.wanted);
  if (mayBePlaced) return undefined;
  await putHold(records, cluster.id, state.previous);
  if (state.previous && isHoldInPlace(cluster, state.previous)) return 'Its earlier hold stands.';
  return 'The cluster is not held.';
}

// Whether and how a pool's latest upgrade can be undone.
import type { Pool } from '../../../shared/clients/gke-model.ts';
import type { Decision } from '../../../shared/engine/action.ts';
import { cancel, done, refuse, replan, type End, type Interruption } from '../../../shared/engine/outcome.ts';
import type { Run } from '../../../shared/engine/run.ts';
import type { Planning, Step } from '../../../shared/engine/step.ts';
import type { CancelState } from './cancel-upgrade.ts';
import { finishDowngradeCommand, isUnfinishedDowngrade } from './downgrade.ts';
import { isUpward, latestUpgrade, type KnownUpgrade } from './history.ts';
import type { UpgradeHint } from './input.ts';
import { awaitNodeReplacement, findPool, kubeletVersions, refuseMissingPool } from './pool.ts';
import { readUpgrades } from './records.ts';
import { stakesOfUndoing } from './stakes.ts';
import type { BrokenSubjects } from './subjects.ts';
import type { RollbackRequest, RollbackResult } from '../../../shared/fleet/upgrades.ts';
import type { Count } from '../../../shared/engine/progress.ts';

export type RollbackTriggerData = RollbackRequest & UpgradeHint;

export interface RollbackState extends CancelState {
  /** As the plan saw it. */
  upgrade: KnownUpgrade;
  /** For a rollback that a person asked for: what the upgrade's open regression has broken. */
  broken?: BrokenSubjects | undefined;
  verifyUntil?: number;
  /** How many of the pool's nodes are back, for the run's progress. */
  nodes?: Count | undefined;
}

export type RollbackStepName = 'stopUpgrade' | 'goBack' | 'verify';
export type RollbackStep = Step<object, RollbackState, RollbackTriggerData>;

export async function planRollback(
  planning: Planning<object, RollbackTriggerData>,
): Promise<Decision<RollbackState, RollbackStepName, RollbackResult>> {
  const { cluster, run, triggerData } = planning;
  if (cluster.autopilot)
    return refuse(
      'impossible',
      'On Autopilot, node pools cannot be rolled back. A hold stops further automatic upgrades, but new nodes follow the control plane.',
    );
  const pool = findPool(planning);
  if (!pool) return refuseMissingPool(planning);
  const upgrade = await latestUpgrade(planning, pool.name, triggerData);
  if (upgrade?.done && isUnfinishedDowngrade(upgrade))
    return refuse(
      'not-found',
      `Pool ${pool.name} was being downgraded to ${upgrade.to}, and GKE did not finish that.`,
      {
        commands: [finishDowngradeCommand(cluster, pool.name, upgrade)],
      },
    );
  if (!upgrade || !isUpward(upgrade))
    return refuse(
      'not-found',
      `There is nothing to roll back: GKE knows of no upgrade of pool ${pool.name}, or it was downgraded since.`,
    );
  const { from, to } = upgrade;
  const judged = { from: triggerData?.from ?? from, to: triggerData?.to ?? to };
  if (judged.to !== to) {
    return cancel('A later upgrade has overtaken the one that was judged.', {
      result: { outcome: 'overtaken', ...judged },
    });
  }

  // This is no precondition: only the run that has the rollback lock adds to the list, and it adds its own version.
  const { undone = [], lastUndoneAt } = await readUpgrades(planning.records, cluster.id, pool.name);
  const blockers: End[] = [];
  if (undone.includes(to)) {
    if (isAutomatic(run))
      blockers.push(
        refuse(
          'rolled-back',
          `${to} was rolled back here once already, and came back. A person has to decide.`,
        ),
      );
    else if (await isStillRolledBack(planning, upgrade, lastUndoneAt))
      return done(`No node of pool ${pool.name} runs ${to}: it was rolled back already.`, {
        result: { outcome: 'nothing-to-do', from, to },
      });
  }

  // The method changes as GKE goes on upgrading, so an approval covers only the goal.
  const goal = `Take pool ${pool.name} from ${to} back to ${from}`;
  const summary = `${goal}: ${describeMethod(pool, upgrade)}.`;
  const question = `${triggerData?.evidence ? 'A guard has found a regression. ' : ''}${summary} Go ahead?`;
  return {
    kind: 'plan',
    summary,
    subject: [goal],
    impacts: [
      { what: 'Nodes are replaced, to run', names: [from], isAskedFor: true },
      {
        what: 'Pools that have finished upgrading, and lose every node',
        names: needsDowngrade(pool, upgrade) ? [pool.name] : [],
      },
    ],
    notes: ['Nodes are drained within their disruption budgets, which GKE honours for an hour each.'],
    blockers,
    emergency: true,
    approval: triggerData?.needsApproval ? { subject: [goal], question } : undefined,
    stakes: () => stakesOfUndoing(planning, upgrade),
    first: 'stopUpgrade',
    state: { upgrade },
  };
}

/** A plan that brings a version back must not promise the rollback that would be refused. */
export async function notesOnEarlierRollback(
  { records, cluster, run }: Planning,
  to: string,
): Promise<string[]> {
  const { undone = [] } = await readUpgrades(records, cluster.id, run.target.pool);
  if (!undone.includes(to)) return [];
  return [
    `${to} was rolled back here before, so steward rolls it back again only if a person asks for that.`,
  ];
}

function isAutomatic({ cause }: Run): boolean {
  return cause.parent !== undefined || cause.rule !== undefined;
}

/** The nodes alone do not show that. The version can have come back to a pool that sleeps, or be on its way. */
async function isStillRolledBack(
  planning: Planning,
  upgrade: KnownUpgrade,
  undoneAt = Infinity,
): Promise<boolean> {
  if (!upgrade.done || upgrade.startedAt > undoneAt) return false;
  if (upgrade.state === 'SUCCEEDED' && findPool(planning)?.version === upgrade.to) return false;
  return !(await kubeletVersions(planning)).includes(upgrade.to);
}

/** GKE rolls back only an unfinished upgrade whose old nodes it has not begun to delete for good. */
function needsDowngrade(pool: Pool, upgrade: KnownUpgrade): boolean {
  return upgrade.state === 'SUCCEEDED' || pool.blueGreenPhase === 'DELETING_BLUE_POOL';
}

function describeMethod(pool: Pool, upgrade: KnownUpgrade): string {
  if (needsDowngrade(pool, upgrade)) return 'the upgrade has finished, so every node is replaced again';
  if (upgrade.done) return 'the nodes that were upgraded are replaced';
  if (pool.blueGreenPhase) return 'cancel the upgrade, then return to the blue nodes';
  return 'cancel the upgrade, then replace the nodes that were upgraded';
}

/**
 * The upgrade that the run is to undo, as it stands now: GKE may have paused or resumed it since the plan.
 * Nothing if the pool has been given another version.
 */
export async function currentUpgrade(
  step: Planning & { state: RollbackState },
): Promise<KnownUpgrade | undefined> {
  const { upgrade } = step.state;
  const pool = findPool(step);
  // The pool shows a new target before the history does.
  if (!pool || ![upgrade.from, upgrade.to].includes(pool.version)) return undefined;
  const latest = await latestUpgrade(step, pool.name, upgrade);
  return latest?.to === upgrade.to ? latest : undefined;
}

/** The end of a run for which `currentUpgrade` gives nothing. */
export function endWithoutUpgrade(step: RollbackStep): End<RollbackResult> {
  const { from, to } = step.state.upgrade;
  if (!findPool(step))
    return cancel<RollbackResult>('The pool no longer exists.', {
      result: { outcome: 'pool-deleted', from, to },
    });
  return cancel<RollbackResult>('A later change of version has overtaken this upgrade.', {
    result: { outcome: 'overtaken', from, to },
  });
}

export async function rollbackPreconditions(
  step: Planning & { state: RollbackState },
): Promise<Interruption[]> {
  const { run, state, gke, cluster } = step;
  const pool = findPool(step);
  if (!pool) return [refuseMissingPool(step)];
  const upgrade = await currentUpgrade(step);
  if (!upgrade) return [refuse('outdated', 'A later change of version has overtaken this upgrade.')];

  const unmet: Interruption[] = [];
  if (needsDowngrade(pool, upgrade)) {
    if (!(await gke.versions(cluster)).all.includes(upgrade.from))
      unmet.push(
        refuse(
          'impossible',
          `The upgrade has finished, and GKE no longer offers ${upgrade.from} to go back to.`,
        ),
      );
  } else if (!pool.canRollBack) {
    const advice = 'Once it has finished, a rollback can downgrade the pool.';
    unmet.push(refuse('impossible', `GKE cannot roll back an autoscaled blue-green upgrade. ${advice}`));
  }
  // A person who agreed to a plan for some of the nodes has not agreed to one for all of them.
  const hasFinishedSincePlan = upgrade.state === 'SUCCEEDED' && state.upgrade.state !== 'SUCCEEDED';
  if (hasFinishedSincePlan && run.acceptedImpacts && !state.cancelAskedAt) unmet.push(replan());
  const busy = upgrade.done ? await awaitNodeReplacement(step) : undefined;
  if (busy) unmet.push(busy);
  return unmet;
}

import * as z from 'zod';
import type { Action, FleetAction } from '../../../shared/engine/action.ts';
import { refuse } from '../../../shared/engine/outcome.ts';
import { advance } from './advance.ts';
import { reportEnd } from './cluster-end.ts';
import { soak } from './cluster-soak.ts';
import { ROLLOUT_CLUSTER } from './cluster-state.ts';
import type { Assignment, ClusterResult, ClusterRunState, ClusterStepName } from './cluster-state.ts';
import { planCluster, upgradeNext } from './cluster-upgrade.ts';
import { holdLate, LATE_HOLD, type Harm } from './hold.ts';
import { RolloutInput, SkipInput } from './input.ts';
import { lanesOf } from './lanes.ts';
import { planRollout } from './plan.ts';
import { clusterProgress, rolloutProgress } from './progress.ts';
import {
  awaitRollout,
  planSkip,
  tellRollout,
  type SkipResult,
  type SkipState,
  type SkipStepName,
} from './skip.ts';
import type { Goal, Regression, RolloutResult, State, StepName } from './state.ts';
import { finalizeRollout, holdVersion } from './stop.ts';
import { ruleLock } from './track.ts';

export const rollout: FleetAction<RolloutInput, State, Goal, RolloutResult, StepName> = {
  name: 'rollout',
  help: {
    summary: 'Take a version across the fleet in waves, and stop at the first sign of harm.',
    example: 'fleet --dry-run',
    arguments: ['rule'],
  },
  scope: 'fleet',
  input: RolloutInput,
  ruleOf: ({ rule }) => rule,
  locks: (_, { rule }) => [ruleLock(rule)],
  plan: planRollout,
  steps: { advance, holdVersion },
  finalize: finalizeRollout,
  lanes: lanesOf,
  progress: rolloutProgress,
};

export const skip: FleetAction<SkipInput, SkipState, unknown, SkipResult, SkipStepName> = {
  name: 'skip',
  help: {
    summary: 'Let a rollout go on without a cluster or a wave.',
    example: 'fleet dev-eu --reason "it is being rebuilt"',
    arguments: ['rule', 'target'],
  },
  scope: 'fleet',
  input: SkipInput,
  ruleOf: ({ rule }) => rule,
  locks: () => [],
  plan: planSkip,
  steps: { tellRollout, awaitRollout },
};

export const lateHold: FleetAction<object, Harm, Harm, Pick<Regression, 'holds'>, 'holdVersion'> = {
  name: LATE_HOLD,
  help: { summary: 'Hold a version that has done harm after its rollout ended.', example: '' },
  isInternal: true,
  scope: 'fleet',
  input: z.strictObject({}),
  locks: () => [],
  plan({ triggerData: state }) {
    if (!state) return refuse('forbidden', 'Only a reconciliation starts this run.');
    const summary = `Hold ${state.version} from wave ${state.regression.wave} on.`;
    return { kind: 'plan', summary, notes: [], first: 'holdVersion', state };
  },
  steps: { holdVersion: holdLate },
};

export const rolloutCluster: Action<object, ClusterRunState, Assignment, ClusterResult, ClusterStepName> = {
  name: ROLLOUT_CLUSTER.name,
  help: { summary: 'Take one cluster through a rollout.', example: '' },
  isInternal: true,
  scope: 'cluster',
  input: z.strictObject({}),
  locks: () => [],
  plan: planCluster,
  steps: { upgradeNext, soak },
  finalize: reportEnd,
  progress: clusterProgress,
  isReportedByParent: () => true,
};

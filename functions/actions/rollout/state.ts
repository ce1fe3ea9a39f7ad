// What a rollout remembers, and how it ends.
import * as z from 'zod';
import type { Outcome } from '../../../shared/engine/outcome.ts';
import type { Run } from '../../../shared/engine/run.ts';
import type { FleetStep } from '../../../shared/engine/step.ts';
import type { HeldVersion } from '../../../shared/fleet/rollouts.ts';
import type { RolloutInput } from './input.ts';

/** From the most urgent to the least. */
export const CLUSTER_STATES = [
  'regression',
  'inconclusive',
  'blocked',
  'upgrading',
  'soaking',
  'stopped',
  'pending',
  'untested',
  'healthy',
  'skipped',
  'other-minor',
  'ahead',
  'left',
] as const;
export const ClusterState = z.enum(CLUSTER_STATES);
export type ClusterState = z.output<typeof ClusterState>;

export const WaveStatus = z.enum([
  'waiting',
  'upgrading',
  'soaking',
  'in-doubt',
  'healthy',
  'accepted',
  'untested',
  'skipped',
  'stopped',
  'regression',
]);
export type WaveStatus = z.output<typeof WaveStatus>;

/** A version, and whether clusters are also taken to it from the minor before. */
export interface Goal {
  version: string;
  isMinor: boolean;
}

/** A cluster's part in a rollout. Its evidence is in its own run, which keeps the rollout's record small. */
export interface Member {
  /** The group of its wave. */
  wave: string;
  state: ClusterState;
  /** The ID of its latest run. */
  run?: string | undefined;
  /** The length of the soak that it has been healthy through. */
  soakMs?: number | undefined;
  /** Something has been failing in its soak. */
  isFailing?: true | undefined;
  /** A person has agreed to go on, whatever its state. */
  isAccepted?: true | undefined;
  /** It joined after its wave was upgraded. The later waves do not wait for it. */
  isLate?: true | undefined;
  /** It was blocked, and behind, at the last listing. */
  wasBehind?: true | undefined;
  /** A digest of the workloads that its samples of health have shown failing since its soak. */
  relapse?: string | undefined;
  /** The short soak that looks into that relapse. */
  recheck?: 'due' | 'running' | undefined;
  /** Why GKE's automatic upgrades cannot be kept away from it, as an index into `State.gaps`. */
  gap?: number | undefined;
  /** Who skipped it, and why. */
  skip?: string | undefined;
}

export type MemberEntry = [id: string, member: Member];

export interface WaveState {
  group: string;
  isApproved?: true;
  /** The ID of the approval with which it began. */
  approval?: string | undefined;
  hasBegun?: true;
  /** Why the rollout has left it behind. `accepted` means that a person agreed to go on without proof. */
  passedAs?: 'healthy' | 'accepted' | 'skipped' | 'untested';
  /** Who skipped it, and why. */
  skip?: string;
}

export interface Regression {
  cluster: string;
  wave: string;
  run: string;
  text: string;
  /** By cluster, the ID of the run that holds it. */
  holds: Record<string, string>;
  at: number;
}

export interface State extends Goal {
  waves: WaveState[];
  /** By the cluster's ID. */
  members: Record<string, Member>;
  listedAt: number;
  /** By project, why its clusters could not all be listed. */
  unlisted: Record<string, string>;
  gaps: string[];
  regression?: Regression;
  /** Every hold for it has been started. */
  hasHeld?: true;
  held?: HeldVersion;
  /** When it began to put things back. */
  endedAt?: number;
}

export interface WaveResult {
  group: string;
  status: WaveStatus;
  clusters: Record<string, ClusterState>;
}

export type RolloutResult =
  | { outcome: 'nothing-to-do' }
  | { outcome: 'finished'; version: string; waves: WaveResult[] }
  | {
      outcome: 'regression';
      version: string;
      waves: WaveResult[];
      /** Where it was found, and the ID of the run that has the evidence. */
      cluster: string;
      run: string;
      holds: Record<string, string>;
    };

export type StepName = 'advance' | 'holdVersion';
export type RolloutStep = FleetStep<RolloutInput, State>;
export type RolloutOutcome = Outcome<StepName, RolloutResult>;

export function stateOf(run: Run | undefined): State | undefined {
  return run?.phase.progress?.state as State | undefined;
}

export function membersOf({ members }: State, group: string): MemberEntry[] {
  return Object.entries(members).filter(([, { wave }]) => wave === group);
}

export function isAtWork({ state, recheck }: Member): boolean {
  return state === 'upgrading' || state === 'soaking' || recheck === 'running';
}

export function isUnfinished(member: Member): boolean {
  return member.state === 'pending' || isAtWork(member);
}

/** It may have been harmed, so nothing more is upgraded until it recovers or a person decides. */
export function isTroubled({ state, isFailing, recheck, isAccepted }: Member): boolean {
  if (state === 'inconclusive') return !isAccepted;
  return state === 'regression' || isFailing === true || recheck !== undefined;
}

export function statusOfWave(state: State, { group, hasBegun, passedAs }: WaveState): WaveStatus {
  const members = membersOf(state, group).map(([, member]) => member);
  const has = (...states: ClusterState[]) => members.some((member) => states.includes(member.state));
  if (has('regression')) return 'regression';
  if (members.some(isTroubled)) return 'in-doubt';
  if (passedAs) return passedAs;
  if (state.endedAt !== undefined || state.regression) return 'stopped';
  if (!hasBegun) return 'waiting';
  if (has('pending', 'upgrading')) return 'upgrading';
  return has('soaking') ? 'soaking' : 'in-doubt';
}

export function waveResults(state: State): WaveResult[] {
  return state.waves.map((wave) => ({
    group: wave.group,
    status: statusOfWave(state, wave),
    clusters: Object.fromEntries(membersOf(state, wave.group).map(([id, member]) => [id, member.state])),
  }));
}

/** Such as `2 healthy, 1 skipped`. */
export function describeCounts(states: ClusterState[]): string {
  const byState = Map.groupBy(states, (state) => state);
  const counts = CLUSTER_STATES.filter((state) => byState.has(state)).map(
    (state) => `${byState.get(state)?.length ?? 0} ${state.replace('other-minor', 'on another minor')}`,
  );
  return counts.join(', ') || 'no clusters';
}

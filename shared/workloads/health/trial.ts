// A trial compares a cluster with its baseline, check by check, while its nodes or its control plane change.
import type { Probe } from '../probe-rule.ts';
import type { History } from './history.ts';
import type { NodeHealth } from './nodes.ts';

/** What a trial remembers. It is stored with the run, and each check changes it in place. */
export interface Trial {
  /** Workloads that run well away from the new nodes are added to it as the trial goes on. */
  baseline: History | undefined;
  /** When the change began. */
  startedAt: number;
  lastCheckAt?: number | undefined;
  /** The part of the soak that was watched, with the new nodes at work. */
  soakedMs: number;
  /** When that first reached the length of the soak. */
  soakEndedAt?: number | undefined;
  /** By the name of a workload, a probe, or `nodes`. */
  notes: Record<string, Notes>;
}

/** When a Pod started, and when it first failed. */
export interface Failure {
  startedAt: number;
  failedAt: number;
}

/** What earlier checks saw of one workload, or of a probe or the nodes. */
export interface Notes {
  /** The last check's finding, if it was a bad one, and how many checks in a row have had it. */
  streak?: { finding: Finding; checks: number } | undefined;
  /** Since when it has run on the new nodes with nothing wrong. */
  steadySince?: number | undefined;
  /** When it was last found healthy, unless it has failed since. */
  provenAt?: number | undefined;
  /** Since when it has lacked Ready Pods. */
  shortSince?: number | undefined;
  /** The times that it was steady in the soak, and then failed or restarted. */
  lapses?: number | undefined;
  /** It has failed or restarted on a new node, in the soak or before it. */
  wasTroubled?: boolean | undefined;
  /** How old its Pods on new nodes were when they failed. It is kept until one has run well past that age. */
  failedAtAgeMs?: number | undefined;
  /** The latest time in which it had no Ready Pod. */
  down?: { from: number; until: number } | undefined;

  /** It is new or has changed since the baseline, and those Pods run well on other nodes. */
  wasDeployed?: boolean | undefined;
  /** The restarts and evictions of its Pods on new nodes. `first` has the first of each Pod, for a few Pods. */
  deaths?: { count: number; lastAt: number; first: Failure[] } | undefined;

  /** It has run well on a new node. */
  ranWell?: boolean | undefined;
  /** The first Pods that failed on new nodes, as they were first seen. */
  failures?: Failure[] | undefined;
  /** It failed on new nodes while it was Ready on others. */
  wasReadyElsewhere?: boolean | undefined;
  /** It failed on other nodes too. That still counts once those nodes are gone. */
  failedElsewhere?: boolean | undefined;
  /** A controller may delete a rejected Pod before the next check. */
  rejection?: { reason: string; at: number } | undefined;
}

/** What the caller knows of the change at the time of one check. */
export interface TrialSetup {
  /** A change of the control plane reaches every node alike, so there are none to compare with. */
  subject: 'nodes' | 'control plane';
  /** The pools whose workloads should end up on the new nodes. */
  pools: string[];
  isNew(node: NodeHealth): boolean;
  /** A node that the change has not reached. One that is neither new nor old got the same change earlier. */
  isOld(node: NodeHealth): boolean;
  /** When the change stopped, or nothing while it goes on. The soak begins then. */
  changeEndedAt: number | undefined;
  soakMs: number;
  checkEveryMs: number;
  startupGraceMs: number;
  /** How many checks in a row a bad finding needs before it counts. */
  failedChecks: number;
  /** Patterns on namespaces, or on `namespace/workload`. */
  ignore: string[];
  probes: Probe[];
  sleepingPools: string[];
}

export type Finding =
  /** It has had its Ready Pods, some of them on the new nodes, for long enough. */
  | 'healthy'
  /** Nothing is wrong with it so far, and it is too early to say more. */
  | 'settling'
  /** It fails, a sign points to the change, and no other cause is in sight. */
  | 'regression'
  /** It fails, and that is not shown to be the change's doing. */
  | 'failing'
  /** It should have run on the new nodes, and did not. */
  | 'not-tested'
  /** It did not run well before, is not meant to run now, or runs on other pools. */
  | 'not-judged';

export interface Evidence {
  /** Such as `Deployment shop/cart`, `probe shop` or `nodes`. */
  name: string;
  finding: Finding;
  /** Sentences for a person. A finding that needs no explanation has none. */
  detail?: string | undefined;
  /** For a workload: its Ready Pods, how many it should have, and how many of them are on new nodes. */
  ready?: number;
  wanted?: number;
  readyOnNew?: number;
  /** It is one of GKE's add-ons. */
  addOn?: true | undefined;
}

export function newTrial(baseline: History | undefined, startedAt: number): Trial {
  return { baseline, startedAt, soakedMs: 0, notes: {} };
}

export function notesOn(trial: Trial, name: string): Notes {
  return (trial.notes[name] ??= {});
}

/** By workload: the ages at which Pods have failed, and which none has outlived. A later trial needs to know them. */
export function failureAgesOf({ notes }: Trial): Record<string, number> {
  const ages: Record<string, number> = {};
  for (const [name, { failedAtAgeMs }] of Object.entries(notes))
    if (failedAtAgeMs !== undefined) ages[name] = failedAtAgeMs;
  return ages;
}

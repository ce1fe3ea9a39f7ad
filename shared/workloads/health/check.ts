// One check of a trial: it gathers the evidence on every workload and probe, and on the nodes.
import type { Kube } from '../../clients/kube.ts';
import type { Web } from '../../clients/web.ts';
import { matchesAny } from '../../policy/patterns.ts';
import { MINUTE } from '../../time/duration.ts';
import { namespaceOf, pathOf } from '../pods.ts';
import { runProbe } from '../probes.ts';
import { ranBefore, usualCounts } from './baseline.ts';
import { findOtherCause, findSign, type Sign, type Surroundings } from './blame.ts';
import { configChangeFinder } from './config-changes.ts';
import { examineNodes } from './examine-nodes.ts';
import {
  examineJob,
  examineWithoutBaseline,
  hasFailingPod,
  learnFromOtherNodes,
  predecessorOf,
} from './examine-others.ts';
import { examineProbe } from './examine-probes.ts';
import { examineWorkload, isSuspect } from './examine-workload.ts';
import { SAMPLE, type WorkloadHistory } from './history.ts';
import { diesOnNew, failingOnNew, observe, type Check, type Observed } from './observe.ts';
import { isFailing } from './pod-health.ts';
import { isBuiltInOwner, wantedReader, type ReadWanted } from './replicas.ts';
import type { Snapshot, Workload } from './snapshot.ts';
import { notesOn, type Evidence, type Trial, type TrialSetup } from './trial.ts';

export interface Report {
  /** The workloads and recurring jobs. */
  workloads: Evidence[];
  /** The probes and the nodes. */
  others: Evidence[];
  /** The workloads that are new or changed since the baseline. */
  deploys: string[];
  /** The bad findings that have held for enough checks in a row. */
  lasting: Evidence[];
}

export async function runCheck(
  { kube, web }: { kube: Kube; web: Web },
  snapshot: Snapshot,
  trial: Trial,
  setup: TrialSetup,
): Promise<Report> {
  const check: Check = { now: snapshot.at, trial, setup, nodes: snapshot.nodes };
  const isJudged = (name: string) => !isIgnored(setup, name);
  const present = [...snapshot.workloads].filter(([name]) => isJudged(name));
  const { observed, unknown } = await observeAll(check, new Map(present), wantedReader(kube));

  const signs = new Map(observed.filter(isSuspect).map((each) => [each, findSign(check, each)]));
  const surroundings: Surroundings = {
    others: observed.filter((each) => typeof signs.get(each) !== 'object'),
    deploys: findDeploys(check, observed, unknown),
    findConfigChanges: configChangeFinder(kube),
  };
  const workloads: Evidence[] = [];
  for (const each of observed) workloads.push(await withBlame(check, each, signs.get(each), surroundings));
  const jobs = [...snapshot.jobs].filter(([name]) => isJudged(name));
  workloads.push(
    ...[...unknown].flatMap(([name, workload]) => examineWithoutBaseline(check, name, workload) ?? []),
    ...jobs.flatMap(([name, job]) => examineJob(check, name, job) ?? []),
  );

  const others = setup.subject === 'nodes' ? [examineNodes(check)] : [];
  // While a pool is asleep, what a probe looks at may be down on purpose.
  const probes = setup.sleepingPools.length > 0 ? [] : setup.probes;
  for (const result of await Promise.all(probes.map((probe) => runProbe(web, probe))))
    others.push(await examineProbe(check, result, observed, surroundings));

  const lasting = countStreaks(check, [...others, ...workloads]).filter(
    ({ name, finding }) => finding !== 'regression' || isStillFailing(check, observed, name),
  );
  advanceSoak(check);
  return { workloads, others, deploys: surroundings.deploys.map(({ name }) => name), lasting };
}

/** No wildcard matches a slash, so a pattern without one only ever names a namespace. */
function isIgnored({ ignore }: TrialSetup, workload: string): boolean {
  return matchesAny(ignore, pathOf(workload)) || matchesAny(ignore, namespaceOf(workload));
}

/** `unknown` has the workloads that did not run well before. */
async function observeAll(check: Check, present: Map<string, Workload>, readWanted: ReadWanted) {
  const { trial, setup } = check;
  const { baseline } = trial;
  const observed: Observed[] = [];
  const unknown = new Map(present);
  if (!baseline) return { observed, unknown };

  for (const [name, workload] of present) {
    learnFromOtherNodes(check, baseline, name, workload);
    if (isNewAddOn(check, name, workload)) baseline.workloads[name] = expectedOfNewAddOn(check, workload);
    const predecessor = predecessorOf(baseline, present, name);
    if (predecessor) baseline.workloads[name] = { ...predecessor, owner: workload.owner };
  }
  for (const name of Object.keys(baseline.workloads)) {
    const before = ranBefore(baseline, name);
    if (!before || isIgnored(setup, name)) continue;
    const workload = present.get(name);
    const wanted = needsController(before, workload) ? await readWanted(name, before.owner) : undefined;
    observed.push(observe(check, { name, before, notes: notesOn(trial, name) }, workload, wanted));
    unknown.delete(name);
  }
  return { observed, unknown };
}

/** An add-on that comes with a new control plane has no history, and has to work all the same. */
function isNewAddOn({ trial, setup }: Check, name: string, { isAddOn, mayFinish, pods }: Workload): boolean {
  if (setup.subject !== 'control plane' || !isAddOn || mayFinish || trial.baseline?.workloads[name])
    return false;
  return pods.length > 0 && pods.every(({ startedAt }) => startedAt >= trial.startedAt);
}

function expectedOfNewAddOn({ now }: Check, { owner }: Workload): WorkloadHistory {
  const known = { templates: ['none'], specs: [], images: [] };
  return {
    samples: SAMPLE.good,
    seenAt: now,
    owner,
    isAddOn: true,
    counts: [],
    startupMs: 0,
    known,
    pools: [],
    versions: [],
  };
}

/** Kinds that are not built in cost a call for each namespace, so those are read only if Pods are missing. */
function needsController(before: WorkloadHistory, workload: Workload | undefined): boolean {
  if (before.mayFinish || before.owner.kind === 'Node') return false;
  if (isBuiltInOwner(before.owner)) return true;
  const { ready, notReady } = usualCounts(before);
  return (workload?.pods.length ?? 0) < ready + notReady;
}

function findDeploys(
  check: Check,
  observed: Observed[],
  unknown: Map<string, Workload>,
): Surroundings['deploys'] {
  const { baseline } = check.trial;
  if (!baseline) return [];
  const changed = observed
    .filter(({ changed, notes }) => changed.length > 0 || notes.wasDeployed)
    .filter(({ before }) => !before.isAddOn && !before.mayFinish)
    .map(({ name, changed, patience }) => ({
      name,
      isFailing: changed.some((pod) => isFailing(pod, patience)),
    }));
  const added = [...unknown]
    .filter(([name, { mayFinish, pods }]) => !baseline.workloads[name] && !mayFinish && pods.length > 0)
    .map(([name, workload]) => ({ name, isFailing: hasFailingPod(check, workload) }));
  return [...changed, ...added];
}

async function withBlame(
  check: Check,
  observed: Observed,
  sign: Sign | string | undefined,
  surroundings: Surroundings,
): Promise<Evidence> {
  const evidence = examineWorkload(check, observed);
  if (sign === undefined) return evidence;
  const facts = evidence.detail ?? '';
  if (typeof sign === 'string') return { ...evidence, detail: `${facts} ${sign}` };
  const otherCause = await findOtherCause(check, observed, sign, surroundings);
  if (otherCause) return { ...evidence, detail: `${facts} ${otherCause}` };
  return { ...evidence, finding: 'regression', detail: `${facts} ${sign.text}` };
}

function countStreaks({ trial, setup }: Check, all: Evidence[]): Evidence[] {
  const bad = new Map(
    all
      .filter(({ finding }) => finding === 'regression' || finding === 'failing')
      .map((each) => [each.name, each]),
  );
  for (const [name, notes] of Object.entries(trial.notes)) if (!bad.has(name)) notes.streak = undefined;
  return [...bad.values()].filter(({ name, finding }) => {
    const notes = notesOn(trial, name);
    const checks = notes.streak?.finding === finding ? notes.streak.checks + 1 : 1;
    notes.streak = { finding, checks };
    return checks >= setup.failedChecks;
  });
}

/** A Pod counts as crashing for some minutes after its last crash. One that has stayed up since may have recovered. */
function isStillFailing({ trial }: Check, observed: Observed[], name: string): boolean {
  const workload = observed.find((each) => each.name === name);
  if (!workload || workload.notes.rejection || diesOnNew(workload)) return true;
  return failingOnNew(workload).some(
    ({ isReady, restartedAt = 0 }) => !isReady || restartedAt > (trial.lastCheckAt ?? 0),
  );
}

/** Only time that was watched counts, and only while most of the new nodes were at work. */
function advanceSoak({ now, trial, setup, nodes }: Check): void {
  const { changeEndedAt, checkEveryMs, soakMs } = setup;
  const since = Math.max(trial.lastCheckAt ?? now, changeEndedAt ?? now);
  trial.lastCheckAt = now;
  if (changeEndedAt === undefined) {
    trial.soakedMs = 0;
    trial.soakEndedAt = undefined;
    return;
  }
  const fresh = nodes.filter((node) => setup.isNew(node));
  const areAtWork = fresh.filter(({ state }) => state === 'ready').length * 2 >= fresh.length;
  if (areAtWork) trial.soakedMs += Math.max(0, Math.min(now - since, 2 * checkEveryMs + MINUTE));
  if (trial.soakedMs >= soakMs) trial.soakEndedAt ??= now;
}

/** A check that could not be made breaks every streak, and is no part of the soak. */
export function missCheck(trial: Trial): void {
  trial.lastCheckAt = undefined;
  for (const notes of Object.values(trial.notes)) notes.streak = undefined;
}

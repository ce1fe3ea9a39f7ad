import type { Cluster } from '../clients/gke-model.ts';
import type { Context } from '../context.ts';
import type { ActivePolicy } from '../policy/source.ts';
import type { Transaction } from '../store/transaction.ts';
import type { EngineAction } from './action.ts';
import { forgetEnded, reportChildren } from './child-failures.ts';
import { cancelChild, startChild, wakeParent } from './children.ts';
import { writeToGke } from './gke-write.ts';
import { makeClusterParts, makeFleetView } from './make-view.ts';
import { raiseRunAlert, resolveRunAlert } from './run-alerts.ts';
import { notifyAboutRun } from './run-messages.ts';
import type { ClusterRun, Run } from './run.ts';
import { wakeRun } from './steer.ts';
import type { FleetStep, Step } from './step.ts';
import { note } from './timeline.ts';
import { writeToKube, type Writer } from './write.ts';

interface Parts {
  action: EngineAction;
  run: Run;
  records: Transaction;
  policy: ActivePolicy;
  /** Absent for a run on the fleet. */
  cluster: Cluster | undefined;
  worker: string;
}

/** Builds what an action's plan, steps and `finalize` are called with. */
export function makeStep(context: Context, parts: Parts): FleetStep | Step {
  const { action, run, records, policy, cluster, worker } = parts;
  const fleetStep: FleetStep = {
    ...makeFleetView(context, records, policy),
    run,
    input: run.input,
    triggerData: run.triggerData,
    state: run.phase.progress?.state,
    note: (text, commands) => note(run, context.now(), text, commands),
    async notify(key, text, options) {
      const isNews = await notifyAboutRun(context, records, run, key, text, options);
      if (isNews) fleetStep.note(text, options?.commands);
    },
    async raiseAlert(topic, text, options) {
      const isNews = await raiseRunAlert(context, records, run, topic, text, options);
      if (isNews) fleetStep.note(text, options?.commands);
    },
    resolveAlert: (topic, text, quietMs) => resolveRunAlert(context, records, run, topic, text, quietMs),
    startChild: (contract, request) => startChild(context, parts, contract, request),
    cancelChild: (id, reason) => cancelChild(context, parts, id, reason),
    async answerForChildren(ids) {
      await forgetEnded(parts, ids);
    },
    reportChildren: (ids) => reportChildren(context, parts, ids),
    wakeRun: (id) => wakeRun(context, records, id),
    wakeParent: () => wakeParent(context, records, run),
  };
  if (!cluster) return fleetStep;

  const reading = { ...fleetStep, ...makeClusterParts(context, records, cluster), run: run as ClusterRun };
  const writer: Writer = { services: context, action, step: reading, worker };
  return {
    ...reading,
    gkeWrite: (write) => writeToGke(writer, write),
    kubeWrite: (write) => writeToKube(writer, write),
  };
}

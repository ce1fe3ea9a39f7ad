// The step of a repair. It makes one write, reads the setting back, and comes round again for the next.
import { isKind } from '../../../shared/clients/errors.ts';
import type { Cluster, Operation } from '../../../shared/clients/gke-model.ts';
import { releaseSlots } from '../../../shared/engine/gates.ts';
import { tryToLock, unlock } from '../../../shared/engine/locks.ts';
import { done, fail, next, wait, type Interruption } from '../../../shared/engine/outcome.ts';
import { wasRequested } from '../../../shared/engine/run.ts';
import { list, sentence } from '../../../shared/words.ts';
import { statedSettings, type Stated } from './drift.ts';
import { asksFirst, describeChange, describeLeft, isSame, whyNotRepaired } from './plan.ts';
import { recordRepair } from './records.ts';
import { repairedSettings } from './report.ts';
import { repairLock, type Change, type RepairOutcome, type RepairStep } from './state.ts';
import { awaitGoodMoment } from './waits.ts';

const AGAIN = next('applyNext');

export async function applyNext(step: RepairStep): Promise<RepairOutcome> {
  const { changes, writes } = step.state;
  const planned = changes.filter(({ outcome }) => outcome === 'planned');
  const [first] = planned;
  if (!first) return conclude(changes);
  const batch = planned.filter(({ setting }) => writes[setting]?.id === writes[first.setting]?.id);
  try {
    const unfinished = await write(step, first, batch);
    if (unfinished) return unfinished;
  } catch (error) {
    if (!isKind(error, 'terminal', 'denied', 'missing', 'quota')) throw error;
    // GKE refuses a stale fingerprint or resourceVersion as it does a bad request.
    if (await wasOutdated(step)) return AGAIN;
    return settle(step, batch, 'failed', sentence(error.message));
  }
  if (step.state.attempts === 0) return settle(step, batch, 'left', 'Something else has repaired it.');
  await countRepairs(step, batch);
  await repairedSettings.add(step, batch.length);
  return settle(step, batch, 'repaired');
}

/** The batch's settings as they are on this reading of the cluster. One that no rule states any more is missing. */
function settingsOf(step: RepairStep, batch: Change[], cluster = step.cluster): Stated[] {
  const names = batch.map(({ setting }) => setting);
  return statedSettings({ ...step, cluster }).filter(({ name }) => names.includes(name));
}

function isAsWanted(step: RepairStep, batch: Change[], cluster: Cluster): boolean {
  const present = settingsOf(step, batch, cluster);
  return batch.every(({ setting, wanted }) =>
    present.some(({ name, found }) => name === setting && found === wanted),
  );
}

function write(step: RepairStep, first: Change, batch: Change[]) {
  const { state, cluster } = step;
  const settings = settingsOf(step, batch);
  const valuesOf = (side: 'found' | 'wanted') =>
    Object.fromEntries(batch.map((each) => [each.setting, each[side]]));
  const names = list(batch.map(({ setting }) => setting));
  return step.gkeWrite<RepairOutcome>({
    kind: first.cost === 'none' ? 'harmless' : 'disruptive',
    description: `changing ${names}`,
    change: { what: names, before: valuesOf('found'), after: valuesOf('wanted') },
    check: () => checkWrite(step, batch, settings),
    onBlocked: (blocker) => standAside(step, blocker),
    beforeSend() {
      state.attempts++;
    },
    onAnswered({ wasAccepted }) {
      if (!wasAccepted) state.attempts--;
    },
    send(gke) {
      const [setting] = settings;
      if (!setting || setting.obstacle) throw new Error(`${first.setting} was not checked before its write.`);
      return setting.send(gke, settings);
    },
    matches: (operation) => couldBeRepair(operation, state.writes[first.setting]?.pool),
    // The operation may have ended after the step read the cluster.
    isApplied: async (operation) =>
      isAsWanted(step, batch, operation ? await step.gke.cluster(cluster) : cluster),
    onFailed(error, isApplied) {
      // A pool can show a new zone in which GKE then found no machines.
      const kept = isApplied ? 'The cluster shows the new value, but ' : '';
      return settle(step, batch, 'failed', `${kept}GKE's operation failed: ${sentence(error)}`);
    },
    onNoEffect: () => afterNoEffect(step, batch, settings),
  });
}

function couldBeRepair({ type, pool }: Operation, ownPool: string | undefined): boolean {
  if (ownPool) return type === 'SET_NODE_POOL_MANAGEMENT' && pool === ownPool;
  return !pool && (type === 'UPDATE_CLUSTER' || type.startsWith('SET_'));
}

/** The write has to be what was planned and approved, as things are now. */
async function checkWrite(
  step: RepairStep,
  batch: Change[],
  settings: Stated[],
): Promise<RepairOutcome | undefined> {
  for (const change of batch) {
    const why = await whyNoLongerPlanned(step, change, settings);
    if (why) return settle(step, [change], 'left', why);
  }
  const disruptive = settings.find(({ cost }) => cost !== 'none');
  const waiting = disruptive && (await awaitGoodMoment(step, disruptive));
  if (waiting) {
    await releaseSlots(step);
    return standAside(step, waiting);
  }
  const others = await tryToLock(step, repairLock(step.run.target));
  return others.length > 0 ? wait(`Waiting for run ${list(others)} to end.`, { id: 'lock' }) : undefined;
}

async function whyNoLongerPlanned(
  step: RepairStep,
  change: Change,
  settings: Stated[],
): Promise<string | undefined> {
  const setting = settings.find((each) => isSame(change, each) && each.rule.id === change.rule);
  if (!setting) return 'It or its rule has changed since the plan.';
  if (asksFirst(step, setting) && !step.state.isApproved) return 'It now needs an approval.';
  return whyNotRepaired(step, setting);
}

/** A window or a freeze can keep a run waiting for days, and other repairs of the cluster need not wait with it. */
async function standAside(step: RepairStep, blocker: Interruption): Promise<Interruption> {
  // Its attempts have had no effect. If another run repairs the setting meanwhile, only that one may count it.
  step.state.attempts = 0;
  await unlock(step, repairLock(step.run.target));
  return blocker;
}

async function afterNoEffect(step: RepairStep, batch: Change[], settings: Stated[]): Promise<RepairOutcome> {
  const isStillWanted = ({ setting, wanted }: Change) =>
    settings.some((each) => each.name === setting && each.wanted === wanted);
  if (!batch.every(isStillWanted))
    return settle(step, batch, 'left', 'Its rule changed while GKE was at work.');
  await countRepairs(step, batch);
  return settle(
    step,
    batch,
    'failed',
    'GKE took the change, but the cluster does not show it. Something may have changed it back.',
  );
}

async function wasOutdated({ gke, cluster }: RepairStep): Promise<boolean> {
  const { config, maintenancePolicy } = await gke.cluster(cluster);
  if (config.labelFingerprint !== cluster.config.labelFingerprint) return true;
  return maintenancePolicy.resourceVersion !== cluster.maintenancePolicy.resourceVersion;
}

async function countRepairs(step: RepairStep, batch: Change[]): Promise<void> {
  for (const { setting, wanted } of batch)
    await recordRepair(step, { name: setting, wanted }, wasRequested(step.run));
}

/** Ends the present write, so that the next one does not take its operation for its own. */
function settle(
  { state, run, note }: RepairStep,
  batch: Change[],
  outcome: Change['outcome'],
  why?: string,
): RepairOutcome {
  for (const change of batch) {
    change.outcome = outcome;
    change.why = why;
    note(describeOutcome(change));
  }
  state.attempts = 0;
  run.pendingWrite = undefined;
  return AGAIN;
}

function describeOutcome(change: Change): string {
  if (change.outcome === 'repaired') return `Changed ${describeChange(change)}, and read it back.`;
  if (change.outcome === 'failed') return `${change.setting} could not be repaired. ${change.why ?? ''}`;
  return describeLeft(change);
}

function conclude(changes: Change[]): RepairOutcome {
  const repaired = changes.filter(({ outcome }) => outcome === 'repaired');
  const others = changes.filter(({ outcome }) => outcome !== 'repaired').map(describeOutcome);
  const summary =
    repaired.length > 0 ? `Changed ${list(repaired.map(describeChange), 10)}.` : 'Nothing was repaired.';
  const end = changes.some(({ outcome }) => outcome === 'failed') ? fail : done;
  return end([summary, ...others].join(' '), { result: { settings: changes } });
}

// Plays a policy on a simulated fleet, through the same engine as a deployment.
import { AnswerCache } from '../../sandbox/answer-cache.ts';
import { repeatableIssuer } from '../../sandbox/certificates.ts';
import { MONDAY, projectNumberFor, type FleetSpec } from '../../sandbox/fleet.ts';
import { Sandbox } from '../../sandbox/sandbox.ts';
import type { Connections } from '../../functions/assemble.ts';
import type { Web } from '../../shared/clients/web.ts';
import { runs } from '../../shared/engine/runs.ts';
import { approve } from '../../shared/engine/steer.ts';
import { memoizeByIdentity } from '../../shared/memoize.ts';
import { ruleKeysOf } from '../../shared/policy/schema.ts';
import { rulesUnder } from '../../shared/policy/select.ts';
import type { ActivePolicy } from '../../shared/policy/source.ts';
import { transact } from '../../shared/store/transaction.ts';
import { MINUTE } from '../../shared/time/duration.ts';
import { messageOf } from '../../shared/words.ts';
import { Simulation } from '../simulation.ts';
import { readCoverage, type Coverage } from './coverage.ts';
import type { Trouble, TroubleEvent } from './troubles.ts';
import { UntriedWorkloads } from './untried.ts';
import { WatchedStore, type Question } from './watched-store.ts';

export interface Script {
  fleet: FleetSpec;
  /** The text of the policy file. */
  policy: string;
  troubles?: Trouble[] | undefined;
  /** Every question is approved after this long. Without it, nobody answers. */
  approveAfterMs?: number | undefined;
}

export type Connect = (sandbox: Sandbox) => Connections & Pick<AnswerCache, 'forget'>;

/** It is a 2xx to an HTTP probe, and no series to a query. Both pass. */
const ALL_IS_WELL = JSON.stringify({ status: 'success', data: { resultType: 'vector', result: [] } });

const asEnforced = memoizeByIdentity((policy: ActivePolicy): ActivePolicy => {
  const sections = ruleKeysOf(policy.sections).map(
    (key) => [key, rulesUnder(policy, key).map((rule) => ({ ...rule, mode: 'enforce' }))] as const,
  );
  return { ...policy, ...Object.fromEntries(sections), mode: 'enforce' };
});

/** A simulation is given no secrets, so it queues nothing for the policy's channels. */
export class Rehearsal {
  readonly script: Script;
  readonly simulation: Simulation;
  readonly store: WatchedStore;
  readonly from: number;
  readonly untried: UntriedWorkloads;
  /** The unexpected errors that the engine logged. */
  readonly errors = new Set<string>();
  /** What the policy matched at the start. */
  coverage: Coverage = { clusters: [], outsidePolicy: [], unmatched: [] };
  /** Whether a probe or a check was taken to pass. */
  hasAssumedProbes = false;
  readonly #connections: ReturnType<Connect>;
  /** Earliest first. */
  readonly #events: TroubleEvent[];
  /** How many of the store's questions have had their turn to be answered. */
  #answered = 0;

  static async create(script: Script, connect: Connect = (sandbox) => new AnswerCache(sandbox)) {
    const fleet = (script.troubles ?? []).reduce((spec, trouble) => trouble.prepare(spec), script.fleet);
    const sandbox = await Sandbox.create({ now: MONDAY, ...fleet }, repeatableIssuer());
    sandbox.world.scalesDown = true;
    const rehearsal = new Rehearsal(script, sandbox, connect(sandbox));
    // A project of the policy that has no cluster in the fleet is empty, and not forbidden.
    const { projects } = await rehearsal.simulation.context.policy();
    for (const project of projects) sandbox.world.projects[project] ??= projectNumberFor(project);
    rehearsal.coverage = await readCoverage(rehearsal.simulation.context, script.fleet);
    return rehearsal;
  }

  private constructor(script: Script, sandbox: Sandbox, connections: ReturnType<Connect>) {
    this.script = script;
    this.from = sandbox.world.now;
    this.untried = new UntriedWorkloads(script.fleet);
    this.store = new WatchedStore(() => sandbox.world.now);
    this.#connections = connections;
    this.#events = (script.troubles ?? []).flatMap(({ events }) => events).sort((a, b) => a.at - b.at);
    this.simulation = new Simulation(sandbox, script.policy, {
      store: this.store,
      connections,
      log: (severity, message, fields) => {
        if (severity === 'ERROR' && fields?.error) this.errors.add(`${message}: ${messageOf(fields.error)}`);
      },
    });
    const { context } = this.simulation;
    const asWritten = context.policy;
    context.policy = async () => asEnforced(await asWritten());
    context.web = this.#answerProbe;
  }

  readonly #answerProbe: Web = () => {
    this.hasAssumedProbes = true;
    return Promise.resolve({ status: 200, text: ALL_IS_WELL });
  };

  /** Plays up to `end`, and leaves out what is due at that instant. */
  async playUntil(end: number, onProgress?: (now: number) => void): Promise<void> {
    const { simulation } = this;
    while (simulation.now < end) {
      this.untried.observe(simulation.sandbox.world);
      this.#startTroubles();
      await this.#answerQuestions();
      const next = Math.min(simulation.now + MINUTE, end);
      await simulation.runUntil(next - 1);
      await simulation.sandbox.advanceTo(next);
      onProgress?.(next);
    }
  }

  #startTroubles(): void {
    const { world } = this.simulation.sandbox;
    while ((this.#events[0]?.at ?? Infinity) <= world.now) {
      this.#events.shift()?.apply(world);
      for (const cluster of Object.values(world.clusters)) this.#connections.forget(cluster);
    }
  }

  async #answerQuestions(): Promise<void> {
    const { approveAfterMs = Infinity } = this.script;
    for (const question of this.store.questions.slice(this.#answered)) {
      if (this.simulation.now < question.askedAt + approveAfterMs) return;
      this.#answered++;
      await this.#approve(question);
    }
  }

  async #approve(question: Question): Promise<void> {
    const { context } = this.simulation;
    await transact(context.store, async (records) => {
      const run = await records.get(runs, question.run);
      if (run?.approval?.id !== question.id || run.waiting?.on !== 'approval') return;
      for (let person = 1; person <= run.approval.needed; person++)
        await approve(context, records, run, run.approval, { by: `rehearsal-approver-${person}` });
      question.approvedAt = context.now();
    });
  }
}

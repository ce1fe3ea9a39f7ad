import { assemble, type Parts } from '../functions/assemble.ts';
import { runTick } from '../functions/triggers/tick.ts';
import { work } from '../functions/triggers/worker.ts';
import type { Sandbox } from '../sandbox/sandbox.ts';
import type { PubSubMessage } from '../sandbox/world.ts';
import { MemoryBackups } from '../shared/clients/backups.ts';
import type { Context } from '../shared/context.ts';
import { MemoryStore } from '../shared/store/memory-store.ts';
import { runs } from '../shared/engine/runs.ts';
import type { ReasonCode } from '../shared/engine/reason-code.ts';
import { reasonCodesOf, statusOf, type Run, type Status } from '../shared/engine/run.ts';
import { TaskQueue, type Task } from '../shared/task.ts';
import { Transaction } from '../shared/store/transaction.ts';
import { NOTIFICATION_TOPIC } from '../shared/settings.ts';
import { MINUTE } from '../shared/time/duration.ts';
import { push } from './push.ts';

/** A stored run, with its status and its target's parts at hand. */
export type RunSummary = Run & {
  status: Status;
  reasonCodes: ReasonCode[];
  cluster: string | undefined;
  pool: string | undefined;
};

export function summarize(run: Run): RunSummary {
  return {
    ...run,
    status: statusOf(run),
    reasonCodes: reasonCodesOf(run),
    cluster: run.target.cluster,
    pool: run.target.pool,
  };
}

/** Steward and a sandbox on one virtual clock, which jumps from each event to the next. */
export class Simulation {
  readonly sandbox: Sandbox;
  readonly context: Context;
  readonly queue = new TaskQueue();
  /** The text of the policy file. It can be changed at any time. */
  policy: string;
  tickEveryMs = MINUTE;
  #tickAt = 0;

  // What Scheduler, Tasks and Pub/Sub do. A test replaces these to drop, repeat or interrupt them.
  tick = (): Promise<unknown> => runTick(this.context);
  perform = (task: Task): Promise<unknown> => work(this.context, task);
  deliver = (message: PubSubMessage): Promise<boolean> => push(this.context, message);

  constructor(sandbox: Sandbox, policy: string, parts: Partial<Parts> = {}) {
    this.sandbox = sandbox;
    this.policy = policy;
    this.context = assemble({
      now: () => sandbox.world.now,
      log: () => undefined,
      store: new MemoryStore(),
      backups: new MemoryBackups(),
      wake: this.queue.wake,
      callers: 'local',
      notificationTopic: NOTIFICATION_TOPIC,
      connections: sandbox,
      readPolicy: () => Promise.resolve(this.policy),
      ...parts,
    });
  }

  get now(): number {
    return this.sandbox.world.now;
  }

  async runUntil(end: number): Promise<void> {
    const { sandbox, queue } = this;
    for (;;) {
      if (this.now >= this.#tickAt) {
        this.#tickAt = this.now - (this.now % this.tickEveryMs) + this.tickEveryMs;
        await this.tick();
      }
      for (const message of sandbox.world.outbox.splice(0)) {
        if (!(await this.deliver(message))) sandbox.world.outbox.push(message);
      }
      for (const task of queue.takeDue(this.now)) await this.perform(task);
      const next = Math.min(queue.nextAt, sandbox.nextEventAt, this.#tickAt);
      await sandbox.advanceTo(Math.min(next, end));
      if (next > end) return;
    }
  }

  runFor(ms: number): Promise<void> {
    return this.runUntil(this.now + ms);
  }

  /** Oldest first. */
  async runs(): Promise<RunSummary[]> {
    const found = await new Transaction(this.context.store).scan(runs, { by: 'createdAt', limit: 1_000_000 });
    return [...found.values()].reverse().map(summarize);
  }
}

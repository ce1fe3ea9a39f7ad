import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import type { FleetSpec } from '../sandbox/fleet.ts';
import { Sandbox } from '../sandbox/sandbox.ts';
import { serveSandbox } from '../sandbox/servers.ts';
import type { World } from '../sandbox/world.ts';
import type { Context } from '../shared/context.ts';
import { MINUTE, SECOND } from '../shared/time/duration.ts';
import { addEmptyProjects, createSandbox, defaultPolicy, specOf } from './fleet-file/open.ts';
import { UsageError } from './output.ts';
import { push } from './push.ts';

/** At any speed, the clock moves at most this far at a time, so that a tick is never much later. */
const LONGEST_JUMP_MS = 5 * MINUTE;
/** How far a jump may pass the time of a queued task. */
const MOST_LATENESS_MS = MINUTE;

/** What steward has to do. */
export interface Workload {
  isWorking: boolean;
  nextTaskInMs: number;
}

/**
 * How far the clock moves in `realMs`. While steward works or has a task due, it goes at the real pace.
 * Otherwise a slow machine would look like a worker that has stopped.
 */
export function clockStep(realMs: number, speed: number, { isWorking, nextTaskInMs }: Workload): number {
  const pace = isWorking || nextTaskInMs <= 0 ? Math.min(speed, 1) : speed;
  const untilTaskIsLate = Math.max(nextTaskInMs, 0) + MOST_LATENESS_MS;
  return Math.min(Math.round(realMs * pace), untilTaskIsLate, LONGEST_JUMP_MS);
}

/** The sandbox behind loopback servers, with a clock that follows the real one. With a file, it outlives the process. */
export async function startSandbox(file: string | undefined, speed: number, fleetFile?: string) {
  const spec = await specOf(fleetFile);
  const sandbox = file && existsSync(file) ? loadSaved(file, spec) : await createSandbox(spec);
  const { world } = sandbox;
  const servers = await serveSandbox(sandbox);
  let savedAt = 0;
  const save = () => {
    if (!file) return;
    writeFileSync(`${file}.new`, JSON.stringify(world));
    renameSync(`${file}.new`, file);
    savedAt = performance.now();
  };
  sandbox.onChange = save;
  save();

  let movedAt = performance.now();
  return {
    ...servers,
    policy: await defaultPolicy(sandbox),
    now: () => world.now,
    addEmptyProjects: (projects: string[]) => addEmptyProjects(world, projects),
    /** Moves the clock on, and delivers what GKE has announced. */
    advance: async (context: Context, workload: Workload) => {
      const real = performance.now();
      await sandbox.advanceTo(world.now + clockStep(real - movedAt, speed, workload));
      movedAt = real;
      for (const message of [...world.outbox]) {
        if (await push(context, message)) world.outbox.splice(world.outbox.indexOf(message), 1);
      }
      if (real - savedAt > SECOND) save();
    },
  };
}

/** The records beside a saved fleet are about its clusters, so they cannot go on with another. */
function loadSaved(file: string, { origin }: FleetSpec): Sandbox {
  const saved = JSON.parse(readFileSync(file, 'utf8')) as World;
  if (saved.origin === origin) return new Sandbox(saved);
  throw new UsageError(
    `${file} was simulated from another fleet, or from this one before an edit. Give the same --fleet as then, or another --data.`,
  );
}

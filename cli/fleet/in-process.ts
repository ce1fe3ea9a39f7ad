import { assemble, connectionsOf } from '../../functions/assemble.ts';
import { listProjects } from '../../functions/triggers/api/fleet.ts';
import { Gaps } from '../../functions/triggers/faults.ts';
import { answer } from '../../functions/triggers/http.ts';
import { ops } from '../../functions/triggers/ops.ts';
import { runTick } from '../../functions/triggers/tick.ts';
import { work } from '../../functions/triggers/worker.ts';
import { MemoryBackups } from '../../shared/clients/backups.ts';
import { connectGoogle } from '../../shared/clients/google.ts';
import { concurrently } from '../../shared/concurrently.ts';
import type { Context } from '../../shared/context.ts';
import { MemoryStore } from '../../shared/store/memory-store.ts';
import { TaskQueue } from '../../shared/task.ts';
import { readSettings } from '../../shared/settings.ts';
import { MINUTE } from '../../shared/time/duration.ts';
import { printError } from '../output.ts';
import { requireValidPolicy } from '../validate.ts';
import type { Api, TargetOptions } from './api.ts';

/** The API with no server, and a store that is forgotten afterwards. */
export async function inProcess(policyFile: string | undefined, options: TargetOptions): Promise<Api> {
  return inProcessUnder(policyFile && (await requireValidPolicy(policyFile)), options);
}

/** The same, given the text of a valid policy. */
export async function inProcessUnder(
  policy: string | undefined,
  { sandbox, fleet, at, isUntouched }: TargetOptions,
): Promise<Api> {
  const { context, ...rest } = sandbox
    ? await simulated(policy, fleet, isUntouched)
    : await direct(policy ?? '', at);
  return { ...rest, isPersistent: false, send: sendTo(context), listClusters: () => listClusters(context) };
}

async function listClusters(context: Context) {
  const { projects } = await context.policy();
  return (await listProjects(context, projects, new Gaps(context.log))).found;
}

export function sendTo(context: Context): Api['send'] {
  return async (method, path, body, headers = {}) => {
    const request = {
      method,
      url: new URL(path, 'http://steward'),
      headers,
      body: Buffer.from(body ? JSON.stringify(body) : ''),
    };
    const { status, body: reply } = await answer(context, ops, request);
    return { status, body: reply };
  };
}

async function simulated(policy: string | undefined, fleet: string | undefined, isUntouched = false) {
  const [{ Simulation }, { addEmptyProjects, defaultPolicy, openSandbox }] = await Promise.all([
    import('../simulation.ts'),
    import('../fleet-file/open.ts'),
  ]);
  const sandbox = await openSandbox(fleet);
  const simulation = new Simulation(sandbox, policy ?? (await defaultPolicy(sandbox)));
  addEmptyProjects(sandbox.world, (await simulation.context.policy()).projects);
  if (!isUntouched) await simulation.runFor(0);
  return { context: simulation.context, waitBriefly: () => simulation.runFor(MINUTE) };
}

async function direct(policy: string, at?: number) {
  const settings = readSettings(process.env);
  const google = connectGoogle(settings);
  const queue = new TaskQueue();
  const context: Context = assemble({
    now: () => at ?? Date.now(),
    // There is no log to look in afterwards, so an unexpected error is printed.
    log: (severity, _, fields) => {
      if (severity === 'ERROR' && fields?.error instanceof Error)
        printError(fields.error.stack ?? fields.error.message);
    },
    store: new MemoryStore(),
    backups: new MemoryBackups(),
    wake: queue.wake,
    callers: 'local',
    notificationTopic: settings.STEWARD_NOTIFICATION_TOPIC,
    connections: connectionsOf(google),
    readPolicy: () => Promise.resolve(policy),
  });
  await runTick(context);
  // Only diagnostics are run. This store ends with the command, so it could not record what a run had changed.
  const checkups = () => queue.takeDue(Infinity).filter(({ kind }) => kind === 'checkup');
  return {
    context,
    waitBriefly: () => concurrently(checkups(), 8, (task) => work(context, task)),
    close: () => google.close(),
  };
}

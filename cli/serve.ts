import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { assemble, connectionsOf, policyFile } from '../functions/assemble.ts';
import { runTick } from '../functions/triggers/tick.ts';
import { work } from '../functions/triggers/worker.ts';
import { backupsAt, MemoryBackups } from '../shared/clients/backups.ts';
import { isLoopback } from '../shared/clients/credentials.ts';
import { connectGoogle } from '../shared/clients/google.ts';
import { googleIdentity } from '../shared/clients/identity.ts';
import type { Context } from '../shared/context.ts';
import { jsonLog } from '../shared/log.ts';
import { secretsFrom } from '../shared/notify/secrets.ts';
import { MemoryStore } from '../shared/store/memory-store.ts';
import { liveRuns } from '../shared/engine/runs.ts';
import { saveAndWake } from '../shared/engine/start.ts';
import { TaskQueue } from '../shared/task.ts';
import { transact } from '../shared/store/transaction.ts';
import { readSettings } from '../shared/settings.ts';
import { MINUTE } from '../shared/time/duration.ts';
import { iso } from '../shared/time/instant.ts';
import { messageOf } from '../shared/words.ts';
import { ConsoleKey } from './console-key.ts';
import { describeDefaultPolicy } from './fleet/target.ts';
import type { Workload } from './live-sandbox.ts';
import { print, printJson, UsageError } from './output.ts';
import { closeDataFolder } from './private-files.ts';
import { newToken, removeToken, saveToken, tokenFile, tokenFromEnvironment } from './server-token.ts';
import { listen } from './server.ts';
import { openDataFolder } from './state/data-folder.ts';
import { followMove, siteOfFolder } from './state/site.ts';
import { requireValidPolicy } from './validate.ts';

interface Options {
  policy?: string;
  data?: string;
  host: string;
  port: number;
  sandbox?: boolean;
  fleet?: string;
  speed?: number;
  sendMessages?: boolean;
  json?: boolean;
}

const POLL_MS = 25;

export async function serve(options: Options): Promise<number> {
  if (options.speed && !options.sandbox)
    throw new UsageError('--speed needs --sandbox or --fleet: only a simulated clock can run faster.');
  if (options.sendMessages && !options.sandbox)
    throw new UsageError('--send-messages needs --sandbox or --fleet: any other server sends them anyway.');
  const settings = readSettings(process.env);
  const usesIdTokens = settings.STEWARD_AUDIENCES.length > 0;
  if (!usesIdTokens && !isLoopback(options.host) && options.host !== '::1')
    throw new UsageError(
      `Listening on ${options.host} needs authentication: set STEWARD_AUDIENCES, and name the callers under the policy's access.`,
    );
  if (settings.STEWARD_BEHIND_IAM)
    throw new UsageError(
      'STEWARD_BEHIND_IAM accepts tokens without a signature, which is safe only on a private Cloud Run service.',
    );
  const file = options.policy ?? (options.sandbox ? undefined : settings.STEWARD_POLICY);
  if (file) await requireValidPolicy(file);
  const folder = dataFolder(options, settings.STEWARD_DATA);
  // From here on, only the owner can read the files that it writes, such as the store and the backups.
  process.umask(0o077);
  if (folder) await closeDataFolder(folder).catch(refuse(`The data folder ${folder} cannot be used`));

  const { startSandbox } = options.sandbox ? await import('./live-sandbox.ts') : {};
  const sandbox = await startSandbox?.(
    folder && join(folder, 'fleet.json'),
    options.speed ?? 1,
    options.fleet,
  ).catch(refuse('The sandbox cannot start. Is another steward serve using this data folder?'));
  const now = sandbox?.now ?? Date.now;
  const google = connectGoogle(sandbox?.settings ?? settings);
  const queue = new TaskQueue();
  const log = jsonLog((line) => process.stderr.write(line), now);
  const backupsPlace = sandbox ? undefined : settings.STEWARD_BACKUPS;
  const sendsMessages = !sandbox || options.sendMessages;
  const context = assemble({
    now,
    log: (severity, message, fields) => {
      if (message !== 'Tick') log(severity, message, fields);
    },
    store: folder ? await openDataFolder(folder) : new MemoryStore(),
    site: folder && !sandbox ? siteOfFolder(folder) : undefined,
    backups: folder ? backupsAt(backupsPlace ?? join(folder, 'backups'), settings) : new MemoryBackups(),
    wake: queue.wake,
    secrets: sendsMessages ? secretsFrom(settings.STEWARD_SECRETS, process.env) : undefined,
    isSandbox: sandbox !== undefined,
    callers: usesIdTokens ? googleIdentity(settings) : 'local',
    consoleUrl: settings.STEWARD_CONSOLE_URL,
    notificationTopic: settings.STEWARD_NOTIFICATION_TOPIC,
    connections: connectionsOf(google),
    readPolicy: file ? policyFile(file) : () => Promise.resolve(sandbox?.policy ?? ''),
  });

  if (context.site) await followMove(context.store, context.site);

  const stopping = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => stopping.abort());
  try {
    await using server =
      usesIdTokens || sandbox
        ? await listenForAnyone(context, options, settings.STEWARD_INVOKER)
        : await listenForOwner(context, options);
    const { url, consoleUrl, tokenFile } = server;
    sandbox?.addEmptyProjects((await context.policy()).projects);
    await resume(context);
    if (options.json) printJson({ url, consoleUrl, tokenFile, now: iso(now()), sandbox: sandbox?.settings });
    else {
      const fleet = sandbox ? `, with a sandbox fleet at ${iso(now())}` : '';
      const { mode, notify } = await context.policy();
      print(
        `steward is listening on ${url}${fleet}, under ${file ?? describeDefaultPolicy(options.fleet)} in ${mode} mode`,
      );
      if (sandbox && notify.length > 0) print(describeSandboxChannels(options), 'yellow');
      if (tokenFile) print(`Your steward commands find its token by themselves, in ${tokenFile}`);
      if (consoleUrl) print(`Its console opens from this link, which is for you alone: ${consoleUrl}`);
    }
    await keepWorking(context, queue, stopping.signal, sandbox?.advance);
  } finally {
    sandbox?.close();
    await google.close();
  }
  return 0;
}

function describeSandboxChannels({ sendMessages }: Options): string {
  if (sendMessages)
    return "It sends to the policy's channels, and marks each message as simulated. A pager pages for real.";
  return "It sends nothing to the policy's channels. To try them, add --send-messages.";
}

/** A sandbox has a folder of its own, so that its records are never applied to a real cluster. */
function dataFolder({ sandbox, data }: Options, defaultFolder: string): string | undefined {
  if (!sandbox) return data ?? defaultFolder;
  return data ? join(data, 'sandbox') : undefined;
}

interface Listening extends AsyncDisposable {
  url: string;
  consoleUrl?: string;
  tokenFile?: string | undefined;
}

/** For the sandbox, and for callers who are known by their Google ID tokens. */
async function listenForAnyone(context: Context, options: Options, invoker?: string): Promise<Listening> {
  const { url, close } = await listen(context, options, { invoker }).catch(refusePort(options));
  return { url, [Symbol.asyncDispose]: () => Promise.try(close) };
}

/** The server acts with its owner's Google credentials, so it answers nobody who lacks its token. */
async function listenForOwner(context: Context, options: Options): Promise<Listening> {
  const given = tokenFromEnvironment();
  const owner = {
    token: given ?? newToken(),
    tokenSource: given
      ? 'the STEWARD_TOKEN that the server was started with'
      : "in the file that the server named when it started, where its owner's commands find it unless STEWARD_TOKEN is set",
    consoleKey: new ConsoleKey(),
  };
  const { url, close } = await listen(context, options, { owner }).catch(refusePort(options));
  const address = new URL(url);
  const file = given ? undefined : tokenFile(address);
  // The file is touched only while the port is ours, so that it is never another server's.
  if (file) {
    await saveToken(address, owner.token).catch((error: unknown) => {
      close();
      throw new UsageError(
        `The token cannot be written to ${file} (${messageOf(error)}). Set XDG_STATE_HOME to a folder of your own, or set STEWARD_TOKEN.`,
      );
    });
  }
  return {
    url,
    consoleUrl: owner.consoleKey.link(url),
    tokenFile: file,
    async [Symbol.asyncDispose]() {
      if (file) await removeToken(address).finally(close);
      else close();
    },
  };
}

function refusePort({ port }: Options) {
  return refuse(`Port ${port} cannot be used`);
}

function refuse(what: string) {
  return (error: unknown): never => {
    if (error instanceof UsageError) throw error;
    throw new UsageError(`${what} (${messageOf(error)}).`);
  };
}

/** Sets a timer for every live run. It drops their leases, which is safe because every save is conditional. */
function resume(context: Context): Promise<void> {
  return transact(context.store, async (records) => {
    const skip = (run: string, error: unknown) => context.log('ERROR', 'Run cannot be read', { run, error });
    for (const run of await liveRuns(records, skip))
      saveAndWake(context, records, { ...run, lease: undefined }, run.wakeAt ?? 0);
  });
}

/** Stands in for Cloud Scheduler and Cloud Tasks. On a signal, it lets the steps in progress finish. */
async function keepWorking(
  context: Context,
  queue: TaskQueue,
  signal: AbortSignal,
  advanceSandbox?: (context: Context, workload: Workload) => Promise<void>,
) {
  const busy = new Map<string, Promise<unknown>>();
  const begin = (key: string, job: () => Promise<unknown>) => {
    const failed = (error: unknown) => context.log('ERROR', 'Task failed', { task: key, error });
    busy.set(
      key,
      job()
        .catch(failed)
        .finally(() => busy.delete(key)),
    );
  };
  let tickAt = 0;
  while (!signal.aborted) {
    await advanceSandbox?.(context, { isWorking: busy.size > 0, nextTaskInMs: queue.nextAt - context.now() });
    const now = context.now();
    if (now >= tickAt && !busy.has('tick')) {
      tickAt = now - (now % MINUTE) + MINUTE;
      begin('tick', () => runTick(context));
    }
    for (const task of queue.takeDue(now)) {
      const key = `${task.kind} ${task.id}`;
      if (!busy.has(key)) begin(key, () => work(context, task));
      else if (task.kind === 'run' || task.kind === 'deliver') await queue.wake(task, 0);
    }
    await sleep(POLL_MS);
  }
  await Promise.all(busy.values());
}

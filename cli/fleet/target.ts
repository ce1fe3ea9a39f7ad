import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { CallError } from '../../shared/clients/errors.ts';
import { isShortName, resolveCluster, UnknownCluster } from '../../shared/fleet/short-names.ts';
import { SECOND } from '../../shared/time/duration.ts';
import { readSettings } from '../../shared/settings.ts';
import { printError, UsageError } from '../output.ts';
import type { Api, TargetOptions } from './api.ts';
import { remote, serverOf } from './remote.ts';

export class Target {
  readonly api: Api;

  constructor(api: Api) {
    this.api = api;
  }

  get<T>(path: string, query: Record<string, string | number | undefined> = {}): Promise<T> {
    const given = Object.entries(query).flatMap(([key, value]) =>
      value === undefined ? [] : [[key, String(value)] as [string, string]],
    );
    return this.#call('GET', `${path}?${new URLSearchParams(given).toString()}`);
  }

  post<T>(path: string, body: object = {}, headers?: Record<string, string>): Promise<T> {
    return this.#call('POST', path, body, headers);
  }

  /** Looks a short name up among the clusters that the caller may read. */
  async fullName(typed: string): Promise<string> {
    if (!isShortName(typed)) return typed;
    const { ids, gaps } = await this.clusterIds();
    try {
      return resolveCluster(typed, ids, gaps);
    } catch (error) {
      // It ends the command as an unknown full name, pool or run does, and not as bad usage.
      throw error instanceof UnknownCluster ? new CallError('missing', error.message) : error;
    }
  }

  async clusterIds(): Promise<{ ids: string[]; gaps: string[] }> {
    const { clusters, gaps } = await this.get<{ clusters: { id: string }[]; gaps: string[] }>(
      '/v1/cluster-names',
    );
    return { ids: clusters.map(({ id }) => id), gaps };
  }

  async #call<T>(...request: Parameters<Api['send']>): Promise<T> {
    const { status, body } = await this.api.send(...request);
    if (status < 300 && body) return body as T;
    const { detail } = (body ?? {}) as { detail?: string };
    if (status === 400 && detail) throw new UsageError(detail);
    const hint =
      status === 401 || status === 403
        ? "Your account needs to be among the module's invokers."
        : 'Is that the address of ops?';
    throw new CallError(
      status >= 500 ? 'retryable' : 'terminal',
      detail ?? `The server answered HTTP ${status}, and not as steward does. ${hint}`,
    );
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.api.close?.();
  }
}

/**
 * A command talks to the server that is named, or to `steward serve` at its default address. With
 * `readsOnly` and no server, it needs none: it looks at GKE itself, under the policy file.
 */
export async function openTarget(options: TargetOptions, { readsOnly = false } = {}): Promise<Target> {
  const { sandbox, fleet, server, policy } = options;
  if (server && fleet)
    throw new UsageError('A server has its own fleet, so --server does not go with --fleet.');
  if (server && (sandbox || policy))
    throw new UsageError(
      'A server has its own fleet and policy, so --server goes with neither --sandbox nor --policy.',
    );
  if (policy && !sandbox && !readsOnly)
    throw new UsageError(
      '--policy needs --sandbox or --fleet here: a real run goes by the policy of its server.',
    );
  const hasServer = Boolean(server ?? process.env.STEWARD_SERVER);
  const readsGkeDirectly = readsOnly && (policy !== undefined || !hasServer);
  if (!sandbox && !readsGkeDirectly)
    return new Target({
      isPersistent: true,
      send: remote(serverOf(options)),
      waitBriefly: () => sleep(SECOND),
    });

  const defaultFile = readSettings(process.env).STEWARD_POLICY;
  const file = policy ?? (existsSync(defaultFile) ? defaultFile : undefined);
  if (!file && !sandbox)
    throw new UsageError(
      `There is no ${defaultFile}. Write one with "steward init", or give --policy, --server or --sandbox.`,
    );
  printError(`Using ${describeFleet(options)}, with ${file ?? describeDefaultPolicy(fleet)}.`);
  const { inProcess } = await import('./in-process.ts');
  return new Target(await inProcess(file, options));
}

function describeFleet({ sandbox, fleet }: TargetOptions): string {
  if (fleet) return `a simulation of ${fleet}`;
  return sandbox ? 'a fresh sandbox fleet' : 'GKE directly, read-only';
}

/** What a sandbox runs under when it is given no policy. */
export function describeDefaultPolicy(fleet: string | undefined): string {
  return fleet ? 'a starter policy' : "the sandbox's own policy";
}

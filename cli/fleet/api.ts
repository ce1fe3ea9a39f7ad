// What a command says about where steward runs, and how it is then reached.
import type { Cluster } from '../../shared/clients/gke-model.ts';

export interface TargetOptions {
  server?: string | undefined;
  policy?: string | undefined;
  sandbox?: boolean | undefined;
  /** A fleet file, which the sandbox then plays. */
  fleet?: string | undefined;
  json?: boolean | undefined;
  /** Stops the clock, where GKE is read directly. */
  at?: number;
  /** Steward does not act on a simulated fleet before the command has seen it. */
  isUntouched?: boolean;
}

/** Steward's API, wherever it runs. */
export interface Api {
  /** Whether its runs outlast this command. */
  isPersistent: boolean;
  send(
    method: string,
    path: string,
    body?: object,
    headers?: Record<string, string>,
  ): Promise<{ status: number; body: unknown }>;
  /** Gives the worker a moment. */
  waitBriefly(): Promise<void>;
  /** The clusters of the policy's projects, as far as they can be listed. A server does not offer this. */
  listClusters?(): Promise<Cluster[]>;
  close?(): Promise<void>;
}

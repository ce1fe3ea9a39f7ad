// What a feature says will become of a namespace. The API, the console and the command all show it.
import type { Advice } from '../commands.ts';
import type { ClusterView } from './view.ts';

/** In the order in which they are listed. */
export const NAMESPACE_STATES = ['expired', 'expiring', 'terminating', 'kept', 'deleted'] as const;

/** Its text says why. One name can have several: the namespace that exists, and those that were deleted. */
export interface NamespaceFate extends Advice {
  name: string;
  state: (typeof NAMESPACE_STATES)[number];
  /** For `kept`: why, as one of the feature's stable codes. */
  keptBecause?: string | undefined;
  rule?: string | undefined;
  expiresAt?: number | undefined;
  /** The earliest time of its deletion, as things stand. */
  deleteAfter?: number | undefined;
  /** The run that asks to put off its expiry, and has not ended. */
  pendingRequest?: string | undefined;
  /** The run that will delete it once a person approves. */
  awaitsApprovalOf?: string | undefined;
  /** How far its expiry can be put off, if there is a limit. */
  latestExpiry?: number | undefined;
  canBePutOff?: boolean | undefined;
  deletedAt?: number | undefined;
  /** The run that deleted it. */
  run?: string | undefined;
  backup?: string | undefined;
}

export interface FateView extends Pick<
  ClusterView,
  'policy' | 'cluster' | 'kube' | 'records' | 'now' | 'backups' | 'isSandbox'
> {
  /** Returns what `read` does. If that fails, the reader is told of the gap, and it returns nothing. */
  attempt<T>(gap: string, read: () => Promise<T>): Promise<T | undefined>;
}

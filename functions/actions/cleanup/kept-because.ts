// Why a namespace is kept, as a code for programs. The codes are stored and documented, so none is ever renamed.

/** The namespace's owner has something to put right, and a person is told once. */
const NEEDS_OWNER = [
  'unreadable',
  'unknown-key',
  'misplaced-key',
  'conflicting-keys',
  'gitops',
  'volumes',
  'owns-namespaces',
] as const;

export type KeptBecause =
  | (typeof NEEDS_OWNER)[number]
  | 'system'
  | 'protected'
  | 'no-rule'
  | 'observed'
  | 'no-expiry'
  | 'not-expired'
  | 'postponed'
  | 'changed'
  | 'failed';

export interface Kept {
  keptBecause: KeptBecause;
  /** The same for a person. */
  reason: string;
}

export function needsOwner(keptBecause: KeptBecause): boolean {
  return NEEDS_OWNER.some((each) => each === keptBecause);
}

/** Why a run was refused, or at which gate it waits, for a program. docs/api.md says what each means. */
export const REASON_CODES = [
  'forbidden',
  'policy',
  'terraform',
  'harm',
  'held',
  'rolled-back',
  'conflict',
  'outdated',
  'not-found',
  'impossible',
  'frozen',
  'paused',
  'concurrency',
] as const;
export type ReasonCode = (typeof REASON_CODES)[number];

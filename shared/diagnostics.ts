// What `steward doctor` finds, and the records in which the worker hands that to the API.
import { suggestCommand, type SuggestedCommand } from './commands.ts';
import type { RecordKind } from './store/store.ts';
import { DAY } from './time/duration.ts';

export interface Finding {
  level: 'fault' | 'note';
  subject: string;
  problem: string;
  /** What to do about it. It is empty if the commands are enough. */
  fix: string;
  commands?: SuggestedCommand[] | undefined;
}

export function fault(subject: string, problem: string, fix: string, commands?: SuggestedCommand[]): Finding {
  return { level: 'fault', subject, problem, fix, commands };
}

export function grantRole(role: string, file: string): SuggestedCommand[] {
  const binding = ['create', 'clusterrolebinding', role, '--clusterrole', role, '--user', 'WORKER_EMAIL'];
  return [
    suggestCommand(`create the role ${role}`, 'kubectl', 'apply', '-f', file),
    suggestCommand('give it to steward', 'kubectl', ...binding),
  ];
}

/** What the worker found when it checked the set-up of one project. */
export interface Report {
  at: number;
  /** Every cluster was listed. */
  complete: boolean;
  clusters: number;
  /** The rules that match at least one cluster or pool in the project. */
  matched: string[];
  /** Those of them that select nothing inside the project's clusters. */
  withNothingInside?: string[];
  /** The keys of the patterns under `except` that match a pool there. */
  usedExceptions?: string[];
  findings: Finding[];
}

/** By `CHECKUP/PROJECT`. A checkup is the API's name for one call of `steward doctor`. */
export const diagnostics: RecordKind<Report> = {
  collection: 'checkups',
  format: 1,
  index: ({ at }) => ({ expiresAt: at + DAY }),
};

/** By `CHECKUP`. It exists if that checkup was asked to send each channel a test. */
export const channelTests: RecordKind<{ at: number; by: string }> = {
  collection: 'checkups',
  format: 1,
  index: ({ at }) => ({ expiresAt: at + DAY }),
};

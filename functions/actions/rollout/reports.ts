// A rollout's inbox. Its clusters' runs leave their reports here, so it reads only what has changed, however large the fleet.
import type { RecordKind } from '../../../shared/store/store.ts';
import type { Transaction } from '../../../shared/store/transaction.ts';
import { DAY } from '../../../shared/time/duration.ts';
import { clip } from '../../../shared/words.ts';
import type { ClusterState } from './state.ts';

export type Report = { at: number; text: string } & (
  | {
      kind: 'progress';
      cluster: string;
      run: string;
      state: ClusterState;
      isFailing: boolean;
      soakMs: number;
    }
  /** GKE's automatic upgrades cannot be kept away from the cluster. */
  | { kind: 'gap'; cluster: string }
  /** Its samples of health show the workloads in `text` failing. */
  | { kind: 'relapse'; cluster: string }
  | { kind: 'skip'; cluster: string; wave?: undefined }
  | { kind: 'skip'; wave: string; cluster?: undefined }
);

/** By `ROLLOUT/SENDER`, where the first is the ID of the rollout's run. A sender's later report replaces its earlier one. */
export const reports: RecordKind<Report> = {
  collection: 'rollout-reports',
  format: 1,
  index: ({ at }) => ({ expiresAt: at + 30 * DAY }),
};

export const REPORTS_AT_ONCE = 200;
const LONGEST_TEXT = 2000;

export async function sendReport(
  { records, run }: { records: Transaction; run: { id: string } },
  rollout: string,
  report: Report,
): Promise<void> {
  const id = `${rollout}/${run.id}`;
  // A record can be replaced only once it has been read.
  await records.get(reports, id);
  records.put(reports, id, { ...report, text: clip(report.text, LONGEST_TEXT) });
}

/** They are deleted in the save that acts on them. */
export async function takeReports(records: Transaction, rollout: string): Promise<Report[]> {
  const found = await records.scan(reports, { prefix: `${rollout}/`, limit: REPORTS_AT_ONCE });
  for (const id of found.keys()) records.put(reports, id, undefined);
  return [...found.values()].sort((a, b) => a.at - b.at);
}

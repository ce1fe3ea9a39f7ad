import { hasEvent, isAbout } from './conditions.ts';
import type { Mutant } from './mutant.ts';

export const rotation: Mutant[] = [
  {
    without: 'asking a person before a lost start is sent again',
    file: 'functions/actions/rotation/start.ts',
    find: 'onUnanswered: (at) => settleLostStart(step, at),',
    replacement: '',
    test: { file: 'test/actions/rotation/rotation.test.ts', name: 'left no trace' },
  },
  {
    without: 'taking over a rotation that somebody else has started',
    file: 'functions/actions/rotation/reconcile.ts',
    find: 'if (isUnderWay && !record.unattended) await adopt(view, record, rule);',
    replacement: '',
    check: 'rotations',
    needs: [hasEvent('start rotation')],
  },
  {
    without: 'looking at the workloads after a rotation',
    file: 'functions/actions/rotation/complete.ts',
    find: 'const unhealthy = await findUnhealthy(step);',
    replacement: 'const unhealthy: string[] = [];',
    check: 'claims',
    needs: [isAbout('rotation')],
  },
  {
    without: 'counting the Pods that a workload lacks',
    file: 'functions/actions/rotation/health.ts',
    find: 'isShort || pods.some(isDown)',
    replacement: 'pods.some(isDown)',
    test: { file: 'test/actions/rotation/changes.test.ts', name: 'cannot be created' },
  },
  {
    without: 'recording the address that a rotation was completed to',
    file: 'functions/actions/rotation/complete.ts',
    find: 'endpoint: addressAtCompletion(step), ',
    replacement: '',
    test: { file: 'test/actions/rotation/changes.test.ts', name: 'has seen its own complete' },
  },
  {
    without: "keeping a person's word that a rotation has started, if the run is then cancelled",
    file: 'functions/actions/rotation/finalize.ts',
    find: 'approval.grantedAt !== undefined',
    replacement: 'false',
    test: {
      file: 'test/actions/rotation/rotation.test.ts',
      name: 'that it has started, and cancels at once',
    },
  },
  {
    without: 'keeping the doubt about a rotation when the run that asks fails',
    file: 'functions/actions/rotation/finalize.ts',
    find: 'wasAsked && wasStoppedByPerson(ending)',
    replacement: 'wasAsked',
    test: { file: 'test/actions/rotation/rotation.test.ts', name: 'the run that asks about it fails' },
  },
  {
    without: 'recording the completion of a run that was stopped before it saw that',
    file: 'functions/actions/rotation/finalize.ts',
    find: 'await recordOwnCompletion(begun);',
    replacement: '',
    test: { file: 'test/actions/rotation/changes.test.ts', name: 'is cancelled before it has seen' },
  },
  {
    without: 'reading a cluster again before taking its CA for a new one',
    file: 'functions/actions/rotation/reconcile.ts',
    find: 'freshRecord(await view.gke.cluster(cluster))?.ca !== fresh.ca',
    replacement: 'false',
    test: { file: 'test/actions/rotation/changes.test.ts', name: 'listing from before a rotation' },
  },
  {
    without: "looking at the versions of Autopilot's nodes before their recreation",
    file: 'functions/actions/rotation/pool-version.ts',
    find: 'versionsOf(nodes).length > 1 ? undefined : ',
    replacement: '',
    test: { file: 'test/actions/rotation/rotation.test.ts', name: 'finish a held upgrade' },
  },
  {
    without: 'leaving a pool alone whose upgrade stopped before its first node',
    file: 'functions/actions/rotation/pool-version.ts',
    find: 'mayHaveBeenRolledBack(upgrade, onPool, now) ? running : undefined',
    replacement: 'running',
    test: { file: 'test/actions/rotation/rotation.test.ts', name: 'upgrade stopped before its first node' },
  },
  {
    without: 'leaving a pool alone whose rollback stopped before its first node',
    file: 'functions/actions/rotation/pool-version.ts',
    find: 'running && compareVersions(running, target) > 0',
    replacement: 'false',
    test: { file: 'test/actions/rotation/rotation.test.ts', name: 'rollback stopped before its first node' },
  },
];

import { hasApprovalRule, hasRequest, isAbout } from './conditions.ts';
import type { Mutant } from './mutant.ts';

export const cleanup: Mutant[] = [
  {
    without: 'honouring steward/protect',
    file: 'functions/actions/cleanup/expiry.ts',
    find: 'if (protection !== undefined)',
    replacement: 'if (false)',
    check: 'namespaces',
    needs: [isAbout('cleanup')],
  },
  {
    without: 'waiting out a warning',
    file: 'functions/actions/cleanup/decide.ts',
    find: 'now >= deleteAt',
    replacement: 'warnedAt(metadata, expiry)',
    check: 'namespaces',
    needs: [isAbout('cleanup')],
  },
  {
    without: 'keeping a backup out of the run record',
    file: 'functions/actions/cleanup/prepare-deletion.ts',
    find: 'source.backups.save(`${source.folder}${backupName(before)}`, content())',
    replacement: "Array.fromAsync(content()).then((pieces) => pieces.join(''))",
    check: 'secrets',
    needs: [isAbout('cleanup')],
  },
  {
    without: 'reading back that a namespace is kept',
    file: 'functions/actions/cleanup/keep.ts',
    find: "blocker ?? next('putOffExpiry')",
    replacement: "blocker ?? done('Kept.', { result: { outcome: 'kept', expiresAt: iso(to) } })",
    check: 'claims',
    needs: [hasRequest('keep')],
  },
  {
    without: 'holding a deletion back while a keep is pending',
    file: 'functions/actions/cleanup/decide.ts',
    find: "decision === 'delete' && postponedUntil === undefined",
    replacement: "decision === 'delete'",
    check: 'namespaces',
    needs: [
      hasRequest('keep'),
      hasApprovalRule(({ actions, exceptRules }) => actions.includes('keep') && exceptRules),
    ],
  },
  {
    without: 'reading back that a namespace is gone',
    file: 'functions/actions/cleanup/delete-steps.ts',
    find: 'if (namespace?.metadata.uid === uid) remaining.push(namespace);',
    replacement: '',
    check: 'claims',
    needs: [isAbout('cleanup')],
  },
  {
    without: 'keeping a namespace that owns objects outside it',
    file: 'functions/actions/cleanup/prepare-deletion.ts',
    find: 'if (looksForDependents(before.rule))',
    replacement: 'if (false)',
    test: { file: 'test/actions/cleanup/action.test.ts', name: 'owns an object elsewhere' },
  },
  {
    without: "comparing a restore's cluster with the backup's",
    file: 'cli/restore-destination.ts',
    find: 'if (uid === origin.uid) return kube;',
    replacement: 'return kube;',
    test: { file: 'test/actions/cleanup/restore-report.test.ts', name: 'goes only into' },
  },
];

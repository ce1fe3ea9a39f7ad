import { isAbout } from './conditions.ts';
import type { Mutant } from './mutant.ts';

export const savings: Mutant[] = [
  {
    without: "counting savings by GKE's times",
    file: 'functions/actions/resize/savings/replay.ts',
    find: 'changes.push({ at: end, nodes })',
    replacement: 'changes.push({ at: start, nodes })',
    check: 'savings',
    needs: [isAbout('sizes')],
  },
  {
    without: 'counting savings of a resize that was never read',
    file: 'functions/actions/resize/savings/replay.ts',
    find: 'takeCause(resize)?.nodes ?? 0',
    replacement: '0',
    test: { file: 'test/reports/savings.test.ts', name: 'two late writes' },
  },
  {
    without: 'matching each write to one resize in savings',
    file: 'functions/actions/resize/savings/replay.ts',
    find: 'if (cause) unmatched.delete(cause);',
    replacement: '',
    test: { file: 'test/reports/savings.test.ts', name: 'left over' },
  },
  {
    without: 'keeping surge nodes out of savings',
    file: 'functions/actions/resize/savings/replay.ts',
    find: 'isUndisturbed(reading, operations))',
    replacement: 'true)',
    test: { file: 'test/reports/savings.test.ts', name: 'no surge node' },
  },
  {
    without: 'claiming no savings for a failed shrink',
    file: 'functions/actions/resize/savings/replay.ts',
    find: ' && !mayHaveFallenShort',
    replacement: '',
    test: { file: 'test/reports/savings.test.ts', name: 'failed shrink' },
  },
  {
    without: 'counting savings only as far as operations are listed',
    file: 'functions/actions/resize/savings/replay.ts',
    find: 'until <= listedThrough',
    replacement: 'true',
    test: { file: 'test/reports/savings.test.ts', name: 'not be listed yet' },
  },
  {
    without: 'leaving savings uncounted while the listing fails',
    file: 'functions/triggers/pass-cluster.ts',
    find: 'pass.discovery.listingFaults.length === 0 ? pass.now : undefined',
    replacement: 'pass.now',
    test: { file: 'test/reports/savings.test.ts', name: 'cannot be listed' },
  },
  {
    without: 'reporting savings only as far as they are known',
    file: 'functions/actions/resize/savings/read.ts',
    find: 'asEnded(meter, knownUntil)',
    replacement: 'asEnded(meter, now)',
    test: { file: 'test/reports/savings.test.ts', name: 'cannot be listed' },
  },
  {
    without: 'counting savings by the size that steward sent',
    file: 'functions/actions/resize/savings/replay.ts',
    find: 'if (own && operation.done && !operation.error) return own.nodes;',
    replacement: '',
    test: { file: 'test/reports/savings.test.ts', name: 'the write that GKE named' },
  },
];

// Without timings from an earlier run, jest starts the largest files first. A long suite in a small file would then
// start late, and run alone at the end.
import Sequencer from '@jest/test-sequencer';

/** Those that mostly wait take turns with those that mostly compute, so that no core is idle. */
const LONGEST = [
  'actions/cleanup/real',
  'cli/flags',
  'actions/upgrade/real',
  'actions/rotation/rotation',
  'actions/cleanup/restore-report',
  'deploy/upload',
  'docs/examples',
  'actions/rollout/waves',
  'actions/cleanup/restore-objects',
  'actions/resize/schedule',
  'workloads/drain',
  'actions/replace/crashes',
  'actions/replace/real',
  'actions/upgrade/guard',
  'actions/upgrade/scenarios',
  'actions/resize/drain',
  'kubeconfig/kubectl',
  'cli/fleet',
  'cli/commands',
  'cli/serve',
  'cli/serve-token',

  'infra/example',
  'formats/formats',
  'infra/module',
  'actions/resize/year',
];

function rank({ path }) {
  const index = LONGEST.findIndex((name) => path.endsWith(`/test/${name}.test.ts`));
  return index === -1 ? LONGEST.length : index;
}

export default class LongestFirst extends Sequencer {
  sort(tests) {
    return super.sort(tests).sort((a, b) => rank(a) - rank(b));
  }
}

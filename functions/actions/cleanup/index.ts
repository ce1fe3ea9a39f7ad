import type { Feature } from '../../../shared/engine/feature.ts';
import { cleanup } from './action.ts';
import { selectsAnyNamespace } from './decide.ts';
import { deletions } from './deletions.ts';
import { diagnose } from './diagnose.ts';
import { namespaceFates } from './fates.ts';
import { forecast } from './forecast.ts';
import { keep, KEEP_BUTTONS } from './keep.ts';
import { explain } from './explain.ts';
import { cleanupPolicy } from './policy.ts';
import { keepRequests } from './postponements.ts';
import { report } from './report.ts';
import { reconcile, scan } from './scan.ts';

export const cleanupFeature: Feature = {
  name: 'cleanup',
  order: 4,
  actions: [cleanup, keep],
  policy: { ...cleanupPolicy, matchesInside: selectsAnyNamespace },
  records: [{ kind: deletions }, { kind: keepRequests }],
  explain,
  permissions: {
    kubernetes: [
      { role: 'steward-cleanup', verb: 'delete', resource: 'namespaces' },
      { role: 'steward-cleanup', verb: 'patch', resource: 'namespaces' },
      { role: 'steward-cleanup', verb: 'create', resource: 'events' },
    ],
  },
  reconcile,
  scan,
  forecast,
  report,
  namespaceFates,
  console: { namespaceButtons: KEEP_BUTTONS },
  diagnose,
};

import { SECOND } from '../shared/time/duration.ts';
import { PROJECT, TTL_MS, WARNING_MS, type Edit, type History, type Period } from './history.ts';

const nameOf = (cluster: string) => cluster.split('/')[2]!;
const instant = (at: number) => new Date(at).toISOString();
const span = ({ from, until }: Period) => `${instant(from)} - ${instant(until)}`;
const cronOf = (at: number) => `${new Date(at).getUTCMinutes()} ${new Date(at).getUTCHours()} * * MON`;

/** The policy file of a history, with an edit or without. */
export function policyText(history: History, edit?: Edit): string {
  if (edit?.kind === 'unreadable') return 'version: [';
  const { rotation, onRegression, concurrency } = history;
  const names = history.clusters.map(({ id }) => nameOf(id));
  const dropped = edit?.kind === 'no group' && nameOf(edit.cluster);
  const groups = {
    ...Object.fromEntries(names.map((name) => [name, { names: [name === dropped ? 'none' : name] }])),
    all: { names: names.map((name) => (name === dropped ? 'none' : name)) },
  };
  const resize = history.sizeRules.map((rule, index) => ({
    id: `${rule.kind}-${index}`,
    group: nameOf(rule.cluster),
    pools: [rule.pool],
    onHarm: 'proceed',
    drainTimeout: '5m',
    ...(rule.kind === 'sleep'
      ? { downtime: span(rule), sleepSize: { nodesPerZone: rule.size } }
      : { during: span(rule), atLeast: { nodesPerZone: rule.size } }),
  }));
  const group = 'all';
  const hold = { action: 'hold', for: '20m' };
  return JSON.stringify({
    version: 1,
    mode: edit?.kind === 'observe' ? 'observe' : 'enforce',
    projects: [PROJECT],
    groups,
    resize: edit?.kind === 'no resize rules' ? [] : resize,
    upgrades: [
      {
        id: 'guard',
        group,
        soak: '8m',
        checkEvery: '2m',
        onRegression,
        hold: { groups: [group], for: '30m' },
      },
    ],
    rotation: [
      {
        id: 'rotate',
        group,
        caExpiresWithin: '90d',
        during: `from ${instant(rotation.from)}`,
        recreateNodes: rotation.recreateNodes,
        gate: rotation.gate,
      },
    ],
    cleanup: [
      {
        id: 'previews',
        group,
        namespaces: ['pr-*'],
        ttl: `${TTL_MS / SECOND}s`,
        warnFor: `${WARNING_MS / SECOND}s`,
        backupSecrets: true,
      },
    ],
    jobs: history.jobAt ? [{ id: 'job', group, cron: cronOf(history.jobAt), run: hold }] : [],
    reactions: [{ id: 'reaction', group, when: { type: 'UpgradeEvent', resourceType: 'MASTER' }, run: hold }],
    limits: { concurrency, freezes: edit?.kind === 'freeze' ? [{ during: 'always' }] : [] },
  });
}

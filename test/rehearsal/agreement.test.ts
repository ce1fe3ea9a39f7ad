import { MONDAY } from '../../sandbox/fleet.ts';
import { DAY, HOUR, MINUTE } from '../../shared/time/duration.ts';
import { THOROUGH } from '../support/system.ts';
import { devCluster, policyText } from '../support/world.ts';
import { compare } from './compare.ts';
import { generate } from './generate.ts';

// `node test/rehearsal/sweep.ts 1 300` runs many more.
test.each(THOROUGH ? [1, 2, 3] : [1])('the forecast agrees with the engine on seed %i', async (seed) => {
  const { differences, compared } = await compare(generate(seed));
  expect(differences).toEqual([]);
  expect(compared).toEqual(expect.arrayContaining(['sleep', 'wake']));
});

const apps = { id: 'apps', group: 'dev', pools: ['apps'] };
const peak = { ...apps, during: 'Mon 09:00-11:00 UTC', atLeast: { nodesPerZone: 3 } };
const frozen = (during) => ({ limits: { freezes: [{ during }] } });
const jobAt = (cron, run) => ({ jobs: [{ id: 'job', group: 'dev', cron, run: { ...run, pool: 'apps' } }] });
const jobAtNoon = (run) => jobAt('15 12 * * *', run);

// These are hard to forecast, and few seeds reach them.
test.each([
  ['a freeze holds up the end of a peak past midnight', { resize: [peak], ...frozen('Mon 10:00-02:00 UTC') }],
  [
    'a job is refused after that midnight',
    { resize: [peak], ...frozen('Mon 10:00-02:00 UTC'), ...jobAt('15 1 * * *', { action: 'sleep' }) },
  ],
  [
    'a job resizes an autoscaled pool during a peak',
    {
      resize: [{ ...peak, during: 'Mon 09:00-14:00 UTC' }],
      ...jobAt('15 10 * * *', { action: 'resize', nodesPerZone: 4 }),
      pool: { autoscaling: { enabled: true, minNodeCount: 1, maxNodeCount: 5 } },
    },
  ],
  [
    'a resize supersedes a frozen sleep',
    {
      resize: [{ ...apps, downtime: 'Mon 11:00-18:00 UTC' }],
      ...frozen('Mon 10:00-14:00 UTC'),
      ...jobAtNoon({ action: 'resize', nodesPerZone: 3 }),
    },
  ],
  [
    'a wake supersedes the frozen end of a peak',
    { resize: [peak], ...frozen('Mon 10:00-14:00 UTC'), ...jobAtNoon({ action: 'wake' }) },
  ],
  [
    'a deletion and the sleep of every pool wait for the same freeze',
    {
      resize: [{ ...apps, pools: ['*'], downtime: 'Mon 11:00-18:00 UTC' }],
      cleanup: [{ id: 'previews', group: 'dev', namespaces: ['pr-*'], ttl: '4h', warnFor: '0s' }],
      ...frozen('Mon 10:00-14:00 UTC'),
    },
  ],
])('they agree when %s', async (_, { pool, ...policy }) => {
  const { differences, compared } = await compare({
    fleet: { now: MONDAY, clusters: [devCluster({ apps: pool, namespaces: [{ name: 'pr-1' }] })] },
    policy: policyText({ projects: ['acme-dev'], ...policy }),
    from: MONDAY,
    laterAt: MONDAY + 3 * HOUR + 28 * MINUTE,
    until: MONDAY + DAY,
  });
  expect(differences).toEqual([]);
  expect(compared).not.toEqual([]);
});

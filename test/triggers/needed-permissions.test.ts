import { features } from '../../functions/actions/index.ts';
import { featuresInUse, grantName } from '../../functions/triggers/needed-permissions.ts';
import { parsePolicy } from '../../shared/policy/parse.ts';
import { DEV, devCluster, policyText, simulate } from '../support/world.ts';

const CLUSTER = {
  project: 'acme-dev',
  location: 'europe-west1',
  name: 'dev-eu',
  labels: { env: 'dev' },
  pools: [{ name: 'apps' }],
};
const rule = (fields) => [{ id: 'rule', group: 'dev', ...fields }];
const NIGHTS = rule({ uptime: 'always' });
const PREVIEWS = rule({ namespaces: ['pr-*'], ttl: '3d', backupSecrets: false });
const freeze = (fields) => ({
  limits: { freezes: [{ during: '2027-11-25T00:00Z - 2027-11-30T00:00Z', ...fields }] },
});
const job = (run) => ({ jobs: rule({ cron: '0 3 * * *', run }) });

test.each([
  ['no rule', {}, []],
  ['a schedule', { resize: NIGHTS }, ['resize']],
  ['a schedule that observes', { resize: NIGHTS, mode: 'observe' }, []],
  ['a schedule elsewhere', { resize: rule({ uptime: 'always', group: 'prod' }) }, []],
  ['a cleanup rule', { cleanup: PREVIEWS }, ['cleanup']],
  ['a job', job({ action: 'sleep' }), ['resize']],
  ['a job that is a dry run', job({ action: 'sleep', dryRun: true }), []],
  ['a freeze', freeze({}), []],
  ['a freeze that holds upgrades', freeze({ holdUpgrades: true }), ['freezes']],
  ['a guard that notifies', { upgrades: rule({}) }, []],
  ['a guard that rolls back', { upgrades: rule({ onRegression: 'rollback' }) }, ['upgrades']],
  [
    'a guard elsewhere that holds here',
    { upgrades: rule({ group: 'prod', hold: { groups: ['dev'] } }) },
    ['upgrades'],
  ],
  ['settings that are reported', { settings: rule({ cluster: { legacyAbac: false } }) }, []],
  [
    'settings that are repaired',
    { settings: rule({ onDrift: 'repair', cluster: { legacyAbac: false } }) },
    ['settings'],
  ],
])('%s needs write access for what it changes', (_, sections, names) => {
  const policy = parsePolicy(policyText(sections), features);
  expect(featuresInUse(features, policy, [CLUSTER]).map(grantName)).toEqual(names);
});

async function fixesFor(policy, { lacking = [], forbidden = [] }) {
  const world = await simulate({ clusters: [devCluster({ namespaces: [{ name: 'pr-1' }] })], policy });
  world.sandbox.world.lacking = { 'acme-dev': lacking };
  world.sandbox.cluster(DEV).forbidden = forbidden;
  await world.runFor(0);
  const { id } = (await world.post('/v1/checkups')).body;
  await world.runFor(0);
  return (await world.get(`/v1/checkups/${id}`)).body.findings.map(({ fix }) => fix);
}

test('doctor asks a policy for nothing that belongs to another feature', async () => {
  expect(await fixesFor({ resize: NIGHTS }, { forbidden: ['delete namespaces', 'delete pods'] })).toEqual([]);
  expect(await fixesFor({ cleanup: PREVIEWS }, { lacking: ['container.clusters.update'] })).toEqual([]);
});

test.each([
  ['resize', NIGHTS, { lacking: ['container.clusters.update'] }],
  ['cleanup', PREVIEWS, { forbidden: ['delete namespaces'] }],
])('doctor names the variables that give %s its access', async (name, rules, denied) => {
  expect(await fixesFor({ [name]: rules }, denied)).toEqual([
    expect.stringMatching(new RegExp(`watched_projects.*write_features.*"${name}"`)),
  ]);
});

import { NEW_VERSION } from '../../sandbox/fleet.ts';
import { scratchFile } from '../support/processes.ts';
import { steward, stewardInProcess } from '../support/program.ts';
import { devCluster, overTheWire, policyText, simulate } from '../support/world.ts';

const nights = (uptime) => ({ resize: [{ id: 'nights', group: 'dev', pools: ['apps'], uptime }] });
const AFTERNOONS = nights('Mon-Fri 14:00-20:00 UTC');
const fileOf = (policy) => scratchFile('steward.yaml', policyText(policy));
const inSandbox = (policy, ...args) =>
  steward('plan', '--sandbox', '--time-zone', 'UTC', '--policy', fileOf(policy), ...args);
/** The marks of each day of a calendar, by its date. */
const marksOf = ({ stdout }) =>
  Object.fromEntries(
    [...stdout.matchAll(/^ {2}\w{3} (\d+ \w{3}) +([#.^]+)/gm)].map(([, day, marks]) => [day, marks]),
  );

test('a sleep that is due at once is in the calendar, and in the difference from an older policy', async () => {
  const [plan, difference] = await Promise.all([
    inSandbox(AFTERNOONS, '--for', '1d'),
    inSandbox(AFTERNOONS, '--for', '1d', '--json', '--against', fileOf(nights('Mon-Fri 07:00-20:00 UTC'))),
  ]);
  expect(marksOf(plan)['4 Jan']).toBe('......######....');
  expect(JSON.parse(difference.stdout)).toMatchObject({
    added: [
      { at: '2027-01-04T08:00:00Z', action: 'sleep' },
      { at: '2027-01-04T14:00:00Z', action: 'wake' },
    ],
    nodeHoursSaved: { before: 66, after: 108 },
  });
});

test('the difference has a rollout that track would start, a freeze, and weakened safeguards', async () => {
  const policy = (onRegression, track, approve) => ({
    upgrades: [{ id: 'guard', group: ['dev', 'prod'], onRegression }],
    rollouts: [{ id: 'fleet', track, waves: [{ group: 'dev' }, { group: 'prod', approve }] }],
  });
  const old = {
    ...policy('rollback', 'manual', true),
    approvals: [{ actions: ['upgrade'] }],
    limits: { freezes: [{ group: 'prod', during: '2027-01-08 - 2027-01-10 America/Chicago' }] },
  };
  const { stdout } = await inSandbox(policy('notify', 'patch', false), '--json', '--against', fileOf(old));
  const { keys, clusters, freezes, tables } = JSON.parse(stdout);
  expect(keys.map(({ key }) => key).sort()).toEqual([
    'approvals',
    'limits',
    'rollouts[fleet].track',
    'rollouts[fleet].waves[1].approve',
    'upgrades[guard].onRegression',
  ]);
  expect(clusters.map(({ cluster }) => cluster)).toContain('acme-prod/us-east1/shop-us');
  expect(freezes).toMatchObject({ added: [], removed: [{ from: '2027-01-08T06:00:00Z' }] });
  expect(tables.map(({ added }) => added.map((cells) => cells.slice(0, 3)))).toEqual([
    ['dev', 'prod'].map((wave) => ['fleet', NEW_VERSION, wave]),
  ]);
});

test("an autoscaled pool's peak ends in the calendar", async () => {
  const peak = { id: 'sale', group: 'prod', during: 'Tue 00:00-24:00 UTC', atLeast: { nodesPerZone: 8 } };
  expect(marksOf(await inSandbox({ resize: [peak] }, '--for', '3d'))).toMatchObject({
    '5 Jan': '^'.repeat(24),
    '6 Jan': '#'.repeat(24),
  });
});

describe('reading GKE directly', () => {
  async function planner(cluster) {
    const { settings } = await overTheWire((await simulate({ clusters: [cluster] })).sandbox);
    return (policy, ...args) =>
      stewardInProcess(['plan', '--policy', fileOf(policy), ...args], { env: settings });
  }

  test('a refusal for Terraform is shown, and so is its end', async () => {
    const plan = await planner(devCluster({ labels: { env: 'dev', 'goog-terraform-provisioned': 'true' } }));
    const groups = { dev: { labels: { env: 'dev' }, terraformIgnoresSize: true } };
    const [refused, difference] = await Promise.all([
      plan(AFTERNOONS),
      plan({ ...AFTERNOONS, groups }, '--json', '--against', fileOf(AFTERNOONS)),
    ]);
    expect(refused.stdout).toContain('ignore_changes = [initial_node_count, node_count, autoscaling]');
    expect(marksOf(refused)).toEqual({});
    expect(JSON.parse(difference.stdout)).toMatchObject({
      added: expect.arrayContaining([expect.objectContaining({ action: 'sleep' })]),
      refusals: { added: [], removed: [{ pool: 'apps', rule: 'nights' }] },
    });
  });

  test('a pool without nodes gets a warning, as a server may have put it to sleep', async () => {
    const plan = await planner(devCluster({ apps: { nodes: 0 } }));
    expect((await plan(AFTERNOONS)).stderr).toMatch(/warning: Pool apps .*--server/);
  });
});

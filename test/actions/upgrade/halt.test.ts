import { jest } from '@jest/globals';
import { NEW_VERSION, OLD_VERSION } from '../../../sandbox/fleet.ts';
import { upgradeMaster } from '../../../sandbox/gke/upgrade.ts';
import { DAY, HOUR, MINUTE } from '../../../shared/time/duration.ts';
import { interrupt, killEverywhere } from '../../support/crashes.ts';
import { at } from '../../support/world.ts';
import { BAD, guarded } from './scenes.ts';

const HALT = { action: 'halt', pool: 'apps' };
const MIXED = [OLD_VERSION, NEW_VERSION];
const calls = (world) => world.writes.map(([call]) => call);

/** GKE is replacing the first of four nodes. */
async function upgrading({ policy, ...scene } = {}) {
  const world = await guarded({ policy: { upgrades: [], ...policy }, ...scene });
  world.upgrade();
  await world.runFor(MINUTE);
  return world;
}

test('it cancels the upgrade, and reports what the nodes run', async () => {
  const world = await upgrading({ wire: true });
  expect((await world.ask(HALT)).result).toEqual({
    outcome: 'halted',
    from: OLD_VERSION,
    to: NEW_VERSION,
    nodes: { [OLD_VERSION]: 3, [NEW_VERSION]: 1 },
    isHeld: false,
  });
  expect((await world.ask(HALT)).result).toMatchObject({ outcome: 'nothing-to-do' });
  expect({ versions: world.versions(), calls: calls(world) }).toEqual({
    versions: MIXED,
    calls: ['cancelOperation'],
  });
});

test('killed at any point, it still stops the upgrade', async () => {
  await killEverywhere(upgrading, async (world) => {
    await world.start(HALT);
    await world.settle();
    expect(world.versions()).toEqual(MIXED);
  });
});

test('a pause holds it back, and a freeze does not', async () => {
  const world = await upgrading({ policy: { limits: { freezes: [{ group: 'dev', during: 'always' }] } } });
  await world.post('/v1/pause');
  const id = await world.start(HALT);
  await world.runFor(2 * MINUTE);
  expect(calls(world)).toEqual([]);
  await world.post('/v1/resume');
  expect((await world.finish(id)).result).toMatchObject({ outcome: 'halted' });
});

test('it fails if GKE finishes the upgrade all the same', async () => {
  const world = await upgrading();
  world.sandbox.faults.push({ call: /cancelOperation/, code: 9, times: 100 });
  expect(await world.ask(HALT)).toMatchObject({
    status: 'failed',
    result: { outcome: 'too-late', nodes: { [NEW_VERSION]: 4 } },
  });
});

test('it refuses where there was no upgrade, and leaves a downgrade alone', async () => {
  const world = await guarded({ policy: { upgrades: [] }, apps: { version: NEW_VERSION } });
  expect((await world.ask(HALT)).status).toBe('refused');
  world.upgrade(OLD_VERSION);
  expect((await world.ask(HALT)).status).toBe('refused');
  expect(calls(world)).toEqual([]);
});

test.each([
  ['SURGE', false],
  ['SURGE', true],
  ['BLUE_GREEN', false],
])(
  'beside a hold and a rollback, each does its part (%s, policy during an upgrade: %s)',
  async (strategy, policyDuringUpgrade) => {
    const world = await upgrading({ apps: { strategy }, switches: { policyDuringUpgrade } });
    world.cluster.autoUpgradeTo = NEW_VERSION;
    await Promise.all(
      [HALT, { action: 'hold' }, { action: 'rollback', pool: 'apps' }].map((each) => world.start(each)),
    );
    await world.settle();
    world.tickEveryMs = HOUR;
    await world.runFor(DAY);
    const outcomes = (await world.runs()).map(({ result }) => result.outcome);
    expect(outcomes.sort()).toEqual(['halted', 'held', 'rolled-back']);
    expect(world.versions()).toEqual([OLD_VERSION]);
  },
);

describe('onRegression: halt', () => {
  const rule = { onRegression: 'halt' };
  const holdOf = ({ cluster }) => cluster.maintenancePolicy.window?.maintenanceExclusions?.['steward-hold'];

  test('stops the upgrade and holds the cluster for a request where there is no rule', async () => {
    const world = await guarded({ cart: BAD, policy: { upgrades: [] } });
    await world.start({ action: 'upgrade', pool: 'apps', onRegression: 'halt' });
    await world.runFor(HOUR);
    expect({ versions: world.versions(), hold: holdOf(world) }).toEqual({
      versions: MIXED,
      hold: expect.anything(),
    });
  });

  test('stops an upgrade that GKE resumes between the verdict and the response', async () => {
    const world = await guarded({ cart: BAD, rule: { ...rule, failedChecks: 8 } });
    world.upgrade();
    await world.runFor(MINUTE);
    await world.start(HALT);
    const commits = jest.spyOn(world.context.store, 'commit');
    const hasVerdict = () => JSON.stringify(commits.mock.lastCall).includes('respond');
    const { stopped } = interrupt(
      world,
      (_, what) => what === 'after save' && stopped.length === 0 && hasVerdict(),
    );
    await world.runWhile(() => stopped.length === 0);
    expect((await world.runsOf('halt'))[0].result.outcome).toBe('halted');
    world.upgrade();
    await world.runFor(HOUR);
    expect((await world.runsOf('guard'))[0].result).toMatchObject({ halt: expect.any(String) });
    expect(world.versions()).toEqual(MIXED);
  });

  test('holds and tells for a control plane', async () => {
    const cart = { failsOn: 'everywhere', failsFrom: at('2027-01-04T08:21Z') };
    const world = await guarded({ cart, rule });
    world.cluster.version = OLD_VERSION;
    upgradeMaster(world.sandbox.world, world.cluster, NEW_VERSION, 'AUTOMATIC');
    await world.settle();
    expect(await world.runsOf('guard')).toMatchObject([{ result: { verdict: 'regression' } }]);
    expect(calls(world)).toEqual(['setMaintenancePolicy']);
  });

  test('changes nothing in observe mode', async () => {
    const world = await guarded({ cart: BAD, rule: { ...rule, mode: 'observe' } });
    world.upgrade();
    await world.settle();
    expect(await world.runsOf('guard')).toMatchObject([{ result: { verdict: 'regression' } }]);
    expect(calls(world)).toEqual([]);
  });
});

test.each([true, false])(
  'a guard halts and holds at once, and rolls back on approval (policy during an upgrade: %s)',
  async (policyDuringUpgrade) => {
    const world = await guarded({
      cart: { ...BAD, replicas: 24 },
      apps: { nodes: 6 },
      rule: { onRegression: 'halt' },
      switches: { policyDuringUpgrade, exclusionPausesUpgrade: policyDuringUpgrade },
    });
    world.cluster.autoUpgradeTo = NEW_VERSION;
    world.pool('system').template = NEW_VERSION;
    world.upgrade();
    await world.runFor(2 * HOUR);
    world.tickEveryMs = HOUR;
    await world.runFor(14 * HOUR);
    const [[halt], [hold], [rollback]] = await Promise.all(
      ['halt', 'hold', 'rollback'].map((action) => world.runsOf(action)),
    );
    expect({ halt, hold, rollback, versions: world.versions() }).toMatchObject({
      halt: { result: { outcome: 'halted', isHeld: true } },
      hold: { result: { outcome: 'held' } },
      rollback: { status: 'needs-approval' },
      versions: MIXED,
    });
    await world.post(`/v1/runs/${rollback.id}/approve`, { approval: rollback.approval.id });
    expect((await world.finish(rollback.id)).result).toMatchObject({ outcome: 'rolled-back' });
    expect(world.versions()).toEqual([OLD_VERSION]);
  },
);

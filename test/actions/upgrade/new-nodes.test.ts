// An upgrade stops before its first node. The pool's later nodes have the version all the same.
import { NEW_VERSION, OLD_VERSION } from '../../../sandbox/fleet.ts';
import { cancel, rollBack } from '../../../sandbox/gke/upgrade.ts';
import { HOUR, MINUTE } from '../../../shared/time/duration.ts';
import { joinHistories } from '../../../shared/workloads/health/baseline.ts';
import { BAD, guarded } from './scenes.ts';

const NOTIFY = { onRegression: 'notify' };

async function sleepAndWake(world) {
  await world.ask({ action: 'sleep', pool: 'apps', onHarm: 'proceed' });
  await world.ask({ action: 'wake', pool: 'apps' });
  expect(world.versions()).toEqual([NEW_VERSION]);
}

test.each([
  ['inconclusive', BAD],
  ['healthy', {}],
])('a workload that was only ever seen asleep is not taken for a new one: %s', async (verdict, pay) => {
  const world = await guarded({ rule: NOTIFY });
  await world.ask({ action: 'sleep', pool: 'apps', onHarm: 'proceed' });
  world.deploy({ name: 'billing/pay', replicas: 2, ...pay });
  await world.runFor(HOUR);
  world.upgrade();
  await world.runFor(10 * MINUTE);
  await world.ask({ action: 'wake', pool: 'apps' });
  await world.settle();
  expect(await world.runsOf('guard')).toMatchObject([{ result: { verdict } }]);
});

test('nor for one that was broken before, if its first samples are from the new version', () => {
  const name = 'Deployment billing/pay';
  const earlier = { at: 0, workloads: {}, unsampled: [name], probes: {}, jobs: [] };
  const workloads = { [name]: { samples: 'ff', counts: [], versions: [NEW_VERSION] } };
  const joined = joinHistories(earlier, { at: HOUR, workloads, probes: {}, jobs: [] }, NEW_VERSION);
  expect([joined.workloads, joined.unsampled]).toEqual([{}, [name]]);
});

describe('after a cancellation', () => {
  async function cancelled(scene) {
    const world = await guarded({ rule: NOTIFY, ...scene });
    cancel(world.sandbox.world, world.cluster, world.upgrade());
    await world.runFor(HOUR);
    expect(world.versions()).toEqual([OLD_VERSION]);
    return world;
  }

  test.each([
    ['regression', BAD],
    ['healthy', {}],
  ])('the nodes of a wake-up are judged: %s', async (verdict, cart) => {
    const world = await cancelled({ cart });
    await sleepAndWake(world);
    await world.settle();
    expect(await world.runsOf('guard')).toMatchObject([{ result: { verdict } }]);
  });

  test.each([true, false])('a rollback ends the guard, if it restores the version: %s', async (restores) => {
    const switches = { rollbackRestoresVersion: restores, emptyRollbackSucceeds: true };
    const world = await cancelled({ switches });
    rollBack(world.sandbox.world, world.cluster, world.pool(), true);
    await world.runFor(HOUR);
    expect(await world.runsOf('guard')).toMatchObject([{ result: { outcome: expect.any(String) } }]);
  });
});

test.each([
  ['stays while a workload fails there', BAD, ['trouble']],
  ['ends once the workloads have run well there', {}, []],
])('a regression in which only the operation failed %s', async (_, cart, expected) => {
  const others = [{ name: 'shop/broken', pool: 'apps', failsOn: 'everywhere' }];
  const world = await guarded({ rule: NOTIFY, cart, others });
  await world.runFor(HOUR);
  world.pool().trouble.upgradeError = { code: 3, message: `Node version "${NEW_VERSION}" is unsupported.` };
  world.upgrade();
  await world.runFor(30 * MINUTE);
  expect(await world.runsOf('guard')).toMatchObject([{ result: { verdict: 'regression', failing: [] } }]);
  world.pool().trouble = {};
  await sleepAndWake(world);
  await world.runFor(2 * HOUR);
  const { attention } = (await world.get('/v1/status')).body;
  const critical = attention.filter(({ severity }) => severity === 'critical');
  expect(critical.map(({ kind }) => kind)).toEqual(expected);
});

import { addNamespace } from '../../sandbox/fleet.ts';
import { insert, nodesOf, table } from '../../sandbox/kube/objects.ts';
import { impactBeyond, storeImpacts } from '../../shared/impact.ts';
import { DAY, MINUTE } from '../../shared/time/duration.ts';
import { commandFor } from '../support/command.ts';
import { background, STEWARD, terminalInput } from '../support/processes.ts';
import { served } from '../support/served.ts';
import { eventually } from '../support/system.ts';
import { DEV, devCluster, refusedAs, simulate } from '../support/world.ts';

/** Types a command on a terminal, lets `meanwhile` happen while it asks, and then says yes. */
async function agreeAfter(world, args, meanwhile) {
  const child = background([...terminalInput(), STEWARD, ...args, '--json', '--server', await served(world)]);
  let isClosed = false;
  child.on('close', () => (isClosed = true));
  const playUntil = (isReached) =>
    eventually(async () => {
      await world.runFor(MINUTE / 4);
      return isReached();
    });
  await playUntil(() => child.output.stderr.includes('Go ahead?'));
  await meanwhile();
  child.stdin.end('y\n');
  await playUntil(() => isClosed);
  return { code: child.exitCode, ...JSON.parse(child.output.stdout) };
}

function addBarePod(world, name) {
  const cluster = world.sandbox.cluster(DEV);
  const node = nodesOf(cluster).find(({ metadata }) => metadata.name.includes('apps'));
  const spec = { nodeName: node.metadata.name, containers: [{ name: 'shell' }] };
  insert(world.sandbox.world, cluster, 'pods', { metadata: { namespace: 'default', name }, spec });
}

const SLEEP = ['sleep', DEV, 'apps', '--for', '12h', '--on-harm', 'proceed'];

test('a sleep that would now lose a Pod that was not shown is refused, and names only that Pod', async () => {
  const world = await simulate();
  addBarePod(world, 'shown');
  const { code, status, reason } = await agreeAfter(world, SLEEP, () => addBarePod(world, 'newcomer'));
  expect({ code, status, sizes: world.sizes() }).toEqual({ code: 1, status: 'refused', sizes: [2, 2, 2] });
  expect(reason.match(/default\/\w+/g)).toEqual(['default/newcomer']);
});

test('one that removes more nodes is refused, and one that removes fewer goes ahead', async () => {
  const world = await simulate();
  const resizeTo = (nodesPerZone) => () => world.ask({ action: 'resize', pool: 'apps', nodesPerZone });
  expect(await agreeAfter(world, SLEEP, resizeTo(4))).toMatchObject({
    code: 1,
    status: 'refused',
    reasonCodes: ['outdated'],
  });
  expect(world.sizes()).toEqual([4, 4, 4]);
  expect(await agreeAfter(world, SLEEP, resizeTo(3))).toMatchObject({ code: 0, status: 'succeeded' });
  expect(world.sizes()).toEqual([0, 0, 0]);
});

test('a cleanup deletes no namespace that was not shown', async () => {
  const policy = {
    cleanup: [{ id: 'previews', group: 'dev', namespaces: ['pr-*'], ttl: '3d', warnFor: '0s' }],
  };
  const world = await simulate({
    clusters: [devCluster({ namespaces: [{ name: 'pr-1', ageMs: 9 * DAY }] })],
    policy,
  });
  world.tick = async () => {};
  const cluster = world.sandbox.cluster(DEV);
  const expire = () => addNamespace(world.sandbox.world, cluster, { name: 'pr-2', ageMs: 9 * DAY });
  expect(await agreeAfter(world, ['cleanup', DEV], expire)).toMatchObject({
    status: 'refused',
    reasonCodes: ['outdated'],
  });
  expect(Object.keys(table(cluster, 'namespaces'))).toEqual(expect.arrayContaining(['pr-1', 'pr-2']));
});

test('a growth that has become a shrink is refused', async () => {
  const world = await simulate();
  const request = { action: 'resize', pool: 'apps', nodesPerZone: 3 };
  const shown = await world.ask({ ...request, dryRun: true });
  await world.ask({ ...request, nodesPerZone: 5 });
  expect(await world.ask({ ...request, shownPlan: shown.id })).toMatchObject(refusedAs('outdated'));
  expect(world.sizes()).toEqual([5, 5, 5]);
});

describe('a sleep that cannot be planned yet, as GKE is upgrading the pool', () => {
  async function upgrading() {
    const world = await simulate({ clusters: [devCluster()] });
    await world.start({ action: 'upgrade', pool: 'apps' });
    await world.runFor(MINUTE);
    return world;
  }

  test('goes ahead later if it does no harm', async () => {
    const world = await upgrading();
    const request = { action: 'sleep', pool: 'apps', onHarm: 'wait' };
    const shown = await world.ask({ ...request, dryRun: true });
    expect([shown.status, shown.plan]).toEqual(['planned', undefined]);
    expect(await world.ask({ ...request, shownPlan: shown.id })).toMatchObject({ status: 'succeeded' });
  });

  test('says so, and is refused for harm that nobody was shown, also with --yes', async () => {
    const world = await upgrading();
    const steward = await commandFor(world);
    const { stdout } = await steward([...SLEEP, '--yes', '--async'], { clock: true });
    expect(stdout).toMatch(/^It would wait, and cannot be planned yet/);
    await world.runWhile(() => world.sandbox.cluster(DEV).busyWith.length > 0);
    addBarePod(world, 'unseen');
    const { id } = (await world.runsOf('sleep')).find(({ dryRun }) => !dryRun);
    expect(await world.finish(id)).toMatchObject(refusedAs('outdated'));
    expect(world.sizes()).toEqual([2, 2, 2]);
  });
});

test('only a dry run of the same request can be named', async () => {
  const world = await simulate();
  const request = { action: 'resize', cluster: DEV, pool: 'apps', nodesPerZone: 1 };
  const other = await world.ask({ ...request, nodesPerZone: 0, dryRun: true });
  for (const shownPlan of [other.id, '0'.repeat(16)])
    expect((await world.post('/v1/runs', { ...request, shownPlan })).status).toBe(422);
});

test('of more names than a run can store, only the number is compared', () => {
  const pods = (count) => [{ what: 'Pods', names: Array.from({ length: count }, (_, n) => `pod-${n}`) }];
  const accepted = storeImpacts(pods(150_000));
  expect(JSON.stringify(accepted).length).toBeLessThan(100);
  expect(impactBeyond(accepted, pods(150_000))).toEqual([]);
  expect(impactBeyond(accepted, pods(150_001))).toHaveLength(1);
});

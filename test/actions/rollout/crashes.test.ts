// Upgrades, guards and holds are killed everywhere in their own tests. Here it is the runs that a rollout adds.
import { work } from '../../../functions/triggers/worker.ts';
import { MONDAY, NEW_VERSION, OLD_VERSION } from '../../../sandbox/fleet.ts';
import { DAY, HOUR, MINUTE } from '../../../shared/time/duration.ts';
import { killEverywhere } from '../../support/crashes.ts';
import { BAD, DEV, excluding, exclusion, fleet, idOf, PROD, WAVES } from './scenes.ts';

const [dev, , prod] = WAVES;
const waves = [dev, prod].map((wave) => ({ ...wave, soak: '1m' }));
const policy = { upgrades: [{ id: 'guard', group: ['dev', 'prod'], soak: '1m' }] };
const small = (cart, more) => ({
  version: NEW_VERSION,
  pools: [{ name: 'apps', nodes: 1, version: OLD_VERSION }],
  cart: { replicas: 1, startupMs: 0, ...cart },
  ...more,
});
const fleetOf = (dev, prod) => fleet({ clusters: { dev, staging: null, prod }, waves, policy });

/** The cluster of each upgrade that GKE has begun. */
const upgraded = ({ sandbox }) =>
  Object.values(sandbox.world.operations).flatMap(({ type, cluster }) =>
    type === 'UPGRADE_NODES' ? cluster : [],
  );

/** The tasks of other actions, and of the second wave's cluster, are not interrupted. */
function killOnly(world, ...actions) {
  const { perform } = world;
  world.perform = async (task) => {
    const run = task.kind === 'run' ? await world.run(task.id) : undefined;
    return actions.includes(run?.action) && run.cluster !== PROD ? perform(task) : work(world.context, task);
  };
}

test('wherever a rollout is killed, each wave is upgraded once, and the second after the first is proven', async () => {
  const effects = await killEverywhere(
    () => fleetOf(small(), small()),
    async (world) => {
      killOnly(world, 'rollout', 'rollout-cluster');
      const { result } = await world.finish(await world.roll(), 3 * HOUR);
      const [first] = await world.runsOf('rollout-cluster');
      expect({
        waves: result.waves.map(({ status }) => status),
        upgrades: upgraded(world),
        isInOrder: world.upgradesOf('prod')[0].at >= first.updatedAt,
        exclusions: world.exclusions(PROD),
      }).toEqual({
        waves: ['healthy', 'healthy'],
        upgrades: [DEV, PROD],
        isInOrder: true,
        exclusions: {},
      });
    },
  );
  expect(effects).toBeGreaterThan(20);
});

test('wherever it is killed after a regression, the later wave is held and untouched', async () => {
  async function aboutToBreak() {
    const world = await fleetOf(small(BAD), small());
    world.id = await world.roll();
    await world.runFor(5 * MINUTE);
    return world;
  }
  const effects = await killEverywhere(aboutToBreak, async (world) => {
    killOnly(world, 'rollout', 'rollout-cluster');
    const { result } = await world.finish(world.id, 3 * HOUR);
    expect({
      cluster: result.cluster,
      upgrades: world.upgradesOf('prod'),
      exclusions: Object.keys(world.exclusions(PROD)),
      holds: (await world.runsOf('hold')).filter(({ cluster }) => cluster === PROD).length,
    }).toEqual({ cluster: DEV, upgrades: [], exclusions: ['steward-hold'], holds: 1 });
  });
  expect(effects).toBeGreaterThan(10);
});

test('wherever a skip is killed, the wave stays as it is and the next goes on', async () => {
  async function waitingForDev() {
    const world = await fleetOf(small({}, excluding({ sale: exclusion(MONDAY, MONDAY + DAY) })), small());
    await world.roll();
    await world.runFor(MINUTE);
    return world;
  }
  const effects = await killEverywhere(waitingForDev, async (world) => {
    killOnly(world, 'skip');
    expect((await world.skip('wave:dev')).result).toMatchObject({ outcome: 'skipped', wave: 'dev' });
    await world.until(() => upgraded(world).length > 0, HOUR);
    expect({ dev: (await world.states()).dev, upgrades: upgraded(world) }).toEqual({
      dev: 'skipped',
      upgrades: [PROD],
    });
  });
  expect(effects).toBeGreaterThan(4);
});

test.each([
  ['the rollout reads both failures at once', (run) => run.action === 'rollout'],
  [
    'its run is stopped before it reads how the upgrade ended',
    (run) => run.action === 'rollout-cluster' && run.cluster === idOf('dev-2'),
  ],
])('a second cluster that fails is reported too, if %s', async (_, isLate) => {
  const clusters = { dev: small(BAD), 'dev-2': small(BAD), staging: null, prod: small() };
  const world = await fleet({ clusters, waves, policy });
  const id = await world.roll();
  await world.until(() => upgraded(world).length === 2);
  const { perform } = world;
  world.perform = async (task) => {
    if (task.kind !== 'run' || !isLate(await world.run(task.id))) await perform.call(world, task);
  };
  await world.until(async () => (await world.runsOf('upgrade')).every(({ status }) => status === 'failed'));
  await world.runFor(MINUTE);
  world.perform = perform;
  const { result } = await world.finish(id, HOUR);

  const ofOthers = [...(await world.runsOf('rollout-cluster')), ...(await world.runsOf('upgrade'))];
  const other = ofOthers.find(({ cluster, status }) => cluster !== result.cluster && status === 'failed');
  const { messages } = (await world.get('/v1/messages')).body;
  const linked = messages
    .filter(({ run }) => [id, other.cause.parent].includes(run))
    .map(({ commands }) => commands[0].words.at(-1));
  expect(linked.sort()).toEqual([result.run, other.id].sort());
});

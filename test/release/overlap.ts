// Plays the code of release 0.1.0 beside today's:  node test/release/overlap.ts RELEASE_FOLDER [SCENE...]
// Each scene must end as it does with one version, wherever the release stalls and however the two take turns.
import { isDeepStrictEqual } from 'node:util';
import { Random } from '../../chaos/random.ts';
import { MONDAY } from '../../sandbox/fleet.ts';
import { MINUTE } from '../../shared/time/duration.ts';
import { playOut, policyOf, sandboxOf } from '../formats/scenes.ts';
import { reusingIssuer } from '../support/certificates.ts';
import { BothVersions, describeWrite, loadRelease } from './both-versions.ts';
import { allowingFor, callLater, outcomeOf, SCENES } from './scenes.ts';

/** Within the lease, after it, and just within the worker's timeout. */
const STALLS_MS = [MINUTE, 3 * MINUTE, 8 * MINUTE];
const DEPLOY_LASTS_MS = 10 * MINUTE;
const DEPLOYS_PER_SCENE = 20;

const [folder, ...named] = process.argv.slice(2);
if (!folder) throw new Error('Usage: node test/release/overlap.ts RELEASE_FOLDER [SCENE...]');
const release = await loadRelease(folder);

async function playWith(scene, arrange) {
  const world = new BothVersions(release, await sandboxOf(scene, reusingIssuer()), policyOf(scene));
  arrange(world);
  await playOut(world, scene);
  world.isReleased = () => false;
  return { ...(await outcomeOf(world, scene)), errors: world.errors.map(String) };
}

/** Today's code takes over just as the release is about to make a write, which it then makes late. */
function stallAt(world, stalledWrite, stallMs) {
  const [stalled, resumed] = [Promise.withResolvers(), Promise.withResolvers()];
  let call;
  world.invoke = async (start) => {
    call = start();
    const result = await Promise.race([call, stalled.promise]);
    if (world.isReleased()) call = undefined;
    return result;
  };
  world.beforeWrite = async (write) => {
    if (!world.isReleased()) return resumed.promise;
    if (!call || describeWrite(write) !== stalledWrite) return;
    world.isReleased = () => false;
    await callLater(world, stallMs, () => {
      resumed.resolve();
      return call;
    });
    stalled.resolve();
    return resumed.promise;
  };
}

/** For ten minutes, either version may get any call. */
function deployAtRandom(world, scene, seed) {
  const random = new Random(seed);
  const from = MONDAY + (seed / DEPLOYS_PER_SCENE) * (scene.lastsMs - 2 * DEPLOY_LASTS_MS);
  world.isReleased = () => world.now < from || (world.now < from + DEPLOY_LASTS_MS && random.chance(0.5));
}

const counts = { stalls: 0, deploys: 0, different: 0 };
for (const name of named.length > 0 ? named : Object.keys(SCENES)) {
  const scene = SCENES[name];
  const writes = new Set();
  const expected = await playWith(scene, (world) => {
    world.beforeWrite = (write) => void writes.add(describeWrite(write));
  });
  async function compare(label, arrange, lateWrite = '') {
    const outcome = await playWith(scene, arrange).catch((error) => ({ thrown: String(error) }));
    const wanted = allowingFor(lateWrite, expected);
    const different = Object.entries(allowingFor(lateWrite, outcome)).filter(
      ([key, value]) => !isDeepStrictEqual(value, wanted[key]),
    );
    if (different.length === 0) return;
    counts.different++;
    console.log(`${name}, ${label}: ${JSON.stringify(Object.fromEntries(different))}`);
  }
  for (const write of writes) {
    for (const stallMs of STALLS_MS) {
      counts.stalls++;
      await compare(`"${write}" ${stallMs / MINUTE}m late`, (world) => stallAt(world, write, stallMs), write);
    }
  }
  for (let seed = 0; seed < DEPLOYS_PER_SCENE; seed++) {
    counts.deploys++;
    await compare(`deploy ${seed}`, (world) => deployAtRandom(world, scene, seed));
  }
}
console.log(counts);
process.exitCode = counts.different > 0 ? 1 : 0;

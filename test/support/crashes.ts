import { work } from '../../functions/triggers/worker.ts';
import { isRead } from '../../shared/clients/gke-api.ts';
import { THOROUGH } from './system.ts';

/**
 * Stops a worker dead at one of its effects: before or after a save or an outside write. The effects are
 * counted from 1 across the whole simulation. `choose(n, what)` says whether to stop at this one.
 *
 * A stopped worker's promise simply never settles, so no catch or finally of the product gets to run.
 * `resume()` lets it carry on after all, as a worker that outlived its lease does.
 */
export function interrupt(world, choose) {
  const crashes = { effects: 0, tasks: 0, stopped: [], resume: async () => {} };
  let onStop;
  let current;
  const point = async (what) => {
    if (!onStop || !choose(++crashes.effects, what)) return;
    crashes.stopped.push(what);
    const worker = current;
    await new Promise((carryOn) => {
      crashes.resume = () => (carryOn(), worker);
      onStop();
    });
  };
  const around = async (what, effect) => {
    await point(`before ${what}`);
    const result = await effect();
    await point(`after ${what}`);
    return result;
  };

  const { store } = world.context;
  const commit = store.commit.bind(store);
  store.commit = (writes) => around('save', () => commit(writes));
  const { gke } = world.sandbox;
  const call = gke.call;
  gke.call = (method, request) =>
    isRead(method) ? call(method, request) : around(method, () => call(method, request));
  const callKube = world.sandbox.callKube.bind(world.sandbox);
  world.sandbox.callKube = (cluster, request) =>
    request.method === 'GET'
      ? callKube(cluster, request)
      : around(`${request.method} ${request.path}`, () => callKube(cluster, request));

  world.perform = async (task) => {
    if (task.kind !== 'run') return work(world.context, task);
    crashes.tasks++;
    const stopped = new Promise((resolve) => (onStop = resolve));
    current = work(world.context, task);
    await Promise.race([current, stopped]);
    onStop = undefined;
  };
  return crashes;
}

/**
 * Plays a scenario once without a kill, and once with a kill at each of its effects. Returns how many there were.
 * A kill just after one effect leaves the same store and clusters as a kill just before the worker's next.
 * So the second of the two is played only with THOROUGH.
 */
export async function killEverywhere(setUp, play) {
  const effects = [];
  const undisturbed = await setUp();
  const observer = interrupt(undisturbed, (_, what) => void effects.push({ what, task: observer.tasks }));
  await play(undisturbed, observer);

  for (const [index, { what, task }] of effects.entries()) {
    const previous = effects[index - 1];
    const isRepeat =
      previous?.task === task && previous.what.startsWith('after') && what.startsWith('before');
    if (isRepeat && !THOROUGH) continue;
    const world = await setUp();
    const crashes = interrupt(world, (effect) => effect === index + 1);
    try {
      await play(world, crashes);
      expect(crashes.stopped).toEqual([what]);
    } catch (error) {
      error.message = `Killed at effect ${index + 1}, ${what}:\n${error.message}`;
      throw error;
    }
  }
  return effects.length;
}

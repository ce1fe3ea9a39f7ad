import { work } from '../../functions/triggers/worker.ts';
import { isRead } from '../../shared/clients/gke-api.ts';

/**
 * Stops a worker dead at one of its effects: before or after a save or an outside write. The effects are
 * counted from 1 across the whole simulation. `choose(n, what)` says whether to stop at this one.
 *
 * A stopped worker's promise simply never settles, so no catch or finally of the product gets to run.
 * `resume()` lets it carry on after all, as a worker that outlived its lease does.
 */
export function interrupt(world, choose) {
  const crashes = { effects: 0, stopped: [], resume: async () => {} };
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
    const stopped = new Promise((resolve) => (onStop = resolve));
    current = work(world.context, task);
    await Promise.race([current, stopped]);
    onStop = undefined;
  };
  return crashes;
}

/** Plays a scenario once for every effect in it, with a kill at that effect. Returns how many there were. */
export async function killEverywhere(setUp, play) {
  for (let n = 1; n < 2000; n++) {
    const world = await setUp();
    const crashes = interrupt(world, (effect) => effect === n);
    try {
      await play(world, crashes);
    } catch (error) {
      error.message = `Killed at effect ${n}, ${crashes.stopped[0]}:\n${error.message}`;
      throw error;
    }
    if (crashes.stopped.length === 0) return n - 1;
  }
  throw new Error('The scenario has no end.');
}

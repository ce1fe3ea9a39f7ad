import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { MINUTE } from '../../shared/time/duration.ts';
import { background, STEWARD, terminalInput } from './processes.ts';
import { steward } from './program.ts';
import { served } from './served.ts';

const MOST_TURNS = 3000;

/**
 * Runs the command against a simulation. With `typed`, it is a process with a terminal on which that is typed.
 * The simulation's clock moves only with `clock: true`, for a command that follows a run.
 */
export async function commandFor(world) {
  const url = await served(world);
  return async (args, { typed, clock = false } = {}) => {
    const words = [...args, '--server', url];
    let isOver = false;
    const result = (typed ? onTerminal(words, typed) : steward(...words)).finally(() => (isOver = true));
    for (let turn = 0; clock && turn < MOST_TURNS && !isOver; turn++) {
      await world.runFor(MINUTE / 4);
      await sleep(20);
    }
    return result;
  };
}

async function onTerminal(words, typed) {
  const child = background([...terminalInput(), STEWARD, ...words]);
  child.stdin.end(typed);
  const [code] = await once(child, 'close');
  return { code, ...child.output };
}

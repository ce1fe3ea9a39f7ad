// Somebody takes a pool back while its guard has yet to give a verdict.
import { NEW_VERSION, OLD_VERSION } from '../../../sandbox/fleet.ts';
import { cancel } from '../../../sandbox/gke/upgrade.ts';
import { HOUR, MINUTE } from '../../../shared/time/duration.ts';
import { refusedAs } from '../../support/world.ts';
import { guarded } from './scenes.ts';

async function downgrading(trouble = {}) {
  const world = await guarded();
  const upgrade = world.upgrade();
  await world.runWhile(async () => upgrade.status !== 'DONE', HOUR, MINUTE);
  await world.runFor(2 * MINUTE);
  world.pool().trouble = trouble;
  const downgrade = world.upgrade(OLD_VERSION);
  await world.runFor(2 * MINUTE);
  return { world, downgrade };
}

const attention = async (world) => (await world.get('/v1/status')).body.attention;

test('a downgrade that finishes ends the guard, and needs nobody', async () => {
  const { world } = await downgrading();
  await world.settle();
  expect(await world.runs()).toMatchObject([{ status: 'cancelled', result: { outcome: 'overtaken' } }]);
  expect(new Set(world.versions())).toEqual(new Set([OLD_VERSION]));
  expect(await attention(world)).toEqual([]);
});

test.each(['fails', 'is cancelled'])(
  'a downgrade that stops half way, as it %s, needs a person',
  async (how) => {
    const { world, downgrade } = await downgrading(how === 'fails' ? { upgradeFailsAfter: 1 } : {});
    if (how === 'is cancelled') cancel(world.sandbox.world, world.cluster, downgrade);
    await world.settle();
    expect(new Set(world.versions())).toEqual(new Set([OLD_VERSION, NEW_VERSION]));
    const [guard] = await world.runs();
    expect(guard).toMatchObject({
      status: 'failed',
      result: { verdict: 'inconclusive', cause: 'unfinished' },
    });
    expect(await attention(world)).toMatchObject([{ run: guard.id }]);

    const rollback = await world.ask({ action: 'rollback', pool: 'apps' });
    expect(rollback).toMatchObject({ ...refusedAs('not-found'), commands: guard.commands });
    expect(guard.commands).toMatchObject([
      { words: expect.arrayContaining(['gcloud', 'apps', OLD_VERSION]) },
    ]);
  },
);

import { NEW_VERSION, OLD_VERSION } from '../../sandbox/fleet.ts';
import { setSize } from '../../sandbox/gke/resize.ts';
import { DAY, HOUR, MINUTE } from '../../shared/time/duration.ts';
import { BAD, guarded } from '../actions/upgrade/scenes.ts';
import { commandFor } from '../support/command.ts';
import { served } from '../support/served.ts';
import { DEV, PROD, simulate } from '../support/world.ts';

/** Opens a page of the console, and returns a function that clicks one of its buttons, however much later. */
async function open(world, path) {
  const origin = await served(world);
  const page = await (await fetch(origin + path)).text();
  return async (label) => {
    const forms = [...page.matchAll(/<form method="post" action="([^"]+)">(.*?)<\/form>/gs)];
    const [, action, form] = forms.find(([whole]) => whole.includes(`>${label}</button>`));
    const fields = [...form.matchAll(/name="(\w+)" value="([^"]*)"/g)].map(([, name, value]) => [
      name,
      value,
    ]);
    const body = new URLSearchParams(fields);
    const reply = await fetch(origin + action, {
      method: 'POST',
      headers: { origin },
      body,
      redirect: 'manual',
    });
    return { status: reply.status, page: await reply.text() };
  };
}

/** The arguments of the newest command with this purpose that a message has suggested. */
async function suggested(world, purpose) {
  const { messages } = (await world.get('/v1/messages')).body;
  return messages
    .flatMap(({ commands }) => commands)
    .find((each) => each.purpose === purpose)
    .words.slice(1);
}

const shown = async (world, id) => (await world.get(`/v1/runs/${id}`)).body;
const cancel = (world, { id, revision }) => world.post(`/v1/runs/${id}/cancel`, { ifRevision: revision });
const isPaused = async (world) => (await world.get('/v1/pause')).body.paused;
const heldFor = async (world) => (await world.get('/v1/holds')).body.holds.map(({ reason }) => reason);

async function askingToRollBack() {
  const world = await guarded({ cart: BAD, rule: { onRegression: 'approve' } });
  world.upgrade();
  await world.runFor(HOUR);
  const [{ id }] = await world.runsOf('rollback');
  return { world, id };
}

describe('a cancel', () => {
  test('from a page that still asks does not stop the rollback that someone has approved', async () => {
    const { world, id } = await askingToRollBack();
    const [mine, theirs] = [await open(world, `/runs/${id}`), await open(world, `/runs/${id}`)];
    await theirs('Approve');
    await world.runFor(10 * MINUTE);
    const { status, page } = await mine('Cancel the run');
    expect(status).toBe(409);
    expect(page).toMatch(new RegExp(`approved by local.*href="/runs/${id}"`, 's'));
    expect({ status: (await world.finish(id)).status, versions: world.versions() }).toEqual({
      status: 'succeeded',
      versions: [OLD_VERSION],
    });
  });

  test("from the question's message is refused too, and offers the command that stops the run as it is", async () => {
    const { world, id } = await askingToRollBack();
    const steward = await commandFor(world);
    const decline = await suggested(world, 'decline');
    await world.post(`/v1/runs/${id}/approve`);
    await world.runFor(MINUTE);
    const refusal = await steward(decline);
    const unsure = await steward(['cancel', id], { typed: 'n\n' });
    expect({ codes: [refusal.code, unsure.code], ending: (await world.run(id)).phase.ending }).toEqual({
      codes: [1, 1],
      ending: undefined,
    });
    expect(unsure.stderr).toContain('was approved by local');

    const [, again] = /^ +To .*: steward (.*)$/m.exec(refusal.stderr);
    expect((await steward(again.split(' '))).code).toBe(0);
    expect((await world.finish(id)).status).toBe('cancelled');
  });

  test('that names no revision stops an approved run, from a script', async () => {
    const { world, id } = await askingToRollBack();
    await world.post(`/v1/runs/${id}/approve`);
    expect((await (await commandFor(world))(['cancel', id])).code).toBe(0);
    expect((await world.finish(id)).status).toBe('cancelled');
  });

  test('stays good through polls, steps and a first question, and can be sent twice', async () => {
    const world = await simulate();
    const id = await world.start({ action: 'rotate', cluster: PROD, kind: 'ip' });
    const seen = await shown(world, id);
    await world.runWhile(async () => (await world.run(id)).status !== 'needs-approval', 2 * DAY, 10 * MINUTE);
    expect((await world.run(id)).phase.step).toBe('passGate');
    expect({ first: (await cancel(world, seen)).status, second: (await cancel(world, seen)).status }).toEqual(
      { first: 200, second: 200 },
    );
    expect((await world.finish(id)).status).toBe('cancelled');
  });

  test('still declines while only one of two has approved', async () => {
    const world = await simulate({
      policy: {
        access: [{ who: ['*@acme.test'], run: ['*'], approve: ['*'] }],
        approvals: [{ actions: ['sleep'], approvers: 2 }],
      },
      parts: () => ({ callers: async ({ who = 'ada@acme.test' }) => who }),
    });
    const id = await world.start({ action: 'sleep', pool: 'apps' });
    await world.runFor(0);
    const seen = await shown(world, id);
    const first = await world.post(`/v1/runs/${id}/approve`, {}, { who: 'bob@acme.test' });
    expect(first.body.approvedBy).toHaveLength(1);
    expect((await cancel(world, seen)).status).toBe(200);
  });

  test('does not decline a question that its sender has not seen', async () => {
    const world = await simulate({ policy: { approvals: [{ actions: ['sleep'] }] } });
    const id = await world.start({ action: 'sleep', pool: 'apps' });
    await world.runFor(0);
    const seen = await shown(world, id);
    setSize(world.sandbox.world, world.sandbox.cluster(DEV), world.pool(), 3);
    await world.runFor(20 * MINUTE);
    expect((await shown(world, id)).approval.id).not.toBe(seen.approval.id);
    expect((await cancel(world, seen)).status).toBe(409);
  });

  test('of a paused rollback does not stop it once someone has resumed', async () => {
    const world = await guarded({ cart: BAD });
    await world.post('/v1/pause');
    world.upgrade();
    await world.runFor(HOUR);
    const seen = await shown(world, (await world.runsOf('rollback'))[0].id);
    await world.post('/v1/resume');
    await world.runFor(MINUTE);
    expect((await cancel(world, seen)).status).toBe(409);
    expect((await world.finish(seen.id)).status).toBe('succeeded');
  });
});

describe('a resume', () => {
  test.each([
    ['a newer pause', ['resume', 'pause']],
    ['a pause that has been asked for again', ['pause']],
    ['a release of the fleet', ['release']],
  ])('does not end %s, and says why that is wanted', async (_, calls) => {
    const world = await simulate();
    await world.post('/v1/pause', { reason: 'first' });
    const click = await open(world, '/');
    const command = await suggested(world, 'end it');
    for (const call of calls)
      await world.post(`/v1/${call}`, call === 'resume' ? {} : { reason: 'database down' });
    const saysWhy = expect.stringContaining('database down');
    expect(await click('Resume')).toEqual({ status: 409, page: saysWhy });
    expect(await (await commandFor(world))(command)).toMatchObject({ code: 1, stderr: saysWhy });
    expect(await isPaused(world)).toBe(true);

    const fresh = await open(world, '/');
    expect({ first: (await fresh('Resume')).status, second: (await fresh('Resume')).status }).toEqual({
      first: 303,
      second: 303,
    });
    expect(await isPaused(world)).toBe(false);
  });

  test('stays good when the same pause is sent twice', async () => {
    const world = await simulate();
    await world.post('/v1/pause', { reason: 'first' });
    const command = await suggested(world, 'end it');
    await world.post('/v1/pause', { reason: 'first' });
    await (
      await commandFor(world)
    )(command);
    expect(await isPaused(world)).toBe(false);
  });

  test('on a terminal shows the pause and asks, also one that was stored without a revision', async () => {
    const world = await simulate();
    const body = JSON.stringify({ at: world.now, by: 'ada@acme.test', reason: 'database down' });
    await world.context.store.commit([{ collection: 'pauses', id: 'fleet', document: { format: 1, body } }]);
    const steward = await commandFor(world);
    expect(await steward(['resume'], { typed: 'n\n' })).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('database down'),
    });
    expect(await isPaused(world)).toBe(true);
    await steward(['resume'], { typed: 'y\n' });
    expect(await isPaused(world)).toBe(false);
  });
});

describe('a release', () => {
  test('does not lift a newer hold', async () => {
    const world = await simulate();
    await world.ask({ action: 'hold', reason: 'first' });
    const click = await open(world, `/clusters/${DEV}`);
    const [{ revision }] = (await world.get('/v1/holds')).body.holds;
    await world.ask({ action: 'hold', reason: 'bad version' });
    const saysWhy = expect.stringContaining('bad version');
    const steward = await commandFor(world);
    expect(await click('Release hold')).toEqual({ status: 409, page: saysWhy });
    expect(await steward(['release', DEV, '--if-revision', revision])).toMatchObject({
      code: 1,
      stderr: saysWhy,
    });
    expect(await steward(['release', DEV], { typed: 'n\n', clock: true })).toMatchObject({
      code: 1,
      stdout: saysWhy,
    });
    expect(await heldFor(world)).toEqual(['bad version']);

    await (
      await open(world, `/clusters/${DEV}`)
    )('Release hold');
    await world.runFor(10 * MINUTE);
    expect(await heldFor(world)).toEqual([]);
  });

  test('of a hold on a bad version needs --yes in a script', async () => {
    const world = await guarded({ cart: BAD, rule: { hold: { groups: ['prod'] } } });
    world.upgrade();
    await world.runFor(HOUR);
    const steward = await commandFor(world);
    const [{ cluster, revision }] = (await world.get('/v1/holds')).body.holds;
    const release = async (...flags) => {
      const { code } = await steward(['release', cluster, '--if-revision', revision, ...flags], {
        clock: true,
      });
      const { holds } = (await world.get('/v1/holds')).body;
      return { code, isHeld: holds.some((hold) => hold.cluster === cluster) };
    };
    expect(await release()).toEqual({ code: 2, isHeld: true });
    await world.post('/v1/pause', { reason: 'No gate holds a release back.' });
    expect(await release('--yes')).toEqual({ code: 0, isHeld: false });
  });

  test('that was accepted does not lift a hold that is placed while it waits', async () => {
    const world = await simulate({ policy: { approvals: [{ actions: ['release'] }] } });
    await world.ask({ action: 'hold', reason: 'first' });
    const [{ revision }] = (await world.get('/v1/holds')).body.holds;
    const id = await world.start({ action: 'release', ifRevision: revision });
    await world.runFor(0);
    await world.ask({ action: 'hold', reason: 'second' });
    expect({ status: (await world.finish(id)).status, holds: await heldFor(world) }).toEqual({
      status: 'refused',
      holds: ['second'],
    });
  });
});

test('a wake-up from an old page does not cut a longer one short', async () => {
  const world = await simulate();
  await world.ask({ action: 'sleep', pool: 'apps' });
  const click = await open(world, `/clusters/${DEV}`);
  const theirs = await world.ask({ action: 'wake', pool: 'apps', for: '9h' });
  expect(await click('Wake for 2 hours')).toEqual({ status: 409, page: expect.stringContaining(theirs.id) });

  await world.ask({ action: 'sleep', pool: 'apps' });
  await (
    await open(world, `/clusters/${DEV}`)
  )('Wake for 2 hours');
  await world.runFor(20 * MINUTE);
  expect(world.sizes()).toEqual([2, 2, 2]);
});

test('the command that takes up a rotation does so once, and starts no second one', async () => {
  const world = await simulate({ policy: { rotation: [{ id: 'open', group: 'prod', gate: 'none' }] } });
  const id = await world.start({ action: 'rotate', cluster: PROD, kind: 'ip' });
  await world.runFor(20 * MINUTE);
  await world.post(`/v1/runs/${id}/cancel`);
  const [{ words }] = (await world.finish(id)).commands;
  const request = { action: 'rotate', cluster: PROD, kind: 'ip', ifRevision: words.at(-1) };
  expect((await world.ask(request, 2 * DAY)).status).toBe('succeeded');
  const { code, stderr } = await (await commandFor(world))([...words.slice(1), '--yes']);
  expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringContaining('have changed') });
  expect(world.sent(/startIPRotation/i)).toHaveLength(1);
});

test("a verdict's rollback command undoes that upgrade, and nothing after it", async () => {
  const world = await guarded({ cart: BAD, rule: { onRegression: 'notify' } });
  world.upgrade();
  await world.runFor(3 * HOUR);
  const request = {
    action: 'rollback',
    cluster: DEV,
    pool: 'apps',
    ifRevision: (await suggested(world, 'roll it back')).at(-1),
  };
  expect(world.versions()).toEqual([NEW_VERSION]);
  await world.ask(request);
  expect(world.versions()).toEqual([OLD_VERSION]);
  expect((await world.post('/v1/runs', request)).status).toBe(409);
});

// Which exclusion a hold becomes, and what it admits that it cannot keep away.
import { NEW_VERSION, OLD_VERSION } from '../../../sandbox/fleet.ts';
import { setTimer } from '../../../sandbox/world.ts';
import { DAY, HOUR } from '../../../shared/time/duration.ts';
import { at, PROD } from '../../support/world.ts';
import { BAD, guarded } from './scenes.ts';

const HOLD = { action: 'hold', cluster: PROD, for: '7d' };
const IN_A_WEEK = '2027-01-11T08:10:00Z';
const NARROW = 'NO_MINOR_OR_NODE_UPGRADES';

const time = (date) => ({ seconds: String(at(date) / 1000) });
const theirs = { startTime: time('2027-02-01'), endTime: time('2027-02-02') };
/** GKE allows no fourth exclusion with the scope `NO_UPGRADES`. */
const CROWDED = { window: { maintenanceExclusions: { a: theirs, b: theirs, c: theirs } } };

describe('near the end of support', () => {
  test.each([
    ['in a month', '2027-02-04', {}, { scope: NARROW, until: IN_A_WEEK, gaps: [] }],
    ['in two days', '2027-01-06', {}, { scope: 'NO_UPGRADES', until: IN_A_WEEK, gaps: ['end-of-support'] }],
    ['past', '2026-12-01T00:00:00Z', {}, { scope: 'NO_UPGRADES', gaps: ['end-of-support'] }],
    ['in two days, but extended', '2027-01-06', { channel: 'EXTENDED' }, { scope: NARROW, gaps: [] }],
    [
      'in two days, with no room for the wider scope',
      '2027-01-06',
      { maintenancePolicy: CROWDED },
      { scope: NARROW, until: '2027-01-06T00:00:00Z', gaps: ['end-of-support'] },
    ],
  ])('that is %s, GKE accepts the hold', async (_, standard, prod, result) => {
    const world = await guarded({ prod, wire: true });
    world.sandbox.world.endOfSupport = { 1.33: { standard, extended: '2027-11-01' } };
    expect((await world.ask(HOLD)).result).toMatchObject({ outcome: 'held', ...result });
    expect(world.sent('setMaintenancePolicy')).toHaveLength(1);
  });

  test('the sandbox refuses the narrower scope past it', async () => {
    const world = await guarded();
    world.sandbox.world.endOfSupport = { 1.33: { standard: '2027-01-06', extended: '2027-11-01' } };
    const late = { ...theirs, maintenanceExclusionOptions: { scope: NARROW } };
    const write = world.context.gke.setMaintenancePolicy(world.cluster, {
      window: { maintenanceExclusions: { late } },
    });
    await expect(write).rejects.toMatchObject({ kind: 'terminal' });
  });
});

describe('where GKE creates pools on the version of the control plane', () => {
  async function heldAfterRegression(prod, controlPlane) {
    const world = await guarded({ cart: BAD, rule: { hold: { groups: ['prod'] } }, prod });
    world.sandbox.cluster(PROD).version = controlPlane;
    world.upgrade();
    await world.settle();
    const [{ result }] = await world.runsOf('hold');
    return { world, result };
  }

  test.each([
    [{ autopilot: true }, OLD_VERSION],
    [{ autoProvisioning: true }, OLD_VERSION],
    [{}, NEW_VERSION],
  ])('with %j, a hold leaves the control plane on %s', async (prod, version) => {
    const { world, result } = await heldAfterRegression(prod, OLD_VERSION);
    world.sandbox.cluster(PROD).autoUpgradeTo = NEW_VERSION;
    setTimer(world.sandbox.world, 'chores', PROD, 0);
    world.tickEveryMs = HOUR;
    await world.runFor(DAY);
    expect({
      controlPlane: world.sandbox.cluster(PROD).version,
      nodes: world.versions('web', PROD),
      gaps: result.gaps,
    }).toEqual({ controlPlane: version, nodes: [OLD_VERSION], gaps: [] });
  });

  test.each([
    ['has the version already', {}, NEW_VERSION, 'NO_UPGRADES'],
    ['cannot be held', { maintenancePolicy: CROWDED }, OLD_VERSION, NARROW],
  ])('a person is told if the control plane %s', async (_, prod, version, scope) => {
    const { world, result } = await heldAfterRegression({ autopilot: true, ...prod }, version);
    expect(result).toMatchObject({ scope, gaps: ['new-nodes'] });
    const hold = (await world.runsOf('hold')).find(({ cluster }) => cluster === PROD);
    expect(await world.messages()).toContainEqual(
      expect.objectContaining({ run: hold.id, text: expect.stringContaining(`version, ${version}`) }),
    );
  });
});

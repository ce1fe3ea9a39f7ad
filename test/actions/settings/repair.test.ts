// Each kind of setting is put right, and nothing else is lost on the way.
import { components } from '../../../sandbox/gke/config.ts';
import { setMaintenancePolicy } from '../../../sandbox/gke/maintenance.ts';
import { beginOperation } from '../../../sandbox/gke/operations.ts';
import { DAY, HOUR, MINUTE, SECOND } from '../../../shared/time/duration.ts';
import { interrupt, killEverywhere } from '../../support/crashes.ts';
import { at, DEV } from '../../support/world.ts';
import { A_WHILE, fleet, outcomesOf, OWN_TOPIC, ruleOf, ZONES } from './support.ts';

const THEIRS = {
  startTime: { seconds: at('2027-03-01') / SECOND },
  endTime: { seconds: at('2027-03-02') / SECOND },
};
const TWO_ZONES = ZONES.slice(0, 2);
const DRIFTED = {
  labels: { env: 'dev', owner: 'ann', 'goog-fleet': 'a' },
  topic: null,
  maintenancePolicy: {
    window: { dailyMaintenanceWindow: { startTime: '20:00' }, maintenanceExclusions: { theirs: THEIRS } },
  },
  config: {
    legacyAbac: { enabled: true },
    addonsConfig: { horizontalPodAutoscaling: { disabled: true }, rayOperatorConfig: { enabled: true } },
    loggingConfig: { componentConfig: {} },
    monitoringConfig: {
      componentConfig: components('SYSTEM_COMPONENTS', 'DCGM', 'HPA'),
      managedPrometheusConfig: { enabled: true },
    },
  },
  pools: [{ name: 'apps', nodes: 1, zones: TWO_ZONES, description: { management: { autoUpgrade: true } } }],
};
const EVERYTHING = ruleOf(
  {
    labels: { team: 'shop', tier: 1 },
    addons: { HorizontalPodAutoscaling: 'yes', BackupRestore: true },
    logging: ['workload', 'api_server', 'scheduler'],
    monitoring: { pod: true, dcgm: false },
    legacyAbac: false,
    releaseChannel: 'stable',
    maintenanceWindow: 'Mon-Fri 06:00-12:00 UTC',
    notificationTopic: 'Steward',
    nodeZones: ZONES,
  },
  { pools: { autoRepair: true } },
);
const FLIPPED = {
  addonsAreMerged: false,
  monitoringIsMerged: false,
  settingsRestartControlPlane: false,
  settingsShowEarly: true,
  channelNeedsManagement: true,
  keepsGoogleLabels: true,
};

test.each([
  ['through the real client', { wire: true }],
  ['if GKE does the opposite wherever it is not documented', { switches: FLIPPED }],
])('every setting is repaired, and what no rule states is kept, %s', async (_, options) => {
  const world = await fleet(EVERYTHING, { cluster: DRIFTED, ...options });
  await world.runFor(50 * MINUTE);

  expect(world.dev).toMatchObject({
    labels: { ...DRIFTED.labels, team: 'shop', tier: '1' },
    channel: 'STABLE',
    topic: OWN_TOPIC,
    maintenancePolicy: { window: { recurringWindow: { recurrence: 'FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR' } } },
  });
  const { dailyMaintenanceWindow, maintenanceExclusions } = world.dev.maintenancePolicy.window;
  expect(dailyMaintenanceWindow).toBeFalsy();
  expect(Number(maintenanceExclusions.theirs.endTime.seconds)).toBe(THEIRS.endTime.seconds);
  expect(world.config()).toMatchObject({
    addonsConfig: {
      horizontalPodAutoscaling: { disabled: false },
      gkeBackupAgentConfig: { enabled: true },
      rayOperatorConfig: { enabled: true },
    },
    loggingConfig: {
      componentConfig: components('SYSTEM_COMPONENTS', 'WORKLOADS', 'APISERVER', 'SCHEDULER'),
    },
    monitoringConfig: {
      componentConfig: components('SYSTEM_COMPONENTS', 'HPA', 'POD'),
      managedPrometheusConfig: { enabled: true },
    },
  });
  expect(world.config().legacyAbac).toEqual({});
  expect(world.management()).toEqual({ autoRepair: true, autoUpgrade: true });
  expect(world.sizes()).toEqual([1, 1, 1]);

  const runs = await world.runsOf('repair');
  expect(runs.map(({ status, plan }) => [status, plan.disruptive]).sort()).toEqual([
    ['succeeded', false],
    ['succeeded', true],
  ]);
  expect(runs.flatMap((run) => Object.values(outcomesOf(run)))).toEqual(Array(15).fill('repaired'));
  expect({ drift: await world.drift(), writes: world.writes.length }).toEqual({ drift: [], writes: 12 });
});

test('wherever a worker is killed, each setting is written once and counted once', async () => {
  const rule = ruleOf({ labels: { team: 'shop' }, logging: ['scheduler'] }, { pools: { autoRepair: true } });
  const cluster = { pools: [{ name: 'apps', nodes: 0, description: { management: { autoUpgrade: true } } }] };
  const effects = await killEverywhere(
    () => fleet(rule, { cluster }),
    async (world) => {
      await world.runFor(A_WHILE);
      const { repairs } = JSON.parse((await world.context.store.get('drift', `${DEV}/`)).body);
      expect({
        drift: await world.drift(),
        operations: Object.keys(world.sandbox.world.operations).length,
        outcomes: (await world.runsOf('repair')).flatMap((run) => Object.values(outcomesOf(run))),
        counts: Object.values(repairs).map(({ times }) => times),
        told: (await world.told()).length,
      }).toEqual({
        drift: [],
        operations: 3,
        outcomes: ['repaired', 'repaired', 'repaired'],
        counts: [1, 1, 1],
        told: 1,
      });
    },
  );
  expect(effects).toBeGreaterThan(20);
});

test("a stalled worker's write counts as a repair, though later attempts were refused", async () => {
  const world = await fleet(ruleOf({ labels: { team: 'shop' } }));
  const { sandbox } = world;
  const crashes = interrupt(world, (_, what) => what === 'before setLabels' && crashes.stopped.length === 0);
  await world.runWhile(() => crashes.stopped.length === 0, HOUR, SECOND);
  // The run takes this operation for its own, until it has ended without the label.
  beginOperation(sandbox.world, world.dev, undefined, 'UPDATE_CLUSTER', { kind: 'other' }, MINUTE);
  const message = 'Cluster is running incompatible operation operation-1.';
  sandbox.faults.push({ call: /setLabels/, code: 9, message, times: Infinity });
  await world.runFor(10 * MINUTE);
  sandbox.faults.length = 0;
  await crashes.resume();
  await sandbox.advanceTo(world.now + MINUTE);
  await world.runFor(A_WHILE);
  expect((await world.runsOf('repair')).map(outcomesOf)).toEqual([{ 'labels.team': 'repaired' }]);
});

test('a run whose write was lost does not count what another repairs while it waits', async () => {
  const rule = ruleOf({ legacyAbac: false });
  const world = await fleet(rule, { cluster: { config: { legacyAbac: { enabled: true } } } });
  const crashes = interrupt(world, (_, what) => /^before set/.test(what) && crashes.stopped.length === 0);
  await world.runWhile(() => crashes.stopped.length === 0, HOUR, SECOND);
  // An exclusion holds back the rule's run, but not a request.
  const noUpgrades = {
    startTime: { seconds: 0 },
    endTime: { seconds: Math.floor((world.now + HOUR) / SECOND) },
  };
  world.dev.maintenancePolicy.window = { maintenanceExclusions: { noUpgrades } };
  await world.runFor(A_WHILE);
  await world.ask({ action: 'repair' });
  await world.runFor(HOUR);
  const outcomes = (await world.runsOf('repair')).map((run) => outcomesOf(run).legacyAbac);
  const { repairs } = JSON.parse((await world.context.store.get('drift', `${DEV}/`)).body);
  expect({ outcomes: outcomes.toSorted(), counted: repairs.legacyAbac.times }).toEqual({
    outcomes: ['left', 'repaired'],
    counted: 0,
  });
});

const addLabel = ({ dev }) => (dev.labels.late = 'yes');
const addExclusion = ({ sandbox, dev }) => {
  const { name } = setMaintenancePolicy(sandbox.world, dev, {
    window: { maintenanceExclusions: { late: THEIRS } },
  });
  dev.busyWith = dev.busyWith.filter((each) => each !== name);
};
const addComponent = ({ dev }) =>
  (dev.config = { loggingConfig: { componentConfig: components('SYSTEM_COMPONENTS', 'KCP_HPA') } });

test.each([
  ['label', { labels: { team: 'shop' } }, addLabel, 'late'],
  ['exclusion', { maintenanceWindow: 'daily 02:00-08:00 UTC' }, addExclusion, 'late'],
  ['component', { logging: ['scheduler'] }, addComponent, 'KCP_HPA'],
])("somebody's %s that arrives between the read and the write is kept", async (_, wanted, change, trace) => {
  const world = await fleet(ruleOf(wanted));
  world.sandbox.onCall = (call) => {
    if (!/^(set|update)/.test(call)) return;
    world.sandbox.onCall = undefined;
    change(world);
  };
  await world.runFor(A_WHILE);
  const { labels, maintenancePolicy, config } = world.dev;
  expect(JSON.stringify([labels, maintenancePolicy, config])).toContain(`"${trace}"`);
  expect(await world.drift()).toEqual([]);
  expect(await world.runsOf('repair')).toMatchObject([{ status: 'succeeded' }]);
});

test.each([
  [
    'network policy',
    { networkPolicy: true },
    {},
    ['--update-addons=NetworkPolicy=ENABLED', '--enable-network-policy'],
  ],
  ['a zone to leave', { nodeZones: TWO_ZONES }, {}, [`--node-locations=${TWO_ZONES}`]],
  [
    'a move between zones',
    { nodeZones: ZONES.slice(1) },
    { pools: [{ name: 'apps', nodes: 1, zones: TWO_ZONES }] },
    [`--node-locations=${ZONES}`, `--node-locations=${ZONES.slice(1)}`],
  ],
  [
    'a new zone where a pool has its own',
    { nodeZones: ZONES },
    {
      pools: [
        { name: 'apps', nodes: 1, zones: TWO_ZONES },
        { name: 'gpu', nodes: 1, zones: ['europe-west1-b'] },
      ],
    },
    [`--node-locations=${ZONES}`],
  ],
  ['a label that selects a group', { labels: { env: 'prod' } }, {}, ['--update-labels=env=prod']],
  [
    'metrics without Prometheus',
    { monitoring: ['pod'] },
    { config: { monitoringConfig: {} } },
    ['--monitoring=SYSTEM,POD'],
  ],
])('%s is only reported, with the command, even on request', async (_, wanted, cluster, flags) => {
  const world = await fleet(ruleOf(wanted), { cluster });
  await world.runFor(A_WHILE);
  const [{ handling, commands }] = await world.drift();
  expect({ handling, flags: commands.map(({ words }) => words.at(-1)) }).toEqual({
    handling: 'manual',
    flags,
  });
  expect(await world.told()).toEqual([expect.stringContaining(commands[0].line)]);
  expect(await world.ask({ action: 'repair' })).toMatchObject({
    status: 'refused',
    result: { settings: [{ outcome: 'left' }] },
  });
  expect(world.writes).toEqual([]);
});

test('a setting that GKE refuses holds up no other, and is tried again less and less often', async () => {
  const rule = ruleOf({ logging: { workloads: false } }, { pools: { names: ['apps'], autoUpgrade: false } });
  const world = await fleet(rule, { switches: { channelNeedsManagement: true } });
  await world.runFor(A_WHILE);
  const [run] = await world.runsOf('repair');
  expect({ status: run.status, outcomes: outcomesOf(run) }).toEqual({
    status: 'failed',
    outcomes: { 'pools.apps.autoUpgrade': 'failed', 'logging.WORKLOADS': 'repaired' },
  });
  expect(await world.handling()).toEqual({ 'pools.apps.autoUpgrade': 'failed' });

  const attemptsAfterADay = async () => {
    await world.sandbox.advanceTo(world.now + DAY);
    await world.runFor(A_WHILE);
    return world.sent('setNodePoolManagement').length;
  };
  expect([await attemptsAfterADay(), await attemptsAfterADay()]).toEqual([2, 2]);
  world.sandbox.world.switches.channelNeedsManagement = false;
  expect(await attemptsAfterADay()).toBe(3);
  expect(world.management()).toEqual({ autoRepair: true, autoUpgrade: false });
});

test("a channel that lacks the control plane's minor fails the repair", async () => {
  const world = await fleet(ruleOf({ releaseChannel: 'rapid' }, { onDrift: 'report' }));
  world.sandbox.world.channelMinors = { RAPID: ['1.35'] };
  expect(outcomesOf(await world.ask({ action: 'repair' }))).toEqual({ releaseChannel: 'failed' });
  expect(world.dev.channel).toBe('REGULAR');
});

test('a request repairs what it names, and a dry run says what each repair costs', async () => {
  const wanted = { labels: { team: 'shop' }, addons: ['NodeLocalDNS'], logging: ['scheduler'] };
  const world = await fleet(ruleOf(wanted, { onDrift: 'report' }));
  const { result, plan } = await world.ask({ action: 'repair', dryRun: true });
  expect(plan.disruptive).toBe(true);
  expect(result.settings).toMatchObject([
    { setting: 'labels.team', cost: 'none' },
    { setting: 'logging.SCHEDULER', cost: 'control-plane' },
    { setting: 'addons.dnsCache', cost: 'nodes' },
  ]);
  expect(await world.ask({ action: 'repair', only: ['lables'] })).toMatchObject({ status: 'refused' });
  expect(world.writes).toEqual([]);

  const namesOfNodes = () => world.nodes().map(({ metadata }) => metadata.name);
  const before = namesOfNodes();
  expect(outcomesOf(await world.ask({ action: 'repair', only: ['Addons'] }))).toEqual({
    'addons.dnsCache': 'repaired',
  });
  await world.runFor(2 * HOUR);
  expect(namesOfNodes().filter((name) => before.includes(name))).toEqual([]);
  expect(Object.keys(await world.handling())).toEqual(['labels.team', 'logging.SCHEDULER']);
});

import { readFileSync } from 'node:fs';
import { describeChange } from '../../cli/fleet/audit-change.ts';
import { toCsv } from '../../cli/fleet/report-csv.ts';
import { toMarkdown } from '../../cli/fleet/report-markdown.ts';
import { starterPolicy } from '../../cli/fleet/starter.ts';
import { features } from '../../functions/actions/index.ts';
import { sendWeeklyReports } from '../../functions/triggers/weekly-report.ts';
import { NEW_VERSION } from '../../sandbox/fleet.ts';
import { deletePool } from '../../sandbox/gke/pools.ts';
import { MOST_LISTED } from '../../shared/engine/report-section.ts';
import { parsePolicy } from '../../shared/policy/parse.ts';
import { DAY, HOUR, MINUTE } from '../../shared/time/duration.ts';
import { iso } from '../../shared/time/instant.ts';
import { withChannels } from '../support/channels.ts';
import { interrupt } from '../support/crashes.ts';
import { at, DEV, devCluster, policyText, PROD, prodCluster, simulate } from '../support/world.ts';
import { autoUpgrade, NAP, notRun, PRICES, reportOf, savingsOf, START } from './support.ts';

const BOTH_NAP = [NAP, { ...NAP, id: 'prod-nap', group: 'prod', pools: ['web'] }];

async function upgraded({ failsOn, onRegression = 'rollback', beforehand } = {}) {
  const world = await simulate({
    clusters: [prodCluster({ workloads: [{ name: 'shop/checkout', replicas: 3, failsOn }] })],
    policy: { upgrades: [{ id: 'guard', group: 'prod', onRegression }] },
  });
  world.sandbox.world.endOfSupport = { 1.33: { standard: '2027-08-03', extended: '2028-06-03' } };
  beforehand?.(world);
  await world.runFor(20 * MINUTE);
  autoUpgrade(world);
  await world.runFor(2 * HOUR);
  return world;
}

describe('upgrades', () => {
  test('a healthy one is listed in its own period only', async () => {
    const world = await upgraded();
    const [guard] = await world.runsOf('guard');
    expect(await reportOf(world)).toMatchObject({
      upgrades: [{ cluster: PROD, pool: 'web', to: NEW_VERSION, verdict: 'healthy', run: guard.id }],
      regressions: [],
      versions: [{ minor: '1.33', clusters: [PROD], endOfSupport: '2027-08-03T00:00:00Z', daysLeft: 210 }],
    });
    expect((await reportOf(world, 'since=1m')).upgrades).toEqual([]);
  });

  test('a regression is listed once, with the time until its rollback had helped, also under kills', async () => {
    const beforehand = (world) => interrupt(world, (effect) => effect % 7 === 0);
    const world = await upgraded({ failsOn: NEW_VERSION, beforehand });
    const [[guard], [rollback]] = [await world.runsOf('guard'), await world.runsOf('rollback')];
    const { upgrades, regressions } = await reportOf(world);
    const foundAt = guard.phase.progress.state.regression.at;
    expect(upgrades).toMatchObject([{ verdict: 'regression', at: iso(foundAt) }]);
    expect(regressions).toMatchObject([{ outcome: 'rolled-back' }]);
    const recoveredAt = at(regressions[0].recoveredAt);
    expect(recoveredAt).toBeGreaterThan(rollback.createdAt);
    expect(recoveredAt).toBeLessThanOrEqual(rollback.updatedAt);
    expect(regressions[0].secondsToRecovery).toBe((recoveredAt - foundAt) / 1000);
  });

  test('one that nobody rolls back has no time to recovery, nor once its pool is deleted', async () => {
    const world = await upgraded({ failsOn: NEW_VERSION, onRegression: 'notify' });
    const outcomes = async () =>
      (await reportOf(world)).regressions.map((each) => [each.outcome, each.recoveredAt]);
    expect(await outcomes()).toEqual([['not-seen-to-recover', undefined]]);
    deletePool(world.sandbox.world, world.sandbox.cluster(PROD), world.pool('web', PROD));
    await world.runFor(20 * MINUTE);
    expect(await outcomes()).toEqual([['pool-deleted', undefined]]);
  });
});

test('each namespace that steward removes counts once, also under kills', async () => {
  const namespaces = ['pr-1', 'pr-2', 'pr-3', 'shop'].map((name) => ({ name, ageMs: 9 * DAY }));
  const cleanup = [{ id: 'previews', group: 'dev', namespaces: ['pr-*'], ttl: '3d', warnFor: '10m' }];
  const world = await simulate({ clusters: [devCluster({ namespaces })], policy: { cleanup } });
  interrupt(world, (effect) => effect % 7 === 0);
  await world.runFor(HOUR);
  expect((await reportOf(world)).namespacesRemoved).toEqual({
    total: 3,
    clusters: [{ cluster: DEV, namespaces: 3 }],
  });
});

test('a cluster in two groups counts once in the total, and a caller sees only their groups', async () => {
  const groups = {
    dev: { labels: { env: 'dev' } },
    prod: { labels: { env: 'prod' } },
    all: { names: ['*'] },
  };
  const access = [{ who: ['boss@acme.test'] }, { who: ['dev@acme.test'], groups: ['dev'] }];
  const parts = () => ({ callers: async ({ who }) => who });
  const world = await simulate({ policy: { groups, access, resize: BOTH_NAP }, parts });
  await world.runFor(HOUR);
  const dev = notRun(world);
  const whole = (await reportOf(world, '', { who: 'boss@acme.test' })).savings;
  expect(whole.nodeHours).toBeCloseTo(1.5 * dev, 9);
  expect(whole.groups).toMatchObject([
    { group: 'all', nodeHours: whole.nodeHours },
    { group: 'dev' },
    { group: 'prod' },
  ]);

  const own = await reportOf(world, '', { who: 'dev@acme.test' });
  expect(own.savings).toMatchObject({
    nodeHours: dev,
    groups: [{ group: 'dev' }],
    clusters: [{ cluster: DEV }],
  });
  expect(JSON.stringify(own)).not.toContain('prod');
});

/** As Firestore bills them. */
function countReads({ context: { store } }) {
  const counter = { reads: 0 };
  const [get, scan] = [store.get.bind(store), store.scan.bind(store)];
  store.get = (...query) => (counter.reads++, get(...query));
  store.scan = async (...query) => {
    const found = await scan(...query);
    counter.reads += Math.max(1, found.length);
    return found;
  };
  return async (work) => {
    const before = counter.reads;
    await work();
    return counter.reads - before;
  };
}

test('the reads of a report, and of five idle minutes, do not grow with the runs', async () => {
  const world = await simulate({ clusters: [devCluster()] });
  const readsOf = countReads(world);
  const readsAfter = async (naps) => {
    for (let n = 0; n < naps; n++) {
      for (const action of ['sleep', 'wake']) await world.ask({ action, pool: 'apps' });
    }
    await world.runFor(10 * MINUTE);
    return {
      report: await readsOf(() => reportOf(world)),
      idle: await readsOf(() => world.runFor(5 * MINUTE)),
    };
  };
  const few = await readsAfter(1);
  expect(await readsAfter(20)).toEqual(few);
  // Each ledger takes one read for each of the two months.
  expect(few.report).toBeLessThan(16);
  expect((await savingsOf(world)).nodeHours).toBe(notRun(world));
});

describe('a ledger of many pages', () => {
  const machine = { type: 'e2-standard-4', isSpot: false, zone: 'europe-west1-b' };
  const entry = { at: START - 2 * HOUR, cluster: DEV, groups: ['dev'] };
  const recordOf = (collection, n, entries, format = 1) => ({
    collection,
    id: `2027-01/${DEV}/pool-${String(n).padStart(4, '0')}`,
    document: { format, body: JSON.stringify(entries) },
  });

  test('is summed whole, past a damaged record at the end of a page, and never read at once', async () => {
    const world = await simulate();
    const { store } = world.context;
    const hour = [{ ...entry, until: START - HOUR, nodes: 1, machine }];
    await store.commit(
      Array.from({ length: 1200 }, (_, n) => recordOf('savings', n, hour, n === 499 ? 2 : 1)),
    );
    const scan = store.scan.bind(store);
    let mostAtOnce = 0;
    store.scan = async (...query) => {
      const found = await scan(...query);
      mostAtOnce = Math.max(mostAtOnce, found.length);
      return found;
    };
    const { savings, gaps } = (await world.get('/v1/report')).body;
    expect({ nodeHours: savings.nodeHours, gaps: gaps.length, mostAtOnce }).toEqual({
      nodeHours: 1199,
      gaps: 1,
      mostAtOnce: 500,
    });
  });

  test('with too many upgrades to list is a gap, and the rest is shown', async () => {
    const world = await simulate();
    const verdicts = Array(MOST_LISTED + 1).fill({ ...entry, verdict: 'healthy' });
    await world.context.store.commit([recordOf('verdicts', 0, verdicts)]);
    const { upgrades, savings, gaps } = (await world.get('/v1/report')).body;
    expect({ upgrades, nodeHours: savings.nodeHours, gaps: gaps.length }).toEqual({ nodeHours: 0, gaps: 1 });
  });
});

test("the starter policy's prices value each family at its own rates, and no other family at all", async () => {
  const types = ['e2-standard-8', 'n2-standard-8', 'custom-8-32768', 'a2-highgpu-1g'];
  const world = await simulate();
  world.policy = starterPolicy(['acme-dev'], (await world.context.gke.clusters('acme-dev')).clusters, 'UTC');
  const hundredHours = { at: START - 100 * HOUR, until: START, nodes: 1, groups: ['dev'] };
  const entries = types.map((type) => ({
    ...hundredHours,
    cluster: `${DEV}-${type}`,
    machine: { type, isSpot: false, zone: 'europe-west1-b' },
  }));
  const document = { format: 1, body: JSON.stringify(entries) };
  await world.context.store.commit([{ collection: 'savings', id: `2027-01/${DEV}/apps`, document }]);
  const { clusters } = await savingsOf(world);
  const moneyOf = (type) => clusters.find(({ cluster }) => cluster.endsWith(type)).money;
  expect(types.map(moneyOf)).toEqual([26.72, 38.72, 38.72, undefined]);
});

test('a period can be written in several ways, and a bad one is refused', async () => {
  const world = await simulate();
  const sinceOf = async (text) => {
    const { status, body } = await world.get(`/v1/report?since=${encodeURIComponent(text)}`);
    return body.since ?? status;
  };
  for (const text of ['3D', ' 3 days ago', '72h', '2027/1/1 8:00', '2027-01-01T09:00+01:00'])
    expect([text, await sinceOf(text)]).toEqual([text, '2027-01-01T08:00:00Z']);
  for (const text of ['30', 'soon', '0d', '2027-02-01', '500d', '1/1/2027'])
    expect([text, await sinceOf(text)]).toEqual([text, 400]);
  expect((await world.get('/report?since=soon')).status).toBe(400);
});

test('a damaged record and a project that cannot be listed are named, and the rest is shown', async () => {
  const world = await simulate({ policy: { resize: [NAP] } });
  await world.runFor(HOUR);
  const document = { format: 2, body: '[]' };
  await world.context.store.commit([{ collection: 'savings', id: `2027-01/${PROD}/web`, document }]);
  world.sandbox.faults.push({ call: /listClusters/, code: 14 });
  const { savings, gaps } = (await world.get('/v1/report')).body;
  expect([savings.nodeHours, gaps.length]).toEqual([notRun(world), 2]);
});

test('stored ledgers and meters keep their meaning', async () => {
  const { now, records } = JSON.parse(
    readFileSync(new URL('../formats/2/ledgers.json', import.meta.url), 'utf8'),
  );
  const { world } = await withChannels([{ id: 'team', type: 'webhook', weeklyReport: true }], {
    now,
    policy: { prices: PRICES },
  });
  await world.context.store.commit(records);
  expect(await reportOf(world)).toMatchObject({
    savings: { nodeHours: 4.066666666666666, money: 0.65 },
    wouldHaveSaved: { nodeHours: 2.25 },
    regressions: [{ cluster: PROD, outcome: 'rolled-back', secondsToRecovery: 720 }],
    namespacesRemoved: { total: 1 },
  });
  await sendWeeklyReports(world.context, await world.context.policy());
  expect(await world.context.store.scan('outbox', { prefix: '' })).toEqual([]);
});

test("in CSV and Markdown, users' text stays text", () => {
  const names = ['=cmd|"/c calc"!A1', '-2+3', '@all', '[a](http://b.test) <b>\n# c'];
  const columns = [{ heading: 'Name' }, { heading: 'Hours', decimals: 1 }];
  const table = { title: 'Things', columns, rows: names.map((name) => [name, -1.5]) };
  const other = {
    title: 'Others',
    columns: [{ heading: 'Name' }, { heading: 'More' }],
    rows: [['a,b', 'c']],
  };
  expect(toCsv([table, other]).split('\n')).toEqual([
    'Table,Name,More,Hours',
    'Things,"\'=cmd|""/c calc""!A1",,-1.5',
    "Things,'-2+3,,-1.5",
    "Things,'@all,,-1.5",
    'Things,[a](http://b.test) <b> # c,,-1.5',
    'Others,"a,b",c,',
  ]);
  const part = { title: 'Part', summary: ['1. one'], notes: ['- www.b.test'], charts: [], tables: [table] };
  const lines = toMarkdown('', [part], [], {}).split('\n');
  expect(lines).toEqual(
    expect.arrayContaining([
      '1\\. one',
      '\\- www\\.b.test',
      '| =cmd\\|"/c calc"\\!A1 | -1.5 |',
      '| \\@all | -1.5 |',
      '| \\[a\\](http\\://b.test) \\<b\\> \\# c | -1.5 |',
    ]),
  );
});

describe('the weekly report', () => {
  const CHANNELS = [
    { id: 'all', type: 'webhook', weeklyReport: true, severity: 'critical' },
    { id: 'dev', type: 'webhook', weeklyReport: true, groups: ['dev'] },
    { id: 'other', type: 'webhook' },
  ];
  const reportsTo = (inbox, id) =>
    inbox.messages(id).filter(({ commands }) => JSON.stringify(commands ?? '').includes('2027-01-11'));

  async function onNextMonday() {
    const { world, inbox } = await withChannels(CHANNELS, { policy: { resize: BOTH_NAP } });
    await world.runFor(HOUR);
    await world.sandbox.advanceTo(at('2027-01-11T07:50Z'));
    world.setPolicy({ notify: inbox.notify });
    await world.runFor(9 * MINUTE);
    expect(reportsTo(inbox, 'all')).toEqual([]);
    return { world, inbox };
  }

  test('reaches each channel that asks for it once, with its own groups', async () => {
    const { world, inbox } = await onNextMonday();
    await world.sandbox.advanceTo(at('2027-01-11T08:00Z'));
    const policy = await world.context.policy();
    await Promise.all([1, 2].map(() => sendWeeklyReports(world.context, policy)));
    await world.runFor(20 * MINUTE);
    const figures = (id) => reportsTo(inbox, id).map(({ text }) => /([\d.]+) node-hours/.exec(text)[1]);
    const dev = notRun(world);
    expect(CHANNELS.map(({ id }) => figures(id))).toEqual([[(1.5 * dev).toFixed(1)], [dev.toFixed(1)], []]);
    expect(reportsTo(inbox, 'dev')[0].text).toContain('other pools');
  });

  test('waits an hour for what cannot be read, and then goes without naming it', async () => {
    const { world, inbox } = await onNextMonday();
    world.sandbox.world.missingZones = ['us-east1-b'];
    await world.runFor(55 * MINUTE);
    expect(reportsTo(inbox, 'dev')).toEqual([]);
    await world.runFor(15 * MINUTE);
    expect(reportsTo(inbox, 'dev')).toMatchObject([{ text: expect.not.stringContaining('us-east1') }]);
  });
});

test.each([
  [{ prices: { vcpuHour: 1 } }, /gibHour/],
  [{ prices: { families: { 'n2-standard-8': PRICES } } }, /families/],
  [{ prices: { currency: '$' } }, /USD/],
  [{ prices: { machineTypes: { 'e2-small': -1 } } }, /e2-small/],
  [{ notify: [{ id: 'pager', type: 'pagerDuty', secret: 'pager', weeklyReport: true }] }, /weeklyReport/],
])('the policy refuses %j', (more, fault) => {
  expect(() => parsePolicy(policyText(more), features)).toThrow(fault);
});

test('rotations, replacements and repairs are counted by cluster, in their own period', async () => {
  const world = await simulate({
    clusters: [prodCluster({ workloads: [{ name: 'shop/checkout', replicas: 3 }] })],
    policy: {
      replacements: [{ id: 'spot', group: 'prod' }],
      settings: [{ id: 'baseline', group: 'prod', cluster: { labels: { team: 'shop', tier: 'one' } } }],
    },
  });
  await world.ask({ action: 'repair', cluster: PROD });
  await world.ask({ action: 'replace', cluster: PROD, pool: 'web', spot: true });
  const id = await world.start({ action: 'rotate', cluster: PROD, kind: 'ip' });
  await world.runWhile(async () => (await world.run(id)).status !== 'needs-approval');
  await world.post(`/v1/runs/${id}/approve`, { approval: (await world.run(id)).approval.id });
  await world.finish(id);
  const counted = (count) => ({ total: count, clusters: [{ cluster: PROD, count }] });
  expect(await reportOf(world)).toMatchObject({
    rotationsCompleted: counted(1),
    poolsReplaced: counted(1),
    settingsRepaired: counted(2),
  });
  await world.runFor(5 * MINUTE);
  expect((await reportOf(world, 'since=1m')).settingsRepaired.total).toBe(0);
});

test('an audit entry is shown as the fields that differ, in lines that fit a terminal', () => {
  const before = { stage: 'under way', kind: 'ip', ca: 'AB:'.repeat(32) };
  const after = { stage: 'completed', kind: 'ip', scopes: [], ca: 'CD:'.repeat(32) };
  expect(describeChange({ what: 'rotation', before, after })).toEqual([
    'rotation:',
    '  stage: under way -> completed',
    expect.stringMatching(/^ {2}ca: AB:.{1,40} -> CD:.{1,40}$/),
  ]);
  expect(describeChange({ what: 'namespace pr-1', before: { uid: 'u' }, after: null })).toEqual([
    'namespace pr-1: uid: u -> none',
  ]);
});

import { jest } from '@jest/globals';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { caveatsOf, unplacedCaveats } from '../../cli/fleet-file/caveats.ts';
import { parseFleet } from '../../cli/fleet-file/parse.ts';
import { readFleet } from '../../cli/fleet-file/read.ts';
import { fleetJsonSchema } from '../../cli/fleet-file/schema.ts';
import { defaultPolicy } from '../../cli/fleet-file/open.ts';
import { obstaclesToSavings } from '../../cli/fleet/starter.ts';
import { MONDAY } from '../../sandbox/fleet.ts';
import { all, podsOf } from '../../sandbox/kube/objects.ts';
import { DAY, MINUTE } from '../../shared/time/duration.ts';
import { scratchFile } from '../support/processes.ts';
import { ROOT } from '../support/system.ts';
import { at, DEV, simulate } from '../support/world.ts';
import { fileOf, FULL, NOW, worldOf } from './support.ts';

const read = (path) => readFileSync(join(ROOT, path), 'utf8');
const SMALL = `clusters:
  - id: acme-dev/europe-west1-b/dev-eu
    labels: { env: dev }
    version: 1.33.4-gke.1350000
    pools:
      - { name: apps, nodes: 2 }
    workloads:
      - { name: shop/cart, replicas: 4 }
`;

/** `readFleet` prints the file's caveats, which would end up in jest's own output. */
async function readQuietly(file) {
  const stderr = jest.spyOn(process.stderr, 'write').mockReturnValue(true);
  return readFleet(file).finally(() => stderr.mockRestore());
}

test('the published JSON Schema is current ("make format" rewrites it), and every key is documented', () => {
  const published = JSON.parse(read('fleet.schema.json'));
  expect(published).toEqual(fleetJsonSchema());
  const isValid = new Ajv2020({ validateFormats: false }).compile(published);
  const texts = [read('examples/fleet.yaml'), SMALL.replace('pools:', 'pool:')];
  expect(texts.map((text) => isValid(parse(text)))).toEqual([true, false]);

  const keys = new Set();
  JSON.stringify(published, (key, value) => {
    if (key === 'properties') for (const name of Object.keys(value)) keys.add(name);
    return value;
  });
  const page = read('docs/fleet-file.md');
  expect([...keys].filter((key) => !page.includes(`\`${key}\``))).toEqual([]);
});

test('the sandbox holds what the file says', async () => {
  const world = await worldOf(FULL);
  const { gke } = world.context;
  const cluster = await gke.cluster(world.sandbox.cluster(DEV));
  const placed = (app) =>
    podsOf(world.sandbox.cluster(DEV))
      .filter(({ metadata }) => metadata.labels.app === app)
      .map(({ spec }) => spec.nodeName.split('-')[3]);
  expect({
    now: world.now,
    sizes: await gke.poolSizes(cluster.pools[1]),
    offered: (await gke.controlPlaneVersions(cluster)).channel,
    cpus: world.nodes('apps')[0].status.allocatable.cpu,
    terraform: cluster.pools.map(({ terraform }) => terraform),
    placed: { cart: placed('cart'), db: placed('db'), queue: placed('queue') },
    allowed: all(world.sandbox.cluster(DEV), 'poddisruptionbudgets').map(
      ({ status }) => status.disruptionsAllowed,
    ),
  }).toEqual({
    now: at('2027-02-01T08:00Z'),
    sizes: { 'europe-west1-b': 2, 'europe-west1-c': 1 },
    offered: ['1.33.4-gke.1350000'],
    cpus: '8000m',
    terraform: [false, false, true],
    placed: { cart: ['apps', 'apps', 'apps'], db: ['legacy'], queue: ['system', 'system'] },
    allowed: [1, 2],
  });
});

test('a CronJob runs at its own time, and at no other', async () => {
  const world = await worldOf(FULL);
  const jobsAt = async (time) => {
    await world.sandbox.advanceTo(at(time));
    const kube = world.context.kube(await world.context.gke.cluster(world.sandbox.cluster(DEV)));
    return (await kube.list('/apis/batch/v1/jobs')).length;
  };
  expect({ evening: await jobsAt('2027-02-01T19:00Z'), due: await jobsAt('2027-02-02T01:00:30Z') }).toEqual({
    evening: 0,
    due: 1,
  });
});

test.each([
  ['a quoted number', 'nodes: 2', "nodes: '2'"],
  ['capitals', 'name: apps', 'name: Apps'],
  ["a kubelet's version", '1.33.4', 'v1.33.4'],
  ['a kubectl context', 'acme-dev/europe-west1-b/dev-eu', 'gke_acme-dev_europe-west1-b_dev-eu'],
  ['an empty section', '    pools:', '    namespaces:\n    pools:'],
  ['CRLF', /\n/g, '\r\n'],
])('%s reads the same', (_, from, to) => {
  expect(fileOf(SMALL.replace(from, to))).toEqual(fileOf(SMALL));
});

test.each([
  ['nodes: 2', 'node: 2', 6, 'clusters[0].pools[0].node', /Did you mean "nodes"/],
  ['nodes: 2', 'nodes: -1', 6, 'clusters[0].pools[0].nodes', /at least 0/],
  [', nodes: 2', '', 6, 'clusters[0].pools[0].nodes', /Missing/],
  ['nodes: 2', 'nodes: 2, zones: us-east1-b', 6, 'clusters[0].pools[0].zones', /region/],
  ['nodes: 2', 'nodes: 2, autoscaling: {}', 6, 'clusters[0].pools[0].autoscaling', /maximum/],
  ['1.33.4-gke.1350000', '1.30', 4, 'clusters[0].version', /"1.30" is not a whole version/],
  ['acme-dev/', '123456/', 2, 'clusters[0].id', /not a project ID/],
  ['replicas: 4', 'pool: app', 8, 'clusters[0].workloads[0].pool', /Did you mean "apps"/],
  ['replicas: 4', 'schedule: nightly', 8, 'clusters[0].workloads[0].schedule', /five fields/],
  ['replicas: 4', 'budget: {}', 8, 'clusters[0].workloads[0].budget', /minAvailable/],
  ['    workloads:', '      - { name: APPS, nodes: 1 }\n    workloads:', 7, 'clusters[0].pools[1]', /twice/],
  ['clusters:', 'channels: { stabel: [] }\nclusters:', 1, 'channels.stabel', /"STABLE"/],
  ['clusters:', 'groups: {}\nclusters:', 1, '', /--policy/],
  ['{ env: dev }', '['.repeat(40), 3, '', /A fleet file may nest/],
])('%s as %s is a fault with its line', (from, to, line, path, message) => {
  expect(parseFleet(SMALL.replace(from, to), NOW).faults).toEqual([
    { line, path, message: expect.stringMatching(message) },
  ]);
});

test('a fleet that would exhaust memory is refused', () => {
  const workloads = Array.from({ length: 60 }, (_, n) => ({ name: `shop/w${n}`, replicas: 10_000 }));
  const { faults } = parseFleet(JSON.stringify({ clusters: [{ id: DEV, workloads }] }), NOW);
  expect(faults).toMatchObject([{ path: 'clusters' }]);
});

test('what the sandbox cannot play is named, and the example has nothing of the kind', async () => {
  const text = SMALL.replace('nodes: 2', 'nodes: 2, machineType: zz9-huge').replace(
    'replicas: 4',
    'cpu: 64, failsOn: 1.34.0-gke.1, omitted: [host ports]',
  );
  const found = [...caveatsOf(fileOf(text)), ...unplacedCaveats((await worldOf(text)).sandbox.world)];
  expect(found).toEqual(
    ['host ports', 'zz9-huge', '1.34.0-gke.1', 'shop/cart'].map((each) => expect.stringContaining(each)),
  );
  expect(caveatsOf(fileOf(read('examples/fleet.yaml')))).toEqual([]);
});

test.each([
  ['n2-custom-6-20480-ext', '6', 0],
  ['e2-custom-medium-4096', '2', 0],
  ['e2-standard-32', '32', 0],
  ['e2-standard-400', '4', 1],
])('a node of %s has %s CPUs, with %i notes', async (type, cpu, notes) => {
  const text = SMALL.replace('nodes: 2', `nodes: 2, machineType: ${type}`);
  const [cluster] = Object.values((await worldOf(text)).sandbox.world.clusters);
  const [node] = all(cluster, 'nodes');
  expect([node.status.allocatable.cpu, caveatsOf(fileOf(text)).length]).toEqual([`${cpu}000m`, notes]);
});

test.each([
  ['nodes: 9, autoscaling: { maxNodeCount: 3 }', 1],
  ['nodes: 3, autoscaling: { totalMaxNodeCount: 8 }', 1],
  ['nodes: 3, autoscaling: { maxNodeCount: 3 }', 0],
  ['nodes: 3, autoscaling: { totalMaxNodeCount: 9 }', 0],
])('a regional pool with %s gets %i notes on its size', (pool, notes) => {
  const text = SMALL.replace('europe-west1-b', 'europe-west1').replace('nodes: 2', pool);
  expect(caveatsOf(fileOf(text)).filter((note) => note.includes('apps'))).toHaveLength(notes);
});

describe("gcloud's listing", () => {
  const zones = ['europe-west1-b', 'europe-west1-c'];
  const listed = {
    name: 'dev-eu',
    selfLink:
      'https://container.googleapis.com/v1/projects/100000000001/locations/europe-west1/clusters/dev-eu',
    status: 'RUNNING',
    createTime: '2025-03-01T12:00:00+00:00',
    currentMasterVersion: '1.33.4-gke.1350000',
    currentNodeCount: 7,
    endpoint: '203.0.113.7',
    resourceLabels: { env: 'dev' },
    releaseChannel: { channel: 'STABLE' },
    maintenancePolicy: {
      window: {
        recurringMaintenanceWindow: {
          windowStartTime: { hours: 2 },
          windowDuration: '21600s',
          recurrence: 'FREQ=DAILY',
        },
        maintenanceExclusions: {
          sale: {
            startTime: '2027-03-01T00:00:00Z',
            endTime: '2027-03-05T00:00:00Z',
            maintenanceExclusionOptions: {},
          },
        },
      },
    },
    nodePools: [
      {
        name: 'system',
        initialNodeCount: 1,
        locations: zones,
        instanceGroupUrls: [
          'https://www.googleapis.com/compute/v1/projects/acme-dev/zones/europe-west1-b/instanceGroupManagers/a',
        ],
      },
      {
        name: 'apps',
        locations: zones,
        autoscaling: { enabled: true, maxNodeCount: 5 },
        config: { machineType: 'n2-standard-8', spot: true, taints: [{ key: 'a', effect: 'NO_EXECUTE' }] },
      },
    ],
  };

  test.each([
    ['list', [listed]],
    ['describe', listed],
    ['the API', { clusters: [listed] }],
  ])('is a fleet file, from %s', (_, data) => {
    expect(fileOf(JSON.stringify(data))).toMatchObject({
      takenAt: '2027-03-01T10:00:00Z',
      clusters: [
        {
          id: DEV,
          channel: 'STABLE',
          maintenance: {
            window: { start: '2027-02-28T02:00:00Z', end: '2027-02-28T08:00:00Z' },
            exclusions: [{ name: 'sale', end: '2027-03-05T00:00:00Z', scope: 'NO_UPGRADES' }],
          },
          pools: [
            { name: 'system', nodes: 1, zones },
            {
              nodesByZone: { 'europe-west1-b': 3, 'europe-west1-c': 2 },
              spot: true,
              taints: [{ effect: 'NoExecute' }],
            },
          ],
          unread: expect.arrayContaining([expect.stringContaining('estimated')]),
        },
      ],
    });
  });

  test.each(['utf8', 'utf16le'])('as PowerShell saves it, in %s', async (encoding) => {
    const text = `\ufeff${JSON.stringify([listed], null, 2).replaceAll('\n', '\r\n')}`;
    const before = Date.now();
    const { clusters, now } = await readQuietly(scratchFile('clusters.json', Buffer.from(text, encoding)));
    expect(clusters).toMatchObject([{ id: DEV }]);
    expect(now).toBeGreaterThan(before - MINUTE);
    expect(now).toBeLessThanOrEqual(Date.now());
  });

  test('below a line of other text is refused for that line', () => {
    const { faults } = parseFleet(`// exported today\n${JSON.stringify([listed])}`, NOW);
    expect(faults).toMatchObject([{ line: 1, message: expect.stringContaining('comment') }]);
  });

  test('has its faults at their lines', () => {
    const text = JSON.stringify([listed, { ...listed, currentNodeCount: 'many' }], null, 2);
    const line = text.split('\n').findIndex((each) => each.includes('many')) + 1;
    expect(parseFleet(text, NOW).faults).toMatchObject([{ line, path: '[1].currentNodeCount' }]);
  });
});

describe('the starter policy', () => {
  test('saves money on the example, outside production only', async () => {
    const world = await simulate(await readQuietly('example'));
    world.policy = await defaultPolicy(world.sandbox);
    world.tickEveryMs = 30 * MINUTE;
    await world.runUntil(MONDAY + DAY);
    const { savings } = (await world.get('/v1/report?since=1d')).body;
    const saving = savings.clusters.filter(({ money }) => money > 0).map(({ cluster }) => cluster);
    expect(saving.sort()).toEqual([
      'example-dev/europe-west1-b/toyshop-dev',
      'example-staging/europe-west1/toyshop-staging',
    ]);
  });

  async function startedOn(...clusters) {
    const { sandbox, context } = await worldOf(JSON.stringify({ clusters }));
    sandbox.world.origin = 'a file';
    const { groups, resize } = parse(await defaultPolicy(sandbox));
    const obstacles = obstaclesToSavings((await context.gke.clusters('shop')).clusters);
    return { sleeping: resize?.map(({ group }) => groups[group]), obstacles };
  }
  const named = (name, pool = {}) => ({
    id: `shop/us-east1-b/${name}`,
    pools: [{ name: 'apps', nodes: 1, ...pool }],
  });

  test('goes by names where there are no labels', async () => {
    expect(await startedOn(named('web-dev'), named('web'), named('prod-test'))).toEqual({
      sleeping: [{ projects: ['shop'], names: ['web-dev'] }],
      obstacles: [],
    });
  });

  test('says why nothing would be saved, and does not overrule Terraform', async () => {
    expect(await startedOn(named('web'))).toEqual({ obstacles: [expect.stringContaining('resize')] });
    expect(await startedOn(named('web-dev', { terraform: true }))).toMatchObject({
      sleeping: [{ terraformIgnoresSize: false }],
      obstacles: [expect.stringContaining('terraformIgnoresSize')],
    });
  });
});

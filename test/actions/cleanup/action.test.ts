import { openBackup } from '../../../functions/actions/cleanup/restore/backup-file.ts';
import { addNamespace } from '../../../sandbox/fleet.ts';
import { all, insert, table } from '../../../sandbox/kube/objects.ts';
import { DAY, HOUR, MINUTE } from '../../../shared/time/duration.ts';
import { interrupt, killEverywhere } from '../../support/crashes.ts';
import { at, DEV, devCluster, refusedAs, simulate } from '../../support/world.ts';

const RULE = { id: 'previews', group: 'dev', namespaces: ['pr-*'], ttl: '3d' };
const old = (name, more) => ({ name, ageMs: 200 * DAY, ...more });

async function fleet(namespaces, rule = {}, policy = {}) {
  const world = await simulate({
    clusters: [devCluster({ namespaces })],
    policy: { cleanup: [{ ...RULE, ...rule }], ...policy },
  });
  const cluster = world.sandbox.cluster(DEV);
  return Object.assign(world, {
    cluster,
    namespace: (name) => table(cluster, 'namespaces')[name],
    previews: () => Object.keys(table(cluster, 'namespaces')).filter((name) => name.startsWith('pr-')),
    add: (resource, object) => insert(world.sandbox.world, cluster, resource, object),
  });
}

test('killed at any point, it warns, waits the whole time, backs up and deletes once', async () => {
  await killEverywhere(
    () => fleet([old('pr-1'), { name: 'pr-2' }, old('shop')], { warnFor: '20m' }),
    async (world) => {
      await world.runFor(19 * MINUTE);
      expect(world.previews()).toEqual(['pr-1', 'pr-2']);
      expect(all(world.cluster, 'events')).toMatchObject([{ reason: 'NamespaceExpired' }]);
      await world.runFor(30 * MINUTE);
      expect([world.previews(), world.sent(/^DELETE/).length]).toEqual([['pr-2'], 1]);
      expect([...world.context.backups.files.keys()]).toEqual([expect.stringContaining(`${DEV}/pr-1-`)]);
      expect(await world.messages()).toMatchObject([{ urgency: 'warning' }, { urgency: 'info' }]);
      expect(await world.told()).toEqual([
        expect.stringMatching(/pr-1.*steward\/kept-until/),
        expect.stringContaining(`${DEV}/pr-1-`),
      ]);
    },
  );
});

test('the status stops advising on a namespace once it is deleted, and the messages list the deletion', async () => {
  const world = await fleet([old('pr-1')], { warnFor: '20m' });
  const news = async () => (await world.get('/v1/status')).body.news;
  await world.runFor(10 * MINUTE);
  expect(await news()).toMatchObject([{ severity: 'warning' }]);
  await world.runFor(HOUR);
  const deletion = (await world.runs()).find(({ plan }) => plan.disruptive);
  const { messages } = (await world.get('/v1/messages')).body;
  expect({ left: world.previews(), news: await news(), messages }).toMatchObject({
    left: [],
    news: [],
    messages: [{ severity: 'info', run: deletion.id }, { severity: 'warning' }],
  });
});

test('if the cluster goes out of reach during a cleanup, the status lists that run after half an hour', async () => {
  const world = await fleet([old('pr-1')]);
  world.sandbox.faults.push({ call: /^PATCH/, code: 503, times: Infinity });
  await world.runFor(2 * MINUTE);
  world.cluster.unreachable = true;
  await world.runFor(35 * MINUTE);
  const [run] = await world.runsOf('cleanup');
  const { attention } = (await world.get('/v1/status')).body;
  expect(attention).toContainEqual(expect.objectContaining({ run: run.id }));
});

test('what a rule does not save is named in the warning and in the deletion', async () => {
  const world = await fleet([old('pr-1')], { backupSecrets: false });
  world.add('secrets', {
    metadata: { namespace: 'pr-1', name: 'database' },
    data: { password: btoa('hunter2') },
  });
  await world.runFor(2 * HOUR);
  const deletion = (await world.runs()).find(({ plan }) => plan.disruptive);
  const named = expect.stringContaining('Secrets');
  expect({ left: world.previews(), told: await world.told(), result: deletion.result }).toMatchObject({
    left: [],
    told: [named, named],
    result: { deleted: [{ name: 'pr-1', notSaved: [named] }] },
  });
  expect([...world.context.backups.files.values()]).toEqual([expect.not.stringContaining('kind: Secret')]);
});

test('removing a stray TTL cancels the warning, and putting it back is warned afresh', async () => {
  const world = await fleet([old('pr-1', { annotations: { 'janitor/ttl': '1h' } })], { ttl: undefined });
  const { annotations } = world.namespace('pr-1').metadata;
  await world.runFor(30 * MINUTE);
  delete annotations['janitor/ttl'];
  await world.runFor(2 * HOUR);
  expect(annotations).toEqual({});
  annotations['janitor/ttl'] = '1h';
  await world.runFor(55 * MINUTE);
  expect(world.previews()).toEqual(['pr-1']);
  await world.runFor(20 * MINUTE);
  expect(world.previews()).toEqual([]);
});

test('in observe mode nothing is written, not even by a request under an enforcing policy', async () => {
  const world = await fleet([old('pr-1')], { mode: 'observe' });
  await world.runFor(3 * HOUR);
  await world.ask({ action: 'cleanup' });
  expect([(await world.runs())[0], world.writes]).toMatchObject([
    {
      status: 'planned',
      triggerData: { part: 'warnings' },
      plan: { summary: expect.stringContaining('pr-1') },
    },
    [],
  ]);
});

test('a namespace that expires while a warning step is repeated is announced too', async () => {
  const world = await fleet([old('pr-1'), { name: 'pr-2', ageMs: 3 * DAY - MINUTE }]);
  const crashes = interrupt(
    world,
    (_, what) => what.startsWith('before POST') && crashes.stopped.length === 0,
  );
  await world.runFor(10 * MINUTE);
  expect(await world.messages()).toContainEqual(
    expect.objectContaining({
      urgency: 'warning',
      text: expect.stringContaining('pr-2'),
      deadlines: [expect.any(Number)],
    }),
  );
});

test('a warning counts from when it is announced, however slow the look before it', async () => {
  const world = await fleet([old('pr-1')]);
  world.sandbox.onCall = (call) => (world.sandbox.world.now += call.endsWith('/namespaces') ? MINUTE : 0);
  await world.runFor(4 * MINUTE);
  const [announcement] = await world.messages();
  const warning = JSON.parse(world.namespace('pr-1').metadata.annotations['steward/warned']);
  expect(at(warning.at)).toBe(announcement.at);
});

test('a warning that meets a 503 is given in the same run', async () => {
  const world = await fleet([old('pr-1')]);
  world.sandbox.faults.push({ call: /^PATCH/, code: 503 });
  await world.runFor(10 * MINUTE);
  expect(await world.runs()).toMatchObject([
    { status: 'succeeded', result: { warned: ['pr-1'], failed: [] } },
  ]);
});

describe('a deletion that waits out a pause goes ahead the same day', () => {
  async function after(interlude) {
    const world = await fleet([old('pr-1')], { warnFor: '0s' });
    await world.post('/v1/pause');
    await world.runFor(10 * MINUTE);
    await interlude(world);
    await world.post('/v1/resume');
    await world.runFor(20 * MINUTE);
    return world.previews();
  }

  test('after a spell in observe mode', async () => {
    const left = await after(async (world) => {
      const { policy } = world;
      world.policy = policy.replace('enforce', 'observe');
      await world.runFor(10 * MINUTE);
      world.policy = policy;
    });
    expect(left).toEqual([]);
  });

  test('after its list has changed, and changed back', async () => {
    const left = await after(async (world) => {
      addNamespace(world.sandbox.world, world.cluster, old('pr-2'));
      await world.runFor(10 * MINUTE);
      delete table(world.cluster, 'namespaces')['pr-2'];
    });
    expect(left).toEqual([]);
  });
});

describe('more deletions than maxDeletes', () => {
  const crowd = () => fleet(['pr-1', 'pr-2', 'pr-3'].map(old), { warnFor: '0s', maxDeletes: 2 });
  const asking = async (world) => (await world.runs()).filter(({ status }) => status === 'needs-approval');
  const namesAskedBy = ({ approval }) => approval.subject.map((identity) => identity.split(' ')[0]);

  test('delete nothing until that exact list is approved', async () => {
    const world = await crowd();
    await world.runFor(3 * HOUR);
    const [run, another] = await asking(world);
    expect({ asked: namesAskedBy(run), another, writes: world.writes }).toEqual({
      asked: ['pr-1', 'pr-2', 'pr-3'],
      another: undefined,
      writes: [],
    });

    // Between the asking and the answer, one is recreated and one more comes due.
    world.namespace('pr-2').metadata.uid = 'recreated';
    addNamespace(world.sandbox.world, world.cluster, old('pr-4'));
    await world.post(`/v1/runs/${run.id}/approve`);
    expect((await world.finish(run.id)).result.deleted).toMatchObject([{ name: 'pr-1' }, { name: 'pr-3' }]);
  });

  test('ask again, in a new run, when the list grows', async () => {
    const world = await crowd();
    await world.runFor(MINUTE);
    const [first] = await asking(world);
    addNamespace(world.sandbox.world, world.cluster, old('pr-4'));
    await world.runFor(15 * MINUTE);
    expect((await asking(world)).map(namesAskedBy)).toEqual([['pr-1', 'pr-2', 'pr-3', 'pr-4']]);
    expect((await world.post(`/v1/runs/${first.id}/approve`)).status).toBe(409);
  });
});

test('one bad namespace stops no other, and a failed list keeps it', async () => {
  const world = await fleet(['pr-1', 'pr-2'].map(old), { warnFor: '0s' });
  world.sandbox.faults.push({
    call: /pr-1\/configmaps/,
    code: 500,
    message: 'etcd is slow',
    times: Infinity,
  });
  await world.runFor(HOUR);
  expect(world.previews()).toEqual(['pr-1']);
  expect(await world.told()).toContainEqual(expect.stringMatching(/pr-1.*configmaps/));
  expect((await world.runs())[0]).toMatchObject({
    status: 'failed',
    result: { deleted: [{ name: 'pr-2', backup: expect.any(String) }], failed: [{ name: 'pr-1' }] },
  });
});

test('a claim that no Pod mounts still keeps its namespace, and its owner is told once', async () => {
  const world = await fleet([old('pr-1')]);
  world.add('persistentvolumes', {
    metadata: { name: 'pv' },
    spec: { persistentVolumeReclaimPolicy: 'Delete', claimRef: { namespace: 'pr-1', name: 'report-data' } },
  });
  await world.runFor(DAY);
  expect([world.previews(), await world.told()]).toEqual([
    ['pr-1'],
    [expect.stringContaining('report-data')],
  ]);
  const { namespaces } = (await world.get(`/v1/namespaces?cluster=${DEV}&name=pr-1`)).body;
  expect(namespaces).toMatchObject([{ state: 'kept', keptBecause: 'volumes' }]);
});

test.each([
  ['owns an object elsewhere', (world) => world.add('configmaps', ownedByPreview(world))],
  [
    'may own one in a kind that cannot be listed',
    (world) => world.sandbox.faults.push({ call: /^GET \/api\/v1\/configmaps/, code: 403, times: Infinity }),
  ],
])('a namespace that %s stays, and the run fails', async (_, prepare) => {
  const world = await fleet([old('pr-1')], { warnFor: '0s' });
  prepare(world);
  await world.runFor(10 * MINUTE);
  expect({ left: world.previews(), runs: await world.runs() }).toMatchObject({
    left: ['pr-1'],
    runs: [{ status: 'failed', result: { failed: [{ name: 'pr-1' }] } }],
  });
});

function ownedByPreview(world) {
  const owner = {
    apiVersion: 'v1',
    kind: 'Namespace',
    name: 'pr-1',
    uid: world.namespace('pr-1').metadata.uid,
  };
  return { metadata: { namespace: 'default', name: 'routes', ownerReferences: [owner] } };
}

test('cleanup is put off while the cluster has no nodes', async () => {
  const resize = [{ id: 'nights', group: 'dev', uptime: 'Mon-Fri 07:00-19:00 UTC' }];
  const world = await fleet([{ name: 'pr-1', ageMs: 3 * DAY - 13 * HOUR }], { warnFor: '0s' }, { resize });
  await world.runUntil(at('2027-01-05T06:55Z'));
  expect(world.namespace('pr-1').status.phase).toBe('Active');
  await world.runFor(HOUR);
  const [{ id, result }] = await world.runsOf('cleanup');
  expect({ left: world.previews(), result, messages: await world.messages() }).toMatchObject({
    left: [],
    result: { deleted: [{ name: 'pr-1' }] },
    messages: [{ urgency: 'info', run: id }],
  });
});

test('a slow finalizer is waited for, named once, never deleted again, and stripped only on request', async () => {
  const world = await fleet([old('pr-1')], { warnFor: '0s' });
  world.add('configmaps', {
    metadata: { namespace: 'pr-1', name: 'neg', finalizers: ['networking.gke.io/neg-finalizer'] },
  });
  await world.runFor(12 * MINUTE);
  expect(await world.told()).toEqual([]);
  addNamespace(world.sandbox.world, world.cluster, old('pr-2'));
  await world.runFor(DAY);
  const [, second] = await world.runsOf('cleanup');
  expect(second.result.deleted).toMatchObject([{ name: 'pr-2' }]);
  expect(await world.messages()).toMatchObject([
    { urgency: 'info', run: second.id, text: expect.stringContaining('pr-2') },
    {
      urgency: 'warning',
      text: expect.stringMatching(/pr-1.* 3\dm.*ConfigMap neg \(networking.gke.io\/neg-finalizer\)/),
    },
  ]);
  expect([world.previews(), world.sent(/^DELETE.*pr-1/).length]).toEqual([['pr-1'], 1]);
  expect((await world.ask({ action: 'cleanup', stripFinalizers: 'pr-1' })).status).toBe('succeeded');
  await world.runFor(10 * MINUTE);
  expect([world.previews(), (await world.runs())[0].status]).toEqual([[], 'succeeded']);
});

test('an API that is down is named once for the cluster, not once for each namespace', async () => {
  const world = await fleet(['pr-1', 'pr-2'].map(old));
  const message =
    'Discovery failed for some groups, 1 failing: custom.metrics.k8s.io/v1beta1: stale GroupVersion discovery';
  const { callKube } = world.sandbox;
  const stuck = (object) => ({
    ...object,
    metadata: { ...object.metadata, deletionTimestamp: '2027-01-04T07:00:00Z' },
    status: { conditions: [{ type: 'NamespaceDeletionDiscoveryFailure', status: 'True', message }] },
  });
  world.sandbox.callKube = async (...args) => {
    const { status, body } = await callKube.apply(world.sandbox, args);
    return {
      status,
      body: JSON.parse(JSON.stringify(body), (_, value) =>
        value?.metadata?.name?.startsWith('pr-') ? stuck(value) : value,
      ),
    };
  };
  await world.runFor(DAY);
  expect([await world.told(), world.writes]).toEqual([
    [expect.stringContaining('custom.metrics.k8s.io/v1beta1')],
    [],
  ]);
});

describe('a request', () => {
  async function unscheduled() {
    const world = await fleet([old('pr-1', { labels: { team: 'a' } }), old('pr-2'), old('shop')], {
      warnFor: '0s',
    });
    world.tick = async () => {};
    return world;
  }

  test.each([{ namespaces: ['pr-1', 'shop', 'kube-*'] }, { selector: 'team in (a)' }])(
    'narrows a rule by %j',
    async (narrowing) => {
      const world = await unscheduled();
      await world.ask({ action: 'cleanup', ...narrowing });
      expect(world.sent(/^DELETE/).map(([call]) => call)).toEqual(['DELETE /api/v1/namespaces/pr-1']);
    },
  );

  test.each([
    [{ maxDeletes: 11 }, 'policy'],
    [{ rule: 'preview' }, 'policy'],
    [{ stripFinalizers: 'pr-1' }, 'impossible'],
  ])('cannot widen it by %j', async (widening, code) => {
    const world = await unscheduled();
    expect([await world.ask({ action: 'cleanup', ...widening }), world.writes]).toMatchObject([
      refusedAs(code),
      [],
    ]);
  });

  test('strips no finalizer of a system namespace, even if that is terminating and the rule selects it', async () => {
    const world = await fleet([old('kube-old'), old('pr-1')], { namespaces: ['kube-*', 'pr-*'] });
    world.tick = async () => {};
    const strip = (name) => {
      world.add('configmaps', {
        metadata: { namespace: name, name: 'neg', finalizers: ['example.com/neg'] },
      });
      world.namespace(name).metadata.deletionTimestamp = '2027-01-04T07:00:00Z';
      return world.ask({ action: 'cleanup', stripFinalizers: name, dryRun: true });
    };
    expect([await strip('kube-old'), await strip('pr-1')]).toMatchObject([
      refusedAs('impossible'),
      { status: 'planned' },
    ]);
  });
});

test.each([
  [false, ['--context', 'gke_acme-dev_europe-west1_dev-eu']],
  [true, ['--context', 'CONTEXT', '--allow-other-cluster']],
])(
  "a server's backup says where it is from, and its command names a context (sandbox: %s)",
  async (isSandbox, flags) => {
    const world = await simulate({
      clusters: [devCluster({ namespaces: [{ name: 'pr-1', ageMs: 9 * DAY }] })],
      policy: { cleanup: [{ id: 'previews', group: 'dev', namespaces: ['pr-*'], ttl: '3d', warnFor: '0s' }] },
    });
    world.context.isSandbox = isSandbox;
    await world.runFor(20 * MINUTE);
    const [[name, text]] = world.context.backups.files;
    await using backup = await openBackup([Buffer.from(text)]);
    expect(backup.namespace.notes.origin).toEqual({
      cluster: DEV,
      uid: expect.any(String),
      isSimulated: isSandbox || undefined,
    });

    const suggested = async () =>
      (await world.get(`/v1/namespaces?cluster=${DEV}&name=pr-1`)).body.namespaces[0].commands;
    expect(await suggested()).toEqual([]);
    world.context.backups.isInMemory = false;
    expect(await suggested()).toMatchObject([{ words: ['steward', 'restore', name, ...flags] }]);
  },
);

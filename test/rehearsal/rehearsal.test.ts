import { createServer } from 'node:http';
import { toFleetSpec } from '../../cli/fleet-file/to-spec.ts';
import { readOutcome } from '../../cli/rehearsal/outcome.ts';
import { Rehearsal } from '../../cli/rehearsal/play.ts';
import { toScript } from '../../cli/rehearsal/script.ts';
import { judge, parseConditions } from '../../cli/rehearsal/verdict.ts';
import { AnswerCache } from '../../sandbox/answer-cache.ts';
import { MONDAY, NEW_VERSION, OLD_VERSION } from '../../sandbox/fleet.ts';
import { HOUR } from '../../shared/time/duration.ts';
import { outbox } from '../../shared/notify/outbox.ts';
import { DEV, devCluster, policyText, PROD, prodCluster } from '../support/world.ts';

const workloads = [{ name: 'shop/cart', replicas: 6 }];
const nap = { id: 'nap', group: 'dev', pools: ['apps'], downtime: 'Mon 09:00-11:00 UTC' };
const guard = { id: 'guard', group: 'prod', soak: '10m', onRegression: 'rollback' };

function scriptOf(policy, options, clusters = [devCluster(), prodCluster({ workloads })]) {
  return toScript({ clusters }, policyText(policy), { for: '4h', timeZone: 'UTC', ...options });
}

async function play(script, connect) {
  const rehearsal = await Rehearsal.create(script, connect);
  await rehearsal.playUntil(script.until);
  const outcome = await readOutcome(rehearsal);
  const failedOn = (words) =>
    judge(outcome, parseConditions(words)).failedOn.map(({ condition }) => condition);
  return { ...outcome, failedOn, sandbox: rehearsal.simulation.sandbox, store: rehearsal.store };
}

test('rules in observe mode are played, and the savings are priced', async () => {
  const prices = { machineTypes: { 'e2-standard-4': 0.5 } };
  const { runs, report, failedOn } = await play(
    scriptOf({ mode: 'observe', prices, resize: [{ ...nap, mode: 'observe' }] }),
  );
  expect(runs).toMatchObject([
    { action: 'sleep', status: 'succeeded', cluster: DEV, startedAt: '2027-01-04T09:00:00Z' },
    { action: 'wake', status: 'succeeded', startedAt: '2027-01-04T11:00:00Z' },
  ]);
  // Six nodes for two hours, less the minutes that it takes to remove them.
  expect(report.savings.nodeHours).toBeGreaterThan(11.5);
  expect(report.savings.nodeHours).toBeLessThan(12);
  expect(report.savings.money).toBeCloseTo(report.savings.nodeHours / 2, 1);
  expect(failedOn()).toEqual([]);
});

test('a refusal fails the check, unless it is told otherwise', async () => {
  const terraformed = devCluster({ labels: { env: 'dev', 'goog-terraform-provisioned': 'true' } });
  const { failedOn, unmatched } = await play(
    scriptOf({ resize: [nap], upgrades: [guard] }, { for: '2h' }, [terraformed]),
  );
  expect(unmatched).toEqual(['guard']);
  expect([failedOn(), failedOn(['None']), failedOn(['unmatched'])]).toEqual([['refusal'], [], ['unmatched']]);
});

test('a cleanup rule is unmatched if it selects no namespace, and not because it has deleted them', async () => {
  const cleanup = ['pr', 'preview'].map((id) => ({
    id,
    group: 'dev',
    namespaces: [`${id}-*`],
    ttl: '1m',
    warnFor: '0s',
  }));
  const clusters = [devCluster({ namespaces: [{ name: 'pr-1' }] })];
  const { unmatched, runs } = await play(scriptOf({ cleanup }, { for: '1h' }, clusters));
  expect({ unmatched, runs }).toMatchObject({
    unmatched: ['preview'],
    runs: [{ action: 'cleanup', status: 'succeeded' }],
  });
});

test('an Autopilot cluster without pools gets nodes for all of its workloads', async () => {
  const failing = [
    { name: 'wiki/wiki', replicas: 20, cpu: '1' },
    { name: 'wiki/index', cpu: '12' },
    { name: 'wiki/batch', nodeSelector: { 'cloud.google.com/gke-spot': 'true' } },
  ].map((workload) => ({ ...workload, failsOn: NEW_VERSION }));
  const cluster = { id: PROD, labels: { env: 'prod' }, autopilot: true, version: OLD_VERSION };
  const file = { versions: [NEW_VERSION, OLD_VERSION], clusters: [{ ...cluster, workloads: failing }] };
  const rollouts = [{ id: 'fleet', track: 'patch', waves: [{ group: 'prod' }] }];
  const script = toScript(toFleetSpec(file), policyText({ rollouts }), { for: '1m', timeZone: 'UTC' });
  const { untried, sandbox } = await play(script);
  const pods = Object.values(sandbox.cluster(PROD).objects.pods);
  expect({ untried, placed: pods.filter(({ spec }) => spec.nodeName).length }).toEqual({
    untried: [],
    placed: 24,
  });
});

test('a workload with failsOn that can run nowhere fails the check', async () => {
  const tooLarge = { name: 'shop/cart', cpu: '64', failsOn: NEW_VERSION };
  const { failedOn } = await play(scriptOf({}, { for: '5m' }, [prodCluster({ workloads: [tooLarge] })]));
  expect(failedOn(['none'])).toEqual(['untried']);
});

test('a policy that covers no cluster never passes', async () => {
  const { failedOn, outsidePolicy } = await play(scriptOf({}, { for: '5m' }, [devCluster({ labels: {} })]));
  expect({ outsidePolicy, failedOn: failedOn(['none']) }).toEqual({
    outsidePolicy: [DEV],
    failedOn: ['empty'],
  });
});

test('a stock-out holds up a wake-up for as long as it lasts', async () => {
  const options = { stockout: ['dev-eu'], stockoutAt: '10:30', stockoutFor: '2h', for: '6h' };
  const { runs, attention } = await play(scriptOf({ resize: [nap] }, options));
  const wake = runs.findLast(({ action }) => action === 'wake');
  expect(wake.status).toBe('succeeded');
  expect(Date.parse(wake.endedAt)).toBeGreaterThan(MONDAY + 4.5 * HOUR);
  expect(attention).toContainEqual(expect.objectContaining({ cluster: DEV, closedAt: expect.any(String) }));
});

test('a wake-up that gets no nodes until the next sleep fails the check', async () => {
  const resize = [{ ...nap, downtime: 'Mon 09:00-10:00 UTC, Mon 12:00-18:00 UTC' }];
  const { harm, failedOn } = await play(
    scriptOf({ resize }, { stockout: ['dev'], stockoutAt: '9:30', for: '5h' }),
  );
  expect({ harm, failedOn: failedOn() }).toMatchObject({
    harm: [{ cluster: DEV, pool: 'apps' }],
    failedOn: ['harm'],
  });
});

describe('a bad version', () => {
  const options = { badVersion: `v${NEW_VERSION}`, badVersionOn: ['PROD'], badVersionAt: '+30m' };
  const asking = { upgrades: [{ ...guard, onRegression: 'approve' }] };

  test('is rolled back, also where no workload is known, and reaches no other cluster', async () => {
    const { runs, sandbox } = await play(
      scriptOf({ upgrades: [guard] }, options, [devCluster(), prodCluster()]),
    );
    expect(runs).toContainEqual(
      expect.objectContaining({ action: 'rollback', cluster: PROD, status: 'succeeded' }),
    );
    expect([sandbox.pool(PROD, 'web').template, sandbox.pool(DEV, 'apps').template]).toEqual([
      OLD_VERSION,
      OLD_VERSION,
    ]);
  });

  test('passes the check where it is rolled back, and fails it where nothing notices', async () => {
    const guarded = await play(scriptOf({ upgrades: [guard] }, options));
    const unguarded = await play(scriptOf({}, options));
    expect([guarded.failedOn(), unguarded.failedOn(), unguarded.harm]).toMatchObject([
      [],
      ['harm'],
      [{ cluster: PROD }],
    ]);
  });

  test('waits for an approval that nobody gives', async () => {
    const { approvals, sandbox, failedOn } = await play(scriptOf(asking, options));
    expect(approvals).toMatchObject([{ cluster: PROD, approvedAt: undefined }]);
    expect(sandbox.pool(PROD, 'web').template).toBe(NEW_VERSION);
    expect(failedOn(['approvals', 'harm'])).toEqual(['approval', 'harm']);
  });

  test('is rolled back once the rehearsal approves', async () => {
    const { approvals, sandbox } = await play(scriptOf(asking, { ...options, approveAfter: '20m' }));
    expect(
      Math.floor((Date.parse(approvals[0].approvedAt) - Date.parse(approvals[0].askedAt)) / 60_000),
    ).toBe(20);
    expect(sandbox.pool(PROD, 'web').template).toBe(OLD_VERSION);
  });
});

test('no probe is called, and nothing is queued for a channel', async () => {
  const calls = [];
  await using server = createServer((request, response) => response.end(String(calls.push(request.url))));
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  const url = `http://127.0.0.1:${server.address().port}/`;
  const policy = {
    upgrades: [
      {
        ...guard,
        probes: [
          { name: 'shop', url },
          { name: 'errors', url, query: 'up == 0' },
        ],
      },
    ],
    notify: [{ id: 'chat', type: 'slack', secret: 'slack' }],
  };
  const { assumed, attention, store } = await play(scriptOf(policy, { badVersion: 'next', for: '3h' }));
  expect(attention).not.toEqual([]);
  expect({ calls, assumed, queued: await store.scan(outbox.collection, { prefix: '' }) }).toMatchObject({
    calls: [],
    assumed: { probesPass: true },
    queued: [],
  });
});

test.each([
  [{ for: '91d' }, /--for/],
  [{ from: 'soonish' }, /--from/],
  [{ stockout: ['dev-ue'] }, /Did you mean "dev-eu"/],
  [{ stockoutFor: '1h' }, /needs --stockout/],
  [{ stockout: ['all'], stockoutAt: '+5h' }, /outside the rehearsal/],
  [{ badVersion: '1.33' }, /not a version/],
  [{ badVersion: OLD_VERSION }, /must be newer/],
])('%j is refused', (options, cause) => {
  expect(() => scriptOf({}, options)).toThrow(cause);
});

function deepFreeze(value) {
  if (typeof value === 'object' && value !== null && !Object.isFrozen(value))
    Object.values(Object.freeze(value)).forEach(deepFreeze);
  return value;
}

// It also shows that the same inputs give the same result, down to the IDs and the certificates.
test('reusing answers changes nothing, and the engine modifies none of them', async () => {
  const timed = [
    { name: 'shop/report', kind: 'CronJob', everyMinutes: 30 },
    { name: 'shop/flaky', restartsEveryMs: HOUR },
  ];
  const autoscaling = { enabled: true, minNodeCount: 1, maxNodeCount: 5 };
  const clusters = [
    devCluster({ apps: { autoscaling }, workloads, namespaces: [{ name: 'pr-1' }] }),
    prodCluster({ workloads }),
    prodCluster({ id: 'acme-prod/us-east1-b/batch', workloads: timed }),
    prodCluster({ id: 'acme-dev/us-east1-b/tools', labels: {} }),
  ];
  const policy = {
    groups: {
      dev: { labels: { env: 'dev' } },
      prod: { labels: { env: 'prod' } },
      tools: { names: ['tools'] },
    },
    resize: [
      nap,
      {
        id: 'peak',
        group: 'dev',
        pools: ['apps'],
        during: 'Mon 14:00-15:00 UTC',
        atLeast: { nodesPerZone: 3 },
      },
    ],
    upgrades: [guard],
    rollouts: [{ id: 'fleet', track: 'patch', waves: [{ group: 'dev', soak: '30m' }, { group: 'prod' }] }],
    cleanup: [{ id: 'previews', group: 'dev', namespaces: ['pr-*'], ttl: '2h' }],
    rotation: [{ id: 'rotate', group: 'tools', caExpiresWithin: '60d', gate: 'none', recreateNodes: true }],
    limits: { concurrency: { fleet: 2 } },
  };
  clusters[3].caExpiresAt = MONDAY + 30.1 * 24 * HOUR;
  const options = {
    for: '9h',
    badVersion: 'next',
    badVersionOn: ['prod'],
    stockout: ['dev'],
    stockoutFor: '4h',
  };
  const uncached = (sandbox) => ({ gke: sandbox.gke, kube: sandbox.kube, forget: () => undefined });
  const frozen = (sandbox) => {
    const cache = new AnswerCache(sandbox);
    return {
      gke: { ...cache.gke, call: (...call) => cache.gke.call(...call).then(deepFreeze) },
      kube: (route) => ({ send: (request) => cache.kube(route).send(request).then(deepFreeze) }),
      forget: (cluster) => cache.forget(cluster),
    };
  };
  const played = async (connect) => {
    const { sandbox, runs, approvals, attention, report, errors } = await play(
      scriptOf(policy, options, clusters),
      connect,
    );
    return { runs, approvals, attention, report, errors, world: sandbox.world };
  };

  const expected = await played(uncached);
  expect(expected.errors).toEqual([]);
  expect(expected.runs.map(({ action }) => action)).toEqual(
    expect.arrayContaining(['sleep', 'wake', 'resize', 'rollout', 'upgrade', 'guard', 'cleanup', 'rotate']),
  );
  expect(await played(frozen)).toEqual(expected);
});

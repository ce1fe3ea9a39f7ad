import * as fc from 'fast-check';
import { decide } from '../../../functions/actions/cleanup/decide.ts';
import { warningText } from '../../../functions/actions/cleanup/warning.ts';
import { CleanupRule } from '../../../functions/actions/cleanup/policy.ts';
import { DAY, HOUR } from '../../../shared/time/duration.ts';

const NOW = Date.parse('2027-01-10T00:00:00Z');
const noVolumes = { each: async function* () {} };

/** A namespace that is nine days old, under a rule with no warning and a TTL of an hour. */
async function judge(metadata, rule = {}, now = NOW) {
  const parsed = CleanupRule.parse({
    id: 'r',
    group: 'g',
    namespaces: ['*'],
    ttl: '1h',
    warnFor: '0s',
    ...rule,
  });
  const namespace = {
    metadata: { name: 'pr-1', uid: 'u1', creationTimestamp: '2027-01-01T00:00:00Z', ...metadata },
  };
  return (await decide(noVolumes, [namespace], () => parsed, now))[0];
}

test.each([
  [{}, 'delete', '2027-01-01T01:00Z'],
  [{ 'steward/ttl': '1h30m' }, 'delete', '2027-01-01T01:30Z'],
  [{ 'steward/ttl': ' 2 Weeks' }, 'keep', '2027-01-15'],
  [{ 'steward/ttl': '9d' }, 'keep', '2027-01-10'],
  [{ 'steward/expires': '2027-01-10T00:30:00.000+01:00' }, 'delete', '2027-01-09T23:30Z'],
  [{ 'steward/expires': '2027-02-01', 'steward/ttl': '1h' }, 'keep', '2027-02-01'],
  [{ 'steward/last-deployed': '2027-01-09 23:30' }, 'keep', '2027-01-10T00:30Z'],
  [{ 'steward/last-deployed': '2020-01-01', 'steward/ttl': '10d' }, 'keep', '2027-01-11'],
  [{ 'steward/protect': 'False' }, 'delete', '2027-01-01T01:00Z'],
  [{ 'janitor/ttl': '1d' }, 'delete', '2027-01-02'],
  [{ 'janitor/ttl': '007d\n' }, 'delete', '2027-01-08'],
  [{ 'janitor/ttl': '' }, 'delete', '2027-01-01T01:00Z'],
  [{ 'janitor/ttl': '4w', 'janitor/expires': '2027-1-5' }, 'delete', '2027-01-05'],
  [{ 'janitor/expires': '2027-01-09t20:40:00z' }, 'delete', '2027-01-09T20:40Z'],
  [{ 'janitor/ttl': '1d', 'deployment-time': '2027-01-09T12:00:00Z' }, 'keep', '2027-01-10T12:00Z'],
])('%j: %s, as its expiry is %s', async (annotations, decision, time) => {
  expect(await judge({ annotations })).toMatchObject({ decision, expiry: { at: Date.parse(time) } });
});

test.each([
  [{ 'steward/ttl': 'Never' }, 'no-expiry'],
  [{ 'steward/protect': '' }, 'protected'],
  [{ 'janitor/ttl': 'FOREVER' }, 'no-expiry'],
  [{ 'janitor/ttl': '0s' }, 'no-expiry'],
])('%j never expires, and is no mistake', async (annotations, keptBecause) => {
  const verdict = await judge({ annotations });
  expect(verdict).toMatchObject({ decision: 'keep', keptBecause, needsOwner: false });
  expect(verdict.expiry).toBeUndefined();
});

test.each([
  [{ annotations: { 'steward/ttl': '0s' } }, 'unreadable', /"0s".*forever/],
  [{ annotations: { 'steward/ttl': 'soon' } }, 'unreadable', /steward\/ttl: "soon".*1h30m/],
  [{ annotations: { 'steward/expires': '01/02/2020' } }, 'unreadable', /"01\/02\/2020".*year/],
  [{ annotations: { 'steward/last-deployed': 'yesterday' } }, 'unreadable', /"yesterday"/],
  [{ annotations: { 'steward/expires': '0001-01-01T00:00:00Z' } }, 'unreadable', /"0001-01-01/],
  [{ annotations: { 'steward/expires': '1970-01-01T00:00:00Z' } }, 'unreadable', /"1970-01-01/],
  [{ annotations: { 'steward/protected': 'true' } }, 'unknown-key', /"steward\/protect"/],
  [{ annotations: { 'steward.io/protect': 'true' } }, 'unknown-key', /"steward\/protect"/],
  [{ labels: { 'steward/protected': 'true' } }, 'unknown-key', /"steward\/protect"/],
  [{ labels: { 'janitor/ttl': '1m' } }, 'misplaced-key', /janitor\/ttl/],
  [
    { annotations: { 'janitor/ttl': 'forever', 'janitor/expires': '2020-01-01' } },
    'conflicting-keys',
    /janitor\/ttl.*janitor\/expires/,
  ],
  [{ annotations: { 'argocd.argoproj.io/tracking-id': 'x' } }, 'gitops', /tracking-id.*Argo CD/],
  [{ managedFields: [{ manager: 'argocd-controller' }] }, 'gitops', /argocd-controller.*Argo CD/],
  [{ labels: { 'kustomize.toolkit.fluxcd.io/name': 'apps' } }, 'gitops', /fluxcd.io\/name.*Flux/],
])('%j is kept as %s, and its reason names what to put right', async (metadata, keptBecause, named) => {
  expect(await judge(metadata)).toMatchObject({
    decision: 'keep',
    keptBecause,
    needsOwner: true,
    reason: expect.stringMatching(named),
  });
});

test.each([
  ...['1h30m', '1.5h', '7D', '1M', '1y', '60', '-1d', 'never', ' 1h', '1h '].map((value) => [
    'janitor/ttl',
    value,
  ]),
  ...[
    '2019-02-28T20:40:00',
    '2019-02-28T20:40Z',
    '2019-02-28 20:40',
    '2019-02-28T20:40:00+00:00',
    '2019-02-28T20:40:00.000Z',
    '2019-02-30',
    '2019-02-28T24:00',
    'forever',
  ].map((value) => ['janitor/expires', value]),
])(
  '%s: %j is invalid to kube-janitor, so it is kept, with the value and the accepted forms',
  async (key, value) => {
    const { reason, ...verdict } = await judge({ annotations: { [key]: value } });
    expect(verdict).toMatchObject({ decision: 'keep', keptBecause: 'unreadable' });
    expect(reason).toContain(`${key}: ${JSON.stringify(value)}`);
    expect(reason).toMatch(/7d|2026-12-31/);
  },
);

test.each([
  [{ annotations: { 'steward/ttl': '10d' } }, 'not-expired'],
  [{ labels: { 'steward/protect': 'true' } }, 'protected'],
  [{ labels: { 'addonmanager.kubernetes.io/mode': 'Reconcile' } }, 'system'],
  ...[
    'default',
    'kube-node-lease',
    'gkebackup',
    'gke-managed-new',
    'gmp-public',
    'istio-system',
    'config-management-x',
  ].map((name) => [{ name, annotations: { 'steward/ttl': '1s' } }, 'system']),
])('%j is kept as %s', async (metadata, keptBecause) => {
  expect(await judge(metadata)).toMatchObject({ decision: 'keep', keptBecause, needsOwner: false });
});

test('a rule can let GitOps namespaces go, and name its own deployment-time annotation', async () => {
  expect(
    (await judge({ labels: { 'argocd.argoproj.io/instance': 'x' } }, { allow: ['gitops'] })).decision,
  ).toBe('delete');
  expect(
    (
      await judge(
        { annotations: { shipped: '2027-01-10T00:00:00Z' } },
        { deploymentTimeAnnotation: 'shipped' },
      )
    ).decision,
  ).toBe('keep');
});

test('a warning runs from when it was given, for one UID and one expiry', async () => {
  const rule = { warnFor: '1h' };
  const first = await judge({}, rule);
  const annotations = { 'steward/warned': warningText(first, NOW) };
  const decisions = [
    first,
    await judge({ annotations }, rule, NOW + HOUR - 1),
    await judge({ annotations }, rule, NOW + HOUR),
    await judge({ annotations, uid: 'a clone' }, rule, NOW + DAY),
    await judge({ annotations: { ...annotations, 'steward/ttl': '2h' } }, rule, NOW + DAY),
    await judge({ annotations: { 'steward/warned': 'yes', 'janitor/notified': 'yes' } }, rule, NOW + DAY),
  ];
  expect(decisions.map(({ decision }) => decision)).toEqual([
    'warn',
    'warn',
    'delete',
    'warn',
    'warn',
    'warn',
  ]);
});

test('no text in an annotation crashes a decision, or deletes without digits', async () => {
  const key = fc.constantFrom(
    'steward/ttl',
    'steward/expires',
    'janitor/ttl',
    'janitor/expires',
    'steward/last-deployed',
  );
  const text = fc.oneof(fc.string({ minLength: 1 }), fc.stringMatching(/^[0-9dhmTZ:. +-]{1,25}$/));
  const property = fc.asyncProperty(
    key,
    text,
    async (key, text) =>
      (await judge({ annotations: { [key]: text } })).decision === 'keep' || /\d/.test(text),
  );
  await fc.assert(property, { seed: 8, numRuns: 1000 });
});

import { MONDAY, NEW_VERSION, type ClusterSpec, type PoolSpec } from '../sandbox/fleet.ts';
import { DEFAULT_SWITCHES, type Switches } from '../sandbox/world.ts';
import { DAY, formatDuration, HOUR, MINUTE, SECOND } from '../shared/time/duration.ts';
import { Random } from './random.ts';

// A history is plain data: a fleet, its rules, what people and GKE will do, and how often things go wrong.

export const START = MONDAY;
/** From here on nothing goes wrong and nobody interferes, so whatever is still undone can be held against steward. */
export const CALM = START + 90 * MINUTE;
export const PROJECT = 'acme';
export const TTL_MS = DAY;
export const WARNING_MS = 15 * MINUTE;
/** How long a sleep or a wake-up on request lasts. */
export const OVERRIDE_MS = 15 * MINUTE;
/** What a Secret in each cluster holds. Backups take it, so it passes through steward. */
export const SECRET = 'not-for-the-logs';

export interface Period {
  from: number;
  until: number;
}

/** A sleep or a peak. */
export interface SizeRule extends Period {
  kind: 'sleep' | 'peak';
  cluster: string;
  pool: string;
  size: number;
}

/** A change to the policy, which is then taken back. */
export interface Edit extends Period {
  kind: 'observe' | 'unreadable' | 'no resize rules' | 'no group' | 'freeze';
  cluster: string;
}

export interface Outage extends Period {
  of: 'store' | 'gke' | 'kubernetes' | 'listing';
  cluster: string;
}

export type Act = { at: number; cluster: string } & (
  | {
      kind: 'request';
      body: { action: string; pool?: string; nodesPerZone?: number; [field: string]: unknown };
    }
  | { kind: 'cancel'; choice: number }
  | { kind: 'pause' | 'resume' | 'upgrade control plane' | 'start rotation' | 'add exclusion' }
  | { kind: 'upgrade pool' | 'repair pool' | 'cordon' | 'bad deploy'; pool: string }
  | { kind: 'set size' | 'set maximum'; pool: string; to: number }
  | { kind: 'protect' | 'recreate namespace'; namespace: string }
);

const FAULTS = ['kill', 'stall', 'refusal', 'timeout', 'store', 'lose', 'repeat', 'delay'] as const;

export interface History {
  seed: number;
  switches: Switches;
  /** The policy has a group for each. */
  clusters: ClusterSpec[];
  /** In the same project, with the same pools and namespaces, and in no group. */
  outsider: ClusterSpec;
  sizeRules: SizeRule[];
  rotation: { from: number; recreateNodes: boolean; gate: 'none' | 'approval' };
  onRegression: 'rollback' | 'approve';
  /** When a job holds every cluster. */
  jobAt: number | undefined;
  concurrency: { perCluster?: number; fleet?: number };
  edits: Edit[];
  outages: Outage[];
  acts: Act[];
  /** The chance of each fault at an outside write. Saves and reads are far more common, and get a share of it. */
  rates: Record<(typeof FAULTS)[number], number>;
}

export function generate(seed: number): History {
  const random = new Random(seed);
  // Left to chance, the four actions would seldom meet. So most histories bring them due within minutes of this.
  const rush = random.chance(0.8) ? minute(random, 12, 45) : undefined;
  const clusters = [cluster(random, 'dev', ['apps', 'batch'], rush)];
  // Most of what can go wrong does so within one cluster, and a second doubles a history's cost.
  if (random.chance(0.25)) clusters.push(cluster(random, 'prod', ['apps']));
  const outsider = cluster(random, 'other', ['apps']);
  const sizeRules = clusters.flatMap(({ id, pools }) =>
    pools.flatMap(({ name }) => sizeRulesFor(random, id, name)),
  );
  if (rush) bringSleepTo(rush + random.int(0, 2) * MINUTE, sizeRules, clusters[0]!.id, random);
  const anyCluster = () => random.pick(clusters).id;
  const edits = ['observe', 'unreadable', 'no resize rules', 'no group', 'freeze'] as const;
  return {
    seed,
    switches: Object.fromEntries(
      Object.keys(DEFAULT_SWITCHES).map((name) => [name, random.chance(0.5)]),
    ) as Switches,
    clusters,
    outsider,
    sizeRules,
    rotation: {
      from: rush ? rush + random.int(-1, 1) * MINUTE : minute(random, 5, 70),
      recreateNodes: random.chance(0.8),
      gate: random.pick(['none', 'approval']),
    },
    onRegression: random.pick(['rollback', 'rollback', 'approve']),
    jobAt: random.chance(0.2) ? minute(random, 35, 80) : undefined,
    concurrency: random.pick([{}, {}, { perCluster: 1 }, { fleet: 2 }]),
    // One in each half of the storm at most, so that they never overlap.
    edits: [5, 50]
      .filter(() => random.chance(0.4))
      .map((first) => ({
        kind: random.pick(edits),
        cluster: anyCluster(),
        ...period(random, first, 20, 20),
      })),
    outages: times(random.int(0, 2), () => ({
      of: random.pick(['store', 'store', 'gke', 'kubernetes', 'listing'] as const),
      cluster: anyCluster(),
      ...period(random, 5, 60, 25),
    })),
    acts: acts(random, clusters, outsider, sizeRules, rush).sort((a, b) => a.at - b.at),
    // With only some kinds at a time, runs get far enough to meet them in their later steps too.
    rates: Object.fromEntries(FAULTS.map((kind) => [kind, random.pick([0, 0.04, 0.15])])) as History['rates'],
  };
}

function cluster(random: Random, name: string, pools: string[], rush?: number): ClusterSpec {
  const regional = random.chance(0.25);
  const pool = (name: string): PoolSpec => ({
    name,
    nodes: name === 'apps' ? 2 : 1,
    ...(regional && { zones: ['europe-west1-b', 'europe-west1-c'] }),
    ...(random.chance(0.5) && { autoscaling: { enabled: true, minNodeCount: 1, maxNodeCount: 5 } }),
    ...(random.chance(0.1) && { strategy: 'BLUE_GREEN' }),
  });
  return {
    id: `${PROJECT}/europe-west1${regional ? '' : '-b'}/${name}`,
    pools: pools.map(pool),
    channel: random.pick(['REGULAR', null]),
    caExpiresAt: START + (rush || random.chance(0.5) ? 20 : 3000) * DAY,
    workloads: [
      {
        name: 'shop/cart',
        pool: 'apps',
        ...(random.chance(0.5) && { failsOn: NEW_VERSION }),
        ...(random.chance(0.2) && { budget: { maxUnavailable: 1 } }),
      },
      // It fails on the new version too, and is no reason to roll that back.
      ...(random.chance(0.3) ? [{ name: 'shop/broken', replicas: 1, failsOn: 'everywhere' }] : []),
    ],
    namespaces: [
      { name: 'pr-1', ageMs: TTL_MS - random.int(0, 50) * MINUTE },
      { name: 'pr-2', ageMs: TTL_MS - ((rush ?? minute(random, 0, 50)) - START) },
      { name: 'pr-kept', ageMs: 2 * TTL_MS, annotations: { 'steward/protect': 'true' } },
      { name: 'pr-young', ageMs: HOUR },
    ],
  };
}

/** A sleep and a peak may overlap, and either may last into the calm. */
function sizeRulesFor(random: Random, cluster: string, pool: string): SizeRule[] {
  const rule = (kind: SizeRule['kind'], size: number) => ({
    kind,
    cluster,
    pool,
    size,
    ...period(random, 5, 75, 50),
  });
  return [
    ...(random.chance(pool === 'apps' ? 0.8 : 0.3)
      ? [rule('sleep', pool === 'apps' ? random.int(0, 1) : 0)]
      : []),
    ...(random.chance(0.3) ? [rule('peak', 4)] : []),
  ];
}

function bringSleepTo(from: number, rules: SizeRule[], cluster: string, random: Random): void {
  const sleep = rules.find((rule) => rule.kind === 'sleep' && rule.cluster === cluster);
  const period = { from, until: from + random.int(5, 50) * MINUTE };
  if (sleep) Object.assign(sleep, period);
  else rules.push({ kind: 'sleep', cluster, pool: 'batch', size: 0, ...period });
}

function acts(
  random: Random,
  clusters: ClusterSpec[],
  outsider: ClusterSpec,
  rules: SizeRule[],
  rush?: number,
): Act[] {
  const all: Act[] = [];
  const add = (probability: number, cluster: string, act: object, at = second(random, 8, 85)) => {
    if (random.chance(probability)) all.push({ at, cluster, ...act } as Act);
  };
  const ask = (probability: number, cluster: string, body: object) =>
    add(probability, cluster, { kind: 'request', body });

  for (const { id, pools } of clusters) {
    const upgradeAt = rush ? rush - random.int(60, 240) * SECOND : second(random, 8, 60);
    add(rush ? 1 : 0.6, id, { kind: 'upgrade pool', pool: 'apps' }, upgradeAt);
    // Around the time at which a rotation recreates that pool.
    if (pools[1]) add(0.4, id, { kind: 'upgrade pool', pool: pools[1].name }, second(random, 40, 85));
    add(0.1, id, { kind: 'bad deploy', pool: 'apps' }, upgradeAt + random.int(0, 10) * MINUTE);
    add(0.1, id, { kind: 'upgrade control plane' });
    add(0.06, id, { kind: 'start rotation' });
    add(0.5, id, { kind: 'add exclusion' });
    add(0.5, id, { kind: 'add exclusion' });
    add(0.5, id, { kind: 'protect', namespace: 'pr-1' });
    add(0.2, id, { kind: 'recreate namespace', namespace: 'pr-2' });
    add(0.15, id, { kind: 'cancel', choice: random.int(0, 99) });
    ask(0.12, id, { action: 'upgrade', pool: random.pick(pools).name });
    ask(0.12, id, { action: 'rotate', kind: 'credentials' });
    ask(0.3, id, { action: 'hold', for: '30m' });
    ask(0.1, id, { action: 'release' });
    ask(0.1, id, { action: 'cleanup' });
    ask(0.1, id, { action: 'sleep', pool: 'apps', onHarm: 'proceed', dryRun: true });
    for (const { name: pool, autoscaling } of pools) {
      // Nobody could tell a person's size from the same size in a write of steward's that went unanswered.
      const [theirs, asked] = random.pick([
        [3, 5],
        [5, 3],
      ]);
      const ruled = rules.some((rule) => rule.cluster === id && rule.pool === pool);
      const change = autoscaling ? { kind: 'set maximum', to: 7 } : { kind: 'set size', to: theirs };
      add(ruled ? 0.3 : 0.1, id, { pool, ...change });
      add(0.15, id, { kind: 'repair pool', pool });
      add(0.08, id, { kind: 'cordon', pool });
      ask(autoscaling ? 0 : 0.12, id, { action: 'resize', pool, nodesPerZone: asked, onHarm: 'proceed' });
      ask(0.08, id, { action: 'sleep', pool, for: formatDuration(OVERRIDE_MS), onHarm: 'proceed' });
      ask(0.08, id, { action: 'wake', pool, for: formatDuration(OVERRIDE_MS) });
    }
  }
  add(0.2, outsider.id, { kind: 'upgrade pool', pool: 'apps' });
  ask(0.2, outsider.id, { action: 'sleep', pool: 'apps', onHarm: 'proceed' });
  if (random.chance(0.15)) {
    const { from, until } = period(random, 5, 55, 25);
    add(1, outsider.id, { kind: 'pause' }, from);
    add(1, outsider.id, { kind: 'resume' }, until);
  }
  return all;
}

function minute(random: Random, first: number, last: number): number {
  return START + random.int(first, last) * MINUTE;
}

function second(random: Random, first: number, last: number): number {
  return minute(random, first, last) + random.int(0, 59) * SECOND;
}

/** In minutes: the earliest start, how much later it may be, and the greatest length. */
function period(random: Random, first: number, leeway: number, longest: number): Period {
  const from = minute(random, first, first + leeway);
  return { from, until: from + random.int(1, longest) * MINUTE };
}

function times<T>(count: number, make: () => T): T[] {
  return Array.from({ length: count }, make);
}

export function during({ from, until }: Period, at: number): boolean {
  return from <= at && at < until;
}

import * as z from 'zod';
import type { Cluster } from '../clients/gke-model.ts';
import type { Kube } from '../clients/kube.ts';
import { checkCron } from '../time/cron.ts';
import { accessSchemas } from './access.ts';
import { Calendars } from './calendars.ts';
import type { Path } from './faults.ts';
import { checkedBy, Mode, Name, ruleFields, TimeSpan, Zone, type Groups } from './fields.ts';
import { groupFields, ProjectId } from './groups.ts';
import { Channel } from './notify.ts';
import { ExceptPools, Glob, Globs } from './patterns.ts';
import { Prices } from './prices.ts';

/** What every rule has. */
export interface Rule {
  id: string;
  /** Absent from a rule that spans several groups. Its section then has `appliesTo`. */
  group?: Groups;
  mode?: Mode | undefined;
}

/** A feature's part of the policy. */
export interface PolicySection<OwnRule extends Rule = Rule> {
  /** The top-level key, which holds a list of rules. */
  key: string;
  /** Spread `ruleFields` into it. */
  rule: z.ZodType<OwnRule>;
  /** The keys of a rule, or of a request, that hold patterns. */
  patternKeys?: string[];
  /** Where a rule has patterns further down, such as `['pools', 'names']`. */
  patternPaths?: string[][];
  /** Where a rule names groups, besides `group`. `*` stands for every entry. */
  groupPaths?: string[][];
  /** The keys of a rule that hold `Days`. */
  calendarKeys?: string[];
  /** Completes a rule with the days of the calendars that it names. */
  withCalendars?(rule: OwnRule, calendars: Calendars): OwnRule;
  /** Keys that it adds to each group, and to `limits`. */
  groupFields?: z.ZodRawShape;
  limitFields?: z.ZodRawShape;
  /** Whether a rule applies to a cluster of its group. By default it does, unless its `pools` match no pool. */
  appliesTo?(rule: OwnRule, cluster: Cluster, policy: Policy): boolean;
  /** For rules that select objects in a cluster, such as namespaces: whether this one selects any there. */
  matchesInside?(rule: OwnRule, kube: Kube): Promise<boolean>;
  /** Its rules rely on GKE's notifications. */
  needsNotifications?: boolean;
  /** `written` is the policy's data before its defaults were filled in. */
  upgradeSteps?(policy: Policy, written: unknown): UpgradeStep[];
}

export interface PolicyNote {
  path: Path;
  problem: string;
  fix: string;
}

/** What someone who wrote a policy for an earlier version should check or change in it. */
export type UpgradeStep = PolicyNote;

// A feature adds its keys to these with `declare module`, which gives `policy.KEY` its type.
/* eslint-disable @typescript-eslint/no-empty-object-type */
export interface Sections {}
export interface GroupFields {}
export interface LimitFields {}
/* eslint-enable @typescript-eslint/no-empty-object-type */

/** The parts of a `Feature` from which the policy's schema is built. */
export interface Declaration {
  actions: readonly {
    name: string;
    scope: string;
    input: z.ZodObject;
    isInternal?: boolean;
    needsPool?: boolean;
  }[];
  policy?: PolicySection;
}

export function sectionsOf(features: readonly Declaration[]): PolicySection[] {
  return features.flatMap(({ policy }) => policy ?? []);
}

/** The top-level keys that hold rules. */
export function ruleKeysOf(sections: readonly PolicySection[]): string[] {
  return [...sections.map(({ key }) => key), 'jobs', 'reactions'];
}

/** A request without its cluster. `pool` is a glob here. */
export interface RunTemplate {
  action: string;
  pool?: string;
  dryRun?: boolean;
  [input: string]: unknown;
}

const limitFields = {
  freezes: z
    .array(
      z.strictObject({
        during: TimeSpan.describe('When nothing disruptive may start.'),
        group: ruleFields.group.optional().describe('The frozen group. The whole fleet by default.'),
        reason: z.string().max(200).optional(),
        holdUpgrades: z.boolean().default(false).describe("Also keep GKE's automatic upgrades away."),
      }),
    )
    .default([]),
  concurrency: z
    .strictObject({ perCluster: z.int().min(1).optional(), fleet: z.int().min(1).optional() })
    .default({})
    .describe('How many disruptive runs go at once. No limit by default.'),
};

const NamedPools = z.string({ error: 'Say which pools, by a name or a pattern.' }).pipe(Glob);

const CronText = checkedBy(checkCron);

const Words = z.array(z.string()).min(1).optional();

const Filter = z.strictObject({
  type: z.enum(['UpgradeEvent', 'UpgradeAvailableEvent', 'SecurityBulletinEvent', 'UpgradeInfoEvent']),
  resourceType: z.enum(['MASTER', 'NODE_POOL']).optional(),
  pools: Globs.optional(),
  except: ExceptPools,
  state: z
    .array(z.enum(['SCHEDULED', 'STARTED', 'SUCCEEDED', 'FAILED', 'CANCELED']))
    .min(1)
    .optional(),
  eventType: Words,
  severity: Words,
});
export type Filter = z.output<typeof Filter>;

/** A run without a pattern for its pools may be one on the whole cluster, from which no pool can be left out. */
const exceptHasPools = z.refine<{ except?: string[] | undefined; run: RunTemplate }>(
  ({ except, run }) => !except || run.pool !== undefined,
  { path: ['except'], error: 'It leaves pools out of run.pool, so give that too, as in pool: "*".' },
);

/** The keys that no feature owns. */
function coreFields(actions: Declaration['actions']) {
  const templates = actions.map(({ name, scope, input, needsPool }) =>
    input.safeExtend({
      action: z.literal(name),
      dryRun: z.boolean().optional(),
      ...(['pool', 'either'].includes(scope) && { pool: needsPool ? NamedPools : Glob.optional() }),
    }),
  );
  const run = z.discriminatedUnion(
    'action',
    templates as unknown as [z.ZodObject],
  ) as unknown as z.ZodType<RunTemplate>;
  const templateFields = { ...ruleFields, except: ExceptPools, run };
  const Job = z.strictObject({ ...templateFields, cron: CronText, timeZone: Zone.prefault('UTC') });
  const Reaction = z.strictObject({ ...templateFields, when: Filter });
  return {
    version: z.literal(1),
    mode: Mode.default('observe').describe('observe plans and reports; enforce also acts.'),
    projects: z.array(ProjectId).min(1).describe('The projects in which clusters are looked for.'),
    calendars: Calendars,
    jobs: z.array(Job.check(exceptHasPools)).default([]),
    reactions: z.array(Reaction.check(exceptHasPools)).default([]),
    notify: z.array(Channel).default([]).describe('Where messages for people go.'),
    prices: Prices.optional(),
    ...accessSchemas(actions),
  };
}

type Parsed<Shape extends z.ZodRawShape> = z.output<z.ZodObject<Shape>>;

export interface Policy extends Parsed<ReturnType<typeof coreFields>>, Sections {
  groups: Record<string, Parsed<typeof groupFields> & GroupFields>;
  limits: Parsed<typeof limitFields> & LimitFields;
  /** How the features declared their sections. It is not part of the file. */
  sections: PolicySection[];
}

export function policySchema(features: readonly Declaration[]): z.ZodType<Omit<Policy, 'sections'>> {
  const sections = sectionsOf(features);
  const addedTo = (part: 'groupFields' | 'limitFields') =>
    Object.fromEntries(sections.flatMap((section) => Object.entries(section[part] ?? {})));
  const Group = z
    .strictObject({ ...groupFields, ...addedTo('groupFields') })
    .describe('A cluster is in the group when it meets every condition given.');
  const { version, mode, projects, calendars, jobs, reactions, ...rest } = coreFields(
    features.flatMap(({ actions }) => actions).filter(({ isInternal }) => !isInternal),
  );
  const schema = z.strictObject({
    version,
    mode,
    projects,
    groups: z.record(Name, Group).describe('A cluster in no group is never touched.'),
    calendars,
    ...Object.fromEntries(sections.map(({ key, rule }) => [key, z.array(rule).default([])])),
    jobs,
    reactions,
    limits: z.strictObject({ ...addedTo('limitFields'), ...limitFields }).prefault({}),
    ...rest,
  });
  return schema as unknown as z.ZodType<Omit<Policy, 'sections'>>;
}

export function policyJsonSchema(features: readonly Declaration[]): object {
  const schema = z.toJSONSchema(policySchema(features), {
    io: 'input',
    // That keyword is for the command's help, and strict validators refuse those that they do not know.
    override: ({ jsonSchema }) => delete jsonSchema['x-negated'],
  });
  return { title: 'gke-steward policy', ...schema };
}

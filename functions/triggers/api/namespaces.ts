import * as z from 'zod';
import { parseClusterName, type ClusterName } from '../../../shared/clients/names.ts';
import { presentAdvice } from '../../../shared/commands.ts';
import {
  NAMESPACE_STATES,
  type FateView,
  type NamespaceFate,
} from '../../../shared/engine/namespace-fate.ts';
import { withMemoryOrWait } from '../../../shared/memory-budget.ts';
import { parsedBy } from '../../../shared/policy/fields.ts';
import { quote } from '../../../shared/words.ts';
import { Gaps } from '../faults.ts';
import { Problem } from '../http.ts';
import { GapReportingReader } from '../readable.ts';
import { clusterInPolicy } from '../requests.ts';
import { route, type Caller } from './route.ts';
import { ADVICE_FIELDS, Time, time } from './serialize.ts';

const ApiNamespace = z
  .object({
    name: z.string(),
    state: z.enum(NAMESPACE_STATES),
    keptBecause: z.string().optional().describe('For `kept`: why, as a stable code such as `protected`.'),
    description: z.string().describe('Why.'),
    commands: ADVICE_FIELDS.commands,
    rule: z.string().optional(),
    expiresAt: Time.optional(),
    deleteAfter: Time.optional().describe('The earliest time of its deletion, as things stand.'),
    pendingRequest: z
      .string()
      .optional()
      .describe('The run that asks to put off its expiry, and has not ended.'),
    awaitsApprovalOf: z.string().optional().describe('The run that will delete it once a person approves.'),
    latestExpiry: Time.optional().describe('How far its expiry can be put off, if there is a limit.'),
    canBePutOff: z.boolean(),
    deletedAt: Time.optional(),
    run: z.string().optional().describe('The run that deleted it.'),
    backup: z.string().optional(),
  })
  .meta({ id: 'Namespace' });
export type ApiNamespace = z.output<typeof ApiNamespace>;

const ApiNamespaces = z.object({
  namespaces: z.array(ApiNamespace).describe('Those that go soonest come first, and the deleted ones last.'),
  gaps: z.array(z.string()).describe('What could not be read.'),
});
export type ApiNamespaces = z.output<typeof ApiNamespaces>;

export const listNamespaces = route({
  method: 'GET',
  path: '/v1/namespaces',
  summary: "Say when each of a cluster's namespaces expires, why it is kept, or that it was deleted.",
  query: z.strictObject({
    cluster: parsedBy(parseClusterName),
    name: z.string().trim().toLowerCase().min(1).max(63).optional().describe('Only namespaces of this name.'),
  }),
  reply: ApiNamespaces,
  async handle(caller, { query: { cluster, name } }) {
    const { namespaces, gaps } = await readNamespaces(caller, cluster, name);
    return { body: { namespaces, gaps } };
  },
});

/** It leaves out the namespaces that the caller may not read. */
export async function readNamespaces(caller: Caller, clusterName: ClusterName, name: string | undefined) {
  const { context, policy, rights } = caller;
  const { cluster, groups } = await clusterInPolicy(context, rights, clusterName, { isForNamespaces: true });
  if (name !== undefined && !rights.mayRead(groups, name))
    throw new Problem(403, `The policy's access gives ${rights.caller} no namespace ${quote(name)}.`);

  const gaps = new Gaps(context.log);
  const view: Omit<FateView, 'kube'> = {
    policy,
    cluster,
    now: context.now(),
    backups: context.backups,
    isSandbox: context.isSandbox,
    records: new GapReportingReader(context.store, gaps),
    attempt: (gap, read) => gaps.attempt(gap, read),
  };
  const fates: NamespaceFate[] = [];
  await withMemoryOrWait(context, async (metered) => {
    const kube = metered.kube(cluster).readOnly();
    for (const feature of context.features)
      fates.push(...((await feature.namespaceFates?.({ ...view, kube }, name)) ?? []));
  });
  const readable = fates.filter((fate) => rights.mayRead(groups, fate.name));
  return { cluster, groups, namespaces: readable.sort(byUrgency).map(serialize), gaps: gaps.list() };
}

function byUrgency(a: NamespaceFate, b: NamespaceFate): number {
  const differences = [
    NAMESPACE_STATES.indexOf(a.state) - NAMESPACE_STATES.indexOf(b.state),
    (a.deleteAfter ?? 0) - (b.deleteAfter ?? 0),
    (b.deletedAt ?? 0) - (a.deletedAt ?? 0),
  ];
  return differences.find((difference) => difference !== 0) ?? a.name.localeCompare(b.name);
}

function serialize(fate: NamespaceFate): ApiNamespace {
  const { name, state, rule, run, backup, canBePutOff = false } = fate;
  const { description, commands } = presentAdvice(fate);
  return {
    name,
    state,
    keptBecause: fate.keptBecause,
    description,
    commands,
    rule,
    expiresAt: time(fate.expiresAt),
    deleteAfter: time(fate.deleteAfter),
    pendingRequest: fate.pendingRequest,
    awaitsApprovalOf: fate.awaitsApprovalOf,
    latestExpiry: time(fate.latestExpiry),
    canBePutOff,
    deletedAt: time(fate.deletedAt),
    run,
    backup,
  };
}

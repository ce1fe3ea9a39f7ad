// Puts off one namespace's expiry, with an annotation. Both this write and a deletion name the version of the
// namespace that they saw, so the API server lets only the first of them through, and neither needs a lock.
import * as z from 'zod';
import { CallError } from '../../../shared/clients/errors.ts';
import { NAMESPACES, type Namespace } from '../../../shared/clients/kube-model.ts';
import { suggestCommand } from '../../../shared/commands.ts';
import type { Action, Decision } from '../../../shared/engine/action.ts';
import type { Stakes } from '../../../shared/engine/run.ts';
import type { RunButton } from '../../../shared/engine/console-section.ts';
import { isObserving } from '../../../shared/engine/coverage.ts';
import { done, next, refuse, wait, type End, type Outcome } from '../../../shared/engine/outcome.ts';
import type { Planning, Step } from '../../../shared/engine/step.ts';
import { putOffUntil } from '../../../shared/fleet/early-wakes.ts';
import { DurationText } from '../../../shared/policy/fields.ts';
import { covering, modeOf } from '../../../shared/policy/select.ts';
import { parseDuration, SECOND } from '../../../shared/time/duration.ts';
import { iso } from '../../../shared/time/instant.ts';
import { isSystemNamespace } from '../../../shared/workloads/system.ts';
import { AT_MAX_TTL } from './advice.ts';
import { firstMatchingRule } from './decide.ts';
import { expiryOf, KEPT_UNTIL, WARNED } from './expiry.ts';
import { readOwnersKeeps } from './owners-keep.ts';
import {
  deletionDueAt,
  heldUntil,
  readKeepRequests,
  recordKeepRequest,
  type Expiring,
} from './postponements.ts';

const Input = z.strictObject({
  namespace: z
    .string({ error: 'Give the name of a namespace.' })
    .trim()
    .toLowerCase()
    .regex(/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/, 'Give the name of one namespace, such as pr-101.')
    .describe('The namespace to keep.'),
  for: z
    .string({ error: 'Say how long to keep it, such as 3d.' })
    .pipe(DurationText)
    .describe('How long from now it lives at least.'),
});
type Input = z.output<typeof Input>;

interface State {
  uid: string;
  /** The expiry that was asked for, before any cap. */
  wanted: number;
}

interface Result {
  /** `capped`: it lives as long as `maxTtl` allows, which is less than was asked for. */
  outcome: 'kept' | 'capped' | 'unchanged' | 'does-not-expire' | 'at-max-ttl' | 'gone';
  expiresAt?: string;
}

/** A later expiry that a namespace can be given. */
interface Extension extends Expiring {
  kind: 'extension';
  from: number;
  to: number;
}

export const keep: Action<Input, State, undefined, Result, 'putOffExpiry'> = {
  name: 'keep',
  help: { summary: "Put off a namespace's expiry.", example: 'pr-101 --for 3d', arguments: ['namespace'] },
  scope: 'cluster',
  input: Input,
  locks: () => [],
  onStart: recordKeepRequest,
  plan,
  steps: { putOffExpiry },
};

export const KEEP_BUTTONS: RunButton[] = [
  { label: 'Keep for a day', action: keep.name, fields: { for: '1d' } },
  { label: 'Keep for 3 days', action: keep.name, fields: { for: '3d' } },
  { label: 'Keep for a week', action: keep.name, fields: { for: '7d' } },
];

async function plan(planning: Planning<Input>): Promise<Decision<State, 'putOffExpiry', Result>> {
  const { input, now, run } = planning;
  // The annotation holds whole seconds.
  const wanted = Math.ceil((now + parseDuration(input.for)) / SECOND) * SECOND;
  const extension = await findExtension(planning, { wanted });
  if (extension.kind === 'end') return extension;

  const { metadata, from, to } = extension;
  const notes = [`Its expiry moves from ${iso(from)} to ${iso(to)}.`];
  if (to < wanted) notes.push("Its rule's maxTtl allows no more.");
  // The summary has no time in it, since that would change with each plan, and so undo an approval.
  const summary = `Keep namespace ${input.namespace} for ${input.for}.`;
  return {
    kind: 'plan',
    summary,
    notes,
    subject: [summary, metadata.uid],
    // A rule can be enforced under a policy that observes. Calling off that rule's deletion has to work there too.
    purpose: isObserving(planning) && !run.cause.rule && isEnforced(planning, metadata) ? 'undo' : 'change',
    stakes: () => stakesOf(planning, extension),
    first: 'putOffExpiry',
    state: { uid: metadata.uid, wanted },
  };
}

async function stakesOf(planning: Planning<Input>, namespace: Expiring): Promise<Stakes> {
  const { run, now, input, records, cluster } = planning;
  const dueAt = Math.max(deletionDueAt(namespace, now), await putOffUntil(records, cluster.id));
  const requests = await readKeepRequests(planning, input.namespace);
  const held = heldUntil(namespace, run.createdAt, requests, now);
  const at = Math.max(dueAt, held);
  const sentences = [`Namespace ${input.namespace} is deleted after ${iso(at)}.`];
  if (held > dueAt)
    sentences.push(`That was due at ${iso(dueAt)}, and waits only as long as this request does.`);
  // Once its maxTtl has passed, a yes comes too late.
  return { ifUnanswered: { text: sentences.join(' '), at: Math.min(at, namespace.expiry.limit ?? at) } };
}

/** It ends only once it has read the later expiry back. */
async function putOffExpiry(step: Step<Input, State>): Promise<Outcome<'putOffExpiry', Result>> {
  const extension = await findExtension(step, step.state);
  if (extension.kind === 'end') return extension;
  const { metadata, from, to } = extension;
  const { name, resourceVersion } = metadata;
  // The warning goes in the same write, so that it cannot count again for a later expiry.
  const annotations = { [KEPT_UNTIL]: iso(to), [WARNED]: null };
  try {
    const blocker = await step.kubeWrite({
      kind: 'harmless',
      isProtective: true,
      description: `Put off the expiry of ${name}.`,
      change: { what: `expiry of namespace ${name}`, before: iso(from), after: iso(to) },
      send: (kube) => kube.patch(`${NAMESPACES}/${name}`, { metadata: { resourceVersion, annotations } }),
    });
    return blocker ?? next('putOffExpiry');
  } catch (error) {
    const hasChanged = error instanceof CallError && (error.status === 409 || error.status === 404);
    if (!hasChanged) throw error;
    return wait(`Namespace ${name} changed at the last moment. Looking again.`, { everyMs: SECOND });
  }
}

/** Reads the namespace. Returns how the run ends, unless there is a write to make. `uid` is set once it has begun. */
async function findExtension(
  planning: Planning<Input>,
  { uid, wanted }: Pick<State, 'wanted'> & Partial<State>,
): Promise<Extension | End<Result>> {
  const { kube, now, input } = planning;
  const name = input.namespace;
  const metadata = (await kube.find<Namespace>(`${NAMESPACES}/${name}`))?.metadata;
  if (!metadata) return gone(planning, `There is no namespace ${name} on ${planning.cluster.id}.`);
  if (metadata.deletionTimestamp) return gone(planning, `It is too late: ${name} is being deleted.`);
  if (uid && uid !== metadata.uid) return gone(planning, `Namespace ${name} was deleted, and made again.`);

  const rule = ruleOf(planning, metadata);
  if (!rule || isSystemNamespace(metadata)) return doesNotExpire(name, 'No cleanup rule selects it.');
  if (!isEnforced(planning, metadata) && !isObserving(planning))
    return doesNotExpire(name, `Rule ${rule.id} only observes.`);
  const expiry = expiryOf(metadata, rule, now, (await readOwnersKeeps(kube, name)).get(name));
  if (expiry.at === undefined) return doesNotExpire(name, expiry.why);

  const limit = Math.floor((expiry.limit ?? Infinity) / SECOND) * SECOND;
  const to = Math.min(wanted, limit);
  if (to > expiry.at && limit > now)
    return { kind: 'extension', metadata, expiry, rule, from: expiry.at, to };

  const expiresAt = iso(expiry.at);
  const expires = `Namespace ${name} expires at ${expiresAt}.`;
  const hasBegun = uid !== undefined;
  if (expiry.at >= wanted) {
    if (hasBegun) return done(expires, { result: { outcome: 'kept', expiresAt } });
    return done(`${expires} That is late enough.`, { result: { outcome: 'unchanged', expiresAt } });
  }
  if (hasBegun && limit > now)
    return done(`${expires} Its rule's maxTtl allows no more.`, { result: { outcome: 'capped', expiresAt } });
  const reason = `The expiry of ${name} stays at ${expiresAt}. ${AT_MAX_TTL}`;
  return refuse('policy', reason, { result: { outcome: 'at-max-ttl', expiresAt } });
}

function ruleOf({ policy, cluster }: Planning<Input>, metadata: Namespace['metadata']) {
  return firstMatchingRule(covering(policy, policy.cleanup, cluster))(metadata);
}

function isEnforced(planning: Planning<Input>, metadata: Namespace['metadata']): boolean {
  return modeOf(planning.policy, ruleOf(planning, metadata)) === 'enforce';
}

function doesNotExpire(name: string, why: string): End<Result> {
  return done(`Namespace ${name} does not expire. ${why}`, { result: { outcome: 'does-not-expire' } });
}

function gone({ cluster, input }: Planning<Input>, reason: string): End<Result> {
  const commands = [
    suggestCommand('look for its backup', 'steward', 'namespaces', cluster.id, input.namespace),
  ];
  return refuse('not-found', reason, { commands, result: { outcome: 'gone' } });
}

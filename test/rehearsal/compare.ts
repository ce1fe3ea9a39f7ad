// Holds a forecast against what the engine then does. Sizes, deletions and exclusions are read from the sandbox.
import { readOutcome } from '../../cli/rehearsal/outcome.ts';
import { Rehearsal } from '../../cli/rehearsal/play.ts';
import { Simulation } from '../../cli/simulation.ts';
import { answer } from '../../functions/triggers/http.ts';
import { ops } from '../../functions/triggers/ops.ts';
import { repeatableIssuer } from '../../sandbox/certificates.ts';
import { Sandbox } from '../../sandbox/sandbox.ts';
import { FREEZE_NAME } from '../../shared/fleet/exclusions.ts';
import { MINUTE } from '../../shared/time/duration.ts';
import { iso } from '../../shared/time/instant.ts';

/** What the docs promise, and the minute between two looks at the sandbox. A deletion takes two passes. */
const latenessOf = ({ action }) => (action === 'cleanup' ? 11 : 6) * MINUTE;

/** By then a resize is over, and the autoscaler has removed what the end of a peak left to it. */
const SETTLES_MS = 12 * MINUTE;

/** Returns how they differ, and the action of each change that was compared. */
export async function compare({ fleet, policy, from, until, laterAt }) {
  const { happened, refused, errors, midway } = await rehearse({ fleet, policy }, laterAt, until);
  // As `steward plan --fleet` does it.
  const planner = new Simulation(await Sandbox.create(fleet, repeatableIssuer()), policy);

  const differences = [...errors];
  const compared = [];
  const plans = {
    'at the start': await forecast(planner, from, until),
    'with --at': await forecast(planner, laterAt, until),
    midway,
  };
  for (const [name, plan] of Object.entries(plans)) {
    const start = Date.parse(plan.from);
    const changes = plan.changes.map((change) => ({ ...change, at: Date.parse(change.at) }));
    const found = [
      ...plan.gaps,
      ...compareChanges(
        changes,
        happened.filter((each) => isInPeriod(each, start)).map((each) => cutTo(each, start)),
        until,
      ),
      ...compareRefusals(plan.refusals, refused, start),
    ];
    differences.push(...found.map((text) => `${name} (${plan.from}): ${text}`));
    compared.push(...changes.map(({ action }) => action), ...plan.refusals.map(() => 'refusal'));
  }
  return { differences, compared };
}

// An exclusion lasts, so a forecast that starts during one has it too.
const isInPeriod = ({ at, until }, start) => (until === undefined ? at >= start : until > start);
const cutTo = (change, start) => ({ ...change, at: Math.max(change.at, start) });

async function forecast({ context }, start, until) {
  const query = new URLSearchParams({ at: iso(start), for: `${(until - start) / MINUTE}m` });
  const request = {
    method: 'GET',
    url: new URL(`http://steward/v1/plan?${query}`),
    headers: {},
    body: Buffer.alloc(0),
  };
  const { status, body } = await answer(context, ops, request);
  if (status !== 200) throw new Error(body.detail);
  return body;
}

async function rehearse(script, laterAt, until) {
  const rehearsal = await Rehearsal.create(script);
  const { world } = rehearsal.simulation.sandbox;
  const sizes = new Map();
  const seen = new Map();
  const see = (key, change) => seen.set(key, seen.get(key) ?? change);
  const look = (now) => {
    for (const { id, namespaces } of script.fleet.clusters) {
      const { pools, objects, maintenancePolicy } = world.clusters[id];
      for (const { name, targets } of pools)
        sizes.set(
          `${id} ${name} ${now}`,
          Object.values(targets).reduce((a, b) => a + b),
        );
      for (const { name } of namespaces) {
        const isDeleted = !objects.namespaces[name] || objects.namespaces[name].metadata.deletionTimestamp;
        if (isDeleted) see(`${id} ${name}`, { action: 'cleanup', cluster: id, namespace: name, at: now });
      }
      const exclusion = maintenancePolicy.window?.maintenanceExclusions?.[FREEZE_NAME];
      const [start, end] = [exclusion?.startTime, exclusion?.endTime].map((time) => time?.seconds * 1000);
      if (start <= now && now < end)
        see(`${id} ${end}`, { action: 'exclude-for-freeze', cluster: id, at: now, until: end });
    }
  };
  await rehearsal.playUntil(laterAt, look);
  // As a deployment does it, from its records.
  const midway = await forecast(rehearsal.simulation, laterAt, until);
  await rehearsal.playUntil(until, look);

  const { runs, errors } = await readOutcome(rehearsal);
  const timeOf = ({ writes, endedAt }) => Date.parse(writes[0]?.at ?? endedAt);
  const asChange = (run) => {
    const { action, cluster, pool } = run;
    const at = timeOf(run);
    const later = runs.filter((each) => each.cluster === cluster && each.pool === pool && timeOf(each) > at);
    const settledAt = Math.min(at + SETTLES_MS, until, ...later.map(timeOf));
    return {
      action,
      cluster,
      pool,
      at,
      nodes: sizes.get(`${cluster} ${pool} ${settledAt - (settledAt % MINUTE)}`),
    };
  };
  const isReadFromSandbox = ({ action }) => ['cleanup', 'exclude-for-freeze'].includes(action);
  const tookEffect = ({ status, writes }) => status === 'succeeded' || writes.length > 0;
  return {
    happened: [
      ...seen.values(),
      ...runs.filter((run) => tookEffect(run) && !isReadFromSandbox(run)).map(asChange),
    ],
    refused: runs.filter(
      ({ status, writes }) => ['refused', 'failed'].includes(status) && writes.length === 0,
    ),
    errors,
    midway,
  };
}

function subjectOf({ cluster, pool, namespace, action }) {
  return `${cluster} ${pool ?? namespace ?? action}`;
}

function show(change) {
  return change
    ? `${change.action} at ${iso(change.at)}${change.pool ? ` to ${change.nodes}` : ''}`
    : 'nothing';
}

/** The first difference for each pool, namespace and other subject. */
function compareChanges(forecastChanges, happened, until) {
  const [expected, actual] = [forecastChanges, happened].map((changes) =>
    Map.groupBy(
      changes.toSorted((a, b) => a.at - b.at),
      subjectOf,
    ),
  );
  return [...new Set([...expected.keys(), ...actual.keys()])].flatMap((subject) => {
    const [said, done] = [expected.get(subject) ?? [], actual.get(subject) ?? []];
    const pairs = Array.from({ length: Math.max(said.length, done.length) }, (_, i) => [said[i], done[i]]);
    const differing = pairs.find(([change, real]) => !agrees(change, real, until));
    return differing ? `${subject}: forecast ${show(differing[0])}, engine ${show(differing[1])}` : [];
  });
}

function agrees(change, real, until) {
  if (!change) return false;
  const latest = change.isEarliest ? Infinity : change.at + latenessOf(change);
  if (!real) return latest >= until;
  return (
    real.action === change.action && real.nodes === change.nodes && real.at >= change.at && real.at <= latest
  );
}

/** A rule that goes on being refused is forecast once. The engine says so once too, which can be before the start. */
function compareRefusals(forecastRefusals, refused, start) {
  const keyOf = ({ cluster, pool, rule }) => `${cluster} ${pool} ${rule}`;
  const [said, ever] = [forecastRefusals, refused].map((all) => new Set(all.map(keyOf)));
  const inPeriod = refused.filter(({ endedAt }) => Date.parse(endedAt) >= start);
  return [
    ...forecastRefusals
      .filter((each) => !ever.has(keyOf(each)))
      .map((each) => `${keyOf(each)}: not refused at ${each.at}. ${each.reason}`),
    ...inPeriod
      .filter((each) => !said.has(keyOf(each)))
      .map((each) => `${keyOf(each)}: refused at ${each.endedAt}. ${each.reason}`),
  ];
}

// Today's code takes over a store of release 0.1.0, and then a released worker finishes its step.
// `record-late-writes.ts` made the samples from the release's own code.
import { globSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { Simulation } from '../../cli/simulation.ts';
import { Sandbox } from '../../sandbox/sandbox.ts';
import { Status } from '../../sandbox/gke/errors.ts';
import { Conflict } from '../../shared/store/store.ts';
import { MINUTE } from '../../shared/time/duration.ts';
import { ID, playOut, policyOf } from '../formats/scenes.ts';
import { reusingIssuer } from '../support/certificates.ts';
import { ROOT } from '../support/system.ts';
import { allowingFor, callLater, outcomeOf, SCENES } from './scenes.ts';

const samples = globSync(join(ROOT, 'test/release/late-writes/*.jsonl')).flatMap((file) =>
  readFileSync(file, 'utf8')
    .trim()
    .split('\n')
    .map((line) => ({ name: basename(file, '.jsonl'), ...JSON.parse(line) })),
);

/** A worker that writes to a cluster has a lease of two minutes. It comes within that, and long after. */
const cases = samples.flatMap((sample) =>
  (sample.at.startsWith('save') ? [3] : [1, 8]).map((minutes) => ({ ...sample, minutes })),
);

const keyOf = ({ collection, id }) => `${collection}/${id}`;

/** As in the release, a save is conditional on the versions that the worker has read. It stops at a refusal. */
async function finishStep({ sandbox, context }, late, versions) {
  const renamed = [];
  const rename = (body) => renamed.reduce((text, names) => text.replaceAll(...names), body);
  try {
    for (const { commit, gke, request, operation, kube } of late) {
      if (gke) renamed.push([operation, (await sandbox.gke.call(gke, request)).name]);
      if (kube && (await sandbox.callKube(sandbox.cluster(ID), kube)).status >= 400) return;
      if (!commit) continue;
      const writes = commit.map(({ document, ...write }) => ({
        ...write,
        expected: versions.get(keyOf(write)),
        document: document && { ...document, body: rename(document.body) },
      }));
      const saved = await context.store.commit(writes);
      writes.forEach((write, i) => versions.set(keyOf(write), write.document && saved[i]));
    }
  } catch (error) {
    if (!(error instanceof Conflict || error instanceof Status)) throw error;
  }
}

test.each(cases)('$name ends as it did in the release, with "$at" $minutes minutes late', async (sample) => {
  const { name, at, records, fleet, late, minutes, outcome } = sample;
  const scene = SCENES[name];
  const errors = [];
  const log = (severity, message, fields) => {
    if (severity === 'ERROR' && fields?.error) errors.push(fields.error);
  };
  const sandbox = new Sandbox(JSON.parse(JSON.stringify(fleet)));
  sandbox.issue = reusingIssuer();
  const world = new Simulation(sandbox, policyOf(scene), { log, publish: () => Promise.resolve() });
  const saved = await world.context.store.commit(records);
  const versions = new Map(records.map((record, i) => [keyOf(record), saved[i]]));
  let hasFinished = false;
  await callLater(world, minutes * MINUTE, async () => {
    await finishStep(world, late, versions);
    hasFinished = true;
  });
  await playOut(world, scene);

  expect({ hasFinished, errors }).toEqual({ hasFinished: true, errors: [] });
  expect(scene.look(world)).toEqual(scene.expected);
  expect(allowingFor(at, await outcomeOf(world, scene))).toEqual(allowingFor(at, outcome));
});

test('each action of the release has a late write to a cluster, but the guard, which makes none', () => {
  const actions = samples.flatMap(({ at }) => / in (\w+)/.exec(at)?.[1] ?? []);
  expect(new Set(actions)).toEqual(
    new Set('resize sleep wake uncordon upgrade rollback hold release rotate cleanup'.split(' ')),
  );
});

// Records what a worker of release 0.1.0 still writes when it is overtaken:  node test/release/record-late-writes.ts RELEASE_FOLDER
// A sample is the store and the fleet just before a write, and the rest of the worker's step from that write on.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { playOut, policyOf, sandboxOf, withoutKeys } from '../formats/scenes.ts';
import { BothVersions, describeWrite, loadRelease } from './both-versions.ts';
import { outcomeOf, SCENES } from './scenes.ts';

const [releaseFolder] = process.argv.slice(2);
if (!releaseFolder) throw new Error('Usage: node test/release/record-late-writes.ts RELEASE_FOLDER');
const release = await loadRelease(releaseFolder);
const folder = join(import.meta.dirname, 'late-writes');
mkdirSync(folder, { recursive: true });

/** Each write to a cluster, and each save that starts or ends a run. `overlap.ts` also tries all the others. */
const SAMPLED = /^(?!save|wake)|^save .*(plan running|succeeded|failed)$/;
const recorded = new Set();

const withoutVersion = ({ collection, id, document }) => ({ collection, id, document });

for (const [name, scene] of Object.entries(SCENES)) {
  const world = new BothVersions(release, await sandboxOf(scene), policyOf(scene));
  const documents = new Map();
  const samples = [];
  let unfinished;
  world.invoke = async (call) => {
    unfinished = [];
    const result = await call();
    unfinished = undefined;
    return result;
  };
  world.beforeWrite = (write) => {
    const at = describeWrite(write);
    if (unfinished && SAMPLED.test(at) && !recorded.has(at)) {
      const fleet = JSON.parse(JSON.stringify(world.sandbox.world, withoutKeys));
      const sample = {
        at,
        records: [...documents.values()].filter(({ document }) => document),
        fleet,
        late: [],
      };
      recorded.add(at);
      samples.push(sample);
      unfinished.push(sample);
    }
    if (!write.wake) for (const { late } of unfinished ?? []) late.push(write);
    for (const each of write.commit ?? [])
      documents.set(`${each.collection}/${each.id}`, withoutVersion(each));
    const endsStep = write.commit && !at.endsWith('writing');
    if (endsStep) unfinished &&= [];
  };
  await playOut(world, scene);
  world.isReleased = () => false;

  const outcome = await outcomeOf(world, scene);
  const lines = samples.map(({ late, ...sample }) => {
    const writes = late.map(({ commit, gke, request, operation, kube }) =>
      commit ? { commit: commit.map(withoutVersion) } : { gke, request, operation, kube },
    );
    return `${JSON.stringify({ ...sample, late: writes, outcome })}\n`;
  });
  if (lines.length > 0) writeFileSync(join(folder, `${name}.jsonl`), lines.join(''));
}

// Records the store at every step of a scene, as a kill would leave it:  node test/formats/record.ts FOLDER [SCENE...]
import { statusOf, stepOf } from '../../shared/engine/run.ts';
import { existsSync, globSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Simulation } from '../../cli/simulation.ts';
import { playOut, policyOf, sandboxOf, SCENES, withoutKeys } from './scenes.ts';

const [folderName, ...named] = process.argv.slice(2);
if (!folderName) throw new Error('Usage: node test/formats/record.ts FOLDER [SCENE...]');
const folder = join(import.meta.dirname, folderName);
const names = named.length > 0 ? named : Object.keys(SCENES);
const sampleFile = (name) => join(folder, `${name}.jsonl`);
const backupFile = join(folder, 'backup.yaml');

for (const name of names) {
  if (!SCENES[name]) throw new Error(`There is no scene named ${name} in test/formats/scenes.ts.`);
  // What a release stored is never recorded over.
  if (existsSync(sampleFile(name))) throw new Error(`${sampleFile(name)} exists.`);
}
mkdirSync(folder, { recursive: true });

/** One sample of each step in a folder is enough, and they are large. */
function recordedSteps() {
  const lines = globSync(sampleFile('*')).flatMap((file) => readFileSync(file, 'utf8').trim().split('\n'));
  return new Set(lines.map((line) => JSON.parse(line).at));
}

for (const name of names) {
  const recorded = recordedSteps();
  const scene = SCENES[name];
  const policy = policyOf(scene);
  const world = new Simulation(await sandboxOf(scene), policy);
  const { store, backups } = world.context;
  const documents = new Map();
  const samples = new Map();

  const commit = store.commit.bind(store);
  store.commit = async (writes) => {
    const versions = await commit(writes);
    for (const { collection, id, document } of writes)
      documents.set(`${collection}/${id}`, document && { collection, id, document });
    for (const { document } of writes.filter(({ collection }) => collection === 'runs')) {
      const run = JSON.parse(document.body);
      const marks = [run.phase.kind === 'finalizing' && 'ending', run.lease && 'writing'].filter(Boolean);
      const at = [run.action, stepOf(run) ?? 'plan', statusOf(run), ...marks].join(' ');
      const sample = {
        at,
        policy,
        records: [...documents.values()].filter(Boolean),
        fleet: world.sandbox.world,
      };
      if (document.dueAt && !samples.has(at) && !recorded.has(at))
        samples.set(at, JSON.stringify(sample, withoutKeys));
    }
    return versions;
  };
  await playOut(world, scene);
  writeFileSync(sampleFile(name), `${[...samples.values()].join('\n')}\n`);
  const backup = [...backups.files.values()].at(-1);
  if (backup && !existsSync(backupFile)) writeFileSync(backupFile, backup);
}

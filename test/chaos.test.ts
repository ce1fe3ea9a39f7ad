import { readFileSync } from 'node:fs';
import { check } from '../chaos/check.ts';
import { generate } from '../chaos/history.ts';
import { narrate } from '../chaos/journal.ts';
import { MUTANTS } from '../chaos/mutants.ts';
import { play } from '../chaos/play.ts';

// A sample of `make chaos`, which also replays a seed that fails here.

test.each([1, 2, 3, 4, 5, 6])('history %i breaks no promise', async (seed) => {
  expect(check(await play(generate(seed)))).toEqual([]);
});

test('a seed replays its history', async () => {
  const story = narrate(await play(generate(7)));
  expect(story).toContainEqual(expect.stringContaining(' fault '));
  expect(narrate(await play(generate(7)))).toEqual(story);
});

test.each(MUTANTS)(
  'the mutant without $without fits the source, and is in the docs',
  ({ without, file, find }) => {
    const read = (path) => readFileSync(new URL(`../${path}`, import.meta.url), 'utf8');
    expect(read(file).split(find)).toHaveLength(2);
    expect(read('docs/reliability.md').toLowerCase().replaceAll('`', '')).toContain(without);
  },
);

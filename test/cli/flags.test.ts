// Commands and flags are found in the command's help, so a new one fails here until it has a case.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { actions } from '../../functions/actions/index.ts';
import { ACME_POLICY } from '../../sandbox/acme.ts';
import { concurrently } from '../../shared/concurrently.ts';
import { served } from '../support/served.ts';
import { THOROUGH } from '../support/system.ts';
import { DEV, overTheWire, simulate } from '../support/world.ts';
import { runServer, testActions } from './flags/actions.ts';
import { testFleetCommands } from './flags/fleet.ts';
import { testFleetFiles } from './flags/fleet-file.ts';
import { openShell, tested } from './flags/harness.ts';
import { COMMANDS, spellingsOf } from './flags/help.ts';
import { testLocalCommands } from './flags/local.ts';
import { testNamespaceCommands } from './flags/namespaces.ts';
import { testPolicyPush } from './flags/policy.ts';
import { testRehearsals } from './flags/rehearse.ts';
import { testVerify } from './flags/verify.ts';
import { testStateCommands } from './flags/state.ts';

describe('actions', testActions);
describe('without a server', testLocalCommands);
describe('on a fleet', testFleetCommands);
describe('on a fleet file', testFleetFiles);
describe('on a policy', testPolicyPush);
describe('on the state', testStateCommands);
describe('in a rehearsal', testRehearsals);
describe('in a trial', testVerify);
describe('on any Kubernetes cluster', testNamespaceCommands);

test('every flag in the help has a case, and every case a flag', () => {
  const listed = Object.keys(COMMANDS).flatMap((name) => spellingsOf(name).map((flag) => `${name} ${flag}`));
  // Each command's --help is how its flags were found.
  const untested = listed.filter((pair) => !tested.has(pair) && !pair.endsWith(' --help'));
  expect(
    untested.map((pair) => `Add a testFlags case in test/cli/flags that shows the effect of: ${pair}`),
  ).toEqual([]);
  expect({ notInHelp: [...tested].filter((pair) => !listed.includes(pair)) }).toEqual({ notInHelp: [] });
});

test('the examples in the help are understood by the built command', async () => {
  const { folder, run, launch } = await openShell({ built: true });
  const world = await simulate({ now: Date.now() });
  const { settings } = await overTheWire(world.sandbox);
  const [fleetUrl, { url: runsUrl }] = [await served(world), await runServer()];
  for (const file of ['steward.yaml', 'old.yaml']) writeFileSync(join(folder, file), ACME_POLICY);
  // Those that need a control plane are run with their flags' cases, and `demo` has no arguments.
  // The manual's examples have many rehearsals.
  const isRunElsewhere = ([name, next]) =>
    ['restore', 'demo'].includes(name) ||
    (name === 'rehearse' && !THOROUGH) ||
    (name === 'cleanup' && next.startsWith('-'));
  const examples = Object.values(COMMANDS)
    .flatMap((command) => (THOROUGH ? command.examples : command.examples.slice(-1)))
    .filter((words) => !isRunElsewhere(words));
  const extraFlags = { serve: ['--port=0'], init: ['--output=new.yaml', '--force'], doctor: ['--wait=0s'] };

  await concurrently(examples, 4, async (example) => {
    const [name, next] = example;
    const isAction = actions.some((action) => action.name === name);
    const env = { ...settings, STEWARD_SERVER: isAction && !next?.startsWith('-') ? runsUrl : fleetUrl };
    const words = example.map((word) => word.replace('https://OPS_URL', fleetUrl));
    words.push(...(isAction ? ['--dry-run'] : (extraFlags[name] ?? [])));
    if (['serve', 'console'].includes(name)) return launch(words, { env });
    // A run's ID in an example is nobody's, so exit 1 is in order. Exit 2 is a mistake in what was typed.
    const { code, stderr } = await run(words, { env });
    expect({ example, stderr, understood: code === 0 || code === 1 }).toEqual({
      example,
      stderr,
      understood: true,
    });
  });
});

test('a flag that would have no effect is refused, and nothing is sent', async () => {
  const { run } = await openShell();
  const server = await runServer();
  const sleep = `sleep ${DEV} apps --yes`;
  const refusals = [
    [`--version 1.33.5-gke.1162000 upgrade ${DEV} apps --yes`, /flags go after its name/],
    [`hold ${DEV} --for 1d --yes --reason --dry-run`, /--reason needs a value/],
    ['pause --reason --json', /--reason needs a value/],
    [`hold ${DEV} --for 1d --reason -y`, /--reason needs a value/],
    [`${sleep} --for 1h --for=2h`, /--for is given twice/],
    [`cleanup ${DEV} -l a=b --selector c=d`, /--selector is given twice/],
    [`cleanup ${DEV} --selector=`, /--selector is empty/],
    ['status --server=', /--server is empty/],
    [`${sleep} --time-zone Mars/Olympus`, /Mars/],
    [`${sleep} --sandbox --async`, /--async.*--sandbox/],
    [`${sleep} --policy steward.yaml`, /--policy needs --sandbox/],
    [`status --server ${server.url} --policy steward.yaml`, /neither --sandbox nor --policy/],
    ['serve --speed 5', /--speed needs --sandbox/],
    ['runs 4f1c --status failed', /--status is for the list/],
    ['release --all --yes --time-zone UTC', /--time-zone needs a cluster/],
    ['release --all --yes --if-revision 00000000', /--if-revision needs a cluster/],
    ['release --all --yes --async --wait 5m', /--wait.*--async/],
    [`release ${DEV} --reason done`, /--reason does not go with a cluster/],
    ['cleanup --rule previews', /--rule needs a cluster/],
    ['cleanup --backup-secrets --no-backup-secrets', /not both/],
    ['cleanup --backup-secrets --no-backup', /saves nothing/],
    ['cleanup --strip-finalizers stuck --selector a=b', /--selector does not go with --strip-finalizers/],
  ];
  await concurrently(refusals, 4, async ([line, reason]) => {
    const { code, stderr } = await run(line.split(' '), { env: { STEWARD_SERVER: server.url } });
    expect({ line, code, stderr }).toEqual({ line, code: 2, stderr: expect.stringMatching(reason) });
  });
  expect(server.requests).toEqual([]);
});

// The commands that write or take a fleet file.
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { parse } from 'yaml';
import { client, scratchFile } from '../../support/processes.ts';
import { kill } from '../../support/system.ts';
import { DEV, onCleanup, overTheWire, policyText, PROD, simulate } from '../../support/world.ts';
import { testFlags } from './harness.ts';

/** Every command that reads `fleetFile` prints this. */
export const FLEET_GAP = 'a made-up gap';
const OWN = 'own-dev/europe-west1-b/mine';
let files = 0;

export function fleetFile(id = DEV) {
  const cluster = { id, pools: [{ name: 'apps', nodes: 2 }], namespaces: [{ name: 'pr-7' }] };
  // A process prints each gap only once, and most commands here share one.
  const unread = [`${FLEET_GAP} ${++files}`];
  return scratchFile('fleet.json', JSON.stringify({ unread, clusters: [cluster] }));
}

/** For `node --require`: no timeout of a second or more ever ends, so a command that waits for one hangs. */
const ENDLESS_TIMEOUTS = `
const stretch = (ms) => (ms >= 1000 ? 2 ** 31 - 1 : ms);
const [later, timeout] = [setTimeout, AbortSignal.timeout];
globalThis.setTimeout = (work, ms, ...rest) => later(work, stretch(ms), ...rest);
AbortSignal.timeout = (ms) => timeout(stretch(ms));`;

export function testFleetFiles() {
  const shown = {
    status: [[], { clusters: [{ id: OWN }] }],
    plan: [[], { pools: [{ cluster: OWN, pool: 'apps' }] }],
    doctor: [[], { clusters: 1 }],
    explain: [['mine', 'apps'], { subjects: [{ kind: 'pool', name: 'apps' }] }],
    namespaces: [['mine', 'pr-7'], { namespaces: [{ name: 'pr-7', expiresAt: '2027-01-07T08:00:00Z' }] }],
    report: [[], { savings: { currency: 'USD' } }],
    init: [[], { clusters: [OWN] }],
    demo: [
      [],
      { runs: expect.arrayContaining([expect.objectContaining({ action: 'sleep', cluster: OWN })]) },
    ],
  };
  for (const [command, [words, expected]] of Object.entries(shown)) {
    testFlags(command, '--fleet --json', async ({ run }) => {
      const { stdout, stderr } = await run([command, ...words, '--fleet', fleetFile(OWN), '--json']);
      expect(JSON.parse(stdout)).toMatchObject(expected);
      expect(stderr).toContain(FLEET_GAP);
    });
  }

  testFlags('status', '--fleet --policy', async ({ json }) => {
    // The policy also names acme-prod, which is then empty and no gap.
    const policy = scratchFile('p.yaml', policyText());
    expect(await json(['status', '--fleet', fleetFile(), '--policy', policy])).toMatchObject({ gaps: [] });
  });

  testFlags('serve', '--fleet', async ({ launch, run }) => {
    const flags = ['--port=0', '--data=kept', '--json'];
    const child = await launch(['serve', '--fleet', fleetFile(OWN), ...flags]);
    const { body } = await client(JSON.parse(child.output.stdout).url).get('/v1/status');
    expect(body.clusters).toMatchObject([{ id: OWN }]);
    await kill(child, 'SIGTERM');
    // Its records are about the first fleet.
    expect(await run(['serve', '--fleet', fleetFile(), ...flags])).toMatchObject({ code: 2 });
  });

  testFlags('snapshot', '--sandbox --fleet -o --output --force --json', async ({ folder, json, run }) => {
    const read = (name) => readFileSync(join(folder, name), 'utf8');
    writeFileSync(join(folder, 'fleet.yaml'), 'precious');
    expect(await run(['snapshot', '--sandbox'])).toMatchObject({ code: 2 });
    expect(read('fleet.yaml')).toBe('precious');
    await Promise.all([
      json(['snapshot', '--sandbox', '--output=fleet.yaml', '--force']),
      json(['snapshot', '--fleet', fleetFile(OWN), '-o', 'own.json']),
    ]);
    expect(parse(read('fleet.yaml')).clusters).toHaveLength(2);
    expect(JSON.parse(read('own.json')).clusters).toMatchObject([{ id: OWN }]);
  });

  testFlags(
    'snapshot',
    '--wait',
    async ({ folder, run }) => {
      const { sandbox } = await simulate();
      const { settings } = await overTheWire(sandbox);
      // As behind a firewall, the connection is neither answered nor refused.
      const silent = createServer((socket) => socket.resume().on('error', () => undefined));
      await once(silent.listen(0, '127.0.0.1'), 'listening');
      onCleanup(() => silent.close());
      sandbox.cluster(PROD).fronts[0].address = `127.0.0.1:${silent.address().port}`;

      const preload = JSON.stringify(scratchFile('endless.cjs', ENDLESS_TIMEOUTS));
      const env = { ...settings, NODE_OPTIONS: `${process.env.NODE_OPTIONS ?? ''} --require ${preload}` };
      const { code, stderr } = await run(['snapshot', 'acme-prod', '--wait', '100ms'], { env });
      const { clusters } = parse(readFileSync(join(folder, 'fleet.yaml'), 'utf8'));
      expect({ code, stderr, clusters }).toMatchObject({
        code: 1,
        stderr: expect.stringContaining(`[1/1] ${PROD}`),
        clusters: [{ unread: ['workloads and namespaces: no answer'], pools: [{ nodes: 3 }] }],
      });
    },
    // The open connection must not keep the process alive.
    { built: true },
  );
}

// The commands that need no server.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { concurrently } from '../../../shared/concurrently.ts';
import { MINUTE } from '../../../shared/time/duration.ts';
import { receiver } from '../../support/channels.ts';
import { client, scratchFile } from '../../support/processes.ts';
import { eventually, freePorts, ROOT, THOROUGH } from '../../support/system.ts';
import { policyText } from '../../support/world.ts';
import { openShell, tested, testFlags, ZONE } from './harness.ts';
import { COMMANDS } from './help.ts';

export function testLocalCommands() {
  testFlags(
    'steward',
    '--version -V --help -h',
    async ({ output }) => {
      const { version } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
      const usage = expect.stringMatching(/^Usage: steward \[options\] \[command\]/);
      const printed = await Promise.all(['--version', '-V', '--help', '-h'].map((flag) => output([flag])));
      expect(printed).toEqual([`${version}\n`, `${version}\n`, usage, usage]);
    },
    { built: true },
  );

  const names = Object.keys(COMMANDS).filter((name) => name !== 'steward');
  for (const name of names) tested.add(`${name} -h`);
  test('-h is --help', async () => {
    const { output } = await openShell();
    await concurrently(THOROUGH ? names : ['init', 'sleep', 'cleanup', 'status'], 4, async (name) =>
      expect(await output([name, '-h'])).toBe(COMMANDS[name].help),
    );
  });

  // The week's own run is checked with the manual's examples, and the effect of --json with a fleet file.
  const testThoroughly = THOROUGH ? testFlags : () => {};
  testThoroughly('demo', '--json', async ({ json }) => {
    const { runs } = await json(['demo']);
    expect([...new Set(runs.map(({ status }) => status))]).toEqual(['succeeded']);
    expect(runs.map(({ action }) => action)).toEqual(
      expect.arrayContaining(['resize', 'rollback', 'rotate', 'cleanup']),
    );
    expect(runs.map(({ cause }) => cause.trigger)).toEqual(
      expect.arrayContaining(['request', 'schedule', 'notification']),
    );
  });

  testFlags('init', '--sandbox -o --output --force --time-zone --json', async ({ folder, json }) => {
    writeFileSync(join(folder, 'old.yaml'), 'to be replaced');
    const written = await Promise.all([
      json(['init', '--sandbox', '-o', 'new.yaml', '--time-zone', ZONE]),
      json(['init', '--sandbox', '--output=old.yaml', '--force']),
    ]);
    expect(written).toMatchObject([
      { file: 'new.yaml', projects: ['acme-dev', 'acme-prod'] },
      { file: 'old.yaml' },
    ]);
    expect(readFileSync(join(folder, 'new.yaml'), 'utf8')).toContain(`07:30-20:00 ${ZONE}`);
    expect(readFileSync(join(folder, 'old.yaml'), 'utf8')).toContain('07:30-20:00 UTC');
  });

  testFlags('completion', '--json', async ({ json }) => {
    expect(await json(['completion', 'zsh'])).toEqual({ script: expect.stringContaining('compdef') });
  });

  testFlags('validate', '--upgrading --json', async ({ json }) => {
    const file = scratchFile(
      'good.yaml',
      policyText({ cleanup: [{ id: 'a', group: 'dev', namespaces: ['pr-*'] }] }),
    );
    expect(await json(['validate', file, '--upgrading'])).toMatchObject({
      valid: true,
      notes: [{ path: 'cleanup[0]' }],
    });
  });

  testFlags('when', '--at --json', async ({ json }) => {
    expect(await json(['when', 'Mon 08:00-09:00 UTC', '--at', '2020-01-06T08:30Z'])).toEqual({
      inside: true,
      nextChange: '2020-01-06T09:00:00Z',
    });
  });

  testFlags(
    'serve',
    '--sandbox --policy --data --host --port --speed --send-messages --json',
    async ({ folder, launch }) => {
      const [port] = await freePorts(1);
      const inbox = await receiver([{ id: 'hook', type: 'webhook' }]);
      const policy = scratchFile('observe.yaml', policyText({ mode: 'observe', notify: inbox.notify }));
      const flags = ['--policy', policy, '--data', 'kept', '--port', String(port), '--speed', '1000'];
      const child = await launch(
        ['serve', '--sandbox', '--host', '::1', ...flags, '--send-messages', '--json'],
        { env: { STEWARD_SECRET_HOOK: inbox.secrets.hook } },
      );
      const { url, now } = JSON.parse(child.output.stdout);
      expect(url).toBe(`http://[::1]:${port}`);
      const status = async () => (await client(url).get('/v1/status')).body;
      expect(await status()).toMatchObject({ mode: 'observe' });
      expect(existsSync(join(folder, 'kept/sandbox/fleet.json'))).toBe(true);
      await client(url).post('/v1/pause', { reason: 'Trying it' });
      await eventually(() => inbox.texts('hook').some((text) => /^\[Simulated\] .*Trying it/.test(text)));
      // At its usual speed, the clock would need longer than this waits.
      await eventually(async () => Date.parse((await status()).now) > Date.parse(now) + 5 * MINUTE);
    },
  );
}

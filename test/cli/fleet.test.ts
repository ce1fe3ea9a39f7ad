import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { features } from '../../functions/actions/index.ts';
import { parsePolicy } from '../../shared/policy/parse.ts';
import { groupsOf } from '../../shared/policy/select.ts';
import { MINUTE } from '../../shared/time/duration.ts';
import { background, scratch, scratchFile, STEWARD, terminalInput } from '../support/processes.ts';
import { steward } from '../support/program.ts';
import { served } from '../support/served.ts';
import { eventually, execute } from '../support/system.ts';
import { DEV, devCluster, overTheWire, policyText, PROD, simulate } from '../support/world.ts';

const SLEEP = ['sleep', DEV, 'apps'];
const NIGHTS = {
  resize: [{ id: 'nights', group: 'dev', pools: ['apps'], uptime: 'Mon-Fri 07:30-20:00 UTC' }],
};

/** The command against a server whose clock runs for as long as the command does. */
async function against(world) {
  const url = await served(world);
  const start = (args, preload = []) => background([...preload, STEWARD, ...args, '--server', url]);
  const until = async (condition) => {
    for (let n = 0; n < 3000 && !condition(); n++) await Promise.all([world.runFor(MINUTE / 4), sleep(20)]);
  };
  const finish = async (child) => {
    let closed = false;
    child.on('close', () => (closed = true));
    await until(() => closed);
    return { code: child.exitCode, ...child.output };
  };
  return { url, start, until, finish, run: (...args) => finish(start(args)) };
}

test('init, plan, status and doctor need only read GKE', async () => {
  const odd = [
    { id: 'acme-dev/us-east1/no-label', pools: [{ name: 'true', nodes: 1 }] },
    { id: 'acme-prod/us-east1/auto', labels: { env: '123' }, autopilot: true, pools: [] },
  ];
  const world = await simulate({ now: Date.now(), clusters: [devCluster(), ...odd] });
  const { settings } = await overTheWire(world.sandbox);
  const cwd = scratch();
  const run = (...args) => execute(process.execPath, [STEWARD, ...args], { cwd, env: settings });
  expect((await run('init', 'acme-dev, ACME-prod')).code).toBe(0);
  const policy = parsePolicy(readFileSync(join(cwd, 'steward.yaml'), 'utf8'), features);
  expect({
    mode: policy.mode,
    groups: Object.values(world.sandbox.world.clusters).map((each) => groupsOf(policy, each)),
  }).toEqual({ mode: 'observe', groups: [['dev'], ['acme-dev'], ['123']] });

  const [again, plan, status, doctor] = await Promise.all([
    run('init', 'acme-dev'),
    run('plan', '--json'),
    run('status'),
    run('doctor'),
  ]);
  expect(again).toMatchObject({ code: 2, stderr: expect.stringMatching(/exists/) });
  expect(JSON.parse(plan.stdout).nodeHoursSaved).toBeGreaterThan(600);
  expect(status.stdout).toMatch(/dev-eu +apps .* awake +sleep .*\(observe\)/);
  expect(doctor).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/^fault: rule 123-guard: It matches nothing.*Checked 3 clusters: 1 fault/s),
  });
  expect(world.writes.filter(([call]) => !call.endsWith('selfsubjectaccessreviews'))).toEqual([]);
});

test('plan --against shows only what a change alters', async () => {
  const old = scratchFile('old.yaml', policyText(NIGHTS));
  const changed = (from, to) => [
    'plan',
    '--sandbox',
    '--for',
    '1d',
    '--time-zone',
    'utc',
    '--against',
    old,
    '--policy',
    scratchFile('new.yaml', policyText(NIGHTS).replace(from, to)),
  ];
  const [later, renamed] = await Promise.all([
    steward(...changed('20:00', '21:00')),
    steward(...changed('nights', 'evenings'), '--json'),
  ]);
  expect(later.stdout).toMatch(
    /\nForecast\n\S+ apps\n- Mon 4 Jan 20:00 {2}sleep.*\n\+ Mon 4 Jan 21:00 {2}sleep.*\n\n.*Before: 69 node-hours saved. After: 63 /,
  );
  expect(JSON.parse(renamed.stdout)).toMatchObject({ added: [], removed: [] });
});

test('an action shows its plan, and changes nothing without a yes', async () => {
  const world = await simulate();
  const { run, start, finish } = await against(world);
  expect(await run(...SLEEP, '--dry-run')).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/from 6 nodes .* to 0 nodes/),
  });
  expect(await run(...SLEEP)).toMatchObject({ code: 2, stderr: expect.stringMatching(/--yes/) });
  const answering = (answer) => {
    const child = start(SLEEP, terminalInput());
    child.stdin.end(answer);
    return finish(child);
  };
  expect({ code: (await answering('n\n')).code, writes: world.writes }).toEqual({ code: 1, writes: [] });
  expect(await answering('Y\n')).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^Plan: .*succeeded: Pool apps is asleep/s),
  });
  expect(world.sizes()).toEqual([0, 0, 0]);

  // Nothing is asked about a wake-up.
  const { code, stdout } = await run('wake', DEV, 'apps', '--json');
  expect({ code, status: JSON.parse(stdout).status, sizes: world.sizes() }).toEqual({
    code: 0,
    status: 'succeeded',
    sizes: [2, 2, 2],
  });
});

test('Ctrl-C leaves the run going and says so, and others find, read, approve and cancel runs', async () => {
  const world = await simulate();
  const { url, start, until, finish } = await against(world);
  const child = start(['rotate', PROD, '--kind', 'IP', '--yes']);
  await until(() => child.output.stdout.includes('To agree: '));
  child.kill('SIGINT');
  const { code, stderr } = await finish(child);
  const [, id] = /Run (\w+) goes on/.exec(stderr);
  expect({ code, status: (await world.run(id)).status }).toEqual({ code: 130, status: 'needs-approval' });

  const run = (...args) => steward(...args, '--server', url);
  const [listed, shown, unasked] = await Promise.all([
    run('runs', '--status', 'needs-approval'),
    run('runs', id),
    run('approve', id),
  ]);
  expect(listed.stdout.split('\n')).toEqual([
    expect.stringMatching(/^ID /),
    expect.stringMatching(`^${id} .* rotate `),
    '',
  ]);
  expect(shown.stdout).toMatch(/Timeline.*Pool web has been recreated/s);
  expect(unasked).toMatchObject({ code: 2, stderr: expect.stringMatching(/Have all clients outside moved/) });
  await run(.../To agree +steward (.*)/.exec(shown.stdout)[1].split(' '));
  expect((await world.finish(id)).status).toBe('succeeded');

  await run('pause', '--reason', '\u001b[2Jincident');
  const held = await world.start({ action: 'sleep', pool: 'apps' });
  const [status] = await Promise.all([run('status'), run('cancel', held)]);
  expect(status.stdout).toMatch(/paused since .*\[2Jincident/);
  expect(status.stdout).not.toContain('\u001b');
  await run('resume');
  expect({ status: (await world.finish(held)).status, sizes: world.sizes() }).toEqual({
    status: 'cancelled',
    sizes: [2, 2, 2],
  });
});

test('release --all exits 1 while anything remains', async () => {
  const world = await simulate();
  await world.ask({ action: 'sleep', pool: 'apps' });
  const { run } = await against(world);
  world.pool().trouble.growth = 'stockout';
  expect(await run('release', '--all', '--yes', '--wait', '0s')).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/apps +The pool is asleep/),
  });
  world.pool().trouble.growth = undefined;
  expect({ code: (await run('release', '--all')).code, sizes: world.sizes() }).toEqual({
    code: 0,
    sizes: [2, 2, 2],
  });
});

test("console forwards a browser that has its link, with the user's token", async () => {
  const tokens = [];
  const callers = async ({ authorization }) => {
    tokens.push(authorization);
    return 'ada@acme.test';
  };
  const world = await simulate({
    policy: { access: [{ who: ['ada@acme.test'], pause: true }] },
    parts: () => ({ callers }),
  });
  const child = background([STEWARD, 'console', '--json', '--server', await served(world)], {
    STEWARD_TOKEN: 'mine',
  });
  const link = new URL(await eventually(() => JSON.parse(child.output.stdout).url));
  const send = (path, headers, method = 'GET') =>
    fetch(new URL(path, link), { method, headers, redirect: 'manual' });
  const [cookie] = (await send(link)).headers.get('set-cookie').split(';');
  const refused = [
    await send('/'),
    await send('/pause', { cookie, origin: 'http://127.0.0.1:1' }, 'POST'),
    await send('/pause', { cookie }, 'POST'),
  ];
  expect({ statuses: refused.map(({ status }) => status), told: await world.told() }).toEqual({
    statuses: [403, 403, 403],
    told: [],
  });
  await send('/pause', { cookie, origin: link.origin }, 'POST');
  const page = await send('/', { cookie });
  expect({ text: await page.text(), securityPolicy: page.headers.get('content-security-policy') }).toEqual({
    text: expect.stringMatching(/paused.*ada@acme.test/),
    securityPolicy: expect.stringMatching(/^default-src 'none'/),
  });
  expect(new Set(tokens)).toEqual(new Set(['Bearer mine']));
});

test("a policy for another fleet than the sandbox's gets a pointer to --fleet", async () => {
  const advises = async (text) => {
    const { stderr } = await steward('status', '--sandbox', '--policy', scratchFile('steward.yaml', text));
    return stderr.includes('--fleet');
  };
  expect(await advises(policyText())).toBe(false);
  expect(await advises(policyText().replaceAll('acme-', 'other-'))).toBe(true);
});

test('an ordinary mistake gets a sentence, one JSON value and no stack', async () => {
  const mistakes = [
    [['resize', DEV, 'app', '--nodes-per-zone', '3', '--sandbox'], 1, /Did you mean "apps"/],
    [['resize', 'dev-ue', 'apps', '--nodes-per-zone', '3', '--sandbox'], 1, /Did you mean "dev-eu"/],
    [['resize', DEV, 'apps', '--sandbox'], 2, /--nodes-per-zone or --total-nodes/],
    [['runs', '--server', 'ops'], 2, /not the URL/],
    [['cleanup', DEV, '--apply'], 2, /does not go with a cluster/],
  ];
  for (const [args, code, reason] of mistakes) {
    const result = await steward(...args, '--json');
    expect({ code: result.code, error: JSON.parse(result.stdout).error }).toEqual({
      code,
      error: expect.stringMatching(reason),
    });
    expect(result.stderr).not.toMatch(/\n\s+at /);
  }
});

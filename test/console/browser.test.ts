import { once } from 'node:events';
import { createServer } from 'node:http';
import { MONDAY, NEW_VERSION } from '../../sandbox/fleet.ts';
import { HOUR, MINUTE } from '../../shared/time/duration.ts';
import { fleet } from '../actions/rollout/scenes.ts';
import { DEV, onCleanup, PROD, simulate } from '../support/world.ts';
import { open, PHONE } from './browser.ts';
import { growFleet, night } from './scenes.ts';

// One file runs them all, so that they share a browser.
import './cases/accessibility.ts';
import './cases/answers.ts';
import './cases/attention.ts';
import './cases/finding.ts';
import './cases/link.ts';
import './cases/live-pages.ts';
import './cases/self-service.ts';
import './cases/stale-pages.ts';

const HOSTILE = '<img src=x onerror=alert(1)>"&';

test('what needs a person comes first, and is approved by keyboard alone', async () => {
  const world = await night();
  const { page, text, shoot } = await open(world, { viewport: { width: 1200, height: 600 } });
  await shoot('console');
  expect(await text()).toMatch(/^Needs attention.*The rollback run .* needs an approval.*In progress/s);
  const reach = async (name) => {
    for (let n = 0; n < 30 && (await page.evaluate('document.activeElement.innerText')) !== name; n++)
      await page.keyboard.press('Tab');
    await Promise.all([page.waitForEvent('load'), page.keyboard.press('Enter')]);
  };
  await reach('Review and approve');
  await shoot('run');
  expect(await text()).toMatch(/shop\/checkout.*Timeline/s);
  await reach('Approve');
  await world.runFor(2 * HOUR);
  expect(world.versions('web', PROD)).not.toContain(NEW_VERSION);
});

test('on a phone in dark mode: the week, Wake for 2 hours, Release hold, Pause and Cancel', async () => {
  const world = await night();
  const { page, text, press, visit, shoot } = await open(world, PHONE);
  const fits = async () =>
    expect(await page.evaluate('document.documentElement.scrollWidth')).toBeLessThanOrEqual(375);
  expect(await page.evaluate('getComputedStyle(document.body).backgroundColor')).toBe('rgb(18, 22, 28)');
  await fits();
  await shoot('phone-fleet');
  await page.goto(`/clusters/${DEV}`);
  await fits();
  await shoot('phone-cluster');
  const sizes = (kind) => page.getByRole('img', { name: /apps/ }).locator(`rect.${kind}`).allTextContents();
  expect({ past: (await sizes('past')).join(' '), planned: (await sizes('planned')).join(' ') }).toEqual({
    past: '6 0 6 0 6 0',
    planned: '0 6 0 6 0 6 0 6 0 6 0',
  });

  await press('Wake for 2 hours');
  await world.runFor(HOUR);
  expect(world.sizes()).toEqual([2, 2, 2]);
  await page.goto(`/clusters/${DEV}`);
  await press('Release hold');
  await world.runFor(2 * HOUR);
  expect({ sizes: world.sizes(), holds: (await world.get('/v1/holds')).body.holds }).toEqual({
    sizes: [0, 0, 0],
    holds: [],
  });

  await visit('Fleet');
  await page.getByLabel('Reason for the pause').fill(HOSTILE);
  await press('Pause');
  expect({ text: await text(), images: await page.locator('img').count() }).toEqual({
    text: expect.stringContaining(HOSTILE),
    images: 0,
  });
  await press('Resume');
  await visit('Runs');
  await fits();
  await page.getByLabel('status').selectOption('needs-approval');
  await press('Filter');
  await shoot('phone-runs');
  await visit('rollback');
  await fits();
  await press('Cancel the run');
  await world.runFor(MINUTE);
  expect((await world.runsOf('rollback'))[0].status).toBe('cancelled');
});

test("another site's form changes nothing", async () => {
  const world = await simulate();
  const { page, press, baseURL } = await open(world);
  const other = createServer((_, response) =>
    response
      .setHeader('content-type', 'text/html')
      .end(`<form method="post" action="${baseURL}/pause"><button>Win</button></form>`),
  );
  await once(other.listen(0, '127.0.0.1'), 'listening');
  onCleanup(() => other.close().closeAllConnections());
  await page.goto(`http://127.0.0.1:${other.address().port}`);
  expect({
    status: await press('Win'),
    paused: (await world.get('/v1/status')).body.pause.paused,
  }).toEqual({ status: 403, paused: false });
});

test('a fleet of 1,000 is a light page that can be turned and filtered', async () => {
  const world = await simulate();
  growFleet(world, 1000);
  const { page, text, press, visit } = await open(world);
  expect({ text: await text(), isSmall: (await page.content()).length < 80_000 }).toEqual({
    text: expect.stringMatching(/1000 clusters.*Page 1 of 20/s),
    isSmall: true,
  });
  await visit('Next');
  expect(await text()).toMatch(/Page 2 of 20/);
  await page.getByLabel('Filter the clusters').fill('DEV-EU-99 awake');
  await press('Filter');
  expect(await page.locator('table').first().locator('tbody tr').count()).toBe(9);
});

test("a rollout's page is a picture of its waves, and leads to each cluster's evidence", async () => {
  const production = Array.from({ length: 12 }, (_, n) => [`prod-${n}`, {}]);
  const outage = { failsOn: 'everywhere', failsFrom: MONDAY + 4.5 * HOUR };
  const world = await fleet({
    clusters: {
      'dev-2': { workloads: [] },
      'staging-2': { cart: outage },
      ...Object.fromEntries(production),
    },
  });
  const id = await world.roll();
  await world.follow(id);
  const { page, visit, press, shoot } = await open(world);
  await shoot('fleet-with-rollout');
  await page.goto(`/runs/${id}`);
  await shoot('rollout');

  const lanes = page.locator('.lanes > li');
  expect(await lanes.locator('h3').allInnerTexts()).toEqual([
    '1. dev healthy',
    '2. staging in doubt',
    '3. prod waiting',
  ]);
  expect(await lanes.nth(2).locator('.squares i').count()).toBe(13);
  expect(await lanes.nth(1).locator('li').first().innerText()).toMatch(
    /staging-2.*inconclusive.*shop\/cart/s,
  );
  await page.setViewportSize(PHONE.viewport);
  expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(PHONE.viewport.width);

  await press('Approve');
  await world.runFor(MINUTE);
  expect((await world.states()).prod).toBe('upgrading');
  await visit('Evidence');
  expect(await page.locator('h1').innerText()).toContain('rollout-cluster');
});

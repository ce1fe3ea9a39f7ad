import { jest } from '@jest/globals';
import { Compute } from 'google-auth-library';
import { cloudRunTokens } from '../../shared/clients/cloud-run-token.ts';
import { MINUTE } from '../../shared/time/duration.ts';
import { serveHttp } from '../support/google/serve.ts';
import { closing, onCleanup } from '../support/world.ts';

const SCOPES = [
  'https://www.googleapis.com/auth/cloud-platform',
  'https://www.googleapis.com/auth/userinfo.email',
];

/** A stand-in for the metadata server, on loopback. */
async function setUp() {
  const requests = [];
  const state = { answer: undefined };
  const server = closing(
    await serveHttp(({ method, url, headers }) => {
      requests.push({ method, url, flavor: headers['metadata-flavor'] });
      return state.answer ?? [200, { access_token: `token-${requests.length}`, expires_in: 3600 }];
    }),
  );
  const { host } = new URL(server.url);
  return { host, requests, state, token: cloudRunTokens(host, SCOPES) };
}

test("it asks as Google's own library does", async () => {
  const { host, requests, token } = await setUp();
  process.env.GCE_METADATA_HOST = host;
  onCleanup(() => delete process.env.GCE_METADATA_HOST);
  await token();
  // The library refuses the stand-in's answer, which lacks a header. Only its request matters here.
  await new Compute({ scopes: SCOPES }).getAccessToken().catch(() => {});
  expect(requests[1]).toEqual(requests[0]);
});

test('a token is shared until it is about to end, or is refused', async () => {
  const { token } = await setUp();
  expect(await Promise.all([token(), token()])).toEqual(['token-1', 'token-1']);
  expect([await token('token-1'), await token('token-1')]).toEqual(['token-2', 'token-2']);

  const start = Date.now();
  const clock = jest.spyOn(Date, 'now').mockReturnValue(start + 50 * MINUTE);
  onCleanup(() => clock.mockRestore());
  expect(await token()).toBe('token-2');
  clock.mockReturnValue(start + 58 * MINUTE);
  expect(await token()).toBe('token-3');
});

test.each([
  [503, {}],
  [200, Buffer.from('{"access_token":"secret"')],
])('an answer %i without a token is a transient fault, and is not quoted', async (...answer) => {
  const { state, token } = await setUp();
  state.answer = answer;
  const error = await token().catch((error) => error);
  expect([error.kind, error.message.includes('secret')]).toEqual(['retryable', false]);
  state.answer = undefined;
  expect(await token()).toBe('token-2');
});

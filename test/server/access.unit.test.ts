import { once } from 'node:events';
import { Agent, request } from 'node:http';
import { gzipSync } from 'node:zlib';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { ask, bearer, postEvents, serve, startLink, TOKENS } from './support.js';

// No Temporal is behind these servers. An empty list of events needs none, and shows who is let in.
let env;
beforeAll(async () => {
  env = { TEMPORAL_ADDRESS: (await startLink()).address };
});

async function start(settings = {}, options = {}) {
  const server = await serve(env, settings, options);
  onTestFinished(server.close);
  return server.url;
}

const READS = [
  '/',
  '/index.html',
  '/inventory',
  '/reconciliations',
  '/main.js',
  '/v1/info',
  '/v1/counts',
  '/v1/events',
  '/v1/jobs',
  '/v1/job?job=a',
  '/v1/configurations',
  '/v1/names?containing=a',
  '/v1/watchlist',
  '/v1/workers',
  '/v1/schedules',
  '/v1/destination?bucket=a',
  '/v1/reports?bucket=a',
  ...['hold', 'summary', 'folders', 'largest', 'history', 'cold', 'bill', 'bill.csv'].map(
    (name) => `/v1/reports/${name}?bucket=a`,
  ),
  '/v1/reconciliations?bucket=a',
  '/v1/reconciliations/list?bucket=a',
];

async function statusesOfReads(url: string, headers = {}) {
  return [
    ...new Set(await Promise.all(READS.map(async (path) => (await ask(url + path, { headers })).status))),
  ];
}

test('it refuses to start off loopback without credentials, or with credentials that would not protect', async () => {
  await expect(start({}, { host: '0.0.0.0' })).rejects.toThrow('needs credentials');
  await expect(start({}, { host: '::' })).rejects.toThrow('needs credentials');
  await expect(start({ readToken: 'short' })).rejects.toThrow('16 or more');
  await expect(start({ ...TOKENS, readToken: TOKENS.eventsToken })).rejects.toThrow('must differ');
  await expect(start({ accessKeyId: 'alone' })).rejects.toThrow('Set both');
  await expect(start({}, { statsdPort: 0, statsdAllow: ['everyone'] })).rejects.toThrow('not an address');
  await expect(start({}, { port: Number(new URL(await start()).port) })).rejects.toThrow(
    'Choose another port',
  );
});

test('without tokens it serves programs on this machine, and no page of another site', async () => {
  const url = await start();
  const { host, port } = new URL(url);
  for (const headers of [
    {},
    { host: `localhost:${port}` },
    { origin: url },
    { 'sec-fetch-site': 'same-origin' },
  ]) {
    expect((await postEvents(url, [], headers)).status).toBe(200);
    expect((await ask(`${url}/v1/info`, { headers })).status).toBe(200);
  }
  for (const headers of [
    { origin: 'https://other.example' },
    { origin: 'null' },
    { 'x-forwarded-for': '192.0.2.1' },
    { origin: 'http://127.0.0.1:1' },
    { 'sec-fetch-site': 'cross-site' },
    { 'sec-fetch-site': 'same-site' },
    { host: `rebound.example:${port}`, 'sec-fetch-site': 'same-origin' },
    { host: `${host.replace(':', '.example:')}` },
  ]) {
    expect((await postEvents(url, [], headers)).status).toBe(403);
    expect(await statusesOfReads(url, headers)).toEqual([403]);
  }
  expect((await postEvents(url, [], { 'content-type': 'text/plain' })).status).toBe(415);
  expect((await ask(`${url}/v1/events`, { method: 'OPTIONS' })).headers).not.toHaveProperty(
    'access-control-allow-origin',
  );

  const page = await ask(url, { headers: { 'sec-fetch-site': 'cross-site', 'sec-fetch-dest': 'document' } });
  expect(page.status).toBe(200);
  expect(page.headers['content-security-policy']).toMatch(/^default-src 'none';.*frame-ancestors 'none'/);
  expect(await ask(`${url}/photos?inventory`)).toMatchObject({
    status: 403,
    text: expect.stringContaining('has no keys'),
  });
});

test('each token does its own job and no other', async () => {
  const url = await start(TOKENS);
  const basic = (token: string) => ({ authorization: `Basic ${btoa(`anyone:${token}`)}` });
  for (const headers of [{}, bearer(TOKENS.eventsToken), basic(TOKENS.eventsToken), bearer('')])
    expect(await statusesOfReads(url, headers)).toEqual([401]);
  for (const headers of [bearer(TOKENS.readToken), basic(TOKENS.readToken), { authorization: '' }])
    expect((await postEvents(url, [], headers)).status).toBe(401);
  expect((await ask(url)).headers['www-authenticate']).toMatch(/^Basic/);
  expect((await ask(url, { headers: { ...basic(TOKENS.readToken), host: 'stats.example' } })).status).toBe(
    200,
  );
  expect((await postEvents(url, [])).status).toBe(200);
  expect((await ask(`${url}/healthz`)).status).toBe(200);

  expect(await statusesOfReads(await start({ eventsToken: TOKENS.eventsToken }))).toEqual([403]);
});

test('bad requests are refused with their cause', async () => {
  const url = await start();
  const good = { user: 'ann', action: 'login' };
  const line = JSON.stringify(good);
  for (const [body, status, error, place] of [
    [[good, good, { user: 'ann' }], 400, 'Event 3: The action is missing.', { position: 3 }],
    [`${line}\n\n{"user":`, 400, 'Line 3 is not JSON', { position: 2, line: 3 }],
    [`${line}\n{"user":9007199254740993,"action":"a"}`, 400, 'Pass it as a string', { position: 2 }],
    [[{ ...good, timestamp: 1 }], 400, 'no field "timestamp"', { position: 1 }],
    [[{ ...good, time: '2999-01-01' }], 400, 'in the future', { position: 1 }],
    [[good, null], 400, 'An event is an object', { position: 2 }],
    ['['.repeat(500_000) + ']'.repeat(500_000), 400, 'An event is an object', { position: 1 }],
    [`[${line},`, 400, 'not a valid JSON array'],
    [Buffer.from('[{"user":"é","action":"a"}]', 'latin1'), 400, 'not UTF-8'],
    [new Array(100_001).fill(good), 413, 'at most 100000 events'],
    [Array.from({ length: 2000 }, (_, n) => ({ ...good, user: `${n}`.padEnd(1000) })), 413, '1 MiB'],
  ] as const) {
    for (const query of ['', '?wait=false']) {
      expect(await postEvents(url, body, {}, query)).toMatchObject({
        status,
        json: { error: expect.stringContaining(error), ...place },
      });
    }
  }
  expect((await postEvents(url, '', { 'content-length': 5 * 2 ** 20 })).json.error).toContain(
    'at most 4 MiB',
  );
  const batch = {
    producer: crypto.randomUUID(),
    sequence: 0,
    body: { columns: [[1.7e12, 'a', ['u'], [-1]]], events: [] },
  };
  for (const body of [[batch], [{ ...batch, sequence: 0.5 }]]) {
    const options = {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify(body),
    };
    expect((await ask(`${url}/v1/batches`, options)).status).toBe(400);
  }
  for (const [query, error] of [
    ['every=slice&since=33d', 'at most 32 days'],
    ['every=hour', 'at most 400 days'],
    ['top=10001', '10000'],
    ['tz=Mars', 'no time zone'],
    ['sinse=1h', 'sinse'],
  ])
    expect(await ask(`${url}/v1/counts?${query}`)).toMatchObject({
      status: 400,
      text: expect.stringContaining(error),
    });
});

test('the limit on a body holds for what it inflates to', async () => {
  const url = await start();
  const padded = (bytes: number) => gzipSync(`[${' '.repeat(bytes - 2)}]`);
  for (const [body, encoding, status, text] of [
    [padded(4 * 2 ** 20), 'GZIP', 200, 'accepted'],
    [padded(4 * 2 ** 20 + 1), 'gzip', 413, 'at most 4 MiB'],
    [Buffer.concat(new Array(900).fill(padded(4 * 2 ** 20))), 'gzip', 413, 'at most 4 MiB'],
    [padded(100).subarray(0, -4), 'gzip', 400, 'not whole gzip'],
    [padded(100), 'identity', 400, 'Content-Encoding: gzip'],
    [padded(100), 'br', 415, 'Content-Encoding: gzip'],
  ] as const)
    expect(await postEvents(url, body, { 'content-encoding': encoding })).toMatchObject({
      status,
      text: expect.stringContaining(text),
    });
});

test('an answered request frees its room, and a server that stops answers what it has', async () => {
  const { url, close } = await serve(env, {}, { bufferMib: 1 });
  const heavy = `[${' '.repeat(400_000)}]`;
  for (let n = 0; n < 3; n++) expect((await postEvents(url, heavy)).status).toBe(200);

  // The request has begun when the server is told to stop, and its connection would be kept alive.
  const headers = { 'content-type': 'application/json', expect: '100-continue' };
  const slow = request(`${url}/v1/events`, {
    method: 'POST',
    headers,
    agent: new Agent({ keepAlive: true }),
  });
  await once(slow, 'continue');
  const closing = close();
  const [response] = await once(slow.end('[]'), 'response');
  expect(response.resume().statusCode).toBe(200);
  await closing;
  // Under the 72 s for which the connection would be kept.
}, 60_000);

test('the OpenAPI document has every public route', async () => {
  const { paths } = (await ask(`${await start()}/openapi.json`)).json;
  const reads = READS.filter((path) => path.startsWith('/v1')).map((path) => path.split('?')[0]);
  expect(Object.keys(paths).sort()).toEqual(['/healthz', ...reads].sort());
  const { schema } = paths['/v1/events'].post.requestBody.content['application/json'];
  expect(schema.items.required).toEqual(['user', 'action']);
  expect(paths['/v1/counts'].get.parameters.map(({ name }) => name)).toContain('every');
});

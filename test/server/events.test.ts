import { once } from 'node:events';
import { join } from 'node:path';
import { createContext, runInContext } from 'node:vm';
import { gzipSync } from 'node:zlib';
import { WorkflowClient } from '@temporalio/client';
import { buildSync } from 'esbuild';
import { execa } from 'execa';
import { StatsD } from 'hot-shots';
import pg from 'pg';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { createClient } from '../../src/client/http.js';
import { openReporting } from '../../src/client/reporting.js';
import { sliceOf } from '../../src/counters/slices.js';
import { createCountersEnv, startWorker } from '../counters/support.js';
import { eventually, PROJECT, reservePort, stocktake } from '../support/index.js';
import { ensureTool } from '../support/tools.js';
import { ask, bearer, postEvents, serve, startLink, TOKENS } from './support.js';

let env, worker, server, reporting;

beforeAll(async () => {
  env = {
    ...(await createCountersEnv()),
    STOCKTAKE_EVENTS_TOKEN: TOKENS.eventsToken,
    STOCKTAKE_READ_TOKEN: TOKENS.readToken,
  };
  Object.assign(process.env, env);
  [worker, reporting] = await Promise.all([startWorker(env), openReporting()]);
  await reporting.watchlist.add({ users: ['watched'] });
  server = await serve(env, {}, { statsdPort: 0 });
  await eventually(async () => expect((await policy()).keepAll).toBe(true));
});
afterAll(() => Promise.all([server?.close(), worker?.stop(), reporting?.close()]));

const read = async (path: string) =>
  (await ask(server.url + path, { headers: bearer(TOKENS.readToken) })).json;
const policy = async () =>
  (await ask(`${server.url}/v1/policy`, { headers: bearer(TOKENS.eventsToken) })).json.policy;

function expectCounts(action: string, wanted: Record<string, number>) {
  return eventually(async () => {
    const rows = await read(`/v1/counts?by=user&action=${action}`);
    expect(Object.fromEntries(rows.map(({ user, count }) => [user, count]))).toEqual(wanted);
  });
}

/** Signals of one server are taken in order, so once a later event shows, all before it have been counted. */
async function expectExactly(url: string, action: string, wanted: Record<string, number>) {
  const sendLast = () => postEvents(url, [{ user: 'last', action }], { 'idempotency-key': 'last' });
  await eventually(async () => expect((await sendLast()).status).toBe(200));
  await expectCounts(action, { ...wanted, last: 1 });
}

test('arrays, JSON Lines and single objects are counted, and nothing of a request with a bad event', async () => {
  const event = (user: unknown, rest = {}) => ({ user, action: 'forms', ...rest });
  const lines = `\ufeff${JSON.stringify(event(42))}\r\n\r\n${JSON.stringify(event('42', { count: 2 }))}\n`;
  const answers = await Promise.all([
    postEvents(server.url, [
      event('ann'),
      event('ann', { time: 1_700_000_000 }),
      event('nobody', { count: 0 }),
    ]),
    postEvents(server.url, lines, { 'content-type': 'application/x-ndjson; charset=utf-8' }),
    postEvents(server.url, JSON.stringify(event('bob'), null, 2)),
    postEvents(server.url, [event('hasty')], {}, '?wait=false'),
    postEvents(server.url, [event('ann'), event('')]),
    postEvents(server.url, [...new Array(5000).fill(event('many')), event('watched', { detail: 'kept' })]),
  ]);
  expect(answers.map(({ status, json }) => [status, json.accepted])).toEqual([
    [200, 3],
    [200, 2],
    [200, 1],
    [202, 1],
    [400, undefined],
    [200, 5001],
  ]);
  await expectExactly(server.url, 'forms', { ann: 2, 42: 3, bob: 1, hasty: 1, many: 5000, watched: 1 });
  expect(await read('/v1/counts?action=forms&until=2024-01-01&every=day&tz=Asia/Tokyo')).toEqual([
    { time: '2023-11-15T00:00:00+09:00', count: 1, users: 1 },
  ]);
  expect(await read('/v1/events?action=forms')).toMatchObject([{ user: 'watched', detail: 'kept' }]);
});

test('a query that would give too many rows, or take too long, is refused', async () => {
  const limited = await openReporting({}, undefined, { rows: 2, seconds: 2 });
  onTestFinished(limited.close);
  await postEvents(
    server.url,
    ['a', 'b', 'c'].map((user) => ({ user, action: 'limits' })),
  );
  await eventually(() =>
    expect(limited.counts({ by: 'user', action: 'limits' })).rejects.toThrow('more than 2 rows'),
  );

  const blocker = new pg.Client(env.STOCKTAKE_DATABASE_URL);
  await blocker.connect();
  onTestFinished(() => blocker.end());
  await blocker.query('BEGIN; LOCK stocktake.actions');
  await expect(limited.counts({ by: 'action' })).rejects.toThrow('more than 2 seconds');
});

test('concurrent requests share signals, and each keeps its own key', async () => {
  // The first signals are held up until all the requests are in, which the answer to a later one shows.
  const { signalWithStart } = WorkflowClient.prototype;
  const signals = vi.spyOn(WorkflowClient.prototype, 'signalWithStart').mockImplementation(async function (
    ...args
  ) {
    await allAreIn;
    return signalWithStart.apply(this, args);
  });
  onTestFinished(() => signals.mockRestore());
  const send = (key: number, user = 'ann') =>
    postEvents(server.url, [{ user, action: 'keys' }], { 'idempotency-key': `key-${key}` });
  const answers = Promise.all(Array.from({ length: 200 }, (_, index) => send(index % 100)));
  const allAreIn = postEvents(server.url, [], {}, '?wait=false');
  expect((await answers).filter(({ status }) => status !== 200)).toEqual([]);
  expect(signals.mock.calls.length).toSatisfy((count: number) => count > 0 && count < 50);
  // Other events under a used key are no retry, and must not be lost.
  await send(1, 'bob');
  await expectExactly(server.url, 'keys', { ann: 100, bob: 1 });
});

test('a retry counts once after the server was killed, and a server that is stopped delivers first', async () => {
  const port = await reservePort();
  const url = `http://127.0.0.1:${port}`;
  async function start() {
    const command = stocktake(['serve', '--port', `${port}`], { env });
    onTestFinished(() => void command.kill('SIGKILL'));
    expect(`${await once(command.stderr, 'data')}`).toContain('The server is ready');
    return { command };
  }
  const events = [{ user: 'ann', action: 'restart' }];
  const first = await start();
  expect((await postEvents(url, events, { 'idempotency-key': 'once' })).status).toBe(200);
  first.command.kill('SIGKILL');
  await first.command;
  await expectCounts('restart', { ann: 1 });

  const second = await start();
  expect(
    (await postEvents(url, [{ action: 'restart', user: 'ann' }], { 'idempotency-key': 'once' })).status,
  ).toBe(200);
  await postEvents(url, [{ user: 'hasty', action: 'restart' }], {}, '?wait=false');
  second.command.kill('SIGTERM');
  const { exitCode, stderr } = await second.command;
  expect([exitCode, stderr.split('\n').length]).toEqual([0, 1]);
  await expectCounts('restart', { ann: 1, hasty: 1 });
});

test('while Temporal is away nothing is acknowledged as durable, and a full server says to come back', async () => {
  const link = await startLink(env.TEMPORAL_ADDRESS);
  link.set(false);
  const { url, close, logged } = await serve(
    { ...env, TEMPORAL_ADDRESS: link.address },
    {},
    { bufferMib: 1 },
  );
  Object.assign(process.env, env);
  onTestFinished(close);
  let isAnswered = false;
  const waiting = postEvents(url, [{ user: 'patient', action: 'outage' }]).finally(() => {
    isAnswered = true;
  });
  await eventually(() => expect(logged.join()).toContain('Cannot deliver'));
  const refused = {
    headers: { 'retry-after': '1' },
    json: { error: expect.stringContaining('Nothing was counted') },
  };
  expect(await postEvents(url, [{ user: 'refused', action: 'outage' }])).toMatchObject({
    status: 503,
    ...refused,
  });

  const large = new Array(20).fill({ user: 'hasty', action: 'outage', detail: 'x'.repeat(16_000) });
  const answers = [];
  while (answers.length < 5) answers.push(await postEvents(url, large, {}, '?wait=false'));
  expect(answers).toMatchObject([...new Array(4).fill({ status: 202 }), { status: 429, ...refused }]);
  expect(isAnswered).toBe(false);

  link.set(true);
  await waiting;
  await expectExactly(url, 'outage', { patient: 1, hasty: 80 });
});

test('the fetch client counts once through a lost reply, and keeps watched details without learning names', async () => {
  const realFetch = fetch;
  let posts = 0;
  globalThis.fetch = async (url, init) => {
    const response = await realFetch(url, init);
    if (init?.method === 'POST' && ++posts === 1) throw new Error('The reply was lost.');
    return response;
  };
  onTestFinished(() => void Object.assign(globalThis, { fetch: realFetch }));
  const client = createClient({ url: server.url, onError() {} });
  for (let n = 0; n < 30_000; n++) client.log(n % 3, 'fetch');
  await client.flush();
  client.log('watched', 'fetch', 'a detail');
  await client.close();
  await expectExactly(server.url, 'fetch', { 0: 10_000, 1: 10_000, 2: 10_000, watched: 1 });
  expect(await read('/v1/events?action=fetch')).toMatchObject([{ detail: 'a detail' }]);
  expect(JSON.stringify(await policy())).not.toContain('watched');

  const onError = vi.fn();
  const stranger = createClient({ url: server.url, token: 'wrong', flushIntervalMs: 10, onError });
  stranger.log('ann', 'fetch');
  await eventually(() => expect(onError).toHaveBeenCalled());
  await expect(stranger.close({ timeoutMs: 0 })).rejects.toThrow(/401.*STOCKTAKE_EVENTS_TOKEN/);
});

test('the fetch client needs nothing of Node.js, and under Node.js delivers when a script ends', async () => {
  const { outputFiles } = buildSync({
    entryPoints: [join(PROJECT, 'dist/client/http.js')],
    bundle: true,
    write: false,
    platform: 'browser',
    globalName: 'stocktake',
  });
  const web = {
    fetch,
    Headers,
    URL,
    AbortController,
    TextEncoder,
    crypto,
    setTimeout,
    clearTimeout,
    setInterval,
    clearInterval,
  };
  const bare = runInContext(`${outputFiles[0].text}; stocktake`, createContext(web));
  const client = bare.createClient({ url: server.url, token: TOKENS.eventsToken });
  client.log('edge', 'anywhere');
  const script = "require('stocktake/client/http').createClient().log('script', 'anywhere')";
  await Promise.all([
    client.close(),
    execa(process.execPath, ['-e', script], { cwd: PROJECT, env: { STOCKTAKE_URL: server.url } }),
  ]);
  await expectCounts('anywhere', { edge: 1, script: 1 });
});

test.concurrent.each([
  ['stocktake/client/http', 0.1],
  ['stocktake/client', 30],
  ['stocktake/client', -30],
])("%s on a clock %d hours ahead counts at the server's time", async (entry, hours) => {
  const action = `clock${hours}`;
  const began = Date.now();
  const script = `
    const Real = Date;
    globalThis.Date = class extends Real {
      constructor(...args) { super(...(args.length ? args : [Date.now()])); }
      static now() { return Real.now() + ${hours * 3_600_000}; }
    };
    const client = require('${entry}').createClient({ onError: ({ kind }) => console.log(kind) });
    for (let n = 0; n < 1000; n++) client.log('ann', '${action}');
    client.log('watched', '${action}');
    client.log('dated', '${action}', { time: Real.now() });
    client.log('future', '${action}', { time: Real.now() + 40 * 3_600_000 });`;
  const options = { cwd: PROJECT, env: { STOCKTAKE_URL: server.url } };
  expect((await execa(process.execPath, ['-e', script], options)).stdout).toBe('invalid');
  await expectCounts(action, { ann: 1000, watched: 1, dated: 1 });
  // A range takes the slices that begin in it, and this one may have ended by now.
  const since = new Date(sliceOf(began - 60_000, 600)).toISOString();
  expect(await read(`/v1/counts?action=${action}&since=${since}&until=now`)).toMatchObject([{ count: 1002 }]);
  const [{ time }] = await read(`/v1/events?action=${action}`);
  expect(Date.parse(time)).toSatisfy((at: number) => at > began - 60_000 && at < Date.now());
});

test('senders that do not correct their fast clocks lose nothing, gzipped and sent twice', async () => {
  const now = Date.now();
  const fast = now + 30 * 3_600_000;
  const ahead = (minutes: number) => [{ user: 'undated', action: 'fast', time: now + minutes * 60_000 }];
  const headers = {
    ...bearer(TOKENS.eventsToken),
    'content-type': 'application/json',
    'content-encoding': 'gzip',
  };
  // As the client of 0.1.0 sends it.
  const body = { columns: [[fast, 'fast', ['ann'], [999]]], events: [[fast + 299_000, 'bob', 'fast', 1]] };
  const batches = gzipSync(JSON.stringify([{ producer: crypto.randomUUID(), sequence: 0, body }]));
  const events = gzipSync(JSON.stringify([{ user: 'eve', action: 'fast', time: fast * 1000 }]));
  const dated = { ...headers, date: new Date(fast).toUTCString(), 'idempotency-key': 'fast' };
  for (let n = 0; n < 2; n++) {
    expect((await ask(`${server.url}/v1/batches`, { method: 'POST', headers, body: batches })).status).toBe(
      204,
    );
    expect((await postEvents(server.url, events, dated)).status).toBe(200);
    expect((await postEvents(server.url, ahead(20), { 'idempotency-key': 'undated' })).status).toBe(200);
  }
  // An hour is a wrong zone, and a sender whose clock is right has made a mistake.
  expect((await postEvents(server.url, ahead(60))).status).toBe(400);
  expect((await postEvents(server.url, ahead(20), { date: new Date().toUTCString() })).status).toBe(400);
  await expectExactly(server.url, 'fast', { ann: 999, bob: 1, eve: 1, undated: 1 });
  expect(await read('/v1/counts?action=fast&since=now')).toMatchObject([{ count: 0 }]);
});

test('the fetch client reads counts with the read token', async () => {
  const client = createClient({ url: server.url });
  const sender = createClient({ url: server.url, readToken: TOKENS.eventsToken });
  onTestFinished(() => Promise.all([client.close(), sender.close()]));
  const action = 'a&b =+';
  client.log(42, action, { time: '1 Dec 2020 10:00' });
  await client.flush();
  const query = {
    action,
    user: 42,
    by: ['user', 'action'],
    since: 0,
    until: new Date('2021-01-01'),
  } as const;
  await eventually(async () =>
    expect(await client.counts(query)).toEqual([{ user: '42', action, count: 1, users: 1 }]),
  );
  await expect(client.counts({ since: 'soon' })).rejects.toThrow('"soon" is not a time');
  await expect(sender.counts()).rejects.toThrow(/401.*STOCKTAKE_READ_TOKEN/);
});

test('hot-shots is counted, in both of its tag formats and with sampling', async () => {
  const [host, port] = server.statsd.split(':');
  for (const [user, telegraf] of [
    ['ann', false],
    ['bob', true],
  ] as const) {
    const client = new StatsD({
      host,
      port: Number(port),
      telegraf,
      maxBufferSize: 1000,
      globalTags: { env: 'test' },
    });
    for (let n = 0; n < 500; n++) client.increment('statsd', { user });
    client.gauge('statsd', 7, { user });
    client.increment('statsd', 5, 1 - 1e-12, { user: `sampled-${user}` });
    await new Promise((resolve) => client.close(resolve));
  }
  await expectCounts('statsd', { ann: 500, bob: 500, 'sampled-ann': 5, 'sampled-bob': 5 });
});

test('the examples for curl, PHP and Python work', async () => {
  await ensureTool('curl');
  const programs = { sh: 'sh', php: await ensureTool('php'), py: await ensureTool('python3') };
  const options = { cwd: PROJECT, env: { STOCKTAKE_URL: server.url, no_proxy: '127.0.0.1' } };
  await Promise.all(
    ['sh', 'sh', 'php', 'py'].map((kind) => execa(programs[kind], [`examples/send-events.${kind}`], options)),
  );
  await expectExactly(server.url, 'backup', { cron: 6 });
  await expectCounts('checkout', { 42: 1 });
  await expectCounts('export', { zoë: 2 });
});

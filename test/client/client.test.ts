import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Client } from '@temporalio/client';
import { execa } from 'execa';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { createClient } from '../../src/client/index.js';
import { createPool, type Pool } from '../../src/database/pool.js';
import { connectTemporal } from '../../src/temporal/connect.js';
import { collectionScheduleId } from '../../src/workflows/counters-protocol.js';
import {
  createCountersEnv,
  NASA_ABSENT,
  NASA_LOG,
  NASA_TOP,
  NASA_TOTALS,
  readNasaLog,
  startWorker,
} from '../counters/support.js';
import { eventually, PROJECT, reservePort, stocktake, tempDir } from '../support/index.js';

// Long enough that a schedule on a busy machine usually comes before intake's own check.
const SLICE_SECONDS = 5;

let env: Record<string, string>;
let workers: Awaited<ReturnType<typeof startWorker>>[];
let temporal: Client;
let pool: Pool;
let app: string;

beforeAll(async () => {
  env = {
    ...(await createCountersEnv()),
    STOCKTAKE_SLICE_SECONDS: `${SLICE_SECONDS}`,
    STOCKTAKE_RETENTION_DAYS: `${Math.round((Date.now() - Date.parse('1990')) / 86_400_000)}`,
  };
  Object.assign(process.env, env);
  // Two at once, on an empty database and namespace.
  workers = await Promise.all([startWorker(env), startWorker(env)]);
  temporal = await connectTemporal();
  pool = createPool(env.STOCKTAKE_DATABASE_URL);
  app = tempDir();
  mkdirSync(join(app, 'node_modules'));
  symlinkSync(PROJECT, join(app, 'node_modules/stocktake'));
  await eventually(async () => expect(await resultsOf('collectSlice')).not.toEqual([]), 1000);
});

afterAll(async () => {
  for (const position of [0, 1, 2, 3, 4, 5])
    await temporal.schedule.getHandle(collectionScheduleId(position)).delete();
  await Promise.all(workers.map((worker) => worker.stop()));
  for (const { ended } of workers) expect(await ended).toContain('ended with status 0');
  await Promise.all([temporal.connection.close(), pool.end()]);
});

async function resultsOf(type: string) {
  const query = `WorkflowType = '${type}' AND ExecutionStatus = 'Completed'`;
  const results = [];
  for await (const { workflowId, runId } of temporal.workflow.list({ query }))
    results.push(await temporal.workflow.getHandle(workflowId, runId).result());
  return results;
}

const sumOf = (results, name: string) => results.reduce((sum, result) => sum + result[name], 0);

function runScript(name: string, source: string, extraEnv = {}) {
  writeFileSync(join(app, name), source);
  return execa(process.execPath, [name], { cwd: app, env: extraEnv, reject: false });
}

/** An answer is partial if it meets a parcel that another test's worker is slow to write into the ring. */
function wholeCounts(client, query) {
  return eventually(async () => {
    const rows = await client.counts(query);
    expect(rows.partial).toBeUndefined();
    return rows;
  });
}

async function storedCount(condition: string) {
  const { rows } = await pool.query(`SELECT sum(count)::int FROM stocktake.counts WHERE ${condition}`);
  return rows[0].sum;
}

test("with no fault, the slice's schedule commits from the ring", async () => {
  const client = createClient();
  let [rounds, intakes] = [0, []];
  // If the schedule is late, intake rightly commits in its place. That round must be exact too, and another follows.
  while (!intakes.some(({ batchesRepaired }) => batchesRepaired === 0)) {
    rounds++;
    client.log(42, 'login');
    const inFlight = client.flush();
    client.log('42', 'login', { count: 2 });
    await client.flush();
    await inFlight;
    await eventually(async () => {
      intakes = await resultsOf('intake');
      expect(sumOf(intakes, 'parcels')).toBe(2 * rounds);
    }, 1000);
    expect(await storedCount("action = 'login'")).toBe(3 * rounds);
  }
  expect(await client.counts({ action: 'login', by: 'user' })).toEqual([
    { user: '42', count: 3 * rounds, users: 1 },
  ]);
  await client.close();

  const collected = 2 * rounds - sumOf(intakes, 'batchesRepaired');
  await eventually(
    async () => expect(sumOf(await resultsOf('collectSlice'), 'batches')).toBe(collected),
    1000,
  );
});

// Alone, because a script that has ended gives its events only ten seconds.
test('a script that logs once and ends delivers, with the detail if it is watched', async () => {
  const counters = async (...args) =>
    JSON.parse((await stocktake(['counters', ...args, '--json'], { env })).stdout);
  expect(await counters('watchlist', 'add', '--user', 'ann', 'eve')).toEqual({
    users: ['ann', 'eve'],
    actions: [],
  });
  const ended = await Promise.all([
    runScript(
      'once.mjs',
      "import { createClient } from 'stocktake/client'; createClient().log('ann', 'get', 'a.pdf');",
    ),
    runScript('once.cjs', "require('stocktake/client').createClient().log('bob', 'get', 'b.pdf');"),
    runScript(
      'later.cjs',
      `const client = require('stocktake/client').createClient();
       setTimeout(() => client.log('eve', 'get', 'e.pdf'), 2000);
       process.on('exit', () => console.log(Object.keys(require.cache).filter((path) => /\\/(pg|memjs)\\//.test(path))));`,
    ),
  ]);
  expect(ended).toMatchObject(['', '', '[]'].map((stdout) => ({ exitCode: 0, stdout, stderr: '' })));
  expect(await counters('watchlist', 'remove', '--user', 'ann')).toEqual({ users: ['eve'], actions: [] });
  await eventually(async () => expect(await storedCount("action = 'get'")).toBe(3));
  expect((await counters('events', '--action', 'get')).map(({ detail }) => detail).sort()).toEqual([
    'a.pdf',
    'e.pdf',
  ]);

  expect(await counters('forget', 'eve')).toEqual({ user: 'eve', count: 1, events: 1 });
  expect(await counters('watchlist', 'list')).toEqual({ users: [], actions: [] });

  const running = await runScript(
    'watch.mjs',
    `import { createClient } from 'stocktake/client';
     const client = createClient();
     client.log('zoe', 'put');
     await client.flush();
     await client.watchlist.add({ users: ['zoe'] });
     client.log('zoe', 'put', 'z.pdf');
     await client.close();`,
  );
  expect(running).toMatchObject({ exitCode: 0, stderr: '' });
  await eventually(async () => expect(await storedCount("action = 'put'")).toBe(2));
  expect((await counters('events', '--user', 'zoe')).map(({ detail }) => detail)).toContain('z.pdf');
});

test.concurrent('odd names are counted apart, and late events reach their own slice', async () => {
  const names = [
    'a|b',
    'a:b',
    'a,b',
    'a\nb',
    'a\tb',
    '\\N',
    'a\0b',
    'a\0c',
    '\ud83d',
    '\ud83e',
    '\ufffd',
    '\ufffd0000',
    '\0',
    '😀',
    '__proto__',
  ];
  const url = `/${Buffer.from(crypto.getRandomValues(new Uint8Array(4000))).toString('hex')}`;
  const time = Date.parse('2020-02-02T02:02:02Z');
  const errors = [];
  const client = createClient({ onError: (error) => errors.push(error.kind) });
  for (const name of names) client.log(name, name, { time });
  client.log('ann', url, { time: time / 1000 });
  client.log('ann', 'far', { time: Date.now() + 365 * 86_400_000 });
  await client.flush();
  expect(errors).toEqual(['invalid']);

  await eventually(async () =>
    expect(await storedCount("time = '2020-02-02T02:02:00Z'")).toBe(names.length + 1),
  );
  const rows = await wholeCounts(client, {
    by: ['user', 'action'],
    since: '2020-02-02',
    until: '2020-02-03',
  });
  expect(rows.map(({ user, action }) => [user, action]).sort()).toEqual(
    [...names.map((name) => [name, name]), ['ann', url]].sort(),
  );
  expect(await wholeCounts(client, { user: '\ud83d' })).toEqual([{ count: 1, users: 1 }]);
  await client.close();
});

test.concurrent('the schedules apply the retention setting', async () => {
  const client = createClient();
  for (const time of ['1989-01-01', '2001-01-01']) client.log('ann', 'ancient', { time });
  await client.close();
  await eventually(async () => expect(await storedCount("action = 'ancient'")).toBe(1));
});

test.concurrent('the NASA log, replayed, gives its known totals', async ({ skip }) => {
  skip(NASA_ABSENT, `${NASA_LOG} is absent`);
  const client = createClient();
  for (const [time, user, action] of readNasaLog()) client.log(user, action, { time });
  await client.flush();
  await eventually(async () =>
    expect(await storedCount("time BETWEEN '1995-01-01' AND '1996-01-01'")).toBe(NASA_TOTALS.count),
  );
  expect(await wholeCounts(client, { since: '1995', until: '1996' })).toEqual([
    { count: NASA_TOTALS.count, users: NASA_TOTALS.users },
  ]);
  const actions = await wholeCounts(client, { since: '1995', until: '1996', by: 'action' });
  expect([actions.length, actions[0]]).toMatchObject([NASA_TOTALS.actions, NASA_TOP]);
  const { rows } = await pool.query(
    `SELECT count(DISTINCT (stocktake.period_start(600, time), user_name, action))::int
     FROM stocktake.counts WHERE time BETWEEN '1995-01-01' AND '1996-01-01'`,
  );
  expect(rows[0].count).toBe(NASA_TOTALS.rows);
  await client.close();
});

test.concurrent('with Temporal away a script still ends, and says what it lost', async () => {
  const away = { TEMPORAL_ADDRESS: `127.0.0.1:${await reservePort()}` };
  const script = "require('stocktake/client').createClient().log(1, 'a', { count: 2 });";
  const { exitCode, stderr } = await runScript('away.cjs', script, away);
  expect(exitCode).toBe(0);
  expect(stderr.split('\n')).toEqual([
    expect.stringMatching(/^stocktake: Cannot deliver events, and will keep trying: Temporal at 127.0.0.1/),
    'stocktake: The process ended before 2 of its events were delivered.',
  ]);
});

test.concurrent('TypeScript checks action names, in both module systems', async () => {
  const source = `
    import { CounterError, type CountRow, createClient } from 'stocktake/client';
    const client = createClient<'login'>({ onError: (error: CounterError) => error instanceof CounterError });
    client.log(42, 'login');
    // @ts-expect-error
    client.log(42, 'logni');
    export const rows: Promise<CountRow<'login'>[]> = client.counts({ by: 'action' });`;
  for (const name of ['app.mts', 'app.cts']) writeFileSync(join(app, name), source);
  const flags = ['--noEmit', '--strict', '--skipLibCheck', '--module', 'node16'];
  const checked = await execa(join(PROJECT, 'node_modules/.bin/tsc'), [...flags, 'app.mts', 'app.cts'], {
    cwd: app,
    reject: false,
  });
  expect(checked).toMatchObject({ stdout: '', exitCode: 0 });
});

import { fork } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import pMap from 'p-map';
import { expect, onTestFinished, test } from 'vitest';
import { createClient } from '../../src/client/index.js';
import { createPool } from '../../src/database/pool.js';
import { startMemcached, startPostgres, startTemporal } from '../../src/local/index.js';
import { connectTemporal } from '../../src/temporal/connect.js';
import { createTemporalTransport } from '../../src/temporal/transport.js';
import { startProxy } from '../chaos/proxy.js';
import { PATIENCE_MS } from '../support/eventually.js';
import { eventually, reservePort, tempDir } from '../support/index.js';
import { batchOf, startWorker } from './support.js';

/**
 * Schedules and apps ask things of Temporal by the clock, whether or not it keeps up. Any shorter, or with apps that
 * flush more often, and an emulated Temporal on a busy machine falls ever further behind.
 */
const SLICE_SECONDS = 3;
const LAP_MS = 6 * SLICE_SECONDS * 1000;
/** In place of Temporal's 10,000, which would take minutes to reach. */
const SIGNALS_A_HISTORY = 210;
/** How that request begins in the binary protocol. */
const MEMCACHED_SET = '\x80\x01';

async function ask(port: number, command: string) {
  const socket = connect(port, '127.0.0.1').end(`${command}\r\n`);
  return Buffer.concat(await socket.toArray()).toString();
}

async function statistic(port: number, name: string) {
  return Number(new RegExp(`STAT ${name} (\\d+)`).exec(await ask(port, 'stats'))?.[1]);
}

// One run, in which three apps log all the time. Each fault has an action of its own, so a wrong total names it.
test('totals are exact through every fault', async () => {
  const [temporalDir, postgresDir] = [tempDir(), tempDir()];
  const dynamicConfig = { 'history.maximumSignalsPerExecution': SIGNALS_A_HISTORY };
  let [temporal, postgres, memcached, otherMemcached] = await Promise.all([
    startTemporal({ dir: temporalDir, port: await reservePort(), dynamicConfig }),
    startPostgres({ dir: postgresDir, port: await reservePort() }),
    startMemcached({ port: await reservePort() }),
    startMemcached(),
  ]);
  const proxy = await startProxy(memcached.port);
  const env = {
    TEMPORAL_ADDRESS: temporal.address,
    STOCKTAKE_DATABASE_URL: postgres.url,
    STOCKTAKE_MEMCACHED: proxy.address,
    STOCKTAKE_SLICE_SECONDS: `${SLICE_SECONDS}`,
  };
  Object.assign(process.env, env);
  const apps = [1, 2, 3].map(() => fork(new URL('producer-process.mjs', import.meta.url), { execArgv: [] }));
  const appsReady = Promise.all(apps.map((app) => once(app, 'message')));
  let worker = await startWorker(env);
  const pool = createPool(postgres.url);
  const client = createClient({ onError: () => {} });
  const transport = createTemporalTransport({ connectionOptions: { address: temporal.address } });
  onTestFinished(async () => {
    for (const app of apps) app.kill('SIGKILL');
    proxy.close();
    await Promise.allSettled([
      worker.stop('SIGKILL'),
      pool.end(),
      client.close({ timeoutMs: 0 }),
      transport.close(),
    ]);
    await Promise.all(
      [temporal, postgres, memcached, otherMemcached].map((server) => server.stop('SIGKILL')),
    );
  });
  await appsReady;

  const expected: Record<string, number> = {};
  const expectOne = (user: string, action: string) => {
    expected[`${action} ${user}`] = 1;
    return { user, action };
  };
  const stored = async (action = '%') => {
    const { rows } = await pool.query(
      `SELECT action || ' ' || user_name AS key, sum(count)::int FROM stocktake.counts WHERE action LIKE $1 GROUP BY 1`,
      [action],
    );
    return Object.fromEntries(rows.map(({ key, sum }) => [key, sum]));
  };
  const faults: string[] = [];
  const begin = (action: string) => {
    faults.push(action);
    for (const app of apps) app.send({ action });
    return action;
  };
  // One send has a deadline, and may find Temporal not yet back.
  const send = (batch) => eventually(() => transport.send([batch]), 1000);
  const untilCounted = (action: string) =>
    eventually(async () => expect(await client.counts({ action })).not.toMatchObject([{ count: 0 }]));
  const untilRingIsWritten = async () => {
    const before = await statistic(memcached.port, 'cmd_set');
    await eventually(async () => expect(await statistic(memcached.port, 'cmd_set')).toBeGreaterThan(before));
  };

  const twice = batchOf([expectOne('once', begin('batch repeated'))]);
  await send(twice);
  await send(twice);
  await eventually(async () =>
    expect(await stored('batch repeated')).toHaveProperty(['batch repeated once']),
  );
  await send(twice);

  await untilCounted(begin('memcached flushed'));
  await untilRingIsWritten();
  expect(await ask(memcached.port, 'flush_all')).toBe('OK\r\n');

  await untilCounted(begin('memcached restarted'));
  await untilRingIsWritten();
  await memcached.stop('SIGKILL');
  await sleep(1000);
  memcached = await startMemcached({ port: memcached.port, megabytes: 2 });

  // The worker is held back, so that however slow Temporal is, the 3 MB reach memcached within one expiry.
  // Intake commits without the ring if a write to it fails or is late, and then more are needed.
  begin('memcached too small');
  for (
    let looks = 0;
    !/:(evicted|outofmemory) [1-9]/.test(await ask(memcached.port, 'stats items'));
    looks++
  ) {
    if (looks % 80 === 0) {
      process.kill(worker.pid, 'SIGSTOP');
      for (let index = 0; index < 3800; index++) {
        const { user, action } = expectOne(randomBytes(750).toString('base64'), 'memcached too small');
        client.log(user, action);
      }
      await client.flush({ timeoutMs: PATIENCE_MS });
      process.kill(worker.pid, 'SIGCONT');
    }
    await sleep(250);
  }
  await memcached.stop('SIGKILL');
  memcached = await startMemcached({ port: memcached.port });

  await untilCounted(begin('PostgreSQL restarted'));
  await postgres.stop('SIGQUIT');
  await sleep(SLICE_SECONDS * 1000);
  // The children of a crashed PostgreSQL may hold its files for a moment.
  postgres = await eventually(() => startPostgres({ dir: postgresDir, port: postgres.port }));

  await untilCounted(begin('Temporal restarted'));
  await temporal.stop('SIGKILL');
  temporal = await startTemporal({ dir: temporalDir, port: temporal.port, dynamicConfig });

  // The lock stops a commit after it has written to the ledger.
  await untilCounted(begin('worker killed in commit'));
  const blocker = await pool.connect();
  await blocker.query('BEGIN; LOCK stocktake.action_pages IN SHARE MODE');
  const waiting = `SELECT FROM pg_locks WHERE relation = 'stocktake.action_pages'::regclass AND NOT granted`;
  await eventually(async () => expect((await pool.query(waiting)).rowCount).toBeGreaterThan(0));
  await worker.stop('SIGKILL');
  blocker.release(true);
  worker = await startWorker(env);

  // memcached takes the parcel, but the worker dies before it can tell Temporal so.
  await untilCounted(begin('worker killed in intake'));
  await new Promise((resolve) =>
    proxy.watchers.add((sent) => sent.startsWith(MEMCACHED_SET) && resolve(worker.stop('SIGKILL'))),
  );
  proxy.watchers.clear();

  begin('workers down');
  const outage = sleep(LAP_MS + 1000);
  const batches = Array.from({ length: SIGNALS_A_HISTORY + 1 }, (_, n) =>
    batchOf([expectOne(`send${n}`, 'workers down')]),
  );
  await pMap(batches, send, { concurrency: 4 });
  await outage;
  worker = await startWorker(env);

  await untilCounted(begin('slices and servers changed'));
  await untilRingIsWritten();
  await worker.stop();
  const servers = `${otherMemcached.address},${proxy.address}`;
  worker = await startWorker({ ...env, STOCKTAKE_SLICE_SECONDS: '4', STOCKTAKE_MEMCACHED: servers });
  await eventually(async () => expect(await statistic(otherMemcached.port, 'cmd_set')).toBeGreaterThan(0));

  const replies = apps.map((app) => once(app, 'message'));
  for (const app of apps) app.send({ stop: true });
  for (const [counts] of await Promise.all(replies))
    for (const [key, count] of Object.entries<number>(counts)) expected[key] = (expected[key] ?? 0) + count;
  expect(faults.filter((fault) => !expected[`${fault} user0`])).toEqual([]);

  // Only when no intake is left can nothing more be added. Lists lag, so one may be missing from them at first.
  const admin = await connectTemporal();
  await eventually(async () => {
    const { count } = await admin.workflow.count(
      "WorkflowType = 'intake' AND ExecutionStatus != 'Completed'",
    );
    expect(count).toBe(0);
    expect(await stored()).toEqual(expected);
  }, 1000);
  await admin.connection.close();
  const total = Object.values(expected).reduce((sum, count) => sum + count);
  expect(await client.counts()).toMatchObject([{ count: total }]);
});

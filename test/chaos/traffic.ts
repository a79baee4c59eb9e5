// Promise 4. Two apps log all the time, and a plain array keeps the true totals.
import { once } from 'node:events';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Worker as Thread } from 'node:worker_threads';
import { createClient } from '../../src/client/index.js';
import { sql } from '../support/sharded-layout.js';
import { searchForSecrets } from './check-secrets.js';
import { createClock } from './clock.js';
import { sample } from './findings.js';
import type { Defer } from './servers.js';
import { PATIENCE_MS, persist, repeat } from './waiting.js';
import type { World } from './world.js';

const EVENTS = ['login', 'upload', 'download', 'share'].flatMap((action) =>
  Array.from({ length: 500 }, (_, user) => [`user${user}`, action]),
);
/** One app's clock is wrong from the start. */
const CLOCKS_FAST_MS = [0, -3 * 86_400_000];
/** An app learns the time only to within a call's round trip. A fault makes its clock wrong by much more than this. */
const TIME_TOLERANCE_MS = 10 * 60_000;
/** A machine that stalls may hold up a call or two. A `log()` that waited for a server would do so again and again. */
const MOST_STALLS = 2;

const STORED = `
  SELECT user_name || ',' || action AS event, sum(count)::int, coalesce(sum(count) FILTER (WHERE time NOT BETWEEN $1 AND $2), 0)::int AS misdated
  FROM stocktake.counts GROUP BY 1`;

export type Traffic = ReturnType<typeof startTraffic>;

export function startTraffic(world: World, defer: Defer) {
  const { servers, temporal, findings } = world;
  const began = Date.now();
  const logged = new Int32Array(new SharedArrayBuffer(4 * EVENTS.length));
  const loggedInAll = () => logged.reduce((sum, count) => sum + count);
  const apps = CLOCKS_FAST_MS.map((fastMs, index) => startApp(world, `app-${index}`, fastMs, logged));
  defer(() => Promise.all(apps.map(({ thread }) => thread.terminate())));

  const reader = createClient({
    temporal: { address: servers.temporal.direct.address },
    databaseUrl: servers.reporting.direct.url,
    memcached: servers.memcached.direct.address,
    onError: ({ message }) => searchForSecrets(world, "A client's error", message),
  });
  defer(() => reader.close({ timeoutMs: 0 }).catch(() => {}));
  const stopReading = repeat(2000, async () => {
    const [total] = await reader.counts().catch(() => []);
    if (total && total.count > loggedInAll())
      findings.violate(4, 'A live query counted more than was logged.');
  });
  defer(stopReading);

  /** Only when no intake is left can nothing more be added. Lists lag, so one may be missing from them at first. */
  async function settledTotals() {
    const running = "WorkflowType = 'intake' AND ExecutionStatus = 'Running'";
    const span = [new Date(began - TIME_TOLERANCE_MS), new Date(Date.now() + TIME_TOLERANCE_MS)];
    let quietLooks = 0;
    return persist(
      async () => {
        quietLooks = (await temporal.workflow.count(running)).count === 0 ? quietLooks + 1 : 0;
        const rows = await sql(servers.reporting.direct.url, STORED, span);
        const stored = rows.reduce((total, { sum }) => total + sum, 0);
        if (stored > loggedInAll()) return rows;
        if (quietLooks < 3) throw new Error('Intake has not ended');
        if (stored < loggedInAll()) throw new Error(`Only ${stored} events of ${loggedInAll()} are stored`);
        return rows;
      },
      PATIENCE_MS,
      1500,
    );
  }

  return {
    clocks: apps.map(({ clock }) => clock),
    async check() {
      for (const { thread } of apps) thread.postMessage('stop');
      await Promise.all([stopReading(), ...apps.map(({ thread }) => once(thread, 'exit'))]);
      const rows = await settledTotals().catch((error) => findings.violate(4, error.message));
      if (!rows) return;
      const expected = new Map(EVENTS.map((event, index) => [String(event), logged[index]]));
      // No total is too low unless another is too high, since as many are stored as were logged.
      const wrong = rows
        .filter(({ event, sum }) => sum !== expected.get(event))
        .map(({ event, sum }) => `${event} is ${sum}, not ${expected.get(event) ?? 0}`);
      if (wrong.length > 0) findings.violate(4, `Wrong totals: ${sample(wrong)}`);
      const misdated = rows.reduce((sum, row) => sum + row.misdated, 0);
      if (misdated > 0) findings.violate(4, `${misdated} events are stored under the time of a wrong clock.`);
      const [total] = await persist(() => reader.counts());
      if (total?.count !== loggedInAll())
        findings.violate(4, `A query counts ${total?.count} events of ${loggedInAll()}.`);
      findings.count('events counted', loggedInAll());
    },
  };
}

function startApp(world: World, name: string, fastMs: number, logged: Int32Array) {
  const { paths, product, servers, findings } = world;
  const clock = createClock(join(paths.logs, `${name}.clock`), fastMs);
  const thread = new Thread(new URL('logging-app.mjs', import.meta.url), {
    execArgv: [],
    env: { ...process.env, ...clock.env },
    workerData: {
      library: pathToFileURL(join(product, 'dist/client/index.js')).href,
      address: servers.temporal.proxy.address,
      events: EVENTS,
      logged,
      patienceMs: PATIENCE_MS,
    },
  });
  let stalls = 0;
  thread.on('error', ({ message }) => findings.violate(4, `An app crashed: ${message}`));
  thread.on('message', ({ error, blockedMs }) => {
    if (error) searchForSecrets(world, "A client's error", error);
    else if (++stalls > MOST_STALLS) findings.violate(4, `log() blocked for ${Math.round(blockedMs)} ms.`);
  });
  return { thread, clock };
}

// Importing logs of many users and actions, against keeping every event in a plain indexed table.
import { join } from 'node:path';
import prettyBytes from 'pretty-bytes';
import { formatCount } from '../src/cli/common/terminal.js';
import { createPool } from '../src/database/pool.js';
import { ensureDatabase } from '../src/local/index.js';
import { ensureTool } from '../test/support/tools.js';
import { SHAPES, seed, skewed, writeLog } from './counters-events.js';
import { type Bench, printResults, type Result, STOCKTAKE, timeCommand } from './support/index.js';

const START = Date.parse('2024-03-01');
const DAY_MS = 86_400_000;
const ROWS_A_FILE = 200;

export async function run(bench: Bench): Promise<void> {
  const { url } = await bench.postgres({ max_wal_size: '4GB' });
  const scaled = (count: number): number => Math.ceil(count * bench.scale);
  const results: Result[] = [];

  const [events, users] = [scaled(2_000_000), scaled(200_000)];
  for (const [actions, speedTarget, roomTarget] of [
    [300, 2, 0.5],
    [users, 1, 1],
  ] as const) {
    const path = join(bench.tempDir(), 'log.csv');
    seed(1);
    const shape = () => ({ user: `user-${skewed(users)}`, action: `/page/${skewed(actions)}` });
    await writeLog(path, events, shape, (index) => START + Math.floor((index / events) * 30 * DAY_MS));
    const plain = await copyLog(await ensureDatabase(url, `plain${results.length}`), path);
    const ours = await importLogs(await ensureDatabase(url, `ours${results.length}`), [path], events);
    const [speed, room] = [plain.seconds / ours.seconds, ours.bytes / plain.bytes];
    results.push(
      {
        measure: `${formatCount(events)} events, ${formatCount(users)} users by ${formatCount(actions)} actions: speed`,
        result: `${ours.seconds.toFixed(1)} s in ${prettyBytes(ours.peakBytes)} against ${plain.seconds.toFixed(1)} s: ${speed.toFixed(2)}x`,
        target: `${speedTarget}x`,
        met: speed >= speedTarget,
      },
      {
        measure: 'The same: room',
        result: `${prettyBytes(ours.bytes)} against ${prettyBytes(plain.bytes)}: ${room.toFixed(2)}`,
        target: `at most ${roomTarget}`,
        met: room <= roomTarget,
      },
    );
  }

  // Every file spans the whole day, as the logs of many servers do.
  const folder = bench.tempDir();
  const paths = Array.from({ length: scaled(4000) }, (_, number) => join(folder, `${number}.csv`));
  for (const [number, path] of paths.entries())
    await writeLog(
      path,
      ROWS_A_FILE,
      SHAPES.usual,
      (index) => START + (index * DAY_MS) / ROWS_A_FILE + (number % 432) * 1000,
    );
  const seconds: number[] = [];
  for (const some of [paths.slice(0, Math.ceil(paths.length / 4)), paths])
    seconds.push(
      (await importLogs(await ensureDatabase(url, `files${some.length}`), some, some.length * ROWS_A_FILE))
        .seconds,
    );
  const [few = 0, all = 0] = seconds;
  results.push({
    measure: `${formatCount(paths.length)} files of one day, against a quarter of them`,
    result: `${all.toFixed(1)} s against ${few.toFixed(1)} s: ${(all / few).toFixed(1)} times as long`,
    target: 'about 4',
    met: all / few < 4.5,
  });
  printResults(results);
}

/** The whole command, with the making of its tables. */
async function importLogs(databaseUrl: string, paths: string[], events: number) {
  const { stdout, ...cost } = await timeCommand([...STOCKTAKE, 'counters', 'import', ...paths, '--json'], {
    env: { STOCKTAKE_DATABASE_URL: databaseUrl },
  });
  const pool = createPool(databaseUrl);
  const { rows } = await pool.query(
    'SELECT sum(count)::int FROM stocktake.action_totals WHERE seconds = 86400',
  );
  await pool.end();
  if (rows[0].sum !== events)
    throw new Error(`${rows[0].sum} events are stored, not ${events}: ${stdout.slice(0, 200)}`);
  return { ...cost, bytes: await roomOf(databaseUrl) };
}

async function copyLog(databaseUrl: string, path: string) {
  const pool = createPool(databaseUrl);
  await pool.query(`
    CREATE TABLE public.events (time timestamptz NOT NULL, user_name text NOT NULL, action text NOT NULL);
    CREATE INDEX ON public.events (time); CREATE INDEX ON public.events (user_name); CREATE INDEX ON public.events (action)`);
  const copy = `\\copy public.events FROM '${path}' (FORMAT csv, HEADER)`;
  const { seconds } = await timeCommand([await ensureTool('psql'), databaseUrl, '--command', copy]);
  await pool.end();
  return { seconds, bytes: await roomOf(databaseUrl) };
}

/** Of all tables and indexes, as they are, with no vacuum. */
async function roomOf(databaseUrl: string): Promise<number> {
  const pool = createPool(databaseUrl);
  const { rows } = await pool.query(
    'SELECT sum(pg_total_relation_size(relid))::float8 FROM pg_stat_user_tables',
  );
  await pool.end();
  return rows[0].sum;
}

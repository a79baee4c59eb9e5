// The link to the database is a stand-in for a frozen worker: from some byte on, nothing more of it arrives.
import { once } from 'node:events';
import { type AddressInfo, connect, createServer } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { commitBatches } from '../../src/counters/database/commit.js';
import { queryCounts } from '../../src/counters/query/counts.js';
import { createPool } from '../../src/database/pool.js';
import { batchOf, createCounters } from './support.js';

/** A pool whose connections all stop in the middle of the first statement that has `text` in it. */
async function freezingPool(databaseUrl: string, text: string) {
  const url = new URL(databaseUrl);
  const [port, sockets] = [Number(url.port), []];
  let isFrozen = false;
  const server = createServer((near) => {
    const far = connect(port, url.hostname);
    sockets.push(...[near, far].map((socket) => socket.on('error', () => {})));
    far.pipe(near, { end: false });
    near.on('data', (bytes) => {
      if (isFrozen) return;
      isFrozen = bytes.includes(text);
      far.write(isFrozen ? bytes.subarray(0, bytes.indexOf(text)) : bytes);
      if (isFrozen) server.emit('frozen');
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    for (const socket of sockets) socket.destroy();
    server.close();
  });
  url.port = `${(server.address() as AddressInfo).port}`;
  return { pool: createPool(url.href), frozen: once(server, 'frozen') };
}

test('frozen workers hold up commits only once, however many they had under way', async () => {
  const counters = await createCounters();
  const batches = [0, 1, 2, 3, 4, 5].map((n) => batchOf([{ user: `user${n}`, action: 'a' }]));
  for (const [text, underWay] of [
    ['min(position)', batches.slice(0, 1)],
    ['INSERT INTO ledger', batches],
  ]) {
    const { pool, frozen } = await freezingPool(counters.env.STOCKTAKE_DATABASE_URL, text);
    for (const batch of underWay) commitBatches(pool, [batch], 600).catch(() => {});
    await frozen;
  }
  // A statement that waits for its client has no time limit, and one in the lock's queue would get the lock next.
  const waits = async () => {
    const { rows } = await counters.pool.query(`
      SELECT concat_ws(' ', pid, query_start, wait_event) AS wait FROM pg_stat_activity
      WHERE datname = current_database() AND state = 'active' AND wait_event IN ('ClientRead', 'advisory')`);
    return rows.map(({ wait }) => wait);
  };
  // The view reads a state before its wait, so one look can take a statement that has just ended for one that waits.
  const [first, second] = [await waits(), await waits()];
  expect(first.filter((wait) => second.includes(wait))).toEqual([]);

  expect(await commitBatches(counters.pool, batches, 600)).toBe(6);
  expect(await queryCounts(counters)).toEqual([{ count: 6, users: 6 }]);
});

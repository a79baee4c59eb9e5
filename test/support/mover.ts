import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import type { ShardedStore } from './sharded-layout.js';

/**
 * Splits and moves a bucket's chunks and changes its objects, as a busy store would. It keeps the layout's
 * one rule, and lingers in every state that the rule allows: a lagging map, half-copied chunks, chunks held
 * twice, and stray rows. `touched` has every key that it wrote or deleted.
 */
export async function startMover(store: ShardedStore, bucket: number, seed: number, stepMs = 60) {
  const connect = async (url: string) => {
    const client = new pg.Client(url);
    await client.connect();
    return client;
  };
  const meta = await connect(store.url);
  const shards = await Promise.all(store.shardUrls.map(connect));
  let state = seed;
  const random = (below: number) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * below);
  };
  const touched = new Set<string>();
  const counts = { moves: 0, splits: 0, rewrites: 0 };

  async function turn() {
    const map = await meta.query(
      `SELECT hash_from::float8 AS from, hash_to::float8 AS to, shard_id AS shard FROM s3meta.chunks
       WHERE bucket_id = ${bucket} AND hash_from > 0 ORDER BY 1`,
    );
    const { from, to, shard } = map.rows[random(map.rows.length)];
    const old = shards[shard] as pg.Client;
    const chunk = `bucket_id = ${bucket} AND hash_from = ${from}`;
    const objects = `bucket_id = ${bucket} AND key_hash >= ${from} AND key_hash < ${to}`;
    const step = async (client: pg.Client, text: string, values?: unknown[]) => {
      await client.query(text, values);
      await sleep(stepMs);
    };

    const some = `ctid IN (SELECT ctid FROM s3db.objects WHERE ${objects} ORDER BY e_tag OFFSET ${random(20)} LIMIT 2)`;
    for (const write of [
      `UPDATE s3db.objects SET size = size + 1 WHERE ${some}`,
      `DELETE FROM s3db.objects WHERE ${some}`,
      `INSERT INTO s3db.objects (bucket_id, key, key_hash, is_latest) VALUES (${bucket}, 'new/${state}', ${from}, true)`,
    ]) {
      for (const { key } of (await old.query(`${write} RETURNING key`)).rows) touched.add(key);
    }

    if (random(4) === 0 && to - from > 1) {
      const middle = Math.floor((from + to) / 2);
      const split = (table: string, last: unknown) =>
        `UPDATE ${table} SET hash_to = ${middle} WHERE ${chunk}; INSERT INTO ${table} VALUES (${bucket}, ${middle}, ${to}, ${last})`;
      await step(old, split('s3db.chunks', false));
      await step(meta, split('s3meta.chunks', shard));
      counts.splits++;
      return;
    }

    const target = (shard + 1 + random(shards.length - 1)) % shards.length;
    const next = shards[target] as pg.Client;
    await next.query(`INSERT INTO s3db.chunks VALUES (${bucket}, ${from}, ${to}, true)`);
    for (const half of [0, 1]) {
      const { rows } = await old.query(
        `SELECT json_agg(o)::text AS rows FROM s3db.objects o WHERE ${objects} AND key_hash % 2 = ${half}`,
      );
      await step(
        next,
        'INSERT INTO s3db.objects SELECT * FROM json_populate_recordset(null::s3db.objects, $1)',
        [rows[0].rows],
      );
    }
    await step(next, `UPDATE s3db.chunks SET moving = false WHERE ${chunk}`);
    await old.query(`UPDATE s3db.chunks SET moving = true WHERE ${chunk}`);
    await step(old, `DELETE FROM s3db.objects WHERE ${objects} AND key_hash % 2 = 0`);
    await step(old, `DELETE FROM s3db.chunks WHERE ${chunk}`);
    await step(meta, `UPDATE s3meta.chunks SET shard_id = ${target} WHERE ${chunk}`);
    await old.query(`DELETE FROM s3db.objects WHERE ${objects}`);
    if (++counts.moves % 5 === 0) {
      await old.query('ALTER TABLE s3db.objects ALTER size TYPE bigint USING size + 0');
      counts.rewrites++;
    }
  }

  let stopped = false;
  const running = (async () => {
    while (!stopped) await turn();
  })();
  return {
    touched,
    counts,
    async stop() {
      stopped = true;
      await running.finally(() => Promise.all([meta, ...shards].map((client) => client.end())));
    },
  };
}

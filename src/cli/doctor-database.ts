import { randomUUID } from 'node:crypto';
import { emptyCounts, encodeBodies } from '../counters/batch.js';
import { commitBatches } from '../counters/database/commit.js';
import { setUpRing } from '../counters/database/counters.js';
import { bringUpToDate } from '../database/database.js';
import { createPool, type Pool, rehearse, type Transaction, transact } from '../database/pool.js';
import { recordUsage } from '../inventory/outcomes/usage.js';

/** An import holds up all other writers for as long as it takes. */
const LIMIT_SECONDS = 30;

/** Does what a worker does, from the migrations to a count and a usage record, and rolls all of it back. */
export async function checkDatabase(
  url: string,
  sliceSeconds: number,
): Promise<{ message: string; advice: string[] }> {
  const pool = createPool(url);
  const signal = AbortSignal.timeout(LIMIT_SECONDS * 1000);
  try {
    return await rehearse(pool, signal, async (rehearsal) => {
      await bringUpToDate(rehearsal);
      await commitSamples(rehearsal, sliceSeconds);
      return transact(rehearsal, 'write', async (transaction) => {
        await setUpRing({ pool: rehearsal, servers: [], sliceSeconds }, transaction);
        return describe(transaction);
      });
    }).catch((error) => {
      if (!signal.aborted) throw error;
      throw new Error(
        `No count could be committed in ${LIMIT_SECONDS} seconds. An import or a migration may be running.`,
      );
    });
  } finally {
    await pool.end();
  }
}

async function commitSamples(pool: Pool, sliceSeconds: number): Promise<void> {
  const [name, now] = [`doctor-${randomUUID()}`, new Date()];
  const counts = emptyCounts();
  counts.events.push({ time: now.getTime(), user: name, action: name, count: 1, detail: undefined });
  const batches = [...encodeBodies(counts)].map(({ body }, sequence) => ({ producer: name, sequence, body }));
  await commitBatches(pool, batches, sliceSeconds);
  await recordUsage(pool, [
    {
      job: name,
      bucket: name,
      id: name,
      destination: name,
      scheduled: false,
      state: 'Done',
      paused: false,
      objects: 0,
      files: 0,
      startedAt: now.toISOString(),
      endedAt: now.toISOString(),
    },
  ]);
}

/** Imports, retention, `forget` and the watchlist change tables that a commit does not. */
async function describe(transaction: Transaction): Promise<{ message: string; advice: string[] }> {
  const { rows } = await transaction.query(`
    SELECT current_database() AS name, current_setting('server_version') AS version, (
      SELECT string_agg(relname, ', ' ORDER BY relname) FROM pg_class c
      WHERE relnamespace = 'stocktake'::regnamespace AND relkind = 'r' AND relname <> 'migrations' AND EXISTS (
        SELECT FROM unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) privilege WHERE NOT has_table_privilege(c.oid, privilege))
    ) AS lacking`);
  const { name, version, lacking } = rows[0];
  return {
    message: `${name} on PostgreSQL ${version} takes counts and usage records`,
    advice: lacking
      ? [`Some commands may fail. Grant the role SELECT, INSERT, UPDATE and DELETE on: ${lacking}.`]
      : [],
  };
}

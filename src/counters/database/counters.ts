import { openDatabase } from '../../database/database.js';
import type { Pool, Transaction } from '../../database/pool.js';
import { parseServers } from '../ring/memcached.js';
import type { Ring } from '../ring/ring.js';
import { packOldCounts } from './old-counts.js';

/** Where counts are: the reporting database, and the memcached servers of the ring, if any. */
export interface Counters {
  pool: Pool;
  servers: string[];
  /** This process's setting. Once a worker has run, the workers' length counts instead. */
  sliceSeconds: number;
}

/** The caller ends `counters.pool`. */
export async function openCounters({
  databaseUrl,
  memcached,
  sliceSeconds,
}: {
  databaseUrl?: string;
  memcached?: string;
  sliceSeconds: number;
}): Promise<Counters> {
  const servers = parseServers(memcached);
  const pool = await openDatabase(databaseUrl);
  await packOldCounts(pool).catch(async (error) => {
    await pool.end();
    throw error;
  });
  return { servers, sliceSeconds, pool };
}

/** The ring as the workers last set it up. */
export async function findRing({ servers, sliceSeconds }: Counters, transaction: Transaction): Promise<Ring> {
  const { rows } = await transaction.query('SELECT id, slice_seconds FROM ring');
  return { id: rows[0].id, servers, sliceSeconds: rows[0].slice_seconds ?? sliceSeconds };
}

export async function setUpRing(counters: Counters, transaction: Transaction): Promise<Ring> {
  await transaction.query('UPDATE ring SET slice_seconds = $1', [counters.sliceSeconds]);
  return findRing(counters, transaction);
}

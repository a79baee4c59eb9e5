import { openDatabase } from '../../database/database.js';
import type { Pool } from '../../database/pool.js';
import { parseServers } from '../ring/memcached.js';

/** What one query of counts may cost, for a process that answers others' questions. */
export interface QueryLimits {
  rows: number;
  seconds: number;
}

/** Where counts are: the reporting database, and the memcached servers of the ring, if any. */
export interface Store {
  pool: Pool;
  servers: string[];
  /** This process's setting. Once a worker has run, the workers' length counts instead. */
  sliceSeconds: number;
  limits?: QueryLimits;
}

/** The caller ends `store.pool`. */
export async function openStore({
  databaseUrl,
  memcached,
  sliceSeconds,
}: {
  databaseUrl?: string;
  memcached?: string;
  sliceSeconds: number;
}): Promise<Store> {
  return { servers: parseServers(memcached), sliceSeconds, pool: await openDatabase(databaseUrl) };
}

import { createPool } from '../../src/database/pool.js';
import { READERS_PER_SHARD, TRANSACTION_SECONDS } from './sources.js';
import { repeat } from './waiting.js';
import type { World } from './world.js';

/** The server ends a silent reader 15 s after the source's limit. The rest is for a busy machine. */
const LONGEST_COPY_SECONDS = TRANSACTION_SECONDS + 15 + 5;

const READERS = `
  SELECT datname, count(*)::int AS readers, max(extract(epoch FROM now() - state_change))::float8 AS seconds
  FROM pg_stat_activity WHERE usename = 'reader' AND xact_start IS NOT NULL AND query ~ '^COPY' GROUP BY 1`;

/** Promise 3, as the shards themselves see it. Returns the way to stop. */
export function watchLoad({ servers, findings }: World) {
  const pools = [servers.shardsA, servers.shardsB].map(({ direct }) => createPool(direct.url));
  return repeat(300, async () => {
    for (const pool of pools) {
      const { rows } = await pool.query(READERS).catch(() => ({ rows: [] }));
      for (const { datname, readers, seconds } of rows) {
        findings.peak('most readers on a shard', readers);
        findings.peak('longest read, in seconds', seconds);
        if (readers > READERS_PER_SHARD) findings.violate(3, `${datname} had ${readers} readers at once.`);
        if (seconds > LONGEST_COPY_SECONDS)
          findings.violate(3, `A read of ${datname} stayed open for more than ${LONGEST_COPY_SECONDS} s.`);
      }
    }
  });
}

import { createPool } from '../../src/database/pool.js';
import { READERS_PER_SHARD, TRANSACTION_SECONDS } from './sources.js';
import { repeat } from './waiting.js';
import type { World } from './world.js';

/** The server ends a silent reader 15 s after the source's limit. The rest is for a busy machine. */
const LONGEST_COPY_SECONDS = TRANSACTION_SECONDS + 15 + 5;

const READS = `
  SELECT datname, pid || ' ' || xact_start AS id, extract(epoch FROM now() - state_change)::float8 AS seconds
  FROM pg_stat_activity WHERE usename = 'reader' AND xact_start IS NOT NULL AND query ~ '^COPY'`;

interface Read {
  datname: string;
  id: string;
  seconds: number;
}

/**
 * Promise 3, as the shards themselves see it. Returns the way to stop.
 *
 * A read counts by what the look before showed, and only if it is still there. The view is not of one instant, so one
 * look could show a reader beside its successor, or a read that the server was about to end when the machine stalled.
 */
export function watchLoad({ servers, findings }: World) {
  const stops = [servers.shardsA, servers.shardsB].map(({ direct }) => {
    const pool = createPool(direct.url);
    let earlier: Read[] = [];
    return repeat(200, async () => {
      const { rows } = await pool.query<Read>(READS).catch(() => ({ rows: [] as Read[] }));
      const lasting = earlier.filter(({ id }) => rows.some((read) => read.id === id));
      earlier = rows;
      for (const { datname, seconds } of lasting) {
        const readers = lasting.filter((read) => read.datname === datname).length;
        findings.peak('most readers on a shard', readers);
        findings.peak('longest read, in seconds', seconds);
        if (readers > READERS_PER_SHARD) findings.violate(3, `${datname} had ${readers} readers at once.`);
        if (seconds > LONGEST_COPY_SECONDS)
          findings.violate(3, `A read of ${datname} stayed open for more than ${LONGEST_COPY_SECONDS} s.`);
      }
    });
  });
  return () => Promise.all(stops.map((stop) => stop()));
}

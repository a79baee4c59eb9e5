import type { Shard } from './store.js';
import { inSnapshot } from './transaction.js';

/** How far the primary has written. */
export async function primaryPosition({ primary }: Shard): Promise<string> {
  const { rows } = await inSnapshot(primary, (client) =>
    client.query('SELECT pg_current_wal_lsn()::text AS position'),
  );
  return rows[0].position;
}

/** Fails, for a retry, while the replica may lack objects that were written before the job began. */
export function checkCaughtUp({ reader }: Shard, position: string): Promise<void> {
  return inSnapshot(reader, async (client) => {
    const { rows } = await client.query('SELECT pg_last_wal_replay_lsn() < $1::pg_lsn AS behind', [position]);
    if (rows[0].behind) throw new Error('it has not yet replayed all that was written before the job began');
  });
}

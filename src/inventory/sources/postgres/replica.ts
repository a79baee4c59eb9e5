import { PermanentError } from '../../../base/errors.js';
import type { Shard } from './placement.js';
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
    const { rows } = await client.query(
      'SELECT CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() < $1::pg_lsn END AS behind',
      [position],
    );
    if (rows[0].behind === null) {
      throw new PermanentError(
        `${reader.label} is not a standby, so nothing tells how far behind it is. In \`replicas\`, name only physical standbys.`,
      );
    }
    if (rows[0].behind) throw new Error('it has not yet replayed all that was written before the job began');
  });
}

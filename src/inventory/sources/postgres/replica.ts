// How far behind a standby is. Aurora's readers share the writer's storage and replay no WAL, so there the WAL
// functions raise errors, and times stand in for positions.
import pg from 'pg';
import { PermanentError } from '../../../base/errors.js';
import { diagnose } from '../../../database/errors.js';
import type { BucketFacts } from '../../job/source.js';
import type { Shard } from './placement.js';
import { inSnapshot } from './transaction.js';

/** Each is a time by which the standby has all that was committed. The closest come first. */
const AS_OF = [
  'pg_last_xact_replay_timestamp()',
  "now() - max(replica_lag_in_msec) * interval '1 millisecond' FROM aurora_replica_status()",
  '(pg_control_checkpoint()).checkpoint_time',
  // Only a reader of shared storage answers none of those, and it starts from all that is stored.
  'pg_postmaster_start_time()',
];

/** On a standby, the time that what it shows is as of. Undefined on a primary. */
export async function readsAsOf(client: pg.Client): Promise<string | undefined> {
  if (!(await isStandby(client))) return undefined;
  for (const expression of AS_OF) {
    const time = await askTime(client, expression);
    if (time) return time;
  }
  return undefined;
}

/** How far the primary has written: its WAL position, if it tells it, then a space and its time. */
export function primaryPosition({ primary }: Shard): Promise<string> {
  return inSnapshot(primary, async (client) => {
    if (await isStandby(client))
      throw new PermanentError(
        `${primary.label} is itself a standby. Name the primary, or leave out \`replicas\`.`,
      );
    const lsn = await askIfAble<string>(client, 'pg_current_wal_lsn()::text');
    return `${lsn ?? ''} ${await askTime(client, 'now()')}`;
  });
}

/**
 * Fails, for a retry, while a server may lack objects that the report will claim to have. Each connection is
 * checked, since one address may lead to several servers.
 */
export async function checkCaughtUp(client: pg.Client, shard: Shard, facts: BucketFacts): Promise<void> {
  const { label } = shard.reader;
  const position = facts.positions?.[shard.id];
  if (!(await isStandby(client))) {
    if (position) throw notStandbyError(shard);
    return;
  }
  const [lsn, time = facts.asOf] = position?.split(' ') ?? [];
  if (!lsn && !time) throw new Error(`${label} now leads to a standby, but the job began on a primary.`);
  const byPosition = lsn
    ? await askIfAble<boolean>(client, `pg_last_wal_replay_lsn() >= ${pg.escapeLiteral(lsn)}::pg_lsn`)
    : undefined;
  const caughtUp = byPosition ?? (time && ((await readsAsOf(client)) ?? '') >= time);
  if (!caughtUp) throw new Error(`${label} has not yet replayed all that was written before the job began.`);
}

export function notStandbyError({ reader }: Shard): PermanentError {
  return new PermanentError(
    `${reader.label} is not a standby, so nothing tells how far behind it is. In \`replicas\`, name only physical standbys.`,
  );
}

async function isStandby(client: pg.Client): Promise<boolean> {
  return (await client.query('SELECT pg_is_in_recovery() AS yes')).rows[0].yes;
}

/** In JSON, a time is written alike whatever the server's DateStyle. */
async function askTime(client: pg.Client, expression: string): Promise<string | undefined> {
  const time = await askIfAble<string>(client, `to_json((SELECT ${expression}))`);
  return time && new Date(time).toISOString();
}

/** Undefined if the answer is null, or if this server lacks or refuses the function. */
async function askIfAble<T>(client: pg.Client, expression: string): Promise<T | undefined> {
  await client.query('SAVEPOINT asking');
  try {
    return (await client.query({ text: `SELECT ${expression}`, rowMode: 'array' })).rows[0]?.[0] ?? undefined;
  } catch (error) {
    if (!diagnose(error, '').lasting) throw error;
    await client.query('ROLLBACK TO asking');
    return undefined;
  }
}

import { parseTime } from '../../base/times.js';
import { type Pool, transact } from '../../database/pool.js';
import type { JobState, JobSummary, UsageQuery, UsageRecord } from '../job/summary.js';

/** A run is known by its job and its start, so recording it again changes nothing. */
export async function recordUsage(pool: Pool, runs: JobSummary[]): Promise<void> {
  // An error may quote anything, and PostgreSQL's text cannot hold a NUL or half a character.
  const storable = (_: string, value: unknown): unknown =>
    typeof value === 'string' ? value.replace(/[\0\p{Cs}]/gu, '\ufffd') : value;
  await transact(pool, 'write', (transaction) =>
    transaction.query(
      `INSERT INTO jobs (job, started_at, ended_at, bucket, configuration_id, owner, destination, scheduled,
         outcome, objects, files, object_bytes, report_bytes, manifest, error)
       SELECT * FROM json_to_recordset($1) AS run (job text, "startedAt" timestamptz, "endedAt" timestamptz,
         bucket text, id text, owner text, destination text, scheduled boolean, state text, objects bigint,
         files integer, "objectBytes" numeric, "reportBytes" bigint, manifest text, error text)
       ORDER BY 1, 2
       ON CONFLICT DO NOTHING`,
      [JSON.stringify(runs, storable)],
    ),
  );
}

/** The latest first. */
export async function queryUsage(pool: Pool, query: UsageQuery = {}): Promise<UsageRecord[]> {
  const time = (value?: Date | string): Date | undefined =>
    typeof value === 'string' ? new Date(parseTime(value)) : value;
  const { rows } = await transact(pool, 'read', (transaction) =>
    transaction.query(
      `SELECT job, bucket, configuration_id AS id, owner, destination, scheduled, outcome, objects::float8,
         files, object_bytes::float8 AS "objectBytes", report_bytes::float8 AS "reportBytes", manifest, error,
         started_at AS "startedAt", ended_at AS "endedAt"
       FROM jobs
       WHERE ($1::text IS NULL OR bucket = $1) AND ($2::text IS NULL OR owner = $2)
         AND ended_at >= coalesce($3::timestamptz, '-infinity') AND ended_at < coalesce($4::timestamptz, 'infinity')
       ORDER BY ended_at DESC LIMIT $5`,
      [query.bucket, query.owner, time(query.since), time(query.until), query.limit],
    ),
  );
  // The round trip writes dates as text and leaves out what is null.
  return JSON.parse(JSON.stringify(rows, (_, value) => value ?? undefined));
}

/** When each configuration last had each outcome, oldest first. A run by hand says nothing of its health. */
export async function lastOutcomes(
  pool: Pool,
): Promise<{ bucket: string; id: string; state: JobState; endedAt: Date }[]> {
  const { rows } = await transact(pool, 'read', (transaction) =>
    transaction.query(
      `SELECT bucket, configuration_id AS id, outcome AS state, max(ended_at) AS "endedAt"
       FROM jobs WHERE scheduled GROUP BY 1, 2, 3 ORDER BY 4`,
    ),
  );
  return rows;
}

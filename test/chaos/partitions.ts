// A partitioned table under constant maintenance. No step changes an object, so every report must have them all.
import pg from 'pg';
import { ensureDatabase } from '../../src/local/postgres.js';
import { sql } from '../support/sharded-layout.js';
import type { Findings } from './findings.js';
import type { Random } from './random.js';
import { repeat } from './waiting.js';

export const PARTITIONED_OBJECTS = 'SELECT key, size, e_tag, last_modified_date FROM objects';
export const PARTITIONED_ROWS = 4000;
const PARTS = [0, 1, 2, 3];

const attach = (part: number) => `ALTER TABLE objects ATTACH PARTITION part${part} FOR VALUES IN (${part})`;
const detach = (part: number) => `ALTER TABLE objects DETACH PARTITION part${part}`;

/** Each is one transaction. The rows of a part that has no partition are in the default one. */
const STEPS: Record<string, (part: number) => string> = {
  'partitions attached': (part) => `
    CREATE TABLE part${part} (LIKE objects);
    WITH moved AS (DELETE FROM objects WHERE part = ${part} RETURNING *) INSERT INTO part${part} TABLE moved;
    ${attach(part)}; ANALYZE objects`,
  'partitions detached': (part) =>
    `${detach(part)}; INSERT INTO objects TABLE part${part}; DROP TABLE part${part}`,
  'partitions swapped': (part) => `
    CREATE TABLE next AS TABLE part${part}; ${detach(part)}; DROP TABLE part${part};
    ALTER TABLE next RENAME TO part${part}; ${attach(part)}`,
  'partitions refilled': (part) => `
    CREATE TEMP TABLE copy ON COMMIT DROP AS TABLE part${part}; TRUNCATE part${part}; INSERT INTO objects TABLE copy`,
  'partitions rewritten': () => 'ALTER TABLE objects ALTER size TYPE bigint USING size + 0',
  'partitions whose rows moved on': (part) =>
    `UPDATE objects SET part = ${(part + 1) % PARTS.length} WHERE part = ${part} AND size % 5 = ${part}`,
};

export async function createPartitionedTable(server: string) {
  const url = await ensureDatabase(server, 'partitioned');
  await sql(
    url,
    `CREATE TABLE objects (key text, size bigint, e_tag text, last_modified_date timestamptz, part int)
       PARTITION BY LIST (part);
     CREATE TABLE rest PARTITION OF objects DEFAULT;
     CREATE INDEX ON objects (key);
     INSERT INTO objects
       SELECT 'tenant ' || n % 23 || '/' || n % 7 || '/é,"' || n, n, md5(n::text),
         timestamptz '2024-01-01Z' + n * interval '1 hour', n % ${PARTS.length}
       FROM generate_series(1, ${PARTITIONED_ROWS}) n;
     ${PARTS.map(STEPS['partitions attached']).join(';')}`,
  );
  return url;
}

/** For between two rounds. The object keeps its time, so only its values can stop an incremental run from reusing it. */
export async function changeOneObject(url: string, round: number) {
  await sql(url, 'UPDATE objects SET size = size + 5 WHERE e_tag = md5($1)', [round]);
}

/** Returns the way to stop. */
export function keepMaintaining(url: string, random: Random, findings: Findings) {
  // As a careful administrator would, it gives up on a lock before readers have queued behind it for long.
  const pool = new pg.Pool({ connectionString: url, max: 1, lock_timeout: 1500 }).on('error', () => {});
  const [whenAbsent, ...whenPresent] = Object.keys(STEPS);
  async function step() {
    const part = random.pick(PARTS);
    const { rows } = await pool.query(`SELECT to_regclass('part${part}') AS name`);
    const name = rows[0].name ? random.pick(whenPresent) : whenAbsent;
    await pool.query(STEPS[name](part));
    findings.count(name);
  }
  const stop = repeat(700, () =>
    step().catch((error) => {
      // Class 42 is a mistake in the SQL. Anything else comes of a reader's lock, or of a crash.
      if (error.code?.startsWith('42')) throw error;
    }),
  );
  return () => stop().then(() => pool.end());
}

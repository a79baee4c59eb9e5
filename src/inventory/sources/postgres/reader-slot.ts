// The limit on readers is kept by the shard itself, in advisory locks. So it holds across all jobs and
// workers, a reader that dies gives its slot back, and nothing is written. Standbys grant these locks too.
import { setTimeout as sleep } from 'node:timers/promises';
import type pg from 'pg';

/** The first half of our lock keys: "STKT". The second is a slot's number, or 0 for the right to wait for a slot. */
const LOCK_CLASS = 0x53544b54;
const POLL_MS = 50;
/** A worker that freezes while it waits keeps all others out, so the shard soon cuts it off. */
const QUIET = { setting: 'idle_in_transaction_session_timeout', whileWaiting: '15s' };

/**
 * Takes a slot for the rest of the transaction, or returns false by `deadline`. A reader must hold lock 0
 * to take a slot, so a job that has just freed one cannot snatch it back from a job that waited. Whoever finds
 * lock 0 held returns at once, so that one reader at most waits on the shard.
 */
export async function takeReaderSlot(client: pg.Client, slots: number, deadline: number): Promise<boolean> {
  const ask = async (call: string): Promise<boolean> =>
    (await client.query(`SELECT ${call} AS yes`)).rows[0].yes;
  const { rows } = await client.query(`
    SELECT current_setting('${QUIET.setting}') AS usual, set_config('${QUIET.setting}', '${QUIET.whileWaiting}', true),
      pg_try_advisory_lock(${LOCK_CLASS}, 0) AS yes`);
  if (!rows[0].yes) return false;
  // EXISTS stops at the first lock that it gets.
  const takeFree = `EXISTS (SELECT FROM generate_series(1, ${slots}) n WHERE pg_try_advisory_xact_lock(${LOCK_CLASS}, n))`;
  let taken = await ask(takeFree);
  while (!taken && Date.now() < deadline) {
    await sleep(POLL_MS);
    taken = await ask(takeFree);
  }
  await client.query(
    `SELECT pg_advisory_unlock(${LOCK_CLASS}, 0), set_config('${QUIET.setting}', $1, true)`,
    [rows[0].usual],
  );
  return taken;
}

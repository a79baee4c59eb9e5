import type pg from 'pg';
import { PATIENCE_MS } from './eventually.js';

/**
 * Waits until another session is queued behind a lock of `holder`'s transaction, and then runs `statements`. The
 * server does both, because a reader gives up after ten seconds, and a stalled test would let that happen.
 */
export async function onceBlocking(holder: pg.Client, statements = ''): Promise<void> {
  await holder.query(`
    SET LOCAL statement_timeout = ${PATIENCE_MS};
    DO $$ BEGIN
      WHILE NOT EXISTS (SELECT FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY (pg_blocking_pids(pid))) LOOP
        PERFORM pg_sleep(0.02);
      END LOOP;
    END $$;
    ${statements}`);
}

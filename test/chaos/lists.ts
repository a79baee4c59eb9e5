// The promise of `reconcile`: an app writes and deletes files throughout, and only the planted faults are listed.
import { readFile } from 'node:fs/promises';
import { CreateBucketCommand, type S3Client } from '@aws-sdk/client-s3';
import pg from 'pg';
import { LISTS } from '../../src/inventory/job/summary.js';
import { ensureDatabase } from '../../src/local/postgres.js';
import type { Reconciled } from '../../src/reconcile/job/run.js';
import { FILES_TABLE, openApp, plantFaults, startWriters } from '../support/app.js';
import { type Findings, sample } from './findings.js';

export const APP_BUCKET = 'app';

export async function createBusyApp(server: string, s3: S3Client) {
  const url = await ensureDatabase(server, 'app');
  // A pool outlives the crashes of its server.
  const pool = new pg.Pool({ connectionString: url }).on('error', () => {});
  await Promise.all([pool.query(FILES_TABLE), s3.send(new CreateBucketCommand({ Bucket: APP_BUCKET }))]);
  const app = openApp(s3, (text, values) => pool.query(text, values), APP_BUCKET);
  const planted: Record<string, string[]> = await plantFaults(app);
  const writers = startWriters(app);
  const results: Reconciled[] = [];
  return {
    url,
    results,
    stop: writers.stop,
    /** Stops the writers first, since only then is it known which writes a fault cut in half. */
    async check(findings: Findings) {
      findings.count('files written by the app', await writers.stop());
      findings.count('files written by the app, but too slowly to judge', writers.slow.size);
      if (results.length === 0) findings.violate('progress', 'No reconciliation gave a result.');
      for (const result of results) {
        for (const list of LISTS) {
          const lines = (await readFile(result[list].list, 'utf8')).split('\n').filter(Boolean);
          const keys = lines.map((line): string => JSON.parse(line).key);
          const live = keys.filter((key) => !planted[list]?.includes(key) && !writers.slow.has(key));
          const passedOver = planted[list]?.filter((key) => !keys.includes(key)) ?? [];
          if (live.length > 0)
            findings.violate('lists', `${result[list].list} has live files: ${sample(live)}`);
          if (passedOver.length > 0)
            findings.violate('lists', `${result[list].list} lacks faults: ${sample(passedOver)}`);
        }
        findings.count('reconciliations checked');
      }
    },
  };
}

// The promise of `reconcile`: an app writes and deletes files throughout, and only the planted faults are listed.
import { readFile } from 'node:fs/promises';
import { CreateBucketCommand, type S3Client } from '@aws-sdk/client-s3';
import pMap from 'p-map';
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
  return {
    url,
    /** Sets the app writing. The function that this returns stops it, and checks the lists that were made meanwhile. */
    keepBusy(findings: Findings) {
      const writers = startWriters(app);
      return async (results: Reconciled[]) => {
        // Only once the writers have stopped is it known which writes a fault cut in half.
        findings.count('files written by the app', await writers.stop());
        findings.count('files written by the app, but too slowly to judge', writers.slow.size);
        for (const result of results) await checkLists(result, planted, writers.slow, findings);
        // A write that failed half done is a true fault, which no later round could tell from a wrong one.
        await pMap(writers.slow, (key) => Promise.all([app.remove(key), app.delete(key)]), {
          concurrency: 4,
        });
      };
    },
  };
}

async function checkLists(
  result: Reconciled,
  planted: Record<string, string[]>,
  slow: Set<string>,
  findings: Findings,
) {
  for (const list of LISTS) {
    const lines = (await readFile(result[list].list, 'utf8')).split('\n').filter(Boolean);
    const keys = lines.map((line): string => JSON.parse(line).key);
    const live = keys.filter((key) => !planted[list]?.includes(key) && !slow.has(key));
    const passedOver = planted[list]?.filter((key) => !keys.includes(key)) ?? [];
    if (live.length > 0) findings.violate('lists', `${result[list].list} has live files: ${sample(live)}`);
    if (passedOver.length > 0)
      findings.violate('lists', `${result[list].list} lacks faults: ${sample(passedOver)}`);
  }
  findings.count('reconciliations checked');
}

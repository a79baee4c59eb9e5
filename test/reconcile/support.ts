import { randomUUID } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { S3Client } from '@aws-sdk/client-s3';
import pg from 'pg';
import { openSides } from '../../src/reconcile/sides/open.js';
import { askAgain } from '../../src/reconcile/steps/ask.js';
import { joinSides } from '../../src/reconcile/steps/join.js';
import { planReconcile } from '../../src/reconcile/steps/plan.js';
import { writeLists } from '../../src/reconcile/steps/publish.js';
import { loadSettings } from '../../src/settings/settings.js';
import { openStorage } from '../../src/storage/open.js';
import { prepareReconcile } from '../../src/workers/one-shot/reconcile-job.js';
import { FILES, FILES_TABLE, openApp } from '../support/app.js';
import { createBucket, createDatabase, tempDir } from '../support/index.js';
import { runSteps } from '../support/run-in-process.js';
import { sql } from '../support/sharded-store.js';

export const s3 = new S3Client({ forcePathStyle: true });

/** A new table and bucket, and the options that reconcile the two. */
export async function createApp(folder = '', url?: string) {
  const [database, bucket] = await Promise.all([url ?? createDatabase(), createBucket()]);
  await sql(database, FILES_TABLE);
  const source = { url: database, objects: FILES };
  // A connection costs more than a write. Idle ones close by themselves, or when a test stops their server.
  const pool = new pg.Pool({ connectionString: database, max: 4, idleTimeoutMillis: 1000 }).on(
    'error',
    () => {},
  );
  return {
    ...openApp(s3, (text, values) => pool.query(text, values), bucket, folder),
    url: database,
    bucket,
    source,
    with: `s3://${bucket}/${folder}`,
  };
}

export async function linesOf(list: string) {
  return (await readFile(list, 'utf8'))
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));
}

/** The keys on each list that has any. */
export async function keysOf(result) {
  const lists = ['orphans', 'missing', 'mismatched', 'undated'].map(async (name) => {
    const keys = (await linesOf(result[name].list)).map(({ key }) => key);
    return keys.length > 0 ? [[name, keys]] : [];
  });
  return Object.fromEntries((await Promise.all(lists)).flat());
}

/** A job's real steps in a row, without Temporal. `after` has what the test does between them. */
export async function reconcileSteps({ source, with: store }, options = {}, after = {}) {
  const { signal } = new AbortController();
  const settings = loadSettings({ sources: { app: source } });
  const asked = { source: 'app', with: store, grace: '0s', to: tempDir(), ...options };
  const { job, chosen } = await prepareReconcile(asked, { settings, say() {} });
  const stagingAt = { url: tempDir() };
  const [staging, sides] = [await openStorage(stagingAt), await openSides(job, chosen)];
  const request = { job, jobKey: 'job', runId: randomUUID(), startedAt: Date.now() };
  const run = await planReconcile(staging, stagingAt, sides, request);
  await after.plan?.();
  const objects = await runSteps(sides.objects.source, run.inventories.objects);
  await after.list?.();
  const rows = await runSteps(sides.rows.source, run.inventories.rows);
  await after.read?.(sides);
  const joined = await joinSides(staging, { run, reports: { objects, rows } }, signal);
  const ask = async (_, index) => (await askAgain(staging, sides, { run, joined, index }, signal)).receipt;
  const receipts = await Promise.all(Array.from({ length: joined.batches }, ask));
  const result = await writeLists(staging, { run, objects: objects.objects, joined, receipts }, signal);
  return { ...result, keys: await keysOf(result) };
}

import { randomUUID } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import { expect } from 'vitest';
import { buildJob } from '../../../src/inventory/job/build.js';
import { postgresSource } from '../../../src/inventory/sources/postgres/index.js';
import { copyGroup } from '../../../src/inventory/steps/copy.js';
import { writeManifest } from '../../../src/inventory/steps/manifest.js';
import { planJob, planRound } from '../../../src/inventory/steps/plan.js';
import { publishReport } from '../../../src/inventory/steps/publish.js';
import { transferGroups } from '../../../src/inventory/steps/transfer.js';
import { DirectoryStorage } from '../../../src/storage/directory.js';
import { tempDir } from '../../support/index.js';
import { sql } from '../../support/sharded-store.js';

const duckdb = await (await DuckDBInstance.create()).connect();
const { signal } = new AbortController();

/**
 * An incremental job's real steps without Temporal, one group after another. `afterStep` is called after the plan and
 * after each group. `sent` is how many rows the source gave.
 */
export async function runJob(settings, to, options = {}, afterStep = async () => {}) {
  const [source, staging] = [postgresSource(settings), new DirectoryStorage(tempDir())];
  const job = buildJob({
    source: 'test',
    bucket: 'media',
    destination: { url: to },
    incremental: true,
    ...options,
  });
  const request = { jobKey: 'job', runId: randomUUID(), job, startedAt: Date.now(), reason: 'unread' };
  let { run, round } = await planJob(staging, source, request);
  await afterStep({ staging, run, round });
  const sent = [];
  for (;;) {
    const results = [];
    for (const index of round.shards.keys()) {
      const group = sent.push(0) - 1;
      const onRows = (rows) => sent.splice(group, 1, rows);
      const result = await copyGroup(staging, source, { run, round, index }, { signal, onRows });
      await afterStep({ staging, run, round, receipt: result.receipt });
      results.push(result);
    }
    const outcome = { run, round, receipts: results.map(({ receipt }) => receipt) };
    await transferGroups(staging, outcome, signal);
    if (!results.some(({ left }) => left)) {
      const { result, md5 } = await writeManifest(staging, outcome);
      await publishReport(run, md5);
      const { files, fileSchema } = JSON.parse(await readFile(result.manifest, 'utf8'));
      const paths = files.map(({ key }) => join(to, key));
      return { ...result, paths, fileSchema, groups: sent.length, sent: sent.reduce((a, b) => a + b) };
    }
    round = await planRound(staging, source, outcome);
  }
}

/** A report's objects as DuckDB reads them, in the form of `storedObjects`. */
export async function reportedObjects({ paths, fileSchema }) {
  const names = fileSchema.split(', ').map((name) => name.replace(/(?<=.)[A-Z]/g, '_$&').toLowerCase());
  const list = (texts) => `[${texts.map((text) => `'${text}'`)}]`;
  const rows = paths[0].endsWith('.parquet')
    ? `read_parquet(${list(paths)})`
    : `(SELECT * REPLACE (url_decode(key) AS key) FROM read_csv(${list(paths)}, auto_detect = false, columns = {${names.map((name) => `'${name}': 'text'`)}}))`;
  const result = await duckdb.runAndReadAll(`
    SELECT concat_ws(' ', key, size, e_tag, epoch_ms(last_modified_date::timestamptz)${names.includes('is_latest') ? ', version_id, is_latest' : ''})
    FROM ${rows}`);
  return result.getColumns()[0].sort();
}

/** The oracle: a line for each row of `from`, straight from the databases. A report has no infinite times. */
export async function storedObjects(urls, from, moreColumns = '') {
  const time = `CASE WHEN isfinite(last_modified_date) THEN floor(extract(epoch FROM last_modified_date) * 1000) END`;
  const query = `SELECT concat_ws(' ', key, size, e_tag, ${time}${moreColumns}) AS line FROM ${from}`;
  const rows = await Promise.all(urls.map((url) => sql(url, query)));
  return rows
    .flat()
    .map(({ line }) => line)
    .sort();
}

export function expectSame(reported, stored) {
  const at = stored.findIndex((line, index) => line !== reported[index]);
  expect([reported.length, reported[at]]).toEqual([stored.length, stored[at]]);
}

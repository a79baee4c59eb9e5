// The log reader in each format, and `report reads` and `report cold` on a large bucket.

import assert from 'node:assert';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { DuckDBInstance, quotedString } from '@duckdb/node-api';
import prettyBytes from 'pretty-bytes';
import { formatCount } from '../src/cli/common/terminal.js';
import { readEvents } from '../src/counters/import/events.js';
import { findLogFile, readBytes } from '../src/logs/log-file.js';
import { keySql, TAKEN, writeDay } from './report-data.js';
import { duckdbCommand } from './support/duckdb.js';
import { type Bench, printResults, type Result, STOCKTAKE, time, timeCommand } from './support/index.js';

const READER_LINES = 500_000;
const LINES = 10_000_000;
const DAYS = 90;
const DAY_MS = 86_400_000;

const AGENT =
  'Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/131.0.0.0 Safari/537.36';
/** Each `{column}` is filled in from `requests`. */
const LINE = {
  CSV: '{iso},{address},{key}',
  'JSON Lines': `{"time":"{iso}","user":"{address}","action":"{key}","method":"GET","status":{status},"agent":"${AGENT}"}`,
  nginx: `{address} - - [{stamp}] "GET /files/{key} HTTP/1.1" {status} 48213 "https://example.com/" "${AGENT}"`,
  S3: `${'7f'.repeat(32)} photos [{stamp}] {address} - 3E57427F3EA1B2C3 REST.GET.OBJECT {key} "GET /{key} HTTP/1.1" {status} - 48213 48213 17 16 "-" "${AGENT}" - ${'x'.repeat(76)} SigV4 TLS_AES_128_GCM_SHA256 AuthHeader photos.s3.amazonaws.com TLSv1.3 - -`,
};

export async function run(bench: Bench): Promise<void> {
  const results: Result[] = [];
  for (const format of Object.keys(LINE) as (keyof typeof LINE)[])
    results.push(await measureReader(bench, format));
  printResults([...results, ...(await measureCold(bench))]);
}

async function measureReader(bench: Bench, format: keyof typeof LINE): Promise<Result> {
  const lines = Math.round(READER_LINES * bench.scale);
  const path = await writeLog(bench, format, lines, 'log.gz');
  const { seconds, value } = await time(async () => {
    let events = 0;
    for await (const some of readEvents(readBytes(await findLogFile(path)), {})) events += some.length;
    return events;
  });
  assert.equal(value, lines);
  rmSync(path);
  const rate = Math.round(lines / seconds);
  return {
    measure: `Reading ${format}, gzipped`,
    result: `${formatCount(rate)} lines a second`,
    target: 'at least 300,000',
    met: rate >= 300_000,
  };
}

async function measureCold(bench: Bench): Promise<Result[]> {
  const lines = Math.round(LINES * bench.scale);
  const [{ dir, table }, log] = await Promise.all([
    writeDay(bench, 'csv', lines, 0),
    writeLog(bench, 'nginx', lines, 'access.log'),
  ]);
  const reads = await timeCommand([...STOCKTAKE, 'report', 'reads', dir, log, '--url-prefix', '/files/']);
  const list = ['--output', join(bench.tempDir(), 'cold.txt')];
  const cold = await timeCommand([
    ...STOCKTAKE,
    'report',
    'cold',
    dir,
    '--days',
    `${DAYS}`,
    ...list,
    '--json',
  ]);

  const answer = JSON.parse(cold.stdout);
  const oracle = await timeCommand(
    duckdbCommand(`SELECT count(*), sum(size) FROM ${table} WHERE last_modified_date < '${answer.since}'
      AND key NOT IN (SELECT key FROM ${requests(lines)} WHERE status <> 404 AND time >= '${answer.since}')`),
  );
  const [objects, bytes] = JSON.parse(oracle.stdout)[0].map(Number);
  assert.deepEqual([answer.objects, answer.bytes, answer.list.keys], [objects, bytes, objects]);

  const describe = ({ seconds, peakBytes }: { seconds: number; peakBytes: number }): string =>
    `${seconds.toFixed(1)} s, ${prettyBytes(peakBytes)}`;
  const both = {
    seconds: reads.seconds + cold.seconds,
    peakBytes: Math.max(reads.peakBytes, cold.peakBytes),
  };
  return [
    { measure: `report reads, ${formatCount(lines)} lines`, result: describe(reads) },
    { measure: `report cold, listing ${formatCount(objects)} keys`, result: describe(cold) },
    {
      measure: 'Both',
      result: describe(both),
      target: 'under 60 s and 2 GB',
      met: both.seconds < 60 && both.peakBytes < 2e9,
    },
  ];
}

/** Requests at even steps through the days before the report, each for any of as many objects as there are lines. */
function requests(lines: number): string {
  const span = (DAYS + 1) * DAY_MS;
  return `(SELECT *, ${keySql('%20')} AS key, strftime(time, '%Y-%m-%dT%H:%M:%S.%gZ') AS iso,
      strftime(time, '%d/%b/%Y:%H:%M:%S +0000') AS stamp, '10.0.' || i % 251 || '.' || i % 241 AS address,
      [200, 200, 200, 200, 200, 200, 200, 206, 304, 404][1 + i % 10] AS status
    FROM (SELECT i, (hash(i) % ${lines})::BIGINT AS n,
      make_timestamp_ms(${Date.parse(TAKEN) - span} + i * ${span} // ${lines}) AS time FROM range(${lines}) t(i)))`;
}

/** DuckDB gzips a file whose name ends in .gz. */
async function writeLog(
  bench: Bench,
  format: keyof typeof LINE,
  lines: number,
  name: string,
): Promise<string> {
  const path = join(bench.tempDir(), name);
  const line = quotedString(LINE[format]).replace(/\{(\w+)\}/g, "' || $1 || '");
  const instance = await DuckDBInstance.create();
  await (await instance.connect()).run(`COPY (SELECT ${line} AS "time,user,action" FROM ${requests(lines)})
    TO '${path}' (FORMAT csv, HEADER ${format === 'CSV'}, QUOTE '', ESCAPE '')`);
  instance.closeSync();
  return path;
}

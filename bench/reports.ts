// `report diff` against the same question typed into DuckDB, on two days of one bucket.

import assert from 'node:assert';
import prettyBytes from 'pretty-bytes';
import { openReport } from '../src/reports/report.js';
import { gatherDataFiles } from '../src/reports/sql/data-files.js';
import { type Day, writeDay } from './report-data.js';
import { duckdbCommand } from './support/duckdb.js';
import { type Bench, printResults, type Result, STOCKTAKE, time, timeCommand } from './support/index.js';

const OBJECTS = 10_000_000;
const ROUNDS = 2;
export async function run(bench: Bench): Promise<void> {
  const objects = Math.round(OBJECTS * bench.scale);
  const results: Result[] = [];
  for (const format of ['csv', 'parquet'] as const) {
    const [old, next] = [
      await writeDay(bench, format, objects, 0),
      await writeDay(bench, format, objects, 1),
    ];
    results.push(
      await compare(bench, `diff, ${format}`, [old, next], diffSql(old, next), [
        'added',
        'removed',
        'changed',
      ]),
    );
  }
  printResults(results);
}

function diffSql(old: Day, next: Day): string {
  return `SELECT count(*) FILTER (o.key IS NULL), count(*) FILTER (n.key IS NULL),
      count(*) FILTER (o.size <> n.size OR o.e_tag <> n.e_tag)
    FROM ${old.table} o FULL JOIN ${next.table} n ON o.key = n.key`;
}

/** Takes the better of two rounds, and checks that both give the same answer. */
async function compare(
  bench: Bench,
  name: string,
  days: Day[],
  sql: string,
  answers: string[],
): Promise<Result> {
  const best = { ours: Infinity, checksums: Infinity, theirs: Infinity };
  let peakBytes = 0;
  for (let round = 0; round < ROUNDS; round++) {
    const ours = await timeCommand([...STOCKTAKE, 'report', 'diff', ...days.map(({ dir }) => dir), '--json']);
    const theirs = await timeCommand(duckdbCommand(sql));
    const checksums = await time(async () => {
      for (const { dir } of days) await gatherDataFiles(await openReport({ url: dir }), bench.tempDir(), {});
    });
    assert.deepEqual(
      answers.map((answer) => JSON.parse(ours.stdout)[answer]),
      JSON.parse(theirs.stdout)[0].slice(0, answers.length).map(Number),
    );
    best.ours = Math.min(best.ours, ours.seconds);
    best.theirs = Math.min(best.theirs, theirs.seconds);
    best.checksums = Math.min(best.checksums, checksums.seconds);
    peakBytes = Math.max(peakBytes, ours.peakBytes);
  }
  const ratio = (best.ours - best.checksums) / best.theirs;
  const [ours, checksums, theirs] = Object.values(best).map((seconds) => `${seconds.toFixed(1)} s`);
  return {
    measure: `${name}, against DuckDB`,
    result: `${ratio.toFixed(2)}x the time (${ours} less ${checksums} of checksums, against ${theirs}; ${prettyBytes(peakBytes)})`,
    target: 'at most 1.5x',
    met: ratio <= 1.5,
  };
}

import { appendFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { commitBatches } from '../../../src/counters/database/commit.js';
import { changeWatchlist } from '../../../src/counters/database/watchlist.js';
import { importFiles } from '../../../src/counters/import/import.js';
import { undoImports } from '../../../src/counters/import/undo.js';
import { queryCounts } from '../../../src/counters/query/counts.js';
import { queryEvents } from '../../../src/counters/query/events.js';
import { lock, transact } from '../../../src/database/pool.js';
import { eventually, stocktake } from '../../support/index.js';
import { batchOf, createCounters, writeTempFile } from '../support.js';

const OPTIONS = { tz: 'UTC', encoding: 'utf-8' };
const HEADER = 'time,user,action,detail\n';

test('a dry run changes nothing, and --undo takes back an import in the wrong zone', async () => {
  const counters = await createCounters();
  await changeWatchlist(counters, 'add', { users: ['ann'] }, async () => {});
  const logged = { user: 'ann', action: 'view', time: Date.parse('2024-01-02T03:04Z'), detail: 'logged' };
  await commitBatches(counters.pool, [batchOf([logged])], 600);
  const state = async () => [
    await queryCounts(counters, { by: ['user', 'action'], every: 'slice' }),
    await queryEvents(counters),
  ];
  const before = await state();
  const path = writeTempFile(
    'log.csv',
    `${HEADER}2024-01-02 12:04,ann,view,a\n2024-01-02 12:04,bob,edit,b\n`,
  );
  const run = (...flags) =>
    stocktake(['counters', 'import', path, '--json', ...flags], { env: counters.env });

  const dry = await run('--dry-run');
  expect(JSON.parse(dry.stdout)).toMatchObject([{ rows: 2, events: 2, detailsNotKept: 1 }]);
  expect(dry.stderr).toMatch(/detail is not kept.*: 1.\n.*dry run/);
  expect(await state()).toEqual(before);

  await importFiles(counters, [path], { ...OPTIONS, tz: 'Asia/Tokyo' });
  expect(await undoImports(counters, [path], { dryRun: true })).toMatchObject([{ rows: 2, events: 2 }]);
  expect(await queryEvents(counters)).toHaveLength(2);
  expect(JSON.parse((await run('--undo')).stdout)).toEqual([{ file: path, rows: 2, events: 2 }]);
  expect(await state()).toEqual(before);
  expect(await undoImports(counters, [path])).toMatchObject([{ rows: 0, events: 0 }]);
  expect(await importFiles(counters, [path], OPTIONS)).toMatchObject([{ rows: 2 }]);
});

test('undoing a log that grew takes back its own imports, and none that another rests on', async () => {
  const counters = await createCounters();
  const start = 'time,user,action\n1704164645,ann,view\n1704164646,bob,down';
  const [log, longer] = [writeTempFile('log.csv', start), writeTempFile('longer.csv', `${start}load\n`)];
  await importFiles(counters, [log], OPTIONS);
  const before = await queryCounts(counters, { by: 'action' });
  await importFiles(counters, [longer], OPTIONS);
  await expect(undoImports(counters, [log])).rejects.toThrow(/Nothing was undone.*longer.csv/);
  await undoImports(counters, [longer]);
  expect(await queryCounts(counters, { by: 'action' })).toEqual(before);

  appendFileSync(log, 'load\n1704164647,cy,view\n');
  await importFiles(counters, [log], OPTIONS);
  expect(await undoImports(counters, [log])).toMatchObject([{ events: 3 }]);
  expect(await queryCounts(counters)).toEqual([{ count: 0, users: 0 }]);
});

test('a user who is forgotten while a file is read is not imported', async () => {
  const counters = await createCounters();
  const path = writeTempFile('log.csv', `${HEADER}1704164645,ann,view,\n1704164645,bob,view,\n`);
  // The lock holds the import up between its reading and its commit.
  let importing;
  await transact(counters.pool, 'write', async (transaction) => {
    await lock(transaction, 'counts');
    let isRead = false;
    importing = importFiles(counters, [path], { ...OPTIONS, onProgress: () => (isRead = true) });
    await eventually(async () => expect(isRead).toBe(true));
    await transaction.query(`INSERT INTO forgotten VALUES (sha256('ann'), now())`);
  });
  expect(await importing).toMatchObject([{ rows: 1, forgotten: 1 }]);
  expect(await queryCounts(counters, { by: 'user' })).toMatchObject([{ user: 'bob' }]);
});

test('two files of one command that share their rows are refused', async () => {
  const counters = await createCounters();
  const rows = ['1704164645,ann,view,\n', '1704164646,bob,view,\n'];
  const paths = [rows, rows.toReversed()].map((some, n) => writeTempFile(`${n}.csv`, HEADER + some.join('')));
  await expect(importFiles(counters, paths, OPTIONS)).rejects.toThrow(/1.csv: .*0.csv in 2 of its rows/);
});

import { truncateSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { forgetUser } from '../../../src/counters/database/forget.js';
import { changeWatchlist } from '../../../src/counters/database/watchlist.js';
import { importFiles } from '../../../src/counters/import/import.js';
import { queryCounts } from '../../../src/counters/query/counts.js';
import { queryEvents } from '../../../src/counters/query/events.js';
import { stocktake } from '../../support/index.js';
import { createCounters, NASA_ABSENT, NASA_LOG, NASA_TOP, NASA_TOTALS, writeTempFile } from '../support.js';

const HEADER = 'time,user,action,count\n';

function load(counters, content: string | Buffer, { name = 'log.csv', ...options } = {}) {
  return importFiles(counters, [writeTempFile(name, content)], { tz: 'UTC', encoding: 'utf-8', ...options });
}

test('the NASA log gives its known totals, also when imported twice at once', async ({ skip }) => {
  skip(NASA_ABSENT, `${NASA_LOG} is absent`);
  const counters = await createCounters();
  const run = () => stocktake(['counters', 'import', NASA_LOG, '--json'], { env: counters.env });
  const results = (await Promise.all([run(), run()])).map(({ stdout }) => JSON.parse(stdout)[0].rows);
  expect(results.sort()).toEqual([0, NASA_TOTALS.count]);
  expect(await queryCounts(counters)).toEqual([{ count: NASA_TOTALS.count, users: NASA_TOTALS.users }]);
  const actions = await queryCounts(counters, { by: 'action' });
  expect([actions.length, actions[0]]).toMatchObject([NASA_TOTALS.actions, NASA_TOP]);
  expect(await queryCounts(counters, { by: ['user', 'action'], every: 'slice' })).toHaveLength(
    NASA_TOTALS.rows,
  );
});

test('the same rows count the same in every form', async () => {
  const counters = await createCounters();
  const forms: [string | Buffer, object?][] = [
    [`${HEADER}1704164645,Zoë,"a,b",2\n`],
    ['time,user,action,count,note\n1704164645,Zoë,"a,b",2,"Shipped\nJan 2, 2024, Berlin"\n'],
    ['\ufeffReport\r\n\r\nAction;Note;User ;Time;Count\r\n;;;;\r\na,b;x; Zoë;2024/1/2 3:04;2,0\r\n'],
    ['time\tuser\taction\n1704164645000\tZoë\ta,b\ntime\tuser\taction\n2024-01-02T04:04:05+01:00\tZoë\ta,b'],
    [
      '{"time":1704164645,"user":"Zoë","action":"a,b"}\n\n{"Time":"2024-01-02T03:04:05Z","user":"Zoë","action":"a,b"}',
    ],
    [gzipSync(`${HEADER}02/Jan/2024:03:04:05 +0000,Zoë,"a,b",2\n`), { name: 'log.csv.gz' }],
    [`${HEADER}02/01/2024 12:04,Zoë,"a,b",2\n`, { timeFormat: 'dd/MM/yyyy HH:mm', tz: 'Asia/Tokyo' }],
    [
      Buffer.from(`${HEADER}2024-01-02 03:04:05 UTC,Zoë,"a,b",2E+00\n`, 'latin1'),
      { encoding: 'windows-1252' },
    ],
  ];
  for (const [content, options] of forms) await load(counters, content, { ...options, force: true });
  expect(await queryCounts(counters, { by: ['user', 'action'], every: 'slice' })).toEqual([
    { time: '2024-01-02T03:00:00Z', user: 'Zoë', action: 'a,b', count: 2 * forms.length, users: 1 },
  ]);
});

test('a log that has grown adds only its new rows, even if it was read in the middle of one', async () => {
  const counters = await createCounters();
  await changeWatchlist(counters, 'add', { users: ['bob'] }, async () => {});
  const start = `time,user,action\n${'1704164645,ann,view\n'.repeat(100)}1704164645,bob,view\n`;
  const whole = `${start}1704164645,bob,download\n1704164645,ann,view\n`;
  expect(await load(counters, start)).toMatchObject([{ rows: 101, skipped: 0 }]);
  expect(await load(counters, `${start}1704164645,bob,down`)).toMatchObject([{ rows: 1, skipped: 101 }]);
  expect(await load(counters, whole)).toMatchObject([{ rows: 2, skipped: 101 }]);
  expect(await load(counters, gzipSync(whole), { name: 'log.1.gz' })).toMatchObject([
    { rows: 0, skipped: 103 },
  ]);
  expect(await load(counters, start)).toMatchObject([{ rows: 0 }]);

  expect(await queryCounts(counters, { by: 'action' })).toEqual([
    { action: 'view', count: 102, users: 2 },
    { action: 'download', count: 1, users: 1 },
  ]);
  expect(await queryCounts(counters, { by: 'user' })).toMatchObject([{ count: 101 }, { count: 2 }]);
  expect((await queryEvents(counters)).map(({ action }) => action)).toEqual(['view', 'download']);
});

test('a log that was edited, cut or saved anew is refused, and one that only looks like it is not', async () => {
  const counters = await createCounters();
  const rowsOf = (from: number, to: number, users = 'user') =>
    Array.from(
      { length: to - from },
      (_, n) => `${1704153600 + (from + n) * 6},${users}${(from + n) % 7},view,1`,
    );
  const csv = (rows: string[]) => `${HEADER}${rows.join('\n')}\n`;
  const [large, small] = [rowsOf(0, 3000), rowsOf(9000, 9003)];
  await load(counters, csv(large.slice(0, 2000)));
  await load(counters, csv(large));
  await load(counters, csv(small));

  const json = (row: string) => row.replace(/(.*),(.*),(.*),1/, '{"time":$1,"user":"$2","action":"$3"}');
  for (const changed of [
    csv(large.with(0, '1704153600,eve,view,1')),
    csv(large.with(2999, '1704153600,eve,view,1')),
    csv(large.slice(0, 3)),
    csv(large.slice(1500, 1502)),
    csv(large.toReversed()),
    csv(large).replaceAll('\n', '\r\n'),
    large.map(json).join('\n'),
    csv(rowsOf(2920, 8000)),
    csv(rowsOf(2997, 8000)),
    csv(small.slice(0, 2)),
    csv(small.with(0, small[0].replace('view', 'edit'))),
    csv(small.map((row) => row.replace(/1$/, '2'))),
  ])
    await expect(load(counters, changed)).rejects.toThrow(
      /log.csv in \d+ of its rows.* count twice.*--force/,
    );
  expect(await queryCounts(counters)).toMatchObject([{ count: 3003 }]);

  const otherServer = rowsOf(0, 3000, 'guest').with(5, large[5]).with(700, large[700]);
  const nextLog = [large[2999], ...rowsOf(3000, 4000)];
  for (const rows of [otherServer, nextLog]) await load(counters, csv(rows));
  await load(counters, csv(small.slice(1)), { force: true });
  expect(await queryCounts(counters)).toMatchObject([{ count: 3003 + 3000 + 1001 + 2 }]);
});

test("one chance row in a log's latest few does not keep another server's log out", async () => {
  const counters = await createCounters();
  const rowsOf = (user: string, count: number) =>
    Array.from({ length: count }, (_, n) => `${1704153600 + n},${user},view,1\n`);
  await load(counters, HEADER + rowsOf('ann', 1000).join(''));
  const grown = rowsOf('ann', 1008);
  await load(counters, HEADER + grown.join(''));
  await load(counters, HEADER + rowsOf('bob', 2000).with(1003, grown[1003]).join(''));
  expect(await queryCounts(counters)).toMatchObject([{ count: 3008 }]);
});

test('a log that is rotated while it is read is refused, and can then be imported whole', async () => {
  const counters = await createCounters();
  const content = HEADER + '1704164645,ann,view,1\n'.repeat(100_000);
  const path = writeTempFile('log.csv', content);
  const options = { tz: 'UTC', encoding: 'utf-8', onProgress: () => truncateSync(path) };
  await expect(importFiles(counters, [path], options)).rejects.toThrow('changed while it was being read');
  expect(await load(counters, content)).toMatchObject([{ rows: 100_000 }]);
});

test("no hash of a forgotten user's rows stays or comes back", async () => {
  const counters = await createCounters();
  const hashes = async () =>
    (await counters.pool.query('SELECT unnest(hashes) FROM stocktake.imported_rows')).rowCount;
  await load(counters, `${HEADER}1704164645,Zoë,view,1\n1704164645,ann,view,1\n`);
  await forgetUser(counters, 'Zoë', async () => {});
  expect(await hashes()).toBe(1);
  expect(await load(counters, `${HEADER}1704164646,Zoë,own,5\n1704164646,ann,view,1\n`)).toMatchObject([
    { rows: 1, events: 1, skipped: 1, forgotten: 1 },
  ]);
  expect(await hashes()).toBe(2);
  expect((await counters.pool.query('SELECT name FROM stocktake.actions')).rows).toEqual([{ name: 'view' }]);
});

test('a bad row is reported with its line, and nothing of any file is imported', async () => {
  const counters = await createCounters();
  const good = `${HEADER}1704164645,ann,view,1\n`;
  const bad = {
    '01/02/2024,ann,view,1': /line 3: .*"01\/02\/2024".*--time-format/,
    '2024-02-30,ann,view,1': /line 3: .*"2024-02-30"/,
    '2999-01-01,ann,view,1': /line 3: .*future/,
    '1704164645,,view,1': /line 3: The user is missing/,
    '1704164645,ann,view,1.000': /line 3: The count .*"1.000"/,
    '1704164645,ann,view,-1': /line 3: The count/,
    '1704164645,ann,a,b,1': /line 3: There are 5 fields/,
    '1704164645,ann,"view,1': /line 3: A quote is out of place/,
    '1704164645,ann,"red,1\n1704164645,bob,27",1': /line 3: A quote is out of place/,
    '1704164645,view,3': /line 3: There are 3 fields/,
    '1704164645,ann,"a\r\nb",1\r\n\r\nsoon,ann,view,1': /line 6: The time/,
  };
  for (const [row, message] of Object.entries(bad))
    await expect(load(counters, good + row)).rejects.toThrow(message);
  await expect(load(counters, '{"time":1704164645,"user":9007199254740993,"action":"a"}')).rejects.toThrow(
    /line 1: .*string/,
  );
  for (const start of [
    '\n{"time":1704164645,"user":"ann","action":"a","note":"',
    `${HEADER}1704164645,ann,a,`,
  ])
    await expect(load(counters, `${start}${'1'.repeat(2 ** 20)}"}\n`)).rejects.toThrow(
      /line 2: The row passes 1 MiB/,
    );
  await expect(load(counters, 'when,who,what\n1,2,3')).rejects.toThrow(
    /The columns are "when", "who", "what"/,
  );
  await expect(load(counters, Buffer.from(`${good}1704164645,Zoë,a,1`, 'latin1'))).rejects.toThrow(
    /--encoding/,
  );

  const files = [writeTempFile('good.csv', good), writeTempFile('bad.jsonl', '\n{"time":')];
  expect(await stocktake(['counters', 'import', ...files], { env: counters.env })).toMatchObject({
    exitCode: 1,
    stderr: expect.stringMatching(/Nothing was imported.*bad.jsonl: line 2: This is not JSON/),
  });
  expect(await queryCounts(counters)).toEqual([{ count: 0, users: 0 }]);
  expect(await load(counters, good)).toMatchObject([{ rows: 1 }]);
});

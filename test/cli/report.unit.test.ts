import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { writeReport } from '../support/foreign-report.js';
import { eventually, stocktake, tempDir } from '../support/index.js';

const report = (...args: string[]) => stocktake(['report', ...args]);
const json = async (...args: string[]) => JSON.parse((await report(...args, '--json')).stdout);

test('each command prints its result as JSON', async () => {
  const old = writeReport([[{ key: 'a' }, { key: 'b' }, { key: 'c' }]]);
  const rows = [
    { key: 'a' },
    { key: 'b', size: 1 },
    { key: 'b', size: 2 ** 31, version: '1', latest: false },
    { key: 'd' },
  ];
  const { dir } = writeReport([rows], { dir: old.dir, time: '2026-03-02T01:00Z', versions: true });
  const list = join(tempDir(), 'list');

  expect(await json('summary', dir, '--price', '0.5')).toMatchObject({
    objects: 4,
    bytes: 2 ** 31 + 201,
    oldVersionsMonthlyCost: 1,
  });
  expect(await json('diff', old.manifest, dir, '--list', 'added,changed', '--output', list)).toMatchObject({
    added: 1,
    removed: 1,
    changed: 1,
  });
  expect(readFileSync(list, 'utf8')).toBe('b\nd\n');
  expect(
    await json('query', dir, 'SELECT count(*) AS n, 9007199254740993 AS big, 1.5 AS d FROM inventory'),
  ).toEqual([{ n: 4, big: '9007199254740993', d: 1.5 }]);
  expect(await json('query', dir, 'FROM inventory LIMIT 0')).toEqual([]);
  expect(await json('prune', dir, '--keep', '1')).toMatchObject({ removed: [old.folder], files: 1 });
});

test('verify exits 1 for a stale or damaged report, and wrong usage exits 2', async () => {
  const { dir, paths } = writeReport([[{ key: 'a' }]], {
    time: `${new Date(Date.now() - 7_200_000).toISOString().slice(0, 16)}Z`,
  });
  expect(await report('verify', dir, '--max-age', '3h')).toMatchObject({
    exitCode: 0,
    stdout: expect.stringMatching(/^OK/),
  });
  rmSync(paths[0]);
  const failed = await report('verify', dir, '--max-age', '90m');
  expect(failed.exitCode).toBe(1);
  expect(failed.stdout.split('\n')).toEqual([
    expect.stringContaining('stale'),
    `FAILED ${paths[0]}: missing`,
  ]);
  expect(await report('summary', dir)).toMatchObject({
    exitCode: 1,
    stdout: '',
    stderr: expect.stringContaining(paths[0]),
  });
  for (const args of [
    ['verify', dir, '--max-age', '26'],
    ['prune', dir, '--keep', '0'],
    ['diff', dir, dir, '--list', 'added'],
  ]) {
    expect((await report(...args)).exitCode).toBe(2);
  }
});

test('the exit status tells of damage and differences, even if nobody reads the output', async () => {
  const [old, next, damaged] = ['a', 'ab', 'a'].map((keys) =>
    writeReport([[...keys].map((key) => ({ key }))]),
  );
  rmSync(damaged.paths[0]);
  const unread = async (...args: string[]) => {
    const command = report(...args);
    command.stdout.destroy();
    return (await command).exitCode;
  };
  expect(await unread('verify', damaged.dir)).toBe(1);
  expect(await unread('diff', old.dir, next.dir, '--exit-code')).toBe(1);
  expect(await unread('diff', old.dir, old.dir, '--exit-code')).toBe(0);
});

test('no key can steer the terminal', async () => {
  const text = '\u001b[2J\u009b\r\u0007';
  const rows = ['a', 'b', 'c'].map((name) => ({ key: `${text}/${name}`, eTag: text, storageClass: text }));
  const { dir } = writeReport([rows], { shape: 'parquet', bucket: text });
  const fewer = writeReport([rows.slice(1)], { shape: 'parquet' });
  const twice = writeReport([rows, rows], { shape: 'parquet' });
  for (const args of [
    ['summary', dir],
    ['duplicates', dir, '--json'],
    ['duplicates', dir],
    ['diff', dir, fewer.dir],
    ['verify', twice.dir],
    ['query', dir, 'FROM inventory'],
    ['query', dir, 'FROM inventory', '--json'],
    ['query', dir, 'SELECT key::INT FROM inventory'],
  ]) {
    const { stdout, stderr } = await report(...args);
    expect(stdout + stderr, args.join(' ')).toContain('\\u001b');
    expect(stdout + stderr, args.join(' ')).not.toMatch(/[^\P{Cc}\n]/u);
  }
});

test('a query that outgrows memory spills, shows progress, and cleans up after Ctrl-C or a closed pipe', async () => {
  const { dir } = writeReport([[{ key: 'a' }]]);
  const scratch = tempDir();
  const query = (sql: string) => report('query', dir, sql, '--memory', '128MB', '--temp-dir', scratch);

  const sorting = query(
    "SELECT repeat('x', 200) || range AS text FROM range(1000000000) ORDER BY hash(text)",
  );
  let progress = '';
  sorting.stderr.on('data', (chunk) => (progress += chunk));
  await eventually(() => {
    expect(readdirSync(scratch, { recursive: true }).join()).toMatch(/spill\/./);
    expect(progress).toContain('Running the query');
  });
  sorting.kill('SIGINT');
  expect(await sorting).toMatchObject({ exitCode: 1, stderr: expect.stringContaining('Interrupted') });
  expect(readdirSync(scratch)).toEqual([]);

  const endless = query('FROM range(1000000000)');
  endless.stdout.once('data', () => endless.stdout.destroy());
  expect((await endless).exitCode).toBe(0);
  expect(readdirSync(scratch)).toEqual([]);
});

test('lists, histories, bills, diffs and joins print CSV that no spreadsheet runs', async () => {
  const old = writeReport([[{ key: '=1+1/a b', size: 2 ** 31 }]], { time: '2026-03-01T00:00Z' });
  const rows = [{ key: '=1+1/a b', size: 2 ** 30, storageClass: 'GLACIER' }];
  const { dir } = writeReport([rows], { dir: old.dir, time: '2026-04-01T00:00Z', shape: 'parquet' });
  const csv = async (...args: string[]) => (await report(...args, '--csv')).stdout.split('\n');

  expect(await csv('bill', dir, '--month', '2026-04', '--price', 'glacier=0.5')).toEqual([
    'prefix,gibMonths,cost',
    "'=1+1/,1,0.5",
  ]);
  const [list, history, diff, join, early] = await Promise.all([
    csv('list', dir),
    csv('history', dir, '--since', '2026-03-02'),
    csv('diff', dir, '--depth', '1'),
    csv(
      'query',
      dir,
      '--with',
      `earlier=${old.folder}`,
      'SELECT key, earlier.size FROM inventory JOIN earlier USING (key)',
    ),
    report('bill', dir, '--month', '2026-02', '--json'),
  ]);
  expect(list[1]).toMatch(/^2026-04-01T00:00:00.000Z,1,1073741824,.*manifest.json$/);
  expect(history).toEqual(['time,prefix,objects,bytes', "2026-04-01T00:00:00.000Z,'=1+1/,1,1073741824"]);
  expect(diff).toEqual(['prefix,added,removed,changed,growth', "'=1+1/,0,0,1,-1073741824"]);
  expect(join).toEqual(['key,size', "'=1+1/a b,2147483648"]);
  expect(early).toMatchObject({
    stdout: '[]',
    stderr: expect.stringContaining('2026-02-01T00:00:00Z to 2026-03-01'),
  });
});

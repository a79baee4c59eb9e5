import { mkdirSync, readdirSync, readFileSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { writeReport } from '../../support/foreign-report.js';
import { eventually, stocktake, tempDir } from '../../support/index.js';

test('the next command removes the scratch folder of a killed one, and never that of a running one', async () => {
  const { dir } = writeReport([[{ key: 'a' }]]);
  const temp = tempDir();
  const query = (sql) => stocktake(['report', 'query', dir, sql, '--temp-dir', temp]);

  const endless = query('SELECT sum(hash(range)) FROM range(1000000000000)');
  await eventually(() => expect(readdirSync(temp)).toHaveLength(1));
  endless.kill('SIGSTOP');
  const running = readdirSync(temp);
  const [recent, old] = ['stocktake-report-00000000-1-recent', 'stocktake-report-00000000-1-oldone'];
  for (const name of [recent, old, 'unrelated']) mkdirSync(join(temp, name));
  for (const name of [old, 'unrelated']) utimesSync(join(temp, name), 0, 0);

  const beside = await query('SELECT 1').finally(() => endless.kill('SIGKILL'));
  expect(beside.exitCode).toBe(0);
  expect(readdirSync(temp).sort()).toEqual([...running, recent, 'unrelated'].sort());

  await endless;
  expect((await query('SELECT 1')).exitCode).toBe(0);
  expect(readdirSync(temp).sort()).toEqual([recent, 'unrelated']);
});

test("a list's folder is made if it is missing", async () => {
  const old = writeReport([[{ key: 'a' }]]);
  const next = writeReport([[{ key: 'a' }, { key: 'b' }]]);
  const list = join(tempDir(), 'new', 'list');
  await stocktake(['report', 'diff', old.dir, next.dir, '--list', 'added', '--output', list]);
  expect(readFileSync(list, 'utf8')).toBe('b\n');
});

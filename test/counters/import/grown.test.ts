import { appendFileSync, renameSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { importFiles } from '../../../src/counters/import/import.js';
import { undoImports } from '../../../src/counters/import/undo.js';
import { queryCounts } from '../../../src/counters/query/counts.js';
import { createCounters, writeTempFile } from '../support.js';

const HEADER = 'time,user,action\n';
const row = (user: string) => `1704164645,${user},view\n`;

test('a log whose skipped rows can now be read is refused, until its import is undone', async () => {
  const counters = await createCounters();
  const log = writeTempFile('log.csv', Buffer.from(HEADER + row('ann') + row('zoé') + row('bob'), 'latin1'));
  await importFiles(counters, [log], { skipBad: true });
  appendFileSync(log, row('cy'));
  const options = { encoding: 'windows-1252' };
  await expect(importFiles(counters, [log], options)).rejects.toThrow(/had 2 good rows.*has 3 now.*--undo/);
  await undoImports(counters, [log]);
  await importFiles(counters, [log], options);
  expect(await queryCounts(counters)).toEqual([{ count: 4, users: 4 }]);
});

test('a half-written row that was skipped is counted once it is whole', async () => {
  const counters = await createCounters();
  const log = writeTempFile('log.csv', `${HEADER}${row('ann')}1704164645,bo`);
  await importFiles(counters, [log], { skipBad: true });
  appendFileSync(log, 'b,view\n');
  expect(await importFiles(counters, [log], {})).toMatchObject([{ rows: 1, skipped: 1 }]);
});

test('a log that was rotated between its imports is taken back whole', async () => {
  const counters = await createCounters();
  const log = writeTempFile('log.csv', HEADER + row('ann'));
  await importFiles(counters, [log], {});
  appendFileSync(log, row('bob'));
  renameSync(log, `${log}.1`);
  writeFileSync(log, HEADER + row('cy'));
  const logs = [log, `${log}.1`];
  await importFiles(counters, logs, {});
  expect(await undoImports(counters, logs)).toMatchObject([{ rows: 1 }, { rows: 2 }]);
  expect(await queryCounts(counters)).toEqual([{ count: 0, users: 0 }]);
});

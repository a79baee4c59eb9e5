import { EventEmitter, once } from 'node:events';
import { renameSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { countObjects } from '../../../src/reports/folder-index/counts.js';
import { createReportCache } from '../../../src/server/backends/report-cache.js';
import { writeReport } from '../../support/foreign-report.js';

vi.mock('../../../src/reports/folder-index/counts.js', { spy: true });

const ENDLESS_MS = 3_600_000;

test('a report dated in the future hides neither the newest one nor one that is finished later', async () => {
  const { dir } = writeReport([[{ key: 'a' }]]);
  writeReport([[]], { dir, time: '2999-01-01T00:00Z' });
  const running = writeReport([[{ key: 'a' }, { key: 'b' }]], { dir, time: '2026-03-02T01:00Z' });
  const [checksum, aside] = [join(running.folder, 'manifest.checksum'), join(dir, 'aside')];
  const cache = createReportCache(ENDLESS_MS);

  renameSync(checksum, aside);
  expect(await cache.summarize({ url: dir }, { prefix: '' })).toMatchObject({ objects: 1 });
  renameSync(aside, checksum);
  expect(await cache.summarize({ url: dir }, { prefix: '' })).toMatchObject({ objects: 2 });
});

test('a listing is waited for however slow the store is, since asking again would only begin another', async () => {
  const { dir } = writeReport([[{ key: 'a' }]]);
  expect(await createReportCache(0).list({ url: dir })).toHaveLength(1);
});

test('reading a report for folders that its index lacks delays no answer that the index has', async () => {
  // No index goes so deep.
  const deep = 'deep/'.repeat(25);
  const { dir } = writeReport([[{ key: `${deep}file` }, { key: 'top/a' }, { key: 'top/b' }]]);
  const cache = createReportCache(ENDLESS_MS);
  const list = (prefix: string) => cache.listFolders({ url: dir }, { prefix });
  expect(await list('')).toMatchObject({ objects: 3 });

  // A stand-in for a large report: no reading ends until the test lets it.
  const reading = new EventEmitter();
  const [begun, allowed] = [once(reading, 'begun'), once(reading, 'allowed')];
  vi.mocked(countObjects).mockImplementation(async (...args) => {
    reading.emit('begun');
    await allowed;
    vi.mocked(countObjects).mockRestore();
    return countObjects(...args);
  });
  const small = Promise.all([list(deep), cache.summarize({ url: dir }, { prefix: deep })]);
  await begun;
  expect(await list('top/')).toMatchObject({ objects: 2 });
  reading.emit('allowed');
  expect(await small).toMatchObject([{ objects: 1 }, { objects: 1 }]);
});

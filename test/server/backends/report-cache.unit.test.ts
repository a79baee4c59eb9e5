import { renameSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createReportCache } from '../../../src/server/backends/report-cache.js';
import { writeReport } from '../../support/foreign-report.js';

test('a report dated in the future hides neither the newest one nor one that is finished later', async () => {
  const { dir } = writeReport([[{ key: 'a' }]]);
  writeReport([[]], { dir, time: '2999-01-01T00:00Z' });
  const running = writeReport([[{ key: 'a' }, { key: 'b' }]], { dir, time: '2026-03-02T01:00Z' });
  const [checksum, aside] = [join(running.folder, 'manifest.checksum'), join(dir, 'aside')];
  const cache = createReportCache();

  renameSync(checksum, aside);
  expect(await cache.summarize({ url: dir }, { prefix: '' })).toMatchObject({ objects: 1 });
  renameSync(aside, checksum);
  expect(await cache.summarize({ url: dir }, { prefix: '' })).toMatchObject({ objects: 2 });
});

import { readdir } from 'node:fs/promises';
import { expect, test } from 'vitest';
import { clearAnyRun, inventoriesFolder } from '../../src/reconcile/steps/clear.js';
import { DirectoryStorage } from '../../src/storage/directory.js';
import { tempDir } from '../support/command.js';

test('a run whose inventories took back all that they delivered leaves no folder in staging', async () => {
  const staging = new DirectoryStorage(tempDir());
  const name = { jobKey: 'job', runId: 'run' };
  const destination = new DirectoryStorage(staging.locate(inventoriesFolder(name)));
  await destination.put('app/rows/data/file', Buffer.alloc(1));
  await destination.remove(['app/rows/data/file']);
  await clearAnyRun(staging, name);
  expect(await readdir(staging.locate(''))).toEqual([]);
});

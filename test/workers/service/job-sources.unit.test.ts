import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { loadSettings } from '../../../src/settings/settings.js';
import { jobSources } from '../../../src/workers/service/job-sources.js';
import { tempDir } from '../../support/index.js';

test('a worker finds a source that was added to stocktake.yaml after it started, and keeps those that it knew', async () => {
  const path = join(tempDir(), 'stocktake.yaml');
  vi.stubEnv('STOCKTAKE_CONFIG', path);
  writeFileSync(path, 'sources: { old: { url: "s3://old" } }');
  const { sourceOf } = await jobSources(loadSettings());
  const open = (source, bucket) => sourceOf({ source, bucket, prefix: '' });
  await expect(open('added', 'added')).rejects.toThrow('There is no source "added"');

  writeFileSync(path, 'sources: { old: { url: "s3://changed" }, added: { url: "s3://added" } }');
  await expect(open('added', 'other')).rejects.toThrow('The source is the bucket "added"');
  await expect(open('old', 'changed')).rejects.toThrow('The source is the bucket "old"');
});

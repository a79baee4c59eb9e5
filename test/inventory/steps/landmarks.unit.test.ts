// Whole jobs against a stand-in, which shows where each one probes.

import { cpSync, existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { beforeAll, beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { buildJob } from '../../../src/inventory/job/build.js';
import { s3Source } from '../../../src/inventory/sources/s3/index.js';
import { findLandmarks } from '../../../src/inventory/steps/landmarks.js';
import { pruneReports } from '../../../src/reports/prune/prune.js';
import { tempDir } from '../../support/command.js';
import { SHAPES } from '../../support/key-shapes.js';
import { filesUnder, readReport } from '../../support/read-report.js';
import { runSteps } from '../../support/run-in-process.js';
import { startStandIn } from '../../support/s3-stand-in.js';

const shape = SHAPES['non-ASCII'](9000);
const KEYS = Array.from({ length: shape.length }, (_, i) => shape.at(i) as string);

beforeAll(() => {
  vi.stubEnv('AWS_ACCESS_KEY_ID', 'stand-in');
  vi.stubEnv('AWS_SECRET_ACCESS_KEY', 'stand-in-secret');
});

// On a stalled machine, sampling a report would run into its time limit.
beforeEach(() => {
  const timeout = vi.spyOn(AbortSignal, 'timeout').mockImplementation(() => new AbortController().signal);
  return () => timeout.mockRestore();
});

async function configuration(keys = KEYS) {
  const probes: string[] = [];
  const store = await startStandIn({
    keys,
    pageSize: 300,
    fault: (query) => void probes.push(...query.getAll('start-after')),
  });
  onTestFinished(store.stop);
  const source = s3Source({ url: 's3://', endpoint: store.env.AWS_ENDPOINT_URL, turnSeconds: 600 });
  const destination = { url: tempDir() };
  return async (format: 'csv' | 'parquet' = 'csv') => {
    probes.length = 0;
    const { manifest, objects } = await runSteps(
      source,
      buildJob({ source: 's3://', bucket: 'media', destination, format }),
    );
    expect(objects).toBe(keys.length);
    if (format === 'csv') expect((await readReport(manifest)).keys).toEqual(keys.toSorted());
    // No guess is a whole key.
    const usedLandmarks = keys.includes(probes[0] as string);
    return { usedLandmarks, file: join(dirname(manifest), 'stocktake-landmarks.json') };
  };
}

test('the next run probes at keys that the last one listed', async () => {
  const run = await configuration();
  const first = await run();
  expect(first.usedLandmarks).toBe(false);
  rmSync(join(first.file, '../../data'), { recursive: true });
  expect((await run()).usedLandmarks).toBe(true);
});

test("a pruned report's landmarks go with it", async () => {
  const run = await configuration();
  const [old, kept] = [await run(), await run()];
  expect(existsSync(old.file)).toBe(true);
  await pruneReports({ url: join(kept.file, '../..') }, { keep: 1 });
  expect(await filesUnder(dirname(old.file))).toEqual([]);
  expect(existsSync(kept.file)).toBe(true);
});

test('a small bucket leaves no landmarks', async () => {
  const run = await configuration(KEYS.slice(0, 500));
  expect(existsSync((await run()).file)).toBe(false);
});

test("where landmarks are missing or damaged, the report's own rows serve, and failing those nothing does", async () => {
  const run = await configuration();
  rmSync((await run('parquet')).file);
  const second = await run();
  writeFileSync(second.file, '[["a", -1], 7]');
  const third = await run();
  writeFileSync(third.file, readFileSync(third.file).subarray(0, 100));
  writeFileSync(join(third.file, '../manifest.json'), '{}');
  expect([second, third, await run()].map(({ usedLandmarks }) => usedLandmarks)).toEqual([true, true, false]);
});

test.each([
  ['csv', '2027-01-02T12-44Z'],
  ['parquet', '2027-01-02T12-45Z'],
])('a %s report of 0.1.0 gives landmarks', async (id, folder) => {
  const url = tempDir();
  cpSync(new URL('../../fixtures/0.1.0/reports', import.meta.url), url, { recursive: true });
  const job = buildJob({ source: 's3://', bucket: 'media', id, destination: { url } });
  const { objects } = JSON.parse(readFileSync(join(url, 'media', id, folder, 'stocktake.json'), 'utf8'));
  // The fixture is too small to be worth reading, and so it is passed off as larger.
  const landmarks = await findLandmarks(job, { folder, objects: 100_000 });
  expect(landmarks.length).toBeGreaterThan(Math.min(objects, 1024) / 2);
});

import { readdirSync, truncateSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { createDatabase, createNamespace, eventually, stocktake, tempDir } from '../../support/index.js';
import { filesUnder, reportOf, runInventory } from '../../support/read-report.js';
import { addFilledBucket, createShardedStore, sql } from '../../support/sharded-store.js';
import { SUPABASE_INDEXES, SUPABASE_TABLES } from '../../support/supabase-store.js';

let namespace, store;
beforeAll(async () => {
  [namespace, store] = await Promise.all([createNamespace(), createShardedStore(2)]);
  await addFilledBucket(store, 'media', 6000, 8);
});

/** Starts a slow run, and stops it once it has delivered a file. */
async function stopHalfway(flags, env) {
  const command = runInventory(
    { ...flags, concurrency: 1, 'rows-per-second': 500, 'file-size': 0.001, strategy: 'chunk' },
    { env },
  );
  const delivered = async () => (await filesUnder(flags.to)).filter((name) => name.endsWith('.gz'));
  await eventually(async () => expect(await delivered()).not.toEqual([]), 50);
  command.kill('SIGTERM');
  expect(await command).toMatchObject({ exitCode: 1, stderr: expect.stringMatching(/resumes the job\.$/) });
}

test.concurrent('--all-buckets makes every report that it can, and fails for the rest, though its reader has gone', async () => {
  const source = await createDatabase();
  await sql(
    source,
    `${SUPABASE_TABLES}; INSERT INTO storage.buckets VALUES ('a', 'a'), ('team/a', 'team/a'), ('z', 'z');
     INSERT INTO storage.objects (bucket_id, name) SELECT id, 'file' FROM storage.buckets; ${SUPABASE_INDEXES}`,
  );
  const to = tempDir();
  const command = stocktake(['inventory', 'run', source, '--all-buckets', '--to', to], { env: namespace });
  command.stdout.destroy();
  expect(await command).toMatchObject({ exitCode: 1, stderr: expect.stringContaining('error: team/a: ') });
  const whole = (await filesUnder(to)).filter((name) => name.endsWith('manifest.checksum'));
  expect(whole.map((name) => name.split('/')[0])).toEqual(['a', 'z']);
});

test.concurrent('after a private Temporal has failed to start, TEMPORAL_ADDRESS is used', async () => {
  const bin = tempDir();
  writeFileSync(join(bin, 'temporal'), '#!/bin/sh\nexit 3', { mode: 0o755 });
  const env = { STOCKTAKE_DATA_DIR: tempDir(), PATH: bin + delimiter + process.env.PATH };
  const flags = { source: store.url, to: tempDir() };
  expect((await runInventory(flags, { env })).stderr).toContain('Temporal ended with status 3');
  expect((await reportOf(runInventory(flags, { env: { ...env, ...namespace } }))).keys).toHaveLength(6000);
});

test.concurrent('a damaged private database is named, and --restart gets past it', async () => {
  const env = { STOCKTAKE_DATA_DIR: tempDir() };
  const flags = { source: store.url, to: tempDir() };
  await stopHalfway(flags, env);
  const runs = join(env.STOCKTAKE_DATA_DIR, 'runs');
  const dir = join(runs, readdirSync(runs)[0]);
  for (const file of ['temporal.db', 'temporal.db-wal']) truncateSync(join(dir, 'database', file), 5000);

  const { exitCode, stderr } = await runInventory(flags, { env });
  expect([exitCode, stderr]).toEqual([1, expect.stringMatching(new RegExp(`${dir}.*--restart`))]);
  const { manifest } = await reportOf(
    runInventory({ ...flags, restart: true }, { env: { ...env, ...namespace } }),
  );
  expect(await filesUnder(flags.to)).toHaveLength(manifest.files.length + 4);
  expect(await filesUnder(env.STOCKTAKE_DATA_DIR)).toEqual([]);
});

test.concurrent('a stopped run is listed as that, and `jobs cancel` ends it and clears up', async () => {
  const env = { ...(await createNamespace()), STOCKTAKE_DATA_DIR: tempDir() };
  const to = tempDir();
  await stopHalfway({ source: store.url, to }, env);
  const jobs = async (...args) => (await stocktake(['jobs', ...args], { env })).stdout;
  const job = await eventually(async () => (await jobs('list')).match(/^\S+(?= +Stopped)/m)[0], 1000);

  await jobs('cancel', job);
  expect(JSON.parse(await jobs('show', job, '--json'))).toMatchObject({
    state: 'Terminated',
    running: false,
  });
  expect([await filesUnder(to), await filesUnder(env.STOCKTAKE_DATA_DIR)]).toEqual([[], []]);
});

test.concurrent('a data directory that cannot be written is named, with the setting', async () => {
  // A file in the way stops root too, whom permissions do not.
  const dataDir = tempDir();
  writeFileSync(join(dataDir, 'staging'), '');
  const { stderr } = await runInventory({ source: store.url }, { env: { STOCKTAKE_DATA_DIR: dataDir } });
  expect(stderr).toMatch(new RegExp(`Cannot write to the data directory ${dataDir}.*STOCKTAKE_DATA_DIR`));
});

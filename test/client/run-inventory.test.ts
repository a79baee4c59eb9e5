import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { reconcile, runInventory, UsageError } from '../../src/client/library.js';
import { isolatedEnv } from '../support/environment.js';
import { createNamespace, PROJECT, tempDir } from '../support/index.js';
import { readReport } from '../support/read-report.js';
import { addFilledBucket, createShardedStore, storedKeys } from '../support/sharded-store.js';

const PROGRAM = `
import { cachedDataVersionTag } from 'node:v8';
import { runInventory } from ${JSON.stringify(join(PROJECT, 'dist/client/library.js'))};

// The tag changes with V8's flags.
const host = () => [cachedDataVersionTag(), ...['SIGINT', 'SIGTERM'].map((name) => process.listenerCount(name))];
const seen = { before: host(), states: [], notices: [] };
const options = { source: process.argv[2], bucket: 'media' };

const stop = new AbortController();
const onProgress = () => {
  seen.during = host();
  stop.abort();
};
[seen.aborted, seen.other] = await Promise.all([
  runInventory({ ...options, signal: stop.signal, onProgress }).catch((error) => error.name),
  runInventory({ ...options, id: 'other', fields: ['size'], onProgress: ({ state }) => seen.states.push(state) }),
]);
seen.resumed = await runInventory({ ...options, onNotice: (notice) => seen.notices.push(notice) });
console.log(JSON.stringify({ ...seen, after: host() }));
`;

test('a program runs inventories at once and in turn, aborts one and resumes it, and then ends untouched', async () => {
  const store = await createShardedStore(1);
  const keys = await storedKeys(store, await addFilledBucket(store, 'media', 100, 2));
  const cwd = tempDir();
  writeFileSync(join(cwd, 'program.mjs'), PROGRAM);
  const env = {
    ...isolatedEnv(),
    ...(await createNamespace()),
    STOCKTAKE_DATA_DIR: tempDir(),
    STOCKTAKE_HEARTBEAT_SECONDS: '5',
  };
  const { stdout, stderr } = await execa(process.execPath, ['program.mjs', store.url], {
    cwd,
    env,
    extendEnv: false,
  });

  const seen = JSON.parse(stdout);
  expect(stderr).toBe('');
  expect([seen.during, seen.after]).toEqual([seen.before, seen.before]);
  expect(seen.aborted).toBe('AbortError');
  expect(seen.notices).toContainEqual(expect.stringContaining('Resuming the job'));
  expect([seen.states[0], seen.states.at(-1)]).toEqual(['Plan', 'Done']);
  for (const { manifest } of [seen.other, seen.resumed])
    expect((await readReport(manifest)).keys).toEqual(keys);
});

test.each([
  { format: 'orc' },
  { concurrency: 0 },
  { rowsPerSecond: '5' },
  { fields: 'Size' },
  { versions: 'All' },
])('the option %j is refused by name', async (option) => {
  const error = await runInventory({ source: 'unused', ...option }).catch((error) => error);
  expect(error).toBeInstanceOf(UsageError);
  expect(error.message).toMatch(new RegExp(`^${Object.keys(option)}: `));
});

test('a misspelt option is refused before anything is read', async () => {
  await expect(runInventory({ source: 'unused', prefx: 'a/' })).rejects.toThrow('has no option "prefx"');
  await expect(reconcile({ source: 'unused', with: 's3://unused', ignores: ['tmp/*'] })).rejects.toThrow(
    'has no option "ignores"',
  );
});

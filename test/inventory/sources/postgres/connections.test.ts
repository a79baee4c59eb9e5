import { beforeAll, expect, test, vi } from 'vitest';
import { connect } from '../../../../src/database/connect.js';
import { buildJob } from '../../../../src/inventory/job/build.js';
import { WHOLE_BUCKET } from '../../../../src/inventory/job/regions.js';
import { postgresSource } from '../../../../src/inventory/sources/postgres/index.js';
import { fieldsNamed } from '../../../../src/report-format/fields.js';
import { readSource } from '../../../support/read-source.js';
import { addFilledBucket, createShardedStore, sql } from '../../../support/sharded-store.js';

// The connections are real. This only counts them.
vi.mock('../../../../src/database/connect.js', { spy: true });

const job = buildJob({ source: 'test', bucket: 'media', destination: { url: '/' } });

let store;
beforeAll(async () => {
  store = await createShardedStore(4);
  await addFilledBucket(store, 'media', 400, 8);
});

/** How often `work` connects to the main database, then to each shard. */
async function connectionsOf(work) {
  vi.mocked(connect).mockClear();
  await work();
  const names = vi.mocked(connect).mock.calls.map(([server]) => `/${server.parameters.dbname}`);
  const count = (url) => names.filter((name) => name === new URL(url).pathname).length;
  return [store.url, ...store.shardUrls].map(count);
}

test('a job connects to each shard once to plan and once to read', async () => {
  expect(await connectionsOf(() => readSource({ url: store.url }))).toEqual([5, 2, 2, 2, 2]);
});

test('the quick check before a job asks one shard', async () => {
  const inspect = () => postgresSource({ url: store.url }).inspect(job, { quick: true });
  expect(await connectionsOf(inspect)).toEqual([2, 1, 0, 0, 0]);
});

test("after a failed read, the next looks up the shard's address again", async () => {
  const source = postgresSource({ url: store.url });
  const facts = await source.inspect(job);
  const [group] = await source.plan(job, [{ regions: [WHOLE_BUCKET], reason: 'unread' }]);
  const [fields, signal] = [fieldsNamed(['Key']), new AbortController().signal];
  const read = () => source.read({ job, facts, group, fields, write: async () => {}, signal });
  const setUrl = (url) => sql(store.url, 'UPDATE s3meta.shards SET url = $1 WHERE id = 0', [url]);

  await setUrl(new URL('/no_such_database', store.shardUrls[0]).href);
  await expect(read()).rejects.toThrow('no_such_database');
  await setUrl(store.shardUrls[0]);
  expect((await read()).covered).toHaveLength(1);
});

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { createBucket, createDatabase, s3Env, tempDir } from '../support/index.js';
import { filesUnder, runInventory } from '../support/read-report.js';
import { addBucket, createShardedStore, sql } from '../support/sharded-store.js';

let good;
beforeAll(async () => {
  good = await storeWith();
});

/** A store with one bucket, spoilt by statements on its meta database or its second shard. */
async function storeWith({ meta, shard, asReader } = {}) {
  const store = await createShardedStore(2);
  await addBucket(store, 'media', 4);
  const url = new URL(store.url);
  if (asReader) {
    Object.assign(url, { username: url.pathname.slice(1), password: 'reader-password' });
    await sql(store.url, `CREATE ROLE ${url.username} LOGIN PASSWORD '${url.password}'`);
    for (const [database, schema] of [
      [store.url, 's3meta'],
      ...store.shardUrls.map((each) => [each, 's3db']),
    ]) {
      await sql(
        database,
        `GRANT USAGE ON SCHEMA ${schema} TO public; GRANT SELECT ON ALL TABLES IN SCHEMA ${schema} TO public`,
      );
    }
  }
  if (meta) await sql(store.url, meta);
  if (shard) await sql(store.shardUrls[1], shard);
  return url.href;
}

const changed = (parts) => Object.assign(new URL(good), parts).href;
const spoilt = (spoil) => async () => ({ source: await storeWith(spoil) });

test.concurrent.each([
  ['an unknown flag', () => ({ colour: 'red' }), 2, /unknown option '--colour'/],
  ['an unknown field', () => ({ fields: 'Size,Colour' }), 2, /no field "Colour". The fields are Bucket, Key/],
  ['an id that climbs out', () => ({ id: '..' }), 2, /cannot be an id/],
  ['an unknown bucket', () => ({ bucket: 'medai' }), 1, /no bucket "medai". Check the name.$/m],
  [
    'a wrong password',
    () => ({ source: changed({ password: 'hunter2' }) }),
    1,
    /authentication failed.*Check the user/,
  ],
  [
    'no password',
    () => ({ source: changed({ password: '' }) }),
    1,
    /asks for a password. Put it in PGPASSWORD/,
  ],
  [
    'a slash in the password',
    () => ({ source: 'postgres://ann:12/hunter2@127.0.0.1/db' }),
    1,
    /percent-encoded/,
  ],
  ['a base64 password', () => ({ source: 'postgres://ann:/hunter2==@127.0.0.1/db' }), 1, /percent-encoded/],
  ['a key in an S3 URL', () => ({ source: 's3://AKID:hunter2@photos' }), 2, /no credentials in it/],
  [
    'an unknown database',
    () => ({ source: changed({ pathname: '/nowhere' }) }),
    1,
    /"nowhere" does not exist/,
  ],
  [
    'a database of something else',
    async () => ({ source: await createDatabase() }),
    1,
    /neither the sharded layout/,
  ],
  [
    'a missing table',
    spoilt({ shard: 'DROP TABLE s3db.chunks' }),
    1,
    /Shard 1 .*"s3db.chunks" does not exist/,
  ],
  [
    'a missing column',
    spoilt({ shard: 'ALTER TABLE s3db.objects DROP e_tag' }),
    1,
    /Shard 1 .*"e_tag" does not exist/,
  ],
  [
    'a missing privilege',
    spoilt({ asReader: true, shard: 'REVOKE ALL ON s3db.objects FROM public' }),
    1,
    /permission denied.*Grant/,
  ],
  [
    'row-level security',
    spoilt({ asReader: true, shard: 'ALTER TABLE s3db.objects ENABLE ROW LEVEL SECURITY' }),
    1,
    /BYPASSRLS/,
  ],
  [
    'a gap in the map',
    spoilt({ meta: 'DELETE FROM s3meta.chunks WHERE hash_from = 0' }),
    1,
    /a gap from 0 to 1073741824/,
  ],
  [
    'an overlap',
    spoilt({ meta: 'UPDATE s3meta.chunks SET hash_to = hash_to + 5 WHERE hash_from = 0' }),
    1,
    /an overlap from 1073741824 to 1073741829/,
  ],
  [
    'a shard that is not listed',
    spoilt({ meta: 'DELETE FROM s3meta.shards WHERE id = 1' }),
    1,
    /names shard 1/,
  ],
  [
    'a missing destination bucket',
    () => ({ to: 's3://no-such-bucket' }),
    1,
    /no-such-bucket.*(does not exist|[Cc]reate)/,
  ],
  [
    'a destination that refuses us',
    async () => ({ to: `s3://${await createBucket()}`, secret: 'hunter2' }),
    1,
    /credentials|secret/i,
  ],
  [
    'a destination under a file',
    () => {
      const file = join(tempDir(), 'file');
      writeFileSync(file, '');
      return { to: join(file, 'reports') };
    },
    1,
    /choose another directory/i,
  ],
])('%s is refused before anything starts', async (_, makeFlags, status, message) => {
  const { secret, ...flags } = await makeFlags();
  const cwd = tempDir();
  const env = { ...s3Env(), ...(secret && { AWS_SECRET_ACCESS_KEY: secret }), STOCKTAKE_DATA_DIR: cwd };
  const { exitCode, stdout, stderr } = await runInventory(
    { source: good, bucket: 'media', ...flags },
    { env, cwd },
  );
  expect(stderr).toMatch(message);
  expect(stderr).not.toMatch(/hunter2|\n\s+at /);
  expect({ exitCode, stdout }).toEqual({ exitCode: status, stdout: '' });
  expect(await filesUnder(cwd)).toEqual([]);
});

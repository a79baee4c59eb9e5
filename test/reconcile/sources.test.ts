import { readFile } from 'node:fs/promises';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { storeSide } from '../../src/reconcile/sides/store.js';
import { plantFaults } from '../support/app.js';
import { eventually, PROJECT } from '../support/index.js';
import { startStandIn } from '../support/s3-stand-in.js';
import { addBucket, createShardedStore, sql } from '../support/sharded-store.js';
import { SUPABASE_TABLES } from '../support/supabase-store.js';
import { createApp, linesOf, reconcileSteps } from './support.js';

async function example(file, name, url) {
  const { objects } = parse(await readFile(`${PROJECT}examples/${file}.yaml`, 'utf8')).sources[name];
  return { url, objects };
}

describe.concurrent('a reconciliation with', () => {
  test.for(['/', '-$v-'])('Supabase, whose versions follow %s', async (separator) => {
    const app = await createApp('tenant/');
    await sql(
      app.url,
      `${SUPABASE_TABLES};
      ALTER TABLE storage.objects ADD archived_at timestamptz, ADD is_delete_marker boolean;
      INSERT INTO storage.buckets VALUES ('images', 'images'), ('images2', 'images2')`,
    );
    const insert = (bucket, name, version, archived = false, marker = false) =>
      sql(
        app.url,
        `INSERT INTO storage.objects (bucket_id, name, version, archived_at, is_delete_marker, updated_at, metadata)
         VALUES ($1, $2, $3, CASE WHEN $4 THEN now() END, $5, '2020-01-01', '{"size": 4, "eTag": "\\"8d777f385d3dfec8815d20f7496026dc\\""}')`,
        [bucket, name, version, archived, marker],
      );
    const key = (path, version) => `${path}${separator}${version}`;
    const stored = [
      ...['v0', 'v1', 'v2', 'v2.info', 'v9.info'].map((version) => key('images/a/b.png', version)),
      ...['images/unversioned', 'images/toggled/v1', 'images/toggled too-$v-v1', key('images/late', 'v1')],
      ...[key('images2/c', 'v1'), key('images2/orphan', 'v1')],
    ];
    await Promise.all([
      ...stored.map((each) => app.put(each)),
      ...[
        insert('images', 'a/b.png', 'v1', true),
        insert('images', 'a/b.png', 'v2'),
        insert('images', 'unversioned', null),
      ],
      ...[
        insert('images', 'toggled', 'v1'),
        insert('images', 'toggled too', 'v1'),
        insert('images2', 'c', 'v1'),
      ],
      ...[
        insert('images', 'deleted', 'v1', false, true),
        insert('images', 'lost', 'v1'),
        insert('images', 'slow', 'v1'),
      ],
    ]);
    const supabase = { ...app, source: { url: app.url } };
    const read = () => Promise.all([insert('images', 'late', 'v1'), app.put(key('images/slow', 'v1'))]);
    const one = await reconcileSteps(supabase, { bucket: 'images' }, { read });
    const orphans = ['v0', 'v9.info'].map((version) => key('tenant/images/a/b.png', version));
    const missing = [key('tenant/images/lost', 'v1')];
    expect(one.keys).toEqual({ orphans, missing });
    expect(one.warning).toBeUndefined();
    expect(await linesOf(one.missing.list)).toMatchObject([
      { id: expect.stringMatching(/^[\da-f-]{36}$/), rows: [{ key: 'lost' }] },
    ]);
    const all = await reconcileSteps(supabase);
    expect(all.keys).toEqual({ orphans: [...orphans, key('tenant/images2/orphan', 'v1')], missing });
    expect(all).toMatchObject({ matched: 8, ignored: 1 });
    for (const bucket of [undefined, 'images'])
      await expect(reconcileSteps({ ...supabase, with: `s3://${app.bucket}` }, { bucket })).rejects.toThrow(
        `--with s3://${app.bucket}/tenant\n`,
      );
  });

  test("the Active Storage example keeps variants, and another service's files", async () => {
    const app = await createApp();
    await sql(
      app.url,
      `CREATE TABLE active_storage_blobs (id bigserial, key varchar, service_name varchar, byte_size bigint, checksum varchar, created_at timestamp);
      INSERT INTO active_storage_blobs (key, service_name, byte_size, checksum, created_at)
      SELECT key, service, 4, encode(decode(md5('data'), 'hex'), 'base64'), '2020-01-01' FROM (VALUES
        ('abc', 'amazon'), ('own/key', 'amazon'), ('lost', 'amazon'), ('shared', 'public'), ('on disk', 'local')) AS blobs (key, service)`,
    );
    const keys = [
      'abc',
      'variants/abc/1f',
      'own/key',
      'variants/own/key/2e',
      'shared',
      'variants/shared/3d',
      'variants/gone/4c',
      'gone',
    ];
    await Promise.all(keys.map((key) => app.put(key)));
    const rails = { ...app, source: await example('active-storage', 'rails', app.url) };
    expect((await reconcileSteps(rails, { bucket: 'amazon' })).keys).toEqual({
      orphans: ['gone', 'variants/gone/4c'],
      missing: ['lost'],
    });
    await expect(reconcileSteps(rails)).rejects.toThrow(
      "Give --bucket. The source's buckets include amazon, local, public.",
    );
  });

  test('the Django example joins the file columns of several tables', async () => {
    const app = await createApp('media/');
    await sql(
      app.url,
      `CREATE TABLE accounts_profile (id serial, avatar varchar(100), updated_at timestamptz DEFAULT '2020-01-01');
      CREATE TABLE docs_document (id serial, file varchar(100) COLLATE "C", preview varchar(100), updated_at timestamptz DEFAULT '2020-01-01');
      INSERT INTO accounts_profile (avatar) VALUES ('default.png'), ('default.png'), ('');
      INSERT INTO docs_document (file, preview) VALUES ('a.pdf', 'default.png'), ('lost.pdf', NULL)`,
    );
    await Promise.all(['default.png', 'a.pdf', 'old.png'].map((key) => app.put(key)));
    const result = await reconcileSteps({ ...app, source: await example('django', 'django', app.url) });
    expect(result).toMatchObject({
      matched: 2,
      keys: { orphans: ['media/old.png'] },
      missing: { bytes: null },
    });
    expect(await linesOf(result.missing.list)).toMatchObject([
      { key: 'media/lost.pdf', id: 'document.file:2' },
    ]);
  });

  test('some rows that spell their keys wrongly warns of them', async () => {
    const app = await createApp('media/');
    await Promise.all([app.add('a'), app.put('avatars/b.png'), app.insert('/media/avatars/b.png')]);
    expect((await reconcileSteps(app)).warning).toMatch(
      /names "\/media\/avatars\/b.png".*"media\/avatars\/b.png".*live files/,
    );
  });

  test('a storage_key goes by that, and a key that is no text is compared as text', async () => {
    const app = await createApp();
    await sql(app.url, "CREATE TABLE blobs AS VALUES (1, 'one'), (2, 'lost'), (3, NULL), (4, '')");
    await Promise.all(['one', '1', '3', '01'].map((key) => app.put(key)));
    const objects = 'SELECT column1 AS key, column2 AS storage_key FROM blobs';
    const result = await reconcileSteps({ ...app, source: { url: app.url, objects } });
    expect(result.keys).toEqual({ orphans: ['01', '1'], missing: ['lost'] });
  });

  test('a sharded store waits for a chunk that moves during the second look', async () => {
    const [app, store] = await Promise.all([createApp(), createShardedStore(2)]);
    const bucket = await addBucket(store, 'media', 2);
    const [from, to] = store.shardUrls;
    const insert = (url, key, hash) =>
      sql(url, 'INSERT INTO s3db.objects (bucket_id, key, key_hash) VALUES ($1, $2, $3)', [
        bucket,
        key,
        hash,
      ]);
    await Promise.all([insert(to, 'sound', 2 ** 31), insert(to, 'lost', 2 ** 31), insert(to, 'stray', 5)]);
    await Promise.all(['sound', 'stray', 'late'].map((key) => app.put(key)));
    const sessions = async () =>
      Number(
        (
          await sql(store.url, 'SELECT sessions FROM pg_stat_database WHERE datname = $1', [
            new URL(from).pathname.slice(1),
          ])
        )[0].sessions,
      );
    let moved;
    async function read() {
      // The chunk has left its shard with a new row, and the map does not say so until the shard has been asked.
      await sql(from, 'DELETE FROM s3db.chunks');
      await sql(
        to,
        `INSERT INTO s3db.chunks VALUES (${bucket}, 0, ${2 ** 31}, false); DELETE FROM s3db.objects WHERE key = 'stray'`,
      );
      await Promise.all([insert(to, 'late', 7), insert(from, 'stray', 5)]);
      const before = await sessions();
      moved = eventually(async () => expect(await sessions()).toBeGreaterThan(before + 3)).then(() =>
        sql(store.url, 'UPDATE s3meta.chunks SET shard_id = 1'),
      );
    }
    const result = await reconcileSteps({ ...app, source: { url: store.url } }, {}, { read });
    await moved;
    expect(result.keys).toEqual({ orphans: ['stray'], missing: ['lost'] });
  });

  test('another bucket checks a migration, folder against folder', async () => {
    const [old, next] = await Promise.all([createApp('from/'), createApp('to/')]);
    const faults = await plantFaults({
      ...next,
      insert: old.put,
      add: (...keys) => Promise.all(keys.flatMap((key) => [old.put(key), next.put(key)])),
    });
    await Promise.all([old.put('marker/', ''), old.put('being copied')]);
    const source = { url: `s3://${old.bucket}/from` };
    const result = await reconcileSteps({ ...next, source }, {}, { read: () => next.put('being copied') });
    expect(result.keys).toEqual(
      Object.fromEntries(
        Object.entries(faults).map(([kind, keys]) => [kind, keys.map((key) => `to/${key}`)]),
      ),
    );
    expect(await linesOf(result.missing.list)).toMatchObject([{ rows: [{ key: 'from/lost', size: 4 }] }]);
  });
});

test('a store is asked about many keys that lie close together by a few pages of its listing', async ({
  onTestFinished,
}) => {
  const keys = Array.from({ length: 6000 }, (_, index) => `f/${String(index).padStart(4, '0')}`);
  const store = await startStandIn({ keys });
  onTestFinished(store.stop);
  const asked = keys.filter((_, index) => index % 2 === 0).map((key) => key.slice(2));
  const side = storeSide({ url: 's3://', endpoint: store.env.AWS_ENDPOINT_URL }, 'bucket', 'f/');
  const answers = await side.ask([...asked.slice(0, -1), '5998 is gone'], new AbortController().signal);
  expect(answers.map(({ key }) => key).sort()).toEqual(asked.slice(0, -1));
  expect(store.requests).toBeLessThan(15);
});

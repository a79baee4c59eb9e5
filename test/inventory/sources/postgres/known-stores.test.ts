import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import {
  createDatabase,
  createNamespace,
  memcachedAddress,
  reservePort,
  stocktake,
  tempDir,
} from '../../../support/index.js';
import { readReport, reportOf, runInventory } from '../../../support/read-report.js';
import { readSource } from '../../../support/read-source.js';
import { addFilledBucket, createShardedStore, sql } from '../../../support/sharded-store.js';
import { SUPABASE_INDEXES, SUPABASE_TABLES } from '../../../support/supabase-store.js';

const example = (name) =>
  parse(readFileSync(new URL(`../../../../examples/${name}.yaml`, import.meta.url), 'utf8')).sources;
let env, supabase, rails;

/** A directory whose stocktake.yaml has the Rails example, pointed at our database. */
function railsProject() {
  const cwd = tempDir();
  const url = Object.assign(new URL(rails), { password: '' }).href;
  writeFileSync(
    join(cwd, 'stocktake.yaml'),
    stringify({ sources: { rails: { ...example('active-storage').rails, url } } }),
  );
  return { cwd, env: { ...env, RAILS_DATABASE_PASSWORD: new URL(rails).password } };
}

beforeAll(async () => {
  [env, supabase, rails] = await Promise.all([createNamespace(), createDatabase(), createDatabase()]);
  await sql(
    supabase,
    `${SUPABASE_TABLES}; ${SUPABASE_INDEXES};
     INSERT INTO storage.buckets VALUES ('avatars', 'avatars'), ('b2', 'My Documents');
     INSERT INTO storage.objects (bucket_id, name, updated_at, metadata, owner_id) VALUES
       ('avatars', 'ann.png', '2026-05-06 07:08:09.123456Z', '{"size": 5000000000, "eTag": "\\"abc\\""}', 'u1'),
       ('avatars', 'folder/.emptyFolderPlaceholder', NULL, NULL, NULL),
       ('b2', 'cv.pdf', '2026-01-01Z', '{"size": "7"}', NULL)`,
  );
  await sql(
    rails,
    `CREATE TABLE active_storage_blobs (id bigserial PRIMARY KEY, key varchar NOT NULL UNIQUE, filename varchar,
       service_name varchar NOT NULL, byte_size bigint NOT NULL, checksum varchar, created_at timestamp(6) NOT NULL);
     INSERT INTO active_storage_blobs VALUES (1, 'k1', 'a.txt', 'amazon', 0, '1B2M2Y8AsgTpgAmY7PhCfg==', '2025-03-04 05:06:07.8'),
       (2, 'k2', 'b.txt', 'local', 3, NULL, '2025-03-05')`,
  );
});

test('Supabase is recognised, and --all-buckets makes a report of each bucket', async () => {
  const { exitCode, stdout, stderr } = await runInventory(
    { source: supabase, 'all-buckets': true, fields: 'all' },
    { env },
  );
  expect(exitCode, stderr).toBe(0);
  const reports = await Promise.all(JSON.parse(stdout).map(({ manifest }) => readReport(manifest)));
  expect(reports[0].manifest.fileSchema).toBe(
    'Bucket, Key, Size, LastModifiedDate, ETag, StorageClass, ObjectOwner',
  );
  expect(reports.flatMap(({ lines }) => lines).sort()).toEqual([
    '"My Documents","cv.pdf","7","2026-01-01T00:00:00.000Z","","STANDARD",""',
    '"avatars","ann.png","5000000000","2026-05-06T07:08:09.123Z","abc","STANDARD","u1"',
    '"avatars","folder/.emptyFolderPlaceholder","0","","","STANDARD",""',
  ]);
});

test("a newer Supabase's delete markers and archived versions are not objects", async () => {
  const url = await createDatabase();
  await sql(
    url,
    `${SUPABASE_TABLES}; ALTER TABLE storage.objects ADD is_delete_marker boolean, ADD archived_at timestamptz;
     INSERT INTO storage.buckets VALUES ('media', 'media');
     INSERT INTO storage.objects (bucket_id, name, is_delete_marker, archived_at)
     VALUES ('media', 'a', false, NULL), ('media', 'a', false, now()), ('media', 'b', true, NULL)`,
  );
  expect((await readSource({ url })).keys).toEqual(['a']);
});

test.concurrent.each([
  [{ fields: 'Size,EncryptionStatus' }, 'cannot give EncryptionStatus. It has Bucket, Key, Size,'],
  [{ versions: 'all' }, 'cannot give VersionId, IsLatest, IsDeleteMarker. Ask for current versions'],
])('what a source lacks is refused by name: %j', async (flags, message) => {
  const result = await runInventory({ source: supabase, bucket: 'avatars', ...flags });
  expect(result).toMatchObject({ exitCode: 1, stderr: expect.stringContaining(message) });
});

test('the Active Storage example works as a named source', async () => {
  const { lines } = await reportOf(runInventory({ source: 'rails', bucket: 'amazon' }, railsProject()));
  expect(lines).toEqual(['"amazon","k1","0","2025-03-04T05:06:07.800Z","d41d8cd98f00b204e9800998ecf8427e"']);
  await expect(
    readSource({ ...example('active-storage').rails, url: rails }, { bucket: 'amazom' }),
  ).rejects.toThrow('bucket "amazom"');
});

test('the NooBaa example gives current and all versions', async () => {
  const url = await createDatabase();
  const [bucket, time] = ['65f0c0ffee0000000000000a', '2026-02-03T04:05:06.789Z'];
  const object = (key, more) => ({ bucket, key, size: 3, etag: 'e', create_time: time, ...more });
  const objects = [
    object('plain', { version_seq: 1, deleted: null }),
    object('versioned', { version_seq: 2, version_enabled: true, version_past: true }),
    object('versioned', { version_seq: 3, version_enabled: true, delete_marker: true }),
    object('deleted', { deleted: time }),
    object('uploading', { upload_started: bucket }),
    object('elsewhere', { bucket: 'other' }),
  ];
  await sql(
    url,
    `CREATE TABLE buckets (_id char(24) PRIMARY KEY, data jsonb); CREATE TABLE objectmds (_id char(24) PRIMARY KEY, data jsonb);
     INSERT INTO buckets VALUES ('${bucket}', '{"name": "media"}'), ('old', '{"name": "media", "deleted": "${time}"}');
     INSERT INTO objectmds SELECT n, data FROM jsonb_array_elements('${JSON.stringify(objects)}') WITH ORDINALITY AS t (data, n)`,
  );
  const settings = { ...example('noobaa').noobaa, url };
  expect((await readSource(settings)).keys).toEqual(['plain']);
  expect((await readSource(settings, { versions: 'all' })).lines).toEqual([
    `"media","plain","","true","false","3","${time}","e"`,
    `"media","versioned","nbver-2","false","false","3","${time}","e"`,
    `"media","versioned","nbver-3","true","true","","${time}",""`,
  ]);
});

test('doctor checks the services, shows mapped rows, and points out a missing index or privilege', async () => {
  const project = railsProject();
  const services = {
    STOCKTAKE_DATABASE_URL: rails,
    STOCKTAKE_MEMCACHED: memcachedAddress(),
    STOCKTAKE_STAGING: tempDir(),
  };
  const well = await stocktake(['doctor'], { ...project, env: { ...project.env, ...services } });
  expect(well.exitCode, well.stdout).toBe(0);
  expect(well.stdout.match(/^ok /gm), well.stdout).toHaveLength(5);
  expect(well.stdout).toContain('"amazon","k1","0"');

  await sql(rails, 'ALTER TABLE active_storage_blobs DROP CONSTRAINT active_storage_blobs_key_key');
  const role = new URL(supabase).pathname.slice(1);
  await sql(supabase, `CREATE ROLE ${role} LOGIN PASSWORD 'hunter2'`);
  const STOCKTAKE_SOURCE = Object.assign(new URL(supabase), { username: role, password: 'hunter2' }).href;
  const ill = await stocktake(['doctor', '--json'], {
    ...project,
    env: { ...project.env, STOCKTAKE_SOURCE },
  });
  expect(ill.exitCode).toBe(1);
  expect(ill.stdout + ill.stderr).not.toContain('hunter2');
  expect(JSON.parse(ill.stdout).slice(-2)).toMatchObject([
    { status: 'advice', advice: [expect.stringContaining('no index for ranges of key')] },
    { status: 'failed', message: expect.stringMatching(/permission denied.*Grant/) },
  ]);
});

test('doctor fails if a shard of the bucket is down, or a job could keep no temporary file', async () => {
  const store = await createShardedStore(2);
  await addFilledBucket(store, 'media', 100, 2);
  await sql(
    store.url,
    `UPDATE s3meta.shards SET url = 'postgres://127.0.0.1:${await reservePort()}/down' WHERE id = 1`,
  );
  const env = { TMPDIR: join(tempDir(), 'absent') };
  const { exitCode, stdout } = await stocktake(['doctor', '--source', store.url], { env });
  expect(exitCode).toBe(1);
  expect(stdout).toMatch(/^failed +Staging: .*TMPDIR.*\nfailed +Source: Shard 1 /m);
});

// What may and may not be listed, by the real steps on real PostgreSQL and MinIO.
import { readFile } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { PutObjectCommand } from '@aws-sdk/client-s3';
import { describe, expect, test } from 'vitest';
import { startPostgres } from '../../src/local/index.js';
import { FILES, plantFaults } from '../support/app.js';
import { eventually, tempDir } from '../support/index.js';
import { filesUnder } from '../support/read-report.js';
import { runInProcess } from '../support/run-in-process.js';
import { sql } from '../support/sharded-store.js';
import { createApp, linesOf, reconcileSteps, s3 } from './support.js';

describe.concurrent('a reconciliation', () => {
  test('lists the faults, with what each side knows, and not what was written between its steps', async () => {
    const app = await createApp('up/');
    const faults = await plantFaults(app);
    await app.add('row deleted first', 'object deleted first');
    await Promise.all([app.put('object written first'), app.put('orphan overwritten'), app.insert('lost')]);
    await app.remove('object deleted first');
    const result = await reconcileSteps(
      app,
      {},
      {
        list: () => Promise.all([app.insert('row written first'), app.delete('row deleted first')]),
        async read() {
          // A HEAD's time has whole seconds.
          await sleep(1000);
          await Promise.all([
            app.insert('object written first'),
            app.put('row written first'),
            app.remove('row deleted first'),
            app.delete('object deleted first'),
            app.put('orphan overwritten'),
          ]);
        },
      },
    );
    const inFolder = Object.entries(faults).map(([kind, keys]) => [kind, keys.map((key) => `up/${key}`)]);
    expect(result.keys).toEqual(Object.fromEntries(inFolder));
    expect(result).toMatchObject({
      matched: 10,
      tooNew: 3,
      ignored: 0,
      orphans: { objects: 2, bytes: 8 },
      missing: { objects: 1, bytes: 4 },
    });
    const row = { id: expect.stringMatching(/^\d+$/), size: 4, lastModified: '2020-01-01T00:00:00.000Z' };
    const [[orphan], [lost], [, resized]] = await Promise.all(
      [result.orphans, result.missing, result.mismatched].map(({ list }) => linesOf(list)),
    );
    expect(orphan).toMatchObject({
      id: null,
      object: { size: 4, eTag: '8d777f385d3dfec8815d20f7496026dc' },
      rows: [],
    });
    expect(lost).toMatchObject({ id: lost.rows[0].id, object: null, rows: [{ ...row, key: 'lost' }, row] });
    expect(resized).toMatchObject({ object: { size: 2 }, rows: [row] });
    expect(await readFile(result.keyLists.rclone, 'utf8')).toBe('up/orphan 1\nup/orphan 2\n');
    expect(await readFile(result.keyLists.batch, 'utf8')).toBe(
      `${app.bucket},up/orphan%201\n${app.bucket},up/orphan%202\n`,
    );
  });

  test('does not list a file whose deletion is half done during the second look', async () => {
    const app = await createApp();
    await app.add('sound');
    await Promise.all([app.put('a'), app.insert('b')]);
    // Each side lacks its half when it is asked, and the other half goes just after.
    const afterAsking = (side, key, finish) => {
      const { ask } = side;
      side.ask = (keys, signal) => ask(keys, signal).finally(() => keys.includes(key) && finish(key));
    };
    const result = await reconcileSteps(
      app,
      {},
      {
        read({ objects, rows }) {
          afterAsking(rows, 'a', app.remove);
          afterAsking(objects, 'b', app.delete);
        },
      },
    );
    expect(result).toMatchObject({ matched: 1, tooNew: 2 });
    expect(result.keys).toEqual({});
  });

  test('leaves alone what is newer than the grace period, and sets apart rows of unknown age', async () => {
    const app = await createApp();
    await app.add('sound');
    const now = new Date().toISOString();
    await Promise.all([
      ...[app.put('new orphan'), app.put('resized', 'x'), app.insert('resized')],
      ...[app.insert('new row', 'data', now), app.insert('undated', 'data', null)],
      ...[app.insert('old and new rows', 'data', now), app.insert('old and new rows')],
    ]);
    const result = await reconcileSteps(app, { grace: undefined });
    expect(result.keys).toEqual({ missing: ['old and new rows'], undated: ['undated'] });
    expect(result).toMatchObject({ matched: 1, tooNew: 4 });
  });

  test("judges a row's age by the database's clock", async () => {
    const app = await createApp();
    await app.add('sound');
    // A stand-in for a server whose clock is two days behind ours.
    await sql(
      app.url,
      `CREATE FUNCTION public.now() RETURNS timestamptz LANGUAGE sql AS $$ SELECT pg_catalog.now() - interval '2 days' $$;
      ALTER DATABASE ${new URL(app.url).pathname.slice(1)} SET search_path = public, pg_catalog`,
    );
    await sql(
      app.url,
      "INSERT INTO files (path, changed) VALUES ('new', now()), ('old', now() - interval '25 hours')",
    );
    expect((await reconcileSteps(app, { grace: '24h' })).keys).toEqual({ missing: ['old'] });
  });

  test('takes awkward keys as they are, in a column that ignores case', async () => {
    const app = await createApp('dossier é/');
    await sql(app.url, 'CREATE EXTENSION citext; ALTER TABLE files ALTER path TYPE citext');
    const keys = [
      "it's",
      'a "b", {c}',
      'a+b c%20d',
      'back\\slash',
      'NULL',
      ' padded ',
      'é',
      '😀?#&',
      'two\nlines',
      '=1+1',
    ];
    await Promise.all(
      keys.flatMap((key) => [app.put(`late ${key}`), app.put(`orphan ${key}`), app.insert(`lost ${key}`)]),
    );
    await app.add(...keys);
    const misspelled = ['/é', 'a//b', '../up', 'x'.repeat(1100), 'e\u0301', 'ORPHAN NULL'];
    await Promise.all([...misspelled, '', null].map((key) => app.insert(key)));
    const result = await reconcileSteps(
      app,
      {},
      { read: () => Promise.all(keys.map((key) => app.insert(`late ${key}`))) },
    );
    const whole = (names) => new Set(names.map((name) => `dossier é/${name}`));
    expect(new Set(result.keys.orphans)).toEqual(whole(keys.map((key) => `orphan ${key}`)));
    expect(new Set(result.keys.missing)).toEqual(whole([...keys.map((key) => `lost ${key}`), ...misspelled]));
    expect(result).toMatchObject({ matched: 20, keyLists: { skipped: 1 } });
  });

  test('does not compare the ETag of an object under a KMS key', async () => {
    const app = await createApp();
    const encryption = { ServerSideEncryption: 'aws:kms', SSEKMSKeyId: 'test-key' };
    await s3.send(new PutObjectCommand({ Bucket: app.bucket, Key: 'sealed', Body: 'data', ...encryption }));
    await app.insert('sealed');
    expect(await reconcileSteps(app)).toMatchObject({ matched: 1, mismatched: { objects: 0 } });
  });

  test('asks a database of another encoding about keys that it could not hold', async () => {
    const other = await createApp();
    const name = `latin_${other.bucket}`;
    await sql(other.url, `CREATE DATABASE ${name} ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0`);
    const app = await createApp('', Object.assign(new URL(other.url), { pathname: name }).href);
    await Promise.all([app.add('é'), app.put('😀'), app.put('ü')]);
    expect((await reconcileSteps(app, {}, { read: () => app.insert('ü') })).keys).toEqual({
      orphans: ['😀'],
    });
  });

  test('passes over folder markers, our own files, uploads in parts and what --ignore names', async () => {
    const app = await createApp();
    await app.add('a', 'b', 'in parts');
    await sql(app.url, "UPDATE files SET md5 = 'abc-2' WHERE path = 'in parts'");
    const to = `s3://${app.bucket}/reports`;
    await runInProcess(app.source, { destination: { url: to } });
    const staged = 'tmp2/stocktake-run-0123456789ab-0123456789ab/job/run/file';
    const earlier = 'lists/app/default/reconciled/2026-01-01T00-00-00Z-0123abcd/orphans.txt';
    const others = ['tmp/a/b', 'x/y.log', 'tmp2/a', 'x/tmp/a', 'reports/mine', staged, earlier];
    await Promise.all([app.put('empty/', ''), app.insert('tmp/lost'), ...others.map((key) => app.put(key))]);
    const result = await reconcileSteps(app, { ignore: ['tmp/*', '*.{log,bak}'] });
    expect(result.keys).toEqual({ orphans: ['reports/mine', 'tmp2/a', 'x/tmp/a'] });
    const ofReport = (await filesUnder(`s3://${app.bucket}`)).filter((key) =>
      key.startsWith('reports/media/'),
    );
    expect(result).toMatchObject({ matched: 3, ignored: 6 + ofReport.length });
  });

  test('writes no list for a wrong folder, an empty table or an empty bucket, unless forced', async () => {
    const app = await createApp('site/media/');
    const to = tempDir();
    const refusal = (store) =>
      reconcileSteps({ ...app, with: `s3://${app.bucket}/${store}` }, { to }).catch(({ message }) => message);
    await app.insert('a');
    expect(await refusal('site/media')).toMatch(
      /has no object, and the source names 1\. So no list.*"a".*Check --with/s,
    );
    await Promise.all([app.put('a'), app.add('b/c')]);
    const advice = `you meant --with s3://${app.bucket}/site/media\n`;
    expect(await refusal('')).toMatch(/hardly match.*"site\/media\/a".*The source names:\n {2}"a"/s);
    for (const store of ['', 'media', 'site/media/b']) expect(await refusal(store)).toContain(advice);
    await sql(app.url, 'TRUNCATE files');
    expect(await refusal('site/media')).toMatch(/The source names no object.*add --force/s);
    expect(await filesUnder(to)).toEqual([]);
    expect((await reconcileSteps(app, { force: true })).keys).toEqual({
      orphans: ['site/media/a', 'site/media/b/c'],
    });
  });

  test('fails where row-level security would hide rows, also if it begins before the second look', async () => {
    const app = await createApp();
    await Promise.all([app.add('a'), app.put('late')]);
    await sql(app.url, `CREATE ROLE ${app.bucket} LOGIN PASSWORD 'secret' IN ROLE pg_read_all_data`);
    const url = Object.assign(new URL(app.url), { username: app.bucket, password: 'secret' }).href;
    const run = (after) => reconcileSteps({ ...app, source: { url, objects: FILES } }, {}, after);
    const read = () =>
      app.insert('late').then(() => sql(app.url, 'ALTER TABLE files ENABLE ROW LEVEL SECURITY'));
    await expect(run({ read })).rejects.toThrow('BYPASSRLS');
    await expect(run({})).rejects.toThrow('BYPASSRLS');
  });

  test("takes no standby's word that a row is absent", async ({ onTestFinished }) => {
    const primary = await startPostgres({ dir: tempDir(), settings: { fsync: false } });
    onTestFinished(() => primary.stop());
    const app = await createApp('', primary.url);
    await Promise.all([app.add('a'), app.put('late'), app.put('orphan')]);
    const standby = await startPostgres({
      dir: tempDir(),
      standbyOf: primary.url,
      settings: { fsync: false },
    });
    onTestFinished(() => standby.stop());
    await expect(reconcileSteps({ ...app, source: { ...app.source, url: standby.url } })).rejects.toThrow(
      /is a standby.*Give the primary/,
    );

    async function read() {
      await sql(standby.url, 'SELECT pg_wal_replay_pause()');
      await eventually(async () =>
        expect(await sql(standby.url, 'SELECT pg_get_wal_replay_pause_state() s')).toEqual([{ s: 'paused' }]),
      );
      await app.insert('late');
    }
    // Reading is refused until the standby has caught up, which a job's retries would wait for.
    const source = { ...app.source, replicas: { 0: standby.url } };
    const result = await eventually(() =>
      reconcileSteps({ ...app, source }, {}, { read }).catch((error) =>
        /not yet replayed/.test(error.message) ? Promise.reject(error) : error,
      ),
    );
    expect(result.keys).toEqual({ orphans: ['orphan'] });
  });
});

import {
  cpSync,
  existsSync,
  mkdirSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { basename, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { listReports } from '../../src/reports/catalog.js';
import { queryReport } from '../../src/reports/inspect/query.js';
import { verifyReport } from '../../src/reports/inspect/verify.js';
import { openReport } from '../../src/reports/report.js';
import { openStorage } from '../../src/storage/open.js';
import { md5, REPORT_SHAPES, type ReportOptions, writeReport } from '../support/foreign-report.js';
import { tempDir } from '../support/index.js';

const AWKWARD_KEYS = [
  'a b',
  'a+b',
  '100%',
  '%41',
  'a,b',
  '"quoted"',
  ' pad ',
  'line\nbreak',
  'é/😀',
  '#1',
  'NULL',
  '\\N',
];
const AWS_ROWS = new URL('../../../shared/data/aws-versioned-rows.csv', import.meta.url);

async function query(url: string, sql: string) {
  const all: unknown[][] = [];
  await queryReport(await openReport({ url }), sql, async (_columns, rows) => void all.push(...rows));
  return all;
}

/** A report of one file with just this text. */
function reportOf(fileSchema: string, text: Buffer | string, members = {}) {
  const bytes = gzipSync(text, { level: 1 });
  const report = writeReport([[]], {
    edit(manifest) {
      Object.assign(manifest, { fileSchema, ...members });
      Object.assign(manifest.files[0], { size: bytes.length, MD5checksum: md5(bytes) });
    },
  });
  writeFileSync(report.paths[0], bytes);
  return report;
}

describe.each(REPORT_SHAPES)('a report in the shape %s', (shape) => {
  test('gives plain keys and typed values', async () => {
    const rows = AWKWARD_KEYS.map((key) => ({ key, size: 2 ** 40, version: 'v1' }));
    const { dir } = writeReport([rows, [], [{ key: 'gone', marker: true, latest: false }]], {
      shape,
      versions: true,
    });
    const time = '2026-01-01T00:00:00.123Z';
    const found = await query(dir, 'FROM inventory');
    expect(found).toHaveLength(rows.length + 1);
    expect(found).toContainEqual(['photos', 'gone', null, false, true, null, time, null, 'STANDARD']);
    for (const key of AWKWARD_KEYS) {
      expect(found).toContainEqual(['photos', key, 'v1', true, false, 2 ** 40, time, md5(key), 'STANDARD']);
    }
    expect(await verifyReport({ url: dir })).toMatchObject({ ok: true, files: 3, objects: rows.length + 1 });
  });

  test('may have no files', async () => {
    const { dir } = writeReport([], { shape });
    expect(await query(dir, 'SELECT count(*), sum(size) FROM inventory')).toEqual([[0, null]]);
    expect(await verifyReport({ url: dir })).toMatchObject({ ok: true, objects: 0 });
  });
});

test('rows that AWS delivered are read', async ({ skip }) => {
  skip(!existsSync(AWS_ROWS), '../shared/data is absent');
  const schema =
    'Bucket, Key, VersionId, IsLatest, IsDeleteMarker, Size, LastModifiedDate, ETag, IsMultipartUploaded';
  const { dir } = reportOf(schema, readFileSync(AWS_ROWS));
  expect(
    await query(dir, "SELECT count(*), sum(size), count_if(key LIKE '%/dt=2024%') FROM inventory"),
  ).toEqual([[4, 1549852, 1]]);
});

test("AWS's newer columns have their types, and one that we do not know is kept as text", async () => {
  const { dir } = reportOf(
    'Bucket, Key, LifecycleExpirationDate, IntelligentTieringReferenceDate, ObjectLockEventHoldStatus, ObjectLockEventHoldDuration, NextYears',
    '"b","k","2030-01-01T00:00:00.000Z","","ON","30","07"\n',
  );
  const columns =
    'year(lifecycle_expiration_date), intelligent_tiering_reference_date, object_lock_event_hold_status, object_lock_event_hold_duration, next_years';
  expect(await query(dir, `SELECT ${columns} FROM inventory`)).toEqual([[2030, null, 'ON', '30', '07']]);
});

test("Alibaba's times are read", async () => {
  const { dir } = reportOf('Bucket, Key, LastModifiedDate', '"b","k","2023-05-06T07-08-09Z"\n', {
    creationTimestamp: '1683417600',
  });
  expect((await openReport({ url: dir })).time).toEqual(new Date('2023-05-07T00:00Z'));
  expect(await query(dir, 'SELECT last_modified_date FROM inventory')).toEqual([
    ['2023-05-06T07:08:09.000Z'],
  ]);
});

describe('finding a report', () => {
  test("a configuration's folder stands for its newest finished report", async () => {
    const { dir, folder } = writeReport([[{ key: 'old' }]], { prefix: '' });
    writeReport([[{ key: 'newest' }]], { dir, time: '2026-03-02T01:00Z', shape: 'yandex' });
    const running = writeReport([[{ key: 'running' }]], { dir, time: '2026-03-03T01:00Z' });
    rmSync(join(running.folder, 'manifest.checksum'));

    expect(await query(dir, 'SELECT key FROM inventory')).toEqual([['newest']]);
    expect(await query(folder, 'SELECT key FROM inventory')).toEqual([['old']]);
    await expect(openReport({ url: running.manifest })).rejects.toThrow('not finished');
    await expect(openReport({ url: tempDir() })).rejects.toThrow('no finished report');
    expect(await listReports(await openStorage({ url: dir }))).toMatchObject([
      { time: new Date('2026-03-02T01:00Z'), details: undefined },
      { time: new Date('2026-03-01T01:00Z'), details: { objects: 1 } },
    ]);
  });

  test('a report dated in the future is not the newest, and has no age', async () => {
    const { dir } = writeReport([[{ key: 'real' }]]);
    const ahead = writeReport([[{ key: 'ahead' }]], { dir, time: '2999-01-01T00:00Z' });
    expect(await query(dir, 'SELECT key FROM inventory')).toEqual([['real']]);
    expect((await openReport({ url: dir })).passedOver).toEqual([ahead.folder]);
    expect((await verifyReport({ url: ahead.folder }, { maxAgeMs: 1e9 })).problems[0].problem).toContain(
      'future',
    );
  });

  test('its time is when its job began, wherever its folder was pushed', async () => {
    const readFrom = new Date(Date.now() - 7_200_000);
    const { dir } = writeReport([[{ key: 'older' }]]);
    writeReport([[]], {
      dir,
      time: `${new Date(Date.now() + 7_200_000).toISOString().slice(0, 16)}Z`,
      details: { readFrom },
    });
    expect(await verifyReport({ url: dir }, { maxAgeMs: 3_600_000 })).toMatchObject({
      time: readFrom,
      problems: [{ problem: expect.stringContaining('stale') }],
    });
  });

  test("a bucket's folder stands for its only configuration", async () => {
    const url = tempDir();
    await expect(openReport({ url })).rejects.toThrow('stocktake inventory run');
    const { manifest } = writeReport([[]], { dir: join(url, 'daily') });
    mkdirSync(join(url, 'notes'));
    expect((await openReport({ url })).url).toBe(manifest);
    writeReport([[]], { dir: join(url, 'weekly') });
    await expect(openReport({ url })).rejects.toThrow(`${url}/daily\n  ${url}/weekly`);
  });

  test('it can be moved anywhere, or downloaded into one folder', async () => {
    const { dir, folder, paths } = writeReport([[{ key: 'k' }]]);
    const flat = tempDir();
    cpSync(folder, flat, { recursive: true });
    cpSync(paths[0], join(flat, basename(paths[0])));
    const moved = join(tempDir(), "it's [1]*", 'key=other');
    mkdirSync(moved, { recursive: true });
    renameSync(dir, moved);
    for (const url of [moved, join(flat, 'manifest.json')]) {
      expect(await query(url, 'SELECT key FROM inventory')).toEqual([['k']]);
    }
  });
});

describe('damage', () => {
  test('every bad file is named, and nothing is answered', async () => {
    const { dir, paths } = writeReport(
      ['a', 'b', 'c', 'd'].map((key) => [{ key }]),
      { shape: 'yandex' },
    );
    rmSync(paths[0]);
    truncateSync(paths[1], 10);
    writeFileSync(paths[2], readFileSync(paths[2], 'utf8').replace(',100,', ',900,'));
    expect((await verifyReport({ url: dir })).problems).toEqual([
      { file: paths[0], problem: 'missing' },
      { file: paths[1], problem: expect.stringContaining('10 bytes') },
      { file: paths[2], problem: expect.stringContaining('MD5') },
    ]);
    await expect(query(dir, 'SELECT 1')).rejects.toThrow(paths[2]);
  });

  test('a damaged newest report is not passed over for an older one', async () => {
    const { dir } = writeReport([[{ key: 'a' }]]);
    const { manifest } = writeReport([[{ key: 'a' }]], { dir, time: '2026-03-02T01:00Z' });
    writeFileSync(manifest, readFileSync(manifest, 'utf8').replace('photos', 'PHOTOS'));
    expect((await verifyReport({ url: dir })).problems).toEqual([
      { file: manifest, problem: 'does not match manifest.checksum' },
    ]);
  });

  test('an object listed twice is found, and two versions of one are fine', async () => {
    const files = [
      [{ key: 'a b' }, { key: 'v', version: '1' }],
      [{ key: 'v', version: '2' }],
      [{ key: 'a b' }],
    ];
    const { dir, paths } = writeReport(files, { versions: true });
    const { problems } = await verifyReport({ url: dir });
    expect(problems.map(({ file }) => file).sort()).toEqual([paths[0], paths[2]].sort());
    expect(problems[0].problem).toContain('"a b"');
  });

  test('a file with the right checksum and wrong contents is named', async () => {
    for (const text of ['"b","k","many"\n', '"b","k"\n', '"b","k","1","extra"\n']) {
      const { dir, paths } = reportOf('Bucket, Key, Size', text);
      expect((await verifyReport({ url: dir })).problems, text).toEqual([
        { file: paths[0], problem: expect.stringContaining('cannot be read') },
      ]);
    }
  });

  test('a bad value is blamed on its own column', async () => {
    const { dir } = reportOf(
      'Bucket, Key, Size, LastModifiedDate, IsMultipartUploaded',
      '"b","k","7x","yesterday","maybe"\n',
    );
    for (const [column, blamed] of [
      ['size', /Size .*7x/],
      ['last_modified_date', /LastModifiedDate .*yesterday/],
      ['is_multipart_uploaded', /IsMultipartUploaded .*maybe/],
    ]) {
      await expect(query(dir, `SELECT ${column} FROM inventory`)).rejects.toThrow(blamed);
    }
  });

  test('a last line too long for DuckDB to notice is not passed over', async () => {
    const { dir, paths } = reportOf('Bucket, Key', `"b","k"\n${'x'.repeat(40e6)}\n`);
    expect((await verifyReport({ url: dir })).problems).toEqual([
      { file: paths[0], problem: expect.stringContaining('a line of more than') },
    ]);
    await expect(query(dir, 'SELECT count(*) FROM inventory')).rejects.toThrow(paths[0]);
  });

  test('fewer rows than the job wrote are noticed', async () => {
    const { dir } = writeReport([[{ key: 'a' }], [{ key: 'b' }]], {
      prefix: '',
      edit: ({ files }) => files.pop(),
    });
    expect((await verifyReport({ url: dir })).problems[0].problem).toContain('the job wrote 2');
  });
});

describe('a manifest is not trusted', () => {
  const withKey =
    (key: string): ReportOptions['edit'] =>
    (manifest) =>
      Object.assign(manifest.files[0], { key });
  const withMember =
    (member: object): ReportOptions['edit'] =>
    (manifest) =>
      Object.assign(manifest, member);

  test.each([
    ['a key that climbs', withKey('data/../../secret.csv'), 'leads outside'],
    ['a key that climbs to other data', withKey('../other/data/x.csv'), 'leads outside'],
    ['an absolute key', withKey('/tmp/data/x.csv'), 'leads outside'],
    ['a key with backslashes', withKey('data/..\\x.csv'), 'leads outside'],
    ['a pattern for a key', withKey('data/*.csv.gz'), 'leads outside'],
    ['a key in another folder', withKey('2026-03-01T01-00Z/manifest.json'), 'leads outside'],
    ['a file listed twice', ({ files }) => files.push(files[0]), 'twice'],
    ['SQL for a column', withMember({ fileSchema: "Bucket, Key, x'}); --" }), 'fileSchema'],
    ['no key column', withMember({ fileSchema: 'Bucket, Size' }), 'must name Key'],
    ['ORC', withMember({ fileFormat: 'ORC' }), 'Only CSV and Parquet'],
    ['a time in words', withMember({ creationTimestamp: 'today' }), 'creationTimestamp'],
  ] as [string, ReportOptions['edit'], string][])('%s is refused', async (_name, edit, message) => {
    const { dir } = writeReport([[{ key: 'a' }]], { edit });
    await expect(openReport({ url: dir })).rejects.toThrow(message);
  });

  test('a link cannot lead outside either', async () => {
    const { dir, paths } = writeReport([[{ key: 'a' }]]);
    const outside = join(tempDir(), 'file');
    renameSync(paths[0], outside);
    symlinkSync(outside, paths[0]);
    await expect(query(dir, 'FROM inventory')).rejects.toThrow('leads outside');
  });
});

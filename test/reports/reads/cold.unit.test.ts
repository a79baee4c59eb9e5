import { cpSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { get } from 'node:http';
import { dirname, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect, onTestFinished, test } from 'vitest';
import { ColdRefusal, openReport, pruneReports } from '../../../src/client/reports.js';
import { choosePort, isListening } from '../../../src/local/ports.js';
import { startProcess } from '../../../src/local/process.js';
import { Coverage, findHoles } from '../../../src/reports/reads/log-coverage.js';
import { stocktake, tempDir } from '../../support/command.js';
import { eventually } from '../../support/eventually.js';
import { writeReport } from '../../support/foreign-report.js';
import { ensureTool } from '../../support/tools.js';

const HOUR = 3_600_000;
const DAY = 24 * HOUR;
/** When the reports are taken. Their objects are two months old unless a test says otherwise. */
const TAKEN = Date.parse('2026-03-01T01:00Z');

const stamp = (time: number) =>
  new Date(time).toUTCString().replace(/^.{5}(\d+) (\w+) (\d+) (\S+) GMT/, '[$1/$2/$3:$4 +0000]');
const line = (daysAgo: number, path: string, method = 'GET') =>
  `192.0.2.1 - - ${stamp(TAKEN - daysAgo * DAY)} "${method} ${path} HTTP/1.1" 200 5\n`;
const s3Line = (daysAgo: number, key: string, bucket: string) =>
  `0f1e ${bucket} ${stamp(TAKEN - daysAgo * DAY)} 192.0.2.1 - 3E57 REST.GET.OBJECT ${key} "GET /${key} HTTP/1.1" 200 - 5\n`;
/** A request every quarter of an hour, from `from` days ago to `to`. */
const traffic = (from: number, to: number, write = (daysAgo: number) => line(daysAgo, '/hot')) =>
  Array.from({ length: (from - to) * 96 }, (_, n) => write(from - n / 96)).join('');

function logFile(content: string | Buffer, name = 'access.log'): string {
  const path = join(tempDir(), name);
  writeFileSync(path, content);
  return path;
}

async function reportOf(rows, options = {}) {
  const { dir } = writeReport([rows.map((row) => (typeof row === 'string' ? { key: row } : row))], options);
  return { dir, report: await openReport(dir) };
}

async function coldKeys(report, options = {}): Promise<string[]> {
  const path = join(tempDir(), 'cold.txt');
  await report.cold({ days: 10, list: { path }, ...options });
  return readFileSync(path, 'utf8').split('\n').slice(0, -1);
}

async function startNginx(keys: string[]) {
  const dir = tempDir();
  for (const key of keys) {
    mkdirSync(dirname(join(dir, 'files', key)), { recursive: true });
    writeFileSync(join(dir, 'files', key), 'contents');
  }
  const port = await choosePort('nginx');
  const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map(
    (use) => `${use}_temp_path ${dir};`,
  );
  writeFileSync(
    join(dir, 'nginx.conf'),
    `daemon off; master_process off; pid ${dir}/pid; error_log stderr; events {}
     http { ${temporary.join(' ')} access_log ${dir}/access.log combined; server { listen 127.0.0.1:${port}; root ${dir}; } }`,
  );
  const nginx = await startProcess({
    name: 'nginx',
    command: [await ensureTool('nginx'), '-e', 'stderr', '-p', dir, '-c', join(dir, 'nginx.conf')],
    isReady: () => isListening(port),
  });
  onTestFinished(() => nginx.stop());
  return {
    request: (path: string, options = {}) =>
      new Promise((resolve, reject) => {
        const target = { host: '127.0.0.1', port, path, agent: false, ...options };
        get(target, (response) => resolve(response.resume().statusCode)).on('error', reject);
      }),
    log: () => readFileSync(join(dir, 'access.log'), 'utf8'),
  };
}

test("a real nginx's log leaves cold just what it did not serve, and a missing file is noticed", async () => {
  const awkward = [
    'a b.txt',
    'c+d.txt',
    '100%.txt',
    'x%20y',
    'café/日本語.png',
    'why?#.txt',
    'it\'s,"so"\\',
    'q;a=b&c',
  ];
  const served = ['raw "é"', 'range', 'unchanged', 'deep/er', 'site/index.html', 'query'];
  const unread = ['a+b.txt', 'c d.txt', 'x y', 'why', 'head', 'refused', 'bad-range', 'old/never'];
  const nginx = await startNginx([...awkward, ...served, ...unread]);
  const statuses = [];
  for (const [path, options] of [
    ...awkward.map((key) => [encodeURI(key).replace(/[?#]/g, encodeURIComponent)]),
    [Buffer.from('raw%20"é"').toString('latin1')],
    ['range', { headers: { range: 'bytes=1-2' } }],
    ['unchanged', { headers: { 'if-none-match': '*' } }],
    ['/deep/./x/../er'],
    ['site/'],
    ['query?v=/files/why'],
    ['head', { method: 'HEAD' }],
    ['refused', { method: 'POST' }],
    ['bad-range', { headers: { range: 'bytes=99-' } }],
    ['absent'],
  ])
    statuses.push(await nginx.request(`/files/${path}`, options));
  statuses.push(await nginx.request('no-path'));
  expect(statuses.slice(awkward.length)).toEqual([200, 206, 304, 200, 200, 200, 200, 405, 416, 404, 400]);
  expect(new Set(statuses.slice(0, awkward.length))).toEqual(new Set([200]));

  await eventually(() => expect(nginx.log().split('\n')).toHaveLength(statuses.length + 1));

  // Only its times are changed. The logs are rotated at 01:00, so no date is absent when a file is.
  const real = nginx.log().replace(/\[\d.*?\]/g, stamp(TAKEN - 2.5 * DAY));
  const logs = [0, 1, 2, 3, 4].map((age) => {
    const content = traffic(age + 1, age, (daysAgo) => line(daysAgo, '/health')) + (age === 2 ? real : '');
    return age < 2 ? logFile(content) : logFile(gzipSync(content), `access.log.${age}.gz`);
  });
  const { dir } = await reportOf([...awkward, ...served, ...unread]);
  const output = join(tempDir(), 'cold.txt');
  const reads = (files: string[]) => stocktake(['report', 'reads', dir, ...files, '--url-prefix', '/files/']);
  const cold = () => stocktake(['report', 'cold', dir, '--days', '4', '--output', output]);

  expect((await reads(logs.toSpliced(2, 1))).stdout).toContain(
    'except\n  2026-02-26T00:45Z to 2026-02-27T01:00Z',
  );
  expect(await cold()).toMatchObject({ exitCode: 1, stderr: expect.stringMatching(/hole.*--days 1\b/s) });
  expect(readdirSync(dirname(output))).toEqual([]);
  expect(await reads(logs)).toMatchObject({
    exitCode: 0,
    stderr: expect.stringContaining('1 line with no request'),
  });
  expect((await cold()).stdout).toMatch(/8 cold objects, 800 B.*old\/ +1 +100 B +100.0%.*Wrote 8 keys/s);
  expect(readFileSync(output, 'utf8')).toBe(`${unread.sort().join('\n')}\n`);
});

test('an object is cold if it is current, and neither read nor written in the days or since', async () => {
  const gib = { size: 2 ** 30 };
  const { report } = await reportOf(
    [
      ...['hot', 'a/read later', 'a/written later', 'a/plus for space'],
      { key: 'a/read before', ...gib },
      { key: 'a/written before', ...gib, storageClass: 'GLACIER' },
      { key: 'b/never' },
      { key: 'b/modified', time: '2026-02-25T00:00Z' },
      { key: 'b/modified', version: 'old', latest: false },
      { key: 'b/deleted', marker: true },
      { key: 'b/deleted', version: 'old', latest: false },
    ],
    { versions: true },
  );
  const lastReads =
    "SELECT key, last_read FROM inventory WHERE key IN ('a/read before', 'b/never') ORDER BY 1";
  await expect(report.cold({ days: 10 })).rejects.toMatchObject({ reason: 'no-reads' });
  await expect(report.query(lastReads)).rejects.toThrow('No reads are kept');

  const others = [
    line(11, '/a/read%20before'),
    line(12, '/a/read%20before'),
    line(11, '/a/written%20before', 'PUT'),
    line(-1, '/a/read%20later'),
    line(-1, '/a/written%20later', 'PUT'),
    line(3, '/a/plus+for+space'),
    line(3, '/%00%0A%0D%22,'),
  ];
  await report.recordReads([logFile(traffic(12, 0) + others.join(''))]);
  expect(await coldKeys(report)).toEqual(['a/read before', 'a/written before', 'b/never']);
  expect(await coldKeys(report, { prefix: 'b/' })).toEqual(['b/never']);
  expect(await report.cold({ days: 10, top: 1, price: 2, classPrices: { glacier: 0.5 } })).toMatchObject({
    since: new Date(TAKEN - 10 * DAY),
    objects: 3,
    bytes: 2 ** 31 + 100,
    byPrefix: [{ name: 'a/', objects: 2, monthlyCost: 2.5, of: { objects: 5, bytes: 2 ** 31 + 300 } }],
    otherPrefixes: { objects: 1, bytes: 100, of: { objects: 3 } },
  });
  expect(await report.query(lastReads)).toEqual([
    { key: 'a/read before', last_read: '2026-02-18T01:00:00.000Z' },
    { key: 'b/never', last_read: null },
  ]);
});

describe('cold refuses', () => {
  test.each([
    ['begin within the first day', traffic(9.5, 0), /hole.*--days 9\./s],
    ['end days before the report', traffic(20, 2), /hole/],
    ['are all older', traffic(20, 12), /hole/],
    [
      'have no read of an object',
      traffic(11, 0, (ago) => line(ago, '/files/hot')),
      /--url-prefix "\/files\/"/,
    ],
    [
      'are, for some days, of another bucket',
      traffic(11, 0, (ago) => s3Line(ago, 'hot', ago > 4 && ago < 5 ? 'other' : 'photos')),
      /hole.*--max-silence 24h/s,
    ],
  ])('logs that %s', async (_, log, message) => {
    const { report } = await reportOf(['hot', 'cold']);
    await report.recordReads([logFile(log)]);
    const error = await coldKeys(report).catch((error) => error);
    expect(error).toBeInstanceOf(ColdRefusal);
    expect(error.message).toMatch(message);
  });

  test('days whose logs were given with a mistaken prefix, until they are given again', async () => {
    const { report } = await reportOf(['hot', 'cold', 'warm']);
    const inFiles = (daysAgo: number) => line(daysAgo, '/files/hot');
    const early = logFile(traffic(11, 5, inFiles) + line(6, '/files/warm'));
    await report.recordReads([early]);
    await report.recordReads([logFile(traffic(5, 0.5, inFiles))], { urlPrefix: '/files/' });
    await expect(coldKeys(report)).rejects.toMatchObject({ reason: 'hole' });
    await report.recordReads([early], { urlPrefix: 'https://example.com/files' });
    expect(await coldKeys(report)).toEqual(['cold']);
  });

  test('nothing that the user has vouched for', async () => {
    const { report } = await reportOf(['cold']);
    await report.recordReads([logFile(traffic(11, 5) + traffic(3, 0))]);
    await expect(coldKeys(report, { force: true })).rejects.toMatchObject({ reason: 'hole' });
    await expect(coldKeys(report, { maxSilence: 3 * DAY })).rejects.toMatchObject({ reason: 'no-match' });
    expect(await coldKeys(report, { maxSilence: 3 * DAY, force: true })).toEqual(['cold']);
  });
});

test.each([
  ['an hourly file of a busy site', (hour: number) => hour, 100, 101],
  [
    'a daily file of an office, whose day spans midnight',
    (hour: number) => hour % 24 >= 17 || hour % 24 < 1,
    104,
    128,
  ],
  ['a day of a site with one request a day', (hour: number) => hour % 24 === 12, 96, 120],
])('usual silences are no hole, but the loss of %s is', (_, isActive, lostFrom, lostTo) => {
  const holes = (isKept: (hour: number) => boolean) => {
    const coverage = new Coverage();
    for (let hour = 0; hour < 240; hour += 1 / 8)
      if (isActive(hour) && isKept(hour)) coverage.add(hour * HOUR);
    return findHoles(coverage.spans, [0, 240 * HOUR]);
  };
  expect(holes(() => true)).toEqual([]);
  expect(holes((hour) => hour < lostFrom || hour >= lostTo)).toHaveLength(1);
});

test('a hole is noticed when only one day is asked about', () => {
  const coverage = new Coverage();
  for (let hour = 0; hour < 240; hour += 1 / 8) if (hour <= 218 || hour >= 226) coverage.add(hour * HOUR);
  expect(findHoles(coverage.spans, [204 * HOUR, 228 * HOUR])).toEqual([[218 * HOUR, 226 * HOUR]]);
});

test('concurrent, repeated, failed and killed runs and a prune lose no read, and add no folder', async () => {
  const { dir, report } = await reportOf(['hot', 'cold', '0', '1', '2']);
  writeReport([[{ key: 'hot' }]], { dir, time: '2026-02-01T01:00Z' });
  const kept = () => readdirSync(dir).filter((name) => name.startsWith('.stocktake-reads'));
  const logs = [0, 1, 2].map((n) => logFile(traffic(4 * n + 4, 4 * n) + line(4 * n + 1, `/${n}`)));
  await report.recordReads([logs[0]]);
  const [first] = kept();
  const copy = join(tempDir(), first);
  cpSync(join(dir, first), copy);
  await Promise.all(logs.map((log) => report.recordReads([dirname(log)])));
  await expect(report.recordReads([logFile(line(1, '/cold')), logFile('junk')])).rejects.toThrow(
    'No reads were kept',
  );
  // A kill can leave the file that was replaced, or half of a new one.
  cpSync(copy, join(dir, first));
  writeFileSync(join(dir, first.replace(/-\d{13}-.*/, '-1000-a.parquet.0a.tmp')), 'PAR1');
  expect((await pruneReports(dir, { keep: 1 })).removed).toHaveLength(1);
  expect(await coldKeys(report)).toEqual(['cold']);

  await report.recordReads([logFile('')]);
  expect(kept()).toHaveLength(1);
  expect(readdirSync(dir).sort().slice(-3)).toEqual(['2026-03-01T01-00Z', 'data', 'hive']);
  expect(await coldKeys(report)).toEqual(['cold']);
});

test('the reads can be kept away from the reports, for several buckets in one folder', async () => {
  const reads = tempDir();
  const log = logFile(traffic(11, 0, (ago) => s3Line(ago, 'a', 'one') + s3Line(ago, 'b', 'two')));
  for (const [bucket, cold] of Object.entries({ one: 'b', two: 'a' })) {
    const { dir, report } = await reportOf(['a', 'b'], { bucket });
    const before = readdirSync(dir);
    expect(await report.recordReads([log], { reads })).toMatchObject({ reads: 1056, otherBuckets: 1056 });
    expect(await coldKeys(report, { reads })).toEqual([cold]);
    expect(await report.query('SELECT key FROM inventory WHERE last_read IS NULL', { reads })).toEqual([
      { key: cold },
    ]);
    expect(readdirSync(dir)).toEqual(before);
    await expect(report.recordReads([log], { reads, bucket: 'three' })).rejects.toThrow('other buckets');
  }
});

import { gzipSync } from 'node:zlib';
import { parse } from 'csv-parse/sync';
import { stringify } from 'csv-stringify/sync';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { readEvents } from '../../src/counters/import/events.js';
import { unzipped } from '../../src/logs/log-file.js';
import { nothingPassedOver } from '../../src/logs/options.js';
import { readRequests } from '../../src/logs/requests.js';

const TIME = Date.parse('2026-12-01T10:00:00Z');
const STAMP = '[01/Dec/2026:11:00:00 +0100]';

async function* chunksOf(content: string | Buffer, size = 4096) {
  const bytes = Buffer.from(content);
  for (let at = 0; at < bytes.length; at += size) yield bytes.subarray(at, at + size);
}

async function read(content: string | Buffer, options = {}, reader = readEvents, size?: number) {
  const passedOver = nothingPassedOver();
  const rows = [];
  for await (const some of reader(unzipped(chunksOf(content, size)), options, passedOver)) rows.push(...some);
  return { rows, ...passedOver };
}

const web = (request: string, status = 200, start = '192.0.2.1 - -') =>
  `${start} ${STAMP} "${request}" ${status} 5 "-" "curl/8"\n`;
const s3 = (operation: string, key: string, request: string, status = '200', requester = '-') =>
  `0f1e photos ${STAMP} 192.0.2.1 ${requester} 3E57 ${operation} ${key} ${request} ${status} - 5 5 7 - "-" "an "odd" agent" - x= SigV4 - new-field\n`;

describe('access logs', () => {
  test.each([
    [`192.0.2.1 - - ${STAMP} "GET /a?b=/c HTTP/1.0" 200 -\r\n`, '192.0.2.1', '/a'],
    [web('GET /a', 200, '2001:db8::1 - -'), '2001:db8::1', '/a'],
    [web('GET /a HTTP/2.0', 200, 'example.com:443 ::1 - -'), '::1', '/a'],
    [web('GET /a HTTP/1.1', 200, 'example.com 192.0.2.1 - ann'), 'ann', '/a'],
    [web('GET /a HTTP/1.1', 200, '192.0.2.1 - Zo\\xC3\\xAB [the] Lee'), 'Zoë [the] Lee', '/a'],
    [web('GET /a HTTP/1.1', 200, '192.0.2.1 ident ann'), 'ann', '/a'],
    [web('GET /a HTTP/1.1', 200, '192.0.2.1, 10.0.0.1 - -'), '192.0.2.1', '/a'],
    [web('GET /a HTTP/1.1', 401, '192.0.2.1 - admin'), '192.0.2.1', '/a'],
    [web('GET /a HTTP/1.1', 200, '192.0.2.1 - ""'), '192.0.2.1', '/a'],
    [web('GET /a HTTP/1.1').replace('\n', ' "10.0.0.1" rt=0.1\n'), '192.0.2.1', '/a'],
    [web('POST http://example.com/a%20b+c%2520 HTTP/1.1'), '192.0.2.1', '/a b+c%20'],
    [web('GET /caf\\xc3\\xa9/\\x22\\x5C HTTP/1.1'), '192.0.2.1', '/café/"\\'],
    [web('GET /a\\" 404 \\\\ HTTP/1.1'), '192.0.2.1', '/a" 404 \\'],
    [web('GET /100%/%ff/%41 HTTP/1.1'), '192.0.2.1', '/100%/%ff/A'],
    [s3('REST.GET.OBJECT', 'a%2520b%252B', '"GET /a%20b%2B HTTP/1.1"'), '192.0.2.1', 'a b+'],
    [s3('REST.GET.OBJECT', 'a%2Bb', '"GET /photos/a+b HTTP/1.1"'), '192.0.2.1', 'a b'],
    [s3('REST.GET.OBJECT', 'a%252520b', '"GET /a%2520b HTTP/1.1"'), '192.0.2.1', 'a%20b'],
    [s3('REST.GET.OBJECT', 'a%2520b%2B', '"GET /a%2520b%2B HTTP/1.1"'), '192.0.2.1', 'a%20b+'],
    [
      s3('BATCH.DELETE.OBJECT', 'a%2520b', '-', '204', 'arn:aws:iam::1:user/ann'),
      'arn:aws:iam::1:user/ann',
      'a%20b',
    ],
    [s3('REST.GET.BUCKET', '-', '"GET /?prefix=" HTTP/1.1"'), '192.0.2.1', 'REST.GET.BUCKET'],
  ])('%s', async (line, user, action) => {
    expect((await read(line)).rows).toEqual([{ time: TIME, user, action, count: 1 }]);
  });

  test('what scanners leave is counted, and a line that is still being written waits', async () => {
    const junk = [
      '',
      '-',
      '\\x16\\x03\\x01',
      'PRI * HTTP/2.0',
      'CONNECT a:443 HTTP/1.1',
      `GET /${'a'.repeat(9000)}`,
    ];
    const log = `${junk.map((request) => web(request, 400)).join('')}${web('GET /a')}\n192.0.2.1 - - [01/D`;
    expect(await read(gzipSync(log))).toMatchObject({ rows: [{ action: '/a' }], noRequest: 6, bad: 0 });
    await expect(read(`${log}\n`)).rejects.toThrow("line 9: This is not a line of a web server's access log");
    expect(await read(s3('S3.EXPIRE.OBJECT', 'a', '"-"', '-'))).toMatchObject({ rows: [], noRequest: 1 });
  });

  test('a request that names the columns is not taken for a header', async () => {
    const log = web('GET /a') + web('GET /b?fields=id,time,user,action,size');
    expect((await read(log)).rows).toMatchObject([{ action: '/a' }, { action: '/b' }]);
  });

  test('their other fields can be chosen', async () => {
    const options = { userColumn: 'agent', actionColumn: 'Method', countColumn: 'bytes' };
    expect((await read(web('GET /a'), options)).rows).toMatchObject([
      { user: 'curl/8', action: 'GET', count: 5 },
    ]);
    await expect(read(web('GET /a'), { userColumn: 'ip' })).rejects.toThrow(/no column "ip".*"address"/);
  });

  test.each([',a', ' a', ' [a] "', '\\', '" 200 '])(
    'a line full of %j is refused, and not searched for ever',
    async (part) => {
      for (const first of [web('GET /a'), s3('REST.GET.OBJECT', 'a', '"GET /a"')]) {
        const line = `a${part.repeat(900_000 / part.length)}\n`;
        expect(await read(first + line, { skipBad: true }, readEvents, 65_536)).toMatchObject({ bad: 1 });
      }
    },
  );
});

describe('columns', () => {
  const csv = 'Report, December\n\nWhen;"User full name";Event;time:timestamp\nx;Ann;view;1 Dec 2026 10:00\n';
  const json = `{"ts":${TIME / 1000},"request":{"Method":"GET","headers":{"X-User":["ann"]}},"http.status":200}\n`;

  test('are chosen by name, or by a path into JSON', async () => {
    const names = { timeColumn: 'time:timestamp', userColumn: 'user full name', actionColumn: 'Event' };
    expect((await read(csv, names)).rows).toEqual([{ time: TIME, user: 'Ann', action: 'view', count: 1 }]);
    const paths = {
      timeColumn: 'ts',
      userColumn: 'request.headers.x-user.0',
      actionColumn: 'request.method',
      countColumn: 'http.status',
    };
    expect((await read(json, paths)).rows).toEqual([{ time: TIME, user: 'ann', action: 'GET', count: 200 }]);
  });

  test('that are optional need only be in some row of JSON Lines', async () => {
    const row = (more = {}) => `${JSON.stringify({ time: TIME, user: 'ann', action: 'view', ...more })}\n`;
    const log = row() + row({ referer: '/a' });
    expect((await read(log, { detailColumn: 'referer' })).rows.map(({ detail }) => detail)).toEqual([
      undefined,
      '/a',
    ]);
    for (const skipBad of [false, true])
      await expect(read(log, { detailColumn: 'referrer', skipBad })).rejects.toThrow('no column "referrer"');
  });

  test('are listed if one is missing', async () => {
    await expect(read(csv, { actionColumn: 'event', countColumn: 'n' })).rejects.toThrow(
      'There is no column "time" or "user" or "n". The columns are "When", "User full name", "Event", "time:timestamp". ' +
        'Choose with --time-column and --user-column and --count-column.',
    );
    for (const skipBad of [false, true])
      await expect(read(json, { skipBad })).rejects.toThrow(/line 1: .* are "ts", "request.Method", /);
  });
});

test('--skip-bad loses only the bad rows, and says where they are', async () => {
  const good = `${TIME},ann,view\n`;
  const bad = ['soon,ann,view\n', `${TIME},ann\n`, `${TIME},ann,"open\n`, `${TIME},Zoë,view\n`];
  const content = Buffer.from(
    `time,user,action\n${bad.map((row) => row + good).join('')}${'x\n'.repeat(20)}`,
    'latin1',
  );
  const { rows, bad: count, firstBad } = await read(content, { skipBad: true });
  expect([rows.length, count]).toEqual([4, 24]);
  expect(firstBad.map(({ line }) => line)).toEqual([2, 4, 6, 8, 10, 11, 12, 13, 14, 15]);
  expect(firstBad[3].problem).toContain('--encoding');
});

test('--skip-bad keeps a replacement character that the log itself has', async () => {
  const log = `time,user,action\n${TIME},Zo\ufffd,view\n`;
  expect(await read(log, { skipBad: true })).toMatchObject({ rows: [{ user: 'Zo\ufffd' }], bad: 0 });
});

test('CSV is split as csv-parse splits it, wherever the chunks end', async () => {
  const text = fc.string({ unit: fc.constantFrom(...'ab"",;\t \n\ré😀') }).map((middle) => `a${middle}z`);
  const form = fc.record({
    delimiter: fc.constantFrom(',', ';', '\t', '|'),
    record_delimiter: fc.constantFrom('\n', '\r\n', '\r'),
    quoted: fc.boolean(),
  });
  const rowsOf = fc.array(fc.tuple(text, text), { minLength: 1, maxLength: 8 });
  const property = fc.asyncProperty(
    rowsOf,
    form,
    fc.integer({ min: 500, max: 9000 }),
    async (pairs, form, size) => {
      const rows = Array.from({ length: 1500 }, (_, n) => [`${TIME}`, ...pairs[n % pairs.length]]);
      const csv = stringify([['time', 'user', 'action'], ...rows], { ...form, quoted_match: /[\r\n]/ });
      const events = (await read(csv, {}, readEvents, size)).rows;
      expect(JSON.stringify(events.map(({ time, user, action }) => [`${time}`, user, action]))).toBe(
        JSON.stringify(parse(csv, { ...form, from: 2 })),
      );
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 25 });
});

test.each([
  [web('GET /files/a%20b HTTP/1.1', 206), 'read', ['a b']],
  [web('GET /files/a HTTP/1.1', 304), 'read', ['a']],
  [web('GET /files//a/./b HTTP/1.1'), 'read', ['/a/./b', 'a/b']],
  [web('GET /files/docs/ HTTP/1.1'), 'read', ['docs/', 'docs/index.html']],
  [web('GET /files2/a HTTP/1.1'), 'read', []],
  [web('GET /files/a HTTP/1.1', 404), undefined, []],
  [web('HEAD /files/a HTTP/1.1'), undefined, []],
  [web('PUT /files/a HTTP/1.1', 201), 'write', ['a']],
  [s3('REST.COPY.OBJECT_GET', 'a%2520b', '-'), 'read', ['a b']],
  [s3('WEBSITE.GET.OBJECT', 'a', '"GET /a HTTP/1.1"'), 'read', ['a']],
  [s3('REST.GET.OBJECT', '-', '"GET /- HTTP/1.1"'), 'read', ['-']],
  [s3('REST.GET.ACL', 'a', '"GET /a?acl HTTP/1.1"'), undefined, []],
  [s3('REST.POST.UPLOAD', 'a', '"POST /a?uploadId=1 HTTP/1.1"'), 'write', ['a']],
  [web('GET /files/a%2520b%3F HTTP/1.1'), 'read', ['a%20b?']],
  [`time,path\n${TIME},/files/a%20b\n`, 'read', ['a b', 'a%20b']],
  [`time,url\n${TIME},files/a%20b?c\n`, 'read', ['files/a%20b?c', 'a b']],
  [`time,key\n${TIME},100%25 a?b\n`, 'read', ['100%25 a?b']],
  [`time,user,action\n${TIME},ann,/files/a\n`, 'read', ['a']],
  [`time,method,url,status\n${TIME},get,https://example.com/files/a?b,200\n`, 'read', ['a']],
  [`{"ts":${TIME},"request":{"method":"GET","uri":"/files/a"},"status":200}`, 'read', ['a']],
  [`{"time":${TIME},"request":"DELETE /files/a HTTP/1.1","status":"204"}`, undefined, []],
])('the request in %s', async (log, kind, keys) => {
  expect((await read(log, { urlPrefix: 'files' }, readRequests)).rows).toMatchObject([
    { time: TIME, kind, keys },
  ]);
});

import { createServer, type IncomingHttpHeaders } from 'node:http';
import { resolve } from 'node:path';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test, vi } from 'vitest';
import { UsageError } from '../../src/base/errors.js';
import { parseLocation } from '../../src/storage/location.js';
import { openStorage } from '../../src/storage/open.js';
import type { Location } from '../../src/storage/storage.js';
import { listen } from '../support/index.js';

test.each([
  ['reports', resolve('reports')],
  ['/a/b/../c/', '/a/c'],
  ['file:///a%20b', '/a b'],
  ['s3://bucket', 's3://bucket'],
  ['s3://bucket/', 's3://bucket'],
  ['S3://bucket/a b/c//', 's3://bucket/a b/c'],
])('the location %s is %s', (given, url) => {
  expect(parseLocation(given)).toEqual({ url });
});

test.each([
  [''],
  ['gs://bucket'],
  ['s3:/bucket'],
  ['s3://'],
  ['s3://bucket/../other'],
  ['s3://key:sec/ret@bucket'],
  ['s3://key:secret@bucket'],
  ['s3://bucket', 'https://key:secret@store.example'],
  ['s3://bucket', 'store.example:9000'],
])('%j at %j is refused, and no secret is repeated', (given, endpoint = undefined) => {
  expect(() => parseLocation(given, { endpoint })).toThrow(UsageError);
  expect(() => parseLocation(given, { endpoint })).not.toThrow(/sec\/?ret/);
});

/** A stand-in for stores that we cannot run. It gives the answers in turn, and repeats the last. */
async function standIn(answers: [status: number, body: string][], encryption?: Location['encryption']) {
  const requests: { method?: string; headers: IncomingHttpHeaders; body: string }[] = [];
  const server = createServer(async (request, response) => {
    const [status, body] = answers[requests.length] ?? answers.at(-1) ?? [];
    requests.push({ method: request.method, headers: request.headers, body: await text(request) });
    response.writeHead(status ?? 500, { 'content-length': body?.length }).end(body);
  });
  onTestFinished(() => void server.close());
  vi.stubEnv('AWS_ACCESS_KEY_ID', 'id');
  vi.stubEnv('AWS_SECRET_ACCESS_KEY', 'secret');
  const endpoint = `http://${await listen(server)}`;
  return { requests, storage: await openStorage({ url: 's3://bucket', endpoint, encryption }) };
}

const xml = (code: string, message = 'No') =>
  `<Error><Code>${code}</Code><Message>${message}</Message></Error>`;

test.each([
  ['QuotaError', 507, xml('XMinioStorageFull')],
  ['QuotaError', 403, xml('QuotaExceeded')],
  ['QuotaError', 400, xml('BucketMaxSizeExceeded')],
  ['QuotaError', 400, xml('CloudTotalAliveSizeQuotaExceed')],
  ['QuotaError', 403, xml('AccessDenied', 'Forbidden: Bucket size quota is reached')],
  ['QuotaError', 403, xml('AccessDenied', 'Cannot upload files, storage cap exceeded.')],
  ['PermanentError', 403, xml('AccessDenied')],
  ['PermanentError', 404, '<html><body><hr>Not here</body></html>'],
  ['Error', 400, xml('RequestTimeout')],
  ['Error', 504, '<html><body><hr>Gateway Time-out</body></html>'],
])('a put throws %s on %i %s', async (name, status, body) => {
  const { storage } = await standIn([[status, body]]);
  const message = expect.stringMatching(/^Cannot write s3:\/\/bucket\/a \((\w+: |HTTP status)/);
  await expect(storage.put('a', Buffer.from('x'))).rejects.toMatchObject({ name, message });
});

test('a streamed put is sent whole again after a passing failure, with only an MD5 for a checksum', async () => {
  const { storage, requests } = await standIn([
    [500, xml('InternalError')],
    [200, ''],
  ]);
  await storage.put('a', Readable.from([Buffer.from('hel'), Buffer.from('lo')]));

  expect(requests.map((request) => request.body)).toEqual(['hello', 'hello']);
  expect(requests[1]?.headers['content-md5']).toBe('XUFAKrxLKna5cZ2REBfFkg==');
  expect(Object.keys(requests[1]?.headers ?? {}).join()).not.toMatch(/checksum|trailer|transfer-encoding/);
});

test.each([
  [{ type: 'SSE-S3' }, ['AES256', undefined]],
  [{ type: 'SSE-KMS', keyId: 'key' }, ['aws:kms', 'key']],
] as const)('%j is asked for on puts and on copies', async (encryption, expected) => {
  const { storage, requests } = await standIn(
    [
      [200, ''],
      [200, 'x'],
      [200, '<CopyObjectResult/>'],
    ],
    encryption,
  );
  await storage.copy(storage, 'a b', 'c', await storage.put('a b', Buffer.from('x')));

  const puts = requests.filter((request) => request.method === 'PUT').map((request) => request.headers);
  const header = 'x-amz-server-side-encryption';
  expect(puts.map((put) => [put[header], put[`${header}-aws-kms-key-id`]])).toEqual([expected, expected]);
  expect(puts[1]?.['x-amz-copy-source']).toBe('bucket/a%20b');
});

// The S3 source over HTTP, against a stand-in that misbehaves as real stores and proxies do.

import { beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { PermanentError } from '../../../../src/base/errors.js';
import { keyRegion, WHOLE_BUCKET } from '../../../../src/inventory/job/regions.js';
import { s3Source } from '../../../../src/inventory/sources/s3/index.js';
import { Pacer } from '../../../../src/inventory/sources/s3/pacer.js';
import type { S3SourceSettings } from '../../../../src/inventory/sources/s3/settings.js';
import { fieldsNamed } from '../../../../src/report-format/fields.js';
import { openStorage } from '../../../../src/storage/open.js';
import { SHAPES } from '../../../support/key-shapes.js';
import { readBucket, s3Job } from '../../../support/s3-reading.js';
import {
  byteOrder,
  errorReply,
  folderOrder,
  type StandInOptions,
  startStandIn,
} from '../../../support/s3-stand-in.js';

const shape = SHAPES['non-ASCII'](2000);
const KEYS = Array.from({ length: shape.length }, (_, i) => shape.at(i) as string);
const SORTED = KEYS.toSorted();
const NUMBERED = Array.from({ length: 2000 }, (_, i) => String(i).padStart(4, '0'));

beforeAll(() => {
  vi.stubEnv('AWS_ACCESS_KEY_ID', 'stand-in');
  vi.stubEnv('AWS_SECRET_ACCESS_KEY', 'stand-in-secret');
});

async function open(options: Partial<StandInOptions>, settings: Partial<S3SourceSettings> = {}) {
  const store = await startStandIn({ keys: KEYS, pageSize: 20, latencyMs: 3, ...options });
  onTestFinished(store.stop);
  return { store, source: s3Source({ url: 's3://', endpoint: store.env.AWS_ENDPOINT_URL, ...settings }) };
}

function turnRequest(write: () => Promise<void>, signal = new AbortController().signal) {
  const group = { shard: 0, regions: [WHOLE_BUCKET], rows: 0 };
  return { job: s3Job(), group, fields: fieldsNamed(['Key']), facts: { fields: [] }, write, signal };
}

test('lists in parallel, within its concurrency', async () => {
  const { store, source } = await open({ keys: NUMBERED, pageSize: 10, latencyMs: 20 });
  const { keys } = await readBucket(source, s3Job({ concurrency: 5 }));
  expect(keys).toEqual(NUMBERED);
  expect(store.mostInFlight).toBeGreaterThan(2);
  expect(store.mostInFlight).toBeLessThanOrEqual(5);
  expect(store.requests).toBeLessThanOrEqual(1.3 * 200 + 200);
});

test.each([0, 1, 140])('a bucket of %i keys costs no more than serial paging', async (count) => {
  // A listing that has taken long is split however short it is.
  vi.useFakeTimers({ toFake: ['performance'] });
  onTestFinished(() => void vi.useRealTimers());
  const { store, source } = await open({ keys: KEYS.slice(0, count) });
  expect((await readBucket(source, s3Job())).keys).toHaveLength(count);
  expect(store.requests).toBe(Math.max(1, Math.ceil(count / 20)));
});

test('a job that has been checked is not checked again, and another is', async () => {
  const { store, source } = await open({});
  for (const prefix of ['a', 'a', 'b']) await source.inspect(s3Job({ prefix }));
  expect(store.requests).toBe(2);
});

test('a prefix limits the listing', async () => {
  const { source } = await open({ pageSize: 2 });
  const { keys } = await readBucket(source, s3Job({ prefix: 'ไฟล์/' }));
  expect(keys).toEqual(SORTED.filter((key) => key.startsWith('ไฟล์/')));
  expect(keys.length).toBeGreaterThan(40);
});

test('a key with very many versions is read over several turns', async () => {
  const keys = [...NUMBERED.slice(0, 500), ...Array(1000).fill('0500'), ...NUMBERED.slice(501, 1000)];
  const { source } = await open({ keys }, { turnSeconds: 0.05 });
  const { rows, turns } = await readBucket(source, s3Job({ versions: 'all' }), ['VersionId', 'IsLatest']);
  expect(rows.map((row) => row.VersionId).sort()).toEqual(keys.map((_, i) => `v${i}`).sort());
  expect(rows.filter((row) => row.IsLatest)).toHaveLength(1000);
  expect(turns).toBeGreaterThan(2);
});

test('empty pages, pages of HTML, cut-off answers and dropped connections lose nothing', async () => {
  const html = '<html><body><h1>Gateway Time-out</h1><hr></body></html>';
  const cutOff = '<ListBucketResult><IsTruncated>false</IsTruncated><Contents><Key>a</Key></Contents>';
  const faults = [
    'empty page',
    'empty page',
    { status: 504, body: html },
    { status: 200, body: html },
    { status: 200, body: cutOff },
    errorReply(200, 'InternalError'),
    errorReply(500, 'InternalError'),
    'hang up',
  ] as const;
  let request = 0;
  const { source } = await open({ fault: () => (request++ % 4 ? undefined : faults[(request >> 2) % 8]) });
  expect(await readBucket(source, s3Job())).toMatchObject({ keys: SORTED, restarts: 0 });
});

test('a store that throttles is listed whole', async () => {
  let refused = 0;
  const fault: StandInOptions['fault'] = (_, inFlight) => {
    if (inFlight <= 3) return undefined;
    refused++;
    return errorReply(503, 'SlowDown');
  };
  const { source } = await open({ keys: NUMBERED, pageSize: 10, latencyMs: 20, fault });
  expect((await readBucket(source, s3Job({ concurrency: 32 }))).keys).toEqual(NUMBERED);
  expect(refused).toBeGreaterThan(0);
});

test('slows down to what a throttling store will take', async () => {
  const pacer = new Pacer({ concurrency: 32, slots: 1, signal: new AbortController().signal });
  const answer = async (index: number) => {
    if (index >= 3) throw { $metadata: { httpStatusCode: 503 } };
  };
  // In rounds, because over HTTP the share of refusals depends on the machine's timing.
  const outcomes: PromiseSettledResult<void>[] = [];
  for (let round = 0; round < 100; round++) {
    const requests = Array.from({ length: pacer.slots }, (_, index) => pacer.send(() => answer(index)));
    outcomes.push(...(await Promise.allSettled(requests)));
  }
  const refused = outcomes.filter(({ status }) => status === 'rejected').length;
  expect(refused).toBeLessThan(outcomes.length / 4);
  expect(outcomes.length - refused).toBeGreaterThan(200);
});

test('keeps to a request rate', async () => {
  const { store, source } = await open({ pageSize: 50 }, { requestsPerSecond: 40 });
  const start = performance.now();
  expect((await readBucket(source, s3Job())).keys).toEqual(SORTED);
  expect(store.requests).toBeLessThanOrEqual(2 + (40 * (performance.now() - start)) / 1000);
});

test('a store that refuses made-up keys is still listed', async () => {
  const fault: StandInOptions['fault'] = (query) =>
    query.has('start-after') ? errorReply(400, 'InvalidArgument') : undefined;
  const { source } = await open({ fault });
  expect((await readBucket(source, s3Job())).keys).toEqual(SORTED);
});

test.each([
  ['early: the listing goes on serially', '0001', 0],
  ['late: the listing starts again serially', '1500', 1],
])('disorder found %s', async (_, stem, restarts) => {
  const keys = [...NUMBERED, `${stem}/x`, `${stem}.txt`].sort(folderOrder);
  const { source } = await open(
    { keys, compare: folderOrder, pageSize: 10 },
    { turnSeconds: restarts ? 60 : 0.1 },
  );
  expect(await readBucket(source, s3Job())).toMatchObject({ keys: keys.toSorted(), restarts });
});

const versionsOf = (stems: string[]) =>
  stems.flatMap((stem) => NUMBERED.slice(0, 25).flatMap((n) => [stem + n, stem + n])).sort(byteOrder);

test.each([
  ['is not encoded though the keys are, as on Ceph', (key: string) => key],
  ['is encoded', encodeURIComponent],
  [
    'lies past keys that have not been listed',
    (key: string) => `${encodeURIComponent(key)}/../z`.replace('0', '9'),
  ],
])('no version is lost or doubled if the next marker %s', async (_, marker) => {
  const keys = versionsOf(['docs/caf%C3%A9-', 'docs/café-', 'docs/a+b', 'docs/a b', 'docs/100%']);
  const { source } = await open({ keys, marker, pageSize: 7, latencyMs: 0 });
  const { rows } = await readBucket(source, s3Job({ versions: 'all' }), ['VersionId']);
  expect(rows.map((row) => `${row.Key} ${row.VersionId}`).sort()).toEqual(
    keys.map((key, i) => `${key} v${i}`).sort(),
  );
});

test('nor if such a marker ends an empty page', async () => {
  const keys = ['a', 'caf%C3%A9-1', 'caf%C3%A9-2', 'cafe'];
  const body = `<ListVersionsResult><EncodingType>url</EncodingType><IsTruncated>true</IsTruncated>
    <NextKeyMarker>caf%C3%A9-0</NextKeyMarker></ListVersionsResult>`;
  const fault: StandInOptions['fault'] = (query) =>
    query.get('key-marker') === 'a' ? { status: 200, body } : undefined;
  const { source } = await open({ keys, pageSize: 1, fault });
  expect((await readBucket(source, s3Job({ versions: 'all' }))).keys).toEqual(keys);
});

test.each(
  [
    ['menu/a+b.txt'],
    ['menu/a b.txt'],
    ['menu/a%2Bb.txt'],
    ['a b', 'a%20b', 'a%2Bb', 'a+b', 'a%252Bb'],
    ['100%', '100%25', '100%2525'],
    ['100%25'],
    [...NUMBERED.slice(0, 5), 'x&y', 'z+', 'é'],
  ].flatMap(
    (keys) =>
      [
        ['unannounced', keys],
        ['none', keys],
      ] as const,
  ),
)('a store whose encoding is %s gives the source and storage the keys %j', async (encoding, given) => {
  const keys = given.toSorted(byteOrder);
  const { source, store } = await open({ keys, encoding, pageSize: 2, latencyMs: 0 });
  for (const versions of ['current', 'all'] as const)
    expect((await readBucket(source, s3Job({ versions }))).keys).toEqual(keys);
  const storage = await openStorage({ url: 's3://bucket', endpoint: store.env.AWS_ENDPOINT_URL });
  expect(await storage.list('')).toEqual(keys);
});

test('a key that is deleted while its spelling is looked up is not guessed at', async () => {
  const keys = ['a+b', 'c+d'];
  const fault: StandInOptions['fault'] = (query) =>
    void (query.has('prefix') && keys[0] === 'a+b' && keys.shift());
  const { source } = await open({ keys, encoding: 'unannounced', pageSize: 1, fault });
  expect((await readBucket(source, s3Job())).keys).toEqual(['c+d']);
});

test('a listing that goes round in a circle fails', async () => {
  const page = (keys: string[], next: string) => ({
    status: 200,
    body: `<ListBucketResult>${keys.map((key) => `<Contents><Key>${key}</Key></Contents>`).join('')}
      <IsTruncated>true</IsTruncated><NextContinuationToken>${next}</NextContinuationToken></ListBucketResult>`,
  });
  const { source } = await open({
    fault: (query) =>
      query.get('continuation-token') === '1' ? page(['c', 'd'], '2') : page(['a', 'b'], '1'),
  });
  await expect(readBucket(source, s3Job())).rejects.toThrow(/goes back over keys/);
});

test.each([
  [errorReply(403, 'AccessDenied'), 'current', /Cannot list s3:\/\/bucket.*AccessDenied/],
  [errorReply(501, 'NotImplemented'), 'all', /^The store cannot list versions. Use --versions current.$/],
  [errorReply(404, 'NoSuchBucket'), 'current', /NoSuchBucket/],
  [{ status: 200, body: '<ListBucketResult></ListBucketResult>' }, 'all', /cannot list versions/],
  [
    { status: 200, body: '<ListBucketResult><IsTruncated>true</IsTruncated></ListBucketResult>' },
    'current',
    /must support ListObjectsV2/,
  ],
] as const)('what a retry cannot cure fails at once: %#', async (reply, versions, message) => {
  const { store, source } = await open({ fault: () => reply });
  const error = await source.inspect(s3Job({ versions })).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(PermanentError);
  expect(error.message).toMatch(message);
  expect(store.requests).toBe(1);
});

test('an abort or a failed write ends the read, with no write after it', async () => {
  const { source } = await open({});
  const controller = new AbortController();
  let writes = 0;
  const abortLater = async () => {
    if (++writes === 40) controller.abort(new Error('paused'));
  };
  await expect(source.read(turnRequest(abortLater, controller.signal))).rejects.toThrow('paused');
  expect(writes).toBe(40);

  const failLater = async () => {
    if (++writes === 80) throw new Error('disk full');
  };
  await expect(source.read(turnRequest(failLater))).rejects.toThrow('disk full');
  expect(writes).toBe(80);
});

test('finished ranges are joined into one region', async () => {
  const { source } = await open({}, { turnSeconds: 600 });
  expect((await source.read(turnRequest(async () => {}))).covered).toEqual([keyRegion(null, null)]);
});

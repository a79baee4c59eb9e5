// A stand-in gives the answers of stores that the tests do not have. The real MinIO is asked in test/cli/du.test.ts.
import { afterEach, expect, test, vi } from 'vitest';
import { findUnlisted } from '../../../../src/inventory/sources/s3/unlisted.js';
import { errorReply, type Reply, startStandIn } from '../../../support/s3-stand-in.js';

const DAY_MS = 86_400_000;
const now = Math.floor(Date.now() / 1000) * 1000;

const xml = (root: string, content: string): Reply => ({
  status: 200,
  body: `<${root}><Bucket>b</Bucket>${content}</${root}>`,
});
const upload = (id: string, days?: number) =>
  `<Upload><Key>in/${id}</Key><UploadId>${id}</UploadId>${days === undefined ? '' : `<Initiated>${new Date(now - days * DAY_MS).toISOString()}</Initiated>`}</Upload>`;
const uploads = (content: string, next?: string) =>
  xml(
    'ListMultipartUploadsResult',
    `${content}<IsTruncated>${Boolean(next)}</IsTruncated><NextKeyMarker>${next ?? ''}</NextKeyMarker>`,
  );
const part = (number: number, size: number, more = false) =>
  xml(
    'ListPartsResult',
    `<Part><PartNumber>${number}</PartNumber><Size>${size}</Size></Part><IsTruncated>${more}</IsTruncated>`,
  );

async function count(
  list: (marker: string | null) => Reply,
  parts = (_id: string, _marker: string | null) => part(1, 5),
) {
  const standIn = await startStandIn({
    keys: [],
    fault: (query) =>
      query.has('uploads')
        ? list(query.get('key-marker'))
        : parts(`${query.get('uploadId')}`, query.get('part-number-marker')),
  });
  for (const [name, value] of Object.entries(standIn.env)) vi.stubEnv(name, value);
  const scope = { bucket: 'b', prefix: 'in/', versions: 'all' } as const;
  return (await findUnlisted({}, scope, new AbortController().signal).finally(standIn.stop)).uploads;
}

afterEach(() => vi.unstubAllEnvs());

test('every page of uploads and of parts counts, by age, but not an upload that has ended meanwhile', async () => {
  const found = await count(
    (marker) =>
      marker
        ? uploads(upload('old', 400) + upload('undated') + upload('ended', 900))
        : uploads(upload('new', 0) + upload('week', 3), 'in/week'),
    (id, marker) =>
      id === 'ended' ? errorReply(404, 'NoSuchUpload') : marker ? part(2, 1) : part(1, 10, id === 'old'),
  );
  expect(found).toEqual({
    count: 4,
    bytes: 41,
    complete: true,
    oldest: new Date(now - 400 * DAY_MS),
    byAge: [
      { name: 'under 1 day', count: 1, bytes: 10 },
      { name: '1 to 7 days', count: 1, bytes: 10 },
      { name: '30 days or more', count: 1, bytes: 11 },
      { name: null, count: 1, bytes: 10 },
    ],
  });
});

test('only a store that lists none has none', async () => {
  expect(await count(() => uploads(''))).toMatchObject({ count: 0, bytes: 0, complete: true });
  for (const [status, code] of [
    [403, 'AccessDenied'],
    [501, 'NotImplemented'],
  ] as const)
    expect(await count(() => errorReply(status, code))).toMatchObject({
      count: null,
      bytes: null,
      complete: false,
      note: expect.stringContaining(code),
    });
});

test('uploads whose parts may not be listed are counted, with no size', async () => {
  expect(
    await count(
      () => uploads(upload('a', 1)),
      () => errorReply(403, 'AccessDenied'),
    ),
  ).toMatchObject({
    count: 1,
    bytes: null,
    note: expect.stringContaining('They need s3:ListMultipartUploadParts'),
  });
});

test('a list that repeats itself ends, and is marked as incomplete', async () => {
  expect(await count(() => uploads(upload('a', 1), 'in/a'))).toMatchObject({
    count: 1,
    bytes: 5,
    complete: false,
  });
});

// Stand-ins that answer as hosted stores are documented or reported to, since those cannot be run here.

import { hash } from 'node:crypto';
import dns from 'node:dns';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer, type IncomingHttpHeaders } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { PermanentError } from '../../src/base/errors.js';
import { jobOf, parseConfiguration } from '../../src/inventory/job/configuration.js';
import { s3Source } from '../../src/inventory/sources/s3/index.js';
import { loadSettings, stagingLocation } from '../../src/settings/settings.js';
import { openStorage } from '../../src/storage/open.js';
import { resolveS3Options } from '../../src/storage/s3-profile.js';
import { listen, tempDir } from '../support/index.js';
import { readBucket, s3Job } from '../support/s3-reading.js';
import { errorReply, type Reply } from '../support/s3-stand-in.js';

interface Request {
  method: string;
  path: string;
  query: URLSearchParams;
  headers: IncomingHttpHeaders;
  body: string;
}

const hello = Buffer.from('hello');
const ok = (body = '', headers = {}) => ({ status: 200, body, headers });
const listing = (...keys: string[]) =>
  ok(
    `<ListBucketResult><IsTruncated>false</IsTruncated>${keys.map((key) => `<Contents><Key>${key}</Key></Contents>`).join('')}</ListBucketResult>`,
  );
const usual = ({ query }: Request) => (query.has('list-type') ? listing('a') : ok());

/** Without an answer of its own, it has one empty file, `a`. */
async function standIn(
  answer: (request: Request) => (Reply & { headers?: object }) | undefined | false = () => undefined,
) {
  const requests: Request[] = [];
  const server = createServer(async (incoming, response) => {
    const { pathname: path, searchParams: query } = new URL(incoming.url ?? '', 'http://stand-in');
    const request = {
      method: incoming.method ?? '',
      path,
      query,
      headers: incoming.headers,
      body: await text(incoming),
    };
    requests.push(request);
    const { status, body, headers } = answer(request) || usual(request);
    response.writeHead(status, { 'content-length': body.length, ...headers }).end(body);
  });
  onTestFinished(() => server.close().closeAllConnections());
  const endpoint = `http://${await listen(server)}`;
  return { requests, endpoint, named: endpoint.replace('127.0.0.1', 'store.localhost') };
}

/** Lists the bucket as a source, and writes, reads, lists and removes as storage. */
async function useEverything(options: object) {
  expect((await readBucket(s3Source({ url: 's3://', ...options }), s3Job())).keys).toEqual(['a']);
  const storage = await openStorage({ url: 's3://bucket', ...options });
  expect(await storage.size('a')).toBe(0);
  await storage.put('a', hello);
  expect(await storage.list('')).toEqual(['a']);
  await storage.remove(['a']);
}

function writeConfig(content: string) {
  const path = join(tempDir(), 'config');
  writeFileSync(path, content);
  vi.stubEnv('AWS_CONFIG_FILE', path);
  return path;
}

beforeEach(() => {
  vi.stubEnv('AWS_ACCESS_KEY_ID', 'id');
  vi.stubEnv('AWS_SECRET_ACCESS_KEY', 'secret');
  vi.stubEnv('AWS_EC2_METADATA_DISABLED', 'true');
  // Every name is this machine.
  const { lookup } = dns;
  vi.spyOn(dns, 'lookup').mockImplementation((_name, ...rest) => lookup('127.0.0.1', ...rest));
});
afterEach(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
});

describe('addressing', () => {
  const refusing = (code: string) =>
    standIn(({ headers }) => !headers.host?.startsWith('bucket.') && errorReply(403, code));

  test.each(['SecondLevelDomainForbidden', 'PathStyleDomainForbidden'])(
    'turns virtual on %s',
    async (code) => {
      const { named, requests } = await refusing(code);
      await useEverything({ endpoint: named });
      // The source's first listing, and storage's first HEAD and GET.
      expect(requests.filter(({ path }) => path.startsWith('/bucket'))).toHaveLength(3);
    },
  );

  test('can be set either way', async () => {
    const { named, requests } = await refusing('SecondLevelDomainForbidden');
    await useEverything({ endpoint: named, addressing: 'virtual' });
    expect(requests.filter(({ path }) => path.startsWith('/bucket'))).toEqual([]);
    await expect(useEverything({ endpoint: named, addressing: 'path' })).rejects.toThrow(
      '`addressing` to virtual',
    );
  });
});

describe('the region', () => {
  test.each([
    { status: 400, body: '<Error><Code>AuthorizationHeaderMalformed</Code><Region>garage</Region></Error>' },
    { ...errorReply(301, 'PermanentRedirect'), headers: { 'x-amz-bucket-region': 'garage' } },
    { ...errorReply(307, 'TemporaryRedirect'), headers: { 'x-amz-bucket-region': 'garage' } },
  ])('is taken from a refusal with status $status, and remembered', async (refusal) => {
    let refused = 0;
    const { endpoint } = await standIn(
      ({ headers }) => !headers.authorization?.includes('/garage/') && ++refused > 0 && refusal,
    );
    await useEverything({ endpoint });
    expect(refused).toBeLessThanOrEqual(3);
  });

  test("and the endpoint are a named profile's before the environment's", async () => {
    const settings =
      'region = auto\nendpoint_url = http://r2.localhost\ns3 =\n  addressing_style = virtual\n';
    writeConfig(`[default]\n${settings}[profile r2]\n${settings}[profile bare]\noutput = json\n`);
    const environment = { region: 'eu-west-1', endpoint: 'http://minio.localhost' };
    vi.stubEnv('AWS_REGION', environment.region);
    vi.stubEnv('AWS_ENDPOINT_URL', environment.endpoint);
    expect(await resolveS3Options({ profile: 'r2' })).toEqual({
      region: 'auto',
      endpoint: 'http://r2.localhost',
      addressing: 'virtual',
    });
    expect(await resolveS3Options({ profile: 'r2', region: 'own' })).toMatchObject({ region: 'own' });
    expect(await resolveS3Options({ profile: 'bare' })).toMatchObject(environment);
    expect(await resolveS3Options({})).toMatchObject(environment);
  });
});

test('a public bucket needs no credentials', async () => {
  vi.stubEnv('AWS_ACCESS_KEY_ID', undefined);
  const { endpoint, requests } = await standIn();
  await useEverything({ endpoint, unsigned: true });
  expect(requests.filter(({ headers }) => headers.authorization)).toEqual([]);
});

test('every request to a Requester Pays bucket agrees to pay, under the signature', async () => {
  const { endpoint, requests } = await standIn();
  await useEverything({ endpoint, requesterPays: true });
  for (const { headers } of requests)
    expect(headers).toMatchObject({
      'x-amz-request-payer': 'requester',
      authorization: expect.stringContaining('x-amz-request-payer'),
    });
});

test("a schedule's destination has its own options, and its AccountId is the expected owner", async () => {
  const { endpoint, requests } = await standIn(
    ({ headers }) => 'x-amz-copy-source' in headers && ok('<CopyObjectResult/>'),
  );
  const json = {
    Id: 'daily',
    IsEnabled: true,
    IncludedObjectVersions: 'Current',
    Schedule: { Frequency: 'Daily' },
    Destination: {
      S3BucketDestination: { AccountId: '123456789012', Bucket: 'arn:aws:s3:::bucket', Format: 'CSV' },
    },
    DestinationEndpoint: endpoint,
  };
  expect(() => parseConfiguration('photos', json, { awsOnly: true })).toThrow('DestinationEndpoint');
  const storage = await openStorage(jobOf('photos', parseConfiguration('photos', json)).destination);
  await storage.copy(storage, 'a', 'b', await storage.put('a', Buffer.alloc(0)));
  await storage.remove(await storage.list(''));
  expect(requests.map(({ headers }) => headers['x-amz-expected-bucket-owner'])).toEqual(
    Array(5).fill('123456789012'),
  );
});

test('staging takes its options from the environment', () => {
  const settings = loadSettings(
    {},
    {
      STOCKTAKE_STAGING: 's3://staging',
      STOCKTAKE_STAGING_ENDPOINT: 'http://store.localhost/',
      STOCKTAKE_STAGING_REQUESTER_PAYS: 'true',
      STOCKTAKE_STAGING_UNSIGNED: 'false',
    },
  );
  expect(stagingLocation(settings, 'run')).toEqual({
    url: 's3://staging/run',
    endpoint: 'http://store.localhost',
    requesterPays: true,
  });
});

describe('credentials', () => {
  /** A credential_process that fails this many times first. */
  function flakyProcess(failures: number) {
    const calls = join(tempDir(), 'calls');
    const script = `${calls}.sh`;
    const json = JSON.stringify({ Version: 1, AccessKeyId: 'id', SecretAccessKey: 'secret' });
    writeFileSync(script, `echo >> '${calls}'; [ $(wc -l < '${calls}') -gt ${failures} ] && echo '${json}'`);
    writeConfig(`[profile vault]\ncredential_process = sh '${script}'\n`);
    return () => readFileSync(calls).length;
  }

  test('that fail for a moment are waited for, and then kept from turn to turn', async () => {
    const { endpoint } = await standIn();
    const calls = flakyProcess(4);
    const source = s3Source({ url: 's3://', endpoint, profile: 'vault' });
    for (let turn = 0; turn < 3; turn++) expect((await readBucket(source, s3Job())).keys).toEqual(['a']);
    expect(calls()).toBe(5);
  });

  test('that go on failing give an error that a job retries, which names their origin', async () => {
    const { endpoint } = await standIn();
    flakyProcess(1000);
    const storage = await openStorage({ url: 's3://bucket', endpoint, profile: 'vault' });
    await expect(storage.get('a')).rejects.toMatchObject({
      name: 'Error',
      message: expect.stringContaining('No credentials came from credential_process'),
    });
  });

  test('that are nowhere fail at once', async () => {
    vi.stubEnv('AWS_ACCESS_KEY_ID', undefined);
    const { endpoint } = await standIn();
    await expect(readBucket(s3Source({ url: 's3://', endpoint }), s3Job())).rejects.toThrow(PermanentError);
  });

  test('in a file are read again when the store refuses them', async () => {
    let valid = 'first';
    const { endpoint } = await standIn(
      ({ headers }) =>
        !headers.authorization?.includes(`=${valid}/`) && errorReply(403, 'InvalidAccessKeyId'),
    );
    const config = () => `[profile rotated]\naws_access_key_id = ${valid}\naws_secret_access_key = secret\n`;
    const path = writeConfig(config());
    await useEverything({ endpoint, profile: 'rotated' });
    valid = 'second';
    writeFileSync(path, config());
    await useEverything({ endpoint, profile: 'rotated' });
  });
});

test('a 403 means a missing file only if a listing shows none', async () => {
  const { endpoint } = await standIn(({ query }) =>
    query.get('prefix')?.startsWith('ours/')
      ? listing('ours/locked', 'ours/missing-not')
      : errorReply(403, 'AccessDenied'),
  );
  const storage = await openStorage({ url: 's3://bucket', endpoint });
  expect([await storage.size('ours/missing'), await storage.get('ours/missing')]).toEqual([
    undefined,
    undefined,
  ]);
  for (const key of ['ours/locked', 'theirs/a'])
    await expect(storage.get(key)).rejects.toThrow(/Cannot read.*AccessDenied/);
});

test('an archived file is not blamed on the keys', async () => {
  const { endpoint } = await standIn(() => errorReply(403, 'InvalidObjectState'));
  await expect((await openStorage({ url: 's3://bucket', endpoint })).get('a')).rejects.toThrow('is archived');
});

test('Google Cloud Storage is not sent x-id', async () => {
  const buckets =
    '<ListAllMyBucketsResult><Buckets><Bucket><Name>b</Name></Bucket></Buckets></ListAllMyBucketsResult>';
  const { endpoint } = await standIn(({ query }) =>
    query.has('x-id') ? errorReply(400, 'InvalidArgument') : ok(buckets),
  );
  expect(await s3Source({ url: 's3://', endpoint }).listBuckets()).toEqual(['b']);
});

test('a directory bucket is written without Content-MD5, and listed by whole folders in any order', async () => {
  const bucket = 'reports--usw2-az1--x-s3';
  const session = `<CreateSessionResult><Credentials><AccessKeyId>i</AccessKeyId><SecretAccessKey>s</SecretAccessKey>
    <SessionToken>t</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration></Credentials></CreateSessionResult>`;
  const { named: endpoint, requests } = await standIn(({ query, headers }) => {
    if (query.has('session')) return ok(session);
    if (headers['content-md5'] || query.has('start-after')) return errorReply(501, 'NotImplemented');
    if (!query.has('list-type')) return undefined;
    return query.get('prefix') === 'data/'
      ? listing('data/ab2', 'data/x', 'data/ab1')
      : errorReply(400, 'InvalidRequest');
  });
  const storage = await openStorage({ url: `s3://${bucket}`, endpoint });
  await storage.put('data/x', hello);
  expect(requests.at(-1)).toMatchObject({
    body: 'hello',
    headers: { 'x-amz-checksum-sha256': hash('sha256', hello, 'base64') },
  });
  expect(Object.keys(requests.at(-1)?.headers ?? {}).join()).not.toMatch('crc32');
  expect(await storage.list('data/ab')).toEqual(['data/ab2', 'data/ab1']);
  const { keys } = await readBucket(
    s3Source({ url: 's3://', endpoint }),
    s3Job({ bucket, prefix: 'data/ab' }),
  );
  expect(keys).toEqual(['data/ab1', 'data/ab2']);
});

test.each([
  ['may not be listed', undefined],
  ['may not be removed', false],
  ['include one that has been written since', true],
])('a removed file is said to be retained if its versions %s', async (_, isLatest) => {
  const versions = `<ListVersionsResult><IsTruncated>false</IsTruncated>
    <Version><Key>a</Key><VersionId>1</VersionId><IsLatest>${isLatest}</IsLatest></Version></ListVersionsResult>`;
  const { endpoint } = await standIn(({ query }) => {
    if (query.has('versions')) return isLatest === undefined ? errorReply(403, 'AccessDenied') : ok(versions);
    if (query.has('versionId')) return !isLatest && errorReply(403, 'AccessDenied');
    return ok('', { 'x-amz-delete-marker': 'true' });
  });
  expect(await (await openStorage({ url: 's3://bucket', endpoint })).remove(['a'])).toEqual({
    retained: ['a'],
  });
});

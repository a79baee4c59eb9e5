import {
  DeleteBucketInventoryConfigurationCommand as Delete,
  GetBucketInventoryConfigurationCommand as Get,
  ListBucketInventoryConfigurationsCommand as List,
  ListObjectsV2Command,
  PutBucketInventoryConfigurationCommand as Put,
  S3Client,
} from '@aws-sdk/client-s3';
import { AwsV4Signer } from 'aws4fetch';
import { execa } from 'execa';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import {
  getConfiguration,
  listConfigurationNames,
  putConfiguration,
} from '../../src/temporal/configurations.js';
import { connectTemporal } from '../../src/temporal/connect.js';
import { createNamespace, eventually } from '../support/index.js';
import { addBucket, createShardedStore } from '../support/sharded-store.js';
import { ensureTool } from '../support/tools.js';
import { configurationOf } from '../workers/service/support.js';
import { ask, serve } from './support.js';

// Temporal is slow to make and describe a hundred schedules, so here a page holds two.
vi.mock('../../src/server/aws/limits.js', async (original) => ({ ...(await original()), PAGE_SIZE: 2 }));

const OPERATOR = { accessKeyId: 'operator', secretAccessKey: 'operator-secret' };
const TEAM = { accessKeyId: 'team', secretAccessKey: 'team-secret' };

let env, store, server, temporal;

beforeAll(async () => {
  [env, store] = await Promise.all([createNamespace(), createShardedStore(0)]);
  for (const bucket of ['photos', 'inventory', 'many', 'team-a', 'limited'])
    await addBucket(store, bucket, 0);
  const team = { secret: TEAM.secretAccessKey, buckets: ['team-*'], destinations: ['s3://reports/team'] };
  server = await serve(env, { ...OPERATOR, accessKeys: { team }, source: store.url });
  temporal = await connectTemporal();
});
afterAll(() => Promise.all([server?.close(), temporal?.connection.close()]));

const sdk = (credentials = OPERATOR, rest = {}) =>
  new S3Client({ endpoint: server.url, region: 'eu-north-1', credentials, maxAttempts: 1, ...rest });

const configuration = (Id: string, destination = {}, rest = {}) =>
  configurationOf(Id, 'reports', { OptionalFields: undefined, ...rest }, destination);

const put = (Bucket: string, wanted) => new Put({ Bucket, Id: wanted.Id, InventoryConfiguration: wanted });
const refusal = (call: Promise<unknown>) =>
  call.then(
    () => 'allowed',
    (error) => `${error.$metadata?.httpStatusCode} ${error.name}: ${error.message}`,
  );

async function aws(...args: string[]) {
  const env = {
    AWS_ACCESS_KEY_ID: OPERATOR.accessKeyId,
    AWS_SECRET_ACCESS_KEY: OPERATOR.secretAccessKey,
    AWS_DEFAULT_REGION: 'us-east-1',
  };
  return execa(await ensureTool('aws'), ['--endpoint-url', server.url, 's3api', ...args], {
    env,
    reject: false,
  });
}

test.concurrent('the SDK puts, gets, replaces and deletes, and the text comes back as it was', async () => {
  const full = configuration(
    '007',
    {
      AccountId: '012345678901',
      Format: 'Parquet',
      Prefix: 'in ventory/',
      Encryption: { SSEKMS: { KeyId: 'arn:key/1' } },
    },
    {
      IsEnabled: true,
      IncludedObjectVersions: 'All',
      Filter: { Prefix: ' <é&amp;"😀>\r\n ' },
      OptionalFields: ['Size'],
    },
  );
  // This bucket has the name of one of the dashboard's pages.
  const name = { Bucket: 'inventory', Id: '007' };
  for (const wanted of [full, configuration('007', { Encryption: { SSES3: {} } })]) {
    await sdk().send(put(name.Bucket, wanted));
    expect((await sdk().send(new Get(name))).InventoryConfiguration).toEqual(wanted);
  }
  expect((await sdk().send(new Delete(name))).$metadata.httpStatusCode).toBe(204);
  for (const command of [new Get(name), new Delete(name)])
    expect(await refusal(sdk().send(command))).toMatch(/^404 NoSuchConfiguration/);
});

test.concurrent('the AWS CLI does the same', async () => {
  const wanted = configuration('daily', { Encryption: { SSES3: {} } }, { OptionalFields: ['Size', 'ETag'] });
  const name = ['--bucket', 'photos', '--id', 'daily'];
  expect(
    await aws(
      'put-bucket-inventory-configuration',
      ...name,
      '--inventory-configuration',
      JSON.stringify(wanted),
    ),
  ).toMatchObject({ exitCode: 0 });
  expect(JSON.parse((await aws('get-bucket-inventory-configuration', ...name)).stdout)).toEqual({
    InventoryConfiguration: wanted,
  });
  expect(await aws('delete-bucket-inventory-configuration', ...name)).toMatchObject({ exitCode: 0 });
  expect((await aws('get-bucket-inventory-configuration', ...name)).stderr).toContain(
    '(NoSuchConfiguration)',
  );
});

test.concurrent('both page through a list', async () => {
  const ids = ['a', 'b', 'c'];
  await Promise.all(ids.map((id) => putConfiguration(temporal, 'many', configuration(id))));
  await eventually(async () => expect(await listConfigurationNames(temporal, 'many')).toHaveLength(3));
  const first = await sdk().send(new List({ Bucket: 'many' }));
  expect(first.InventoryConfigurationList).toEqual(ids.slice(0, 2).map((id) => configuration(id)));
  expect(first.IsTruncated).toBe(true);
  const token = first.NextContinuationToken as string;
  const { stdout } = await aws(
    'list-bucket-inventory-configurations',
    '--bucket',
    'many',
    '--continuation-token',
    token,
  );
  expect(JSON.parse(stdout)).toEqual({
    ContinuationToken: token,
    InventoryConfigurationList: [configuration('c')],
    IsTruncated: false,
  });
});

test.concurrent('a key reaches only its own buckets and destinations', async () => {
  const to = (Prefix: string, rest = {}) => configuration('a', { Prefix, ...rest });
  expect(await refusal(sdk(TEAM).send(put('team-a', to('team/a'))))).toBe('allowed');
  for (const command of [
    put('photos', to('team')),
    put('team-a', to('teammate')),
    put('team-a', to('')),
    put('team-a', to('team', { Bucket: 'arn:aws:s3:::other' })),
    new Get({ Bucket: 'photos', Id: 'daily' }),
    new Delete({ Bucket: 'photos', Id: 'daily' }),
    new List({ Bucket: 'absent' }),
  ])
    expect(await refusal(sdk(TEAM).send(command))).toMatch(/^403 AccessDenied/);
  for (const wanted of [to('team/../other'), to('', { Bucket: 'file:///reports' })])
    expect(await refusal(sdk(TEAM).send(put('team-a', wanted)))).toMatch(/^400 InvalidArgument/);
});

test.concurrent('a table that is one bucket cannot be had under a name that a key is allowed', async () => {
  const team = { secret: TEAM.secretAccessKey, buckets: ['team-*'], destinations: ['*'] };
  const sources = { files: { url: store.url, objects: 'SELECT name AS key FROM s3meta.buckets' } };
  const { url: endpoint, close } = await serve(env, {
    ...OPERATOR,
    accessKeys: { team },
    source: 'files',
    sources,
  });
  const answers = [TEAM, OPERATOR].map((key) =>
    refusal(sdk(key, { endpoint }).send(put('team-b', configuration(key.accessKeyId)))),
  );
  expect(await Promise.all(answers).finally(close)).toEqual([
    expect.stringMatching(/^403 AccessDenied/),
    'allowed',
  ]);
});

test.concurrent("a put keeps the operator's source and limits", async () => {
  const ours = { Source: 'archive', RowsPerSecond: 100 };
  await putConfiguration(
    temporal,
    'limited',
    configuration('a', {}, { ...ours, Filter: { Prefix: 'old/' } }),
  );
  await sdk().send(put('limited', configuration('a')));
  expect((await getConfiguration(temporal, 'limited', 'a')).configuration).toEqual(
    configuration('a', {}, ours),
  );
  expect((await sdk().send(new Get({ Bucket: 'limited', Id: 'a' }))).InventoryConfiguration).toEqual(
    configuration('a'),
  );
});

test.concurrent("a put can neither aim the operator's Keep elsewhere nor make it act sooner", async () => {
  const weekly = { Schedule: { Frequency: 'Weekly' } };
  for (const [wanted, Keep] of [
    [configuration('k', { Format: 'Parquet' }, weekly), 4],
    [configuration('k', { Prefix: 'elsewhere' }, weekly), undefined],
    [configuration('k'), undefined],
  ]) {
    await putConfiguration(temporal, 'limited', configuration('k', {}, { ...weekly, Keep: 4 }));
    await sdk().send(put('limited', wanted));
    expect((await getConfiguration(temporal, 'limited', 'k')).configuration).toEqual({ ...wanted, Keep });
  }
});

test.concurrent("the operator's store and profile stay with the operator's folder", async () => {
  const store = { DestinationEndpoint: 'https://private.example', DestinationProfile: 'admin' };
  for (const [wanted, kept] of [
    [configuration('s', { Format: 'Parquet' }), store],
    [configuration('s', { Prefix: 'elsewhere' }), {}],
  ]) {
    await putConfiguration(temporal, 'limited', configuration('s', {}, store));
    await sdk().send(put('limited', wanted));
    expect((await getConfiguration(temporal, 'limited', 's')).configuration).toEqual({ ...wanted, ...kept });
  }
});

test.concurrent("errors have S3's names", async () => {
  const list = new List({ Bucket: 'photos' });
  for (const [client, command, expected] of [
    [sdk({ ...OPERATOR, secretAccessKey: 'wrong' }), list, '403 SignatureDoesNotMatch'],
    [sdk({ ...OPERATOR, accessKeyId: 'constructor' }), list, '403 InvalidAccessKeyId'],
    [sdk(OPERATOR, { systemClockOffset: -16 * 60_000 }), list, '403 RequestTimeTooSkewed'],
    [sdk(), put('photos', configuration('a', { Format: 'ORC' })), '400 InvalidArgument: .*ORC'],
    [
      sdk(),
      put('photos', configuration('a', {}, { OptionalFields: ['Colour'] })),
      '400 InvalidArgument: .*Colour',
    ],
    [sdk(), put('photos', configuration('a b')), '400 InvalidArgument'],
    [
      sdk(),
      new Put({ Bucket: 'photos', Id: 'b', InventoryConfiguration: configuration('a') }),
      '400 InvalidArgument',
    ],
    [sdk(), new List({ Bucket: 'photos', ContinuationToken: '?' }), '400 InvalidArgument'],
    [sdk(), put('absent', configuration('a')), '404 NoSuchBucket'],
    [sdk(), new Get({ Bucket: 'absent', Id: 'a' }), '404 NoSuchBucket'],
    [sdk(), new ListObjectsV2Command({ Bucket: 'photos' }), '501 NotImplemented'],
  ])
    expect(await refusal(client.send(command))).toMatch(new RegExp(`^${expected}`));
});

test.concurrent("another signer's requests: a bucket in the host name, bad XML, and a changed body", async () => {
  async function send(url: string, method: string, body?: string, sent = body) {
    const hash = Buffer.from(await crypto.subtle.digest('SHA-256', Buffer.from(body ?? ''))).toString('hex');
    const signer = new AwsV4Signer({
      ...OPERATOR,
      service: 's3',
      url,
      method,
      body,
      headers: { 'x-amz-content-sha256': hash },
    });
    const { host, pathname, search } = new URL(url);
    const headers = { ...Object.fromEntries((await signer.sign()).headers), host };
    const { status, text } = await ask(server.url + pathname + search, { method, headers, body: sent });
    return `${status} ${text}`;
  }
  expect(await send('http://absent.bucket.localhost/?inventory', 'GET')).toMatch(/^404 .*absent\.bucket/s);
  const url = `${server.url}/photos?inventory&id=a`;
  const wrap = (content: string) => `<InventoryConfiguration>${content}</InventoryConfiguration>`;
  for (const [body, expected] of [
    ['<InventoryConfiguration>', 'MalformedXML'],
    [wrap('<Id>a</Id><Id>b</Id>'), 'MalformedXML'],
    [`<!DOCTYPE a [<!ENTITY id "a">]>${wrap('<Id>&id;</Id>')}`, 'MalformedXML'],
    [wrap('<a>'.repeat(9) + '</a>'.repeat(9)), 'nested more than 8'],
    [wrap('<a>'.repeat(9000) + '</a>'.repeat(9000)), 'nested more than 8'],
    [wrap(' '.repeat(70_000)), 'MaxMessageLengthExceeded'],
    [wrap('<Source>other</Source>'), 'InvalidArgument.*Source'],
  ])
    expect(await send(url, 'PUT', body)).toMatch(new RegExp(`^400 .*${expected}`, 's'));
  expect(await send(url, 'PUT', wrap('a'), wrap('b'))).toContain('XAmzContentSHA256Mismatch');
  expect(await ask(url)).toMatchObject({ status: 403, text: expect.stringContaining('AccessDenied') });
  expect(server.logged.join()).not.toContain('secret');
});

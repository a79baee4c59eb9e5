import { InventoryOptionalField } from '@aws-sdk/client-s3';
import { expect, test } from 'vitest';
import { jobOf, parseConfiguration } from '../../../src/inventory/job/configuration.js';
import { chooseFields } from '../../../src/inventory/job/fields.js';
import { callWebhook } from '../../../src/inventory/outcomes/webhook.js';
import { loadSettings } from '../../../src/settings/settings.js';
import { jobSources } from '../../../src/workers/service/job-sources.js';
import { describeJob } from '../../../src/workflows/job/protocol.js';
import { configurationOf, startWebhook } from '../../workers/service/support.js';

const daily = (more = {}, destination = {}) => configurationOf('daily', 'reports', more, destination);

test("AWS's JSON becomes a job", () => {
  const json = daily(
    {
      IncludedObjectVersions: 'All',
      Filter: { Prefix: 'logs/' },
      OptionalFields: ['ETag', 'LAST_MODIFIED_DATE'],
    },
    { AccountId: '123456789012', Format: 'Parquet', Prefix: 'inventory/', Encryption: { SSES3: {} } },
  );
  expect(jobOf('photos', parseConfiguration('photos', json, { awsOnly: true }))).toMatchObject({
    id: 'daily',
    versions: 'all',
    prefix: 'logs/',
    format: 'parquet',
    fields: ['ETag', 'LastModifiedDate'],
    destination: { url: 's3://reports/inventory', encryption: { type: 'SSE-S3' } },
  });
  expect(jobOf('photos', daily({ OptionalFields: undefined })).fields).toEqual([]);
});

test.each(Object.values(InventoryOptionalField).filter((name) => name !== 'Size'))(
  "AWS's field %s is accepted, and skipped or named where the source lacks it",
  (name) => {
    const json = daily({ OptionalFields: ['Size', name] });
    const job = jobOf('photos', parseConfiguration('photos', json, { awsOnly: true }));
    expect(() => chooseFields(job, ['Size'])).toThrow(
      `The source cannot give ${name}. It has Bucket, Key, Size.`,
    );
    expect(chooseFields({ ...job, skipMissingFields: true }, ['Size'])).toEqual(['Bucket', 'Key', 'Size']);
  },
);

test.each([
  [daily({}, { Format: 'ORC' }), 'ORC is not supported'],
  [daily({ OptionalFields: ['Colour'] }), 'There is no field "Colour"'],
  [daily({ Id: '../up' }), 'cannot be an id'],
  [daily({}, { Prefix: 'a/../../b' }), 'is not allowed'],
  [daily({}, { Bucket: 'reports' }), 'Expected an ARN'],
  [daily({}, { Encryption: { SSEKMS: {} } }), 'KeyId'],
  [daily({ Schedule: { Frequency: 'Daily', Cron: '0 1 * * *' } }), 'either Frequency or Cron'],
  [daily({ Source: 'postgres://ann:secret@db/meta' }), /^Source: [^@]*never a URL\.$/],
  [daily({ Keep: 0 }), 'Keep'],
  [daily({ IsEnable: true }), 'IsEnable'],
  [null, 'The configuration'],
])('a bad configuration is refused with the reason (%#)', (json, reason) => {
  expect(() => parseConfiguration('photos', json)).toThrow(reason);
  expect(() => parseConfiguration('photos', json)).toThrow(
    expect.objectContaining({ code: 'InvalidArgument' }),
  );
});

test.each([
  daily({ Source: 'other' }),
  daily({ Keep: 1 }),
  daily({ MaxLossPercent: 100 }),
  daily({ Announce: true }),
  daily({}, { Bucket: 'file:///etc' }),
  daily({ Schedule: { Cron: '* * * * *' } }),
])("our own members are an operator's alone (%#)", (json) => {
  expect(parseConfiguration('photos', json)).toEqual(json);
  expect(() => parseConfiguration('photos', json, { awsOnly: true })).toThrow();
});

test('a job names the default source without its credentials, and a missing one is explained', async () => {
  const sources = await jobSources(loadSettings({ source: 'postgres://ann:secret@db:5432/meta' }, {}));
  expect((await sources.jobFor('photos', daily())).source).toBe('postgres://db:5432/meta');
  const none = await jobSources(loadSettings({}, {}));
  await expect(none.sourceOf(await none.jobFor('photos', daily()))).rejects.toThrow('no STOCKTAKE_SOURCE');
});

test("a configuration cannot reach beyond its source's bucket or prefix", async () => {
  const { jobFor, sourceOf } = await jobSources(loadSettings({ source: 's3://photos/ann/' }, {}));
  const open = async (bucket, more = {}) => sourceOf(await jobFor(bucket, daily(more)));
  expect((await jobFor('photos', daily())).prefix).toBe('ann/');
  await open('photos', { Filter: { Prefix: 'ann/2027/' } });
  await expect(open('photos', { Filter: { Prefix: '' } })).rejects.toThrow('only keys under "ann/"');
  await expect(open('videos')).rejects.toThrow('not "videos"');
});

test("a job's summary fits Temporal's limit and keeps names as text", () => {
  const summary = describeJob(jobOf(`\`![x](y)${'😀'.repeat(200)}`, daily({}, { Prefix: 'é'.repeat(500) })));
  expect(Buffer.byteLength(JSON.stringify(summary))).toBeLessThan(370);
  expect(summary.match(/`/g)).toHaveLength(4);
});

test('a webhook is tried again only if that can help, and its URL is in no error', async () => {
  const webhook = await startWebhook([503, 404]);
  const call = () => callWebhook(webhook.url, { id: 'daily', bucket: '<!channel>', error: 'No.' } as never);
  await expect(call()).rejects.toMatchObject({ name: 'Error' });
  await expect(call()).rejects.toMatchObject({ name: 'PermanentError' });
  await call();
  expect(webhook.calls).toMatchObject([
    {
      text: 'Inventory "daily" of &lt;!channel&gt; failed: No.',
      authorization: `Basic ${btoa('ann:hook-secret')}`,
    },
  ]);
  webhook.close();
  await expect(call()).rejects.toThrow(/^Cannot reach the webhook \(\w+\)\.$/);
});

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { openInventory } from '../../src/client/inventory.js';
import { connectTemporal } from '../../src/temporal/connect.js';
import { createNamespace, eventually, stocktake, tempDir } from '../support/index.js';
import { configurationOf } from '../workers/service/support.js';

/** Enabled, and never due during a test. */
const RARELY = { IsEnabled: true, Schedule: { Cron: 'CRON_TZ=Europe/Berlin 0 0 3 1 1 * 2099' } };
const ENTRIES = [
  {
    bucket: 'média: a b',
    configuration: configurationOf(
      'all',
      'reports',
      {
        ...RARELY,
        IncludedObjectVersions: 'All',
        Filter: { Prefix: 'a "b"\\ #\t\u2028\u202e😀/' },
        DestinationEndpoint: 'https://s3.example.com',
        DestinationProfile: 'backup',
        Source: 'files',
        Incremental: true,
        DeadlineHours: 0.5,
        Keep: 30,
        MaxLossPercent: 0,
        Announce: false,
      },
      { Format: 'Parquet', Prefix: 'inventory', Encryption: { SSEKMS: { KeyId: 'key' } } },
    ),
  },
  { bucket: 'photos', configuration: configurationOf('daily', '/reports') },
  {
    bucket: 'photos',
    configuration: configurationOf('orphans', 'reports', {
      Reconcile: { With: 's3://media/photos', Grace: '2h', Ignore: ['tmp/**'] },
    }),
  },
];
const changed = (index, members) =>
  ENTRIES.with(index, { ...ENTRIES[index], configuration: { ...ENTRIES[index].configuration, ...members } });

let env, client, inventory;
beforeAll(async () => {
  const settings = join(tempDir(), 'stocktake.yaml');
  writeFileSync(settings, 'sources: { files: { url: "postgres://ann:hunter2@db.example.com/app" } }');
  env = { ...(await createNamespace()), STOCKTAKE_CONFIG: settings };
  Object.assign(process.env, env);
  [client, inventory] = [await connectTemporal(), openInventory()];
});
afterAll(() => Promise.all([client.connection.close(), inventory.close()]));

const schedule = (words, input?) => stocktake(['inventory', 'schedule', ...words.split(' ')], { env, input });
const apply = async (entries, options?) =>
  (await inventory.configurations.apply(entries, options)).configurations.map(({ outcome }) => outcome);
const expectStored = (entries) =>
  eventually(async () => expect(await inventory.configurations.export()).toEqual(entries), 1000);

test('a list with any mistake changes nothing, and each mistake is named', async () => {
  const [, daily, orphans] = ENTRIES;
  const many = Array.from({ length: 25 }, (_, n) => ({ ...daily, bucket: `a/${n}` }));
  const mistakes = [
    [[], 'has no configurations'],
    [daily, 'Expected a list'],
    [[daily, null], 'Entry 2: Invalid input: expected object'],
    [
      [{ Bucket: 'photos', configuration: daily.configuration }],
      'Entry 1 (daily): Unrecognized key: "Bucket"',
    ],
    [changed(1, { keep: 3 }), 'Entry 2 (photos/daily): The configuration: Unrecognized key: "keep"'],
    [changed(1, { Keep: '3' }), 'Entry 2 (photos/daily): Keep: '],
    [changed(2, { Keep: 3 }), 'Entry 3 (photos/orphans): A reconciliation takes no Keep'],
    [[daily, orphans, daily], 'Entry 3 (photos/daily): An earlier entry has the same bucket and Id'],
    [changed(2, { Source: 'flies' }), /Entry 3 .* no source "flies" in the settings \(they have: files\)/],
    [changed(2, { Schedule: { Cron: '61 2 * * *' } }), /Entry 3 .* Schedule.Cron: Minute is not in range/],
    [changed(1, { DestinationEndpoint: 'https://ann:hunter2@s3.example.com' }), 'cannot hold credentials'],
    [many, /Entry 20 .*\nThere are 25 problems in all/],
  ];
  for (const [entries, message] of mistakes)
    await expect(apply(entries, { removeOthers: true })).rejects.toThrow(message);
  expect(await apply(changed(2, { Source: 'flies' }), { anySource: true, dryRun: true })).toEqual(
    Array(3).fill('created'),
  );
  await expect(apply(ENTRIES, { dryrun: true })).rejects.toThrow('has no option "dryrun"');
  // Unlike a list, a description does not lag.
  await expect(inventory.configurations.get('photos', 'daily')).rejects.toThrow('has no configuration');
  expect(await schedule('export')).toMatchObject({ exitCode: 1, stdout: '' });
});

test('what is exported applies as it is, and only what differs is written', async () => {
  expect(await apply(ENTRIES.toReversed())).toEqual(['created', 'created', 'created']);
  await expectStored(ENTRIES);
  const { stdout: exported } = await schedule('export');
  expect(JSON.parse(exported)).toEqual(ENTRIES);

  const [paused, untouched] = ['média: a b/all', 'photos/daily'].map((name) =>
    client.schedule.getHandle(`configuration/${name}`),
  );
  await paused.pause();
  await expectStored(changed(0, { IsEnabled: false }));
  await inventory.configurations.delete('photos', 'orphans');
  expect((await schedule('apply -', `\ufeff${exported.replaceAll('\n', '\r\n')}`)).stdout).toBe(
    'changed  média: a b/all: IsEnabled\ncreated  photos/orphans\n1 created, 1 changed, 1 unchanged.',
  );
  await expectStored(ENTRIES);
  expect((await untouched.describe()).info.lastUpdatedAt).toBeUndefined();
  expect(await apply(changed(1, { Keep: undefined }))).toEqual(Array(3).fill('unchanged'));
});

test('a file whose texts would be misread is refused', async () => {
  const withPrefix = (prefix: string) =>
    `[\n${JSON.stringify(changed(1, { Filter: { Prefix: '?' } })[1]).replace('"?"', prefix)}\n]`;
  for (const prefix of [String.raw`"logs\archive"`, '"logs\n archive"', '*hunter2']) {
    const { exitCode, stderr } = await schedule('apply - --dry-run', withPrefix(prefix));
    expect({ exitCode, stderr }).toEqual({
      exitCode: 2,
      stderr: expect.stringContaining('line 2 is not valid JSON'),
    });
    expect(stderr).not.toContain('hunter2');
  }

  const entry = changed(1, { Filter: { Prefix: 'média/' } })[1];
  const encoded = (value) => [
    Buffer.from(JSON.stringify(value), 'latin1'),
    Buffer.from(`\ufeff${JSON.stringify(value)}`, 'utf16le'),
  ];
  for (const [words, value] of [
    ['apply - --dry-run', [entry]],
    ['put --bucket photos --inventory-configuration -', entry.configuration],
  ])
    for (const input of encoded(value))
      expect(await schedule(words, input)).toMatchObject({
        exitCode: 2,
        stderr: expect.stringContaining('Save it as UTF-8'),
      });
});

test('others are removed only when asked, and never for a file that is empty or cut short', async () => {
  await apply(ENTRIES);
  await expectStored(ENTRIES);
  const whole = JSON.stringify(ENTRIES, null, 2);
  const damaged = {
    '': 'it is empty',
    [whole.slice(0, whole.indexOf('\n  },') + 4)]: 'cut short',
    '- { "bucket": "photos" }': 'not a JSON list',
    [whole.replace('"Keep": 30', '"Keep": 30, "Keep": 3')]: 'gives a member for the second time',
  };
  for (const [input, message] of Object.entries(damaged))
    expect(await schedule('apply - --remove-others', input)).toMatchObject({
      exitCode: 2,
      stderr: expect.stringContaining(message),
    });

  const one = [ENTRIES[1]];
  expect(await apply(one)).toEqual(['left', 'unchanged', 'left']);
  expect(await apply(one, { removeOthers: true, dryRun: true })).toEqual(['removed', 'unchanged', 'removed']);
  expect(await inventory.configurations.export()).toEqual(ENTRIES);
  expect(await apply(one, { removeOthers: true })).toEqual(['removed', 'unchanged', 'removed']);
  expect(await inventory.configurations.export()).toEqual(one);
});

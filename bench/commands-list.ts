// What bench/commands.ts measures. Each list runs in its order, and can run again.
// Those that read reports are in answers-list.ts.
import { pathToFileURL } from 'node:url';
import pRetry from 'p-retry';
import { createClient as createHttpClient } from '../src/client/http.js';
import { type Configuration, createClient, type StocktakeClient } from '../src/client/index.js';

/** What follows a comma in a name is only a remark. */
export const COMMAND_LINES: [name: string, flags?: string, env?: Record<string, string>][] = [
  ['--help'],
  ['inventory run --help'],
  ['setup', 'temporal'],
  ['doctor'],
  ['inventory run', '--bucket tiny'],
  ['inventory run, with its own Temporal counted as ours', '--bucket tiny', { TEMPORAL_ADDRESS: '' }],
  ['inventory schedule put', '--bucket tiny --to scheduled'],
  ['inventory schedule get', '--bucket tiny'],
  ['inventory schedule trigger --wait', '--bucket tiny'],
  ['inventory schedule put, of a slow job', '--bucket slow --to scheduled --rows-per-second 1'],
  ['inventory schedule trigger', '--bucket slow'],
  ['inventory schedule list'],
  ['inventory schedule export'],
  ['jobs list'],
  ['jobs show', '--bucket slow'],
  ['jobs pause', '--bucket slow'],
  ['jobs throttle', '--bucket slow --rows-per-second 2'],
  ['jobs resume', '--bucket slow'],
  ['jobs cancel', '--bucket slow'],
  ['inventory schedule delete', '--bucket slow'],
  ['jobs usage'],
  ['counters import', 'actions.csv'],
  ['counters watchlist add', '--user bob'],
  ['counters watchlist list'],
  ['counters watchlist remove', '--user bob'],
  ['counters show'],
  ['counters events'],
  ['counters forget', 'bob'],
];

export const READING_PATHS = [
  '/',
  '/healthz',
  '/openapi.json',
  '/v1/info',
  '/v1/counts?by=action',
  '/v1/events',
  '/v1/names?containing=a',
  '/v1/watchlist',
  '/v1/jobs',
  '/v1/workers',
  '/v1/configurations',
  '/v1/schedules',
];

export function configurationXml(id: string): string {
  return `<InventoryConfiguration><Id>${id}</Id><IsEnabled>false</IsEnabled>
    <IncludedObjectVersions>Current</IncludedObjectVersions><Schedule><Frequency>Daily</Frequency></Schedule>
    <Destination><S3BucketDestination><Bucket>arn:aws:s3:::reports</Bucket><Format>CSV</Format>
    </S3BucketDestination></Destination></InventoryConfiguration>`;
}

export function libraryCalls(destination: string): [name: string, call: () => unknown][] {
  const configuration: Configuration = {
    Id: 'library',
    IsEnabled: false,
    IncludedObjectVersions: 'Current',
    Schedule: { Frequency: 'Daily' },
    Destination: { S3BucketDestination: { Bucket: pathToFileURL(destination).href, Format: 'CSV' } },
    RowsPerSecond: 1,
  };
  let client: StocktakeClient;
  let job: string;
  const untilRunning = async (): Promise<void> => {
    if (!(await client.jobs.show(job)).running) throw new Error('The job has not started.');
  };
  return [
    ['createClient()', () => (client = createClient())],
    ['log()', () => client.log('cat', 'login')],
    ['flush()', () => client.flush()],
    ['counts()', () => client.counts()],
    ['events()', () => client.events()],
    ['watchlist.add()', () => client.watchlist.add({ users: ['cat'] })],
    ['watchlist.list()', () => client.watchlist.list()],
    ['watchlist.remove()', () => client.watchlist.remove({ users: ['cat'] })],
    ['forget()', () => client.forget('cat')],
    ['configurations.put()', () => client.configurations.put('slow', configuration)],
    ['configurations.get()', () => client.configurations.get('slow', 'library')],
    ['configurations.list()', () => client.configurations.list()],
    [
      'configurations.trigger()',
      async () => ({ job } = await client.configurations.trigger('slow', 'library')),
    ],
    [
      'a triggered job, until it runs',
      () => pRetry(untilRunning, { retries: 600, factor: 1, minTimeout: 50 }),
    ],
    ['jobs.list()', () => client.jobs.list()],
    ['jobs.show()', () => client.jobs.show(job)],
    ['jobs.pause()', () => client.jobs.pause(job)],
    ['jobs.throttle()', () => client.jobs.throttle(job, 2)],
    ['jobs.resume()', () => client.jobs.resume(job)],
    ['jobs.cancel()', () => client.jobs.cancel(job)],
    ['jobs.usage()', () => client.jobs.usage()],
    ['configurations.delete()', () => client.configurations.delete('slow', 'library')],
    ['close()', () => client.close()],
  ];
}

export function httpClientCalls(url: string): [name: string, call: () => unknown][] {
  const client = createHttpClient({ url });
  return [
    ['log(), over HTTP', () => client.log('cat', 'login')],
    ['flush(), over HTTP', () => client.flush()],
    ['counts(), over HTTP', () => client.counts()],
    ['close(), over HTTP', () => client.close()],
  ];
}

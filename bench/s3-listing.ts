import { fork } from 'node:child_process';
import { once } from 'node:events';
import { paginateListObjectsV2, S3Client } from '@aws-sdk/client-s3';
import { execa } from 'execa';
import { formatCount, printTable } from '../src/cli/common/terminal.js';
import type { S3Env } from '../src/local/index.js';
import { SHAPES } from '../test/support/key-shapes.js';
import { ensureTool } from '../test/support/tools.js';
import { describeRun, timeInventory } from './inventory-store.js';
import type { Served } from './s3-listing-store.js';
import { type Bench, printResults } from './support/index.js';

export const PAGE_KEYS = 1000;
const PAGE_MS = 50;
/** A baseline makes one request at a time, so its pace over these pages gives its time for all of them. */
const BASELINE_PAGES = 100;

export async function run(bench: Bench): Promise<void> {
  const objects = Math.round(5_000_000 * bench.scale);
  const pages = Math.ceil(objects / PAGE_KEYS);
  const [temporal, rclone] = await Promise.all([bench.temporal(), ensureTool('rclone')]);

  async function inventory(shape: string, count: number) {
    const { value, served } = await withStore(shape, count, count, (env) =>
      timeInventory(bench, ['--source', 's3://bucket'], { ...env, TEMPORAL_ADDRESS: temporal.address }),
    );
    if (value.objects !== count) throw new Error(`The report has ${value.objects} objects, not ${count}.`);
    return { ...value, requests: served.requests };
  }

  // This first run also warms Temporal up.
  const fifth = await inventory('flat random', Math.round(objects / 5));
  const rows = [];
  for (const shape of Object.keys(SHAPES)) {
    const ours = await inventory(shape, objects);
    // The two mostly wait, and there is a core for each.
    const [serial, byRclone] = await Promise.all([
      baselineSeconds(shape, objects, pageSerially),
      baselineSeconds(shape, objects, (env) => listWithRclone(rclone, env)),
    ]);
    rows.push({ shape, ours, serial, byRclone });
    console.error(`${shape}: ${describeRun(ours)}`);
  }

  const times = (ratio: number): string => `${ratio.toFixed(ratio < 2 ? 2 : 1)}x`;
  const megabytes = (bytes: number): string => `${Math.round(bytes / 1e6)} MB`;
  printTable(
    [`${formatCount(objects)} keys`, 'inventory run', 'Serial paging', 'rclone', 'Requests', 'Memory'],
    rows.map(({ shape, ours, serial, byRclone }) => [
      shape,
      describeRun(ours),
      `${serial.toFixed(0)} s, ${times(serial / ours.seconds)}`,
      `${byRclone.toFixed(0)} s, ${times(byRclone / ours.seconds)}`,
      times(ours.requests / pages),
      megabytes(ours.peakBytes),
    ]),
  );
  console.log(`The baselines' times are computed from their pace over the first ${BASELINE_PAGES} pages.\n`);

  const overSerial = Math.min(...rows.map(({ ours, serial }) => serial / ours.seconds));
  const overRclone = Math.min(...rows.map(({ ours, byRclone }) => byRclone / ours.seconds));
  const requests = Math.max(...rows.map(({ ours }) => ours.requests / pages));
  const peak = Math.max(...rows.map(({ ours }) => ours.peakBytes));
  const flatPeak = rows[0]?.ours.peakBytes ?? 0;
  printResults([
    {
      measure: 'Worst speed against serial paging',
      result: times(overSerial),
      target: 'at least 10x',
      met: overSerial >= 10,
    },
    {
      measure: 'Worst speed against rclone',
      result: times(overRclone),
      target: 'at least 2x',
      met: overRclone >= 2,
    },
    {
      measure: 'Most requests against serial paging',
      result: times(requests),
      target: 'at most 1.3x',
      met: requests <= 1.3,
    },
    { measure: 'Most memory', result: megabytes(peak), target: 'under 600 MB', met: peak < 600e6 },
    {
      measure: 'Memory for flat keys: a fifth of them, then all',
      result: `${megabytes(fifth.peakBytes)}, ${megabytes(flatPeak)}`,
      target: 'level',
      met: flatPeak < 1.25 * fifth.peakBytes,
    },
  ]);
}

/** How long `list` would take over a whole bucket, by its pace over the first pages. */
export async function baselineSeconds(
  shape: string,
  objects: number,
  list: (env: S3Env) => Promise<unknown>,
  pageMs = PAGE_MS,
  pages = BASELINE_PAGES,
): Promise<number> {
  const { served } = await withStore(shape, objects, Math.min(objects, pages * PAGE_KEYS), list, pageMs);
  if (served.mostInFlight > 1) throw new Error('A baseline listed in parallel, so its pace proves nothing.');
  return (served.seconds / (served.requests - 1)) * Math.ceil(objects / PAGE_KEYS);
}

/** Serves the first `listed` keys of a bucket while `work` runs. */
export async function withStore<T>(
  shape: string,
  count: number,
  listed: number,
  work: (env: S3Env, served: () => Promise<Served>) => Promise<T>,
  pageMs = PAGE_MS,
) {
  const store = fork(
    new URL('./s3-listing-store.ts', import.meta.url),
    [shape, count, listed, pageMs].map(String),
  );
  try {
    const [env] = await once(store, 'message');
    const served = async (): Promise<Served> => {
      store.send('served');
      return (await once(store, 'message'))[0];
    };
    return { value: await work(env, served), served: await served() };
  } finally {
    store.kill();
  }
}

/** As a script would, with the SDK's paginator. It keeps nothing. */
export async function pageSerially(env: S3Env): Promise<void> {
  const client = new S3Client({
    endpoint: env.AWS_ENDPOINT_URL,
    region: env.AWS_REGION,
    credentials: { accessKeyId: env.AWS_ACCESS_KEY_ID, secretAccessKey: env.AWS_SECRET_ACCESS_KEY },
  });
  for await (const _ of paginateListObjectsV2({ client }, { Bucket: 'bucket' }));
  client.destroy();
}

/** Names only, which spares rclone any request for an object's time or type. */
export async function listWithRclone(rclone: string, env: S3Env): Promise<void> {
  await execa(rclone, ['lsf', '-R', ...rcloneOptions(env), ':s3:bucket'], {
    env,
    stdout: 'ignore',
  });
}

export function rcloneOptions(env: S3Env): string[] {
  const store = ['--s3-provider=Other', '--s3-env-auth', `--s3-endpoint=${env.AWS_ENDPOINT_URL}`];
  return ['--fast-list', '--config=', ...store, '--s3-list-version=2', '--s3-list-url-encode=true'];
}

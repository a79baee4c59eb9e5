import { formatCount } from '../src/cli/common/terminal.js';
import { sql } from '../test/support/sharded-layout.js';
import { SUPABASE_INDEXES, SUPABASE_TABLES } from '../test/support/supabase-store.js';
import {
  BUCKET,
  describeRun,
  flushToDisk,
  startStoreServer,
  timeCopy,
  timeInventory,
} from './inventory-store.js';
import { type Bench, printResults } from './support/index.js';

const SAME_VALUES = `
  SELECT bucket_id, name, coalesce((metadata ->> 'size')::bigint, 0), updated_at, btrim(metadata ->> 'eTag', '"'), 'STANDARD'
  FROM storage.objects WHERE bucket_id = '${BUCKET}'`;

/** Keys are a user's folder and a file, and rows lie in the order of upload, as an app leaves them. */
function fill(first: number, last: number): string {
  return `
    INSERT INTO storage.objects (id, bucket_id, name, created_at, updated_at, metadata, version, owner_id)
    SELECT md5(n::text)::uuid, '${BUCKET}', owner || '/IMG_' || n || '.jpg', written, written,
      format('{"eTag": "\\"%s\\"", "size": %s, "mimetype": "image/jpeg", "cacheControl": "max-age=3600", '
        '"lastModified": "2026-01-01T00:00:00.000Z", "contentLength": %2$s, "httpStatusCode": 200}',
        md5(n::text), abs(hashint4(n) % 4000000))::jsonb,
      owner, owner
    FROM (
      SELECT n, md5((hashint4(n) % 20000)::text)::uuid::text AS owner, timestamptz '2024-01-01Z' + n * interval '13.007 s' AS written
      FROM generate_series(${first}, ${last}) n OFFSET 0
    ) AS made_up`;
}

export async function run(bench: Bench): Promise<void> {
  const objects = Math.round(5_000_000 * bench.scale);
  const [{ url }, temporal] = await Promise.all([startStoreServer(bench), bench.temporal()]);
  console.error(`Building a table of ${formatCount(objects)} objects...`);
  await sql(url, `${SUPABASE_TABLES}; INSERT INTO storage.buckets VALUES ('${BUCKET}', '${BUCKET}')`);
  const half = Math.floor(objects / 2);
  await Promise.all([sql(url, fill(1, half)), sql(url, fill(half + 1, objects))]);
  await sql(url, SUPABASE_INDEXES);
  await sql(url, 'VACUUM storage.objects');
  await flushToDisk(url);

  const env = { TEMPORAL_ADDRESS: temporal.address };
  // These first runs also warm the caches of PostgreSQL and Temporal.
  await timeInventory(bench, ['--source', url, '--prefix', '00'], env);
  const bare = await timeCopy(bench, [url], SAME_VALUES);
  const gzip = await timeCopy(bench, [url], SAME_VALUES, 'gzip');
  const ours = await timeInventory(bench, ['--source', url], env);
  if (ours.objects !== objects) throw new Error(`The report has ${ours.objects} objects, not ${objects}.`);

  const ratio = gzip.seconds / ours.seconds;
  printResults([
    { measure: `inventory run, ${formatCount(objects)} objects`, result: describeRun(ours) },
    { measure: 'COPY | gzip', result: `${gzip.seconds.toFixed(1)} s` },
    { measure: 'Bare COPY', result: `${bare.seconds.toFixed(1)} s` },
    {
      measure: 'Speed against COPY | gzip',
      result: `${ratio.toFixed(2)}x`,
      target: 'at least 2x',
      met: ratio >= 2,
    },
    { measure: 'Size against COPY | gzip', result: `${(ours.reportBytes / gzip.bytes).toFixed(2)}x` },
    {
      measure: 'Peak memory',
      result: `${Math.round(ours.peakBytes / 1e6)} MB`,
      target: 'under 600 MB',
      met: ours.peakBytes < 600e6,
    },
  ]);
}

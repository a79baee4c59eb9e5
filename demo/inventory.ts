import { readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { formatCount } from '../src/cli/common/terminal.js';
import type { Manifest } from '../src/report-format/manifest.js';
import { addFilledBucket, createStore, sql } from '../test/support/sharded-layout.js';
import { showAndRun } from './command.js';

const OBJECTS = 400_000;
const DESTINATION = 'inventory';
export const DEMO_REPORTS = `${DESTINATION}/media/demo`;
/** Each takes the hash of an object that is there, and so belongs on that shard. */
const ADD_VIDEOS = `
  INSERT INTO s3db.objects (bucket_id, key, key_hash, is_latest, size)
  SELECT bucket_id, 'videos/' || row_number() OVER () || '.mp4', key_hash, true, 500000000
  FROM s3db.objects WHERE bucket_id = $1 LIMIT 2000`;

export async function demoInventory(server: string): Promise<void> {
  console.log(`Building a store of ${formatCount(OBJECTS)} made-up objects on four shards...`);
  const store = await createStore([server], 'store', 4);
  const bucketId = await addFilledBucket(store, 'media', OBJECTS, 256);
  // An earlier demo's report came from another server, so the id would be refused.
  await rm(DEMO_REPORTS, { recursive: true, force: true });

  const source = new URL(store.url);
  const env = { PGPASSWORD: decodeURIComponent(source.password) };
  source.password = '';
  const bucket = [source.href, '--bucket', 'media'];
  await showAndRun(['du', ...bucket, '--top', '5'], env);
  const output = await showAndRun(['inventory', 'run', ...bucket, '--id', 'demo'], env);

  const manifest: Manifest = JSON.parse(await readFile(output.split('\n').at(-1) as string, 'utf8'));
  const rows = gunzipSync(await readFile(join(DESTINATION, manifest.files[0]?.key as string))).toString();
  console.log(`\nThe first rows (${manifest.fileSchema}):\n\n${rows.split('\n', 5).join('\n')}`);

  console.log('\nAdding a folder of videos to the store...');
  await sql(store.shardUrls[0] as string, ADD_VIDEOS, [bucketId]);
  await showAndRun(['inventory', 'run', ...bucket, '--id', 'demo'], env);
  await showAndRun(['report', 'list', DEMO_REPORTS]);
  await showAndRun(['report', 'history', DEMO_REPORTS, '--depth', '1', '--top', '3']);
}

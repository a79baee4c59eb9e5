import { readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { formatCount } from '../src/cli/common/terminal.js';
import type { Manifest } from '../src/report-format/manifest.js';
import { addFilledBucket, createStore } from '../test/support/sharded-layout.js';
import { showAndRun } from './command.js';

const OBJECTS = 400_000;
const DESTINATION = 'inventory';
export const DEMO_REPORTS = `${DESTINATION}/media/demo`;

export async function demoInventory(server: string): Promise<void> {
  console.log(`Building a store of ${formatCount(OBJECTS)} made-up objects on four shards...`);
  const store = await createStore([server], 'store', 4);
  await addFilledBucket(store, 'media', OBJECTS, 256);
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
}

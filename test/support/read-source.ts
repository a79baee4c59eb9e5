import { expect } from 'vitest';
import { csvRowEncoder } from '../../src/inventory/formats/csv-rows.js';
import { buildJob } from '../../src/inventory/job/build.js';
import { tilesWholeBucket, WHOLE_BUCKET } from '../../src/inventory/job/regions.js';
import { wholeRows } from '../../src/inventory/rows/batches.js';
import { postgresSource } from '../../src/inventory/sources/postgres/index.js';
import { fieldsNamed } from '../../src/report-format/fields.js';

/** Plans and reads a PostgreSQL source to the end as a job does, without the cost of Temporal and files. */
export async function readSource(settings, options = {}, betweenGroups = async () => {}) {
  const source = postgresSource(settings);
  const job = buildJob({ source: 'test', bucket: 'media', destination: { url: '/' }, ...options });
  const facts = await source.inspect(job);
  const fields = fieldsNamed(['Bucket', 'Key', ...facts.fields]);
  const [lines, covered, reasons] = [[], [], []];
  const groups = await source.plan(job, [{ regions: [WHOLE_BUCKET], reason: 'unread' }]);
  const sizes = [];
  for (const group of groups) {
    const chunks = [];
    const write = async (bytes) => void chunks.push(bytes);
    const result = await source.read({
      job,
      facts,
      group,
      fields: fields.slice(1),
      write,
      signal: new AbortController().signal,
    });
    if (result.remainder.regions.length > 0) {
      reasons.push(result.remainder.reason);
      groups.push(...(await source.plan(job, [result.remainder])));
    }
    if (result.covered.length === 0) continue;
    const batch = wholeRows(Buffer.concat(chunks), -1);
    covered.push(...result.covered);
    sizes.push(batch.rows);
    lines.push(String(csvRowEncoder(job.bucket, fields)(batch.bytes)).split('\n').slice(0, -1));
    await betweenGroups();
  }
  expect(tilesWholeBucket(covered)).toBe(true);
  const keys = lines.flat().map((line) => decodeURIComponent(line.split('"')[3]));
  return { facts, lines: lines.flat().sort(), keys: keys.sort(), sizes, reasons };
}

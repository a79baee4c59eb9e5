import { fieldsNamed } from '../../report-format/fields.js';
import { csvRowEncoder } from '../formats/csv-rows.js';
import type { Job } from '../job/job.js';
import { WHOLE_BUCKET } from '../job/regions.js';
import type { BucketFacts, Source } from '../job/source.js';
import { wholeRows } from '../rows/batches.js';

/** A bucket's first few objects as lines of a CSV report, read just as a job would read them. */
export async function sampleLines(
  source: Source,
  job: Job,
  facts: BucketFacts,
  count: number,
): Promise<string[]> {
  const fields = fieldsNamed(['Bucket', 'Key', ...facts.fields]);
  const lines: string[] = [];
  for (const group of await source.plan(job, [{ regions: [WHOLE_BUCKET], reason: 'unread' }])) {
    const enough = new AbortController();
    let bytes = Buffer.alloc(0);
    const write = async (more: Buffer): Promise<void> => {
      bytes = Buffer.concat([bytes, more]);
      if (wholeRows(bytes, -1).rows >= count) enough.abort();
      enough.signal.throwIfAborted();
    };
    await source
      .read({ job, facts, group, fields: fields.slice(1), write, signal: enough.signal })
      .catch((error) => {
        if (!enough.signal.aborted) throw error;
      });
    lines.push(
      ...csvRowEncoder(
        job.bucket,
        fields,
      )(wholeRows(bytes, -1).bytes)
        .toString()
        .split('\n', count)
        .filter(Boolean),
    );
    if (lines.length >= count) break;
  }
  return lines.slice(0, count);
}

import { crc32 } from 'node:zlib';
import { fieldsNamed } from '../../report-format/fields.js';
import { FORMATS } from '../../report-format/formats.js';
import type { Storage } from '../../storage/storage.js';
import { dataKey, type Run } from '../job/run.js';
import type { DataFile } from '../job/staging.js';
import type { RowBatch } from '../rows/batches.js';
import { loadEncoder } from './encoder.js';

/** The data files of one attempt at a group. */
export interface GroupFiles {
  readonly files: DataFile[];
  /** Stages the rows in as many files as their size takes, and returns those. */
  write(batches: AsyncIterable<RowBatch>): Promise<DataFile[]>;
  /** Adds a file that is somewhere already. */
  add(file: Omit<DataFile, 'key'>): DataFile;
}

/** `attempt` names the staged files, and `group` those in the destination. */
export async function groupFiles(
  staging: Storage,
  run: Run,
  { attempt, group }: { attempt: string; group: string },
  signal: AbortSignal,
): Promise<GroupFiles> {
  const encoder = await loadEncoder(run.job.format);
  const encodeFile = encoder.open(run.job.bucket, fieldsNamed(run.fields), run.job.fileBytes);
  const { extension } = FORMATS[run.job.format];
  const files: DataFile[] = [];

  function add(file: Omit<DataFile, 'key'>): DataFile {
    const named = { ...file, key: dataKey(run.runId, `${group}/${files.length}`, extension) };
    files.push(named);
    return named;
  }

  async function write(input: AsyncIterable<RowBatch>): Promise<DataFile[]> {
    const first = files.length;
    const batches = input[Symbol.asyncIterator]();
    let next = await batches.next();
    while (!next.done) {
      const counts = { rows: 0, objectBytes: 0, crc32: 0 };
      let size = 0;
      async function* batchesOfFile(): AsyncIterable<Buffer> {
        do {
          const batch: RowBatch = next.value;
          counts.rows += batch.rows;
          counts.objectBytes += batch.objectBytes;
          yield batch.bytes;
          next = await batches.next();
        } while (!next.done && size < run.job.fileBytes);
      }
      async function* bytesOfFile(): AsyncIterable<Buffer> {
        for await (const bytes of encodeFile(batchesOfFile())) {
          size += bytes.length;
          counts.crc32 = crc32(bytes, counts.crc32);
          yield bytes;
        }
      }
      const stagedKey = `${attempt}.${files.length}${extension}`;
      const stored = await staging.put(stagedKey, bytesOfFile(), signal);
      add({ ...stored, ...counts, origin: { place: 'staging', key: stagedKey } });
    }
    return files.slice(first);
  }

  return { files, write, add };
}

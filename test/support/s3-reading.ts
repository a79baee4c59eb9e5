import { expect } from 'vitest';
import type { Job } from '../../src/inventory/job/job.js';
import { type Region, tilesWholeBucket, WHOLE_BUCKET } from '../../src/inventory/job/regions.js';
import type { Group, Remainder, Source } from '../../src/inventory/job/source.js';
import { isQuoted, timestampAt, viewOf } from '../../src/inventory/rows/rows.js';
import { type Field, type FieldName, fieldsNamed } from '../../src/report-format/fields.js';

export type Row = Partial<Record<FieldName, unknown>> & { Key: string };

export function s3Job(overrides: Partial<Job> = {}): Job {
  return {
    source: 's3://',
    bucket: 'bucket',
    prefix: '',
    versions: 'current',
    id: 'default',
    destination: { url: '/unused' },
    format: 'csv',
    fields: 'default',
    strategy: 'auto',
    chunksPerGroup: 1,
    concurrency: 8,
    fileBytes: 1e9,
    ...overrides,
  };
}

/** Plans and reads as the workflow does, and checks what the workflow relies on. */
export async function readBucket(source: Source, job: Job, names: FieldName[] = []) {
  const fields = fieldsNamed(['Key', ...names]);
  const signal = new AbortController().signal;
  const facts = { fields: names };
  const result = { rows: [] as Row[], turns: 0, restarts: 0 };
  let covered: Region[] = [];
  let remainder: Remainder = { regions: [WHOLE_BUCKET], reason: 'unread' };
  while (remainder.regions.length > 0) {
    const [group]: [Group] = JSON.parse(JSON.stringify(await source.plan(job, [remainder])));
    let writing = false;
    const write = async (bytes: Buffer) => {
      expect(writing).toBe(false);
      writing = true;
      result.rows.push(...decodeRows(bytes, fields));
      await new Promise(setImmediate);
      writing = false;
    };
    const read = await source.read({ job, group, fields, facts, write, signal });
    expect(writing).toBe(false);
    result.turns++;
    remainder = read.remainder;
    covered.push(...read.covered);
    if (remainder.reason === 'disordered') {
      [covered, result.rows] = [[], []];
      result.restarts++;
    }
    expect(tilesWholeBucket([...covered, ...remainder.regions])).toBe(true);
  }
  return { ...result, keys: result.rows.map(({ Key }) => Key).sort() };
}

const DECODERS = {
  string: (value: Buffer) => value.toString(),
  boolean: (value: Buffer) => value[0] === 1,
  int64: (value: Buffer) => Number(value.readBigInt64BE()),
  timestamp: (value: Buffer) => new Date(timestampAt(value, 0)),
};

export function* decodeRows(bytes: Buffer, fields: Field[]): Generator<Row> {
  for (let at = 0; at < bytes.length; ) {
    const row: Row = { Key: '' };
    at += 2;
    for (const { name, type } of fields) {
      const length = bytes.readInt32BE(at);
      at += 4;
      if (length < 0) continue;
      // As the formats do, to which an empty value is a missing one.
      const margin = name === 'ETag' && isQuoted(viewOf(bytes), at, length) ? 1 : 0;
      const value = bytes.subarray(at + margin, at + length - margin);
      if (value.length > 0) Object.assign(row, { [name]: DECODERS[type](value) });
      at += length;
    }
    yield row;
  }
}

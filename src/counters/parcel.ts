import { promisify } from 'node:util';
import { gunzip, gzip } from 'node:zlib';
import type { Batch } from './batch.js';

/**
 * Batches packed for the journey: one signal's argument, then one item in the ring. It is gzip, which also
 * gives it a checksum, of JSON lines: a header with the batches' ids, then each one's body.
 */
export type Parcel = Uint8Array;

const VERSION = 1;

interface Header {
  version: number;
  ids: [producer: string, sequence: number][];
}

export function packParcel(batches: Batch[]): Promise<Parcel> {
  const header: Header = {
    version: VERSION,
    ids: batches.map(({ producer, sequence }) => [producer, sequence]),
  };
  return promisify(gzip)([JSON.stringify(header), ...batches.map(({ body }) => body)].join('\n'), {
    level: 1,
  });
}

export async function unpackParcel(parcel: Parcel): Promise<Batch[]> {
  const [header = '', ...bodies] = (await promisify(gunzip)(parcel)).toString().split('\n');
  const { version, ids }: Header = JSON.parse(header);
  if (version !== VERSION)
    throw new Error(`A client sent batches of version ${version}. Upgrade the workers.`);
  return ids.map(([producer, sequence], index) => ({ producer, sequence, body: bodies[index] as string }));
}

/** In characters. Decoded, batches take about twenty times that in bytes. */
const GATHERED_LENGTH = 8 * 1024 * 1024;

/** Joins the contents of parcels into lists that are worth a commit, and no larger than that. */
export async function* gatherBatches(contents: AsyncIterable<Batch[] | undefined>): AsyncGenerator<Batch[]> {
  let [batches, length]: [Batch[], number] = [[], 0];
  for await (const some of contents) {
    for (const batch of some ?? []) {
      batches.push(batch);
      length += batch.body.length;
    }
    if (length < GATHERED_LENGTH) continue;
    yield batches;
    [batches, length] = [[], 0];
  }
  if (batches.length > 0) yield batches;
}

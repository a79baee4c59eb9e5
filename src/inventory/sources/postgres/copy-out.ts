import type pg from 'pg';
import { to as copyTo } from 'pg-copy-streams';
import { int32At } from '../../rows/rows.js';

const COPY_HEADER_BYTES = 19;
/** A protocol message begins with its type and its 32-bit length, which counts itself but not the type. */
const MESSAGE_HEADER_BYTES = 5;
const COPY_BEGINS = 0x48;
const COPY_DATA = 0x64;

/** Streams the rows of a SELECT in the format of rows.ts. */
export async function copyRows(
  client: pg.Client,
  select: string,
  write: (bytes: Buffer) => Promise<void>,
): Promise<void> {
  const stream = copyTo(`COPY (${select}) TO STDOUT (FORMAT binary)`);
  // Were the library to drop this private method, nothing would call ours, and we would only be slower.
  const internals = stream as unknown as { _parse(chunk: Buffer): boolean };
  const [parse, join] = [internals._parse, messageJoiner()];
  internals._parse = (chunk) => parse.call(stream, join(chunk));
  // The stream may report a lost connection after we have stopped listening.
  client.query(stream).on('error', () => {});

  let header = COPY_HEADER_BYTES;
  for await (const bytes of stream as AsyncIterable<Buffer>) {
    await write(bytes.subarray(header));
    header = Math.max(0, header - bytes.length);
  }
}

/**
 * PostgreSQL sends a message for each row, and pg-copy-streams makes several objects of each: about 3% of a
 * job's time. This joins the data messages in each chunk from the socket into one, in place. From the first
 * other message on, it changes nothing.
 */
export function messageJoiner(): (chunk: Buffer) => Buffer {
  let cutHeader: Buffer | undefined;
  /** How much of a message that began in an earlier chunk is still to come. */
  let owed = 0;

  return (next) => {
    const chunk = cutHeader ? Buffer.concat([cutHeader, next]) : next;
    cutHeader = undefined;
    let from = owed;
    /** Where the joined message begins, and how far what follows it has moved up. */
    let joined = -1;
    let shift = 0;
    while (from + MESSAGE_HEADER_BYTES <= chunk.length) {
      const type = chunk[from];
      const end = from + 1 + int32At(chunk, from + 1);
      if (type === COPY_DATA) {
        if (joined < 0) joined = from;
        else {
          shift += MESSAGE_HEADER_BYTES;
          chunk.copyWithin(from + MESSAGE_HEADER_BYTES - shift, from + MESSAGE_HEADER_BYTES, end);
        }
      } else if (type !== COPY_BEGINS) break;
      from = end;
    }
    if (joined >= 0) chunk.writeInt32BE(from - shift - joined - 1, joined + 1);

    if (from >= chunk.length) {
      owed = from - chunk.length;
      return chunk.subarray(0, chunk.length - shift);
    }
    if (from + MESSAGE_HEADER_BYTES > chunk.length) {
      [cutHeader, owed] = [chunk.subarray(from), 0];
      return chunk.subarray(0, from - shift);
    }
    owed = Infinity;
    return chunk.copyWithin(from - shift, from).subarray(0, chunk.length - shift);
  };
}

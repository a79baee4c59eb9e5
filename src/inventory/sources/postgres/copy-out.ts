import { Readable } from 'node:stream';
import type pg from 'pg';
import { int32At } from '../../rows/rows.js';

const COPY_HEADER_BYTES = 19;
const COPY_TRAILER_BYTES = 2;
/** A protocol message begins with its type and its 32-bit length, which counts itself but not the type. */
const MESSAGE_HEADER_BYTES = 5;
const COPY_DATA = 0x64;

/**
 * Streams a SELECT as batches of whole rows, in the format of rows.ts. A caller that stops early must close the
 * connection.
 *
 * PostgreSQL sends a message for each row, and pg would make several objects of each. So for the length of the COPY
 * we read the socket ourselves, and hand pg only the other messages.
 */
export function copyRows(client: pg.Client, select: string): AsyncIterable<Buffer> {
  const socket = client.connection.stream;
  const [passToPg] = socket.listeners('data') as [(bytes: Buffer) => void];
  const batches = new Readable({ objectMode: true, highWaterMark: 2, read: () => socket.resume() });
  const takeRows = rowExtractor(passToPg);
  const onData = (bytes: Buffer): void => {
    const rows = takeRows(bytes);
    if (rows.length > 0 && !batches.push(rows)) socket.pause();
  };
  client.query({
    submit(connection: pg.Connection) {
      socket.off('data', passToPg).on('data', onData);
      connection.query(`COPY (${select}) TO STDOUT (FORMAT binary)`);
    },
    handleCommandComplete() {},
    handleReadyForQuery() {
      socket.off('data', onData).on('data', passToPg);
      // The last rows may be in the very bytes that are now being taken apart.
      process.nextTick(() => {
        batches.push(null);
        socket.resume();
      });
    },
    handleError: (error: Error) => batches.destroy(error),
  });
  return batches;
}

/** Returns a function from the server's bytes, cut anywhere, to the rows that they complete. */
export function rowExtractor(onOtherMessage: (message: Buffer) => void): (bytes: Buffer) => Buffer {
  let pending: Buffer[] = [];
  let missing = 0;
  let copyHeader = COPY_HEADER_BYTES;

  return (next) => {
    pending.push(next);
    missing -= next.length;
    if (missing > 0) return Buffer.alloc(0);
    const bytes = Buffer.concat(pending);
    let at = 0;
    let rowsEnd = 0;
    while (at + MESSAGE_HEADER_BYTES <= bytes.length) {
      const end = at + 1 + int32At(bytes, at + 1);
      missing = end - bytes.length;
      if (missing > 0) break;
      const row = at + MESSAGE_HEADER_BYTES + copyHeader;
      if (bytes[at] !== COPY_DATA) onOtherMessage(Buffer.from(bytes.subarray(at, end)));
      else {
        copyHeader = 0;
        bytes.copyWithin(rowsEnd, row, end);
        if (end - row > COPY_TRAILER_BYTES) rowsEnd += end - row;
      }
      at = end;
    }
    pending = [bytes.subarray(at)];
    return bytes.subarray(0, rowsEnd);
  };
}

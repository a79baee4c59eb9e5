import { Readable } from 'node:stream';
import type pg from 'pg';
import { PermanentError } from '../../../base/errors.js';
import { viewOf } from '../../rows/rows.js';

const COPY_HEADER_BYTES = 19;
const COPY_TRAILER_BYTES = 2;
/** A protocol message begins with its type and its 32-bit length, which counts itself but not the type. */
const MESSAGE_HEADER_BYTES = 5;
const COPY_DATA = 0x64;

/** Is shown each row as it arrives, which spares a later pass the search for where rows end. */
export type RowVisitor = (view: DataView, start: number, end: number) => void;

/**
 * Streams a SELECT as batches of whole rows, in the format of rows.ts. All but the last have at least `batchBytes`.
 * A caller that stops early must close the connection.
 *
 * PostgreSQL sends a message for each row, and pg would make several objects of each. So for the length of the COPY
 * we take the place of pg's listener on the socket, as pg-copy-streams does, and hand pg only the other messages.
 * Should pg come to read in another way, the read fails; so it does if the server counts other rows than we did.
 */
export function copyRows(
  client: pg.Client,
  select: string,
  visit: RowVisitor,
  batchBytes = 0,
): AsyncIterable<Buffer> {
  const socket = client.connection.stream;
  const [passToPg, another] = socket.listeners('data') as ((bytes: Buffer) => void)[];
  if (!passToPg || another) throw unknownPgError();
  const batches = new Readable({ objectMode: true, highWaterMark: 1, read: () => socket.resume() });
  let count = 0;
  const takeRows = rowExtractor(passToPg, (view, start, end) => {
    count++;
    visit(view, start, end);
  });
  // Every await inside an activity runs Temporal's context hooks, so the socket's small pieces are joined here.
  const waiting: Buffer[] = [];
  let waitingBytes = 0;
  const pushWaiting = (): void => {
    if (waitingBytes > 0 && !batches.push(Buffer.concat(waiting.splice(0)))) socket.pause();
    waitingBytes = 0;
  };
  const onData = (bytes: Buffer): void => {
    try {
      for (const rows of takeRows(bytes)) {
        waiting.push(rows);
        waitingBytes += rows.length;
      }
      if (waitingBytes >= batchBytes) pushWaiting();
    } catch (error) {
      socket.off('data', onData).pause();
      batches.destroy(error as Error);
    }
  };
  client.query({
    submit(connection: pg.Connection) {
      socket.off('data', passToPg).on('data', onData);
      connection.query(`COPY (${select}) TO STDOUT (FORMAT binary)`);
    },
    handleCopyData: () => batches.destroy(unknownPgError()),
    handleCommandComplete({ text }: { text: string }) {
      if (text !== `COPY ${count}`)
        batches.destroy(new Error(`${count} rows came of the server's "${text}".`));
    },
    handleReadyForQuery() {
      socket.off('data', onData).on('data', passToPg);
      // The last rows may be in the very bytes that are now being taken apart.
      process.nextTick(() => {
        pushWaiting();
        batches.push(null);
        socket.resume();
      });
    },
    handleError: (error: Error) => batches.destroy(error),
  });
  return batches;
}

function unknownPgError(): PermanentError {
  return new PermanentError(
    'The installed version of the package "pg" reads its socket in a way that Stocktake does not know. Upgrade Stocktake.',
  );
}

/**
 * Returns a function from the server's bytes, cut anywhere, to the rows that they complete. It moves the rows
 * together within those bytes, and copies only a message that was cut.
 */
export function rowExtractor(
  onOtherMessage: (message: Buffer) => void,
  visit: RowVisitor,
): (bytes: Buffer) => Buffer[] {
  /** The start of a message, and how many more bytes will complete it, or else its header. */
  let pending: Buffer[] = [];
  let missing = 0;
  let copyHeader = COPY_HEADER_BYTES;

  function takeMessages(bytes: Buffer): Buffer {
    const view = viewOf(bytes);
    let at = 0;
    let rowsEnd = 0;
    for (;;) {
      const hasHeader = at + MESSAGE_HEADER_BYTES <= bytes.length;
      const end = hasHeader ? at + 1 + view.getInt32(at + 1) : at + MESSAGE_HEADER_BYTES;
      if (end > bytes.length) {
        pending = [bytes.subarray(at)];
        missing = at < bytes.length ? end - bytes.length : 0;
        return bytes.subarray(0, rowsEnd);
      }
      const row = at + MESSAGE_HEADER_BYTES + copyHeader;
      if (bytes[at] !== COPY_DATA) onOtherMessage(Buffer.from(bytes.subarray(at, end)));
      else {
        copyHeader = 0;
        if (end - row > COPY_TRAILER_BYTES) {
          visit(view, row, end);
          bytes.copyWithin(rowsEnd, row, end);
          rowsEnd += end - row;
        }
      }
      at = end;
    }
  }

  return (bytes) => {
    const rows: Buffer[] = [];
    while (bytes.length > 0) {
      if (missing === 0) {
        rows.push(takeMessages(bytes));
        break;
      }
      const part = bytes.subarray(0, missing);
      bytes = bytes.subarray(part.length);
      pending.push(part);
      missing -= part.length;
      if (missing === 0) rows.push(takeMessages(Buffer.concat(pending)));
    }
    return rows.filter(({ length }) => length > 0);
  };
}

import { createHash } from 'node:crypto';
import { Readable } from 'node:stream';
import { PutObjectCommand, type PutObjectCommandInput } from '@aws-sdk/client-s3';
import { damagedFileError, openScratchFile, type ScratchFile, writeBody } from './files.js';
import { isDirectoryBucket } from './listing/list-page.js';
import type { S3Connection } from './s3-connection.js';
import type { StoredFile } from './storage.js';

const READ_CHUNK_BYTES = 1 << 18;

/** A body whose size and MD5 are known, and which can be read from the start for each attempt. */
export interface Upload extends StoredFile {
  read(): Iterable<Buffer> | AsyncIterable<Buffer>;
}

/**
 * Sends one PUT. The SDK retries and redirects only a body that is wholly in memory, so it is given an empty
 * one, and each attempt gets a fresh stream on its way out. The signed checksum vouches for the bytes.
 */
export async function putObject(
  connection: S3Connection,
  target: PutObjectCommandInput,
  upload: Upload,
  signal?: AbortSignal,
): Promise<void> {
  const command = new PutObjectCommand({
    ...target,
    Body: Buffer.alloc(0),
    ContentLength: upload.size,
    ...(await checksumOf(target, upload)),
  });
  const unreadable = new AbortController();
  let body: Readable | undefined;
  command.middlewareStack.add(
    (next) => (args) => {
      (args.request as { headers: Record<string, string> }).headers['x-amz-content-sha256'] =
        'UNSIGNED-PAYLOAD';
      return next(args);
    },
    { step: 'build' },
  );
  command.middlewareStack.add(
    (next) => (args) => {
      body?.destroy();
      body = Readable.from(upload.read(), { objectMode: false }).on('error', (error) =>
        unreadable.abort(error),
      );
      return next({ ...args, request: { ...(args.request as object), body } });
    },
    { step: 'deserialize', priority: 'low' },
  );
  const abortSignal = AbortSignal.any(signal ? [signal, unreadable.signal] : [unreadable.signal]);
  try {
    await connection.send(command, abortSignal);
  } catch (error) {
    throw abortSignal.aborted ? abortSignal.reason : error;
  } finally {
    body?.destroy();
  }
}

/** A directory bucket refuses Content-MD5, which is the only checksum that all other stores take. */
async function checksumOf(
  { Bucket = '', Key }: PutObjectCommandInput,
  upload: Upload,
): Promise<Partial<PutObjectCommandInput>> {
  if (!isDirectoryBucket(Bucket)) return { ContentMD5: Buffer.from(upload.md5, 'hex').toString('base64') };
  const [md5, sha256] = [createHash('md5'), createHash('sha256')];
  for await (const chunk of upload.read()) for (const hash of [md5, sha256]) hash.update(chunk);
  if (md5.digest('hex') !== upload.md5) throw damagedFileError(`The file for s3://${Bucket}/${Key}`);
  return { ChecksumSHA256: sha256.digest('base64') };
}

/** A PUT must begin with its size and MD5, so a stream waits on disk, where it takes none of our memory. */
export async function withSpooled(
  body: AsyncIterable<Buffer>,
  send: (upload: Upload) => Promise<void>,
  signal?: AbortSignal,
): Promise<StoredFile> {
  const handle = await openScratchFile();
  try {
    const file = await writeBody(handle, body, signal);
    await send({ ...file, read: () => readFromStart(handle) });
    return file;
  } finally {
    await handle.close();
  }
}

/** Destroying the handle's own read stream would close it, and leave nothing for the next attempt. */
async function* readFromStart(handle: ScratchFile): AsyncGenerator<Buffer> {
  for (let position = 0; ; ) {
    const { buffer, bytesRead } = await handle.read({
      buffer: Buffer.allocUnsafe(READ_CHUNK_BYTES),
      position,
    });
    if (bytesRead === 0) return;
    position += bytesRead;
    yield buffer.subarray(0, bytesRead);
  }
}

// A file is known by its bytes, never by its name, so that it may be renamed, zipped or appended to.
import { createHash } from 'node:crypto';
import type { Transaction } from '../../database/pool.js';
import { type LogFile, readBytes } from '../../logs/log-file.js';

export interface Fingerprint {
  digest: string;
  /** Of the first HEAD_BYTES. */
  headDigest: string;
  bytes: number;
}

export interface EarlierImport {
  id: number;
  bytes: number;
  rows: number;
}

const HEAD_BYTES = 1024;

/** `prefixes` are the earlier imports that the file begins with, shortest first. */
export async function recognize(
  transaction: Transaction,
  file: LogFile,
): Promise<Fingerprint & { prefixes: EarlierImport[] }> {
  const head = createHash('sha256');
  for await (const chunk of readBytes(file, { limit: HEAD_BYTES })) head.update(chunk);
  const headDigest = head.digest('hex');
  const { rows: candidates } = await transaction.query<EarlierImport & { digest: string }>(
    `SELECT id, digest, bytes::float8, rows::float8 FROM imports
     WHERE head_digest = $1 OR bytes < ${HEAD_BYTES} ORDER BY bytes`,
    [headDigest],
  );

  const hash = createHash('sha256');
  let bytes = 0;
  let next = 0;
  const prefixes: EarlierImport[] = [];
  for await (let chunk of readBytes(file)) {
    for (
      let known = candidates[next];
      known && known.bytes <= bytes + chunk.length;
      known = candidates[++next]
    ) {
      hash.update(chunk.subarray(0, known.bytes - bytes));
      chunk = chunk.subarray(known.bytes - bytes);
      bytes = known.bytes;
      if (hash.copy().digest('hex') === known.digest) prefixes.push(known);
    }
    hash.update(chunk);
    bytes += chunk.length;
  }
  return { digest: hash.digest('hex'), headDigest, bytes, prefixes };
}

/** Passes a second reading on, and fails at its end if the file has been rotated or rewritten since the first. */
export async function* unchanged(bytes: AsyncIterable<Buffer>, digest: string): AsyncGenerator<Buffer> {
  const hash = createHash('sha256');
  for await (const chunk of bytes) {
    hash.update(chunk);
    yield chunk;
  }
  if (hash.digest('hex') !== digest) throw new Error('It changed while it was being read. Import it again.');
}

/** Returns the import's id. */
export async function beginImport(
  transaction: Transaction,
  { path }: LogFile,
  { digest, headDigest, bytes }: Fingerprint,
): Promise<number> {
  const { rows } = await transaction.query(
    'INSERT INTO imports (digest, head_digest, bytes, path) VALUES ($1, $2, $3, $4) RETURNING id',
    [digest, headDigest, bytes, path],
  );
  return rows[0].id;
}

/** `rows` are all of the file's, those of earlier imports included. */
export async function endImport(transaction: Transaction, id: number, rows: number): Promise<void> {
  await transaction.query('UPDATE imports SET rows = $2 WHERE id = $1', [id, rows]);
}

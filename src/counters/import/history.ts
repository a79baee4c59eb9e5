// A file is known by its bytes, never by its name, so that it may be renamed, zipped or appended to.
import { createHash } from 'node:crypto';
import type { Transaction } from '../../database/pool.js';
import { type LogFile, readBytes } from './log-file.js';

export interface Fingerprint {
  digest: string;
  /** Of the first HEAD_BYTES. */
  headDigest: string;
  bytes: number;
}

export interface Recognition extends Fingerprint {
  /** The longest earlier import that this file begins with. */
  earlier?: { bytes: number; rows: number };
  /** An earlier import that begins in the same way, but that this file is not all of: it was cut or edited. */
  conflict?: string;
}

const HEAD_BYTES = 1024;

export async function recognize(transaction: Transaction, file: LogFile): Promise<Recognition> {
  const head = createHash('sha256');
  for await (const chunk of readBytes(file, { limit: HEAD_BYTES })) head.update(chunk);
  const headDigest = head.digest('hex');
  const { rows: candidates } = await transaction.query<{
    digest: string;
    bytes: number;
    rows: number;
    path: string;
  }>(
    `SELECT digest, bytes::float8, rows::float8, path FROM imports
     WHERE head_digest = $1 OR bytes < ${HEAD_BYTES} ORDER BY bytes`,
    [headDigest],
  );

  const hash = createHash('sha256');
  let bytes = 0;
  let next = 0;
  let earlier: Recognition['earlier'];
  for await (let chunk of readBytes(file)) {
    for (
      let known = candidates[next];
      known && known.bytes <= bytes + chunk.length;
      known = candidates[++next]
    ) {
      hash.update(chunk.subarray(0, known.bytes - bytes));
      chunk = chunk.subarray(known.bytes - bytes);
      bytes = known.bytes;
      if (hash.copy().digest('hex') === known.digest) earlier = known;
    }
    hash.update(chunk);
    bytes += chunk.length;
  }
  const digest = hash.digest('hex');
  const longest = candidates.at(-1);
  const conflicts = longest && longest.bytes >= HEAD_BYTES && longest !== earlier && earlier?.bytes !== bytes;
  return { digest, headDigest, bytes, earlier, conflict: conflicts ? longest.path : undefined };
}

export async function remember(
  transaction: Transaction,
  { path }: LogFile,
  { digest, headDigest, bytes }: Fingerprint,
  rows: number,
): Promise<void> {
  await transaction.query('INSERT INTO imports VALUES ($1, $2, $3, $4, $5)', [
    digest,
    headDigest,
    bytes,
    rows,
    path,
  ]);
}

// A file is known by its bytes, never by its name, so that it may be renamed, zipped or appended to.
import { createHash } from 'node:crypto';
import { numbersSql, textsSql } from '../../database/literals.js';
import type { Transaction } from '../../database/pool.js';
import { type LogFile, readBytes } from '../../logs/log-file.js';

export interface Fingerprint {
  digest: string;
  /** Of the first HEAD_BYTES. */
  headDigest: string;
  bytes: number;
}

/** A row of the table `imports`. */
export interface Import extends Fingerprint {
  id: number;
  path: string;
  /** All of the file's, those of earlier imports included. */
  rows: number;
  /** Null for an import by release 0.1.0. */
  addedRows: number | null;
  /** The import whose rows this one skipped. */
  continues: number | null;
  /** The times of the first and the last row that it added. Only those of this command have it here. */
  span?: [number, number];
}

const HEAD_BYTES = 1024;

/** Every import there has been. The lock `imports` keeps it true. */
export class History {
  readonly imports = new Map<number, Import>();
  readonly #byDigest = new Map<string, Import>();
  /** The sizes of the files with a head. Those of files too short for a whole head are under ''. */
  readonly #sizes = new Map<string, Set<number>>();
  nextId = 1;

  static async load(transaction: Transaction): Promise<History> {
    const { rows } = await transaction.query<Import>(`
      SELECT id, path, digest, head_digest AS "headDigest", bytes::float8, rows::float8,
        added_rows::float8 AS "addedRows", continues
      FROM imports`);
    const history = new History();
    for (const row of rows) history.add(row);
    return history;
  }

  add(entry: Import): void {
    const head = entry.bytes < HEAD_BYTES ? '' : entry.headDigest;
    this.imports.set(entry.id, entry);
    this.#byDigest.set(entry.digest, entry);
    this.#sizes.set(head, (this.#sizes.get(head) ?? new Set()).add(entry.bytes));
    this.nextId = Math.max(this.nextId, entry.id + 1);
  }

  /** `prefixes` are the imports that the file begins with, shortest first. */
  async recognize(file: LogFile): Promise<Fingerprint & { prefixes: Import[] }> {
    const head = createHash('sha256');
    for await (const chunk of readBytes(file, { limit: HEAD_BYTES })) head.update(chunk);
    const headDigest = head.digest('hex');
    const sizes = ['', headDigest].flatMap((key) => [...(this.#sizes.get(key) ?? [])]).sort((a, b) => b - a);

    const hash = createHash('sha256');
    let bytes = 0;
    const prefixes: Import[] = [];
    for await (let chunk of readBytes(file)) {
      while ((sizes.at(-1) ?? Infinity) <= bytes + chunk.length) {
        const length = (sizes.pop() as number) - bytes;
        hash.update(chunk.subarray(0, length));
        chunk = chunk.subarray(length);
        bytes += length;
        const known = this.#byDigest.get(hash.copy().digest('hex'));
        if (known) prefixes.push(known);
      }
      hash.update(chunk);
      bytes += chunk.length;
    }
    return { digest: hash.digest('hex'), headDigest, bytes, prefixes };
  }
}

export async function saveImports(transaction: Transaction, imports: Import[]): Promise<void> {
  const texts = (of: (entry: Import) => string | undefined): string => textsSql(imports.map(of));
  const numbers = (name: 'id' | 'bytes' | 'rows' | 'addedRows' | 'continues'): string =>
    numbersSql(
      imports.map((entry) => entry[name] ?? 0),
      'bigint',
    );
  const spans = texts(({ span }) =>
    span ? `[${span.map((time) => new Date(time).toISOString())}]` : 'empty',
  );
  await transaction.query(`
    INSERT INTO imports (id, digest, head_digest, path, span, bytes, rows, added_rows, continues)
    SELECT unnest(${numbers('id')}), unnest(${texts(({ digest }) => digest)}), unnest(${texts(({ headDigest }) => headDigest)}),
      unnest(${texts(({ path }) => path)}), unnest(${spans}::tstzrange[]), unnest(${numbers('bytes')}),
      unnest(${numbers('rows')}), unnest(${numbers('addedRows')}), nullif(unnest(${numbers('continues')}), 0)`);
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

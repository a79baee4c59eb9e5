import pg from 'pg';
import type { Transaction } from '../../database/pool.js';
import type { Facts } from './facts.js';

/**
 * A table whose rows are pages: runs of sorted facts, packed. A row's key is the part of the table that it is in,
 * and then the `time`, `action_id` and `user_id` of its first fact. No fact is in two pages of a part.
 */
export interface PageTable {
  name: string;
  /** The column that names the part. */
  part: string;
  maxFacts: number;
  /** An expression for a row's bytes, as `decode` takes them. */
  bytesSql: string;
  /** The values of the columns after the key. */
  encode(facts: Facts, part: number): string;
  decode(bytes: Buffer): Facts;
}

export function bytesSql(bytes: Buffer): string {
  return `E'\\\\x${bytes.toString('hex')}'`;
}

/** About the characters of one statement. */
const STATEMENT_LENGTH = 512 * 1024;

/**
 * Collects rows for a table, each as the SQL of its values, and inserts them in statements of a good size. The database
 * works on one while the next is being made, so `flush` must come before any other use of the transaction.
 */
export class RowWriter {
  readonly #transaction: Transaction;
  readonly #table: string;
  #rows: string[] = [];
  #length = 0;
  #sent: Promise<unknown> | undefined;

  constructor(transaction: Transaction, table: string) {
    this.#transaction = transaction;
    this.#table = table;
  }

  async add(values: string): Promise<void> {
    this.#rows.push(`(${values})`);
    this.#length += values.length;
    if (this.#length >= STATEMENT_LENGTH) await this.#send();
  }

  async flush(): Promise<void> {
    await this.#send();
    await this.#sent;
  }

  async #send(): Promise<void> {
    const rows = this.#rows;
    [this.#rows, this.#length] = [[], 0];
    if (rows.length === 0) return;
    const statement = `INSERT INTO ${this.#table} VALUES ${rows}`;
    await this.#sent;
    this.#sent = this.#transaction.query(statement);
    // Its failure is thrown by the next call, if there is one.
    this.#sent.catch(() => {});
  }
}

/** Of binary COPY: what comes before the first row, and before a row's only value. */
const COPY_HEADER_BYTES = 19;
const ROW_HEADER_BYTES = 6;

/**
 * Runs a SELECT of one bytea, and hands `take` each value as it arrives, to use at once and not to keep. As an
 * ordinary result it would come in hexadecimal, which takes several times as long.
 */
export function readBytes(
  transaction: Transaction,
  select: string,
  take: (bytes: Buffer) => void,
): Promise<void> {
  return new Promise((resolve, reject) => {
    let start = COPY_HEADER_BYTES + ROW_HEADER_BYTES;
    // PostgreSQL sends each row in a message of its own.
    function handleCopyData({ chunk }: { chunk: Buffer }): void {
      try {
        if (chunk.length > start) take(chunk.subarray(start));
        start = ROW_HEADER_BYTES;
      } catch (error) {
        query.handleCopyData = () => {};
        reject(error);
      }
    }
    const query = Object.assign(new pg.Query(`COPY (${select}) TO STDOUT (FORMAT binary)`), {
      handleCopyData,
    });
    transaction
      .query(query)
      .on('error', reject)
      .on('end', () => resolve());
  });
}

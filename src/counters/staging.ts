import { pipeline } from 'node:stream/promises';
import { from as copyFrom } from 'pg-copy-streams';
import type { Transaction } from '../database/pool.js';
import type { Counts } from './batch.js';
import { toStored } from './stored-text.js';

const CHUNK_LENGTH = 64 * 1024;
const COPY_ESCAPES: Record<string, string> = { '\\': '\\\\', '\t': '\\t', '\n': '\\n', '\r': '\\r' };

/** Makes the table `staged`, where counts wait until `commitStaged` takes them all in one step. */
export async function openStaging(transaction: Transaction): Promise<void> {
  await transaction.query(`
    CREATE TEMPORARY TABLE staged (
      epoch_ms bigint, count bigint, watched boolean,
      user_name text COLLATE "C", action_name text COLLATE "C", detail text
    ) ON COMMIT DROP`);
}

/** All of `counts.events` will be stored in full. */
export async function stage(transaction: Transaction, counts: Counts): Promise<void> {
  await pipeline(copyChunks(counts), transaction.query(copyFrom('COPY staged FROM STDIN')));
}

function* copyChunks({ tally, events }: Counts): Generator<string> {
  let chunk = '';
  for (const [slice, action, users, counts] of tally.columns()) {
    const [before, after] = [`${slice}\t`, `\t${field(action)}\t\\N\n`];
    for (let index = 0; index < users.length; index++) {
      chunk += `${before}${counts[index]}\tf\t${field(users[index] as string)}${after}`;
      if (chunk.length < CHUNK_LENGTH) continue;
      yield chunk;
      chunk = '';
    }
  }
  for (const { time, user, action, count, detail } of events) {
    chunk += `${time}\t${count}\tt\t${field(user)}\t${field(action)}\t${detail ? field(detail) : '\\N'}\n`;
    if (chunk.length < CHUNK_LENGTH) continue;
    yield chunk;
    chunk = '';
  }
  if (chunk) yield chunk;
}

function field(text: string): string {
  return toStored(text).replace(/[\\\t\n\r]/g, (character) => COPY_ESCAPES[character] as string);
}

import { hash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { Transaction } from '../../database/pool.js';
import { toStored } from '../database/stored-text.js';
import { hashOfDigest } from './overlap.js';

export interface ForgottenUsers {
  /** Whether the user was forgotten after that slice began. */
  has(user: string, slice: number): boolean;
  /** Those who have been forgotten since this was loaded, each as `hashName` would give. */
  since(transaction: Transaction): Promise<number[]>;
}

export async function loadForgotten(transaction: Transaction): Promise<ForgottenUsers> {
  const known = await readForgotten(transaction);
  const untilOf = new LRUCache<string, number>({
    max: 250_000,
    memoMethod: (user) => known.get(hash('sha256', toStored(user))) ?? 0,
  });
  return {
    has: (user, slice) => known.size > 0 && slice <= untilOf.memo(user),
    since: async (transaction) =>
      [...(await readForgotten(transaction))]
        .filter(([digest, until]) => known.get(digest) !== until)
        .map(([digest]) => hashOfDigest(digest)),
  };
}

/** By the digest of each name, the epoch millisecond up to which its user is forgotten. */
async function readForgotten(transaction: Transaction): Promise<Map<string, number>> {
  const { rows } = await transaction.query<[string, number]>({
    rowMode: 'array',
    text: `SELECT encode(name_hash, 'hex'), date_part('epoch', until) * 1000 FROM forgotten`,
  });
  return new Map(rows);
}

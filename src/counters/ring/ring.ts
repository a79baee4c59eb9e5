// memcached cannot be scanned, so each slice has a register: a counter, and an entry for each number that it
// gave out. A repeated write leaves a gap or a second copy, and a lost counter lets entries be overwritten.
// None of it matters, because the ledger ignores copies and intake commits whatever the ring lost.
import { pMapIterable } from 'p-map';
import type { Transaction } from '../../database/pool.js';
import type { Batch } from '../batch.js';
import type { Store } from '../database/store.js';
import { type Parcel, unpackParcel } from '../parcel.js';
import { sliceOf, timetableOf } from '../slices.js';
import { withMemcached } from './memcached.js';

export interface Ring {
  id: string;
  servers: string[];
  sliceSeconds: number;
}

/** What has been read of a slice's register. */
export interface Bookmark {
  read: Set<number>;
  last?: { entry: number; parcel: Buffer };
}

const READS_IN_FLIGHT = 16;
/** A scan hands on what it has read whenever that reaches this many characters, to bound its memory. */
const SCAN_LENGTH = 64 * 1024 * 1024;

/** The ring as the workers last set it up. */
export async function findRing({ servers, sliceSeconds }: Store, transaction: Transaction): Promise<Ring> {
  const { rows } = await transaction.query('SELECT id, slice_seconds FROM ring');
  return { id: rows[0].id, servers, sliceSeconds: rows[0].slice_seconds ?? sliceSeconds };
}

export async function setUpRing(store: Store, transaction: Transaction): Promise<Ring> {
  await transaction.query('UPDATE ring SET slice_seconds = $1', [store.sliceSeconds]);
  return findRing(store, transaction);
}

export function writeToSlice(ring: Ring, slice: number, parcels: Parcel[]): Promise<void> {
  const register = registerOf(ring, slice);
  const { expiry } = timetableOf(ring.sliceSeconds);
  return withMemcached(ring.servers, async (memcached) => {
    for (const parcel of parcels)
      await memcached.set(`${register}:${await memcached.next(register, expiry)}`, parcel, expiry);
  });
}

/**
 * Hands `take` the batches of a slice that are not behind the bookmark, nearly always all at once. Misses and
 * failures are passed over.
 */
export async function scanSlice(
  ring: Ring,
  slice: number,
  bookmark: Bookmark,
  take: (batches: Batch[]) => Promise<void>,
): Promise<void> {
  if (ring.servers.length === 0) return;
  const register = registerOf(ring, slice);
  await withMemcached(ring.servers, async (memcached) => {
    const get = (key: string): Promise<Buffer | undefined> => memcached.get(key).catch(() => undefined);
    const entries = Number((await get(register)) ?? 0);
    const { read, last } = bookmark;
    // A register that was lost has started again, and its numbers are those of other parcels.
    if (last && (entries < last.entry || !(await get(`${register}:${last.entry}`))?.equals(last.parcel))) {
      read.clear();
      bookmark.last = undefined;
    }
    const readEntry = async (entry: number): Promise<Batch[]> => {
      const parcel = await get(`${register}:${entry}`);
      if (!parcel) return [];
      read.add(entry);
      if (entry > (bookmark.last?.entry ?? 0)) bookmark.last = { entry, parcel };
      return unpackParcel(parcel).catch(() => []);
    };
    const unread = Array.from({ length: entries }, (_, index) => index + 1).filter(
      (entry) => !read.has(entry),
    );
    let batches: Batch[] = [];
    let length = 0;
    for await (const entry of pMapIterable(unread, readEntry, { concurrency: READS_IN_FLIGHT })) {
      for (const batch of entry) {
        batches.push(batch);
        length += batch.body.length;
      }
      if (length < SCAN_LENGTH) continue;
      await take(batches);
      [batches, length] = [[], 0];
    }
    if (batches.length > 0) await take(batches);
  });
}

/** Spares live queries a slice that has been collected. */
export async function clearSlice(ring: Ring, slice: number): Promise<void> {
  await withMemcached(ring.servers, (memcached) => memcached.remove(registerOf(ring, slice))).catch(() => {});
}

/** The slices that may still hold something. */
export function liveSlices({ sliceSeconds }: Ring, now: number): number[] {
  const slices: number[] = [];
  const oldest = sliceOf(now - timetableOf(sliceSeconds).expiry * 1000, sliceSeconds);
  for (let slice = oldest; slice <= now; slice += sliceSeconds * 1000) slices.push(slice);
  return slices;
}

function registerOf({ id, sliceSeconds }: Ring, slice: number): string {
  return `stocktake:${id}:${sliceSeconds}:${slice / 1000}`;
}

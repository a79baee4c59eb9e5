// memcached cannot be scanned, so each slice has a register: a counter, and an entry for each number that it
// gave out. A repeated write leaves a gap or a second copy, and a lost counter lets entries be overwritten.
// None of it matters, because the ledger ignores copies and intake commits whatever the ring lost.
import { setTimeout as sleep } from 'node:timers/promises';
import { pMapIterable } from 'p-map';
import type { Batch } from '../batch.js';
import { gatherBatches, type Parcel, unpackParcel } from '../parcel.js';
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
/** An entry is numbered before it is written. One that is still missing after this long is taken for lost. */
const WRITE_MS = 200;

export function writeToSlice(ring: Ring, slice: number, parcels: Parcel[]): Promise<void> {
  const register = registerOf(ring, slice);
  const { expiry } = timetableOf(ring.sliceSeconds);
  return withMemcached(ring.servers, async (memcached) => {
    for (const parcel of parcels)
      await memcached.set(`${register}:${await memcached.next(register, expiry)}`, parcel, expiry);
  });
}

/**
 * Hands `take` the batches of a slice that are not behind the bookmark, many at a time. Misses and
 * failures are passed over, and the result says whether there were none.
 */
export async function scanSlice(
  ring: Ring,
  slice: number,
  bookmark: Bookmark,
  take: (batches: Batch[]) => Promise<void>,
): Promise<boolean> {
  if (ring.servers.length === 0) return true;
  const register = registerOf(ring, slice);
  return withMemcached(ring.servers, async (memcached) => {
    let isWhole = true;
    const missed = (): undefined => {
      isWhole = false;
    };
    const get = (key: string): Promise<Buffer | undefined> => memcached.get(key).catch(missed);
    const entries = Number((await get(register)) ?? 0);
    if (!isWhole) return false;
    const { read, last } = bookmark;
    // A register that was lost has started again, and its numbers are those of other parcels.
    if (last && (entries < last.entry || !(await get(`${register}:${last.entry}`))?.equals(last.parcel))) {
      read.clear();
      bookmark.last = undefined;
    }
    let writesEnded: Promise<void> | undefined;
    const readEntry = async (entry: number): Promise<Batch[] | undefined> => {
      const key = `${register}:${entry}`;
      let parcel = await get(key);
      if (!parcel) {
        writesEnded ??= sleep(WRITE_MS);
        parcel = await writesEnded.then(() => get(key));
      }
      const batches = parcel && (await unpackParcel(parcel).catch(() => undefined));
      if (!parcel || !batches) return missed();
      read.add(entry);
      if (entry > (bookmark.last?.entry ?? 0)) bookmark.last = { entry, parcel };
      return batches;
    };
    const unread = Array.from({ length: entries }, (_, index) => index + 1).filter(
      (entry) => !read.has(entry),
    );
    for await (const batches of gatherBatches(
      pMapIterable(unread, readEntry, { concurrency: READS_IN_FLIGHT }),
    ))
      await take(batches);
    return isWhole;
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

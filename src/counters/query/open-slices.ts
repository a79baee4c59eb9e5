import { isDeepStrictEqual } from 'node:util';
import type { Transaction } from '../../database/pool.js';
import { addBatches, type Batch, emptyCounts } from '../batch.js';
import { newBatches } from '../database/ledger.js';
import { readRevision } from '../database/revision.js';
import type { CheckedEvent } from '../event.js';
import { type Bookmark, liveSlices, type Ring, scanSlice } from '../ring/ring.js';
import { sliceOf } from '../slices.js';
import { NameIds } from './name-ids.js';

/** The uncommitted counts, as of one snapshot. */
export interface Live {
  /** All of them, but for forgotten users'. */
  columns: { slice: number; action: number; users: number[]; counts: number[] }[];
  /** Those that were sent whole, and so may be watched. */
  events: CheckedEvent[];
  users: NameIds;
  actions: NameIds;
}

/** The ring's uncommitted batches, added up. Each is fetched and decoded once, however many queries there are. */
export class OpenSlices {
  readonly #ring: Ring;
  readonly #bookmarks = new Map<number, Bookmark>();
  /** By id, each with the slice in which it was found. */
  readonly #batches = new Map<string, { batch: Batch; slice: number }>();
  #counts = emptyCounts();
  /** Whether the last scan failed to read some of the ring. */
  isPartial = false;
  #scannedAt = -Infinity;
  #revision: string | undefined;
  #live = nothingLive();

  constructor(ring: Ring) {
    this.#ring = ring;
  }

  isOf(ring: Ring): boolean {
    return isDeepStrictEqual(ring, this.#ring);
  }

  /**
   * Reads the ring, and only then takes the transaction's snapshot. So a batch that is committed meanwhile is seen
   * in one of them, and since ledger and totals come from the same snapshot, never in both.
   */
  async update(transaction: Transaction, askedAt: number): Promise<Live> {
    const slices = liveSlices(this.#ring, Date.now());
    // Queries that have waited together share a scan, which is slow while a server is down.
    const arrived = askedAt < this.#scannedAt ? [] : await this.#scan(slices);
    const revision = await readRevision(transaction);
    let added: Batch[];
    if (revision === this.#revision) {
      added = await this.#dropCommitted(transaction, arrived);
      if (added.length === 0) return this.#live;
    } else {
      this.#revision = revision;
      this.#counts = emptyCounts();
      this.#live = nothingLive();
      for (const [id, { slice }] of this.#batches) if (!slices.includes(slice)) this.#batches.delete(id);
      const all = Array.from(this.#batches.values(), ({ batch }) => batch);
      added = await this.#dropCommitted(transaction, all);
    }
    this.#add(added);
    this.#live = await this.#describe(transaction);
    return this.#live;
  }

  /** Returns the batches that are new here. */
  async #scan(slices: number[]): Promise<Batch[]> {
    this.#scannedAt = performance.now();
    for (const [slice, { read }] of this.#bookmarks) {
      if (slices.includes(slice)) continue;
      this.#bookmarks.delete(slice);
      // Its batches go when all are next added up.
      if (read.size > 0) this.#revision = undefined;
    }
    const arrived: Batch[] = [];
    const scan = (slice: number): Promise<boolean> => {
      const bookmark = this.#bookmarks.get(slice) ?? { read: new Set() };
      this.#bookmarks.set(slice, bookmark);
      return scanSlice(this.#ring, slice, bookmark, async (batches) => {
        for (const batch of batches) {
          const id = idOf(batch);
          if (this.#batches.has(id)) continue;
          this.#batches.set(id, { batch, slice });
          arrived.push(batch);
        }
      });
    };
    this.isPartial = (await Promise.all(slices.map(scan))).includes(false);
    return arrived;
  }

  /** Returns the rest. */
  async #dropCommitted(transaction: Transaction, batches: Batch[]): Promise<Batch[]> {
    const fresh = await newBatches(transaction, batches);
    const kept = new Set(fresh);
    for (const batch of batches) if (!kept.has(batch)) this.#batches.delete(idOf(batch));
    return fresh;
  }

  #add(batches: Batch[]): void {
    const { tally, events } = this.#counts;
    const { sliceSeconds } = this.#ring;
    const known = events.length;
    addBatches(this.#counts, batches, sliceSeconds, () => true);
    for (const { time, user, action, count } of events.slice(known))
      tally.add(sliceOf(time, sliceSeconds), user, action, count);
  }

  async #describe(transaction: Transaction): Promise<Live> {
    const { tally, events } = this.#counts;
    const { users, actions } = this.#live;
    const named = [...tally.columns()];
    await users.learn(transaction, tally.users);
    await actions.learn(transaction, new Set(named.map(([, action]) => action)));
    const columns = named.map(([slice, action, names, counts]) => {
      const isKept = names.map((name) => !users.isForgotten(name, slice));
      return {
        slice,
        action: actions.idOf(action) as number,
        users: names.filter((_, index) => isKept[index]).map((name) => users.idOf(name) as number),
        counts: counts.filter((_, index) => isKept[index]),
      };
    });
    return { columns, events: [...events], users, actions };
  }
}

function idOf({ producer, sequence }: Batch): string {
  return `${sequence} ${producer}`;
}

function nothingLive(): Live {
  return { columns: [], events: [], users: new NameIds('users'), actions: new NameIds('actions') };
}

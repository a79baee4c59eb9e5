import { isDeepStrictEqual } from 'node:util';
import type { Transaction } from '../../database/pool.js';
import type { Batch } from '../batch.js';
import { newBatches } from '../database/ledger.js';
import { NamedFacts, withIds, withoutForgotten } from '../database/named-facts.js';
import { readRevision } from '../database/revision.js';
import type { CheckedEvent } from '../event.js';
import { FactList, type Facts } from '../pages/facts.js';
import { mergeFacts, sortFacts } from '../pages/sort.js';
import { type Bookmark, liveSlices, type Ring, scanSlice } from '../ring/ring.js';
import { LiveNames } from './live-names.js';

/** The uncommitted counts, as of one snapshot. */
export interface Live {
  /** All of them but forgotten users', in a few sorted lists. */
  facts: Facts[];
  /** Those that were sent whole, and so may be watched. */
  events: CheckedEvent[];
  users: LiveNames;
  actions: LiveNames;
}

/** The ring's uncommitted batches, added up. Each is fetched and decoded once, however many queries there are. */
export class OpenSlices {
  readonly #ring: Ring;
  readonly #bookmarks = new Map<number, Bookmark>();
  /** By id, each with the slice in which it was found. */
  readonly #batches = new Map<string, { batch: Batch; slice: number }>();
  #contents = new NamedFacts();
  /** Whether the last scan failed to read some of the ring. */
  isPartial = false;
  #scannedAt = -Infinity;
  #revision: string | undefined;
  #live = nothingLive(this.#contents, { users: 0, actions: 0 });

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
    const { revision, ...lastIds } = await readRevision(transaction);
    let added: Batch[];
    if (revision === this.#revision) {
      added = await this.#dropCommitted(transaction, arrived);
      if (added.length === 0) return this.#live;
    } else {
      this.#revision = revision;
      this.#contents = new NamedFacts();
      this.#live = nothingLive(this.#contents, lastIds);
      for (const [id, { slice }] of this.#batches) if (!slices.includes(slice)) this.#batches.delete(id);
      const all = Array.from(this.#batches.values(), ({ batch }) => batch);
      added = await this.#dropCommitted(transaction, all);
    }
    this.#live = await this.#add(transaction, added);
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

  /** Queries that are still running keep the lists of facts that they were given. */
  async #add(transaction: Transaction, batches: Batch[]): Promise<Live> {
    const contents = this.#contents;
    const { users, actions } = this.#live;
    contents.addBatches(batches, this.#ring.sliceSeconds);
    await users.update(transaction);
    await actions.update(transaction);
    let newest = sortFacts(
      withIds(withoutForgotten(contents.facts.facts(), users.forgottenUntil), users.ids, actions.ids),
    );
    contents.facts = new FactList();
    // Each list stays twice as long as the next, so there are few, and a fact is seldom copied.
    const older = [...this.#live.facts];
    while ((older.at(-1)?.length ?? Infinity) <= 2 * newest.length)
      newest = mergeFacts(older.pop() as Facts, newest);
    return { facts: [...older, newest], events: [...contents.events], users, actions };
  }
}

function idOf({ producer, sequence }: Batch): string {
  return `${sequence} ${producer}`;
}

function nothingLive(contents: NamedFacts, lastIds: { users: number; actions: number }): Live {
  const users = new LiveNames('users', contents.users, lastIds.users);
  return {
    facts: [],
    events: [],
    users,
    actions: new LiveNames('actions', contents.actions, lastIds.actions),
  };
}

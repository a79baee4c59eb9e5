import { UsageError } from '../../base/errors.js';
import { type ActionTotal, listUsers } from '../pages/action-pages.js';
import { type Count, type Facts, plus } from '../pages/facts.js';
import { smallest } from './order.js';

/** One row of an answer, before it has names. An id means nothing unless the query groups by it. */
export interface Sum {
  time: number;
  user: number;
  action: number;
  count: Count;
  users: number;
}

export interface Grouping {
  byUser: boolean;
  byAction: boolean;
  /** No user's id is as large. */
  userLimit: number;
}

/** Some 2 GB of memory. */
const MAX_GROUPS = 20_000_000;

/** Adds up the counts of one period, by user, by action, by both or by neither. */
export class PeriodSums {
  readonly #grouping: Grouping;
  /** Each group's place in the lists below, by its ids. An array with holes is a flat table while it is dense, and else a hash table. */
  readonly #places: number[][] = [];
  readonly #actionIds: number[] = [];
  readonly #userIds: number[] = [];
  readonly #counts: Count[] = [];
  /** Unless each group is one user's. */
  readonly #users: UserSet[] = [];

  constructor(grouping: Grouping) {
    this.#grouping = grouping;
  }

  /** Adds facts of one action. */
  addFacts(facts: Facts, from: number, to: number): void {
    const action = facts.actions[from] as number;
    const { users, counts } = facts;
    if (this.#grouping.byUser) {
      const places = this.#placesOf(this.#grouping.byAction ? action : 0);
      for (let at = from; at < to; at++) {
        const user = users[at] as number;
        this.#add(places, user, action, user, counts[at] as Count);
      }
    } else
      this.addTotal({
        action,
        count: facts.total(from, to),
        userCount: to - from,
        users: users.subarray(from, to),
      });
  }

  /** Not when grouping by user. */
  addTotal(total: ActionTotal): void {
    const { byAction, userLimit } = this.#grouping;
    const place = this.#add(this.#placesOf(0), byAction ? total.action : 0, total.action, 0, total.count);
    this.#users[place] ??= new UserSet(userLimit);
    this.#users[place].add(total);
  }

  /** With `top`, only those that could be among so many largest, since names decide ties. */
  finish(time: number, top: number | undefined): Sum[] {
    const least = top ? (smallest(this.#counts, top, (a, b) => (a > b ? -1 : a < b ? 1 : 0)).at(-1) ?? 0) : 0;
    const sums: Sum[] = [];
    this.#counts.forEach((count, place) => {
      if (count < least) return;
      const [user, action] = [this.#userIds[place] as number, this.#actionIds[place] as number];
      sums.push({ time, user, action, count, users: this.#users[place]?.size() ?? 1 });
    });
    return sums;
  }

  #placesOf(key: number): number[] {
    this.#places[key] ??= [];
    return this.#places[key];
  }

  #add(places: number[], key: number, action: number, user: number, count: Count): number {
    const place = places[key];
    if (place !== undefined) {
      this.#counts[place] = plus(this.#counts[place] as Count, count);
      return place;
    }
    if (this.#counts.length === MAX_GROUPS)
      throw new UsageError(
        `The query adds up more than ${MAX_GROUPS} groups in one period. Narrow the range.`,
      );
    places[key] = this.#counts.length;
    this.#actionIds.push(action);
    this.#userIds.push(user);
    return this.#counts.push(count) - 1;
  }
}

/** Distinct users: a list with repeats while they are few, and a bitmap of all ids once that is smaller. */
class UserSet {
  readonly #idLimit: number;
  #list: number[] = [];
  #words: Int32Array | undefined;

  constructor(idLimit: number) {
    this.#idLimit = idLimit;
  }

  add(total: ActionTotal): void {
    const { users, userCount } = total;
    // A place in the list takes 64 bits.
    if (!this.#words && (this.#list.length + userCount) * 64 < this.#idLimit) {
      for (const user of listUsers(total)) this.#list.push(user);
      return;
    }
    if (!this.#words) {
      this.#words = new Int32Array((this.#idLimit >>> 5) + 1);
      setBits(this.#words, new Uint32Array(this.#list.splice(0)));
    }
    if (users instanceof Uint32Array) setBits(this.#words, users);
    else addWords(this.#words, users.firstWord, users.words);
  }

  size(): number {
    const words = this.#words;
    if (!words) return this.#list.length > 1 ? new Set(this.#list).size : this.#list.length;
    let size = 0;
    for (let at = 0; at < words.length; at++) size += bitCount(words[at] as number);
    return size;
  }
}

function setBits(words: Int32Array, ids: Uint32Array): void {
  for (let at = 0; at < ids.length; at++)
    (words[(ids[at] as number) >>> 5] as number) |= 1 << (ids[at] as number);
}

function addWords(words: Int32Array, firstWord: number, added: DataView): void {
  for (let at = 0, end = added.byteLength >> 2; at < end; at++)
    (words[firstWord + at] as number) |= added.getInt32(4 * at, true);
}

/** Adds the bits up in pairs, then in fours, then in bytes. */
function bitCount(word: number): number {
  const pairs = word - ((word >>> 1) & 0x55555555);
  const fours = (pairs & 0x33333333) + ((pairs >>> 2) & 0x33333333);
  return Math.imul((fours + (fours >>> 4)) & 0x0f0f0f0f, 0x01010101) >>> 24;
}

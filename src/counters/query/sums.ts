import { UsageError } from '../../base/errors.js';
import { listUsers, type Users } from '../pages/action-pages.js';
import { type Count, plus } from '../pages/cells.js';
import { smallest } from './order.js';

/** One row of an answer, before it has names. An id is 0 where the query does not group by it. */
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

/** A Map holds 2^24. */
const MAX_GROUPS = 16_000_000;

/** Adds up the counts of one period, by user, by action, by both or by neither. */
export class PeriodSums {
  readonly #grouping: Grouping;
  readonly #places = new Map<number, number>();
  readonly #counts: Count[] = [];
  /** Unless each group is one user's. */
  readonly #users: UserSet[] = [];

  constructor(grouping: Grouping) {
    this.#grouping = grouping;
  }

  addCell(action: number, user: number, count: Count): void {
    this.#users[this.#add(action, this.#grouping.byUser ? user : 0, count)]?.add(user);
  }

  /** Not when grouping by user. */
  addTotal(action: number, users: Users, userCount: number, count: Count): void {
    this.#users[this.#add(action, 0, count)]?.addAll(users, userCount);
  }

  /** With `top`, only those that could be among so many largest, since names decide ties. */
  finish(time: number, top: number | undefined): Sum[] {
    const least = top ? (smallest(this.#counts, top, (a, b) => (a > b ? -1 : a < b ? 1 : 0)).at(-1) ?? 0) : 0;
    const sums: Sum[] = [];
    const { userLimit } = this.#grouping;
    this.#places.forEach((place, key) => {
      const count = this.#counts[place] as Count;
      if (count < least) return;
      const user = key % userLimit;
      sums.push({
        time,
        user,
        action: (key - user) / userLimit,
        count,
        users: this.#users[place]?.size() ?? 1,
      });
    });
    return sums;
  }

  #add(action: number, user: number, count: Count): number {
    const { byUser, byAction, userLimit } = this.#grouping;
    const key = (byAction ? action * userLimit : 0) + user;
    const place = this.#places.get(key);
    if (place !== undefined) {
      this.#counts[place] = plus(this.#counts[place] as Count, count);
      return place;
    }
    if (this.#counts.length === MAX_GROUPS)
      throw new UsageError(
        `The query adds up more than ${MAX_GROUPS} groups in one period. Narrow the range.`,
      );
    this.#places.set(key, this.#counts.length);
    if (!byUser) this.#users.push(new UserSet(userLimit));
    return this.#counts.push(count) - 1;
  }
}

const BITS_IN_BYTE = Uint8Array.from(
  { length: 256 },
  (_, byte) => byte.toString(2).replaceAll('0', '').length,
);

/** Distinct users: a list with repeats while they are few, and a bitmap of all ids once that is smaller. */
class UserSet {
  readonly #idLimit: number;
  #list: number[] = [];
  #bits: Uint8Array | undefined;

  constructor(idLimit: number) {
    this.#idLimit = idLimit;
  }

  add(user: number): void {
    const bits = this.#bitsFor(1);
    if (bits) (bits[user >> 3] as number) |= 1 << (user & 7);
    else this.#list.push(user);
  }

  addAll(users: Users, count: number): void {
    const bits = this.#bitsFor(count);
    if (!bits || Array.isArray(users)) {
      for (const user of listUsers(users)) this.add(user);
      return;
    }
    const { firstByte, bits: added } = users;
    for (let at = 0; at < added.length; at++) (bits[firstByte + at] as number) |= added[at] as number;
  }

  size(): number {
    const bits = this.#bits;
    if (!bits) return new Set(this.#list).size;
    let size = 0;
    for (let at = 0; at < bits.length; at++) size += BITS_IN_BYTE[bits[at] as number] as number;
    return size;
  }

  /** The bitmap, if there is one or these further users call for it. A place in the list takes 64 bits. */
  #bitsFor(more: number): Uint8Array | undefined {
    if (this.#bits || (this.#list.length + more) * 64 < this.#idLimit) return this.#bits;
    this.#bits = new Uint8Array((this.#idLimit >> 3) + 1);
    for (const user of this.#list.splice(0)) this.add(user);
    return this.#bits;
  }
}

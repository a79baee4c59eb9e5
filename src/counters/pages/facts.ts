/** Exact at any size: a bigint only beyond 2^53, so that ordinary counts stay fast. */
export type Count = number | bigint;

/** A typed array, unless one of the counts is a bigint. */
export type CountList = Float64Array | Count[];

export function plus(a: Count, b: Count): Count {
  if (typeof a === 'number' && typeof b === 'number' && Math.abs(a + b) <= Number.MAX_SAFE_INTEGER)
    return a + b;
  return toCount(BigInt(a) + BigInt(b));
}

export function toCount(value: bigint): Count {
  return Number.isSafeInteger(Number(value)) ? Number(value) : value;
}

export const DAY_SECONDS = 86_400;

export function periodStart(time: number, seconds: number): number {
  return time - (time % seconds);
}

/**
 * How often users did actions at some times, as four lists of one length, since an object for each would cost
 * many times as much. Times are epoch seconds. Sorted facts go by time, then action, then user.
 */
export class Facts {
  readonly times: Uint32Array;
  readonly actions: Uint32Array;
  readonly users: Uint32Array;
  readonly counts: CountList;
  readonly length: number;

  constructor(times: Uint32Array, actions: Uint32Array, users: Uint32Array, counts: CountList) {
    this.times = times;
    this.actions = actions;
    this.users = users;
    this.counts = counts;
    this.length = times.length;
  }

  /** Below zero if the fact at `at` sorts before the other's at `otherAt`. */
  compare(at: number, other: Facts, otherAt: number): number {
    return (
      (this.times[at] as number) - (other.times[otherAt] as number) ||
      (this.actions[at] as number) - (other.actions[otherAt] as number) ||
      (this.users[at] as number) - (other.users[otherAt] as number)
    );
  }

  /** Not a copy. */
  slice(from: number, to: number): Facts {
    const { times, actions, users, counts } = this;
    const some = Array.isArray(counts) ? counts.slice(from, to) : counts.subarray(from, to);
    return new Facts(times.subarray(from, to), actions.subarray(from, to), users.subarray(from, to), some);
  }

  /** The same facts with one of the lists changed. */
  map(name: 'times' | 'actions' | 'users', change: (value: number) => number): Facts {
    const [list, changed] = [this[name], new Uint32Array(this.length)];
    for (let at = 0; at < list.length; at++) changed[at] = change(list[at] as number);
    const pick = (other: typeof name): Uint32Array => (other === name ? changed : this[other]);
    return new Facts(pick('times'), pick('actions'), pick('users'), this.counts);
  }

  filter(keep: (at: number) => boolean): Facts {
    const kept = new FactList();
    for (let at = 0; at < this.length; at++) if (keep(at)) kept.pushFrom(this, at);
    return kept.facts();
  }

  negated(): Facts {
    const negated = new FactList(this.length);
    for (let at = 0; at < this.length; at++) negated.pushFrom(this, at, -(this.counts[at] as Count));
    return negated.facts();
  }

  total(from = 0, to = this.length): Count {
    let total: Count = 0;
    for (let at = from; at < to; at++) total = plus(total, this.counts[at] as Count);
    return total;
  }

  /** The UTC days in which there are facts, by their starts. */
  days(): number[] {
    const days = new Set<number>();
    for (let at = 0; at < this.length; at++)
      if (at === 0 || this.times[at] !== this.times[at - 1])
        days.add(periodStart(this.times[at] as number, DAY_SECONDS));
    return [...days];
  }
}

/** Collects facts. */
export class FactList {
  length = 0;
  #times: Uint32Array;
  #actions: Uint32Array;
  #users: Uint32Array;
  #counts: CountList;

  constructor(capacity = 8) {
    this.#times = new Uint32Array(capacity);
    this.#actions = new Uint32Array(capacity);
    this.#users = new Uint32Array(capacity);
    this.#counts = new Float64Array(capacity);
  }

  push(time: number, action: number, user: number, count: Count): void {
    if (this.length === this.#times.length) this.#grow();
    if (typeof count === 'bigint' && !Array.isArray(this.#counts)) this.#counts = [...this.#counts];
    const at = this.length++;
    this.#times[at] = time;
    this.#actions[at] = action;
    this.#users[at] = user;
    this.#counts[at] = count as number;
  }

  pushFrom(facts: Facts, at: number, count = facts.counts[at] as Count): void {
    this.push(facts.times[at] as number, facts.actions[at] as number, facts.users[at] as number, count);
  }

  pushAll(facts: Facts): void {
    for (let at = 0; at < facts.length; at++) this.pushFrom(facts, at);
  }

  facts(): Facts {
    return new Facts(this.#times, this.#actions, this.#users, this.#counts).slice(0, this.length);
  }

  #grow(): void {
    const grown = <List extends Uint32Array | Float64Array>(list: List): List => {
      const larger = new (list.constructor as new (length: number) => List)(2 * list.length + 8);
      larger.set(list);
      return larger;
    };
    [this.#times, this.#actions, this.#users] = [
      grown(this.#times),
      grown(this.#actions),
      grown(this.#users),
    ];
    if (!Array.isArray(this.#counts)) this.#counts = grown(this.#counts);
  }
}

import { isUtf8 } from 'node:buffer';
import { EARLIEST_TIME, toTimestamp } from '../../base/timestamps.js';
import { MAX_FUTURE_MS } from '../../counters/event.js';
import type { Producer } from '../../counters/producer/producer.js';

/** Why lines were not counted. Senders that are not allowed are counted in packets. */
const NONE_SKIPPED = { notCounters: 0, withoutUser: 0, malformed: 0, fromOtherSenders: 0 };
const MAX_REMAINDERS = 100_000;

/** What nearly every line looks like, matched in place: this is what lets one core keep up. */
const USUAL_LINE = /([^:,|\n]+):1\|c\|#user:([^,|\r\n]+)(?:\n|$)/y;
const COUNTER_LINE = /^([^:|]+):([^|]*)\|c(\|.*)?$/s;
const NUMBER = /^\+?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i;

/**
 * Reads counters with a `user` tag, in DogStatsD's form `login:1|c|@0.5|#user:ann` or in Telegraf's,
 * `login,user=ann:1|c|@0.5`.
 */
export class StatsdReader {
  skipped = { ...NONE_SKIPPED };
  readonly #count: Producer['logAt'];
  /** What is left over of each user's action after sampled lines, since counts are whole. */
  readonly #remainders = new Map<string, number>();

  constructor(count: Producer['logAt']) {
    this.#count = count;
  }

  read(packet: Buffer): void {
    if (isUtf8(packet)) this.#readLines(packet.toString());
    // Decoding would make one name of many. Only the lines that are not UTF-8 are lost.
    else
      for (const line of packet.toString('latin1').split('\n')) {
        const bytes = Buffer.from(line, 'latin1');
        if (isUtf8(bytes)) this.#readLines(bytes.toString());
        else this.skipped.malformed++;
      }
  }

  takeSkipped(): typeof NONE_SKIPPED {
    const { skipped } = this;
    this.skipped = { ...NONE_SKIPPED };
    return skipped;
  }

  #readLines(text: string): void {
    const now = Date.now();
    for (let start = 0; start < text.length; ) {
      USUAL_LINE.lastIndex = start;
      const usual = USUAL_LINE.exec(text);
      if (usual) {
        start = USUAL_LINE.lastIndex;
        this.#count(now, usual[2] as string, usual[1] as string);
      } else {
        const end = text.indexOf('\n', start) + 1 || text.length;
        const line = text.slice(start, end).trim();
        start = end;
        const problem = line && this.#readLine(line, now);
        if (problem) this.skipped[problem]++;
      }
    }
  }

  #readLine(line: string, now: number): keyof typeof NONE_SKIPPED | undefined {
    const [, name, values = '', sections = ''] = COUNTER_LINE.exec(line) ?? [];
    if (name === undefined)
      return /\|(g|ms|h|s|d)(\||$)|^_(e\{|sc\|)/.test(line) ? 'notCounters' : 'malformed';
    const tagged = /\|#(?:[^|]*,)?user:([^,|]+)/.exec(sections)?.[1];
    const user = tagged ?? /,user=([^,]+)/.exec(name)?.[1];
    if (user === undefined) return 'withoutUser';
    const action = tagged === undefined ? name.slice(0, name.indexOf(',')) : name;
    const rate = numberOf(/\|@([^|]*)/.exec(sections)?.[1] ?? '1');
    const amount = values.split(':').reduce((sum, value) => sum + numberOf(value), 0) / rate;
    if (!(rate <= 1 && amount <= Number.MAX_SAFE_INTEGER)) return 'malformed';
    const given = toTimestamp(/\|T(\d+)/.exec(sections)?.[1]) ?? 0;
    // The sender would hear of no refusal, so a line with an impossible time is counted now.
    const time = given >= EARLIEST_TIME && given <= now + MAX_FUTURE_MS ? given : undefined;
    this.#count(now, user, action, { count: this.#wholePart(`${user}\n${action}`, amount), time });
    return undefined;
  }

  /** A random start keeps the sum fair where a user is seen only once. */
  #wholePart(key: string, amount: number): number {
    if (Number.isInteger(amount)) return amount;
    const sum = amount + (this.#remainders.get(key) ?? Math.random());
    if (this.#remainders.size >= MAX_REMAINDERS) this.#remainders.clear();
    this.#remainders.set(key, sum % 1);
    return Math.floor(sum);
  }
}

function numberOf(text: string): number {
  return NUMBER.test(text) ? Number(text) : Number.NaN;
}

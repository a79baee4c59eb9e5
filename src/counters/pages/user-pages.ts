// user_pages holds the slices' facts a second time, so that one user's are found without reading everyone's. Users
// are dealt into buckets by their ids, and a row holds some facts of one bucket and one UTC day.
import { timeSql } from '../../database/literals.js';
import type { Transaction } from '../../database/pool.js';
import { DAY_SECONDS, FactList, Facts, periodStart } from './facts.js';
import { ByteReader, packCounts, packNumbers } from './numbers.js';
import { bytesSql, type PageTable, readBytes } from './table.js';

/** Also in `counts_of` of migrations/004. A commit rewrites about one page of each. */
export const BUCKETS = 256;

export const USER_PAGES: PageTable = {
  name: 'user_pages',
  part: 'bucket',
  maxFacts: 1024,
  bytesSql: 'int8send(bucket) || start_and_step || steps || actions || users || counts',
  encode: (facts) => `${packFacts(facts.map('users', (user) => Math.floor(user / BUCKETS))).map(bytesSql)}`,
  decode(bytes) {
    const reader = new ByteReader(bytes);
    const bucket = reader.int8();
    return unpackFacts(reader).map('users', (quotient) => quotient * BUCKETS + bucket);
  },
};

/** Facts in any order, as five packed lists. Times become steps from the earliest, which mostly fit in a byte. */
export function packFacts(facts: Facts): Buffer[] {
  const { times, actions, users, counts } = facts;
  let [start, step] = [times[0] as number, 0];
  for (let at = 1; at < times.length; at++) {
    const time = times[at] as number;
    if (time === times[at - 1]) continue;
    step = commonDivisor(Math.abs(time - start), step);
    start = Math.min(start, time);
  }
  const steps = facts.map('times', (time) => (time - start) / (step || 1)).times;
  return [...[Uint32Array.of(start, step), steps, actions, users].map(packNumbers), packCounts(counts)];
}

export function unpackFacts(reader: ByteReader): Facts {
  const [start = 0, step = 0] = reader.numbers();
  const times = reader.numbers();
  for (let at = 0; at < times.length; at++) times[at] = start + (times[at] as number) * step;
  return new Facts(times, reader.numbers(), reader.numbers(), reader.counts());
}

function commonDivisor(a: number, b: number): number {
  return b === 0 ? a : commonDivisor(b, a % b);
}

/** Hands `take` one user's facts, in order of time: all those of a span of epoch seconds, or all there are. */
export function readUser(
  transaction: Transaction,
  user: number,
  take: (facts: Facts) => void,
  [since, until]: [number, number] = [0, 2 ** 32],
): Promise<void> {
  const pages = `
    SELECT ${USER_PAGES.bytesSql} FROM user_pages
    WHERE bucket = ${user % BUCKETS} AND time >= ${timeSql(periodStart(since, DAY_SECONDS) * 1000)}
      AND time < ${timeSql(until * 1000)}
    ORDER BY time, action_id, user_id`;
  return readBytes(transaction, pages, (bytes) => {
    const facts = USER_PAGES.decode(bytes);
    const { times, users } = facts;
    take(
      facts.filter(
        (at) => users[at] === user && (times[at] as number) >= since && (times[at] as number) < until,
      ),
    );
  });
}

export async function factsOfUser(
  transaction: Transaction,
  user: number,
  span?: [number, number],
): Promise<Facts> {
  const found = new FactList();
  await readUser(transaction, user, (facts) => found.pushAll(facts), span);
  return found.facts();
}

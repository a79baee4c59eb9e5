// user_pages holds the slices' cells a second time, so that one user's are found without reading everyone's. Users
// are dealt into buckets by their ids, and a row holds some cells of one bucket and one UTC day.
import { timeSql } from '../../database/literals.js';
import type { Transaction } from '../../database/pool.js';
import { Cells, DAY_SECONDS, periodStart } from './cells.js';
import { ByteReader, packNumbers } from './numbers.js';
import { bytesSql, type PageTable, readBytes } from './table.js';

/** Also in `counts_of` of migrations/004. A commit rewrites about one page of each. */
export const BUCKETS = 256;

export const USER_PAGES: PageTable = {
  name: 'user_pages',
  part: 'bucket',
  maxCells: 1024,
  bytesSql: 'int8send(bucket) || start_and_step || steps || actions || users || counts',
  encode: (cells) =>
    `${packCells(cells.with({ users: cells.users.map((user) => Math.floor(user / BUCKETS)) })).map(bytesSql)}`,
  decode(bytes) {
    const reader = new ByteReader(bytes);
    const bucket = reader.int8();
    const cells = unpackCells(reader);
    return cells.with({ users: cells.users.map((quotient) => quotient * BUCKETS + bucket) });
  },
};

/** Cells in any order, as five packed lists. Times become steps from the earliest, which mostly fit in a byte. */
export function packCells({ times, actions, users, counts }: Cells): Buffer[] {
  const start = times.reduce((least, time) => Math.min(least, time), times[0] ?? 0);
  const step = times.reduce((divisor, time) => commonDivisor(time - start, divisor), 0) || 1;
  return [[start, step], times.map((time) => (time - start) / step), actions, users, counts].map(packNumbers);
}

export function unpackCells(reader: ByteReader): Cells {
  const [start = 0, step = 1] = reader.numbers();
  const times = reader.numbers().map((steps) => start + steps * step);
  return new Cells().with({
    times,
    actions: reader.numbers(),
    users: reader.numbers(),
    counts: reader.counts(),
  });
}

function commonDivisor(a: number, b: number): number {
  return b === 0 ? a : commonDivisor(b, a % b);
}

/** Hands `take` one user's cells, in order of time: all those of a span of epoch seconds, or all there are. */
export function readUser(
  transaction: Transaction,
  user: number,
  take: (cells: Cells) => void,
  [since, until]: [number, number] = [0, 2 ** 32],
): Promise<void> {
  const pages = `
    SELECT ${USER_PAGES.bytesSql} FROM user_pages
    WHERE bucket = ${user % BUCKETS} AND time >= ${timeSql(periodStart(since, DAY_SECONDS) * 1000)}
      AND time < ${timeSql(until * 1000)}
    ORDER BY time, action_id, user_id`;
  return readBytes(transaction, pages, (bytes) => {
    const cells = USER_PAGES.decode(bytes);
    const { times, users } = cells;
    take(
      cells.filter(
        (at) => users[at] === user && (times[at] as number) >= since && (times[at] as number) < until,
      ),
    );
  });
}

// A row of action_pages holds some cells of one slice, hour or UTC day, action by action.
import { Cells, type Count, DAY_SECONDS, plus } from './cells.js';
import { ByteReader, packNumbers, widthOf } from './numbers.js';
import { bytesSql, type PageTable } from './table.js';

/** The lengths of the periods that slices are added up by, longest first. Slices themselves have length 0. */
export const ROLLUPS = [DAY_SECONDS, 3600] as const;

/** The ids of users, as a list or as a bitmap that begins with the id `8 * firstByte`. */
export type Users = number[] | { firstByte: number; bits: Buffer };

/** One action's part of a page. */
export interface ActionTotal {
  action: number;
  count: Count;
  userCount: number;
  users: Users;
}

/** A page without the count of each cell, which is most of it. */
export const TOTALS_SQL =
  'int8send(extract(epoch FROM time)::bigint) || actions || user_counts || totals || bitmaps || users';

export const ACTION_PAGES: PageTable = {
  name: 'action_pages',
  part: 'seconds',
  // Longer periods are rewritten by more commits, but are what most queries read.
  maxCells: 8192,
  bytesSql: `${TOTALS_SQL} || counts`,
  encode,
  decode,
};

/** The columns after the key. SQL reads the slices' users, so only a rollup's may be bitmaps. */
function encode(cells: Cells, seconds: number): string {
  const [actions, userCounts, totals]: [number[], number[], Count[]] = [[], [], []];
  const [listed, bitmapStarts, bitmapLengths]: [number[], number[], number[]] = [[], [], []];
  const bitmaps: Buffer[] = [];
  const { users } = cells;
  const width = widthOf(users.reduce((most, user) => Math.max(most, user)));
  for (let from = 0, to = 0; from < cells.length; from = to) {
    const action = cells.actions[from] as number;
    let total: Count = 0;
    for (; cells.actions[to] === action; to++) total = plus(total, cells.counts[to] as Count);
    actions.push(action);
    userCounts.push(to - from);
    totals.push(total);

    const firstByte = (users[from] as number) >> 3;
    const length = ((users[to - 1] as number) >> 3) - firstByte + 1;
    const isDense = seconds > 0 && length + BITMAP_OVERHEAD < (to - from) * width;
    bitmapLengths.push(isDense ? length : 0);
    if (isDense) {
      bitmapStarts.push(firstByte);
      bitmaps.push(bitmapOf(users.slice(from, to), firstByte, length));
    } else for (let at = from; at < to; at++) listed.push(users[at] as number);
  }
  const columns = [
    ...[actions, userCounts, totals].map(packNumbers),
    Buffer.concat([packNumbers(bitmapLengths), packNumbers(bitmapStarts), ...bitmaps]),
    ...[listed, cells.counts].map(packNumbers),
  ];
  return `${actions.at(-1)}, ${columns.map(bytesSql)}`;
}

/** A bitmap that saves fewer bytes than this is not worth its start and its length. */
const BITMAP_OVERHEAD = 16;

function bitmapOf(users: number[], firstByte: number, length: number): Buffer {
  const bits = Buffer.alloc(length);
  for (const user of users) (bits[(user >> 3) - firstByte] as number) |= 1 << (user & 7);
  return bits;
}

export function listUsers(users: Users): number[] {
  if (Array.isArray(users)) return users;
  const { firstByte, bits } = users;
  const list: number[] = [];
  for (let at = 0; at < bits.length; at++)
    for (let byte = bits[at] as number; byte !== 0; byte &= byte - 1)
      list.push((firstByte + at) * 8 + 31 - Math.clz32(byte & -byte));
  return list;
}

/** Reads what TOTALS_SQL gives. */
export function readTotals(reader: ByteReader): { time: number; totals: ActionTotal[] } {
  const time = reader.int8();
  const [actions, userCounts, counts] = [reader.numbers(), reader.numbers(), reader.counts()];
  const [bitmapLengths, bitmapStarts] = [reader.numbers(), reader.numbers()];
  const bitmaps = bitmapLengths
    .filter((length) => length > 0)
    .map((length, index) => ({ firstByte: bitmapStarts[index] as number, bits: reader.bytes(length) }));
  const listed = reader.numbers();
  let [nextBitmap, nextListed] = [0, 0];
  const totals = actions.map((action, index) => {
    const userCount = userCounts[index] as number;
    const isListed = bitmapLengths[index] === 0;
    if (isListed) nextListed += userCount;
    const users = isListed ? listed.slice(nextListed - userCount, nextListed) : bitmaps[nextBitmap++];
    return { action, count: counts[index] as Count, userCount, users: users as Users };
  });
  return { time, totals };
}

function decode(bytes: Buffer): Cells {
  const reader = new ByteReader(bytes);
  const { time, totals } = readTotals(reader);
  const counts = reader.counts();
  const [times, actions, users] = [
    new Array(counts.length).fill(time),
    new Array(counts.length),
    new Array(counts.length),
  ];
  let at = 0;
  for (const total of totals) {
    actions.fill(total.action, at, at + total.userCount);
    for (const user of listUsers(total.users)) users[at++] = user;
  }
  return new Cells().with({ times, actions, users, counts });
}

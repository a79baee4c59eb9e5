// A row of action_pages holds some facts of one slice, hour or UTC day, action by action.
import { type Count, DAY_SECONDS, Facts } from './facts.js';
import { ByteReader, packCounts, packNumbers, widthOf } from './numbers.js';
import { bytesSql, type PageTable } from './table.js';

/** The lengths of the periods that slices are added up by, longest first. Slices themselves have length 0. */
export const ROLLUPS = [DAY_SECONDS, 3600] as const;

/** The ids of users: a list, or a bitmap of little-endian 32-bit words that begins with the id `32 * firstWord`. */
export type Users = Uint32Array | { firstWord: number; words: DataView };

/** One action's part of a page. */
export interface ActionTotal {
  action: number;
  count: Count;
  userCount: number;
  users: Users;
}

/** A page without the count of each fact, which is most of it. */
export const TOTALS_SQL =
  'int8send(extract(epoch FROM time)::bigint) || actions || user_counts || totals || bitmaps || users';

export const ACTION_PAGES: PageTable = {
  name: 'action_pages',
  part: 'seconds',
  // Larger pages are quicker to read, and slower for a small commit to rewrite.
  maxFacts: 8192,
  bytesSql: `${TOTALS_SQL} || counts`,
  encode,
  decode,
};

/** A bitmap that saves fewer bytes than this is not worth its start and its length. */
const BITMAP_OVERHEAD = 16;

/** The columns after the key. SQL reads the slices' users, so only a rollup's may be bitmaps. */
function encode(facts: Facts, seconds: number): string {
  const [actions, userCounts, totals]: [number[], number[], Count[]] = [[], [], []];
  const [wordCounts, firstWords, bitmaps]: [number[], number[], Buffer[]] = [[], [], []];
  const { users } = facts;
  const listed = new Uint32Array(facts.length);
  let listedCount = 0;
  for (let from = 0, to = 0; from < facts.length; from = to) {
    const action = facts.actions[from] as number;
    while (to < facts.length && facts.actions[to] === action) to++;
    actions.push(action);
    userCounts.push(to - from);
    totals.push(facts.total(from, to));

    const lastUser = users[to - 1] as number;
    const firstWord = (users[from] as number) >>> 5;
    const wordCount = (lastUser >>> 5) - firstWord + 1;
    const isDense = seconds > 0 && 4 * wordCount + BITMAP_OVERHEAD < (to - from) * widthOf(lastUser);
    wordCounts.push(isDense ? wordCount : 0);
    if (isDense) {
      firstWords.push(firstWord);
      bitmaps.push(bitmapOf(users.subarray(from, to), firstWord, wordCount));
    } else for (let at = from; at < to; at++) listed[listedCount++] = users[at] as number;
  }
  const pack = (numbers: number[]): Buffer => packNumbers(new Uint32Array(numbers));
  const columns = [
    pack(actions),
    pack(userCounts),
    packCounts(totals),
    Buffer.concat([pack(wordCounts), pack(firstWords), ...bitmaps]),
    packNumbers(listed.subarray(0, listedCount)),
    packCounts(facts.counts),
  ];
  return `${actions.at(-1)}, ${columns.map(bytesSql)}`;
}

function bitmapOf(users: Uint32Array, firstWord: number, wordCount: number): Buffer {
  const bytes = Buffer.alloc(4 * wordCount);
  for (const user of users) (bytes[(user >>> 3) - 4 * firstWord] as number) |= 1 << (user & 7);
  return bytes;
}

export function listUsers({ users, userCount }: ActionTotal): Uint32Array {
  if (users instanceof Uint32Array) return users;
  const { firstWord, words } = users;
  const list = new Uint32Array(userCount);
  for (let index = 0, at = 0; at < userCount; index++)
    for (let word = words.getInt32(4 * index, true); word !== 0; word &= word - 1)
      list[at++] = (firstWord + index) * 32 + 31 - Math.clz32(word & -word);
  return list;
}

/** Reads what TOTALS_SQL gives. */
export function readTotals(reader: ByteReader): { time: number; totals: ActionTotal[] } {
  const time = reader.int8();
  const [actions, userCounts, counts] = [reader.numbers(), reader.numbers(), reader.counts()];
  const [wordCounts, firstWords] = [reader.numbers(), reader.numbers()];
  const bitmaps: Users[] = [];
  for (const wordCount of wordCounts)
    if (wordCount > 0)
      bitmaps.push({ firstWord: firstWords[bitmaps.length] as number, words: reader.view(4 * wordCount) });
  const listed = reader.numbers();
  const totals: ActionTotal[] = [];
  for (let index = 0, nextBitmap = 0, nextListed = 0; index < actions.length; index++) {
    const userCount = userCounts[index] as number;
    const isListed = wordCounts[index] === 0;
    const users = isListed
      ? listed.subarray(nextListed, nextListed + userCount)
      : (bitmaps[nextBitmap++] as Users);
    if (isListed) nextListed += userCount;
    totals.push({ action: actions[index] as number, count: counts[index] as Count, userCount, users });
  }
  return { time, totals };
}

function decode(bytes: Buffer): Facts {
  const reader = new ByteReader(bytes);
  const { time, totals } = readTotals(reader);
  const counts = reader.counts();
  const [actions, users] = [new Uint32Array(counts.length), new Uint32Array(counts.length)];
  let at = 0;
  for (const total of totals) {
    actions.fill(total.action, at, at + total.userCount);
    users.set(listUsers(total), at);
    at += total.userCount;
  }
  return new Facts(new Uint32Array(counts.length).fill(time), actions, users, counts);
}

// Which group of a round is read next, when groups are transferred, and how long to wait between rounds. Nothing
// here knows Temporal, so a job that runs without it follows the same rules.
import type { JobResult } from '../../inventory/job/job.js';
import type { CopyResult } from '../../inventory/steps/copy.js';
import type { Round } from '../../inventory/steps/plan.js';
import type { FileRange } from '../../reports/folder-index/folder-index.js';

const MOST_GROUPS_A_TRANSFER = 32;
/** A group of this many rows is read in about the time that an activity costs Temporal. */
const SMALL_GROUP_ROWS = 100_000;
/** About the most that small groups add up to in one activity. */
const MOST_SHARED_ROWS = 1_000_000;
/** Each part adds about six events to the job's last history. */
const MOST_INDEX_PARTS = 100;
const BUSY_SHARD_SECONDS = 3;
const LONGEST_CHUNK_WAIT_SECONDS = 15;
const MOST_FRUITLESS_CUTS = 4;

export interface QueuedGroup {
  /** Its position in the round. */
  index: number;
  shard: number;
  /** Groups on other shards that the same activity reads after this one. */
  followers?: QueuedGroup[];
}

export interface GroupQueue {
  /** How many groups can be read at once. */
  readers: number;
  /** Undefined if no group waits, or if those that do are on shards that have all the readers we may give them. */
  take(): QueuedGroup | undefined;
  /** Frees the group's place on its shard. */
  finish(group: QueuedGroup): void;
  /** Makes a group wait again, for an activity of its own. */
  putBack(group: QueuedGroup): void;
}

/**
 * `shards` has the shard of each group. The next group comes from the shard with the fewest of our readers, so
 * that a slow one ties up no more than its share. Given `sizes`, the estimated rows of each, a group may have followers.
 */
export function queueGroups(
  shards: number[],
  concurrency: number,
  readersPerShard: number,
  sizes: number[] = [],
): GroupQueue {
  const groups = shards.map((shard, index) => ({ shard, index }));
  const waiting = shareActivities(groups, sizes, concurrency);
  const readersOn = new Map<number, number>();
  const load = ({ shard }: QueuedGroup): number => readersOn.get(shard) ?? 0;
  return {
    readers: Math.min(concurrency, shards.length, new Set(shards).size * readersPerShard || 0),
    take() {
      const fewest = Math.min(...waiting.map(load));
      if (fewest >= readersPerShard) return undefined;
      const position = waiting.findIndex((group) => load(group) === fewest);
      const [group] = waiting.splice(position, 1) as [QueuedGroup];
      readersOn.set(group.shard, fewest + 1);
      return group;
    },
    finish: (group) => void readersOn.set(group.shard, load(group) - 1),
    putBack: ({ shard, index }) => void waiting.push({ shard, index }),
  };
}

/**
 * Shards that are one small group each are dealt among the readers, so that one activity reads several in turn. A
 * shard with more groups is left out, since its readers are counted.
 */
function shareActivities(groups: QueuedGroup[], sizes: number[], readers: number): QueuedGroup[] {
  const rowsOf = ({ index }: QueuedGroup): number => sizes[index] ?? Infinity;
  const isAlone = (group: QueuedGroup): boolean =>
    groups.every((other) => other === group || other.shard !== group.shard);
  const small = groups.filter((group) => rowsOf(group) <= SMALL_GROUP_ROWS && isAlone(group));
  const rows = small.reduce((sum, group) => sum + rowsOf(group), 0);
  const count = readers * Math.max(1, Math.ceil(rows / MOST_SHARED_ROWS / readers));
  const followers = small.splice(count);
  for (const [at, group] of followers.entries()) {
    const first = small[at % count] as QueuedGroup;
    first.followers = [...(first.followers ?? []), group];
  }
  return groups.filter((group) => !followers.includes(group));
}

/** Each activity costs Temporal the same, so small groups wait for each other until they fill a file or are many. */
export function fillsATransfer(groups: CopyResult[], fileBytes: number): boolean {
  return totalBytes(groups) >= fileBytes || groups.length >= MOST_GROUPS_A_TRANSFER;
}

export function totalBytes(groups: CopyResult[]): number {
  return groups.reduce((sum, group) => sum + group.bytes, 0);
}

/** Whether these results of a round leave nothing of the bucket to read. */
export function coversTheRest(round: Round, results: CopyResult[]): boolean {
  return !round.more && results.length === round.shards.length && !results.some(({ left }) => left);
}

/** How workers share a report's data files to index them. Empty if one activity had better do it all. */
export function indexParts(
  { objects, files }: Pick<JobResult, 'objects' | 'files'>,
  objectsPerPart: number,
): FileRange[] {
  const count = Math.min(Math.ceil(objects / objectsPerPart), files, MOST_INDEX_PARTS);
  const start = (part: number): number => Math.floor((part * files) / count);
  return Array.from({ length: count > 1 ? count : 0 }, (_, part) => ({
    from: start(part),
    to: start(part + 1),
  }));
}

/** A store that lists out of order makes all earlier reads void. */
export function isDisordered(results: CopyResult[]): boolean {
  return results.some(({ left }) => left?.reason === 'disordered');
}

export interface BackOff {
  /** How long the run will have waited since it last covered anything. */
  stalledSeconds: number;
  wait?: { what: string; seconds: number };
  /** Why the run must fail instead. */
  giveUp?: string;
}

/** Chooses by why a round left something unread. */
export function chooseBackOff(results: CopyResult[], stalledBefore: number, waitSeconds: number): BackOff {
  const stuck = results.find(({ left }) => left && left.reason !== 'unread')?.left;
  const advanced = results.some(({ advanced }) => advanced);
  if (!stuck) {
    if (advanced || results.length === 0) return { stalledSeconds: 0 };
    // Other jobs have all the readers.
    const seconds = BUSY_SHARD_SECONDS * (0.1 + Math.random());
    return { stalledSeconds: 0, wait: { what: 'a shard to admit another reader', seconds } };
  }

  const stalled = advanced ? 0 : stalledBefore;
  const ifTooLong = (advice: string): string | undefined =>
    stalled >= waitSeconds ? `Gave up on ${stuck.example}: ${advice}` : undefined;
  if (stuck.reason === 'overran') {
    // The group is cut smaller at once, but only a few times in a row.
    return {
      stalledSeconds: stalled + waitSeconds / MOST_FRUITLESS_CUTS,
      giveUp: ifTooLong(
        "even a small part does not fit one transaction. Raise the source's transactionSeconds, or add an index.",
      ),
    };
  }
  // A chunk that is moving gets twice as long each time.
  const seconds = Math.min(LONGEST_CHUNK_WAIT_SECONDS, Math.max(0.25, stalled));
  return {
    stalledSeconds: stalled + seconds,
    wait: { what: `a chunk to settle (${stuck.example})`, seconds },
    giveUp: ifTooLong(
      'the chunk map puts them there, but the shard lacks them or marks them as moving. Finish or undo the move.',
    ),
  };
}

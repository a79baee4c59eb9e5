// Which group of a round is read next, and when groups are transferred. Plain data: nothing here knows Temporal.
import type { CopyResult } from '../../inventory/steps/copy.js';
import type { Round } from '../../inventory/steps/plan.js';

const MOST_GROUPS_A_TRANSFER = 32;

export interface QueuedGroup {
  /** Its position in the round. */
  index: number;
  shard: number;
}

export interface GroupQueue {
  /** How many groups can be read at once. */
  readers: number;
  /** Undefined if no group waits, or if those that do are on shards that have all the readers we may give them. */
  take(): QueuedGroup | undefined;
  /** Frees the group's place on its shard. */
  finish(group: QueuedGroup): void;
}

/**
 * `shards` has the shard of each group. The next group comes from the shard with the fewest of our readers, so
 * that a slow one ties up no more than its share.
 */
export function queueGroups(shards: number[], concurrency: number, readersPerShard: number): GroupQueue {
  const waiting = shards.map((shard, index) => ({ shard, index }));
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
  };
}

/** Each activity costs Temporal the same, so small groups wait for each other until they fill a file or are many. */
export function fillsATransfer(groups: CopyResult[], fileBytes: number): boolean {
  const bytes = groups.reduce((sum, group) => sum + group.bytes, 0);
  return bytes >= fileBytes || groups.length >= MOST_GROUPS_A_TRANSFER;
}

/** Whether these results of a round leave nothing of the bucket to read. */
export function coversTheRest(round: Round, results: CopyResult[]): boolean {
  return !round.more && results.length === round.shards.length && !results.some(({ left }) => left);
}

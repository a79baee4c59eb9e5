import { setTimeout as sleep } from 'node:timers/promises';
import type pg from 'pg';
import { messageOf, PermanentError } from '../../../base/errors.js';
import { type KeyRange, partitionRanges, type Region, WHOLE_BUCKET } from '../../job/regions.js';
import type { ReadRequest, ReadResult } from '../../job/source.js';
import { heldRanges, simplestHashes } from './chunks.js';
import { selectChanged } from './fingerprint.js';
import { ascend, findKeyOrder } from './key-order.js';
import { type ObjectQuery, objectQuery } from './objects.js';
import { type Placement, shardOf } from './placement.js';
import { takeReaderSlot } from './reader-slot.js';
import { checkCaughtUp } from './replica.js';
import { GRACE_SECONDS, inSnapshot } from './transaction.js';
import { copyUnique, repeatError } from './unique-objects.js';

/** After this long without a reader slot, the group makes way for work on other shards. */
const SLOT_WAIT_MS = 10_000;
/** A reader that finds another already waiting asks again after these pauses, each time on a new connection. */
const RETRY_PAUSES_MS = [50, 100, 200, 400, 800, 1600, 1600, 0];
/** A standby that must catch up, a role or a pooler may allow less time than we do, and would end the same group every time. */
const OTHER_TIME_LIMITS = /conflict with recovery|(transaction|query)[ _]timeout/;
/** The shortest that pg_sleep can sleep, and about how long that and the rows before the next sleep really take. */
const THROTTLE_SLEEP = { seconds: 0.001, everySeconds: 0.0014 };

/** Reads, in one snapshot, as much of a group as its shard holds in that snapshot. */
export async function readGroup(placement: Placement, request: ReadRequest): Promise<ReadResult> {
  const { group, facts, signal } = request;
  const shard = shardOf(placement, group.shard);
  const budgetMs = placement.transactionSeconds * 1000;
  const slotDeadline = Date.now() + SLOT_WAIT_MS;
  for (const pauseMs of RETRY_PAUSES_MS) {
    // The server's statement_timeout does not fire while it waits for us to read, so we keep time as well.
    const late = new AbortController();
    const timer = setTimeout(
      () => late.abort(new DOMException('it stopped answering', 'TimeoutError')),
      budgetMs + GRACE_SECONDS * 1000,
    );
    let copyBegan = Infinity;
    try {
      const result = await inSnapshot(
        shard.reader,
        async (client, confirm) => {
          if (!(await takeReaderSlot(client, placement.readersPerShard, slotDeadline))) return undefined;
          return readHeld(client, placement, request, confirm, () => {
            copyBegan = performance.now();
          });
        },
        {
          seconds: placement.transactionSeconds,
          signal: AbortSignal.any([signal, late.signal]),
          statements: `${placement.layout.objects} ${placement.layout.shardChunks}`,
          before: (client) => checkCaughtUp(client, shard, facts),
        },
      );
      if (result) return result;
    } catch (error) {
      const limitMs = OTHER_TIME_LIMITS.test(messageOf(error)) ? 0 : budgetMs;
      const overran = performance.now() - copyBegan >= limitMs && !(error instanceof PermanentError);
      if (signal.aborted || !overran) throw error;
      return { covered: [], remainder: { regions: group.regions, reason: 'overran' } };
    } finally {
      clearTimeout(timer);
    }
    if (Date.now() >= slotDeadline) break;
    await sleep(pauseMs * (0.5 + Math.random()), undefined, { signal });
  }
  return { covered: [], remainder: { regions: group.regions, reason: 'unread' } };
}

async function readHeld(
  client: pg.Client,
  placement: Placement,
  request: ReadRequest,
  confirm: () => Promise<void>,
  onCopy: () => void,
): Promise<ReadResult> {
  // Every plan for PostgreSQL gives a group one region.
  const [{ keys, hashes }] = request.group.regions as [Region];
  const query = await objectQuery(client, placement, request.job);
  if (!(await isInOrder(client, query, keys, request))) {
    return { covered: [], remainder: { regions: [WHOLE_BUCKET], reason: 'disordered' } };
  }
  const { inside, outside } = partitionRanges(hashes, await heldRanges(client, placement, hashes));
  const remainder = {
    regions: outside.length > 0 ? [{ keys, hashes: outside }] : [],
    reason: 'moved' as const,
  };
  if (inside.length === 0) return { covered: [], remainder };

  const region = { keys, hashes: await simplestHashes(client, query, inside, request.group.rows) };
  const values = query.values(request.fields);
  await confirm();
  onCopy();
  if (keys.from === null && keys.to !== null) {
    // A null key is in no key range, so the first range looks for one. Selecting it raises the error.
    const everywhere = query.from({ keys: WHOLE_BUCKET.keys, hashes: inside });
    await client.query(`SELECT ${values} ${everywhere} AND ${query.key} IS NULL LIMIT 1`);
  }
  const select = request.cells
    ? await selectChanged(client, query, region, request.fields, request.cells)
    : `SELECT ${values}${throttleColumn(request.rowsPerSecond)} ${query.from(region)}`;
  if (select && !(await copyUnique(client, select, request))) {
    // The repeat may come of maintenance, and not of the SELECT.
    await confirm();
    throw await repeatError(client, query, region, request);
  }
  return { covered: [{ keys, hashes: inside }], remainder };
}

/**
 * Back-pressure alone would let the server run flat out whenever its socket has room for another megabyte, and
 * other queries would wait behind those bursts. This extra column has it sleep after every few rows instead.
 */
function throttleColumn(rowsPerSecond = Infinity): string {
  const chance = 1 / (rowsPerSecond * THROTTLE_SLEEP.everySeconds);
  return chance > 0 && chance < 1
    ? `, CASE WHEN random() < ${chance} THEN pg_sleep(${THROTTLE_SLEEP.seconds}) IS NULL END`
    : '';
}

/** Whether keys compare as they did when the job began, and the group's boundaries ascend in that order. */
async function isInOrder(
  client: pg.Client,
  query: ObjectQuery,
  { from, to }: KeyRange,
  { facts }: ReadRequest,
): Promise<boolean> {
  if (from === null && to === null) return true;
  if (facts.keyOrder && facts.keyOrder !== (await findKeyOrder(client, query)).name) return false;
  return ascend(client, query, [from, to]);
}

import { timeAfter } from '../../report-format/dates.js';
import type { Storage } from '../../storage/storage.js';
import { planLikeEarlier } from '../incremental/cell-index.js';
import type { Job } from '../job/job.js';
import { WHOLE_BUCKET } from '../job/regions.js';
import type { Run, RunName } from '../job/run.js';
import type { Group, Remainder, Source } from '../job/source.js';
import { attemptKey, getReceipts, getStaged, putJson } from '../job/staging.js';
import { checkJob } from './check.js';
import { clearEarlierRuns, recordRun } from './clear.js';
import { chooseReportTime } from './folders.js';
import { findLandmarks } from './landmarks.js';

/** The most groups in a round, which bounds what one round adds to the workflow's history. */
const ROUND_GROUPS = 300;

/** The groups to read next, as the workflow sees them. The plan itself stays in staging. */
export interface Round {
  key: string;
  number: number;
  /** The shard of each group. */
  shards: number[];
  /** The estimated rows of each group. Rounds of 0.1.0 lack it. */
  sizes?: number[];
  /** Whether groups wait for a later round. */
  more: boolean;
  /** The estimated rows of this round and all later ones. */
  rows: number;
}

/** What a round hands on to the next. */
interface Handover {
  backlog: Group[];
  /** The receipts of all earlier rounds. */
  receipts: string[];
  /** The round before, whose handover can go once this round has run. */
  previous?: string;
  /** The limit for which the groups were sized. */
  rowsPerSecond?: number;
}

export interface JobRequest extends RunName {
  job: Job;
  startedAt: number;
  /** Temporal's time when it asked for this step, which a worker whose clock is slow goes by. */
  askedAt?: number;
  /** Why the whole bucket is to be read. */
  reason: Remainder['reason'];
}

/** A round that has ended, and the receipts of those of its groups that were read. */
export interface RoundOutcome {
  run: Run;
  round: Pick<Round, 'key' | 'number'>;
  receipts: string[];
}

/** Checks the job, settles its folder and columns, and plans its first round. */
export async function planJob(
  staging: Storage,
  source: Source,
  { job, startedAt, askedAt = 0, reason, ...name }: JobRequest,
): Promise<{ run: Run; round: Round }> {
  await clearEarlierRuns(staging, name, startedAt);
  const now = Math.max(Date.now(), askedAt);
  const { facts, fields, folders, lastReport } = await checkJob(job, source, name.runId);
  const plannedAt = timeAfter(lastReport?.readFrom, now);
  const reportTime = chooseReportTime(startedAt, folders);
  const run = { ...name, job, startedAt, plannedAt, reportTime, sourceKind: source.kind, fields, facts };
  // After a disordered read, the earlier report's regions may be what was wrong.
  const earlierFolders = reason === 'disordered' ? [] : folders.past;
  const kept = job.incremental ? await planLikeEarlier(staging, source, run, earlierFolders) : undefined;
  const hints = source.kind === 'listing' ? { landmarks: await findLandmarks(job, lastReport) } : undefined;
  const groups = kept ?? (await source.plan(job, [{ regions: [WHOLE_BUCKET], reason, hints }]));
  await recordRun(staging, run);
  return { run, round: await stageRound(staging, run, 1, groups, { receipts: [] }) };
}

/** Plans whatever the last round left, from the source as it is now. */
export async function planRound(staging: Storage, source: Source, outcome: RoundOutcome): Promise<Round> {
  const { run, round } = outcome;
  const handover = await getStaged<Handover>(staging, handoverKey(round.key));
  if (handover.previous) await staging.remove([handoverKey(handover.previous)]);
  const receipts = await getReceipts(staging, outcome.receipts);
  const read = new Set(receipts.map(({ index }) => index));
  const waiting = (await getGroups(staging, round.key))
    .filter((_, index) => !read.has(index))
    .concat(handover.backlog);

  const remainders: Remainder[] = receipts.map(({ remainder }) => remainder);
  if (handover.rowsPerSecond !== run.job.rowsPerSecond) {
    remainders.push({ regions: waiting.splice(0).flatMap(({ regions }) => regions), reason: 'unread' });
  }
  const open = remainders.filter(({ regions }) => regions.length > 0);
  const groups = waiting.concat(open.length > 0 ? await source.plan(run.job, open) : []);
  return stageRound(staging, run, round.number + 1, groups, {
    receipts: handover.receipts.concat(outcome.receipts),
    previous: round.key,
  });
}

export function getGroups(staging: Storage, roundKey: string): Promise<Group[]> {
  return getStaged(staging, `${roundKey}.groups`);
}

/** The ending is that of 0.1.0, whose running jobs go on under later versions. */
export function handoverKey(roundKey: string): string {
  return `${roundKey}.ledger`;
}

/** The receipts of the given round and all before it. */
export async function allReceipts(staging: Storage, { round, receipts }: RoundOutcome): Promise<string[]> {
  return (await getStaged<Handover>(staging, handoverKey(round.key))).receipts.concat(receipts);
}

async function stageRound(
  staging: Storage,
  run: Run,
  number: number,
  planned: Group[],
  earlier: Pick<Handover, 'receipts' | 'previous'>,
): Promise<Round> {
  const groups = alternateShards(planned);
  const backlog = groups.splice(ROUND_GROUPS);
  const key = attemptKey(run, `round-${number}`);
  const handover: Handover = { backlog, ...earlier, rowsPerSecond: run.job.rowsPerSecond };
  await Promise.all([
    putJson(staging, `${key}.groups`, groups),
    putJson(staging, handoverKey(key), handover),
  ]);
  const rows = Math.round(planned.reduce((sum, group) => sum + group.rows, 0));
  const [shards, sizes] = [groups.map(({ shard }) => shard), groups.map(({ rows }) => Math.round(rows))];
  return { key, number, shards, sizes, more: backlog.length > 0, rows };
}

/** Gives every shard a share of each round. */
function alternateShards(groups: Group[]): Group[] {
  const counts = new Map<number, number>();
  const ranked = groups.map((group) => {
    const rank = counts.get(group.shard) ?? 0;
    counts.set(group.shard, rank + 1);
    return { group, rank };
  });
  return ranked.sort((a, b) => a.rank - b.rank).map(({ group }) => group);
}

import { UsageError } from '../../base/errors.js';
import { type Index, withIndexWorkspace } from '../folder-index/folder-index.js';
import type { WorkspaceOptions } from '../options.js';
import { type Grouping, groupingOf } from '../sql/grouping.js';
import { select } from '../sql/workspace.js';
import { loadGroups } from './groups.js';
import { checkPrices, costOf, GIB, type Prices } from './prices.js';
import { inOrder, openIndexes, requireScan, type Timeline, type TimelineEntry } from './timeline.js';

export interface BillOptions extends WorkspaceOptions, Partial<Grouping>, Prices {
  /** Such as `2026-11`, in UTC. */
  month: string;
}

export interface BillLine {
  prefix: string;
  gibMonths: number;
  cost: number;
}

export interface Bill {
  month: string;
  /** The costliest first. */
  lines: BillLine[];
  /** The parts of the month that are not billed, because no report tells what was stored then. */
  uncovered: { from: Date; until: Date; reason: string }[];
  /** The newest report's time, if its sizes were billed from then on because no later one has come. */
  lastReport?: Date;
  /** The storage classes that were billed. */
  storageClasses: string[];
}

/** The part of the month, in epoch milliseconds, for which a report's sizes hold. */
interface Span {
  entry: TimelineEntry;
  from: number;
  until: number;
}

const TEXT = 'Adding up the bill';

/** A report's sizes hold from its time until the next report's. Old versions count like any other object. */
export function monthlyBill(timeline: Timeline, options: BillOptions): Promise<Bill> {
  const { month } = options;
  const [start, end] = boundsOf(month);
  const grouping = groupingOf(options);
  checkPrices(options);

  const entries = inOrder(timeline);
  const now = Math.max(start, Math.min(end, Date.now()));
  const within = (time = Infinity): number => Math.max(start, Math.min(now, time));
  const spans = entries
    .map((entry, at) => ({
      entry,
      from: within(entry.time.getTime()),
      until: within(entries[at + 1]?.time.getTime()),
    }))
    .filter(({ from, until }) => from < until);

  return withIndexWorkspace(options, async (workspace) => {
    const uncovered: Bill['uncovered'] = [];
    const leaveOut = (from: number, until: number, reason: string): void => {
      if (from < until) uncovered.push({ from: new Date(from), until: new Date(until), reason });
    };
    leaveOut(start, spans[0]?.from ?? now, 'no report had been taken yet');
    const billed: (Span & { index: Index })[] = [];
    const opened = await openIndexes(
      workspace,
      timeline,
      spans.map(({ entry }) => entry),
    );
    for (const [at, span] of spans.entries()) {
      const { index, problem = 'the report has no sizes' } = opened[at] ?? {};
      if (index?.facts.hasSizes) billed.push({ ...span, index });
      else leaveOut(span.from, span.until, problem);
    }
    leaveOut(now, end, 'that time has not come yet');

    // A scan is kept, so that the same bill can be had after pruning.
    await loadGroups(
      workspace,
      billed.map(({ index }) => index),
      grouping,
      (at) => requireScan(workspace, timeline, (billed[at] as Span).entry, grouping, true),
    );
    const durations = `[${billed.map(({ from, until }) => until - from)}]::BIGINT[]`;
    const gibMonths = (byteMs: string): string => `${byteMs} / ${GIB} / ${end - start}`;
    const lines = await select<BillLine>(
      workspace,
      TEXT,
      `CREATE TABLE usage AS
         SELECT name, storage_class, sum(bytes::HUGEINT * (${durations})[report + 1]) AS byte_ms FROM groups GROUP BY ALL;
       SELECT name AS prefix, ${gibMonths('sum(byte_ms)')} AS "gibMonths", ${costOf(gibMonths('byte_ms'), options)} AS cost
       FROM usage GROUP BY name ORDER BY 3 DESC, 2 DESC, 1`,
    );
    const classes = await select<{ name: string }>(
      workspace,
      TEXT,
      'SELECT DISTINCT storage_class AS name FROM usage WHERE storage_class IS NOT NULL ORDER BY 1',
    );
    const last = billed.at(-1)?.entry;
    const lastReport = last === entries.at(-1) ? last?.time : undefined;
    return { month, lines, uncovered, lastReport, storageClasses: classes.map(({ name }) => name) };
  });
}

function boundsOf(month: string): [start: number, end: number] {
  const [, year, number] = /^([1-9]\d{3})-(0?[1-9]|1[0-2])$/.exec(month) ?? [];
  if (!year) throw new UsageError(`"${month}" is not a month. Write it like 2026-11.`);
  return [Date.UTC(Number(year), Number(number) - 1), Date.UTC(Number(year), Number(number))];
}

import type { CountRow } from '../../src/counters/query/types.js';
import { parameters, type Query } from '../address.js';
import type { Get } from '../api.js';
import { PALETTE_SIZE, type Series } from '../parts/chart-options.js';
import { type Timeline, timelineNow } from './range.js';

/** The rows of a ranking, before and after "Show more". */
export const TOP = { short: 10, long: 100 };
/** One query gives the series of all leading actions, as long as each is among this many in every period. */
const ACTIONS_A_PERIOD = 40;

/** All that a page of counters shows. */
export interface Overview extends Timeline {
  total: CountRow;
  /** A row for each period. */
  byPeriod: CountRow[];
  series: Series[];
  /** Each has one row more than is shown, if there are more. */
  actions: CountRow[];
  users: CountRow[];
  top: number;
}

/** Whose counts, or of which actions, the URL asks for. */
export function filter(): { user?: string; action?: string; actionPrefix?: string } {
  const { user, action, actionPrefix } = parameters;
  return { user, action, actionPrefix };
}

export async function loadOverview(get: Get, sliceSeconds: number): Promise<Overview> {
  const timeline = timelineNow(sliceSeconds);
  const { every } = timeline;
  const filtered = filter();
  const top = parameters.top ? TOP.long : TOP.short;
  const ask = (query: Query): Promise<CountRow[]> =>
    get('v1/counts', { ...timeline.range, ...filtered, ...query });
  const [users, [total = { count: 0, users: 0 }], totals, leading, actions] = await Promise.all([
    filtered.user ? [] : ask({ by: 'user', top: top + 1 }),
    ask({}),
    ask({ every }),
    filtered.action ? [] : ask({ every, by: 'action', top: ACTIONS_A_PERIOD }),
    filtered.action ? [] : ask({ by: 'action', top: top + 1 }),
  ]);

  // The server's clock may be ahead of ours, and its slices may once have been shorter.
  const timeOf = (row: CountRow): number => Date.parse(row.time as string);
  const known = new Set(timeline.periods.map(({ since }) => since));
  const unforeseen = totals.map(timeOf).filter((time) => !known.has(time));
  const periods = [...timeline.periods, ...unforeseen.map((since) => ({ since, until: since + 1 }))];
  periods.sort((a, b) => a.since - b.since);
  const filled = (rows: CountRow[]): CountRow[] => {
    const byTime = new Map(rows.map((row) => [timeOf(row), row]));
    return periods.map(({ since }) => byTime.get(since) ?? { count: 0, users: 0 });
  };
  const byPeriod = filled(totals);

  // In a period that has as many rows as were asked for, an action without a row may have happened all the same.
  const cutOff = leading
    .filter((row, index) => row.time === leading[index + ACTIONS_A_PERIOD - 1]?.time)
    .map(({ time }) => time);
  const series = await Promise.all(
    actions.slice(0, PALETTE_SIZE).map(async ({ action = '' }, colour): Promise<Series> => {
      const own = leading.filter((row) => row.action === action);
      const isWhole = cutOff.every((time) => own.some((row) => row.time === time));
      const rows = isWhole ? own : await ask({ every, action });
      return { name: action, colour, values: filled(rows).map(({ count }) => count) };
    }),
  );
  const rest = byPeriod.map(({ count }, index) =>
    Math.max(
      0,
      series.reduce((left, { values }) => left - (values[index] ?? 0), count),
    ),
  );
  if (filtered.action) series.push({ name: filtered.action, colour: 0, values: rest });
  else if (actions.length > PALETTE_SIZE) series.push({ name: 'All others', colour: 'other', values: rest });
  return { ...timeline, periods, total, byPeriod, series, actions, users, top };
}

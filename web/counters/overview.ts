import type { CountRow } from '../../src/counters/query/types.js';
import { getJson, type Query } from '../api.js';
import { PALETTE_SIZE, type Series } from '../parts/chart.js';
import { range, type Timeline, timelineNow } from './range.js';

const TOP = 10;
/** An action that is not among this many in a period is there a part of "All others". */
const ACTIONS_A_PERIOD = 40;

/** All that a page of counters shows, for one user or for everyone. */
export interface Overview extends Timeline {
  total: CountRow;
  /** The count of each period. */
  counts: number[];
  series: Series[];
  actions: CountRow[];
  users: CountRow[];
}

export async function loadOverview(user: string | undefined, sliceSeconds: number): Promise<Overview> {
  const timeline = timelineNow(sliceSeconds);
  const { every } = timeline;
  const ask = (query: Query): Promise<CountRow[]> => getJson('v1/counts', { ...range, user, ...query });
  const [users, [total = { count: 0, users: 0 }], periods, cells, actions] = await Promise.all([
    user === undefined ? ask({ by: 'user', top: TOP }) : [],
    ask({}),
    ask({ every }),
    ask({ every, by: 'action', top: ACTIONS_A_PERIOD }),
    ask({ by: 'action', top: TOP }),
  ]);

  // The server's clock may be ahead of ours, and its slices may once have been shorter.
  const timeOf = (row: CountRow): number => Date.parse(row.time as string);
  const times = [...new Set([...timeline.times, ...periods.map(timeOf)])].sort((a, b) => a - b);
  const valuesOf = (rows: CountRow[]): number[] => {
    const byTime = new Map(rows.map((row) => [timeOf(row), row.count]));
    return times.map((time) => byTime.get(time) ?? 0);
  };
  const counts = valuesOf(periods);
  const series: Series[] = actions.slice(0, PALETTE_SIZE).map(({ action = '' }, colour) => ({
    name: action,
    colour,
    values: valuesOf(cells.filter((cell) => cell.action === action)),
  }));
  if (actions.length > PALETTE_SIZE) {
    const rest = counts.map((count, index) =>
      series.reduce((left, { values }) => left - (values[index] ?? 0), count),
    );
    series.push({ name: 'All others', colour: 'other', values: rest.map((count) => Math.max(0, count)) });
  }
  return { ...timeline, times, total, counts, series, actions, users };
}

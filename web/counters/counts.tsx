import type { ComponentChildren } from 'preact';
import { useMemo } from 'preact/hooks';
import type { CountRow, NameKind } from '../../src/counters/query/types.js';
import { changedHref, parameters } from '../address.js';
import { countOf, formatCompact, formatCount } from '../format.js';
import { Chart } from '../parts/chart.js';
import { type ChartData, PALETTE_SIZE, type Point } from '../parts/chart-options.js';
import { Segments, Select } from '../parts/controls.js';
import { Card, type Figure, Figures } from '../parts/layout.js';
import { Ranking } from '../parts/ranking.js';
import { filter, type Overview, TOP } from './overview.js';
import { axisOf, periodName, pointsOf } from './periods.js';
import { countersHref, formatSpan } from './range.js';

export function Counts({ overview, liveness }: { overview: Overview; liveness: ComponentChildren }) {
  const { every, choices, sliceSeconds, actions, users } = overview;
  const hasUsers = !filter().user;
  const showsUsers = hasUsers && parameters.show === 'users';
  const chart = useMemo(() => chartOf(overview, showsUsers), [overview, showsUsers]);
  const measure = showsUsers ? 'Users' : 'Actions';
  return (
    <>
      <Figures figures={figuresOf(overview, chart.points)} />
      <Card
        title={`${measure} over time`}
        note={
          <>
            {liveness}
            {hasUsers && (
              <Segments
                label="Measure"
                choices={[
                  { name: 'Actions', href: changedHref({ show: undefined }), isChosen: !showsUsers },
                  { name: 'Users', href: changedHref({ show: 'users' }), isChosen: showsUsers },
                ]}
              />
            )}
            <Select
              label="By"
              choices={choices.map((period) => ({
                name: periodName(period, sliceSeconds),
                href: changedHref({ every: period }),
                isChosen: period === every,
              }))}
            />
          </>
        }
      >
        <Chart title={`${measure} by ${periodName(every, sliceSeconds)}`} data={chart} />
      </Card>
      <div class="columns">
        {actions.length > 0 && <Top kind="action" overview={overview} />}
        {users.length > 0 && <Top kind="user" overview={overview} />}
      </div>
    </>
  );
}

function chartOf(overview: Overview, showsUsers: boolean): ChartData {
  const users = { name: 'Users', colour: 0, values: overview.byPeriod.map((row) => row.users) };
  return {
    type: 'bar',
    points: pointsOf(overview),
    series: showsUsers ? [users] : overview.series,
    axis: axisOf(overview),
    formatValue: formatCount,
    formatTick: formatCompact,
  };
}

/** Each row narrows this page's counts to one name. */
function Top({ kind, overview }: { kind: NameKind; overview: Overview }) {
  const { top, total } = overview;
  const rows = overview[`${kind}s`];
  const narrowed = kind === 'action' ? { user: filter().user } : filter();
  const note =
    top === TOP.long ? (
      <>
        {rows.length > top && `The first ${top}`} <a href={changedHref({ top: undefined })}>Show fewer</a>
      </>
    ) : (
      rows.length > top && <a href={changedHref({ top: TOP.long })}>Show more</a>
    );
  return (
    <Card title={`Top ${kind}s`} note={note}>
      <Ranking
        total={total.count}
        items={rows.slice(0, top).map((row, index) => ({
          name: row[kind] ?? '',
          href: countersHref({ ...narrowed, [kind]: row[kind] }),
          amount: row.count,
          text: exactCount(row),
          colour: kind === 'user' ? 0 : index < PALETTE_SIZE ? index : 'other',
        }))}
      />
    </Card>
  );
}

function figuresOf(overview: Overview, points: Point[]): Figure[] {
  const { every, sliceSeconds, periods, byPeriod, since, until, isLive, total } = overview;
  const period = periodName(every, sliceSeconds);
  const ofPeriod = (name: string, index: number): Figure => ({
    name,
    value: exactCount(byPeriod.at(index) ?? total),
    note: points.at(index)?.name,
  });
  const counts = byPeriod.map(({ count }) => count);
  // The periods at the ends count in part.
  const length = periods.reduce(
    (sum, one) =>
      sum + Math.max(0, Math.min(one.until, until) - Math.max(one.since, since)) / (one.until - one.since),
    0,
  );
  const average = formatCompact(total.count / Math.max(1, length));
  const active = counts.filter((count) => count > 0).length;
  return [
    {
      name: 'Actions',
      value: exactCount(total),
      note: isLive ? `${average} per ${period}` : formatSpan(overview),
    },
    filter().user
      ? {
          name: every === 'slice' ? 'Active periods' : `Active ${every}s`,
          value: formatCount(active),
          note: `of ${formatCount(periods.length)}`,
        }
      : {
          name: 'Users',
          value: formatCount(total.users),
          note: `${countOf(total.count / total.users, 'action', formatCompact)} ${total.users === 1 ? '' : 'each'}`,
        },
    ofPeriod(`Busiest ${period}`, counts.indexOf(Math.max(...counts))),
    isLive ? ofPeriod(`Current ${period}`, -1) : { name: 'Average', value: average, note: `per ${period}` },
  ];
}

function exactCount(row: CountRow): string {
  return formatCount(BigInt(row.exactCount ?? row.count));
}

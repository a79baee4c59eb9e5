import { shellLine } from '../../src/base/shell.js';
import type { CountRow } from '../../src/counters/query/types.js';
import type { ServerInfo } from '../../src/server/routes/schemas.js';
import { href, parameters, useApi, useLoaded } from '../api.js';
import { formatCompact, formatCount } from '../format.js';
import { Chart, PALETTE_SIZE } from '../parts/chart.js';
import { Card, type Figure, Figures, Heading } from '../parts/layout.js';
import { type Ranked, Ranking } from '../parts/ranking.js';
import { Empty, Loaded } from '../parts/states.js';
import { RangeControls, UserSearch } from './controls.js';
import { loadOverview, type Overview } from './overview.js';
import { axisOf, formatPeriod, range } from './range.js';
import { WatchedEvents } from './watched.js';

const REFRESH_MS = 3000;
const { user } = parameters;

/** Everyone's counts, or those of the user whom the URL names. */
export function CountersPage() {
  const info = useApi<ServerInfo>('v1/info');
  return (
    <>
      <Heading
        title={user ?? 'Counters'}
        parent={user ? { name: 'All users', href: href('./', range) } : undefined}
      >
        <RangeControls />
      </Heading>
      <Loaded answer={info}>{(data) => (data.counters ? <LiveCounts info={data} /> : <NoDatabase />)}</Loaded>
    </>
  );
}

function NoDatabase() {
  return (
    <Card title="Actions over time">
      <Empty title="This server has no reporting database" command="stocktake dev">
        Set STOCKTAKE_DATABASE_URL, or start everything on this machine:
      </Empty>
    </Card>
  );
}

function LiveCounts({ info }: { info: ServerInfo }) {
  const overview = useLoaded(() => loadOverview(user, info.sliceSeconds), REFRESH_MS);
  return (
    <Loaded answer={overview}>
      {(data) => (data.actions.length > 0 ? <Counts {...data} /> : <NoCounts info={info} />)}
    </Loaded>
  );
}

function Counts(overview: Overview) {
  const { every, times, series, isLive, total, actions, users } = overview;
  const ranked = (row: CountRow): Omit<Ranked, 'name'> => ({ amount: row.count, text: exactCount(row) });
  return (
    <>
      <Figures figures={figuresOf(overview)} />
      <Card
        title="Actions over time"
        note={
          <>
            By {every} {isLive && <span class="badge live">Live</span>}
          </>
        }
      >
        <Chart
          title={`Actions by ${every}`}
          type="bar"
          times={times}
          series={series}
          isLastOpen={isLive}
          {...axisOf(overview)}
          formatValue={(value, length) => (length === 'short' ? formatCompact(value) : formatCount(value))}
        />
      </Card>
      <div class={user ? 'pair uneven' : 'pair'}>
        <Card title="Top actions">
          <Ranking
            total={total.count}
            items={actions.map((row, index) => ({
              ...ranked(row),
              name: row.action ?? '',
              colour: index < PALETTE_SIZE ? index : 'other',
            }))}
          />
        </Card>
        {user ? (
          <WatchedEvents user={user} refreshMs={REFRESH_MS} />
        ) : (
          <Card title="Top users" note={<UserSearch />}>
            <Ranking
              total={total.count}
              items={users.map((row) => ({
                ...ranked(row),
                name: row.user ?? '',
                href: href('./', { user: row.user, ...range }),
              }))}
            />
          </Card>
        )}
      </div>
    </>
  );
}

function figuresOf({ every, times, counts, isLive, length, total }: Overview): Figure[] {
  const ofPeriod = (name: string, index: number): Figure => ({
    name,
    value: formatCount(counts.at(index) ?? 0),
    note: formatPeriod(times.at(index) ?? 0, every, 'long'),
  });
  const active = counts.filter((count) => count > 0).length;
  return [
    {
      name: 'Actions',
      value: exactCount(total),
      note: `${formatCompact(total.count / Math.max(1, length))} per ${every}`,
    },
    user
      ? { name: `Active ${every}s`, value: formatCount(active), note: `of ${formatCount(times.length)}` }
      : {
          name: 'Users',
          value: formatCount(total.users),
          note: `${formatCompact(total.count / total.users)} actions each`,
        },
    ofPeriod(`Busiest ${every}`, counts.indexOf(Math.max(...counts))),
    ofPeriod(isLive ? `This ${every} so far` : `Last ${every}`, -1),
  ];
}

function exactCount(row: CountRow): string {
  return formatCount(BigInt(row.exactCount ?? row.count));
}

function NoCounts({ info }: { info: ServerInfo }) {
  const command = [
    `curl ${new URL('v1/events', location.origin + location.pathname)}`,
    ...(info.needsEventsToken ? ['-H "Authorization: Bearer $STOCKTAKE_EVENTS_TOKEN"'] : []),
    "-H 'Content-Type: application/json'",
    shellLine(['-d', JSON.stringify([{ user: user ?? 'ann', action: 'login' }])]),
  ];
  return (
    <Card title="Actions over time">
      <Empty
        title={`Nothing was counted ${user ? 'for this user ' : ''}in this range`}
        command={command.join(' \\\n  ')}
      >
        Choose a longer range, or send an event. It shows here within seconds while{' '}
        <code>stocktake worker</code> runs.
      </Empty>
    </Card>
  );
}

import { shellLine } from '../../src/base/shell.js';
import type { ServerInfo } from '../../src/server/routes/schemas.js';
import { absolute, changedHref } from '../address.js';
import { useApi, useLoaded } from '../api.js';
import { Card, Heading, type Link } from '../parts/layout.js';
import { Empty, Liveness, Loaded, Notice } from '../parts/states.js';
import { useWorkerProblem } from '../workers.js';
import { Counts } from './counts.js';
import { filter, loadOverview } from './overview.js';
import { periodName } from './periods.js';
import { countersHref, formatSpan, type Timeline } from './range.js';
import { RangeControls } from './range-controls.js';
import { SimilarNames } from './search-page.js';
import { WatchedEvents } from './watched.js';

const REFRESH_MS = 3000;

/** Everyone's counts, or those of the user and the actions that the URL names. */
export function CountersPage() {
  const info = useApi<ServerInfo>('v1/info');
  return (
    <>
      <Heading {...headingOf(filter())}>
        <RangeControls />
      </Heading>
      <Loaded answer={info}>{(data) => (data.counters ? <LiveCounts info={data} /> : <NoDatabase />)}</Loaded>
    </>
  );
}

function headingOf({ user, action, actionPrefix }: ReturnType<typeof filter>): Parameters<typeof Heading>[0] {
  const parents: Link[] = [{ name: 'Counters', href: countersHref() }];
  const actions = action ?? actionPrefix;
  if (!actions) return user ? { title: user, kind: 'User', parents } : { title: 'Counters' };
  const kind = action ? 'Action' : 'Actions that begin with';
  if (!user) return { title: actions, kind, parents };
  return {
    title: actions,
    kind,
    parents: [...parents, { name: user, href: countersHref({ user }) }],
    note: (
      <>
        By this user only. <a href={changedHref({ user: undefined })}>Show everyone</a>
      </>
    ),
  };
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
  const key = changedHref({ events: undefined, eventsUntil: undefined, show: undefined });
  const overview = useLoaded(key, (get) => loadOverview(get, info.sliceSeconds), REFRESH_MS);
  const problem = useWorkerProblem('counters');
  const { user, action } = filter();
  const liveness = <Liveness answer={overview} isDelayed={problem !== undefined} />;
  return (
    <>
      {problem && !overview.error && (
        <Notice tone="warn">{problem} New events do not show here meanwhile.</Notice>
      )}
      <Loaded answer={overview}>
        {(data) => (
          <>
            {data.isRounded && <Rounding {...data} />}
            {data.total.count > 0 ? (
              <Counts overview={data} liveness={data.isLive && liveness} />
            ) : (
              <NoCounts info={info} isCertain={!overview.isPartial} />
            )}
          </>
        )}
      </Loaded>
      {(user || action) && overview.data && <WatchedEvents refreshMs={REFRESH_MS} />}
    </>
  );
}

function Rounding(timeline: Timeline) {
  const step = periodName('slice', timeline.sliceSeconds).replace(/^(?=\D)/, 'one ');
  return (
    <Notice>
      Counts are kept in steps of {step}, so these cover {formatSpan(timeline)}.
    </Notice>
  );
}

function NoCounts({ info, isCertain }: { info: ServerInfo; isCertain: boolean }) {
  const { user, action, actionPrefix } = filter();
  const command = [
    `curl ${absolute('v1/events')}`,
    ...(info.needsEventsToken ? ['-H "Authorization: Bearer $STOCKTAKE_EVENTS_TOKEN"'] : []),
    "-H 'Content-Type: application/json'",
    shellLine(['-d', JSON.stringify([{ user: 'ann', action: 'login' }])]),
  ];
  const title = isCertain ? 'Nothing was counted in this range' : 'No counts were found in this range';
  return (
    <Card title="Actions over time">
      {user || action || actionPrefix ? (
        <>
          <Empty title={title}>Choose a longer range, or search for another name.</Empty>
          {user && <SimilarNames kind="user" name={user} />}
          {action && <SimilarNames kind="action" name={action} />}
        </>
      ) : (
        <Empty title={title} command={command.join(' \\\n  ')}>
          Choose a longer range, or send an event. It shows here within seconds while{' '}
          <code>stocktake worker</code> runs.
        </Empty>
      )}
    </Card>
  );
}

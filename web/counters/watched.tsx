import { shellLine } from '../../src/base/shell.js';
import type { Watchlist } from '../../src/counters/policy.js';
import type { NameKind, WatchedEvent } from '../../src/counters/query/types.js';
import { changedHref, offsetParameter, parameters } from '../address.js';
import { type Get, useLoaded } from '../api.js';
import { formatCount } from '../format.js';
import { Pager } from '../parts/controls.js';
import { Card } from '../parts/layout.js';
import { Empty, Loaded } from '../parts/states.js';
import { type Column, Table } from '../parts/table.js';
import { LongText, Moment, Name } from '../parts/text.js';
import { filter } from './overview.js';
import { countersHref, rangeOf, spanOfRange } from './range.js';

const PAGE_SIZE = 50;

interface EventPage {
  /** The latest first. It has one more than is shown, if there are more. */
  events: WatchedEvent[];
  /** Which of the page's user and action is on the watchlist. */
  watched?: NameKind;
}

/** The events of the page's user or action. */
export function WatchedEvents({ refreshMs }: { refreshMs: number }) {
  const page = useLoaded(changedHref({}), loadEvents, refreshMs);
  const note = page.data?.watched && <span class="badge good">This {page.data.watched} is watched</span>;
  return (
    <Card title="Watched events" note={note}>
      <Loaded answer={page}>{(data) => <Events {...data} />}</Loaded>
    </Card>
  );
}

async function loadEvents(get: Get): Promise<EventPage> {
  const { user, action } = filter();
  const span = spanOfRange();
  const until = Number(parameters.eventsUntil) || span.until;
  const [events, { users, actions }] = await Promise.all([
    get<WatchedEvent[]>('v1/events', {
      ...filter(),
      // A range such as the last hour moves on, and may leave a later page behind.
      ...rangeOf({ since: Math.min(span.since, until), until }),
      offset: offsetParameter('events'),
      limit: PAGE_SIZE + 1,
    }),
    get<Watchlist>('v1/watchlist'),
  ]);
  const watched =
    user && users.includes(user) ? 'user' : action && actions.includes(action) ? 'action' : undefined;
  return { events: events.reverse(), watched };
}

function Events({ events, watched }: EventPage) {
  const { user, action } = filter();
  const kind = user ? 'user' : 'action';
  const offset = offsetParameter('events');
  const [latest] = events;
  if (!latest && offset === 0)
    return watched ? (
      <Empty title="No events were kept in this range">
        Each event since this {watched} was added to the watchlist is kept, with its time and detail.
      </Empty>
    ) : (
      <Empty
        title={`This ${kind} is not watched`}
        command={shellLine(['stocktake', 'counters', 'watchlist', 'add', `--${kind}`, user ?? action ?? ''])}
      >
        To keep each event with its time and detail from now on:
      </Empty>
    );
  // Later pages end where the first did, so that new events do not push rows from one page to the next.
  const end = parameters.eventsUntil ?? (latest && Date.parse(latest.time) + 1);
  const columns: Column<WatchedEvent>[] = [
    { name: 'Time', cell: ({ time }) => <Moment time={time} /> },
    ...(user ? [] : [linkColumn('User', 'user')]),
    ...(action ? [] : [linkColumn('Action', 'action')]),
    { name: 'Detail', cell: ({ detail }) => detail && <LongText text={detail} /> },
    { name: 'Count', isNumber: true, cell: ({ count }) => formatCount(count) },
  ];
  return (
    <>
      {!watched && <p class="muted">This {kind} is not watched, so these may be only some of the events.</p>}
      {latest && <Table rows={events.slice(0, PAGE_SIZE)} columns={columns} keyOf={JSON.stringify} />}
      <Pager
        offset={offset}
        size={PAGE_SIZE}
        length={offset + events.length}
        hrefAt={(start) => changedHref({ events: start, eventsUntil: start && end })}
      />
    </>
  );
}

function linkColumn(name: string, kind: NameKind): Column<WatchedEvent> {
  return {
    name,
    cell: (event) => (
      <a href={countersHref({ [kind]: event[kind] })}>
        <Name text={event[kind]} />
      </a>
    ),
  };
}

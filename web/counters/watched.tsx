import { shellLine } from '../../src/base/shell.js';
import type { WatchedEvent } from '../../src/counters/query/types.js';
import { useApi } from '../api.js';
import { formatCount, formatMoment } from '../format.js';
import { Card } from '../parts/layout.js';
import { Empty, Loaded } from '../parts/states.js';
import { Table } from '../parts/table.js';
import { range } from './range.js';

const LIMIT = 50;

export function WatchedEvents({ user, refreshMs }: { user: string; refreshMs: number }) {
  const events = useApi<WatchedEvent[]>('v1/events', { ...range, user, limit: LIMIT }, refreshMs);
  return (
    <Card title="Watched events" note={events.data?.length === LIMIT && `The latest ${LIMIT}`}>
      <Loaded answer={events}>
        {(rows) =>
          rows.length === 0 ? (
            <Empty
              title="No watched events"
              command={`stocktake counters watchlist add --user ${shellLine([user])}`}
            >
              To keep each of this user's events with its time and detail from now on:
            </Empty>
          ) : (
            <Table
              rows={rows.toReversed()}
              columns={[
                { name: 'Time', cell: ({ time }) => <time dateTime={time}>{formatMoment(time)}</time> },
                { name: 'Action', cell: ({ action }) => action },
                { name: 'Detail', cell: ({ detail }) => detail },
                { name: 'Count', isNumber: true, cell: ({ count }) => formatCount(count) },
              ]}
            />
          )
        }
      </Loaded>
    </Card>
  );
}

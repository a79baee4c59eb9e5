import { DateTime } from 'luxon';
import type { Bill, ListedReport } from '../../src/server/routes/report-schemas.js';
import { changedHref, href, parameters, type Query } from '../address.js';
import { useApi } from '../api.js';
import { countOf, formatCost, formatMoment } from '../format.js';
import { Select } from '../parts/controls.js';
import { Card } from '../parts/layout.js';
import { Ranking } from '../parts/ranking.js';
import { Loaded, Notice } from '../parts/states.js';
import { folderLink, subject } from './links.js';

/** It may have to read a month of reports, so it waits for a month to be chosen. */
export function MonthlyBill({ reports, prefix }: { reports: ListedReport[]; prefix: string }) {
  const { month, price } = parameters;
  const first = reports.map(({ time }) => time.slice(0, 7)).sort()[0] ?? '';
  const choices = [{ name: 'Choose', href: changedHref({ month: undefined }), isChosen: !month }];
  for (
    let start = DateTime.utc({ locale: 'en' });
    start.toFormat('yyyy-MM') >= first;
    start = start.minus({ months: 1 })
  ) {
    const value = start.toFormat('yyyy-MM');
    choices.push({
      name: start.toFormat('LLLL yyyy'),
      href: changedHref({ month: value }),
      isChosen: value === month,
    });
  }
  return (
    <Card title="Bill" note={<Select label="Month" choices={choices} />}>
      {month ? (
        <BillOfMonth query={{ ...subject(), prefix, price, month }} prefix={prefix} />
      ) : (
        <p class="muted">What each folder here stored during a month in UTC, and what that cost.</p>
      )}
    </Card>
  );
}

function BillOfMonth({ query, prefix }: { query: Query; prefix: string }) {
  return (
    <Loaded answer={useApi<Bill>('v1/reports/bill', query)}>
      {({ cost, folders, lines, uncovered, lastReport }) => (
        <>
          {uncovered.map(({ from, until, reason }) => (
            <Notice key={from} tone="warn">
              Not billed: {formatMoment(from)} to {formatMoment(until)}, because {reason}.
            </Notice>
          ))}
          <Ranking
            total={cost}
            items={lines.map((line) => ({
              ...folderLink(line.prefix, prefix),
              amount: line.cost,
              text: formatCost(line.cost),
            }))}
          />
          {lastReport && (
            <p class="muted">The report of {formatMoment(lastReport)} stands for all the time since.</p>
          )}
          <div class="controls total">
            <strong>
              {formatCost(cost)} in all{folders > lines.length && `, for ${countOf(folders, 'folder')}`}
            </strong>
            <a class="button" href={href('v1/reports/bill.csv', query)} download>
              Download as CSV
            </a>
          </div>
        </>
      )}
    </Loaded>
  );
}

import { DEFAULT_PRICE, parsePrices } from '../../src/reports/options.js';
import type { ListedReport } from '../../src/server/routes/report-schemas.js';
import { changedHref, parameters } from '../address.js';
import { formatMoment } from '../format.js';
import { FormButton, Select } from '../parts/controls.js';

/** The reports before `chosen` that list the same keys, the latest first. Others would show a change that never was. */
export function comparableWith(chosen: ListedReport, reports: ListedReport[]): ListedReport[] {
  return reports.filter(({ time, prefix }) => time < chosen.time && prefix === chosen.prefix);
}

export function ReportControls({ reports, chosen }: { reports: ListedReport[]; chosen: ListedReport }) {
  const nameOf = ({ time, pruned }: ListedReport): string => formatMoment(time) + (pruned ? ' (pruned)' : '');
  const comparable = comparableWith(chosen, reports);
  return (
    <>
      <Select
        label="Report"
        choices={reports.map((one) => ({
          name: nameOf(one),
          href: changedHref({ report: one.report, offset: undefined }),
          isChosen: one === chosen,
        }))}
      />
      {comparable.length > 0 && (
        <Select
          label="Compare with"
          choices={[undefined, ...comparable].map((one) => ({
            name: one ? nameOf(one) : 'Nothing',
            href: changedHref({ earlier: one?.report, offset: undefined }),
            isChosen: one === comparable.find(({ report }) => report === parameters.earlier),
          }))}
        />
      )}
      <FormButton label="Prices" title="Prices" hrefOf={hrefOfPrices}>
        {() => (
          <>
            <label>
              What a GiB costs for a month
              <input
                name="price"
                defaultValue={parameters.price ?? `${DEFAULT_PRICE}`}
                autocapitalize="none"
              />
            </label>
            <p class="muted">
              In any currency. Add storage classes that cost more or less, as in{' '}
              <code>0.023 GLACIER=0.0036</code>.
            </p>
          </>
        )}
      </FormButton>
    </>
  );
}

function hrefOfPrices({ price = '' }: Record<string, string>): string {
  if (price.trim()) parsePrices(price);
  return changedHref({ price: price.trim() || undefined });
}

import type { ColdShare } from '../../src/server/routes/report-schemas.js';
import { changedHref, parameters } from '../address.js';
import type { Answer } from '../api.js';
import { formatCost, formatDay, formatShare } from '../format.js';
import { Select } from '../parts/controls.js';
import { Card, type Figure } from '../parts/layout.js';
import { Ranking } from '../parts/ranking.js';
import { Loaded, Notice } from '../parts/states.js';
import { amountOf } from './amounts.js';
import { folderLink } from './links.js';

const DAYS = [7, 30, 90, 180, 365];

export function coldDays(): number {
  return DAYS.find((days) => `${days}` === parameters.days) ?? 90;
}

/** Nothing where no reads are kept. */
export function coldFigure({ data }: Answer<ColdShare | null>): Figure | undefined {
  if (!data?.hasReads) return undefined;
  if (!data.cold) return { name: 'Cold', value: '–', note: 'The logs cannot tell' };
  const { amount, text } = amountOf(data.cold);
  const value = formatShare(amount / (amountOf(data.cold.of).amount || 1));
  return { name: 'Cold', value, note: `${text}, for ${coldDays()} days` };
}

export function Cold({ answer, prefix }: { answer: Answer<ColdShare | null>; prefix: string }) {
  const choices = DAYS.map((days) => ({
    name: `${days} days`,
    href: changedHref({ days }),
    isChosen: days === coldDays(),
  }));
  return (
    <Card
      title="Cold objects"
      note={answer.data?.hasReads !== false && <Select label="Unused for" choices={choices} />}
    >
      <Loaded answer={answer}>{(data) => data && <ColdFolders {...data} prefix={prefix} />}</Loaded>
    </Card>
  );
}

function ColdFolders({ cold, refusal, prefix }: ColdShare & { prefix: string }) {
  if (refusal) return <Notice>{refusal}</Notice>;
  if (!cold)
    return (
      <p class="muted">
        To see what nobody reads, give the bucket's access logs to <code>stocktake report reads</code>.
      </p>
    );
  const groups = [
    ...cold.byPrefix.map((group) => ({ ...group, ...folderLink(group.name, prefix) })),
    { ...cold.otherPrefixes, name: 'All others', colour: 'other' as const },
  ];
  return (
    <>
      <Ranking
        total={amountOf(cold).amount}
        items={groups.filter(({ objects }) => objects > 0).map((group) => ({ ...group, ...amountOf(group) }))}
      />
      <p class="muted">
        {amountOf(cold).text} of {amountOf(cold.of).text} in current objects: neither read nor modified from{' '}
        {formatDay(cold.since)} to {formatDay(cold.until)}.
        {cold.monthlyCost !== null && ` That costs ${formatCost(cold.monthlyCost)} a month.`}
      </p>
    </>
  );
}

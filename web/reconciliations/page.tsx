import { useMemo } from 'preact/hooks';
import type { DestinationInfo, Reconciliation } from '../../src/server/routes/report-schemas.js';
import { changedHref, pageHref, parameters } from '../address.js';
import { useApi } from '../api.js';
import { formatMoment } from '../format.js';
import { Jobs } from '../inventory/jobs.js';
import { subject } from '../inventory/links.js';
import { DestinationNote } from '../inventory/run.js';
import { Chart } from '../parts/chart.js';
import { Select } from '../parts/controls.js';
import { Card, Heading } from '../parts/layout.js';
import { Empty, Loaded, Notice } from '../parts/states.js';
import { lineOver } from '../parts/time-line.js';
import { FAULTS, Findings } from './findings.js';

const MOST_RUNS = 400;
const REFRESH_MS = 30_000;

/** The runs of one reconciliation. */
export function ReconciliationPage() {
  const { bucket, id } = subject();
  const place = useApi<DestinationInfo>('v1/destination', subject(), REFRESH_MS);
  const runs = useApi<Reconciliation[]>('v1/reconciliations', { ...subject(), limit: MOST_RUNS }, REFRESH_MS);
  const chosen = runs.data?.find(({ run }) => (parameters.run ?? run) === run);
  return (
    <>
      <Heading
        title={bucket}
        kind="Bucket"
        parents={[{ name: 'Reconciliations', href: pageHref('reconciliations') }]}
        note={<DestinationNote id={id} place={place.data} />}
      >
        {runs.data && chosen && (
          <Select
            label="Run"
            choices={runs.data.map(({ run, startedAt }) => ({
              name: formatMoment(startedAt),
              href: changedHref({ run }),
              isChosen: run === chosen.run,
            }))}
          />
        )}
      </Heading>
      <Loaded answer={runs}>{(all) => (chosen ? <Runs runs={all} chosen={chosen} /> : <NoRun />)}</Loaded>
      {place.data && <Jobs filter={{ bucket, id, destination: place.data.destination, kind: 'reconcile' }} />}
    </>
  );
}

function Runs({ runs, chosen }: { runs: Reconciliation[]; chosen: Reconciliation }) {
  // A run against another bucket, or of another source, answers another question.
  const alike = useMemo(
    () => runs.filter((run) => run.with === chosen.with && run.source === chosen.source).reverse(),
    [runs, chosen],
  );
  const chart = lineOver(
    alike.map(({ run, startedAt }) => ({ time: startedAt, href: changedHref({ run }) })),
    FAULTS.map(({ list, name, colour }) => ({ name, colour, values: alike.map((run) => run[list].objects) })),
    'count',
  );
  return (
    <>
      {chosen !== alike.at(-1) && (
        <Notice tone="warn">
          There is a later run, so these lists may be out of date.{' '}
          <a href={changedHref({ run: alike.at(-1)?.run })}>Show the latest</a>
        </Notice>
      )}
      <Findings run={chosen}>
        {alike.length > 1 && (
          <Card
            title="Over time"
            note={runs.length === MOST_RUNS ? `The latest ${MOST_RUNS} runs` : 'A point for each run'}
          >
            <Chart title="Objects at fault over time" data={chart} />
          </Card>
        )}
      </Findings>
    </>
  );
}

function NoRun() {
  return (
    <Card title="Lists">
      {parameters.run ? (
        <Empty title="This run's lists are not there">
          They may have been removed. <a href={changedHref({ run: undefined })}>Show the latest</a>
        </Empty>
      ) : (
        <Empty title="No run has finished yet" />
      )}
    </Card>
  );
}

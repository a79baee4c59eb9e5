// What /metrics says of each configuration's reports. The destination is asked, because a hold is released there.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import pLimit from 'p-limit';
import { messageOf } from '../../base/errors.js';
import type { Logger } from '../../base/log.js';
import { jobOf } from '../../inventory/job/configuration.js';
import { reportsLocation } from '../../inventory/job/run.js';
import type { ReconcileTotals } from '../../inventory/job/summary.js';
import { listRuns } from '../../reconcile/job/runs.js';
import { listNewestReports } from '../../reports/catalog.js';
import { findHold } from '../../reports/prune/hold.js';
import { openStorage } from '../../storage/open.js';
import { getConfiguration } from '../../temporal/configurations.js';

const LOOKUPS_AT_ONCE = 8;
/** Only a report that was made by hand, or a destination that was unreachable, waits this long to be seen. */
const FRESH_MS = 600_000;
/** A slow destination must not fail the scrape. What is found later goes into the next one. */
const WAIT_MS = 3000;

export interface Watched {
  bucket: string;
  id: string;
  /** When its last run ended, in epoch milliseconds. */
  lastEnd: number;
}

export interface ReportFacts {
  bucket: string;
  id: string;
  /** Of the newest report, if there is one. */
  objects?: number;
  bytes?: number;
  held: boolean;
  /** Of a reconciliation's newest run, if there is one. */
  reconciled?: ReconcileTotals;
}

interface Lookup {
  lastEnd: number;
  began: number;
  /** Set while it runs. */
  pending?: Promise<void>;
  /** The last that were found. */
  facts?: ReportFacts;
}

export type ReportWatcher = (configurations: Watched[]) => Promise<ReportFacts[]>;

/** Scrapes are many and requests cost money, so it asks again only after a run, during a hold, or rarely. */
export function watchReports(client: Client, log: Logger): ReportWatcher {
  const limit = pLimit(LOOKUPS_AT_ONCE);
  let lookups = new Map<string, Lookup>();

  function refresh({ bucket, id, lastEnd }: Watched, last?: Lookup): Lookup {
    const isFresh = last?.lastEnd === lastEnd && !last.facts?.held && Date.now() - last.began < FRESH_MS;
    if (last && (last.pending || isFresh)) return last;
    const lookup: Lookup = { lastEnd, began: Date.now(), facts: last?.facts };
    lookup.pending = limit(async () => {
      try {
        lookup.facts = await readFacts(client, bucket, id);
      } catch (error) {
        log.warn({ bucket, id, error: messageOf(error) }, "Cannot read a configuration's reports.");
      }
      lookup.pending = undefined;
    });
    return lookup;
  }

  return async (configurations) => {
    lookups = new Map(
      configurations.map((watched) => {
        const name = `${watched.bucket}/${watched.id}`;
        return [name, refresh(watched, lookups.get(name))];
      }),
    );
    const current = [...lookups.values()];
    await Promise.race([
      Promise.all(current.map(({ pending }) => pending)),
      sleep(WAIT_MS, undefined, { ref: false }),
    ]);
    return current.flatMap(({ facts }) => facts ?? []);
  };
}

async function readFacts(client: Client, bucket: string, id: string): Promise<ReportFacts> {
  const { configuration } = await getConfiguration(client, bucket, id);
  const job = jobOf(bucket, configuration);
  if (configuration.Reconcile)
    return { bucket, id, held: false, reconciled: (await listRuns(job, { limit: 1 }))[0] };
  const storage = await openStorage(reportsLocation(job));
  const [[newest], hold] = await Promise.all([listNewestReports(storage), findHold(storage)]);
  const { objects, objectBytes } = newest?.details ?? {};
  return { bucket, id, objects, bytes: objectBytes, held: hold !== undefined };
}

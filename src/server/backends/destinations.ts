// Callers name a configuration or a job, and never a place, so they can have nothing read but what those wrote.
import type { Client } from '@temporalio/client';
import { LRUCache } from 'lru-cache';
import { ConfigurationError, jobOf } from '../../inventory/job/configuration.js';
import { reportsFolder } from '../../inventory/job/summary.js';
import type { Location } from '../../storage/storage.js';
import { getConfiguration } from '../../temporal/configurations.js';
import type { ConfigurationStatus } from '../../temporal/job-types.js';
import { describeRun, listJobs } from '../../temporal/jobs.js';
import type { JobMemo } from '../../workflows/job/protocol.js';
import { HttpError } from '../http/http-error.js';

export interface DestinationQuery {
  bucket: string;
  id: string;
  /** Chooses among the destinations of the configuration and the jobs that have this bucket and id. */
  destination?: string;
}

export interface Destination {
  url: string;
  /** DESTINATION/BUCKET/ID, with the options by which its store is reached. */
  folder: Location;
  /** Absent if only jobs that were run by hand write there. */
  status?: ConfigurationStatus;
}

export type FindDestination = (query: DestinationQuery) => Promise<Destination>;

/** A page asks several questions at once, and more with each click. */
const KEEP_MS = 10_000;

export function cacheDestinations(
  withTemporal: <T>(work: (client: Client) => Promise<T>) => Promise<T>,
): FindDestination {
  const cache = new LRUCache<string, Destination, DestinationQuery>({
    max: 1000,
    ttl: KEEP_MS,
    fetchMethod: (_key, _stale, { context }) => withTemporal((client) => findDestination(client, context)),
  });
  return (query) =>
    cache.forceFetch(JSON.stringify([query.bucket, query.id, query.destination]), { context: query });
}

async function findDestination(
  client: Client,
  { bucket, id, destination }: DestinationQuery,
): Promise<Destination> {
  const at = (location: Location): Destination => ({
    url: location.url,
    folder: { ...location, url: reportsFolder({ destination: location.url, bucket, id }) },
  });
  const status = await getConfiguration(client, bucket, id).catch((error) => {
    if (!(error instanceof ConfigurationError)) throw error;
  });
  const configured = status && jobOf(bucket, status.configuration).destination;
  if (status && configured && (destination ?? configured.url) === configured.url)
    return { ...at(configured), status };

  const [run] = await listJobs(client, { bucket, id, destination, limit: 1 });
  if (run) return at(((await describeRun(client, run.job)).memo as unknown as JobMemo).job.destination);
  const there = destination ? ` that writes to ${destination}` : '';
  throw new HttpError(
    404,
    `Bucket "${bucket}" has no configuration "${id}"${there}, and Temporal remembers no such job.`,
  );
}

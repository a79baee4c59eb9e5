import type { Client } from '@temporalio/client';
import { Gauge, Registry } from 'prom-client';
import { LISTS, RUNNING_STATES, shownState } from '../../inventory/job/summary.js';
import { lastOutcomes } from '../../inventory/outcomes/usage.js';
import { listConfigurationNames } from '../../temporal/configurations.js';
import { listJobs } from '../../temporal/jobs.js';
import type { Outcomes } from '../outcomes.js';
import type { ReportWatcher } from './report-facts.js';

/** Read from Temporal, the reporting database and the destinations, so every worker gives the same, also after a restart. */
export async function inventoryMetrics(
  client: Client,
  outcomes: Outcomes,
  reportsOf: ReportWatcher,
): Promise<Registry> {
  const [configurations, running, { successes, failures }] = await Promise.all([
    listConfigurationNames(client),
    listJobs(client, { state: 'Running', limit: Infinity }),
    lastEnds(client, outcomes),
  ]);
  const registry = new Registry();
  const gauge = (name: string, help: string, labelNames: string[]): Gauge =>
    new Gauge({ name: `stocktake_${name}`, help, labelNames, registers: [registry] });
  const byConfiguration = ['bucket', 'id'];

  const enabled = gauge('configuration_enabled', '1 if the configuration is enabled.', byConfiguration);
  const interval = gauge(
    'configuration_interval_seconds',
    "The longest time between two of the configuration's next few runs.",
    byConfiguration,
  );
  const lastSuccess = gauge(
    'configuration_last_success_timestamp_seconds',
    'When the configuration last made a report, or 0 if it has made none.',
    byConfiguration,
  );
  const lastFailure = gauge(
    'configuration_last_failure_timestamp_seconds',
    'When a run of the configuration last failed or was terminated, or 0 if none has.',
    byConfiguration,
  );
  for (const { bucket, id, enabled: isEnabled, intervalSeconds } of configurations) {
    enabled.set({ bucket, id }, Number(isEnabled));
    interval.set({ bucket, id }, intervalSeconds);
    lastSuccess.set({ bucket, id }, (successes.get(`${bucket}/${id}`) ?? 0) / 1000);
    lastFailure.set({ bucket, id }, (failures.get(`${bucket}/${id}`) ?? 0) / 1000);
  }

  const reportObjects = gauge('report_objects', 'Objects in the newest report.', byConfiguration);
  const reportBytes = gauge(
    'report_object_bytes',
    'The size of the objects in the newest report.',
    byConfiguration,
  );
  const reportsHeld = gauge(
    'reports_held',
    '1 while the reports from before a sudden loss are held.',
    byConfiguration,
  );
  const byKind = [...byConfiguration, 'kind'];
  const reconciledObjects = gauge(
    'reconcile_objects',
    "Objects in a reconciliation's last run, by kind.",
    byKind,
  );
  const reconciledBytes = gauge('reconcile_bytes', 'The size of those that it listed.', byKind);
  const watched = configurations.map(({ bucket, id }) => ({
    bucket,
    id,
    lastEnd: Math.max(...[successes, failures].map((ends) => ends.get(`${bucket}/${id}`) ?? 0)),
  }));
  for (const { objects, bytes, held, reconciled, ...labels } of await reportsOf(watched)) {
    if (reconciled) {
      for (const kind of ['matched', 'tooNew', 'ignored'] as const)
        reconciledObjects.set({ ...labels, kind }, reconciled[kind]);
      for (const kind of LISTS) {
        reconciledObjects.set({ ...labels, kind }, reconciled[kind].objects);
        reconciledBytes.set({ ...labels, kind }, reconciled[kind].bytes ?? 0);
      }
      continue;
    }
    if (objects !== undefined) reportObjects.set(labels, objects);
    if (bytes !== undefined) reportBytes.set(labels, bytes);
    reportsHeld.set(labels, Number(held));
  }

  const jobs = gauge('jobs_running', 'Jobs that have not ended, by state.', ['state']);
  const objects = gauge('job_objects', 'Objects that a running job has read.', byConfiguration);
  for (const state of [...RUNNING_STATES, 'Paused', 'Stopped']) jobs.set({ state }, 0);
  for (const job of running.filter(({ endedAt }) => !endedAt)) {
    jobs.inc({ state: shownState(job) });
    objects.set({ bucket: job.bucket, id: job.id }, job.objects);
  }
  return registry;
}

/** Epoch milliseconds by `bucket/id`. Without a reporting database, only as far back as Temporal remembers. */
async function lastEnds(
  client: Client,
  outcomes: Outcomes,
): Promise<Record<'successes' | 'failures', Map<string, number>>> {
  const pool = await outcomes.database();
  const runs = pool
    ? await lastOutcomes(pool)
    : (await listJobs(client, { endedSince: new Date(0), limit: Infinity }))
        .filter(({ scheduled }) => scheduled)
        .reverse();
  const ends = { successes: new Map<string, number>(), failures: new Map<string, number>() };
  for (const { bucket, id, state, endedAt = 0 } of runs) {
    if (state !== 'Cancelled')
      ends[state === 'Done' ? 'successes' : 'failures'].set(`${bucket}/${id}`, new Date(endedAt).getTime());
  }
  return ends;
}

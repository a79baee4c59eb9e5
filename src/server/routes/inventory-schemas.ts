// The inventory's part of the JSON API.
import { z } from 'zod';
import { ENDED_STATES, RUNNING_STATES } from '../../inventory/job/summary.js';

const reportTotals = z.object({ report: z.string(), objects: z.number(), bytes: z.number().optional() });

export const job = z.object({
  job: z.string().describe('The workflow id, which all runs of the job share.'),
  run: z.string().optional().describe("Temporal's run id."),
  bucket: z.string(),
  id: z.string().describe('The configuration id.'),
  owner: z.string().optional(),
  destination: z.string(),
  state: z.enum([...RUNNING_STATES, ...ENDED_STATES]),
  paused: z.boolean(),
  stopped: z.boolean().optional().describe('Its `inventory run` was stopped before the job ended.'),
  objects: z.number().describe('In the report, or else read so far.'),
  files: z.number(),
  objectBytes: z.number().optional(),
  reportBytes: z.number().optional(),
  manifest: z.string().optional(),
  warning: z.string().optional().describe('What went wrong although the report is whole.'),
  hold: z
    .object({ before: reportTotals, after: reportTotals })
    .optional()
    .describe('The loss for which earlier reports were held when this run checked.'),
  prunedReports: z.number().optional(),
  error: z.string().optional(),
  startedAt: z.iso.datetime(),
  endedAt: z.iso.datetime().optional(),
  temporalUrl: z.string().optional().describe("The run's page in the Temporal UI."),
});

export const jobDetails = job.extend({
  running: z.boolean(),
  estimatedObjects: z.number().optional(),
  objectsPerSecond: z.number().optional(),
  secondsLeft: z.number().optional(),
  rowsPerSecond: z.number().optional().describe('The limit in force.'),
  waitingFor: z.string().optional(),
  retries: z.array(z.object({ step: z.string(), attempt: z.int(), reason: z.string() })),
});

const schedule = z.object({
  bucket: z.string(),
  id: z.string(),
  enabled: z.boolean(),
  nextRunAt: z.iso.datetime().optional(),
  lastRun: job.optional(),
});

export const schedulePage = z.object({ total: z.int(), schedules: z.array(schedule) });

export const configurationPage = z.object({
  total: z.int(),
  configurations: z.array(
    schedule.extend({
      schedule: z.string().describe('Daily, Weekly or a cron expression.'),
      format: z.string(),
      destination: z.string(),
      prefix: z.string().optional().describe('Only keys that begin with this are listed.'),
    }),
  ),
});

export const reportList = z.array(
  z.object({ time: z.iso.datetime(), objects: z.number().optional(), bytes: z.number().optional() }),
);

const totals = z.object({ objects: z.number(), bytes: z.number().nullable() });
const groups = z.array(totals.extend({ name: z.string().nullable() }));

export const reportSummary = totals.extend({
  manifest: z.string(),
  byPrefix: groups.describe('The largest folders. Objects in no folder are under the prefix itself.'),
  otherPrefixes: totals,
  byStorageClass: groups,
  byAge: groups,
  bySize: groups,
});

export type Job = z.output<typeof job>;
export type JobDetails = z.output<typeof jobDetails>;
export type SchedulePage = z.output<typeof schedulePage>;
export type ConfigurationPage = z.output<typeof configurationPage>;
export type ReportList = z.output<typeof reportList>;
export type ReportSummary = z.output<typeof reportSummary>;

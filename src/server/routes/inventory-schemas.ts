// The inventory's part of the JSON API.
import { z } from 'zod';
import { ENDED_STATES, RUNNING_STATES } from '../../inventory/job/summary.js';

const reportTotals = z.object({ report: z.string(), objects: z.number(), bytes: z.number().optional() });

export const hold = z.object({ before: reportTotals, after: reportTotals });

const faults = z.object({ objects: z.number(), bytes: z.number().nullable(), list: z.string() });

export const reconcileTotals = z.object({
  matched: z.number(),
  tooNew: z.number().describe('Changed within the grace period, or `undated`.'),
  ignored: z.number(),
  orphans: faults.describe('In the bucket, and no row names them.'),
  missing: faults.describe('A row names them, and the bucket lacks them.'),
  mismatched: faults.describe('Both have them, with different sizes or ETags.'),
  undated: faults.describe('Missing or mismatched, but their rows have no time.'),
});

export const job = z.object({
  job: z.string().describe('The workflow id, which all runs of the job share.'),
  run: z.string().optional().describe("Temporal's run id."),
  bucket: z.string(),
  id: z.string().describe('The configuration id.'),
  owner: z.string().optional(),
  destination: z.string(),
  prefix: z.string().optional().describe('An inventory lists only the keys that begin with this.'),
  with: z.string().optional().describe('Only for a reconciliation: the bucket that it compares with.'),
  reconciled: reconcileTotals.optional(),
  state: z.enum([...RUNNING_STATES, ...ENDED_STATES]),
  paused: z.boolean(),
  stopped: z.boolean().optional().describe('Its `inventory run` was stopped before the job ended.'),
  objects: z.number().describe('In the report, or else read so far.'),
  files: z.number(),
  objectBytes: z.number().optional(),
  reportBytes: z.number().optional(),
  manifest: z.string().optional(),
  warning: z.string().optional().describe('What went wrong although the report is whole.'),
  hold: hold.optional().describe('The loss for which earlier reports were held when this run checked.'),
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
  kind: z.enum(['inventory', 'reconcile']),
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

export type Job = z.output<typeof job>;
export type JobDetails = z.output<typeof jobDetails>;
export type SchedulePage = z.output<typeof schedulePage>;
export type ConfigurationPage = z.output<typeof configurationPage>;

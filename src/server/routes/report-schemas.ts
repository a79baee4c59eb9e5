// The part of the JSON API that reads destinations: reports, and reconciliations' lists.
import { z } from 'zod';
import { CONFIGURATION_ID } from '../../inventory/job/build.js';
import { LISTS } from '../../inventory/job/summary.js';
import { hold, reconcileTotals } from './inventory-schemas.js';

export const destinationQuery = z.strictObject({
  bucket: z.string().regex(/^[^/]{1,255}$/, "A bucket's name has 1 to 255 characters, and no slash"),
  id: z
    .string()
    .regex(CONFIGURATION_ID, 'An id has 1 to 64 letters, digits, dots, hyphens or underscores')
    .default('default'),
  destination: z
    .string()
    .max(4096)
    .optional()
    .describe(
      "That of a job with this bucket and id. By default the configuration's, or else the latest job's.",
    ),
});

export const destination = z.object({
  destination: z.string(),
  folder: z.string().describe('As the `report` commands take it.'),
  configuration: z
    .object({
      schedule: z.string(),
      format: z.string(),
      prefix: z.string().optional(),
      nextRunAt: z.iso.datetime().optional(),
    })
    .optional()
    .describe('Absent if only jobs that were run by hand write there.'),
});

export const reportList = z.array(
  z.object({
    report: z.string().describe('The name of its dated folder, by which the other endpoints take it.'),
    time: z.iso.datetime(),
    objects: z.number().optional(),
    bytes: z.number().optional(),
    prefix: z.string().optional().describe('It lists only the keys that begin with this.'),
    pruned: z.literal(true).optional().describe('Only its folder index is left.'),
  }),
);

export const holdStatus = z.object({ hold: hold.optional() });

const totals = z.object({ objects: z.number(), bytes: z.number().nullable() });
const priced = totals.extend({ monthlyCost: z.number().nullable() });
const named = { name: z.string().nullable() };

export const reportSummary = priced.extend({
  manifest: z.string(),
  byPrefix: z
    .array(priced.extend(named))
    .describe('The largest folders. Objects in no folder are under the prefix itself.'),
  otherPrefixes: priced,
  byStorageClass: z.array(priced.extend(named)),
  byAge: z.array(totals.extend(named)),
  bySize: z.array(totals.extend(named)),
  versions: z.object({ current: priced, old: priced, deleteMarkers: priced }).optional(),
});

export const folder = priced.extend({ prefix: z.string(), earlier: totals.optional() });

export const folderPage = folder.extend({
  time: z.iso.datetime(),
  folders: z.array(folder).describe('The objects that are directly in the folder are under its own prefix.'),
  total: z.int().nullable().describe('On all pages. Null if there are more, which have not been counted.'),
});

export const history = z.object({
  points: z.array(totals.extend({ time: z.iso.datetime() })).describe('Oldest first.'),
  unknown: z
    .array(z.iso.datetime())
    .describe('The reports that have no index, or one that lacks this folder.'),
});

export const bill = z.object({
  month: z.string(),
  gibMonths: z.number(),
  cost: z.number(),
  folders: z.int(),
  lines: z
    .array(z.object({ prefix: z.string(), gibMonths: z.number(), cost: z.number() }))
    .describe('The costliest.'),
  uncovered: z
    .array(z.object({ from: z.iso.datetime(), until: z.iso.datetime(), reason: z.string() }))
    .describe('The parts of the month that are not billed.'),
  lastReport: z.iso.datetime().optional().describe('The newest report, if it stands for all the time since.'),
});

const coldTotals = priced.extend({ of: totals.describe('All current objects, cold or not.') });

export const coldShare = z.object({
  hasReads: z.boolean().describe('Whether `report reads` has kept any.'),
  refusal: z.string().optional().describe('Why the reads cannot tell what is cold.'),
  cold: coldTotals
    .extend({
      since: z.iso.datetime(),
      until: z.iso.datetime(),
      byPrefix: z.array(coldTotals.extend({ name: z.string() })),
      otherPrefixes: coldTotals,
    })
    .optional(),
});

export const reconciliationList = z.array(
  reconcileTotals.extend({
    run: z.string(),
    source: z.string(),
    with: z.string(),
    graceSeconds: z.number(),
    startedAt: z.iso.datetime(),
    endedAt: z.iso.datetime(),
    examples: z.record(z.enum(LISTS), z.array(z.string())),
    warning: z.string().optional().describe('Why the lists may not mean what they seem to.'),
    keyLists: z.object({
      skipped: z.int().describe("The orphans that rclone's list lacks, since it would misread them."),
    }),
  }),
);

export type DestinationInfo = z.output<typeof destination>;
export type ListedReport = z.output<typeof reportList>[number];
export type HoldStatus = z.output<typeof holdStatus>;
export type Totals = z.output<typeof totals>;
export type ReportSummary = z.output<typeof reportSummary>;
export type Folder = z.output<typeof folder>;
export type FolderPage = z.output<typeof folderPage>;
export type History = z.output<typeof history>;
export type Bill = z.output<typeof bill>;
export type ColdShare = z.output<typeof coldShare>;
export type Reconciliation = z.output<typeof reconciliationList>[number];

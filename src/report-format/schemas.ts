// What manifest.json and stocktake.json hold. Writers use the types, and readers the schemas.
import { z } from 'zod';
import { VERSIONS } from './fields.js';

/** A name in a folder called data, with nothing before it that a file system could follow upwards. */
const DATA_KEY = /^(?!\/)(?!.*\.\.[/\\])(?:.*\/)?data\/(\w[\w.=+-]{0,200})$/s;

export const manifestSchema = z.object({
  sourceBucket: z.string(),
  destinationBucket: z.string(),
  version: z.string(),
  /** Epoch milliseconds, or in Alibaba's reports seconds. */
  creationTimestamp: z.coerce.string().regex(/^\d{1,14}$/, 'expected epoch milliseconds or seconds'),
  fileFormat: z.string(),
  fileSchema: z.string().max(10_000),
  files: z.array(
    z.object({
      key: z.string().max(1024, { abort: true }).regex(DATA_KEY, "leads outside the report's data folder"),
      size: z.int().min(0),
      MD5checksum: z.hash('md5').toLowerCase(),
    }),
  ),
});

const scopeSchema = z.object({
  /** A source's name in the workers' settings, or its URL without credentials. */
  source: z.string(),
  bucket: z.string(),
  prefix: z.string(),
  versions: z.enum(VERSIONS),
});

export const detailsSchema = z.object({
  version: z.literal(1),
  scope: scopeSchema,
  /** Whether the rows come from a database's table or from the bucket's own listing. Absent in 0.1.0's reports. */
  sourceKind: z.enum(['table', 'listing']).optional(),
  objects: z.number(),
  /** The sum of the objects' sizes, if the source has them. */
  objectBytes: z.number().optional(),
  /** If the source is a standby, the time up to which it had replayed when the job began. */
  asOf: z.iso.datetime().optional(),
  /** No row was read before `readFrom`, or after `readUntil`. Absent in 0.1.0's reports. */
  readFrom: z.iso.datetime().optional(),
  readUntil: z.iso.datetime().optional(),
  /** The number of rows in each of the manifest's files, in the same order. */
  rows: z.array(z.number()),
});

export type Manifest = z.output<typeof manifestSchema>;
export type ReportDetails = z.output<typeof detailsSchema>;

/** Which objects a report covers. All reports of one configuration id have the same scope. */
export type Scope = z.output<typeof scopeSchema>;

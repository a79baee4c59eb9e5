// What `diskUsage` takes and gives. It is apart from the code, so that the library's types need none of the drivers'.
import type { Unlisted } from '../../inventory/job/unlisted.js';
import type { Summary, SummaryOptions } from '../../reports/folders/summary.js';
import type { S3Options } from '../../storage/s3-options.js';
import type { InventoryOptions } from './inventory-options.js';

/** The S3 options are the source's. Only the keys that begin with `prefix` are read. */
export interface DiskUsageOptions
  extends SummaryOptions,
    S3Options,
    Pick<
      InventoryOptions,
      'bucket' | 'versions' | 'concurrency' | 'rowsPerSecond' | 'requestsPerSecond' | 'settings'
    > {}

/** Only an S3 source tells what is unlisted. */
export interface DiskUsage extends Omit<Summary, 'manifest'>, Partial<Unlisted> {}

import type { DiskUsage, DiskUsageOptions } from '../workers/one-shot/disk-usage-options.js';

export type { UnfinishedUploads } from '../inventory/job/unlisted.js';
export type { DiskUsage, DiskUsageOptions };

/**
 * Where a bucket's bytes are, as `stocktake du` tells it: an inventory and its summary in one. It needs no Temporal,
 * and leaves nothing behind.
 */
export async function diskUsage(source?: string, options: DiskUsageOptions = {}): Promise<DiskUsage> {
  return (await import('../workers/one-shot/disk-usage.js')).measureDiskUsage(source, options);
}

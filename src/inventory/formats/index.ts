import type { FormatName } from '../job/job.js';
import type { Format } from './format.js';

const LOADERS: Record<FormatName, () => Promise<Format>> = {
  csv: async () => (await import('./csv.js')).csv,
  parquet: async () => (await import('./parquet.js')).parquet,
};

export function loadFormat(name: FormatName): Promise<Format> {
  return LOADERS[name]();
}

// The calls that write or remove things refuse an option that they do not know. JavaScript would pass over a
// misspelt `dryRun` or `ignore`, and files that were meant to stay would be removed or listed as orphans.
import { UsageError } from '../base/errors.js';
import { prefixedName, S3_OPTIONS } from '../storage/location.js';

const s3Names = (prefix: string): string[] => S3_OPTIONS.map((name) => prefixedName(prefix, name));

const OF_ANY_JOB = [
  ...[
    'source',
    'bucket',
    'id',
    'to',
    'concurrency',
    'rowsPerSecond',
    'requestsPerSecond',
    'resume',
    'restart',
  ],
  ...['settings', 'signal', 'onProgress', 'progressIntervalMs', 'onNotice'],
  ...s3Names('source'),
  ...s3Names('to'),
];

const OPTION_NAMES = {
  runInventory: [
    ...OF_ANY_JOB,
    ...['allBuckets', 'prefix', 'versions', 'fields', 'format', 'incremental'],
    ...['strategy', 'chunksPerGroup', 'fileBytes', 'onResult'],
  ],
  reconcile: [...OF_ANY_JOB, 'with', 'grace', 'ignore', 'force', ...s3Names('with')],
  pruneReports: ['keep', 'dryRun', 'signal', 'onProgress', 'memory', 'tempDir', ...s3Names('')],
  'configurations.apply': ['dryRun', 'removeOthers', 'anySource'],
};

export function checkOptionNames(call: keyof typeof OPTION_NAMES, options: object): void {
  const known = OPTION_NAMES[call];
  const unknown = Object.keys(options).find((name) => !known.includes(name));
  if (unknown) throw new UsageError(`${call} has no option "${unknown}". It takes ${known.join(', ')}.`);
}

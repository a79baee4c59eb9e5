import { type Command, InvalidArgumentError } from 'commander';
import { JOB_DEFAULTS } from '../../inventory/job/build.js';
import { parseRequestedField } from '../../inventory/job/fields.js';
import { type Job, STRATEGIES } from '../../inventory/job/job.js';
import { DEFAULT_FIELDS } from '../../report-format/fields.js';
import { FORMAT_NAMES } from '../../report-format/formats.js';
import { VERSIONS } from '../../report-format/manifest.js';
import { choice, positiveInteger } from './options.js';

export type ContentFlags = Partial<
  Pick<
    Job,
    'id' | 'format' | 'fields' | 'versions' | 'prefix' | 'incremental' | 'concurrency' | 'rowsPerSecond'
  >
>;

/** The flags that say what a report holds and how fast it is read. A configuration has these too. */
export function addContentOptions(command: Command): Command {
  const { id, format, versions, concurrency } = JOB_DEFAULTS;
  return command
    .option('--id <id>', `the configuration id, which names the report's folder (default: ${id})`)
    .addOption(choice('--format <format>', `the format of the data files (default: ${format})`, FORMAT_NAMES))
    .option(
      '--fields <names>',
      `optional fields, or "all" (default: ${DEFAULT_FIELDS.join(',')})`,
      parseFields,
    )
    .addOption(choice('--versions <which>', `which versions to list (default: ${versions})`, VERSIONS))
    .option('--prefix <prefix>', 'list only keys that begin with this')
    .option('--incremental', "reuse the last report's files where nothing has changed")
    .option('--concurrency <n>', `readers at once (default: ${concurrency}; more for S3)`, positiveInteger)
    .option('--rows-per-second <n>', 'a limit for the whole job', positiveInteger);
}

/** Those, and the flags that say how the work is cut. */
export function addJobOptions(command: Command): Command {
  const { strategy, chunksPerGroup, fileBytes } = JOB_DEFAULTS;
  return addContentOptions(command)
    .addOption(
      choice('--strategy <strategy>', `how to cut a sharded store (default: ${strategy})`, STRATEGIES),
    )
    .option('--chunks-per-group <n>', `for the group strategy (default: ${chunksPerGroup})`, positiveInteger)
    .option(
      '--file-size <MiB>',
      `cut data files at about this size (default: ${fileBytes / 2 ** 20})`,
      parseMebibytes,
    );
}

function parseFields(text: string): Job['fields'] {
  if (text.trim().toLowerCase() === 'all') return 'all';
  return [
    ...new Set(
      text
        .split(/[\s,;]+/)
        .filter(Boolean)
        .map(parseRequestedField),
    ),
  ].sort();
}

function parseMebibytes(text: string): number {
  const value = Number(text.replace(/\s*mi?b?$/i, ''));
  if (!(value > 0)) throw new InvalidArgumentError('Give a number of MiB, such as 64 or 0.5.');
  return Math.round(value * 2 ** 20);
}

import type { Command } from 'commander';
import type { RecordedReads, RecordReadsOptions } from '../../client/reports.js';
import { describeSpan } from '../../reports/reads/log-coverage.js';
import { addLogOptions, printPassedOver } from '../common/log-options.js';
import { examples } from '../common/options.js';
import { counted, formatCount, printError, printJson } from '../common/terminal.js';
import { addReadingOptions, open, type ReadingFlags, readsOption, watched } from './reading.js';

const HOLES_SHOWN = 5;

export function define(command: Command): void {
  command
    .description("keep each object's last read from access logs, for report cold")
    .argument('<folder>', "a configuration's folder of reports; s3:// or a path")
    .argument(
      '<log...>',
      'an access log, CSV or JSON Lines, perhaps gzipped; a folder or s3:// prefix of them; or -',
    )
    .option('--url-prefix <prefix>', "what comes before an object's key in its URL", '/')
    .option('--bucket <name>', "the bucket's name in the logs (default: the report's)")
    .addOption(readsOption());
  addLogOptions(command, {
    path: 'the column with the URL or the key',
    method: 'the column with the HTTP method',
    status: 'the column with the HTTP status',
  });
  addReadingOptions(command)
    .addHelpText(
      'after',
      examples(
        'stocktake report reads inventory/photos/default /var/log/nginx/access.log* --url-prefix /files/',
        'stocktake report reads s3://reports/photos/daily s3://logs/photos/2026-12-',
      ),
    )
    .action(async (target: string, logs: string[], flags: ReadingFlags & RecordReadsOptions) => {
      const report = await open(target, flags);
      const recorded = await watched((watcher) => report.recordReads(logs, { ...flags, ...watcher }));
      for (const file of recorded.passedOver) printPassedOver(file);
      (flags.json ? printJson : print)(recorded);
    });
}

function print({ files, requests, reads, otherBuckets, covered }: RecordedReads): void {
  console.log(
    `Found ${counted(reads, 'read')} among ${counted(requests, 'request')} in ${counted(files, 'log')}.`,
  );
  if (otherBuckets > 0) console.log(`Left out ${counted(otherBuckets, 'request')} for other buckets.`);
  if (reads === 0 && requests > 0) printError('No request read an object. Check --url-prefix.');
  if (!covered) return;
  const describe = ({ from, to }: { from: Date; to: Date }): string => describeSpan([+from, +to]);
  const { holes } = covered;
  console.log(`The logs given so far cover ${describe(covered)}${holes.length > 0 ? ', except' : '.'}`);
  if (holes.length > HOLES_SHOWN) console.log(`  ${formatCount(holes.length - HOLES_SHOWN)} earlier holes`);
  for (const hole of holes.slice(-HOLES_SHOWN)) console.log(`  ${describe(hole)}`);
}

import type { Command } from 'commander';
import { type Pruned, type PruneOptions, pruneReports, type S3Options } from '../../client/reports.js';
import { examples, positiveInteger } from '../common/options.js';
import { counted, formatCount, printable, printError, printJson } from '../common/terminal.js';
import { addReadingOptions, formatBytes, watched } from './reading.js';

export function define(command: Command): void {
  command
    .description('remove old reports, and the data files that only they use')
    .argument('<manifest>', "a configuration's folder, or a manifest.json in it; s3:// or a path")
    .requiredOption('--keep <n>', 'how many of the newest finished reports to keep', positiveInteger)
    .option('--dry-run', 'say what would be removed, and remove nothing');
  addReadingOptions(command)
    .addHelpText('after', examples('stocktake report prune s3://reports/photos/daily --keep 30 --dry-run'))
    .action(async (target: string, { json, ...flags }: S3Options & PruneOptions & { json?: boolean }) => {
      const pruned = await watched((watcher) => pruneReports(target, { ...flags, ...watcher }));
      if (pruned.skipped.length > 0) process.exitCode = 1;
      (json ? printJson : print)(pruned);
      for (const folder of pruned.unindexed)
        printError(`No folder index could be made of ${folder}, so histories and bills will lack its time.`);
      if (!pruned.hold || pruned.held.length === 0) return;
      const { describeHold } = await import('../../reports/prune/hold.js');
      printError(`Left ${counted(pruned.held.length, 'held report')}. ${describeHold(pruned.hold, target)}`);
    });
}

function print({ dryRun, kept, removed, files, bytes, retainedBytes, skipped }: Pruned): void {
  const verb = dryRun ? 'Would remove' : 'Removed';
  for (const folder of removed) console.log(`${verb} ${printable(folder)}`);
  for (const { file, problem } of skipped)
    console.log(printable(`Left a damaged report alone. ${file}: ${problem}`));
  console.log(
    `${verb} ${counted(removed.length, 'report')} and ${counted(files, 'data file')} (${formatBytes(bytes)}), keeping ${formatCount(kept.length)}.`,
  );
  if (retainedBytes > 0)
    console.log(
      `${formatBytes(retainedBytes)} of that was not freed: the bucket keeps old versions. Allow s3:ListBucketVersions and s3:DeleteObjectVersion, or add a lifecycle rule that expires them.`,
    );
}

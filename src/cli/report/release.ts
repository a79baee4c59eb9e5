import type { Command } from 'commander';
import { releaseReports, type S3Options } from '../../client/reports.js';
import { examples, jsonOption } from '../common/options.js';
import { addS3Options } from '../common/s3-options.js';
import { printable, printJson } from '../common/terminal.js';

export function define(command: Command): void {
  addS3Options(command)
    .description("accept a bucket's sudden loss of objects, so that the reports from before it can be pruned")
    .argument('<folder>', "a configuration's folder; s3:// or a path")
    .addOption(jsonOption())
    .addHelpText('after', examples('stocktake report release s3://reports/photos/daily'))
    .action(async (target: string, flags: S3Options & { json?: boolean }) => {
      const hold = await releaseReports(target, flags);
      if (flags.json) return printJson({ released: hold ?? null });
      if (!hold) return console.log('No report is held.');
      const { describeLoss } = await import('../../reports/prune/hold.js');
      console.log(
        `${printable(describeLoss(hold))}\nReleased the reports from before. They can now be pruned.`,
      );
    });
}

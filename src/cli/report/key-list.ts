// The flags of the commands that write a list of keys.
import type { Command } from 'commander';
import type { WrittenList } from '../../reports/sql/key-list.js';
import { choice } from '../common/options.js';
import { counted, formatCount, printable } from '../common/terminal.js';

export interface ListFlags {
  output?: string;
  format: 'rclone' | 'batch';
  bucket?: string;
  skipUnlistable?: boolean;
}

export function addListOptions(command: Command): Command {
  return command
    .option('--output <file>', 'where the list of keys goes')
    .addOption(
      choice('--format <format>', 'a list for rclone --files-from-raw, or an S3 Batch Operations manifest', [
        'rclone',
        'batch',
      ]).default('rclone'),
    )
    .option(
      '--bucket <name>',
      'the bucket to name in a Batch Operations manifest (default: where the objects are)',
    )
    .option('--skip-unlistable', 'leave out keys that rclone would misread, instead of writing no list');
}

export function describeList({ path, keys, skipped }: WrittenList): string {
  const leftOut = skipped > 0 ? `, and left out ${formatCount(skipped)}` : '';
  return `Wrote ${counted(keys, 'key')} to ${printable(path)}${leftOut}.`;
}

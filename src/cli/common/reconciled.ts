// The flags and the output that `reconcile` shares with its schedules and with `jobs`.
import type { Command } from 'commander';
import prettyBytes from 'pretty-bytes';
import { shellLine } from '../../base/shell.js';
import { LISTS, type ReconcileTotals } from '../../inventory/job/summary.js';
import type { Reconciled } from '../../reconcile/job/run.js';
import { addS3Options } from './s3-options.js';
import { counted, formatCount, printable, printCsv, printError, printTable, right } from './terminal.js';

export function addReconcileOptions(command: Command): Command {
  command
    .option('--grace <duration>', 'leave alone whatever changed within this time (default: 24h)')
    .option(
      '--ignore <glob>',
      'leave out these keys; may be given several times',
      (glob, globs: string[] = []) => [...globs, glob],
    )
    .option('--force', 'write the lists even if the two sides hardly match, or one is empty');
  return addS3Options(command, 'with');
}

export function printTotals(totals: ReconcileTotals): void {
  const lists = LISTS.filter((list) => list !== 'undated' || totals.undated.objects > 0);
  printTable(
    ['', 'Objects', 'Size', 'List'],
    [
      ...lists.map((name) => {
        const { objects, bytes, list } = totals[name];
        return objects === 0
          ? [name, 0]
          : [name, objects, right(bytes === null ? '' : prettyBytes(bytes)), list];
      }),
      ['matched', totals.matched],
      ['too new', totals.tooNew - totals.undated.objects],
      ['ignored', totals.ignored],
    ],
  );
}

export function printTotalsAsCsv(totals: ReconcileTotals): Promise<void> {
  return printCsv(
    ['kind', 'objects', 'bytes', 'list'],
    [
      ...LISTS.map((name) => [name, totals[name].objects, totals[name].bytes, totals[name].list]),
      ['matched', totals.matched, null, null],
      ['too new', totals.tooNew - totals.undated.objects, null, null],
      ['ignored', totals.ignored, null, null],
    ],
  );
}

export function printReconciled(result: Reconciled): void {
  printTotals(result);
  for (const list of LISTS.filter((name) => result[name].objects > 0)) {
    const keys = result.examples[list].map(printable);
    const more = result[list].objects - keys.length;
    if (more > 0) keys.push(`... and ${formatCount(more)} more`);
    console.log(`\n${list}:\n  ${keys.join('\n  ')}`);
  }
  if (result.warning || result.orphans.objects === result.keyLists.skipped) return;

  const bucket = result.with.split('/')[2];
  const { rclone } = result.keyLists;
  const isRemote = rclone.startsWith('s3://');
  const move = [
    'rclone',
    'move',
    '--files-from-raw',
    isRemote ? '-' : rclone,
    '--no-traverse',
    `REMOTE:${bucket}`,
    `REMOTE:${bucket}-orphans`,
  ];
  const fetch = isRemote ? `${shellLine(['rclone', 'cat', rclone.replace('s3://', 'REMOTE:')])} | ` : '';
  console.log(
    `\nNothing was deleted. To move the orphans aside, with REMOTE as your store in rclone:\n  ${printable(fetch + shellLine(move))}`,
  );
}

/** What the lists cannot say. */
export function warnOfGaps({ undated, keyLists, warning }: Reconciled): void {
  if (warning) printError(`\n${warning}`);
  if (undated.objects > 0) {
    printError(
      `\nThe source has no time for ${counted(undated.objects, 'file')} at fault, so an upload may still be on its way. ` +
        'To have them listed as missing or mismatched, select a last_modified_date, or give --grace 1m or less.',
    );
  }
  if (keyLists.skipped > 0)
    printError(
      `\nrclone would misread ${counted(keyLists.skipped, 'key')}, which its list leaves out. ${keyLists.batch} has every key.`,
    );
}

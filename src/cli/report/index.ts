import type { Command } from 'commander';
import { examples } from '../common/options.js';
import * as bill from './bill.js';
import * as cold from './cold.js';
import * as diff from './diff.js';
import * as duplicates from './duplicates.js';
import * as history from './history.js';
import * as list from './list.js';
import * as prune from './prune.js';
import * as query from './query.js';
import * as reads from './reads.js';
import * as release from './release.js';
import * as summary from './summary.js';
import * as verify from './verify.js';

export function define(command: Command): void {
  command.addHelpText('after', examples('stocktake report summary inventory/photos/default'));
  for (const [name, subcommand] of Object.entries({
    list,
    verify,
    summary,
    history,
    bill,
    duplicates,
    diff,
    query,
    reads,
    cold,
    prune,
    release,
  })) {
    subcommand.define(command.command(name));
  }
}

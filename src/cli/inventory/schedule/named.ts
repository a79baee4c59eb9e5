import type { Command } from 'commander';
import { JOB_DEFAULTS } from '../../../inventory/job/build.js';
import { examples, jsonOption } from '../../common/options.js';

export interface Named {
  bucket: string;
  id: string;
  json?: boolean;
}

/** The options of a command that is about one configuration. */
export function addName(command: Command): Command {
  return command
    .requiredOption('--bucket <name>', 'the bucket')
    .option('--id <id>', 'the configuration id', JOB_DEFAULTS.id)
    .addOption(jsonOption())
    .addHelpText(
      'after',
      examples(`stocktake inventory schedule ${command.name()} --bucket photos --id daily`),
    );
}

export function warnOfMissingRoles(roles: string[]): void {
  if (roles.length === 0) return;
  const flag = roles.length === 3 ? '' : ` --role ${roles.join(',')}`;
  console.error(
    `No worker is polling for ${roles.join(', ')}. Jobs will wait until you run "stocktake worker${flag}".`,
  );
}

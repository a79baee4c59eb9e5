import type { Command } from 'commander';
import { examples } from '../../common/options.js';
import { defineApply, defineExport } from './file.js';
import { defineDelete, defineGet, defineList } from './manage.js';
import { define as definePut } from './put.js';
import { define as defineTrigger } from './trigger.js';

export function define(command: Command): void {
  command
    .description('attach a configuration to a bucket, for the workers to run')
    .addHelpText('after', examples('stocktake inventory schedule put --bucket photos --to s3://reports'));
  definePut(command.command('put').description('create or replace a configuration'));
  defineGet(command.command('get').description("print a configuration as AWS's JSON"));
  defineList(command.command('list').description('configurations, with their next and last runs'));
  defineDelete(command.command('delete').description('remove a configuration; its reports stay'));
  defineTrigger(command.command('trigger').description('run a configuration now'));
  defineExport(command.command('export').description('print all configurations, as a file to keep'));
  defineApply(command.command('apply').description('make the configurations match such a file'));
}

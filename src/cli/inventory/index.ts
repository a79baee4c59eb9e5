import type { Command } from 'commander';
import { examples } from '../common/options.js';
import { define as defineRun } from './run.js';
import { define as defineSchedule } from './schedule/index.js';

export function define(command: Command): void {
  command.addHelpText('after', examples('stocktake inventory run s3://photos'));
  defineRun(command.command('run'));
  defineSchedule(command.command('schedule'));
}

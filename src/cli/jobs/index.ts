import type { Command } from 'commander';
import { examples } from '../common/options.js';
import { define as defineList } from './list.js';
import { define as defineShow } from './show.js';
import { define as defineSteering } from './steer.js';
import { define as defineUsage } from './usage.js';

export function define(command: Command): void {
  command.addHelpText('after', examples('stocktake jobs list --state running'));
  defineList(command.command('list').description('running and recent jobs'));
  defineShow(command.command('show').description("a job's state, pace and retries"));
  defineSteering(command);
  defineUsage(command.command('usage').description('ended jobs from the reporting database, for billing'));
}

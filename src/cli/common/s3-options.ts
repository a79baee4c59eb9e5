import type { Command } from 'commander';
import { choice } from './options.js';

const HEADINGS = {
  '': 'For a report at s3://:',
  source: 'For an s3:// source:',
  with: 'For the bucket of --with:',
  to: 'For an s3:// destination:',
};

/** Adds `--endpoint` and the rest or, with a prefix, `--to-endpoint` and the rest. `s3OptionsOf` reads them. */
export function addS3Options(
  command: Command,
  prefix: keyof typeof HEADINGS = '',
  heading = HEADINGS[prefix],
): Command {
  const flag = prefix ? `--${prefix}-` : '--';
  const options = [
    command.createOption(`${flag}endpoint <url>`, 'the store, if not AWS_ENDPOINT_URL'),
    command.createOption(`${flag}profile <name>`, 'the AWS profile with the credentials'),
    command.createOption(`${flag}region <name>`, "the region, if not the profile's or AWS_REGION"),
    choice(`${flag}addressing <style>`, 'where a URL names the bucket', ['auto', 'path', 'virtual']),
    command.createOption(`${flag}unsigned`, 'send no credentials, as to a public bucket'),
    command.createOption(`${flag}requester-pays`, 'agree to pay for the requests'),
  ];
  for (const option of options) command.addOption(option.helpGroup(heading));
  return command;
}

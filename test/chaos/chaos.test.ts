import { execa } from 'execa';
import { expect, test } from 'vitest';
import { PROJECT } from '../support/index.js';

/** What a campaign printed, if it passed. It demands by itself that every job gave a result, and that it was checked. */
async function passCampaign(flags: string, timeout: number) {
  const { exitCode, all } = await execa(
    process.execPath,
    ['--import', 'tsx', 'test/chaos/main.ts', ...flags.split(' ')],
    // Stopped just before the test would be, so that its output is shown.
    { cwd: PROJECT, all: true, reject: false, timeout: timeout - 10_000 },
  );
  expect(exitCode, all).toBe(0);
  return all;
}

test('the promises hold through a short round of faults', async ({ task }) => {
  expect(await passCampaign('--seed 6296 --faults 8', task.timeout)).toContain('All promises held: 8 faults');
});

test('with three safeguards taken out, the campaign finds each of their promises broken', async ({
  task,
}) => {
  const output = await passCampaign('--seed 2 --sabotage ownership ledger second-look', task.timeout);
  for (const finding of [/promise 1: .* objects/, /promise 4: Wrong totals/, /lists: .* has live files/])
    expect(output).toMatch(finding);
});

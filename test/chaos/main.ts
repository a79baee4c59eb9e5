import { randomInt } from 'node:crypto';
import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Option, program } from 'commander';
import { messageOf } from '../../src/base/errors.js';
import { positiveInteger } from '../../src/cli/common/options.js';
import { type Campaign, runCampaign } from './campaign.js';
import { createFindings } from './findings.js';
import { SABOTAGES, uncaught } from './sabotage.js';
import { STAGINGS } from './world.js';

const campaign = program
  .name('npm run chaos --')
  .description('Run jobs and counter traffic through faults, and check the five promises.')
  .option('--seed <n>', 'repeat the choices of an earlier campaign', positiveInteger, randomInt(1, 1e9))
  .option('--faults <n>', 'how many faults to inject', positiveInteger, 100)
  .addOption(
    new Option('--staging <kind>', 'where workers stage; by default, s3 if the seed is odd').choices(
      STAGINGS,
    ),
  )
  .addOption(
    new Option(
      '--sabotage <safeguards...>',
      'in place of faults, take these out of a copy; pass only if each is caught',
    )
      .choices(Object.keys(SABOTAGES))
      .default([], 'none'),
  )
  .parse()
  .opts<Campaign>();
campaign.staging ??= campaign.seed % 2 === 1 ? 's3' : 'directory';
const { seed, faults, staging, sabotage } = campaign;

const seconds = () => Math.round(process.uptime());
const findings = createFindings((line) => console.error(`${String(seconds()).padStart(4)} s  ${line}`));
const root = realpathSync(mkdtempSync(join(tmpdir(), 'stocktake-chaos-')));
const undos: (() => unknown)[] = [];
findings.print(`Seed ${seed}, staging: ${staging}`);

// An error in the background, such as a server that cannot be started again, ends the campaign too.
const crashed = new Promise<never>((_, reject) => process.on('uncaughtException', reject));
const running = runCampaign(root, campaign, findings, (undo) => undos.unshift(undo));
const struck = await Promise.race([running, crashed]).catch((error) => {
  findings.violate('progress', `The campaign could not go on: ${messageOf(error)}`);
  return [];
});
for (const undo of undos) await undo();

const isSabotaged = sabotage.length > 0;
const missed = uncaught(sabotage, findings);
const passed = (isSabotaged ? missed : findings.violations).length === 0;
const kinds = [...new Set(struck)].sort().map((kind) => [kind, struck.filter((one) => one === kind).length]);
for (const [name, value] of [...kinds, ...Object.entries(findings.figures).sort()])
  console.log(`${value.toLocaleString('en').padStart(10)}  ${name}`);

if (passed) {
  rmSync(root, { recursive: true, force: true });
  const verdict = isSabotaged ? 'Every sabotage was caught' : `All promises held: ${struck.length} faults`;
  console.log(`${verdict} in ${seconds()} s, with seed ${seed}.`);
} else {
  const work = isSabotaged ? `--sabotage ${sabotage.join(' ')}` : `--faults ${faults}`;
  const flags = `--seed ${seed} --staging ${staging} ${work}`;
  console.log(
    `FAILED${isSabotaged ? ` to catch ${missed.join(', ')}` : ''}. Logs and reports are in ${root}.`,
  );
  console.log(`To repeat it: npm run chaos -- ${flags}`);
}
// After a failure, jobs may still be waiting for servers that are gone.
process.exit(passed ? 0 : 1);

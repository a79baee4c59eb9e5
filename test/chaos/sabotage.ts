import { cp, readFile, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { PROJECT } from '../support/environment.js';
import type { Findings } from './findings.js';

/** Each takes one safeguard out, by making its function return at once. `breaks` is the promise that needs it. */
export const SABOTAGES = {
  ownership: {
    file: 'dist/inventory/sources/postgres/chunks.js',
    name: 'heldRanges',
    result: '[[0, HASH_SPACE]]',
    breaks: 1,
  },
  ledger: {
    file: 'dist/counters/database/ledger.js',
    name: 'newBatches',
    result: 'batches',
    breaks: 4,
  },
  'second-look': {
    file: 'dist/reconcile/steps/ask.js',
    name: 'secondVerdict',
    result: "'c.verdict'",
    breaks: 'lists',
  },
  'prune-order': {
    file: 'dist/reports/prune/prune.js',
    name: 'withdraw',
    result: 'undefined',
    breaks: 2,
  },
  'index-parts': {
    file: 'dist/reports/sql/stored-tables.js',
    name: 'readTables',
    result: 'quotedString(paths[0])',
    breaks: 'indexes',
  },
};

export type Sabotage = keyof typeof SABOTAGES;

/** Copies the built product to `folder`, so that it can be damaged, and no later build changes it in mid-run. */
export async function copyProduct(folder: string, sabotage: Sabotage[]) {
  for (const name of ['dist', 'migrations', 'package.json'])
    await cp(join(PROJECT, name), join(folder, name), { recursive: true });
  await symlink(join(PROJECT, 'node_modules'), join(folder, 'node_modules'));
  for (const { file, name, result } of sabotage.map((safeguard) => SABOTAGES[safeguard])) {
    const code = await readFile(join(folder, file), 'utf8');
    const opening = new RegExp(`function ${name}\\(.*\\) \\{$`, 'm');
    if (!opening.test(code)) throw new Error(`${file} no longer has ${name}(). Update the sabotage.`);
    await writeFile(join(folder, file), code.replace(opening, `$& return ${result};`));
  }
}

/** Those of the sabotages whose promise has not been found broken. */
export function uncaught(sabotage: Sabotage[], { violations }: Findings) {
  return sabotage.filter((name) => !violations.some(({ broken }) => broken === SABOTAGES[name].breaks));
}

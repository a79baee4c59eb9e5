// Keys that nobody generated: the names of this machine's files, or the lines of the file that BENCH_NAMES names.

import { readdirSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { fileURLToPath } from 'node:url';
import { compareKeys } from '../src/storage/listing/entries.js';
import type { Keys } from '../test/support/key-shapes.js';

const PACKAGES = fileURLToPath(new URL('../node_modules', import.meta.url));
const FOLDERS = ['/etc', '/opt', '/usr', '/var/lib', homedir()];

/** The first `count` names. If there are too few, they repeat in numbered folders, like backups of several machines. */
export function realNames(count: number): Keys {
  const names = findNames();
  const copies = Math.ceil(count / names.length);
  const folderOf = (index: number): string =>
    copies === 1 ? '' : `host-${String(Math.floor(index / names.length)).padStart(`${copies}`.length, '0')}/`;
  return { length: count, at: (index) => folderOf(index) + names[index % names.length] };
}

export function findNames(): string[] {
  const { BENCH_NAMES } = process.env;
  const names = BENCH_NAMES
    ? readFileSync(BENCH_NAMES, 'utf8').split('\n').filter(Boolean)
    : [...FOLDERS, PACKAGES].flatMap(filesUnder).map((path) => path.slice(1));
  return [...new Set(names)].sort(compareKeys);
}

function filesUnder(folder: string): string[] {
  try {
    return readdirSync(folder, { withFileTypes: true }).flatMap((entry) =>
      entry.isDirectory() ? filesUnder(`${folder}/${entry.name}`) : `${folder}/${entry.name}`,
    );
  } catch {
    // Not every machine has each folder, or lets it be read.
    return [];
  }
}

import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { readFile, rename, writeFile } from 'node:fs/promises';

/** The secret in a file that only its owner can read, generated on first use. */
export async function keptSecret(path: string): Promise<string> {
  if (!existsSync(path)) await writePrivateFile(path, randomBytes(18).toString('hex'));
  return readFile(path, 'utf8');
}

/** Writes all at once, for the owner's eyes only. */
export async function writePrivateFile(path: string, text: string): Promise<void> {
  await writeFile(`${path}.new`, text, { mode: 0o600, flush: true });
  await rename(`${path}.new`, path);
}

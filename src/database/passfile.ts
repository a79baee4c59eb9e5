import { readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';

/** Each field of a line ends at a colon. A backslash escapes the character after it. */
const FIELD = /((?:\\.|[^:])*):/g;

/** The password on the first line of a file like ~/.pgpass that fits `target`: host, port, database and user. */
export async function findInPassfile(
  target: string[],
  path = join(homedir(), '.pgpass'),
): Promise<string | undefined> {
  const fits = (field: string | undefined, wanted: string): boolean =>
    field === '*' || field === wanted || (field === 'localhost' && wanted.startsWith('/'));
  const text = await readFile(path, 'utf8').catch(() => '');
  return text
    .split(/^\ufeff|\r?\n/)
    .map((line) => [...`${line}:`.matchAll(FIELD)].map(([, field = '']) => field.replace(/\\(.)/g, '$1')))
    .find((fields) => target.every((wanted, index) => fits(fields[index], wanted)))?.[4];
}

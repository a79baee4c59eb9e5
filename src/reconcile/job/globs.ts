import { UsageError } from '../../base/errors.js';

/** An escaped character, a run of stars, a class, or any one character. */
const TOKEN = /\\.|\*\*\/|\*+|\[[^\]]+\]|./gsu;
const WILDCARDS = new Map([
  ['**/', '(?:.*/)?'],
  ['?', '.'],
  ['{', '(?:'],
  ['}', ')'],
]);

export function escapePattern(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
}

/**
 * A regular expression for the whole keys that an `--ignore` glob covers. Where tools disagree it covers more, since
 * what it misses may be deleted: a star matches slashes too, and a folder takes in all that is below it. A glob with a
 * slash in it starts at one of `folders`, and any other at any depth below the first of them.
 */
export function globPattern(glob: string, folders: string[]): string {
  const path = glob.replace(/^\.?\/|\/$/g, '');
  let braces = 0;
  const body = (path.match(TOKEN) ?? []).map((token) => {
    if (token === '{') braces++;
    if (token === '}') braces--;
    if (token === ',' && braces > 0) return '|';
    if (/^\*+$/.test(token)) return '.*';
    if (/^\[./s.test(token)) return token.replace(/^\[!/, '[^');
    return WILDCARDS.get(token) ?? escapePattern(token.replace(/^\\(?=.)/s, ''));
  });
  const start = /\/./s.test(glob)
    ? `^(?:${folders.map(escapePattern).join('|')})`
    : `^${escapePattern(folders[0] ?? '')}(?:.*/)?`;
  const pattern = `${start}${body.join('')}(?:/|$)`;
  if (path && !path.includes('://') && isValid(pattern)) return pattern;
  throw new UsageError(`"${glob}" is not a glob for keys. Write it like "tmp/*", "*.log" or "*.{png,jpg}".`);
}

function isValid(pattern: string): boolean {
  try {
    return Boolean(new RegExp(pattern, 'u'));
  } catch {
    return false;
  }
}

import type { Counters } from '../database/counters.js';
import { fromStored, toStored } from '../database/stored-text.js';
import { withSnapshot } from './live.js';
import { checkRowLimit } from './scope.js';
import { type Answer, type FoundName, NAME_KINDS } from './types.js';

/**
 * Up to `limit` users, and then as many actions, whose names hold `text` in any case. Those that begin with it come
 * first, and among them the shortest, so a whole name finds itself first.
 */
export function searchNames(counters: Counters, text: string, limit: number): Promise<Answer<FoundName>> {
  checkRowLimit('limit', limit);
  // A pattern that names each letter's cases needs no collation, so the database and this process agree.
  const pattern = [...toStored(text)].map(anyCaseOf).join('');
  const matcher = new RegExp(pattern, 'u');
  const isLater = (name: string): number => Number(name.search(matcher) > 0);
  return withSnapshot(counters, async ({ transaction, live }) => {
    const found: FoundName[] = [];
    for (const kind of NAME_KINDS) {
      const { rows } = await transaction.query<{ name: string }>(
        `SELECT name FROM ${kind}s WHERE name ~ $1 ORDER BY name !~ ('^' || $1), length(name), name LIMIT ${limit}`,
        [pattern],
      );
      const { list, forgottenUntil } = live[`${kind}s`];
      const arrived = list.names
        .map(toStored)
        .filter((name, place) => matcher.test(name) && !forgottenUntil.has(place));
      const names = [...new Set([...rows.map(({ name }) => name), ...arrived])];
      names.sort((a, b) => isLater(a) - isLater(b) || a.length - b.length || (a < b ? -1 : 1));
      found.push(...names.slice(0, limit).map((name) => ({ kind, name: fromStored(name) })));
    }
    return found;
  });
}

/** In a syntax that PostgreSQL and JavaScript share. */
function anyCaseOf(character: string): string {
  const cases = [character.toLowerCase(), character.toUpperCase()].filter((one) => [...one].length === 1);
  return `[${[...new Set([character, ...cases])].join('').replace(/[\\\][^-]/g, '\\$&')}]`;
}

// A forgotten user leaves a hash of the name, by which later events are turned away.

export interface Forgotten {
  user: string;
  /** The sum of the stored counts that were removed. */
  count: number;
  /** How many watched events were removed. */
  events: number;
}

export const hashSql = (name: string): string => `sha256(convert_to(${name}, 'UTF8'))`;

/** The time up to which a user is forgotten, or null. */
export function forgottenUntilSql(name: string): string {
  // Hashing is the cost, and most installations have forgotten nobody.
  return `CASE WHEN EXISTS (SELECT FROM forgotten) THEN (SELECT until FROM forgotten WHERE name_hash = ${hashSql(name)}) END`;
}

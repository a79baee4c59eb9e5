import { textsSql } from '../../database/literals.js';
import type { Transaction } from '../../database/pool.js';
import { forgottenUntilSql } from '../database/forgotten.js';
import { toStored } from '../database/stored-text.js';

/** The ids of the names in the ring, in one revision. Names that the database has not met get ids below zero. */
export class NameIds {
  readonly #table: 'users' | 'actions';
  readonly #ids = new Map<string, number>();
  readonly #unstored: string[] = [];
  readonly #forgottenUntil = new Map<string, number>();

  constructor(table: 'users' | 'actions') {
    this.#table = table;
  }

  async learn(transaction: Transaction, distinctNames: Iterable<string>): Promise<void> {
    const names = [...distinctNames].filter((name) => !this.#ids.has(name));
    if (names.length === 0) return;
    const until = this.#table === 'users' ? forgottenUntilSql('seen.name') : 'NULL::timestamptz';
    const { rows } = await transaction.query<{ found: [number, number | null, number | null][] | null }>(`
      SELECT json_agg(json_build_array(position - 1, id, extract(epoch FROM until) * 1000)) AS found
      FROM (
        SELECT position, id, ${until} AS until
        FROM unnest(${textsSql(names.map(toStored))}) WITH ORDINALITY AS seen (name, position)
        LEFT JOIN ${this.#table} known ON known.name = seen.name
      ) names
      WHERE id IS NOT NULL OR until IS NOT NULL`);
    for (const [position, id, forgottenUntil] of rows[0]?.found ?? []) {
      if (id !== null) this.#ids.set(names[position] as string, id);
      if (forgottenUntil !== null) this.#forgottenUntil.set(names[position] as string, forgottenUntil);
    }
    for (const name of names) if (!this.#ids.has(name)) this.#ids.set(name, -this.#unstored.push(name));
  }

  idOf(name: string): number | undefined {
    return this.#ids.get(name);
  }

  /** The name behind an id below zero. */
  unstoredName(id: number): string {
    return this.#unstored[-id - 1] as string;
  }

  isForgotten(name: string, time: number): boolean {
    return this.#forgottenUntil.size > 0 && time <= (this.#forgottenUntil.get(name) ?? -Infinity);
  }
}

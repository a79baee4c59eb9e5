import type { ComponentChildren } from 'preact';

export interface Column<Row> {
  name: string;
  cell(row: Row): ComponentChildren;
  isNumber?: boolean;
  /** Where a click on the name leads, and the order if the table is sorted by this column. */
  sort?: { href: string; order?: 'ascending' | 'descending' };
}

interface TableProps<Row> {
  columns: Column<Row>[];
  rows: Row[];
  /** On a phone each row of `cards` stands alone, and takes the names of its cells from `data-name`. */
  layout?: 'cards' | 'grid';
  /** Keeps what is open in a row with that row, as others arrive. */
  keyOf?(row: Row): string;
}

export function Table<Row>({ columns, rows, layout = 'cards', keyOf }: TableProps<Row>) {
  return (
    <table class={layout}>
      <thead>
        <tr>
          {columns.map(({ name, isNumber, sort }) => (
            <th key={name} scope="col" class={isNumber ? 'number' : undefined} aria-sort={sort?.order}>
              {sort ? <a href={sort.href}>{name}</a> : <bdi class="name">{name}</bdi>}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row, index) => (
          <tr key={keyOf?.(row) ?? index}>
            {columns.map(({ name, cell, isNumber }) => (
              <td key={name} data-name={name} class={isNumber ? 'number' : undefined}>
                <div>{cell(row)}</div>
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

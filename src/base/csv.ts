/** A cell that a spreadsheet would run as a formula gets a leading apostrophe. */
export async function toCsv(rows: unknown[][]): Promise<string> {
  const { stringify } = await import('csv-stringify/sync');
  return stringify(rows, {
    escape_formulas: true,
    quoted_match: /[;\t\r]/,
    cast: { date: (date) => date.toISOString(), boolean: String },
  });
}

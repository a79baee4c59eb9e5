// An incremental run cuts each group into cells by modification time, so that old objects that never change stay
// together, whatever their keys. The cut decides only how much can be reused: any cells give a right report.
import { ALL_TIME, type TimeSpan } from '../job/source.js';

/** More cells reuse more, but each costs a file, and a buffer while its group is read. */
const CELLS_PER_GROUP = 32;
const LEAST_CELL_ROWS = 1000;

/** From a second to 68 years, each about 2% more than the one before. */
const AGES = Array.from({ length: 31 * 32 }, (_, step) => Math.round(2 ** (step / 32)));

/**
 * The times at which a cell may begin or end: those at which an earlier one did, and a fixed number of others that
 * lie closest together around the present. A source's clock may be ahead of ours.
 */
export function possibleBoundaries(earlier: TimeSpan[]): number[] {
  const now = Math.round(Date.now() / 1000);
  const times = new Set([
    ...earlier.flatMap(({ from, to }) => [from, to]),
    ...AGES.flatMap((age) => [now - age, now + age]),
  ]);
  return [...times].filter((time) => time > ALL_TIME.from && time < ALL_TIME.to).sort((a, b) => a - b);
}

/** Whether the spans that lie in an earlier cell hold just the rows that it did. */
export function isUnchanged(cell: TimeSpan, spans: TimeSpan[]): boolean {
  const inside = spans.filter((span) => contains(cell, span));
  const now = inside.length > 0 ? inside.reduce(join) : undefined;
  return now?.rows === cell.rows && now.hash === cell.hash;
}

/**
 * Joins neighbouring spans into cells, in order of time. Each of `unchanged` is among them, as the same object, until
 * the small cells of daily runs have made too many. Then it too is joined with a neighbour, if they fit one cell.
 */
export function cutIntoCells(spans: TimeSpan[], unchanged: TimeSpan[]): TimeSpan[] {
  const cellRows = Math.max(LEAST_CELL_ROWS, rowsOf(spans) / CELLS_PER_GROUP);
  const changed = spans.filter((span) => !unchanged.some((cell) => contains(cell, span)));
  const pieces = [...unchanged, ...changed].sort((a, b) => a.from - b.from);

  function joinAllBut(kept: TimeSpan[]): TimeSpan[] {
    const cells: TimeSpan[] = [];
    for (const piece of pieces) {
      const last = cells.at(-1);
      if (last && last.rows + piece.rows <= cellRows && !kept.includes(last) && !kept.includes(piece))
        cells[cells.length - 1] = join(last, piece);
      else cells.push(piece);
    }
    return cells;
  }

  const cells = joinAllBut(unchanged);
  // With none kept, any two neighbours are more than one cell's rows, so there are fewer than this.
  return cells.length <= 2 * CELLS_PER_GROUP ? cells : joinAllBut([]);
}

export function rowsOf(parts: { rows: number }[]): number {
  return parts.reduce((sum, { rows }) => sum + rows, 0);
}

function contains(cell: TimeSpan, span: TimeSpan): boolean {
  return cell.from <= span.from && span.to <= cell.to;
}

function join(first: TimeSpan, next: TimeSpan): TimeSpan {
  return {
    from: first.from,
    to: next.to,
    rows: first.rows + next.rows,
    hash: String(BigInt(first.hash) + BigInt(next.hash)),
  };
}

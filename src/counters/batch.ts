import type { CheckedEvent } from './event.js';
import { type Column, Tally } from './tally.js';

/** Immutable once it has been sent, and committed whole and once: the ledger knows it by producer and sequence. */
export interface Batch {
  /** A client's random id, or text made from an idempotency key. */
  producer: string;
  sequence: number;
  /** The JSON of a BatchBody. */
  body: string;
}

type EventRow = [time: number, user: string, action: string, count: number, detail?: string];

/** An event is in `columns`, added up, or in `events`, whole because it may be watched. Never in both. */
export interface BatchBody {
  columns: Column[];
  events: EventRow[];
}

/** Events on their way into a batch, or out of some. */
export interface Counts {
  tally: Tally;
  events: CheckedEvent[];
}

/** A body is cut at about this many characters, which take a few milliseconds to encode. */
const BATCH_LENGTH = 64 * 1024;

export function emptyCounts(): Counts {
  return { tally: new Tally(), events: [] };
}

/** Encodes one body at a time, so that the caller can let other work run in between. */
export function* encodeBodies(
  { tally, events }: Counts,
  maxLength = BATCH_LENGTH,
): Generator<{ body: string; events: number }> {
  let body: BatchBody = { columns: [], events: [] };
  let length = 0;
  let total = 0;
  const cut = (): { body: string; events: number } => {
    const encoded = { body: JSON.stringify(body), events: total };
    [body, length, total] = [{ columns: [], events: [] }, 0, 0];
    return encoded;
  };
  for (const [slice, action, users, counts] of tally.columns()) {
    for (let from = 0, to = 0; from < users.length; from = to) {
      length += action.length + 24;
      do {
        length += (users[to] as string).length + 6;
        total += counts[to] as number;
      } while (++to < users.length && length < maxLength);
      body.columns.push([slice, action, users.slice(from, to), counts.slice(from, to)]);
      if (length >= maxLength) yield cut();
    }
  }
  for (const { time, user, action, count, detail } of events) {
    body.events.push(
      detail === undefined ? [time, user, action, count] : [time, user, action, count, detail],
    );
    length += user.length + action.length + (detail?.length ?? 0) + 28;
    total += count;
    if (length >= maxLength) yield cut();
  }
  if (length > 0) yield cut();
}

export function decodeBody({ body }: Batch): { columns: Column[]; events: CheckedEvent[] } {
  const { columns, events }: BatchBody = JSON.parse(body);
  return {
    columns,
    events: events.map(([time, user, action, count, detail]) => ({ time, user, action, count, detail })),
  };
}

/** The body with other times. A whole event is left out if `retime` gives it none. */
export function retimeBody(
  body: string,
  retime: (time: number) => number | undefined,
  onLeftOut: (time: number, count: number) => void,
): string {
  const { columns, events }: BatchBody = JSON.parse(body);
  for (const column of columns) column[0] = retime(column[0]) ?? column[0];
  const kept = events.filter((event) => {
    const time = retime(event[0]);
    if (time === undefined) onLeftOut(event[0], event[3]);
    else event[0] = time;
    return time !== undefined;
  });
  return JSON.stringify({ columns, events: kept });
}

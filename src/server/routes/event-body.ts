// From the bytes of a request to checked events.
import { createHash } from 'node:crypto';
import { z } from 'zod';
import { messageOf, UsageError } from '../../base/errors.js';
import { EARLIEST_TIME, toTimestamp } from '../../base/timestamps.js';
import { type CheckedEvent, checkEvent } from '../../counters/event.js';
import type { Submission } from '../backends/relay.js';
import { HttpError } from '../http/http-error.js';

export const MAX_EVENTS = 100_000;

type Fields = Record<string, unknown>;

const FIELDS = new Set(['user', 'action', 'time', 'count', 'detail']);
const utf8 = new TextDecoder('utf-8', { fatal: true });

/** The values of a JSON array or of JSON Lines, or the one value that there is. */
export function parseValues(bytes: Buffer): unknown[] {
  const text = attempt(
    () => utf8.decode(bytes),
    'The body is not UTF-8. If it is gzipped, send "Content-Encoding: gzip".',
  );
  if (/^\s*\[/.test(text)) return attempt(() => JSON.parse(text), 'The body is not a valid JSON array.');
  const lines = text.split('\n', 2 * MAX_EVENTS + 2);
  if (lines.length > 2 * MAX_EVENTS + 1) throw tooManyEvents();
  const values: unknown[] = [];
  for (const [index, line] of lines.entries()) {
    try {
      if (line.trim()) values.push(JSON.parse(line));
    } catch {
      const place = { position: values.length + 1, line: index + 1 };
      // It may be one object, spread over lines.
      return [attempt(() => JSON.parse(text), `Line ${place.line} is not JSON.`, place)];
    }
  }
  return values;
}

/** Throws at the first bad one, with its position. */
export function checkEvents(values: unknown[], senderNow: number): CheckedEvent[] {
  if (values.length > MAX_EVENTS) throw tooManyEvents();
  const now = Date.now();
  return values.map((value, index) => {
    try {
      const fields = fieldsOf(value);
      return checkEvent(fields.user, fields.action, fields, now, senderNow);
    } catch (error) {
      throw refusal(`Event ${index + 1}: ${messageOf(error)}`, { position: index + 1 });
    }
  });
}

/**
 * A request is known by its key and its events together. By the key alone, other events under a key that had
 * been used before would be acknowledged and never counted.
 */
export function identityOf(key: string, values: unknown[], events: CheckedEvent[]): Submission['identity'] {
  const rows = events.map(({ user, action, count, detail }, index) => {
    // The time that was given, since the one at which it is counted may differ on a retry.
    const given = toTimestamp((values[index] as Fields).time) ?? false;
    return [user, action, count, detail, given];
  });
  const digest = createHash('sha256')
    .update(JSON.stringify([key, rows]))
    .digest('base64url');
  return { producer: `key:${digest.slice(0, 22)}`, sequence: 0 };
}

const list = z.custom<unknown[]>(Array.isArray);
const sealedBatch = z.object({
  producer: z.uuid(),
  sequence: z.int().min(0),
  body: z.object({
    columns: z.array(z.tuple([z.number(), z.string(), list, list])),
    events: z.array(list),
  }),
});

/**
 * What `stocktake/client/http` sends. It is checked like any other events, since workers trust a batch. But a client
 * refuses bad times itself, so an impossible one comes from a wrong clock, and is replaced by the server's time.
 */
export function checkBatches(values: unknown[]): Submission[] {
  if (values.length > MAX_EVENTS || !values.every((value) => sealedBatch.safeParse(value).success))
    throw refusal('These are not batches of this version of stocktake/client/http.');
  const check = (rows: Fields[]): CheckedEvent[] => checkEvents(rows, Infinity);
  const dateOf = (time: unknown): Date | undefined =>
    typeof time === 'number' && time >= EARLIEST_TIME ? new Date(time) : undefined;
  return (values as z.output<typeof sealedBatch>[]).map(({ producer, sequence, body }) => ({
    identity: { producer: `http:${producer}`, sequence },
    totals: check(
      body.columns.flatMap(([time, action, users, counts]) => {
        const date = dateOf(time);
        return users.map((user, index) => ({ time: date, user, action, count: counts[index] }));
      }),
    ),
    events: check(
      body.events.map(([time, user, action, count, detail]) => ({
        time: dateOf(time),
        user,
        action,
        count,
        detail,
      })),
    ),
  }));
}

function fieldsOf(value: unknown): Fields {
  if (typeof value !== 'object' || value === null || Array.isArray(value))
    throw new UsageError('An event is an object such as {"user":"ann","action":"login"}.');
  // Passing over a misspelt "timestamp" would count the event at the wrong time.
  for (const name in value) {
    if (!FIELDS.has(name))
      throw new UsageError(
        `There is no field "${name.slice(0, 40)}". The fields are ${[...FIELDS].join(', ')}.`,
      );
  }
  return value as Fields;
}

function attempt<T>(read: () => T, problem: string, place?: Record<string, number>): T {
  try {
    return read();
  } catch {
    throw refusal(problem, place);
  }
}

function refusal(problem: string, place?: Record<string, number>): HttpError {
  return new HttpError(400, `${problem} Nothing was counted.`, place);
}

function tooManyEvents(): HttpError {
  return new HttpError(413, `A request holds at most ${MAX_EVENTS} events. Send fewer at a time.`);
}

import { messageOf, UsageError } from '../../base/errors.js';
import { timeReaderFor } from '../../base/times.js';
import { toTimestamp } from '../../base/timestamps.js';
import { type CheckedEvent, checkEvent } from '../event.js';
import { findHeader, readDelimited } from './delimited.js';
import { readJsonLines } from './json-lines.js';
import { decodeText } from './log-file.js';
import { LineError, type LogRecord } from './record.js';

export interface ReadOptions {
  /** The zone of times that have no offset. */
  tz: string;
  /** Luxon's tokens, for times that could be read in more than one way. */
  timeFormat?: string;
  encoding: string;
}

/** A chunk's events at a time, since a promise for each would cost as much as reading it. */
export async function* readEvents(
  bytes: AsyncIterable<Buffer>,
  options: ReadOptions,
): AsyncGenerator<CheckedEvent[]> {
  const readTime = createTimeReader(options);
  // In a log the next row often has the same.
  let last: { text?: unknown; time?: unknown } = {};
  for await (const records of readRecords(decodeText(bytes, options.encoding))) {
    const now = Date.now();
    yield records.map(({ line, fields: { time, user, action, count, detail } }) => {
      try {
        if (time == null) throw new UsageError('The time is missing.');
        if (time !== last.text) last = { text: time, time: readTime(time) };
        return checkEvent(user, action, { time: last.time, count: readCount(count), detail }, now);
      } catch (error) {
        throw new LineError(line, messageOf(error));
      }
    });
  }
}

/** The rows of JSON Lines, or of CSV or TSV under a header. The first chunk of the text tells which. */
async function* readRecords(text: AsyncGenerator<string>): AsyncGenerator<LogRecord[]> {
  const { value: head = '' } = await text.next();
  const whole = (async function* () {
    yield head;
    yield* text;
  })();
  // A blank file is JSON Lines with no rows.
  yield* /^\s*(\{|$)/.test(head) ? readJsonLines(whole) : readDelimited(whole, findHeader(head));
}

function createTimeReader({ tz, timeFormat }: ReadOptions): (value: unknown) => Date {
  const readFormatted = timeFormat && timeReaderFor(timeFormat, tz);
  return (value) => {
    const time = readFormatted && typeof value === 'string' ? readFormatted(value) : toTimestamp(value, tz);
    if (time !== undefined) return new Date(time);
    throw new UsageError(
      timeFormat
        ? `The time ${quote(`${value}`)} does not match --time-format.`
        : `The time ${quote(`${value}`)} is not Unix time or a date that can be read in only one way. Give --time-format, like "dd/MM/yyyy HH:mm".`,
    );
  };
}

function readCount(value: unknown): unknown {
  if (typeof value !== 'string') return value;
  // Not 1,000 or 1.000, which are one or a thousand depending on the country.
  if (/^\+?\d+([.,]00?|(\.\d+)?e\+?\d+)?$/i.test(value)) return Number(value.replace(',', '.'));
  throw new UsageError(`The count ${quote(value)} is not a whole number in plain digits, like 1200.`);
}

function quote(text: string): string {
  return JSON.stringify(text.slice(0, 40));
}

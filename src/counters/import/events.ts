import { DateTime } from 'luxon';
import { messageOf, UsageError } from '../../errors.js';
import { parseTimestamp } from '../../times.js';
import { type CheckedEvent, checkEvent } from '../event.js';
import { decodeText } from './log-file.js';
import { LineError, readRecords } from './records.js';

export interface ReadOptions {
  /** The zone of times that have no offset. */
  tz: string;
  /** Luxon's tokens, for times that could be read in more than one way. */
  timeFormat?: string;
  encoding: string;
}

export async function* readEvents(
  bytes: AsyncIterable<Buffer>,
  options: ReadOptions,
): AsyncGenerator<CheckedEvent> {
  // Parsing a date is slow, and in a log the next row often has the same.
  let last: { text?: unknown; time?: unknown } = {};
  for await (const { line, fields } of readRecords(decodeText(bytes, options.encoding))) {
    const { time, user, action, count, detail } = fields;
    try {
      if (time == null) throw new UsageError('The time is missing.');
      if (time !== last.text) last = { text: time, time: readTime(time, options) };
      yield checkEvent(user, action, { time: last.time, count: readCount(count), detail }, Date.now());
    } catch (error) {
      throw new LineError(line, messageOf(error));
    }
  }
}

function readTime(value: unknown, { tz, timeFormat }: ReadOptions): unknown {
  if (typeof value !== 'string') return value;
  const time = timeFormat
    ? DateTime.fromFormat(value, timeFormat, { zone: tz, locale: 'en-US' }).toMillis()
    : value.length >= 'yyyymmdd'.length && parseTimestamp(value, tz);
  if (time) return new Date(time);
  throw new UsageError(
    timeFormat
      ? `The time ${quote(value)} does not match --time-format.`
      : `The time ${quote(value)} is not Unix time or ISO 8601. For another form give --time-format, like "dd/MM/yyyy HH:mm".`,
  );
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

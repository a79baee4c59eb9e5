import { UsageError } from '../../base/errors.js';
import { column, type LogOptions, nothingPassedOver, type PassedOver } from '../../logs/options.js';
import { readLog } from '../../logs/read-log.js';
import { type CheckedEvent, checkEvent } from '../event.js';

export interface ReadOptions extends LogOptions {
  userColumn?: string;
  actionColumn?: string;
  countColumn?: string;
  detailColumn?: string;
}

/** A log's rows as events, many at a time. The lines that give none are counted in `passedOver`. */
export function readEvents(
  bytes: AsyncIterable<Buffer>,
  options: ReadOptions,
  passedOver: PassedOver = nothingPassedOver(),
): AsyncGenerator<CheckedEvent[]> {
  const columns = [
    column('time', options.timeColumn, { names: ['time'], required: true }),
    column('user', options.userColumn, { names: ['user'], required: true }),
    column('action', options.actionColumn, { names: ['action'], required: true }),
    column('count', options.countColumn, { names: ['count'], required: false }),
    column('detail', options.detailColumn, { names: ['detail'], required: false }),
  ];
  const now = Date.now();
  return readLog(bytes, options, {
    columns,
    passedOver,
    toEntry: (time, [, user, action, count, detail]) =>
      checkEvent(user, action, { time: new Date(time), count: readCount(count), detail }, now),
  });
}

function readCount(value: unknown): unknown {
  if (typeof value !== 'string') return value;
  // Not 1,000 or 1.000, which are one or a thousand depending on the country.
  if (/^\+?\d+([.,]00?|(\.\d+)?e\+?\d+)?$/i.test(value)) return Number(value.replace(',', '.'));
  throw new UsageError(
    `The count ${JSON.stringify(value.slice(0, 40))} is not a whole number in plain digits, like 1200.`,
  );
}

import { parseAge, parseTime } from '../../src/base/times.js';
import { startOf } from '../../src/base/zones.js';
import { localTime } from '../format.js';
import { FormButton, Segments } from '../parts/controls.js';
import { listZones, zone } from '../zones.js';
import { rangeHref } from './periods.js';
import { formatSpan, range, type Span, spanOfRange } from './range.js';

const PRESETS = ['1h', '6h', '24h', '7d', '30d', '1y'];

export function RangeControls() {
  const { since, until, tz } = range();
  const span = readableSpan();
  const preset = until ? undefined : PRESETS.find((age) => age === since);
  const dates = !span || preset ? 'Dates' : !until && parseAge(since) ? `Last ${since}` : formatSpan(span);
  return (
    <>
      <Segments
        label="Range"
        choices={PRESETS.map((age) => ({
          name: age,
          href: rangeHref({ since: age, tz }),
          isChosen: age === preset,
        }))}
      />
      <FormButton
        title="Choose dates"
        label={
          <>
            <span class="icon calendar" /> {dates} <span class="muted">{tz}</span>
          </>
        }
        hrefOf={hrefOfDates}
      >
        {() => <DateFields span={preset || !span ? wholeDaysOf(span) : span} />}
      </FormButton>
    </>
  );
}

/** The page itself says what is wrong with a range that cannot be read. */
function readableSpan(): Span | undefined {
  try {
    return spanOfRange();
  } catch {
    return undefined;
  }
}

function wholeDaysOf(span: Span | undefined): Span {
  const [first, today] = [localTime(span?.since ?? Date.now()), localTime(Date.now())];
  return { since: +first.startOf('day'), until: +today.endOf('day') + 1 };
}

function DateFields({ span: { since, until } }: { span: Span }) {
  const day = (time: number) => (time === Infinity ? '' : (localTime(time).toISODate() ?? ''));
  const clock = (time: number) =>
    time === Infinity || time === +localTime(time).startOf('day') ? '' : localTime(time).toFormat('HH:mm');
  const shownZone = localTime(0).zoneName === 'UTC' ? 'UTC' : zone();
  return (
    <>
      <div class="fields">
        <label>
          From
          <input type="date" name="firstDay" defaultValue={day(since)} max="9999-12-31" required />
        </label>
        <label>
          <span>
            Start time <small>optional</small>
          </span>
          <input type="time" name="startTime" defaultValue={clock(since)} />
        </label>
        <label>
          Until
          <input type="date" name="lastDay" defaultValue={day(until - 1)} max="9999-12-31" />
        </label>
        <label>
          <span>
            End time <small>optional</small>
          </span>
          <input type="time" name="endTime" defaultValue={clock(until)} />
        </label>
      </div>
      <p class="muted">Both days are included. Leave the second empty to count until now.</p>
      <label>
        Time zone
        <select name="tz">
          {[...new Set([shownZone, ...listZones()])].map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      </label>
    </>
  );
}

function hrefOfDates({ firstDay, startTime, lastDay, endTime, tz = 'UTC' }: Record<string, string>): string {
  const since = startTime ? `${firstDay}T${startTime}` : `${firstDay}`;
  const dayAfter = (day: string): string =>
    new Date(startOf('day', Date.parse(day), 'UTC', 1)).toISOString().slice(0, 10);
  const until = endTime ? `${lastDay || firstDay}T${endTime}` : lastDay ? dayAfter(lastDay) : undefined;
  if (until && parseTime(until, tz) <= parseTime(since, tz))
    throw new Error('The end must come after the start.');
  return rangeHref({ since, until, tz });
}

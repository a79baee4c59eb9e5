import { href, parameters } from '../api.js';
import { zone } from '../format.js';
import { PRESETS, range } from './range.js';

const ZONES = [...new Set([zone, 'UTC', ...Intl.supportedValuesOf('timeZone')])];

/** Links and a plain form, so the browser itself puts the choice in the URL. */
export function RangeControls() {
  const { user } = parameters;
  return (
    <div class="controls">
      <nav class="segments" aria-label="Range">
        {PRESETS.map((since) => (
          <a
            key={since}
            href={href('./', { user, since, tz: zone })}
            aria-current={since === range.since && !range.until ? 'true' : undefined}
          >
            {since}
          </a>
        ))}
      </nav>
      <details class="menu">
        <summary>
          {PRESETS.includes(range.since) && !range.until
            ? ''
            : `${range.since} to ${range.until ?? 'now'} · `}
          {zone}
        </summary>
        <form action="./" class="card">
          {user && <input type="hidden" name="user" value={user} />}
          <label>
            From
            <input name="since" defaultValue={range.since} placeholder="2027-01-02, 36h or today" required />
          </label>
          <label>
            Until
            <input name="until" defaultValue={range.until} placeholder="now" />
          </label>
          <label>
            Time zone
            <select name="tz">
              {ZONES.map((name) => (
                <option key={name}>{name}</option>
              ))}
            </select>
          </label>
          <button type="submit">Apply</button>
        </form>
      </details>
    </div>
  );
}

export function UserSearch() {
  return (
    <form action="./">
      {Object.entries(range).map(
        ([name, value]) => value && <input key={name} type="hidden" name={name} value={value} />,
      )}
      <input type="search" name="user" aria-label="Go to a user" placeholder="Go to a user" required />
    </form>
  );
}

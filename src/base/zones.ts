// Time zones, from Intl alone. A wall time is what a zone's clocks show, in epoch milliseconds as if that were UTC.

export const HOUR = 3_600_000;
export const DAY = 24 * HOUR;

const OFFSET = /^(?:UTC?|GMT|Z)?(?:([+-])(\d\d?)(?::?([0-5]\d))?(?::([0-5]\d))?)?$/i;
const MAX_ZONES = 20;
const MAX_DAYS = 50_000;

const zones = new Map<string, (time: number) => number>();

/** The milliseconds by which `Z`, `+01`, `-0500` or `UTC+5:45` is ahead of UTC. NaN for any other text. */
export function parseOffset(text: string): number {
  const match = OFFSET.exec(text);
  if (!match) return Number.NaN;
  const [, sign, hours = 0, minutes = 0, seconds = 0] = match;
  const offset = +hours * HOUR + +minutes * 60_000 + +seconds * 1000;
  return offset >= DAY ? Number.NaN : sign === '-' ? -offset : offset;
}

/** The milliseconds by which the zone's clocks are ahead of UTC at `time`. */
export function offsetAt(time: number, zone: string): number {
  let offsets = zones.get(zone);
  if (!offsets) {
    if (zones.size >= MAX_ZONES) zones.clear();
    offsets = offsetsOf(zone);
    zones.set(zone, offsets);
  }
  return offsets(time);
}

/**
 * When the zone's clocks show `wall`. If they show it twice, this is the first time. If they skip it, this is when
 * they would have shown it, so a day without a midnight begins as the clocks change.
 */
export function fromWallTime(wall: number, zone: string): number {
  if (zone === 'UTC') return wall;
  const before = offsetAt(wall - DAY, zone);
  if (offsetAt(wall - before, zone) === before) return wall - before;
  const after = offsetAt(wall + DAY, zone);
  return wall - (offsetAt(wall - after, zone) === after ? after : before);
}

/** The start of the day, week or month that holds `time`, or of the one `later` after it. Weeks begin on Monday. */
export function startOf(unit: 'day' | 'week' | 'month', time: number, zone: string, later = 0): number {
  const date = new Date(Math.floor((time + offsetAt(time, zone)) / DAY) * DAY);
  if (unit === 'month') date.setUTCMonth(date.getUTCMonth() + later, 1);
  else if (unit === 'week') date.setUTCDate(date.getUTCDate() - ((date.getUTCDay() + 6) % 7) + 7 * later);
  else date.setUTCDate(date.getUTCDate() + later);
  return fromWallTime(date.getTime(), zone);
}

function offsetsOf(zone: string): (time: number) => number {
  const fixed = parseOffset(zone);
  if (!Number.isNaN(fixed)) return () => fixed;
  const timeZone = /^(local|system|default)$/i.test(zone) ? undefined : zone;
  const format = new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' });
  const lookUp = (time: number): number => parseOffset(format.format(time).replace(/.*\s/, ''));
  // Intl is slow, so it is asked once for each midnight in UTC, and for other times only on a day of change.
  const midnights = new Map<number, number>();
  const atMidnight = (day: number): number => {
    if (midnights.size >= MAX_DAYS) midnights.clear();
    if (!midnights.has(day)) midnights.set(day, lookUp(day * DAY));
    return midnights.get(day) as number;
  };
  return (time) => {
    const day = Math.floor(time / DAY);
    const offset = atMidnight(day);
    return offset === atMidnight(day + 1) ? offset : lookUp(time);
  };
}

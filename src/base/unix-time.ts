/** As milliseconds this is in 1973, and as seconds in the year 5138. */
export const EARLIEST_TIME = 1e11;

/** Epoch milliseconds of a Unix time in seconds, as PHP gives it, or in milliseconds, as JavaScript does. */
export function fromUnixTime(time: number): number {
  return Math.floor(time < EARLIEST_TIME ? time * 1000 : time);
}

// Slices are named by their start, in epoch milliseconds.

export const RING_POSITIONS = 6;

export function sliceOf(time: number, sliceSeconds: number): number {
  const length = sliceSeconds * 1000;
  return Math.floor(time / length) * length;
}

/** The last slice at a position of the ring that had begun by `time`. */
export function latestSliceAt(position: number, time: number, sliceSeconds: number): number {
  const offset = position * sliceSeconds * 1000;
  return sliceOf(time - offset, RING_POSITIONS * sliceSeconds) + offset;
}

/** The life of a slice, in seconds. With ten-minute slices: 10:10, 30:10 and 35:00. */
export function timetableOf(sliceSeconds: number): { collect: number; settle: number; expiry: number } {
  const grace = Math.ceil(sliceSeconds / 60);
  return {
    /** From its start until its schedule collects it. */
    collect: sliceSeconds + grace,
    /** From its start until intake commits what the schedule did not. */
    settle: 3 * sliceSeconds + grace,
    /** From a write until memcached drops it. */
    expiry: Math.ceil(3.5 * sliceSeconds),
  };
}

import type { RunningProcess } from './process.js';

/** Waits for processes that are starting side by side. If one fails, the others are stopped. */
export async function startTogether<const T extends readonly Promise<RunningProcess>[]>(
  starting: T,
): Promise<{ -readonly [K in keyof T]: Awaited<T[K]> }> {
  const results = await Promise.allSettled<RunningProcess>(starting);
  const started = results.flatMap((result) => (result.status === 'fulfilled' ? [result.value] : []));
  if (started.length < results.length) await stopTogether(started);
  return Promise.all(starting);
}

export async function stopTogether(processes: readonly RunningProcess[]): Promise<void> {
  await Promise.all(processes.map((running) => running.stop()));
}

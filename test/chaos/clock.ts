import { writeFileSync } from 'node:fs';

export type Clock = ReturnType<typeof createClock>;

/** The clock of a process or thread that is started with `execArgv` and `env`. It is `usualMs` fast unless it is set. */
export function createClock(file: string, usualMs = 0) {
  const set = (fastMs = usualMs) => writeFileSync(file, String(fastMs));
  set();
  return {
    execArgv: ['--import', new URL('wrong-clock.mjs', import.meta.url).href],
    env: { WRONG_CLOCK_FILE: file },
    set,
  };
}

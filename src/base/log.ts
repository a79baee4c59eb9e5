import { type Logger, pino } from 'pino';

export type { Logger };

/** JSON lines on standard error. */
export function createLogger(level: string): Logger {
  return pino({ level, formatters: { level: (label) => ({ level: label }) } }, process.stderr);
}

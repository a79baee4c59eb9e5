import { SingleBar } from 'cli-progress';
import { printable } from './terminal.js';

export interface Progress {
  /** `fraction` runs from 0 to 1; without it there is no bar, only the text. */
  update(text: string, fraction?: number): void;
  stop(): void;
}

const BAR_WIDTH = 24;
const LOG_INTERVAL_MS = 5000;

/** A progress line on standard error: redrawn in a terminal, and a new line every few seconds in a log. */
export function startProgress(text: string): Progress {
  const bar = new SingleBar({
    stream: process.stderr,
    noTTYOutput: true,
    notTTYSchedule: LOG_INTERVAL_MS,
    clearOnComplete: process.stderr.isTTY,
    linewrap: true,
    format: (_options, _params, payload: { text: string; fraction?: number }) => {
      if (payload.fraction === undefined) return printable(payload.text);
      const fraction = Math.min(1, payload.fraction);
      const filled = '█'.repeat(Math.round(fraction * BAR_WIDTH)).padEnd(BAR_WIDTH, '░');
      return `${filled} ${Math.floor(fraction * 100)}% ${printable(payload.text)}`;
    },
  });
  bar.start(1, 0, { text });
  return { update: (text, fraction) => bar.update({ text, fraction }), stop: () => bar.stop() };
}

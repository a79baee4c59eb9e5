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
  return process.stderr.isTTY ? inTerminal(text) : inLog(text);
}

function inTerminal(text: string): Progress {
  const bar = new SingleBar({
    stream: process.stderr,
    clearOnComplete: true,
    linewrap: true,
    format: (_options, _params, payload) => lineOf(payload.text, payload.fraction),
  });
  bar.start(1, 0, { text });
  return { update: (text, fraction) => bar.update({ text, fraction }), stop: () => bar.stop() };
}

function inLog(text: string): Progress {
  let latest: Parameters<typeof lineOf> = [text];
  let printed: string | undefined;
  const printIfChanged = (): void => {
    const line = lineOf(...latest);
    if (line !== printed) console.error(line);
    printed = line;
  };
  printIfChanged();
  const timer = setInterval(printIfChanged, LOG_INTERVAL_MS);
  return {
    update(...state) {
      latest = state;
    },
    stop() {
      clearInterval(timer);
      printIfChanged();
    },
  };
}

function lineOf(text: string, fraction?: number): string {
  if (fraction === undefined) return printable(text);
  const done = Math.min(1, fraction);
  const filled = '█'.repeat(Math.round(done * BAR_WIDTH)).padEnd(BAR_WIDTH, '░');
  return `${filled} ${Math.floor(done * 100)}% ${printable(text)}`;
}

// A reader such as `head` may stop early. That must neither cut a command's work short nor change its exit status.
import { once } from 'node:events';
import { printError } from './terminal.js';

/** Ends a command that has nothing left to do but print. It is no failure. */
export class OutputClosedError extends Error {}

let closed = false;

/** From here on, what cannot be printed is dropped. If the cause is not a reader that has gone, the command fails. */
export function outliveClosedOutput(): void {
  process.stderr.on('error', () => {});
  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE' && !closed) {
      printError(`error: Cannot write to standard output (${error.message}).`);
      process.exitCode ||= 1;
    }
    closed = true;
  });
}

/** For a command whose only work is a long output: waits until the reader wants more, and throws if it has gone. */
export async function waitForReader(signal?: AbortSignal): Promise<void> {
  if (!closed && process.stdout.writableNeedDrain) {
    await once(process.stdout, 'drain', { signal }).catch((error) => {
      if (!closed) throw error;
    });
  }
  if (closed) throw new OutputClosedError('Standard output is closed.');
}

import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../base/errors.js';
import { type ProcessOptions, type RunningProcess, startProcess } from './process.js';

const RESTART_DELAY_MS = 2000;

/**
 * Starts a process, and starts it again whenever it ends, saying why through `report`. Only a failure of
 * the first start is thrown. `ended` resolves after `stop`.
 */
export async function supervise(
  options: ProcessOptions,
  report: (problem: string) => void,
): Promise<RunningProcess> {
  let current = await startProcess(options);
  const stopping = new AbortController();
  const { signal } = stopping;
  const stopped = once(signal, 'abort').then(() => undefined);

  async function keepRunning(): Promise<string> {
    let problem = await Promise.race([current.ended, stopped]);
    while (problem !== undefined && !signal.aborted) {
      report(`${problem}\nStarting ${options.name} again.`);
      try {
        await sleep(RESTART_DELAY_MS, undefined, { signal });
        current = await startProcess(options);
        problem = await Promise.race([current.ended, stopped]);
      } catch (error) {
        problem = messageOf(error);
      }
    }
    await current.stop();
    return current.ended;
  }

  const ended = keepRunning();
  return {
    get pid() {
      return current.pid;
    },
    ended,
    async stop() {
      stopping.abort();
      await ended;
    },
  };
}

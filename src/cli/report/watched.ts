import { PermanentError } from '../../base/errors.js';
import type { Watcher } from '../../reports/workspace.js';
import { interruptSignal } from '../common/interrupt.js';
import type { Progress } from '../common/progress.js';

/** Quick commands finish without showing any progress. */
const QUIET_MS = 500;

/** Runs `work` with a progress line, which it may end early to print, and stops it on Ctrl-C. */
export async function watched<T>(
  work: (watcher: Watcher, endProgress: () => void) => Promise<T>,
): Promise<T> {
  const { startProgress } = await import('../common/progress.js');
  const signal = interruptSignal();
  let showFrom = Date.now() + QUIET_MS;
  let progress: Progress | undefined;
  const onProgress = (text: string, fraction?: number): void => {
    if (Date.now() < showFrom) return;
    progress ??= startProgress(text);
    progress.update(text, fraction);
  };
  const endProgress = (): void => {
    showFrom = Infinity;
    progress?.stop();
  };
  try {
    return await work({ signal, onProgress }, endProgress);
  } catch (error) {
    throw signal.aborted ? new PermanentError('Interrupted.') : error;
  } finally {
    endProgress();
  }
}

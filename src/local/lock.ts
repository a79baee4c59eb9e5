// Lock libraries install signal handlers when they are loaded, which a program that calls ours must not get.
import { mkdir, rm, stat, utimes } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';

const REFRESH_MS = 1000;

export interface LockLimits {
  /** A killed holder's lock lapses after this long. By default, when the servers that it started have gone. */
  staleMs?: number;
  waitMs?: number;
}

/** Takes the lock, a directory that is touched every second, and gives its release. Undefined if another has it. */
export async function takeLock(
  path: string,
  { staleMs = 4000, waitMs = 6000 }: LockLimits = {},
): Promise<(() => Promise<void>) | undefined> {
  const remove = (): Promise<void> => rm(path, { recursive: true, force: true });
  const deadline = Date.now() + waitMs;
  while (!(await create(path))) {
    const held = await stat(path).catch(() => undefined);
    if (held && Date.now() - held.mtimeMs > staleMs) await remove();
    else if (Date.now() > deadline) return undefined;
    else await sleep(250);
  }
  const timer = setInterval(() => utimes(path, new Date(), new Date()).catch(() => {}), REFRESH_MS);
  return () => {
    clearInterval(timer);
    return remove();
  };
}

async function create(path: string): Promise<boolean> {
  try {
    await mkdir(path);
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'EEXIST') return false;
    throw error;
  }
}

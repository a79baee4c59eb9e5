import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, mkdtempSync, readlinkSync, rmSync } from 'node:fs';
import { lstat, readdir, rm, utimes } from 'node:fs/promises';
import { hostname } from 'node:os';
import { join, resolve } from 'node:path';

const NAME = /^stocktake-report-([\da-f]{8})-(\d+)-\w{6}$/;
const TOUCH_MS = 60_000;
/** Whether a process of another machine or container still runs can be told only from its touches. */
const UNTOUCHED_MS = 86_400_000;

/** Runs `work` in a new directory under `parent`. What a kill leaves there, the next call removes. */
export async function withScratchDirectory<T>(
  parent: string,
  work: (directory: string) => Promise<T>,
): Promise<T> {
  mkdirSync(parent, { recursive: true });
  const space = processSpace();
  for (const name of await readdir(parent).catch(() => []))
    await removeIfAbandoned(parent, name, space).catch(() => {});

  const directory = mkdtempSync(resolve(parent, `stocktake-report-${space}-${process.pid}-`));
  const remove = (): void => rmSync(directory, { recursive: true, force: true, maxRetries: 3 });
  const touching = setInterval(() => utimes(directory, new Date(), new Date()).catch(() => {}), TOUCH_MS);
  // A closed pipe ends the process without unwinding.
  process.once('exit', remove);
  try {
    return await work(directory);
  } finally {
    clearInterval(touching);
    process.off('exit', remove);
    remove();
  }
}

async function removeIfAbandoned(parent: string, name: string, ourSpace: string): Promise<void> {
  const [, space, pid] = NAME.exec(name) ?? [];
  if (!space) return;
  const path = join(parent, name);
  const { uid, mtimeMs } = await lstat(path);
  const abandoned = space === ourSpace ? !isRunning(Number(pid)) : Date.now() - mtimeMs > UNTOUCHED_MS;
  if (abandoned && uid === process.getuid?.()) await rm(path, { recursive: true, force: true });
}

/** Names the machine and container within which our process ids mean something. */
function processSpace(): string {
  const namespace = existsSync('/proc/self/ns/pid') ? readlinkSync('/proc/self/ns/pid') : '';
  return createHash('sha256').update(`${hostname()} ${namespace}`).digest('hex').slice(0, 8);
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

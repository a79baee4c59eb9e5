import { mkdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { startProcess } from '../../src/local/process.js';

const DISK_BYTES = 16 * 2 ** 20;

/** The disk stays for as long as this script runs, and the script cannot outlive us, however we end. */
const HOLD_MOUNT = `
  mount -t tmpfs -o size=${DISK_BYTES} tmpfs "$0" || exit
  trap 'umount -l "$0"; exit' TERM
  echo Mounted
  while :; do sleep 1; done`;

export type SmallDisk = NonNullable<Awaited<ReturnType<typeof mountSmallDisk>>>;

/** Makes `path` a small disk. Where we may not mount one, it stays a plain directory and this gives undefined. */
export async function mountSmallDisk(path: string) {
  await mkdir(path, { recursive: true });
  const holder = await startProcess({
    name: 'The small disk',
    command: ['/bin/sh', '-c', HOLD_MOUNT, path],
    isReady: (output) => output.includes('Mounted'),
  }).catch(() => undefined);
  if (!holder) return undefined;

  const filler = join(path, 'filler');
  return {
    async fill() {
      await writeFile(filler, Buffer.alloc(DISK_BYTES)).catch((error) => {
        if (error.code !== 'ENOSPC') throw error;
      });
    },
    free: () => rm(filler),
    unmount: () => holder.stop(),
  };
}

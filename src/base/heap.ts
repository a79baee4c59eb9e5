import { setFlagsFromString } from 'node:v8';

/**
 * V8 counts buffers against the heap's allowance. A worker's heap is small and its buffers pass by the gigabyte, so
 * V8 would collect the whole heap several times a second: a fifth of a job's time. This is V8's own highest setting.
 *
 * It holds for the whole process, so only commands call this, never the library. They do so once their modules are
 * loaded, because code that was cached under other flags is compiled again.
 */
export function collectGarbageLessOften(): void {
  setFlagsFromString('--heap-growing-percent=300');
}

import { readFileSync } from 'node:fs';

/** Linux reports times in these units on every architecture that we run on. */
const TICKS_PER_SECOND = 100;

/** The processor time that a process and its children, living or ended, have used. NaN outside Linux. */
export function processorSeconds(pid: number): number {
  if (process.platform !== 'linux') return Number.NaN;
  // The fields are counted from the end of the program's name, which may hold spaces.
  const fields = readProc(`${pid}/stat`).split(') ').at(-1)?.split(' ') ?? [];
  const ticks = fields.slice(11, 15).reduce((sum, field) => sum + Number(field), 0);
  const children = readProc(`${pid}/task/${pid}/children`).match(/\d+/g) ?? [];
  return children.map(Number).reduce((sum, child) => sum + processorSeconds(child), ticks / TICKS_PER_SECOND);
}

/** The most resident memory that a process has had so far. 0 outside Linux, or once it has ended. */
export function peakMemoryBytes(pid: number): number {
  return Number(/VmHWM:\s*(\d+) kB/.exec(readProc(`${pid}/status`))?.[1] ?? 0) * 1024;
}

function readProc(path: string): string {
  try {
    return readFileSync(`/proc/${path}`, 'utf8');
  } catch {
    return '';
  }
}

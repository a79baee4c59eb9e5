import { fileURLToPath } from 'node:url';
import { execa, type Options } from 'execa';
import { printTable } from '../../src/cli/common/terminal.js';
import { peakMemoryBytes } from './usage.js';

/** The built command: `timeCommand([...STOCKTAKE, 'inventory', 'run'])`. */
export const STOCKTAKE = [
  process.execPath,
  fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url)),
];

const MEMORY_POLL_MS = 50;
const MOST_OUTPUT_CHARACTERS = 500_000_000;

export async function time<T>(work: () => Promise<T>): Promise<{ seconds: number; value: T }> {
  const start = performance.now();
  const value = await work();
  return { seconds: (performance.now() - start) / 1000, value };
}

/** Throws if the command fails. `peakBytes` is of that process alone, without its children. */
export async function timeCommand(
  [program = '', ...args]: string[],
  options: Pick<Options, 'env' | 'cwd' | 'input'> = {},
): Promise<{ seconds: number; peakBytes: number; stdout: string }> {
  let peakBytes = 0;
  const { seconds, value } = await time(() => {
    const child = execa(program, args, { maxBuffer: MOST_OUTPUT_CHARACTERS, ...options });
    const timer = setInterval(() => {
      peakBytes = Math.max(peakBytes, peakMemoryBytes(child.pid ?? 0));
    }, MEMORY_POLL_MS);
    return child.finally(() => clearInterval(timer));
  });
  return { seconds, peakBytes, stdout: value.stdout };
}

export interface Result {
  measure: string;
  result: string;
  target?: string;
  met?: boolean;
}

export function printResults(results: Result[]): void {
  const verdict = (met?: boolean): string => (met === undefined ? '' : met ? 'yes' : 'NO');
  printTable(
    ['Measure', 'Result', 'Target', 'Met'],
    results.map(({ measure, result, target, met }) => [measure, result, target, verdict(met)]),
  );
}

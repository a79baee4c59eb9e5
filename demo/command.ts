import { fileURLToPath } from 'node:url';
import { execa } from 'execa';

export const MAIN = fileURLToPath(new URL('../dist/cli/main.js', import.meta.url));

/** Shows a command as a user would type it, runs it on this terminal, and gives its standard output. */
export async function showAndRun(args: string[], env: Record<string, string> = {}): Promise<string> {
  console.log(`\n$ stocktake ${args.join(' ')}`);
  const { stdout } = await execa(process.execPath, [MAIN, ...args], {
    env,
    stdout: ['pipe', 'inherit'],
    stderr: 'inherit',
  });
  return stdout;
}

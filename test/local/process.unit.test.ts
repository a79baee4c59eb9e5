import { expect, test, vi } from 'vitest';
import { startProcess } from '../../src/local/process.js';
import { supervise } from '../../src/local/supervise.js';
import { eventually } from '../support/index.js';

const script = (text: string) => ({
  name: 'Example',
  command: ['sh', '-c', text],
  isReady: (output: string) => output.includes('ready'),
});

test('a failed start is explained by the end of the log', async () => {
  await expect(startProcess(script('seq 100; echo The disk is missing; exit 3'))).rejects.toThrow(
    /^Example ended with status 3\.\n {2}90\n.*The disk is missing$/s,
  );
});

test("a service takes no settings from the user's environment", async () => {
  vi.stubEnv('PGPORT', '1234');
  await expect(startProcess(script('echo "[$PGPORT]"'))).rejects.toThrow('[]');
});

test('a supervised process is started again when it dies, but not once it is stopped', async () => {
  const report = vi.fn();
  const running = await supervise(script('echo ready; exec sleep 600'), report);
  const first = running.pid;
  process.kill(first, 'SIGKILL');
  await eventually(() => expect(running.pid).not.toBe(first));

  await running.stop();
  expect(() => process.kill(running.pid, 0)).toThrow('ESRCH');
  expect(report.mock.calls).toEqual([[expect.stringContaining('Example ended with SIGKILL')]]);
});

import { join } from 'node:path';
import { type RunningProcess, startProcess } from '../../src/local/process.js';
import type { Findings } from './findings.js';
import { persist } from './waiting.js';

export type Worker = ReturnType<typeof superviseWorker>;

export interface WorkerSetup {
  main: string;
  env: NodeJS.ProcessEnv;
  logs: string;
}

/** A `stocktake worker` with all roles. Each of its processes has a log of its own. */
export function superviseWorker(name: string, { main, env, logs }: WorkerSetup, findings: Findings) {
  let current: RunningProcess | undefined;
  let starts = 0;
  return {
    name,
    /** A worker refuses to start while a server is down, so this tries again, as a supervisor would. */
    async start() {
      const started = await persist(() =>
        startProcess({
          name,
          command: [process.execPath, main, 'worker'],
          env,
          cwd: logs,
          logFile: join(logs, `${name}-${++starts}.log`),
          stopSignal: 'SIGKILL',
          isReady: (output) => output.includes('The worker is ready'),
        }),
      );
      current = started;
      void started.ended.then((how) => {
        if (current !== started) return;
        current = undefined;
        findings.violate('progress', `A worker ended by itself. ${how}`);
      });
    },
    async stop(signal?: NodeJS.Signals) {
      const stopping = current;
      current = undefined;
      await stopping?.stop(signal);
    },
    signal(signal: 'SIGSTOP' | 'SIGCONT') {
      if (current) process.kill(current.pid, signal);
    },
  };
}

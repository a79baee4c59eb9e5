import { join } from 'node:path';
import { type RunningProcess, startProcess } from '../../src/local/process.js';
import { createClock } from './clock.js';
import type { Findings } from './findings.js';
import { persist } from './waiting.js';

export type Worker = ReturnType<typeof superviseWorker>;

export interface WorkerSetup {
  main: string;
  env: NodeJS.ProcessEnv;
  logs: string;
}

/** A `stocktake worker` with all roles, which puts its name in its S3 requests. Each of its processes has a log. */
export function superviseWorker(name: string, { main, env, logs }: WorkerSetup, findings: Findings) {
  const clock = createClock(join(logs, `${name}.clock`));
  let current: RunningProcess | undefined;
  let restarting: Promise<void> | undefined;
  let starts = 0;

  /** A worker refuses to start while a server is down, so this tries again, as a supervisor would. */
  async function start() {
    const started = await persist(() =>
      startProcess({
        name,
        command: [process.execPath, ...clock.execArgv, main, 'worker'],
        env: { ...env, ...clock.env, AWS_SDK_UA_APP_ID: name },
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
  }

  async function stop(signal?: NodeJS.Signals) {
    const stopping = current;
    current = undefined;
    await stopping?.stop(signal);
  }

  return {
    name,
    clock,
    start,
    stop,
    isUp: () => current !== undefined,
    /** Waits for a restart that is under way. */
    untilUp: () => restarting,
    /** The signal is sent before this returns. */
    restart(signal: NodeJS.Signals) {
      restarting = stop(signal).then(start);
      return restarting;
    },
    signal(signal: 'SIGSTOP' | 'SIGCONT') {
      if (current) process.kill(current.pid, signal);
    },
  };
}

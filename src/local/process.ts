import { type SpawnOptions, spawn } from 'node:child_process';
import { appendFileSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf, PermanentError } from '../base/errors.js';

export interface ProcessOptions extends Pick<SpawnOptions, 'cwd' | 'uid' | 'gid'> {
  /** For messages. */
  name: string;
  command: string[];
  /** Of our own environment the process gets only INHERITED_VARIABLES. */
  env?: NodeJS.ProcessEnv;
  /** An open file that the process gets as descriptor 3. */
  descriptor?: number;
  /** Where its output is kept. Each start begins the file afresh. */
  logFile?: string;
  stopSignal?: NodeJS.Signals;
  /** Asked until it says yes, with the latest output. A rejection is a no. */
  isReady(output: string): boolean | Promise<boolean>;
}

export interface RunningProcess {
  pid: number;
  /** Resolves when the process has ended, for whatever reason, with how it did and its last output. */
  ended: Promise<string>;
  /** Resolves when the process has ended. One that ignores the signal is killed. */
  stop(signal?: NodeJS.Signals): Promise<void>;
}

/** A server on the loopback address. */
export interface Service extends RunningProcess {
  port: number;
}

const INHERITED_VARIABLES = ['PATH', 'HOME', 'LD_LIBRARY_PATH'];
const START_LIMIT_MS = 120_000;
const STOP_LIMIT_SECONDS = 20;
const POLL_MS = 20;
const TAIL_CHARACTERS = 65_536;
const TAIL_LINES = 12;

/**
 * Becomes the command, after leaving a watchdog on standard input. That pipe closes when we die, however we
 * die; the watchdog then stops the command, and at last kills its whole process group, itself included.
 */
const WATCHDOG = `
signal=$1; shift
exec 9<&0 </dev/null
(
  read -r _ <&9
  kill -s "$signal" $$
  tenths=${STOP_LIMIT_SECONDS * 10}
  while [ $((tenths -= 1)) -gt 0 ] && kill -0 $$; do sleep 0.1; done
  kill -s KILL 0
) >/dev/null 2>&1 &
exec "$@" 9<&-`;

/** Starts a process that cannot outlive this one, and waits until it is ready. */
export async function startProcess(options: ProcessOptions): Promise<RunningProcess> {
  const { name, command, cwd, uid, gid, logFile, stopSignal = 'SIGTERM' } = options;
  if (logFile) writeFileSync(logFile, '', { mode: 0o600 });
  const child = spawn('/bin/sh', ['-c', WATCHDOG, 'stocktake-watchdog', stopSignal.slice(3), ...command], {
    cwd,
    uid,
    gid,
    env: { ...inheritedEnv(), ...options.env },
    stdio: ['pipe', 'pipe', 'pipe', options.descriptor ?? 'ignore'],
    // In a session of its own, it does not get the terminal's Ctrl-C: we choose the order of stopping.
    detached: true,
  });

  let output = '';
  const record = (text: string): void => {
    output = (output + text).slice(-TAIL_CHARACTERS);
    try {
      if (logFile) appendFileSync(logFile, text);
    } catch {
      // A full disk or a removed log is no reason to bring down the process that we run in.
    }
  };
  for (const stream of [child.stdout, child.stderr]) stream?.setEncoding('utf8').on('data', record);
  const explain = (event: string): string =>
    [`${name} ${event}.`, ...output.trim().split('\n').slice(-TAIL_LINES)].join('\n  ').trim();

  let hasEnded = false;
  const ended = new Promise<string>((resolve) => {
    child.once('error', (error) => resolve(explain(`could not be run: ${messageOf(error)}`)));
    child.once('exit', () => child.stdin?.destroy());
    child.once('close', (code, signal) => resolve(explain(`ended with ${signal ?? `status ${code}`}`)));
  }).finally(() => {
    hasEnded = true;
  });

  async function stop(signal: NodeJS.Signals = stopSignal): Promise<void> {
    child.kill(signal);
    const timer = setTimeout(() => child.kill('SIGKILL'), STOP_LIMIT_SECONDS * 1000);
    await ended;
    clearTimeout(timer);
  }

  const isReady = async (): Promise<boolean> => options.isReady(output);
  const deadline = Date.now() + START_LIMIT_MS;
  while (!(await isReady().catch(() => false))) {
    if (hasEnded) throw new PermanentError(await ended);
    if (Date.now() > deadline) {
      await stop('SIGKILL');
      throw new PermanentError(explain(`was not ready after ${START_LIMIT_MS / 1000} seconds`));
    }
    await sleep(POLL_MS);
  }
  return { pid: child.pid as number, ended, stop };
}

/** Local services take no settings from the user's environment, which describes other servers. */
export function inheritedEnv(): NodeJS.ProcessEnv {
  return Object.fromEntries(INHERITED_VARIABLES.map((name) => [name, process.env[name]]));
}

import { ensureProgram } from './install.js';
import { choosePort, isListening, LOOPBACK } from './ports.js';
import { type Service, startProcess } from './process.js';
import { PROGRAMS } from './programs.js';

export interface MemcachedOptions {
  port?: number;
  megabytes?: number;
}

export interface LocalMemcached extends Service {
  address: string;
}

export async function startMemcached(options: MemcachedOptions = {}): Promise<LocalMemcached> {
  const program = await ensureProgram(PROGRAMS.memcached);
  const port = await choosePort('memcached', options.port);
  const server = await startProcess({
    name: 'memcached',
    command: [
      program,
      `--listen=${LOOPBACK}`,
      `--port=${port}`,
      '--udp-port=0',
      `--memory-limit=${options.megabytes ?? 256}`,
      // Heeded only when we are root, where it is required.
      '--user=nobody',
    ],
    // It has nothing to save, and an orderly stop takes a second.
    stopSignal: 'SIGKILL',
    isReady: () => isListening(port),
  });
  return { ...server, port, address: `${LOOPBACK}:${port}` };
}

// An app under measurement: it makes its events, says that it is ready, and on "go" logs them through one library.
import { once } from 'node:events';
import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import { ACTIONS, SHAPES, type ShapeName, seed, skewed, USERS } from './counters-events.js';
import { peakMemoryBytes } from './support/usage.js';

export interface AppOptions {
  library: 'stocktake' | 'hotShots' | 'increments';
  events: number;
  /** Its events are made as they are logged. Without one they are the usual, made beforehand. */
  shape?: ShapeName;
  seed: number;
  /** How many Stocktake clients take turns, each a producer with its own connection. */
  clients?: number;
  /** Of statsd or memcached. */
  port?: number;
}

export interface AppResult {
  processorSeconds: number;
  longestPauseMs: number;
  peakBytes: number;
}

interface Library {
  log(user: string, action: string): void;
  /** Awaited after every `burst` events, as between a server's requests. */
  pause(): Promise<unknown>;
  burst: number;
  close(): Promise<void>;
}

const LIBRARIES = {
  async stocktake({ clients = 1 }: AppOptions): Promise<Library> {
    const { createClient } = await import('../dist/client/index.js');
    const all = Array.from({ length: clients }, () => createClient());
    let turn = 0;
    return {
      log: (user, action) => all[turn]?.log(user, action),
      pause: () => {
        turn = (turn + 1) % clients;
        return yieldToEventLoop();
      },
      burst: 500,
      close: async () => void (await Promise.all(all.map((client) => client.close({ timeoutMs: 600_000 })))),
    };
  },

  async hotShots({ port }: AppOptions): Promise<Library> {
    const { StatsD } = await import('hot-shots');
    const client = new StatsD({ host: '127.0.0.1', port, maxBufferSize: 8192 });
    return {
      log: (user, action) => client.increment(`${action}.${user}`),
      pause: yieldToEventLoop,
      burst: 500,
      close: () => new Promise((resolve) => client.close(() => resolve())),
    };
  },

  async increments({ port }: AppOptions): Promise<Library> {
    const { default: memjs } = await import('memjs');
    const client = memjs.Client.create(`127.0.0.1:${port}`, { timeout: 10 });
    const inFlight: Promise<unknown>[] = [];
    const pause = (): Promise<unknown> => Promise.all(inFlight.splice(0));
    return {
      log: (user, action) => void inFlight.push(client.increment(`${action}.${user}`, 1, { initial: 1 })),
      pause,
      burst: 128,
      close: () => pause().then(() => client.close()),
    };
  },
};

const options: AppOptions = JSON.parse(process.argv[2] ?? '');
seed(options.seed);
const shape = options.shape && SHAPES[options.shape];
const users = Array.from({ length: USERS }, (_, index) => `user-${index}`);
const actions = Array.from({ length: ACTIONS }, (_, index) => `action-${index}`);
const picks = new Uint32Array(options.events).map(() => skewed(USERS) * ACTIONS + skewed(ACTIONS));

const { log, pause, burst, close } = await LIBRARIES[options.library](options);
process.send?.('ready');
await once(process, 'message');

// The time between two turns of the event loop, which includes one burst of the app's own logging.
let longestPauseMs = 0;
let lastTurn = performance.now();
const watch = setInterval(() => {
  const now = performance.now();
  longestPauseMs = Math.max(longestPauseMs, now - lastTurn);
  lastTurn = now;
}, 1);
const before = process.cpuUsage();
for (let index = 0; index < picks.length; index++) {
  if (shape) {
    const { user, action } = shape(index);
    log(user, action);
  } else {
    const pick = picks[index] as number;
    log(users[Math.floor(pick / ACTIONS)] as string, actions[pick % ACTIONS] as string);
  }
  if (index % burst === 0) await pause();
}
await close();
const { user, system } = process.cpuUsage(before);
clearInterval(watch);
const result: AppResult = {
  processorSeconds: (user + system) / 1e6,
  longestPauseMs,
  peakBytes: peakMemoryBytes(process.pid),
};
process.send?.(result, () => process.disconnect());

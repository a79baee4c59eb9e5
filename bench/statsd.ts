import { createSocket, type Socket } from 'node:dgram';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { formatCount } from '../src/cli/common/terminal.js';
import { choosePort, LOOPBACK } from '../src/local/ports.js';
import { type BenchEvent, SHAPES } from './counters-events.js';
import { awaitTotal } from './server-support.js';
import { startCommand, startServe, startStatsd, useCounterServices } from './support/commands.js';
import { type Bench, printResults, type Result } from './support/index.js';
import { processorSeconds } from './support/usage.js';

interface Receiver {
  pid: number;
  port: number;
  /** The daemon has no tags, so its users go in the name. */
  line(event: BenchEvent): string;
  /** How many lines have reached it. */
  taken: number;
}

/** Forty lines fill the 1,432 bytes that clients put in a packet on Ethernet. */
const PACKETS = [
  { lines: 40, rates: [50_000, 3_200_000], target: 2 },
  { lines: 1, rates: [5000, 160_000] },
] as const;
const TRIAL_SECONDS = 4;
const TRIALS = 5;

export async function run(bench: Bench): Promise<void> {
  if (process.platform !== 'linux') return console.log("This needs Linux's count of dropped packets.");
  const seconds = Math.max(0.5, TRIAL_SECONDS * bench.scale);
  const daemon = await startStatsd(bench);
  const theirs: Receiver = { ...daemon, line: ({ user, action }) => `${action}.${user}:1|c`, taken: 0 };
  const baselines: Capacity[] = [];
  for (const packets of PACKETS) baselines.push(await findCapacity(theirs, packets, seconds));
  if ((await daemon.linesReceived()) !== theirs.taken)
    throw new Error('statsd did not count what reached it.');
  await daemon.stop();

  await useCounterServices(bench);
  const [port, worker] = [await choosePort('StatsD'), await startCommand('worker', '--role', 'counters')];
  const server = await startServe('--statsd-port', `${port}`);
  const ours: Receiver = {
    pid: server.pid,
    port,
    line: statsdLine,
    taken: 0,
  };
  const results: Result[] = [];
  for (const [index, packets] of PACKETS.entries()) {
    const [own, other] = [await findCapacity(ours, packets, seconds), baselines[index] as Capacity];
    await awaitTotal(server.url, ours.taken);
    const compare = (key: keyof Capacity): string =>
      `${formatCount(Math.round(own[key]))} against ${formatCount(Math.round(other[key]))}: ${(own[key] / other[key]).toFixed(1)}x`;
    results.push(
      {
        measure: `Lines a second without loss, ${packets.lines} a packet`,
        result: compare('lossless'),
        ...('target' in packets && {
          target: `${packets.target}x`,
          met: own.lossless >= packets.target * other.lossless,
        }),
      },
      { measure: '  lines a second of processor time', result: compare('perProcessorSecond') },
    );
  }
  await Promise.all([server.stop(), worker.stop()]);
  printResults(results);
}

interface Capacity {
  lossless: number;
  perProcessorSecond: number;
}

/** Bisects for the highest rate at which the kernel drops no packet. */
async function findCapacity(
  receiver: Receiver,
  { lines, rates }: (typeof PACKETS)[number],
  seconds: number,
): Promise<Capacity> {
  const packets = Array.from({ length: 1_000_000 / Math.max(lines, 10) }, () =>
    Buffer.from(Array.from({ length: lines }, () => receiver.line(SHAPES.usual())).join('\n')),
  );
  const socket = await openSender(receiver.port);

  /** The rate that was really sent, or 0 if anything was lost. */
  async function offer(rate: number): Promise<number> {
    const [start, droppedBefore] = [performance.now(), droppedPackets(receiver.port)];
    let sent = 0;
    for (let elapsed = 0; elapsed < seconds; elapsed = (performance.now() - start) / 1000) {
      // After a pause of its own, the sender does not make up for it in one burst.
      const due = Math.min((rate / lines) * elapsed, sent + (rate / lines) * 0.003);
      while (sent < due) socket.send(packets[sent++ % packets.length] as Buffer);
      await sleep(1);
    }
    await sleep(500);
    const dropped = droppedPackets(receiver.port) - droppedBefore;
    receiver.taken += (sent - dropped) * lines;
    return dropped === 0 ? (sent * lines) / seconds : 0;
  }

  let [low, high]: readonly [number, number] = rates;
  let lossless = await offer(low);
  const before = { taken: receiver.taken, seconds: processorSeconds(receiver.pid) };
  for (let trial = 0; trial < TRIALS; trial++) {
    const rate = Math.sqrt(low * high);
    // A receiver that was once kept from the processor would otherwise never be offered more.
    const reached = (await offer(rate)) || (await offer(rate));
    lossless = Math.max(lossless, reached);
    [low, high] = reached > 0 ? [rate, high] : [low, rate];
  }
  socket.close();
  return {
    lossless,
    perProcessorSecond: (receiver.taken - before.taken) / (processorSeconds(receiver.pid) - before.seconds),
  };
}

export function statsdLine({ user, action }: BenchEvent): string {
  return `${action}:1|c|#user:${user}`;
}

export async function openSender(port: number): Promise<Socket> {
  const socket = createSocket('udp4');
  socket.connect(port, LOOPBACK);
  await once(socket, 'connect');
  return socket;
}

export function droppedPackets(port: number): number {
  const address = `:${port.toString(16).toUpperCase().padStart(4, '0')}`;
  const rows = readFileSync('/proc/net/udp', 'utf8')
    .split('\n')
    .map((line) => line.trim().split(/\s+/));
  return Number(rows.find((row) => row[1]?.endsWith(address))?.at(-1));
}

import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { BlockList, isIP, isIPv6 } from 'node:net';
import { messageOf, UsageError } from '../../base/errors.js';
import type { Logger } from '../../base/log.js';
import type { Producer } from '../../counters/producer/producer.js';
import { isLoopback } from '../http/access.js';
import { StatsdReader } from './reader.js';

export interface StatsdOptions {
  host: string;
  port: number;
  /** The addresses and networks that may send. Without them it listens on loopback, whatever `host` is. */
  allow?: string[];
}

export interface StatsdListener {
  address: string;
  close(): Promise<void>;
}

/** Holds a burst while the process is busy. Linux grants no more than net.core.rmem_max. */
const RECEIVE_BUFFER_BYTES = 32 * 2 ** 20;
const REPORT_INTERVAL_MS = 60_000;

export async function listenForStatsd(
  { host, port, allow }: StatsdOptions,
  count: Producer['logAt'],
  log: Logger,
): Promise<StatsdListener> {
  const address = allow || isLoopback(host) ? host : '127.0.0.1';
  const isAllowed = allow ? senderFilter(allow) : () => true;
  const reader = new StatsdReader(count);
  const socket = createSocket(isIPv6(address) ? 'udp6' : 'udp4');
  socket.on('message', (packet, sender) => {
    if (isAllowed(sender.address)) reader.read(packet);
    else reader.skipped.fromOtherSenders++;
  });
  await once(socket.bind(port, address), 'listening').catch((error) => {
    socket.close();
    throw error;
  });
  socket.on('error', (error) => log.warn(`StatsD: ${messageOf(error)}`));
  for (let bytes = RECEIVE_BUFFER_BYTES; bytes > socket.getRecvBufferSize(); bytes /= 2) {
    try {
      socket.setRecvBufferSize(bytes);
      break;
    } catch {
      // macOS refuses what Linux would cut down to size.
    }
  }

  function reportSkipped(): void {
    const skipped = reader.takeSkipped();
    if (Object.values(skipped).some((lines) => lines > 0))
      log.warn(skipped, 'Some StatsD lines were not counted. Send counters like login:1|c|#user:ann.');
  }
  const timer = setInterval(reportSkipped, REPORT_INTERVAL_MS);
  return {
    address: `${address}:${socket.address().port}`,
    async close() {
      clearInterval(timer);
      await once(socket.close(), 'close');
      reportSkipped();
    },
  };
}

function senderFilter(networks: string[]): (address: string) => boolean {
  const familyOf = (address: string): 'ipv4' | 'ipv6' => (isIPv6(address) ? 'ipv6' : 'ipv4');
  const allowed = new BlockList();
  for (const network of networks) {
    const [, address = '', bits] = /^([^/]+)(?:\/(\d+))?$/.exec(network) ?? [];
    const width = isIPv6(address) ? 128 : 32;
    if (!isIP(address) || Number(bits ?? width) > width)
      throw new UsageError(`"${network}" is not an address or a network such as 10.0.0.0/8.`);
    allowed.addSubnet(address, Number(bits ?? width), familyOf(address));
  }
  // A check costs more than reading a packet, and packets come in runs from one sender.
  let last = { address: '', verdict: false };
  return (address) => {
    if (address !== last.address) last = { address, verdict: allowed.check(address, familyOf(address)) };
    return last.verdict;
  };
}

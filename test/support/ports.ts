import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import type { AddressInfo, Server } from 'node:net';
import { freePort, LOOPBACK } from '../../src/local/ports.js';

/** Linux and macOS hand out no port in this range by themselves. */
const UNASSIGNED = [20_000, 32_000] as const;

/**
 * A TCP port that stays free until this process ends, for a server that is slow to start or is started again.
 * The UDP port of the same number serves as the claim, which other test processes respect.
 */
export async function reservePort(): Promise<number> {
  for (;;) {
    const port = randomInt(...UNASSIGNED);
    const claim = createSocket('udp4').unref();
    const isOurs = await once(claim.bind(port, LOOPBACK), 'listening').catch(() => false);
    if (isOurs && (await freePort(port))) return port;
    claim.close();
  }
}

/** Has a server of this process listen on any port, and gives its `host:port`. */
export async function listen(server: Server): Promise<string> {
  await once(server.listen(0, LOOPBACK), 'listening');
  return `${LOOPBACK}:${(server.address() as AddressInfo).port}`;
}

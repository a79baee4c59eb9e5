import { once } from 'node:events';
import { type AddressInfo, connect, createServer } from 'node:net';
import { PermanentError } from '../base/errors.js';

export const LOOPBACK = '127.0.0.1';

/** The port that was asked for, which must be free, or any free port if none was. */
export async function choosePort(name: string, port = 0): Promise<number> {
  const chosen = await freePort(port);
  if (chosen) return chosen;
  throw new PermanentError(
    `${name} cannot use port ${port}. Stop what listens there, or choose another port.`,
  );
}

/** `port` if it is free; port 0 stands for any. */
export async function freePort(port: number): Promise<number | undefined> {
  const server = createServer((socket) => socket.destroy()).listen(port, LOOPBACK);
  try {
    await once(server, 'listening');
    const free = (server.address() as AddressInfo).port;
    // Linux picks at random, so it could give this port to another program before ours has started. A connection
    // that the server has closed keeps it from that for a minute, while a server that names the port still gets it.
    if (process.platform === 'linux') await once(connect(free, LOOPBACK), 'close');
    return free;
  } catch {
    return undefined;
  } finally {
    await new Promise((resolve) => server.close(resolve));
  }
}

export async function isListening(port: number): Promise<boolean> {
  const socket = connect(port, LOOPBACK);
  try {
    await once(socket, 'connect');
    return true;
  } catch {
    return false;
  } finally {
    socket.destroy();
  }
}

import {
  Client,
  Connection,
  type ConnectionOptions,
  defaultGrpcRetryOptions,
  isGrpcServiceError,
  makeGrpcRetryInterceptor,
} from '@temporalio/client';
import { messageOf } from '../base/errors.js';
import { loadTemporalConfig, type TemporalConfig } from './config.js';

type Interceptor = NonNullable<ConnectionOptions['interceptors']>[number];

interface Listener {
  onReceiveMessage(message: null): void;
  onReceiveStatus(status: object): void;
}

const GRPC_CANCELLED = 1;
const GRPC_NOT_FOUND = 5;
export const GRPC_PERMISSION_DENIED = 7;
const GRPC_UNAUTHENTICATED = 16;

/** The SDK retries a call from a timer. If the connection has been closed by then, that would end the process. */
const failIfClosed: Interceptor = (options, nextCall) => {
  try {
    return nextCall(options) as ReturnType<Interceptor>;
  } catch (error) {
    const ignore = (): void => {};
    const start = (metadata: unknown, listener: Listener): void => {
      setImmediate(() => {
        // As gRPC does for a call with no answer. The SDK's retry interceptor depends on it.
        listener.onReceiveMessage(null);
        listener.onReceiveStatus({ code: GRPC_CANCELLED, details: messageOf(error), metadata });
      });
    };
    const unused = ['sendMessage', 'sendMessageWithContext', 'startRead', 'halfClose', 'cancelWithStatus'];
    return {
      start,
      ...Object.fromEntries(unused.map((name) => [name, ignore])),
    } as unknown as ReturnType<Interceptor>;
  }
};

/** The caller closes `client.connection`. */
export async function connectTemporal(config: TemporalConfig = loadTemporalConfig()): Promise<Client> {
  const { connectionOptions, namespace = 'default', waitForServer } = config;
  const usual = defaultGrpcRetryOptions();
  let connected = false;
  const retry = makeGrpcRetryInterceptor({
    ...usual,
    retryableDecider: (attempt, status) =>
      (connected || !/^(No connection|Name resolution)/.test(status.details)) &&
      usual.retryableDecider(attempt, status),
  });
  let connection: Connection | undefined;
  try {
    connection = Connection.lazy({ ...connectionOptions, interceptors: [retry, failIfClosed] });
    if (waitForServer) await connection.ensureConnected().catch(() => {});
    await checkNamespace(connection, namespace);
    connected = true;
    return new Client({ connection, namespace });
  } catch (error) {
    await connection?.close();
    throw explain(error, connectionOptions.address ?? 'localhost:7233', namespace);
  }
}

/** The SDK's own check waits ten seconds on a refused connection, and then names no cause. A call does neither. */
async function checkNamespace(connection: Connection, namespace: string): Promise<void> {
  try {
    await connection.withDeadline(Date.now() + connection.options.connectTimeoutMs, () =>
      connection.workflowService.describeNamespace({ namespace }),
    );
  } catch (error) {
    // Credentials that may not describe the namespace may still be good for the work.
    if (!isGrpcServiceError(error) || error.code !== GRPC_PERMISSION_DENIED) throw error;
  }
}

function explain(error: unknown, address: string, namespace: string): Error {
  if (isGrpcServiceError(error) && error.code === GRPC_NOT_FOUND)
    return new Error(`Temporal at ${address} has no namespace "${namespace}". Check TEMPORAL_NAMESPACE.`);
  if (isGrpcServiceError(error) && error.code === GRPC_UNAUTHENTICATED)
    return new Error(
      `Temporal at ${address} refuses the credentials (${reasonOf(messageOf(error))}). Check TEMPORAL_API_KEY.`,
    );
  return new Error(
    `Cannot reach Temporal at ${address} (${reasonOf(messageOf(error))}). Set TEMPORAL_ADDRESS to its host:port, or run "stocktake dev".`,
  );
}

/** The cause in a gRPC error, without its status code, time and notes. */
export function reasonOf(message: string): string {
  if (message.includes('wrong version number'))
    return 'it speaks no TLS, which TEMPORAL_API_KEY and TEMPORAL_TLS_* turn on';
  return message
    .replace(/^\d+ \w+: (.*Last error: (Error: )?)?| \([\dT:.-]+Z\)|\.? Resolution note:.*/gs, '')
    .trim();
}

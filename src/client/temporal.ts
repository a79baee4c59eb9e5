import {
  Client,
  Connection,
  type ConnectionOptions,
  defaultGrpcRetryOptions,
  makeGrpcRetryInterceptor,
} from '@temporalio/client';
import { loadClientConnectConfig } from '@temporalio/envconfig';
import { messageOf } from '../errors.js';

export type TemporalConfig = ReturnType<typeof loadClientConnectConfig>;

/** The server that the TEMPORAL_* variables or Temporal's own configuration file name. */
export function loadTemporalConfig(): TemporalConfig {
  return loadClientConnectConfig();
}

type Interceptor = NonNullable<ConnectionOptions['interceptors']>[number];

const GRPC_CANCELLED = 1;

/** The SDK retries a call from a timer. If the connection has been closed by then, that would end the process. */
const failIfClosed: Interceptor = (options, nextCall) => {
  try {
    return nextCall(options) as ReturnType<Interceptor>;
  } catch (error) {
    const ignore = (): void => {};
    const start = (metadata: unknown, listener: { onReceiveStatus(status: object): void }): void => {
      setImmediate(() =>
        listener.onReceiveStatus({ code: GRPC_CANCELLED, details: messageOf(error), metadata }),
      );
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
  try {
    const connection = await Connection.connect({
      ...config.connectionOptions,
      interceptors: [makeGrpcRetryInterceptor(defaultGrpcRetryOptions()), failIfClosed],
    });
    return new Client({ connection, namespace: config.namespace });
  } catch (error) {
    const address = config.connectionOptions.address ?? 'localhost:7233';
    throw new Error(
      `Cannot reach Temporal at ${address} (${messageOf(error)}). Set TEMPORAL_ADDRESS, or run "stocktake dev".`,
    );
  }
}

import { Client, Connection } from '@temporalio/client';
import { loadClientConnectConfig } from '@temporalio/envconfig';
import { messageOf } from '../errors.js';

export type TemporalConfig = ReturnType<typeof loadClientConnectConfig>;

/** The server that the TEMPORAL_* variables or Temporal's own configuration file name. */
export function loadTemporalConfig(): TemporalConfig {
  return loadClientConnectConfig();
}

/** The caller closes `client.connection`. */
export async function connectTemporal(config: TemporalConfig = loadTemporalConfig()): Promise<Client> {
  try {
    const connection = await Connection.connect(config.connectionOptions);
    return new Client({ connection, namespace: config.namespace });
  } catch (error) {
    const address = config.connectionOptions.address ?? 'localhost:7233';
    throw new Error(
      `Cannot reach Temporal at ${address} (${messageOf(error)}). Set TEMPORAL_ADDRESS, or run "stocktake dev".`,
    );
  }
}

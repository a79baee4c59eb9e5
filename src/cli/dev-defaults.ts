import { runningDevEnv } from '../local/dev-state.js';
import { loadSettings, type Settings } from '../settings/settings.js';

/**
 * While `stocktake dev` runs on the data directory, its services stand in for those that nothing else names.
 * They are never mixed with the user's own in a way that would put counts in, or add them to, the wrong database.
 */
export async function applyDevDefaults(): Promise<void> {
  const settings = validSettings();
  const dev = settings && (await runningDevEnv(settings.dataDir));
  if (!dev) return;

  const { loadTemporalConfig } = await import('../temporal/config.js');
  const address = loadTemporalConfig().connectionOptions.address ?? dev.TEMPORAL_ADDRESS;
  if (address.replace('localhost:', '127.0.0.1:') !== dev.TEMPORAL_ADDRESS) return;
  process.env.TEMPORAL_ADDRESS = address;

  if (settings.databaseUrl && settings.databaseUrl !== dev.STOCKTAKE_DATABASE_URL) return;
  process.env.STOCKTAKE_DATABASE_URL = dev.STOCKTAKE_DATABASE_URL;
  process.env.STOCKTAKE_MEMCACHED = settings.memcached ?? dev.STOCKTAKE_MEMCACHED;
}

/** Faulty settings are for the commands that need them to report. */
function validSettings(): Settings | undefined {
  try {
    return loadSettings();
  } catch {
    return undefined;
  }
}

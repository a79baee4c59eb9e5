import { type ClientConnectConfig, loadClientConnectConfig } from '@temporalio/envconfig';
import { messageOf, UsageError } from '../base/errors.js';

export interface TemporalConfig extends ClientConnectConfig {
  /** Gives a server that is not up yet ten seconds to start. */
  waitForServer?: boolean;
}

/** The server that the TEMPORAL_* variables or Temporal's own configuration file name. */
export function loadTemporalConfig(env: NodeJS.ProcessEnv = process.env): TemporalConfig {
  try {
    return load(cleanVariables(env));
  } catch (error) {
    // Later lines of a TOML error quote the file, which may hold a key.
    const [reason] = messageOf(error).split('\n');
    const { line } = error as { line?: number };
    throw new UsageError(
      `Cannot load Temporal's settings (${reason}${line ? `, line ${line}` : ''}). ` +
        `Check the TEMPORAL_* variables and ${env.TEMPORAL_CONFIG_FILE || 'temporal.toml'}.`,
    );
  }
}

function load(overrideEnvVars: Record<string, string>): ClientConnectConfig {
  try {
    return loadClientConnectConfig({ overrideEnvVars });
  } catch (error) {
    // The loader trips over a file without profiles, such as an empty one.
    if (!(error instanceof TypeError)) throw error;
    return loadClientConnectConfig({ overrideEnvVars, configSource: { data: '[profile]' } });
  }
}

/**
 * A key from a file often ends in a newline, and `TEMPORAL_API_KEY=` would turn TLS on. Only for a header does
 * empty mean something: to leave it out.
 */
function cleanVariables(env: NodeJS.ProcessEnv): Record<string, string> {
  const trimmed = Object.entries(env).map(([name, value = '']) => [name, value.trim()] as const);
  return Object.fromEntries(
    trimmed.filter(([name, value]) => value || name.startsWith('TEMPORAL_GRPC_META_')),
  );
}

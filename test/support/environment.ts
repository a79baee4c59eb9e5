import { devNull } from 'node:os';
import { fileURLToPath } from 'node:url';

export const PROJECT = fileURLToPath(new URL('../../', import.meta.url));

/** Our environment, without whatever could lead to the developer's own servers or credentials. */
export function isolatedEnv(): NodeJS.ProcessEnv {
  const kept = Object.entries(process.env).filter(([name]) => !/^(TEMPORAL_|AWS_|STOCKTAKE_|PG)/.test(name));
  return {
    ...Object.fromEntries(kept),
    AWS_CONFIG_FILE: devNull,
    AWS_SHARED_CREDENTIALS_FILE: devNull,
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
    // An absent file is no configuration, whereas an empty one is an error.
    TEMPORAL_CONFIG_FILE: '/nonexistent/temporal.toml',
  };
}

/** Does the same to this process, and adds `env`. */
export function isolateProcess(env: NodeJS.ProcessEnv = {}): void {
  const wanted = { ...isolatedEnv(), ...env };
  for (const name of Object.keys(process.env)) delete process.env[name];
  Object.assign(process.env, wanted);
}
